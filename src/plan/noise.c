/* How much an error in each value matters, so that short arithmetic can leave in float32 the rows
 * that it would round too coarsely. A gain is the factor by which independent errors in a value's
 * columns reach the scores, as estimated from the weights alone. Hidden values may thus be in any
 * unit. */
#include <math.h>
#include <stdlib.h>

#include "base/blob.h"
#include "base/error.h"
#include "plan/planner.h"

/* An error counts in full where it enters a last softmax, sigmoid or tanh. Where nothing shows a
 * layer's unit, as before a regressor's output or a normalisation, it counts for this much of its
 * ratio to the layer's size. */
#define UNKNOWN_UNIT 0.4

/* So many layers may each add the whole limit. More share it out. */
#define FEW_LAYERS 4.0

/* Typical slopes, on trained networks. */
#define RECTIFIER_SLOPE 0.7
#define TANH_SLOPE 0.6
#define SIGMOID_SLOPE 0.2

static bool is_rounding(const ffnn_graph *graph, const ffnn_node *node)
{
    const bool is_unary = node->op == FFNN_OP_UNARY;
    return ffnn_is_discontinuous(graph, node) &&
           (is_unary ? node->function != FFNN_UNARY_QUANTIZE &&
                           node->function != FFNN_UNARY_THRESHOLDED_RELU
                     : node->op != FFNN_OP_BINARY && node->op != FFNN_OP_REDUCE &&
                           node->type != FFNN_BOOL && !ffnn_is_half(node->type));
}

/* How a node passes on a value's size, or an error. A bounded one gives a size of about 1. */
typedef struct {
    double slope;
    bool is_bounded;
} response;

static response response_of(ffnn_unary function)
{
    switch (function) {
    case FFNN_UNARY_SIGMOID:
    case FFNN_UNARY_HARD_SIGMOID:
        return (response){SIGMOID_SLOPE, true};
    case FFNN_UNARY_TANH:
    case FFNN_UNARY_SOFTSIGN:
    case FFNN_UNARY_SIN:
    case FFNN_UNARY_COS:
        return (response){TANH_SLOPE, true};
    case FFNN_UNARY_RELU:
    case FFNN_UNARY_LEAKY_RELU:
    case FFNN_UNARY_GELU:
    case FFNN_UNARY_GELU_TANH:
    case FFNN_UNARY_SILU:
    case FFNN_UNARY_MISH:
        return (response){RECTIFIER_SLOPE, false};
    default:
        return (response){1, false};
    }
}

static double typical_factor(const ffnn_term *term)
{
    double squares = 0;
    for (size_t j = 0; j < term->constant->width; j++)
        squares += ffnn_term_factor(term, j) * ffnn_term_factor(term, j);
    return sqrt(squares / term->constant->width);
}

/* Over the columns of all the node's matrices. */
static ffnn_status typical_norm(const ffnn_node *node, double *norm)
{
    const size_t count = node->weights->rows * node->weights->columns;
    const size_t parts = ffnn_weights_parts(node->weights);
    float *plain = ffnn_blob_new(count, sizeof *plain);
    if (!plain)
        return ffnn_no_memory("integer weights");
    double squares = 0;
    for (size_t part = 0; part < parts; part++) {
        ffnn_weights_unpack(ffnn_weights_part(node->weights, part), node->layout, plain);
        for (size_t i = 0; i < count; i++)
            squares += (double)plain[i] * plain[i];
    }
    ffnn_blob_release_pages(plain);
    *norm = sqrt(squares / (double)(parts * ffnn_weights_outputs(node->weights, node->layout)));
    return FFNN_OK;
}

typedef struct {
    response response;
    double size; /* if the first layers' inputs are of size 1; 0 before those */
} estimate;

static ffnn_status estimate_forwards(const ffnn_graph *graph, ffnn_value v, estimate *all)
{
    const ffnn_node *node = &graph->nodes[v];
    estimate *e = &all[v];
    ffnn_term term;
    *e = (estimate){{1, false}, 0};
    for (size_t i = 0; i < node->operand_count; i++)
        e->size = fmax(e->size, all[node->operands[i]].size);
    if (node->op == FFNN_OP_DENSE) {
        e->size = e->size > 0 ? e->size : 1;
        FFNN_TRY(typical_norm(node, &e->response.slope));
    } else if (node->op == FFNN_OP_UNARY) {
        e->response = response_of((ffnn_unary)node->function);
    } else if (node->op == FFNN_OP_NORMALIZE) {
        e->response = (response){ffnn_is_activation_node(node) ? SIGMOID_SLOPE : 0, true};
    } else if (ffnn_as_term(graph, v, &term)) {
        e->response.slope = typical_factor(&term);
    }
    e->size = e->response.is_bounded ? 1 : e->size * e->response.slope;
    return FFNN_OK;
}

/* A gain is 0 while no unit is known, and infinite on the way to a rounding or a look-up. */
static double operands_gain(const ffnn_graph *graph, const ffnn_node *node, estimate e, double *own)
{
    const bool is_known = *own > 0 && isfinite(*own);
    if (node->op == FFNN_OP_DENSE) {
        const double gain = is_known ? *own : e.size > 0 ? UNKNOWN_UNIT / e.size : 1;
        *own = fmax(*own, gain);
        return gain * e.response.slope;
    }
    if (is_rounding(graph, node))
        return INFINITY;
    if (e.response.slope == 0)
        return 0;
    if (e.response.is_bounded)
        return is_known ? fmax(*own * e.response.slope, UNKNOWN_UNIT) : 1;
    return *own * e.response.slope;
}

ffnn_status ffnn_estimate_gains(ffnn_planner *planner)
{
    const ffnn_graph *graph = &planner->graph;
    ffnn_value_state *values = planner->values;
    if (graph->precision == FFNN_PRECISION_FLOAT32)
        return FFNN_OK;
    estimate *all = calloc(graph->node_count, sizeof *all);
    ffnn_status status = all ? FFNN_OK : ffnn_no_memory("the plan");
    double layers = 0;
    for (ffnn_value v = 0; v < graph->node_count && status == FFNN_OK; v++) {
        status = values[v].uses || graph->nodes[v].op != FFNN_OP_DENSE
                     ? estimate_forwards(graph, v, all)
                     : FFNN_OK;
        layers += values[v].uses && graph->nodes[v].op == FFNN_OP_DENSE;
    }
    for (ffnn_value v = (ffnn_value)graph->node_count; status == FFNN_OK && v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        const double gain = operands_gain(graph, node, all[v], &values[v].gain);
        for (size_t i = 0; values[v].uses && i < node->operand_count; i++)
            values[node->operands[i]].gain = hypot(values[node->operands[i]].gain, gain);
        values[v].gain *= sqrt(fmax(layers / FEW_LAYERS, 1));
    }
    free(all);
    return status;
}
