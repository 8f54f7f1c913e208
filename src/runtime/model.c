/* Making, deriving, saving and freeing models. */
#include "runtime/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/text.h"
#include "derivatives/jacobian.h"
#include "formats/formats.h"
#include "runtime/float_mode.h"
#include "runtime/sized.h"

static void destroy(ffnn_model *model)
{
    ffnn_graph_clear(&model->graph);
    ffnn_plan_release(model->plan);
    free(model->generated_names);
    free(model->output_layouts);
    free(model);
}

void ffnn_model_free(ffnn_model *model)
{
    if (model && model->other_references-- == 0)
        destroy(model);
}

static void offer_name(ffnn_model *model, ffnn_value value, const char *prefix, size_t number)
{
    ffnn_generated_name name;
    ffnn_value holder = 0;
    (void)snprintf(name, sizeof name, "%s%u", prefix, (unsigned)number);
    if (!ffnn_graph_find(&model->graph, name, &holder))
        memcpy(model->generated_names[value], name, sizeof name);
}

/* Later offers replace earlier ones, so the best free name stays. */
static void make_up_names(ffnn_model *model)
{
    for (ffnn_value v = 0; v < model->graph.node_count; v++) {
        if (model->graph.nodes[v].name)
            continue;
        offer_name(model, v, "#", v);
        if (!model->generated_names[v][0])
            offer_name(model, v, "##", v);
    }
    for (size_t l = 0; l < model->plan->layer_count; l++) {
        offer_name(model, model->plan->layers[l].a, "a", l + 1);
        offer_name(model, model->plan->layers[l].z, "z", l + 1);
    }
}

/* For graphs with the same nodes. */
static bool can_share_plan(const ffnn_graph *a, const ffnn_graph *b)
{
    bool same = a->precision == b->precision && a->output_count == b->output_count;
    for (size_t i = 0; same && i < a->output_count; i++)
        same = a->outputs[i].value == b->outputs[i].value &&
               a->outputs[i].decision == b->outputs[i].decision;
    return same;
}

static ffnn_status complete(ffnn_model *model, const ffnn_model *parent)
{
    const ffnn_graph *graph = &model->graph;
    if (parent && can_share_plan(graph, &parent->graph))
        model->plan = ffnn_plan_retain(parent->plan);
    else
        FFNN_TRY(ffnn_plan_create(graph, parent ? parent->plan : NULL, &model->plan));

    model->generated_names = calloc(graph->node_count, sizeof *model->generated_names);
    model->output_layouts = calloc(graph->output_count, sizeof *model->output_layouts);
    if (!model->generated_names || !model->output_layouts)
        return ffnn_no_memory("a model");
    make_up_names(model);
    for (size_t i = 0, offset = 0; i < graph->output_count; i++) {
        model->output_layouts[i] =
            (ffnn_output_layout){(uint32_t)offset, ffnn_port_cutoff(graph, &graph->outputs[i])};
        offset += ffnn_graph_width(graph, graph->outputs[i].value);
    }
    return ffnn_graph_parameters(graph, &model->parameter_count);
}

ffnn_status ffnn_model_from_graph(ffnn_status status, ffnn_graph *graph, const ffnn_model *parent,
                                  ffnn_model **model)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_model *made = status == FFNN_OK ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        ffnn_graph_clear(graph);
        return status == FFNN_OK ? ffnn_no_memory("a model") : status;
    }
    made->graph = *graph;
    status = complete(made, parent);
    if (status == FFNN_OK)
        *model = made;
    else
        destroy(made);
    return status;
}

/* Every call that makes a model starts here, so that the handle is NULL on any failure. */
static ffnn_status begin(const void *source, const char *source_name, ffnn_model **model)
{
    if (!model)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the pointer for the new model is NULL");
    *model = NULL;
    return source ? FFNN_OK : ffnn_fail(FFNN_ERR_ARGUMENT, "%s is NULL", source_name);
}

