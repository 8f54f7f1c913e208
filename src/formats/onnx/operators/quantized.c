/* Operators of quantised files. Most dequantise their operands, do what a plain operator does, and
 * quantise the result. */
#include <string.h>

#include "formats/onnx/operators.h"
#include "formats/onnx/quantization.h"

/* Where a vector of parameters lies in a matrix product's operands. */
enum { BY_ROW = -2, BY_COLUMN = -1 };

/* ---- QuantizeLinear and DequantizeLinear ---- */

static ffnn_status read_quantizer(onnx_call *call, ffnn_element type, unsigned bits,
                                  onnx_quantizer *quantizer)
{
    const int64_t block = onnx_int(call, "block_size", 0);
    if (block < 0)
        return onnx_invalid("its block size is negative");
    const onnx_layout_of_scales layout = {onnx_int(call, "axis", 1), (size_t)block, type, bits};
    return onnx_make_quantizer(call->context, call->in[0], call->in[1], call->in[2], layout,
                               quantizer);
}

static ffnn_status lower_quantize(onnx_call *call)
{
    const int64_t listed = onnx_int(call, "output_dtype", 0);
    int64_t type = listed ? listed : FFNN_UINT8;
    const unsigned bits = onnx_widen_short_type(&type);
    if (!ffnn_element_size(type))
        return onnx_refuse("element type %lld is not supported", (long long)type);
    onnx_quantizer quantizer;
    FFNN_TRY(read_quantizer(call, (ffnn_element)type, bits, &quantizer));
    return onnx_quantize(call->context, call->in[0], &quantizer, call->out);
}

static ffnn_status lower_dequantize(onnx_call *call)
{
    const int64_t listed = onnx_int(call, "output_dtype", 0);
    const int64_t type = listed ? listed : call->in[1]->type;
    if (!ffnn_element_size(type) || !ffnn_is_real((ffnn_element)type))
        return onnx_refuse("it cannot give element type %lld", (long long)type);
    onnx_quantizer quantizer;
    FFNN_TRY(read_quantizer(call, call->in[0]->type, 0, &quantizer));
    FFNN_TRY(onnx_dequantize(call->context, call->in[0], &quantizer, call->out));
    return onnx_cast(call->context, call->out, (ffnn_element)type, call->out);
}

/* ---- QLinear operators ---- */

/* Of x, from the input at `scale` and the next. */
static ffnn_status quantizer_at(onnx_call *call, const onnx_tensor *x, size_t scale, int64_t axis,
                                ffnn_element type, onnx_quantizer *quantizer)
{
    if (!x || !call->in[scale])
        return onnx_invalid("its input %zu is missing", scale + !!x);
    return onnx_make_quantizer(call->context, x, call->in[scale], call->in[scale + 1],
                               (onnx_layout_of_scales){.axis = axis, .type = type}, quantizer);
}

/* The input at `first`, which its scale and zero point follow. */
static ffnn_status real_input(onnx_call *call, size_t first, int64_t axis, onnx_tensor *out)
{
    const onnx_tensor *x = call->in[first];
    onnx_quantizer quantizer;
    FFNN_TRY(quantizer_at(call, x, first + 1, axis, x ? x->type : FFNN_UINT8, &quantizer));
    return onnx_dequantize(call->context, x, &quantizer, out);
}

/* Without a zero point, the result has the type of the input at `like`. */
static ffnn_status quantize_result(onnx_call *call, size_t scale, size_t like)
{
    onnx_quantizer quantizer;
    FFNN_TRY(quantizer_at(call, call->out, scale, BY_COLUMN, call->in[like]->type, &quantizer));
    return onnx_quantize(call->context, call->out, &quantizer, call->out);
}

/* The operator is the one whose name follows "QLinear". The variant counts its operands. */
static ffnn_status lower_qlinear(onnx_call *call)
{
    const size_t count = (size_t)call->variant;
    onnx_tensor reals[2];
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(real_input(call, 3 * i, i ? BY_COLUMN : BY_ROW, &reals[i]));
    if (onnx_int(call, "channels_last", 0))
        return onnx_refuse("channels_last is not supported");
    FFNN_TRY(onnx_lower_as(call, call->node->op_type + strlen("QLinear"), reals, count));
    return quantize_result(call, 3 * count, 0);
}

