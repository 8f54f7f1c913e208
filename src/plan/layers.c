/* Finding each dense layer's z and a. */
#include "base/blob.h"
#include "base/error.h"
#include "graph/matching.h"
#include "plan/planner.h"

static ffnn_layer describe(const ffnn_planner *planner, ffnn_value product,
                           const ffnn_value *activation_of)
{
    const ffnn_graph *graph = &planner->graph;
    ffnn_value z = product;
    ffnn_term term;
    while (planner->values[z].uses == 1 && planner->values[z].consumer != FFNN_NO_VALUE &&
           ffnn_as_term(graph, planner->values[z].consumer, &term))
        z = planner->values[z].consumer;
    const ffnn_value a = activation_of[z];
    return (ffnn_layer){graph->nodes[product].operands[0], product, z, a ? a : z,
                        a ? ffnn_node_operation(&graph->nodes[a]) : "identity"};
}

ffnn_status ffnn_find_layers(ffnn_planner *planner)
{
    ffnn_plan *plan = planner->plan;
    const ffnn_graph *graph = &planner->graph;
    if (planner->parent) {
        plan->layer_count = planner->parent->layer_count;
        plan->layers = ffnn_plan_keep(plan, ffnn_blob_retain(planner->parent->layers));
        return plan->layers ? FFNN_OK : ffnn_no_memory("the plan");
    }

    /* 0 stands for none, as value 0 has no operand. Going backwards lets the first one win. */
    ffnn_value *activation_of = ffnn_blob_zeroed(graph->node_count, sizeof *activation_of);
    size_t count = 0;
    for (ffnn_value v = (ffnn_value)graph->node_count; activation_of && v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        const bool is_prelu = ffnn_is_binary(node, FFNN_BINARY_PRELU);
        if (planner->values[v].uses && (ffnn_is_activation_node(node) || is_prelu))
            activation_of[node->operands[0]] = v;
        count += planner->values[v].uses && node->op == FFNN_OP_DENSE;
    }
    ffnn_layer *layers = activation_of ? ffnn_plan_array(plan, count, sizeof *layers) : NULL;
    for (ffnn_value v = 0; layers && v < graph->node_count; v++)
        if (planner->values[v].uses && graph->nodes[v].op == FFNN_OP_DENSE)
            layers[plan->layer_count++] = describe(planner, v, activation_of);
    ffnn_blob_release(activation_of);
    plan->layers = layers;
    return layers ? FFNN_OK : ffnn_no_memory("the plan");
}

/* Step back from *value to the next term of a layer's z, if there is one. */
static bool earlier_term(const ffnn_graph *graph, const ffnn_layer *layer, ffnn_value *value,
                         ffnn_term *term)
{
    while (*value != layer->product && !ffnn_as_term(graph, *value, term))
        *value = graph->nodes[*value].operands[0]; /* an identity */
    if (*value == layer->product)
        return false;
    *value = term->x;
    return true;
}

bool ffnn_layer_varies(const ffnn_graph *graph, const ffnn_layer *layer)
{
    const ffnn_node *dense = &graph->nodes[layer->product];
    ffnn_term term;
    for (ffnn_value v = layer->z; earlier_term(graph, layer, &v, &term);)
        if (dense->width / ffnn_groups(dense) % term.constant->width)
            return true;
    return dense->weights->part_count > 0;
}

void ffnn_layer_weights(const ffnn_graph *graph, const ffnn_layer *layer, size_t group,
                        float *weights, float *bias)
{
    const ffnn_node *dense = &graph->nodes[layer->product];
    const size_t inputs = ffnn_weights_inputs(dense->weights, dense->layout);
    const size_t outputs = ffnn_weights_outputs(dense->weights, dense->layout);
    const size_t part = group / (ffnn_groups(dense) / ffnn_weights_parts(dense->weights));
    if (weights)
        ffnn_weights_unpack(ffnn_weights_part(dense->weights, part), dense->layout, weights);
    for (size_t j = 0; j < outputs; j++) {
        /* Walk back from z, which is always (the value reached) * scale + offset. */
        double scale = 1, offset = 0;
        ffnn_term term;
        for (ffnn_value v = layer->z; earlier_term(graph, layer, &v, &term);) {
            offset += scale * ffnn_term_addend(&term, group * outputs + j);
            scale *= ffnn_term_factor(&term, group * outputs + j);
        }
        if (bias)
            bias[j] = (float)offset;
        for (size_t k = 0; weights && scale != 1 && k < inputs; k++)
            weights[k * outputs + j] = (float)(scale * weights[k * outputs + j]);
    }
}
