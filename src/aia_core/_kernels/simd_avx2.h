/* The operations of simd.h for AVX2. */
#include <immintrin.h>

typedef __m256i vq; /* the integer vector that the intrinsics take */
#define GROUP 2
typedef int16_t sum_t;

OP vf vmin(vf a, vf b) { return _mm256_min_ps(a, b); }
OP vf vmax(vf a, vf b) { return _mm256_max_ps(a, b); }
OP vf vsqrt(vf a) { return _mm256_sqrt_ps(a); }
OP vf vdivide(vf a, vf b) { return a / b; }
OP vi vmax_unsigned(vi a, vi b) { return (vi)_mm256_max_epu32((vq)a, (vq)b); }
OP unsigned vless_mask(vf a, vf b) { return _mm256_movemask_ps((vf)(a < b)); }

OP float vsum(vf v) {
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

OP float vleast(vf v) {
    __m128 half = _mm_min_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_min_ps(half, _mm_movehl_ps(half, half));
    return _mm_min_ss(half, _mm_movehdup_ps(half))[0];
}

OP vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes) {
    vq products = _mm256_maddubs_epi16((vq)unsigned_bytes, (vq)signed_bytes);
    vu16 total = (vu16)sums + (vu16)products;
    __asm__("" : "+x"(total)); /* or the compiler reorders a chain of these, and runs out of registers */
    return (vi)total;
}

OP vi vwiden_sums(vi sums) { return (vi)_mm256_madd_epi16((vq)sums, _mm256_set1_epi16(1)); }

OP vi vpack_bytes(vi a, vi b, vi c, vi d) {
    /* Packing works within each half, so the groups of four bytes must then be put in order. */
    vq bytes = _mm256_packus_epi16(_mm256_packs_epi32((vq)a, (vq)b), _mm256_packs_epi32((vq)c, (vq)d));
    vi order = {0, 4, 1, 5, 2, 6, 3, 7};
    return (vi)_mm256_permutevar8x32_epi32(bytes, (vq)order);
}

OP vf vload_part(const float *p, int n) { return _mm256_maskload_ps(p, (vq)(vlane_numbers() < n)); }
OP vf vload_f16(const uint16_t *p) { return _mm256_cvtph_ps(LOAD(__m128i, p)); }
OP vf vload_u16(const uint16_t *p) { return vfloat((vi)_mm256_cvtepu16_epi32(LOAD(__m128i, p))); }
OP vf vload_sums(const sum_t *p) { return vfloat((vi)_mm256_cvtepi16_epi32(LOAD(__m128i, p))); }

OP vf vload_u8(const uint8_t *p) {
    __m128i bytes = _mm_cvtsi64_si128(LOAD(int64_t, p));
    return vfloat((vi)_mm256_cvtepu8_epi32(bytes));
}

OP vi vload_pixels(const uint8_t *p) {
    /* Each half gets four pixels. The second half is read from byte 8, so as not to pass the last pixel. */
    vq halves = _mm256_set_m128i(LOAD(__m128i, p + 8), LOAD(__m128i, p));
    vi first_bytes = {0, 3, 6, 9, 4, 7, 10, 13};
    vi places = first_bytes * 0x010101 + 0x020100;
    return (vi)_mm256_shuffle_epi8(halves, (vq)places);
}

OP void vstore_u8(uint8_t *p, vf v) {
    vq whole = (vq)vtruncate(v);
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    __m128i bytes = _mm_packus_epi16(shorts, shorts);
    memcpy(p, &bytes, LANES);
}
