/* Finding the order in a pick's list of columns. Transposing, broadcasting and joining along an
 * inner axis all reach the graph as such lists. */
#include "base/error.h"
#include "plan/planner.h"

/* On average, from which copying a run with one vector beats copying its floats. */
enum { SHORTEST_RUN = 3 };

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

/* Returns their count, and lists them unless `runs` is NULL. */
static size_t find_runs(const uint32_t *columns, size_t width, ffnn_column_run *runs)
{
    size_t count = 0;
    for (size_t first = 0, end = 1; first < width; first = end++, count++) {
        while (end < width && columns[end] == columns[end - 1] + 1)
            end++;
        if (runs)
            runs[count] = (ffnn_column_run){columns[first], (uint32_t)(end - first)};
    }
    return count;
}

ffnn_status ffnn_plan_pick(ffnn_planner *planner, ffnn_value value, ffnn_step *step)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    planner->values[value].pattern = find_pattern(
        node->columns, node->width, ffnn_graph_width(&planner->graph, node->operands[0]));
    const size_t count = find_runs(node->columns, node->width, NULL);
    if (planner->values[value].holding != FFNN_AS_FLOAT || count * SHORTEST_RUN > node->width)
        return FFNN_OK;
    ffnn_column_run *runs = ffnn_plan_array(planner->plan, count, sizeof *runs);
    if (!runs)
        return ffnn_no_memory("the plan");
    step->kernel = planner->plan->kernels->pick_runs;
    step->parameters.table = runs;
    step->parameters.table_rows = find_runs(node->columns, node->width, runs);
    return FFNN_OK;
}
