"""The loss and gradient of TagProp (Guillaumin, Mensink, Verbeek and Schmid, ICCV 2009)."""
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from aia_core._kernels.loops cimport Neighbourhoods, Rehearsed, TagPropLoops
from aia_core._kernels.memory cimport Scratch, leave
from aia_core._status cimport invalid

from functools import partial

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef TagPropLoops* loops = <TagPropLoops*><size_t>loops_address("tagprop")


cdef Neighbourhoods gathered(const float* distances, const int* index, const long long* word_starts,
                             const int* words, Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours,
                             Py_ssize_t vocabulary, float eps) noexcept nogil:
    cdef double present = word_starts[images], absent = images * vocabulary - present
    return Neighbourhoods(distances, <const int32_t*>index, <const int64_t*>word_starts, <const int32_t*>words,
                          images, features, neighbours, vocabulary, 1 / max(present, 1), 1 / max(absent, 1), eps)


cdef int tagprop_loss(const float* distances, const int* index, const long long* word_starts, const int* words,
                      Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours, Py_ssize_t vocabulary,
                      float eps, const float* weights, const float* slope, const float* offset,
                      double* loss, double* gradient, float* predictions) noexcept nogil:
    cdef Rehearsed bare = Rehearsed(
        gathered(distances, index, word_starts, words, images, features, neighbours, vocabulary, eps),
        NULL, NULL, NULL, NULL, Scratch(NULL, False))
    return loops.evaluate(&bare, weights, slope, offset, loss, gradient, predictions)


cdef void* tagprop_new(const float* distances, const int* index, const long long* word_starts, const int* words,
                       Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours, Py_ssize_t vocabulary,
                       float eps) noexcept nogil:
    cdef Neighbourhoods data = gathered(distances, index, word_starts, words, images, features, neighbours,
                                        vocabulary, eps)
    return loops.rehearse(&data)


cdef int tagprop_evaluate(const void* objective, const float* weights, const float* slope, const float* offset,
                          double* loss, double* gradient, float* predictions) noexcept nogil:
    return loops.evaluate(<const Rehearsed*>objective, weights, slope, offset, loss, gradient, predictions)


cdef void tagprop_free(void* objective) noexcept nogil:
    cdef Scratch memory
    if objective != NULL:
        memory = (<Rehearsed*>objective).memory
        leave(&memory, 0)


cdef cnp.ndarray as_vector(value, name, size):
    array = _checks.numbers(value, name, 1, f"({size},)")
    if len(array) != size:
        raise ValueError(f"{name} must have shape ({size},), got {array.shape}")
    _checks.in_range(array, name, -1e12, 1e12)
    return _checks.packed(array)


cdef inline float* floats(cnp.ndarray array) noexcept nogil:
    return NULL if array is None else <float*>array.data


