/* One entry of the model's metadata holds JSON, which docs/models.md describes. The others are the
 * file's own, and are kept. */
#include "formats/onnx/metadata.h"

#include <string.h>

#include "base/blob.h"
#include "base/sizes.h"
#include "formats/json.h"
#include "formats/properties.h"

/* Version 1 states none. */
enum { VERSION = 2 };

static const char *const rules[] = {"none", "largest", "threshold", "multilabel"};
static const char *const label_types[] = {"integer", "string", "real", "boolean"};
static const char *const precisions[] = {"float32", "int16", "int8"};

/* `count` if it is not there. */
static size_t index_of(const json_t *text, const char *const *choices, size_t count)
{
    size_t index = 0;
    while (index < count &&
           (!json_is_string(text) || strcmp(choices[index], json_string_value(text)) != 0))
        index++;
    return index;
}

/* An entry that is not a string is NULL, which the graph refuses. */
static const char **to_strings(ffnn_memory_pool *pool, const json_t *array)
{
    const char **strings = ffnn_memory_new(pool, json_array_size(array), sizeof *strings);
    for (size_t i = 0; strings && i < json_array_size(array); i++)
        strings[i] = json_string_value(json_array_get(array, i));
    return strings;
}

/* By the port's `is_derivative`. */
static const char *const source_keys[] = {"values_of", "derivatives_of"};

static ffnn_status read_sources(ffnn_memory_pool *pool, const json_t *output, size_t index,
                                ffnn_graph *graph)
{
    const bool is_derivative = json_object_get(output, source_keys[true]) != NULL;
    const json_t *sources = json_object_get(output, source_keys[is_derivative]);
    if (!sources)
        return FFNN_OK;
    const char **names = to_strings(pool, sources);
    return names ? ffnn_graph_set_sources(graph, index, names, json_array_size(sources),
                                          is_derivative)
                 : ffnn_memory_failure(pool);
}

static ffnn_status read_outputs(ffnn_memory_pool *pool, const json_t *outputs, ffnn_graph *graph)
{
    const size_t count = graph->output_count;
    if (json_array_size(outputs) != count)
        return ffnn_fail(FFNN_ERR_FORMAT, "it does not describe the model's %zu outputs", count);
    for (size_t i = 0; i < count; i++) {
        const json_t *output = json_array_get(outputs, i);
        const char *name = json_string_value(json_object_get(output, "name"));
        const json_t *labels = json_object_get(output, "labels");
        const char **texts = to_strings(pool, labels);
        if (!texts)
            return ffnn_memory_failure(pool);
        if (!name)
            return ffnn_fail(FFNN_ERR_FORMAT, "output %zu has no name", i);
        const ffnn_value decision = graph->outputs[i].decision;
        FFNN_TRY(ffnn_graph_rename_output(graph, i, name));
        FFNN_TRY(ffnn_graph_set_classes(
            graph, i,
            (ffnn_rule)index_of(json_object_get(output, "rule"), rules, FFNN_COUNT(rules)), texts,
            json_array_size(labels),
            (ffnn_label_type)index_of(json_object_get(output, "label_type"), label_types,
                                      FFNN_COUNT(label_types))));
        const json_t *threshold = json_object_get(output, "threshold");
        if (threshold)
            FFNN_TRY(ffnn_graph_set_threshold(
                graph, i, json_is_number(threshold) ? json_number_value(threshold) : NAN));
        FFNN_TRY(ffnn_graph_set_decision(graph, i, decision));
        FFNN_TRY(read_sources(pool, output, i, graph));
    }
    return FFNN_OK;
}

/* A float32 model states none. */
static ffnn_status read_precision(const json_t *name, ffnn_graph *graph)
{
    const size_t index = name ? index_of(name, precisions, FFNN_COUNT(precisions)) : 0;
    if (index == FFNN_COUNT(precisions))
        return ffnn_fail(FFNN_ERR_FORMAT, "the precision is not float32, int16 or int8");
    graph->precision = (ffnn_precision)index;
    return FFNN_OK;
}

static ffnn_status read_description(ffnn_memory_pool *pool, const json_t *root, ffnn_graph *graph)
{
    const json_t *columns = json_object_get(root, "columns");
    const char **names = to_strings(pool, columns);
    if (!names)
        return ffnn_memory_failure(pool);
    if (json_array_size(columns))
        FFNN_TRY(ffnn_graph_set_columns(graph, names, json_array_size(columns)));
    FFNN_TRY(read_precision(json_object_get(root, "precision"), graph));
    return read_outputs(pool, json_object_get(root, "outputs"), graph);
}

