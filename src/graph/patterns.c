/* Turning the chains of small operations that exporters write back into single functions.
 * Nodes are visited in order, so a pattern may build on one found before it. */
#include "base/sizes.h"
#include "graph/matching.h"
#include "graph/simplify.h"
#include "graph/terms.h"

/* ---- Looking at nodes ---- */

static const ffnn_node *node_if(const ffnn_graph *graph, ffnn_value value, ffnn_op op,
                                unsigned function)
{
    const ffnn_node *node = &graph->nodes[value];
    return ffnn_node_is(node, op, function) ? node : NULL;
}

/* If *value is that operation on one operand, step back to the operand. */
static bool peel(const ffnn_graph *graph, ffnn_value *value, ffnn_op op, unsigned function)
{
    const ffnn_node *node = node_if(graph, *value, op, function);
    if (node)
        *value = node->operands[0];
    return node != NULL;
}

/* As peel(), for a function of a value and a scalar in either order. */
static bool peel_scalar(const ffnn_graph *graph, ffnn_value *value, ffnn_binary function,
                        double *number)
{
    const ffnn_node *node = node_if(graph, *value, FFNN_OP_BINARY, function);
    for (int i = 0; node && i < 2; i++) {
        if (ffnn_as_scalar(graph, node->operands[i], number)) {
            *value = node->operands[!i];
            return true;
        }
    }
    return false;
}

/* Step back over one scalar factor or divisor, gathering it into *factor. */
static bool peel_factor(const ffnn_graph *graph, ffnn_value *value, double *factor)
{
    ffnn_term term;
    if (!ffnn_as_term(graph, *value, &term) || term.constant->width != 1 ||
        (term.function != FFNN_BINARY_MUL && term.function != FFNN_BINARY_DIV))
        return false;
    *factor *= ffnn_term_factor(&term, 0);
    *value = term.x;
    return true;
}

/* Equal but for the rounding of float32 constants. */
static bool is_close(double a, double b)
{
    return fabs(a - b) <= 1e-6 * fabs(b);
}

/* ---- Cubic polynomials in one value, however they are spelled ---- */

enum { TERMS = 4, MAX_DEPTH = 6 };
typedef struct {
    double c[TERMS];
} cubic;

static bool multiply(cubic a, cubic b, cubic *product)
{
    *product = (cubic){{0}};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product->c[i + j] += a.c[i] * b.c[j];
            else if (a.c[i] != 0 && b.c[j] != 0)
                return false;
        }
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static bool as_cubic(const ffnn_graph *graph, ffnn_value value, ffnn_value x, int depth, cubic *p)
{
    const ffnn_node *node = &graph->nodes[value];
    cubic a, b, square;
    *p = (cubic){{0, value == x}};
    if (value == x || ffnn_as_scalar(graph, value, &p->c[0]))
        return true;
    if (depth == MAX_DEPTH || (node->op != FFNN_OP_UNARY && node->op != FFNN_OP_BINARY) ||
        !as_cubic(graph, node->operands[0], x, depth + 1, &a))
        return false;
    if (node->op == FFNN_OP_UNARY)
        return (node->function == FFNN_UNARY_SQUARE && multiply(a, a, p)) ||
               (node->function == FFNN_UNARY_NEG && multiply(a, (cubic){{-1}}, p));
    if (!as_cubic(graph, node->operands[1], x, depth + 1, &b))
        return false;
    const bool b_is_scalar = b.c[1] == 0 && b.c[2] == 0 && b.c[3] == 0;
    switch (node->function) {
    case FFNN_BINARY_ADD:
        for (int i = 0; i < TERMS; i++)
            p->c[i] = a.c[i] + b.c[i];
        return true;
    case FFNN_BINARY_MUL:
        return multiply(a, b, p);
    case FFNN_BINARY_DIV:
        return b_is_scalar && multiply(a, (cubic){{1 / b.c[0]}}, p);
    case FFNN_BINARY_POW:
        return b_is_scalar && b.c[0] == 3 && multiply(a, a, &square) && multiply(square, a, p);
    default:
        return false;
    }
}

static bool is_cubic(const ffnn_graph *graph, ffnn_value value, ffnn_value x, double linear,
                     double cubed)
{
    cubic p;
    return as_cubic(graph, value, x, 0, &p) && p.c[0] == 0 && is_close(p.c[1], linear) &&
           p.c[2] == 0 && is_close(p.c[3], cubed);
}

