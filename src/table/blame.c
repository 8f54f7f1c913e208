/* Which input column made a row's result NaN. A probe, the same model with every computed value as
 * an output, runs the row. Each NaN is then traced from the node that made it to the outputs, so
 * one that the model fills in or passes over is never blamed. */
#include <stdlib.h>

#include "base/integers.h"
#include "base/sizes.h"
#include "graph/matching.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"
#include "table/bad_rows.h"

#define NO_COLUMN UINT32_MAX
#define SEVERAL_COLUMNS (UINT32_MAX - 1)

/* One column of one value. */
typedef struct {
    float number;
    uint32_t column;   /* the input that it depends on or, for a NaN, that is to blame */
    uint8_t cause;     /* an ffnn_cause, for a NaN that is not a constant */
    bool is_looked_up; /* it went through a list of categories */
} element;

typedef struct {
    const ffnn_model *model;
    const ffnn_input *row;
    bool *is_live;
    size_t *starts; /* of each live value's elements */
    element *elements;
    size_t element_count;
} trace;

/* ---- The probe ---- */

static void find_live_values(trace *t)
{
    const ffnn_graph *graph = &t->model->graph;
    for (size_t i = 0; i < graph->output_count; i++)
        t->is_live[graph->outputs[i].value] = true;
    ffnn_graph_mark_needed(graph, t->is_live);
    for (size_t v = 0; v < graph->node_count; v++) {
        t->starts[v] = t->element_count;
        t->element_count += t->is_live[v] ? graph->nodes[v].width : 0;
    }
}

/* Inputs are not probed, as an integer one that is merely cast would then refuse fractions. */
static bool is_probed(const trace *t, ffnn_value value)
{
    const ffnn_node *node = &t->model->graph.nodes[value];
    return t->is_live[value] && node->type != FFNN_STRING && node->op != FFNN_OP_INPUT &&
           node->op != FFNN_OP_CONSTANT && node->op != FFNN_OP_PICK &&
           node->op != FFNN_OP_CONCATENATE;
}

/* As an output, an integer that no float holds would be NaN. */
static ffnn_status add_probe_output(ffnn_graph *graph, ffnn_value value)
{
    if (ffnn_is_integer(ffnn_graph_type(graph, value)))
        FFNN_TRY(ffnn_graph_cast(graph, value, FFNN_FLOAT32, &value));
    return ffnn_graph_output(graph, "probe", value);
}

/* Leaves it NULL if there is nothing to probe. */
static ffnn_status create_probe(const trace *t, ffnn_session **probe)
{
    const ffnn_session_options options = {
        .size = sizeof options, .route = FFNN_ROUTE_REPRODUCIBLE, .max_tile_rows = 1};
    ffnn_graph graph;
    ffnn_model *model = NULL;
    FFNN_TRY(ffnn_graph_copy(&t->model->graph, &graph));
    ffnn_graph_clear_outputs(&graph);
    ffnn_status status = FFNN_OK;
    for (ffnn_value v = 0; v < t->model->graph.node_count && status == FFNN_OK; v++)
        if (is_probed(t, v))
            status = add_probe_output(&graph, v);
    if (status == FFNN_OK && !graph.output_count) {
        ffnn_graph_clear(&graph);
        return FFNN_OK;
    }
    FFNN_TRY(ffnn_model_from_graph(status, &graph, t->model, &model));
    status = ffnn_session_create(model, &options, probe);
    ffnn_model_free(model);
    return status;
}

static ffnn_status read_probe(trace *t, ffnn_session *probe)
{
    const ffnn_graph *graph = &t->model->graph;
    const size_t width = probe->plan->output_width;
    float *numbers = calloc(width, sizeof *numbers);
    if (!numbers)
        return ffnn_no_memory("an explanation");
    ffnn_float_mode callers;
    ffnn_enter_float_mode(&callers);
    ffnn_run_tile(probe, 0, &(ffnn_rows){*t->row, numbers, width, 1},
                  (ffnn_sharing){.way = FFNN_ALONE});
    ffnn_leave_float_mode(&callers);
    for (ffnn_value v = 0, at = 0; v < graph->node_count; v++)
        for (size_t j = is_probed(t, v) ? 0 : SIZE_MAX; j < ffnn_graph_width(graph, v); j++)
            t->elements[t->starts[v] + j].number = numbers[at++];
    free(numbers);
    return FFNN_OK;
}

