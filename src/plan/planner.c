/* Running the passes, and the plan's lifetime. */
#include "plan/planner.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "blas/blas.h"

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
    for (size_t v = graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        planner->marks[v].is_dead = !planner->values[v].uses;
        for (size_t i = 0; planner->values[v].uses && i < node->operand_count; i++) {
            ffnn_value_state *operand = &planner->values[node->operands[i]];
            operand->uses++;
            operand->consumer = (ffnn_value)v;
        }
    }
    ffnn_mark_discontinuities(graph, planner->marks);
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

void ffnn_rewrite(ffnn_planner *planner, ffnn_value value, ffnn_op op, unsigned function,
                  ffnn_value x)
{
    ffnn_node *node = &planner->graph.nodes[value];
    planner->operands[node->operands - planner->operands] = x;
    *node = (ffnn_node){.op = op,
                        .type = node->type,
                        .function = function,
                        .width = node->width,
                        .operand_count = 1,
                        .operands = node->operands};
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
    return ffnn_plan_keep(plan, ffnn_blob_zeroed(ffnn_round_up(count, FFNN_MAX_LANES), size));
}

ffnn_step *ffnn_new_step(ffnn_planner *planner, ffnn_value value, ffnn_step_kind kind,
                         const char *name)
{
    ffnn_step *step = calloc(1, sizeof *step);
    if (step) {
        step->kind = kind;
        (void)snprintf(step->name, sizeof step->name, "%s", name);
    }
    planner->values[value].step = step;
    return step;
}

bool ffnn_take_columns(ffnn_planner *planner, size_t count)
{
    if (count > planner->columns_left)
        return false;
    planner->columns_left -= count;
    return true;
}

/* A cast between float32 and float64 matters only on the way from the input to a discontinuity.
 * Constants keep their identities, so that the copy has the same terms as the source. */
static ffnn_value behind_identity(const ffnn_planner *planner, ffnn_value value)
{
    const ffnn_graph *graph = &planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    const ffnn_marks *marks = &planner->marks[value];
    const bool passes_through =
        (node->op == FFNN_OP_UNARY && node->function == FFNN_UNARY_IDENTITY) ||
        (node->op == FFNN_OP_CONCATENATE && node->operand_count == 1) ||
        (node->op == FFNN_OP_CAST && ffnn_is_real(ffnn_graph_type(graph, node->operands[0])) &&
         !ffnn_is_discontinuous(graph, node) && (marks->is_late || !marks->feeds_discontinuity));
    return passes_through && graph->nodes[node->operands[0]].op != FFNN_OP_CONSTANT
               ? node->operands[0]
               : value;
}

static void skip_identities(ffnn_planner *planner)
{
    ffnn_graph *graph = &planner->graph;
    ffnn_value *operand = planner->operands;
    for (size_t v = 0; v < graph->node_count; v++)
        for (size_t i = 0; i < graph->nodes[v].operand_count; i++, operand++)
            *operand = behind_identity(planner, *operand);
    for (size_t i = 0; i < graph->output_count; i++)
        graph->outputs[i].value = behind_identity(planner, graph->outputs[i].value);
}

static ffnn_status copy_graph(const ffnn_graph *source, ffnn_planner *planner)
{
    size_t operand_count = 1;
    for (size_t v = 0; v < source->node_count; v++)
        operand_count += source->nodes[v].operand_count;
    ffnn_graph *graph = &planner->graph;
    *graph = *source;
    graph->nodes = calloc(source->node_count + 1, sizeof *graph->nodes);
    graph->outputs = calloc(source->output_count, sizeof *graph->outputs);
    planner->operands = calloc(operand_count, sizeof *planner->operands);
    planner->values = calloc(source->node_count, sizeof *planner->values);
    planner->marks = calloc(source->node_count, sizeof *planner->marks);
    if (!graph->nodes || !graph->outputs || !planner->operands || !planner->values ||
        !planner->marks)
        return ffnn_no_memory("the plan");

    ffnn_value *operands = planner->operands;
    planner->columns_left = (size_t)1 << 20;
    for (size_t v = 0; v < source->node_count; v++) {
        ffnn_node *node = &graph->nodes[v];
        *node = source->nodes[v];
        for (size_t i = 0; i < node->operand_count; i++)
            operands[i] = node->operands[i];
        node->operands = operands;
        operands += node->operand_count;
        planner->columns_left += node->op == FFNN_OP_CONSTANT ? 4 * (size_t)node->width : 0;
    }
    memcpy(graph->outputs, source->outputs, source->output_count * sizeof *graph->outputs);
    return FFNN_OK;
}

static ffnn_status run_passes(const ffnn_graph *graph, ffnn_planner *planner)
{
    FFNN_TRY(copy_graph(graph, planner));
    ffnn_count_uses(planner);
    skip_identities(planner);
    ffnn_count_uses(planner);
    ffnn_fuse_patterns(planner);
    ffnn_count_uses(planner);
    FFNN_TRY(ffnn_find_layers(planner));
    FFNN_TRY(ffnn_describe_columns(planner));
    FFNN_TRY(ffnn_assign_holdings(planner));
    FFNN_TRY(ffnn_fuse_preprocessing(planner));
    FFNN_TRY(ffnn_make_steps(planner));
    return ffnn_assign_buffers(planner);
}

ffnn_status ffnn_plan_create(const ffnn_graph *graph, const ffnn_plan *parent, ffnn_plan **plan)
{
    *plan = NULL;
    if (!graph->node_count || !graph->input_count || !graph->output_count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a model needs an input and an output");
    const ffnn_kernels *kernels = parent ? parent->kernels : ffnn_choose_kernels();
    if (!kernels)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "FFNN_ISA must be baseline, neon, avx2 or avx512");
    ffnn_planner planner = {.plan = calloc(1, sizeof **plan), .parent = parent};
    if (!planner.plan)
        return ffnn_no_memory("the plan");
    planner.plan->kernels = kernels;
    planner.plan->input_width = graph->input_width;
    planner.plan->output_width = graph->output_width;
    planner.plan->sgemm_keeps_pace = ffnn_blas_lanes() >= kernels->lanes;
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
    ffnn_name_map_clear(&plan->packed_by_key);
    for (size_t i = 0; i < plan->blob_count; i++)
        ffnn_blob_release(plan->blobs[i]);
    free(plan->blobs);
    free(plan->steps);
    free(plan);
}
