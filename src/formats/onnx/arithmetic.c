/* Element-wise operations on tensors. Constants are folded; anything else joins the graph. */
#include "base/integers.h"
#include "base/reals.h"
#include "formats/onnx/tensor.h"
#include "graph/matching.h"

/* The tensor as an operand of a node that broadcasts to `shape`. */
static ffnn_status operand(onnx_context *context, const onnx_tensor *x, onnx_shape shape,
                           ffnn_value *value)
{
    onnx_tensor expanded = *x;
    if (x->kind == ONNX_ROWS && ffnn_graph_width(&context->graph, x->narrow) == 1)
        expanded.value = x->narrow;
    else if (onnx_count(x) != 1 && onnx_count(x) != onnx_span(&shape, 0, shape.rank))
        FFNN_TRY(onnx_expand(context, x, shape, &expanded));
    return onnx_value(context, &expanded, value);
}

/* The same for a function of two, which repeats a constant that spans the last axes by itself. */
static ffnn_status binary_operand(onnx_context *context, const onnx_tensor *pair, size_t which,
                                  onnx_shape shape, ffnn_value *value)
{
    const onnx_tensor *x = &pair[which], *other = &pair[!which];
    if (x->kind != ONNX_CONSTANT || onnx_count(x) == 1 || other->narrow != other->value ||
        other->kind != ONNX_ROWS || ffnn_graph_width(&context->graph, other->value) == 1 ||
        context->graph.nodes[other->value].op == FFNN_OP_CONSTANT)
        return operand(context, x, shape, value);
    /* Along leading axes where it has one element, the period need not be written out. */
    const size_t lead = shape.rank - x->shape.rank;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (axis >= lead && x->shape.dims[axis - lead] != 1)
            break;
        shape.dims[axis] = 1;
    }
    /* It must stay a constant, wherever the batch axis lies. */
    if (onnx_has_batch(&shape))
        shape.is_batch[onnx_batch_axis(&shape)] = false;
    return operand(context, x, shape, value);
}

static ffnn_status apply_unary(onnx_context *context, ffnn_unary function, const onnx_tensor *x,
                               float alpha, float beta, onnx_tensor *out)
{
    if (x->kind == ONNX_CONSTANT) {
        onnx_tensor result;
        FFNN_TRY(onnx_new_constant(context, x->type, x->shape, &result));
        for (size_t i = 0, count = onnx_count(x); i < count; i++) {
            onnx_number number = onnx_get(x, i);
            FFNN_TRY(onnx_fold_unary(function, x->type, alpha, beta, &number));
            FFNN_TRY(onnx_set(context, &result, i, number));
        }
        *out = result;
        return FFNN_OK;
    }
    ffnn_value value = 0;
    FFNN_TRY(operand(context, x, x->shape, &value));
    FFNN_TRY(ffnn_graph_unary(&context->graph, function, value, alpha, beta, &value));
    return onnx_rows(context, x->type, x->shape, value, out);
}

ffnn_status onnx_unary(onnx_context *context, ffnn_unary function, const onnx_tensor *x,
                       float alpha, float beta, onnx_tensor *out)
{
    const ffnn_element type = x->type;
    if (!ffnn_is_integer(type) || ffnn_unary_keeps_integers(function))
        return apply_unary(context, function, x, alpha, beta, out);
    if (function == FFNN_UNARY_FLOOR || function == FFNN_UNARY_CEIL ||
        function == FFNN_UNARY_ROUND) {
        *out = *x;
        return FFNN_OK;
    }
    FFNN_TRY(onnx_cast(context, x, FFNN_FLOAT64, out));
    FFNN_TRY(apply_unary(context, function, out, alpha, beta, out));
    return onnx_cast(context, out, type, out);
}

/* Whole matrices of weights come this way when they are dequantised. */
static void fold_floats(ffnn_binary function, const onnx_tensor *pair, const onnx_view *left,
                        const onnx_view *right, onnx_tensor *result)
{
    const size_t last = result->shape.rank - 1, run = result->shape.dims[last];
    for (size_t i = 0, count = onnx_count(result); i < count; i += run) {
        size_t a = onnx_view_index(left, i), b = onnx_view_index(right, i);
        for (size_t j = 0; j < run; j++, a += left->strides[last], b += right->strides[last])
            ((float *)result->data)[i + j] =
                (float)ffnn_real_binary(function, ffnn_element_at(pair[0].storage, pair[0].data, a),
                                        ffnn_element_at(pair[1].storage, pair[1].data, b));
    }
}

