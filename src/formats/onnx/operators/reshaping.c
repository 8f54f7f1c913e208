/* Operators that change a tensor's shape, or repeat it. */
#include "formats/onnx/operators.h"

static ffnn_status lower_flatten(onnx_call *call)
{
    const size_t rank = call->in[0]->shape.rank;
    const int64_t listed = onnx_int(call, "axis", 1);
    size_t axis = 0;
    FFNN_TRY(onnx_axis(listed, listed < 0 ? rank : rank + 1, &axis));
    return onnx_flatten(call->context, call->in[0], axis, call->out);
}

/* Reshape's target, with each 0 resolved and with length 1 at *free_axis, where it has a -1. */
static ffnn_status target_shape(const onnx_call *call, const onnx_shape *from, onnx_shape *shape,
                                size_t *free_axis)
{
    const onnx_tensor *list = call->in[1];
    if (list->kind != ONNX_CONSTANT)
        return onnx_require_constant(list, "the shape");
    for (size_t axis = 0; axis < onnx_count(list); axis++) {
        const int64_t length = onnx_integer(list, axis);
        const bool is_batch = onnx_get(list, axis).times_batch;
        const bool copies = length == 0 && !onnx_int(call, "allowzero", 0);
        if (length < -1 || (length == -1 && (*free_axis < axis || is_batch)) ||
            (copies && axis >= from->rank))
            return onnx_invalid("entry %zu of its shape is not valid", axis);
        if (length == -1)
            *free_axis = axis;
        FFNN_TRY(copies ? onnx_push_axes(shape, from, axis, axis + 1)
                        : onnx_push_axis(shape, length < 0 ? 1 : (size_t)length, is_batch));
    }
    return FFNN_OK;
}

/* The rows stay apart if as many elements come before each row's own as did before. Those that
 * earlier axes do not hold must lie along the batch axis itself. */
static bool keeps_rows_apart(const onnx_shape *shape, size_t axis, size_t outer, size_t batch)
{
    const size_t before = onnx_span(shape, 0, axis);
    if (before == outer)
        return shape->dims[axis] % batch == 0;
    return before && outer > before && outer % before == 0 &&
           shape->dims[axis] % (outer / before * batch) == 0;
}

static ffnn_status find_fixed_batch(size_t batch, size_t outer, onnx_shape *shape)
{
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (keeps_rows_apart(shape, axis, outer, batch)) {
            shape->dims[axis] /= batch;
            shape->is_batch[axis] = true;
            return FFNN_OK;
        }
    return onnx_mixes_rows();
}

static ffnn_status lower_reshape(onnx_call *call)
{
    const onnx_tensor *x = call->in[0];
    const size_t batch_axis = onnx_batch_axis(&x->shape);
    const bool has_batch = batch_axis < x->shape.rank;
    const size_t outer = onnx_span(&x->shape, 0, batch_axis) * ffnn_max(x->batch_repeats, 1);
    const size_t fixed_batch = has_batch ? call->context->fixed_batch : 0;
    onnx_shape from = x->shape;
    if (fixed_batch) {
        from.is_batch[batch_axis] = false;
        FFNN_TRY(onnx_resize_axis(&from, batch_axis, from.dims[batch_axis] * fixed_batch));
    }

    onnx_shape shape = {0};
    size_t free_axis = SIZE_MAX;
    FFNN_TRY(target_shape(call, &from, &shape, &free_axis));
    const size_t count = onnx_span(&from, 0, from.rank);
    const size_t known = onnx_span(&shape, 0, shape.rank);
    if (free_axis < shape.rank && known) {
        shape.is_batch[free_axis] = onnx_has_batch(&from) && !onnx_has_batch(&shape);
        FFNN_TRY(onnx_resize_axis(&shape, free_axis, count / known));
    }
    if (onnx_span(&shape, 0, shape.rank) != count)
        return onnx_has_batch(&from)
                   ? onnx_mixes_rows()
                   : onnx_invalid("%s cannot take the shape %s", onnx_describe(&from).text,
                                  onnx_describe(&shape).text);
    if (fixed_batch)
        FFNN_TRY(find_fixed_batch(fixed_batch, outer, &shape));
    /* A free batch axis may vanish: the file then takes a batch of one and no other. */
    if (onnx_has_batch(&shape)) {
        const size_t axis = onnx_batch_axis(&shape);
        if (!has_batch || !keeps_rows_apart(&shape, axis, outer, 1))
            return onnx_mixes_rows();
        call->context->batch_repeats = outer ? outer / onnx_span(&shape, 0, axis) : 1;
    }
    return onnx_reshape(call->context, x, shape, call->out);
}

