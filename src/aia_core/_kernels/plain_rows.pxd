# One query against gallery rows as they lie in memory: the best way when there are few queries.
from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.terms cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    SPAN = 2048  # bins summed in float32 lanes before their total moves on
    AHEAD_VALUES = 256  # between fetching a value and using it
    PLAIN_ROWS = 1024  # scanned at a time


cdef inline vf add_one(int metric, vf total, vf x, vf y, vf eps, vi* largest) noexcept nogil:
    if is_for_shares(metric):
        largest[0] = vmax_unsigned(largest[0], vbits(y))
    if metric == CHI2:
        return total + chi2_pair(x, y, vsplat(0), vsplat(0))
    if metric == HELLINGER:
        return total + vsqrt(x * y)
    return add_term(metric, total, x, vlog(y + eps) if metric == KL else y)


cdef inline void add_vectors(int metric, int count, int vectors, Py_ssize_t pitch, const float* x, const float* y,
                             Py_ssize_t left, vf eps, vi* largest, vf* sums, vf* owns) noexcept nogil:
    """One vector of each row, of which `left` values count; or two whole ones."""
    cdef vf x0 = vload_upto(x, left), x1 = vload(x + LANES) if vectors == 2 else x0, y0, y1
    cdef Py_ssize_t r, line
    for r in range(count):
        y0 = vload_upto(y + r * pitch, left)
        y1 = vload(y + r * pitch + LANES) if vectors == 2 else vsplat(0)
        for line in range(vectors if LANES == 16 else 0):  # AVX2 processors were slower for it
            prefetch(y + r * pitch + AHEAD_VALUES + line * LANES)
        if vectors == 2 and metric == CHI2:
            largest[0] = vmax_unsigned(largest[0], vmax_unsigned(vbits(y0), vbits(y1)))
            sums[r] = sums[r] + chi2_pair(x0, y0, x1, y1)
        elif vectors == 2:
            sums[r] = add_one(metric, add_one(metric, sums[r], x0, y0, eps, largest), x1, y1, eps, largest)
        else:
            sums[r] = add_one(metric, sums[r], x0, y0, eps, largest)
        if metric > DOT:
            owns[r] = owns[r] + own_term(metric, y0, eps)
        if metric > DOT and vectors == 2:
            owns[r] = owns[r] + own_term(metric, y1, eps)


cdef inline void sum_rows(int metric, int count, Py_ssize_t apart, const float* x, const float* y,
                          Py_ssize_t bins, vf eps, vi* largest, float* out, float* own) noexcept nogil:
    """The sums for `count` rows that lie `apart` rows from each other, and if need be their own sums."""
    cdef vf[4] sums, owns
    cdef float[4] totals = [0, 0, 0, 0], own_totals = [0, 0, 0, 0]
    cdef Py_ssize_t whole = bins - bins % (2 * LANES), pitch = apart * bins, start = 0, stop, i, r
    while True:
        stop = min(start + SPAN, whole)
        for r in range(count):
            sums[r] = owns[r] = vsplat(0)
        for i from start <= i < stop by 2 * LANES:
            add_vectors(metric, count, 2, pitch, x + i, y + i, LANES, eps, largest, sums, owns)
        if stop == whole:
            break
        for r in range(count):
            totals[r] += vsum(sums[r])
            own_totals[r] += vsum(owns[r]) if metric > DOT else 0
        start = stop
    if bins - stop >= LANES:
        add_vectors(metric, count, 1, pitch, x + stop, y + stop, LANES, eps, largest, sums, owns)
        stop += LANES
    if bins > stop:
        add_vectors(metric, count, 1, pitch, x + stop, y + stop, min(bins - stop, LANES - 1), eps, largest, sums, owns)
    for r in range(count):
        out[r * apart] = totals[r] + vsum(sums[r])
        if metric > DOT:
            own[r * apart] = own_totals[r] + vsum(owns[r])


cdef inline bint scan_plain(int metric, const float* x, const float* y, Py_ssize_t count, Py_ssize_t bins,
                            float eps, float* out) noexcept nogil:
    """Write `count` distances. False if a value of y is out of the metric's domain."""
    cdef vi largest = vsplat_bits(0)
    cdef float[PLAIN_ROWS] of_rows
    cdef float of_x = own_sum(metric, x, bins, eps) if metric == KL or metric > DOT else 0
    cdef vf own = summary(metric, vsplat(of_x)), totals
    cdef vf low = vsplat(least_trusted(metric, x, bins, of_x)), high = vsplat(3e38)
    cdef Py_ssize_t row, lane
    cdef unsigned trusted
    cdef int valid = 1
    # Four distant rows at a time make four steady streams, which the processor fetches ahead.
    for row in range(count // 4):
        sum_rows(metric, 4, count // 4, x, y + row * bins, bins, vsplat(eps), &largest, out + row, of_rows + row)
    for row in range(count - count % 4, count):
        sum_rows(metric, 1, 0, x, y + row * bins, bins, vsplat(eps), &largest, out + row, of_rows + row)
    for row from 0 <= row < count by LANES:
        totals = vload_upto(out + row, count - row)
        if metric > DOT:
            totals = combined(metric, totals, own, summary(metric, vload_upto(of_rows + row, count - row)))
        trusted = vless_mask(low, totals) & vless_mask(totals, high)
        vstore_upto(out + row, finished(metric, totals, own), count - row)
        if trusted != (1u << LANES) - 1:
            for lane in range(row, min(row + LANES, count)):
                if not trusted >> (lane - row) & 1:
                    if metric != KL and metric != DOT:
                        out[lane] = <float>exact_distance(metric, x, y + lane * bins, bins)
                    valid &= abs(out[lane]) <= <float>3.4028234e38
    return valid and (not any_bad_bin(largest) or in_domain(metric, y, count * bins))
