/* Rebuilding the planner's graph with a node for each form of each value, and a cast wherever a
 * holding changes. The later passes then need to know a value's holding and nothing more.
 *
 * The exact values before any dense layer come first, so that a run can keep denormals for them. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "plan/typing.h"

/* The new values that stand for an old one, by holding. */
typedef struct {
    ffnn_value exact[FFNN_HOLDING_COUNT], nearest[FFNN_HOLDING_COUNT];
    ffnn_holding exact_holding; /* the one that is computed, not converted */
} versions;

typedef struct {
    const ffnn_planner *old;
    ffnn_typing *typings;
    versions *made;
    ffnn_value *gathered; /* room for any node's operands */

    ffnn_node *nodes; /* their operands lie in order in `operands`, which may still move */
    ffnn_value_state *values;
    ffnn_value *operands;
    size_t node_count, operand_count;
} rebuilder;

static ffnn_status append(rebuilder *r, ffnn_node node, const ffnn_value *operands,
                          ffnn_value_state state, ffnn_value *value)
{
    for (size_t i = 0; i < node.operand_count; i++) {
        ffnn_value *grown = ffnn_array_grow(r->operands, r->operand_count, sizeof *grown);
        if (!grown)
            return ffnn_no_memory("the plan");
        r->operands = grown;
        r->operands[r->operand_count++] = operands[i];
    }
    ffnn_node *nodes = ffnn_array_grow(r->nodes, r->node_count, sizeof *nodes);
    r->nodes = nodes ? nodes : r->nodes;
    ffnn_value_state *values = ffnn_array_grow(r->values, r->node_count, sizeof *values);
    r->values = values ? values : r->values;
    if (!nodes || !values)
        return ffnn_no_memory("the plan");
    nodes[r->node_count] = node;
    values[r->node_count] = state;
    *value = (ffnn_value)r->node_count++;
    return FFNN_OK;
}

static ffnn_status convert(rebuilder *r, ffnn_value x, ffnn_element type, ffnn_holding holding,
                           ffnn_value *value)
{
    const ffnn_node node = {
        .op = FFNN_OP_CAST, .type = type, .width = r->nodes[x].width, .operand_count = 1};
    return append(r, node, &x, (ffnn_value_state){.holding = holding}, value);
}

/* A range of an input that is used as integers throughout. */
static bool is_part_of_integer_input(const rebuilder *r, const ffnn_node *node)
{
    return node->op == FFNN_OP_PICK && !node->columns && ffnn_is_integer(node->type) &&
           r->old->graph.nodes[node->operands[0]].op == FFNN_OP_INPUT &&
           r->typings[node->operands[0]].computed == FFNN_EXACT;
}

/* One form of an old value in a holding, converted on first use. */
static ffnn_status fetch(rebuilder *r, ffnn_value old, ffnn_form form, ffnn_holding holding,
                         ffnn_value *value)
{
    versions *made = &r->made[old];
    const bool is_exact = form == FFNN_EXACT || r->typings[old].computed == FFNN_EXACT;
    ffnn_value *held = is_exact ? made->exact : made->nearest;
    const ffnn_value source = held[is_exact ? made->exact_holding : holding == FFNN_AS_FLOAT];
    ffnn_node node = r->old->graph.nodes[old];
    if (held[holding] == FFNN_NO_VALUE && node.op == FFNN_OP_CONSTANT)
        FFNN_TRY(append(r, node, NULL, (ffnn_value_state){.holding = holding}, &held[holding]));
    /* One step then reads the indices of many embeddings. */
    if (held[holding] == FFNN_NO_VALUE && holding == FFNN_AS_FLOAT &&
        is_part_of_integer_input(r, &node)) {
        versions *input = &r->made[node.operands[0]];
        if (input->exact[holding] == FFNN_NO_VALUE)
            FFNN_TRY(convert(r, input->exact[input->exact_holding], node.type, holding,
                             &input->exact[holding]));
        FFNN_TRY(append(r, node, &input->exact[holding], (ffnn_value_state){.holding = holding},
                        &held[holding]));
    }
    if (held[holding] == FFNN_NO_VALUE)
        FFNN_TRY(convert(r, source, r->nodes[source].type, holding, &held[holding]));
    *value = held[holding];
    return FFNN_OK;
}