static ffnn_status lower_squeeze(onnx_call *call)
{
    const onnx_shape *shape = &call->in[0]->shape;
    bool axes[ONNX_MAX_RANK] = {0};
    onnx_tensor list;
    FFNN_TRY(onnx_parameter(call, 1, "axes", &list));
    FFNN_TRY(onnx_axis_set(&list, shape->rank, axes));
    *call->out = *call->in[0];
    for (size_t axis = shape->rank; axis-- > 0;)
        if (onnx_count(&list) ? axes[axis] : shape->dims[axis] == 1 && !shape->is_batch[axis])
            FFNN_TRY(onnx_remove_axis(call->context, call->out, axis, call->out));
    return FFNN_OK;
}

static ffnn_status lower_unsqueeze(onnx_call *call)
{
    bool axes[ONNX_MAX_RANK] = {0};
    onnx_tensor list;
    FFNN_TRY(onnx_parameter(call, 1, "axes", &list));
    /* Inserting them anywhere checks the rank. */
    FFNN_TRY(onnx_insert_axes(call->context, call->in[0], 0, onnx_count(&list), call->out));
    const size_t rank = call->out->shape.rank;
    FFNN_TRY(onnx_axis_set(&list, rank, axes));
    onnx_shape shape = {0};
    for (size_t axis = 0, kept = 0; axis < rank; kept += !axes[axis++])
        FFNN_TRY(axes[axis] ? onnx_push_axis(&shape, 1, false)
                            : onnx_push_axes(&shape, &call->in[0]->shape, kept, kept + 1));
    call->out->shape = shape;
    return FFNN_OK;
}

static ffnn_status lower_transpose(onnx_call *call)
{
    const size_t rank = call->in[0]->shape.rank;
    const onnx_tensor list = onnx_list(call, "perm");
    size_t order[ONNX_MAX_RANK] = {0};
    FFNN_TRY(onnx_axis_set(&list, rank, (bool[ONNX_MAX_RANK]){0}));
    if (onnx_count(&list) && onnx_count(&list) != rank)
        return onnx_invalid("perm must list all %zu axes", rank);
    for (size_t axis = 0; axis < rank; axis++)
        FFNN_TRY(onnx_axis(onnx_count(&list) ? onnx_integer(&list, axis) : -1 - (int64_t)axis, rank,
                           &order[axis]));
    return onnx_transpose(call->context, call->in[0], order, call->out);
}

static ffnn_status lower_expand(onnx_call *call)
{
    const size_t fixed_batch = call->context->fixed_batch;
    onnx_tensor pair[] = {*call->in[0], {.kind = ONNX_ROWS}};
    const onnx_shape *own = &pair[0].shape;
    onnx_shape *listed = &pair[1].shape;
    FFNN_TRY(onnx_listed_shape(call->in[1], listed));
    const size_t from_end = own->rank - onnx_batch_axis(own);
    if (fixed_batch && from_end && from_end <= listed->rank &&
        listed->dims[listed->rank - from_end] == own->dims[own->rank - from_end] * fixed_batch)
        listed->dims[listed->rank - from_end] = 1;
    onnx_shape shape;
    FFNN_TRY(onnx_broadcast(call->context, pair, 2, &shape));
    return onnx_expand(call->context, &pair[0], shape, call->out);
}

