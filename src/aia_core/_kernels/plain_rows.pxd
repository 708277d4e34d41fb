# Distances from one query to gallery rows as they lie in memory, which is the best way when there are few queries.
#
# The rows have not been checked. Each loop keeps the unsigned maximum of their values' bits in `largest`, which
# shows afterwards whether any may be out of the metric's domain.
from aia_core._kernels.loops cimport CHI2, DOT, HELLINGER, KL, is_for_shares
from aia_core._kernels.simd cimport (ALL_LANES, LANES, prefetch, vbits, vf, vi, vload, vmax_unsigned, vsplat,
                                     vsplat_bits, vsqrt, vsum)
from aia_core._kernels.terms cimport (add_term, chi2_pair, combined, exact_distance, finished, in_domain, is_finite,
                                      least_trusted, may_have_bad_bin, own_sum, own_term, summary, trusted_lanes,
                                      uses_summaries)
from aia_core._kernels.vmath cimport vload_upto, vlog, vstore_upto

cdef enum:
    SPAN = 2048  # bins that are summed in float32 lanes before their total moves on
    AHEAD_VALUES = 256  # between fetching a value and using it
    PLAIN_ROWS = 1024  # rows that are scanned at a time
    STREAMS = 4  # distant rows that are read together; the processor fetches such steady streams ahead


cdef inline void fetch_ahead(const float* y) noexcept nogil:
    if LANES == 16:  # AVX2 processors are slower with it
        prefetch(y + AHEAD_VALUES)


cdef inline vf add_plain_term(int metric, vf total, vf x, vf y, vf eps, vi* largest) noexcept nogil:
    """Add the term of a pair of bins, of which no logarithm or root has been taken beforehand."""
    if is_for_shares(metric):
        largest[0] = vmax_unsigned(largest[0], vbits(y))
    if metric == CHI2:
        return total + chi2_pair(x, y, vsplat(0), vsplat(0))
    if metric == HELLINGER:
        return total + vsqrt(x * y)
    if metric == KL:
        y = vlog(y + eps)
    return add_term(metric, total, x, y)


cdef inline void add_two_vectors(int metric, int count, Py_ssize_t pitch, const float* x, const float* y, vf eps,
                                 vi* largest, vf* sums, vf* own_sums) noexcept nogil:
    """Add two whole vectors of each of `count` rows, which lie `pitch` values apart."""
    cdef vf x0 = vload(x)
    cdef vf x1 = vload(x + LANES)
    cdef const float* row
    cdef vf y0, y1
    cdef Py_ssize_t r
    for r in range(count):
        row = y + r * pitch
        y0 = vload(row)
        y1 = vload(row + LANES)
        fetch_ahead(row)
        fetch_ahead(row + LANES)
        if metric == CHI2:
            largest[0] = vmax_unsigned(largest[0], vmax_unsigned(vbits(y0), vbits(y1)))
            sums[r] = sums[r] + chi2_pair(x0, y0, x1, y1)
        else:
            sums[r] = add_plain_term(metric, sums[r], x0, y0, eps, largest)
            sums[r] = add_plain_term(metric, sums[r], x1, y1, eps, largest)
        if uses_summaries(metric):
            own_sums[r] = own_sums[r] + own_term(metric, y0, eps)
            own_sums[r] = own_sums[r] + own_term(metric, y1, eps)


cdef inline void add_one_vector(int metric, int count, Py_ssize_t pitch, const float* x, const float* y,
                                Py_ssize_t left, vf eps, vi* largest, vf* sums, vf* own_sums) noexcept nogil:
    """Add the first `left` values of one vector of each of `count` rows, which lie `pitch` values apart."""
    cdef vf x0 = vload_upto(x, left)
    cdef vf y0
    cdef Py_ssize_t r
    for r in range(count):
        y0 = vload_upto(y + r * pitch, left)
        fetch_ahead(y + r * pitch)
        sums[r] = add_plain_term(metric, sums[r], x0, y0, eps, largest)
        if uses_summaries(metric):
            own_sums[r] = own_sums[r] + own_term(metric, y0, eps)


