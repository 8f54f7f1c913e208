/* A file with outputs that cannot be computed. It loads only if the caller chooses among the rest.
 */
#include "base/text.h"
#include "formats/onnx/outputs.h"

/* The values nearest to the refused nodes stand in for what those would have given. So the layers
 * before them are the model's too, and have the numbers that the file's order gives them. */
static ffnn_status output_last_values(ffnn_memory_pool *pool, ffnn_graph *graph)
{
    bool *is_read = ffnn_memory_zeroed(pool, graph->node_count, sizeof *is_read);
    if (!is_read)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < graph->output_count; i++)
        is_read[graph->outputs[i].value] = true;
    for (size_t v = 0; v < graph->node_count; v++)
        for (size_t i = 0; i < graph->nodes[v].operand_count; i++)
            is_read[graph->nodes[v].operands[i]] = true;
    for (ffnn_value v = 0; v < graph->node_count; v++)
        if (!is_read[v] && graph->nodes[v].name && graph->nodes[v].type != FFNN_STRING)
            FFNN_TRY(ffnn_graph_output(graph, graph->nodes[v].name, v));
    return FFNN_OK;
}

static bool has_layer(const ffnn_graph *graph)
{
    for (size_t v = 0; v < graph->node_count; v++)
        if (graph->nodes[v].op == FFNN_OP_DENSE)
            return true;
    return false;
}

/* NULL unless the caller chose a value that was refused. */
static const char *refusal_of_choice(const onnx_reader *reader)
{
    for (size_t i = 0; i < reader->options->select_count; i++) {
        const onnx_slot *slot = onnx_find(reader, reader->options->select[i]);
        if (slot && slot->tensor->kind == ONNX_REFUSED)
            return slot->tensor->data;
    }
    return NULL;
}

ffnn_status onnx_check_refusals(onnx_reader *reader, const onnx_output_list *list,
                                ffnn_graph *graph)
{
    const char *reason = refusal_of_choice(reader);
    if (!reason && !list->refusal)
        return FFNN_OK;
    const size_t output_count = graph->output_count;
    FFNN_TRY(output_last_values(&reader->context.pool, graph));
    if (!reason && reader->options->select_count && graph->output_count)
        return FFNN_OK;

    reason = reason ? reason : list->refusal;
    char names[768] = "";
    const size_t count = output_count || !has_layer(graph) ? output_count : graph->output_count;
    for (size_t i = 0; i < count; i++)
        ffnn_list_append(names, sizeof names, "'", graph->outputs[i].name);
    if (!count)
        return onnx_refuse("%s", reason);
    return onnx_refuse(
        "%.1100s. %s %s; choose with the load option 'select' (--select in the command)", reason,
        output_count ? "The outputs that can be computed are"
                     : "No output can be computed, but values before them can, such as",
        names);
}