cdef class TagPropObjective:
    """TagProp's loss on a training set, as a function of the distance weights.

    Calling it with (weights, slope=None, offset=None) gives (loss, gradient in the weights), as
    ``scipy.optimize.minimize(..., jac=True)`` wants them.

    Parameters
    ----------
    distances : array_like, shape (images, neighbours, features)
        Base distances, within ±1e12. They are copied, unless they are a transposed view of a C-ordered
        float32 array of shape (images, features, neighbours), which must then stay as it is. A million or more are
        also kept in 16 bits, and read so while that moves no energy by more than about 3e-4.
    index : array_like of int, shape (images, neighbours)
        The neighbours of each image.
    labels : array_like of bool, shape (images, words)
        Which image has which word. A SciPy sparse array works too.
    eps : float
        The chance that a neighbour's label is wrong.

    Notes
    -----
    With t = 1 - eps where a neighbour has the word and eps where not::

        π[i, j] = softmax over j of -weights · distances[i, j]
        x[i, w] = Σ_j π[i, j] t[index[i, j], w]
        p[i, w] = x[i, w], or sigmoid(slope[w] x[i, w] + offset[w]) if those are given
        loss    = -mean of ln p over the present words - mean of ln(1 - p) over the absent ones

    Examples
    --------
    >>> from aia_core import TagPropObjective
    >>> index = [[1, 2], [0, 2], [3, 0], [2, 1]]
    >>> distances = [[[0.0], [1.0]]] * 4  # the neighbour with the same word is the nearer one
    >>> objective = TagPropObjective(distances, index, [[1, 0], [1, 0], [0, 1], [0, 1]])
    >>> loss, gradient = objective([0.0])
    >>> round(loss, 3), gradient.round(3).tolist()
    (1.386, [-1.0])
    """

    cdef cnp.ndarray distances, index, word_starts, words
    cdef Py_ssize_t vocabulary
    cdef double eps
    cdef void* prepared

    def __cinit__(self, distances, index, labels, *, eps=1e-5):
        given = _checks.numbers(distances, "distances", 3, "(images, neighbours, features)")
        images, neighbours, _ = given.shape
        _checks.integer(neighbours, "distances' number of neighbours", 1, 1 << 24)
        _checks.in_range(given, "distances", -1e12, 1e12)
        if not 1e-12 <= eps < 0.5:
            raise ValueError(f"eps must be from 1e-12 to below 0.5, got {eps!r}")
        if not hasattr(labels, "tocsr"):
            labels = _checks.numbers(labels, "labels", 2, "(images, words)")
            _checks.in_range(labels, "labels", 0, 1)
        if labels.shape[0] != images:
            raise ValueError(f"labels has {labels.shape[0]} rows but distances has {images}")
        rows, words = (labels.tocsr() if hasattr(labels, "tocsr") else labels).nonzero()
        self.distances = _checks.packed(given.transpose(0, 2, 1))
        self.index = _checks.indices(index, "index", (images, neighbours), images, np.int32)
        self.word_starts = np.searchsorted(rows, np.arange(images + 1)).astype(np.int64)
        self.words = _checks.indices(words, "labels", words.shape, labels.shape[1], np.int32)
        self.vocabulary, self.eps = _checks.integer(labels.shape[1], "labels' words", 0, (1 << 31) // neighbours), eps
        with nogil:
            self.prepared = tagprop_new(
                <float*>self.distances.data, <int*>self.index.data, <long long*>self.word_starts.data,
                <int*>self.words.data, self.distances.shape[0], self.distances.shape[1], self.distances.shape[2],
                self.vocabulary, self.eps)
        if self.prepared == NULL:
            raise MemoryError

    def __dealloc__(self):
        tagprop_free(self.prepared)

    def __reduce__(self):
        labels = np.zeros((len(self.index), self.vocabulary), bool)
        labels[np.repeat(np.arange(len(labels)), np.diff(self.word_starts)), self.words] = True
        return partial(type(self), eps=self.eps), (self.distances.transpose(0, 2, 1), self.index, labels)

    cdef tuple evaluate(self, given_weights, given_slope, given_offset, cnp.ndarray predictions):
        cdef cnp.ndarray slope = None, offset = None
        if (given_slope is None) != (given_offset is None):
            raise ValueError("slope and offset must be given together")
        cdef cnp.ndarray weights = as_vector(given_weights, "weights", self.distances.shape[1])
        if given_slope is not None:
            slope = as_vector(given_slope, "slope", self.vocabulary)
            offset = as_vector(given_offset, "offset", self.vocabulary)
        cdef cnp.ndarray gradient = np.empty(len(weights))
        cdef double loss = 0
        cdef int status
        with nogil:
            status = tagprop_evaluate(self.prepared, floats(weights), floats(slope), floats(offset), &loss,
                                      <double*>gradient.data, floats(predictions))
        invalid(status)
        return loss, gradient

    def __call__(self, weights, slope=None, offset=None):
        return self.evaluate(weights, slope, offset, None)

    def predict(self, weights, *, out=None):
        """x of the Notes: float32, of shape (images, words)."""
        predictions = _checks.output(out, (self.distances.shape[0], self.vocabulary), np.float32, self.distances)
        self.evaluate(weights, None, None, predictions)
        return predictions
