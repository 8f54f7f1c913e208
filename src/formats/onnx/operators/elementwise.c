/* Activations, arithmetic, logic and casts. */
#include <string.h>

#include "formats/onnx/operators.h"
#include "formats/onnx/quantization.h"
#include "graph/matching.h"
#include "graph/terms.h"

static ffnn_status lower_identity(onnx_call *call)
{
    if (pb_begins(call->node->output[0], ONNX_IDENTITY_PREFIX) && call->in[0]->kind == ONNX_ROWS)
        return onnx_unary(call->context, FFNN_UNARY_IDENTITY, call->in[0], 0, 0, call->out);
    *call->out = *call->in[0];
    return FFNN_OK;
}

static ffnn_status lower_dropout(onnx_call *call)
{
    const onnx_tensor *training = call->in[2];
    if (training)
        FFNN_TRY(onnx_require_constant(training, "training_mode"));
    if ((training && (onnx_count(training) != 1 || onnx_get(training, 0).value != 0)) ||
        !onnx_int(call, "is_test", 1))
        return onnx_refuse("it is in training mode; call eval() on the model before exporting");
    return lower_identity(call);
}

static ffnn_status lower_unary(onnx_call *call)
{
    const ffnn_function_info *info = &ffnn_unary_info[call->variant];
    const char *second = call->variant == FFNN_UNARY_SELU ? "gamma" : "beta";
    return onnx_unary(call->context, call->variant, call->in[0],
                      onnx_float(call, "alpha", info->alpha), onnx_float(call, second, info->beta),
                      call->out);
}

static ffnn_status lower_round(onnx_call *call)
{
    return pb_begins(call->node->output[0], ONNX_QUANTIZE_PREFIX) ? lower_identity(call)
                                                                  : lower_unary(call);
}

static ffnn_status lower_gelu(onnx_call *call)
{
    size_t is_tanh = 0;
    FFNN_TRY(onnx_choice(call, "approximate", (const char *[]){"none", "tanh", NULL}, &is_tanh));
    call->variant = is_tanh ? FFNN_UNARY_GELU_TANH : FFNN_UNARY_GELU;
    return lower_unary(call);
}

static ffnn_status lower_gated(onnx_call *call)
{
    FFNN_TRY(call->variant == FFNN_UNARY_GELU ? lower_gelu(call) : lower_unary(call));
    return onnx_apply(call->context, FFNN_BINARY_MUL, call->out, call->in[1], call->out);
}

/* A limit as a parameter of clip, if it is one number that a float holds. */
static bool as_parameter(const onnx_tensor *limit, float *parameter)
{
    if (limit->kind != ONNX_CONSTANT || onnx_count(limit) != 1 || limit->times_batch)
        return false;
    *parameter = (float)onnx_get(limit, 0).value;
    return *parameter == onnx_get(limit, 0).value;
}

static ffnn_status lower_clip(onnx_call *call)
{
    float least = onnx_float(call, "min", -INFINITY), most = onnx_float(call, "max", INFINITY);
    const onnx_tensor *x = call->in[0], *lower = call->in[1], *upper = call->in[2];
    const bool quantizes = pb_begins(call->node->input[0], ONNX_QUANTIZE_PREFIX);
    if ((!lower && !upper && call->node->n_attribute) ||
        (ffnn_is_real(x->type) && (!lower || as_parameter(lower, &least)) &&
         (!upper || as_parameter(upper, &most))))
        return onnx_unary(call->context, quantizes ? FFNN_UNARY_QUANTIZE : FFNN_UNARY_CLIP, x,
                          least, most, call->out);
    FFNN_TRY(onnx_apply(call->context, FFNN_BINARY_MAX, x, lower, call->out));
    return onnx_apply(call->context, FFNN_BINARY_MIN, call->out, upper, call->out);
}

static ffnn_status lower_shrink(onnx_call *call)
{
    onnx_context *context = call->context;
    const float limit = onnx_float(call, "lambd", 0.5f);
    const float bias = onnx_float(call, "bias", 0);
    const ffnn_element type = call->in[0]->type;
    onnx_tensor x, mask, moved, zero;
    FFNN_TRY(onnx_cast(context, call->in[0], ffnn_is_real(type) ? type : FFNN_FLOAT64, &x));
    /* Asking whether x is inside, not outside, lets a NaN through. */
    FFNN_TRY(onnx_scalar(context, x.type, 0, &zero));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_LESS_EQUAL, &x, limit, &mask));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_SUB, &x, bias, &moved));
    FFNN_TRY(onnx_choose(context, &mask, &zero, &moved, call->out));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_LESS, &x, -limit, &mask));
    FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_ADD, &x, bias, &moved));
    FFNN_TRY(onnx_choose(context, &mask, &moved, call->out, call->out));
    return onnx_cast(context, call->out, type, call->out);
}

