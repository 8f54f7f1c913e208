/* Loading an ONNX file: parse it, lower its nodes, and keep what is needed. */
#include <string.h>

#include "base/blob.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/reader.h"

typedef struct {
    ffnn_memory_pool *pool;
    bool has_failed;
} parser_memory;

static void *parser_allocate(void *state, size_t bytes)
{
    parser_memory *memory = state;
    void *block = ffnn_memory_new(memory->pool, bytes, 1);
    memory->has_failed |= !block;
    return block;
}

static void parser_free(void *state, void *block)
{
    (void)state;
    (void)block;
}

ffnn_status onnx_parse(onnx_reader *reader, const ProtobufCMessageDescriptor *descriptor,
                       const uint8_t *bytes, size_t length, ProtobufCMessage **message)
{
    parser_memory memory = {&reader->context.pool, false};
    ProtobufCAllocator allocator = {parser_allocate, parser_free, &memory};
    *message = protobuf_c_message_unpack(descriptor, &allocator, length, bytes);
    if (memory.has_failed)
        return ffnn_memory_failure(memory.pool);
    return *message
               ? FFNN_OK
               : onnx_invalid("this is not ONNX or safetensors, or it is damaged or cut short");
}

static ffnn_status parse_model(onnx_reader *reader, const ffnn_source *source)
{
    if (source->length > ONNX_MAX_FILE_BYTES)
        return ffnn_fail(FFNN_ERR_LIMIT,
                         "%zu bytes pass the limit of 2 GiB in a protobuf file; export the model "
                         "with external data",
                         source->length);
    uint8_t *copy = source->path ? ffnn_blob_new(source->length, 1) : NULL;
    if (source->path && !copy)
        return ffnn_no_memory("the model's file");
    ffnn_status status = copy ? ffnn_source_read(source, 0, source->length, copy) : FFNN_OK;

    /* The parser's notes on an unpacked list of numbers take up to 13 times its size. */
    ffnn_memory_pool *pool = &reader->context.pool;
    pool->allowance = FFNN_BASE_ALLOWANCE;
    ffnn_memory_grant(pool, 2 * source->length);
    ProtobufCMessage *message = NULL;
    if (status == FFNN_OK)
        status = onnx_parse(reader, &ffnn_pb__model__descriptor, copy ? copy : source->bytes,
                            source->length, &message);
    ffnn_blob_release(copy);
    reader->model = (const pb_model *)message;
    pool->allowance = FFNN_BASE_ALLOWANCE;
    ffnn_memory_grant(pool, source->length);
    return status;
}

static ffnn_status check_model(onnx_reader *reader)
{
    const pb_model *model = reader->model;
    if (!model->graph || !model->n_opset_import)
        return onnx_invalid("this is not ONNX or safetensors, or it is cut short: it has no %s",
                            model->graph ? "operator set" : "graph");
    return onnx_import_opset(reader, model->opset_import, model->n_opset_import);
}

static ffnn_status lower(onnx_reader *reader, bool vectors_are_rows)
{
    const pb_graph *graph = reader->model->graph;
    FFNN_TRY(onnx_define_inputs(reader, vectors_are_rows));
    return onnx_lower_nodes(reader, graph->node, graph->n_node);
}

static size_t count_refused_outputs(const onnx_reader *reader)
{
    const pb_graph *graph = reader->model->graph;
    size_t count = 0;
    for (size_t i = 0; i < graph->n_output; i++) {
        const onnx_slot *slot = onnx_find(reader, pb_text(graph->output[i]->name));
        count += slot && slot->tensor->kind == ONNX_REFUSED;
    }
    return count;
}

static ffnn_status forget_all_but_initializers(onnx_reader *reader)
{
    ffnn_graph_clear(&reader->context.graph);
    ffnn_address_map_clear(&reader->context.values_by_matrix);
    ffnn_name_map_clear(&reader->scope.slots_by_name);
    reader->slot_count = reader->initializer_count;
    reader->input_count = reader->nodes_seen = reader->nodes_lowered = 0;
    for (size_t i = 0; i < reader->slot_count; i++)
        FFNN_TRY(ffnn_name_map_put(&reader->scope.slots_by_name, reader->slots[i].name, i));
    return FFNN_OK;
}

/* Beside an input with a fixed batch, a vector is part of that batch. So is one whose elements
 * meet the first layer one at a time. */
static bool multiplies_a_vector(const onnx_context *context)
{
    const ffnn_graph *graph = &context->graph;
    for (size_t v = 0; v < graph->node_count && !context->fixed_batch; v++) {
        const ffnn_node *node = &graph->nodes[v];
        if (node->op == FFNN_OP_DENSE && ffnn_graph_width(graph, node->operands[0]) > 1)
            return ffnn_weights_inputs(node->weights, node->layout) > 1;
    }
    return false;
}

