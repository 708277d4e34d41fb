# Functions and array helpers built on simd.h.
from libc.string cimport memcpy

from aia_core._kernels.simd cimport *


cdef inline bint all_within(const float* values, Py_ssize_t n, float low, float high) noexcept nogil:
    cdef int valid = 1
    cdef Py_ssize_t i
    for i in range(n):
        valid &= (values[i] >= low) & (values[i] <= high)
    return valid


cdef inline vf vload_upto(const float* p, Py_ssize_t left) noexcept nogil:
    return vload(p) if left >= LANES else vload_part(p, <int>max(left, 0))


cdef inline void vstore_upto(float* p, vf v, Py_ssize_t left) noexcept nogil:
    if left >= LANES:
        vstore(p, v)
    elif left > 0:
        memcpy(p, &v, left * sizeof(float))


cdef inline vf vfirst(vf v, Py_ssize_t left, vf rest) noexcept nogil:
    """The first `left` lanes of v, then those of `rest`."""
    return vif_less(vfloat(vlane_numbers()), vsplat(left), v, rest)


cdef inline vf vexp(vf x) noexcept nogil:
    """e^x for x <= 0, to 2e-7 of its value. It stops falling at e^-60, which keeps products normal."""
    x = vmax(x, vsplat(-60))
    cdef vi power = vtruncate(x * vsplat(1.44269504) - vsplat(0.5))
    cdef vf r = x - vfloat(power) * vsplat(0.693359375) + vfloat(power) * vsplat(2.12194440e-4)
    cdef vf series = vsplat(1.0 / 120) + r * vsplat(1.0 / 720)
    series = vsplat(0.5) + r * (vsplat(1.0 / 6) + r * (vsplat(1.0 / 24) + r * series))
    return (vsplat(1) + r * (vsplat(1) + r * series)) * vfrom_bits((power + 127) << 23)


cdef inline vf vlog(vf x) noexcept nogil:
    """ln x for normal x > 0: x = 2^power · m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1))."""
    cdef vi power = (vbits(vabs(x)) - 0x3f3504f3) >> 23  # a sign, refused later, must not overflow here
    cdef vf m = vfrom_bits(vbits(vabs(x)) - power * 0x800000)
    cdef vf r = vdivide(m - vsplat(1), m + vsplat(1))
    cdef vf square = r * r
    cdef vf series = vsplat(2.0 / 3) + square * (vsplat(2.0 / 5) + square * vsplat(2.0 / 7))
    return vfloat(power) * vsplat(0.69314718) + r * (vsplat(2) + square * series)


cdef inline float dot(const float* a, const float* b, Py_ssize_t n) noexcept nogil:
    cdef vf even = vsplat(0), odd = vsplat(0)
    cdef Py_ssize_t i = 0
    while i + 2 * LANES <= n:
        even = even + vload(a + i) * vload(b + i)
        odd = odd + vload(a + i + LANES) * vload(b + i + LANES)
        i += 2 * LANES
    while i < n:
        even = even + vload_upto(a + i, n - i) * vload_upto(b + i, n - i)
        i += LANES
    return vsum(even + odd)
