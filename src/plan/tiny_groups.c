/* Dense layers with weights for each group, where a group is too small to repay a call of its own.
 * They run element by element over the whole row (see ffnn_tiny_groups). */
#include "base/blob.h"
#include "base/error.h"
#include "plan/planner.h"

/* The vector instructions for one group, up to which this beat the dense kernels on Zen 5. */
enum { MOST_WORK = 4 };

/* The groups whose outputs fit one vector, as do their first inputs. */
static size_t bundle_of(const ffnn_node *node, size_t lanes)
{
    return ffnn_min(lanes / ffnn_weights_outputs(node->weights, node->layout),
                    (lanes - 1) / ffnn_weights_inputs(node->weights, node->layout) + 1);
}

bool ffnn_has_tiny_groups(const ffnn_planner *planner, ffnn_value value)
{
    const ffnn_node *node = &planner->graph.nodes[value];
    return node->op == FFNN_OP_DENSE && node->weights->part_count == ffnn_groups(node) &&
           planner->values[value].holding == FFNN_AS_FLOAT &&
           ffnn_weights_inputs(node->weights, node->layout) <=
               MOST_WORK * bundle_of(node, planner->plan->kernels->lanes);
}

ffnn_status ffnn_plan_tiny_groups(ffnn_plan *plan, const ffnn_node *node, ffnn_epilogue epilogue,
                                  ffnn_step *step)
{
    const size_t lanes = plan->kernels->lanes, bundle = bundle_of(node, lanes);
    const size_t inputs = ffnn_weights_inputs(node->weights, node->layout);
    const size_t outputs = ffnn_weights_outputs(node->weights, node->layout);
    ffnn_tiny_groups *layer = ffnn_plan_keep(plan, ffnn_blob_zeroed(1, sizeof *layer));
    uint32_t *sources = ffnn_plan_array(plan, lanes, sizeof *sources);
    float *weights = ffnn_plan_array(plan, ffnn_divide_up(node->groups, bundle) * inputs * lanes,
                                     sizeof *weights);
    if (!plan->layers_in_kernels)
        plan->layers_in_kernels = ffnn_plan_array(plan, plan->layer_count + 1, sizeof(bool));
    if (!layer || !sources || !weights || !plan->layers_in_kernels)
        return ffnn_no_memory("the plan");
    for (size_t lane = 0; lane < bundle * outputs; lane++)
        sources[lane] = (uint32_t)(lane / outputs * inputs);
    for (size_t g = 0; g < node->groups; g++) {
        float plain[MOST_WORK * FFNN_MAX_LANES];
        float *first = weights + g / bundle * inputs * lanes + g % bundle * outputs;
        ffnn_weights_unpack(node->weights->parts[g], node->layout, plain);
        for (size_t i = 0; i < inputs * outputs; i++)
            first[i / outputs * lanes + i % outputs] = plain[i];
    }
    *layer = (ffnn_tiny_groups){inputs, outputs, bundle, weights, sources, epilogue};
    plan->layers_in_kernels[step->layer] = true;
    step->kernel = plan->kernels->tiny_groups;
    step->parameters.table = layer;
    step->parameters.terms = (uint32_t)inputs;
    return FFNN_OK;
}
