# The k least distances of a query. A key holds a distance's bits above its row's number; distances are never
# negative, so keys order like distances, and ties go to the lower row. Keys that beat the k-th gather in a
# list, which is cut back to k whenever it fills.
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *


ctypedef struct Shortlist:
    int64_t* keys
    Py_ssize_t count
    float bar  # the k-th least distance at the last cut


cdef inline Py_ssize_t capacity(Py_ssize_t k) noexcept nogil:
    return 2 * k + 64


cdef inline float distance_of(int64_t key) noexcept nogil:
    cdef int32_t bits = min(<int32_t>(key >> 32), 0x7f800000)
    cdef float distance
    memcpy(&distance, &bits, 4)
    return distance


cdef inline void clear_keys(int64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        keys[i] = INT64_MAX - i % 0xffffffffLL  # distinct, as `partition` needs to be quick


cdef inline Py_ssize_t partition(int64_t* keys, Py_ssize_t n) noexcept nogil:
    """Split around a pseudo-random key, without branches, and return its place."""
    cdef Py_ssize_t at = (<uint64_t>keys[0] * 0x9e3779b97f4a7c15ULL >> 32) * n >> 32, low = 0, i
    cdef int64_t pivot = keys[at], key
    keys[at] = keys[n - 1]
    for i in range(n - 1):
        key = keys[i]
        keys[i] = keys[low]
        keys[low] = key
        low += key < pivot
    keys[n - 1] = keys[low]
    keys[low] = pivot
    return low


cdef inline void cut(Shortlist* shortlist, Py_ssize_t k) noexcept nogil:
    """Keep the k least keys, with the greatest of them last."""
    cdef Py_ssize_t start = 0, stop = shortlist.count, at
    while start < k <= stop:
        at = start + partition(shortlist.keys + start, stop - start)
        if at < k:
            start = at + 1
        else:
            stop = at
    shortlist.count, shortlist.bar = k, distance_of(shortlist.keys[k - 1])


cdef inline Shortlist resume(int64_t* room, const int64_t* kept, Py_ssize_t k) noexcept nogil:
    """A shortlist in `room` that goes on from k keys, as `suspend` or `clear_keys` left them."""
    memcpy(room, kept, k * sizeof(int64_t))
    return Shortlist(room, k, distance_of(kept[k - 1]))


cdef inline void suspend(Shortlist* shortlist, int64_t* kept, Py_ssize_t k) noexcept nogil:
    cut(shortlist, k)
    memcpy(kept, shortlist.keys, k * sizeof(int64_t))


cdef inline void offer_for_one(Shortlist* shortlist, const float* distances, Py_ssize_t n,
                               Py_ssize_t first_row) noexcept nogil:
    cdef vf lanes = vsplat(shortlist.bar)
    cdef Py_ssize_t i
    cdef int32_t bits
    for i from 0 <= i < n by LANES:
        lanes = vmin(lanes, vfirst(vload(distances + i), n - i, lanes))
    cdef float least = vleast(lanes)
    if least < shortlist.bar:
        for i from 0 <= i < n by LANES:
            bits = ~vless_mask(vsplat(least), vload(distances + i)) & ((1 << LANES) - 1)
            if bits:
                break
        i += lowest_bit(bits)
        memcpy(&bits, &least, 4)
        shortlist.keys[0], shortlist.bar = <int64_t>(bits & 0x7fffffff) << 32 | (first_row + i), least


cdef inline void offer(Shortlist* shortlist, Py_ssize_t k, const float* distances, Py_ssize_t n,
                       Py_ssize_t first_row) noexcept nogil:
    """Offer n distances, which are followed by readable memory up to a multiple of 64."""
    cdef Py_ssize_t start, count = shortlist.count, i
    cdef uint64_t better
    cdef int32_t bits
    if k == 1:
        offer_for_one(shortlist, distances, n, first_row)
        return
    for start in range(0, n, 64):
        better = 0
        for i from 0 <= i < 64 by LANES:
            better |= <uint64_t>vless_mask(vload(distances + start + i), vsplat(shortlist.bar)) << i
        if n - start < 64:
            better &= (1ULL << (n - start)) - 1
        while better:
            i = start + lowest_bit(better)
            better &= better - 1
            memcpy(&bits, distances + i, 4)
            shortlist.keys[count] = <int64_t>(bits & 0x7fffffff) << 32 | (first_row + i)
            count += 1
        if count > 2 * k:
            shortlist.count = count
            cut(shortlist, k)
            count = k
    shortlist.count = count


cdef inline void sort_few(int64_t* keys, Py_ssize_t n) noexcept nogil:
    """Sort up to 32 distinct keys by counting the lesser ones, which needs no branches."""
    cdef int64_t[32] given
    cdef Py_ssize_t i, j, rank
    memcpy(given, keys, n * sizeof(int64_t))
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += given[j] < given[i]
        keys[rank] = given[i]
