/* Derivatives as a graph-to-graph transform. The result is made of the graph's own operations, so
 * it plans, saves and can be derived again like any other. */
#ifndef FFNN_DERIVATIVES_JACOBIAN_H
#define FFNN_DERIVATIVES_JACOBIAN_H

#include "graph/graph.h"

typedef struct {
    const size_t *outputs; /* columns of the output matrix; NULL for the first `count` */
    size_t count;
    const bool *varies; /* for each input column; the derivative by any other is 0 */
} ffnn_jacobian_request;

/* See ffnn_model_jacobian(). `result` starts empty; the caller clears it, even on failure. */
ffnn_status ffnn_graph_jacobian(const ffnn_graph *source, const ffnn_jacobian_request *request,
                                ffnn_graph *result);

#endif