static ffnn_status read_load_options(const ffnn_load_options *given, ffnn_load_options *options)
{
    FFNN_TRY(ffnn_read_options(given, options, sizeof *options, FFNN_ZEROED_LOAD_OPTIONS));
    for (size_t i = 0; i < options->external_file_count; i++) {
        const ffnn_external_file *file =
            options->external_files ? &options->external_files[i] : NULL;
        if (!file || !file->name || (!file->data && file->length))
            return ffnn_fail(FFNN_ERR_ARGUMENT, "external file %zu has a NULL name or data", i);
    }
    for (size_t i = 0; i < options->select_count; i++)
        if (!options->select || !options->select[i])
            return ffnn_fail(FFNN_ERR_ARGUMENT, "a name to select is NULL");
    return FFNN_OK;
}

/* Names such as z1 come from the plan, so the whole model is made first. */
static ffnn_status finish_loading(ffnn_status status, ffnn_graph *graph,
                                  const ffnn_load_options *options, ffnn_model **model)
{
    if (!options->select_count)
        return ffnn_model_from_graph(status, graph, NULL, model);
    ffnn_model *whole = NULL;
    FFNN_TRY(ffnn_model_from_graph(status, graph, NULL, &whole));
    status = ffnn_model_select(whole, options->select, options->select_count, model);
    ffnn_model_free(whole);
    return status;
}

ffnn_status ffnn_model_load(const char *path, const ffnn_load_options *options, ffnn_model **model)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_load_options whole;
    ffnn_graph graph = {0};
    FFNN_TRY(begin(path, "path", model));
    FFNN_TRY(read_load_options(options, &whole));
    return finish_loading(ffnn_read_file(path, &whole, &graph), &graph, &whole, model);
}

ffnn_status ffnn_model_load_memory(const void *data, size_t length,
                                   const ffnn_load_options *options, ffnn_model **model)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_load_options whole;
    ffnn_graph graph = {0};
    FFNN_TRY(begin(data, "data", model));
    FFNN_TRY(read_load_options(options, &whole));
    return finish_loading(ffnn_read_memory(data, length, &whole, &graph), &graph, &whole, model);
}

ffnn_status ffnn_model_save(const ffnn_model *model, const char *path)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    if (!model || !path)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model or path is NULL");
    return ffnn_write_file(&model->graph, path);
}

ffnn_status ffnn_model_save_memory(const ffnn_model *model, void **data, size_t *length)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    if (data)
        *data = NULL;
    if (!model || !data || !length)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model, data or length is NULL");
    *length = 0;
    return ffnn_write_memory(&model->graph, data, length);
}

void ffnn_buffer_free(void *data)
{
    ffnn_blob_release(data);
}

/* The graph's own names come first, then the outputs', then z1, a1... and the made-up ones. */
static bool find_value(const ffnn_model *model, const char *name, ffnn_value *value)
{
    const ffnn_graph *graph = &model->graph;
    if (ffnn_graph_find(graph, name, value))
        return true;
    for (size_t i = 0; i < graph->output_count; i++) {
        *value = graph->outputs[i].value;
        if (strcmp(name, graph->outputs[i].name) == 0)
            return true;
    }
    const char *digits = name + strspn(name, "za#");
    if (!*digits || digits[strspn(digits, "0123456789")])
        return false;
    const unsigned long number = strtoul(digits, NULL, 10);
    if (digits == name + 1 && *name != '#' && number >= 1 && number <= model->plan->layer_count) {
        const ffnn_layer *layer = &model->plan->layers[number - 1];
        *value = *name == 'z' ? layer->z : layer->a;
        return true;
    }
    *value = (ffnn_value)number;
    return *name == '#' && number < graph->node_count;
}

static ffnn_status no_such_value(const ffnn_model *model, const char *name)
{
    char known[1024] = "";
    for (size_t l = 0; l < 2 * model->plan->layer_count; l++) {
        char alias[24];
        (void)snprintf(alias, sizeof alias, "%c%zu", l % 2 ? 'a' : 'z', l / 2 + 1);
        ffnn_list_append(known, sizeof known, "", alias);
    }
    for (size_t i = 0; i < model->graph.name_count; i++)
        ffnn_list_append(known, sizeof known, "", model->graph.names[i].name);
    return ffnn_fail(FFNN_ERR_ARGUMENT, "no value is named '%s'; there are %s", name, known);
}

