/* Operators that are settled at load time. */
#include "formats/onnx/operators.h"

static ffnn_status lower_constant(onnx_call *call)
{
    if (call->node->n_attribute != 1)
        return onnx_invalid("it needs exactly one attribute");
    return onnx_constant_attribute(call, call->node->attribute[0]->name, call->out);
}

static ffnn_status lower_constant_of_shape(onnx_call *call)
{
    const pb_attribute *value = onnx_attribute(call, "value");
    onnx_tensor fill;
    onnx_shape shape;
    FFNN_TRY(value ? onnx_decode(call->reader, value->t, &fill)
                   : onnx_scalar(call->context, FFNN_FLOAT32, 0, &fill));
    FFNN_TRY(onnx_require_constant(&fill, "its value"));
    if (onnx_count(&fill) != 1)
        return onnx_invalid("its value must be one number");
    fill.shape.rank = 0;
    FFNN_TRY(onnx_listed_shape(call->in[0], &shape));
    return onnx_expand(call->context, &fill, shape, call->out);
}

static onnx_number length_of(const onnx_context *context, size_t length, bool is_batch)
{
    const size_t batch = is_batch ? context->fixed_batch : 0;
    onnx_number number = onnx_number_of((double)length * (double)ffnn_max(batch, 1));
    number.times_batch = is_batch && !batch;
    return number;
}

static size_t clamp_axis(int64_t axis, size_t rank)
{
    const int64_t counted = axis < 0 ? axis + (int64_t)rank : axis;
    return counted < 0 ? 0 : ffnn_min((size_t)counted, rank);
}

static ffnn_status lower_shape(onnx_call *call)
{
    const onnx_shape *shape = &call->in[0]->shape;
    const size_t start = clamp_axis(onnx_int(call, "start", 0), shape->rank);
    const size_t end = ffnn_max(start, clamp_axis(onnx_int(call, "end", INT64_MAX), shape->rank));
    FFNN_TRY(onnx_new_constant(call->context, FFNN_INT64,
                               (onnx_shape){.rank = 1, .dims = {end - start}}, call->out));
    for (size_t axis = start; axis < end; axis++)
        FFNN_TRY(onnx_set(call->context, call->out, axis - start,
                          length_of(call->context, shape->dims[axis], shape->is_batch[axis])));
    return FFNN_OK;
}

static ffnn_status lower_size(onnx_call *call)
{
    const onnx_tensor *x = call->in[0];
    FFNN_TRY(onnx_new_constant(call->context, FFNN_INT64, (onnx_shape){0}, call->out));
    return onnx_set(call->context, call->out, 0,
                    length_of(call->context, onnx_count(x), onnx_has_batch(&x->shape)));
}

static ffnn_status lower_range(onnx_call *call)
{
    const ffnn_element type = call->in[0]->type;
    onnx_number start, limit, step, distance;
    FFNN_TRY(onnx_single_number(call->in[0], "its start", &start));
    /* Up to a multiple of the batch size, this finds the first row's part. */
    onnx_tensor end = *call->in[1];
    const bool is_over_rows = end.kind == ONNX_CONSTANT && end.times_batch;
    end.times_batch = NULL;
    FFNN_TRY(onnx_single_number(&end, "its limit", &limit));
    FFNN_TRY(onnx_single_number(call->in[2], "its step", &step));
    if (step.value == 0)
        return onnx_invalid("its step is 0");
    FFNN_TRY(onnx_fold_binary(FFNN_BINARY_SUB, ffnn_is_integer(type) ? FFNN_INT64 : type, limit,
                              start, &distance));
    const size_t count = (size_t)fmin(fmax(ceil(distance.value / step.value), 0), 0x1p60);
    onnx_shape shape = {0};
    FFNN_TRY(onnx_push_axis(&shape, count, false));
    FFNN_TRY(onnx_new_constant(call->context, type, shape, call->out));
    for (size_t i = 0; i < count; i++) {
        onnx_number number;
        FFNN_TRY(onnx_fold_binary(FFNN_BINARY_MUL, type, onnx_number_of((double)i), step, &number));
        FFNN_TRY(onnx_fold_binary(FFNN_BINARY_ADD, type, start, number, &number));
        FFNN_TRY(onnx_set(call->context, call->out, i, number));
    }
    if (!is_over_rows)
        return FFNN_OK;
    if (start.value != 0 || !count || fmod(limit.value, step.value) != 0)
        return onnx_needs_batch_size();
    return onnx_range_over_rows(call->context, *call->out, limit.value, call->out);
}

const onnx_operator onnx_constant_operators[] = {
    {"Constant", lower_constant, 0, 0,
     "value:t value_float:f value_floats:F value_int:i value_ints:I value_string:s value_strings:S",
     0, 0},
    {"ConstantOfShape", lower_constant_of_shape, 1, 1, "value:t", 0, 0},
    {"Range", lower_range, 3, 3, "stash_type:i", 0, 0},
    {"Shape", lower_shape, 1, 1, "start:i end:i", 0, ONNX_TAKES_STRINGS},
    {"Size", lower_size, 1, 1, "", 0, ONNX_TAKES_STRINGS},
    {0}};
