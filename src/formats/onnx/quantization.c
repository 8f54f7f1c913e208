#include "formats/onnx/quantization.h"

#include <float.h>

#include "graph/matching.h"
#include "graph/quantization.h"

/* What a dequantised constant was made of. Its elements lie in the same order as those of `steps`,
 * and `inner` of them in a row share each of the scales in turn. */
struct onnx_dequantized {
    const void *data; /* of that constant; a tensor with other data has merely copied the pointer */
    onnx_tensor steps, scales;
    size_t inner;
};

/* ---- Parameters ---- */

/* Whether a constant's elements are all one number. */
static bool is_uniform(const onnx_tensor *x, double *number)
{
    if (x->kind != ONNX_CONSTANT || x->times_batch || !onnx_count(x))
        return false;
    *number = onnx_get(x, 0).value;
    for (size_t i = 1, count = onnx_count(x); i < count; i++)
        if (onnx_get(x, i).value != *number)
            return false;
    return true;
}

static ffnn_status repeat_blocks(onnx_context *context, const onnx_tensor *x, size_t axis,
                                 size_t block, onnx_tensor *parameter)
{
    const size_t length = x->shape.dims[axis];
    if (parameter->shape.rank != x->shape.rank ||
        parameter->shape.dims[axis] != (length ? (length - 1) / block + 1 : 0))
        return onnx_invalid("a parameter of shape %s does not fit blocks of %zu in %s",
                            onnx_describe(&parameter->shape).text, block,
                            onnx_describe(&x->shape).text);
    size_t *positions = ffnn_memory_new(&context->pool, length, sizeof *positions);
    if (!positions)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < length; i++)
        positions[i] = i / block;
    return onnx_take(context, parameter, axis, positions, length, parameter);
}

static ffnn_status align(onnx_context *context, const onnx_tensor *x, onnx_layout_of_scales layout,
                         onnx_tensor *parameter)
{
    FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(parameter), 1));
    if (onnx_count(parameter) == 1 && !onnx_has_batch(&parameter->shape))
        return onnx_reshape(context, parameter, (onnx_shape){0}, parameter);
    if (!layout.block && parameter->shape.rank != 1)
        return FFNN_OK;
    size_t axis = 0;
    FFNN_TRY(onnx_axis(layout.axis, x->shape.rank, &axis));
    if (layout.block)
        return x->shape.is_batch[axis] ? onnx_mixes_rows()
                                       : repeat_blocks(context, x, axis, layout.block, parameter);
    return onnx_insert_axes(context, parameter, 1, x->shape.rank - 1 - axis, parameter);
}

ffnn_status onnx_make_quantizer(onnx_context *context, const onnx_tensor *x,
                                const onnx_tensor *scale, const onnx_tensor *zero_point,
                                onnx_layout_of_scales layout, onnx_quantizer *quantizer)
{
    FFNN_TRY(scale ? onnx_cast(context, scale, FFNN_FLOAT32, &quantizer->scale)
                   : onnx_scalar(context, FFNN_FLOAT32, 1, &quantizer->scale));
    if (zero_point)
        quantizer->zero_point = *zero_point;
    else
        FFNN_TRY(onnx_scalar(context, layout.type, 0, &quantizer->zero_point));
    if (!ffnn_is_integer(quantizer->zero_point.type) || quantizer->zero_point.type == FFNN_BOOL)
        return onnx_refuse("quantised numbers must be of an integer type");
    FFNN_TRY(align(context, x, layout, &quantizer->scale));
    FFNN_TRY(align(context, x, layout, &quantizer->zero_point));
    quantizer->zero_point.bits = (uint8_t)(zero_point ? zero_point->bits : layout.bits);
    return FFNN_OK;
}

/* ---- Quantising ---- */

ffnn_status onnx_as_integers(onnx_context *context, const onnx_tensor *x, ffnn_element type,
                             onnx_tensor *out)
{
    FFNN_TRY(onnx_cast(context, x, type, out));
    out->is_exact_cast = out->kind == ONNX_ROWS;
    return FFNN_OK;
}

