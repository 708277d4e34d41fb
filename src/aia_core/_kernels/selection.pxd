# Selects the k least distances of a query.
#
# A key holds a distance's bits above its row's number. Distances are never negative, so keys order like distances,
# and ties go to the lower row. Keys that beat the k-th gather in a shortlist, which is cut back to k whenever it
# fills.
from libc.stdint cimport INT64_MAX, UINT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from aia_core._kernels.simd cimport ALL_LANES, LANES, MASK_BITS, lowest_bit, vf, vleast, vless_mask, vload, vmin, vsplat
from aia_core._kernels.vmath cimport less_bits, vfirst

cdef extern from *:
    const uint64_t GOLDEN_RATIO "0x9e3779b97f4a7c15ULL"  # Knuth's multiplier for hashing


cdef enum:
    ROW_BITS = 32  # the low bits of a key
    INFINITY_BITS = 0x7f800000
    WITHOUT_SIGN = 0x7fffffff
    FEW_KEYS = 32  # that are sorted by counting


ctypedef struct Shortlist:
    int64_t* keys
    Py_ssize_t count
    float threshold  # the k-th least distance at the last cut


cdef inline Py_ssize_t capacity(Py_ssize_t k) noexcept nogil:
    """Return the number of keys that a shortlist needs room for."""
    return 2 * k + MASK_BITS


cdef inline int64_t key_of(float distance, Py_ssize_t row) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &distance, sizeof(float))
    bits &= WITHOUT_SIGN  # of a negative zero
    return (<int64_t>bits << ROW_BITS) | row


cdef inline float distance_of(int64_t key) noexcept nogil:
    """Return a key's distance, which is infinite for the keys of `clear_keys`."""
    cdef int32_t bits = min(<int32_t>(key >> ROW_BITS), INFINITY_BITS)
    cdef float distance
    memcpy(&distance, &bits, sizeof(float))
    return distance


cdef inline int64_t row_of(int64_t key) noexcept nogil:
    return key & <int64_t>UINT32_MAX


cdef inline void clear_keys(int64_t* keys, Py_ssize_t n) noexcept nogil:
    """Write keys that every distance beats. They are distinct, as `partition` needs to be quick."""
    cdef Py_ssize_t i
    for i in range(n):
        keys[i] = INT64_MAX - i % <int64_t>UINT32_MAX


cdef inline Py_ssize_t partition(int64_t* keys, Py_ssize_t n) noexcept nogil:
    """Split the keys around a pseudo-random one, without branches, and return its place."""
    cdef uint64_t draw = (<uint64_t>keys[0] * GOLDEN_RATIO) >> 32  # below 2³²
    cdef Py_ssize_t chosen = (draw * n) >> 32
    cdef int64_t pivot = keys[chosen]
    cdef Py_ssize_t lesser = 0
    cdef Py_ssize_t i
    cdef int64_t key
    keys[chosen] = keys[n - 1]
    for i in range(n - 1):
        key = keys[i]
        keys[i] = keys[lesser]
        keys[lesser] = key
        lesser += key < pivot
    keys[n - 1] = keys[lesser]
    keys[lesser] = pivot
    return lesser


cdef inline void cut(Shortlist* shortlist, Py_ssize_t k) noexcept nogil:
    """Keep the k least keys, with the greatest of them last."""
    cdef Py_ssize_t start = 0
    cdef Py_ssize_t stop = shortlist.count
    cdef Py_ssize_t place
    while start < k <= stop:
        place = start + partition(shortlist.keys + start, stop - start)
        if place < k:
            start = place + 1
        else:
            stop = place
    shortlist.count = k
    shortlist.threshold = distance_of(shortlist.keys[k - 1])


cdef inline Shortlist resume(int64_t* room, const int64_t* kept, Py_ssize_t k) noexcept nogil:
    """Make a shortlist in `room` that goes on from k keys, as `suspend` or `clear_keys` left them."""
    memcpy(room, kept, k * sizeof(int64_t))
    return Shortlist(keys=room, count=k, threshold=distance_of(kept[k - 1]))


cdef inline void suspend(Shortlist* shortlist, int64_t* kept, Py_ssize_t k) noexcept nogil:
    """Copy the k least keys to `kept`."""
    cut(shortlist, k)
    memcpy(kept, shortlist.keys, k * sizeof(int64_t))


cdef inline void offer_for_one(Shortlist* shortlist, const float* distances, Py_ssize_t n,
                               Py_ssize_t first_row) noexcept nogil:
    """Do what `offer` does for k = 1, where only the least of the distances can count."""
    cdef vf lowest = vsplat(shortlist.threshold)
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        lowest = vmin(lowest, vfirst(vload(distances + i), n - i, lowest))
    cdef float least = vleast(lowest)
    cdef unsigned matches = 0
    if least < shortlist.threshold:
        for i from 0 <= i < n by LANES:
            matches = ALL_LANES & ~vless_mask(vsplat(least), vload(distances + i))
            if matches:
                break
        shortlist.keys[0] = key_of(least, first_row + i + lowest_bit(matches))
        shortlist.threshold = least


cdef inline void offer(Shortlist* shortlist, Py_ssize_t k, const float* distances, Py_ssize_t n,
                       Py_ssize_t first_row) noexcept nogil:
    """Offer n distances, which are followed by readable memory up to a multiple of MASK_BITS."""
    if k == 1:
        offer_for_one(shortlist, distances, n, first_row)
        return
    cdef Py_ssize_t count = shortlist.count
    cdef Py_ssize_t start, i
    cdef uint64_t better
    for start from 0 <= start < n by MASK_BITS:
        better = 0
        for i from 0 <= i < MASK_BITS by LANES:
            better |= less_bits(vload(distances + start + i), vsplat(shortlist.threshold), i)
        if n - start < MASK_BITS:
            better &= (1ULL << (n - start)) - 1
        while better:
            i = start + lowest_bit(better)
            better &= better - 1
            shortlist.keys[count] = key_of(distances[i], first_row + i)
            count += 1
        if count > 2 * k:
            shortlist.count = count
            cut(shortlist, k)
            count = k
    shortlist.count = count


cdef inline void sort_few(int64_t* keys, Py_ssize_t n) noexcept nogil:
    """Sort up to FEW_KEYS distinct keys by counting the lesser ones, which needs no branches."""
    cdef int64_t[FEW_KEYS] given
    cdef Py_ssize_t rank, i, j
    memcpy(given, keys, n * sizeof(int64_t))
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += given[j] < given[i]
        keys[rank] = given[i]
