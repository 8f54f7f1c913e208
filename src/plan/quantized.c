/* Finding the layers of a quantised file on which the int8 kernel gives the same result as floats:
 * those whose weights and rows are both bytes. */
#include <stdlib.h>

#include "base/error.h"
#include "graph/quantization.h"
#include "plan/planner.h"

/* Whether each column holds whole numbers that are at most 255 apart, from zero too. */
static bool are_bytes(const float *plain, size_t inputs, size_t outputs, float *low, float *high)
{
    const float rounder = 0x1.8p23f; /* adding it leaves no fraction */
    bool are_whole = true;
    for (size_t j = 0; j < outputs; j++)
        low[j] = high[j] = 0;
    for (size_t k = 0; k < inputs && are_whole; k++) {
        for (size_t j = 0; j < outputs; j++) {
            const float weight = plain[k * outputs + j];
            low[j] = weight < low[j] ? weight : low[j];
            high[j] = weight > high[j] ? weight : high[j];
            are_whole &= weight == weight + rounder - rounder;
        }
    }
    for (size_t j = 0; j < outputs; j++)
        are_whole &= high[j] - low[j] <= UINT8_MAX;
    return are_whole;
}

static ffnn_status check_weights(const ffnn_node *node, bool *all_are_bytes)
{
    const size_t inputs = ffnn_weights_inputs(node->weights, node->layout);
    const size_t outputs = ffnn_weights_outputs(node->weights, node->layout);
    float *plain = malloc((inputs + 2) * outputs * sizeof *plain);
    if (!plain)
        return ffnn_no_memory("the plan");
    float *low = plain + inputs * outputs;
    *all_are_bytes = inputs <= FFNN_MAX_SHORT_INPUTS;
    for (size_t i = 0; *all_are_bytes && i < ffnn_weights_parts(node->weights); i++) {
        ffnn_weights_unpack(ffnn_weights_part(node->weights, i), node->layout, plain);
        *all_are_bytes = are_bytes(plain, inputs, outputs, low, low + outputs);
    }
    free(plain);
    return FFNN_OK;
}

ffnn_status ffnn_find_quantized_layers(ffnn_planner *planner)
{
    const ffnn_graph *graph = &planner->graph;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        ffnn_node *node = &graph->nodes[v];
        if (node->op != FFNN_OP_DENSE || node->type != FFNN_FLOAT32 || !planner->values[v].uses)
            continue;
        ffnn_quantized_rows rows;
        const bool can_quantize = planner->plan->kernels->dense.int8->is_quicker &&
                                  ffnn_groups(node) == 1 &&
                                  ffnn_as_dequantized_rows(graph, node->operands[0], &rows);
        bool is_quantized = can_quantize || ffnn_holds_bytes(graph, node->operands[0]);
        if (is_quantized)
            FFNN_TRY(check_weights(node, &is_quantized));
        if (is_quantized)
            node->function = can_quantize ? FFNN_ROWS_TO_QUANTIZE : FFNN_ROWS_OF_BYTES;
        if (is_quantized && can_quantize)
            planner->operands[node->operands - planner->operands] = rows.x;
    }
    ffnn_count_uses(planner);
    return FFNN_OK;
}
