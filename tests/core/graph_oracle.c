#include "graph_oracle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "runtime/model.h"
#include "support/reference.h"

double reference_binary(ffnn_binary function, double a, double b)
{
    switch (function) {
    case FFNN_BINARY_ADD:
        return a + b;
    case FFNN_BINARY_SUB:
        return a - b;
    case FFNN_BINARY_MUL:
        return a * b;
    case FFNN_BINARY_DIV:
        return a / b;
    case FFNN_BINARY_MIN:
        return isnan(a) || isnan(b) ? NAN : fmin(a, b);
    case FFNN_BINARY_MAX:
        return isnan(a) || isnan(b) ? NAN : fmax(a, b);
    case FFNN_BINARY_PRELU:
        return a < 0 ? a * b : a;
    case FFNN_BINARY_EQUAL:
        return a == b;
    case FFNN_BINARY_LESS:
        return a < b;
    case FFNN_BINARY_LESS_EQUAL:
        return a <= b;
    case FFNN_BINARY_GREATER:
        return a > b;
    case FFNN_BINARY_GREATER_EQUAL:
        return a >= b;
    case FFNN_BINARY_FILL_NAN:
        return isnan(a) ? b : a;
    case FFNN_BINARY_MUL_OR_ZERO:
        return a == 0 || b == 0 ? 0 : a * b;
    case FFNN_BINARY_FMOD:
        return fmod(a, b);
    case FFNN_BINARY_MOD:
        return fmod(a, b) * b < 0 ? fmod(a, b) + b : fmod(a, b);
    case FFNN_BINARY_POW:
        return pow(a, b);
    default:
        fail_msg("no reference for the binary function %d", (int)function);
        return NAN;
    }
}

static double first_best(const double *x, size_t width, double sign)
{
    size_t best = 0;
    for (size_t j = 0; j < width; j++) {
        if (isnan(x[j]))
            return NAN;
        best = sign * x[j] > sign * x[best] ? j : best;
    }
    return (double)best;
}

static double reduce_row(ffnn_reduction function, const double *x, size_t width)
{
    if (function == FFNN_REDUCE_ARG_MAX || function == FFNN_REDUCE_ARG_MIN)
        return first_best(x, width, function == FFNN_REDUCE_ARG_MAX ? 1 : -1);
    const ffnn_binary combine = function == FFNN_REDUCE_MAX       ? FFNN_BINARY_MAX
                                : function == FFNN_REDUCE_MIN     ? FFNN_BINARY_MIN
                                : function == FFNN_REDUCE_PRODUCT ? FFNN_BINARY_MUL
                                                                  : FFNN_BINARY_ADD;
    double result = 0;
    for (size_t j = 0; j < width; j++) {
        const double term = function == FFNN_REDUCE_SUM_SQUARES ? x[j] * x[j] : x[j];
        result = j ? reference_binary(combine, result, term) : term;
    }
    return function == FFNN_REDUCE_MEAN ? result / (double)width : result;
}

static double embedded(const ffnn_node *node, const double *x, size_t inputs, size_t j)
{
    const size_t size = node->width / inputs;
    const double index = x[j / size], rows = node->table_rows;
    if (index != floor(index) || index < -rows || index >= rows)
        return NAN;
    return node->weights->floats[(size_t)(index < 0 ? index + rows : index) * size + j % size];
}

static double one_hot(const ffnn_node *node, double x, size_t j)
{
    bool known = false;
    for (size_t i = 0; i < node->width; i++)
        known |= node->numbers[i] == x;
    return isnan(x) || (node->unmatched_is_nan && !known) ? NAN : (double)(node->numbers[j] == x);
}

static void dense_sums(const ffnn_node *node, const double *x, size_t inputs, double *y)
{
    const size_t outputs = node->width / ffnn_groups(node);
    const size_t input_step = node->layout ? 1 : outputs, output_step = node->layout ? inputs : 1;
    for (size_t group = 0; group < ffnn_groups(node); group++, x += inputs) {
        const size_t part = group * ffnn_weights_parts(node->weights) / ffnn_groups(node);
        const float *weights = ffnn_weights_part(node->weights, part)->floats;
        for (size_t j = 0; j < outputs; j++) {
            double sum = 0;
            for (size_t k = 0; k < inputs; k++)
                sum += x[k] * weights[k * input_step + j * output_step];
            *y++ = sum;
        }
    }
}

static double product_sum(const ffnn_graph *graph, const ffnn_node *node, double *const *values,
                          size_t j)
{
    const size_t right_size = ffnn_graph_width(graph, node->operands[1]) / ffnn_groups(node);
    const size_t columns = right_size / node->terms, group = j / (node->width / ffnn_groups(node));
    double sum = 0;
    for (size_t k = 0; k < node->terms; k++)
        sum += values[node->operands[0]][j / columns * node->terms + k] *
               values[node->operands[1]][group * right_size + k * columns + j % columns];
    return sum;
}

