/* Reductions, softmax and normalisation. */
#include <float.h>

#include "formats/onnx/operators.h"

static ffnn_status drop_reduced_axes(onnx_call *call, const bool *axes)
{
    for (size_t axis = call->out->shape.rank; axis-- > 0;)
        if (axes[axis] && !onnx_int(call, "keepdims", 1))
            FFNN_TRY(onnx_remove_axis(call->context, call->out, axis, call->out));
    return FFNN_OK;
}

static ffnn_status reduced_axes(const onnx_call *call, bool *axes)
{
    const size_t rank = call->in[0]->shape.rank;
    onnx_tensor list;
    FFNN_TRY(onnx_parameter(call, 1, "axes", &list));
    for (size_t axis = 0; axis < rank; axis++)
        axes[axis] = !onnx_count(&list) && !onnx_int(call, "noop_with_empty_axes", 0);
    return onnx_axis_set(&list, rank, axes);
}

static ffnn_status reduce(onnx_call *call, const onnx_tensor *x)
{
    bool axes[ONNX_MAX_RANK] = {0};
    FFNN_TRY(reduced_axes(call, axes));
    FFNN_TRY(onnx_reduce(call->context, call->variant, x, axes, call->out));
    return drop_reduced_axes(call, axes);
}

static ffnn_status lower_reduce(onnx_call *call)
{
    return reduce(call, call->in[0]);
}

static ffnn_status lower_reduce_l1(onnx_call *call)
{
    FFNN_TRY(onnx_unary(call->context, FFNN_UNARY_ABS, call->in[0], 0, 0, call->out));
    return reduce(call, call->out);
}

/* ReduceL2 and ReduceLogSum. */
static ffnn_status lower_function_of_sum(onnx_call *call)
{
    if (!ffnn_is_real(call->in[0]->type))
        return onnx_refuse("it is not supported on integers");
    FFNN_TRY(lower_reduce(call));
    const ffnn_unary function = call->variant == FFNN_REDUCE_SUM ? FFNN_UNARY_LOG : FFNN_UNARY_SQRT;
    return onnx_unary(call->context, function, call->out, 0, 0, call->out);
}

static ffnn_status lower_log_sum_exp(onnx_call *call)
{
    onnx_context *context = call->context;
    bool axes[ONNX_MAX_RANK] = {0};
    onnx_tensor peak;
    onnx_tensor *out = call->out;
    if (!ffnn_is_real(call->in[0]->type))
        return onnx_refuse("it is not supported on integers");
    FFNN_TRY(reduced_axes(call, axes));
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_MAX, call->in[0], axes, &peak));
    FFNN_TRY(onnx_unary(context, FFNN_UNARY_CLIP, &peak, -FLT_MAX, FLT_MAX, &peak));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_SUB, call->in[0], &peak, out));
    FFNN_TRY(onnx_unary(context, FFNN_UNARY_EXP, out, 0, 0, out));
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_SUM, out, axes, out));
    FFNN_TRY(onnx_unary(context, FFNN_UNARY_LOG, out, 0, 0, out));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_ADD, out, &peak, out));
    return drop_reduced_axes(call, axes);
}

/* Keras pools embeddings this way. */
static ffnn_status lower_global_pool(onnx_call *call)
{
    bool axes[ONNX_MAX_RANK] = {0};
    for (size_t axis = 2; axis < call->in[0]->shape.rank; axis++)
        axes[axis] = true;
    return onnx_reduce(call->context, call->variant, call->in[0], axes, call->out);
}

/* A set is pooled with a window that covers it. */
static ffnn_status lower_pool(onnx_call *call)
{
    const onnx_shape *shape = &call->in[0]->shape;
    const onnx_tensor window = onnx_list(call, "kernel_shape");
    FFNN_TRY(
        onnx_choice(call, "auto_pad", (const char *[]){"NOTSET", "VALID", NULL}, &(size_t){0}));
    bool covers = onnx_count(&window) + 2 == shape->rank && onnx_all_equal(call, "pads", 0) &&
                  onnx_all_equal(call, "dilations", 1);
    for (size_t axis = 2; covers && axis < shape->rank; axis++)
        covers = onnx_integer(&window, axis - 2) == (int64_t)shape->dims[axis];
    return covers ? lower_global_pool(call)
                  : onnx_refuse("sliding windows are not supported; ffnn runs fully connected "
                                "networks");
}

static ffnn_status lower_arg(onnx_call *call)
{
    bool axes[ONNX_MAX_RANK] = {0};
    size_t axis = 0;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), call->in[0]->shape.rank, &axis));
    axes[axis] = true;
    FFNN_TRY(onnx_locate(call->context, call->variant, call->in[0], axis,
                         onnx_int(call, "select_last_index", 0), call->out));
    return drop_reduced_axes(call, axes);
}

