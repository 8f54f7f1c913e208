/* Tangents, from the inputs to the outputs. */
#include <stdlib.h>

#include "derivatives/deriver.h"

typedef struct {
    ffnn_deriver *d;
    ffnn_value *tangents;   /* of the active values */
    uint32_t *direction_of; /* each input column; FFNN_ZERO_COLUMN if it has none */
    uint32_t seeded;        /* directions so far */
} walk;

static ffnn_value seed(walk *w, const ffnn_node *input)
{
    const size_t width = input->width, directions = w->d->directions;
    double *numbers = ffnn_derive_entries(w->d, directions, width, sizeof *numbers);
    for (size_t j = 0; numbers && j < width; j++) {
        if (!w->d->varies[input->start + j])
            continue;
        numbers[w->seeded * width + j] = 1;
        w->direction_of[input->start + j] = w->seeded++;
    }
    return ffnn_derive_constant(w->d, numbers, directions * width);
}

static ffnn_value pick(const walk *w, const ffnn_node *node)
{
    const size_t directions = w->d->directions, from = ffnn_derived_width(w->d, node->operands[0]);
    uint32_t *columns = ffnn_derive_entries(w->d, directions, node->width, sizeof *columns);
    for (size_t k = 0, at = 0; columns && k < directions; k++)
        for (size_t j = 0; j < node->width; j++)
            columns[at++] = (uint32_t)(k * from + ffnn_picked_column(node, j));
    return ffnn_derive_pick(w->d, w->tangents[node->operands[0]], columns,
                            directions * node->width);
}

static ffnn_value concatenate(const walk *w, const ffnn_node *node)
{
    ffnn_deriver *d = w->d;
    ffnn_value *parts = ffnn_derive_array(d, node->operand_count, sizeof *parts);
    uint32_t *columns = ffnn_derive_entries(d, d->directions, node->width, sizeof *columns);
    size_t count = 0;
    for (size_t i = 0, offset = 0, next = 0; columns && i < node->operand_count; i++) {
        const ffnn_value x = node->operands[i];
        for (size_t k = 0; k < d->directions; k++)
            for (size_t j = 0; j < ffnn_derived_width(d, x); j++)
                columns[k * node->width + offset + j] =
                    d->is_active[x] ? (uint32_t)next++ : FFNN_ZERO_COLUMN;
        if (d->is_active[x])
            parts[count++] = w->tangents[x];
        offset += ffnn_derived_width(d, x);
    }
    const ffnn_value joined =
        ffnn_derive_gather(d, parts, count, columns, d->directions * node->width);
    free(parts);
    return joined;
}

static ffnn_value tangent_of(walk *w, ffnn_value value)
{
    ffnn_deriver *d = w->d;
    const ffnn_node node = d->graph->nodes[value];
    if (node.op == FFNN_OP_INPUT)
        return seed(w, &node);
    if (node.op == FFNN_OP_PICK)
        return pick(w, &node);
    if (node.op == FFNN_OP_CONCATENATE)
        return concatenate(w, &node);
    ffnn_value sum = FFNN_NO_VALUE;
    for (size_t i = 0; i < node.operand_count; i++) {
        const ffnn_value x = node.operands[i];
        if (d->is_active[x] && ffnn_passes_change(&node, i))
            sum = ffnn_derive_add(d, sum, ffnn_carry_change(d, value, i, w->tangents[x]));
    }
    return sum;
}

/* The tangents go direction by direction, and the Jacobian output by output. */
static ffnn_value transpose(const walk *w)
{
    ffnn_deriver *d = w->d;
    const size_t inputs = d->graph->input_width;
    ffnn_value *parts = ffnn_derive_array(d, d->run_count, sizeof *parts);
    size_t *ends = ffnn_derive_array(d, d->value_count, sizeof *ends); /* among the parts */
    uint32_t *columns = ffnn_derive_entries(d, d->chosen_count, inputs, sizeof *columns);
    size_t count = 0, total = 0;
    for (const ffnn_chosen_run *run = d->runs; columns && run < d->runs + d->run_count; run++) {
        const size_t width = ffnn_derived_width(d, run->value);
        if (d->is_active[run->value] && !ends[run->value]) {
            parts[count++] = w->tangents[run->value];
            ends[run->value] = total += d->directions * width;
        }
        for (size_t i = run->first; i < run->first + run->count; i++)
            for (size_t j = 0; j < inputs; j++)
                columns[i * inputs + j] =
                    d->is_active[run->value] && w->direction_of[j] != FFNN_ZERO_COLUMN
                        ? (uint32_t)(ends[run->value] -
                                     (d->directions - w->direction_of[j]) * width + d->chosen[i])
                        : FFNN_ZERO_COLUMN;
    }
    const ffnn_value jacobian =
        ffnn_derive_gather(d, parts, count, columns, d->chosen_count * inputs);
    free(ends);
    free(parts);
    return jacobian;
}

ffnn_value ffnn_derive_forwards(ffnn_deriver *d)
{
    walk w = {.d = d, .tangents = ffnn_derive_array(d, d->value_count, sizeof *w.tangents)};
    w.direction_of = ffnn_derive_array(d, d->graph->input_width, sizeof *w.direction_of);
    for (size_t j = 0; w.direction_of && j < d->graph->input_width; j++)
        w.direction_of[j] = FFNN_ZERO_COLUMN;
    for (ffnn_value v = 0; w.direction_of && v < d->value_count && !d->status; v++)
        if (d->is_active[v])
            w.tangents[v] = tangent_of(&w, v);
    const ffnn_value jacobian = w.direction_of ? transpose(&w) : 0;
    free(w.direction_of);
    free(w.tangents);
    return jacobian;
}