static ffnn_status lower_qlinear_softmax(onnx_call *call)
{
    const size_t rank = call->in[0]->shape.rank;
    size_t axis = 0;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", -1), rank, &axis));
    FFNN_TRY(real_input(call, 0, BY_COLUMN, call->out));
    FFNN_TRY(onnx_normalize(call->context, FFNN_SOFTMAX, call->out, axis,
                            onnx_int(call, "opset", 13) < 13 ? rank : axis + 1, 0, call->out));
    /* ONNX Runtime, whose operator this is, rounds the count of steps in 1 down. */
    onnx_quantizer quantizer;
    FFNN_TRY(quantizer_at(call, call->out, 3, BY_COLUMN, call->in[0]->type, &quantizer));
    const ffnn_unary functions[] = {FFNN_UNARY_RECIPROCAL, FFNN_UNARY_FLOOR, FFNN_UNARY_RECIPROCAL};
    for (size_t i = 0; i < FFNN_COUNT(functions); i++)
        FFNN_TRY(onnx_unary(call->context, functions[i], &quantizer.scale, 0, 0, &quantizer.scale));
    return onnx_quantize(call->context, call->out, &quantizer, call->out);
}

static ffnn_status lower_qlinear_where(onnx_call *call)
{
    onnx_tensor if_set, if_clear;
    FFNN_TRY(real_input(call, 1, BY_COLUMN, &if_set));
    FFNN_TRY(real_input(call, 4, BY_COLUMN, &if_clear));
    FFNN_TRY(onnx_choose(call->context, call->in[0], &if_set, &if_clear, call->out));
    return quantize_result(call, 7, 1);
}

static ffnn_status lower_qlinear_concat(onnx_call *call)
{
    const size_t count = call->node->n_input / 3;
    if (call->node->n_input % 3 != 2)
        return onnx_invalid("each of its parts needs a scale and a zero point");
    onnx_tensor *parts = ffnn_memory_new(&call->context->pool, count, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&call->context->pool);
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(real_input(call, 2 + 3 * i, BY_COLUMN, &parts[i]));
    FFNN_TRY(onnx_lower_as(call, "Concat", parts, count));
    return quantize_result(call, 0, 2);
}

/* QGemm and QLinearConv. The variant is the input of the bias, which is in the steps of the sums.
 */
static ffnn_status lower_quantized_layer(onnx_call *call)
{
    onnx_context *context = call->context;
    const bool is_gemm = call->variant == 6;
    const onnx_tensor *bias = call->in[call->variant];
    const size_t result_scale = is_gemm ? 7 : 6;
    onnx_tensor reals[3], step;
    FFNN_TRY(real_input(call, 0, BY_ROW, &reals[0]));
    FFNN_TRY(real_input(call, 3, is_gemm && !onnx_int(call, "transB", 0), &reals[1]));
    if (bias) {
        FFNN_TRY(onnx_binary(context, FFNN_BINARY_MUL, call->in[1], call->in[4], &step));
        FFNN_TRY(
            onnx_with_scalar(context, FFNN_BINARY_MUL, &step, onnx_float(call, "alpha", 1), &step));
        FFNN_TRY(onnx_cast(context, bias, FFNN_FLOAT32, &reals[2]));
        FFNN_TRY(onnx_binary(context, FFNN_BINARY_MUL, &reals[2], &step, &reals[2]));
    }
    FFNN_TRY(onnx_lower_as(call, is_gemm ? "Gemm" : "Conv", reals, bias ? 3 : 2));
    return call->in[result_scale] ? quantize_result(call, result_scale, 0) : FFNN_OK;
}

/* ---- Products of integers, and dynamic quantisation ---- */

