"""From scores to confidences. The calibration and ceilings of aia.training hold and fit what this applies.

A row takes a few microseconds, less than handing over the GIL does, so only batches release it.
"""
cimport numpy as cnp
from cpython.pystate cimport PyThreadState
from libc.math cimport copysignf, exp, fabsf, log, pow, sqrtf
from libc.stdint cimport int64_t, uint8_t

from aia_core._kernels.borrowed cimport check, columns_of, doubles_of, floats_of, matrix, rows_of, values_of, vector
from aia_core._kernels.loops cimport DONE, INVALID, L2, DistanceLoops, Rows
from aia_core._kernels.summaries cimport add_and_log, mean

from aia_core._dispatch import loops_address

cdef extern from "Python.h":
    PyThreadState* PyEval_SaveThread() nogil
    void PyEval_RestoreThread(PyThreadState* state) nogil

cnp.import_array()

cdef DistanceLoops* distances = <DistanceLoops*><size_t>loops_address("distance")

# What the logistic regression sees of each word, in the order of its coefficients.
cdef enum Input:
    SCORE
    ROOT
    SCALED_SCORE
    SCALED_ROOT
    LOG_FREQUENCY
    STRENGTH  # of all the image's scores
    COMPANY  # how often the word goes with the image's other likely words
    INPUTS

cdef enum:
    NEAREST_TRAITS = 5  # training pictures whose traits are compared
    LONG_WORK = 2000  # scores


ctypedef struct Curve:
    Py_ssize_t count
    const double* knots
    const double* heights


cdef inline PyThreadState* release_gil_if_long(Py_ssize_t scores) noexcept:
    if scores > LONG_WORK:
        return PyEval_SaveThread()
    return NULL


cdef inline void take_gil_back(PyThreadState* state) noexcept nogil:
    if state != NULL:
        PyEval_RestoreThread(state)