static ffnn_range range_of(const onnx_tensor *x)
{
    const double count = (double)(1U << x->bits);
    if (!x->bits)
        return ffnn_type_range(x->type);
    return ffnn_is_unsigned(x->type) ? (ffnn_range){0, count - 1}
                                     : (ffnn_range){-count / 2, count / 2 - 1};
}

/* x / scale, or something that rounds to the same within `range`, which may be narrowed. */
static ffnn_status divide(onnx_context *context, onnx_tensor x, const onnx_tensor *scale,
                          ffnn_range *range, onnx_tensor *out)
{
    const ffnn_graph *graph = &context->graph;
    double divisor = 0, factor = 0;
    ffnn_value steps = 0;
    if (x.kind == ONNX_ROWS && is_uniform(scale, &divisor) && divisor > 0) {
        const ffnn_node *node = &graph->nodes[x.value];
        if (ffnn_as_dequantized(graph, x.value, &steps, &factor) && factor == divisor)
            return onnx_rows(context, x.type, x.shape, steps, out);
        /* A layer's epilogue has room for one function. */
        if (ffnn_is_unary(node, FFNN_UNARY_RELU)) {
            range->least = fmax(range->least, 0);
            FFNN_TRY(onnx_rows(context, x.type, x.shape, node->operands[0], &x));
        }
    }
    return onnx_apply(context, FFNN_BINARY_DIV, &x, scale, out);
}

ffnn_status onnx_quantize(onnx_context *context, const onnx_tensor *x,
                          const onnx_quantizer *quantizer, onnx_tensor *out)
{
    const ffnn_element type = quantizer->zero_point.type;
    if (ffnn_element_size(type) > 2)
        return onnx_refuse("quantising to more than 16 bits is not supported");
    const ffnn_range whole = range_of(&quantizer->zero_point);
    onnx_tensor y, zero_point;
    double zero = 0;
    const bool has_one_zero = is_uniform(&quantizer->zero_point, &zero);
    ffnn_range range = has_one_zero
                           ? (ffnn_range){whole.least - zero, whole.most - zero}
                           : (ffnn_range){whole.least - whole.most, whole.most - whole.least};
    FFNN_TRY(has_one_zero ? onnx_scalar(context, FFNN_FLOAT32, zero, &zero_point)
                          : onnx_cast(context, &quantizer->zero_point, FFNN_FLOAT32, &zero_point));
    FFNN_TRY(onnx_cast(context, x, FFNN_FLOAT32, &y));
    FFNN_TRY(divide(context, y, &quantizer->scale, &range, &y));
    const ffnn_node *node = y.kind == ONNX_ROWS ? &context->graph.nodes[y.value] : NULL;
    if (!node || !ffnn_quantizes(node) || node->alpha != range.least || node->beta != range.most)
        FFNN_TRY(onnx_unary(context, FFNN_UNARY_QUANTIZE, &y, (float)range.least, (float)range.most,
                            &y));
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, &y, &zero_point, &y));
    if (!has_one_zero)
        FFNN_TRY(
            onnx_unary(context, FFNN_UNARY_CLIP, &y, (float)whole.least, (float)whole.most, &y));
    return onnx_as_integers(context, &y, type, out);
}

/* tf2onnx quantises a bias dynamically too. */
static ffnn_status quantize_constant(onnx_context *context, const onnx_tensor *x, onnx_tensor *out,
                                     onnx_quantizer *quantizer)
{
    float low = 0, high = 0;
    FFNN_TRY(onnx_require_constant(x, "its input"));
    for (size_t i = 0, count = onnx_count(x); i < count; i++) {
        low = fminf(low, (float)onnx_get(x, i).value);
        high = fmaxf(high, (float)onnx_get(x, i).value);
    }
    const float step = fmaxf((high - low) / UINT8_MAX, FLT_MIN);
    FFNN_TRY(onnx_scalar(context, FFNN_FLOAT32, step, &quantizer->scale));
    FFNN_TRY(onnx_scalar(context, FFNN_UINT8, rintf(-low / step), &quantizer->zero_point));
    return onnx_quantize(context, x, quantizer, out);
}