/* A narrower operand repeats. */
static double operand_at(const ffnn_graph *graph, const ffnn_node *node, double *const *values,
                         size_t operand, size_t j)
{
    const size_t width = ffnn_graph_width(graph, node->operands[operand]);
    return values[node->operands[operand]][j < width ? j : j % width];
}

#define EACH_COLUMN(formula)                                                                       \
    for (size_t j = 0; j < node->width; j++)                                                       \
        y[j] = (formula);                                                                          \
    return
#define OPERAND(operand) operand_at(graph, node, values, operand, j)

static void compute_node(const ffnn_graph *graph, const ffnn_node *node, double *const *values,
                         const double *row, double *y)
{
    const bool has_operand = node->operand_count > 0;
    const double *x = has_operand ? values[node->operands[0]] : row;
    const size_t inputs =
        has_operand ? ffnn_graph_width(graph, node->operands[0]) / ffnn_groups(node) : 1;
    switch (node->op) {
    case FFNN_OP_INPUT:
        EACH_COLUMN(row[node->start + j]);
    case FFNN_OP_CONSTANT:
        EACH_COLUMN(node->numbers[j]);
    case FFNN_OP_DENSE:
        dense_sums(node, x, inputs, y);
        return;
    case FFNN_OP_PRODUCT:
        EACH_COLUMN(product_sum(graph, node, values, j));
    case FFNN_OP_UNARY: {
        reference_function *function = reference_unary(ffnn_node_operation(node));
        EACH_COLUMN(function(x[j], node->alpha, node->beta));
    }
    case FFNN_OP_BINARY:
        EACH_COLUMN(reference_binary(node->function, OPERAND(0), OPERAND(1)));
    case FFNN_OP_CHOOSE:
        EACH_COLUMN(OPERAND(0) != 0 ? OPERAND(1) : OPERAND(2));
    case FFNN_OP_CAST:
        EACH_COLUMN(node->type == FFNN_BOOL ? (double)(x[j] != 0) : x[j]);
    case FFNN_OP_REDUCE:
        EACH_COLUMN(reduce_row(node->function, x + j * inputs, inputs));
    case FFNN_OP_PICK:
        EACH_COLUMN(x[node->columns ? node->columns[j] : node->start + j]);
    case FFNN_OP_EMBED:
        EACH_COLUMN(embedded(node, x, inputs, j));
    case FFNN_OP_ONE_HOT:
        EACH_COLUMN(one_hot(node, x[0], j));
    case FFNN_OP_CONCATENATE:
        for (size_t i = 0; i < node->operand_count; i++)
            for (size_t j = 0; j < ffnn_graph_width(graph, node->operands[i]); j++)
                *y++ = values[node->operands[i]][j];
        return;
    case FFNN_OP_NORMALIZE:
        memcpy(y, x, node->width * sizeof *y);
        for (size_t j = 0; j < node->width; j += inputs)
            reference_normalize(ffnn_node_operation(node), y + j, inputs, node->alpha);
        return;
    default:
        fail_msg("no reference for %s", ffnn_node_operation(node));
    }
}

double *graph_reference(const ffnn_graph *graph, const double *input, size_t rows)
{
    double *output = allocate(rows * graph->output_width, sizeof *output), *next = output;
    double **values = allocate(graph->node_count, sizeof *values);
    for (size_t v = 0; v < graph->node_count; v++)
        values[v] = allocate(graph->nodes[v].width, sizeof **values);
    for (size_t row = 0; row < rows; row++) {
        for (size_t v = 0; v < graph->node_count; v++)
            compute_node(graph, &graph->nodes[v], values, input + row * graph->input_width,
                         values[v]);
        for (size_t i = 0; i < graph->output_count; i++)
            for (size_t j = 0; j < ffnn_graph_width(graph, graph->outputs[i].value); j++)
                *next++ = values[graph->outputs[i].value][j]; /* NOLINT(clang-analyzer-core.*) */
    }
    for (size_t v = 0; v < graph->node_count; v++)
        free(values[v]);
    free(values);
    return output;
}

ffnn_model *graph_model(const ffnn_graph *graph)
{
    ffnn_graph copy;
    ffnn_model *model = NULL;
    assert_ok(ffnn_model_from_graph(ffnn_graph_copy(graph, &copy), &copy, NULL, &model));
    return model;
}

