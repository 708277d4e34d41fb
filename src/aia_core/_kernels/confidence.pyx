"""From scores to confidences; aia.training's calibration and ceilings hold and fit what this applies.

A row takes a few microseconds, less than handing over the GIL does, so only batches release it.
"""
cimport numpy as cnp
from cpython.pystate cimport PyThreadState
from libc.math cimport copysignf, exp, fabsf, log, pow, sqrtf
from libc.stdint cimport int64_t, uint8_t

from aia_core._kernels.borrowed cimport *
from aia_core._kernels.loops cimport *
from aia_core._kernels.summaries cimport *

from aia_core._dispatch import loops_address

cdef extern from "Python.h":
    PyThreadState* PyEval_SaveThread() nogil
    void PyEval_RestoreThread(PyThreadState* state) nogil

cnp.import_array()

cdef DistanceLoops* distances = <DistanceLoops*><size_t>loops_address("distance")

cdef enum:
    INPUTS = 7
    NEAREST_TRAITS = 5  # training pictures whose traits are compared
    LONG_WORK = 2000  # scores


ctypedef struct Words:
    Py_ssize_t count
    const float* learnable
    const float* spread
    const float* log_frequency
    const float* groups
    const int64_t* common
    const Rows* together


ctypedef struct Curve:
    Py_ssize_t count
    const double* knots
    const double* heights


cdef inline PyThreadState* begin(Py_ssize_t scores) noexcept:
    return PyEval_SaveThread() if scores > LONG_WORK else NULL


cdef inline void end(PyThreadState* state) noexcept nogil:
    if state != NULL:
        PyEval_RestoreThread(state)


cdef Words read_words(list held, statistics, Py_ssize_t count) except *:
    learnable, spread, log_frequency, groups, common, together = statistics
    cdef Py_ssize_t i, commonest = len(common)
    cdef Words words = Words(count, floats_of(held, learnable, count), floats_of(held, spread, count),
                             floats_of(held, log_frequency, count), floats_of(held, groups, count),
                             <int64_t*>values_of(held, common, cnp.NPY_INT64, commonest),
                             rows_of(held, together, commonest))
    cdef bint fits = words.together.count == count and commonest <= count
    for i in range(commonest):
        fits &= 0 <= words.common[i] < count
    if not fits:
        raise ValueError("the model's parts do not fit: its calibration has other words")
    return words


cdef int find_inputs(const Words* words, const float* scores, const uint8_t* own, float* out) noexcept nogil:
    """`own` is NULL, or the true words of a training image's group, which are no evidence for that image."""
    cdef Py_ssize_t n = words.count, common = words.together.bins, i, word
    cdef float* root = out + n
    cdef float* votes = out
    cdef float* company = out + 6 * n
    cdef float positive, is_own, strength = 0, own_votes = 0
    for i in range(n):  # a signed root, with a finite slope at zero
        root[i] = copysignf(sqrtf(fabsf(scores[i]) + <float>1e-4) - <float>1e-2, scores[i])
        strength += scores[i] * scores[i] * words.learnable[i]
    # Likely words vote most. Adding two to each count keeps a rare word's few companions from deciding.
    for i in range(common):
        word = words.common[i]
        positive = max(root[word], 0)
        is_own = own[word] if own != NULL else 0
        votes[i] = positive * positive * positive / (words.groups[word] + 2 - is_own)
        own_votes += votes[i] * is_own
    cdef int status = distances.pairwise(votes, 1, words.together, company, n)
    if own != NULL:
        for i in range(common):
            company[words.common[i]] += votes[i] * own[words.common[i]]
        for i in range(n):
            company[i] = max(company[i] - own_votes * own[i], 0)
    add_and_log(company, n, 1e-3, company)
    strength = sqrtf(sqrtf(strength))
    for i in range(n):
        out[i], out[2 * n + i] = scores[i], scores[i] / words.spread[i]
        out[3 * n + i], out[4 * n + i] = root[i] / sqrtf(words.spread[i]), words.log_frequency[i]
        out[5 * n + i], company[i] = strength, company[i] * max(root[i], 0)
    return status


def inputs(scores, own, statistics):
    """What the logistic regression sees, as (inputs, words), for one image's scores."""
    cdef list held = []
    cdef Words words = read_words(held, statistics, len(scores))
    cdef cnp.ndarray out = matrix(INPUTS, words.count, cnp.NPY_FLOAT32)
    check(find_inputs(&words, floats_of(held, scores, words.count),
                      <uint8_t*>values_of(held, own, cnp.NPY_BOOL, words.count), <float*>out.data))
    return out


