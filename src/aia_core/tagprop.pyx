"""The loss and gradient of TagProp (Guillaumin, Mensink, Verbeek and Schmid, ICCV 2009)."""
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from aia_core._kernels.loops cimport Neighbourhoods, Objective, TagPropLoops
from aia_core._kernels.memory cimport empty_scratch, release_areas
from aia_core._status cimport check_memory

from functools import partial

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address

cnp.import_array()

cdef TagPropLoops* loops = <TagPropLoops*><size_t>loops_address("tagprop")
cdef double LARGEST_VALUE = 1e12  # of a distance or a parameter, so that sums of their products stay finite
cdef long long MOST_VOTES = 1LL << 31  # pairs of a word and a neighbour, which the kernel numbers in 32 bits


cdef enum:
    MOST_NEIGHBOURS = 1 << 24


cdef Neighbourhoods neighbourhoods_of(const float* distances, const int* index, const long long* word_starts,
                                      const int* words, Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours,
                                      Py_ssize_t vocabulary, float eps) noexcept nogil:
    """Describe a training set. All present words together weigh as much as all absent ones."""
    cdef double present = word_starts[images]
    cdef double absent = images * vocabulary - present
    cdef Neighbourhoods data
    data.distances = distances
    data.index = <const int32_t*>index
    data.word_starts = <const int64_t*>word_starts
    data.words = <const int32_t*>words
    data.images = images
    data.features = features
    data.neighbours = neighbours
    data.vocabulary = vocabulary
    data.present_cost = 1 / max(present, 1)
    data.absent_cost = 1 / max(absent, 1)
    data.eps = eps
    return data


cdef int tagprop_loss(const float* distances, const int* index, const long long* word_starts, const int* words,
                      Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours, Py_ssize_t vocabulary,
                      float eps, const float* weights, const float* slope, const float* offset,
                      double* loss, double* gradient, float* predictions) noexcept nogil:
    cdef Neighbourhoods data = neighbourhoods_of(distances, index, word_starts, words, images, features, neighbours,
                                                 vocabulary, eps)
    cdef Objective unprepared = Objective(data=data, levels=NULL, steps=NULL, votes=NULL, vote_starts=NULL,
                                          memory=empty_scratch())
    return loops.evaluate(&unprepared, weights, slope, offset, loss, gradient, predictions)


cdef void* tagprop_new(const float* distances, const int* index, const long long* word_starts, const int* words,
                       Py_ssize_t images, Py_ssize_t features, Py_ssize_t neighbours, Py_ssize_t vocabulary,
                       float eps) noexcept nogil:
    cdef Neighbourhoods data = neighbourhoods_of(distances, index, word_starts, words, images, features, neighbours,
                                                 vocabulary, eps)
    return loops.prepare(&data)


cdef int tagprop_evaluate(const void* objective, const float* weights, const float* slope, const float* offset,
                          double* loss, double* gradient, float* predictions) noexcept nogil:
    return loops.evaluate(<const Objective*>objective, weights, slope, offset, loss, gradient, predictions)


cdef void tagprop_free(void* objective) noexcept nogil:
    if objective != NULL:
        release_areas((<Objective*>objective).memory)


cdef cnp.ndarray as_vector(value, str name, Py_ssize_t size):
    """Return `value` as a packed float32 vector, once its size and its values are known to be right."""
    array = _checks.numbers(value, name, 1, f"({size},)")
    if len(array) != size:
        raise ValueError(f"{name} must have shape ({size},), got {array.shape}")
    _checks.in_range(array, name, -LARGEST_VALUE, LARGEST_VALUE)
    return _checks.packed(array)


cdef as_labels(labels, images):
    """Return the labels as a dense or sparse matrix whose `nonzero` goes row by row."""
    cdef bint is_sparse = hasattr(labels, "tocsr")
    if not is_sparse:
        labels = _checks.numbers(labels, "labels", 2, "(images, words)")
        _checks.in_range(labels, "labels", 0, 1)
    if labels.shape[0] != images:
        raise ValueError(f"labels has {labels.shape[0]} rows but distances has {images}")
    return labels.tocsr() if is_sparse else labels


cdef inline float* floats_or_null(cnp.ndarray array) noexcept nogil:
    return NULL if array is None else <float*>array.data


