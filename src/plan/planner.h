/* The passes that make a plan, and what they share. They start from the simplified graph, whose
 * values keep their numbers until the typing pass rebuilds it. Nothing changes a node: a step that
 * takes in several has operands of its own. Only live values are computed. */
#ifndef FFNN_PLAN_PLANNER_H
#define FFNN_PLAN_PLANNER_H

#include "graph/terms.h"
#include "plan/plan.h"

/* How a pick lays out its operand, in groups of `size` columns. */
typedef struct {
    enum {
        FFNN_SCATTERS,  /* in none of these ways */
        FFNN_REPEATS,   /* each group is the whole operand */
        FFNN_SPREADS,   /* each group is one column, over and over */
        FFNN_TRANSPOSES /* the operand is matrices of `size` x `spacing`, and a group is a column */
    } kind;
    uint32_t size, spacing;
} ffnn_pick_pattern;

typedef struct {
    uint32_t uses;       /* by live nodes and outputs; 0 if the value is dead */
    ffnn_value consumer; /* the first live node that reads it */
    ffnn_step *step;     /* what computes it; NULL for a view, constant or concatenation */
    const void *row;     /* a constant's numbers, converted */

    /* From the typing pass on. */
    ffnn_holding holding;
    ffnn_value source;         /* the value of the model's graph that it computes */
    ffnn_element operand_type; /* 0 in a mere change of holding */
    double gain;               /* see noise.c */

    /* What its step reads, in place of the node's operands. With neither a step nor operands, it
     * is the columns of the input from `input_start` on. */
    bool has_own_operands;
    uint8_t operand_count;
    ffnn_value operands[FFNN_MAX_OPERANDS];
    uint32_t input_start;
    bool works_in_place;  /* its step may write over an operand of the same size */
    ffnn_value chain_end; /* a later value that its step may compute too, or 0 */

    ffnn_pick_pattern pattern; /* of a pick that has a step */
    uint32_t loop;             /* the one that writes it or what it views, from 1; or 0 */
    uint32_t uses_in_loop;     /* those that read it group by group, in that loop */
} ffnn_value_state;

typedef struct {
    ffnn_plan *plan;
    const ffnn_plan *parent;
    ffnn_graph graph; /* borrows everything but `nodes` and `outputs` */
    ffnn_value *operands;
    ffnn_value_state *values;
    ffnn_marks *marks;
    size_t exact_values; /* those before this one must keep denormals */
    /* Fusing spreads constants over columns. This bounds how many, so that a small file cannot
     * ask for much memory; past it, operations simply run one by one. */
    size_t columns_left;
} ffnn_planner;

/* The passes, in order. */
ffnn_status ffnn_find_layers(ffnn_planner *planner);           /* layers.c */
ffnn_status ffnn_find_quantized_layers(ffnn_planner *planner); /* quantized.c */
ffnn_status ffnn_describe_columns(ffnn_planner *planner);      /* schema.c */
ffnn_status ffnn_assign_holdings(ffnn_planner *planner);       /* see typing.h */
ffnn_status ffnn_fuse_preprocessing(ffnn_planner *planner);    /* preprocessing.c */
ffnn_status ffnn_estimate_gains(ffnn_planner *planner);        /* noise.c */
ffnn_status ffnn_make_steps(ffnn_planner *planner);            /* steps.c */
void ffnn_form_loops(ffnn_planner *planner);                   /* loops.c */
void ffnn_chain_layers(ffnn_planner *planner);                 /* chains.c */
ffnn_status ffnn_assign_buffers(ffnn_planner *planner);        /* buffers.c */

/* ---- schema.c ---- */

/* A column is of the integer kind if some step reads it as an integer. */
void ffnn_note_integer_columns(ffnn_plan *plan, const ffnn_preprocessing *steps, size_t width);

/* ---- tables.c. The plan owns what these return; NULL means that memory ran out. ---- */

const float *ffnn_plan_floats(ffnn_plan *plan, const double *numbers, size_t count);
const void *ffnn_constant_row(ffnn_plan *plan, const ffnn_node *node, ffnn_holding holding);
/* For a find, and for the `embed` of one number a position that follows it, unless that is NULL. */
const void *ffnn_keys_table(ffnn_plan *plan, const ffnn_node *find, const ffnn_node *embed);
/* For an embed or a one-hot. */
const void *ffnn_node_table(ffnn_planner *planner, ffnn_value value);

/* ---- precision.c ---- */

/* A dense node's `function`, from quantized.c on. But for the first, its weights are bytes. */
typedef enum {
    FFNN_ROWS_OF_REALS,
    FFNN_ROWS_OF_BYTES,
    FFNN_ROWS_TO_QUANTIZE /* the int8 kernel stands in for the nodes that quantised each row */
} ffnn_layer_rows;

/* Once a layer has its epilogue, give it the integer packings that its node or the model's
 * precision permits. */
