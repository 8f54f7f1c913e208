/* Running the passes, and the plan's lifetime. */
#include "plan/planner.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "graph/simplify.h"

void ffnn_count_uses(ffnn_planner *planner)
{
    const ffnn_graph *graph = &planner->graph;
    for (size_t v = 0; v < graph->node_count; v++) {
        planner->values[v].uses = 0;
        planner->values[v].consumer = FFNN_NO_VALUE;
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        planner->values[graph->outputs[i].value].uses++;
        if (graph->outputs[i].decision != FFNN_NO_VALUE)
            planner->values[graph->outputs[i].decision].uses++;
    }
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0;) {
        const ffnn_operands reads = ffnn_operands_of(planner, v);
        for (size_t i = 0; planner->values[v].uses && i < reads.count; i++) {
            planner->values[reads.values[i]].uses++;
            planner->values[reads.values[i]].consumer = v;
        }
    }
}

void ffnn_set_operands(ffnn_planner *planner, ffnn_value value, ffnn_operands operands)
{
    ffnn_value_state *state = &planner->values[value];
    state->has_own_operands = true;
    state->operand_count = (uint8_t)operands.count;
    for (size_t i = 0; i < operands.count; i++)
        state->operands[i] = operands.values[i];
}

void ffnn_free_values(ffnn_planner *planner)
{
    for (size_t v = 0; planner->values && v < planner->graph.node_count; v++)
        free(planner->values[v].step);
    free(planner->values);
    free(planner->marks);
    free(planner->operands);
    free(planner->graph.nodes);
    planner->marks = NULL;
}

void *ffnn_plan_keep(ffnn_plan *plan, const void *blob)
{
    const void **blobs = blob ? ffnn_array_grow(plan->blobs, plan->blob_count, sizeof blob) : NULL;
    if (!blobs) {
        ffnn_blob_release(blob);
        return NULL;
    }
    plan->blobs = blobs;
    blobs[plan->blob_count++] = blob;
    return (void *)blob;
}

void *ffnn_plan_array(ffnn_plan *plan, size_t count, size_t size)
{
    return ffnn_plan_keep(plan, ffnn_blob_zeroed(ffnn_padded(count) + FFNN_MAX_LANES, size));
}

ffnn_step *ffnn_new_step(ffnn_planner *planner, ffnn_value value, ffnn_step_kind kind,
                         const char *name)
{
    ffnn_step *step = calloc(1, sizeof *step);
    if (step) {
        step->kind = kind;
        step->groups.count = step->groups.part_count = 1;
        (void)snprintf(step->name, sizeof step->name, "%s", name);
    }
    planner->values[value].step = step;
    return step;
}

bool ffnn_charge_columns(ffnn_planner *planner, size_t count)
{
    if (count > planner->columns_left)
        return false;
    planner->columns_left -= count;
    return true;
}

/* The planner takes over the simplified graph's arrays. */
static ffnn_status start_from(const ffnn_graph *source, ffnn_planner *planner)
{
    enum { BASE_COLUMNS = 1 << 20, USES_A_CONSTANT = 4 }; /* see `columns_left` */
    ffnn_simplified simplified;
    const ffnn_status status = ffnn_simplify(source, FFNN_FOR_RUNNING, &simplified);
    planner->graph = simplified.graph;
    planner->operands = simplified.operands;
    planner->marks = simplified.marks;
    free(simplified.uses);
    FFNN_TRY(status);
    planner->values = calloc(source->node_count, sizeof *planner->values);
    if (!planner->values)
        return ffnn_no_memory("the plan");
    planner->columns_left = BASE_COLUMNS;
    for (size_t v = 0; v < source->node_count; v++)
        if (source->nodes[v].op == FFNN_OP_CONSTANT)
            planner->columns_left += USES_A_CONSTANT * (size_t)source->nodes[v].width;
    ffnn_count_uses(planner);
    return FFNN_OK;
}

static ffnn_status run_passes(const ffnn_graph *graph, ffnn_planner *planner)
{
    FFNN_TRY(start_from(graph, planner));
    FFNN_TRY(ffnn_find_layers(planner));
    FFNN_TRY(ffnn_find_quantized_layers(planner));
    FFNN_TRY(ffnn_describe_columns(planner));
    FFNN_TRY(ffnn_assign_holdings(planner));
    FFNN_TRY(ffnn_fuse_preprocessing(planner));
    FFNN_TRY(ffnn_estimate_gains(planner));
    FFNN_TRY(ffnn_make_steps(planner));
    ffnn_form_loops(planner);
    ffnn_chain_layers(planner);
    return ffnn_assign_buffers(planner);
}

ffnn_status ffnn_plan_create(const ffnn_graph *graph, const ffnn_plan *parent, ffnn_plan **plan)
{
    *plan = NULL;
    if (!graph->node_count || !graph->input_count || !graph->output_count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a model needs an input and an output");
    const ffnn_kernels *kernels = parent ? parent->kernels : ffnn_choose_kernels();
    if (!kernels)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "FFNN_ISA must be baseline, neon, neon-dot, avx2, "
                                            "avx2-vnni, avx512 or avx512-vnni");
    ffnn_planner planner = {.plan = calloc(1, sizeof **plan), .parent = parent};
    if (!planner.plan)
        return ffnn_no_memory("the plan");
    planner.plan->kernels = kernels;
    planner.plan->input_width = graph->input_width;
    planner.plan->output_width = graph->output_width;
    atomic_init(&planner.plan->references, 1);

    const ffnn_status status = run_passes(graph, &planner);
    ffnn_free_values(&planner);
    free(planner.graph.outputs);
    if (status == FFNN_OK)
        *plan = planner.plan;
    else
        ffnn_plan_release(planner.plan);
    return status;
}

ffnn_plan *ffnn_plan_retain(ffnn_plan *plan)
{
    atomic_fetch_add(&plan->references, 1);
    return plan;
}

void ffnn_plan_release(ffnn_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) != 1)
        return;
    for (size_t i = 0; i < plan->blob_count; i++)
        ffnn_blob_release(plan->blobs[i]);
    free(plan->blobs);
    free(plan->steps);
    free(plan);
}