cdef inline void sum_rows(int metric, int count, Py_ssize_t apart, const float* x, const float* y,
                          Py_ssize_t bins, vf eps, vi* largest, float* out, float* own) noexcept nogil:
    """Write the totals of `count` rows that lie `apart` rows from each other, and if need be their own sums."""
    cdef Py_ssize_t paired = bins - bins % (2 * LANES)
    cdef Py_ssize_t pitch = apart * bins
    cdef Py_ssize_t start = 0
    cdef float[STREAMS] totals = [0, 0, 0, 0]
    cdef float[STREAMS] own_totals = [0, 0, 0, 0]
    cdef vf[STREAMS] sums, own_sums
    cdef Py_ssize_t stop, left, i, r
    while True:
        stop = min(start + SPAN, paired)
        for r in range(count):
            sums[r] = vsplat(0)
            own_sums[r] = vsplat(0)
        for i from start <= i < stop by 2 * LANES:
            add_two_vectors(metric, count, pitch, x + i, y + i, eps, largest, sums, own_sums)
        if stop == paired:  # the last bins join this span's sums
            break
        for r in range(count):
            totals[r] += vsum(sums[r])
            if uses_summaries(metric):
                own_totals[r] += vsum(own_sums[r])
        start = stop
    if bins - stop >= LANES:
        add_one_vector(metric, count, pitch, x + stop, y + stop, LANES, eps, largest, sums, own_sums)
        stop += LANES
    if bins > stop:
        left = min(bins - stop, LANES - 1)  # the bound tells the compiler that this vector is not whole
        add_one_vector(metric, count, pitch, x + stop, y + stop, left, eps, largest, sums, own_sums)
    for r in range(count):
        out[r * apart] = totals[r] + vsum(sums[r])
        if uses_summaries(metric):
            own[r * apart] = own_totals[r] + vsum(own_sums[r])


cdef inline bint redo_doubtful(int metric, const float* x, const float* y, Py_ssize_t count, Py_ssize_t bins,
                               unsigned trusted, float* out) noexcept nogil:
    """Compute in float64 the distances that have no bit in `trusted`. Return False if one is not finite."""
    cdef int valid = 1
    cdef Py_ssize_t row
    for row in range(count):
        if (trusted >> row) & 1:
            continue
        if metric not in (KL, DOT):
            out[row] = <float>exact_distance(metric, x, y + row * bins, bins)
        valid &= is_finite(out[row])
    return valid


cdef inline bint scan_plain(int metric, const float* x, const float* y, Py_ssize_t count, Py_ssize_t bins,
                            float eps, float* out) noexcept nogil:
    """Write up to PLAIN_ROWS distances. Return False if one overflows, or a value of y is out of the domain."""
    cdef float x_sum = 0
    if metric == KL or uses_summaries(metric):
        x_sum = own_sum(metric, x, bins, eps)
    cdef vf x_summary = summary(metric, vsplat(x_sum))
    cdef vf least = vsplat(least_trusted(metric, x, bins, x_sum))

    cdef vi largest = vsplat_bits(0)
    cdef Py_ssize_t apart = count // STREAMS
    cdef float[PLAIN_ROWS] y_sums
    cdef Py_ssize_t row
    for row in range(apart):
        sum_rows(metric, STREAMS, apart, x, y + row * bins, bins, vsplat(eps), &largest, out + row, y_sums + row)
    for row in range(count - count % STREAMS, count):
        sum_rows(metric, 1, 0, x, y + row * bins, bins, vsplat(eps), &largest, out + row, y_sums + row)

    cdef int valid = 1
    cdef unsigned trusted
    cdef vf totals, y_summaries
    for row from 0 <= row < count by LANES:
        totals = vload_upto(out + row, count - row)
        if uses_summaries(metric):
            y_summaries = summary(metric, vload_upto(y_sums + row, count - row))
            totals = combined(metric, totals, x_summary, y_summaries)
        trusted = trusted_lanes(totals, least)
        vstore_upto(out + row, finished(metric, totals, x_summary), count - row)
        if trusted != ALL_LANES:
            valid &= redo_doubtful(metric, x, y + row * bins, min(count - row, LANES), bins, trusted, out + row)
    if valid and may_have_bad_bin(largest):
        return in_domain(metric, y, count * bins)
    return valid
