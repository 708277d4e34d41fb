/* The operations of simd.h for any other processor, with what little SSE2 adds. */
#ifdef __SSE2__
#include <emmintrin.h>
OP vf vmin(vf a, vf b) { return _mm_min_ps(a, b); }
OP vf vmax(vf a, vf b) { return _mm_max_ps(a, b); }
OP vf vsqrt(vf a) { return _mm_sqrt_ps(a); }
#else
OP vf vmin(vf a, vf b) { return vif_less(a, b, a, b); }
OP vf vmax(vf a, vf b) { return vif_less(b, a, a, b); }
OP vf vsqrt(vf a) { return EACH(vf, __builtin_sqrtf(a[i])); }
#endif

#define GROUP 2
typedef int16_t sum_t;
OP vf vdivide(vf a, vf b) { return a / b; }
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
OP vi vmax_unsigned(vi a, vi b) { vi m = (vu)a > (vu)b; return (m & a) | (~m & b); }
OP vi vload_pixels(const uint8_t *p) {
    return (vi)(vu){LOAD(uint32_t, p), LOAD(uint32_t, p + 3), LOAD(uint32_t, p + 6), LOAD(uint32_t, p + 8) >> 8};
}
