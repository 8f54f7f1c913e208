/* Deciding how each value is computed:
 *
 *   an integer that is proved to lie within 2^24    in floats
 *   any other integer                               in 64 bits
 *   a real between the input and a discontinuity    as its declared type gives it
 *   other arithmetic before the first dense layer   in double, so a large mean costs nothing
 *   a float64 first layer whose terms may cancel    in double, with its bias
 *   the rest                                        in floats
 */
#include "base/sizes.h"
#include "graph/matching.h"
#include "plan/typing.h"

/* Collinear columns get huge weights of opposite signs, however well they are scaled. */
#define LARGEST_WEIGHT_IN_FLOAT 64

static bool is_one_of(unsigned function, const unsigned *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == function)
            return true;
    return false;
}

/* Whether the node is that operation, with one of the functions that follow. */
#define IS(node, operation, ...)                                                                   \
    ((node)->op == FFNN_OP_##operation &&                                                          \
     is_one_of((node)->function, (const unsigned[]){__VA_ARGS__},                                  \
               FFNN_COUNT(((const unsigned[]){__VA_ARGS__}))))

/* Each element of the result is an operand's, or is stored in the node. */
static bool only_selects(const ffnn_node *node)
{
    return ffnn_moves_columns(node) || node->op == FFNN_OP_CONSTANT || node->op == FFNN_OP_CHOOSE ||
           node->op == FFNN_OP_EMBED;
}

static bool never_rounds(const ffnn_node *node)
{
    return only_selects(node) || IS(node, BINARY, FFNN_BINARY_MIN, FFNN_BINARY_MAX) ||
           IS(node, REDUCE, FFNN_REDUCE_MIN, FFNN_REDUCE_MAX) ||
           IS(node, UNARY, FFNN_UNARY_IDENTITY, FFNN_UNARY_ABS, FFNN_UNARY_RELU, FFNN_UNARY_SIGN);
}

/* Where large numbers can leave a small result. */
static bool can_cancel(const ffnn_node *node)
{
    return IS(node, BINARY, FFNN_BINARY_ADD, FFNN_BINARY_SUB) ||
           IS(node, REDUCE, FFNN_REDUCE_SUM, FFNN_REDUCE_MEAN);
}

/* What a float32 model does in double too, as it is about as fast there. */
static bool is_arithmetic(const ffnn_node *node)
{
    return never_rounds(node) || can_cancel(node) || node->op == FFNN_OP_CAST ||
           IS(node, BINARY, FFNN_BINARY_MUL, FFNN_BINARY_DIV, FFNN_BINARY_FILL_NAN) ||
           IS(node, UNARY, FFNN_UNARY_NEG, FFNN_UNARY_CLIP);
}

/* Whether the kernel for floats gives the float nearest to the true result. Where it does not, the
 * one for doubles and a rounding come closest to every framework's answer. */
static bool rounds_correctly(const ffnn_node *node)
{
    return node->op == FFNN_OP_ONE_HOT || (is_arithmetic(node) && node->op != FFNN_OP_REDUCE) ||
           never_rounds(node) ||
           (node->op == FFNN_OP_BINARY && node->function != FFNN_BINARY_POW) ||
           IS(node, UNARY, FFNN_UNARY_SQUARE, FFNN_UNARY_SQRT, FFNN_UNARY_RECIPROCAL,
              FFNN_UNARY_LEAKY_RELU, FFNN_UNARY_THRESHOLDED_RELU, FFNN_UNARY_FLOOR, FFNN_UNARY_CEIL,
              FFNN_UNARY_ROUND, FFNN_UNARY_TRUNCATE, FFNN_UNARY_QUANTIZE);
}

/* ---- What is known of each value, from the input onwards ---- */

