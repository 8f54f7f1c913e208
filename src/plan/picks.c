/* Finding the order in a pick's list of columns. Transposing, broadcasting and joining along an
 * inner axis all reach the graph as such lists. */
#include "base/error.h"
#include "plan/planner.h"

/* On average, from which copying a run with one vector beats copying its floats. */
enum { SHORTEST_RUN = 4 };
/* The narrower sets may have no instruction that shuffles by a list. */
enum { LEAST_SHUFFLED_LANES = 8 };

static size_t first_column(ffnn_pick_pattern p, size_t group)
{
    if (p.kind == FFNN_TRANSPOSES)
        return (group - group % p.spacing) * p.size + group % p.spacing;
    return p.kind == FFNN_SPREADS ? group : 0;
}

static ffnn_pick_pattern find_pattern(const uint32_t *columns, size_t width, size_t operand_width)
{
    const ffnn_pick_pattern none = {.kind = FFNN_SCATTERS};
    if (width < 2 || columns[0] != 0)
        return none;
    /* The first group shows what the pattern must be. */
    const uint32_t step = columns[1];
    ffnn_pick_pattern p = {step == 0   ? FFNN_SPREADS
                           : step == 1 ? FFNN_REPEATS
                                       : FFNN_TRANSPOSES,
                           2, step};
    while (p.size < width && columns[p.size] == (size_t)p.size * step)
        p.size++;
    const size_t groups = width / p.size;
    const size_t read = p.kind == FFNN_SPREADS ? groups : p.kind == FFNN_REPEATS ? p.size : width;
    if (width % p.size || read != operand_width || (p.kind == FFNN_TRANSPOSES && groups % step))
        return none;
    for (size_t group = 0; group < groups; group++)
        for (size_t j = 0, first = first_column(p, group); j < p.size; j++)
            if (*columns++ != first + j * step)
                return none;
    return p;
}

/* The longest run from `columns` on, of which there are `left`. */
static ffnn_column_run next_run(const uint32_t *columns, size_t left, size_t lanes)
{
    ffnn_column_run in_order = {columns[0], 1, 0}, shuffled = {columns[0], 1, 1};
    while (in_order.width < left && columns[in_order.width] == columns[0] + in_order.width)
        in_order.width++;
    while (lanes >= LEAST_SHUFFLED_LANES && shuffled.width < ffnn_min(left, lanes)) {
        const size_t next = columns[shuffled.width], start = ffnn_min(shuffled.start, next);
        const size_t window = ffnn_max(shuffled.start + shuffled.window, next + 1) - start;
        if (window > lanes)
            break;
        shuffled = (ffnn_column_run){(uint32_t)start, shuffled.width + 1, (uint32_t)window};
    }
    return shuffled.width > in_order.width ? shuffled : in_order;
}

/* Returns their count, and lists them unless `runs` is NULL. */
static size_t find_runs(const ffnn_node *pick, size_t lanes, ffnn_column_run *runs)
{
    size_t count = 0;
    for (size_t done = 0; done < pick->width; count++) {
        const ffnn_column_run run = next_run(pick->columns + done, pick->width - done, lanes);
        done += run.width;
        if (runs)
            runs[count] = run;
    }
    return count;
}

ffnn_status ffnn_plan_pick(ffnn_planner *planner, ffnn_value value, ffnn_step *step)
{
    const ffnn_kernels *kernels = planner->plan->kernels;
    const ffnn_node *node = &planner->graph.nodes[value];
    const ffnn_pick_pattern p = planner->values[value].pattern = find_pattern(
        node->columns, node->width, ffnn_graph_width(&planner->graph, node->operands[0]));
    if (planner->values[value].holding != FFNN_AS_FLOAT)
        return FFNN_OK;
    if (p.kind == FFNN_TRANSPOSES && 2 * ffnn_min(p.size, p.spacing) >= kernels->lanes) {
        step->kernel = kernels->transpose;
        step->parameters.terms = p.size;
        step->parameters.spacing = p.spacing;
        return FFNN_OK;
    }
    const size_t count = find_runs(node, kernels->lanes, NULL);
    if (count * SHORTEST_RUN > node->width)
        return FFNN_OK;
    ffnn_column_run *runs = ffnn_plan_array(planner->plan, count, sizeof *runs);
    if (!runs)
        return ffnn_no_memory("the plan");
    step->kernel = kernels->pick_runs;
    step->parameters.table = runs;
    step->parameters.table_rows = find_runs(node, kernels->lanes, runs);
    return FFNN_OK;
}