def chances(scores, own, statistics, coefficients, offsets):
    """What the logistic regression gives, as (images, words). `own` may be None."""
    cdef list held = []
    cdef Py_ssize_t images = len(scores), n = scores.shape[1], row, word, i
    cdef Words words = read_words(held, statistics, n)
    cdef const float* values = floats_of(held, scores, images * n)
    cdef const float* weights = floats_of(held, coefficients, INPUTS + 1)
    cdef const float* shifts = floats_of(held, offsets, n)
    cdef const uint8_t* truth = NULL if own is None else <uint8_t*>values_of(held, own, cnp.NPY_BOOL, images * n)
    cdef cnp.ndarray out = matrix(images, n, cnp.NPY_FLOAT64), work = matrix(INPUTS, n, cnp.NPY_FLOAT32)
    cdef float* seen = <float*>work.data
    cdef float log_odds
    cdef int status = DONE
    cdef PyThreadState* state = begin(images * n)
    for row in range(images):
        status = status or find_inputs(&words, values + row * n, truth + row * n if truth else NULL, seen)
        for word in range(n):
            log_odds = shifts[word] + weights[INPUTS]
            for i in range(INPUTS):
                log_odds += weights[i] * seen[i * n + word]
            (<double*>out.data)[row * n + word] = 1 / (1 + exp(-max(log_odds, -80)))
    end(state)
    check(status)
    return out


cdef Curve read_curve(list held, knots, heights) except *:
    cdef Py_ssize_t count = max(len(knots), 2)
    return Curve(count, doubles_of(held, knots, count), doubles_of(held, heights, count))


cdef inline double along(const Curve* curve, double x) noexcept nogil:
    """Straight between the knots, and level beyond them."""
    cdef Py_ssize_t low = 0, span = curve.count - 1
    while span > 1:
        low += span // 2 if curve.knots[low + span // 2] <= x else 0
        span -= span // 2
    cdef double share = min(max((x - curve.knots[low]) / (curve.knots[low + 1] - curve.knots[low]), 0), 1)
    return curve.heights[low] + share * (curve.heights[low + 1] - curve.heights[low])


def mapped(scores, knots, heights, double raw_share):
    """Scores along a curve, mixed with a share of themselves."""
    cdef list held = []
    cdef Curve curve = read_curve(held, knots, heights)
    cdef cnp.ndarray out = matrix(len(scores), scores.shape[1], cnp.NPY_FLOAT64)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(out), i
    cdef const double* values = doubles_of(held, scores, n)
    cdef PyThreadState* state = begin(n)
    for i in range(n):
        (<double*>out.data)[i] = (1 - raw_share) * along(&curve, values[i]) + raw_share * min(max(values[i], 0), 1)
    end(state)
    return out


def remoteness(traits, gallery, bint among_them):
    """From the distances to the nearest traits of other pictures. One close picture makes a kind known."""
    cdef list held = []
    cdef Py_ssize_t n = len(traits), k = NEAREST_TRAITS + among_them, row
    cdef const Rows* rows = rows_of(held, gallery, traits.shape[1])
    cdef const float* values = floats_of(held, traits, n * rows.bins)
    cdef cnp.ndarray out = matrix(1, n, cnp.NPY_FLOAT64)
    cdef int64_t[NEAREST_TRAITS + 1] keys
    cdef float[NEAREST_TRAITS + 1] found
    cdef float* nearest = &found[k - NEAREST_TRAITS]
    cdef int status = DONE if rows.count >= k and rows.metric == L2 else INVALID
    cdef PyThreadState* state = begin(n * rows.count // 8)
    for row in range(n):
        status = status or distances.nearest(values + row * rows.bins, 1, rows, 0, k, keys)
        if status == DONE:
            distances.finish(keys, 1, k, found)
            (<double*>out.data)[row] = log(min(mean(nearest, NEAREST_TRAITS), 2 * nearest[0]) + 1e-3)
    end(state)
    check(status)
    return out[0]


def under_ceilings(confidences, of_words, measures):
    """A smooth, increasing map that takes 1 to the ceiling, and hardly touches what lies well below it.

    Each measure lowers an image's ceiling. It is a value for each image, their median and scale, and the curve
    from deviations to ceilings.
    """
    cdef list held = []
    cdef Py_ssize_t images = len(confidences), n = confidences.shape[1], row, i
    cdef cnp.ndarray out = matrix(images, n, cnp.NPY_FLOAT64), limits = matrix(1, images, cnp.NPY_FLOAT64)
    cdef double* of_images = <double*>limits.data
    cdef const double* values
    cdef const double* ceilings = doubles_of(held, of_words, n)
    cdef double median, scale, excess
    cdef Curve curve
    for row in range(images):
        of_images[row] = 1
    for measure, median, scale, knots, heights in measures:
        values, curve = doubles_of(held, measure, images), read_curve(held, knots, heights)
        for row in range(images):
            of_images[row] = min(of_images[row], along(&curve, max(values[row] - median, 0) * scale))
    values = doubles_of(held, confidences, images * n)
    cdef PyThreadState* state = begin(images * n)
    for row in range(images):
        for i in range(row * n, (row + 1) * n):
            excess = twelfth_power(values[i] / min(ceilings[i - row * n], of_images[row])) - twelfth_power(values[i])
            (<double*>out.data)[i] = values[i] * pow(1 + excess, -1.0 / 12) if excess > 1e-17 else values[i]
    end(state)
    return out


cdef inline double twelfth_power(double x) noexcept nogil:
    x = x * x * x
    return (x * x) * (x * x)
