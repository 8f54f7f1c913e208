#include "formats/onnx/labels.h"

#include "base/reals.h"
#include "graph/matching.h"

static onnx_sign sign_of(const ffnn_graph *graph, const ffnn_node *node, const onnx_sign *signs)
{
    onnx_sign shared = ONNX_PROBABILITY;
    if (!ffnn_is_real(node->type))
        return ONNX_ANY_NUMBER;
    for (size_t i = 0; i < node->operand_count; i++)
        shared = ffnn_min(shared, signs[node->operands[i]]);
    if (ffnn_is_unary(node, FFNN_UNARY_SIGMOID) ||
        (node->op == FFNN_OP_NORMALIZE && node->function == FFNN_SOFTMAX))
        return ONNX_PROBABILITY;
    if (ffnn_is_binary(node, FFNN_BINARY_SUB) && signs[node->operands[1]] == ONNX_PROBABILITY &&
        ffnn_is_filled_with(ffnn_operand_node(graph, node, 0), 1))
        return ONNX_PROBABILITY;
    if (ffnn_is_unary(node, FFNN_UNARY_EXP) || ffnn_is_unary(node, FFNN_UNARY_ABS))
        return ONNX_NOT_NEGATIVE;
    if (node->op == FFNN_OP_PICK || node->op == FFNN_OP_CONCATENATE || node->op == FFNN_OP_CAST)
        return shared;
    if (node->op == FFNN_OP_REDUCE || ffnn_is_binary(node, FFNN_BINARY_DIV))
        return ffnn_min(shared, ONNX_NOT_NEGATIVE);
    return ONNX_ANY_NUMBER;
}

static bool keeps_order(const ffnn_graph *graph, const ffnn_node *node, const onnx_sign *signs)
{
    if (!ffnn_is_real(node->type) || ffnn_groups(node) > 1)
        return false;
    if (node->op != FFNN_OP_BINARY)
        return node->op == FFNN_OP_NORMALIZE || node->op == FFNN_OP_CAST ||
               ffnn_is_unary(node, FFNN_UNARY_SIGMOID) || ffnn_is_unary(node, FFNN_UNARY_EXP) ||
               ffnn_is_unary(node, FFNN_UNARY_LOG);
    if (ffnn_operand_node(graph, node, 1)->width != 1)
        return false;
    double number = 0;
    const bool is_positive = ffnn_as_scalar(graph, node->operands[1], &number) && number > 0;
    if (node->function == FFNN_BINARY_DIV)
        return is_positive || signs[node->operands[1]] != ONNX_ANY_NUMBER;
    return node->function == FFNN_BINARY_ADD || node->function == FFNN_BINARY_SUB ||
           (node->function == FFNN_BINARY_MUL && is_positive);
}

ffnn_status onnx_trace_signs(onnx_context *context, onnx_sign **signs)
{
    const ffnn_graph *graph = &context->graph;
    *signs = ffnn_memory_zeroed(&context->pool, graph->node_count, sizeof **signs);
    if (!*signs)
        return ffnn_memory_failure(&context->pool);
    for (ffnn_value v = 0; v < graph->node_count; v++)
        (*signs)[v] = sign_of(graph, &graph->nodes[v], *signs);
    return FFNN_OK;
}

/* Exporters take a few nodes from scores to a label. The bound keeps a hostile file from costing
 * more. */
enum { MOST_LABEL_NODES = 16 };

/* The earliest value from which `scores` follow by steps that can tie two columns only if they are
 * a rounding apart. A sigmoid is not one: it ties 20 with 30. */
static const ffnn_node *behind_order_keeping_steps(const ffnn_graph *graph, const onnx_sign *signs,
                                                   ffnn_value scores)
{
    const ffnn_node *node = &graph->nodes[scores];
    for (int i = 0; i < MOST_LABEL_NODES && keeps_order(graph, node, signs); i++) {
        if (!ffnn_is_any_softmax(node) && !ffnn_is_binary(node, FFNN_BINARY_MUL) &&
            !ffnn_is_binary(node, FFNN_BINARY_DIV) &&
            !(node->op == FFNN_OP_CAST && !ffnn_is_half(node->type)))
            break;
        node = ffnn_operand_node(graph, node, 0);
    }
    return node;
}