static ffnn_status lower_softmax(onnx_call *call)
{
    const size_t rank = call->in[0]->shape.rank;
    const bool flattens = call->reader->scope.opset < 13;
    size_t axis = 0;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", flattens ? 1 : -1), rank, &axis));
    return onnx_normalize(call->context, call->variant, call->in[0], axis,
                          flattens ? rank : axis + 1, 0, call->out);
}

static ffnn_status lower_lp_normalization(onnx_call *call)
{
    const int64_t p = onnx_int(call, "p", 2);
    size_t axis = 0;
    if (p != 1 && p != 2)
        return onnx_invalid("p must be 1 or 2");
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", -1), call->in[0]->shape.rank, &axis));
    return onnx_normalize(call->context, p == 1 ? FFNN_L1_NORM : FFNN_L2_NORM, call->in[0], axis,
                          axis + 1, 0, call->out);
}

static ffnn_status lower_layer_normalization(onnx_call *call)
{
    onnx_context *context = call->context;
    const size_t rank = call->in[0]->shape.rank;
    const onnx_tensor *scale = call->in[1];
    size_t axis = 0;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", -1), rank, &axis));
    FFNN_TRY(onnx_normalize(context, call->variant, call->in[0], axis, rank,
                            onnx_float(call, "epsilon", 1e-5f), call->out));
    /* ONNX demands a scale, so a layer without one is given ones. */
    bool is_ones = scale->kind == ONNX_CONSTANT && !scale->times_batch &&
                   onnx_count(scale) == onnx_span(&call->in[0]->shape, axis, rank);
    FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(scale), 1));
    for (size_t i = 0; is_ones && i < onnx_count(scale); i++)
        is_ones = onnx_get(scale, i).value == 1;
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_MUL, call->out, is_ones ? NULL : scale, call->out));
    return onnx_apply(context, FFNN_BINARY_ADD, call->out, call->in[2], call->out);
}

/* Apply to call->out a parameter that has an entry for each channel, along axis 1. */
static ffnn_status per_channel(onnx_call *call, ffnn_binary function, onnx_tensor parameter)
{
    const size_t rank = call->out->shape.rank;
    if (parameter.shape.rank == 1 && rank > 2)
        FFNN_TRY(onnx_insert_axes(call->context, &parameter, 1, rank - 2, &parameter));
    return onnx_apply(call->context, function, call->out, &parameter, call->out);
}

static ffnn_status lower_batch_normalization(onnx_call *call)
{
    onnx_context *context = call->context;
    if (onnx_int(call, "training_mode", 0) || !onnx_int(call, "is_test", 1) ||
        (call->node->n_output > 1 && *call->node->output[1]))
        return onnx_refuse("it is in training mode; call eval() on the model before exporting");
    /* scale / sqrt(variance + epsilon), rounded once. */
    onnx_tensor factor;
    FFNN_TRY(onnx_cast(context, call->in[4], FFNN_FLOAT64, &factor));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_ADD, &factor, onnx_float(call, "epsilon", 1e-5f),
                              &factor));
    FFNN_TRY(onnx_unary(context, FFNN_UNARY_SQRT, &factor, 0, 0, &factor));
    onnx_tensor scale = *call->in[1];
    scale.type = scale.type == FFNN_FLOAT64 ? FFNN_FLOAT64 : FFNN_FLOAT32;
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_DIV, &scale, &factor, &factor));

    /* PyTorch moves the channels of [N, T, C] to axis 1 for this alone. Before that move, the
     * parameters are periods, and fuse with the dense layer. */
    const onnx_tensor *x = call->in[0];
    const size_t rank = x->shape.rank;
    size_t to_last[ONNX_MAX_RANK] = {0}, back[ONNX_MAX_RANK] = {0};
    for (size_t axis = 1; axis < rank; axis++) {
        to_last[axis] = axis + 1 < rank ? axis + 1 : 1;
        back[to_last[axis]] = axis;
    }
    const onnx_tensor *parameters[] = {call->in[3], &factor, call->in[2]};
    const ffnn_binary functions[] = {FFNN_BINARY_SUB, FFNN_BINARY_MUL, FFNN_BINARY_ADD};
    bool was_moved = rank > 2 && x->kind == ONNX_ROWS && context->graph.nodes[x->value].columns;
    for (size_t i = 0; i < FFNN_COUNT(parameters); i++)
        was_moved &= parameters[i]->shape.rank == 1;
    if (was_moved)
        FFNN_TRY(onnx_transpose(context, x, to_last, call->out));
    was_moved = was_moved && call->out->value < x->value;
    *call->out = was_moved ? *call->out : *x;
    for (size_t i = 0; i < FFNN_COUNT(parameters); i++)
        FFNN_TRY(was_moved ? onnx_apply(context, functions[i], call->out, parameters[i], call->out)
                           : per_channel(call, functions[i], *parameters[i]));
    return was_moved ? onnx_transpose(context, call->out, back, call->out) : FFNN_OK;
}

/* InstanceNormalization has a group for each channel. GroupNormalization's parameters were for
 * each group until opset 21, and for each channel since. */