/* ---- The patterns. Each rewrites `value` and returns true, or leaves it alone. ---- */

static bool rewrite_as(ffnn_simplified *s, ffnn_value value, ffnn_op op, unsigned function,
                       ffnn_value x, double alpha)
{
    if (op != FFNN_OP_REDUCE &&
        ffnn_graph_width(&s->graph, x) != ffnn_graph_width(&s->graph, value))
        return false;
    ffnn_node *node = &s->graph.nodes[value];
    s->operands[node->operands - s->operands] = x;
    *node = (ffnn_node){.op = op,
                        .type = node->type,
                        .function = function,
                        .width = node->width,
                        .operand_count = 1,
                        .operands = node->operands,
                        .alpha = (float)alpha};
    return true;
}

/* x * x, x^2, x^0.5, max(x, 0) and clip(x, 0, infinity). */
static bool fuse_simple(ffnn_simplified *s, ffnn_value value)
{
    const ffnn_graph *graph = &s->graph;
    const ffnn_node *node = &graph->nodes[value];
    ffnn_value x = value;
    double number = 0;
    if (node_if(graph, value, FFNN_OP_BINARY, FFNN_BINARY_MUL) &&
        node->operands[0] == node->operands[1])
        return rewrite_as(s, value, FFNN_OP_UNARY, FFNN_UNARY_SQUARE, node->operands[0], 0);
    if (node_if(graph, value, FFNN_OP_BINARY, FFNN_BINARY_POW) &&
        ffnn_as_scalar(graph, node->operands[1], &number) && (number == 2 || number == 0.5))
        return rewrite_as(s, value, FFNN_OP_UNARY,
                          number == 2 ? FFNN_UNARY_SQUARE : FFNN_UNARY_SQRT, node->operands[0], 0);
    if ((peel_scalar(graph, &x, FFNN_BINARY_MAX, &number) && number == 0) ||
        (node->alpha == 0 && node->beta == INFINITY &&
         peel(graph, &x, FFNN_OP_UNARY, FFNN_UNARY_CLIP)))
        return rewrite_as(s, value, FFNN_OP_UNARY, FFNN_UNARY_RELU, x, 0);
    return false;
}

/* Whether factor * x * gate is an activation of x. */
static bool find_gated(const ffnn_graph *graph, ffnn_value x, ffnn_value gate, double factor,
                       ffnn_unary *function, double *alpha)
{
    const double root_half = 0.7071067811865476, root_two_over_pi = 0.7978845608028654;
    const ffnn_node *node = &graph->nodes[gate];
    double one = 0;
    cubic p;
    if (is_close(factor, 0.5) && peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_ERFC)) {
        *function = FFNN_UNARY_GELU;
        return is_cubic(graph, gate, x, -root_half, 0);
    }
    if (is_close(factor, 0.5) && peel_scalar(graph, &gate, FFNN_BINARY_ADD, &one) && one == 1) {
        *function = FFNN_UNARY_GELU;
        if (peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_ERF))
            return is_cubic(graph, gate, x, root_half, 0);
        *function = FFNN_UNARY_GELU_TANH;
        return peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_TANH) &&
               is_cubic(graph, gate, x, root_two_over_pi, root_two_over_pi * 0.044715);
    }
    if (is_close(factor, 1.0 / 6) && peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_CLIP)) {
        double three = 0;
        *function = FFNN_UNARY_HARD_SWISH;
        return node->alpha == 0 && node->beta == 6 &&
               peel_scalar(graph, &gate, FFNN_BINARY_ADD, &three) && three == 3 && gate == x;
    }
    if (factor != 1)
        return false;
    if (peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_SIGMOID)) {
        if (!as_cubic(graph, gate, x, 0, &p))
            return false;
        *function = FFNN_UNARY_SILU;
        *alpha = p.c[1];
        return is_cubic(graph, gate, x, *alpha, 0);
    }
    if (peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_HARD_SIGMOID)) {
        *function = FFNN_UNARY_HARD_SWISH;
        return gate == x && is_close(node->alpha, 1.0 / 6) && node->beta == 0.5f;
    }
    *function = FFNN_UNARY_MISH;
    return peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_TANH) &&
           peel(graph, &gate, FFNN_OP_UNARY, FFNN_UNARY_SOFTPLUS) && gate == x;
}

