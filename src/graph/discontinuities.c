/* Finding the values whose last digit can change the answer outright. */
#include <stdlib.h>

#include "base/error.h"
#include "graph/quantization.h"

bool ffnn_is_discontinuous(const ffnn_graph *graph, const ffnn_node *node)
{
    bool reads_real = false;
    for (size_t i = 0; i < node->operand_count; i++)
        reads_real |= ffnn_is_real(ffnn_graph_type(graph, node->operands[i]));
    if (!reads_real)
        return false;
    switch (node->op) {
    case FFNN_OP_UNARY:
        return node->function == FFNN_UNARY_FLOOR || node->function == FFNN_UNARY_CEIL ||
               node->function == FFNN_UNARY_ROUND || node->function == FFNN_UNARY_TRUNCATE ||
               node->function == FFNN_UNARY_QUANTIZE || node->function == FFNN_UNARY_SIGN ||
               node->function == FFNN_UNARY_THRESHOLDED_RELU;
    case FFNN_OP_BINARY:
        return node->function == FFNN_BINARY_MOD || node->function == FFNN_BINARY_FMOD ||
               (ffnn_is_comparison(node->function) && !ffnn_tests_for_nan(node));
    case FFNN_OP_EMBED:
    case FFNN_OP_ONE_HOT:
        return true;
    default:
        return !ffnn_is_real(node->type) || ffnn_is_half(node->type);
    }
}

void ffnn_mark_discontinuities(const ffnn_graph *graph, ffnn_marks *marks)
{
    for (size_t v = 0; v < graph->node_count; v++) {
        const ffnn_node *node = &graph->nodes[v];
        marks[v].feeds_discontinuity = false;
        marks[v].follows_dense = node->op == FFNN_OP_DENSE;
        for (size_t i = 0; i < node->operand_count; i++)
            marks[v].follows_dense |= marks[node->operands[i]].follows_dense;
    }
    for (size_t v = graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        const bool passes_it_on = marks[v].feeds_discontinuity && node->op != FFNN_OP_DENSE;
        /* Requantising may be a step out, so that the scaling before it can be fused. */
        const bool requantizes = marks[v].follows_dense && ffnn_quantizes(node);
        if (marks[v].is_dead || requantizes ||
            (!passes_it_on && !ffnn_is_discontinuous(graph, node)))
            continue;
        for (size_t i = 0; i < node->operand_count; i++)
            marks[node->operands[i]].feeds_discontinuity |=
                ffnn_is_real(ffnn_graph_type(graph, node->operands[i]));
    }
}

ffnn_status ffnn_graph_keep_input_digits(ffnn_graph *graph)
{
    ffnn_marks *marks = calloc(graph->node_count, sizeof *marks);
    if (!marks)
        return ffnn_no_memory("the graph");
    ffnn_mark_discontinuities(graph, marks);
    bool is_rounded = false;
    for (size_t i = 0; i < graph->input_count; i++)
        is_rounded |= marks[graph->inputs[i].value].feeds_discontinuity;
    for (size_t v = graph->node_count; is_rounded && v-- > 0;) { /* operands change last */
        ffnn_node *node = &graph->nodes[v];
        const bool has_table = node->op == FFNN_OP_EMBED || node->op == FFNN_OP_ONE_HOT;
        const bool asks_for_rounding =
            node->op == FFNN_OP_CAST && ffnn_graph_type(graph, node->operands[0]) == FFNN_FLOAT32;
        if (node->type == FFNN_FLOAT32 && !marks[v].follows_dense && !has_table &&
            !asks_for_rounding)
            node->type = FFNN_FLOAT64;
    }
    free(marks);
    return FFNN_OK;
}
