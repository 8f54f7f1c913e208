/* The public builder: names and arrays in, graph operations out. */
#include <stdio.h>
#include <stdlib.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"

struct ffnn_builder {
    ffnn_graph graph;
    size_t finished_nodes; /* those of the calls that succeeded */
    bool has_affine;       /* whose arithmetic is promised in double */
};

ffnn_status ffnn_builder_create(ffnn_builder **builder)
{
    if (!builder)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the pointer for the new builder is NULL");
    *builder = calloc(1, sizeof **builder);
    return *builder ? FFNN_OK : ffnn_no_memory("a builder");
}

void ffnn_builder_free(ffnn_builder *builder)
{
    if (builder)
        ffnn_graph_clear(&builder->graph);
    free(builder);
}

static ffnn_status find(const ffnn_builder *builder, const char *name, ffnn_value *value)
{
    if (!builder)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "builder is NULL");
    if (!builder->graph.node_count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the builder is empty: add an input first");
    *value = (ffnn_value)builder->graph.node_count - 1;
    if (name && !ffnn_graph_find(&builder->graph, name, value))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "no value is named '%s'", name);
    return FFNN_OK;
}

/* Name the value that a call added or, if the call failed, take back what it added. */
static ffnn_status finish_call(ffnn_builder *builder, const char *name, ffnn_status status)
{
    ffnn_graph *graph = &builder->graph;
    if (status == FFNN_OK && name)
        status = ffnn_graph_name(graph, (ffnn_value)graph->node_count - 1, name);
    else if (name)
        ffnn_set_error("'%s': %s", name, ffnn_last_error());
    if (status != FFNN_OK)
        ffnn_graph_truncate(graph, builder->finished_nodes);
    builder->finished_nodes = graph->node_count;
    return status;
}

static ffnn_status check_given_width(const ffnn_graph *graph, ffnn_value x, size_t width)
{
    if (width != ffnn_graph_width(graph, x))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the layer takes %zu inputs, but is given %zu", width,
                         ffnn_graph_width(graph, x));
    return FFNN_OK;
}

/* *x becomes function(*x, floats), unless `floats` is NULL. */
static ffnn_status with_floats(ffnn_graph *graph, ffnn_binary function, const float *floats,
                               ffnn_value *x)
{
    const size_t width = ffnn_graph_width(graph, *x);
    if (!floats)
        return FFNN_OK;
    double *numbers = calloc(width, sizeof *numbers);
    if (!numbers)
        return ffnn_no_memory("a constant");
    for (size_t j = 0; j < width; j++)
        numbers[j] = floats[j];
    const ffnn_status status = ffnn_graph_with_constant(graph, function, *x, numbers, width, x);
    free(numbers);
    return status;
}

ffnn_status ffnn_builder_input(ffnn_builder *builder, const char *name, size_t width)
{
    char usual[32] = "input";
    ffnn_value value = 0;
    if (!builder)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "builder is NULL");
    if (builder->graph.input_count)
        (void)snprintf(usual, sizeof usual, "input%zu", builder->graph.input_count + 1);
    return finish_call(
        builder, NULL,
        ffnn_graph_input(&builder->graph, name ? name : usual, FFNN_FLOAT32, width, &value));
}

static ffnn_status add_dense(ffnn_graph *graph, ffnn_value x, size_t inputs, size_t outputs,
                             const float *weights, ffnn_layout layout, const float *bias)
{
    if (!weights)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "weights is NULL");
    if (layout != FFNN_INPUTS_BY_OUTPUTS && layout != FFNN_OUTPUTS_BY_INPUTS)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "unknown layout %d", (int)layout);
    FFNN_TRY(check_given_width(graph, x, inputs));
    FFNN_TRY(ffnn_check_width(outputs));
    const float *matrix = ffnn_blob_copy(weights, inputs, outputs * sizeof *weights);
    if (!matrix)
        return ffnn_fail(FFNN_ERR_MEMORY, "out of memory for %zu x %zu weights", inputs, outputs);
    const ffnn_status status =
        ffnn_graph_dense_of_floats(graph, x, matrix, inputs, outputs, layout, &x);
    ffnn_blob_release(matrix);
    return status == FFNN_OK ? with_floats(graph, FFNN_BINARY_ADD, bias, &x) : status;
}

ffnn_status ffnn_builder_dense(ffnn_builder *builder, const char *name, const char *from,
                               size_t inputs, size_t outputs, const float *weights,
                               ffnn_layout layout, const float *bias)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_value x = 0;
    FFNN_TRY(find(builder, from, &x));
    return finish_call(builder, name,
                       add_dense(&builder->graph, x, inputs, outputs, weights, layout, bias));
}

ffnn_status ffnn_builder_activation(ffnn_builder *builder, const char *name, const char *from,
                                    const char *activation)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_value x = 0;
    FFNN_TRY(find(builder, from, &x));
    if (!activation)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "activation is NULL");
    return finish_call(builder, name, ffnn_graph_activation(&builder->graph, activation, x, &x));
}

