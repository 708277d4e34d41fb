# Reads a plane's samples as floats, whatever their type and stride.
from libc.stdint cimport uint8_t, uint16_t

from aia_core._kernels.limits cimport LARGEST_PIXEL
from aia_core._kernels.loops cimport FLOAT32, UINT8, UINT16, Sample
from aia_core._kernels.vmath cimport all_within


ctypedef fused sample_t:
    uint8_t
    uint16_t
    float
    double


cdef inline void widen(const sample_t* row, Py_ssize_t stride, Py_ssize_t n, float* out) noexcept nogil:
    cdef const sample_t* sample
    cdef Py_ssize_t x
    if stride == sizeof(sample_t):
        for x in range(n):
            out[x] = <float>row[x]
    else:
        for x in range(n):
            sample = <const sample_t*>(<const char*>row + x * stride)
            out[x] = <float>sample[0]


cdef bint read_samples(Sample sample, const char* source, Py_ssize_t stride, Py_ssize_t n, float* out) noexcept nogil:
    """Copy n samples that lie `stride` bytes apart. Return False if one is out of range."""
    if sample == UINT8:
        widen(<const uint8_t*>source, stride, n, out)
        return True
    if sample == UINT16:
        widen(<const uint16_t*>source, stride, n, out)
        return True
    if sample == FLOAT32:
        widen(<const float*>source, stride, n, out)
    else:
        widen(<const double*>source, stride, n, out)
    return all_within(out, n, -LARGEST_PIXEL, LARGEST_PIXEL)
