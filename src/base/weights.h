/* One stored matrix, and the packings in which kernels read it. Graphs, plans and models share it
 * by reference, so its address is its identity. */
#ifndef FFNN_BASE_WEIGHTS_H
#define FFNN_BASE_WEIGHTS_H

#include <stdatomic.h>

#include "base/sizes.h"
#include "base/types.h"
#include "ffnn.h"

/* Rows of packed floats, and per-column arrays, are padded with zeros to a multiple of this. */
#define FFNN_MAX_LANES 16
#define FFNN_STRIP_WIDTH ((size_t)64)

/* Ways to hold a layer's W, which is inputs x outputs. None depends on the instruction set. */
typedef enum {
    /* Strips of FFNN_STRIP_WIDTH columns, one after another. Each is a row-major matrix with a
     * padded row for each input, which sgemm reads as it is. Only the last may be narrower. */
    FFNN_IN_STRIPS,
    FFNN_BY_OUTPUT, /* a padded row for each output, where a strip would be mostly padding */
    FFNN_IN_DOUBLE, /* plain, for a float64 matrix */
    /* Each of these is an ffnn_short_weights (base/short_weights.h). */
    FFNN_IN_PAIRS,       /* of int16s */
    FFNN_IN_QUADS,       /* of int8s */
    FFNN_IN_WHOLE_QUADS, /* the same, of weights that are whole, and at most 255 apart */
    FFNN_PACKING_COUNT
} ffnn_packing;

/* Every pointer is a blob. */
typedef struct ffnn_weights {
    size_t rows, columns;
    ffnn_element type;
    const float *floats; /* as stored; a layer's first packing replaces them, except in a table */
    const void *wide;    /* the same in double or int64, for a float64 or integer type */
    double largest;      /* in magnitude, of a float64 matrix */
    bool is_table, is_finite;
    /* By the ffnn_layout in which a layer takes the matrix; NULL until wanted. */
    _Atomic(const void *) packings[2][FFNN_PACKING_COUNT];
    atomic_size_t references;
    /* A stack holds matrices of its size and type, and has no elements of its own. */
    size_t part_count; /* 0 unless it is a stack */
    struct ffnn_weights *parts[];
} ffnn_weights;

/* Retains the blobs; `wide` may be NULL. */
ffnn_status ffnn_weights_create(ffnn_element type, size_t rows, size_t columns, const float *floats,
                                const void *wide, ffnn_weights **weights);
/* Takes over the parts' references, even on failure. There are two or more, and none is a stack. */
ffnn_status ffnn_weights_stack(ffnn_weights *const *parts, size_t count, ffnn_weights **stack);
/* Both accept NULL. */
ffnn_weights *ffnn_weights_retain(ffnn_weights *weights);
void ffnn_weights_release(ffnn_weights *weights);

/* Make the matrix ready for a use, before any other thread can see it. A layer's weights must be
 * finite. */
ffnn_status ffnn_weights_use_in_layer(ffnn_weights *weights, ffnn_layout layout);
ffnn_status ffnn_weights_use_as_table(ffnn_weights *weights);

/* Made on first request, from any thread, and kept as long as `weights`. NULL if memory runs out.
 */
const void *ffnn_weights_packed(ffnn_weights *weights, ffnn_layout layout, ffnn_packing packing);
/* The floats of W in a layer of that layout. FFNN_INPUTS_BY_OUTPUTS gives them as stored. */
void ffnn_weights_unpack(const ffnn_weights *weights, ffnn_layout layout, float *plain);

/* The packing of floats for kernels whose vectors have so many lanes. */
ffnn_packing ffnn_float_packing(size_t inputs, size_t outputs, size_t lanes);

/* These take a plain matrix as a stack of one. */
static inline size_t ffnn_weights_parts(const ffnn_weights *weights)
{
    return ffnn_max(weights->part_count, 1);
}

static inline ffnn_weights *ffnn_weights_part(ffnn_weights *weights, size_t index)
{
    return weights->part_count ? weights->parts[index] : weights;
}

static inline size_t ffnn_weights_inputs(const ffnn_weights *weights, ffnn_layout layout)
{
    return layout == FFNN_INPUTS_BY_OUTPUTS ? weights->rows : weights->columns;
}

static inline size_t ffnn_weights_outputs(const ffnn_weights *weights, ffnn_layout layout)
{
    return layout == FFNN_INPUTS_BY_OUTPUTS ? weights->columns : weights->rows;
}

static inline size_t ffnn_padded(size_t floats)
{
    return (floats + FFNN_MAX_LANES - 1) / FFNN_MAX_LANES * FFNN_MAX_LANES;
}

/* The floats in a row of the strip that starts at `column`. */
static inline size_t ffnn_strip_stride(size_t outputs, size_t column)
{
    return ffnn_min(ffnn_padded(outputs - column), FFNN_STRIP_WIDTH);
}

#endif
