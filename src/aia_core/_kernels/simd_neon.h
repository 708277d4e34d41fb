/* The operations of simd.h for aarch64, with or without the dot-product instructions. */
#include <arm_neon.h>

/* NEON's own minimum and maximum treat NaN otherwise than the kernels expect. */
OP vf vmin(vf a, vf b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
OP vf vmax(vf a, vf b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }

OP vf vsqrt(vf a) { return vsqrtq_f32(a); }
OP vf vdivide(vf a, vf b) { return a / b; }
OP vi vmax_unsigned(vi a, vi b) { return (vi)vmaxq_u32((vu)a, (vu)b); }
OP unsigned vless_mask(vf a, vf b) { return vaddvq_u32(vcltq_f32(a, b) & (vu){1, 2, 4, 8}); }
OP float vsum(vf v) { return vaddvq_f32(v); }
OP float vleast(vf v) { return vminvq_f32(v); }

OP vf vload_f16(const uint16_t *p) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p))); }
OP vf vload_u16(const uint16_t *p) { return vcvtq_f32_u32(vmovl_u16(vld1_u16(p))); }

OP vf vload_part(const float *p, int n) {
    float32x2_t low;
    if (n > 1) {
        low = vld1_f32(p);
    } else {
        low = (float32x2_t){n > 0 ? p[0] : 0};
    }
    float32x2_t high = {n > 2 ? p[2] : 0};
    return vcombine_f32(low, high);
}

OP vf vload_u8(const uint8_t *p) {
    uint8x8_t bytes = vcreate_u8(LOAD(uint32_t, p));
    uint16x4_t shorts = vget_low_u16(vmovl_u8(bytes));
    return vcvtq_f32_u32(vmovl_u16(shorts));
}

OP vi vload_pixels(const uint8_t *p) {
    /* The second half is read from byte 4, so as not to pass the last pixel. */
    uint8x16_t halves = vcombine_u8(vld1_u8(p), vld1_u8(p + 4));
    uint8x16_t places = {0, 1, 2, 0, 3, 4, 5, 0, 10, 11, 12, 0, 13, 14, 15, 0};
    return (vi)vqtbl1q_u8(halves, places);
}

OP void vstore_u8(uint8_t *p, vf v) {
    uint16x4_t shorts = vqmovn_u32(vcvtq_u32_f32(v));
    uint8x8_t bytes = vqmovn_u16(vcombine_u16(shorts, shorts));
    memcpy(p, &bytes, LANES);
}

OP vi vpack_bytes(vi a, vi b, vi c, vi d) {
    int16x8_t first = vcombine_s16(vqmovn_s32(a), vqmovn_s32(b));
    int16x8_t second = vcombine_s16(vqmovn_s32(c), vqmovn_s32(d));
    return (vi)vcombine_u8(vqmovun_s16(first), vqmovun_s16(second));
}

#ifdef __ARM_FEATURE_DOTPROD
#define GROUP 4
#define DOT_LIFTS 1
typedef int32_t sum_t;
OP vi vwiden_sums(vi sums) { return sums; }
OP vf vload_sums(const sum_t *p) { return vfloat(vload_bits(p)); }

/* Both sides must have one sign, so the signed bytes are raised by 128. */
OP vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes) {
    return (vi)vdotq_u32((vu)sums, (vu8)unsigned_bytes, (vu8)signed_bytes ^ 128);
}
#else
#define GROUP 2
typedef int16_t sum_t;
OP vi vwiden_sums(vi sums) { return vpaddlq_s16((int16x8_t)sums); }
OP vf vload_sums(const sum_t *p) { return vcvtq_f32_s32(vmovl_s16(vld1_s16(p))); }
OP vi vdot(vi sums, vi unsigned_bytes, vi signed_bytes) { return vdot_pairs(sums, unsigned_bytes, signed_bytes); }
#endif
