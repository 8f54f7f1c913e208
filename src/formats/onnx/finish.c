/* From lowered tensors to the finished graph: the nodes that are needed, their names, and the
 * ports. */
#include <inttypes.h>

#include "formats/onnx/outputs.h"

static ffnn_status label_text(onnx_context *context, const onnx_tensor *labels, size_t index,
                              const char **text)
{
    const int64_t number = onnx_get(labels, index).integer;
    if (labels->type == FFNN_STRING)
        *text = onnx_text(context, labels, index);
    else if (labels->type == FFNN_BOOL)
        *text = number ? "True" : "False";
    else
        *text = ffnn_memory_print(&context->pool,
                                  labels->type == FFNN_UINT64 ? "%" PRIu64 : "%" PRId64, number);
    return *text ? FFNN_OK : ffnn_memory_failure(&context->pool);
}

static ffnn_status set_classes(onnx_context *context, const onnx_output *item, ffnn_graph *graph)
{
    ffnn_memory_pool *pool = &context->pool;
    const size_t count = item->labels ? onnx_count(item->labels) : 0;
    const ffnn_element type = item->labels ? item->labels->type : FFNN_INT64;
    const char **texts = ffnn_memory_new(pool, count, sizeof *texts);
    if (!texts)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(label_text(context, item->labels, i, &texts[i]));
    return ffnn_graph_set_classes(graph, graph->output_count - 1, item->rule, texts, count,
                                  type == FFNN_STRING ? FFNN_LABELS_STRING
                                  : type == FFNN_BOOL ? FFNN_LABELS_BOOLEAN
                                                      : FFNN_LABELS_INTEGER);
}

/* The nodes that compute a label get no names, and so are dropped: the rule stands for them. */
static bool gives_name(const onnx_slot *slot)
{
    return slot->depth == 0 && slot->tensor->kind == ONNX_ROWS && !slot->tensor->is_decision &&
           !pb_begins(slot->name, ONNX_MADE_UP_PREFIX);
}

/* A 16-bit real is computed as a float32, which is only more accurate, except on the way from the
 * input to a discontinuity. For each value there, find the type that it must be rounded to. */
static ffnn_status find_roundings(onnx_reader *reader, const onnx_output_list *list,
                                  ffnn_element **types)
{
    const ffnn_graph *lowered = &reader->context.graph;
    *types = ffnn_memory_zeroed(&reader->context.pool, lowered->node_count, sizeof **types);
    if (!*types)
        return ffnn_memory_failure(&reader->context.pool);
    for (size_t i = 0; i < reader->slot_count; i++) {
        const onnx_tensor *tensor = reader->slots[i].tensor;
        if (!tensor || tensor->kind != ONNX_ROWS || !ffnn_is_half(tensor->type))
            continue;
        const ffnn_marks marks = list->marks[tensor->value];
        const ffnn_op op = lowered->nodes[tensor->value].op;
        if (marks.feeds_discontinuity && !marks.follows_dense && op != FFNN_OP_PICK &&
            op != FFNN_OP_CONCATENATE && op != FFNN_OP_CONSTANT)
            (*types)[tensor->value] = tensor->type;
    }
    return FFNN_OK;
}

static ffnn_status copy_inputs(const onnx_reader *reader, ffnn_value *places, ffnn_graph *graph)
{
    const onnx_slot *inputs = reader->slots + reader->initializer_count;
    for (const onnx_slot *slot = inputs; slot < inputs + reader->input_count; slot++)
        if (slot->tensor->kind == ONNX_ROWS)
            FFNN_TRY(ffnn_graph_input(graph, slot->name, slot->tensor->type,
                                      onnx_count(slot->tensor), &places[slot->tensor->value]));
    return FFNN_OK;
}

ffnn_status onnx_finish(onnx_reader *reader, ffnn_graph *graph)
{
    ffnn_memory_pool *pool = &reader->context.pool;
    onnx_output_list outputs = {.context = &reader->context};
    FFNN_TRY(onnx_list_outputs(reader, &outputs));

    const ffnn_graph *lowered = &reader->context.graph;
    ffnn_value *places = ffnn_memory_zeroed(pool, lowered->node_count, sizeof *places);
    bool *is_needed = ffnn_memory_zeroed(pool, lowered->node_count, sizeof *is_needed);
    if (!places || !is_needed)
        return ffnn_memory_failure(pool);
    const onnx_slot *first = reader->slots + reader->initializer_count + reader->input_count;
    const onnx_slot *end = reader->slots + reader->slot_count;
    for (const onnx_slot *slot = first; slot < end; slot++)
        if (gives_name(slot))
            is_needed[slot->tensor->value] = true;
    for (size_t i = 0; i < outputs.count; i++)
        is_needed[outputs.items[i].value] = is_needed[outputs.items[i].decision] = true;
    ffnn_element *roundings = NULL;
    FFNN_TRY(find_roundings(reader, &outputs, &roundings));
    FFNN_TRY(copy_inputs(reader, places, graph));
    FFNN_TRY(ffnn_graph_copy_needed(lowered, is_needed, roundings, places, graph));

    for (const onnx_slot *slot = first; slot < end; slot++)
        if (gives_name(slot))
            FFNN_TRY(ffnn_graph_name(graph, places[slot->tensor->value], slot->name));
    for (size_t i = 0; i < outputs.count; i++) {
        const onnx_output *item = &outputs.items[i];
        FFNN_TRY(ffnn_graph_output(graph, item->name, places[item->value]));
        if (item->is_decided || item->rule != FFNN_RULE_NONE)
            FFNN_TRY(set_classes(&reader->context, item, graph));
        if (item->threshold != 0)
            FFNN_TRY(ffnn_graph_set_threshold(graph, graph->output_count - 1, item->threshold));
        if (item->decision)
            FFNN_TRY(
                ffnn_graph_set_decision(graph, graph->output_count - 1, places[item->decision]));
    }
    FFNN_TRY(onnx_check_refusals(reader, &outputs, graph));
    return onnx_renumber_codes(&reader->context, graph);
}
