/* Operations that combine the elements of a row: reductions and normalisation. */
#include "formats/onnx/tensor.h"

/* The order that puts the axes that are set in `axes` last. */
static void order_axes(size_t rank, const bool *axes, size_t *order)
{
    for (size_t side = 0, placed = 0; side < 2; side++)
        for (size_t axis = 0; axis < rank; axis++)
            if (axes[axis] == side)
                order[placed++] = axis;
}

/* x as a matrix with one group of elements in each of its rows. */
static ffnn_status group(onnx_context *context, const onnx_tensor *x, const bool *axes,
                         onnx_tensor *groups)
{
    size_t order[ONNX_MAX_RANK] = {0};
    onnx_shape matrix = {.rank = 2, .dims = {1, 1}};
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        if (axes[axis] && x->shape.is_batch[axis])
            return onnx_mixes_rows();
        matrix.dims[axes[axis]] *= x->shape.dims[axis];
    }
    if (onnx_count(x) == 0)
        return onnx_refuse("its operand is empty");
    order_axes(x->shape.rank, axes, order);
    FFNN_TRY(onnx_transpose(context, x, order, groups));
    return onnx_reshape(context, groups, matrix, groups);
}

/* The reverse, for a value that has the groups' layout. */
static ffnn_status ungroup(onnx_context *context, const onnx_tensor *x, const bool *axes,
                           ffnn_value value, onnx_tensor *out)
{
    size_t order[ONNX_MAX_RANK] = {0}, inverse[ONNX_MAX_RANK] = {0};
    onnx_shape shape = {0};
    order_axes(x->shape.rank, axes, order);
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        inverse[order[axis]] = axis;
        FFNN_TRY(onnx_push_axes(&shape, &x->shape, order[axis], order[axis] + 1));
    }
    FFNN_TRY(onnx_rows(context, x->type, shape, value, out));
    return onnx_transpose(context, out, inverse, out);
}

static ffnn_status fold_group(ffnn_reduction function, const onnx_tensor *groups, size_t first,
                              onnx_number *total)
{
    const size_t size = groups->shape.dims[1];
    const ffnn_element type = groups->type;
    size_t position = 0;
    for (size_t i = 0; i < size; i++) {
        onnx_number next = onnx_get(groups, first + i);
        if (function == FFNN_REDUCE_SUM_SQUARES)
            FFNN_TRY(onnx_fold_unary(FFNN_UNARY_SQUARE, type, 0, 0, &next));
        if (i > 0)
            FFNN_TRY(onnx_fold_binary(ffnn_combiner(function), type, *total, next, &next));
        position = i > 0 && onnx_is_same(next, *total) ? position : i;
        *total = next;
    }
    if (ffnn_gives_position(function))
        *total = onnx_number_of((double)position);
    if (function != FFNN_REDUCE_MEAN)
        return FFNN_OK;
    return onnx_fold_binary(FFNN_BINARY_DIV, type, *total, onnx_number_of((double)size), total);
}

static ffnn_status fold_groups(onnx_context *context, ffnn_reduction function,
                               const onnx_tensor *groups, onnx_tensor *result)
{
    FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(groups), 1));
    for (size_t g = 0; g < groups->shape.dims[0]; g++) {
        onnx_number total = {0};
        FFNN_TRY(fold_group(function, groups, g * groups->shape.dims[1], &total));
        FFNN_TRY(onnx_set(context, result, g, total));
    }
    return FFNN_OK;
}

ffnn_status onnx_reduce(onnx_context *context, ffnn_reduction function, const onnx_tensor *x,
                        const bool *axes, onnx_tensor *out)
{
    onnx_tensor groups;
    onnx_shape shape = x->shape;
    FFNN_TRY(group(context, x, axes, &groups));
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes[axis] ? 1 : shape.dims[axis];
    const ffnn_element type = ffnn_gives_position(function) ? FFNN_INT64 : groups.type;
    if (x->kind == ONNX_CONSTANT) {
        FFNN_TRY(onnx_new_constant(context, type, shape, out));
        return fold_groups(context, function, &groups, out);
    }
    ffnn_value value = 0;
    FFNN_TRY(onnx_value(context, &groups, &value));
    FFNN_TRY(
        ffnn_graph_grouped_reduce(&context->graph, function, value, groups.shape.dims[0], &value));
    return onnx_rows(context, type, shape, value, out);
}

/* So that weights which pass through a softmax, as a mixture's do, stay constants. */
static ffnn_status fold_softmax(onnx_context *context, ffnn_normalizer function,
                                const onnx_tensor *x, const bool *axes, onnx_tensor *out)
{
    const ffnn_element type = x->type;
    onnx_tensor logits, powers, total;
    FFNN_TRY(onnx_cast(context, x, FFNN_FLOAT64, &logits));
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_MAX, &logits, axes, &total));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_SUB, &logits, &total, &logits));
    FFNN_TRY(onnx_unary(context, FFNN_UNARY_EXP, &logits, 0, 0, &powers));
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_SUM, &powers, axes, &total));
    FFNN_TRY(onnx_unary(context, FFNN_UNARY_LOG, &total, 0, 0, &total));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_SUB, &logits, &total, out));
    if (function == FFNN_SOFTMAX)
        FFNN_TRY(onnx_unary(context, FFNN_UNARY_EXP, out, 0, 0, out));
    return onnx_cast(context, out, type, out);
}

ffnn_status onnx_normalize(onnx_context *context, ffnn_normalizer function, const onnx_tensor *x,
                           size_t first, size_t end, float epsilon, onnx_tensor *out)
{
    bool axes[ONNX_MAX_RANK] = {0};
    onnx_tensor groups;
    ffnn_value value = 0;
    for (size_t axis = first; axis < end; axis++)
        axes[axis] = true;
    if (x->kind == ONNX_CONSTANT && !context->keeps_nodes &&
        (function == FFNN_SOFTMAX || function == FFNN_LOG_SOFTMAX))
        return fold_softmax(context, function, x, axes, out);
    FFNN_TRY(group(context, x, axes, &groups));
    FFNN_TRY(onnx_value(context, &groups, &value));
    FFNN_TRY(ffnn_graph_grouped_normalize(&context->graph, function, value, groups.shape.dims[0],
                                          epsilon, &value));
    return ungroup(context, x, axes, value, out);
}

ffnn_status onnx_locate(onnx_context *context, ffnn_reduction function, const onnx_tensor *x,
                        size_t axis, bool takes_last, onnx_tensor *out)
{
    const size_t length = x->shape.dims[axis];
    const bool decides = function == FFNN_REDUCE_ARG_MAX && !takes_last && x->kind == ONNX_ROWS &&
                         length > 1 && length == onnx_count(x);
    onnx_tensor scores = *x, last;
    bool axes[ONNX_MAX_RANK] = {0};
    axes[axis] = true;
    if (takes_last)
        FFNN_TRY(onnx_slice(context, x, axis, length - 1, -1, length, &scores));
    FFNN_TRY(onnx_reduce(context, function, &scores, axes, out));
    out->is_decision = decides;
    out->scores = scores.value;
    out->position = out->value;
    if (!takes_last)
        return FFNN_OK;
    FFNN_TRY(onnx_scalar(context, FFNN_INT64, (double)length - 1, &last));
    return onnx_binary(context, FFNN_BINARY_SUB, &last, out, out);
}
