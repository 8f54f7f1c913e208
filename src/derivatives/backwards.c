/* Cotangents, from the outputs back to the inputs. */
#include <stdlib.h>

#include "base/sizes.h"
#include "derivatives/deriver.h"

typedef struct {
    ffnn_value cotangent; /* the sum of its terms so far, or FFNN_NO_VALUE */
    /* The picks that read a value form a list, and are all added back at once. One at a time, a
     * model that takes its input apart column by column would need quadratic work. */
    ffnn_value first_pick, next_pick;
} state;

static void add_term(ffnn_deriver *d, state *states, ffnn_value value, ffnn_value term)
{
    states[value].cotangent = ffnn_derive_add(d, states[value].cotangent, term);
}

/* One constant for all the runs of a value. */
static void seed(ffnn_deriver *d, state *states, const ffnn_chosen_run *first)
{
    const size_t width = ffnn_derived_width(d, first->value);
    double *numbers = ffnn_derive_entries(d, d->directions, width, sizeof *numbers);
    for (const ffnn_chosen_run *run = first; numbers && run < d->runs + d->run_count; run++)
        for (size_t k = run->first; run->value == first->value && k < run->first + run->count; k++)
            numbers[k * width + d->chosen[k]] = 1;
    add_term(d, states, first->value, ffnn_derive_constant(d, numbers, d->directions * width));
}

/* ---- Adding picked columns back ---- */

/* For one direction, column `at` of the parts belongs to `target`. The next direction's is `step`
 * columns on. */
typedef struct {
    uint32_t target, at, step;
} term;

static int by_target(const void *left, const void *right)
{
    const term *a = left, *b = right;
    const uint64_t x = (uint64_t)a->target << 32 | a->at, y = (uint64_t)b->target << 32 | b->at;
    return (x > y) - (x < y);
}

typedef struct {
    ffnn_value *parts;
    term *terms; /* by target */
    size_t part_count, term_count;
} scattering;

/* The sums of each target's terms, `size` at a time. Those are then the terms and the only part. */
static void add_in_bundles(ffnn_deriver *d, scattering *s, size_t size)
{
    size_t bundles = 0;
    for (size_t i = 0, place = 0; i < s->term_count; i++) {
        place = i && s->terms[i].target == s->terms[i - 1].target ? (place + 1) % size : 0;
        bundles += place == 0;
    }
    uint32_t *columns = ffnn_derive_entries(d, d->directions, bundles * size, sizeof *columns);
    for (size_t bundle = 0, i = 0; columns && bundle < bundles; bundle++) {
        const uint32_t target = s->terms[i].target;
        for (size_t place = 0; place < size; place++) {
            const term *t =
                i < s->term_count && s->terms[i].target == target ? &s->terms[i++] : NULL;
            for (size_t k = 0; k < d->directions; k++)
                columns[(k * bundles + bundle) * size + place] =
                    t ? (uint32_t)(t->at + k * t->step) : FFNN_ZERO_COLUMN;
        }
        s->terms[bundle] = (term){target, (uint32_t)bundle, (uint32_t)bundles};
    }
    const ffnn_value bundled =
        ffnn_derive_gather(d, s->parts, s->part_count, columns, d->directions * bundles * size);
    s->parts[0] = ffnn_derive_reduce(d, FFNN_REDUCE_SUM, bundled, d->directions * bundles);
    s->part_count = 1;
    s->term_count = bundles;
}

/* 1 once no target has several terms. Padding never does more than double the terms. */
static size_t bundle_size(const scattering *s)
{
    size_t most = 0, targets = 0;
    for (size_t i = 0, count = 0; i < s->term_count; i++) {
        count = i && s->terms[i].target == s->terms[i - 1].target ? count + 1 : 1;
        most = ffnn_max(most, count);
        targets += count == 1;
    }
    return (uint64_t)most * targets <= 2 * (uint64_t)s->term_count ? most : 2;
}

/* Frees the arrays of `s`, which may be NULL after a failure. */
static ffnn_value scatter(ffnn_deriver *d, scattering *s, size_t width)
{
    if (s->terms)
        qsort(s->terms, s->term_count, sizeof *s->terms, by_target);
    for (size_t size; s->terms && !d->status && (size = bundle_size(s)) > 1;)
        add_in_bundles(d, s, size);
    uint32_t *columns =
        s->terms ? ffnn_derive_entries(d, d->directions, width, sizeof *columns) : NULL;
    for (size_t j = 0, i = 0; columns && j < width; j++) {
        const term *t = i < s->term_count && s->terms[i].target == j ? &s->terms[i++] : NULL;
        for (size_t k = 0; k < d->directions; k++)
            columns[k * width + j] = t ? (uint32_t)(t->at + k * t->step) : FFNN_ZERO_COLUMN;
    }
    const ffnn_value sum =
        ffnn_derive_gather(d, s->parts, s->part_count, columns, d->directions * width);
    free(s->terms);
    free(s->parts);
    return sum;
}

