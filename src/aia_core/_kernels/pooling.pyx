"""Pools many descriptors, which have been given their words, into one vector."""
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int64_t

from aia_core._kernels.loops cimport PoolingLoops

cdef enum:
    PARTS = 8  # partial sums, which the compiler can keep in vectors


cdef inline double sum_of_squares(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double[PARTS] parts = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i, part
    cdef double value
    for i in range(n // PARTS):
        for part in range(PARTS):
            value = values[PARTS * i + part]
            parts[part] += value * value

    cdef double total = 0
    cdef double left_over
    for part in range(PARTS):
        left_over = 0
        if part < n % PARTS:
            value = values[n - 1 - part]
            left_over = value * value
        total += parts[part] + left_over
    return total


cdef inline void to_unit_length(double* values, Py_ssize_t n) noexcept nogil:
    """Scale the values to length 1, unless they are all zero."""
    cdef double squares = sum_of_squares(values, n)
    cdef double scale = 1 / sqrt(squares) if squares > 0 else 0
    cdef Py_ssize_t i
    for i in range(n):
        values[i] *= scale


cdef void vlad(double* sums, const int64_t* words, Py_ssize_t n, const float* centroids, Py_ssize_t size,
               Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil:
    """Write a VLAD vector.

    `sums` holds the sum of each word's descriptors, (size, length), and then `size` zeros. It is overwritten.
    """
    cdef double* counts = sums + size * length
    cdef double* row
    cdef double count
    cdef Py_ssize_t word, i
    for i in range(n):
        counts[words[i]] += 1
    for word in range(size):
        row = sums + word * length
        count = counts[word]
        for i in range(length):
            row[i] -= count * centroids[word * length + i]
        if root:
            for i in range(length):
                row[i] = copysign(sqrt(fabs(row[i])), row[i])
        if intra:
            to_unit_length(row, length)
    to_unit_length(sums, size * length)
    for i in range(size * length):
        out[i] = <float>sums[i]


cdef bint count_cells(const float* points, const int64_t* words, Py_ssize_t n, Py_ssize_t size, float height,
                      float width, Py_ssize_t rows, Py_ssize_t columns, float* out) noexcept nogil:
    """Add one to `out`, (rows, columns, size), for each point. Return False if one lies outside."""
    cdef Py_ssize_t i, row, column
    cdef float y, x
    for i in range(n):
        y = points[2 * i]
        x = points[2 * i + 1]
        if not (0 <= y <= height and 0 <= x <= width):
            return False
        row = min(<Py_ssize_t>(y * rows / height), rows - 1)
        column = min(<Py_ssize_t>(x * columns / width), columns - 1)
        out[(row * columns + column) * size + words[i]] += 1
    return True


cdef PoolingLoops loops = PoolingLoops(vlad=vlad, count_cells=count_cells)
address = <size_t>&loops
