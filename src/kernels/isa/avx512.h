/* AVX-512 (F, VL, BW, DQ): 32 registers of 16 floats. See vec.h. */
#include <immintrin.h>

#define KERNEL(name) ffnn_##name##_avx512
#define ISA_NAME "avx512"
#define VEC_LANES ((size_t)16)
#define ACCUMULATORS 24
#define PANEL_VECS 8
#define SLICE_VECS 4

typedef float vec __attribute__((vector_size(64)));
typedef double dvec __attribute__((vector_size(64)));
typedef __mmask16 mask;

/* clang-format off */
INLINE vec vec_splat(float x) { return _mm512_set1_ps(x); }
INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec vec_sqrt(vec v) { return _mm512_sqrt_ps(v); }
INLINE vec vec_round(vec v) { return _mm512_roundscale_ps(v, _MM_FROUND_NO_EXC); }
INLINE mask vec_less(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE mask vec_less_equal(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
INLINE mask vec_equal(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
INLINE vec vec_select(mask m, vec yes, vec no) { return _mm512_mask_blend_ps(m, no, yes); }
INLINE mask first_lanes(size_t n) { return (mask)((1U << n) - 1); }
/* clang-format on */

INLINE uint64_t vec_nonzero_bits(vec v)
{
    return _mm512_cmp_ps_mask(v, _mm512_setzero_ps(), _CMP_NEQ_UQ);
}

INLINE vec vec_swap(vec v, int distance)
{
    switch (distance) {
    case 8:
        return _mm512_shuffle_f32x4(v, v, 0x4E);
    case 4:
        return _mm512_shuffle_f32x4(v, v, 0xB1);
    case 2:
        return _mm512_permute_ps(v, 0x4E);
    default:
        return _mm512_permute_ps(v, 0xB1);
    }
}

INLINE vec vec_load_first(const float *from, size_t n)
{
    return _mm512_maskz_loadu_ps(first_lanes(n), from);
}

INLINE void vec_store_first(float *to, vec v, size_t n)
{
    _mm512_mask_storeu_ps(to, first_lanes(n), v);
}

INLINE dvec vec_widen(vec v, size_t half)
{
    return _mm512_cvtps_pd(half ? _mm512_extractf32x8_ps(v, 1) : _mm512_castps512_ps256(v));
}

INLINE vec vec_narrow(dvec low, dvec high)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

/* ---- Words ---- */

#define PAIRS_OUTRUN_FLOATS true

/* clang-format off */
INLINE vec words_splat(const float *word) { return vec_splat(*word); }
INLINE uint64_t words_nonzero_bits(vec v) { return _mm512_test_epi32_mask((__m512i)v, (__m512i)v); }
INLINE __m512i pack_lanes(vec a, vec b) { return _mm512_packs_epi32(_mm512_cvtps_epi32(a), _mm512_cvtps_epi32(b)); }
/* clang-format on */

INLINE vec words_of_pairs(const vec *v)
{
    return (vec)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                         pack_lanes(v[0], v[1]));
}

INLINE vec words_of_quads(const vec *v)
{
    return (vec)_mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
        _mm512_packus_epi16(pack_lanes(v[0], v[1]), pack_lanes(v[2], v[3])));
}

#define X86_REGISTER "v"
#define X86_ENCODING ""
#include "kernels/isa/x86_dots.h"
