"""One vector for an image's descriptors: VLAD, and spatial pyramids of words."""
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from aia_core._kernels.loops cimport DONE, INVALID, NO_MEMORY, PoolingLoops, QuantizeLoops
from aia_core._status cimport check_memory, invalid

import numpy as np

from aia_core import _checks
from aia_core._dispatch import loops_address
from aia_core.quantize import Quantizer

cnp.import_array()

cdef PoolingLoops* loops = <PoolingLoops*><size_t>loops_address("pooling")
cdef QuantizeLoops* quantize_loops = <QuantizeLoops*><size_t>loops_address("quantize")


cdef enum:
    TOO_MANY_POINTS = 1 << 24  # for float32 to count them
    MOST_WORDS = 1 << 30
    LONGEST_SIDE = 1 << 30  # pixels
    MOST_CELLS = 1024  # along a side


cdef int encode_vlad(const void* descriptors, bint as_bytes, const int64_t* words, Py_ssize_t n,
                     const float* centroids, Py_ssize_t size, Py_ssize_t length, bint root, bint intra,
                     float* out) noexcept nogil:
    cdef double* sums = <double*>calloc(size * (length + 1), sizeof(double))  # with room for each word's count
    if sums == NULL:
        return NO_MEMORY
    if as_bytes:
        quantize_loops.add_bytes(<const uint8_t*>descriptors, n, length, words, sums)
    else:
        quantize_loops.add_floats(<const float*>descriptors, n, length, words, sums)
    loops.vlad(sums, words, n, centroids, size, length, root, intra, out)
    free(sums)
    return DONE


