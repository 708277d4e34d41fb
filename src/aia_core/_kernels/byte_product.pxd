# The product of unsigned by signed bytes, on a tile of sums that stays in registers.
from libc.stdint cimport int8_t, int32_t, uint8_t
from libc.string cimport memcpy

from aia_core._kernels.simd cimport GROUP, VECTOR_BYTES, vdot, vi, vload_bits, vsplat_bits, vwiden_sums

cdef enum:
    STEP = 4  # bytes of a row that `add_products` takes
    WIDEST_TILE = 4  # vectors


cdef inline void clear_sums(vi* sums, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        sums[i] = vsplat_bits(0)


cdef inline void add_step(bint widen, vi* sums, int height, int width, const uint8_t* rows, Py_ssize_t row_stride,
                          const int8_t* codes) noexcept nogil:
    cdef vi[WIDEST_TILE] code
    cdef int32_t group
    cdef vi* total
    cdef int r, v
    for v in range(width):
        code[v] = vload_bits(codes + v * VECTOR_BYTES)
    for r in range(height):
        memcpy(&group, rows + r * row_stride, STEP)
        for v in range(width):
            total = sums + r * width + v
            if widen:
                total[0] = total[0] + vwiden_sums(vdot(vsplat_bits(0), vsplat_bits(group), code[v]))
            else:
                total[0] = vdot(total[0], vsplat_bits(group), code[v])


cdef inline void add_products(vi* sums, int height, int width, const uint8_t* rows, Py_ssize_t row_stride,
                              const int8_t* codes) noexcept nogil:
    """Multiply STEP bytes of each row by every lane of `width` vectors of codes, and add to (height, width) sums."""
    add_step(False, sums, height, width, rows, row_stride, codes)


cdef inline void add_wide_products(vi* sums, int height, int width, const uint8_t* rows, Py_ssize_t row_stride,
                                   const int8_t* codes) noexcept nogil:
    """Do the same with sums of 32 bits at every level."""
    add_step(GROUP == 2, sums, height, width, rows, row_stride, codes)