/* ---- From the inputs to the outputs ---- */

static element *elements_of(const trace *t, ffnn_value value)
{
    return t->elements + t->starts[value];
}

/* Add an operand to what a result depends on. The first NaN that has a column to blame outweighs
 * the rest. */
static void add_dependency(element *sum, const element *operand)
{
    if (sum->cause && sum->column != SEVERAL_COLUMNS)
        return;
    if (operand->cause) {
        *sum = *operand;
        return;
    }
    sum->is_looked_up |= operand->is_looked_up;
    if (operand->column != NO_COLUMN && operand->column != sum->column)
        sum->column = sum->column == NO_COLUMN ? operand->column : SEVERAL_COLUMNS;
}

static bool looks_up(const ffnn_node *node)
{
    return node->op == FFNN_OP_FIND || node->op == FFNN_OP_ONE_HOT ||
           (ffnn_is_binary(node, FFNN_BINARY_EQUAL) && !ffnn_tests_for_nan(node));
}

static void store_result(const ffnn_node *node, element sum, element *result)
{
    sum.number = result->number;
    sum.is_looked_up |= looks_up(node);
    if (!isnan(sum.number) || sum.column == NO_COLUMN)
        sum.cause = FFNN_CAUSE_NONE;
    else if (!sum.cause)
        sum.cause = sum.is_looked_up            ? FFNN_CAUSE_UNKNOWN
                    : node->op == FFNN_OP_EMBED ? FFNN_CAUSE_NO_SUCH_INDEX
                                                : FFNN_CAUSE_UNDEFINED;
    *result = sum;
}

/* For a broadcast operand too, and for an embedding's index. */
static const element *operand_element(const trace *t, const ffnn_node *node, size_t operand,
                                      size_t j)
{
    const ffnn_value value = node->operands[operand];
    const uint64_t width = ffnn_graph_width(&t->model->graph, value);
    return elements_of(t, value) +
           (node->op == FFNN_OP_EMBED ? j * width / node->width : j % width);
}

static void trace_each_column(const trace *t, const ffnn_node *node, element *results)
{
    for (size_t j = 0; j < node->width; j++) {
        element sum = {.column = NO_COLUMN};
        const size_t unchosen = node->op != FFNN_OP_CHOOSE                    ? SIZE_MAX
                                : operand_element(t, node, 0, j)->number != 0 ? 2
                                                                              : 1;
        for (size_t i = 0; i < node->operand_count; i++)
            if (i != unchosen)
                add_dependency(&sum, operand_element(t, node, i, j));
        store_result(node, sum, results + j);
    }
}

static void trace_groups(const trace *t, const ffnn_node *node, element *results)
{
    const size_t groups = ffnn_groups(node), outputs = node->width / groups;
    const size_t inputs = ffnn_graph_width(&t->model->graph, node->operands[0]) / groups;
    for (size_t g = 0; g < groups; g++) {
        element sum = {.column = NO_COLUMN};
        for (size_t j = 0; j < inputs; j++)
            add_dependency(&sum, elements_of(t, node->operands[0]) + g * inputs + j);
        for (size_t j = 0; j < outputs; j++)
            store_result(node, sum, results + g * outputs + j);
    }
}

static void trace_product(const trace *t, const ffnn_node *node, element *results)
{
    const size_t groups = ffnn_groups(node), terms = node->terms, size = node->width / groups;
    const size_t columns = ffnn_graph_width(&t->model->graph, node->operands[1]) / groups / terms;
    for (size_t j = 0; j < node->width; j++) {
        const element *left = elements_of(t, node->operands[0]) + j / columns * terms;
        const element *right =
            elements_of(t, node->operands[1]) + j / size * terms * columns + j % columns;
        element sum = {.column = NO_COLUMN};
        for (size_t k = 0; k < terms; k++) {
            add_dependency(&sum, left + k);
            add_dependency(&sum, right + k * columns);
        }
        store_result(node, sum, results + j);
    }
}

static bool is_valid_integer(const ffnn_input *row, size_t column, ffnn_element type)
{
    const ffnn_range range = ffnn_type_range(type);
    const double x = ffnn_input_number(row, column);
    const int64_t *integers = ffnn_input_integers(row);
    if (integers && fabs(x) >= FFNN_DOUBLE_INTEGERS)
        return x >= range.least && x <= range.most &&
               ffnn_integer_to_double(type, (ffnn_integer){integers[column], 0}) == x;
    return x == trunc(x) && !ffnn_integer_from_real(x, range).is_nan;
}

