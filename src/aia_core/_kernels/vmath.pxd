# Functions and array helpers built on simd.h.
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from aia_core._kernels.limits cimport MOST_LANES
from aia_core._kernels.simd cimport (LANES, vabs, vbits, vdivide, vf, vfloat, vfrom_bits, vi, vif_less, vlane_numbers,
                                     vless_mask, vload, vload_part, vmax, vsplat, vstore, vsum, vtruncate)

cdef extern from *:
    const float LN_2 "0.69314718f"
    const float LOG2_E "1.44269504f"
    # ln 2 = LN_2_COARSE - LN_2_EXCESS, and the first has so few bits that its multiples are exact.
    const float LN_2_COARSE "0.693359375f"
    const float LN_2_EXCESS "2.12194440e-4f"


cdef enum:
    MANTISSA_BITS = 23
    EXPONENT_BIAS = 127
    ROOT_HALF_BITS = 0x3f3504f3  # the bits of √½
    PARTS = MOST_LANES // LANES


cdef inline bint all_within(const float* values, Py_ssize_t n, float low, float high) noexcept nogil:
    """Tell whether all values lie from `low` to `high`, which NaN does not."""
    cdef int valid = 1
    cdef Py_ssize_t i
    for i in range(n):
        valid &= (values[i] >= low) & (values[i] <= high)
    return valid


cdef inline vf vload_upto(const float* p, Py_ssize_t left) noexcept nogil:
    """Load at most `left` values. The other lanes are zero."""
    if left >= LANES:
        return vload(p)
    return vload_part(p, <int>max(left, 0))


cdef inline void vstore_upto(float* p, vf v, Py_ssize_t left) noexcept nogil:
    """Store at most `left` lanes."""
    if left >= LANES:
        vstore(p, v)
    elif left > 0:
        memcpy(p, &v, left * sizeof(float))


cdef inline void vadd_to(float* p, vf v) noexcept nogil:
    vstore(p, vload(p) + v)


cdef inline vf vfirst(vf v, Py_ssize_t left, vf rest) noexcept nogil:
    """Take the first `left` lanes from `v`, and the others from `rest`."""
    return vif_less(vfloat(vlane_numbers()), vsplat(left), v, rest)


cdef inline uint64_t less_bits(vf a, vf b, Py_ssize_t first_bit) noexcept nogil:
    """Return a bit for each lane where a < b, counted from `first_bit`."""
    return <uint64_t>vless_mask(a, b) << first_bit


cdef inline vf vexp(vf x) noexcept nogil:
    """Return e^x for x <= 0, to 2e-7 of its value. It stops falling at e^-60, which keeps products normal.

    With x = power · ln 2 + r, the result is 2^power times Taylor's series for e^r.
    """
    x = vmax(x, vsplat(-60))
    cdef vi power = vtruncate(x * vsplat(LOG2_E) - vsplat(0.5))
    cdef vf r = x - vfloat(power) * vsplat(LN_2_COARSE) + vfloat(power) * vsplat(LN_2_EXCESS)
    cdef vf series = vsplat(1.0 / 120) + r * vsplat(1.0 / 720)
    series = vsplat(1.0 / 24) + r * series
    series = vsplat(1.0 / 6) + r * series
    series = vsplat(0.5) + r * series
    series = vsplat(1) + r * series
    series = vsplat(1) + r * series
    return series * vfrom_bits((power + EXPONENT_BIAS) << MANTISSA_BITS)


cdef inline vf vlog(vf x) noexcept nogil:
    """Return ln x for normal x > 0.

    With x = 2^power · m and m from √½ to √2, ln m is the series for 2 atanh((m - 1) / (m + 1)).
    """
    cdef vi bits = vbits(vabs(x))  # a negative x is refused later, and must not overflow here
    cdef vi power = (bits - ROOT_HALF_BITS) >> MANTISSA_BITS
    cdef vf m = vfrom_bits(bits - power * (1 << MANTISSA_BITS))
    cdef vf r = vdivide(m - vsplat(1), m + vsplat(1))
    cdef vf square = r * r
    cdef vf series = vsplat(2.0 / 5) + square * vsplat(2.0 / 7)
    series = vsplat(2.0 / 3) + square * series
    return vfloat(power) * vsplat(LN_2) + r * (vsplat(2) + square * series)


cdef inline float sum_of(const float* values, Py_ssize_t n) noexcept nogil:
    cdef vf total = vsplat(0)
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        total = total + vload_upto(values + i, n - i)
    return vsum(total)


cdef inline float dot(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    # Two sums do not wait for each other.
    cdef vf even = vsplat(0)
    cdef vf odd = vsplat(0)
    cdef Py_ssize_t i = 0
    while i + 2 * LANES <= n:
        even = even + vload(a + i) * vload(b + i)
        odd = odd + vload(a + i + LANES) * vload(b + i + LANES)
        i += 2 * LANES
    while i < n:
        even = even + vload_upto(a + i, n - i) * vload_upto(b + i, n - i)
        i += LANES
    return vsum(even + odd)


cdef inline float squared_distance(const float* a, const float* b, Py_ssize_t length) noexcept nogil:
    """The length must be a multiple of MOST_LANES."""
    cdef vf[PARTS] sums
    cdef vf gap
    cdef Py_ssize_t i, v
    for v in range(PARTS):
        sums[v] = vsplat(0)
    for i from 0 <= i < length by MOST_LANES:
        for v in range(PARTS):
            gap = vload(a + i + v * LANES) - vload(b + i + v * LANES)
            sums[v] = sums[v] + gap * gap
    for v in range(1, PARTS):
        sums[0] = sums[0] + sums[v]
    return vsum(sums[0])
