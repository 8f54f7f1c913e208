#include "formats/onnx/tensor.h"

#include <stdio.h>

#include "base/integers.h"

#define MAX_ELEMENTS ((size_t)UINT32_MAX)

/* What a node of the graph, and its step in the plan, are charged. */
enum { NODE_BYTES = 128 };

size_t onnx_span(const onnx_shape *shape, size_t first, size_t end)
{
    size_t product = 1;
    for (size_t axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

size_t onnx_batch_axis(const onnx_shape *shape)
{
    size_t axis = 0;
    while (axis < shape->rank && !shape->is_batch[axis])
        axis++;
    return axis;
}

ffnn_status onnx_resize_axis(onnx_shape *shape, size_t axis, size_t length)
{
    shape->dims[axis] = length;
    size_t product = 1;
    for (size_t i = 0; i < shape->rank; i++)
        if (!ffnn_multiply_fits(product, ffnn_max(shape->dims[i], 1), &product) ||
            product > MAX_ELEMENTS)
            return ffnn_fail(FFNN_ERR_LIMIT, "the shape %s passes the limit of 2^32 elements",
                             onnx_describe(shape).text);
    return FFNN_OK;
}

ffnn_status onnx_push_axis(onnx_shape *shape, size_t length, bool is_batch)
{
    if (shape->rank >= ONNX_MAX_RANK)
        return ffnn_fail(FFNN_ERR_LIMIT, "a tensor passes the limit of %d axes", ONNX_MAX_RANK);
    if (is_batch && onnx_has_batch(shape))
        return onnx_mixes_rows();
    shape->is_batch[shape->rank++] = is_batch;
    return onnx_resize_axis(shape, shape->rank - 1, length);
}

ffnn_status onnx_push_axes(onnx_shape *shape, const onnx_shape *from, size_t first, size_t end)
{
    for (size_t axis = first; axis < end; axis++)
        FFNN_TRY(onnx_push_axis(shape, from->dims[axis], from->is_batch[axis]));
    return FFNN_OK;
}

void onnx_note_mismatch(onnx_context *context, size_t length, size_t other)
{
    if (length == context->free_width || other == context->free_width)
        context->needed_width = length + other - context->free_width;
}

ffnn_status onnx_axis(int64_t axis, size_t rank, size_t *index)
{
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        return onnx_invalid("there is no axis %lld among %zu", (long long)axis, rank);
    *index = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
    return FFNN_OK;
}

onnx_shape_text onnx_describe(const onnx_shape *shape)
{
    onnx_shape_text result = {"["};
    char *end = result.text + 1;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (axis > 0)
            end += sprintf(end, ", ");
        if (!shape->is_batch[axis] || shape->dims[axis] != 1)
            end += sprintf(end, "%zu", shape->dims[axis]);
        if (shape->is_batch[axis])
            *end++ = 'N';
    }
    *end = ']';
    return result;
}

onnx_tensor onnx_constant(ffnn_element type, onnx_shape shape, const void *data)
{
    return (onnx_tensor){
        .kind = ONNX_CONSTANT, .type = type, .shape = shape, .storage = type, .data = data};
}

onnx_tensor onnx_sequence(const onnx_tensor *parts, size_t count)
{
    return (onnx_tensor){
        .kind = ONNX_SEQUENCE, .shape = {.rank = 1, .dims = {count}}, .data = parts};
}

ffnn_status onnx_new_constant(onnx_context *context, ffnn_element type, onnx_shape shape,
                              onnx_tensor *out)
{
    const ffnn_element storage = type == FFNN_FLOAT64 || type == FFNN_UINT64 ? type
                                 : ffnn_is_integer(type)                     ? FFNN_INT64
                                                                             : FFNN_FLOAT32;
    void *data = ffnn_memory_new(&context->pool, onnx_span(&shape, 0, shape.rank),
                                 ffnn_element_size(storage));
    if (!data)
        return ffnn_memory_failure(&context->pool);
    *out = onnx_constant(type, shape, data);
    out->storage = storage;
    return FFNN_OK;
}

ffnn_status onnx_set(onnx_context *context, onnx_tensor *constant, size_t index, onnx_number number)
{
    if (ffnn_is_integer(constant->type))
        ((int64_t *)constant->data)[index] = ffnn_wrap(constant->type, (uint64_t)number.integer);
    else if (constant->storage == FFNN_FLOAT32)
        ((float *)constant->data)[index] = (float)ffnn_round_real(constant->type, number.value);
    else
        ((double *)constant->data)[index] = number.value;
    if (!number.times_batch || number.value == 0)
        return FFNN_OK;
    if (ffnn_element_at(constant->storage, constant->data, index) != number.value ||
        constant->type == FFNN_BOOL)
        return onnx_needs_batch_size();
    if (!constant->times_batch)
        constant->times_batch = ffnn_memory_zeroed(&context->pool, onnx_count(constant), 1);
    if (!constant->times_batch)
        return ffnn_memory_failure(&context->pool);
    ((bool *)constant->times_batch)[index] = true;
    return FFNN_OK;
}

ffnn_status onnx_scalar(onnx_context *context, ffnn_element type, double value, onnx_tensor *out)
{
    FFNN_TRY(onnx_new_constant(context, type, (onnx_shape){0}, out));
    return onnx_set(context, out, 0, onnx_number_of(value));
}

ffnn_status onnx_positions(onnx_context *context, size_t count, size_t later_axes, onnx_tensor *out)
{
    onnx_shape shape = {0};
    for (size_t axis = 0; axis <= later_axes; axis++)
        FFNN_TRY(onnx_push_axis(&shape, axis ? 1 : count, false));
    FFNN_TRY(onnx_new_constant(context, FFNN_INT64, shape, out));
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(onnx_set(context, out, i, onnx_number_of((double)i)));
    return FFNN_OK;
}

size_t onnx_position(const onnx_tensor *constant, size_t index)
{
    const size_t *dims = constant->shape.dims;
    return constant->is_transposed ? index % dims[1] * dims[0] + index / dims[1] : index;
}

onnx_number onnx_get(const onnx_tensor *constant, size_t index)
{
    const size_t position = onnx_position(constant, index);
    onnx_number number =
        onnx_number_of(ffnn_element_at(constant->storage, constant->data, position));
    if (ffnn_is_integer(constant->type))
        number.integer = ffnn_integer_at(constant->storage, constant->data, position);
    number.times_batch = constant->times_batch && constant->times_batch[position];
    return number;
}

ffnn_status onnx_require_constant(const onnx_tensor *tensor, const char *what)
{
    if (tensor->kind != ONNX_CONSTANT || tensor->type == FFNN_STRING)
        return onnx_refuse("%s must be constant numbers, not computed from the input", what);
    return tensor->times_batch ? onnx_needs_batch_size() : FFNN_OK;
}

ffnn_status onnx_element(onnx_context *context, const onnx_tensor *constant, size_t index,
                         onnx_tensor *out)
{
    const onnx_number number = onnx_get(constant, index);
    FFNN_TRY(onnx_new_constant(context, constant->type, (onnx_shape){0}, out));
    return onnx_set(context, out, 0, number);
}

ffnn_status onnx_numbers(onnx_context *context, const onnx_tensor *constant, ffnn_numbers *out)
{
    const size_t count = onnx_count(constant);
    const bool is_integer = ffnn_is_integer(constant->type);
    if (constant->times_batch)
        return onnx_needs_batch_size();
    FFNN_TRY(ffnn_check_width(count));
    double *numbers = ffnn_memory_new(&context->pool, count, sizeof *numbers);
    int64_t *integers = ffnn_memory_new(&context->pool, is_integer ? count : 0, sizeof *integers);
    if (!numbers || !integers)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++) {
        const onnx_number number = onnx_get(constant, i);
        numbers[i] = number.value;
        if (is_integer)
            integers[i] = number.integer;
    }
    *out = (ffnn_numbers){constant->type, count, numbers, is_integer ? integers : NULL};
    return FFNN_OK;
}

