# Distances from a batch of queries to the rows of one panel.
#
# `sum_panel` adds up the terms tile by tile. A tile is a few queries by a few vectors of rows, and its sums stay in
# registers. `finish_panel` then turns one query's totals into distances.
from libc.string cimport memset

from aia_core._kernels.limits cimport HUGE
from aia_core._kernels.loops cimport CHI2, DOT, HELLINGER, JS, KL, L2, PANEL
from aia_core._kernels.memory cimport CACHE_LINE, divide_up, round_up
from aia_core._kernels.panel_chi2 cimport direct_chi2, short_chi2, sum_chi2_panel, uncancelled_lanes
from aia_core._kernels.panels cimport DEPTH, Query, take_row, value_at, value_bytes, vload_panel
from aia_core._kernels.simd cimport ALL_LANES, LANES, lowest_bit, prefetch, vf, vload, vsplat, vstore
from aia_core._kernels.terms cimport (add_term, combined, exact_distance, finished, is_finite, summary,
                                      trusted_lanes)
from aia_core._kernels.vmath cimport all_within, vadd_to, vstore_upto

cdef enum:
    TALLEST = 6  # queries in a tile
    WIDEST = 8 - LANES // 16 * 4  # vectors in a tile: 8, or the 4 that fill a panel with AVX-512
    ACROSS = PANEL // (4 * LANES)  # tiles of several queries that fill a panel's width
    LINE_FLOATS = CACHE_LINE // 4
    BLOCK_LINES = DEPTH // LINE_FLOATS  # cache lines in a query's part of a block


# Up to DEPTH bins of a panel.
ctypedef struct Block:
    const void* data
    Py_ssize_t start  # its first bin
    Py_ssize_t depth  # its number of bins
    Py_ssize_t bins, rows  # of the whole panel


# What a tile of several queries prefetches while it works. Many lines at once would hold up the arithmetic.
ctypedef struct Ahead:
    const char* start
    Py_ssize_t step  # bytes for each bin that is summed


cdef inline int tile_height(int metric) noexcept nogil:
    """Return the number of queries whose sums, four vectors wide, fit the registers beside the metric's own needs."""
    if metric == JS:
        return 1
    if LANES == 16:
        return TALLEST
    if metric == DOT:
        return 3
    return 2


