/* Finding the chain rule, as a Jacobian spells it out, so that it runs as one kernel. What is found
 * computes just what the nodes say, whichever graph they are in. */
#include <string.h>

#include "graph/formulas.h"
#include "graph/simplify.h"

typedef struct {
    const ffnn_graph *graph;
    ffnn_value symbols[FFNN_SYMBOL_COUNT];
    size_t sums; /* how many each sum gives; 0 until one is met */
} match;

static match new_match(const ffnn_graph *graph)
{
    match m = {.graph = graph};
    for (size_t i = 0; i < FFNN_SYMBOL_COUNT; i++)
        m.symbols[i] = FFNN_NO_VALUE;
    return m;
}

/* Step back over a pick that repeats its whole operand or, for a sum, each column of that. */
static ffnn_value before_spreading(const ffnn_graph *graph, ffnn_value value, bool is_sum)
{
    const ffnn_node *node = &graph->nodes[value];
    if (node->op != FFNN_OP_PICK || !node->columns)
        return value;
    const uint32_t width = graph->nodes[node->operands[0]].width, times = node->width / width;
    bool spreads = node->width % width == 0;
    for (uint32_t j = 0; spreads && j < node->width; j++)
        spreads = node->columns[j] == (is_sum ? j / times : j % width);
    return spreads ? node->operands[0] : value;
}

static bool is_float_scalar(const ffnn_node *node)
{
    return node->op == FFNN_OP_CONSTANT && node->width == 1 &&
           node->numbers[0] == (float)node->numbers[0];
}

/* A file's constant becomes a node of its own for each use. */
static bool are_same(const ffnn_node *a, const ffnn_node *b)
{
    return a == b || (a->op == FFNN_OP_CONSTANT && b->op == a->op && a->width == b->width &&
                      memcmp(a->numbers, b->numbers, a->width * sizeof *a->numbers) == 0);
}

static bool bind(match *m, ffnn_symbol symbol, ffnn_value value)
{
    const ffnn_node *nodes = m->graph->nodes;
    const ffnn_value earlier = m->symbols[symbol] == FFNN_NO_VALUE ? value : m->symbols[symbol];
    m->symbols[symbol] = value;
    const bool is_parameter = symbol == FFNN_SYMBOL_ALPHA || symbol == FFNN_SYMBOL_BETA;
    return ffnn_is_real(nodes[value].type) && are_same(&nodes[value], &nodes[earlier]) &&
           (!is_parameter || is_float_scalar(&nodes[value]));
}

/* `width` is that of the node that reads the value. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as a formula in the table */
static bool matches(match *m, const ffnn_formula *formula, ffnn_value value, size_t width)
{
    const bool is_sum = formula->op == FFNN_OP_REDUCE;
    const ffnn_node *spread = &m->graph->nodes[value];
    value = before_spreading(m->graph, value, is_sum);
    const ffnn_node *node = &m->graph->nodes[value];
    if (formula->op == FFNN_OP_INPUT)
        return bind(m, formula->function, value);
    if (formula->op == FFNN_OP_CONSTANT)
        return is_float_scalar(node) && node->numbers[0] == formula->number;
    if (node->op != formula->op || node->function != formula->function)
        return false;
    if (is_sum) {
        if ((m->sums && m->sums != node->width) || (spread == node && node->width > 1) ||
            ffnn_graph_width(m->graph, node->operands[0]) != width)
            return false;
        m->sums = node->width;
    }
    for (size_t i = 0; i < formula->operand_count; i++)
        if (!matches(m, formula->operands[i], node->operands[i], is_sum ? width : node->width))
            return false;
    return true;
}

static float parameter(const match *m, ffnn_symbol symbol)
{
    const ffnn_value value = m->symbols[symbol];
    return value == FFNN_NO_VALUE ? 0 : (float)m->graph->nodes[value].numbers[0];
}

/* The node has two operands, and keeps their places. */
static bool become(ffnn_simplified *s, ffnn_value value, ffnn_op op, unsigned function,
                   const match *m)
{
    ffnn_node *node = &s->graph.nodes[value];
    const ffnn_value x = m->symbols[FFNN_SYMBOL_X], change = m->symbols[FFNN_SYMBOL_T];
    const ffnn_value at = x == FFNN_NO_VALUE ? m->symbols[FFNN_SYMBOL_Y] : x;
    if (at == FFNN_NO_VALUE || ffnn_graph_width(&s->graph, change) != node->width ||
        (m->sums && ffnn_graph_width(&s->graph, at) % (node->width / m->sums)))
        return false;
    ffnn_value *operands = s->operands + (node->operands - s->operands);
    operands[0] = change;
    operands[1] = at;
    *node = (ffnn_node){.op = op,
                        .type = node->type,
                        .function = function,
                        .width = node->width,
                        .operand_count = 2,
                        .operands = operands,
                        .terms = (uint32_t)(m->sums ? node->width / m->sums : 0),
                        .alpha = parameter(m, FFNN_SYMBOL_ALPHA),
                        .beta = parameter(m, FFNN_SYMBOL_BETA)};
    return true;
}

/* Exp's derivative is any value at all, so it is tried last. */
static bool fuse_slope(ffnn_simplified *s, ffnn_value value)
{
    const ffnn_node *node = &s->graph.nodes[value];
    const ffnn_value slope = before_spreading(&s->graph, node->operands[1], false);
    for (unsigned i = 1; i <= FFNN_UNARY_COUNT; i++) {
        const ffnn_unary function = (FFNN_UNARY_EXP + i) % FFNN_UNARY_COUNT;
        match m = new_match(&s->graph);
        m.symbols[FFNN_SYMBOL_T] = node->operands[0];
        if (matches(&m, ffnn_unary_slopes[function], slope, node->width) &&
            become(s, value, FFNN_OP_CHAIN, function, &m))
            return true;
    }
    return false;
}

static bool fuse_softmax(ffnn_simplified *s, ffnn_value value)
{
    match m = new_match(&s->graph);
    return matches(&m, ffnn_normalizer_changes[FFNN_SOFTMAX][0], value,
                   ffnn_graph_width(&s->graph, value)) &&
           become(s, value, FFNN_OP_SOFTMAX_CHAIN, 0, &m);
}

bool ffnn_fuse_chain_rules(ffnn_simplified *s)
{
    bool any = false;
    /* The kernels are for floats, which is how all is held after a dense layer. */
    for (ffnn_value value = (ffnn_value)s->graph.node_count; value-- > 0;) {
        const ffnn_node *node = &s->graph.nodes[value];
        if (node->op != FFNN_OP_BINARY || !s->marks[value].is_late || !ffnn_is_real(node->type))
            continue;
        any |= node->function == FFNN_BINARY_MUL_OR_ZERO ? fuse_slope(s, value)
                                                         : fuse_softmax(s, value);
    }
    return any;
}
