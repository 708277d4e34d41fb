"""Distances between rows: all of them, or each query's least.

Few queries stream the gallery as it lies (plain_rows.pxd). Many repay transposing it into panels (packing.pxd),
which stay in the cache while a batch of queries passes (panel_distances.pxd). The least distances are kept as they
go by (selection.pxd). For the cosine and L2, most of them need not even be computed (screening.pxi).

The inline functions are compiled once for each constant that they are called with. That is why some functions here
do nothing but turn a variable into a constant.
"""
from libc.math cimport sqrtf
from libc.stdint cimport int64_t

from aia_core._kernels.loops cimport (CHI2, COSINE, DONE, DOT, HELLINGER, INTERSECTION, INVALID, JS, KL, L1, L2,
                                      NO_MEMORY, PANEL, DistanceLoops, Rows)
from aia_core._kernels.memory cimport Scratch, allocate, area, empty_scratch, floats, leave, release, round_up
from aia_core._kernels.packing cimport pack_panel
from aia_core._kernels.panel_chi2 cimport list_nonzero_bins, most_blocks, most_quads
from aia_core._kernels.panel_distances cimport finish_panel, sum_panel
from aia_core._kernels.panels cimport Quad, Query, fetch_bin, value_at
from aia_core._kernels.plain_rows cimport PLAIN_ROWS, STREAMS, scan_plain
from aia_core._kernels.selection cimport (FEW_KEYS, Shortlist, capacity, clear_keys, distance_of, offer, partition,
                                          resume, row_of, sort_few, suspend)
from aia_core._kernels.terms cimport exact_distance, in_domain, least_trusted, own_sum, uses_summaries
from aia_core._kernels.vmath cimport sum_of

cdef extern from *:
    const float SHARES_TOLERANCE "0.01f"  # how far from 1 a row of shares may sum


cdef enum:
    QUERIES = 96  # in a batch
    WRITTEN_AHEAD = 4  # queries between prefetching their distances' place and writing it
    LEAST_ROWS_TO_PACK = PANEL // 4
    PACKED_VALUES = 1 << 21  # that are packed at a time
    CACHED_VALUES = 1 << 15  # that stay in the second-level cache


# Where distances go: into `matrix` if k is 0, and otherwise into the k least `keys` of each query.
ctypedef struct Sink:
    Py_ssize_t k
    Py_ssize_t first_row  # the number, in the whole gallery, of the first row that is scanned
    float* matrix
    Py_ssize_t stride
    bint mirrored  # the queries are the rows, so one side of the diagonal gives the other
    int64_t* keys
    int64_t* room  # for the shortlists of the queries under way


ctypedef struct Work:
    float* totals  # (queries, PANEL)
    float* row  # one row of the gallery, taken out of its panel


cdef inline Sink matrix_sink(float* matrix, Py_ssize_t stride, bint mirrored) noexcept nogil:
    return Sink(k=0, first_row=0, matrix=matrix, stride=stride, mirrored=mirrored, keys=NULL, room=NULL)


cdef inline Sink keys_sink(int64_t* keys, Py_ssize_t k, Py_ssize_t first_row, int64_t* room) noexcept nogil:
    return Sink(k=k, first_row=first_row, matrix=NULL, stride=0, mirrored=False, keys=keys, room=room)


cdef int pack(const Rows* rows, float* panels, float* sums) noexcept nogil:
    """Check plain rows, and write their panels and their summaries."""
    cdef const float* source
    cdef Py_ssize_t first, count
    for first from 0 <= first < rows.count by PANEL:
        count = min(rows.count - first, PANEL)
        source = <const float*>rows.data + first * rows.bins
        if not in_domain(rows.metric, source, count * rows.bins):
            return INVALID
        pack_panel(rows, source, count, panels + first * rows.bins, sums + first)
    return DONE


cdef inline void sum_either_width(int metric, const Query* queries, Py_ssize_t count, const Rows* rows,
                                  const void* panel, Py_ssize_t panel_rows, float* totals) noexcept nogil:
    if rows.narrow:
        sum_panel(metric, True, queries, count, rows.bins, panel, panel_rows, totals)
    else:
        sum_panel(metric, False, queries, count, rows.bins, panel, panel_rows, totals)


