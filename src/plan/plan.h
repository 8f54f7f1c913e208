/* A plan is a graph made ready to run: fused steps, packed weights and assigned buffers.
 * It is immutable, and counts references. It borrows the packings, so whoever holds it must also
 * hold a graph with the same weights. */
#ifndef FFNN_PLAN_PLAN_H
#define FFNN_PLAN_PLAN_H

#include "base/vocabulary.h"
#include "graph/graph.h"
#include "kernels/kernels.h"

/* In a view, slot i of the scratch is FFNN_IN_SCRATCH + i. Each session places the slots itself, as
 * their size follows its tile height. */
typedef enum { FFNN_IN_INPUT, FFNN_IN_OUTPUT, FFNN_IN_CONSTANT, FFNN_IN_SCRATCH } ffnn_space;

/* Where a tile of a value lives. The input and output take their strides from the call. In a step
 * that has groups, `width` is that of one. */
typedef struct {
    ffnn_space space;
    uint32_t width;
    size_t offset, stride;
    const float *constant;
    uint32_t group_stride; /* 0 if all groups read the same */
    bool is_local;         /* to a loop: only the block in hand is held, group after group */
} ffnn_view;

/* Neighbouring steps with the same groups form a loop. A block, which is some groups of some rows,
 * goes through all of them while it is in cache, however wide the row. */
typedef struct {
    uint32_t count;      /* 1 outside a loop */
    uint32_t part_count; /* of a dense step's stack, or 1 */
    ffnn_dense *parts;   /* a layer for each, if there are several */
    bool has_own_affine; /* `parameters.affine` has numbers for each group; after a dense step's
                            product, `kernel` applies them */
    bool spans_groups;   /* `kernel` can take neighbouring groups as one long one */
    bool accumulates;    /* a fold of all groups into one result */
    /* Of a loop's first step. */
    bool wants_whole_columns; /* some step goes group by group, so a block should have all rows */
    bool is_sequential;       /* its last step accumulates */
    size_t cost;              /* of a row, as in the plan */
} ffnn_grouping;

typedef enum {
    FFNN_STEP_KERNEL,
    FFNN_STEP_DENSE,
    FFNN_STEP_PREPROCESS /* of the input, or else of its one operand */
} ffnn_step_kind;

typedef struct {
    ffnn_step_kind kind;
    uint32_t operand_count;
    uint32_t layer;      /* a dense step's index among the model's layers */
    uint32_t loop_steps; /* in the loop that it begins, or 0 */
    ffnn_view in[FFNN_MAX_OPERANDS], out;
    ffnn_kernel *kernel;
    union {
        ffnn_dense dense;
        ffnn_preprocessing preprocessing;
    };
    ffnn_parameters parameters;
    ffnn_grouping groups;
    char name[40];
} ffnn_step;

/* z = x W, then a chain of constant arithmetic; a = activation(z). */
typedef struct {
    ffnn_value x, product, z, a;
    const char *activation;
} ffnn_layer;

typedef struct {
    const ffnn_vocabulary *vocabulary; /* of text; may be NULL */
    uint8_t kind;                      /* an ffnn_column_kind */
    bool is_imputed, is_ignored;       /* no output depends on an ignored one */
} ffnn_column;

typedef struct ffnn_plan {
    const ffnn_kernels *kernels;
    ffnn_step *steps;
    size_t step_count;
    size_t exact_steps; /* so many of the first must keep denormals */
    size_t input_width, output_width;

    size_t tile_rows;          /* the fastest height; a session's may be less */
    size_t block_groups;       /* likewise, the groups in a loop's block, over all of its rows */
    size_t most_groups;        /* in a row of any step */
    const size_t *slot_floats; /* what each slot of the scratch needs for a row, or for a group */
    size_t slot_count, first_local_slot;
    bool views_input; /* some step reads the input as floats */
    ffnn_distance weights_are;
    size_t weight_floats;    /* in all dense steps */
    size_t skippable_floats; /* in those that expect zeros */
    size_t cost;             /* of a row, in vector instructions, roughly */

    const ffnn_layer *layers;
    size_t layer_count;
    bool *layers_in_kernels; /* NULL, or those that a step computes without the dense kernels */
    ffnn_column *columns;    /* of the input */

    const void **blobs; /* everything else that the above points into */
    size_t blob_count;
    _Atomic size_t references;
} ffnn_plan;

/* `parent` is NULL, or the plan of a graph with the same nodes. The new plan then keeps its
 * kernels and layers. */
ffnn_status ffnn_plan_create(const ffnn_graph *graph, const ffnn_plan *parent, ffnn_plan **plan);
ffnn_plan *ffnn_plan_retain(ffnn_plan *plan);
void ffnn_plan_release(ffnn_plan *plan);

/* Whether the W or the b that follow may differ from group to group. */
bool ffnn_layer_varies(const ffnn_graph *graph, const ffnn_layer *layer);
/* The W and b that take one group of a layer's x to its z; either may be NULL. */
void ffnn_layer_weights(const ffnn_graph *graph, const ffnn_layer *layer, size_t group,
                        float *weights, float *bias);

#endif
