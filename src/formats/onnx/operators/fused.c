/* What ONNX Runtime's optimiser makes of several operators. Each is taken apart again, as fusing is
 * the plan's job. */
#include "formats/onnx/operators.h"

/* The function that the attribute `activation` names. */
static ffnn_status activate(onnx_call *call)
{
    const pb_attribute *name = onnx_attribute(call, "activation");
    const onnx_tensor listed = onnx_list(call, "activation_params");
    if (!name)
        return FFNN_OK;
    for (ffnn_unary function = 0; function < FFNN_UNARY_COUNT; function++) {
        const ffnn_function_info *info = &ffnn_unary_info[function];
        if (!pb_spells(name->s, function == FFNN_UNARY_CLIP ? "Clip" : info->onnx))
            continue;
        const char *second = function == FFNN_UNARY_SELU ? "activation_gamma" : "activation_beta";
        float parameters[] = {onnx_float(call, "activation_alpha", info->alpha),
                              onnx_float(call, second, info->beta)};
        for (size_t i = 0; i < ffnn_min(onnx_count(&listed), 2); i++)
            parameters[i] = (float)onnx_get(&listed, i).value;
        return onnx_unary(call->context, function, call->out, parameters[0], parameters[1],
                          call->out);
    }
    return onnx_refuse("activation '%.*s' is not supported", (int)name->s.len,
                       name->s.len ? (const char *)name->s.data : "");
}

/* FusedGemm and FusedConv. */
static ffnn_status lower_fused_layer(onnx_call *call)
{
    onnx_tensor operands[] = {*call->in[0], *call->in[1],
                              call->in[2] ? *call->in[2] : *call->in[1]};
    FFNN_TRY(onnx_lower_as(call, call->variant ? "Conv" : "Gemm", operands, call->in[2] ? 3 : 2));
    FFNN_TRY(onnx_apply(call->context, FFNN_BINARY_ADD, call->out, call->in[3], call->out));
    return activate(call);
}

/* With `moves_first`, the first axis becomes the matrix's rows. */
static ffnn_status orient(onnx_context *context, bool moves_first, bool transposes, onnx_tensor *x)
{
    const size_t rank = x->shape.rank;
    size_t order[ONNX_MAX_RANK] = {0};
    if (rank < 2 || (!moves_first && !transposes))
        return FFNN_OK;
    for (size_t axis = 0; axis + 2 < rank; axis++)
        order[axis] = axis + moves_first;
    order[rank - 2 + transposes] = moves_first ? 0 : rank - 2;
    order[rank - 1 - transposes] = rank - 1;
    return onnx_transpose(context, x, order, x);
}

static ffnn_status lower_fused_matmul(onnx_call *call)
{
    onnx_context *context = call->context;
    const float alpha = onnx_float(call, "alpha", 1);
    onnx_tensor pair[] = {*call->in[0], *call->in[1]};
    FFNN_TRY(
        orient(context, onnx_int(call, "transBatchA", 0), onnx_int(call, "transA", 0), &pair[0]));
    FFNN_TRY(
        orient(context, onnx_int(call, "transBatchB", 0), onnx_int(call, "transB", 0), &pair[1]));
    FFNN_TRY(onnx_lower_as(call, "MatMul", pair, 2));
    return alpha == 1 ? FFNN_OK
                      : onnx_with_scalar(context, FFNN_BINARY_MUL, call->out, alpha, call->out);
}

/* The variant's function of x plus any bias. */
static ffnn_status lower_gelu(onnx_call *call)
{
    /* QuickGelu's default; the others take no parameter. */
    const float alpha = call->variant == FFNN_UNARY_SILU ? onnx_float(call, "alpha", 1.702f) : 0;
    FFNN_TRY(onnx_apply(call->context, FFNN_BINARY_ADD, call->in[0], call->in[1], call->out));
    return onnx_unary(call->context, call->variant, call->out, alpha, 0, call->out);
}

/* Its inputs are x, a skip connection, a scale, a shift unless it is the RMS kind, and x's bias. */
static ffnn_status lower_skip_normalization(onnx_call *call)
{
    onnx_context *context = call->context;
    const bool has_shift = call->variant == FFNN_LAYER_NORM;
    onnx_tensor sum;
    if (call->in[0]->shape.rank == 0)
        return onnx_invalid("it cannot take a scalar");
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, call->in[0], call->in[3 + has_shift], &sum));
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, &sum, call->in[1], &sum));
    if (call->node->n_output > 3)
        call->out[3] = sum;
    FFNN_TRY(onnx_normalize(context, call->variant, &sum, sum.shape.rank - 1, sum.shape.rank,
                            onnx_float(call, "epsilon", 1e-12f), call->out));
    FFNN_TRY(onnx_apply(context, FFNN_BINARY_MUL, call->out, call->in[2], call->out));
    return onnx_apply(context, FFNN_BINARY_ADD, call->out, has_shift ? call->in[3] : NULL,
                      call->out);
}

#define PRODUCT "alpha:f transA:i transB:i"

const onnx_operator onnx_fused_operators[] = {
    {"BiasGelu", lower_gelu, 2, 2, "", FFNN_UNARY_GELU, 0},
    {"FastGelu", lower_gelu, 1, 2, "", FFNN_UNARY_GELU_TANH, 0},
    {"FusedConv", lower_fused_layer, 2, 4, ONNX_CONV_ATTRIBUTES " activation:s activation_params:F",
     true, 0},
    {"FusedGemm", lower_fused_layer, 2, 3,
     PRODUCT " beta:f activation:s activation_alpha:f activation_beta:f activation_gamma:f", false,
     0},
    {"FusedMatMul", lower_fused_matmul, 2, 2, PRODUCT " transBatchA:i transBatchB:i", 0, 0},
    {"Gelu", lower_gelu, 1, 1, "", FFNN_UNARY_GELU, 0},
    {"QuickGelu", lower_gelu, 1, 1, "alpha:f", FFNN_UNARY_SILU, 0},
    {"SkipLayerNormalization", lower_skip_normalization, 3, 5, "epsilon:f", FFNN_LAYER_NORM, 0},
    {"SkipSimplifiedLayerNormalization", lower_skip_normalization, 3, 4, "epsilon:f", FFNN_RMS_NORM,
     0},
    {"TransposeMatMul", lower_fused_matmul, 2, 2, PRODUCT, 0, 0},
    {0}};