cdef inline bint finish_batch(int metric, const Query* queries, Py_ssize_t count, const Rows* rows, Py_ssize_t first,
                              const void* panel, Work work, float* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t panel_rows = min(rows.count - first, PANEL)
    cdef int valid = 1
    cdef Py_ssize_t q
    for q in range(count):
        fetch_bin(False, out, (q + WRITTEN_AHEAD) * stride)  # as many floats as a panel's bin
        valid &= finish_panel(metric, rows.narrow, queries + q, rows.bins, panel, rows.sums + first, panel_rows,
                              work.totals + q * PANEL, work.row, out + q * stride)
    return valid


cdef bint scan_one_panel(const Query* queries, Py_ssize_t count, const Rows* rows, Py_ssize_t first,
                         Work work, float* out, Py_ssize_t stride) noexcept nogil:
    """Write a batch's distances to the panel that begins at row `first`. Return False if one overflows."""
    cdef Py_ssize_t panel_rows = min(rows.count - first, PANEL)
    cdef const void* panel = value_at(rows.narrow, rows.data, first * rows.bins)
    if rows.metric == CHI2:
        sum_either_width(CHI2, queries, count, rows, panel, panel_rows, work.totals)
    elif rows.metric == L1:
        sum_either_width(L1, queries, count, rows, panel, panel_rows, work.totals)
    elif rows.metric == L2:
        sum_either_width(L2, queries, count, rows, panel, panel_rows, work.totals)
    elif rows.metric == JS:
        sum_either_width(JS, queries, count, rows, panel, panel_rows, work.totals)
    elif rows.metric == INTERSECTION:
        sum_either_width(INTERSECTION, queries, count, rows, panel, panel_rows, work.totals)
    else:  # the terms of all other metrics are products
        sum_either_width(DOT, queries, count, rows, panel, panel_rows, work.totals)
    if rows.metric == KL:
        return finish_batch(KL, queries, count, rows, first, panel, work, out, stride)
    if rows.metric == COSINE:
        return finish_batch(COSINE, queries, count, rows, first, panel, work, out, stride)
    return finish_batch(rows.metric, queries, count, rows, first, panel, work, out, stride)


cdef void prepare_query(Query* query, const Rows* rows, float* roots) noexcept nogil:
    """Work out what depends on the query alone. For Hellinger, its values are then those in `roots`."""
    cdef Py_ssize_t i
    if rows.metric == CHI2:
        list_nonzero_bins(query, rows.bins)
    elif rows.metric == KL or uses_summaries(rows.metric):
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


cdef inline bint batch_to_matrix(const Query* queries, Py_ssize_t start, Py_ssize_t count, const Rows* rows,
                                 Work work, Sink sink) noexcept nogil:
    """Write the matrix's rows for the `count` queries from number `start`."""
    cdef int valid = 1
    cdef Py_ssize_t first, column
    cdef float* out
    for first from 0 <= first < rows.count by PANEL:
        column = sink.first_row + first
        if sink.mirrored and column + PANEL <= start:
            continue
        out = sink.matrix + start * sink.stride + column
        valid &= scan_one_panel(queries, count, rows, first, work, out, sink.stride)
        if sink.mirrored:
            mirror(sink.matrix, sink.stride, start, count, column)
    return valid


cdef inline bint batch_to_keys(const Query* queries, Py_ssize_t start, Py_ssize_t count, const Rows* rows,
                               Work work, float* tile, Sink sink) noexcept nogil:
    """Update the keys of the `count` queries from number `start`. Distances pass through `tile`, (count, PANEL)."""
    cdef Py_ssize_t k = sink.k
    cdef int64_t* keys = sink.keys + start * k
    cdef int valid = 1
    cdef Shortlist[QUERIES] shortlists
    cdef Py_ssize_t first, panel_rows, q
    for q in range(count):
        shortlists[q] = resume(sink.room + q * capacity(k), keys + q * k, k)
    for first from 0 <= first < rows.count by PANEL:
        valid &= scan_one_panel(queries, count, rows, first, work, tile, PANEL)
        panel_rows = min(rows.count - first, PANEL)
        for q in range(count):
            offer(shortlists + q, k, tile + q * PANEL, panel_rows, sink.first_row + first)
    for q in range(count):
        suspend(shortlists + q, keys + q * k, k)
    return valid


cdef int scan_packed(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    """Pass n queries over packed rows, in batches."""
    cdef Py_ssize_t bins = rows.bins
    cdef Py_ssize_t batch = min(n, QUERIES)
    cdef Py_ssize_t starts_each = most_blocks(bins)
    cdef Py_ssize_t quads_each = most_quads(bins) if rows.metric == CHI2 else 0
    cdef Py_ssize_t roots_each = bins if rows.metric == HELLINGER else 0

    cdef Scratch scratch = empty_scratch()
    cdef Work work
    work.totals = floats(&scratch, batch * PANEL)
    work.row = floats(&scratch, bins)
    cdef float* tile = floats(&scratch, batch * PANEL)
    cdef float* roots = floats(&scratch, batch * roots_each)
    cdef int* starts = <int*>area(&scratch, batch * starts_each * sizeof(int))
    cdef Quad* quads = <Quad*>area(&scratch, batch * quads_each * sizeof(Quad))
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef int valid = 1
    cdef Query[QUERIES] queries
    cdef Py_ssize_t start, count, q
    for start from 0 <= start < n by QUERIES:
        count = min(n - start, QUERIES)
        for q in range(count):
            queries[q] = Query(values=x + (start + q) * bins, own=0, least=0, quads=quads + q * quads_each,
                               starts=starts + q * starts_each)
            prepare_query(queries + q, rows, roots + q * roots_each)
        if sink.k == 0:
            valid &= batch_to_matrix(queries, start, count, rows, work, sink)
        else:
            valid &= batch_to_keys(queries, start, count, rows, work, tile, sink)
    return leave(&scratch, DONE if valid else INVALID)


cdef int pack_and_scan(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    """Pack plain rows a few megabytes at a time, and pass n queries over each part."""
    cdef Py_ssize_t bins = rows.bins
    cdef Py_ssize_t rows_that_fit = PACKED_VALUES // (bins + 1) + 1
    cdef Py_ssize_t step = round_up(min(rows_that_fit, rows.count), PANEL)
    cdef Scratch scratch = empty_scratch()
    cdef float* panels = floats(&scratch, step * bins)
    cdef float* sums = floats(&scratch, step)
    if scratch.failed:
        return leave(&scratch, NO_MEMORY)

    cdef Rows part = rows[0]
    cdef Py_ssize_t first, queries
    cdef int status
    for first from 0 <= first < rows.count by step:
        part.data = <const float*>rows.data + first * bins
        part.count = min(rows.count - first, step)
        status = pack(&part, panels, sums)
        if status != DONE:
            return leave(&scratch, status)
        part.data = panels
        part.sums = sums
        queries = min(n, first + step) if sink.mirrored else n
        status = scan_packed(x, queries, &part, sink)
        if status != DONE:
            return leave(&scratch, status)
        sink.first_row += step
    return leave(&scratch, DONE)


cdef int scan_in_panels(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    if rows.sums != NULL:
        return scan_packed(x, n, rows, sink)
    return pack_and_scan(x, n, rows, sink)


include "screening.pxi"


cdef bint scan_some_rows(const float* x, const Rows* rows, Py_ssize_t first, Py_ssize_t count,
                         float* out) noexcept nogil:
    """Write one query's distances to `count` plain rows. Return False if a row or a distance is out of range."""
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
    """Pass n queries over plain rows. Several queries share each stretch of rows while it is in the cache."""
    cdef Py_ssize_t step = PLAIN_ROWS
    if n != 1:
        step = round_up(CACHED_VALUES // (rows.bins + 1) + 1, STREAMS)
        step = min(step, PLAIN_ROWS)

    cdef float[PLAIN_ROWS] distances
    cdef float* out = distances
    cdef Shortlist shortlist
    cdef Py_ssize_t first, count, q
    for first from 0 <= first < rows.count by step:
        count = min(rows.count - first, step)
        for q in range(n):
            if sink.k == 0:
                out = sink.matrix + q * sink.stride + sink.first_row + first
            if not scan_some_rows(x + q * rows.bins, rows, first, count, out):
                return INVALID
            if sink.k > 0:
                shortlist = resume(sink.room, sink.keys + q * sink.k, sink.k)
                offer(&shortlist, sink.k, distances, count, sink.first_row + first)
                suspend(&shortlist, sink.keys + q * sink.k, sink.k)
    return DONE


cdef inline Py_ssize_t queries_that_repay_packing(int metric) noexcept nogil:
    """Fewer do for the metrics with logarithms or roots, since packing also saves taking those again."""
    if metric == KL:
        return 3
    if metric in (JS, HELLINGER):
        return 6
    return 24


cdef int scan(const float* x, Py_ssize_t n, const Rows* rows, Sink sink) noexcept nogil:
    """Check n queries, and pass them over the rows in the way that is quickest."""
    if not in_domain(rows.metric, x, n * rows.bins):
        return INVALID
    if sink.k > 0 and repays_screening(n, rows, sink.k):
        return scan_screened(x, n, rows, sink)
    cdef bint repays = n >= queries_that_repay_packing(rows.metric) and rows.count >= LEAST_ROWS_TO_PACK
    if rows.sums != NULL or repays or sink.k > PLAIN_ROWS:
        return scan_in_panels(x, n, rows, sink)
    return scan_unpacked(x, n, rows, sink)


cdef int pairwise(const float* x, Py_ssize_t n, const Rows* rows, float* out, Py_ssize_t stride) noexcept nogil:
    """Write all distances. Those of successive queries lie `stride` values apart."""
    return scan(x, n, rows, matrix_sink(out, stride, mirrored=False))


cdef int among(const Rows* rows, float* out) noexcept nogil:
    """Write the distance between every two plain rows."""
    cdef Sink sink = matrix_sink(out, rows.count, mirrored=rows.metric != KL)
    return pack_and_scan(<const float*>rows.data, rows.count, rows, sink)


cdef int nearest(const float* x, Py_ssize_t n, const Rows* rows, Py_ssize_t first_row, Py_ssize_t k,
                 int64_t* keys) noexcept nogil:
    """Update each query's k keys with a stretch of the gallery.

    The stretch at row 0 starts afresh. Call `finish` after the last one.
    """
    cdef int64_t* room = <int64_t*>allocate(min(n, QUERIES) * capacity(k) * sizeof(int64_t))
    if room == NULL:
        return NO_MEMORY
    if first_row == 0:
        clear_keys(keys, n * k)
    cdef int status = scan(x, n, rows, keys_sink(keys, k, first_row, room))
    release(room)
    return status


cdef void sort_keys(int64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t place
    while n > FEW_KEYS:
        place = partition(keys, n)
        sort_keys(keys + place + 1, n - place - 1)
        n = place
    sort_few(keys, n)


cdef void finish(int64_t* keys, Py_ssize_t n, Py_ssize_t k, float* distances) noexcept nogil:
    """Replace each query's keys by their rows, nearest first, and write their distances."""
    cdef Py_ssize_t i
    for i in range(n):
        sort_keys(keys + i * k, k)
    for i in range(n * k):
        distances[i] = distance_of(keys[i])
        keys[i] = row_of(keys[i])


cdef double exact(int metric, const double* x, const double* y, Py_ssize_t bins) noexcept nogil:
    return exact_distance(metric, x, y, bins)


cdef Py_ssize_t first_not_shares(const float* rows, Py_ssize_t count, Py_ssize_t bins) noexcept nogil:
    """Return the first row that sums neither to about 1 nor to 0, or -1 if there is none."""
    cdef Py_ssize_t row
    cdef float total
    for row in range(count):
        total = sum_of(rows + row * bins, bins)
        if not (total == 0 or abs(total - <float>1) <= SHARES_TOLERANCE):
            return row
    return -1


cdef DistanceLoops loops = DistanceLoops(pack=pack, pairwise=pairwise, among=among, nearest=nearest, finish=finish,
                                         exact=exact, first_not_shares=first_not_shares)
address = <size_t>&loops
