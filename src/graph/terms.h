/* Recognising arithmetic with a constant: biases, batch normalisation, scalers. */
#ifndef FFNN_GRAPH_TERMS_H
#define FFNN_GRAPH_TERMS_H

#include "graph/graph.h"

/* Arithmetic between a value and a constant: x * factor + addend, column by column. */
typedef struct {
    ffnn_value x;
    const ffnn_node *constant;
    ffnn_binary function;
    bool constant_first;
} ffnn_term;

bool ffnn_as_term(const ffnn_graph *graph, ffnn_value value, ffnn_term *term);
bool ffnn_term_scales(const ffnn_term *term);
double ffnn_term_factor(const ffnn_term *term, size_t column);
double ffnn_term_addend(const ffnn_term *term, size_t column);

static inline double ffnn_constant_at(const ffnn_node *constant, size_t column)
{
    return constant->numbers[column < constant->width ? column
                             : constant->width <= 1   ? 0
                                                      : column % constant->width];
}

#endif
