/* The operations of simd.h for any other processor, with what little SSE2 adds. */
#ifdef __SSE2__
#include <emmintrin.h>
OP vf vmin(vf a, vf b) { return _mm_min_ps(a, b); }
OP vf vmax(vf a, vf b) { return _mm_max_ps(a, b); }
OP vf vsqrt(vf a) { return _mm_sqrt_ps(a); }
OP vi vwiden_sums(vi sums) { return (vi)_mm_madd_epi16((__m128i)sums, _mm_set1_epi16(1)); }

OP vi vpack_bytes(vi a, vi b, vi c, vi d) {
    __m128i first = _mm_packs_epi32((__m128i)a, (__m128i)b);
    __m128i second = _mm_packs_epi32((__m128i)c, (__m128i)d);
    return (vi)_mm_packus_epi16(first, second);
}
#else
OP vf vmin(vf a, vf b) { return vif_less(a, b, a, b); }
OP vf vmax(vf a, vf b) { return vif_less(b, a, a, b); }
OP vf vsqrt(vf a) { return EACH(vf, __builtin_sqrtf(a[i])); }
OP vi vwiden_sums(vi sums) { return ((vi)((vu)sums << 16) >> 16) + (sums >> 16); }

OP vi vpack_bytes(vi a, vi b, vi c, vi d) {
    vi parts[4] = {a, b, c, d};
    vu8 bytes;
    for (int i = 0; i < 4 * LANES; i++) {
        int32_t value = parts[i / LANES][i % LANES];
        bytes[i] = value < 0 ? 0 : value > 255 ? 255 : value;
    }
    return (vi)bytes;
}
#endif

#define GROUP 2
typedef int16_t sum_t;
VECTOR(uint16_t, four_shorts, 4);

OP vf vdivide(vf a, vf b) { return a / b; }
OP float vsum(vf v) { return (v[0] + v[2]) + (v[1] + v[3]); }
OP vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes) { return vdot_pairs(sums, unsigned_bytes, signed_bytes); }

OP float vleast(vf v) {
    vf pairs = vmin(v, (vf){v[2], v[3], v[0], v[1]});
    return pairs[0] < pairs[1] ? pairs[0] : pairs[1];
}

OP unsigned vless_mask(vf a, vf b) {
    vi bits = (a < b) & (vi){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
}

OP vi vmax_unsigned(vi a, vi b) {
    vi is_greater = (vu)a > (vu)b;
    return (is_greater & a) | (~is_greater & b);
}

OP vf vload_part(const float *p, int n) { return EACH(vf, i < n ? p[i] : 0); }
OP vf vload_u8(const uint8_t *p) { return vfloat(EACH(vi, p[i])); }
OP vf vload_u16(const uint16_t *p) { return vfloat(__builtin_convertvector(LOAD(four_shorts, p), vi)); }
OP vf vload_sums(const sum_t *p) { return vfloat(EACH(vi, p[i])); }

OP vf vload_f16(const uint16_t *p) {
    vu half = EACH(vu, p[i]);
    vu magnitude = half & 0x7fff;
    vu sign = (half ^ magnitude) << 16;
    vf subnormal = vfloat((vi)magnitude) * 0x1p-24f;
    /* A float has 13 more bits of mantissa, and its exponent's bias is higher by 112. */
    vf normal = (vf)((magnitude << 13) + (112 << 23));
    return (vf)((vu)vif_less(subnormal, vsplat(0x1p-14f), subnormal, normal) | sign);
}

/* The last pixel is read from the byte before it, so as not to pass its end. */
OP vi vload_pixels(const uint8_t *p) {
    return (vi)(vu){LOAD(uint32_t, p), LOAD(uint32_t, p + 3), LOAD(uint32_t, p + 6), LOAD(uint32_t, p + 8) >> 8};
}

OP void vstore_u8(uint8_t *p, vf v) {
    vi whole = vtruncate(vmin(v, vsplat(255)));
    for (int i = 0; i < LANES; i++) {
        p[i] = whole[i];
    }
}