static ffnn_status fold_binary(onnx_context *context, ffnn_binary function, const onnx_tensor *pair,
                               onnx_tensor *result)
{
    const onnx_view left = onnx_broadcast_view(&pair[0].shape, &result->shape);
    const onnx_view right = onnx_broadcast_view(&pair[1].shape, &result->shape);
    if (result->type == FFNN_FLOAT32 && result->shape.rank && !pair[0].times_batch &&
        !pair[1].times_batch && !pair[0].is_transposed && !pair[1].is_transposed) {
        fold_floats(function, pair, &left, &right, result);
        return FFNN_OK;
    }
    for (size_t i = 0, count = onnx_count(result); i < count; i++) {
        onnx_number number;
        FFNN_TRY(onnx_fold_binary(function, pair[0].type,
                                  onnx_get(&pair[0], onnx_view_index(&left, i)),
                                  onnx_get(&pair[1], onnx_view_index(&right, i)), &number));
        FFNN_TRY(onnx_set(context, result, i, number));
    }
    return FFNN_OK;
}

static bool is_scalar(const onnx_tensor *x, double value)
{
    return x->kind == ONNX_CONSTANT && !x->times_batch && onnx_count(x) == 1 &&
           onnx_get(x, 0).value == value;
}

/* Where a real meets an integer, as in Pow, the work is done in reals. */
static ffnn_status unify(onnx_context *context, onnx_tensor *pair)
{
    if (ffnn_is_integer(pair[0].type) && ffnn_is_real(pair[1].type))
        return onnx_cast(context, &pair[0], FFNN_FLOAT64, &pair[0]);
    if (ffnn_is_real(pair[0].type) && ffnn_is_integer(pair[1].type))
        return onnx_cast(context, &pair[1],
                         pair[0].type == FFNN_FLOAT64 ? FFNN_FLOAT64 : FFNN_FLOAT32, &pair[1]);
    return FFNN_OK;
}

/* Round a real and a constant to float32. The cast is there even if the real is a float32 already,
 * since ffnn_graph_keep_input_digits() may yet make it a float64. */
static ffnn_status round_for_comparison(onnx_context *context, onnx_tensor *pair)
{
    onnx_tensor *x = &pair[pair[0].kind == ONNX_CONSTANT], *constant = &pair[x == pair];
    if (!ffnn_is_real(x->type) || x->kind != ONNX_ROWS || constant->kind != ONNX_CONSTANT ||
        is_scalar(constant, 0))
        return FFNN_OK;
    FFNN_TRY(onnx_cast(context, constant, FFNN_FLOAT32, constant));
    FFNN_TRY(onnx_cast(context, x, FFNN_FLOAT32, x));
    const ffnn_node cast = {.op = FFNN_OP_CAST,
                            .type = FFNN_FLOAT32,
                            .width = (uint32_t)ffnn_graph_width(&context->graph, x->value),
                            .operand_count = 1,
                            .operands = &x->value};
    ffnn_value rounded = 0;
    FFNN_TRY(ffnn_graph_append(&context->graph, &cast, &rounded));
    return onnx_rows(context, FFNN_FLOAT32, x->shape, rounded, x);
}