cdef class WordStatistics:
    """What calibration knows of each word. `together` counts the groups that have a word and a common word."""

    cdef list held
    cdef Py_ssize_t count
    cdef const float* learnable
    cdef const float* spread
    cdef const float* log_frequency
    cdef const float* groups
    cdef const int64_t* common
    cdef const Rows* together

    def __cinit__(self, *, cnp.ndarray learnable not None, cnp.ndarray spread not None,
                  cnp.ndarray log_frequency not None, cnp.ndarray groups not None, cnp.ndarray common not None,
                  together not None):
        cdef Py_ssize_t common_count = len(common)
        cdef Py_ssize_t i
        self.held = []
        self.count = len(learnable)
        self.learnable = floats_of(self.held, learnable, self.count)
        self.spread = floats_of(self.held, spread, self.count)
        self.log_frequency = floats_of(self.held, log_frequency, self.count)
        self.groups = floats_of(self.held, groups, self.count)
        self.common = <int64_t*>values_of(self.held, common, cnp.NPY_INT64, common_count)
        self.together = rows_of(self.held, together, common_count)
        cdef bint fits = self.together.count == self.count and common_count <= self.count
        for i in range(common_count):
            fits &= 0 <= self.common[i] < self.count
        if not fits:
            raise ValueError("the model's parts do not fit: its calibration has other words")

    cdef int find_company(self, const float* root, const uint8_t* own, float* votes, float* company) noexcept nogil:
        """Likely words vote most. Adding two to each count keeps a rare word's few companions from deciding."""
        cdef Py_ssize_t i, word
        cdef float positive, is_own
        cdef float own_votes = 0
        for i in range(self.together.bins):
            word = self.common[i]
            positive = max(root[word], 0)
            is_own = own[word] if own != NULL else 0
            votes[i] = positive * positive * positive / (self.groups[word] + 2 - is_own)
            own_votes += votes[i] * is_own
        cdef int status = distances.pairwise(votes, 1, self.together, company, self.count)
        if own != NULL:
            for i in range(self.together.bins):
                company[self.common[i]] += votes[i] * own[self.common[i]]
            for word in range(self.count):
                company[word] = max(company[word] - own_votes * own[word], 0)
        add_and_log(company, self.count, 1e-3, company)
        return status

    cdef int find_inputs(self, const float* scores, const uint8_t* own, float* out) noexcept nogil:
        """`own` is NULL, or the true words of a training image's group, which are no evidence for that image."""
        cdef Py_ssize_t n = self.count
        cdef Py_ssize_t word
        cdef float* root = out + <int>ROOT * n
        cdef float* company = out + <int>COMPANY * n
        cdef float strength = 0
        for word in range(n):  # a signed root, with a finite slope at zero
            root[word] = copysignf(sqrtf(fabsf(scores[word]) + <float>1e-4) - <float>1e-2, scores[word])
            strength += scores[word] * scores[word] * self.learnable[word]
        strength = sqrtf(sqrtf(strength))
        # The row of the scores is not filled yet, so the votes can use it.
        cdef int status = self.find_company(root, own, out + <int>SCORE * n, company)
        for word in range(n):
            out[<int>SCORE * n + word] = scores[word]
            out[<int>SCALED_SCORE * n + word] = scores[word] / self.spread[word]
            out[<int>SCALED_ROOT * n + word] = root[word] / sqrtf(self.spread[word])
            out[<int>LOG_FREQUENCY * n + word] = self.log_frequency[word]
            out[<int>STRENGTH * n + word] = strength
            company[word] *= max(root[word], 0)
        return status

    def inputs(self, cnp.ndarray scores not None, *, cnp.ndarray own not None):
        """Return what the logistic regression sees of one image's scores, as (inputs, words)."""
        cdef list held = []
        cdef const float* values = floats_of(held, scores, self.count)
        cdef const uint8_t* truth = <uint8_t*>values_of(held, own, cnp.NPY_BOOL, self.count)
        cdef cnp.ndarray out = matrix(INPUTS, self.count, cnp.NPY_FLOAT32)
        check(self.find_inputs(values, truth, <float*>out.data))
        return out

    def chances(self, cnp.ndarray scores not None, *, cnp.ndarray coefficients not None,
                cnp.ndarray offsets not None, cnp.ndarray own=None):
        """Return what the logistic regression gives, as (images, words). The last coefficient is the intercept."""
        cdef list held = []
        cdef Py_ssize_t images = len(scores)
        cdef Py_ssize_t n = self.count
        cdef const float* values = floats_of(held, scores, images * n)
        cdef const float* weights = floats_of(held, coefficients, <int>INPUTS + 1)
        cdef const float* shifts = floats_of(held, offsets, n)
        cdef const uint8_t* truth = NULL
        if own is not None:
            truth = <uint8_t*>values_of(held, own, cnp.NPY_BOOL, images * n)
        cdef cnp.ndarray out = matrix(images, n, cnp.NPY_FLOAT64)
        cdef cnp.ndarray work = matrix(INPUTS, n, cnp.NPY_FLOAT32)
        cdef float* inputs = <float*>work.data
        cdef int status = DONE
        cdef Py_ssize_t row
        cdef PyThreadState* state = release_gil_if_long(images * n)
        for row in range(images):
            status = self.find_inputs(values + row * n, truth + row * n if truth else NULL, inputs)
            if status != DONE:
                break
            apply_logistic(inputs, n, weights, shifts, <double*>out.data + row * n)
        take_gil_back(state)
        check(status)
        return out


cdef void apply_logistic(const float* inputs, Py_ssize_t words, const float* weights, const float* shifts,
                         double* out) noexcept nogil:
    cdef Py_ssize_t word, i
    cdef float log_odds
    for word in range(words):
        log_odds = shifts[word] + weights[<int>INPUTS]
        for i in range(<int>INPUTS):
            log_odds += weights[i] * inputs[i * words + word]
        out[word] = 1 / (1 + exp(-max(log_odds, -80)))


cdef Curve read_curve(list held, cnp.ndarray knots, cnp.ndarray heights) except *:
    cdef Py_ssize_t count = max(len(knots), 2)
    return Curve(count, doubles_of(held, knots, count), doubles_of(held, heights, count))


cdef inline double along(const Curve* curve, double x) noexcept nogil:
    """The curve's height at x. It is straight between the knots, and level beyond them."""
    cdef Py_ssize_t low = 0
    cdef Py_ssize_t span = curve.count - 1
    while span > 1:
        low += span // 2 if curve.knots[low + span // 2] <= x else 0
        span -= span // 2
    cdef double share = (x - curve.knots[low]) / (curve.knots[low + 1] - curve.knots[low])
    return curve.heights[low] + clipped(share) * (curve.heights[low + 1] - curve.heights[low])


cdef inline double clipped(double share) noexcept nogil:
    return min(max(share, 0), 1)


def mapped(cnp.ndarray scores not None, *, cnp.ndarray knots not None, cnp.ndarray heights not None,
           double raw_share):
    """Return the curve's height at each score, mixed with a share of the score itself."""
    cdef list held = []
    cdef Curve curve = read_curve(held, knots, heights)
    cdef cnp.ndarray out = matrix(len(scores), columns_of(scores), cnp.NPY_FLOAT64)
    cdef double* confidences = <double*>out.data
    cdef Py_ssize_t n = cnp.PyArray_SIZE(out)
    cdef const double* values = doubles_of(held, scores, n)
    cdef Py_ssize_t i
    cdef PyThreadState* state = release_gil_if_long(n)
    for i in range(n):
        confidences[i] = (1 - raw_share) * along(&curve, values[i]) + raw_share * clipped(values[i])
    take_gil_back(state)
    return out


