/* Operators that go through an axis in order, one element of the result at a time. */
#include "formats/onnx/operators.h"

static ffnn_status lower_cumulative_sum(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_tensor *x = call->in[0];
    size_t axis = 0;
    FFNN_TRY(onnx_require_constant(call->in[1], "the axis"));
    if (onnx_count(call->in[1]) != 1)
        return onnx_invalid("it takes one axis");
    FFNN_TRY(onnx_axis(onnx_integer(call->in[1], 0), x->shape.rank, &axis));
    if (!onnx_count(x))
        return onnx_refuse("its operand is empty");
    const bool is_exclusive = onnx_int(call, "exclusive", 0);
    const bool is_reversed = onnx_int(call, "reverse", 0);
    const size_t length = x->shape.dims[axis];
    onnx_tensor *sums = ffnn_memory_new(&context->pool, length, sizeof *sums);
    if (!sums)
        return ffnn_memory_failure(&context->pool);
    onnx_tensor total;
    FFNN_TRY(onnx_scalar(context, x->type, 0, &total));
    for (size_t i = 0; i < length; i++) {
        const size_t place = is_reversed ? length - 1 - i : i;
        onnx_tensor term;
        FFNN_TRY(onnx_slice(context, x, axis, place, 1, 1, &term));
        if (is_exclusive)
            FFNN_TRY(onnx_expand(context, &total, term.shape, &sums[place]));
        FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, &term, i ? &total : NULL, &total));
        if (!is_exclusive)
            sums[place] = total;
    }
    return onnx_concatenate(context, sums, length, axis, call->out);
}

typedef struct {
    size_t axis;
    ffnn_reduction extreme;
    onnx_tensor worst, zero, nan, positions;
    onnx_tensor has_no_nan; /* a NaN among the elements is passed on to every index */
    onnx_tensor is_left;    /* the elements that have not been taken */
} ranking;

static ffnn_status take_best(onnx_context *context, const onnx_tensor *x, ranking *state,
                             onnx_tensor *best, onnx_tensor *index)
{
    bool axes[ONNX_MAX_RANK] = {0};
    axes[state->axis] = true;
    onnx_tensor mask;
    FFNN_TRY(onnx_choose(context, &state->is_left, x, &state->worst, best));
    FFNN_TRY(onnx_reduce(context, state->extreme, best, axes, best));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, x, best, &mask));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_MIN, &mask, &state->is_left, &mask));
    FFNN_TRY(onnx_cast(context, &mask, FFNN_FLOAT32, &mask));
    FFNN_TRY(onnx_choose(context, &state->has_no_nan, &mask, &state->nan, &mask));
    FFNN_TRY(onnx_locate(context, FFNN_REDUCE_ARG_MAX, &mask, state->axis, false, index));
    index->is_decision = false;
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, index, &state->positions, &mask));
    return onnx_choose(context, &mask, &state->zero, &state->is_left, &state->is_left);
}

static ffnn_status lower_top_k(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_tensor *x = call->in[0];
    const bool largest = onnx_int(call, "largest", 1);
    ranking state = {.extreme = largest ? FFNN_REDUCE_MAX : FFNN_REDUCE_MIN};
    onnx_tensor k;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", -1), x->shape.rank, &state.axis));
    FFNN_TRY(onnx_parameter(call, 1, "k", &k));
    if (x->shape.is_batch[state.axis])
        return onnx_mixes_rows();
    const size_t length = x->shape.dims[state.axis];
    const size_t count = onnx_count(&k) == 1 ? (size_t)onnx_integer(&k, 0) : 0;
    if (count == 0 || count > length || call->node->n_output != 2)
        return onnx_invalid("it needs two outputs, and one k from 1 to %zu", length);
    bool axes[ONNX_MAX_RANK] = {0};
    axes[state.axis] = true;
    FFNN_TRY(
        onnx_reduce(context, largest ? FFNN_REDUCE_MIN : FFNN_REDUCE_MAX, x, axes, &state.worst));
    FFNN_TRY(
        onnx_binary(context, FFNN_BINARY_EQUAL, &state.worst, &state.worst, &state.has_no_nan));
    FFNN_TRY(onnx_scalar(context, FFNN_FLOAT32, NAN, &state.nan));
    FFNN_TRY(onnx_scalar(context, FFNN_BOOL, 0, &state.zero));
    FFNN_TRY(onnx_scalar(context, FFNN_BOOL, 1, &state.is_left));
    FFNN_TRY(onnx_positions(context, length, x->shape.rank - state.axis - 1, &state.positions));
    onnx_tensor *parts = ffnn_memory_new(&context->pool, count, 2 * sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(take_best(context, x, &state, &parts[i], &parts[count + i]));
    FFNN_TRY(onnx_concatenate(context, parts, count, state.axis, &call->out[0]));
    return onnx_concatenate(context, parts + count, count, state.axis, &call->out[1]);
}

const onnx_operator onnx_ordered_operators[] = {
    {"CumSum", lower_cumulative_sum, 2, 2, "exclusive:i reverse:i", 0, 0},
    {"TopK", lower_top_k, 1, 2, "axis:i k:i largest:i sorted:i", 0, 0},
    {0}};