ffnn_status onnx_parse_description(ffnn_memory_pool *pool, const pb_model *model,
                                   onnx_description *description)
{
    const pb_property *own = NULL;
    *description = (onnx_description){0};
    for (size_t i = 0; i < model->n_metadata_props; i++)
        if (pb_spells(model->metadata_props[i]->key, FFNN_OWN_KEY))
            own = model->metadata_props[i];
    if (!own)
        return FFNN_OK;
    FFNN_TRY(ffnn_json_parse(pool, pb_text((const char *)own->value.data), own->value.len,
                             "the metadata entry '" FFNN_OWN_KEY "'", &description->root));
    const json_int_t stated = json_integer_value(json_object_get(description->root, "version"));
    if (stated > VERSION)
        return ffnn_fail(FFNN_ERR_UNSUPPORTED, "a newer ffnn saved this model, in format %lld",
                         (long long)stated);
    description->version = stated > 1 ? (int)stated : 1;
    return FFNN_OK;
}

ffnn_status onnx_read_properties(ffnn_memory_pool *pool, const pb_model *model, ffnn_graph *graph)
{
    const char **texts = ffnn_memory_new(pool, model->n_metadata_props, 2 * sizeof *texts);
    const char *description = ffnn_as_text(pool, model->doc_string.data, model->doc_string.len);
    if (!texts || !description)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < model->n_metadata_props; i++) {
        const pb_property *entry = model->metadata_props[i];
        texts[2 * i] = ffnn_as_text(pool, entry->key.data, entry->key.len);
        texts[2 * i + 1] = ffnn_as_text(pool, entry->value.data, entry->value.len);
    }
    graph->model_version = model->model_version;
    if (*description && !(graph->description = ffnn_blob_string(description)))
        return ffnn_no_memory("the model's metadata");
    return ffnn_keep_properties(pool, texts, model->n_metadata_props, graph);
}

ffnn_status onnx_apply_description(ffnn_memory_pool *pool, const onnx_description *description,
                                   ffnn_graph *graph)
{
    const ffnn_status status =
        description->root ? read_description(pool, description->root, graph) : FFNN_OK;
    if (status == FFNN_OK)
        return FFNN_OK;
    return ffnn_fail(status == FFNN_ERR_ARGUMENT ? FFNN_ERR_FORMAT : status,
                     "the metadata entry '" FFNN_OWN_KEY "': %s", ffnn_last_error());
}

/* Takes over both; NULL if either is, or on failure. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *with(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *from_strings(const ffnn_strings *strings)
{
    json_t *array = json_array();
    for (size_t i = 0; i < strings->count; i++)
        array = append(array, json_string(strings->items[i]));
    return array;
}

static json_t *describe(const ffnn_graph *graph)
{
    json_t *outputs = json_array();
    for (size_t i = 0; i < graph->output_count; i++) {
        const ffnn_port *port = &graph->outputs[i];
        json_t *output = with(json_object(), "name", json_string(port->name));
        output = with(output, "rule", json_string(rules[port->rule]));
        output = with(output, "label_type", json_string(label_types[port->label_type]));
        if (!isnan(port->threshold))
            output = with(output, "threshold", json_real(port->threshold));
        if (port->sources.count)
            output = with(output, source_keys[port->is_derivative], from_strings(&port->sources));
        outputs = append(outputs, with(output, "labels", from_strings(&port->labels)));
    }
    json_t *root = with(json_object(), "version", json_integer(VERSION));
    if (graph->precision != FFNN_PRECISION_FLOAT32)
        root = with(root, "precision", json_string(precisions[graph->precision]));
    return with(with(root, "columns", from_strings(&graph->column_names)), "outputs", outputs);
}

static ProtobufCBinaryData bytes_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

ffnn_status onnx_write_metadata(ffnn_memory_pool *pool, const ffnn_graph *graph, pb_model *model)
{
    json_t *root = describe(graph);
    const char *text = ffnn_json_print(pool, root);
    json_decref(root);
    const size_t count = graph->properties.count / 2 + 1;
    pb_property *entries = ffnn_memory_new(pool, count, sizeof *entries);
    model->metadata_props = ffnn_memory_new(pool, count, sizeof(void *));
    if (!text || !entries || !model->metadata_props)
        return ffnn_no_memory("the model's metadata");
    for (size_t i = 0; i < count; i++) {
        ffnn_pb__property__init(&entries[i]);
        entries[i].has_key = entries[i].has_value = true;
        entries[i].key = bytes_of(i ? graph->properties.items[2 * i - 2] : FFNN_OWN_KEY);
        entries[i].value = bytes_of(i ? graph->properties.items[2 * i - 1] : text);
        model->metadata_props[model->n_metadata_props++] = &entries[i];
    }
    model->has_model_version = graph->model_version != 0;
    model->model_version = graph->model_version;
    model->has_doc_string = graph->description != NULL;
    model->doc_string = bytes_of(pb_text(graph->description));
    return FFNN_OK;
}
