/* What the parts of the transform share.
 *
 * A value's change is its tangent on the way forwards, or its cotangent on the way backwards. There
 * is one for each direction: each input column that varies, or each chosen output. They lie one
 * after another in a single value, so the count of nodes does not depend on how many there are. */
#ifndef FFNN_DERIVATIVES_DERIVER_H
#define FFNN_DERIVATIVES_DERIVER_H

#include "derivatives/jacobian.h"

/* Neighbours among the chosen outputs that are columns of one value. */
typedef struct {
    ffnn_value value;
    size_t first, count; /* among the chosen */
} ffnn_chosen_run;

typedef struct {
    ffnn_graph *graph;
    size_t value_count; /* before any change was added */
    bool *is_active;    /* it lies on a smooth path from a varying input to a chosen output */
    const bool *varies;
    uint32_t *chosen; /* each chosen output's column in its value */
    ffnn_chosen_run *runs;
    size_t chosen_count, run_count, directions;
    bool is_backwards;

    /* After a failure, every call below does nothing and gives value 0. */
    ffnn_status status;
    size_t entries_left; /* for constants and lists of columns */
    size_t first_shared; /* from this node on, an equal one is used in place of a new one */
} ffnn_deriver;

/* Both give chosen outputs x input columns. */
ffnn_value ffnn_derive_forwards(ffnn_deriver *d);  /* forwards.c */
ffnn_value ffnn_derive_backwards(ffnn_deriver *d); /* backwards.c */

/* ---- rules.c ---- */

/* Whether a change in that operand reaches the result. */
bool ffnn_passes_change(const ffnn_node *node, size_t operand);
/* An operand's tangent as a term of the value's, or the value's cotangent as a term of the
 * operand's. For any operation but those that move columns. */
ffnn_value ffnn_carry_change(ffnn_deriver *d, ffnn_value value, size_t operand, ffnn_value change);

/* ---- nodes.c: the graph's operations, which here fold constants, and may change their lists of
 * operands ---- */

/* Zeroed, with one element to spare, and to be freed; NULL after any failure. */
void *ffnn_derive_array(ffnn_deriver *d, size_t count, size_t size);
/* The same for a number or a column for each of a new value's `rows` x `columns`. */
void *ffnn_derive_entries(ffnn_deriver *d, size_t rows, size_t columns, size_t size);

ffnn_value ffnn_derive_scalar(ffnn_deriver *d, double number);
/* These two free the array. */
ffnn_value ffnn_derive_constant(ffnn_deriver *d, double *numbers, size_t width);
ffnn_value ffnn_derive_pick(ffnn_deriver *d, ffnn_value x, uint32_t *columns, size_t width);

/* A unary or binary function, or a choice. */
ffnn_value ffnn_derive_elementwise(ffnn_deriver *d, ffnn_op op, unsigned function,
                                   ffnn_value *operands);
/* `a` may be FFNN_NO_VALUE, which stands for zeros. */
ffnn_value ffnn_derive_add(ffnn_deriver *d, ffnn_value a, ffnn_value b);
ffnn_value ffnn_derive_reduce(ffnn_deriver *d, ffnn_reduction function, ffnn_value x,
                              size_t groups);
ffnn_value ffnn_derive_dense(ffnn_deriver *d, ffnn_value x, size_t groups, ffnn_weights *weights,
                             ffnn_layout layout);
ffnn_value ffnn_derive_product(ffnn_deriver *d, ffnn_value *factors, size_t groups, size_t terms);

/* x as an array with these axes, outermost first, whose steps count its columns from `start`. */
typedef struct {
    size_t length, step;
} ffnn_axis;
ffnn_value ffnn_derive_view(ffnn_deriver *d, ffnn_value x, size_t start, const ffnn_axis *axes,
                            size_t count);

/* A pick from the parts side by side, where FFNN_ZERO_COLUMN gives 0. `parts` has room for one
 * more. It frees `columns`. */
#define FFNN_ZERO_COLUMN UINT32_MAX
ffnn_value ffnn_derive_gather(ffnn_deriver *d, ffnn_value *parts, size_t count, uint32_t *columns,
                              size_t width);

static inline size_t ffnn_derived_width(const ffnn_deriver *d, ffnn_value value)
{
    return ffnn_graph_width(d->graph, value);
}

#endif