void assert_graph_runs(const ffnn_graph *graph, const float *input, size_t rows, double tolerance)
{
    const size_t inputs = rows * graph->input_width, outputs = rows * graph->output_width;
    float *floats = guarded_alloc(inputs * sizeof *floats);
    double *doubles = guarded_alloc(inputs * sizeof *doubles);
    float *actual = guarded_alloc(outputs * sizeof *actual);
    for (size_t i = 0; i < inputs; i++)
        doubles[i] = floats[i] = input[i];
    double *expected = graph_reference(graph, doubles, rows);
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = graph_model(graph);
        for (ffnn_route route = 0; route <= FFNN_ROUTE_REPRODUCIBLE; route++) {
            ffnn_session *session = open_session(model, 1, route);
            memset(actual, 0x55, outputs * sizeof *actual);
            assert_ok(ffnn_run(session, floats, rows, actual));
            assert_close(actual, expected, outputs, tolerance);
            memset(actual, 0x55, outputs * sizeof *actual);
            assert_ok(ffnn_run_double(session, doubles, 0, rows, actual, 0));
            assert_close(actual, expected, outputs, tolerance);
            ffnn_session_free(session);
        }
        ffnn_model_free(model);
    }
    free(expected);
    guarded_free(floats, inputs * sizeof *floats);
    guarded_free(doubles, inputs * sizeof *doubles);
    guarded_free(actual, outputs * sizeof *actual);
}

ffnn_value input(ffnn_graph *graph, size_t width)
{
    char name[32];
    ffnn_value value = 0;
    (void)snprintf(name, sizeof name, "x%zu", graph->input_count);
    assert_ok(ffnn_graph_input(graph, name, FFNN_FLOAT32, width, &value));
    return value;
}

ffnn_value scalar(ffnn_graph *graph, double number)
{
    ffnn_value value = 0;
    assert_ok(ffnn_graph_constant(graph, &number, 1, &value));
    return value;
}

ffnn_value random_constant(ffnn_graph *graph, uint64_t *seed, size_t width, double centre)
{
    ffnn_value value = 0;
    double *numbers = allocate(width, sizeof *numbers);
    for (size_t j = 0; j < width; j++)
        numbers[j] = (float)(centre + random_float(seed) / 2);
    assert_ok(ffnn_graph_constant(graph, numbers, width, &value));
    free(numbers);
    return value;
}

static ffnn_weights *weights_of(const float *matrix, size_t inputs, size_t outputs,
                                ffnn_layout layout)
{
    ffnn_weights *weights = NULL;
    assert_ok(ffnn_weights_create(FFNN_FLOAT32, layout ? outputs : inputs,
                                  layout ? inputs : outputs, matrix, NULL, &weights));
    /* A table keeps its floats as given, so the reference does not depend on any packing. */
    assert_ok(ffnn_weights_use_as_table(weights));
    return weights;
}

ffnn_value dense(ffnn_graph *graph, ffnn_value x, const float *matrix, size_t outputs,
                 ffnn_layout layout)
{
    ffnn_weights *weights = weights_of(matrix, ffnn_graph_width(graph, x), outputs, layout);
    assert_ok(ffnn_graph_dense(graph, x, weights, layout, &x));
    ffnn_weights_release(weights);
    return x;
}

ffnn_value random_grouped_dense(ffnn_graph *graph, uint64_t *seed, ffnn_value x, size_t groups,
                                size_t parts, size_t outputs)
{
    const size_t inputs = ffnn_graph_width(graph, x) / groups;
    ffnn_weights **matrices = allocate(parts, sizeof(ffnn_weights *));
    ffnn_layout layout = FFNN_INPUTS_BY_OUTPUTS;
    for (size_t part = 0; part < parts; part++) {
        float *matrix = ffnn_blob_new(inputs * outputs, sizeof *matrix);
        for (size_t i = 0; i < inputs * outputs; i++)
            matrix[i] = random_float(seed) * sqrtf(3 / (float)inputs);
        layout = part ? layout : (ffnn_layout)random_below(seed, 2);
        matrices[part] = weights_of(matrix, inputs, outputs, layout);
        ffnn_blob_release(matrix);
    }
    ffnn_weights *weights = matrices[0];
    if (parts > 1)
        assert_ok(ffnn_weights_stack(matrices, parts, &weights));
    assert_ok(ffnn_graph_grouped_dense(graph, x, groups, weights, layout, &x));
    ffnn_weights_release(weights);
    free(matrices);
    return x;
}

ffnn_value random_dense(ffnn_graph *graph, uint64_t *seed, ffnn_value x, size_t outputs)
{
    return random_grouped_dense(graph, seed, x, 1, 1, outputs);
}

ffnn_value activation(ffnn_graph *graph, const char *text, ffnn_value x)
{
    assert_ok(ffnn_graph_activation(graph, text, x, &x));
    return x;
}

ffnn_value binary(ffnn_graph *graph, ffnn_binary function, ffnn_value a, ffnn_value b)
{
    assert_ok(ffnn_graph_binary(graph, function, a, b, &a));
    return a;
}

ffnn_value reduce(ffnn_graph *graph, ffnn_reduction function, ffnn_value x)
{
    assert_ok(ffnn_graph_reduce(graph, function, x, &x));
    return x;
}
