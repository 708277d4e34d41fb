# The arithmetic of each distance, shared by the loops over plain and packed rows.
from libc.math cimport NAN, fabs, fabsf, log, sqrt
from libc.stdint cimport uint32_t

from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    LARGEST_BIN = 0x5d5e0b6b  # the bits of 1e18; the product of two sums of bins must stay finite


ctypedef fused real:
    float
    double


cdef inline bint is_for_shares(int metric) noexcept nogil:
    """Whether it takes no negative value."""
    return not (metric == L1 or metric == L2 or metric == DOT or metric == COSINE)


cdef inline vf weighted_log(vf weight, vf x) noexcept nogil:
    return weight * vlog(vmax(x, vsplat(1e-37)))


cdef inline vf add_term(int metric, vf total, vf x, vf y) noexcept nogil:
    """For KL, y is the logarithm of the bin; for Hellinger, both are roots."""
    if metric == L1:
        return total + vabs(x - y)
    if metric == L2:
        return total + (x - y) * (x - y)
    if metric == JS:
        return total + weighted_log(x + y, x + y)
    return total + (vmin(x, y) if metric == INTERSECTION else x * y)


cdef inline vf own_term(int metric, vf x, vf eps) noexcept nogil:
    """The part of a distance that depends on one row alone is a sum of these."""
    if metric == KL:
        return x * vlog(x + eps)
    if metric == JS:
        return weighted_log(x, x + x)
    return x * x if metric == COSINE else x


cdef inline vf summary(int metric, vf own) noexcept nogil:
    """A length that float32 cannot hold becomes NaN, which is never trusted."""
    if metric != COSINE:
        return own
    cdef vf unknown = vsplat(NAN)
    return vif_less(own, vsplat(1e-20), unknown, vif_less(own, vsplat(1e37), vsplat(1) / vsqrt(own), unknown))


cdef inline vf combined(int metric, vf total, vf of_x, vf of_y) noexcept nogil:
    """The sum over the pairs of bins, with the summaries of both rows."""
    if metric == COSINE:
        return vsplat(1) - total * of_x * of_y
    if metric == HELLINGER:
        return (of_x + of_y) * vsplat(0.5) - total
    if metric == JS:
        return (of_x + of_y - total) * vsplat(0.5)
    return vsplat(1) - total / vmax(of_x, of_y) if metric == INTERSECTION else total


cdef inline vf chi2_pair(vf x0, vf y0, vf x1, vf y1) noexcept nogil:
    """Two χ² terms over a common denominator, for one division. The guard turns 0/0 into 0."""
    cdef vf sum0 = (x0 + vsplat(1e-18)) + y0, sum1 = (x1 + vsplat(1e-18)) + y1
    return vdivide((x0 - y0) * (x0 - y0) * sum1 + (x1 - y1) * (x1 - y1) * sum0, sum0 * sum1)


cdef inline float least_trusted(int metric, const float* x, Py_ssize_t bins, float own) noexcept nogil:
    """Less than this may have met the guard, underflowed or cancelled, and is done again in float64."""
    if metric == HELLINGER:
        return <float>2e-4 * own + <float>1e-12
    if metric == JS:
        return <float>4e-4 * (fabsf(own) + own_sum(INTERSECTION, x, bins, 0)) + <float>1e-25
    if metric == COSINE or metric == INTERSECTION:
        return 3e-5
    return 1e-6 if metric == CHI2 else 1e-30 if metric == L2 else -3e38


cdef inline vf finished(int metric, vf total, vf x_log_x) noexcept nogil:
    if metric == KL:
        return vmax(vsplat(0), x_log_x - total)
    if metric == COSINE:
        return vmin(vsplat(2), total)
    return vsqrt(total) if metric == L2 or metric == HELLINGER or metric == JS else total


cdef inline double exact_term(int metric, double x, double y) noexcept nogil:
    """Of two bins that differ."""
    if metric == JS:
        return ((x * log(2 * x / (x + y)) if x else 0) + (y * log(2 * y / (x + y)) if y else 0)) / 2
    if metric == HELLINGER:
        return (sqrt(x) - sqrt(y)) * (sqrt(x) - sqrt(y)) / 2
    if metric == L1 or metric == INTERSECTION:
        return fabs(x - y)
    return (x - y) * (x - y) / (x + y) if metric == CHI2 else (x - y) * (x - y)


cdef inline double exact_distance(int metric, const real* x, const real* y, Py_ssize_t bins) noexcept nogil:
    """In float64, and zero for equal rows. Not for KL or the product."""
    cdef double[4] totals = [0, 0, 0, 0]
    cdef double of_x = 0, of_y = 0, product = 0
    cdef Py_ssize_t i
    for i in range(bins):
        if x[i] != y[i]:
            totals[i & 3] += exact_term(metric, x[i], y[i])
    cdef double total = (totals[0] + totals[1]) + (totals[2] + totals[3])
    if total != 0 and metric == COSINE:
        for i in range(bins):
            of_x, of_y, product = of_x + <double>x[i] * x[i], of_y + <double>y[i] * y[i], product + <double>x[i] * y[i]
        product = 1 - product / sqrt(of_x * of_y) if of_x * of_y != 0 else 1
        return 0 if product < 0 else product
    if total != 0 and metric == INTERSECTION:
        for i in range(bins):
            of_x, of_y = of_x + x[i], of_y + y[i]
        return (total + fabs(of_x - of_y)) / 2 / max(of_x, of_y)
    return sqrt(fabs(total)) if metric == L2 or metric == HELLINGER or metric == JS else total


cdef inline bint in_domain(int metric, const float* values, Py_ssize_t n) noexcept nogil:
    """Whether all values are finite and, where only shares make sense, from 0 to 1e18."""
    if is_for_shares(metric):
        return all_within(values, n, 0, 1e18)
    return all_within(values, n, -3.4028234e38, 3.4028234e38)


cdef inline bint any_bad_bin(vi largest_bits) noexcept nogil:
    """Given the unsigned maximum of some floats' bits: might one be negative, NaN or too large?"""
    cdef uint32_t[LANES] lanes
    cdef uint32_t largest = 0
    cdef int i
    vstore_bits(lanes, largest_bits)
    for i in range(LANES):
        largest = max(largest, lanes[i])
    return largest > LARGEST_BIN


cdef inline float own_sum(int metric, const float* x, Py_ssize_t bins, float eps) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t start, i
    cdef vf part, values
    for start in range(0, bins, 256):
        part = vsplat(0)
        for i from start <= i < min(start + 256, bins) by LANES:
            values = vload_upto(x + i, bins - i)
            part = part + own_term(metric, values, vsplat(eps))
        total += vsum(part)
    return <float>total
