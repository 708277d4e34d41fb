# Summaries of an array of floats, which must not be empty.
from libc.math cimport sqrt

from aia_core._kernels.simd cimport LANES, vf, vleast, vmin, vsplat, vsum
from aia_core._kernels.vmath cimport vfirst, vload_upto, vlog, vstore_upto


cdef inline float mean(const float* values, Py_ssize_t n) noexcept nogil:
    cdef vf even = vsplat(0)
    cdef vf odd = vsplat(0)
    cdef Py_ssize_t i
    for i from 0 <= i < n by 2 * LANES:
        even = even + vload_upto(values + i, n - i)
        odd = odd + vload_upto(values + i + LANES, n - i - LANES)
    return vsum(even + odd) / n


cdef inline float deviation(const float* values, Py_ssize_t n) noexcept nogil:
    cdef vf centre = vsplat(mean(values, n))
    cdef vf squares = vsplat(0)
    cdef vf gap
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        gap = vload_upto(values + i, n - i) - centre
        gap = vfirst(gap, n - i, vsplat(0))
        squares = squares + gap * gap
    return <float>sqrt(vsum(squares) / n)


cdef inline float least_times(float sign, const float* values, Py_ssize_t n) noexcept nogil:
    """Return the least of the values, each multiplied by `sign`."""
    cdef vf lowest = vsplat(sign * values[0])
    cdef vf value
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        value = vload_upto(values + i, n - i) * vsplat(sign)
        lowest = vmin(lowest, vfirst(value, n - i, lowest))
    return vleast(lowest)


cdef inline float least(const float* values, Py_ssize_t n) noexcept nogil:
    return least_times(1, values, n)


cdef inline float greatest(const float* values, Py_ssize_t n) noexcept nogil:
    return -least_times(-1, values, n)


cdef inline void add_and_log(const float* values, Py_ssize_t n, float offset, float* out) noexcept nogil:
    """Write ln(value + offset) for each value."""
    cdef vf raised
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        raised = vload_upto(values + i, n - i) + vsplat(offset)
        vstore_upto(out + i, vlog(raised), n - i)
