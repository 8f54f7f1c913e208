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
#include "kernels/dense.h"

/* Keys, hashed, each with its position or an encoder's value. An empty slot holds the result for an
 * unknown key. */
typedef struct {
    uint64_t key;
    float result;
    bool is_used;
} ffnn_key_entry;

/* Whole keys that lie close together, as the codes of texts do, need no hashing. Then `results`
 * has an entry for each of the `span` numbers from `first` on, and a last one for any other. */
typedef struct {
    const float *results;
    int64_t first;
    size_t span;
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

/* A dense layer whose groups are so small that several share a vector, a `bundle` of them. For each
 * bundle and input, `weights` has one vector: the weights of the bundle's outputs. */
typedef struct {
    size_t inputs, outputs, bundle;
    const float *weights;
    const uint32_t *sources; /* for each lane, where its group's inputs start within the bundle */
    ffnn_epilogue epilogue;  /* over the whole row */
} ffnn_tiny_groups;

/* ---- One instruction set's kernels ---- */

/* Those for one holding. */
typedef struct {
    ffnn_kernel *const *unary, *const *binary, *const *reduce, *const *normalize;
    ffnn_kernel *choose, *pick, *embed, *product;
} ffnn_operations;

typedef struct {
    const char *name;
    size_t lanes;
    ffnn_dense_kernels dense;

    const ffnn_operations *on[FFNN_HOLDING_COUNT];
    ffnn_kernel *const (*convert)[FFNN_HOLDING_COUNT]; /* by holding: from, then to */
    ffnn_kernel *const *find;                          /* by holding */
    /* For floats. A fold reduces whole runs of columns, element by element and in order; there is
     * none for a position. */
    ffnn_kernel *const *fold, *pick_runs, *transpose, *tiny_groups;
    ffnn_kernel *const *chain, *const *normalize_chain; /* by function; see graph/chain_rule.c */
    ffnn_kernel *one_hot, *follow_largest, *follow_threshold;
    void (*preprocess)(const ffnn_tile *tile, const ffnn_input *input,
                       const ffnn_preprocessing *steps);
    /* Whether the bits of any number, but for its sign, make `limit` or more. */
    bool (*floats_reach)(const float *numbers, size_t count, uint32_t limit);
    bool (*doubles_reach)(const double *numbers, size_t count, uint64_t limit);
} ffnn_kernels;

/* The best set that the CPU has and FFNN_ISA allows; NULL if FFNN_ISA names no set. */
const ffnn_kernels *ffnn_choose_kernels(void);

#endif
