/* Which narrow layers go faster with a row in each lane (kernels/across_rows.c). Transposing the
 * rows in and out has a price, so neighbouring layers form a chain that pays it once. Gains and
 * prices are for one row, in lanes of a multiply-add, as measured on Zen 5. */
#include "plan/planner.h"

enum { TRANSPOSING = 4, FINISHING = 4, ACTIVATING = 12, SOFTMAX_VECTORS = 10, DOT_VECTORS = 6 };
enum { LONGEST_CHAIN = 64 };
/* With fewer independent sums than this, each multiply-add waits for the one before. */
enum { SUMS_IN_FLIGHT = 4 };

static ptrdiff_t transposing_cost(size_t width, size_t lanes)
{
    return (ptrdiff_t)(TRANSPOSING * ffnn_round_up(width, lanes));
}

/* Mostly the lanes that would be idle. */
static ptrdiff_t gain_of(const ffnn_dense *layer, size_t lanes)
{
    const size_t a_lane = layer->inputs + (layer->epilogue.activation ? ACTIVATING : 0);
    /* With one vector of outputs, the direct kernel waits on its loads. */
    const size_t usual_lanes = ffnn_max(ffnn_round_up(layer->outputs, lanes), lanes * 5 / 4);
    const size_t usual =
        layer->packed[FFNN_IN_STRIPS]
            ? (a_lane + FINISHING) * usual_lanes
            : (ffnn_round_up(layer->inputs, lanes) + DOT_VECTORS * lanes) * layer->outputs;
    /* One output at a time, each term waits for the one before. */
    const size_t across = layer->packed[FFNN_IN_STRIPS]
                              ? (a_lane + FINISHING) * ffnn_max(layer->outputs, SUMS_IN_FLIGHT)
                              : SUMS_IN_FLIGHT * a_lane * layer->outputs;
    const size_t margin = across / 32; /* so that a near tie keeps the usual kernel */
    return (ptrdiff_t)(usual + (layer->epilogue.is_softmax ? SOFTMAX_VECTORS * lanes : 0)) -
           (ptrdiff_t)(across + margin);
}

/* The narrow layer whose step comes next. */
typedef struct {
    ffnn_value value;
    size_t length;
    ptrdiff_t gain; /* from there on, of having its input transposed already */
} successor;

/* In a loop, each tile must have one matrix of each layer, and no pass between them. */
static bool have_same_tiles(const ffnn_value_state *first, const ffnn_value_state *second)
{
    const ffnn_grouping *a = &first->step->groups, *b = &second->step->groups;
    return first->loop == second->loop && a->part_count == b->part_count &&
           (a->part_count == 1 || a->part_count == a->count) && !a->has_own_affine &&
           !b->has_own_affine;
}

static bool feeds_alone(const ffnn_planner *planner, ffnn_value value, const successor *next)
{
    const ffnn_value_state *state = &planner->values[value];
    const ffnn_epilogue *epilogue = &state->step->dense.epilogue;
    return next->length && next->length < LONGEST_CHAIN && state->uses == 1 &&
           have_same_tiles(state, &planner->values[next->value]) &&
           planner->values[next->value].operands[0] == value && value >= planner->exact_values &&
           (epilogue->is_softmax || !epilogue->is_rowwise);
}

void ffnn_chain_layers(ffnn_planner *planner)
{
    const size_t lanes = planner->plan->kernels->lanes;
    successor next = {0};
    for (ffnn_value v = (ffnn_value)planner->graph.node_count; v-- > 0;) {
        ffnn_value_state *state = &planner->values[v];
        ffnn_step *step = state->step;
        if (!state->uses || (!step && planner->graph.nodes[v].op != FFNN_OP_CONCATENATE))
            continue;
        if (!step || step->kind != FFNN_STEP_DENSE ||
            !ffnn_is_narrow(planner->plan, &step->dense)) {
            next.length = 0;
            continue;
        }
        const ptrdiff_t exit_gain = -transposing_cost(step->dense.outputs, lanes);
        const ptrdiff_t entry_cost = transposing_cost(step->dense.inputs, lanes);
        const bool continues = feeds_alone(planner, v, &next) && next.gain > exit_gain;
        const ptrdiff_t gain = gain_of(&step->dense, lanes) + (continues ? next.gain : exit_gain);
        const ffnn_value end = planner->values[next.value].chain_end;
        state->chain_end = !continues ? 0 : end ? end : next.value;
        step->dense.next = continues ? &planner->values[next.value].step->dense : NULL;
        step->dense.starts_chain = gain > entry_cost;
        next =
            (successor){v, continues ? next.length + 1 : 1, gain < entry_cost ? gain : entry_cost};
    }
}
