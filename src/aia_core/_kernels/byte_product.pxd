# The product of unsigned by signed bytes, on a tile of sums that stays in registers.
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memcpy

from aia_core._kernels.simd cimport VECTOR_BYTES, vdot, vi, vload_bits, vsplat_bits

cdef enum:
    STEP = 4  # bytes of a row that `add_products` takes
    WIDEST_TILE = 4  # vectors


cdef inline void clear_sums(vi* sums, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        sums[i] = vsplat_bits(0)


cdef inline void add_products(vi* sums, int height, int width, const uint8_t* rows, Py_ssize_t row_stride,
                              const int8_t* codes) noexcept nogil:
    """Multiply STEP bytes of each row by every lane of `width` vectors of codes, and add to (height, width) sums."""
    cdef vi[WIDEST_TILE] code
    cdef int32_t group
    cdef int r, v
    for v in range(width):
        code[v] = vload_bits(codes + v * VECTOR_BYTES)
    for r in range(height):
        memcpy(&group, rows + r * row_stride, STEP)
        for v in range(width):
            sums[r * width + v] = vdot(sums[r * width + v], vsplat_bits(group), code[v])