/* The leading axis is the batch, unless that fails and a dense layer takes the vector whole. */
static ffnn_status lower_either_way(onnx_reader *reader)
{
    const ffnn_status first = lower(reader, false);
    const bool has_failed = first == FFNN_OK
                                ? count_refused_outputs(reader) > 0
                                : first == FFNN_ERR_UNSUPPORTED || first == FFNN_ERR_FORMAT;
    if (!has_failed || !onnx_has_vector_input(reader))
        return first;
    const size_t first_progress = reader->nodes_lowered;
    FFNN_TRY(forget_all_but_initializers(reader));
    const ffnn_status second = lower(reader, true);
    const bool is_better = second == FFNN_OK ? multiplies_a_vector(&reader->context) &&
                                                   (!count_refused_outputs(reader) ||
                                                    reader->nodes_lowered > first_progress)
                                             : reader->nodes_lowered >= first_progress;
    if (is_better || second == FFNN_ERR_MEMORY || second == FFNN_ERR_LIMIT)
        return second;
    FFNN_TRY(forget_all_but_initializers(reader));
    return lower(reader, false);
}

/* For an input such as [None, None], try an unlikely width, and see which a layer asks for. */
static ffnn_status infer_free_width(onnx_reader *reader)
{
    enum { UNLIKELY_WIDTH = 4099 };
    onnx_context *context = &reader->context;
    if (!onnx_has_input_of_free_width(reader))
        return FFNN_OK;
    context->free_width = UNLIKELY_WIDTH;
    const ffnn_status status = lower(reader, false);
    if (status == FFNN_ERR_MEMORY)
        return status;
    /* A refusal that no width would avoid is the better one to report. */
    const pb_graph *graph = reader->model->graph;
    if (status == FFNN_OK && !context->needed_width && !reader->options->select_count &&
        graph->n_output && count_refused_outputs(reader) == graph->n_output)
        return onnx_result(reader, pb_text(graph->output[0]->name), &(const onnx_tensor *){NULL});
    context->free_width = context->needed_width;
    return forget_all_but_initializers(reader);
}

/* Version 1 declared every input float32. Only its constants show that a model was float64. */
static bool is_float64_of_version_1(const onnx_reader *reader)
{
    const pb_graph *graph = reader->model->graph;
    for (size_t i = 0; reader->saved_version == 1 && i < graph->n_initializer; i++)
        if (graph->initializer[i]->data_type == FFNN_FLOAT64)
            return true;
    return false;
}

static ffnn_status read_model(onnx_reader *reader, const ffnn_source *source, ffnn_graph *graph)
{
    FFNN_TRY(parse_model(reader, source));
    FFNN_TRY(check_model(reader));
    FFNN_TRY(onnx_read_properties(&reader->context.pool, reader->model, graph));
    reader->context.missing_text = ffnn_graph_property(graph, FFNN_MISSING_TEXT_KEY);
    onnx_description description;
    FFNN_TRY(onnx_parse_description(&reader->context.pool, reader->model, &description));
    reader->saved_version = description.version;
    reader->context.keeps_nodes = reader->saved_version != 0;
    FFNN_TRY(onnx_index_functions(reader));
    const bool needs_widening = is_float64_of_version_1(reader);
    reader->context.compares_floats = needs_widening;
    FFNN_TRY(onnx_define_initializers(reader, reader->model->graph));
    reader->initializer_count = reader->slot_count;
    FFNN_TRY(infer_free_width(reader));
    FFNN_TRY(lower_either_way(reader));
    /* The graph blames its caller's arguments, but these come from the file. */
    const ffnn_status status = onnx_finish(reader, graph);
    if (status != FFNN_OK)
        return status == FFNN_ERR_ARGUMENT ? FFNN_ERR_FORMAT : status;
    if (needs_widening)
        FFNN_TRY(ffnn_graph_keep_input_digits(graph));
    return onnx_apply_description(&reader->context.pool, &description, graph);
}

ffnn_status ffnn_read_onnx(const ffnn_source *source, const ffnn_load_options *options,
                           ffnn_graph *graph)
{
    onnx_reader reader = {.options = options, .path = source->path};
    const ffnn_status status = read_model(&reader, source, graph);
    ffnn_source_close(&reader.open_file);
    ffnn_name_map_clear(&reader.files_seen);
    ffnn_name_map_clear(&reader.functions_by_key);
    ffnn_name_map_clear(&reader.scope.slots_by_name);
    ffnn_address_map_clear(&reader.context.values_by_matrix);
    ffnn_name_map_clear(&reader.context.codes_by_text);
    ffnn_graph_clear(&reader.context.graph);
    ffnn_memory_clear(&reader.context.pool);
    return status;
}