static bool exceeds_float(const ffnn_planner *planner, const ffnn_typing *typings, ffnn_value value)
{
    const ffnn_graph *graph = &planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    const bool is_float64 = node->type == FFNN_FLOAT64,
               follows_dense = planner->marks[value].follows_dense;
    if (!ffnn_is_real(node->type) || !node->operand_count)
        return node->op == FFNN_OP_INPUT && node->type != FFNN_STRING;
    const ffnn_typing *x = &typings[node->operands[0]];
    const ffnn_element from = ffnn_graph_type(graph, node->operands[0]);
    if (node->op == FFNN_OP_DENSE)
        return is_float64 && ((x->exceeds_float && !(x->is_centred && x->is_scaled)) ||
                              (!planner->marks[node->operands[0]].follows_dense &&
                               node->weights->largest > LARGEST_WEIGHT_IN_FLOAT));
    if (node->op == FFNN_OP_EMBED)
        return is_float64 && !follows_dense;
    if (node->op == FFNN_OP_ONE_HOT || ffnn_is_half(node->type))
        return false;
    if (node->op == FFNN_OP_CAST && ffnn_is_integer(from))
        return x->is_input || !ffnn_fits_float(x->range) ||
               (is_float64 && from != FFNN_BOOL && !follows_dense);

    bool any = false, reads_rounded = false;
    for (size_t i = node->op == FFNN_OP_CHOOSE; i < node->operand_count; i++) {
        any |= typings[node->operands[i]].exceeds_float;
        reads_rounded |= planner->marks[node->operands[i]].follows_dense &&
                         !typings[node->operands[i]].exceeds_float;
    }
    if (ffnn_moves_columns(node))
        return any;
    /* After a dense layer, the extra digits last only until its activation. */
    return any && !reads_rounded &&
           (follows_dense ? is_arithmetic(node) && node->op != FFNN_OP_UNARY
                          : is_arithmetic(node) || is_float64);
}

static void track_scaling(const ffnn_graph *graph, ffnn_typing *typings, ffnn_value value)
{
    const ffnn_node *node = &graph->nodes[value];
    ffnn_typing *own = &typings[value];
    const bool is_small =
        !own->is_input &&
        (ffnn_is_real(node->type)
             ? !own->exceeds_float || node->op == FFNN_OP_NORMALIZE || node->op == FFNN_OP_EMBED ||
                   IS(node, UNARY, FFNN_UNARY_SIGMOID, FFNN_UNARY_TANH, FFNN_UNARY_LOG,
                      FFNN_UNARY_LOG1P, FFNN_UNARY_SIN, FFNN_UNARY_COS, FFNN_UNARY_ASIN,
                      FFNN_UNARY_ACOS, FFNN_UNARY_ATAN, FFNN_UNARY_ASINH, FFNN_UNARY_ACOSH,
                      FFNN_UNARY_ATANH)
             : ffnn_fits_float(own->range));
    own->is_centred = own->is_scaled =
        is_small || (node->operand_count && ffnn_is_real(node->type));
    for (size_t i = 0; !is_small && i < node->operand_count; i++) {
        own->is_centred &= typings[node->operands[i]].is_centred;
        own->is_scaled &= typings[node->operands[i]].is_scaled;
    }
    ffnn_term term;
    const size_t constants = ffnn_as_term(graph, value, &term) ? term.constant->width : 0;
    for (size_t j = 0; j < constants; j++) {
        own->is_centred |= ffnn_term_addend(&term, j) != 0;
        own->is_scaled |= fabs(ffnn_term_factor(&term, j)) != 1;
    }
}

static void infer_typing(const ffnn_planner *planner, ffnn_typing *typings, ffnn_value value)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    ffnn_typing *own = &typings[value];
    own->is_input = ffnn_moves_columns(node);
    for (size_t i = 0; i < node->operand_count; i++)
        own->is_input &= typings[node->operands[i]].is_input;
    if (ffnn_is_integer(node->type))
        ffnn_bound_integer(&planner->graph, value, typings);
    own->exceeds_float = own->is_input || exceeds_float(planner, typings, value);
    track_scaling(&planner->graph, typings, value);
}

/* ---- Holdings and forms ---- */