ffnn_status onnx_quantize_rows(onnx_context *context, const onnx_tensor *x, onnx_tensor *out,
                               onnx_quantizer *quantizer)
{
    const onnx_shape scalar = {0};
    ffnn_quantized_rows rows;
    onnx_tensor y;
    FFNN_TRY(onnx_cast(context, x, FFNN_FLOAT32, &y));
    if (y.kind == ONNX_CONSTANT)
        return quantize_constant(context, &y, out, quantizer);
    FFNN_TRY(ffnn_memory_charge(&context->pool, 16, sizeof(ffnn_node)));
    FFNN_TRY(ffnn_graph_quantize_rows(&context->graph, y.value, &rows));
    FFNN_TRY(onnx_rows(context, FFNN_FLOAT32, scalar, rows.step, &quantizer->scale));
    FFNN_TRY(onnx_rows(context, FFNN_FLOAT32, scalar, rows.zero_point, &quantizer->zero_point));
    FFNN_TRY(onnx_rows(context, FFNN_FLOAT32, y.shape, rows.steps, &y));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_ADD, &y, &quantizer->zero_point, &y));
    FFNN_TRY(onnx_as_integers(context, &y, FFNN_UINT8, out));
    return onnx_as_integers(context, &quantizer->zero_point, FFNN_UINT8, &quantizer->zero_point);
}

/* ---- Dequantising ---- */

/* Whether quantising made y by adding this very zero point. */
static bool ends_by_adding(const ffnn_graph *graph, const onnx_tensor *y, const onnx_tensor *zero)
{
    const ffnn_node *sum = &graph->nodes[y->value];
    if (!ffnn_is_binary(sum, FFNN_BINARY_ADD))
        return false;
    const ffnn_node *added = &graph->nodes[sum->operands[1]];
    double number = 0;
    if (zero->kind == ONNX_ROWS)
        return added->width == 1 && zero->value == sum->operands[1];
    return added->op == FFNN_OP_CONSTANT && added->width == 1 && is_uniform(zero, &number) &&
           number == added->numbers[0];
}

ffnn_status onnx_count_steps(onnx_context *context, const onnx_tensor *x,
                             const onnx_tensor *zero_point, onnx_tensor *out)
{
    const ffnn_graph *graph = &context->graph;
    const bool was_quantized = x->kind == ONNX_ROWS && x->is_exact_cast;
    onnx_tensor y, zero;
    double number = 0;
    if (!ffnn_is_integer(x->type))
        return onnx_refuse("quantised numbers must be of an integer type");
    FFNN_TRY(onnx_cast(context, x, FFNN_FLOAT32, &y));
    FFNN_TRY(onnx_cast(context, zero_point, FFNN_FLOAT32, &zero));
    if (was_quantized && ends_by_adding(graph, &y, &zero))
        return onnx_rows(context, y.type, y.shape, graph->nodes[y.value].operands[0], out);
    const bool is_zero = is_uniform(&zero, &number) && number == 0;
    return onnx_apply(context, FFNN_BINARY_SUB, &y, is_zero ? NULL : &zero, out);
}

/* Note the parts of a constant whose scales lie along at most one axis. */
static ffnn_status note_parts(onnx_context *context, const onnx_tensor *steps,
                              const onnx_tensor *scale, onnx_tensor *constant)
{
    const size_t count = onnx_count(scale), rank = constant->shape.rank;
    if (count > 1 && scale->shape.dims[0] != count)
        return FFNN_OK;
    struct onnx_dequantized *parts = ffnn_memory_new(&context->pool, 1, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    *parts = (struct onnx_dequantized){
        .data = constant->data,
        .inner = count > 1 ? onnx_span(&constant->shape, rank - scale->shape.rank + 1, rank) : 1};
    constant->dequantized = parts;
    FFNN_TRY(onnx_reshape(context, steps, steps->shape, &parts->steps));
    return onnx_reshape(context, scale, (onnx_shape){.rank = count != 1, .dims = {count}},
                        &parts->scales);
}

ffnn_status onnx_dequantize(onnx_context *context, const onnx_tensor *x,
                            const onnx_quantizer *quantizer, onnx_tensor *out)
{
    onnx_tensor steps;
    FFNN_TRY(onnx_count_steps(context, x, &quantizer->zero_point, &steps));
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_MUL, &steps, &quantizer->scale, out));
    return out->kind == ONNX_CONSTANT && !out->times_batch
               ? note_parts(context, &steps, &quantizer->scale, out)
               : FFNN_OK;
}

