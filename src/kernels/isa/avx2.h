/* AVX2 with FMA: 16 registers of 8 floats. See vec.h. */
#include <immintrin.h>

#define KERNEL(name) ffnn_##name##_avx2
#define ISA_NAME "avx2"
#define VEC_LANES ((size_t)8)
#define ACCUMULATORS 12
#define PANEL_VECS 8
#define SLICE_VECS 2

typedef float vec __attribute__((vector_size(32)));
typedef double dvec __attribute__((vector_size(32)));
typedef __m256 mask;

/* clang-format off */
INLINE vec vec_splat(float x) { return _mm256_set1_ps(x); }
INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec vec_min(vec a, vec b) { return _mm256_min_ps(a, b); }
INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec vec_sqrt(vec v) { return _mm256_sqrt_ps(v); }
INLINE vec vec_round(vec v) { return _mm256_round_ps(v, _MM_FROUND_NO_EXC); }
INLINE mask vec_less(vec a, vec b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
INLINE mask vec_less_equal(vec a, vec b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
INLINE mask vec_equal(vec a, vec b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
INLINE vec vec_select(mask m, vec yes, vec no) { return _mm256_blendv_ps(no, yes, m); }
/* clang-format on */

INLINE uint64_t vec_nonzero_bits(vec v)
{
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(v, _mm256_setzero_ps(), _CMP_NEQ_UQ));
}

INLINE vec vec_swap(vec v, int distance)
{
    switch (distance) {
    case 4:
        return _mm256_permute2f128_ps(v, v, 1);
    case 2:
        return _mm256_permute_ps(v, 0x4E);
    default:
        return _mm256_permute_ps(v, 0xB1);
    }
}

INLINE vec vec_load_first(const float *from, size_t n)
{
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), lanes));
}

/* In pieces, as the masked store takes tens of cycles on AMD. */
INLINE void vec_store_first(float *to, vec v, size_t n)
{
    __m128 part = _mm256_castps256_ps128(v);
    if (n & 8)
        _mm256_storeu_ps(to, v);
    if (n & 4) {
        _mm_storeu_ps(to, part);
        part = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (n & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(part));
        part = _mm_movehl_ps(part, part);
        to += 2;
    }
    if (n & 1)
        _mm_store_ss(to, part);
}

INLINE dvec vec_widen(vec v, size_t half)
{
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(v, 1) : _mm256_castps256_ps128(v));
}

INLINE vec vec_narrow(dvec low, dvec high)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

/* ---- Words ---- */

#define PAIRS_OUTRUN_FLOATS true

/* clang-format off */
INLINE vec words_splat(const float *word) { return vec_splat(*word); }
INLINE __m256i pack_lanes(vec a, vec b) { return _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)); }
INLINE vec words_of_pairs(const vec *v) { return (vec)_mm256_permute4x64_epi64(pack_lanes(v[0], v[1]), 0xD8); }
/* clang-format on */

INLINE uint64_t words_nonzero_bits(vec v)
{
    const __m256i is_zero = _mm256_cmpeq_epi32((__m256i)v, _mm256_setzero_si256());
    return (unsigned)_mm256_movemask_ps((__m256)is_zero) ^ 0xFFU;
}

INLINE vec words_of_quads(const vec *v)
{
    return (vec)_mm256_permutevar8x32_epi32(
        _mm256_packus_epi16(pack_lanes(v[0], v[1]), pack_lanes(v[2], v[3])),
        _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

#define X86_REGISTER "x"
#define X86_ENCODING "%{vex%} "
#include "kernels/isa/x86_dots.h"
