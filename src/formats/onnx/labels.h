/* Recognising how a classifier's label follows from its scores. */
#ifndef FFNN_FORMATS_ONNX_LABELS_H
#define FFNN_FORMATS_ONNX_LABELS_H

#include "formats/onnx/tensor.h"

/* Each is a part of the one before. */
typedef enum { ONNX_ANY_NUMBER, ONNX_NOT_NEGATIVE, ONNX_PROBABILITY } onnx_sign;

/* One for each value. */
ffnn_status onnx_trace_signs(onnx_context *context, onnx_sign **signs);
/* Whether the largest of `scores` is also the largest of `output`, or is a rounding away from it. A
 * label is often taken from the logits while the output holds their probabilities. */
bool onnx_shows_order(const ffnn_graph *graph, const onnx_sign *signs, ffnn_value output,
                      ffnn_value scores);
/* Behind casts to float32 and float64. */
ffnn_value onnx_behind_casts(const ffnn_graph *graph, ffnn_value value);
/* Whether `value` is scores > 0.5. `decision` is the first integer value that says so. */
bool onnx_is_threshold(const ffnn_graph *graph, ffnn_value value, ffnn_value *scores,
                       ffnn_value *decision);
/* Whether `test` is 1 just where the probability of class 1 in `output` reaches *threshold. That is
 * 0 where it would be "above a half". */
bool onnx_find_cutoff(const ffnn_graph *graph, ffnn_value test, ffnn_value output,
                      double *threshold);
/* Whether x is an ArgMax plus `first`, as ML.NET counts classes from 1. If so, it becomes that
 * decision. */
bool onnx_is_counted_class(const ffnn_graph *graph, onnx_tensor *x, int64_t *first);
/* Whether `value` is that one column of `scores`. */
bool onnx_is_column(const ffnn_graph *graph, ffnn_value value, ffnn_value scores, size_t column);

#endif
