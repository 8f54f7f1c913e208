/* The vocabulary in which every kernel is written. Kernel files are compiled once per instruction
 * set, with FFNN_ISA_HEADER naming a header in isa/. That header supplies:
 *
 *   KERNEL(name)      the name with the library's prefix and the set's suffix
 *   VEC_LANES         floats in a `vec`, on which + - * / work
 *   ACCUMULATORS      vectors that a dense kernel may keep in registers
 *   PANEL_VECS        vectors of one row's sums that stay in registers together
 *   SLICE_VECS        vectors across a register block of many rows
 *   vec_fma           a * b + c, fused where the set can
 *   vec_min, vec_max  a NaN in the second operand passes through; one in the first may not
 *   vec_less, vec_less_equal, vec_equal, vec_select   masks; a NaN compares false
 *   vec_nonzero_bits  bit i is set unless lane i equals zero
 *   vec_swap          exchange lanes that are `distance` apart
 *   vec_load_first, vec_store_first   touch 1 to VEC_LANES floats; other lanes load as zero
 *   vec_widen, vec_narrow   the low or high half as a `dvec` of doubles; and two halves back
 *   vec_splat, vec_sqrt, vec_round
 *
 * For short arithmetic, a lane's 32 bits are a word: an int32, two int16s or four bytes.
 *   words_splat, words_nonzero_bits   as for floats
 *   words_of_pairs, words_of_quads    round 2 or 4 vectors of floats to int16s or to unsigned bytes
 *   dot_pairs         add the products of two words' int16s to an int32
 *   dot_quads         the same for unsigned bytes and signed ones, if the set has
 * QUAD_WEIGHT_OFFSET: what the instruction adds to each signed byte PAIRS_OUTRUN_FLOATS   whether
 * dot_pairs does more in a cycle than two vec_fma
 */
#ifndef FFNN_KERNELS_VEC_H
#define FFNN_KERNELS_VEC_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Some test builds define FFNN_NO_UNROLLING, as they would take minutes to compile otherwise. */
#if defined(FFNN_NO_UNROLLING)
#define INLINE static inline __attribute__((unused))
#define UNROLLED
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 32")
#endif

#include FFNN_ISA_HEADER

#define PANEL_WIDTH (PANEL_VECS * VEC_LANES)

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t uvec __attribute__((vector_size(sizeof(vec))));
typedef vec unaligned_vec __attribute__((aligned(4), may_alias));

INLINE vec vec_zero(void)
{
    return vec_splat(0.0f);
}

INLINE vec vec_load(const float *from)
{
    return *(const unaligned_vec *)from;
}

INLINE void vec_store(float *to, vec v)
{
    *(unaligned_vec *)to = v;
}

/* The next vector of a row that has `left` floats to go. A whole vector and a tail run the same
 * code, so their bits match. */
INLINE vec vec_load_up_to(const float *from, size_t left)
{
    return left >= VEC_LANES ? vec_load(from) : vec_load_first(from, left);
}

INLINE void vec_store_up_to(float *to, vec v, size_t left)
{
    if (left >= VEC_LANES)
        vec_store(to, v);
    else
        vec_store_first(to, v, left);
}

#define DVEC_LANES (VEC_LANES / 2)

/* A double is as wide as two floats, so their loads and stores serve. */
INLINE dvec dvec_load_up_to(const double *from, size_t left)
{
    return (dvec)vec_load_up_to((const float *)from, 2 * left);
}

INLINE void dvec_store_up_to(double *to, dvec v, size_t left)
{
    vec_store_up_to((float *)to, (vec)v, 2 * left);
}

static const float lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

INLINE vec lane_numbers(void)
{
    return vec_load(lane_indices);
}

/* `v` in the first `n` lanes, `filler` in the rest; n <= VEC_LANES. */
INLINE vec vec_pad(vec v, size_t n, float filler)
{
    return vec_select(vec_less(lane_numbers(), vec_splat(lane_indices[n])), v, vec_splat(filler));
}

/* Run `body`, an inline function, on each vector of a row: body(column, floats left, ...).
 * Whole vectors pass a constant, so their tail handling compiles away. */
#define EACH_VECTOR(width, body, ...)                                                              \
    do {                                                                                           \
        size_t column_ = 0;                                                                        \
        for (; (width)-column_ >= VEC_LANES; column_ += VEC_LANES)                                 \
            body(column_, VEC_LANES, __VA_ARGS__);                                                 \
        if (column_ < (width))                                                                     \
            body(column_, (width) % VEC_LANES, __VA_ARGS__);                                       \
    } while (0)

INLINE vec vec_add(vec a, vec b)
{
    return a + b;
}

/* Combine all lanes; every lane holds the result. */
INLINE vec vec_fold(vec v, vec (*combine)(vec, vec))
{
    UNROLLED
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2)
        v = combine(v, vec_swap(v, distance));
    return v;
}

INLINE vec vec_abs(vec v)
{
    return (vec)((uvec)v & 0x7FFFFFFFU);
}

/* `magnitude`, which is not negative, with the sign of `sign`. */
INLINE vec vec_with_sign(vec magnitude, vec sign)
{
    return (vec)((uvec)magnitude | ((uvec)sign & 0x80000000U));
}

/* a * b, but 0 where either is, whatever the other. */
INLINE vec vec_mul_or_zero(vec a, vec b)
{
    const vec zero = vec_zero();
    return vec_select(vec_equal(a, zero), zero, vec_select(vec_equal(b, zero), zero, a * b));
}

/* `result`, except where `x` is NaN. */
INLINE vec vec_keep_nan(vec x, vec result)
{
    return vec_select(vec_equal(x, x), result, x);
}

#endif
