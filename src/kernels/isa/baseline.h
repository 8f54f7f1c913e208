/* Compiler vectors, for any CPU; SSE2 on x86-64. See vec.h.
 * FFNN_PORTABLE_16_LANES gives it AVX-512's lanes and blocking, to test that logic anywhere. */
#include <math.h>
#if defined(__SSE2__) && !defined(FFNN_PORTABLE_16_LANES)
#include <emmintrin.h>
#define USES_SSE2
#endif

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

INLINE uint64_t bits_of(mask is_set)
{
#ifdef USES_SSE2
    return (unsigned)_mm_movemask_ps((__m128)is_set);
#else
    uint32_t bits = 0;
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        bits |= (uint32_t)is_set[i] & (1U << i);
    return bits;
#endif
}

INLINE uint64_t vec_nonzero_bits(vec v)
{
    return bits_of(v != 0.0f);
}

INLINE vec vec_swap(vec v, int distance)
{
    /* Written lane by lane, a vec draws a false "may be used uninitialized" from GCC 14. */
    float lanes[VEC_LANES];
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        lanes[i] = v[i ^ (size_t)distance];
    vec swapped;
    memcpy(&swapped, lanes, sizeof swapped);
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

#ifdef USES_SSE2
INLINE vec vec_load_first(const float *from, size_t n)
{
    if (n == VEC_LANES)
        return _mm_loadu_ps(from);
    const __m128 pair = n & 2 ? (__m128)_mm_loadu_si64(from) : _mm_setzero_ps();
    if (!(n & 1))
        return pair;
    const __m128 last = (__m128)_mm_loadu_si32(from + n - 1);
    return n & 2 ? _mm_movelh_ps(pair, last) : last;
}

INLINE void vec_store_first(float *to, vec v, size_t n)
{
    if (n & 4)
        _mm_storeu_ps(to, v);
    if (n & 2) {
        _mm_storeu_si64(to, (__m128i)v);
        v = _mm_movehl_ps(v, v);
    }
    if (n & 1)
        _mm_storeu_si32(to + n - 1, (__m128i)v);
}
#else
#include "kernels/isa/lane_by_lane.h"
#endif

/* ---- Words ---- */

INLINE vec words_splat(const float *word)
{
    int32_t bits = 0;
    memcpy(&bits, word, sizeof bits);
    return (vec)(bits + (mask){0});
}

INLINE uint64_t words_nonzero_bits(vec v)
{
    return bits_of((mask)v != 0);
}

#ifdef USES_SSE2
#define PAIRS_OUTRUN_FLOATS true

/* clang-format off */
INLINE vec words_of_pairs(const vec *v) { return (vec)_mm_packs_epi32(_mm_cvtps_epi32(v[0]), _mm_cvtps_epi32(v[1])); }
INLINE vec words_of_quads(const vec *v) { return (vec)_mm_packus_epi16((__m128i)words_of_pairs(v), (__m128i)words_of_pairs(v + 2)); }
INLINE vec dot_pairs(vec x, vec weights, vec sums) { return (vec)_mm_add_epi32((__m128i)sums, _mm_madd_epi16((__m128i)x, (__m128i)weights)); }
/* clang-format on */
#else
#define PAIRS_OUTRUN_FLOATS false

INLINE vec words_of_pairs(const vec *v)
{
    int16_t pairs __attribute__((vector_size(sizeof(vec)))) = {0};
    for (size_t i = 0; i < 2 * VEC_LANES; i++)
        pairs[i] = (int16_t)rintf(v[i / VEC_LANES][i % VEC_LANES]);
    return (vec)pairs;
}

INLINE vec words_of_quads(const vec *v)
{
    uint8_t quads __attribute__((vector_size(sizeof(vec)))) = {0};
    for (size_t i = 0; i < 4 * VEC_LANES; i++)
        quads[i] = (uint8_t)fminf(fmaxf(rintf(v[i / VEC_LANES][i % VEC_LANES]), 0), UINT8_MAX);
    return (vec)quads;
}

INLINE vec dot_pairs(vec x, vec weights, vec sums)
{
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    const mask low = ((mask)((bits)x << 16) >> 16) * ((mask)((bits)weights << 16) >> 16);
    return (vec)((mask)sums + low + ((mask)x >> 16) * ((mask)weights >> 16));
}
#endif
