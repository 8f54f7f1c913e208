/* Asking what a node is, for the passes that look for patterns. */
#ifndef FFNN_GRAPH_MATCHING_H
#define FFNN_GRAPH_MATCHING_H

#include "graph/graph.h"

/* That function of the whole row: a node that works on groups does not match. */
static inline bool ffnn_node_is(const ffnn_node *node, ffnn_op op, unsigned function)
{
    return node->op == op && node->function == function && ffnn_groups(node) == 1;
}

static inline bool ffnn_is_unary(const ffnn_node *node, ffnn_unary function)
{
    return ffnn_node_is(node, FFNN_OP_UNARY, function);
}

static inline bool ffnn_is_binary(const ffnn_node *node, ffnn_binary function)
{
    return ffnn_node_is(node, FFNN_OP_BINARY, function);
}

static inline bool ffnn_moves_columns(const ffnn_node *node)
{
    return node->op == FFNN_OP_INPUT || node->op == FFNN_OP_PICK || node->op == FFNN_OP_CONCATENATE;
}

/* A softmax or a log-softmax of the whole row. */
static inline bool ffnn_is_any_softmax(const ffnn_node *node)
{
    return ffnn_node_is(node, FFNN_OP_NORMALIZE, FFNN_SOFTMAX) ||
           ffnn_node_is(node, FFNN_OP_NORMALIZE, FFNN_LOG_SOFTMAX);
}

/* A constant with that number in every column. */
static inline bool ffnn_is_filled_with(const ffnn_node *node, double number)
{
    for (size_t i = 0; node->op == FFNN_OP_CONSTANT && i < node->width; i++)
        if (node->numbers[i] != number)
            return false;
    return node->op == FFNN_OP_CONSTANT;
}

/* A constant of one column. */
static inline bool ffnn_as_scalar(const ffnn_graph *graph, ffnn_value value, double *number)
{
    const ffnn_node *node = &graph->nodes[value];
    if (node->op != FFNN_OP_CONSTANT || node->width != 1)
        return false;
    *number = node->numbers[0];
    return true;
}

static inline const ffnn_node *ffnn_operand_node(const ffnn_graph *graph, const ffnn_node *node,
                                                 size_t index)
{
    return &graph->nodes[node->operands[index]];
}

#endif
