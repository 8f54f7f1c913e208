/* Fusing what is done to columns one by one. Picking and joining columns of the input, filling and
 * scaling doubles, and the conversion to floats that ends them, all become one step. Each column of
 * such a value is a function of one column of the input, or of one other value. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "graph/matching.h"
#include "plan/planner.h"

/* ((x * scale + shift) * rescale + bias) / divisor; see ffnn_preprocessing. The first shift stays
 * apart from what follows it, so that subtracting a large mean is exact. */
typedef struct {
    double scale, shift, rescale, bias, divisor, fill;
    uint32_t source;
} column;

#define THE_INPUT FFNN_NO_VALUE

typedef struct {
    column *columns; /* NULL for an input, and for a value that is computed in another way */
    ffnn_value root; /* what the columns come from */
} fused;

typedef struct {
    ffnn_planner *planner;
    fused *values;
} analysis;

static ffnn_value root_of(const analysis *a, ffnn_value value)
{
    if (a->values[value].columns)
        return a->values[value].root;
    return a->planner->graph.nodes[value].op == FFNN_OP_INPUT ? THE_INPUT : value;
}

static column column_of(const analysis *a, ffnn_value value, size_t j)
{
    const ffnn_node *node = &a->planner->graph.nodes[value];
    if (a->values[value].columns)
        return a->values[value].columns[j];
    const size_t start = node->op == FFNN_OP_INPUT ? node->start : 0;
    return (column){1, -0.0, 1, -0.0, 1, NAN, (uint32_t)(start + j)};
}

static column with_term(column c, const ffnn_term *term, size_t j)
{
    const double factor = ffnn_term_factor(term, j), addend = ffnn_term_addend(term, j);
    if (term->function == FFNN_BINARY_DIV) {
        c.divisor *= ffnn_constant_at(term->constant, j);
        c.fill /= ffnn_constant_at(term->constant, j);
        return c;
    }
    if (c.shift == 0) {
        c.scale *= factor;
        c.shift = addend * c.divisor;
    } else {
        c.rescale *= factor;
        c.bias = c.bias * factor + addend * c.divisor;
    }
    c.fill = c.fill * factor + addend;
    return c;
}

/* The kernel multiplies by the divisor's inverse, which is inexact. Were a bias added after that,
 * 49 / 49 - 1 would miss zero and round down to -1. So a bias joins the shift if that is exact, as
 * it is whenever some x gives exactly zero. */
static column without_divisor(column c)
{
    const double moved = c.bias / c.rescale, shift = c.shift + moved;
    if (fma(moved, c.rescale, -c.bias) == 0 && shift - c.shift == moved &&
        shift - moved == c.shift) {
        c.shift = shift;
        c.bias = 0;
    }
    c.rescale /= c.divisor;
    c.bias = c.bias == 0 ? -0.0 : c.bias / c.divisor;
    c.divisor = 1;
    return c;
}

static bool is_finite(column c)
{
    return isfinite(c.scale + c.shift + c.divisor + (c.rescale + c.bias) / c.divisor);
}

static bool is_fill(const ffnn_graph *graph, const ffnn_node *node)
{
    return ffnn_is_binary(node, FFNN_BINARY_FILL_NAN) &&
           graph->nodes[node->operands[1]].op == FFNN_OP_CONSTANT &&
           ffnn_graph_width(graph, node->operands[0]) == node->width;
}

