#include "graph/graph.h"

#include <string.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/text.h"

/* One node of a file may lower to several. */
#define MAX_NODES ((size_t)1 << 21)

static void release_ports(ffnn_port *ports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ffnn_blob_release(ports[i].name);
        ffnn_blob_release(ports[i].labels.items);
        ffnn_blob_release(ports[i].sources.items);
    }
    free(ports);
}

void ffnn_graph_clear_outputs(ffnn_graph *graph)
{
    release_ports(graph->outputs, graph->output_count);
    graph->outputs = NULL;
    graph->output_count = 0;
    graph->output_width = 0;
}

void ffnn_graph_truncate(ffnn_graph *graph, size_t count)
{
    while (graph->node_count > count) {
        const ffnn_node *node = &graph->nodes[--graph->node_count];
        ffnn_blob_release(node->operands);
        ffnn_blob_release(node->name);
        ffnn_weights_release(node->weights);
        ffnn_blob_release(node->numbers);
        ffnn_blob_release(node->integers);
        ffnn_blob_release(node->columns);
    }
}

void ffnn_graph_clear(ffnn_graph *graph)
{
    ffnn_name_map_clear(&graph->values_by_name);
    for (size_t i = 0; i < graph->name_count; i++)
        ffnn_blob_release(graph->names[i].name);
    free(graph->names);
    ffnn_graph_truncate(graph, 0);
    free(graph->nodes);
    release_ports(graph->inputs, graph->input_count);
    ffnn_graph_clear_outputs(graph);
    ffnn_blob_release(graph->column_names.items);
    ffnn_blob_release(graph->texts.items);
    ffnn_blob_release(graph->properties.items);
    ffnn_blob_release(graph->description);
    *graph = (ffnn_graph){0};
}

ffnn_status ffnn_graph_append(ffnn_graph *graph, const ffnn_node *node, ffnn_value *value)
{
    if (graph->node_count == MAX_NODES)
        return ffnn_fail(FFNN_ERR_LIMIT, "the graph passes the limit of %zu operations", MAX_NODES);
    ffnn_node added = *node;
    ffnn_node *nodes = ffnn_array_grow(graph->nodes, graph->node_count, sizeof *nodes);
    if (!nodes)
        return ffnn_no_memory("the graph");
    graph->nodes = nodes;
    added.operands = NULL;
    if (added.operand_count) {
        added.operands = ffnn_blob_copy(node->operands, added.operand_count, sizeof(ffnn_value));
        if (!added.operands)
            return ffnn_no_memory("the graph");
    }
    ffnn_blob_retain(added.name);
    ffnn_weights_retain(added.weights);
    ffnn_blob_retain(added.numbers);
    ffnn_blob_retain(added.integers);
    ffnn_blob_retain(added.columns);
    *value = (ffnn_value)graph->node_count;
    nodes[graph->node_count++] = added;
    return FFNN_OK;
}

static ffnn_status add_name(ffnn_graph *graph, ffnn_value value, const char *name_blob)
{
    ffnn_value_name *names = ffnn_array_grow(graph->names, graph->name_count, sizeof *names);
    if (!names)
        return ffnn_no_memory("a name");
    graph->names = names;
    FFNN_TRY(ffnn_name_map_put(&graph->values_by_name, name_blob, value));
    names[graph->name_count++] = (ffnn_value_name){ffnn_blob_retain(name_blob), value};
    if (!graph->nodes[value].name)
        graph->nodes[value].name = ffnn_blob_retain(name_blob);
    return FFNN_OK;
}

ffnn_status ffnn_graph_name(ffnn_graph *graph, ffnn_value value, const char *name)
{
    ffnn_value holder = 0;
    if (!*name)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a value's name is empty");
    if (!ffnn_is_utf8(name))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the name '%s' is not UTF-8", name);
    if (ffnn_graph_find(graph, name, &holder))
        return holder == value ? FFNN_OK
                               : ffnn_fail(FFNN_ERR_ARGUMENT, "two values are named '%s'", name);
    char *copy = ffnn_blob_string(name);
    const ffnn_status status = copy ? add_name(graph, value, copy) : ffnn_no_memory("a name");
    ffnn_blob_release(copy);
    return status;
}

bool ffnn_graph_find(const ffnn_graph *graph, const char *name, ffnn_value *value)
{
    size_t index = 0;
    if (!ffnn_name_map_get(&graph->values_by_name, name, &index))
        return false;
    *value = (ffnn_value)index;
    return true;
}

static ffnn_status copy_ports(const ffnn_port *ports, size_t count, ffnn_port **copy,
                              size_t *copied)
{
    for (size_t i = 0; i < count; i++) {
        ffnn_port *grown = ffnn_array_grow(*copy, i, sizeof *grown);
        if (!grown)
            return ffnn_no_memory("the graph");
        *copy = grown;
        grown[(*copied)++] = ports[i];
        ffnn_blob_retain(ports[i].name);
        ffnn_blob_retain(ports[i].labels.items);
        ffnn_blob_retain(ports[i].sources.items);
    }
    return FFNN_OK;
}