/* GELU, SiLU, hard swish and Mish. GELU's half may multiply the product, x or the gate. */
static bool fuse_gated(ffnn_simplified *s, ffnn_value value)
{
    const ffnn_graph *graph = &s->graph;
    ffnn_value inner = value;
    double outer_factor = 1;
    peel_factor(graph, &inner, &outer_factor);
    const ffnn_node *product = node_if(graph, inner, FFNN_OP_BINARY, FFNN_BINARY_MUL);
    for (int attempt = 0; product && attempt < 4; attempt++) {
        ffnn_value x = product->operands[attempt % 2], gate = product->operands[!(attempt % 2)];
        ffnn_unary function = FFNN_UNARY_IDENTITY;
        double factor = outer_factor, alpha = 0;
        peel_factor(graph, &gate, &factor);
        if (attempt >= 2)
            peel_factor(graph, &x, &factor);
        if (find_gated(graph, x, gate, factor, &function, &alpha))
            return rewrite_as(s, value, FFNN_OP_UNARY, function, x, alpha);
    }
    return false;
}

/* x > 20 ? x : softplus(x), as PyTorch writes it. */
static bool fuse_softplus(ffnn_simplified *s, ffnn_value value)
{
    const ffnn_graph *graph = &s->graph;
    const double least_threshold = 17; /* from here on, the two are the same float */
    const ffnn_node *node = node_if(graph, value, FFNN_OP_CHOOSE, 0);
    if (!node)
        return false;
    const ffnn_node *test = node_if(graph, node->operands[0], FFNN_OP_BINARY, FFNN_BINARY_GREATER);
    ffnn_value x = node->operands[2];
    double threshold = 0;
    return test && peel(graph, &x, FFNN_OP_UNARY, FFNN_UNARY_SOFTPLUS) && node->operands[1] == x &&
           test->operands[0] == x && ffnn_as_scalar(graph, test->operands[1], &threshold) &&
           threshold >= least_threshold &&
           rewrite_as(s, value, FFNN_OP_UNARY, FFNN_UNARY_SOFTPLUS, x, 0);
}

static bool fuse_sum_of_squares(ffnn_simplified *s, ffnn_value value)
{
    ffnn_value x = value;
    return peel(&s->graph, &x, FFNN_OP_REDUCE, FFNN_REDUCE_SUM) &&
           peel(&s->graph, &x, FFNN_OP_UNARY, FFNN_UNARY_SQUARE) &&
           rewrite_as(s, value, FFNN_OP_REDUCE, FFNN_REDUCE_SUM_SQUARES, x, 0);
}

/* Step back over max(value, bound), spelled either way. */
static bool peel_lower_bound(const ffnn_graph *graph, ffnn_value *value, double *bound)
{
    const float no_upper_bound = 3.4e38f; /* exporters write FLT_MAX for none */
    const ffnn_node *clip = node_if(graph, *value, FFNN_OP_UNARY, FFNN_UNARY_CLIP);
    if (!clip || clip->beta < no_upper_bound)
        return peel_scalar(graph, value, FFNN_BINARY_MAX, bound);
    *bound = clip->alpha;
    *value = clip->operands[0];
    return true;
}

/* Whether `value` is x - mean(x). */
static bool is_centred(const ffnn_graph *graph, ffnn_value value, ffnn_value *x)
{
    const ffnn_node *difference = node_if(graph, value, FFNN_OP_BINARY, FFNN_BINARY_SUB);
    if (!difference)
        return false;
    *x = difference->operands[1];
    return peel(graph, x, FFNN_OP_REDUCE, FFNN_REDUCE_MEAN) && *x == difference->operands[0];
}

/* Keras writes the variance of a centred x as max(mean(x^2) - mean(x)^2, 0). The second term is
 * zero but for rounding, so step back to the first. */
static void peel_correction(const ffnn_graph *graph, ffnn_value *variance, ffnn_value x)
{
    ffnn_value inner = *variance, raw = 0;
    peel(graph, &inner, FFNN_OP_UNARY, FFNN_UNARY_RELU);
    const ffnn_node *difference = node_if(graph, inner, FFNN_OP_BINARY, FFNN_BINARY_SUB);
    if (!difference || !is_centred(graph, x, &raw))
        return;
    inner = difference->operands[1];
    if (peel(graph, &inner, FFNN_OP_UNARY, FFNN_UNARY_SQUARE) &&
        peel(graph, &inner, FFNN_OP_REDUCE, FFNN_REDUCE_MEAN) && inner == x)
        *variance = difference->operands[0];
}

