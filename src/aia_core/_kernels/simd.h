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

#if defined(__AVX512VNNI__) && !defined(AT_MOST_8_LANES)
#define LANES 16
#define X86(name) _mm512_##name
typedef long long vq __attribute__((vector_size(64)));
#elif defined(__AVX2__)
#define LANES 8
#define X86(name) _mm256_##name
typedef long long vq __attribute__((vector_size(32)));
#else
#define LANES 4
#ifdef __SSE2__
#define X86(name) _mm_##name
#endif
#endif
#ifdef X86
#include <immintrin.h>
#endif

#define VECTOR(type, name, lanes) typedef type name __attribute__((vector_size(sizeof(type) * (lanes))))
VECTOR(float, vf, LANES);
VECTOR(int32_t, vi, LANES);
VECTOR(uint32_t, vu, LANES);
VECTOR(int16_t, vs, 2 * LANES);
VECTOR(uint16_t, vw, 2 * LANES);
VECTOR(int8_t, vb, 4 * LANES);
VECTOR(uint8_t, vc, 4 * LANES);
#define LOAD(type, p) ({ type loaded; memcpy(&loaded, p, sizeof loaded); loaded; })
#define EACH(type, value) ({ type r; for (int i = 0; i < LANES; i++) r[i] = (value); r; })

OP vf vload(const float *p) { return LOAD(vf, p); }
OP vi vload_bits(const void *p) { return LOAD(vi, p); }
OP void vstore(float *p, vf v) { memcpy(p, &v, sizeof v); }
OP void vstore_bits(void *p, vi v) { memcpy(p, &v, sizeof v); }
OP vf vsplat(float x) { return x - (vf){0}; }
OP vi vsplat_bits(int32_t x) { return x + (vi){0}; }
OP vi vbits(vf v) { return (vi)v; }
OP vf vfrom_bits(vi v) { return (vf)v; }
OP vi vtruncate(vf v) { return __builtin_convertvector(v, vi); }
OP vf vfloat(vi v) { return __builtin_convertvector(v, vf); }
OP vf vabs(vf v) { return (vf)((vi)v & 0x7fffffff); }
OP vi vlane_numbers(void) { return EACH(vi, i); }
OP vf vif_less(vf a, vf b, vf yes, vf no) { vi m = a < b; return (vf)((m & (vi)yes) | (~m & (vi)no)); }

OP uint64_t load_big_endian(const uint8_t *p) { return __builtin_bswap64(LOAD(uint64_t, p)); }

/* A pixel's channels, whatever LANES is. */
VECTOR(float, v4, 4);
OP v4 v4load(const float *p) { return LOAD(v4, p); }
OP void v4store(float *p, v4 v) { memcpy(p, &v, sizeof v); }
OP v4 v4splat(float x) { return x - (v4){0}; }

#ifdef X86
OP vf vmin(vf a, vf b) { return X86(min_ps)(a, b); }
OP vf vmax(vf a, vf b) { return X86(max_ps)(a, b); }
OP vf vsqrt(vf a) { return X86(sqrt_ps)(a); }
#else
OP vf vmin(vf a, vf b) { return vif_less(a, b, a, b); }
OP vf vmax(vf a, vf b) { return vif_less(b, a, a, b); }
OP vf vsqrt(vf a) { return EACH(vf, __builtin_sqrtf(a[i])); }
#endif

/* vload_part reads only the first n lanes, and zeroes the rest. vless_mask has a bit per lane. vstore_u8
   saturates. vdot adds products of unsigned and signed bytes: GROUP neighbours into each sum_t lane. */