cdef inline void add_tiles(int metric, bint narrow, int height, int width, const Query* queries, Block block,
                           Ahead ahead, float* totals) noexcept nogil:
    """Add a block's terms for `height` queries, `width` vectors of rows at a time. The first block sets the totals."""
    cdef const float* x = queries[0].values + block.start
    cdef vf[TALLEST][WIDEST] sums
    cdef vf[TALLEST] values
    cdef vf y
    cdef float* target
    cdef Py_ssize_t tile, i, q, v
    for tile in range((block.rows - 1) // (width * LANES) + 1):
        for q in range(height):
            for v in range(width):
                sums[q][v] = vsplat(0)
        for i in range(block.depth):
            if height > 1:
                prefetch(ahead.start)
                ahead.start += ahead.step
            for q in range(height):
                values[q] = vsplat(x[q * block.bins + i])
            for v in range(width):
                y = vload_panel(narrow, block.data, i * PANEL + (tile * width + v) * LANES)
                for q in range(height):
                    sums[q][v] = add_term(metric, sums[q][v], values[q], y)
        for q in range(height):
            for v in range(width):
                target = totals + q * PANEL + (tile * width + v) * LANES
                if block.start == 0:
                    vstore(target, sums[q][v])
                else:
                    vadd_to(target, sums[q][v])


cdef inline void add_one_query(int metric, bint narrow, const Query* query, Block block, float* totals) noexcept nogil:
    """Add a block's terms for a single query, in a tile as wide as the rows need."""
    cdef Ahead nothing = Ahead(start=NULL, step=0)
    if LANES == 16 and block.rows <= 2 * LANES:
        add_tiles(metric, narrow, 1, 2, query, block, nothing, totals)
    elif block.rows <= 4 * LANES:
        add_tiles(metric, narrow, 1, 4, query, block, nothing, totals)
    else:
        add_tiles(metric, narrow, 1, WIDEST, query, block, nothing, totals)


cdef inline void fetch_queries(const Query* queries, Py_ssize_t count, Py_ssize_t start) noexcept nogil:
    """Prefetch the block of each query that begins at bin `start`."""
    cdef Py_ssize_t q, line
    for q in range(count):
        for line in range(BLOCK_LINES):
            prefetch(queries[q].values + start + line * LINE_FLOATS)


cdef inline void add_block(int metric, bint narrow, const Query* queries, Py_ssize_t count, Block block,
                           Py_ssize_t fetch_step, float* totals) noexcept nogil:
    """Add a block's terms for all queries. Each tile of them prefetches a few bins of the next block."""
    cdef int height = tile_height(metric)
    # Many queries meet few rows when descriptors are projected on their principal axes.
    cdef bint is_projection = metric == DOT and LANES == 16 and block.rows <= 2 * LANES
    cdef Ahead ahead = Ahead(start=<const char*>value_at(narrow, block.data, block.depth * PANEL), step=fetch_step)
    cdef Py_ssize_t q = 0
    while q + height <= count:
        if is_projection:
            add_tiles(metric, narrow, height, 2, queries + q, block, ahead, totals + q * PANEL)
        else:
            if block.bins > DEPTH:
                fetch_queries(queries + q + height, min(count - q - height, height), block.start)
            add_tiles(metric, narrow, height, 4, queries + q, block, ahead, totals + q * PANEL)
        ahead.start += ahead.step * block.depth * ACROSS
        q += height
    while q < count:
        add_one_query(metric, narrow, queries + q, block, totals + q * PANEL)
        q += 1


cdef inline void sum_panel(int metric, bint narrow, const Query* queries, Py_ssize_t count, Py_ssize_t bins,
                           const void* panel, Py_ssize_t rows, float* totals) noexcept nogil:
    """Write the (count, PANEL) sums of the terms of consecutive queries with the first `rows` rows of a panel."""
    if metric == CHI2:
        sum_chi2_panel(narrow, queries, count, bins, panel, totals)
        return
    if bins == 0:
        memset(totals, 0, count * PANEL * sizeof(float))
        return
    cdef Py_ssize_t tiles = max(count // tile_height(metric), 1) * ACROSS
    cdef Py_ssize_t fetch_step = 0
    cdef Py_ssize_t start
    cdef Block block
    if rows == PANEL:
        fetch_step = min(divide_up(PANEL * value_bytes(narrow), tiles), CACHE_LINE)
    for start from 0 <= start < bins by DEPTH:
        block = Block(data=value_at(narrow, panel, start * PANEL), start=start, depth=min(bins - start, DEPTH),
                      bins=bins, rows=rows)
        add_block(metric, narrow, queries, count, block, fetch_step, totals)


cdef inline float exact_in_panel(int metric, bint narrow, const float* x, Py_ssize_t bins, const void* panel,
                                 Py_ssize_t row, float* row_values) noexcept nogil:
    """Copy one row out of a panel into `row_values`, and compute its distance in float64."""
    take_row(narrow, panel, bins, row, row_values)
    if metric == HELLINGER:  # both rows hold roots already
        return <float>(exact_distance(L2, x, <const float*>row_values, bins) * 0.5 ** 0.5)
    return <float>exact_distance(metric, x, <const float*>row_values, bins)


cdef inline bint copy_products(const float* totals, Py_ssize_t rows, float* out) noexcept nogil:
    """Copy dot products, which need no finishing. Return False if one has overflowed."""
    cdef Py_ssize_t column
    for column from 0 <= column < rows by LANES:
        vstore_upto(out + column, vload(totals + column), rows - column)
    return all_within(totals, round_up(rows, LANES), -HUGE, HUGE)


cdef inline bint finish_whole_panel(int metric, vf own, vf least, const float* summaries, const float* totals,
                                    float* out) noexcept nogil:
    """Finish all PANEL rows without a branch. Return whether all can be trusted, as they nearly always can."""
    cdef unsigned trusted = ALL_LANES
    cdef Py_ssize_t column
    cdef vf total
    for column from 0 <= column < PANEL by LANES:
        total = combined(metric, vload(totals + column), own, vload(summaries + column))
        trusted &= trusted_lanes(total, least)
        vstore(out + column, finished(metric, total, own))
    return trusted == ALL_LANES


cdef inline bint finish_panel(int metric, bint narrow, const Query* query, Py_ssize_t bins, const void* panel,
                              const float* summaries, Py_ssize_t rows, const float* totals, float* row_values,
                              float* out) noexcept nogil:
    """Turn a query's totals into distances. Return False if one of them overflows float32."""
    cdef vf own = summary(metric, vsplat(query.own))
    cdef vf least = vsplat(query.least)
    if metric == DOT:
        return copy_products(totals, rows, out)
    if metric != CHI2 and rows == PANEL:
        if finish_whole_panel(metric, own, least, summaries, totals, out):
            return True

    cdef int valid = 1
    cdef unsigned wanted, doubtful
    cdef Py_ssize_t column, row
    cdef vf total, row_summaries
    for column from 0 <= column < rows by LANES:
        wanted = (1u << min(rows - column, LANES)) - 1
        total = vload(totals + column)
        row_summaries = vload(summaries + column)
        if metric == CHI2:
            total = short_chi2(total, own, row_summaries)
            doubtful = wanted & ~uncancelled_lanes(total, own, row_summaries)
            if query.quads == NULL or doubtful:
                total = direct_chi2(narrow, query.values, bins, panel, column)
        else:
            total = combined(metric, total, own, row_summaries)
        doubtful = wanted & ~trusted_lanes(total, least)
        vstore_upto(out + column, finished(metric, total, own), rows - column)
        while doubtful:
            row = column + lowest_bit(doubtful)
            doubtful &= doubtful - 1
            if metric != KL:
                out[row] = exact_in_panel(metric, narrow, query.values, bins, panel, row, row_values)
            valid &= is_finite(out[row])
    return valid