ffnn_status onnx_binary(onnx_context *context, ffnn_binary function, const onnx_tensor *left,
                        const onnx_tensor *right, onnx_tensor *out)
{
    ffnn_graph *graph = &context->graph;
    const ffnn_element type = ffnn_is_comparison(function) ? FFNN_BOOL : left->type;
    onnx_tensor pair[] = {*left, *right};
    onnx_shape shape;
    FFNN_TRY(onnx_broadcast(context, pair, 2, &shape));
    FFNN_TRY(unify(context, pair));
    if (context->compares_floats && ffnn_is_comparison(function))
        FFNN_TRY(round_for_comparison(context, pair));
    const ffnn_element computed = ffnn_is_comparison(function) ? FFNN_BOOL : pair[0].type;
    if (pair[0].kind == ONNX_CONSTANT && pair[1].kind == ONNX_CONSTANT) {
        FFNN_TRY(onnx_new_constant(context, computed, shape, out));
        FFNN_TRY(fold_binary(context, function, pair, out));
        return onnx_cast(context, out, type, out);
    }
    ffnn_value a = 0;
    ffnn_value b = 0;
    FFNN_TRY(binary_operand(context, pair, 0, shape, &a));
    if (function == FFNN_BINARY_POW && is_scalar(&pair[1], 2)) {
        FFNN_TRY(ffnn_graph_unary(graph, FFNN_UNARY_SQUARE, a, 0, 0, &a));
    } else {
        FFNN_TRY(binary_operand(context, pair, 1, shape, &b));
        /* The graph gives a result the type of its computed operand, which is not Pow's rule. */
        if (function == FFNN_BINARY_POW && pair[0].kind == ONNX_CONSTANT && !ffnn_is_half(computed))
            FFNN_TRY(ffnn_graph_cast(graph, b, computed, &b));
        FFNN_TRY(ffnn_graph_binary(graph, function, a, b, &a));
    }
    FFNN_TRY(onnx_rows(context, computed, shape, a, out));
    return onnx_cast(context, out, type, out);
}

ffnn_status onnx_with_scalar(onnx_context *context, ffnn_binary function, const onnx_tensor *x,
                             double scalar, onnx_tensor *out)
{
    ffnn_element type = x->type == FFNN_FLOAT64 ? FFNN_FLOAT64 : FFNN_FLOAT32;
    if (ffnn_is_integer(x->type)) {
        const ffnn_range range = ffnn_type_range(x->type);
        const bool fits = scalar == trunc(scalar) && scalar >= range.least && scalar <= range.most;
        type = fits ? x->type : FFNN_FLOAT64;
    }
    onnx_tensor constant;
    FFNN_TRY(onnx_scalar(context, type, scalar, &constant));
    return onnx_binary(context, function, x, &constant, out);
}

ffnn_status onnx_apply(onnx_context *context, ffnn_binary function, const onnx_tensor *x,
                       const onnx_tensor *parameter, onnx_tensor *out)
{
    onnx_tensor result = *x;
    if (parameter) {
        result.narrow = result.value;
        FFNN_TRY(onnx_binary(context, function, &result, parameter, &result));
        if (onnx_count(&result) != onnx_count(x))
            return onnx_invalid("a parameter of shape %s does not fit %s",
                                onnx_describe(&parameter->shape).text,
                                onnx_describe(&x->shape).text);
    }
    *out = result;
    return FFNN_OK;
}

/* Not compares with 0, and IsNaN compares x with itself. Choosing needs neither step, and the plan
 * must see where a NaN is replaced. */
static ffnn_status choose_simply(ffnn_graph *graph, ffnn_value mask, ffnn_value if_set,
                                 ffnn_value if_clear, ffnn_value *out)
{
    enum { MOST_NEGATIONS = 4 };
    for (int depth = 0; depth < MOST_NEGATIONS; depth++) {
        const ffnn_node *test = &graph->nodes[mask];
        if (!ffnn_is_binary(test, FFNN_BINARY_EQUAL))
            break;
        const ffnn_node *right = &graph->nodes[test->operands[1]];
        if (ffnn_tests_for_nan(test) && test->operands[0] == if_set && ffnn_is_real(right->type))
            return ffnn_graph_binary(graph, FFNN_BINARY_FILL_NAN, if_set, if_clear, out);
        if (right->op != FFNN_OP_CONSTANT || right->width != 1 || right->numbers[0] != 0 ||
            ffnn_graph_type(graph, test->operands[0]) != FFNN_BOOL)
            break;
        const ffnn_value swapped = if_set;
        mask = test->operands[0];
        if_set = if_clear;
        if_clear = swapped;
    }
    return ffnn_graph_choose(graph, mask, if_set, if_clear, out);
}