/* Whether x / divisor is a normalisation of x. */
static bool find_normalizer(const ffnn_graph *graph, ffnn_value x, ffnn_value divisor,
                            ffnn_normalizer *function, double *epsilon)
{
    const bool bounded = peel_lower_bound(graph, &divisor, epsilon);
    if (!peel(graph, &divisor, FFNN_OP_UNARY, FFNN_UNARY_SQRT))
        return false;
    *function = FFNN_L2_NORM;
    if (!bounded && peel_lower_bound(graph, &divisor, epsilon)) {
        *epsilon = sqrt(fmax(*epsilon, 0));
    } else if (!bounded) {
        *function = FFNN_RMS_NORM;
        if (!peel_scalar(graph, &divisor, FFNN_BINARY_ADD, epsilon))
            return false;
        peel_correction(graph, &divisor, x);
        return peel(graph, &divisor, FFNN_OP_REDUCE, FFNN_REDUCE_MEAN) &&
               peel(graph, &divisor, FFNN_OP_UNARY, FFNN_UNARY_SQUARE) && divisor == x;
    }
    return *epsilon > 1e-30 && peel(graph, &divisor, FFNN_OP_REDUCE, FFNN_REDUCE_SUM_SQUARES) &&
           divisor == x;
}

/* Make `value` x / divisor, if that is a layer, RMS or L2 normalisation. */
static bool rewrite_as_normalizer(ffnn_simplified *s, ffnn_value value, ffnn_value x,
                                  ffnn_value divisor)
{
    ffnn_normalizer function = FFNN_L2_NORM;
    ffnn_value raw = 0;
    double epsilon = 0;
    if (!find_normalizer(&s->graph, x, divisor, &function, &epsilon))
        return false;
    if (function == FFNN_RMS_NORM && is_centred(&s->graph, x, &raw))
        return rewrite_as(s, value, FFNN_OP_NORMALIZE, FFNN_LAYER_NORM, raw, epsilon);
    return rewrite_as(s, value, FFNN_OP_NORMALIZE, function, x, epsilon);
}

/* x / divisor, x * (1 / divisor), or x * (1 / divisor * scale). */
static bool fuse_normalization(ffnn_simplified *s, ffnn_value value)
{
    const ffnn_graph *graph = &s->graph;
    const ffnn_node *node = &graph->nodes[value];
    if (node_if(graph, value, FFNN_OP_BINARY, FFNN_BINARY_DIV))
        return rewrite_as_normalizer(s, value, node->operands[0], node->operands[1]);
    for (int side = 0; node_if(graph, value, FFNN_OP_BINARY, FFNN_BINARY_MUL) && side < 2; side++) {
        const ffnn_value x = node->operands[side], factor = node->operands[!side];
        const ffnn_node *scaled = node_if(graph, factor, FFNN_OP_BINARY, FFNN_BINARY_MUL);
        ffnn_value divisor = scaled ? scaled->operands[0] : factor;
        if (!peel(graph, &divisor, FFNN_OP_UNARY, FFNN_UNARY_RECIPROCAL))
            continue;
        if (!scaled && rewrite_as_normalizer(s, value, x, divisor))
            return true;
        /* Nothing else reads the factor, so its node can hold the normalised x. */
        const ffnn_value scale = scaled ? scaled->operands[1] : 0;
        if (scaled && s->uses[factor] == 1 && s->uses[value] &&
            rewrite_as_normalizer(s, factor, x, divisor)) {
            s->operands[node->operands + side - s->operands] = scale;
            return true;
        }
    }
    return false;
}

void ffnn_fuse_patterns(ffnn_simplified *s)
{
    static bool (*const patterns[])(ffnn_simplified *, ffnn_value) = {
        fuse_simple, fuse_gated, fuse_softplus, fuse_sum_of_squares, fuse_normalization};
    for (ffnn_value value = 0; value < s->graph.node_count; value++) {
        /* Only the first pattern leaves every digit as it is. */
        const ffnn_marks marks = s->marks[value];
        const size_t count =
            marks.feeds_discontinuity && !marks.follows_dense ? 1 : FFNN_COUNT(patterns);
        for (size_t i = 0; ffnn_is_real(ffnn_graph_type(&s->graph, value)) && i < count; i++)
            if (patterns[i](s, value))
                break;
    }
}