/* A missing value has passed the check for imputers, so here it is one more unknown category. */
static element trace_input(const trace *t, size_t column, ffnn_element type)
{
    const double x = ffnn_input_number(t->row, column);
    const bool is_refused = ffnn_model_column_kind(t->model, column) == FFNN_COLUMN_INTEGER &&
                            !is_valid_integer(t->row, column, type);
    const ffnn_cause cause = isnan(x)        ? FFNN_CAUSE_UNKNOWN
                             : !is_refused   ? FFNN_CAUSE_NONE
                             : x != trunc(x) ? FFNN_CAUSE_FRACTION
                                             : FFNN_CAUSE_OUT_OF_RANGE;
    return (element){cause ? NAN : (float)x, (uint32_t)column, (uint8_t)cause, false};
}

static void trace_value(const trace *t, ffnn_value value)
{
    const ffnn_graph *graph = &t->model->graph;
    const ffnn_node *node = &graph->nodes[value];
    element *results = elements_of(t, value);
    switch (node->op) {
    case FFNN_OP_INPUT:
        for (size_t j = 0; j < node->width; j++)
            results[j] = trace_input(t, node->start + j, node->type);
        break;
    case FFNN_OP_CONSTANT:
        for (size_t j = 0; j < node->width; j++)
            results[j] = (element){.number = (float)node->numbers[j], .column = NO_COLUMN};
        break;
    case FFNN_OP_PICK:
        for (size_t j = 0; j < node->width; j++)
            results[j] = elements_of(t, node->operands[0])[ffnn_picked_column(node, j)];
        break;
    case FFNN_OP_CONCATENATE:
        for (size_t i = 0; i < node->operand_count; i++)
            for (size_t j = 0; j < ffnn_graph_width(graph, node->operands[i]); j++)
                *results++ = elements_of(t, node->operands[i])[j];
        break;
    case FFNN_OP_DENSE:
    case FFNN_OP_REDUCE:
    case FFNN_OP_NORMALIZE:
        trace_groups(t, node, results);
        break;
    case FFNN_OP_PRODUCT:
        trace_product(t, node, results);
        break;
    default:
        trace_each_column(t, node, results);
    }
}

static ffnn_status trace_row(trace *t, ffnn_session *session, ffnn_blame *blame)
{
    const ffnn_graph *graph = &t->model->graph;
    find_live_values(t);
    if (t->element_count > FFNN_MAX_WIDTH)
        return FFNN_ERR_LIMIT;
    if (!session->probe)
        FFNN_TRY(create_probe(t, &session->probe));
    t->elements = calloc(t->element_count + 1, sizeof *t->elements);
    if (!t->elements)
        return ffnn_no_memory("an explanation");
    if (session->probe)
        FFNN_TRY(read_probe(t, session->probe));

    for (ffnn_value v = 0; v < graph->node_count; v++)
        if (t->is_live[v])
            trace_value(t, v);
    for (size_t i = 0; i < graph->output_count; i++) {
        const ffnn_value value = graph->outputs[i].value;
        for (size_t j = 0; j < ffnn_graph_width(graph, value) && !blame->cause; j++) {
            const element *result = elements_of(t, value) + j;
            if (result->cause && result->column < SEVERAL_COLUMNS)
                *blame = (ffnn_blame){result->cause, result->column};
        }
    }
    return FFNN_OK;
}

ffnn_status ffnn_blame_row(ffnn_session *session, const ffnn_input *row, ffnn_blame *blame)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    *blame = ffnn_check_inputs(session->model, row, 0);
    if (blame->cause)
        return FFNN_OK;
    const size_t count = session->model->graph.node_count;
    trace t = {.model = session->model,
               .row = row,
               .is_live = calloc(count, sizeof *t.is_live),
               .starts = calloc(count, sizeof *t.starts)};
    const ffnn_status status =
        t.is_live && t.starts ? trace_row(&t, session, blame) : ffnn_no_memory("an explanation");
    free(t.is_live);
    free(t.starts);
    free(t.elements);
    /* A model too large to output all its values at once has no column to blame. */
    return status == FFNN_ERR_LIMIT ? FFNN_OK : status;
}
