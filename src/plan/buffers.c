/* Deciding where each value lives, and putting the steps in order.
 *
 * A value is written straight to where it is wanted: into the output, into its place in a
 * concatenation, or into the buffer of the element-wise step that reads it. Buffers whose
 * lifetimes do not overlap share a slot. A value that only its own loop reads is local: its buffer
 * holds one block, not the whole tile. */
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
} placement;

typedef struct {
    size_t *slots; /* each one's floats a row, or a group */
    /* The first `free_count` can be taken. The rest wait for the end of a loop, whose next block
     * will read them. */
    uint32_t *released;
    size_t slot_count, free_count, released_count;
} slot_pool;

typedef struct {
    ffnn_planner *planner;
    placement *placements;
    slot_pool pools[2]; /* by whether a value is local */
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

static bool is_local(const layout *l, ffnn_value value)
{
    const ffnn_value_state *state = &l->planner->values[value];
    return state->loop && state->uses_in_loop == state->uses;
}

/* In scratch: of a row or, if it is local, of a group. */
static size_t stride_of(const layout *l, ffnn_value value)
{
    return stride_for(floats_of(l, value) /
                      (is_local(l, value) ? l->planner->values[value].step->groups.count : 1));
}

/* Let `value` be written into part of `host`, if `host` is its only reader. */
static bool alias_into(layout *l, ffnn_value value, const placement *host, size_t offset)
{
    if (!ffnn_is_written(l->planner, value) || l->planner->values[value].uses != 1 ||
        is_local(l, value) != is_local(l, host->owner))
        return false;
    l->placements[value] = (placement){.is_placed = true,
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
        if (ffnn_is_written(l->planner, value) && !l->placements[value].is_placed)
            l->placements[value] = (placement){
                .is_placed = true, .space = FFNN_IN_OUTPUT, .owner = value, .offset = column};
        column += ffnn_graph_width(graph, value);
    }
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        if (!l->planner->values[v].uses || !ffnn_is_written(l->planner, v))
            continue;
        if (!l->placements[v].is_placed)
            l->placements[v] = (placement){.is_placed = true, .space = FFNN_IN_SCRATCH, .owner = v};
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        bool works_in_place = l->planner->values[v].works_in_place;
        for (size_t i = 0, offset = 0; i < reads.count; i++) {
            const ffnn_value x = reads.values[i];
            const bool is_alike =
                ffnn_graph_width(graph, x) == node->width && floats_of(l, x) == floats_of(l, v);
            if (ffnn_is_joined(l->planner, v))
                alias_into(l, x, &l->placements[v], offset);
            else if (works_in_place && is_alike)
                works_in_place = !alias_into(l, x, &l->placements[v], 0);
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
        placement *h = &l->placements[v];
        const ffnn_value_state *state = &l->planner->values[v];
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        if (!state->uses)
            continue;
        if (!h->is_placed && state->has_own_operands) {
            *h = (placement){.space = FFNN_IN_INPUT, .owner = v, .offset = state->input_start};
        } else if (!h->is_placed && node->op == FFNN_OP_PICK) {
            const placement *whole = &l->placements[node->operands[0]];
            *h =
                (placement){.space = whole->space,
                            .owner = whole->owner,
                            .offset = whole->offset + node->start * ffnn_floats_in(state->holding)};
        } else if (!h->is_placed) {
            *h = (placement){.space = FFNN_IN_CONSTANT, .owner = v};
        }
        for (size_t i = 0; i < reads.count; i++)
            l->placements[l->placements[reads.values[i]].owner].last_use = v;
    }
    for (size_t i = 0; i < graph->output_count; i++)
        l->placements[l->placements[graph->outputs[i].value].owner].last_use = SIZE_MAX;
}

/* The slot freed last is the likeliest to be in cache; it grows to fit. */
static void take_slot(layout *l, ffnn_value value)
{
    placement *owner = &l->placements[l->placements[value].owner];
    if (owner->space != FFNN_IN_SCRATCH || owner->has_slot)
        return;
    slot_pool *pool = &l->pools[is_local(l, owner->owner)];
    owner->has_slot = true;
    if (pool->free_count) {
        owner->slot = pool->released[--pool->free_count];
        pool->released[pool->free_count] = pool->released[--pool->released_count];
    } else {
        owner->slot = (uint32_t)pool->slot_count++;
    }
    pool->slots[owner->slot] = ffnn_max(pool->slots[owner->slot], stride_of(l, owner->owner));
}

static void assign_slots(layout *l)
{
    const ffnn_graph *graph = &l->planner->graph;
    for (ffnn_value v = 0, loop = 0; v < graph->node_count; v++) {
        if (!l->planner->values[v].uses)
            continue;
        if (ffnn_is_written(l->planner, v)) {
            const bool goes_on = loop && l->planner->values[v].loop == loop;
            loop = l->planner->values[v].loop;
            for (size_t local = goes_on; local < 2; local++)
                l->pools[local].free_count = l->pools[local].released_count;
            take_slot(l, v);
        }
        if (l->planner->values[v].chain_end) /* written while this step's input is still read */
            take_slot(l, l->planner->values[v].chain_end);
        const ffnn_operands reads = ffnn_operands_of(l->planner, v);
        for (size_t i = 0; i < reads.count; i++) {
            placement *used = &l->placements[l->placements[reads.values[i]].owner];
            slot_pool *pool = &l->pools[is_local(l, used->owner)];
            if (used->has_slot && used->last_use == v) {
                used->last_use = SIZE_MAX;
                pool->released[pool->released_count++] = used->slot;
            }
        }
    }
}

static size_t floats_in_pool(const slot_pool *pool)
{
    size_t floats = 0;
    for (size_t i = 0; i < pool->slot_count; i++)
        floats += pool->slots[i];
    return floats;
}

static ffnn_status list_slots(const layout *l)
{
    ffnn_plan *plan = l->planner->plan;
    plan->first_local_slot = l->pools[false].slot_count;
    size_t *floats = ffnn_plan_keep(
        plan, ffnn_blob_new(plan->first_local_slot + l->pools[true].slot_count, sizeof *floats));
    if (!floats)
        return ffnn_no_memory("the plan");
    for (const slot_pool *pool = l->pools; pool < l->pools + FFNN_COUNT(l->pools); pool++)
        for (size_t i = 0; i < pool->slot_count; i++)
            floats[plan->slot_count++] = pool->slots[i];
    plan->slot_floats = floats;
    return FFNN_OK;
}

static ffnn_view view_of(const layout *l, ffnn_value value)
{
    const ffnn_graph *graph = &l->planner->graph;
    const placement *h = &l->placements[value];
    ffnn_view view = {.space = h->space, .width = graph->nodes[value].width, .offset = h->offset};
    if (h->space == FFNN_IN_SCRATCH) {
        view.is_local = is_local(l, h->owner);
        view.space +=
            l->placements[h->owner].slot + (view.is_local ? l->pools[false].slot_count : 0);
        view.stride = stride_of(l, h->owner);
    } else if (h->space == FFNN_IN_CONSTANT) {
        view.constant = l->planner->values[h->owner].row;
    }
    return view;
}

/* The view of a step that takes the value in groups of that width. */
static ffnn_view view_in_groups(const layout *l, ffnn_value value, uint32_t width,
                                const ffnn_step *step)
{
    ffnn_view view = view_of(l, value);
    if (step->groups.count == 1)
        return view;
    const size_t floats = width * ffnn_floats_in(l->planner->values[value].holding);
    view.group_stride = (uint32_t)(view.is_local ? view.stride : width == view.width ? 0 : floats);
    view.width = width;
    return view;
}

/* Whether neighbouring groups are as one to an element-wise kernel: packed, or a mere scalar. */
static bool is_contiguous(const layout *l, ffnn_value value, const ffnn_view *view, size_t width)
{
    const size_t floats = width * ffnn_floats_in(l->planner->values[value].holding);
    return view->group_stride ? view->width == width && view->group_stride == floats
                              : view->width == 1;
}

static ffnn_status emit(ffnn_plan *plan, const ffnn_step *step)
{
    ffnn_step *steps = ffnn_array_grow(plan->steps, plan->step_count, sizeof *steps);
    if (!steps)
        return ffnn_no_memory("the plan");
    plan->steps = steps;
    steps[plan->step_count++] = *step;
    for (size_t i = 0; i < step->operand_count; i++)
        plan->views_input |= step->in[i].space == FFNN_IN_INPUT;
    return FFNN_OK;
}

/* Columns to copy, gathered for as long as they lie side by side, as a table's often do. */
typedef struct {
    ffnn_view from, to;
} copier;

/* Copy what has been gathered to the next columns of `to`, unless it was written there. */
static ffnn_status emit_copy(ffnn_plan *plan, copier *c)
{
    ffnn_step step = {.operand_count = 1,
                      .groups = {.count = 1},
                      .in = {c->from},
                      .out = c->to,
                      .kernel = plan->kernels->on[FFNN_AS_FLOAT]->unary[FFNN_UNARY_IDENTITY],
                      .name = "copy"};
    step.out.width = c->from.width;
    c->to.offset += step.out.width;
    if (step.out.width == 1) { /* a lone column is quicker without masked vectors */
        static const uint32_t only_column = 0;
        step.kernel = plan->kernels->on[FFNN_AS_FLOAT]->pick;
        step.parameters.columns = &only_column;
    }
    const bool is_there =
        step.in[0].space == step.out.space && step.in[0].offset == step.out.offset;
    return is_there || !step.out.width ? FFNN_OK : emit(plan, &step);
}

static ffnn_status gather_for_copy(const layout *l, ffnn_value value, copier *c)
{
    ffnn_view next = view_of(l, value);
    next.width = (uint32_t)floats_of(l, value);
    if (c->from.width && next.space == c->from.space && next.constant == c->from.constant &&
        next.offset == c->from.offset + c->from.width) {
        c->from.width += next.width;
        return FFNN_OK;
    }
    FFNN_TRY(emit_copy(l->planner->plan, c));
    c->from = next;
    return FFNN_OK;
}

/* Whether a dense step may write whole vectors. With narrow rows that spills into the next row,
 * which is harmless as long as that has not been begun: rows finish in order, in one go if sums are
 * short. */
static bool owns_padding(const layout *l, ffnn_value value, const ffnn_step *step)
{
    const size_t width = step->out.width;
    if (step->groups.count > 1)
        return step->out.is_local && width >= FFNN_MAX_LANES;
    return l->placements[value].space == FFNN_IN_SCRATCH &&
           ffnn_graph_width(&l->planner->graph, l->placements[value].owner) == width &&
           (width >= FFNN_MAX_LANES || (width <= l->planner->plan->kernels->lanes &&
                                        step->dense.inputs <= FFNN_SHORTEST_SECTION));
}

static void set_layer_padding(const layout *l, ffnn_value value, ffnn_step *step)
{
    const ffnn_plan *plan = l->planner->plan;
    const size_t room =
        owns_padding(l, value, step) ? ffnn_padded(step->out.width) : step->out.width;
    const size_t parts = step->groups.parts ? step->groups.part_count : 0;
    for (size_t i = 0; i <= parts; i++) {
        ffnn_dense *layer = i < parts ? &step->groups.parts[i] : &step->dense;
        layer->room = room;
        layer->weights_are = plan->weights_are;
    }
}

static void set_views(const layout *l, ffnn_value value, ffnn_step *step)
{
    const ffnn_operands reads = ffnn_operands_of(l->planner, value);
    const ffnn_affine *affine = &step->parameters.affine;
    step->out = view_in_groups(l, value, step->out.width, step);
    bool spans = is_contiguous(l, value, &step->out, step->out.width) &&
                 (step->groups.has_own_affine || !(affine->shift || affine->bias));
    for (size_t i = 0; i < reads.count; i++) {
        step->in[i] = view_in_groups(l, reads.values[i], step->in[i].width, step);
        spans &= step->kind == FFNN_STEP_DENSE ||
                 is_contiguous(l, reads.values[i], &step->in[i], step->out.width);
    }
    step->operand_count = (uint32_t)reads.count;
    step->groups.spans_groups &= spans;
    if (step->kind == FFNN_STEP_DENSE)
        set_layer_padding(l, value, step);
}

/* ---- The work in a row ---- */

/* Of one matrix, as the kernels read it. */
static size_t weight_floats(const ffnn_plan *plan, const ffnn_step *step, ffnn_holding holding)
{
    const ffnn_dense *dense = &step->dense;
    if (step->kind != FFNN_STEP_DENSE)
        return 0;
    if (dense->packed[FFNN_BY_OUTPUT] && !dense->packed[FFNN_IN_STRIPS])
        return ffnn_padded(dense->inputs) * dense->outputs;
    return dense->inputs *
           ffnn_round_up(dense->outputs * ffnn_floats_in(holding), plan->kernels->lanes) /
           ffnn_weights_a_word(plan, dense);
}

static size_t cost_of(const layout *l, ffnn_value value)
{
    enum { INSTRUCTIONS_A_VECTOR = 8 };
    const ffnn_value_state *state = &l->planner->values[value];
    const ffnn_plan *plan = l->planner->plan;
    const size_t lanes = plan->kernels->lanes, groups = state->step->groups.count;
    return ffnn_divide_up(floats_of(l, value), lanes) *
               (INSTRUCTIONS_A_VECTOR + state->step->parameters.terms) +
           groups * (weight_floats(plan, state->step, state->holding) / lanes);
}

static void measure_work(const layout *l)
{
    const ffnn_planner *planner = l->planner;
    ffnn_plan *plan = planner->plan;
    const ffnn_step *before = NULL;
    plan->cost = ffnn_divide_up(plan->input_width + plan->output_width, plan->kernels->lanes);
    for (ffnn_value v = 0; v < planner->graph.node_count; v++) {
        const ffnn_value_state *state = &planner->values[v];
        if (!state->step || !state->uses)
            continue;
        ffnn_step *step = state->step;
        const size_t floats = step->groups.part_count * weight_floats(plan, step, state->holding);
        plan->cost += cost_of(l, v);
        plan->weight_floats += floats;
        if (step->kind == FFNN_STEP_DENSE && ffnn_expects_zeros(plan, before, &step->dense)) {
            step->dense.expects_zeros = true;
            plan->skippable_floats += floats;
        }
        before = step;
    }
}

/* ---- The steps, in order ---- */

static void link_layers(ffnn_step *step, ffnn_step *next)
{
    step->dense.next = &next->dense;
    for (size_t i = 0; step->groups.parts && i < step->groups.part_count; i++)
        step->groups.parts[i].next = &next->groups.parts[i];
}

static ffnn_status emit_steps(const layout *l)
{
    const ffnn_graph *graph = &l->planner->graph;
    ffnn_plan *plan = l->planner->plan;
    size_t loop = 0, loop_start = 0;
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        const ffnn_value_state *state = &l->planner->values[v];
        if (!state->uses || !ffnn_is_written(l->planner, v))
            continue;
        loop_start = state->loop == loop ? loop_start : plan->step_count;
        loop = state->loop;
        if (state->step) {
            set_views(l, v, state->step);
            FFNN_TRY(emit(plan, state->step));
        }
        copier parts = {.to = view_of(l, v)};
        for (size_t i = 0; !state->step && i < graph->nodes[v].operand_count; i++)
            FFNN_TRY(gather_for_copy(l, graph->nodes[v].operands[i], &parts));
        FFNN_TRY(emit_copy(plan, &parts));
        if (state->step && loop)
            ffnn_extend_loop(plan, loop_start, cost_of(l, v));
        if (v < l->planner->exact_values)
            plan->exact_steps = plan->step_count;
    }
    copier outputs = {.to = {.space = FFNN_IN_OUTPUT}};
    for (size_t i = 0; i < graph->output_count; i++)
        FFNN_TRY(gather_for_copy(l, graph->outputs[i].value, &outputs));
    FFNN_TRY(emit_copy(plan, &outputs));
    ffnn_step *steps = l->planner->plan->steps; /* which move no more */
    for (size_t i = 0; i < l->planner->plan->step_count; i++)
        if (steps[i].kind == FFNN_STEP_DENSE && steps[i].dense.next)
            link_layers(&steps[i], &steps[i + 1]);
    return FFNN_OK;
}