#if LANES == 16
#define GROUP 4
typedef int32_t sum_t;
OP vf vdivide(vf a, vf b) { vf r = _mm512_rcp14_ps(b); return (a * r) * (2.0f - b * r); }
OP float vsum(vf v) { return _mm512_reduce_add_ps(v); }
OP float vleast(vf v) { return _mm512_reduce_min_ps(v); }
OP unsigned vless_mask(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
OP vf vload_part(const float *p, int n) { return _mm512_maskz_loadu_ps((1u << n) - 1, p); }
OP vf vload_f16(const uint16_t *p) { return _mm512_cvtph_ps(LOAD(__m256i, p)); }
OP vf vload_u8(const uint8_t *p) { return vfloat((vi)_mm512_cvtepu8_epi32(LOAD(__m128i, p))); }
OP vf vload_u16(const uint16_t *p) { return vfloat((vi)_mm512_cvtepu16_epi32(LOAD(__m256i, p))); }
OP vf vload_sums(const sum_t *p) { return vfloat(vload_bits(p)); }
OP void vstore_u8(uint8_t *p, vf v) { __m128i b = _mm512_cvtusepi32_epi8((vq)vtruncate(v)); memcpy(p, &b, 16); }
OP vi vdot(vi sums, vi u, vi s) { return (vi)_mm512_dpbusd_epi32((vq)sums, (vq)u, (vq)s); }
#else
#define GROUP 2
typedef int16_t sum_t;
OP vf vdivide(vf a, vf b) { return a / b; }
#if LANES == 8
OP float vsum(vf v) {
    __m128 h = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    h += _mm_movehl_ps(h, h);
    return h[0] + h[1];
}
OP float vleast(vf v) {
    __m128 h = _mm_min_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    h = _mm_min_ps(h, _mm_movehl_ps(h, h));
    return _mm_min_ss(h, _mm_movehdup_ps(h))[0];
}
OP unsigned vless_mask(vf a, vf b) { return _mm256_movemask_ps((vf)(a < b)); }
OP vf vload_part(const float *p, int n) { return _mm256_maskload_ps(p, (vq)(vlane_numbers() < n)); }
OP vf vload_f16(const uint16_t *p) { return _mm256_cvtph_ps(LOAD(__m128i, p)); }
OP vf vload_u8(const uint8_t *p) { return vfloat((vi)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(LOAD(int64_t, p)))); }
OP vf vload_u16(const uint16_t *p) { return vfloat((vi)_mm256_cvtepu16_epi32(LOAD(__m128i, p))); }
OP vf vload_sums(const sum_t *p) { return vfloat((vi)_mm256_cvtepi16_epi32(LOAD(__m128i, p))); }
OP void vstore_u8(uint8_t *p, vf v) {
    __m256i n = (vq)vtruncate(v);
    __m128i b = _mm_packs_epi32(_mm256_castsi256_si128(n), _mm256_extracti128_si256(n, 1));
    b = _mm_packus_epi16(b, b);
    memcpy(p, &b, 8);
}
OP vi vdot(vi sums, vi u, vi s) { return (vi)((vw)sums + (vw)_mm256_maddubs_epi16((vq)u, (vq)s)); }
#else
OP float vsum(vf v) { return (v[0] + v[2]) + (v[1] + v[3]); }
OP float vleast(vf v) { v = vmin(v, (vf){v[2], v[3], v[0], v[1]}); return v[0] < v[1] ? v[0] : v[1]; }
OP unsigned vless_mask(vf a, vf b) { vi m = (a < b) & (vi){1, 2, 4, 8}; return m[0] | m[1] | m[2] | m[3]; }
OP vf vload_part(const float *p, int n) { return EACH(vf, i < n ? p[i] : 0); }
OP vf vload_f16(const uint16_t *p) {
    vu half = EACH(vu, p[i]), size = half & 0x7fff;
    vf small = vfloat((vi)size) * 0x1p-24f, normal = (vf)((size << 13) + (112 << 23));
    return (vf)((vu)vif_less(small, vsplat(0x1p-14f), small, normal) | (half ^ size) << 16);
}
OP vf vload_u8(const uint8_t *p) { return vfloat(EACH(vi, p[i])); }
VECTOR(uint16_t, vh, 4);
OP vf vload_u16(const uint16_t *p) { return vfloat(__builtin_convertvector(LOAD(vh, p), vi)); }
OP vf vload_sums(const sum_t *p) { return vfloat(EACH(vi, p[i])); }
OP void vstore_u8(uint8_t *p, vf v) { vi n = vtruncate(vmin(v, vsplat(255))); for (int i = 0; i < 4; i++) p[i] = n[i]; }
OP vi vdot(vi sums, vi u, vi s) {
    return (vi)((vw)sums + ((vw)u & 255) * (vw)((vs)((vw)s << 8) >> 8) + ((vw)u >> 8) * (vw)((vs)s >> 8));
}
#endif
#endif

#if LANES > 4
OP vi vmax_unsigned(vi a, vi b) { return (vi)X86(max_epu32)((vq)a, (vq)b); }
#else
OP vi vmax_unsigned(vi a, vi b) { vi m = (vu)a > (vu)b; return (m & a) | (~m & b); }
#endif

/* Adds one to each byte of `counts` where the signed byte of `a` is greater than that of `b`. */
OP vi vcount_greater(vi counts, vi a, vi b) { return (vi)((vc)counts - (vc)((vb)a > (vb)b)); }
