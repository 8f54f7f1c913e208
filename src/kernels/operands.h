/* Where a kernel works, and with which parameters. */
#ifndef FFNN_KERNELS_OPERANDS_H
#define FFNN_KERNELS_OPERANDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/types.h"

#define FFNN_MAX_OPERANDS 3

/* (x + shift) * scale + bias, column by column. Any may be NULL, but a scale comes with a bias. */
typedef struct {
    const float *shift, *scale, *bias;
} ffnn_affine;

/* Doubles and integers lie in the same buffers, so a stride counts floats. A width counts elements.
 */
typedef struct {
    const float *data;
    size_t stride; /* 0 for a constant row */
    size_t width;
} ffnn_operand;

/* Where a kernel works. Element-wise and normalising kernels may write over an operand. */
typedef struct {
    size_t rows, width;
    ffnn_operand in[FFNN_MAX_OPERANDS];
    float *out;
    size_t out_stride;
} ffnn_tile;

/* The next `width` columns of a pick. They are those from `start` on, in order; or, unless `window`
 * is 0, any of that many from `start` on, and both counts fit a vector. */
typedef struct {
    uint32_t start, width, window;
} ffnn_column_run;

/* What stays the same from tile to tile; the fields are those of the graph's node. */
typedef struct {
    float alpha, beta;  /* a comparison of floats gives `alpha` for a NaN */
    ffnn_affine affine; /* before a unary function or a softmax; after another normalisation */
    const void *table;  /* embedding rows, one-hot categories, runs, or an ffnn_key_table */
    size_t table_rows;
    const uint32_t *columns;
    uint32_t terms; /* in each sum of a product, or each result of a fold; a transposition's rows */
    uint32_t spacing; /* between those terms or rows, in floats */
    ffnn_element type, operand_type;
    bool resumes; /* a fold: earlier terms are in the result already. It divides by `alpha`. */
    bool unmatched_is_nan; /* in a conversion: so is an integer that no float equals */
} ffnn_parameters;

typedef void ffnn_kernel(const ffnn_tile *tile, const ffnn_parameters *parameters);

#endif