/* The sums of (a - its zero point) (b - its zero point), as reals. */
static ffnn_status multiply_steps(onnx_call *call, bool is_convolution, const onnx_tensor *a,
                                  const onnx_tensor *a_zero, const onnx_tensor *b_zero)
{
    const onnx_tensor *operands[] = {a, call->in[1]}, *zero_points[] = {a_zero, b_zero};
    const int64_t axes[] = {BY_ROW, is_convolution ? 0 : BY_COLUMN};
    onnx_tensor steps[2];
    for (size_t i = 0; i < 2; i++) {
        const onnx_layout_of_scales layout = {.axis = axes[i], .type = operands[i]->type};
        onnx_quantizer quantizer;
        FFNN_TRY(onnx_make_quantizer(call->context, operands[i], NULL, zero_points[i], layout,
                                     &quantizer));
        FFNN_TRY(onnx_count_steps(call->context, operands[i], &quantizer.zero_point, &steps[i]));
    }
    return onnx_lower_as(call, is_convolution ? "Conv" : "MatMul", steps, 2);
}

static ffnn_status lower_integer_product(onnx_call *call)
{
    FFNN_TRY(multiply_steps(call, call->variant, call->in[0], call->in[2], call->in[3]));
    return onnx_as_integers(call->context, call->out, FFNN_INT32, call->out);
}

static ffnn_status scale_and_add(onnx_call *call, const onnx_tensor *a_scale,
                                 const onnx_tensor *b_scale, const onnx_tensor *bias)
{
    onnx_context *context = call->context;
    onnx_tensor factor;
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_MUL, a_scale, b_scale, &factor));
    FFNN_TRY(onnx_scale_sums(context, call->out, &factor, call->out));
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, call->out, bias, call->out));
    return onnx_cast(context, call->out, b_scale->type, call->out);
}

static ffnn_status lower_matmul_integer_to_float(onnx_call *call)
{
    FFNN_TRY(multiply_steps(call, false, call->in[0], call->in[4], call->in[5]));
    return scale_and_add(call, call->in[2], call->in[3], call->in[6]);
}

static ffnn_status lower_dynamic_quantize(onnx_call *call)
{
    onnx_quantizer quantizer;
    if (call->node->n_output != 3)
        return onnx_invalid("it needs three outputs");
    FFNN_TRY(onnx_quantize_rows(call->context, call->in[0], call->out, &quantizer));
    call->out[1] = quantizer.scale;
    call->out[2] = quantizer.zero_point;
    return FFNN_OK;
}

static ffnn_status lower_dynamic_quantize_matmul(onnx_call *call)
{
    onnx_quantizer quantizer;
    onnx_tensor a;
    FFNN_TRY(onnx_quantize_rows(call->context, call->in[0], &a, &quantizer));
    FFNN_TRY(multiply_steps(call, false, &a, &quantizer.zero_point, call->in[3]));
    return scale_and_add(call, &quantizer.scale, call->in[2], call->in[4]);
}

/* ---- Weights of a few bits, in blocks ---- */

/* Bytes of packed numbers as a matrix of `rows` rows, of which `columns` numbers are kept. */
static ffnn_status unpack_rows(onnx_context *context, const onnx_tensor *packed, unsigned bits,
                               size_t rows, size_t columns, onnx_tensor *out)
{
    FFNN_TRY(onnx_require_constant(packed, "the weights"));
    const size_t length = onnx_count(packed) / rows * (8 / bits);
    if (packed->type != FFNN_UINT8 || onnx_count(packed) % rows || length < columns)
        return onnx_invalid("packed numbers of shape %s do not fit its sizes",
                            onnx_describe(&packed->shape).text);
    onnx_shape shape = {0};
    FFNN_TRY(onnx_push_axis(&shape, rows, false));
    FFNN_TRY(onnx_push_axis(&shape, length, false));
    FFNN_TRY(onnx_unpack(context, packed, FFNN_UINT8, bits, shape, out));
    return length == columns ? FFNN_OK : onnx_slice(context, out, 1, 0, 1, columns, out);
}

