"""Distances between rows: all of them, or each query's least.

Few queries stream the gallery as it lies (plain_rows.pxd). Many repay transposing it into panels, which stay in
the cache while a batch of queries passes (panels.pxd). The least are kept as they go by (selection.pxd).
"""
from libc.math cimport sqrtf
from libc.stdint cimport int64_t

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport *
from aia_core._kernels.panels cimport *
from aia_core._kernels.plain_rows cimport *
from aia_core._kernels.selection cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.terms cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    PACK_FROM = 24  # queries that repay packing the gallery
    PACKED_VALUES = 1 << 21  # packed at a time


# Where distances go: a matrix, or the k least keys of each query.
ctypedef struct Sink:
    float* matrix
    Py_ssize_t stride
    int64_t* keys
    Py_ssize_t k, first_row
    int64_t* room  # for the shortlists of the queries under way
    bint mirrored  # the queries are the rows, so one side of the diagonal gives the other


cdef int pack(const Rows* rows, float* panels, float* sums) noexcept nogil:
    """Transpose plain rows into panels, padded with zeros. They hold logarithms for KL, and roots for Hellinger."""
    cdef Py_ssize_t bins = rows.bins, first, count, start, depth, row, i
    cdef const float* source
    cdef float* block
    cdef double[PANEL] totals
    for first from 0 <= first < rows.count by PANEL:
        count = min(rows.count - first, PANEL)
        source = <const float*>rows.data + first * bins
        if not in_domain(rows.metric, source, count * bins):
            return INVALID
        for row in range(PANEL):
            totals[row] = 0
        for start from 0 <= start < bins by DEPTH:
            block, depth = panels + first * bins + start * PANEL, min(bins - start, DEPTH)
            for row in range(count):
                for i in range(depth):
                    block[i * PANEL + row] = source[row * bins + start + i]
            for i in range(depth):
                for row in range(count, PANEL):
                    block[i * PANEL + row] = 0
                if rows.metric == CHI2:
                    for row in range(PANEL):
                        totals[row] += block[i * PANEL + row]
            if rows.metric == KL:
                for i from 0 <= i < depth * PANEL by LANES:
                    vstore(block + i, vlog(vload(block + i) + vsplat(rows.eps)))
            elif rows.metric == HELLINGER:
                for i from 0 <= i < depth * PANEL by LANES:
                    vstore(block + i, vsqrt(vload(block + i)))
        for row in range(count if rows.metric > DOT else 0):
            totals[row] = own_sum(rows.metric, source + row * bins, bins, 0)
        for row in range(PANEL):
            sums[first + row] = <float>totals[row]
        for row from first <= row < first + PANEL by LANES:
            vstore(sums + row, summary(rows.metric, vload(sums + row)))
    return DONE


cdef inline void sum_either(int metric, const Query* queries, Py_ssize_t count, const Rows* rows,
                            const void* panel, Py_ssize_t n, float* totals) noexcept nogil:
    if rows.narrow:
        sum_panel(metric, True, queries, count, rows.bins, panel, n, totals)
    else:
        sum_panel(metric, False, queries, count, rows.bins, panel, n, totals)


