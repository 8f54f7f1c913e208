/* The notation for the derivatives in base/functions.h. Each is written once, and is read in two
 * ways: graph/formulas.c makes a tree of it, and kernels/chain_rule.c makes vector code. Each
 * defines
 *
 *   x, y, b              the operand, the result, and a second operand
 *   alpha, beta, n       the parameters, and the columns in a reduction
 *   t                    a tangent or cotangent
 *   N(number)
 *   F(CONSTANT, p)       a function of one value, which takes no parameter
 *   ADD, SUB, MUL, DIV, POW, and TIMES for mul_or_zero
 *   IF(test, p, q)       where the test is LESS, LESS_EQUAL or EQUAL
 *   SUM, MEAN, PRODUCT   of the columns that the function takes together
 *
 * and the shorthands below build on those. The names are short, so no header includes this one. */
#ifndef FFNN_BASE_FORMULAS_H
#define FFNN_BASE_FORMULAS_H

#define SQUARED(v) MUL(v, v)
#define OVER(v) F(RECIPROCAL, v)
#define ONE_LESS_SQUARE(v) MUL(SUB(N(1), v), ADD(v, N(1)))
#define IS(v, w) IF(EQUAL(v, w), N(1), N(0))

/* These pass a NaN on, so that a bad row gets no plausible derivative. STEP is a half at 0. */
#define ABOVE(v, bound, p, otherwise) IF(LESS(bound, v), p, IF(LESS_EQUAL(v, bound), otherwise, v))
#define BETWEEN(v, low, high, p) ABOVE(v, low, IF(LESS(v, high), p, N(0)), N(0))
#define STEP(v) MUL(ADD(F(SIGN, v), N(1)), N(0.5))

/* The sigmoid's derivative, which keeps its digits for a negative v. */
#define LOGISTIC(v) MUL(F(SIGMOID, v), SUB(N(1), F(SIGMOID, v)))
/* The derivative of x sigmoid(u), given u and x u'. */
#define GATED(u, x_du) ADD(F(SIGMOID, u), TIMES(x_du, LOGISTIC(u)))

#define ONE_FOR_ZERO(v) IF(EQUAL(v, N(0)), N(1), v)
#define PRODUCT_OF_OTHERS(v)                                                                       \
    IF(EQUAL(SUM(IS(v, N(0))), IS(v, N(0))), DIV(PRODUCT(ONE_FOR_ZERO(v)), ONE_FOR_ZERO(v)), N(0))

/* For probabilities p. Doing either twice changes nothing on paper. In floats, it wins back the
 * digits that 1 - p loses where one class is nearly certain. */
#define LESS_MEAN(v, p) SUB(v, SUM(MUL(v, p)))
#define LESS_SHARE(v, p) SUB(v, MUL(p, SUM(v)))
#define SOFTMAX_CHANGE LESS_SHARE(MUL(LESS_MEAN(t, y), y), y)

/* These work y out again, so that its scale and bias can stay in the normalisation's own step. */
#define OVER_RMS(v) OVER(F(SQRT, ADD(MEAN(SQUARED(v)), alpha)))
#define RMS_CHANGE(v, of)                                                                          \
    MUL(SUB(v, MUL(MUL(of, OVER_RMS(of)), MUL(MEAN(MUL(t, of)), OVER_RMS(of)))), OVER_RMS(of))
#define LAYER_NORM_CHANGE RMS_CHANGE(SUB(t, MEAN(t)), SUB(x, MEAN(x)))
/* Below epsilon, the divisor is a constant. */
#define NORM_CHANGE(norm, p, q)                                                                    \
    DIV(SUB(t, MUL(p, MUL(SUM(MUL(t, q)), IF(LESS(norm, alpha), N(0), N(1))))),                    \
        ONE_FOR_ZERO(IF(LESS(norm, alpha), alpha, norm)))

#endif
