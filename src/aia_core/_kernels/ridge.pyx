"""The Gaussian kernel and its regression; aia.propagation.ridge holds and trains what this applies."""
cimport numpy as cnp
from libc.math cimport log

from aia_core._kernels.borrowed cimport *
from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.summaries cimport *
from aia_core._kernels.vmath cimport *

from aia_core._dispatch import loops_address

cnp.import_array()

cdef DistanceLoops* distances = <DistanceLoops*><size_t>loops_address("distance")


ctypedef struct Landmarks:
    Py_ssize_t count, length
    const float* squares
    Py_ssize_t front
    float front_square


cdef Landmarks read_landmarks(list held, rows, squares, front, front_square) except *:
    return Landmarks(len(squares), rows.shape[1], floats_of(held, squares, len(squares)),
                     min(max(front, 0), rows.shape[1]), front_square)


cdef void apply_kernel(const Landmarks* landmarks, const float* row, float* products) noexcept nogil:
    cdef vf own = vsplat(dot(row, row, landmarks.length)), exponent
    cdef Py_ssize_t n = landmarks.count, i
    for i from 0 <= i < n by LANES:
        exponent = vload_upto(products + i, n - i) * vsplat(2) - vload_upto(landmarks.squares + i, n - i) - own
        vstore_upto(products + i, vexp(vmin(vmax(exponent, vsplat(-30)), vsplat(0))), n - i)


cdef float closeness_of(const Landmarks* landmarks, const float* row, const float* similarities) noexcept nogil:
    """From the kernel's mean eighth power, which the nearest few dozen landmarks decide.

    That is set against its value for a row that has nothing in common with any. A short row is near everything
    without being like anything, so it counts as one of the usual length.
    """
    cdef vf total = vsplat(0), power
    cdef Py_ssize_t n = landmarks.count, i
    for i from 0 <= i < n by LANES:
        power = vfirst(vmax(vload_upto(similarities + i, n - i), vsplat(1e-4)), n - i, vsplat(0))
        power = (power * power) * (power * power)
        total = total + power * power
    cdef float shortness = max(landmarks.front_square - dot(row, row, landmarks.front), 0)
    return <float>log(vsum(total) / n) + 8 * (2 * mean(landmarks.squares, n) - shortness)


def kernel(rows, cnp.ndarray products not None, squares):
    """Turn the products of rows with the landmarks into exp(-d²), in place."""
    cdef list held = []
    cdef Landmarks landmarks = read_landmarks(held, rows, squares, 0, 0)
    cdef Py_ssize_t n = len(rows), row
    cdef const float* values = floats_of(held, rows, n * landmarks.length)
    if floats_of(held, products, n * landmarks.count) != <float*>products.data:
        raise ValueError("products must be packed float32")
    with nogil:
        for row in range(n):
            apply_kernel(&landmarks, values + row * landmarks.length, <float*>products.data + row * landmarks.count)
    return products


def closeness(rows, similarities, squares, front, front_square):
    cdef list held = []
    cdef Landmarks landmarks = read_landmarks(held, rows, squares, front, front_square)
    cdef Py_ssize_t n = len(rows), row
    cdef const float* values = floats_of(held, rows, n * landmarks.length)
    cdef const float* near = floats_of(held, similarities, n * landmarks.count)
    cdef cnp.ndarray out = matrix(1, n, cnp.NPY_FLOAT32)
    with nogil:
        for row in range(n):
            (<float*>out.data)[row] = closeness_of(&landmarks, values + row * landmarks.length,
                                                   near + row * landmarks.count)
    return out[0]


def scores_and_closeness(rows, gallery, weights, float scale, base_rates, squares, front, front_square):
    cdef list held = []
    cdef Landmarks landmarks = read_landmarks(held, rows, squares, front, front_square)
    cdef const Rows* places = rows_of(held, gallery, landmarks.length)
    cdef const Rows* by_word = rows_of(held, weights, places.count)
    cdef Py_ssize_t n = len(rows), count = places.count, words = by_word.count, row, word
    cdef const float* values = floats_of(held, rows, n * landmarks.length)
    cdef const float* rates = floats_of(held, base_rates, words)
    floats_of(held, squares, count)
    cdef cnp.ndarray work = matrix(n, count, cnp.NPY_FLOAT32), out = matrix(n, words, cnp.NPY_FLOAT32)
    cdef cnp.ndarray close = matrix(1, n, cnp.NPY_FLOAT32)
    cdef float* similarities = <float*>work.data
    cdef float* scores = <float*>out.data
    cdef int status
    with nogil:
        status = distances.pairwise(values, n, places, similarities, count)
        for row in range(n):
            apply_kernel(&landmarks, values + row * landmarks.length, similarities + row * count)
            (<float*>close.data)[row] = closeness_of(&landmarks, values + row * landmarks.length,
                                                     similarities + row * count)
        status = status or distances.pairwise(similarities, n, by_word, scores, words)
        for row in range(n):
            for word in range(words):
                scores[row * words + word] = scores[row * words + word] * scale + rates[word]
    check(status)
    return out, close[0]