static ffnn_status select_output(const ffnn_model *model, const char *name, ffnn_graph *graph)
{
    ffnn_value value = 0;
    if (!name)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a name to select is NULL");
    if (!find_value(model, name, &value))
        return no_such_value(model, name);
    FFNN_TRY(ffnn_graph_output(graph, name, value));
    for (size_t i = 0; i < model->graph.output_count; i++) {
        const ffnn_port *port = &model->graph.outputs[i];
        if (port->value == value)
            return ffnn_graph_copy_classes(graph, graph->output_count - 1, port);
    }
    return FFNN_OK;
}

ffnn_status ffnn_model_select(const ffnn_model *model, const char *const *names, size_t count,
                              ffnn_model **selected)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_graph graph;
    FFNN_TRY(begin(model, "model", selected));
    if (!names || !count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "no names to select");
    FFNN_TRY(ffnn_graph_copy(&model->graph, &graph));
    ffnn_graph_clear_outputs(&graph);
    ffnn_status status = FFNN_OK;
    for (size_t i = 0; i < count && status == FFNN_OK; i++)
        status = select_output(model, names[i], &graph);
    return ffnn_model_from_graph(status, &graph, model, selected);
}

ffnn_status ffnn_model_jacobian(const ffnn_model *model, const size_t *outputs, size_t count,
                                ffnn_model **result)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    FFNN_TRY(begin(model, "model", result));
    const size_t width = model->graph.input_width;
    bool *varies = calloc(width, sizeof *varies);
    if (!varies)
        return ffnn_no_memory("the derivatives");
    for (size_t j = 0; j < width; j++)
        varies[j] =
            model->plan->columns[j].kind == FFNN_COLUMN_REAL && !model->plan->columns[j].is_ignored;
    const ffnn_jacobian_request request = {outputs, outputs ? count : model->graph.output_width,
                                           varies};
    ffnn_graph graph = {0};
    ffnn_status status = ffnn_graph_jacobian(&model->graph, &request, &graph);
    free(varies);
    status = ffnn_model_from_graph(status, &graph, NULL, result);
    if (status == FFNN_ERR_LIMIT)
        ffnn_set_error("the derivatives of %zu outputs by %zu inputs are too large%s: %s",
                       request.count, width, request.count > 1 ? "; choose fewer outputs" : "",
                       ffnn_last_error());
    return status;
}

ffnn_status ffnn_model_with_columns(const ffnn_model *model, const char *const *names, size_t count,
                                    ffnn_model **named)
{
    ffnn_graph graph;
    FFNN_TRY(begin(model, "model", named));
    FFNN_TRY(ffnn_graph_copy(&model->graph, &graph));
    return ffnn_model_from_graph(ffnn_graph_set_columns(&graph, names, count), &graph, model,
                                 named);
}

ffnn_status ffnn_model_with_classes(const ffnn_model *model, size_t output, ffnn_rule rule,
                                    const char *const *labels, size_t count, ffnn_label_type type,
                                    ffnn_model **labelled)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_graph graph;
    FFNN_TRY(begin(model, "model", labelled));
    FFNN_TRY(ffnn_graph_copy(&model->graph, &graph));
    return ffnn_model_from_graph(ffnn_graph_set_classes(&graph, output, rule, labels, count, type),
                                 &graph, model, labelled);
}

ffnn_status ffnn_model_with_threshold(const ffnn_model *model, size_t output, double threshold,
                                      ffnn_model **result)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_graph graph;
    FFNN_TRY(begin(model, "model", result));
    FFNN_TRY(ffnn_graph_copy(&model->graph, &graph));
    return ffnn_model_from_graph(ffnn_graph_set_threshold(&graph, output, threshold), &graph, model,
                                 result);
}

ffnn_status ffnn_model_with_precision(const ffnn_model *model, ffnn_precision precision,
                                      ffnn_model **result)
{
    ffnn_graph graph;
    FFNN_TRY(begin(model, "model", result));
    if ((unsigned)precision > FFNN_PRECISION_INT8)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%d is not an ffnn_precision", (int)precision);
    FFNN_TRY(ffnn_graph_copy(&model->graph, &graph));
    graph.precision = precision;
    return ffnn_model_from_graph(FFNN_OK, &graph, model, result);
}