/* Whether `value` can join the step of its operands, and what that step would read. */
static bool extends(const analysis *a, ffnn_value value, ffnn_value *root)
{
    const ffnn_planner *planner = a->planner;
    const ffnn_node *node = &planner->graph.nodes[value];
    const ffnn_holding holding = planner->values[value].holding;
    ffnn_term term;
    if (ffnn_as_term(&planner->graph, value, &term) || is_fill(&planner->graph, node)) {
        const ffnn_value x = is_fill(&planner->graph, node) ? node->operands[0] : term.x;
        *root = root_of(a, x);
        return holding == FFNN_AS_DOUBLE && !planner->marks[value].feeds_discontinuity &&
               planner->graph.nodes[x].op != FFNN_OP_CONSTANT;
    }
    if (node->op != FFNN_OP_CAST && node->op != FFNN_OP_PICK && node->op != FFNN_OP_CONCATENATE)
        return false;
    /* Parts of integers that are converted once are views of them. */
    if (node->op == FFNN_OP_PICK && ffnn_is_integer(node->type) &&
        planner->graph.nodes[node->operands[0]].op == FFNN_OP_CAST)
        return false;
    *root = root_of(a, node->operands[0]);
    bool fits = *root == THE_INPUT || a->values[node->operands[0]].columns;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ffnn_element type = ffnn_graph_type(&planner->graph, node->operands[i]);
        /* An integer is checked against its own type. */
        fits &= root_of(a, node->operands[i]) == *root &&
                (type == node->type || (ffnn_is_real(type) && ffnn_is_real(node->type)));
    }
    if (node->op == FFNN_OP_CAST)
        return fits && holding == FFNN_AS_FLOAT && !ffnn_is_half(node->type) &&
               !node->unmatched_is_nan;
    return fits;
}

/* False if a constant is not finite, since composing those would change where NaN comes out. */
static bool work_out_columns(const analysis *a, ffnn_value value, column *out)
{
    const ffnn_graph *graph = &a->planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    ffnn_term term;
    const bool is_term = ffnn_as_term(graph, value, &term);
    for (size_t j = 0, part = 0, at = 0; j < node->width; j++) {
        if (is_term) {
            out[j] = with_term(column_of(a, term.x, j), &term, j);
            if (!is_finite(out[j]))
                return false;
        } else if (node->op == FFNN_OP_PICK) {
            out[j] = column_of(a, node->operands[0], ffnn_picked_column(node, j));
        } else if (node->op == FFNN_OP_CONCATENATE) {
            out[j] = column_of(a, node->operands[part], at);
            at = (at + 1) % ffnn_graph_width(graph, node->operands[part]);
            part += at == 0;
        } else {
            out[j] = column_of(a, node->operands[0], j);
            if (node->op != FFNN_OP_CAST && isnan(out[j].fill))
                out[j].fill = ffnn_constant_at(&graph->nodes[node->operands[1]], j);
        }
    }
    return true;
}

static ffnn_status analyse(analysis *a)
{
    for (ffnn_value v = 0; v < a->planner->graph.node_count; v++) {
        const size_t width = ffnn_graph_width(&a->planner->graph, v);
        ffnn_value root = 0;
        if (!a->planner->values[v].uses || !extends(a, v, &root) ||
            !ffnn_charge_columns(a->planner, width))
            continue;
        column *columns = calloc(width, sizeof *columns);
        if (!columns)
            return ffnn_no_memory("the plan");
        if (work_out_columns(a, v, columns))
            a->values[v] = (fused){columns, root};
        else
            free(columns);
    }
    return FFNN_OK;
}

/* The arrays that the columns need; none if they are a plain range. */
static ffnn_status describe(ffnn_plan *plan, const column *columns, size_t width,
                            ffnn_preprocessing *steps)
{
    bool scatters = false, scales = false, fills = false;
    for (size_t j = 0; j < width; j++) {
        scatters |= columns[j].source != columns[0].source + j;
        scales |= columns[j].scale != 1 || columns[j].shift != 0 || columns[j].divisor != 1;
        fills |= !isnan(columns[j].fill);
    }
    const size_t padded = ffnn_round_up(width, FFNN_MAX_LANES);
    uint32_t *source = scatters ? ffnn_plan_array(plan, width, sizeof *source) : NULL;
    double *numbers = scales ? ffnn_plan_array(plan, 4 * padded, sizeof *numbers) : NULL;
    double *fill = fills ? ffnn_plan_array(plan, width, sizeof *fill) : NULL;
    if ((scatters && !source) || (scales && !numbers) || (fills && !fill))
        return ffnn_no_memory("the plan");
    *steps = (ffnn_preprocessing){.start = columns[0].source, .source = source, .fill = fill};
    if (numbers) {
        steps->scale = numbers;
        steps->shift = numbers + padded;
        steps->rescale = numbers + 2 * padded;
        steps->bias = numbers + 3 * padded;
    }
    for (size_t j = 0; j < width; j++) {
        const column c = without_divisor(columns[j]);
        const double four[] = {c.scale, c.shift, c.rescale, c.bias};
        for (size_t i = 0; numbers && i < FFNN_COUNT(four); i++)
            numbers[i * padded + j] = four[i];
        if (source)
            source[j] = c.source;
        if (fill)
            fill[j] = c.fill;
    }
    return FFNN_OK;
}