/* Before opset 7, the second operand lines up with `axis` of the first, not with its end. */
static ffnn_status align_at(onnx_call *call, int64_t axis, onnx_tensor *second)
{
    const size_t rank = call->in[0]->shape.rank;
    size_t first = 0;
    FFNN_TRY(onnx_axis(axis, rank, &first));
    if (first + second->shape.rank > rank)
        return onnx_invalid("its second input does not fit at axis %zu", first);
    return onnx_insert_axes(call->context, second, second->shape.rank,
                            rank - first - second->shape.rank, second);
}

static ffnn_status lower_binary(onnx_call *call)
{
    onnx_tensor second = *call->in[1];
    if (onnx_int(call, "broadcast", 0) && onnx_attribute(call, "axis"))
        FFNN_TRY(align_at(call, onnx_int(call, "axis", 0), &second));
    return onnx_binary(call->context, call->variant, call->in[0], &second, call->out);
}

/* The factor of x in a SiLU's gate, sigmoid(x) or sigmoid(x * factor); otherwise NaN. */
static float gate_factor(const ffnn_graph *graph, ffnn_value x, ffnn_value gate)
{
    const ffnn_node *node = &graph->nodes[gate];
    ffnn_term term;
    if (!ffnn_is_unary(node, FFNN_UNARY_SIGMOID))
        return NAN;
    if (node->operands[0] == x)
        return 1;
    const bool scales = ffnn_as_term(graph, node->operands[0], &term) && term.x == x &&
                        term.function == FFNN_BINARY_MUL && term.constant->width == 1;
    return scales ? (float)term.constant->numbers[0] : NAN;
}

static ffnn_status lower_mul(onnx_call *call)
{
    const onnx_tensor *x = call->in[0], *other = call->in[1];
    if (pb_begins(call->node->output[0], ONNX_MUL_OR_ZERO_PREFIX))
        return onnx_binary(call->context, FFNN_BINARY_MUL_OR_ZERO, x, other, call->out);
    const bool is_silu = pb_begins(call->node->input[1], ONNX_SILU_PREFIX) &&
                         x->kind == ONNX_ROWS && other->kind == ONNX_ROWS;
    const float alpha = is_silu ? gate_factor(&call->context->graph, x->value, other->value) : NAN;
    if (!isnan(alpha))
        return onnx_unary(call->context, FFNN_UNARY_SILU, x, alpha, 0, call->out);
    return onnx_int(call, "broadcast", 0) ? lower_binary(call)
                                          : onnx_scale_sums(call->context, x, other, call->out);
}

static ffnn_status lower_div(onnx_call *call)
{
    const onnx_tensor *x = call->in[0];
    const onnx_tensor *divisor = call->in[1];
    const bool is_l1 = pb_begins(call->node->input[1], ONNX_L1_PREFIX);
    if (divisor->kind != ONNX_ROWS || x->shape.rank != 2 ||
        (!is_l1 && !pb_begins(call->node->input[1], ONNX_L2_PREFIX)))
        return lower_binary(call);
    const float epsilon = call->context->graph.nodes[divisor->value].alpha;
    return onnx_normalize(call->context, is_l1 ? FFNN_L1_NORM : FFNN_L2_NORM, x, 1, 2, epsilon,
                          call->out);
}

static ffnn_status lower_prelu(onnx_call *call)
{
    onnx_tensor slope = *call->in[1];
    if (call->reader->scope.opset < 7 && slope.shape.rank == 1 && call->in[0]->shape.rank > 2)
        FFNN_TRY(align_at(call, 1, &slope));
    return onnx_apply(call->context, FFNN_BINARY_PRELU, call->in[0], &slope, call->out);
}

static ffnn_status lower_variadic(onnx_call *call)
{
    *call->out = *call->in[0];
    for (size_t i = 1; i < call->node->n_input; i++)
        FFNN_TRY(onnx_binary(call->context, call->variant, call->out, call->in[i], call->out));
    return FFNN_OK;
}

