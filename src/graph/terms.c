#include "graph/terms.h"

bool ffnn_as_term(const ffnn_graph *graph, ffnn_value value, ffnn_term *term)
{
    const ffnn_node *node = &graph->nodes[value];
    if (node->op != FFNN_OP_BINARY || !ffnn_is_real(node->type))
        return false;
    const bool constant_first = graph->nodes[node->operands[1]].op != FFNN_OP_CONSTANT;
    *term =
        (ffnn_term){node->operands[constant_first], &graph->nodes[node->operands[!constant_first]],
                    node->function, constant_first};
    const bool is_linear = node->function == FFNN_BINARY_ADD || node->function == FFNN_BINARY_SUB ||
                           node->function == FFNN_BINARY_MUL ||
                           (node->function == FFNN_BINARY_DIV && !constant_first);
    return is_linear && term->constant->op == FFNN_OP_CONSTANT &&
           ffnn_graph_width(graph, term->x) == node->width;
}

bool ffnn_term_scales(const ffnn_term *term)
{
    return term->function == FFNN_BINARY_MUL || term->function == FFNN_BINARY_DIV ||
           (term->function == FFNN_BINARY_SUB && term->constant_first);
}

double ffnn_term_factor(const ffnn_term *term, size_t column)
{
    if (term->function == FFNN_BINARY_MUL)
        return ffnn_constant_at(term->constant, column);
    if (term->function == FFNN_BINARY_DIV)
        return 1 / ffnn_constant_at(term->constant, column);
    return ffnn_term_scales(term) ? -1 : 1;
}

double ffnn_term_addend(const ffnn_term *term, size_t column)
{
    /* Adding -0 changes nothing, not even the sign of a zero. */
    if (term->function == FFNN_BINARY_MUL || term->function == FFNN_BINARY_DIV)
        return -0.0;
    const double number = ffnn_constant_at(term->constant, column);
    return term->function == FFNN_BINARY_SUB && !term->constant_first ? -number : number;
}