static scattering new_scattering(ffnn_deriver *d, size_t parts, size_t terms)
{
    scattering s = {.parts = ffnn_derive_array(d, parts, sizeof *s.parts)};
    s.terms = ffnn_derive_entries(d, terms, 1, sizeof *s.terms);
    return s;
}

static ffnn_value add_back_picks(ffnn_deriver *d, const state *states, ffnn_value value)
{
    size_t picks = 0, terms = 0;
    for (ffnn_value p = states[value].first_pick; p != FFNN_NO_VALUE; p = states[p].next_pick) {
        picks++;
        terms += ffnn_derived_width(d, p);
    }
    scattering s = new_scattering(d, picks, terms);
    for (ffnn_value p = states[value].first_pick; s.terms && p != FFNN_NO_VALUE;
         p = states[p].next_pick) {
        const ffnn_node *pick = &d->graph->nodes[p];
        const size_t start = s.term_count * d->directions;
        for (size_t j = 0; j < pick->width; j++)
            s.terms[s.term_count++] =
                (term){ffnn_picked_column(pick, j), (uint32_t)(start + j), pick->width};
        s.parts[s.part_count++] = states[p].cotangent;
    }
    return scatter(d, &s, ffnn_derived_width(d, value));
}

/* The input matrix is to its inputs as a value is to its picks. */
static ffnn_value join_inputs(ffnn_deriver *d, const state *states)
{
    const ffnn_graph *graph = d->graph;
    scattering s = new_scattering(d, graph->input_count, graph->input_width);
    for (size_t i = 0, start = 0; s.terms && i < graph->input_count; i++) {
        const ffnn_value value = graph->inputs[i].value;
        const ffnn_node *input = &graph->nodes[value];
        if (!d->is_active[value])
            continue;
        for (uint32_t j = 0; j < input->width; j++)
            if (d->varies[input->start + j])
                s.terms[s.term_count++] =
                    (term){input->start + j, (uint32_t)(start + j), input->width};
        s.parts[s.part_count++] = states[value].cotangent;
        start += d->directions * input->width;
    }
    return scatter(d, &s, graph->input_width);
}

/* ---- The walk ---- */

static void pass_back(ffnn_deriver *d, state *states, ffnn_value value)
{
    const ffnn_node node = d->graph->nodes[value];
    if (states[value].first_pick != FFNN_NO_VALUE)
        add_term(d, states, value, add_back_picks(d, states, value));
    const ffnn_value cotangent = states[value].cotangent;
    for (size_t i = 0, offset = 0; i < node.operand_count; i++) {
        const ffnn_value x = node.operands[i];
        const ffnn_axis part[] = {{d->directions, node.width}, {ffnn_derived_width(d, x), 1}};
        offset += part[1].length;
        if (!d->is_active[x] || !ffnn_passes_change(&node, i))
            continue;
        if (node.op == FFNN_OP_PICK) {
            states[value].next_pick = states[x].first_pick;
            states[x].first_pick = value;
        } else if (node.op == FFNN_OP_CONCATENATE) {
            add_term(d, states, x,
                     ffnn_derive_view(d, cotangent, offset - part[1].length, part, 2));
        } else {
            add_term(d, states, x, ffnn_carry_change(d, value, i, cotangent));
        }
    }
}

ffnn_value ffnn_derive_backwards(ffnn_deriver *d)
{
    state *states = ffnn_derive_array(d, d->value_count, sizeof *states);
    if (!states)
        return 0;
    for (size_t v = 0; v < d->value_count; v++)
        states[v] = (state){FFNN_NO_VALUE, FFNN_NO_VALUE, FFNN_NO_VALUE};
    for (const ffnn_chosen_run *run = d->runs; run < d->runs + d->run_count; run++)
        if (d->is_active[run->value] && states[run->value].cotangent == FFNN_NO_VALUE)
            seed(d, states, run);
    for (ffnn_value v = (ffnn_value)d->value_count; !d->status && v-- > 0;)
        if (d->is_active[v])
            pass_back(d, states, v);
    const ffnn_value jacobian = join_inputs(d, states);
    free(states);
    return jacobian;
}