static ffnn_status lower_mean(onnx_call *call)
{
    FFNN_TRY(lower_variadic(call));
    return onnx_with_scalar(call->context, FFNN_BINARY_DIV, call->out, (double)call->node->n_input,
                            call->out);
}

static ffnn_status lower_mod(onnx_call *call)
{
    call->variant = onnx_int(call, "fmod", 0) ? FFNN_BINARY_FMOD : FFNN_BINARY_MOD;
    return lower_binary(call);
}

/* Every unknown text has the same code, so a text can be compared with a constant only. */
static ffnn_status lower_equal(onnx_call *call)
{
    const size_t key = call->in[1]->kind == ONNX_CONSTANT;
    const onnx_tensor *x = call->in[!key];
    if (x->type != FFNN_STRING && call->in[key]->type != FFNN_STRING)
        return lower_binary(call);
    if (call->in[key]->kind != ONNX_CONSTANT || onnx_count(call->in[key]) != 1)
        return onnx_refuse("text may be compared with one constant only");
    onnx_tensor zero;
    FFNN_TRY(onnx_find_keys(call->context, *x, *call->in[key], call->out));
    FFNN_TRY(onnx_scalar(call->context, FFNN_INT64, 0, &zero));
    zero.shape = call->in[key]->shape;
    return onnx_binary(call->context, FFNN_BINARY_EQUAL, call->out, &zero, call->out);
}

static ffnn_status negate(onnx_call *call, const onnx_tensor *x)
{
    return onnx_with_scalar(call->context, FFNN_BINARY_EQUAL, x, 0, call->out);
}

static ffnn_status lower_not(onnx_call *call)
{
    return negate(call, call->in[0]);
}

static ffnn_status lower_xor(onnx_call *call)
{
    FFNN_TRY(lower_binary(call));
    return negate(call, call->out);
}

static ffnn_status lower_is_nan(onnx_call *call)
{
    FFNN_TRY(onnx_binary(call->context, FFNN_BINARY_EQUAL, call->in[0], call->in[0], call->out));
    return negate(call, call->out);
}

static ffnn_status lower_is_inf(onnx_call *call)
{
    const bool negative = onnx_int(call, "detect_negative", 1);
    const bool positive = onnx_int(call, "detect_positive", 1);
    onnx_tensor x = *call->in[0];
    if (negative && positive)
        FFNN_TRY(onnx_unary(call->context, FFNN_UNARY_ABS, &x, 0, 0, &x));
    const double wanted = positive ? INFINITY : negative ? -INFINITY : NAN;
    return onnx_with_scalar(call->context, FFNN_BINARY_EQUAL, &x, wanted, call->out);
}

static ffnn_status lower_where(onnx_call *call)
{
    if (pb_begins(call->node->output[0], ONNX_MUL_OR_ZERO_PREFIX)) {
        *call->out = *call->in[2];
        return FFNN_OK;
    }
    for (ffnn_unary function = 0; function < FFNN_UNARY_COUNT; function++)
        if (onnx_function_prefix(function) &&
            pb_begins(call->node->output[0], onnx_function_prefix(function)))
            return onnx_unary(call->context, function, call->in[1], 0, 0, call->out);
    return onnx_choose(call->context, call->in[0], call->in[1], call->in[2], call->out);
}

/* An encoder reads an integer's text from the integer. And the writer adds casts that ONNX demands
 * and the graph did not have. */
static bool needs_no_node(ffnn_element from, ffnn_element to, const char *output)
{
    if (to == FFNN_STRING)
        return ffnn_is_integer(from) && from != FFNN_BOOL && from != FFNN_UINT64;
    if (to == FFNN_FLOAT32)
        return ffnn_is_half(from) && pb_begins(output, ONNX_MADE_UP_PREFIX);
    return to == FFNN_INT64 && ffnn_is_real(from) && pb_begins(output, ONNX_INDEX_PREFIX);
}

static ffnn_status lower_cast(onnx_call *call)
{
    const int64_t type = call->in[1] ? call->in[1]->type : onnx_int(call, "to", 0);
    if (!ffnn_element_size(type) && type != FFNN_STRING)
        return onnx_refuse("element type %lld is not supported", (long long)type);
    const onnx_tensor *x = call->in[0];
    if (x->kind == ONNX_ROWS && needs_no_node(x->type, (ffnn_element)type, call->node->output[0]))
        return onnx_rows(call->context, (ffnn_element)type, x->shape, x->value, call->out);
    return onnx_cast(call->context, x, (ffnn_element)type, call->out);
}