cdef inline bint finish_all(int metric, const Query* queries, Py_ssize_t count, const Rows* rows, Py_ssize_t first,
                            const void* panel, Work work, float* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t q
    cdef int valid = 1
    for q in range(count):
        valid &= finish_panel(metric, rows.narrow, queries + q, rows.bins, panel, rows.sums + first,
                              min(rows.count - first, PANEL), work.totals + q * PANEL, work.row, out + q * stride)
    return valid


cdef bint scan_one_panel(const Query* queries, Py_ssize_t count, const Rows* rows, Py_ssize_t first,
                         Work work, float* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t n = min(rows.count - first, PANEL)
    cdef const char* panel = <const char*>rows.data + (2 if rows.narrow else 4) * first * rows.bins
    if rows.metric == CHI2:
        sum_either(CHI2, queries, count, rows, panel, n, work.totals)
    elif rows.metric == L1:
        sum_either(L1, queries, count, rows, panel, n, work.totals)
    elif rows.metric == L2:
        sum_either(L2, queries, count, rows, panel, n, work.totals)
    elif rows.metric == JS:
        sum_either(JS, queries, count, rows, panel, n, work.totals)
    elif rows.metric == INTERSECTION:
        sum_either(INTERSECTION, queries, count, rows, panel, n, work.totals)
    else:
        sum_either(DOT, queries, count, rows, panel, n, work.totals)
    if rows.metric == KL:
        return finish_all(KL, queries, count, rows, first, panel, work, out, stride)
    if rows.metric == COSINE:
        return finish_all(COSINE, queries, count, rows, first, panel, work, out, stride)
    return finish_all(rows.metric, queries, count, rows, first, panel, work, out, stride)


cdef void introduce(Query* query, const Rows* rows, float* roots) noexcept nogil:
    """Work out what depends on the query alone. For Hellinger, its values then are `roots`."""
    cdef Py_ssize_t i
    if rows.metric == CHI2:
        list_nonzero_bins(query, rows.bins)
    elif rows.metric == KL or rows.metric > DOT:
        query.own = own_sum(rows.metric, query.values, rows.bins, rows.eps)
    query.least = least_trusted(rows.metric, query.values, rows.bins, query.own)
    if rows.metric == HELLINGER:
        for i in range(rows.bins):
            roots[i] = sqrtf(query.values[i])
        query.values = roots


cdef void mirror(float* matrix, Py_ssize_t size, Py_ssize_t top, Py_ssize_t height,
                 Py_ssize_t left) noexcept nogil:
    """Copy a tile across the diagonal, while it is in the cache. What lies above the diagonal counts."""
    cdef Py_ssize_t i, j
    for j in range(left, min(left + PANEL, size)):
        for i in range(top, min(top + height, j)):
            matrix[j * size + i] = matrix[i * size + j]
        for i in range(max(top, j + 1), top + height):
            matrix[i * size + j] = matrix[j * size + i]


cdef int scan_packed(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    cdef Query[QUERIES] queries
    cdef Shortlist[QUERIES] shortlists
    cdef Py_ssize_t bins = rows.bins, batch = min(n, QUERIES), start, count, first, q
    cdef Py_ssize_t blocks = bins // DEPTH + 2
    cdef Py_ssize_t quads = bins // 4 + blocks + AHEAD if rows.metric == CHI2 else 0
    cdef Scratch scratch = Scratch(NULL, False)
    cdef Work work = Work(floats(&scratch, batch * PANEL), floats(&scratch, bins))
    cdef float* tile = floats(&scratch, batch * PANEL)  # distances on their way to the shortlists
    cdef float* roots = floats(&scratch, batch * bins if rows.metric == HELLINGER else 0)
    cdef int* starts = <int*>area(&scratch, batch * blocks * sizeof(int))
    cdef Quad* all_quads = <Quad*>area(&scratch, batch * quads * sizeof(Quad))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)
    cdef float* out
    cdef int valid = 1
    for start from 0 <= start < n by QUERIES:
        count = min(n - start, QUERIES)
        for q in range(count):
            queries[q] = Query(x + (start + q) * bins, 0, 0, all_quads + q * quads, starts + q * blocks)
            introduce(queries + q, rows, roots + q * bins if rows.metric == HELLINGER else NULL)
            if sink.k:
                shortlists[q] = resume(sink.room + q * capacity(sink.k), sink.keys + (start + q) * sink.k, sink.k)
        for first from 0 <= first < rows.count by PANEL:
            if sink.mirrored and sink.first_row + first + PANEL <= start:
                continue
            out = tile if sink.k else sink.matrix + start * sink.stride + sink.first_row + first
            valid &= scan_one_panel(queries, count, rows, first, work, out, PANEL if sink.k else sink.stride)
            if sink.mirrored:
                mirror(sink.matrix, sink.stride, start, count, sink.first_row + first)
            for q in range(count if sink.k else 0):
                offer(shortlists + q, sink.k, tile + q * PANEL, min(rows.count - first, PANEL),
                      sink.first_row + first)
        for q in range(count if sink.k else 0):
            suspend(shortlists + q, sink.keys + (start + q) * sink.k, sink.k)
    return leave(&scratch, DONE if valid else INVALID)


cdef int pack_and_scan(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    cdef Py_ssize_t bins = rows.bins, first = 0
    cdef Py_ssize_t step = round_up(min(PACKED_VALUES // (bins + 1) + 1, rows.count), PANEL)
    cdef Scratch scratch = Scratch(NULL, False)
    cdef float* panels = floats(&scratch, step * bins)
    cdef float* sums = floats(&scratch, step)
    cdef int status = NO_MEMORY if scratch.failed else DONE
    cdef Rows part = rows[0]
    while status == DONE and first < rows.count:
        part.data, part.count = <const float*>rows.data + first * bins, min(rows.count - first, step)
        status = pack(&part, panels, sums)
        if status == DONE:
            part.data, part.sums = panels, sums
            status = scan_packed(x, min(n, first + step) if sink.mirrored else n, &part, sink)
        first += step
        sink.first_row += step
    return leave(&scratch, status)


cdef bint scan_some_rows(const float* x, const Rows* rows, Py_ssize_t first, Py_ssize_t count,
                         float* out) noexcept nogil:
    cdef const float* y = <const float*>rows.data + first * rows.bins
    if rows.metric == CHI2:
        return scan_plain(CHI2, x, y, count, rows.bins, 0, out)
    if rows.metric == KL:
        return scan_plain(KL, x, y, count, rows.bins, rows.eps, out)
    if rows.metric == L1:
        return scan_plain(L1, x, y, count, rows.bins, 0, out)
    if rows.metric == L2:
        return scan_plain(L2, x, y, count, rows.bins, 0, out)
    if rows.metric == COSINE:
        return scan_plain(COSINE, x, y, count, rows.bins, 0, out)
    if rows.metric == HELLINGER:
        return scan_plain(HELLINGER, x, y, count, rows.bins, 0, out)
    if rows.metric == JS:
        return scan_plain(JS, x, y, count, rows.bins, 0, out)
    if rows.metric == INTERSECTION:
        return scan_plain(INTERSECTION, x, y, count, rows.bins, 0, out)
    return scan_plain(DOT, x, y, count, rows.bins, 0, out)


cdef int scan_unpacked(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    cdef float[PLAIN_ROWS] distances
    cdef Shortlist shortlist
    # Several queries share a stretch of rows that fits the second-level cache.
    cdef Py_ssize_t step = PLAIN_ROWS if n == 1 else min(round_up(32768 // (rows.bins + 1) + 1, 4), PLAIN_ROWS)
    cdef Py_ssize_t first = 0, count, q
    cdef float* out = distances
    while first < rows.count:
        count = min(rows.count - first, step)
        for q in range(n):
            if not sink.k:
                out = sink.matrix + q * sink.stride + sink.first_row + first
            if not scan_some_rows(x + q * rows.bins, rows, first, count, out):
                return INVALID
            if sink.k:
                shortlist = resume(sink.room, sink.keys + q * sink.k, sink.k)
                offer(&shortlist, sink.k, distances, count, sink.first_row + first)
                suspend(&shortlist, sink.keys + q * sink.k, sink.k)
        first += step
    return DONE


cdef int scan(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    if not in_domain(rows.metric, x, n * rows.bins):
        return INVALID
    if rows.sums != NULL:
        return scan_packed(x, n, rows, sink)
    # Packing also saves taking each logarithm or root again.
    cdef bint costly = rows.metric == KL or rows.metric == JS or rows.metric == HELLINGER
    cdef Py_ssize_t pack_from = 3 if rows.metric == KL else 6 if costly else PACK_FROM
    if (n >= pack_from and rows.count >= PANEL // 4) or sink.k > PLAIN_ROWS:
        return pack_and_scan(x, n, rows, sink)
    return scan_unpacked(x, n, rows, sink)


cdef int pairwise(const float* x, Py_ssize_t n, const Rows* rows, float* out, Py_ssize_t stride) noexcept nogil:
    return scan(x, n, rows, Sink(out, stride, NULL, 0, 0, NULL, False))


cdef int among(const Rows* rows, float* out) noexcept nogil:
    """Between every two plain rows."""
    return pack_and_scan(<const float*>rows.data, rows.count, rows,
                         Sink(out, rows.count, NULL, 0, 0, NULL, rows.metric != KL))


cdef int nearest(const float* x, Py_ssize_t n, const Rows* rows, Py_ssize_t first_row, Py_ssize_t k,
                 int64_t* keys) noexcept nogil:
    """Offer a stretch of the gallery; the first one starts afresh. `finish` follows the last."""
    cdef int64_t* room = <int64_t*>allocate(min(n, QUERIES) * capacity(k) * sizeof(int64_t))
    if room == NULL:
        return NO_MEMORY
    if first_row == 0:
        clear_keys(keys, n * k)
    cdef int status = scan(x, n, rows, Sink(NULL, 0, keys, k, first_row, room, False))
    release(room)
    return status


cdef void sort_keys(int64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t at
    while n > 32:
        at = partition(keys, n)
        sort_keys(keys + at + 1, n - at - 1)
        n = at
    sort_few(keys, n)


cdef void finish(int64_t* keys, Py_ssize_t n, Py_ssize_t k, float* distances) noexcept nogil:
    """Replace each query's keys by their rows, nearest first."""
    cdef Py_ssize_t i
    for i in range(n):
        sort_keys(keys + i * k, k)
    for i in range(n * k):
        distances[i] = distance_of(keys[i])
        keys[i] &= 0xffffffffLL


cdef double exact(int metric, const double* x, const double* y, Py_ssize_t bins) noexcept nogil:
    return exact_distance(metric, x, y, bins)


cdef Py_ssize_t first_not_shares(const float* rows, Py_ssize_t count, Py_ssize_t bins) noexcept nogil:
    """The first row that neither sums to about 1 nor to 0, or -1."""
    cdef Py_ssize_t row, i
    cdef vf part
    cdef float total
    for row in range(count):
        part = vsplat(0)
        for i from 0 <= i < bins by LANES:
            part = part + vload_upto(rows + row * bins + i, bins - i)
        total = vsum(part)
        if not (total == 0 or abs(total - 1) <= <float>0.01):
            return row
    return -1


cdef DistanceLoops loops = DistanceLoops(pack, pairwise, among, nearest, finish, exact, first_not_shares)
address = <size_t>&loops