/* Whether they are [1 - p, p] and [-z, z], where p is the sigmoid of z. */
static bool are_two_classes(const ffnn_graph *graph, const ffnn_node *probabilities,
                            const ffnn_node *logits)
{
    if (probabilities->op != FFNN_OP_CONCATENATE || probabilities->operand_count != 2 ||
        logits->op != FFNN_OP_CONCATENATE || logits->operand_count != 2 || logits->width != 2)
        return false;
    const ffnn_node *rest = ffnn_operand_node(graph, probabilities, 0),
                    *p = ffnn_operand_node(graph, probabilities, 1);
    const ffnn_node *minus_z = ffnn_operand_node(graph, logits, 0),
                    *z = ffnn_operand_node(graph, logits, 1);
    return ffnn_is_unary(p, FFNN_UNARY_SIGMOID) && ffnn_operand_node(graph, p, 0) == z &&
           ffnn_is_unary(minus_z, FFNN_UNARY_NEG) && ffnn_operand_node(graph, minus_z, 0) == z &&
           ffnn_is_binary(rest, FFNN_BINARY_SUB) && ffnn_operand_node(graph, rest, 1) == p &&
           ffnn_is_filled_with(ffnn_operand_node(graph, rest, 0), 1) && rest->width == 1;
}

bool onnx_shows_order(const ffnn_graph *graph, const onnx_sign *signs, ffnn_value output,
                      ffnn_value scores)
{
    const ffnn_node *origin = behind_order_keeping_steps(graph, signs, scores),
                    *node = &graph->nodes[output];
    if (node->width != ffnn_graph_width(graph, scores))
        return false;
    for (int i = 0; i < 2 * MOST_LABEL_NODES && node != origin && keeps_order(graph, node, signs);
         i++)
        node = ffnn_operand_node(graph, node, 0);
    return node == origin || are_two_classes(graph, node, origin);
}

ffnn_value onnx_behind_casts(const ffnn_graph *graph, ffnn_value value)
{
    for (int i = 0; i < MOST_LABEL_NODES; i++) {
        const ffnn_node *node = &graph->nodes[value];
        if (node->op != FFNN_OP_CAST || ffnn_is_discontinuous(graph, node) ||
            !ffnn_is_real(node->type))
            break;
        value = node->operands[0];
    }
    return value;
}

/* For a value that is known to be a small whole number, which no cast to a signed type changes. */
static const ffnn_node *behind_any_casts(const ffnn_graph *graph, const ffnn_node *node,
                                         bool may_be_negative)
{
    for (int i = 0; i < MOST_LABEL_NODES && node->op == FFNN_OP_CAST &&
                    !(may_be_negative && ffnn_is_unsigned(node->type));
         i++)
        node = ffnn_operand_node(graph, node, 0);
    return node;
}

bool onnx_is_threshold(const ffnn_graph *graph, ffnn_value value, ffnn_value *scores,
                       ffnn_value *decision)
{
    const ffnn_node *node = behind_any_casts(graph, &graph->nodes[value], false);
    *decision =
        ffnn_is_binary(node, FFNN_BINARY_GREATER) ? (ffnn_value)(node - graph->nodes) : value;
    if (!ffnn_is_binary(node, FFNN_BINARY_GREATER)) {
        /* skl2onnx writes max(sign(scores - 0.5), 0), perhaps with an upper limit. */
        if (ffnn_is_binary(node, FFNN_BINARY_MIN) &&
            ffnn_is_filled_with(ffnn_operand_node(graph, node, 1), 1))
            node = ffnn_operand_node(graph, node, 0);
        if (!(ffnn_is_unary(node, FFNN_UNARY_CLIP) && node->alpha == 0 && node->beta >= 1) &&
            !(ffnn_is_binary(node, FFNN_BINARY_MAX) &&
              ffnn_is_filled_with(ffnn_operand_node(graph, node, 1), 0)))
            return false;
        node = behind_any_casts(graph, ffnn_operand_node(graph, node, 0), true);
        if (!ffnn_is_unary(node, FFNN_UNARY_SIGN) ||
            !ffnn_is_binary(ffnn_operand_node(graph, node, 0), FFNN_BINARY_SUB))
            return false;
        node = ffnn_operand_node(graph, node, 0);
    }
    *scores = node->operands[0];
    return ffnn_operand_node(graph, node, 0)->width == ffnn_graph_width(graph, value) &&
           ffnn_is_filled_with(ffnn_operand_node(graph, node, 1), 0.5);
}

