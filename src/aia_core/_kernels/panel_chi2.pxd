# χ² from a query to the rows of a panel.
#
# Its short form is Σ y - 3 Σ x + 4 Σ x² / (x + y), whose last sum needs only the bins where the query x is not zero.
# That cancels when χ² is small beside the sums, and the direct form is then used.
from aia_core._kernels.loops cimport PANEL
from aia_core._kernels.memory cimport divide_up
from aia_core._kernels.panels cimport DEPTH, QUAD, Quad, Query, fetch_bin, value_at, vload_panel
from aia_core._kernels.simd cimport LANES, vdivide, vf, vsplat
from aia_core._kernels.terms cimport chi2_pair, trusted_lanes
from aia_core._kernels.vmath cimport vadd_to

cdef extern from *:
    # The scale, 2³⁰, keeps x² times three sums of bins within float32, for bins from 2⁻³⁰ to LARGEST_SHORT_BIN.
    const float SQUARE_SCALE "1073741824.0f"
    const float LARGEST_SHORT_BIN "65536.0f"
    const float LEAST_SHORT_SHARE "(1.0f / 32)"  # of the two rows' sums; a smaller χ² has cancelled too much


cdef enum:
    AHEAD = 4  # quads between fetching a stretch of the gallery and using it
    VECTORS = PANEL // LANES  # in one bin of a panel
    FETCH_EVERY = VECTORS // QUAD  # vectors


cdef inline Py_ssize_t most_blocks(Py_ssize_t bins) noexcept nogil:
    """Return the room that a query needs for its `starts`."""
    return bins // DEPTH + 2


cdef inline Py_ssize_t most_quads(Py_ssize_t bins) noexcept nogil:
    """Return the room that a query needs for its `quads`."""
    return bins // QUAD + most_blocks(bins) + AHEAD


cdef inline void put_bin(Quad* quads, size_t place, float value, Py_ssize_t offset) noexcept nogil:
    cdef Quad* quad = quads + place // QUAD
    quad.value[place % QUAD] = value
    quad.square[place % QUAD] = value * SQUARE_SCALE * value
    quad.offset[place % QUAD] = offset


cdef inline void pad_quad(Quad* quad, Py_ssize_t used) noexcept nogil:
    """Fill a quad up with bins that add nothing."""
    cdef Py_ssize_t i
    for i in range(used, QUAD):
        quad.value[i] = 1
        quad.square[i] = 0
        quad.offset[i] = quad.offset[0]


cdef inline void point_at_next_panel(Quad* quads, Py_ssize_t count, Py_ssize_t bins) noexcept nogil:
    """Append the offsets that are fetched ahead of the last quads. They lie in the next panel."""
    cdef Py_ssize_t q, i
    for q in range(AHEAD):
        for i in range(QUAD):
            if count == 0:
                quads[q].offset[i] = 0
            else:
                quads[count + q].offset[i] = quads[q % count].offset[i] + bins * PANEL