cdef class TagPropObjective:
    """TagPropObjective(distances, index, labels, *, eps=1e-5)\n--\n
    Computes TagProp's loss on a training set, as a function of the distance weights.

    Call it with the weights to get the loss and its gradient, as ``scipy.optimize.minimize(..., jac=True)``
    wants them.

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
    >>> objective.predict([20.0]).round(3).tolist()
    [[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]
    """

    cdef cnp.ndarray distances, index, word_starts, words  # as tagprop.pxd describes them
    cdef Py_ssize_t images, features, neighbours, vocabulary
    cdef double eps
    cdef void* prepared

    def __cinit__(self, distances, index, labels, *, eps=1e-5):
        distances = _checks.numbers(distances, "distances", 3, "(images, neighbours, features)")
        images, neighbours, features = distances.shape
        _checks.integer(neighbours, "distances' number of neighbours", 1, MOST_NEIGHBOURS)
        _checks.in_range(distances, "distances", -LARGEST_VALUE, LARGEST_VALUE)
        if not 1e-12 <= eps < 0.5:
            raise ValueError(f"eps must be from 1e-12 to below 0.5, got {eps!r}")
        labels = as_labels(labels, images)
        vocabulary = labels.shape[1]
        rows, words = labels.nonzero()

        self.distances = _checks.packed(distances.transpose(0, 2, 1))
        self.index = _checks.indices(index, "index", (images, neighbours), images, np.int32)
        self.word_starts = np.searchsorted(rows, np.arange(images + 1)).astype(np.int64)
        self.words = _checks.indices(words, "labels", words.shape, vocabulary, np.int32)
        self.images = images
        self.features = features
        self.neighbours = neighbours
        self.vocabulary = _checks.integer(vocabulary, "labels' words", 0, MOST_VOTES // neighbours)
        self.eps = eps
        with nogil:
            self.prepared = tagprop_new(<float*>self.distances.data, <int*>self.index.data,
                                        <long long*>self.word_starts.data, <int*>self.words.data, self.images,
                                        self.features, self.neighbours, self.vocabulary, self.eps)
        if self.prepared == NULL:
            raise MemoryError

    def __dealloc__(self):
        tagprop_free(self.prepared)

    def __reduce__(self):
        rows = np.repeat(np.arange(self.images), np.diff(self.word_starts))
        labels = np.zeros((self.images, self.vocabulary), bool)
        labels[rows, self.words] = True
        arguments = (self.distances.transpose(0, 2, 1), self.index, labels)
        return partial(type(self), eps=self.eps), arguments

    cdef tuple evaluate(self, cnp.ndarray weights, cnp.ndarray slope, cnp.ndarray offset, cnp.ndarray predictions):
        """Return the loss and its gradient for checked vectors. All but `weights` may be None."""
        cdef cnp.ndarray gradient = np.empty(self.features)
        cdef double loss = 0
        cdef int status
        with nogil:
            status = tagprop_evaluate(self.prepared, <float*>weights.data, floats_or_null(slope),
                                      floats_or_null(offset), &loss, <double*>gradient.data,
                                      floats_or_null(predictions))
        check_memory(status)
        return loss, gradient

    def __call__(self, weights, slope=None, offset=None):
        """Compute the loss and its gradient.

        Parameters
        ----------
        weights : array_like, shape (features,)
        slope, offset : array_like, shape (words,), optional
            Those of each word's sigmoid. Give both or neither.

        Returns
        -------
        loss : float
        gradient : ndarray of float64, shape (features,)
            The loss's derivative in each weight.
        """
        if (slope is None) != (offset is None):
            raise ValueError("slope and offset must be given together")
        weights = as_vector(weights, "weights", self.features)
        if slope is not None:
            slope = as_vector(slope, "slope", self.vocabulary)
            offset = as_vector(offset, "offset", self.vocabulary)
        return self.evaluate(weights, slope, offset, predictions=None)

    def predict(self, weights, *, out=None):
        """Compute the neighbours' weighted vote for each word of each training image.

        Parameters
        ----------
        weights : array_like, shape (features,)
        out : ndarray of float32, shape (images, words), optional
            Receives the votes.

        Returns
        -------
        ndarray of float32, shape (images, words)
            This is x in the Notes of the class.
        """
        predictions = _checks.output(out, (self.images, self.vocabulary), np.float32, self.distances)
        weights = as_vector(weights, "weights", self.features)
        self.evaluate(weights, slope=None, offset=None, predictions=predictions)
        return predictions
