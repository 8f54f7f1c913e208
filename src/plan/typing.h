/* What the three parts of the typing pass share. ranges.c bounds the integers, holdings.c decides
 * how each value is computed, and conversions.c rebuilds the graph to say so.
 *
 * A real that feeds both a discontinuity and a dense layer is wanted twice: as the file would round
 * it, and with all the digits that the input had. So a value may be computed in several forms. */
#ifndef FFNN_PLAN_TYPING_H
#define FFNN_PLAN_TYPING_H

#include "plan/planner.h"

typedef enum {
    FFNN_NEAREST_FLOAT = 1,  /* to its true value, as far as that is known */
    FFNN_NEAREST_DOUBLE = 2, /* likewise */
    FFNN_EXACT = 4           /* as its declared type gives it, one operation at a time */
} ffnn_form;

typedef struct {
    ffnn_range range;   /* of an integer */
    bool wraps;         /* `range` is its type's, since the true result may not fit that */
    bool is_input;      /* it only moves columns of the input about */
    bool exceeds_float; /* a real that may have more digits than a float */
    /* A scaler has taken each column's mean away, and has brought its spread near 1. */
    bool is_centred, is_scaled;
    uint8_t computed; /* the ffnn_form bits in which it is computed; others are conversions */
} ffnn_typing;

static inline bool ffnn_fits_float(ffnn_range range)
{
    return range.least > -FFNN_FLOAT_INTEGERS && range.most < FFNN_FLOAT_INTEGERS;
}

static inline ffnn_form ffnn_output_form(const ffnn_graph *graph, ffnn_value value)
{
    return ffnn_is_real(ffnn_graph_type(graph, value)) ? FFNN_NEAREST_FLOAT : FFNN_EXACT;
}

/* ranges.c. Sets `range` and `wraps`, given those of the operands. */
void ffnn_bound_integer(const ffnn_graph *graph, ffnn_value value, ffnn_typing *typings);

/* holdings.c */
void ffnn_choose_forms(const ffnn_planner *planner, ffnn_typing *typings);
/* The holding in which one form of a value is computed. */
ffnn_holding ffnn_working_holding(const ffnn_planner *planner, const ffnn_typing *typings,
                                  ffnn_value value, ffnn_form form);
/* The form of an operand from which it is computed. */
ffnn_form ffnn_operand_form(const ffnn_planner *planner, const ffnn_typing *typings,
                            ffnn_value value, ffnn_form form, size_t operand);

#endif