/* Where the reader's groups lie side by side in the input and are all scaled alike, the step keeps
 * the numbers of one, and joins the reader's loop. */
static size_t groups_alike(const ffnn_planner *planner, ffnn_value value, const column *columns)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    if (!columns || ffnn_operands_of(planner, value).count || ffnn_is_integer(node->type) ||
        planner->values[value].holding != FFNN_AS_FLOAT)
        return 1;
    const size_t groups = ffnn_readers_groups(planner, value), size = node->width / groups;
    for (size_t j = 0; groups > 1 && j < node->width; j++) {
        const column a = columns[j], b = columns[j % size];
        if (a.source != columns[0].source + j || a.scale != b.scale || a.shift != b.shift ||
            a.rescale != b.rescale || a.bias != b.bias || a.divisor != b.divisor ||
            (a.fill != b.fill && !(isnan(a.fill) && isnan(b.fill))))
            return 1;
    }
    return groups;
}

static ffnn_status make_step(ffnn_planner *planner, ffnn_value value, const column *columns)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    ffnn_preprocessing steps = {.start = node->start};
    const size_t groups = groups_alike(planner, value, columns);
    if (columns)
        FFNN_TRY(describe(planner->plan, columns, node->width / groups, &steps));
    steps.holding = planner->values[value].holding;
    steps.type = ffnn_is_integer(node->type)       ? node->type
                 : steps.holding == FFNN_AS_DOUBLE ? FFNN_FLOAT64
                                                   : FFNN_FLOAT32;
    planner->values[value].input_start = (uint32_t)steps.start;
    if (!ffnn_operands_of(planner, value).count && steps.type == FFNN_FLOAT32 && !steps.source &&
        !steps.scale && !steps.fill)
        return FFNN_OK; /* a view of the input */
    ffnn_step *step = ffnn_new_step(planner, value, FFNN_STEP_PREPROCESS, "preprocess");
    if (!step)
        return ffnn_no_memory("the plan");
    step->preprocessing = steps;
    step->groups.count = (uint32_t)groups;
    step->out.width = (uint32_t)(node->width / groups);
    ffnn_note_integer_columns(planner->plan, &steps, node->width);
    return FFNN_OK;
}

/* Every fused value now reads its root itself, so only the last of a chain stays live. */
static ffnn_status make_steps(const analysis *a)
{
    ffnn_planner *planner = a->planner;
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        const fused *own = &a->values[v];
        if (own->columns || planner->graph.nodes[v].op == FFNN_OP_INPUT)
            ffnn_set_operands(planner, v, (ffnn_operands){&own->root, root_of(a, v) != THE_INPUT});
    }
    ffnn_count_uses(planner);
    for (ffnn_value v = 0; v < planner->graph.node_count; v++)
        if (planner->values[v].uses && planner->values[v].has_own_operands)
            FFNN_TRY(make_step(planner, v, a->values[v].columns));
    return FFNN_OK;
}

ffnn_status ffnn_fuse_preprocessing(ffnn_planner *planner)
{
    analysis a = {planner, calloc(planner->graph.node_count, sizeof *a.values)};
    if (!a.values)
        return ffnn_no_memory("the plan");
    ffnn_status status = analyse(&a);
    if (status == FFNN_OK)
        status = make_steps(&a);
    for (size_t v = 0; v < planner->graph.node_count; v++)
        free(a.values[v].columns);
    free(a.values);
    return status;
}
