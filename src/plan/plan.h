/* A plan is a graph made ready to run: fused steps, packed weights and assigned buffers.
 * It is immutable, and counts references. */
#ifndef FFNN_PLAN_PLAN_H
#define FFNN_PLAN_PLAN_H

#include "base/vocabulary.h"
#include "graph/graph.h"
#include "kernels/kernels.h"

typedef enum {
    FFNN_IN_SCRATCH,
    FFNN_IN_INPUT,
    FFNN_IN_OUTPUT,
    FFNN_IN_CONSTANT,
    FFNN_SPACE_COUNT
} ffnn_space;

/* Where a tile of a value lives. The input and output take their strides from the call. */
typedef struct {
    ffnn_space space;
    uint32_t width;
    size_t offset, stride;
    const float *constant;
} ffnn_view;

typedef struct {
    ffnn_dense packed;
    const float *weights; /* the graph's own, for sgemm */
    ffnn_layout layout;
    bool is_dot, has_softmax;
    /* Zeros are skipped below this share of non-zeros, in percent: for one row, for rows that
     * may share loads, and for rows that must keep their order. */
    uint8_t skip_one_below, skip_many_below, skip_in_order_below;
    ffnn_row_kernel *lone_row;
    size_t most_lone_rows; /* up to this many rows go through `lone_row`; 0 for a large layer */
    size_t across_rows;    /* from this many, the direct route gives each row a lane */
    size_t sgemm_rows;     /* from this many, a dense tile goes to sgemm */
    uint32_t layer;        /* its index among the model's layers */
} ffnn_dense_step;

typedef enum {
    FFNN_STEP_KERNEL,
    FFNN_STEP_DENSE,
    FFNN_STEP_DENSE_IN_DOUBLE, /* has `dense.layer` and `dense.sgemm_rows`, for dgemm */
    FFNN_STEP_PREPROCESS       /* of the input, or else of its one operand */
} ffnn_step_kind;

typedef struct {
    ffnn_step_kind kind;
    uint32_t operand_count;
    ffnn_view in[3], out;
    /* In a dense step these are the pass after sgemm: scale, bias and activation. */
    ffnn_kernel *kernel;
    ffnn_parameters parameters;
    union {
        ffnn_dense_step dense;
        ffnn_preprocessing preprocessing;
    };
    /* Dense: whether `kernel` is needed after a shortcut too, and its parameters then. */
    bool activates_later;
    ffnn_parameters activation;
    char name[40];
} ffnn_step;

/* z = x W, then a chain of constant arithmetic; a = activation(z). */
typedef struct {
    ffnn_value x, product, z, a;
    const char *activation;
} ffnn_layer;

typedef struct {
    char key[48]; /* the graph's matrix, shape and layout */
    const float *packed;
} ffnn_packed_matrix;

typedef struct {
    const ffnn_vocabulary *vocabulary; /* of text; may be NULL */
    uint8_t kind;                      /* an ffnn_column_kind */
    bool is_imputed;
} ffnn_column;

typedef struct ffnn_plan {
    const ffnn_kernels *kernels;
    ffnn_step *steps;
    size_t step_count;
    size_t exact_steps; /* so many of the first must keep denormals */
    size_t input_width, output_width;

    size_t tile_rows;
    size_t tile_floats;    /* scratch for one tile's values */
    size_t skipping_bytes; /* scratch for zero-skipping */
    bool views_input;      /* some step reads the input as floats */
    bool sgemm_keeps_pace; /* its instruction set is as wide as the kernels' */
    ffnn_distance weights_are;
    size_t weight_floats;      /* in all dense steps */
    size_t wide_weight_floats; /* in those of four panels or more */
    size_t cost;               /* of a row, in vector instructions, roughly */

    const ffnn_layer *layers;
    size_t layer_count;
    ffnn_column *columns; /* of the input */

    const void **blobs; /* everything that the above points into */
    size_t blob_count;
    ffnn_name_map packed_by_key; /* indexes `blobs`, at an ffnn_packed_matrix */
    _Atomic size_t references;
} ffnn_plan;

/* `parent` is NULL, or the plan of a graph with the same nodes. The new plan then keeps its
 * kernels and layers, and shares its packed weights. */
ffnn_status ffnn_plan_create(const ffnn_graph *graph, const ffnn_plan *parent, ffnn_plan **plan);
ffnn_plan *ffnn_plan_retain(ffnn_plan *plan);
void ffnn_plan_release(ffnn_plan *plan);

/* The W and b that take a layer's x to its z; either may be NULL. */
void ffnn_layer_weights(const ffnn_graph *graph, const ffnn_layer *layer, float *weights,
                        float *bias);

/* ---- Routes (routes.c) ---- */

static inline ffnn_dense_route ffnn_choose_route(const ffnn_plan *plan, const ffnn_dense_step *step,
                                                 ffnn_route option, const ffnn_operand *x,
                                                 size_t rows)
{
    if (option == FFNN_ROUTE_BLAS)
        return FFNN_DENSE_SGEMM;
    const bool is_automatic = option == FFNN_ROUTE_AUTOMATIC;
    const size_t percent = rows == 1      ? step->skip_one_below
                           : is_automatic ? step->skip_many_below
                                          : step->skip_in_order_below;
    if (percent && plan->kernels->is_sparse(x, rows, percent))
        return FFNN_DENSE_ZERO_SKIPPING;
    return is_automatic && rows >= step->sgemm_rows ? FFNN_DENSE_SGEMM : FFNN_DENSE_DIRECT;
}

bool ffnn_plan_may_use_sgemm(const ffnn_plan *plan, ffnn_route option);

#endif
