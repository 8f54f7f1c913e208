#include "base/functions.h"

#include <stddef.h>

#define UNARY(constant, name, onnx, count, alpha, beta, ...) {#name, onnx, count, alpha, beta},
#define PLAIN(constant, name, onnx, ...) {#name, onnx, 0, 0, 0},
#define NORMALIZER(constant, name, count, epsilon, ...) {#name, NULL, count, epsilon, 0},

const ffnn_function_info ffnn_unary_info[] = {FFNN_UNARY_TABLE(UNARY)};
const ffnn_function_info ffnn_binary_info[] = {FFNN_BINARY_TABLE(PLAIN)};
const ffnn_function_info ffnn_reduction_info[] = {FFNN_REDUCTION_TABLE(PLAIN)};
const ffnn_function_info ffnn_normalizer_info[] = {FFNN_NORMALIZER_TABLE(NORMALIZER)};
