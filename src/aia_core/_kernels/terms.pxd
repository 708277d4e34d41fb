# The arithmetic of each distance, shared by the loops over plain and packed rows.
#
# A distance is a sum of terms over the pairs of bins (`add_term`). Some metrics join that with a summary of each
# row (`combined`), and some take a root or a difference last (`finished`). A result that float32 may have spoiled
# is not trusted, and is computed again in float64 (`exact_distance`).
from libc.math cimport NAN, fabs, fabsf, log, sqrt
from libc.stdint cimport uint32_t

from aia_core._kernels.limits cimport HUGE, LARGEST_BIN, LARGEST_FLOAT
from aia_core._kernels.loops cimport CHI2, COSINE, HELLINGER, INTERSECTION, JS, KL, L1, L2, is_for_shares
from aia_core._kernels.simd cimport (LANES, vabs, vdivide, vf, vi, vif_less, vless_mask, vmax, vmin, vsplat, vsqrt,
                                     vstore_bits, vsum)
from aia_core._kernels.vmath cimport all_within, vload_upto, vlog

cdef extern from *:
    const float CHI2_GUARD "1e-18f"  # added to each denominator, which turns 0/0 into 0
    const float LEAST_LOGGED "1e-37f"  # `vlog` takes only normal numbers
    const float LEAST_SQUARED_LENGTH "1e-20f"
    const float LARGEST_SQUARED_LENGTH "1e37f"


cdef enum:
    LARGEST_BIN_BITS = 0x5d5e0b6b  # the bits of LARGEST_BIN as a float
    FLOAT_RUN = 256  # bins that are summed in float32 before their total is added in float64


ctypedef fused real:
    float
    double


cdef inline bint uses_summaries(int metric) noexcept nogil:
    """Tell whether `combined` needs a summary of both rows."""
    return metric in (COSINE, HELLINGER, JS, INTERSECTION)


cdef inline bint takes_root(int metric) noexcept nogil:
    return metric in (L2, HELLINGER, JS)


cdef inline vf weighted_log(vf weight, vf x) noexcept nogil:
    return weight * vlog(vmax(x, vsplat(LEAST_LOGGED)))


cdef inline vf add_term(int metric, vf total, vf x, vf y) noexcept nogil:
    """Add the term of a pair of bins. For KL, y is the bin's logarithm; for Hellinger, both are roots."""
    if metric == L1:
        return total + vabs(x - y)
    if metric == L2:
        return total + (x - y) * (x - y)
    if metric == JS:
        return total + weighted_log(x + y, x + y)
    if metric == INTERSECTION:
        return total + vmin(x, y)
    return total + x * y


cdef inline vf chi2_pair(vf x0, vf y0, vf x1, vf y1) noexcept nogil:
    """Add two χ² terms over a common denominator, which takes only one division."""
    cdef vf sum0 = (x0 + vsplat(CHI2_GUARD)) + y0
    cdef vf sum1 = (x1 + vsplat(CHI2_GUARD)) + y1
    cdef vf gap0 = x0 - y0
    cdef vf gap1 = x1 - y1
    return vdivide(gap0 * gap0 * sum1 + gap1 * gap1 * sum0, sum0 * sum1)


cdef inline vf own_term(int metric, vf x, vf eps) noexcept nogil:
    """Return a bin's term in the part of a distance that depends on its own row alone."""
    if metric == KL:
        return x * vlog(x + eps)
    if metric == JS:
        return weighted_log(x, x + x)
    if metric == COSINE:
        return x * x
    return x


cdef inline float own_sum(int metric, const float* x, Py_ssize_t bins, float eps) noexcept nogil:
    """Sum `own_term` over a row."""
    cdef double total = 0
    cdef Py_ssize_t start, i
    cdef vf part
    for start from 0 <= start < bins by FLOAT_RUN:
        part = vsplat(0)
        for i from start <= i < min(start + FLOAT_RUN, bins) by LANES:
            part = part + own_term(metric, vload_upto(x + i, bins - i), vsplat(eps))
        total += vsum(part)
    return <float>total


cdef inline vf summary(int metric, vf own) noexcept nogil:
    """Turn rows' own sums into what `combined` takes: for the cosine, one over their lengths.

    A length that float32 cannot hold gives NaN, which is never trusted.
    """
    if metric != COSINE:
        return own
    cdef vf unknown = vsplat(NAN)
    cdef vf inverse = vsplat(1) / vsqrt(own)
    inverse = vif_less(own, vsplat(LARGEST_SQUARED_LENGTH), inverse, unknown)
    return vif_less(own, vsplat(LEAST_SQUARED_LENGTH), unknown, inverse)


cdef inline vf combined(int metric, vf total, vf x_summary, vf y_summary) noexcept nogil:
    """Join the sum over the pairs of bins with the summaries of both rows."""
    if metric == COSINE:
        return vsplat(1) - total * x_summary * y_summary
    if metric == HELLINGER:
        return (x_summary + y_summary) * vsplat(0.5) - total
    if metric == JS:
        return (x_summary + y_summary - total) * vsplat(0.5)
    if metric == INTERSECTION:
        return vsplat(1) - total / vmax(x_summary, y_summary)
    return total


