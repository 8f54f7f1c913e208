/* Deciding where each value lives, and putting the steps in order.
 *
 * A value is written straight to where it is wanted: into the output, into its place in a
 * concatenation, or into the buffer of the element-wise step that reads it. The values that share
 * a buffer in this way form a group, and groups whose lifetimes do not overlap share a slot. */
#include <stdlib.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "plan/planner.h"
#include "plan/routes.h"

#define MAX_FLOATS_A_ROW ((size_t)1 << 27)

typedef struct {
    bool is_placed;
    ffnn_space space;
    ffnn_value owner; /* the value that spans the whole buffer */
    size_t offset;    /* within a row of it, in floats */

    /* Of an owner in scratch. */
    bool has_slot;
    uint32_t slot;
    size_t last_use;
} home;

typedef struct {
    ffnn_planner *planner;
    home *homes;
    size_t *slots; /* each slot's floats a row */
    uint32_t *free_slots;
    size_t slot_count, free_count;
} layout;

/* Narrow rows stay packed, so that element-wise steps can run over a tile as one long row. Wide
 * ones are aligned, and kept off the powers of two that would crowd a few cache sets. */
static size_t stride_for(size_t width)
{
    const size_t aligned = ffnn_round_up(width, FFNN_MAX_LANES);
    if (width < FFNN_MAX_LANES)
        return width;
    return aligned % 256 == 0 ? aligned + FFNN_MAX_LANES : aligned;
}

static size_t floats_of(const layout *l, ffnn_value value)
{
    return ffnn_graph_width(&l->planner->graph, value) *
           ffnn_floats_in(l->planner->values[value].holding);
}

/* A concatenation that no step has taken in. */
static bool is_joined(const layout *l, ffnn_value value)
{
    return !l->planner->values[value].has_own_operands &&
           l->planner->graph.nodes[value].op == FFNN_OP_CONCATENATE;
}

static bool is_written(const layout *l, ffnn_value value)
{
    return l->planner->values[value].step || is_joined(l, value);
}

/* Let `value` be written into part of `host`, if `host` is its only reader. */
static bool alias_into(layout *l, ffnn_value value, const home *host, size_t offset)
{
    if (!is_written(l, value) || l->planner->values[value].uses != 1)
        return false;
    l->homes[value] = (home){.is_placed = true,
                             .space = host->space,
                             .owner = host->owner,
                             .offset = host->offset + offset};
    return true;
}

static void place_written_values(layout *l)
{
    const ffnn_graph *graph = &l->planner->graph;
    for (size_t i = 0, column = 0; i < graph->output_count; i++) {
        const ffnn_value value = graph->outputs[i].value;
        if (is_written(l, value) && !l->homes[value].is_placed)
            l->homes[value] = (home){
                .is_placed = true, .space = FFNN_IN_OUTPUT, .owner = value, .offset = column};
        column += ffnn_graph_width(graph, value);
    }
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        if (!l->planner->values[v].uses || !is_written(l, v))
            continue;
        if (!l->homes[v].is_placed)
            l->homes[v] = (home){.is_placed = true, .space = FFNN_IN_SCRATCH, .owner = v};
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        bool works_in_place = l->planner->values[v].works_in_place;
        for (size_t i = 0, offset = 0; i < reads.count; i++) {
            const ffnn_value x = reads.values[i];
            const bool is_alike =
                ffnn_graph_width(graph, x) == node->width && floats_of(l, x) == floats_of(l, v);
            if (is_joined(l, v))
                alias_into(l, x, &l->homes[v], offset);
            else if (works_in_place && is_alike)
                works_in_place = !alias_into(l, x, &l->homes[v], 0);
            offset += floats_of(l, x);
            works_in_place &= node->op != FFNN_OP_FOLLOW; /* it reads the decision after writing */
        }
    }
}

