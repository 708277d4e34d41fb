/* The operations of simd.h for AVX2. */
#include <immintrin.h>

typedef __m256i vq;
#define GROUP 2
typedef int16_t sum_t;
OP vf vdivide(vf a, vf b) { return a / b; }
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
OP vf vmin(vf a, vf b) { return _mm256_min_ps(a, b); }
OP vf vmax(vf a, vf b) { return _mm256_max_ps(a, b); }
OP vf vsqrt(vf a) { return _mm256_sqrt_ps(a); }
OP vi vmax_unsigned(vi a, vi b) { return (vi)_mm256_max_epu32((vq)a, (vq)b); }
OP vi vload_pixels(const uint8_t *p) {
    vi first_bytes = {0, 3, 6, 9, 4, 7, 10, 13};
    vq fours = _mm256_set_m128i(LOAD(__m128i, p + 8), LOAD(__m128i, p));
    return (vi)_mm256_shuffle_epi8(fours, (vq)(first_bytes * 0x010101 + 0x020100));
}