/* A cast reads an integer as it is held. Masks and indices are floats. */
static ffnn_holding operand_holding(const rebuilder *r, const ffnn_node *node, size_t operand,
                                    ffnn_form form, ffnn_holding working)
{
    const ffnn_value x = node->operands[operand];
    if (node->op == FFNN_OP_CAST && form == FFNN_EXACT &&
        r->old->graph.nodes[x].op != FFNN_OP_CONSTANT)
        return r->made[x].exact_holding;
    if (node->op == FFNN_OP_CAST && form == FFNN_EXACT &&
        ffnn_is_integer(r->old->graph.nodes[x].type))
        return FFNN_AS_INTEGER;
    const bool is_float = node->op == FFNN_OP_EMBED || (node->op == FFNN_OP_CHOOSE && operand == 0);
    return is_float ? FFNN_AS_FLOAT : working;
}

static ffnn_holding result_holding(const ffnn_node *node, ffnn_form form, ffnn_holding working)
{
    if (node->op == FFNN_OP_CAST && form == FFNN_EXACT)
        return node->type == FFNN_FLOAT64                            ? FFNN_AS_DOUBLE
               : ffnn_is_real(node->type) || node->type == FFNN_BOOL ? FFNN_AS_FLOAT
                                                                     : FFNN_AS_INTEGER;
    const bool gives_floats = node->op == FFNN_OP_FIND ||
                              (node->op == FFNN_OP_BINARY && ffnn_is_comparison(node->function)) ||
                              (node->op == FFNN_OP_REDUCE && ffnn_gives_position(node->function));
    return gives_floats ? FFNN_AS_FLOAT : working;
}

/* Whether the operand, as it is held, is already the result. */
static bool changes_nothing(const rebuilder *r, ffnn_value old, const ffnn_node *cast,
                            ffnn_holding holding, ffnn_value x)
{
    if (ffnn_is_real(cast->type))
        return !ffnn_is_half(cast->type) && r->values[x].holding == holding;
    return ffnn_is_integer(r->nodes[x].type) && !r->typings[old].wraps;
}

static ffnn_status compute(rebuilder *r, ffnn_value old, ffnn_form form)
{
    ffnn_node node = r->old->graph.nodes[old];
    const ffnn_holding working = ffnn_working_holding(r->old, r->typings, old, form);
    for (size_t i = 0; i < node.operand_count; i++) {
        const ffnn_form wanted = ffnn_operand_form(r->old, r->typings, old, form, i);
        FFNN_TRY(fetch(r, node.operands[i], wanted, operand_holding(r, &node, i, wanted, working),
                       &r->gathered[i]));
    }
    ffnn_value_state state = {.holding = result_holding(&node, form, working), .source = old};
    if (node.operand_count)
        state.operand_type = ffnn_graph_type(&r->old->graph, node.operands[0]);
    if (form != FFNN_EXACT && r->typings[old].is_input)
        node.type = FFNN_FLOAT64; /* the numbers as they are given */

    ffnn_value value = r->gathered[0];
    if (node.op != FFNN_OP_CAST || !changes_nothing(r, old, &node, state.holding, value))
        FFNN_TRY(append(r, node, r->gathered, state, &value));
    const bool needs_rounding = form == FFNN_EXACT && node.type != FFNN_FLOAT64 &&
                                r->values[value].holding == FFNN_AS_DOUBLE;
    if (needs_rounding)
        FFNN_TRY(convert(r, value, node.type, FFNN_AS_FLOAT, &value));

    versions *made = &r->made[old];
    (form == FFNN_EXACT ? made->exact : made->nearest)[r->values[value].holding] = value;
    if (form == FFNN_EXACT)
        made->exact_holding = r->values[value].holding;
    return FFNN_OK;
}

static ffnn_status compute_all(rebuilder *r, bool is_first_part)
{
    const ffnn_graph *graph = &r->old->graph;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        for (ffnn_form form = FFNN_NEAREST_FLOAT; form <= FFNN_EXACT; form *= 2) {
            const bool comes_first =
                r->typings[v].is_input || (form == FFNN_EXACT && !r->old->marks[v].follows_dense);
            if (r->typings[v].computed & form && comes_first == is_first_part &&
                graph->nodes[v].op != FFNN_OP_CONSTANT)
                FFNN_TRY(compute(r, v, form));
        }
    }
    return FFNN_OK;
}

