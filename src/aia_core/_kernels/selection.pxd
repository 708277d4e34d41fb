# The k least distances of a query, as a max-heap of keys: the distance's bits above the row's number.
# Distances are never negative, so keys order like distances, and ties go to the lower row.
from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy

from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *


cdef inline float distance_of(int64_t key) noexcept nogil:
    cdef int32_t bits = min(<int32_t>(key >> 32), 0x7f800000)
    cdef float distance
    memcpy(&distance, &bits, 4)
    return distance


cdef inline void replace_top(int64_t* heap, Py_ssize_t k, int64_t key) noexcept nogil:
    cdef Py_ssize_t at = 0, child = 1
    while child < k:
        child += heap[min(child + 1, k - 1)] > heap[child]
        if heap[child] <= key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


cdef inline void clear_heap(int64_t* heap, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(k):
        heap[i] = INT64_MAX


cdef inline void offer(int64_t* heap, Py_ssize_t k, const float* distances, Py_ssize_t n,
                       Py_ssize_t first_row) noexcept nogil:
    """Offer n distances, which are followed by at least a vector of readable memory."""
    cdef vf worst = vsplat(distance_of(heap[0]))
    cdef Py_ssize_t start, i
    cdef unsigned better
    cdef int32_t bits
    cdef int64_t key
    for start from 0 <= start < n by LANES:
        better = vless_mask(vload(distances + start), worst)
        while better:
            i = start + lowest_bit(better)
            better &= better - 1
            memcpy(&bits, distances + i, 4)
            key = <int64_t>(bits & 0x7fffffff) << 32 | (first_row + i)
            if i < n and key < heap[0]:
                replace_top(heap, k, key)
                worst = vsplat(distance_of(heap[0]))


cdef inline void sort_heap(int64_t* heap, Py_ssize_t k, float* distances) noexcept nogil:
    """Replace the keys by their rows, nearest first."""
    cdef Py_ssize_t size
    cdef int64_t top
    for size in range(k - 1, -1, -1):
        top = heap[0]
        replace_top(heap, size, heap[size])
        heap[size], distances[size] = top & <int64_t>0xffffffffLL, distance_of(top)