static ffnn_status lay_out(layout *l)
{
    ffnn_plan *plan = l->planner->plan;
    place_written_values(l);
    place_views_and_find_last_uses(l);
    assign_slots(l);
    const size_t floats_a_row = floats_in_pool(&l->pools[false]);
    const size_t floats_a_group = floats_in_pool(&l->pools[true]);
    if (floats_a_row + floats_a_group > MAX_FLOATS_A_ROW)
        return ffnn_fail(FFNN_ERR_LIMIT, "a row needs %zu numbers at once, past the limit of 2^27",
                         floats_a_row + floats_a_group);
    measure_work(l);
    ffnn_choose_tiles(plan, floats_a_row);
    ffnn_choose_blocks(l->planner, floats_a_row, floats_a_group);
    FFNN_TRY(list_slots(l));
    return emit_steps(l);
}

ffnn_status ffnn_assign_buffers(ffnn_planner *planner)
{
    const size_t count = planner->graph.node_count;
    size_t *slots = calloc(2 * count, sizeof *slots);
    uint32_t *released = calloc(2 * count, sizeof *released);
    layout l = {.planner = planner, .placements = calloc(count, sizeof *l.placements)};
    for (size_t i = 0; slots && released && i < 2; i++)
        l.pools[i] = (slot_pool){.slots = slots + i * count, .released = released + i * count};
    const ffnn_status status =
        l.placements && slots && released ? lay_out(&l) : ffnn_no_memory("the plan");
    free(l.placements);
    free(slots);
    free(released);
    return status;
}