ffnn_status ffnn_allow_short_arithmetic(ffnn_planner *planner, const ffnn_node *node, double gain,
                                        ffnn_dense *layer);

/* ---- picks.c ---- */

/* Find the pattern of a pick that lists its columns, and give its step the best kernel. */
ffnn_status ffnn_plan_pick(ffnn_planner *planner, ffnn_value value, ffnn_step *step);

/* ---- groups.c ---- */

/* Those of the node that an element-wise chain leads to from `value`; 1 if they are narrow. */
size_t ffnn_readers_groups(const ffnn_planner *planner, ffnn_value value);
/* The groups for a step that begins with `value`. `term` is NULL unless the step is to spread that
 * term's constant over its columns. */
size_t ffnn_choose_groups(const ffnn_planner *planner, ffnn_value value, const ffnn_term *term);
/* Set the widths in which the step reads the operands, and skip the picks that it can do without.
 */
void ffnn_read_in_groups(const ffnn_planner *planner, const ffnn_node *node, ffnn_step *step,
                         ffnn_value *operands, size_t count);
/* Make the step of a reduction read through the transposition before it, if there is one. */
bool ffnn_make_fold(const ffnn_planner *planner, const ffnn_node *node, ffnn_step *step,
                    ffnn_value *operand);

/* ---- tiny_groups.c ---- */

bool ffnn_has_tiny_groups(const ffnn_planner *planner, ffnn_value value);
/* The step has its layer's number already. */
ffnn_status ffnn_plan_tiny_groups(ffnn_plan *plan, const ffnn_node *node, ffnn_epilogue epilogue,
                                  ffnn_step *step);

/* ---- loops.c ---- */

/* Sets `block_groups`, and lowers the tile to suit. The floats are those of scratch. */
void ffnn_choose_blocks(const ffnn_planner *planner, size_t floats_a_row, size_t floats_a_group);
/* Add the plan's last step to the loop that begins at `first`. */
void ffnn_extend_loop(ffnn_plan *plan, size_t first, size_t cost);

/* ---- routes.c ---- */

/* Whether `across_rows` may take it. */
bool ffnn_is_narrow(const ffnn_plan *plan, const ffnn_dense *layer);

/* `before` is the step before the layer's, or NULL. */
bool ffnn_expects_zeros(const ffnn_plan *plan, const ffnn_step *before, const ffnn_dense *layer);

void ffnn_choose_tiles(ffnn_plan *plan, size_t floats_a_row);

/* ---- planner.c ---- */

typedef struct {
    const ffnn_value *values;
    size_t count;
} ffnn_operands;

static inline ffnn_operands ffnn_operands_of(const ffnn_planner *planner, ffnn_value value)
{
    const ffnn_value_state *state = &planner->values[value];
    const ffnn_node *node = &planner->graph.nodes[value];
    return state->has_own_operands ? (ffnn_operands){state->operands, state->operand_count}
                                   : (ffnn_operands){node->operands, node->operand_count};
}

void ffnn_set_operands(ffnn_planner *planner, ffnn_value value, ffnn_operands operands);
void ffnn_count_uses(ffnn_planner *planner);
/* Release the nodes, and all that is known of them. */
void ffnn_free_values(ffnn_planner *planner);
/* Hand a blob's reference to the plan. NULL, with the blob released, if that fails. */
void *ffnn_plan_keep(ffnn_plan *plan, const void *blob);
/* A zeroed array that the plan owns, padded so that a vector may start at any element. */
void *ffnn_plan_array(ffnn_plan *plan, size_t count, size_t size);
ffnn_step *ffnn_new_step(ffnn_planner *planner, ffnn_value value, ffnn_step_kind kind,
                         const char *name);
/* Take them from `columns_left`; false, with none taken, if there are too few. */
bool ffnn_charge_columns(ffnn_planner *planner, size_t count);

static inline bool ffnn_is_elementwise(const ffnn_node *node)
{
    return node->op == FFNN_OP_UNARY || node->op == FFNN_OP_BINARY || node->op == FFNN_OP_CHOOSE;
}

/* A concatenation that no step has taken in. */
static inline bool ffnn_is_joined(const ffnn_planner *planner, ffnn_value value)
{
    return !planner->values[value].has_own_operands &&
           planner->graph.nodes[value].op == FFNN_OP_CONCATENATE;
}

static inline bool ffnn_is_written(const ffnn_planner *planner, ffnn_value value)
{
    return planner->values[value].step || ffnn_is_joined(planner, value);
}

/* A unary function or a softmax: what can share a pass with the arithmetic before it. */
static inline bool ffnn_is_activation_node(const ffnn_node *node)
{
    return node->op == FFNN_OP_UNARY ||
           (node->op == FFNN_OP_NORMALIZE &&
            (node->function == FFNN_SOFTMAX || node->function == FFNN_LOG_SOFTMAX));
}

#endif
