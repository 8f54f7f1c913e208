/* AArch64 NEON: 32 registers of 4 floats. See vec.h. */
#include <arm_neon.h>

#define KERNEL(name) ffnn_##name##_neon
#define ISA_NAME "neon"
#define VEC_LANES ((size_t)4)
#define ACCUMULATORS 24
#define PANEL_VECS 16
#define SLICE_VECS 4

typedef float32x4_t vec;
typedef float64x2_t dvec;
typedef uint32x4_t mask;

/* clang-format off */
INLINE vec vec_splat(float x) { return vdupq_n_f32(x); }
INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec vec_min(vec a, vec b) { return vminq_f32(a, b); }
INLINE vec vec_max(vec a, vec b) { return vmaxq_f32(a, b); }
INLINE vec vec_sqrt(vec v) { return vsqrtq_f32(v); }
INLINE vec vec_round(vec v) { return vrndnq_f32(v); }
INLINE mask vec_less(vec a, vec b) { return vcltq_f32(a, b); }
INLINE mask vec_less_equal(vec a, vec b) { return vcleq_f32(a, b); }
INLINE mask vec_equal(vec a, vec b) { return vceqq_f32(a, b); }
INLINE vec vec_select(mask m, vec yes, vec no) { return vbslq_f32(m, yes, no); }
/* clang-format on */

INLINE uint64_t vec_nonzero_bits(vec v)
{
    const uint32x4_t bits = {1, 2, 4, 8};
    return vaddvq_u32(vbicq_u32(bits, vceqzq_f32(v)));
}

INLINE vec vec_swap(vec v, int distance)
{
    return distance == 2 ? vextq_f32(v, v, 2) : vrev64q_f32(v);
}

INLINE dvec vec_widen(vec v, size_t half)
{
    return half ? vcvt_high_f64_f32(v) : vcvt_f64_f32(vget_low_f32(v));
}

INLINE vec vec_narrow(dvec low, dvec high)
{
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}

#include "kernels/isa/lane_by_lane.h"

/* ---- Words ---- */

#define PAIRS_OUTRUN_FLOATS false

/* clang-format off */
INLINE vec words_splat(const float *word) { return vld1q_dup_f32(word); }
INLINE int16x8_t pack_lanes(vec a, vec b) { return vmovn_high_s32(vmovn_s32(vcvtnq_s32_f32(a)), vcvtnq_s32_f32(b)); }
INLINE vec words_of_pairs(const vec *v) { return (vec)pack_lanes(v[0], v[1]); }
INLINE vec words_of_quads(const vec *v) { return (vec)vqmovun_high_s16(vqmovun_s16(pack_lanes(v[0], v[1])), pack_lanes(v[2], v[3])); }
/* clang-format on */

INLINE uint64_t words_nonzero_bits(vec v)
{
    const uint32x4_t bits = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(bits, vtstq_u32((uint32x4_t)v, (uint32x4_t)v)));
}

/* The compiler shares the narrowing among a block's rows and columns. */
INLINE vec dot_pairs(vec x, vec weights, vec sums)
{
    const int32x4_t a = (int32x4_t)x, b = (int32x4_t)weights;
    return (vec)vmlal_s16(vmlal_s16((int32x4_t)sums, vmovn_s32(a), vmovn_s32(b)),
                          vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
}

#ifdef FFNN_WITH_DOTS
/* Both operands must be unsigned, or both signed. Keeping x as it is keeps its zeros. */
#define QUAD_WEIGHT_OFFSET 128

INLINE vec dot_quads(vec x, vec weights, vec sums)
{
    return (vec)vdotq_u32((uint32x4_t)sums, (uint8x16_t)x,
                          veorq_u8((uint8x16_t)weights, vdupq_n_u8(QUAD_WEIGHT_OFFSET)));
}
#endif
