"""Nearest-centroid quantising, and the sums that k-means needs."""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

from aia_core._kernels.limits cimport LARGEST_FLOAT
from aia_core._kernels.loops cimport QuantizeLoops
from aia_core._status cimport check_memory

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address
from aia_core.distance import Gallery

cnp.import_array()

cdef QuantizeLoops* loops = <QuantizeLoops*><size_t>loops_address("quantize")
cdef double LARGEST_VALUE = 1e18  # whose square float32 can hold


cdef void* quantizer_new(const float* centroids, Py_ssize_t size, Py_ssize_t length) noexcept nogil:
    return loops.prepare(centroids, size, length)


cdef void quantizer_free(void* quantizer) noexcept nogil:
    loops.discard(quantizer)


cdef int quantizer_assign(const void* quantizer, const unsigned char* descriptors, Py_ssize_t n,
                          long long* words) noexcept nogil:
    return loops.assign(quantizer, descriptors, n, <int64_t*>words)


cdef class Quantizer:
    """Quantizer(centroids)\n--\n
    Holds centroids that are prepared once, for repeated calls of `quantize` from any number of threads.

    Call it with descriptors to get their words.

    Parameters
    ----------
    centroids : array_like, shape (size, length)

    Attributes
    ----------
    centroids : ndarray of float32, shape (size, length)
        A read-only copy.

    Examples
    --------
    >>> import numpy as np
    >>> from aia_core import Quantizer
    >>> quantizer = Quantizer([[0, 0], [100, 100]])
    >>> quantizer(np.array([[90, 80], [3, 4]], np.uint8)).tolist()
    [1, 0]
    """

    cdef void* codebook  # NULL if the centroids do not suit the byte kernel
    cdef object gallery  # None until the byte kernel first cannot be used
    cdef readonly cnp.ndarray centroids

    def __cinit__(self, centroids):
        given = _checks.numbers(centroids, "centroids", 2, "(size, length)")
        if not len(given):
            raise ValueError("centroids must have at least one row")
        self.centroids = np.array(_checks.packed(given))
        self.centroids.flags.writeable = False
        with nogil:
            self.codebook = quantizer_new(<float*>self.centroids.data, self.centroids.shape[0],
                                          self.centroids.shape[1])
        if self.codebook == NULL:
            _checks.in_range(given, "centroids", -LARGEST_VALUE, LARGEST_VALUE)

    def __dealloc__(self):
        quantizer_free(self.codebook)

    def __reduce__(self):
        return type(self), (self.centroids,)

    cdef int assign_bytes(self, cnp.ndarray rows, cnp.ndarray words) except -1:
        cdef cnp.ndarray part
        cdef Py_ssize_t start
        cdef int status
        for start, part in _checks.row_chunks(rows, np.uint8):
            with nogil:
                status = loops.assign(self.codebook, <uint8_t*>part.data, part.shape[0], <int64_t*>words.data + start)
            check_memory(status)
        return 0

    cdef int assign_floats(self, cnp.ndarray rows, cnp.ndarray words) except -1:
        _checks.in_range(rows, "descriptors", -LARGEST_VALUE, LARGEST_VALUE)
        with cython.critical_section(self):
            if self.gallery is None:
                self.gallery = Gallery(self.centroids, "l2")
            gallery = self.gallery
        gallery.nearest(rows, 1, out=(words[:, None], None))
        return 0

    def __call__(self, descriptors, *, out=None):
        """Give each descriptor the index of its nearest centroid, as `quantize` does.

        Parameters
        ----------
        descriptors : array_like, shape (n, length)
        out : ndarray of int64, shape (n,), optional
            Receives the indices.

        Returns
        -------
        ndarray of int64, shape (n,)
        """
        cdef cnp.ndarray rows = _checks.numbers(descriptors, "descriptors", 2, "(n, length)")
        if rows.shape[1] != self.centroids.shape[1]:
            raise ValueError(f"descriptors have {rows.shape[1]} columns but centroids have "
                             f"{self.centroids.shape[1]}")
        cdef cnp.ndarray words = _checks.output(out, (rows.shape[0],), np.int64, rows)
        if rows.dtype == np.uint8 and self.codebook != NULL:
            self.assign_bytes(rows, words)
        else:
            self.assign_floats(rows, words)
        return words


def quantize(descriptors, centroids, *, out=None):
    """Give each descriptor the index of its nearest centroid, ``argmin Σ (descriptor - centroid)²``.

    Parameters
    ----------
    descriptors : array_like, shape (n, length)
        Any real dtype and layout. uint8 is several times faster than the rest.
    centroids : array_like, shape (size, length)
    out : ndarray of int64, shape (n,), optional
        Receives the indices.

    Returns
    -------
    ndarray of int64, shape (n,)

    Notes
    -----
    Float descriptors get the nearest centroid as float32 arithmetic finds it. For uint8 ones, rounded
    centroids pick a few candidates, which are then compared in float32: at least 99% get the nearest
    centroid, and the others one that is almost as near.

    Examples
    --------
    >>> from aia_core import quantize
    >>> quantize([[0.9, 0.8], [0.1, 0.0]], [[0, 0], [1, 1]]).tolist()
    [1, 0]
    """
    return Quantizer(centroids)(descriptors, out=out)


def centroid_sums(descriptors, words, size):
    """Sum the descriptors of each word: ``sums[w] = Σ descriptors[words == w]``, the update of k-means.

    Parameters
    ----------
    descriptors : array_like, shape (n, length)
    words : array_like of int, shape (n,)
        Each below `size`.
    size : int

    Returns
    -------
    ndarray of float64, shape (size, length)

    Examples
    --------
    >>> from aia_core import centroid_sums
    >>> centroid_sums([[1, 2], [3, 4], [5, 6]], [1, 0, 1], 2).tolist()
    [[3.0, 4.0], [6.0, 8.0]]
    """
    cdef cnp.ndarray rows = _checks.numbers(descriptors, "descriptors", 2, "(n, length)")
    cdef Py_ssize_t length = rows.shape[1]
    word_count = _checks.integer(size, "size", 1)
    cdef cnp.ndarray index = _checks.indices(words, "words", (rows.shape[0],), word_count)
    cdef cnp.ndarray sums = np.zeros((word_count, length))
    cdef bint as_bytes = rows.dtype == np.uint8

    cdef const int64_t* part_words
    cdef cnp.ndarray part
    cdef Py_ssize_t start
    for start, part in _checks.row_chunks(rows, np.uint8 if as_bytes else np.float32):
        part_words = <int64_t*>index.data + start
        with nogil:
            if as_bytes:
                loops.add_bytes(<uint8_t*>part.data, part.shape[0], length, part_words, <double*>sums.data)
            else:
                loops.add_floats(<float*>part.data, part.shape[0], length, part_words, <double*>sums.data)
    if not as_bytes and not np.isfinite(sums).all():
        _checks.in_range(rows, "descriptors", -LARGEST_FLOAT, LARGEST_FLOAT)
    return sums
