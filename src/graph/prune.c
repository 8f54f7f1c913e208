/* Leaving out the nodes that nothing needs. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "graph/graph.h"

void ffnn_graph_mark_needed(const ffnn_graph *graph, bool *is_needed)
{
    for (size_t v = graph->node_count; v-- > 0;)
        for (size_t i = 0; is_needed[v] && i < graph->nodes[v].operand_count; i++)
            is_needed[graph->nodes[v].operands[i]] = true;
}

size_t ffnn_graph_most_operands(const ffnn_graph *graph)
{
    size_t most = 1;
    for (size_t v = 0; v < graph->node_count; v++)
        most = ffnn_max(most, graph->nodes[v].operand_count);
    return most;
}

static ffnn_status copy_node(ffnn_node node, const ffnn_value *places, ffnn_value *operands,
                             ffnn_graph *graph, ffnn_value *place)
{
    for (size_t i = 0; i < node.operand_count; i++)
        operands[i] = places[node.operands[i]];
    node.operands = operands;
    return ffnn_graph_append(graph, &node, place);
}

ffnn_status ffnn_graph_copy_needed(const ffnn_graph *source, bool *is_needed,
                                   const ffnn_element *roundings, ffnn_value *places,
                                   ffnn_graph *graph)
{
    ffnn_graph_mark_needed(source, is_needed);
    ffnn_value *operands = calloc(ffnn_graph_most_operands(source), sizeof *operands);
    ffnn_status status = operands ? FFNN_OK : ffnn_no_memory("the graph");
    for (size_t v = 0; v < source->node_count && status == FFNN_OK; v++) {
        if (!is_needed[v] || source->nodes[v].op == FFNN_OP_INPUT)
            continue;
        status = copy_node(source->nodes[v], places, operands, graph, &places[v]);
        if (status == FFNN_OK && roundings && roundings[v])
            status = ffnn_graph_cast(graph, places[v], roundings[v], &places[v]);
    }
    free(operands);
    return status;
}