def remoteness(cnp.ndarray traits not None, *, gallery not None, bint skip_nearest):
    """Return how far each row lies from its nearest in the gallery. One close picture makes a kind known.

    Rows that are in the gallery themselves need `skip_nearest`.
    """
    cdef list held = []
    cdef Py_ssize_t images = len(traits)
    cdef Py_ssize_t k = NEAREST_TRAITS + skip_nearest
    cdef const Rows* rows = rows_of(held, gallery, columns_of(traits))
    if rows.count < k or rows.metric != L2:
        check(INVALID)
    cdef const float* values = floats_of(held, traits, images * rows.bins)
    cdef cnp.ndarray out = vector(images, cnp.NPY_FLOAT64)
    cdef int64_t[NEAREST_TRAITS + 1] keys
    cdef float[NEAREST_TRAITS + 1] found
    cdef float* nearest = &found[k - NEAREST_TRAITS]
    cdef int status = DONE
    cdef Py_ssize_t row
    cdef PyThreadState* state = release_gil_if_long(images * rows.count // 8)
    for row in range(images):
        status = distances.nearest(values + row * rows.bins, 1, rows, 0, k, keys)
        if status != DONE:
            break
        distances.finish(keys, 1, k, found)
        (<double*>out.data)[row] = log(min(mean(nearest, NEAREST_TRAITS), 2 * nearest[0]) + 1e-3)
    take_gil_back(state)
    check(status)
    return out


def image_ceilings(cnp.ndarray measures not None, *, double median, double scale, cnp.ndarray knots not None,
                   cnp.ndarray heights not None):
    """Return a ceiling for each image: the curve's height at its measure's deviations above the median."""
    cdef list held = []
    cdef Py_ssize_t images = len(measures)
    cdef const double* values = doubles_of(held, measures, images)
    cdef Curve curve = read_curve(held, knots, heights)
    cdef cnp.ndarray out = vector(images, cnp.NPY_FLOAT64)
    cdef Py_ssize_t row
    for row in range(images):
        (<double*>out.data)[row] = along(&curve, max(values[row] - median, 0) * scale)
    return out


def under_ceilings(cnp.ndarray confidences not None, *, cnp.ndarray of_words not None, list of_images not None):
    """Return confidences that stay under their word's ceiling, and under each of their image's.

    `of_images` lists arrays with a ceiling for each image.
    """
    cdef list held = []
    cdef Py_ssize_t images = len(confidences)
    cdef Py_ssize_t n = columns_of(confidences)
    cdef const double* values = doubles_of(held, confidences, images * n)
    cdef const double* word_ceilings = doubles_of(held, of_words, n)
    cdef cnp.ndarray lowest = lowest_ceilings(of_images, images)
    cdef cnp.ndarray out = matrix(images, n, cnp.NPY_FLOAT64)
    cdef double ceiling
    cdef Py_ssize_t row, word
    cdef PyThreadState* state = release_gil_if_long(images * n)
    for row in range(images):
        for word in range(n):
            ceiling = min(word_ceilings[word], (<double*>lowest.data)[row])
            (<double*>out.data)[row * n + word] = under(values[row * n + word], ceiling)
    take_gil_back(state)
    return out


cdef cnp.ndarray lowest_ceilings(list of_images, Py_ssize_t images):
    cdef list held = []
    cdef cnp.ndarray out = vector(images, cnp.NPY_FLOAT64)
    cdef double* lowest = <double*>out.data
    cdef const double* ceilings
    cdef Py_ssize_t row
    for row in range(images):
        lowest[row] = 1
    for array in of_images:
        ceilings = doubles_of(held, array, images)
        for row in range(images):
            lowest[row] = min(lowest[row], ceilings[row])
    return out


cdef inline double under(double confidence, double ceiling) noexcept nogil:
    """A smooth, increasing map that takes 1 to the ceiling, and hardly touches what lies well below it."""
    cdef double excess = twelfth_power(confidence / ceiling) - twelfth_power(confidence)
    if excess > 1e-17:
        return confidence * pow(1 + excess, -1.0 / 12)
    return confidence


cdef inline double twelfth_power(double x) noexcept nogil:
    cdef double cube = x * x * x
    return (cube * cube) * (cube * cube)