ffnn_status onnx_choose(onnx_context *context, const onnx_tensor *mask, const onnx_tensor *if_set,
                        const onnx_tensor *if_clear, onnx_tensor *out)
{
    onnx_tensor three[] = {*mask, *if_set, *if_clear};
    onnx_shape shape;
    FFNN_TRY(onnx_broadcast(context, three, 3, &shape));
    FFNN_TRY(onnx_cast(context, &three[0], FFNN_BOOL, &three[0]));
    const size_t follower = three[1].kind == ONNX_CONSTANT && three[2].kind == ONNX_ROWS ? 1 : 2;
    FFNN_TRY(onnx_cast(context, &three[follower], three[3 - follower].type, &three[follower]));
    if (three[1].type == FFNN_STRING && three[1].kind == ONNX_ROWS && three[2].kind == ONNX_ROWS)
        return onnx_refuse("it chooses between two computed texts; one must be a constant");
    if (three[0].kind == ONNX_CONSTANT && three[1].kind == ONNX_CONSTANT &&
        three[2].kind == ONNX_CONSTANT) {
        onnx_view views[3];
        for (size_t t = 0; t < 3; t++)
            views[t] = onnx_broadcast_view(&three[t].shape, &shape);
        FFNN_TRY(onnx_new_constant(context, three[1].type, shape, out));
        for (size_t i = 0, count = onnx_count(out); i < count; i++) {
            const size_t t = onnx_get(three, onnx_view_index(views, i)).value != 0 ? 1 : 2;
            FFNN_TRY(onnx_set(context, out, i, onnx_get(&three[t], onnx_view_index(&views[t], i))));
        }
        return FFNN_OK;
    }
    ffnn_value values[3] = {0};
    for (size_t t = 0; t < 3; t++)
        FFNN_TRY(operand(context, &three[t], shape, &values[t]));
    FFNN_TRY(choose_simply(&context->graph, values[0], values[1], values[2], values));
    return onnx_rows(context, three[1].type, shape, values[0], out);
}

static ffnn_status cast_constant(onnx_context *context, const onnx_tensor *x, ffnn_element type,
                                 onnx_tensor *out)
{
    onnx_tensor result = *x;
    const bool is_exact =
        type == FFNN_FLOAT64 || (type == FFNN_FLOAT32 && ffnn_element_size(x->type) <= 2);
    if (!is_exact)
        FFNN_TRY(onnx_new_constant(context, type, x->shape, &result));
    for (size_t i = 0, count = is_exact ? 0 : onnx_count(x); i < count; i++) {
        onnx_number number = onnx_get(x, i);
        FFNN_TRY(onnx_fold_cast(x->type, type, &number));
        FFNN_TRY(onnx_set(context, &result, i, number));
    }
    *out = result;
    out->type = type;
    out->bits = 0;
    return FFNN_OK;
}

static ffnn_status cast_rows(onnx_context *context, const onnx_tensor *x, ffnn_element type,
                             onnx_tensor *out)
{
    ffnn_graph *graph = &context->graph;
    onnx_tensor result = *x, cast;
    ffnn_value value = 0;
    FFNN_TRY(operand(context, x, x->shape, &value));
    const ffnn_node *node = &graph->nodes[value];
    /* Every type holds a boolean, so the cast that came between changed nothing. */
    if (node->op == FFNN_OP_CAST && (ffnn_graph_type(graph, node->operands[0]) == FFNN_BOOL ||
                                     (x->is_exact_cast && type == FFNN_FLOAT32)))
        value = node->operands[0];
    FFNN_TRY(ffnn_graph_cast(graph, value, type, &value));
    FFNN_TRY(onnx_rows(context, type, x->shape, value, &cast));
    /* A class stays one, unless the type is too short for it. */
    const bool keeps_class = ffnn_element_size(type) >= 4 && (x->is_decision || x->decision_count);
    if (keeps_class || (x->labels && !x->is_decision)) {
        result.type = type;
        result.value = cast.value;
        result.narrow = cast.narrow;
        cast = result;
    }
    *out = cast;
    return FFNN_OK;
}

ffnn_status onnx_cast(onnx_context *context, const onnx_tensor *x, ffnn_element type,
                      onnx_tensor *out)
{
    if (type == x->type) {
        *out = *x;
        return FFNN_OK;
    }
    if (type == FFNN_STRING || x->type == FFNN_STRING)
        return onnx_refuse("casts to and from strings are not supported");
    return x->kind == ONNX_CONSTANT ? cast_constant(context, x, type, out)
                                    : cast_rows(context, x, type, out);
}
