# The arithmetic of each distance, shared by the loops over plain and packed rows.
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint32_t

from aia_core._kernels.loops cimport *
from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *

cdef enum:
    LARGEST_BIN = 0x5d5e0b6b  # the bits of 1e18; the product of two sums of bins must stay finite


ctypedef fused real:
    float
    double


cdef inline vf add_term(int metric, vf total, vf x, vf y) noexcept nogil:
    """For KL, y is the logarithm of the bin."""
    if metric == L1:
        return total + vabs(x - y)
    if metric == L2:
        return total + (x - y) * (x - y)
    return total + x * y


cdef inline vf chi2_pair(vf x0, vf y0, vf x1, vf y1) noexcept nogil:
    """Two χ² terms over a common denominator, for one division. The guard turns 0/0 into 0."""
    cdef vf sum0 = (x0 + vsplat(1e-18)) + y0, sum1 = (x1 + vsplat(1e-18)) + y1
    return vdivide((x0 - y0) * (x0 - y0) * sum1 + (x1 - y1) * (x1 - y1) * sum0, sum0 * sum1)


cdef inline float least_trusted(int metric) noexcept nogil:
    """Sums below this may have met the guard or underflowed, and are done again in float64."""
    return 1e-6 if metric == CHI2 else 1e-30 if metric == L2 else -3e38


cdef inline vf finished(int metric, vf total, vf x_log_x) noexcept nogil:
    if metric == KL:
        return vmax(vsplat(0), x_log_x - total)
    return vsqrt(total) if metric == L2 else total


cdef inline double exact_distance(int metric, const real* x, const real* y, Py_ssize_t bins) noexcept nogil:
    """χ², L1 or L2 in float64."""
    cdef double[4] totals = [0, 0, 0, 0]
    cdef double gap
    cdef Py_ssize_t i
    for i in range(bins):
        gap = <double>x[i] - y[i]
        if gap != 0:
            totals[i & 3] += (fabs(gap) if metric == L1 else
                              gap * gap if metric == L2 else gap * gap / (<double>x[i] + y[i]))
    gap = (totals[0] + totals[1]) + (totals[2] + totals[3])
    return sqrt(gap) if metric == L2 else gap


cdef inline bint in_domain(int metric, const float* values, Py_ssize_t n) noexcept nogil:
    """Whether all values are finite and, for χ² and KL, from 0 to 1e18."""
    if metric == CHI2 or metric == KL:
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


cdef inline float self_information(const float* x, Py_ssize_t bins, float eps) noexcept nogil:
    """Σ x ln(x + eps), the part of KL that depends on the query alone."""
    cdef double total = 0
    cdef Py_ssize_t start, i
    cdef vf part, values
    for start in range(0, bins, 256):
        part = vsplat(0)
        for i from start <= i < min(start + 256, bins) by LANES:
            values = vload_upto(x + i, bins - i)
            part = part + values * vlog(values + vsplat(eps))
        total += vsum(part)
    return <float>total