cdef int vlad_bytes(const unsigned char* descriptors, const long long* words, Py_ssize_t n, const float* centroids,
                    Py_ssize_t size, Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil:
    return encode_vlad(descriptors, True, <const int64_t*>words, n, centroids, size, length, root, intra, out)


cdef int vlad_float(const float* descriptors, const long long* words, Py_ssize_t n, const float* centroids,
                    Py_ssize_t size, Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil:
    return encode_vlad(descriptors, False, <const int64_t*>words, n, centroids, size, length, root, intra, out)


cdef int pyramid_of_words(const float* points, const long long* words, Py_ssize_t n, Py_ssize_t size,
                          Py_ssize_t height, Py_ssize_t width, const int* grids, int levels,
                          float* out) noexcept nogil:
    cdef float share = 1.0 / (max(n, 1) * levels)
    cdef Py_ssize_t level, rows, columns, count, i
    for level in range(levels):
        rows = grids[2 * level]
        columns = grids[2 * level + 1]
        count = rows * columns * size
        memset(out, 0, count * sizeof(float))
        if not loops.count_cells(points, <const int64_t*>words, n, size, height, width, rows, columns, out):
            return INVALID
        for i in range(count):
            out[i] *= share
        out += count
    return DONE


def vlad(descriptors, centroids, *, root=True, intra=False, out=None):
    """Encode descriptors by how they depart from their nearest centroids (Jégou et al., CVPR 2010).

    Parameters
    ----------
    descriptors : array_like, shape (n, length)
        They get their centroids as in `quantize`.
    centroids : array_like, shape (size, length), or Quantizer
    root : bool
        Take the signed square root of each value.
    intra : bool
        Then scale each centroid's part to length 1.
    out : ndarray of float32, shape (size * length,), optional
        Receives the vector.

    Returns
    -------
    ndarray of float32, shape (size * length,)
        ``v[k] = Σ (descriptor - centroids[k])`` over the descriptors of centroid k, after those steps, scaled
        to length 1. No descriptors give zeros.

    Examples
    --------
    >>> from aia_core import vlad
    >>> [round(value, 3) for value in vlad([[4], [5], [84]], [[0], [100]]).tolist()]
    [0.6, -0.8]
    """
    quantizer = centroids if isinstance(centroids, Quantizer) else Quantizer(centroids)
    given = _checks.numbers(descriptors, "descriptors", 2, "(n, length)")
    cdef bint as_bytes = given.dtype == np.uint8
    cdef bint takes_root = bool(root)
    cdef bint scales_parts = bool(intra)
    cdef cnp.ndarray words = quantizer(given)
    cdef cnp.ndarray centres = quantizer.centroids
    cdef cnp.ndarray rows = _checks.packed(given, np.uint8 if as_bytes else np.float32)
    cdef cnp.ndarray vector = _checks.output(out, (centres.size,), np.float32, rows)
    cdef int status
    with nogil:
        status = encode_vlad(rows.data, as_bytes, <int64_t*>words.data, rows.shape[0], <float*>centres.data,
                             centres.shape[0], centres.shape[1], takes_root, scales_parts, <float*>vector.data)
    check_memory(status)
    return vector


cdef cnp.ndarray as_grids(grids):
    """Return the rows and columns of each level, as C integers."""
    pairs = []
    if np.iterable(grids):
        pairs = [grid if np.ndim(grid) else (grid, grid) for grid in grids]
    if not pairs or any([len(pair) != 2 for pair in pairs]):
        raise ValueError(f"grids must be one or more numbers or pairs, got {grids!r}")
    checked = []
    for pair in pairs:
        checked.append([_checks.integer(cells, "grids", 1, MOST_CELLS) for cells in pair])
    return np.array(checked, np.intc)


def spatial_pyramid(points, words, size, shape, grids=(1, 2, 4), *, out=None):
    """Count visual words in the cells of several grids (Lazebnik, Schmid and Ponce, CVPR 2006).

    Parameters
    ----------
    points : array_like, shape (n, 2)
        As (row, col), such as `dense_sift` and `phow` give.
    words : array_like of int, shape (n,)
        Each below `size`; fewer than 2²⁴ of them.
    size : int
    shape : sequence of int
        The image's, which starts with its height and width.
    grids : sequence
        For each level its cells along a side, or (rows, columns); each from 1 to 1,024.
    out : ndarray of float32, optional
        Receives the vector.

    Returns
    -------
    ndarray of float32, shape (cells * size,)
        Level by level and row by row, each cell's counts over ``n * len(grids)``: the levels weigh the same,
        and the whole sums to 1. A point is in row ``floor(row * rows / height)``. No points give zeros.

    Examples
    --------
    >>> from aia_core import spatial_pyramid
    >>> spatial_pyramid([[1, 1], [1, 9]], [0, 1], 2, (10, 10), [1, (1, 2)]).tolist()
    [0.25, 0.25, 0.25, 0.0, 0.0, 0.25]
    """
    cdef cnp.ndarray places = _checks.packed(_checks.numbers(points, "points", 2, "(n, 2)"))
    cdef Py_ssize_t n = places.shape[0]
    if places.shape[1] != 2 or n >= TOO_MANY_POINTS:
        raise ValueError(f"points must have shape (n, 2) with n below 2²⁴, got {np.shape(places)}")
    cdef Py_ssize_t word_count = _checks.integer(size, "size", 1, MOST_WORDS)
    cdef cnp.ndarray index = _checks.indices(words, "words", (n,), word_count)
    sides = _checks.numbers(shape, "shape", 1, "(2,) or (3,)")
    if len(sides) < 2:
        raise ValueError(f"shape must start with a height and a width, got {shape!r}")
    cdef Py_ssize_t height = _checks.integer(shape[0], "shape", 1, LONGEST_SIDE)
    cdef Py_ssize_t width = _checks.integer(shape[1], "shape", 1, LONGEST_SIDE)
    cdef cnp.ndarray levels = as_grids(grids)
    cells = int(levels.prod(axis=1).sum())
    cdef cnp.ndarray vector = _checks.output(out, (cells * word_count,), np.float32, places)

    cdef int status
    with nogil:
        status = pyramid_of_words(<float*>places.data, <long long*>index.data, n, word_count, height, width,
                                  <int*>levels.data, <int>levels.shape[0], <float*>vector.data)
    if invalid(status):
        raise ValueError(f"points must lie inside the shape {tuple(shape)}, as (row, col)")
    return vector
