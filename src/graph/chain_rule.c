/* Finding the chain rule, as a Jacobian spells it out, so that it runs as one kernel. What is found
 * computes just what the nodes say, whichever graph they are in. */
#include <string.h>

#include "graph/formulas.h"
#include "graph/simplify.h"

typedef struct {
    const ffnn_graph *graph;
    ffnn_value symbols[FFNN_SYMBOL_COUNT];
    size_t group_width; /* 0 until a sum shows it */
} match;

static match new_match(const ffnn_graph *graph)
{
    match m = {.graph = graph};
    for (size_t i = 0; i < FFNN_SYMBOL_COUNT; i++)
        m.symbols[i] = FFNN_NO_VALUE;
    return m;
}

static bool bind_group_width(match *m, size_t width)
{
    m->group_width = m->group_width ? m->group_width : width;
    return m->group_width == width;
}

/* Whether the formula has a value for each column, and not just one for each group. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as a formula in the table */
static bool has_columns(const ffnn_formula *formula)
{
    bool any = formula->op == FFNN_OP_INPUT && formula->function < FFNN_SYMBOL_ALPHA;
    for (size_t i = 0; !any && formula->op != FFNN_OP_REDUCE && i < formula->operand_count; i++)
        any = has_columns(formula->operands[i]);
    return any;
}

/* Step back over a pick that takes each column of its operand `times` times, and repeats that. */
static ffnn_value before_spreading(const ffnn_graph *graph, ffnn_value value, uint32_t times)
{
    const ffnn_node *node = &graph->nodes[value];
    if (node->op != FFNN_OP_PICK || !node->columns)
        return value;
    const uint32_t width = graph->nodes[node->operands[0]].width;
    bool spreads = node->width % ((uint64_t)width * times) == 0;
    for (uint32_t j = 0; spreads && j < node->width; j++)
        spreads = node->columns[j] == j / times % width;
    return spreads ? node->operands[0] : value;
}

/* The same for a group's number beside that group's columns. FFNN_NO_VALUE if it is not that. */
static ffnn_value before_filling_groups(match *m, ffnn_value value)
{
    const ffnn_node *node = &m->graph->nodes[value];
    if (node->width == 1)
        return value;
    uint32_t times = 1;
    while (node->columns && times < node->width && node->columns[times] == 0)
        times++;
    const ffnn_value number = before_spreading(m->graph, value, times);
    return number != value && bind_group_width(m, times) ? number : FFNN_NO_VALUE;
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

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a formula in the table */
static bool matches(match *m, const ffnn_formula *formula, ffnn_value value)
{
    const ffnn_node *node = &m->graph->nodes[value];
    if (formula->op == FFNN_OP_INPUT)
        return bind(m, formula->function, value);
    if (formula->op == FFNN_OP_CONSTANT)
        return is_float_scalar(node) && node->numbers[0] == formula->number;
    if (node->op != formula->op || node->function != formula->function ||
        (node->op == FFNN_OP_REDUCE &&
         !bind_group_width(m, ffnn_graph_width(m->graph, node->operands[0]) / node->width)))
        return false;
    for (size_t i = 0; i < formula->operand_count; i++) {
        const ffnn_value x = has_columns(formula) && !has_columns(formula->operands[i])
                                 ? before_filling_groups(m, node->operands[i])
                                 : before_spreading(m->graph, node->operands[i], 1);
        if (x == FFNN_NO_VALUE || !matches(m, formula->operands[i], x))
            return false;
    }
    return true;
}

static float parameter(const match *m, ffnn_symbol symbol)
{
    const ffnn_value value = m->symbols[symbol];
    return value == FFNN_NO_VALUE ? 0 : (float)m->graph->nodes[value].numbers[0];
}

/* The node has two operands, and keeps their places. */
static bool rewrite_as(ffnn_simplified *s, ffnn_value value, ffnn_op op, unsigned function,
                       const match *m)
{
    ffnn_node *node = &s->graph.nodes[value];
    const ffnn_value x = m->symbols[FFNN_SYMBOL_X], change = m->symbols[FFNN_SYMBOL_T];
    const ffnn_value at = x == FFNN_NO_VALUE ? m->symbols[FFNN_SYMBOL_Y] : x;
    if (at == FFNN_NO_VALUE || ffnn_graph_width(&s->graph, change) != node->width ||
        (m->group_width && ffnn_graph_width(&s->graph, at) % m->group_width))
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
                        .terms = (uint32_t)m->group_width,
                        .alpha = parameter(m, FFNN_SYMBOL_ALPHA),
                        .beta = parameter(m, FFNN_SYMBOL_BETA)};
    return true;
}

/* Exp's derivative is any value at all, so it is tried last. */
static bool fuse_slope(ffnn_simplified *s, ffnn_value value)
{
    const ffnn_node *node = &s->graph.nodes[value];
    const ffnn_value slope = before_spreading(&s->graph, node->operands[1], 1);
    for (unsigned i = 1; i <= FFNN_UNARY_COUNT; i++) {
        const ffnn_unary function = (FFNN_UNARY_EXP + i) % FFNN_UNARY_COUNT;
        match m = new_match(&s->graph);
        m.symbols[FFNN_SYMBOL_T] = node->operands[0];
        if (matches(&m, ffnn_unary_slopes[function], slope) &&
            rewrite_as(s, value, FFNN_OP_CHAIN, function, &m))
            return true;
    }
    return false;
}

/* These have kernels. Their Jacobians are symmetric, so one formula serves both ways. */
static bool fuse_normalizer(ffnn_simplified *s, ffnn_value value)
{
    static const ffnn_normalizer functions[] = {FFNN_SOFTMAX, FFNN_LAYER_NORM, FFNN_RMS_NORM};
    for (size_t i = 0; i < FFNN_COUNT(functions); i++) {
        match m = new_match(&s->graph);
        if (matches(&m, ffnn_normalizer_changes[functions[i]][0], value) &&
            rewrite_as(s, value, FFNN_OP_NORMALIZE_CHAIN, functions[i], &m))
            return true;
    }
    return false;
}

bool ffnn_fuse_chain_rules(ffnn_simplified *s)
{
    bool any = false;
    /* The kernels are for floats, which is how all is held after a dense layer. */
    for (ffnn_value value = (ffnn_value)s->graph.node_count; value-- > 0;) {
        const ffnn_node *node = &s->graph.nodes[value];
        if (node->op != FFNN_OP_BINARY || !s->marks[value].follows_dense ||
            !ffnn_is_real(node->type))
            continue;
        any |= node->function == FFNN_BINARY_MUL_OR_ZERO ? fuse_slope(s, value)
                                                         : fuse_normalizer(s, value);
    }
    return any;
}