static ffnn_holding integer_holding(const ffnn_graph *graph, const ffnn_typing *typings,
                                    ffnn_value value)
{
    const ffnn_node *node = &graph->nodes[value];
    const size_t first = node->op == FFNN_OP_CHOOSE;
    bool all_fit = true, any_fits = false, any_is_negative = false;
    for (size_t i = first; i < node->operand_count && node->op != FFNN_OP_EMBED; i++) {
        const ffnn_range range = typings[node->operands[i]].range;
        all_fit &= ffnn_fits_float(range);
        any_fits |= ffnn_fits_float(range);
        any_is_negative |= range.least < 0;
    }
    if (node->op == FFNN_OP_BINARY && ffnn_is_comparison(node->function))
        return any_fits ? FFNN_AS_FLOAT : FFNN_AS_INTEGER; /* the other one is saturated */
    /* A negative factor could give -0, which no integer is. */
    const bool floats_are_exact = never_rounds(node) || node->op == FFNN_OP_CAST ||
                                  (can_cancel(node) && !IS(node, REDUCE, FFNN_REDUCE_MEAN)) ||
                                  IS(node, REDUCE, FFNN_REDUCE_ARG_MAX, FFNN_REDUCE_ARG_MIN) ||
                                  (IS(node, BINARY, FFNN_BINARY_MUL) && !any_is_negative);
    const bool result_fits = ffnn_is_real(node->type) || node->type == FFNN_BOOL ||
                             (!typings[value].wraps && ffnn_fits_float(typings[value].range));
    return floats_are_exact && all_fit && result_fits &&
                   !(node->type == FFNN_BOOL && can_cancel(node))
               ? FFNN_AS_FLOAT
               : FFNN_AS_INTEGER;
}

/* An integer input that is merely cast to a real is taken as it is given, fraction and all. */
static bool casts_input(const ffnn_graph *graph, const ffnn_typing *typings, const ffnn_node *node)
{
    return node->op == FFNN_OP_CAST && ffnn_is_real(node->type) &&
           typings[node->operands[0]].is_input &&
           ffnn_is_integer(ffnn_graph_type(graph, node->operands[0]));
}

ffnn_holding ffnn_working_holding(const ffnn_planner *planner, const ffnn_typing *typings,
                                  ffnn_value value, ffnn_form form)
{
    const ffnn_graph *graph = &planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    const bool reads_operands = !only_selects(node);
    const ffnn_element from =
        reads_operands ? ffnn_graph_type(graph, node->operands[0]) : node->type;
    if (from == FFNN_STRING || node->op == FFNN_OP_ONE_HOT)
        return FFNN_AS_FLOAT;
    if (form != FFNN_EXACT)
        return form == FFNN_NEAREST_DOUBLE ? FFNN_AS_DOUBLE : FFNN_AS_FLOAT;
    if (casts_input(graph, typings, node))
        return node->type == FFNN_FLOAT32 ? FFNN_AS_FLOAT : FFNN_AS_DOUBLE;
    if (ffnn_is_integer(from))
        return integer_holding(graph, typings, value);

    /* What follows a dense layer has no exact form, so a decision takes it as it was computed. */
    bool in_double = !planner->marks[value].follows_dense &&
                     (node->type == FFNN_FLOAT64 || (ffnn_is_half(from) && !reads_operands) ||
                      (ffnn_is_real(node->type) && !rounds_correctly(node)));
    for (size_t i = 0; reads_operands && i < node->operand_count; i++) {
        const ffnn_value x = node->operands[i];
        const bool is_constant = graph->nodes[x].op == FFNN_OP_CONSTANT;
        in_double |=
            planner->marks[x].follows_dense || (is_constant && planner->marks[value].follows_dense)
                ? typings[x].exceeds_float
                : ffnn_graph_type(graph, x) == FFNN_FLOAT64;
    }
    return in_double ? FFNN_AS_DOUBLE : FFNN_AS_FLOAT;
}

ffnn_form ffnn_operand_form(const ffnn_planner *planner, const ffnn_typing *typings,
                            ffnn_value value, ffnn_form form, size_t operand)
{
    const ffnn_graph *graph = &planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    const ffnn_value x = node->operands[operand];
    const bool is_nearest = form != FFNN_EXACT;
    const bool is_as_given =
        casts_input(graph, typings, node) || (is_nearest && typings[value].is_input);
    const bool is_exact = !ffnn_is_real(ffnn_graph_type(graph, x)) ||
                          (!is_nearest && !planner->marks[x].follows_dense);
    if (is_exact && !is_as_given)
        return FFNN_EXACT;
    const bool is_index = node->op == FFNN_OP_EMBED;
    return !is_index && ffnn_working_holding(planner, typings, value, form) == FFNN_AS_DOUBLE
               ? FFNN_NEAREST_DOUBLE
               : FFNN_NEAREST_FLOAT;
}

