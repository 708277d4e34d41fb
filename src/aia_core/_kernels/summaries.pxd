# Summaries of at least one float.
from libc.math cimport sqrt

from aia_core._kernels.simd cimport *
from aia_core._kernels.vmath cimport *


cdef inline float mean(const float* values, Py_ssize_t n) noexcept nogil:
    cdef vf even = vsplat(0), odd = vsplat(0)
    cdef Py_ssize_t i
    for i from 0 <= i < n by 2 * LANES:
        even, odd = even + vload_upto(values + i, n - i), odd + vload_upto(values + i + LANES, n - i - LANES)
    return vsum(even + odd) / n


cdef inline float deviation(const float* values, Py_ssize_t n) noexcept nogil:
    cdef vf centre = vsplat(mean(values, n)), total = vsplat(0), offset
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        offset = vfirst(vload_upto(values + i, n - i) - centre, n - i, vsplat(0))
        total = total + offset * offset
    return <float>sqrt(vsum(total) / n)


cdef inline float least_times(float sign, const float* values, Py_ssize_t n) noexcept nogil:
    cdef vf found = vsplat(sign * values[0])
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        found = vmin(found, vfirst(vload_upto(values + i, n - i) * vsplat(sign), n - i, found))
    return vleast(found)


cdef inline float least(const float* values, Py_ssize_t n) noexcept nogil:
    return least_times(1, values, n)


cdef inline float greatest(const float* values, Py_ssize_t n) noexcept nogil:
    return -least_times(-1, values, n)


cdef inline void add_and_log(const float* values, Py_ssize_t n, float offset, float* out) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        vstore_upto(out + i, vlog(vload_upto(values + i, n - i) + vsplat(offset)), n - i)
