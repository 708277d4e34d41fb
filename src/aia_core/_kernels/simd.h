/* Vector operations, sized to the instruction set that the including file is built for. */
#pragma once
#include <stdint.h>
#include <string.h>

/* Kernels specialise by passing constants to `cdef inline` functions, which works only if they inline. A module
   that converts Python's numbers must leave that to the compiler, since Cython's own helpers call themselves. */
#ifndef TAKES_OBJECTS
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif
#define OP static inline __attribute__((always_inline))

#if defined(__AVX512BW__) && !defined(AT_MOST_8_LANES)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#define VECTOR(type, name, lanes) typedef type name __attribute__((vector_size(sizeof(type) * (lanes))))
VECTOR(float, vf, LANES);
VECTOR(int32_t, vi, LANES);
VECTOR(uint32_t, vu, LANES);
VECTOR(int16_t, vi16, 2 * LANES);
VECTOR(uint16_t, vu16, 2 * LANES);
VECTOR(int8_t, vi8, 4 * LANES);
VECTOR(uint8_t, vu8, 4 * LANES);

/* LOAD reads a value from any address, aligned or not. EACH makes a vector whose lane i holds `value`. */
#define LOAD(type, p) ({ type loaded; memcpy(&loaded, p, sizeof loaded); loaded; })
#define EACH(type, value) ({ type r; for (int i = 0; i < LANES; i++) r[i] = (value); r; })

OP vf vload(const float *p) { return LOAD(vf, p); }
OP vi vload_bits(const void *p) { return LOAD(vi, p); }
OP void vstore(float *p, vf v) { memcpy(p, &v, sizeof v); }
OP void vstore_bits(void *p, vi v) { memcpy(p, &v, sizeof v); }
OP void vstore_bytes(uint8_t *p, vu8 v) { memcpy(p, &v, sizeof v); }
OP vu8 vzero_bytes(void) { return (vu8){0}; }
OP vf vsplat(float x) { return x - (vf){0}; }
OP vi vsplat_bits(int32_t x) { return x + (vi){0}; }
OP vi vbits(vf v) { return (vi)v; }
OP vf vfrom_bits(vi v) { return (vf)v; }
OP vi vtruncate(vf v) { return __builtin_convertvector(v, vi); }
OP vf vfloat(vi v) { return __builtin_convertvector(v, vf); }
OP vf vabs(vf v) { return (vf)((vi)v & 0x7fffffff); }
OP vi vlane_numbers(void) { return EACH(vi, i); }

OP vf vif_less(vf a, vf b, vf yes, vf no) {
    vi is_less = a < b;
    return (vf)((is_less & (vi)yes) | (~is_less & (vi)no));
}

OP uint64_t load_big_endian(const uint8_t *p) { return __builtin_bswap64(LOAD(uint64_t, p)); }

/* This vector holds one pixel's channels, whatever LANES is. */
VECTOR(float, v4, 4);
OP v4 v4load(const float *p) { return LOAD(v4, p); }
OP void v4store(float *p, v4 v) { memcpy(p, &v, sizeof v); }
OP v4 v4splat(float x) { return x - (v4){0}; }
/* These interleave the first or the last two lanes of both. */
OP v4 v4zip_low(v4 a, v4 b) { return (v4){a[0], b[0], a[1], b[1]}; }
OP v4 v4zip_high(v4 a, v4 b) { return (v4){a[2], b[2], a[3], b[3]}; }

/* Where no instruction does it, this adds the products of each pair of unsigned and signed bytes to a 16-bit sum. */
OP vi vdot_pairs(vi sums, vi unsigned_bytes, vi signed_bytes) {
    vu16 low_unsigned = (vu16)unsigned_bytes & 255;
    vu16 low_signed = (vu16)((vi16)((vu16)signed_bytes << 8) >> 8);
    vu16 high_unsigned = (vu16)unsigned_bytes >> 8;
    vu16 high_signed = (vu16)((vi16)signed_bytes >> 8);
    return (vi)((vu16)sums + low_unsigned * low_signed + high_unsigned * high_signed);
}

/* Each instruction set supplies the rest.
   vmin and vmax give b if either is NaN.
   vsum and vleast give the sum and the least of the lanes.
   vdivide may be a little less exact than the operator.
   vless_mask has a bit for each lane.
   vstore_u8 saturates at 255.
   vload_part reads only the first n < LANES lanes, and zeroes the rest.
   vload_pixels reads LANES pixels of three bytes into the low bytes of the lanes.
   vdot adds products of unsigned and signed bytes: GROUP neighbours into each sum_t lane. Where DOT_LIFTS is 1,
   it also adds a multiple of the unsigned bytes themselves.
   vwiden_sums adds up the sum_t values within each 32-bit lane.
   vpack_bytes joins the lanes of four vectors as bytes, which saturate at 0 and 255. */
#if LANES == 16
#include "simd_avx512.h"
#elif LANES == 8
#include "simd_avx2.h"
#elif defined(__aarch64__)
#include "simd_neon.h"
#else
#include "simd_portable.h"
#endif

#ifndef DOT_LIFTS
#define DOT_LIFTS 0
#endif

/* Adds one to each byte of `counts` where the signed byte of `a` is greater than that of `b`. */
OP vu8 vcount_greater(vu8 counts, vi a, vi b) { return counts - (vu8)((vi8)a > (vi8)b); }