/* The forms to compute, so that those in `wanted` can be had. */
static unsigned forms_to_compute(const ffnn_planner *planner, const ffnn_typing *typings,
                                 ffnn_value value, unsigned wanted)
{
    const ffnn_graph *graph = &planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    const unsigned exact = wanted & FFNN_EXACT;
    const bool exceeds_float = typings[value].exceeds_float;
    ffnn_term term;
    if (node->op == FFNN_OP_CONSTANT || typings[value].is_input ||
        casts_input(graph, typings, node))
        return ffnn_is_half(node->type) && node->op == FFNN_OP_CAST ? FFNN_EXACT : wanted;
    const bool casts_integer =
        node->op == FFNN_OP_CAST && ffnn_is_integer(ffnn_graph_type(graph, node->operands[0]));
    if (!ffnn_is_real(node->type) || ffnn_is_half(node->type) || wanted == FFNN_EXACT ||
        ffnn_is_discontinuous(graph, node))
        return FFNN_EXACT;
    /* In double, the exact form is as good as any. */
    if (exact && node->type == FFNN_FLOAT64 && !only_selects(node))
        return FFNN_EXACT;
    if (!exceeds_float)
        return exact | FFNN_NEAREST_FLOAT;
    if (only_selects(node) || casts_integer)
        return wanted;
    const bool needs_double = wanted & FFNN_NEAREST_DOUBLE || node->type == FFNN_FLOAT64 ||
                              can_cancel(node) || ffnn_as_term(graph, value, &term) ||
                              IS(node, BINARY, FFNN_BINARY_FILL_NAN);
    return exact | (needs_double ? FFNN_NEAREST_DOUBLE : FFNN_NEAREST_FLOAT);
}

/* A decision on floats that a dense layer gave needs no step of its own. On the scores themselves,
 * the rule gives it. The largest of other floats is looked for only in a close call. */
static ffnn_value what_to_follow(const ffnn_planner *planner, const ffnn_typing *typings,
                                 const ffnn_port *port)
{
    const ffnn_graph *graph = &planner->graph;
    const ffnn_node *decision = &graph->nodes[port->decision];
    const ffnn_value x = decision->operand_count ? decision->operands[0] : FFNN_NO_VALUE;
    if (x == FFNN_NO_VALUE || !planner->marks[x].follows_dense || typings[x].exceeds_float)
        return port->decision;
    if (x == port->value)
        return FFNN_NO_VALUE;
    const bool is_largest = port->rule == FFNN_RULE_LARGEST && ffnn_graph_width(graph, x) > 1;
    return is_largest && ffnn_is_real(ffnn_graph_type(graph, x)) ? x : port->decision;
}

void ffnn_choose_forms(const ffnn_planner *planner, ffnn_typing *typings)
{
    const ffnn_graph *graph = &planner->graph;
    for (ffnn_value v = 0; v < graph->node_count; v++)
        if (planner->values[v].uses)
            infer_typing(planner, typings, v);

    /* Until a value's turn comes, `computed` gathers the forms that its readers want. */
    for (ffnn_port *port = graph->outputs; port < graph->outputs + graph->output_count; port++) {
        if (port->decision != FFNN_NO_VALUE)
            port->decision = what_to_follow(planner, typings, port);
        typings[port->value].computed |= ffnn_output_form(graph, port->value);
        if (port->decision != FFNN_NO_VALUE)
            typings[port->decision].computed |= ffnn_output_form(graph, port->decision);
    }
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        if (!typings[v].computed)
            continue;
        typings[v].computed = (uint8_t)forms_to_compute(planner, typings, v, typings[v].computed);
        for (ffnn_form form = FFNN_NEAREST_FLOAT; form <= FFNN_EXACT; form *= 2)
            for (size_t i = 0; typings[v].computed & form && i < node->operand_count; i++)
                typings[node->operands[i]].computed |=
                    ffnn_operand_form(planner, typings, v, form, i);
    }
}
