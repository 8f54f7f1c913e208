/* Bounds on integer values, which show where a float will do. */
#include "plan/typing.h"

static ffnn_range joined(ffnn_range a, ffnn_range b)
{
    return (ffnn_range){fmin(a.least, b.least), fmax(a.most, b.most)};
}

static double magnitude(ffnn_range a)
{
    return fmax(fabs(a.least), fabs(a.most));
}

static ffnn_range product(ffnn_range a, ffnn_range b)
{
    const double corners[] = {a.least * b.least, a.least * b.most, a.most * b.least,
                              a.most * b.most};
    ffnn_range range = {corners[0], corners[0]};
    for (size_t i = 1; i < 4; i++)
        range = joined(range, (ffnn_range){corners[i], corners[i]});
    return range;
}

static const ffnn_range unbounded = {-INFINITY, INFINITY};

static ffnn_range of_unary(ffnn_unary function, ffnn_range x)
{
    switch (function) {
    case FFNN_UNARY_NEG:
        return (ffnn_range){-x.most, -x.least};
    case FFNN_UNARY_ABS:
        return (ffnn_range){0, magnitude(x)};
    case FFNN_UNARY_SQUARE:
        return (ffnn_range){0, magnitude(x) * magnitude(x)};
    case FFNN_UNARY_SIGN:
        return (ffnn_range){x.least < 0 ? -1 : 0, 1};
    case FFNN_UNARY_RELU:
        return (ffnn_range){fmax(x.least, 0), fmax(x.most, 0)};
    default:
        return x;
    }
}

static ffnn_range of_binary(ffnn_binary function, ffnn_range a, ffnn_range b)
{
    const bool is_signed = a.least < 0 || b.least < 0;
    switch (function) {
    case FFNN_BINARY_ADD:
        return (ffnn_range){a.least + b.least, a.most + b.most};
    case FFNN_BINARY_SUB:
        return (ffnn_range){a.least - b.most, a.most - b.least};
    case FFNN_BINARY_MUL:
        return product(a, b);
    case FFNN_BINARY_DIV:
        return (ffnn_range){is_signed ? -magnitude(a) : 0, magnitude(a)};
    case FFNN_BINARY_MOD:
        return (ffnn_range){fmin(b.least, 0), fmax(b.most, 0)};
    case FFNN_BINARY_FMOD:
        return (ffnn_range){a.least < 0 ? -magnitude(b) : 0, magnitude(b)};
    case FFNN_BINARY_MIN:
        return (ffnn_range){fmin(a.least, b.least), fmin(a.most, b.most)};
    case FFNN_BINARY_MAX:
        return (ffnn_range){fmax(a.least, b.least), fmax(a.most, b.most)};
    default:
        return ffnn_is_comparison(function) ? (ffnn_range){0, 1} : unbounded;
    }
}

static ffnn_range of_reduction(ffnn_reduction function, ffnn_range x, double count)
{
    if (ffnn_gives_position(function))
        return (ffnn_range){0, count - 1};
    if (function == FFNN_REDUCE_SUM_SQUARES)
        x = of_unary(FFNN_UNARY_SQUARE, x);
    /* With zero, these bound the partial sums too. A mean's sum may wrap as well. */
    if (ffnn_combiner(function) == FFNN_BINARY_ADD)
        return product(x, (ffnn_range){0, count});
    return function == FFNN_REDUCE_PRODUCT ? unbounded : x;
}

static ffnn_range of_stored(const ffnn_node *node)
{
    ffnn_range range = {INFINITY, -INFINITY};
    for (size_t i = 0, count = ffnn_node_parameters(node); i < count; i++) {
        const double number = node->weights ? node->weights->floats[i] : node->numbers[i];
        /* Not joined(): GCC 12 for AArch64 crashes while vectorising fmin and fmax here. */
        range.least = number < range.least ? number : range.least;
        range.most = number > range.most ? number : range.most;
    }
    /* A table's floats are rounded. */
    return node->weights && !ffnn_fits_float(range) ? unbounded : range;
}

static ffnn_range before_wrapping(const ffnn_graph *graph, const ffnn_node *node,
                                  const ffnn_typing *typings)
{
    if (node->op == FFNN_OP_CONSTANT || node->op == FFNN_OP_EMBED)
        return of_stored(node);
    if (node->op == FFNN_OP_INPUT)
        return ffnn_type_range(node->type);
    const ffnn_value x = node->operands[node->op == FFNN_OP_CHOOSE];
    ffnn_range range = ffnn_is_integer(ffnn_graph_type(graph, x)) ? typings[x].range : unbounded;
    switch (node->op) {
    case FFNN_OP_UNARY:
        return of_unary(node->function, range);
    case FFNN_OP_BINARY:
        return of_binary(node->function, range, typings[node->operands[1]].range);
    case FFNN_OP_REDUCE:
        return of_reduction(node->function, range,
                            (double)ffnn_graph_width(graph, x) / node->width);
    case FFNN_OP_PRODUCT:
        return of_reduction(FFNN_REDUCE_SUM, product(range, typings[node->operands[1]].range),
                            node->terms);
    case FFNN_OP_FIND:
        return (ffnn_range){0, node->table_rows};
    default:
        for (size_t i = 1; i < node->operand_count; i++)
            range = joined(range, typings[node->operands[i]].range);
        return range;
    }
}

void ffnn_bound_integer(const ffnn_graph *graph, ffnn_value value, ffnn_typing *typings)
{
    const ffnn_node *node = &graph->nodes[value];
    const ffnn_range range = before_wrapping(graph, node, typings);
    const ffnn_range whole = ffnn_type_range(node->type);
    /* Near 2^63, a double cannot tell whether a bound fits. */
    typings[value].wraps =
        !(range.least >= whole.least && range.most <= whole.most && magnitude(range) < 0x1p62);
    typings[value].range = typings[value].wraps ? whole : range;
}
