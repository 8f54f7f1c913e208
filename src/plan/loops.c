/* Gathering steps that have groups into loops (see ffnn_grouping), and sizing their blocks. */
#include "plan/planner.h"

#define KIB (1024 / sizeof(float))

static bool reads_by_group(const ffnn_planner *planner, const ffnn_step *step, size_t operand,
                           ffnn_value x)
{
    return (size_t)step->in[operand].width * step->groups.count ==
           ffnn_graph_width(&planner->graph, x);
}

/* Of what the loop writes, a step can read only its own group. */
static bool can_join(const ffnn_planner *planner, ffnn_value value, ffnn_value last)
{
    const ffnn_step *step = planner->values[value].step, *previous = planner->values[last].step;
    if (!planner->values[last].loop || previous->groups.count != step->groups.count ||
        previous->groups.accumulates ||
        (last < planner->exact_values) != (value < planner->exact_values))
        return false;
    const ffnn_operands reads = ffnn_operands_of(planner, value);
    for (size_t i = 0; i < reads.count; i++) {
        const ffnn_value x = reads.values[i];
        if (planner->values[x].loop == planner->values[last].loop &&
            !(planner->values[x].step && reads_by_group(planner, step, i, x)))
            return false;
    }
    return true;
}

void ffnn_form_loops(ffnn_planner *planner)
{
    uint32_t loops = 0;
    ffnn_value last = 0; /* of those that are written */
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        ffnn_value_state *state = &planner->values[v];
        const ffnn_operands reads = ffnn_operands_of(planner, v);
        if (!state->uses)
            continue;
        if (!ffnn_is_written(planner, v)) {
            state->loop = reads.count ? planner->values[reads.values[0]].loop : 0;
            continue;
        }
        if (state->step && state->step->groups.count > 1) {
            state->loop = can_join(planner, v, last) ? loops : ++loops;
            for (size_t i = 0; i < reads.count; i++)
                planner->values[reads.values[i]].uses_in_loop +=
                    planner->values[reads.values[i]].loop == state->loop;
        }
        last = v;
    }
}

void ffnn_extend_loop(ffnn_plan *plan, size_t first, size_t cost)
{
    const ffnn_grouping added = plan->steps[plan->step_count - 1].groups;
    ffnn_grouping *loop = &plan->steps[first].groups;
    plan->steps[first].loop_steps++;
    loop->wants_whole_columns |=
        added.part_count > 1 || (added.has_own_affine && !added.spans_groups);
    loop->is_sequential = added.accumulates;
    loop->cost += cost;
}

void ffnn_choose_blocks(const ffnn_planner *planner, size_t floats_a_row, size_t floats_a_group)
{
    /* As with tiles, a taller block spreads the cost of fetching distant weights. */
    enum { NEAR_GROUPS = 192, FAR_GROUPS = 384 };
    const size_t most_block_floats = 4096 * KIB, cached_floats = 512 * KIB;
    ffnn_plan *plan = planner->plan;
    size_t used_once = 0; /* the weights that a row reads no more than that */
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        const ffnn_step *step = planner->values[v].uses ? planner->values[v].step : NULL;
        plan->most_groups = ffnn_max(plan->most_groups, step ? step->groups.count : 1);
        if (step && step->kind == FFNN_STEP_DENSE && step->groups.count == step->groups.part_count)
            used_once += step->groups.count * step->dense.inputs * step->dense.outputs;
    }
    if (plan->most_groups == 1)
        return;
    plan->block_groups = ffnn_min(plan->weights_are == FFNN_NEAR ? NEAR_GROUPS : FAR_GROUPS,
                                  ffnn_max(most_block_floats / (floats_a_group + 1), 1));
    /* Groups make a product tall by themselves. So wide values leave the cache only for the sake
     * of weights that are larger still. */
    const size_t rows = ffnn_max(cached_floats, 2 * used_once) / (floats_a_row + 1);
    if (rows < plan->tile_rows)
        plan->tile_rows =
            rows < FFNN_MAX_LANES ? ffnn_max(rows, 1) : rows / FFNN_MAX_LANES * FFNN_MAX_LANES;
}