bool onnx_find_cutoff(const ffnn_graph *graph, ffnn_value test, ffnn_value output,
                      double *threshold)
{
    const ffnn_node *comparison = behind_any_casts(graph, &graph->nodes[test], false);
    const bool is_strict = ffnn_is_binary(comparison, FFNN_BINARY_GREATER);
    if ((!is_strict && !ffnn_is_binary(comparison, FFNN_BINARY_GREATER_EQUAL)) ||
        comparison->width != 1 || ffnn_graph_width(graph, test) != 1 ||
        ffnn_operand_node(graph, comparison, 1)->op != FFNN_OP_CONSTANT)
        return false;
    const ffnn_value scores = onnx_behind_casts(graph, output);
    const ffnn_value x = onnx_behind_casts(graph, comparison->operands[0]);
    const ffnn_node *closing = &graph->nodes[scores];
    const bool is_sigmoid = ffnn_is_unary(closing, FFNN_UNARY_SIGMOID) && closing->width == 1;
    const bool is_pair =
        ffnn_node_is(closing, FFNN_OP_NORMALIZE, FFNN_SOFTMAX) && closing->width == 2;
    double limit = ffnn_operand_node(graph, comparison, 1)->numbers[0];
    if (is_sigmoid && closing->operands[0] == x)
        limit = ffnn_real_unary(FFNN_UNARY_SIGMOID, limit, 0, 0);
    else if (!(is_sigmoid && x == scores) && !(is_pair && onnx_is_column(graph, x, scores, 1)))
        return false;
    const float nearest = (float)limit;
    const float least =
        nearest > limit || (nearest == limit && !is_strict) ? nearest : nextafterf(nearest, 1);
    if (!(least > FLT_MIN && least <= 1) || (limit >= 1 && x != closing->operands[0]))
        return false;
    *threshold = is_sigmoid && is_strict && limit == 0.5 ? 0 : least;
    return true;
}

bool onnx_is_counted_class(const ffnn_graph *graph, onnx_tensor *x, int64_t *first)
{
    if (x->kind != ONNX_ROWS || !ffnn_is_integer(x->type))
        return false;
    const ffnn_node *node = &graph->nodes[x->value];
    *first = 0;
    for (int i = 0; i < MOST_LABEL_NODES && ffnn_element_size(node->type) >= 4 && node->width == 1;
         i++) {
        if (ffnn_node_is(node, FFNN_OP_REDUCE, FFNN_REDUCE_ARG_MAX)) {
            x->value = x->narrow = x->position = (ffnn_value)(node - graph->nodes);
            x->scores = node->operands[0];
            x->is_decision = true;
            x->labels = NULL;
            return true;
        }
        if (ffnn_is_binary(node, FFNN_BINARY_ADD) &&
            ffnn_is_filled_with(ffnn_operand_node(graph, node, 1), 1))
            ++*first;
        else if (node->op != FFNN_OP_CAST)
            break;
        node = ffnn_operand_node(graph, node, 0);
    }
    return false;
}

bool onnx_is_column(const ffnn_graph *graph, ffnn_value value, ffnn_value scores, size_t column)
{
    const ffnn_node *node = &graph->nodes[value];
    return node->op == FFNN_OP_PICK && node->width == 1 && node->operands[0] == scores &&
           ffnn_picked_column(node, 0) == column;
}