static ffnn_status copy_parts(const ffnn_graph *graph, ffnn_graph *copy)
{
    ffnn_value value = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        FFNN_TRY(ffnn_graph_append(copy, &graph->nodes[i], &value));
    for (size_t i = 0; i < graph->name_count; i++)
        FFNN_TRY(add_name(copy, graph->names[i].value, graph->names[i].name));
    FFNN_TRY(copy_ports(graph->inputs, graph->input_count, &copy->inputs, &copy->input_count));
    return copy_ports(graph->outputs, graph->output_count, &copy->outputs, &copy->output_count);
}

ffnn_status ffnn_graph_copy(const ffnn_graph *graph, ffnn_graph *copy)
{
    *copy = (ffnn_graph){.input_width = graph->input_width,
                         .output_width = graph->output_width,
                         .column_names = graph->column_names,
                         .texts = graph->texts,
                         .properties = graph->properties,
                         .description = ffnn_blob_retain(graph->description),
                         .model_version = graph->model_version,
                         .precision = graph->precision};
    ffnn_blob_retain(copy->column_names.items);
    ffnn_blob_retain(copy->texts.items);
    ffnn_blob_retain(copy->properties.items);
    const ffnn_status status = copy_parts(graph, copy);
    if (status != FFNN_OK)
        ffnn_graph_clear(copy);
    return status;
}

ffnn_status ffnn_strings_replace(ffnn_strings *strings, const char *const *items, size_t count)
{
    size_t bytes = count * sizeof *items;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(items[i]) + 1;
    const char **copies = ffnn_blob_new(bytes, 1);
    if (!copies)
        return ffnn_no_memory("names");
    char *text = (char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = text;
        text = stpcpy(text, items[i]) + 1;
    }
    ffnn_blob_release(strings->items);
    *strings = (ffnn_strings){count, copies};
    return FFNN_OK;
}

const char *ffnn_graph_property(const ffnn_graph *graph, const char *key)
{
    for (size_t i = 0; i + 1 < graph->properties.count; i += 2)
        if (strcmp(graph->properties.items[i], key) == 0)
            return graph->properties.items[i + 1];
    return NULL;
}

const char *ffnn_node_operation(const ffnn_node *node)
{
    static const char *const reductions[] = {
#define REDUCTION_NAME(constant, name, ...) "reduce_" #name,
        FFNN_REDUCTION_TABLE(REDUCTION_NAME)};
    static const char *const others[] = {[FFNN_OP_INPUT] = "input",
                                         [FFNN_OP_CONSTANT] = "constant",
                                         [FFNN_OP_DENSE] = "dense",
                                         [FFNN_OP_PRODUCT] = "product",
                                         [FFNN_OP_CHOOSE] = "choose",
                                         [FFNN_OP_PICK] = "pick",
                                         [FFNN_OP_CONCATENATE] = "concatenate",
                                         [FFNN_OP_EMBED] = "embed",
                                         [FFNN_OP_ONE_HOT] = "one_hot",
                                         [FFNN_OP_FIND] = "find",
                                         [FFNN_OP_CAST] = "cast",
                                         [FFNN_OP_FOLLOW] = "follow_decision",
                                         [FFNN_OP_CHAIN] = "chain_rule",
                                         [FFNN_OP_NORMALIZE_CHAIN] = "normalize_chain_rule"};
    switch (node->op) {
    case FFNN_OP_UNARY:
        return ffnn_unary_info[node->function].name;
    case FFNN_OP_BINARY:
        return ffnn_binary_info[node->function].name;
    case FFNN_OP_REDUCE:
        return reductions[node->function];
    case FFNN_OP_NORMALIZE:
        return ffnn_normalizer_info[node->function].name;
    default:
        return others[node->op];
    }
}

uint64_t ffnn_node_parameters(const ffnn_node *node)
{
    if (node->weights)
        return node->weights->rows * node->weights->columns * ffnn_weights_parts(node->weights);
    return node->op == FFNN_OP_FIND ? node->table_rows : node->numbers ? node->width : 0;
}

ffnn_status ffnn_graph_parameters(const ffnn_graph *graph, uint64_t *count)
{
    ffnn_address_map counted = {0};
    ffnn_status status = FFNN_OK;
    *count = 0;
    for (size_t v = 0; v < graph->node_count && status == FFNN_OK; v++) {
        const ffnn_node *node = &graph->nodes[v];
        if (!ffnn_address_map_get(&counted, node->weights, NULL))
            *count += ffnn_node_parameters(node);
        if (node->weights)
            status = ffnn_address_map_put(&counted, node->weights, v);
    }
    ffnn_address_map_clear(&counted);
    return status;
}