ffnn_status onnx_rows(onnx_context *context, ffnn_element type, onnx_shape shape, ffnn_value value,
                      onnx_tensor *out)
{
    FFNN_TRY(ffnn_memory_charge(&context->pool, 1, NODE_BYTES));
    *out = (onnx_tensor){
        .kind = ONNX_ROWS, .type = type, .shape = shape, .value = value, .narrow = value};
    const size_t count = onnx_count(out);
    if (count == ffnn_graph_width(&context->graph, value))
        return FFNN_OK;
    FFNN_TRY(ffnn_check_width(count));
    const uint32_t *zeros = ffnn_memory_zeroed(&context->pool, count, sizeof *zeros);
    if (!zeros)
        return ffnn_memory_failure(&context->pool);
    return ffnn_graph_pick(&context->graph, value, zeros, count, &out->value);
}

ffnn_status onnx_value(onnx_context *context, const onnx_tensor *tensor, ffnn_value *value)
{
    if (tensor->kind == ONNX_ROWS) {
        *value = tensor->value;
        if (tensor->type == FFNN_STRING && ffnn_graph_type(&context->graph, *value) != FFNN_STRING)
            return onnx_refuse("a number that is cast to text may only go to an encoder");
        return FFNN_OK;
    }
    if (tensor->kind != ONNX_CONSTANT)
        return onnx_refuse("a sequence cannot stand for a tensor");
    ffnn_numbers row;
    FFNN_TRY(onnx_numbers(context, tensor, &row));
    return ffnn_graph_typed_constant(&context->graph, &row, value);
}
