# The vector operations of simd.h. Cython sees vectors as scalars, and passes their operators through to C.
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        LANES  # floats in a vector
        GROUP  # products of bytes that `vdot` adds into one sum
        DOT_LIFTS  # whether `vdot` adds something even where the signed bytes are zero
    ctypedef float vf  # a vector of floats
    ctypedef int32_t vi  # a vector of 32-bit integers, or of plain bits
    ctypedef int16_t sum_t  # one sum of `vdot`

    vf vload(const float* p)
    vf vload_part(const float* p, int n)
    vf vload_f16(const uint16_t* p)
    vf vload_u8(const uint8_t* p)
    vf vload_u16(const uint16_t* p)
    vf vload_sums(const sum_t* p)
    vi vload_pixels(const uint8_t* p)
    vi vload_bits(const void* p)
    void vstore(float* p, vf v)
    void vstore_u8(uint8_t* p, vf v)
    void vstore_bits(void* p, vi v)
    vf vsplat(float x)
    vi vsplat_bits(int32_t x)
    vi vlane_numbers()
    vi vbits(vf v)
    vf vfrom_bits(vi v)
    vi vtruncate(vf v)
    vf vfloat(vi v)
    vf vabs(vf v)
    vf vmin(vf a, vf b)
    vf vmax(vf a, vf b)
    vf vsqrt(vf a)
    vf vdivide(vf a, vf b)
    vf vif_less(vf a, vf b, vf yes, vf no)
    unsigned vless_mask(vf a, vf b)
    float vsum(vf v)
    float vleast(vf v)
    vi vmax_unsigned(vi a, vi b)
    vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes)
    vi vwiden_sums(vi sums)
    vi vpack_bytes(vi a, vi b, vi c, vi d)

    ctypedef uint8_t vu8  # a vector of bytes
    vu8 vzero_bytes()
    void vstore_bytes(uint8_t* p, vu8 v)
    vu8 vcount_greater(vu8 counts, vi a, vi b)

    ctypedef float v4  # four floats, whatever LANES is
    v4 v4load(const float* p)
    void v4store(float* p, v4 v)
    v4 v4splat(float x)
    v4 v4zip_low(v4 a, v4 b)
    v4 v4zip_high(v4 a, v4 b)

    uint64_t load_big_endian(const uint8_t* p)
    int lowest_bit "__builtin_ctzll"(unsigned long long mask)
    void prefetch "__builtin_prefetch"(const void* p)


cdef enum:
    VECTOR_BYTES = 4 * LANES
    ALL_LANES = (1 << LANES) - 1  # as `vless_mask` gives them
    MASK_BITS = 64  # values whose comparisons are gathered into one integer
