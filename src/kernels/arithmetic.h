/* The direct and zero-skipping kernels are compiled for each precision, as FFNN_BITS. A word of x
 * or of W holds one float, two int16s or four bytes, so an integer layer has the shape of a float
 * one with fewer inputs. This is all that differs. */
#ifndef FFNN_KERNELS_ARITHMETIC_H
#define FFNN_KERNELS_ARITHMETIC_H

#include "kernels/instances.h"

#ifndef FFNN_BITS
#define FFNN_BITS 32
#endif
#define IS_SHORT (FFNN_BITS < 32)

#if FFNN_BITS == 32

#define DENSE(name) KERNEL(name)
#define IS_QUICKER true

/* clang-format off */
INLINE vec splat_input(const float *x) { return vec_splat(*x); }
INLINE vec multiply_add(vec x, vec weights, vec sums) { return vec_fma(x, weights, sums); }
INLINE vec add_sums(vec a, vec b) { return a + b; }
INLINE uint64_t nonzero_bits(vec x) { return vec_nonzero_bits(x); }
/* clang-format on */

#else

#define DENSE(name) SHORT_KERNEL(name, FFNN_BITS)

ffnn_dense_kernel DENSE(direct), DENSE(zero_skipping);
size_t DENSE(zero_skipping_scratch)(const ffnn_dense *layer, size_t rows);
bool DENSE(is_sparse)(const ffnn_operand *x, size_t rows, size_t percent);

/* The words just before a row of x: it stands for (x - offset) * step, and `excess` is what
 * QUAD_WEIGHT_OFFSET adds to each of its sums. */
enum { ROW_STEP = -1, ROW_OFFSET = -2, ROW_EXCESS = -3 };

#ifdef QUAD_WEIGHT_OFFSET
#define IS_QUICKER (FFNN_BITS == 8 || PAIRS_OUTRUN_FLOATS)
#else
#define IS_QUICKER (FFNN_BITS == 16 && PAIRS_OUTRUN_FLOATS)
#define QUAD_WEIGHT_OFFSET 0

/* As two products of int16s, since x86's older product of bytes saturates. */
INLINE vec dot_quads(vec x, vec weights, vec sums)
{
    typedef uint16_t unsigned_pairs __attribute__((vector_size(sizeof(vec))));
    typedef int16_t pairs __attribute__((vector_size(sizeof(vec))));
    sums = dot_pairs((vec)((unsigned_pairs)x & 0xFF),
                     (vec)((pairs)((unsigned_pairs)weights << 8) >> 8), sums);
    return dot_pairs((vec)((unsigned_pairs)x >> 8), (vec)((pairs)weights >> 8), sums);
}
#endif

/* clang-format off */
INLINE vec splat_input(const float *x) { return words_splat(x); }
INLINE vec multiply_add(vec x, vec weights, vec sums) { return FFNN_BITS == 8 ? dot_quads(x, weights, sums) : dot_pairs(x, weights, sums); }
INLINE vec add_sums(vec a, vec b) { return (vec)((uvec)a + (uvec)b); }
INLINE uint64_t nonzero_bits(vec x) { return words_nonzero_bits(x); }
/* clang-format on */

#endif

/* Turn `rows` x `vecs` finished sums into floats. `x` is the start of the first row. */
INLINE void sums_to_floats(const ffnn_dense *layer, size_t column, vec *sums, int rows, int vecs,
                           const float *x, size_t x_stride)
{
#if IS_SHORT
    if (FFNN_BITS == 8 && layer->column_sums) {
        const int32_t *column_sums = layer->column_sums;
        UNROLLED
        for (int i = 0; i < rows * vecs; i++)
            sums[i] =
                (vec)((uvec)sums[i] - (uvec)words_splat(x + i / vecs * x_stride + ROW_OFFSET) *
                                          (uvec)vec_load((const float *)column_sums + column +
                                                         i % vecs * VEC_LANES));
    }
    UNROLLED
    for (int i = 0; i < rows * vecs; i++) {
        const float *row = x + i / vecs * x_stride;
        uvec sum = (uvec)sums[i];
        if (FFNN_BITS == 8 && QUAD_WEIGHT_OFFSET)
            sum -= (uvec)words_splat(row + ROW_EXCESS);
        sums[i] = __builtin_convertvector((ivec)sum, vec) * vec_splat(row[ROW_STEP]);
    }
#else
    (void)layer, (void)column, (void)sums, (void)rows, (void)vecs, (void)x, (void)x_stride;
#endif
}

#endif