static void place_views_and_find_last_uses(layout *l)
{
    const ffnn_graph *graph = &l->planner->graph;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        const ffnn_node *node = &graph->nodes[v];
        home *h = &l->homes[v];
        const ffnn_value_state *state = &l->planner->values[v];
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        if (!state->uses)
            continue;
        if (!h->is_placed && state->has_own_operands) {
            *h = (home){.space = FFNN_IN_INPUT, .owner = v, .offset = state->input_start};
        } else if (!h->is_placed && node->op == FFNN_OP_PICK) {
            const home *whole = &l->homes[node->operands[0]];
            *h = (home){.space = whole->space,
                        .owner = whole->owner,
                        .offset = whole->offset + node->start * ffnn_floats_in(state->holding)};
        } else if (!h->is_placed) {
            *h = (home){.space = FFNN_IN_CONSTANT, .owner = v};
        }
        for (size_t i = 0; i < reads.count; i++)
            l->homes[l->homes[reads.values[i]].owner].last_use = v;
    }
    for (size_t i = 0; i < graph->output_count; i++)
        l->homes[l->homes[graph->outputs[i].value].owner].last_use = SIZE_MAX;
}

/* The slot freed last is the likeliest to be in cache; it grows to fit. */
static void take_slot(layout *l, ffnn_value value)
{
    home *owner = &l->homes[l->homes[value].owner];
    if (owner->space != FFNN_IN_SCRATCH || owner->has_slot || !is_written(l, value))
        return;
    owner->has_slot = true;
    owner->slot = l->free_count ? l->free_slots[--l->free_count] : (uint32_t)l->slot_count++;
    l->slots[owner->slot] =
        ffnn_max(l->slots[owner->slot], stride_for(floats_of(l, l->homes[value].owner)));
}

static size_t assign_slots(layout *l)
{
    const ffnn_graph *graph = &l->planner->graph;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        if (!l->planner->values[v].uses)
            continue;
        take_slot(l, v);
        if (l->planner->values[v].chain_end) /* written while this step's input is still read */
            take_slot(l, l->planner->values[v].chain_end);
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        for (size_t i = 0; i < reads.count; i++) {
            home *used = &l->homes[l->homes[reads.values[i]].owner];
            if (used->has_slot && used->last_use == v) {
                used->last_use = SIZE_MAX;
                l->free_slots[l->free_count++] = used->slot;
            }
        }
    }
    size_t floats_a_row = 0;
    for (size_t i = 0; i < l->slot_count; i++)
        floats_a_row += l->slots[i];
    return floats_a_row;
}

static ffnn_view view_of(const layout *l, ffnn_value value)
{
    const ffnn_graph *graph = &l->planner->graph;
    const home *h = &l->homes[value];
    ffnn_view view = {.space = h->space, .width = graph->nodes[value].width, .offset = h->offset};
    if (h->space == FFNN_IN_SCRATCH) {
        view.space += l->homes[h->owner].slot;
        view.stride = stride_for(floats_of(l, h->owner));
    } else if (h->space == FFNN_IN_CONSTANT) {
        view.constant = l->planner->values[h->owner].row;
    }
    return view;
}

static ffnn_status emit(ffnn_plan *plan, const ffnn_step *step)
{
    ffnn_step *steps = ffnn_array_grow(plan->steps, plan->step_count, sizeof *steps);
    if (!steps)
        return ffnn_no_memory("the plan");
    plan->steps = steps;
    steps[plan->step_count++] = *step;
    if (step->kind == FFNN_STEP_DENSE)
        steps[plan->step_count - 1].dense.weights_are = plan->weights_are;
    for (size_t i = 0; i < step->operand_count; i++)
        plan->views_input |= step->in[i].space == FFNN_IN_INPUT;
    return FFNN_OK;
}

/* Copy `value` to the next columns of `to`, unless it was written there. */
static ffnn_status emit_copy(const layout *l, ffnn_value value, ffnn_view *to)
{
    ffnn_plan *plan = l->planner->plan;
    ffnn_step step = {.operand_count = 1,
                      .in = {view_of(l, value)},
                      .out = *to,
                      .kernel = plan->kernels->on[FFNN_AS_FLOAT]->unary[FFNN_UNARY_IDENTITY],
                      .name = "copy"};
    step.out.width = step.in[0].width = (uint32_t)floats_of(l, value);
    to->offset += step.out.width;
    const bool is_there =
        step.in[0].space == step.out.space && step.in[0].offset == step.out.offset;
    return is_there ? FFNN_OK : emit(plan, &step);
}

/* Whether a dense step may write whole vectors. With narrow rows that spills into the next row,
 * which is harmless as long as that has not been begun: rows finish in order, in one go if sums are
 * short. */
