# Queries against a packed gallery: panels of PANEL rows, stored bin by bin, so that each lane is a row.
from libc.stdint cimport uint16_t

from aia_core._kernels.loops cimport *
from aia_core._kernels.memory cimport round_up
from aia_core._kernels.simd cimport *
from aia_core._kernels.terms cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    DEPTH = 64  # bins of a panel that stay in the first-level cache while the queries pass
    AHEAD = 4  # quads between fetching a stretch of the gallery and using it
    VECTORS = PANEL // LANES
    QUERIES = 96  # that pass together
    WIDE = 8 - LANES // 16 * 4  # vectors in the tile of a single query


# Four non-zero bins of a χ² query.
ctypedef struct Quad:
    float[4] value
    float[4] square  # times SQUARE_SCALE
    Py_ssize_t[4] offset  # in a panel


ctypedef struct Query:
    const float* values
    float own  # see `own_term`
    float least  # see `least_trusted`
    Quad* quads  # NULL if the query cannot take the short form of χ²
    int* starts  # the first quad of each DEPTH bins


ctypedef struct Work:
    float* totals  # (queries, PANEL)
    float* row  # one row of the gallery, taken out of its panel


cdef inline float square_scale() noexcept nogil:
    """Keeps x² times three sums of bins within float32, for bins from 2⁻³⁰ to 2¹⁶."""
    return 1073741824.0


cdef inline vf vload_panel(bint narrow, const void* panel, Py_ssize_t i) noexcept nogil:
    return vload_f16(<const uint16_t*>panel + i) if narrow else vload(<const float*>panel + i)


cdef inline void fetch_bin(bint narrow, const void* panel, Py_ssize_t i) noexcept nogil:
    cdef int size = 2 if narrow else 4, line
    for line in range(size):
        prefetch(<const char*>panel + i * size + 64 * line)


