/* How much an error in each value matters, so that short arithmetic can leave in float32 the rows
 * that it would spoil. A gain is the factor by which independent errors in a value's columns reach
 * the scores, as estimated from the weights alone. Hidden values may thus be in any unit. */
#include <math.h>

#include "base/blob.h"
#include "base/error.h"
#include "plan/planner.h"

/* An error counts in full where it enters a last softmax, sigmoid or tanh. Where nothing shows a
 * layer's unit, as before a regressor's output or a normalisation, it counts for this much. */
#define UNKNOWN_UNIT 0.3

/* Typical slopes, on trained networks. */
#define RECTIFIER_SLOPE 0.7
#define TANH_SLOPE 0.6
#define SIGMOID_SLOPE 0.2

static double through_bounded(double gain, double slope)
{
    return gain > 0 ? fmax(gain * slope, UNKNOWN_UNIT) : 1;
}

static double through_function(ffnn_unary function, double gain)
{
    switch (function) {
    case FFNN_UNARY_SIGMOID:
    case FFNN_UNARY_HARD_SIGMOID:
        return through_bounded(gain, SIGMOID_SLOPE);
    case FFNN_UNARY_TANH:
    case FFNN_UNARY_SOFTSIGN:
    case FFNN_UNARY_SIN:
    case FFNN_UNARY_COS:
        return through_bounded(gain, TANH_SLOPE);
    case FFNN_UNARY_RELU:
    case FFNN_UNARY_LEAKY_RELU:
    case FFNN_UNARY_GELU:
    case FFNN_UNARY_GELU_TANH:
    case FFNN_UNARY_SILU:
    case FFNN_UNARY_MISH:
        return gain * RECTIFIER_SLOPE;
    default:
        return gain;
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

ffnn_status ffnn_estimate_gains(ffnn_planner *planner)
{
    const ffnn_graph *graph = &planner->graph;
    if (graph->precision == FFNN_PRECISION_FLOAT32)
        return FFNN_OK;
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        double gain = planner->values[v].gain; /* 0 while no unit is known */
        ffnn_term term;
        if (!planner->values[v].uses)
            continue;
        if (node->op == FFNN_OP_DENSE) {
            FFNN_TRY(typical_norm(node, &gain));
            gain *= planner->values[v].gain =
                planner->values[v].gain > 0 ? planner->values[v].gain : UNKNOWN_UNIT;
        } else if (node->op == FFNN_OP_UNARY) {
            gain = through_function((ffnn_unary)node->function, gain);
        } else if (node->op == FFNN_OP_NORMALIZE) {
            gain = ffnn_is_activation_node(node) ? through_bounded(gain, SIGMOID_SLOPE) : 0;
        } else if (ffnn_as_term(graph, v, &term)) {
            gain *= typical_factor(&term);
        }
        for (size_t i = 0; i < node->operand_count; i++) {
            double *operands = &planner->values[node->operands[i]].gain;
            *operands = fmax(*operands, gain);
        }
    }
    return FFNN_OK;
}