static bool owns_padding(const layout *l, ffnn_value value, const ffnn_step *step)
{
    const size_t width = ffnn_graph_width(&l->planner->graph, value);
    return l->homes[value].space == FFNN_IN_SCRATCH &&
           ffnn_graph_width(&l->planner->graph, l->homes[value].owner) == width &&
           (width >= FFNN_MAX_LANES || (width <= l->planner->plan->kernels->lanes &&
                                        step->dense.inputs <= FFNN_SHORTEST_SECTION));
}

static ffnn_status emit_steps(const layout *l)
{
    const ffnn_graph *graph = &l->planner->graph;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        ffnn_step *step = l->planner->values[v].step;
        if (!l->planner->values[v].uses || !is_written(l, v))
            continue;
        ffnn_view out = view_of(l, v);
        for (size_t i = 0; i < reads.count; i++) {
            if (step)
                step->in[step->operand_count++] = view_of(l, reads.values[i]);
            else
                FFNN_TRY(emit_copy(l, reads.values[i], &out));
        }
        if (step) {
            step->out = out;
            if (step->kind == FFNN_STEP_DENSE && owns_padding(l, v, step))
                step->dense.room = ffnn_padded(out.width);
            FFNN_TRY(emit(l->planner->plan, step));
        }
        if (v < l->planner->exact_values)
            l->planner->plan->exact_steps = l->planner->plan->step_count;
    }
    ffnn_view output = {.space = FFNN_IN_OUTPUT};
    for (size_t i = 0; i < graph->output_count; i++)
        FFNN_TRY(emit_copy(l, graph->outputs[i].value, &output));
    ffnn_step *steps = l->planner->plan->steps; /* which move no more */
    for (size_t i = 0; i < l->planner->plan->step_count; i++)
        if (steps[i].kind == FFNN_STEP_DENSE && steps[i].dense.next)
            steps[i].dense.next = &steps[i + 1].dense;
    return FFNN_OK;
}

static void measure_work(const layout *l)
{
    enum { INSTRUCTIONS_A_VECTOR = 8 };
    const ffnn_planner *planner = l->planner;
    ffnn_plan *plan = planner->plan;
    const size_t lanes = plan->kernels->lanes;
    plan->cost = ffnn_divide_up(plan->input_width + plan->output_width, lanes);
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        const ffnn_step *step = planner->values[v].step;
        if (!step)
            continue;
        const size_t vectors = ffnn_divide_up(floats_of(l, v), lanes);
        plan->cost += vectors * INSTRUCTIONS_A_VECTOR;
        if (step->kind != FFNN_STEP_DENSE)
            continue;
        const ffnn_dense *dense = &step->dense;
        const size_t floats =
            dense->packed[FFNN_BY_OUTPUT]
                ? ffnn_padded(dense->inputs) * dense->outputs
                : dense->inputs * vectors * lanes / ffnn_weights_a_word(plan, dense);
        plan->weight_floats += floats;
        plan->cost += floats / lanes;
    }
}

static ffnn_status lay_out(layout *l)
{
    ffnn_plan *plan = l->planner->plan;
    place_written_values(l);
    place_views_and_find_last_uses(l);
    const size_t floats_a_row = assign_slots(l);
    if (floats_a_row > MAX_FLOATS_A_ROW)
        return ffnn_fail(FFNN_ERR_LIMIT, "a row needs %zu numbers at once, past the limit of 2^27",
                         floats_a_row);
    measure_work(l);
    ffnn_choose_tiles(plan, floats_a_row);
    plan->slot_count = l->slot_count;
    plan->slot_floats =
        ffnn_plan_keep(plan, ffnn_blob_copy(l->slots, l->slot_count, sizeof(size_t)));
    return plan->slot_floats ? emit_steps(l) : ffnn_no_memory("the plan");
}

ffnn_status ffnn_assign_buffers(ffnn_planner *planner)
{
    const size_t count = planner->graph.node_count;
    layout l = {.planner = planner,
                .homes = calloc(count, sizeof *l.homes),
                .slots = calloc(count, sizeof *l.slots),
                .free_slots = calloc(count, sizeof *l.free_slots)};
    const ffnn_status status =
        l.homes && l.slots && l.free_slots ? lay_out(&l) : ffnn_no_memory("the plan");
    free(l.homes);
    free(l.slots);
    free(l.free_slots);
    return status;
}