static ffnn_status make_output(rebuilder *r, ffnn_port *port)
{
    const ffnn_node *old = &r->old->graph.nodes[port->value];
    /* See the kernels. Before a dense layer, a decision has its own form of the scores. */
    const float alpha = port->rule == FFNN_RULE_LARGEST
                            ? (float)!r->old->marks[port->value].follows_dense
                            : ffnn_port_cutoff(&r->old->graph, port);
    const bool is_large =
        ffnn_is_integer(old->type) && !ffnn_fits_float(r->typings[port->value].range);
    FFNN_TRY(fetch(r, port->value, ffnn_output_form(&r->old->graph, port->value),
                   is_large ? FFNN_AS_INTEGER : FFNN_AS_FLOAT, &port->value));
    if (is_large) {
        FFNN_TRY(convert(r, port->value, old->type, FFNN_AS_FLOAT, &port->value));
        r->nodes[port->value].unmatched_is_nan = true;
    }
    if (port->decision == FFNN_NO_VALUE)
        return FFNN_OK;
    ffnn_value operands[] = {port->value, 0};
    FFNN_TRY(fetch(r, port->decision, ffnn_output_form(&r->old->graph, port->decision),
                   FFNN_AS_FLOAT, &operands[1]));
    port->decision = FFNN_NO_VALUE;
    const ffnn_node node = {.op = FFNN_OP_FOLLOW,
                            .type = FFNN_FLOAT32,
                            .function = port->rule,
                            .alpha = alpha,
                            .width = old->width,
                            .operand_count = 2};
    return append(r, node, operands, (ffnn_value_state){0}, &port->value);
}

static ffnn_status rebuild(rebuilder *r, ffnn_planner *planner)
{
    ffnn_graph *graph = &planner->graph;
    bool has_discontinuity = false;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        has_discontinuity |= planner->marks[v].feeds_discontinuity &&
                             !planner->marks[v].follows_dense &&
                             graph->nodes[v].op != FFNN_OP_CONSTANT;
        for (size_t holding = 0; holding < FFNN_HOLDING_COUNT; holding++)
            r->made[v].exact[holding] = r->made[v].nearest[holding] = FFNN_NO_VALUE;
    }
    ffnn_choose_forms(planner, r->typings);
    FFNN_TRY(compute_all(r, true));
    planner->exact_values = has_discontinuity ? r->node_count : 0;
    FFNN_TRY(compute_all(r, false));
    for (size_t i = 0; i < graph->output_count; i++)
        FFNN_TRY(make_output(r, &graph->outputs[i]));

    for (size_t v = 0, used = 0; v < r->node_count; used += r->nodes[v++].operand_count)
        r->nodes[v].operands = r->nodes[v].operand_count ? r->operands + used : NULL;
    return FFNN_OK;
}

ffnn_status ffnn_assign_holdings(ffnn_planner *planner)
{
    const size_t count = planner->graph.node_count;
    ffnn_value *gathered = calloc(ffnn_graph_most_operands(&planner->graph), sizeof *gathered);
    rebuilder r = {.old = planner,
                   .typings = calloc(count, sizeof *r.typings),
                   .made = calloc(count + 1, sizeof *r.made),
                   .gathered = gathered,
                   .nodes = calloc(1, sizeof *r.nodes),
                   .values = calloc(1, sizeof *r.values)};
    const ffnn_status status = r.typings && r.made && r.gathered && r.nodes && r.values
                                   ? rebuild(&r, planner)
                                   : ffnn_no_memory("the plan");
    free(r.typings);
    free(r.made);
    free(gathered);

    ffnn_free_values(planner);
    planner->graph.nodes = r.nodes;
    planner->graph.node_count = r.node_count;
    planner->values = r.values;
    planner->operands = r.operands;
    FFNN_TRY(status);
    planner->marks = calloc(r.node_count + 1, sizeof *planner->marks);
    if (!planner->marks)
        return ffnn_no_memory("the plan");
    ffnn_count_uses(planner);
    for (size_t v = 0; v < r.node_count; v++)
        planner->marks[v].is_dead = !planner->values[v].uses;
    ffnn_mark_discontinuities(&planner->graph, planner->marks);
    return FFNN_OK;
}