static ffnn_status lower_group_normalization(onnx_call *call)
{
    const onnx_shape whole = call->in[0]->shape;
    const size_t groups = (size_t)onnx_int(call, "num_groups", (int64_t)whole.dims[1]);
    if (whole.rank < 2 || groups == 0 || groups > whole.dims[1] || whole.dims[1] % groups)
        return onnx_invalid("%s has no such groups of channels", onnx_describe(&whole).text);
    if (onnx_has_batch(&whole) && !whole.is_batch[0])
        return onnx_mixes_rows();
    const onnx_shape grouped = {
        .rank = 3,
        .dims = {whole.dims[0], groups, onnx_span(&whole, 1, whole.rank) / groups},
        .is_batch = {whole.is_batch[0]}};
    FFNN_TRY(onnx_reshape(call->context, call->in[0], grouped, call->out));
    FFNN_TRY(onnx_normalize(call->context, FFNN_LAYER_NORM, call->out, 2, 3,
                            onnx_float(call, "epsilon", 1e-5f), call->out));
    if (call->reader->scope.opset >= 21)
        call->out->shape = whole;
    FFNN_TRY(per_channel(call, FFNN_BINARY_MUL, *call->in[1]));
    FFNN_TRY(per_channel(call, FFNN_BINARY_ADD, *call->in[2]));
    call->out->shape = whole;
    return FFNN_OK;
}

#define REDUCE "axes:I keepdims:i noop_with_empty_axes:i"
#define ARG "axis:i keepdims:i select_last_index:i"
#define POOL "auto_pad:s ceil_mode:i dilations:I kernel_shape:I pads:I strides:I"
#define NORM "axis:i epsilon:f stash_type:i"

const onnx_operator onnx_statistics_operators[] = {
    {"ArgMax", lower_arg, 1, 1, ARG, FFNN_REDUCE_ARG_MAX, 0},
    {"ArgMin", lower_arg, 1, 1, ARG, FFNN_REDUCE_ARG_MIN, 0},
    {"AveragePool", lower_pool, 1, 1, POOL " count_include_pad:i", FFNN_REDUCE_MEAN, 0},
    {"BatchNormalization", lower_batch_normalization, 5, 5,
     "epsilon:f momentum:f is_test:i spatial:i training_mode:i", 0, 0},
    {"GlobalAveragePool", lower_global_pool, 1, 1, "", FFNN_REDUCE_MEAN, 0},
    {"GlobalMaxPool", lower_global_pool, 1, 1, "", FFNN_REDUCE_MAX, 0},
    {"GroupNormalization", lower_group_normalization, 3, 3, "epsilon:f num_groups:i stash_type:i",
     0, 0},
    {"InstanceNormalization", lower_group_normalization, 3, 3, "epsilon:f", 0, 0},
    {"LayerNormalization", lower_layer_normalization, 2, 3, NORM, FFNN_LAYER_NORM, 0},
    {"LogSoftmax", lower_softmax, 1, 1, "axis:i", FFNN_LOG_SOFTMAX, 0},
    {"LpNormalization", lower_lp_normalization, 1, 1, "axis:i p:i", 0, 0},
    {"MaxPool", lower_pool, 1, 1, POOL " storage_order:i", FFNN_REDUCE_MAX, 0},
    {"RMSNormalization", lower_layer_normalization, 2, 2, NORM, FFNN_RMS_NORM, 0},
    {"ReduceL1", lower_reduce_l1, 1, 2, REDUCE, FFNN_REDUCE_SUM, 0},
    {"ReduceL2", lower_function_of_sum, 1, 2, REDUCE, FFNN_REDUCE_SUM_SQUARES, 0},
    {"ReduceLogSum", lower_function_of_sum, 1, 2, REDUCE, FFNN_REDUCE_SUM, 0},
    {"ReduceLogSumExp", lower_log_sum_exp, 1, 2, REDUCE, 0, 0},
    {"ReduceMax", lower_reduce, 1, 2, REDUCE, FFNN_REDUCE_MAX, 0},
    {"ReduceMean", lower_reduce, 1, 2, REDUCE, FFNN_REDUCE_MEAN, 0},
    {"ReduceMin", lower_reduce, 1, 2, REDUCE, FFNN_REDUCE_MIN, 0},
    {"ReduceProd", lower_reduce, 1, 2, REDUCE, FFNN_REDUCE_PRODUCT, 0},
    {"ReduceSum", lower_reduce, 1, 2, REDUCE, FFNN_REDUCE_SUM, 0},
    {"ReduceSumSquare", lower_reduce, 1, 2, REDUCE, FFNN_REDUCE_SUM_SQUARES, 0},
    /* ONNX Runtime's optimiser writes this in the standard domain. */
    {"SimplifiedLayerNormalization", lower_layer_normalization, 2, 2, NORM, FFNN_RMS_NORM, 0},
    {"Softmax", lower_softmax, 1, 1, "axis:i", FFNN_SOFTMAX, 0},
    {0}};
