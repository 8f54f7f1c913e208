/* Which dense layers may run in int16 or int8, and how coarsely their rows may be rounded. */
#include <math.h>

#include "base/blob.h"
#include "base/error.h"
#include "plan/planner.h"

/* Below these sizes, rounding a row takes longer than the shorter products save. */
enum { LEAST_INPUTS = 32, LEAST_OUTPUTS = 32, LEAST_WEIGHTS = 8192 };

/* The standard deviation that rounding one layer's x may add to the scores (see noise.c). About 99%
 * of trained networks' ordinary rows stay below it; a large mean or an outlier goes past. */
#define INT16_NOISE 7e-4
#define INT8_NOISE 0.02

/* Past this, a sum times its step could overflow where the true result does not. */
#define LARGEST_STEP 0x1p60f

/* A row's norm is fixed in int16, so even an ordinary one has fewer digits as it grows longer. */
static double int16_noise(size_t inputs)
{
    enum { INPUTS_BEFORE_GROWTH = 512, MOST_GROWTH = 3 };
    return INT16_NOISE * fmin(fmax(sqrt((double)inputs / INPUTS_BEFORE_GROWTH), 1), MOST_GROWTH);
}

static bool is_worth_rounding(const ffnn_dense *layer)
{
    return layer->packed[FFNN_IN_STRIPS] && layer->inputs >= LEAST_INPUTS &&
           layer->inputs <= FFNN_MAX_SHORT_INPUTS && layer->outputs >= LEAST_OUTPUTS &&
           layer->inputs * layer->outputs >= LEAST_WEIGHTS;
}

static ffnn_status add_short_layer(ffnn_plan *plan, const ffnn_node *node, ffnn_packing packing,
                                   double gain, ffnn_dense *layer, ffnn_short_layer **added)
{
    const ffnn_short_weights *weights = ffnn_weights_packed(node->weights, node->layout, packing);
    ffnn_short_layer *made = ffnn_plan_keep(plan, ffnn_blob_zeroed(1, sizeof *made));
    float *scale = ffnn_plan_array(plan, layer->outputs, sizeof *scale);
    const float *bias = layer->epilogue.bias ? layer->epilogue.bias
                                             : ffnn_plan_array(plan, layer->outputs, sizeof *bias);
    if (!weights || !made || !scale || !bias)
        return ffnn_no_memory("integer weights");
    double squares = 0;
    for (size_t j = 0; j < layer->outputs; j++) {
        scale[j] =
            weights->column_steps[j] * (layer->epilogue.scale ? layer->epilogue.scale[j] : 1);
        squares += pow((double)weights->column_steps[j] * weights->column_norms[j], 2);
    }
    gain *= sqrt(squares / (double)layer->outputs);
    /* A rounding error is uniform over a step, so its variance is a twelfth of that squared. */
    const double noise = packing == FFNN_IN_PAIRS ? int16_noise(layer->inputs) : INT8_NOISE;
    *made = (ffnn_short_layer){.weights = weights,
                               .scale = scale,
                               .bias = bias,
                               .largest_step = (float)fmin(noise * sqrt(12) / gain, LARGEST_STEP)};
    layer->packed[packing == FFNN_IN_PAIRS ? FFNN_IN_PAIRS : FFNN_IN_QUADS] = *added = made;
    return FFNN_OK;
}

/* On a quantised file's layer, int8 loses nothing. */
static ffnn_status use_whole_weights(ffnn_plan *plan, const ffnn_node *node, ffnn_dense *layer)
{
    ffnn_short_layer *added = NULL;
    if (node->function == FFNN_ROWS_OF_BYTES && !is_worth_rounding(layer))
        return FFNN_OK;
    FFNN_TRY(add_short_layer(plan, node, FFNN_IN_WHOLE_QUADS, 1, layer, &added));
    added->largest_step = LARGEST_STEP;
    added->rows_are_whole = node->function == FFNN_ROWS_OF_BYTES;
    added->must_round = node->function == FFNN_ROWS_TO_QUANTIZE;
    return FFNN_OK;
}

ffnn_status ffnn_allow_short_arithmetic(ffnn_planner *planner, const ffnn_node *node, double gain,
                                        ffnn_dense *layer)
{
    const ffnn_precision precision = planner->graph.precision;
    ffnn_short_layer *added = NULL;
    if (node->function != FFNN_ROWS_OF_REALS)
        return use_whole_weights(planner->plan, node, layer);
    if (precision == FFNN_PRECISION_FLOAT32 || !is_worth_rounding(layer))
        return FFNN_OK;
    if (precision == FFNN_PRECISION_INT8)
        FFNN_TRY(add_short_layer(planner->plan, node, FFNN_IN_QUADS, gain, layer, &added));
    if (added && planner->plan->kernels->dense.int8->is_quicker)
        return FFNN_OK;
    return add_short_layer(planner->plan, node, FFNN_IN_PAIRS, gain, layer, &added);
}