/* The products are in float32, whatever lower accuracy the node permits. */
static ffnn_status lower_matmul_n_bits(onnx_call *call)
{
    onnx_context *context = call->context;
    const int64_t bits = onnx_int(call, "bits", 4), block = onnx_int(call, "block_size", 0);
    const int64_t inputs = onnx_int(call, "K", 0), outputs = onnx_int(call, "N", 0);
    if (inputs < 1 || outputs < 1 || block < 1)
        return onnx_invalid("its sizes must be positive");
    if ((bits != 2 && bits != 4 && bits != 8) || call->in[4])
        return onnx_refuse("it is supported for 2, 4 or 8 bits, without g_idx");
    if (onnx_int(call, "weight_prepacked", 0))
        return onnx_refuse("its weights are packed for a GPU");
    onnx_tensor weights, scales, zero_points;
    FFNN_TRY(unpack_rows(context, call->in[1], (unsigned)bits, (size_t)outputs, (size_t)inputs,
                         &weights));
    const onnx_shape by_block = {.rank = 2,
                                 .dims = {(size_t)outputs, (size_t)((inputs - 1) / block + 1)}};
    if (onnx_count(call->in[2]) != onnx_span(&by_block, 0, 2))
        return onnx_invalid("it needs a scale for each block");
    FFNN_TRY(onnx_require_constant(call->in[2], "the scales"));
    FFNN_TRY(onnx_reshape(context, call->in[2], by_block, &scales));
    FFNN_TRY(call->in[3] ? unpack_rows(context, call->in[3], (unsigned)bits, by_block.dims[0],
                                       by_block.dims[1], &zero_points)
                         : onnx_scalar(context, FFNN_UINT8, 1U << (bits - 1), &zero_points));
    const onnx_layout_of_scales layout = {.axis = 1, .block = (size_t)block};
    onnx_quantizer quantizer;
    FFNN_TRY(onnx_make_quantizer(context, &weights, &scales, &zero_points, layout, &quantizer));
    FFNN_TRY(onnx_dequantize(context, &weights, &quantizer, &weights));
    FFNN_TRY(onnx_transpose(context, &weights, (size_t[]){1, 0}, &weights));
    FFNN_TRY(onnx_multiply(context, call->in[0], &weights, call->out));
    return onnx_apply(context, FFNN_BINARY_ADD, call->out, call->in[5], call->out);
}

/* ONNX Runtime has some in both its own domain and the standard one. A zero point may be left out
 * before a later input, so least_inputs stops at the first. */
const onnx_operator onnx_quantized_operators[] = {
    {"ConvInteger", lower_integer_product, 2, 4, ONNX_CONV_ATTRIBUTES, true, 0},
    {"DequantizeLinear", lower_dequantize, 2, 3, "axis:i block_size:i output_dtype:i", 0, 0},
    {"DynamicQuantizeLinear", lower_dynamic_quantize, 1, 1, "", 0, 0},
    {"DynamicQuantizeMatMul", lower_dynamic_quantize_matmul, 3, 5, "", 0, 0},
    {"MatMulInteger", lower_integer_product, 2, 4, "", false, 0},
    {"MatMulIntegerToFloat", lower_matmul_integer_to_float, 4, 7, "", 0, 0},
    {"MatMulNBits", lower_matmul_n_bits, 3, 6,
     "K:i N:i accuracy_level:i bits:i block_size:i weight_prepacked:i", 0, 0},
    {"QGemm", lower_quantized_layer, 2, 9, "alpha:f transA:i transB:i", 6, 0},
    {"QLinearAdd", lower_qlinear, 2, 8, "", 2, 0},
    {"QLinearConcat", lower_qlinear_concat, 5, ONNX_ANY_INPUTS, "axis:i", 0, 0},
    {"QLinearConv", lower_quantized_layer, 8, 9, ONNX_CONV_ATTRIBUTES, 8, 0},
    {"QLinearGlobalAveragePool", lower_qlinear, 2, 5, "channels_last:i", 1, 0},
    {"QLinearLeakyRelu", lower_qlinear, 2, 5, "alpha:f", 1, 0},
    {"QLinearMatMul", lower_qlinear, 8, 8, "", 2, 0},
    {"QLinearMul", lower_qlinear, 2, 8, "", 2, 0},
    {"QLinearSigmoid", lower_qlinear, 2, 5, "", 1, 0},
    {"QLinearSoftmax", lower_qlinear_softmax, 2, 5, "axis:i opset:i", 0, 0},
    {"QLinearWhere", lower_qlinear_where, 9, 9, "", 0, 0},
    {"QuantizeLinear", lower_quantize, 2, 3,
     "axis:i block_size:i output_dtype:i precision:i saturate:i", 0, 0},
    {0}};
