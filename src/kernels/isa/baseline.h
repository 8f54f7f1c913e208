/* Compiler vectors, for any CPU; SSE2 on x86-64. See vec.h.
 * FFNN_PORTABLE_16_LANES gives it AVX-512's lanes and blocking, to test that logic anywhere. */
#include <math.h>

#define KERNEL(name) ffnn_##name##_baseline
#define ISA_NAME "baseline"
#define PANEL_VECS 8
#ifdef FFNN_PORTABLE_16_LANES
#define VEC_LANES ((size_t)16)
#define ACCUMULATORS 24
#define SLICE_VECS 4
#else
#define VEC_LANES ((size_t)4)
#define ACCUMULATORS 10
#define SLICE_VECS 2
#endif

typedef float vec __attribute__((vector_size(4 * VEC_LANES)));
typedef double dvec __attribute__((vector_size(4 * VEC_LANES)));
typedef int32_t mask __attribute__((vector_size(4 * VEC_LANES)));

/* clang-format off */
INLINE vec vec_splat(float x) { return x - (vec){0}; }
INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
INLINE mask vec_less(vec a, vec b) { return a < b; }
INLINE mask vec_less_equal(vec a, vec b) { return a <= b; }
INLINE mask vec_equal(vec a, vec b) { return a == b; }
INLINE vec vec_select(mask m, vec yes, vec no) { return (vec)((m & (mask)yes) | (~m & (mask)no)); }
INLINE vec vec_min(vec a, vec b) { return vec_select(a < b, a, b); }
INLINE vec vec_max(vec a, vec b) { return vec_select(a > b, a, b); }
/* clang-format on */

INLINE vec vec_sqrt(vec v)
{
    for (size_t i = 0; i < VEC_LANES; i++)
        v[i] = sqrtf(v[i]);
    return v;
}

/* Adding 2^23 rounds away the fraction; larger numbers have none. */
INLINE vec vec_round(vec v)
{
    const mask sign = (mask)v & INT32_MIN;
    const vec size = (vec)((mask)v ^ sign);
    return vec_select(size < 0x1p23f, (vec)((mask)(size + 0x1p23f - 0x1p23f) | sign), v);
}

INLINE uint64_t vec_nonzero_bits(vec v)
{
    const mask is_set = v != 0.0f;
    uint32_t bits = 0;
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        bits |= (uint32_t)is_set[i] & (1U << i);
    return bits;
}

INLINE vec vec_swap(vec v, int distance)
{
    vec swapped = v;
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        swapped[i] = v[i ^ (size_t)distance];
    return swapped;
}

INLINE dvec vec_widen(vec v, size_t half)
{
    dvec wide = {0};
    UNROLLED
    for (size_t i = 0; i < VEC_LANES / 2; i++)
        wide[i] = v[half * VEC_LANES / 2 + i];
    return wide;
}

INLINE vec vec_narrow(dvec low, dvec high)
{
    vec v = {0};
    UNROLLED
    for (size_t i = 0; i < VEC_LANES / 2; i++) {
        v[i] = (float)low[i];
        v[VEC_LANES / 2 + i] = (float)high[i];
    }
    /* Through memory, or GCC 12 drops the rounding when the result is widened again. */
    const volatile vec rounded = v;
    return rounded;
}

#include "kernels/isa/lane_by_lane.h"
