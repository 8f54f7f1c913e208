/* Quantised values in a graph. Each is held as a real: its count of steps from zero, which is the
 * file's integer less the zero point. The function `quantize` makes such counts. */
#ifndef FFNN_GRAPH_QUANTIZATION_H
#define FFNN_GRAPH_QUANTIZATION_H

#include "graph/graph.h"

/* x as DynamicQuantizeLinear gives it for one row at a time. x is about steps * step. */
typedef struct {
    ffnn_value x, steps;
    ffnn_value step, zero_point; /* one column each */
} ffnn_quantized_rows;

ffnn_status ffnn_graph_quantize_rows(ffnn_graph *graph, ffnn_value x, ffnn_quantized_rows *rows);
/* Whether ffnn_graph_quantize_rows() made `steps`. */
bool ffnn_as_quantized_rows(const ffnn_graph *graph, ffnn_value steps, ffnn_quantized_rows *rows);
/* Whether `value` is those steps times their step. */
bool ffnn_as_dequantized_rows(const ffnn_graph *graph, ffnn_value value, ffnn_quantized_rows *rows);

/* Whether each row holds whole numbers that are at most 255 apart. */
bool ffnn_holds_bytes(const ffnn_graph *graph, ffnn_value value);
/* Whether `value` is quantize(...) times one constant, which is then *scale. */
bool ffnn_as_dequantized(const ffnn_graph *graph, ffnn_value value, ffnn_value *steps,
                         double *scale);
/* What was quantised and dequantised to give `value`; otherwise `value` itself. */
ffnn_value ffnn_behind_quantization(const ffnn_graph *graph, ffnn_value value);

static inline bool ffnn_quantizes(const ffnn_node *node)
{
    return node->op == FFNN_OP_UNARY && node->function == FFNN_UNARY_QUANTIZE;
}

#endif
