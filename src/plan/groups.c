/* The groups in which a step works. An element-wise step has none of its own, so it takes those of
 * its neighbours, and can then share their loop. */
#include "plan/planner.h"

enum {
    /* Narrower groups waste most of a vector, so they are no reason to leave whole rows. */
    NARROWEST_GROUP = 8,
    WIDEST_SPREAD_PERIOD = 4096, /* in columns, to which a narrow period is written out instead */
    FURTHEST_READER = 8,         /* in nodes */
    /* Accumulating keeps a loop on one thread, which only a saving of this many floats repays. */
    LEAST_ACCUMULATED = 1024
};

static size_t own_groups(const ffnn_planner *planner, ffnn_value value)
{
    return ffnn_has_tiny_groups(planner, value) ? 1 : ffnn_groups(&planner->graph.nodes[value]);
}

/* Those of the step that wrote it; 1 if there are none. */
static size_t written_groups(const ffnn_planner *planner, ffnn_value value)
{
    const ffnn_step *step = planner->values[value].step;
    return step && !step->groups.accumulates ? step->groups.count : 1;
}

size_t ffnn_readers_groups(const ffnn_planner *planner, ffnn_value value)
{
    const size_t width = ffnn_graph_width(&planner->graph, value);
    for (int i = 0; i < FURTHEST_READER && planner->values[value].uses == 1; i++) {
        value = planner->values[value].consumer;
        if (value == FFNN_NO_VALUE)
            break;
        const ffnn_node *reader = &planner->graph.nodes[value];
        if (!ffnn_is_elementwise(reader) || reader->width != width)
            return width / own_groups(planner, value) >= NARROWEST_GROUP
                       ? own_groups(planner, value)
                       : 1;
    }
    return 1;
}

static size_t neighbours_groups(const ffnn_planner *planner, ffnn_value value)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    size_t groups = 1;
    for (size_t i = 0; i < node->operand_count && groups == 1; i++)
        if (ffnn_graph_width(&planner->graph, node->operands[i]) == node->width)
            groups = written_groups(planner, node->operands[i]);
    for (size_t i = 0; i < node->operand_count && groups == 1; i++) {
        const ffnn_pick_pattern p = planner->values[node->operands[i]].pattern;
        if ((p.kind == FFNN_REPEATS || p.kind == FFNN_SPREADS) && p.size >= NARROWEST_GROUP)
            groups = node->width / p.size;
    }
    return groups == 1 ? ffnn_readers_groups(planner, value) : groups;
}

size_t ffnn_choose_groups(const ffnn_planner *planner, ffnn_value value, const ffnn_term *term)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    if (!ffnn_is_elementwise(node) && node->op != FFNN_OP_CAST)
        return own_groups(planner, value);
    const size_t groups = neighbours_groups(planner, value);
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!ffnn_is_period(&planner->graph, node, i))
            continue;
        const size_t period = ffnn_graph_width(&planner->graph, node->operands[i]);
        const bool can_spread =
            groups > 1 ? node->width / groups % period == 0
                       : period < FFNN_MAX_LANES && node->width <= WIDEST_SPREAD_PERIOD;
        return term && can_spread ? groups : node->width / period;
    }
    return groups;
}

void ffnn_read_in_groups(const ffnn_planner *planner, const ffnn_node *node, ffnn_step *step,
                         ffnn_value *operands, size_t count)
{
    const size_t groups = step->groups.count;
    /* Only the kernels of two or three operands broadcast. sgemm cannot read one row as many. */
    const bool can_spread = count > 1 && ffnn_is_elementwise(node);
    const bool can_repeat = node->op != FFNN_OP_DENSE || step->groups.part_count == groups;
    for (size_t i = 0; i < count; i++) {
        const ffnn_pick_pattern p = planner->values[operands[i]].pattern;
        const size_t width = ffnn_graph_width(&planner->graph, operands[i]);
        const bool is_broadcast = ffnn_is_elementwise(node) && width < node->width;
        step->in[i].width = (uint32_t)(is_broadcast ? width : width / groups);
        if (groups == 1 || is_broadcast || p.size != width / groups ||
            !(p.kind == FFNN_SPREADS ? can_spread : p.kind == FFNN_REPEATS && can_repeat))
            continue;
        operands[i] = planner->graph.nodes[operands[i]].operands[0];
        step->in[i].width = p.kind == FFNN_SPREADS ? 1 : p.size;
    }
}

bool ffnn_make_fold(const ffnn_planner *planner, const ffnn_node *node, ffnn_step *step,
                    ffnn_value *operand)
{
    if (node->op != FFNN_OP_REDUCE || !planner->plan->kernels->fold[node->function])
        return false;
    const ffnn_value_state *pick = &planner->values[*operand];
    const ffnn_pick_pattern p = pick->pattern;
    const size_t width = ffnn_graph_width(&planner->graph, *operand);
    if (p.kind != FFNN_TRANSPOSES || pick->holding != FFNN_AS_FLOAT ||
        p.size != width / node->width)
        return false;
    *operand = planner->graph.nodes[*operand].operands[0];
    const size_t matrices = node->width / p.spacing;
    const bool accumulates =
        matrices == 1 && width >= LEAST_ACCUMULATED && written_groups(planner, *operand) == p.size;
    step->kernel = planner->plan->kernels->fold[node->function];
    step->parameters.terms = p.size;
    step->parameters.spacing = p.spacing;
    step->parameters.alpha = node->function == FFNN_REDUCE_MEAN ? (float)p.size : 1;
    step->groups.accumulates = accumulates;
    step->groups.count = accumulates ? p.size : (uint32_t)matrices;
    step->in[0].width = (uint32_t)(width / step->groups.count);
    step->out.width = p.spacing;
    return true;
}
