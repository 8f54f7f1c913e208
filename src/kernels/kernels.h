/* The kernels: arithmetic on tiles of rows. They know neither graphs nor handles, allocate
 * nothing, and stay inside the rows they are given. Those that approximate a function expect
 * denormals to be flushed. */
#ifndef FFNN_KERNELS_KERNELS_H
#define FFNN_KERNELS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/functions.h"
#include "base/hash.h"
#include "base/types.h"

/* Per-column arrays are padded to this many floats, so that kernels may load whole vectors. */
#define FFNN_MAX_LANES 16
#define FFNN_MAX_PANEL_WIDTH 128

/* (x + shift) * scale + bias, column by column. Any may be NULL, but a scale comes with a bias. */
typedef struct {
    const float *shift, *scale, *bias;
} ffnn_affine;

/* ---- Everything but dense layers ---- */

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
    ffnn_operand in[3];
    float *out;
    size_t out_stride;
} ffnn_tile;

/* What stays the same from tile to tile; the fields are those of the graph's node. */
typedef struct {
    float alpha, beta;  /* a comparison of floats gives `alpha` for a NaN */
    ffnn_affine affine; /* before a unary function or a softmax; after another normalisation */
    const void *table;  /* embedding rows, one-hot categories, weights, or an ffnn_key_table */
    size_t table_rows;
    const uint32_t *columns;
    ffnn_element type, operand_type;
    bool unknown_is_nan; /* in a conversion: so is an integer that no float equals */
} ffnn_parameters;

typedef void ffnn_kernel(const ffnn_tile *tile, const ffnn_parameters *parameters);

/* Keys, hashed. An empty slot holds the position that stands for "not found". */
typedef struct {
    uint64_t key;
    float position;
    bool is_used;
} ffnn_key_entry;

typedef struct {
    const ffnn_key_entry *slots;
    size_t mask;
    uint64_t seed;
    float if_nan;
} ffnn_key_table;

/* The key's slot, or the empty one where it belongs. A table is never full. */
static inline size_t ffnn_key_slot(const ffnn_key_table *table, uint64_t key)
{
    size_t slot = ffnn_mix(key ^ table->seed) & table->mask;
    while (table->slots[slot].is_used && table->slots[slot].key != key)
        slot = (slot + 1) & table->mask;
    return slot;
}

/* The same for 0 and -0. */
static inline uint64_t ffnn_real_key(double x)
{
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return bits << 1 ? bits : 0;
}

/* Reading columns. For a real, in double: column j is x = input[source[j]], then fill[j] if x is
 * NaN, else (x * scale[j] + shift[j]) * rescale[j] + bias[j]. An integer is only checked. */
typedef struct {
    size_t start;           /* without `source`, column j is input[start + j] */
    const uint32_t *source; /* may be NULL */
    const double *scale, *shift, *rescale, *bias; /* all NULL, or none */
    const double *fill;                           /* may be NULL */
    ffnn_element type;    /* an integer's own; otherwise float32 or float64, as it is held */
    ffnn_holding holding; /* of the result; an integer in a float is saturated */
} ffnn_preprocessing;

typedef struct {
    const void *data;
    size_t stride;
    ffnn_element type; /* float32, float64 or int64 */
    /* NULL or, beside doubles, a matrix with the same stride. It has the exact value wherever an
     * integer column holds a finite double of magnitude 2^53 or more. */
    const int64_t *integers;
} ffnn_input;

/* ---- Dense layers ---- */

typedef struct {
    size_t inputs, outputs;
    size_t room; /* floats that may be written in a row: `outputs`, or that with padding */
    const float *packed;
    const float *scale, *bias; /* applied to x W; `scale` may be NULL, or both */
    bool relu;
} ffnn_dense;

/* Where a model's weights are likely to be found, going by their size. */
typedef enum { FFNN_NEAR, FFNN_FAR /* in the last-level cache */, FFNN_IN_MEMORY } ffnn_distance;

typedef struct {
    const ffnn_dense *layer;
    size_t rows;
    const float *x;
    size_t x_stride;
    float *out;
    size_t out_stride;
    size_t first_column, end_column; /* whole panels, but for the layer's last */
    bool in_order;                   /* each sum runs in input order, whatever `rows` is */
    ffnn_distance weights_are;
    void *scratch; /* ffnn_zero_skipping_scratch() bytes, aligned */
} ffnn_dense_job;

typedef void ffnn_dense_kernel(const ffnn_dense_job *job);
typedef void ffnn_row_kernel(const ffnn_dense *layer, const float *x, float *out, size_t room);

/* ---- One instruction set's kernels ---- */

/* Those for one holding. */
typedef struct {
    ffnn_kernel *const *unary, *const *binary, *const *reduce, *const *normalize;
    ffnn_kernel *choose, *pick, *embed;
} ffnn_operations;

typedef struct {
    const char *name;
    size_t lanes;
    size_t panel_width;
    size_t accumulators; /* vectors that a dense kernel keeps in registers */

    const ffnn_operations *on[FFNN_HOLDING_COUNT];
    ffnn_kernel *const (*convert)[FFNN_HOLDING_COUNT]; /* by holding: from, then to */
    ffnn_kernel *const *find;                          /* by holding */
    ffnn_kernel *one_hot, *follow_largest, *follow_threshold;
    ffnn_kernel *dense_in_double; /* on weights that are inputs x outputs */
    void (*preprocess)(const ffnn_tile *tile, const ffnn_input *input,
                       const ffnn_preprocessing *steps);

    ffnn_dense_kernel *direct;        /* on panels */
    ffnn_dense_kernel *zero_skipping; /* on panels */
    ffnn_row_kernel *const *lone_row; /* on one panel, by its vectors less one */
    /* On one narrow panel, for at least `lanes` rows. */
    void (*across_rows)(const ffnn_dense_job *job, bool with_softmax);
    ffnn_dense_kernel *dot; /* on a layer that ffnn_packs_for_dot() */
    /* Whether fewer than `percent` in a hundred of a sample of x are non-zero. */
    bool (*is_sparse)(const ffnn_operand *x, size_t rows, size_t percent);
} ffnn_kernels;

/* The best set that the CPU has and FFNN_ISA allows; NULL if FFNN_ISA names no set. */
const ffnn_kernels *ffnn_choose_kernels(void);

/* ---- Packed weights (pack.c) ----
 * W is cut into panels of `panel_width` columns, the last one only as many vectors wide as it
 * needs. A panel holds one padded row for each input. A layer with so few outputs that a panel
 * would be mostly padding is stored as one padded row for each output instead, for dot products. */

bool ffnn_packs_for_dot(const ffnn_kernels *kernels, size_t inputs, size_t outputs);
size_t ffnn_packed_floats(const ffnn_kernels *kernels, size_t inputs, size_t outputs);
void ffnn_pack(const ffnn_kernels *kernels, const float *weights, size_t inputs, size_t outputs,
               bool outputs_by_inputs, float *packed);

/* The layers and instruction sets that `across_rows` is compiled for. */
#define FFNN_MIN_HEAD_OUTPUTS 2
#define FFNN_MAX_HEAD_OUTPUTS 12
#define FFNN_MIN_HEAD_LANES 8

/* The direct route keeps a sum of up to this many inputs in registers throughout. */
#define FFNN_SHORTEST_SECTION 256

/* Zero-skipping takes this many rows at a time, and marks this many inputs in a word. */
#define FFNN_SKIPPING_ROWS 128
#define FFNN_WORD_BITS 64

size_t ffnn_zero_skipping_scratch(const ffnn_kernels *kernels, size_t rows, size_t inputs);

#endif
