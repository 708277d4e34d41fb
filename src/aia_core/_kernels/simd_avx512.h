/* The operations of simd.h for AVX-512. */
#include <immintrin.h>

typedef __m512i vq; /* the integer vector that the intrinsics take */

OP vf vmin(vf a, vf b) { return _mm512_min_ps(a, b); }
OP vf vmax(vf a, vf b) { return _mm512_max_ps(a, b); }
OP vf vsqrt(vf a) { return _mm512_sqrt_ps(a); }
OP vi vmax_unsigned(vi a, vi b) { return (vi)_mm512_max_epu32((vq)a, (vq)b); }
OP unsigned vless_mask(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
OP float vsum(vf v) { return _mm512_reduce_add_ps(v); }
OP float vleast(vf v) { return _mm512_reduce_min_ps(v); }

/* One step of Newton's method refines a reciprocal of 14 bits. */
OP vf vdivide(vf a, vf b) {
    vf reciprocal = _mm512_rcp14_ps(b);
    return (a * reciprocal) * (2.0f - b * reciprocal);
}

#ifdef __AVX512VNNI__
#define GROUP 4
typedef int32_t sum_t;

OP vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes) {
    return (vi)_mm512_dpbusd_epi32((vq)sums, (vq)unsigned_bytes, (vq)signed_bytes);
}

OP vi vwiden_sums(vi sums) { return sums; }
OP vf vload_sums(const sum_t *p) { return vfloat(vload_bits(p)); }
#else
#define GROUP 2
typedef int16_t sum_t;

OP vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes) {
    vq products = _mm512_maddubs_epi16((vq)unsigned_bytes, (vq)signed_bytes);
    vu16 total = (vu16)sums + (vu16)products;
    __asm__("" : "+v"(total)); /* as for AVX2 */
    return (vi)total;
}

OP vi vwiden_sums(vi sums) { return (vi)_mm512_madd_epi16((vq)sums, _mm512_set1_epi16(1)); }
OP vf vload_sums(const sum_t *p) { return vfloat((vi)_mm512_cvtepi16_epi32(LOAD(__m256i, p))); }
#endif

OP vi vpack_bytes(vi a, vi b, vi c, vi d) {
    /* Packing works within each quarter, so the groups of four bytes must then be put in order. */
    vq bytes = _mm512_packus_epi16(_mm512_packs_epi32((vq)a, (vq)b), _mm512_packs_epi32((vq)c, (vq)d));
    vi order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vi)_mm512_permutexvar_epi32((vq)order, bytes);
}

OP vf vload_part(const float *p, int n) { return _mm512_maskz_loadu_ps((1u << n) - 1, p); }
OP vf vload_f16(const uint16_t *p) { return _mm512_cvtph_ps(LOAD(__m256i, p)); }
OP vf vload_u8(const uint8_t *p) { return vfloat((vi)_mm512_cvtepu8_epi32(LOAD(__m128i, p))); }
OP vf vload_u16(const uint16_t *p) { return vfloat((vi)_mm512_cvtepu16_epi32(LOAD(__m256i, p))); }

OP vi vload_pixels(const uint8_t *p) {
    /* Sixteen pixels fill twelve lanes. Each quarter of the vector gets three of those, which hold four pixels. */
    vq packed = _mm512_maskz_loadu_epi32(0xfff, p);
    vi lanes = {0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0};
    vq quarters = _mm512_permutexvar_epi32((vq)lanes, packed);
    vi places = vlane_numbers() % 4 * 0x030303 + 0x020100;
    return (vi)_mm512_shuffle_epi8(quarters, (vq)places);
}

OP void vstore_u8(uint8_t *p, vf v) {
    __m128i bytes = _mm512_cvtusepi32_epi8((vq)vtruncate(v));
    memcpy(p, &bytes, LANES);
}
