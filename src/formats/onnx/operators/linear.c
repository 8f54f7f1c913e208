/* Dense layers, however they are spelled. */
#include "formats/onnx/operators.h"
#include "formats/onnx/quantization.h"

/* A node's name says little about which weights are at fault, so the message gives theirs too. */
static ffnn_status multiply(onnx_call *call, const onnx_tensor *left, const onnx_tensor *right)
{
    const ffnn_status status = onnx_multiply_quantized(call->context, left, right, call->out);
    if (status != FFNN_ERR_ARGUMENT)
        return status;
    return onnx_refuse("in '%s', %s", call->node->input[call->in[1]->kind == ONNX_CONSTANT],
                       ffnn_last_error());
}

static ffnn_status lower_matmul(onnx_call *call)
{
    return multiply(call, call->in[0], call->in[1]);
}

static ffnn_status swap_last_axes(onnx_context *context, onnx_tensor *x)
{
    const size_t rank = x->shape.rank;
    size_t order[ONNX_MAX_RANK] = {0};
    for (size_t axis = 0; axis < rank; axis++)
        order[axis] = axis + 2 < rank ? axis : 2 * rank - 3 - axis;
    return rank < 2 ? FFNN_OK : onnx_transpose(context, x, order, x);
}

static ffnn_status lower_gemm(onnx_call *call)
{
    onnx_context *context = call->context;
    onnx_tensor a = *call->in[0];
    onnx_tensor b = *call->in[1];
    if (b.shape.rank != 2)
        return onnx_invalid("its second input must be a matrix");
    /* Before opset 29 allowed more axes, some exporters counted on their being flattened. */
    if (a.shape.rank > 2 && call->reader->scope.opset < 29)
        FFNN_TRY(onnx_flatten(context, &a, 1, &a));
    if (onnx_int(call, "transA", 0))
        FFNN_TRY(swap_last_axes(context, &a));
    if (onnx_int(call, "transB", 0))
        FFNN_TRY(swap_last_axes(context, &b));
    FFNN_TRY(multiply(call, &a, &b));

    const float alpha = onnx_float(call, "alpha", 1);
    const float beta = onnx_float(call, "beta", 1);
    const ffnn_element type = call->out->type;
    /* Integers that are scaled by a fraction are rounded once, at the end. */
    const bool has_fraction = alpha != truncf(alpha) || (call->in[2] && beta != truncf(beta));
    const ffnn_element working = ffnn_is_integer(type) && has_fraction ? FFNN_FLOAT64 : type;
    FFNN_TRY(onnx_cast(context, call->out, working, call->out));
    if (alpha != 1)
        FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_MUL, call->out, alpha, call->out));
    if (call->in[2] && beta != 0) {
        onnx_tensor bias;
        FFNN_TRY(onnx_cast(context, call->in[2], working, &bias));
        if (beta != 1)
            FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_MUL, &bias, beta, &bias));
        FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, call->out, &bias, call->out));
    }
    return onnx_cast(context, call->out, type, call->out);
}

/* MATLAB writes a fully connected layer as a convolution whose kernel covers its whole input. */
static ffnn_status lower_conv(onnx_call *call)
{
    onnx_context *context = call->context;
    onnx_tensor x = *call->in[0];
    onnx_tensor weights = *call->in[1];
    const size_t rank = x.shape.rank;
    size_t padding = 0;
    FFNN_TRY(onnx_choice(call, "auto_pad", (const char *[]){"NOTSET", "VALID", NULL}, &padding));
    bool is_dense = rank > 2 && weights.shape.rank == rank && onnx_int(call, "group", 1) == 1 &&
                    onnx_all_equal(call, "pads", 0) && onnx_all_equal(call, "dilations", 1);
    for (size_t axis = 1; axis < rank; axis++)
        is_dense =
            is_dense && x.shape.dims[axis] == weights.shape.dims[axis] && !x.shape.is_batch[axis];
    if (!is_dense)
        return onnx_refuse("convolutions are not supported; ffnn runs fully connected networks");
    FFNN_TRY(onnx_flatten(context, &x, 1, &x));
    FFNN_TRY(onnx_flatten(context, &weights, 1, &weights));
    FFNN_TRY(swap_last_axes(context, &weights));
    FFNN_TRY(multiply(call, &x, &weights));
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, call->out, call->in[2], call->out));
    return onnx_insert_axes(context, call->out, 2, rank - 2, call->out);
}

const onnx_operator onnx_linear_operators[] = {
    {"Conv", lower_conv, 2, 3, ONNX_CONV_ATTRIBUTES, 0, 0},
    {"Einsum", onnx_lower_einsum, 1, ONNX_ANY_INPUTS, "equation:s", 0, 0},
    {"Gemm", lower_gemm, 2, 3, "alpha:f beta:f transA:i transB:i broadcast:i", 0, 0},
    {"MatMul", lower_matmul, 2, 2, "", 0, 0},
    {0}};