static ffnn_status tile_axis(onnx_context *context, onnx_tensor *x, size_t axis, size_t repeats,
                             bool times_batch)
{
    const size_t length = x->shape.dims[axis];
    if (times_batch) {
        if (onnx_has_batch(&x->shape))
            return onnx_mixes_rows();
        onnx_shape shape = x->shape;
        shape.is_batch[axis] = true;
        FFNN_TRY(onnx_expand(context, x, shape, x));
    }
    if (repeats == 1)
        return FFNN_OK;
    size_t *positions = ffnn_memory_new(&context->pool, repeats, length * sizeof *positions);
    if (!positions)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < repeats * length; i++)
        positions[i] = i % length;
    const bool repeats_batch = x->shape.is_batch[axis] && !times_batch && repeats;
    if (!repeats_batch)
        return onnx_take(context, x, axis, positions, repeats * length, x);
    x->shape.is_batch[axis] = false;
    FFNN_TRY(onnx_take(context, x, axis, positions, repeats * length, x));
    x->shape.is_batch[axis] = true;
    context->batch_repeats *= repeats;
    return FFNN_OK;
}

static ffnn_status lower_tile(onnx_call *call)
{
    onnx_shape repeats;
    FFNN_TRY(onnx_listed_shape(call->in[1], &repeats));
    if (repeats.rank != call->in[0]->shape.rank)
        return onnx_invalid("it needs a number of repeats for each axis");
    *call->out = *call->in[0];
    for (size_t axis = 0; axis < repeats.rank; axis++)
        FFNN_TRY(
            tile_axis(call->context, call->out, axis, repeats.dims[axis], repeats.is_batch[axis]));
    return FFNN_OK;
}

static ffnn_status lower_sequence_construct(onnx_call *call)
{
    const size_t count = call->node->n_input;
    onnx_tensor *parts = ffnn_memory_new(&call->context->pool, count, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&call->context->pool);
    for (size_t i = 0; i < count; i++)
        parts[i] = *call->in[i];
    *call->out = onnx_sequence(parts, count);
    return FFNN_OK;
}

/* Whole batches of one shape, end to end, as when an ensemble's members are joined and then
 * reshaped to [K, N, C]. */
static ffnn_status join_batches(onnx_context *context, onnx_tensor *parts, size_t count,
                                size_t axis, onnx_tensor *out)
{
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].shape.is_batch[axis] || parts[i].shape.dims[axis] != parts->shape.dims[axis])
            return onnx_mixes_rows();
        parts[i].shape.is_batch[axis] = false;
    }
    FFNN_TRY(onnx_concatenate(context, parts, count, axis, out));
    out->shape.is_batch[axis] = true;
    context->batch_repeats *= count;
    return FFNN_OK;
}

static ffnn_status lower_concat(onnx_call *call)
{
    const size_t count = call->node->n_input;
    size_t axis = 0;
    if (!onnx_attribute(call, "axis"))
        return onnx_invalid("it needs an axis");
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), call->in[0]->shape.rank, &axis));
    FFNN_TRY(lower_sequence_construct(call));
    onnx_tensor *parts = (onnx_tensor *)call->out->data;
    if (count > 1 && parts->shape.is_batch[axis])
        return join_batches(call->context, parts, count, axis, call->out);
    FFNN_TRY(onnx_concatenate(call->context, parts, count, axis, call->out));
    for (size_t i = 0; i < count; i++)
        if (!parts[i].is_decision)
            return FFNN_OK;
    call->out->decisions = parts;
    call->out->decision_count = count;
    return FFNN_OK;
}

const onnx_operator onnx_reshaping_operators[] = {
    {"Concat", lower_concat, 1, ONNX_ANY_INPUTS, "axis:i", 0,
     ONNX_TAKES_STRINGS | ONNX_IN_EVERY_INPUT},
    {"Expand", lower_expand, 2, 2, "", 0, ONNX_TAKES_STRINGS},
    {"Flatten", lower_flatten, 1, 1, "axis:i", 0, ONNX_TAKES_STRINGS},
    {"Reshape", lower_reshape, 2, 2, "allowzero:i", 0, ONNX_TAKES_STRINGS},
    {"SequenceConstruct", lower_sequence_construct, 1, ONNX_ANY_INPUTS, "", 0, 0},
    {"Squeeze", lower_squeeze, 1, 2, "axes:I", 0, ONNX_TAKES_STRINGS},
    {"Tile", lower_tile, 2, 2, "", 0, 0},
    {"Transpose", lower_transpose, 1, 1, "perm:I", 0, ONNX_TAKES_STRINGS},
    {"Unsqueeze", lower_unsqueeze, 1, 2, "axes:I", 0, ONNX_TAKES_STRINGS},
    {0}};