cdef inline vf finished(int metric, vf total, vf x_summary) noexcept nogil:
    """Turn what `combined` gives into the distance."""
    if metric == KL:
        return vmax(vsplat(0), x_summary - total)
    if metric == COSINE:
        return vmin(vsplat(2), total)
    if takes_root(metric):
        return vsqrt(total)
    return total


cdef inline float least_trusted(int metric, const float* x, Py_ssize_t bins, float own) noexcept nogil:
    """Return the total below which a query's result may have met the guard, underflowed or cancelled."""
    cdef float mass
    if metric == HELLINGER:
        return <float>2e-4 * own + <float>1e-12
    if metric == JS:
        mass = own_sum(INTERSECTION, x, bins, 0)
        return <float>4e-4 * (fabsf(own) + mass) + <float>1e-25
    if metric in (COSINE, INTERSECTION):
        return 3e-5
    if metric == CHI2:
        return 1e-6
    if metric == L2:
        return 1e-30
    return -HUGE


cdef inline unsigned trusted_lanes(vf totals, vf least) noexcept nogil:
    """Return a bit for each total that is above `least`, and has neither overflowed nor become NaN."""
    return vless_mask(least, totals) & vless_mask(totals, vsplat(HUGE))


cdef inline bint is_finite(float value) noexcept nogil:
    return abs(value) <= <float>LARGEST_FLOAT


cdef inline double entropy_term(double x, double other) noexcept nogil:
    """Return x ln(x / m), where m is the mean of both bins."""
    if x == 0:
        return 0
    return x * log(2 * x / (x + other))


cdef inline double exact_term(int metric, double x, double y) noexcept nogil:
    """Return the term of two bins that differ."""
    cdef double gap = x - y
    if metric == JS:
        return (entropy_term(x, y) + entropy_term(y, x)) / 2
    if metric == HELLINGER:
        gap = sqrt(x) - sqrt(y)
        return gap * gap / 2
    if metric in (L1, INTERSECTION):
        return fabs(gap)
    if metric == CHI2:
        return gap * gap / (x + y)
    return gap * gap


cdef inline double exact_cosine(const real* x, const real* y, Py_ssize_t bins) noexcept nogil:
    cdef double x_squares = 0
    cdef double y_squares = 0
    cdef double product = 0
    cdef Py_ssize_t i
    for i in range(bins):
        x_squares += <double>x[i] * x[i]
        y_squares += <double>y[i] * y[i]
        product += <double>x[i] * y[i]
    if x_squares * y_squares == 0:
        return 1
    cdef double distance = 1 - product / sqrt(x_squares * y_squares)
    return 0 if distance < 0 else distance


cdef inline double exact_intersection(const real* x, const real* y, Py_ssize_t bins, double l1) noexcept nogil:
    """Derive the intersection distance from the L1 distance, which does not cancel."""
    cdef double x_mass = 0
    cdef double y_mass = 0
    cdef Py_ssize_t i
    for i in range(bins):
        x_mass += x[i]
        y_mass += y[i]
    return (l1 + fabs(x_mass - y_mass)) / 2 / max(x_mass, y_mass)


cdef inline double exact_distance(int metric, const real* x, const real* y, Py_ssize_t bins) noexcept nogil:
    """Compute a distance in float64. It is zero for equal rows. The metric must not be KL or DOT."""
    cdef double[4] totals = [0, 0, 0, 0]  # four sums do not wait for each other
    cdef Py_ssize_t i
    for i in range(bins):
        if x[i] != y[i]:
            totals[i & 3] += exact_term(metric, x[i], y[i])
    cdef double total = (totals[0] + totals[1]) + (totals[2] + totals[3])
    if total != 0 and metric == COSINE:
        return exact_cosine(x, y, bins)
    if total != 0 and metric == INTERSECTION:
        return exact_intersection(x, y, bins, total)
    if takes_root(metric):
        return sqrt(fabs(total))
    return total


cdef inline bint in_domain(int metric, const float* values, Py_ssize_t n) noexcept nogil:
    """Tell whether all values are finite and, where only shares make sense, from 0 to LARGEST_BIN."""
    if is_for_shares(metric):
        return all_within(values, n, 0, LARGEST_BIN)
    return all_within(values, n, -LARGEST_FLOAT, LARGEST_FLOAT)


cdef inline bint may_have_bad_bin(vi largest_bits) noexcept nogil:
    """Tell from the unsigned maximum of some floats' bits whether one may be negative, NaN or too large."""
    cdef uint32_t[LANES] lanes
    cdef uint32_t largest = 0
    cdef int i
    vstore_bits(lanes, largest_bits)
    for i in range(LANES):
        largest = max(largest, lanes[i])
    return largest > LARGEST_BIN_BITS