cdef inline void list_nonzero_bins(Query* query, Py_ssize_t bins) noexcept nogil:
    """Fill in a query's quads, their starts and its sum. Drop the quads if a bin does not suit the short form."""
    cdef const float* x = query.values
    cdef Quad* quads = query.quads
    cdef Py_ssize_t quad_count = 0
    cdef double total = 0
    cdef int usable = 1
    cdef int[DEPTH] nonzero
    cdef Py_ssize_t start, count, i
    cdef float value
    for start from 0 <= start < bins by DEPTH:
        query.starts[start // DEPTH] = <int>quad_count
        count = 0
        for i in range(min(bins - start, DEPTH)):
            nonzero[count] = <int>i
            count += x[start + i] != 0
        for i in range(count):
            value = x[start + nonzero[i]]
            usable &= (value * SQUARE_SCALE >= 1) & (value <= LARGEST_SHORT_BIN)
            total += value
            put_bin(quads + quad_count, i, value, (start + nonzero[i]) * PANEL)
        quad_count += divide_up(count, QUAD)
        if count % QUAD:
            pad_quad(quads + quad_count - 1, count % QUAD)
    query.starts[divide_up(bins, DEPTH)] = <int>quad_count
    point_at_next_panel(quads, quad_count, bins)
    query.own = <float>total
    if not usable:
        query.quads = NULL


cdef inline vf four_fractions(const vf* tops, const vf* bottoms) noexcept nogil:
    """Add four fractions over a common denominator, which takes only one division."""
    cdef vf front_bottom = bottoms[0] * bottoms[1]
    cdef vf back_bottom = bottoms[2] * bottoms[3]
    cdef vf front_top = tops[0] * bottoms[1] + tops[1] * bottoms[0]
    cdef vf back_top = tops[2] * bottoms[3] + tops[3] * bottoms[2]
    return vdivide(front_top * back_bottom + back_top * front_bottom, front_bottom * back_bottom)


cdef inline void add_quads(bint narrow, bint fetch, const Quad* quads, Py_ssize_t count, const void* panel,
                           float* totals) noexcept nogil:
    """Add Σ x² / (x + y) over some quads to the totals of a panel's rows."""
    cdef vf[QUAD] values, squares, bin_sums
    cdef const void* panel_bins[QUAD]
    cdef vf[VECTORS] sums
    cdef Py_ssize_t q, v, i
    for v in range(VECTORS):
        sums[v] = vsplat(0)
    for q in range(count):
        for i in range(QUAD):
            values[i] = vsplat(quads[q].value[i])
            squares[i] = vsplat(quads[q].square[i])
            panel_bins[i] = value_at(narrow, panel, quads[q].offset[i])
        for v in range(VECTORS):
            # The requests are spread out, or they would queue and stall the arithmetic.
            if fetch and v % FETCH_EVERY == 0:
                fetch_bin(narrow, panel, quads[q + AHEAD].offset[v // FETCH_EVERY])
            for i in range(QUAD):
                bin_sums[i] = values[i] + vload_panel(narrow, panel_bins[i], v * LANES)
            sums[v] = sums[v] + four_fractions(squares, bin_sums)
    for v in range(VECTORS):
        vadd_to(totals + v * LANES, sums[v])


cdef inline void sum_chi2_panel(bint narrow, const Query* queries, Py_ssize_t count, Py_ssize_t bins,
                                const void* panel, float* totals) noexcept nogil:
    """Write the (count, PANEL) sums of the short form. The first query fetches the panel for the others."""
    cdef const int* starts
    cdef Py_ssize_t block, q, i
    for i in range(count * PANEL):
        totals[i] = 0
    for block in range(divide_up(bins, DEPTH)):
        for q in range(count):
            if queries[q].quads != NULL:
                starts = queries[q].starts + block
                add_quads(narrow, q == 0, queries[q].quads + starts[0], starts[1] - starts[0], panel,
                          totals + q * PANEL)


cdef inline vf short_chi2(vf total, vf x_mass, vf y_mass) noexcept nogil:
    return total * vsplat(4 / SQUARE_SCALE) + (y_mass - vsplat(3) * x_mass)


cdef inline unsigned uncancelled_lanes(vf chi2, vf x_mass, vf y_mass) noexcept nogil:
    """Return a bit for each result of the short form that has kept enough digits."""
    return trusted_lanes(chi2, (y_mass + x_mass) * vsplat(LEAST_SHORT_SHARE))


cdef inline vf direct_chi2(bint narrow, const float* x, Py_ssize_t bins, const void* panel,
                           Py_ssize_t column) noexcept nogil:
    """Compute χ² to one vector of a panel's rows, in the form that does not cancel."""
    cdef vf zero = vsplat(0)
    cdef vf total = zero
    cdef vf part, y, next_y
    cdef Py_ssize_t start, i
    for start from 0 <= start < bins - 1 by DEPTH:
        part = zero
        for i in range(start, min(start + DEPTH, bins - 1), 2):
            y = vload_panel(narrow, panel, i * PANEL + column)
            next_y = vload_panel(narrow, panel, (i + 1) * PANEL + column)
            part = part + chi2_pair(vsplat(x[i]), y, vsplat(x[i + 1]), next_y)
        total = total + part
    if bins % 2:
        y = vload_panel(narrow, panel, (bins - 1) * PANEL + column)
        total = total + chi2_pair(vsplat(x[bins - 1]), y, zero, zero)
    return total
