/* The derivatives of base/functions.h as trees. A Jacobian spells them out as ordinary nodes, and
 * a plan finds them again, to run each as one kernel. */
#ifndef FFNN_GRAPH_FORMULAS_H
#define FFNN_GRAPH_FORMULAS_H

#include "graph/graph.h"

/* See base/formulas.h. */
typedef enum {
    FFNN_SYMBOL_X,
    FFNN_SYMBOL_B,
    FFNN_SYMBOL_Y,
    FFNN_SYMBOL_T,
    FFNN_SYMBOL_ALPHA,
    FFNN_SYMBOL_BETA,
    FFNN_SYMBOL_N,
    FFNN_SYMBOL_COUNT
} ffnn_symbol;

/* An input stands for the symbol `function`. */
typedef struct ffnn_formula {
    uint8_t op, function, operand_count;
    float number;
    const struct ffnn_formula *operands[3];
} ffnn_formula;

extern const ffnn_formula *const ffnn_unary_slopes[FFNN_UNARY_COUNT];
extern const ffnn_formula *const ffnn_binary_slopes[FFNN_BINARY_COUNT][2]; /* by operand */
extern const ffnn_formula *const ffnn_reduction_slopes[FFNN_REDUCTION_COUNT];
/* For a tangent, and then for a cotangent. */
extern const ffnn_formula *const ffnn_normalizer_changes[FFNN_NORMALIZER_COUNT][2];

static inline bool ffnn_formula_is(const ffnn_formula *formula, float number)
{
    return formula->op == FFNN_OP_CONSTANT && formula->number == number;
}

#endif