cdef inline void list_nonzero_bins(Query* query, Py_ssize_t bins) noexcept nogil:
    cdef int[DEPTH + 4] kept
    cdef const float* x = query.values
    cdef Py_ssize_t start, i, count, quads = 0
    cdef double total = 0
    cdef float value
    cdef int usable = 1
    for start from 0 <= start < bins by DEPTH:
        query.starts[start // DEPTH] = <int>quads
        count = 0
        for i in range(min(bins - start, DEPTH)):
            kept[count] = <int>i
            count += x[start + i] != 0
        for i in range(count):
            value = x[start + kept[i]]
            usable &= (value * square_scale() >= 1) & (value <= 65536)
            total += value
            query.quads[quads + (i >> 2)].value[i & 3] = value
            query.quads[quads + (i >> 2)].square[i & 3] = value * square_scale() * value
            query.quads[quads + (i >> 2)].offset[i & 3] = (start + kept[i]) * PANEL
        quads += (count + 3) >> 2
        for i in range(count & 3 or 4, 4):
            query.quads[quads - 1].value[i], query.quads[quads - 1].square[i] = 1, 0
            query.quads[quads - 1].offset[i] = query.quads[quads - 1].offset[0]
    query.starts[(bins + DEPTH - 1) // DEPTH] = <int>quads
    for i in range(4 * AHEAD):  # what is fetched ahead of the last quads lies in the next panel
        query.quads[quads + (i >> 2)].offset[i & 3] = (
            query.quads[(i >> 2) % quads].offset[i & 3] + bins * PANEL if quads else 0)
    query.own = <float>total
    if not usable:
        query.quads = NULL


cdef inline void add_quads(bint narrow, bint fetch, const Quad* quads, Py_ssize_t count, const void* panel,
                           float* totals) noexcept nogil:
    """Add Σ x² / (x + y) over the query's non-zero bins, four terms to a division."""
    cdef vf[4] s, value, square
    cdef const char* bin_of[4]
    cdef vf[VECTORS] sums
    cdef vf front, back
    cdef Py_ssize_t q, v, i
    for v in range(VECTORS):
        sums[v] = vsplat(0)
    for q in range(count):
        for i in range(4):
            value[i], square[i] = vsplat(quads[q].value[i]), vsplat(quads[q].square[i])
            bin_of[i] = <const char*>panel + quads[q].offset[i] * (2 if narrow else 4)
        for v in range(VECTORS):
            if fetch and v % (VECTORS // 4) == 0:  # spread out, or the requests queue and stall the arithmetic
                fetch_bin(narrow, panel, quads[q + AHEAD].offset[v // (VECTORS // 4)])
            for i in range(4):
                s[i] = value[i] + vload_panel(narrow, bin_of[i], v * LANES)
            front, back = s[0] * s[1], s[2] * s[3]
            sums[v] = sums[v] + vdivide((square[0] * s[1] + square[1] * s[0]) * back
                                        + (square[2] * s[3] + square[3] * s[2]) * front, front * back)
    for v in range(VECTORS):
        vstore(totals + v * LANES, vload(totals + v * LANES) + sums[v])


cdef inline void add_tile(int metric, bint narrow, int height, int width, const float* x, Py_ssize_t bins,
                          const void* block, Py_ssize_t depth, Py_ssize_t rows, bint fresh,
                          float* totals) noexcept nogil:
    """Add the terms of `depth` bins for `height` queries, `width` vectors of the panel at a time.

    `fresh` totals hold nothing yet.
    """
    cdef vf[6][8] sums
    cdef vf[6] value
    cdef vf y
    cdef Py_ssize_t column, i, q, v
    for column in range((rows - 1) // (width * LANES) + 1):
        for q in range(height):
            for v in range(width):
                sums[q][v] = vsplat(0)
        for i in range(depth):
            for q in range(height):
                value[q] = vsplat(x[q * bins + i])
            for v in range(width):
                y = vload_panel(narrow, block, i * PANEL + (column * width + v) * LANES)
                for q in range(height):
                    sums[q][v] = add_term(metric, sums[q][v], value[q], y)
        for q in range(height):
            for v in range(width):
                i = q * PANEL + (column * width + v) * LANES
                vstore(totals + i, sums[q][v] if fresh else vload(totals + i) + sums[q][v])


cdef inline vf direct_chi2(bint narrow, const float* x, Py_ssize_t bins, const void* panel,
                           Py_ssize_t column) noexcept nogil:
    """χ² to one vector of a panel's rows, in the form that does not cancel."""
    cdef vf total = vsplat(0), part, zero = vsplat(0)
    cdef Py_ssize_t start, i
    for start from 0 <= start < bins - 1 by DEPTH:
        part = zero
        for i in range(start, min(start + DEPTH, bins - 1), 2):
            part = part + chi2_pair(vsplat(x[i]), vload_panel(narrow, panel, i * PANEL + column),
                                    vsplat(x[i + 1]), vload_panel(narrow, panel, (i + 1) * PANEL + column))
        total = total + part
    if bins % 2:
        part = vload_panel(narrow, panel, (bins - 1) * PANEL + column)
        total = total + chi2_pair(vsplat(x[bins - 1]), part, zero, zero)
    return total


cdef inline float exact_in_panel(int metric, bint narrow, const float* x, Py_ssize_t bins, const void* panel,
                                 Py_ssize_t row, float* row_values) noexcept nogil:
    cdef float[LANES] lanes
    cdef Py_ssize_t i
    for i in range(bins):
        vstore(lanes, vload_panel(narrow, panel, i * PANEL + row - row % LANES))
        row_values[i] = lanes[row % LANES]
    if metric == HELLINGER:  # both hold roots
        return <float>(exact_distance(L2, x, <const float*>row_values, bins) * 0.5 ** 0.5)
    return <float>exact_distance(metric, x, <const float*>row_values, bins)


cdef inline bint finish_panel(int metric, bint narrow, const Query* query, Py_ssize_t bins, const void* panel,
                              const float* sums, Py_ssize_t rows, const float* totals, float* row_values,
                              float* out) noexcept nogil:
    """Turn a query's totals into distances. False if one of them overflows float32."""
    cdef vf own = summary(metric, vsplat(query.own)), least = vsplat(query.least), high = vsplat(3e38), total, mass
    cdef unsigned wanted, trusted
    cdef Py_ssize_t column, row
    cdef int valid = 1
    if metric == DOT:
        for column from 0 <= column < rows by LANES:
            vstore_upto(out + column, vload(totals + column), rows - column)
        return all_within(totals, round_up(rows, LANES), -3e38, 3e38)
    if metric != CHI2 and rows == PANEL:  # nearly always, all of a whole panel can be trusted
        trusted = (1u << LANES) - 1
        for column from 0 <= column < PANEL by LANES:
            total = combined(metric, vload(totals + column), own, vload(sums + column))
            trusted &= vless_mask(least, total) & vless_mask(total, high)
            vstore(out + column, finished(metric, total, own))
        if trusted == (1u << LANES) - 1:
            return True
    for column from 0 <= column < rows by LANES:
        wanted = (1u << min(rows - column, LANES)) - 1
        total = vload(totals + column)
        if metric == CHI2:
            # χ² = Σ y - 3 Σ x + 4 Σ x² / (x + y), which cancels when it is small beside the sums.
            mass = vload(sums + column)
            total = total * vsplat(4 / square_scale()) + (mass - vsplat(3) * own)
            trusted = vless_mask((mass + own) * vsplat(1.0 / 32), total) & vless_mask(total, high)
            if query.quads == NULL or wanted & ~trusted:
                total = direct_chi2(narrow, query.values, bins, panel, column)
        elif metric > DOT:
            total = combined(metric, total, own, vload(sums + column))
        trusted = vless_mask(least, total) & vless_mask(total, high)
        vstore_upto(out + column, finished(metric, total, own), rows - column)
        wanted &= ~trusted
        while wanted:
            row = column + lowest_bit(wanted)
            wanted &= wanted - 1
            if metric != KL:
                out[row] = exact_in_panel(metric, narrow, query.values, bins, panel, row, row_values)
            valid &= abs(out[row]) <= <float>3.4028234e38
    return valid


cdef inline void sum_panel(int metric, bint narrow, const Query* queries, Py_ssize_t count, Py_ssize_t bins,
                           const void* panel, Py_ssize_t rows, float* totals) noexcept nogil:
    """Sum the terms of `count` consecutive queries with the first `rows` rows of a panel."""
    cdef int height = 1 if metric == JS else 6 if LANES == 16 else 3 if metric == DOT else 2
    cdef Py_ssize_t per_tile = DEPTH * height // count + 1 if rows == PANEL else 0  # bins fetched ahead
    cdef Py_ssize_t start, depth, fetched, q, i
    cdef const int* starts
    cdef const char* block
    for q in range(count * PANEL if metric == CHI2 or bins == 0 else 0):
        totals[q] = 0
    for start from 0 <= start < bins by DEPTH:
        block = <const char*>panel + start * PANEL * (2 if narrow else 4)
        depth = min(bins - start, DEPTH)
        q = fetched = 0
        while q < count:
            if metric == CHI2:
                starts = queries[q].starts + start // DEPTH
                if queries[q].quads != NULL:
                    add_quads(narrow, q == 0, queries[q].quads + starts[0], starts[1] - starts[0], panel,
                              totals + q * PANEL)
                q += 1
            elif metric == DOT and LANES == 16 and rows <= 2 * LANES and q + 6 <= count:  # as a PCA of descriptors
                add_tile(metric, narrow, 6, 2, queries[q].values + start, bins, block, depth, rows, start == 0,
                         totals + q * PANEL)
                q += 6
            elif q + height <= count:
                for i in range(fetched, min(fetched + per_tile, DEPTH)):
                    fetch_bin(narrow, block, (DEPTH + i) * PANEL)
                fetched += per_tile
                for i in range(4 * min(count - q - height, height) if bins > DEPTH else 0):  # the next tile's queries
                    prefetch(queries[q + height + i // 4].values + start + 16 * (i % 4))
                add_tile(metric, narrow, height, 4, queries[q].values + start, bins, block, depth, rows, start == 0,
                         totals + q * PANEL)
                q += height
            elif LANES == 16 and rows <= 2 * LANES:
                add_tile(metric, narrow, 1, 2, queries[q].values + start, bins, block, depth, rows, start == 0,
                         totals + q * PANEL)
                q += 1
            elif rows <= 4 * LANES:
                add_tile(metric, narrow, 1, 4, queries[q].values + start, bins, block, depth, rows, start == 0,
                         totals + q * PANEL)
                q += 1
            else:
                add_tile(metric, narrow, 1, WIDE, queries[q].values + start, bins, block, depth, rows, start == 0,
                         totals + q * PANEL)
                q += 1