#define OLD_BROADCAST "axis:i broadcast:i"
#define FLOAT8_ONLY "saturate:i round_mode:s"

bool onnx_function_operator(const char *name, onnx_operator *row)
{
    static const char *const parameters[] = {"", "alpha:f", "alpha:f beta:f"};
    for (int i = 0; i < FFNN_UNARY_COUNT; i++) {
        const ffnn_function_info *info = &ffnn_unary_info[i];
        *row = (onnx_operator){name, lower_unary, 1, 1, parameters[info->parameter_count], i, 0};
        if (info->onnx && strcmp(info->onnx, name) == 0)
            return true;
    }
    for (int i = 0; i < FFNN_BINARY_COUNT; i++) {
        *row = (onnx_operator){name, lower_binary, 2, 2, OLD_BROADCAST, i, 0};
        if (ffnn_binary_info[i].onnx && strcmp(ffnn_binary_info[i].onnx, name) == 0)
            return true;
    }
    return false;
}

/* These come before the plain functions of base/functions.h. */
const onnx_operator onnx_elementwise_operators[] = {
    {"And", lower_binary, 2, 2, OLD_BROADCAST, FFNN_BINARY_MIN, 0},
    {"Cast", lower_cast, 1, 1, "to:i " FLOAT8_ONLY, 0, ONNX_TAKES_STRINGS},
    {"CastLike", lower_cast, 2, 2, FLOAT8_ONLY, 0, 0},
    {"Clip", lower_clip, 1, 3, "min:f max:f", 0, 0},
    {"Div", lower_div, 2, 2, OLD_BROADCAST, FFNN_BINARY_DIV, 0},
    {"Dropout", lower_dropout, 1, 3, "is_test:i ratio:f seed:i", 0, 0},
    {"Equal", lower_equal, 2, 2, OLD_BROADCAST, FFNN_BINARY_EQUAL,
     ONNX_TAKES_STRINGS | ONNX_IN_EVERY_INPUT},
    {"GeGLU", lower_gated, 2, 2, "approximate:s", FFNN_UNARY_GELU, 0},
    {"Gelu", lower_gelu, 1, 1, "approximate:s", 0, 0},
    {"Identity", lower_identity, 1, 1, "", 0, ONNX_TAKES_STRINGS | ONNX_TAKES_SEQUENCES},
    {"IsInf", lower_is_inf, 1, 1, "detect_negative:i detect_positive:i", 0, 0},
    {"IsNaN", lower_is_nan, 1, 1, "", 0, 0},
    {"Max", lower_variadic, 1, ONNX_ANY_INPUTS, "", FFNN_BINARY_MAX, 0},
    {"Mean", lower_mean, 1, ONNX_ANY_INPUTS, "", FFNN_BINARY_ADD, 0},
    {"Min", lower_variadic, 1, ONNX_ANY_INPUTS, "", FFNN_BINARY_MIN, 0},
    {"Mod", lower_mod, 2, 2, "fmod:i", 0, 0},
    {"Mul", lower_mul, 2, 2, OLD_BROADCAST, FFNN_BINARY_MUL, 0},
    {"Not", lower_not, 1, 1, "", 0, 0},
    {"Or", lower_binary, 2, 2, OLD_BROADCAST, FFNN_BINARY_MAX, 0},
    {"PRelu", lower_prelu, 2, 2, "", 0, 0},
    {"Round", lower_round, 1, 1, "", FFNN_UNARY_ROUND, 0},
    {"Selu", lower_unary, 1, 1, "alpha:f gamma:f", FFNN_UNARY_SELU, 0},
    {"Shrink", lower_shrink, 1, 1, "bias:f lambd:f", 0, 0},
    {"Sum", lower_variadic, 1, ONNX_ANY_INPUTS, "", FFNN_BINARY_ADD, 0},
    {"SwiGLU", lower_gated, 2, 2, "alpha:f", FFNN_UNARY_SILU, 0},
    {"Where", lower_where, 3, 3, "", 0, ONNX_TAKES_STRINGS | ONNX_IN_EVERY_INPUT},
    {"Xor", lower_xor, 2, 2, OLD_BROADCAST, FFNN_BINARY_EQUAL, 0},
    {0}};