/* ---- Products ---- */

/* NULL unless the weights were dequantised with one scale, or one for each column. */
static const struct onnx_dequantized *parts_of(const onnx_tensor *weights)
{
    const struct onnx_dequantized *parts = weights->dequantized;
    const size_t rank = weights->shape.rank;
    if (weights->kind != ONNX_CONSTANT || weights->type != FFNN_FLOAT32 || !parts ||
        parts->data != weights->data)
        return NULL;
    const size_t count = onnx_count(&parts->scales);
    const bool is_by_column = rank > 1 && count == weights->shape.dims[rank - 1] &&
                              parts->inner == (weights->is_transposed ? weights->shape.dims[0] : 1);
    return count == 1 || is_by_column ? parts : NULL;
}

ffnn_status onnx_multiply_quantized(onnx_context *context, const onnx_tensor *left,
                                    const onnx_tensor *right, onnx_tensor *out)
{
    const struct onnx_dequantized *parts = parts_of(right);
    if (!parts || left->kind != ONNX_ROWS || left->type != FFNN_FLOAT32)
        return onnx_multiply(context, left, right, out);
    onnx_tensor x = *left, weights = parts->steps, scales = parts->scales;
    weights.shape = right->shape;
    weights.is_transposed = right->is_transposed;
    ffnn_value steps = 0;
    double scale = 0;
    if (ffnn_as_dequantized(&context->graph, x.value, &steps, &scale)) {
        FFNN_TRY(onnx_rows(context, x.type, x.shape, steps, &x));
        FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_MUL, &scales, scale, &scales));
    }
    FFNN_TRY(onnx_multiply(context, &x, &weights, out));
    return onnx_apply(context, FFNN_BINARY_MUL, out, &scales, out);
}

/* If `sums` is a layer on quantised rows, and `factor` is their step times a constant, gives that
 * constant. */
static ffnn_value scales_beside_step(const ffnn_graph *graph, const onnx_tensor *sums,
                                     const onnx_tensor *factor, ffnn_quantized_rows *rows)
{
    if (sums->kind != ONNX_ROWS || factor->kind != ONNX_ROWS)
        return FFNN_NO_VALUE;
    const ffnn_node *layer = &graph->nodes[sums->value], *product = &graph->nodes[factor->value];
    /* Where groups share a row's step, an int8 kernel would give each its own. */
    if (layer->op != FFNN_OP_DENSE || ffnn_groups(layer) > 1 ||
        !ffnn_as_quantized_rows(graph, layer->operands[0], rows) || product->op != FFNN_OP_BINARY ||
        product->function != FFNN_BINARY_MUL)
        return FFNN_NO_VALUE;
    for (size_t i = 0; i < 2; i++)
        if (product->operands[i] == rows->step &&
            graph->nodes[product->operands[!i]].op == FFNN_OP_CONSTANT)
            return product->operands[!i];
    return FFNN_NO_VALUE;
}

ffnn_status onnx_scale_sums(onnx_context *context, const onnx_tensor *left,
                            const onnx_tensor *right, onnx_tensor *out)
{
    ffnn_graph *graph = &context->graph;
    ffnn_quantized_rows rows;
    const ffnn_value scales = scales_beside_step(graph, left, right, &rows);
    onnx_tensor pair[] = {*left, *right};
    onnx_shape shape = {0};
    if (scales != FFNN_NO_VALUE)
        FFNN_TRY(onnx_broadcast(context, pair, 2, &shape));
    if (scales == FFNN_NO_VALUE || onnx_span(&shape, 0, shape.rank) != onnx_count(left))
        return onnx_binary(context, FFNN_BINARY_MUL, left, right, out);
    ffnn_node layer = graph->nodes[left->value];
    ffnn_value x = 0, value = 0;
    FFNN_TRY(ffnn_graph_binary(graph, FFNN_BINARY_MUL, rows.steps, rows.step, &x));
    layer.operands = &x;
    FFNN_TRY(ffnn_graph_append(graph, &layer, &value));
    FFNN_TRY(ffnn_graph_binary(graph, FFNN_BINARY_MUL, value, scales, &value));
    return onnx_rows(context, left->type, shape, value, out);
}
