"""From many descriptors' words to one vector."""
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int64_t

from aia_core._kernels.loops cimport *


cdef inline void to_unit_length(double* values, Py_ssize_t n) noexcept nogil:
    cdef double[8] squares = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double total = 0
    cdef Py_ssize_t i, lane
    for i in range(n // 8):
        for lane in range(8):
            squares[lane] += values[8 * i + lane] * values[8 * i + lane]
    for i in range(8):
        total += squares[i] + (values[n - 1 - i] * values[n - 1 - i] if i < n % 8 else 0)
    total = 1 / sqrt(total) if total > 0 else 0
    for i in range(n):
        values[i] *= total


cdef void vlad(double* sums, const int64_t* words, Py_ssize_t n, const float* centroids, Py_ssize_t size,
               Py_ssize_t length, bint root, bint intra, float* out) noexcept nogil:
    """`sums` holds those of each word's descriptors, (size, length), and then `size` zeros. It is overwritten."""
    cdef double* counts = sums + size * length
    cdef double* row
    cdef double count
    cdef Py_ssize_t word, i
    for i in range(n):
        counts[words[i]] += 1
    for word in range(size):
        row, count = sums + word * length, counts[word]
        for i in range(length):
            row[i] -= count * centroids[word * length + i]
        for i in range(length if root else 0):
            row[i] = copysign(sqrt(fabs(row[i])), row[i])
        if intra:
            to_unit_length(row, length)
    to_unit_length(sums, size * length)
    for i in range(size * length):
        out[i] = <float>sums[i]


cdef bint count_cells(const float* points, const int64_t* words, Py_ssize_t n, Py_ssize_t size, float height,
                      float width, Py_ssize_t rows, Py_ssize_t columns, float* out) noexcept nogil:
    """Add one to `out`, (rows, columns, size), for each point. False if one lies outside."""
    cdef Py_ssize_t i, row, column
    for i in range(n):
        if not (0 <= points[2 * i] <= height and 0 <= points[2 * i + 1] <= width):
            return False
        row = min(<Py_ssize_t>(points[2 * i] * rows / height), rows - 1)
        column = min(<Py_ssize_t>(points[2 * i + 1] * columns / width), columns - 1)
        out[(row * columns + column) * size + words[i]] += 1
    return True


cdef PoolingLoops loops = PoolingLoops(vlad, count_cells)
address = <size_t>&loops
