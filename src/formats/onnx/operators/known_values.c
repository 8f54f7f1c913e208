/* What is known at load about a computed value. A tensor with a batch axis is never a constant,
 * though one made from ones_like(x) is the same in every row. */
#include "formats/onnx/operators.h"
#include "graph/matching.h"

enum { DEEPEST = 64 };

static ffnn_status refuse_computed(void)
{
    return onnx_refuse("its indices or mask must be constant, not computed from the input");
}

static ffnn_status new_vector(onnx_context *context, const ffnn_node *node, onnx_tensor *out)
{
    return onnx_new_constant(context, node->type, (onnx_shape){.rank = 1, .dims = {node->width}},
                             out);
}

static ffnn_status read_constant(onnx_context *context, const ffnn_node *node, onnx_tensor *out)
{
    FFNN_TRY(new_vector(context, node, out));
    for (size_t i = 0; i < node->width; i++) {
        onnx_number number = onnx_number_of(node->numbers[i]);
        number.integer = node->integers ? node->integers[i] : number.integer;
        FFNN_TRY(onnx_set(context, out, i, number));
    }
    return FFNN_OK;
}

/* The columns of x that a node reads: those of a pick, or else all, repeated to its width. */
static ffnn_status read_columns(onnx_context *context, const ffnn_node *node, onnx_tensor *x)
{
    size_t *positions = ffnn_memory_new(&context->pool, node->width, sizeof *positions);
    if (!positions)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < node->width; i++)
        positions[i] = node->op != FFNN_OP_PICK ? i % onnx_count(x)
                       : node->columns          ? node->columns[i]
                                                : node->start + i;
    return onnx_take(context, x, 0, positions, node->width, x);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST deep */
static ffnn_status evaluate(onnx_context *context, ffnn_value value, int depth, onnx_tensor *out)
{
    const ffnn_node node = context->graph.nodes[value];
    if (depth == DEEPEST || node.type == FFNN_STRING || node.op == FFNN_OP_INPUT)
        return refuse_computed();
    if (node.op == FFNN_OP_CONSTANT)
        return read_constant(context, &node, out);
    onnx_tensor *in = ffnn_memory_new(&context->pool, node.operand_count, sizeof *in);
    if (!in)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < node.operand_count; i++) {
        FFNN_TRY(evaluate(context, node.operands[i], depth + 1, &in[i]));
        if (node.op != FFNN_OP_CONCATENATE)
            FFNN_TRY(read_columns(context, &node, &in[i]));
    }
    switch (node.op) {
    case FFNN_OP_PICK:
    case FFNN_OP_CAST:
        return onnx_cast(context, in, node.type, out);
    case FFNN_OP_CONCATENATE:
        return onnx_concatenate(context, in, node.operand_count, 0, out);
    case FFNN_OP_UNARY:
        return onnx_unary(context, node.function, in, node.alpha, node.beta, out);
    case FFNN_OP_BINARY:
        return onnx_binary(context, node.function, &in[0], &in[1], out);
    case FFNN_OP_CHOOSE:
        return onnx_choose(context, &in[0], &in[1], &in[2], out);
    default:
        return refuse_computed();
    }
}

ffnn_status onnx_evaluate(onnx_context *context, const onnx_tensor *x, onnx_tensor *out)
{
    if (x->kind != ONNX_ROWS) {
        *out = *x;
        return onnx_require_constant(x, "its operand");
    }
    onnx_shape shape = x->shape;
    if (onnx_has_batch(&shape))
        shape.is_batch[onnx_batch_axis(&shape)] = false;
    FFNN_TRY(evaluate(context, x->value, 0, out));
    out->shape = shape;
    return FFNN_OK;
}

/* Infinite unless the column is an integer that is known not to be negative. */
/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST deep */
static double bound(onnx_context *context, ffnn_value value, size_t column, int depth)
{
    const ffnn_graph *graph = &context->graph;
    const ffnn_node *node = &graph->nodes[value];
    const ffnn_value *in = node->operands;
    if (depth++ == DEEPEST || !ffnn_is_integer(node->type) ||
        ffnn_memory_charge(&context->pool, node->operand_count + 1, 1) != FFNN_OK)
        return INFINITY;
    column %= node->width;
    double most = INFINITY;
    if (node->op == FFNN_OP_CONSTANT && node->numbers[column] >= 0) {
        most = node->numbers[column];
    } else if (node->op == FFNN_OP_REDUCE && ffnn_gives_position(node->function)) {
        const size_t terms = ffnn_graph_width(graph, *in) / node->width;
        most = (double)terms - 1;
    } else if (node->op == FFNN_OP_PICK) {
        most = bound(context, *in, node->columns ? node->columns[column] : node->start + column,
                     depth);
    } else if (node->op == FFNN_OP_CAST || node->op == FFNN_OP_CONCATENATE) {
        for (; column >= ffnn_graph_width(graph, *in); in++)
            column -= ffnn_graph_width(graph, *in);
        most = bound(context, *in, column, depth);
    } else if (ffnn_is_binary(node, FFNN_BINARY_ADD) || ffnn_is_binary(node, FFNN_BINARY_MUL)) {
        const double a = bound(context, in[0], column, depth);
        const double b = bound(context, in[1], column, depth);
        most = node->function == FFNN_BINARY_ADD ? a + b : a * b;
    }
    return most <= ffnn_type_range(node->type).most ? most : INFINITY;
}

bool onnx_is_index_below(onnx_context *context, const onnx_tensor *x, size_t element, size_t end)
{
    return bound(context, x->value, element, 0) < (double)end;
}