static ffnn_status add_affine(ffnn_graph *graph, ffnn_value x, size_t width, const double *mean,
                              const double *scale, const double *bias)
{
    FFNN_TRY(check_given_width(graph, x, width));
    if (!mean && !scale && !bias)
        return ffnn_graph_unary(graph, FFNN_UNARY_IDENTITY, x, 0, 0, &x);
    FFNN_TRY(ffnn_graph_with_constant(graph, FFNN_BINARY_SUB, x, mean, width, &x));
    FFNN_TRY(ffnn_graph_with_constant(graph, FFNN_BINARY_MUL, x, scale, width, &x));
    return ffnn_graph_with_constant(graph, FFNN_BINARY_ADD, x, bias, width, &x);
}

ffnn_status ffnn_builder_affine(ffnn_builder *builder, const char *name, const char *from,
                                size_t width, const double *mean, const double *scale,
                                const double *bias)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_value x = 0;
    FFNN_TRY(find(builder, from, &x));
    FFNN_TRY(finish_call(builder, name, add_affine(&builder->graph, x, width, mean, scale, bias)));
    builder->has_affine = true;
    return FFNN_OK;
}

static ffnn_status add_layer_norm(ffnn_graph *graph, ffnn_value x, size_t width, const float *scale,
                                  const float *bias, float epsilon)
{
    FFNN_TRY(check_given_width(graph, x, width));
    FFNN_TRY(ffnn_graph_normalize(graph, FFNN_LAYER_NORM, x, epsilon, &x));
    FFNN_TRY(with_floats(graph, FFNN_BINARY_MUL, scale, &x));
    return with_floats(graph, FFNN_BINARY_ADD, bias, &x);
}

ffnn_status ffnn_builder_layer_norm(ffnn_builder *builder, const char *name, const char *from,
                                    size_t width, const float *scale, const float *bias,
                                    float epsilon)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_value x = 0;
    FFNN_TRY(find(builder, from, &x));
    return finish_call(builder, name,
                       add_layer_norm(&builder->graph, x, width, scale, bias, epsilon));
}

ffnn_status ffnn_builder_add(ffnn_builder *builder, const char *name, const char *left,
                             const char *right)
{
    ffnn_value a = 0, b = 0;
    FFNN_TRY(find(builder, left, &a));
    FFNN_TRY(find(builder, right, &b));
    return finish_call(builder, name,
                       ffnn_graph_binary(&builder->graph, FFNN_BINARY_ADD, a, b, &a));
}

ffnn_status ffnn_builder_concatenate(ffnn_builder *builder, const char *name,
                                     const char *const *parts, size_t count)
{
    ffnn_value joined = 0;
    FFNN_TRY(find(builder, NULL, &joined));
    if (!parts || !count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "no parts to concatenate");
    FFNN_TRY(ffnn_check_width(count));
    ffnn_value *values = calloc(count, sizeof *values);
    ffnn_status status = values ? FFNN_OK : ffnn_no_memory("the graph");
    for (size_t i = 0; i < count && status == FFNN_OK; i++)
        status = find(builder, parts[i], &values[i]);
    if (status == FFNN_OK)
        status = ffnn_graph_concatenate(&builder->graph, values, count, &joined);
    free(values);
    return finish_call(builder, name, status);
}

static ffnn_status add_output(ffnn_graph *graph, ffnn_value value)
{
    char usual[32] = "output";
    if (graph->output_count)
        (void)snprintf(usual, sizeof usual, "output%zu", graph->output_count + 1);
    const char *name = graph->nodes[value].name;
    return ffnn_graph_output(graph, name ? name : usual, value);
}

ffnn_status ffnn_builder_output(ffnn_builder *builder, const char *from)
{
    ffnn_value value = 0;
    FFNN_TRY(find(builder, from, &value));
    return add_output(&builder->graph, value);
}

ffnn_status ffnn_builder_columns(ffnn_builder *builder, const char *const *names, size_t count)
{
    ffnn_value latest = 0;
    FFNN_TRY(find(builder, NULL, &latest));
    return ffnn_graph_set_columns(&builder->graph, names, count);
}

ffnn_status ffnn_builder_classes(ffnn_builder *builder, ffnn_rule rule, const char *const *labels,
                                 size_t count, ffnn_label_type type)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    if (!builder || !builder->graph.output_count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "classes need a builder with an output");
    return ffnn_graph_set_classes(&builder->graph, builder->graph.output_count - 1, rule, labels,
                                  count, type);
}

ffnn_status ffnn_builder_build(const ffnn_builder *builder, ffnn_model **model)
{
    ffnn_graph graph;
    ffnn_value latest = 0;
    if (!model)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the pointer for the new model is NULL");
    *model = NULL;
    FFNN_TRY(find(builder, NULL, &latest));
    FFNN_TRY(ffnn_graph_copy(&builder->graph, &graph));
    ffnn_status status = graph.output_count ? FFNN_OK : add_output(&graph, latest);
    if (status == FFNN_OK && builder->has_affine)
        status = ffnn_graph_keep_input_digits(&graph);
    return ffnn_model_from_graph(status, &graph, NULL, model);
}
