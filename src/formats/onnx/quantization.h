/* Quantising and dequantising tensors, and products that keep their operands' whole numbers.
 *
 * A quantised tensor is a true integer value of the graph, which a file may move, output or select.
 * It is a cast of reals, and what dequantises it reads those, so a run seldom computes the cast. */
#ifndef FFNN_FORMATS_ONNX_QUANTIZATION_H
#define FFNN_FORMATS_ONNX_QUANTIZATION_H

#include "formats/onnx/tensor.h"

/* real = (integer - zero_point) * scale. Both broadcast to the tensor. */
typedef struct {
    onnx_tensor scale, zero_point;
} onnx_quantizer;

/* A vector of parameters lies along `axis` of x. If `block` is not 0, each serves that many
 * positions there. An absent zero point is a 0 of `type`. */
typedef struct {
    int64_t axis;
    size_t block;
    ffnn_element type;
    unsigned bits; /* 0 unless the type stands for a shorter one */
} onnx_layout_of_scales;

/* `scale` and `zero_point` may be NULL, for 1 and 0. */
ffnn_status onnx_make_quantizer(onnx_context *context, const onnx_tensor *x,
                                const onnx_tensor *scale, const onnx_tensor *zero_point,
                                onnx_layout_of_scales layout, onnx_quantizer *quantizer);

/* To the zero point's type. */
ffnn_status onnx_quantize(onnx_context *context, const onnx_tensor *x,
                          const onnx_quantizer *quantizer, onnx_tensor *out);
/* To uint8, with a quantizer for each row. */
ffnn_status onnx_quantize_rows(onnx_context *context, const onnx_tensor *x, onnx_tensor *out,
                               onnx_quantizer *quantizer);
/* x less its zero point, as float32. */
ffnn_status onnx_count_steps(onnx_context *context, const onnx_tensor *x,
                             const onnx_tensor *zero_point, onnx_tensor *out);
/* To float32. */
ffnn_status onnx_dequantize(onnx_context *context, const onnx_tensor *x,
                            const onnx_quantizer *quantizer, onnx_tensor *out);
/* Reals that are whole, and within the type's range, as that integer type. */
ffnn_status onnx_as_integers(onnx_context *context, const onnx_tensor *x, ffnn_element type,
                             onnx_tensor *out);

/* onnx_multiply(). Dequantised weights stay whole, and their scales follow the layer. */
ffnn_status onnx_multiply_quantized(onnx_context *context, const onnx_tensor *left,
                                    const onnx_tensor *right, onnx_tensor *out);
/* Mul. If that scales a layer's sums by the step of each row, the step goes before the layer, where
 * an int8 kernel can take it in. */
ffnn_status onnx_scale_sums(onnx_context *context, const onnx_tensor *left,
                            const onnx_tensor *right, onnx_tensor *out);

#endif
