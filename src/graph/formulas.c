#include "graph/formulas.h"

#include "base/formulas.h"

/* clang-format off */
#define SYMBOL(name, constant)                                                                     \
    static const ffnn_formula name[] = {{.op = FFNN_OP_INPUT, .function = FFNN_SYMBOL_##constant}}
SYMBOL(x, X);
SYMBOL(b, B);
SYMBOL(y, Y);
SYMBOL(t, T);
SYMBOL(alpha, ALPHA);
SYMBOL(beta, BETA);
SYMBOL(n, N);

#define NODE(op, function, count, ...) (&(const ffnn_formula){FFNN_OP_##op, function, count, 0, {__VA_ARGS__}})
#define N(value)         (&(const ffnn_formula){.op = FFNN_OP_CONSTANT, .number = (float)(value)})
#define F(constant, p)   NODE(UNARY, FFNN_UNARY_##constant, 1, p)
#define ADD(p, q)        NODE(BINARY, FFNN_BINARY_ADD, 2, p, q)
#define SUB(p, q)        NODE(BINARY, FFNN_BINARY_SUB, 2, p, q)
#define MUL(p, q)        NODE(BINARY, FFNN_BINARY_MUL, 2, p, q)
#define DIV(p, q)        NODE(BINARY, FFNN_BINARY_DIV, 2, p, q)
#define POW(p, q)        NODE(BINARY, FFNN_BINARY_POW, 2, p, q)
#define TIMES(p, q)      NODE(BINARY, FFNN_BINARY_MUL_OR_ZERO, 2, p, q)
#define LESS(p, q)       NODE(BINARY, FFNN_BINARY_LESS, 2, p, q)
#define LESS_EQUAL(p, q) NODE(BINARY, FFNN_BINARY_LESS_EQUAL, 2, p, q)
#define EQUAL(p, q)      NODE(BINARY, FFNN_BINARY_EQUAL, 2, p, q)
#define IF(test, p, q)   NODE(CHOOSE, 0, 3, test, p, q)
#define SUM(p)           NODE(REDUCE, FFNN_REDUCE_SUM, 1, p)
#define MEAN(p)          NODE(REDUCE, FFNN_REDUCE_MEAN, 1, p)
#define PRODUCT(p)       NODE(REDUCE, FFNN_REDUCE_PRODUCT, 1, p)

/* These name every column, so that a row without its derivative does not compile. */
#define OF_UNARY(constant, name, onnx, count, first, second, slope) slope,
#define OF_BINARY(constant, name, onnx, by_x, by_b) {by_x, by_b},
#define OF_REDUCTION(constant, name, onnx, slope) slope,
#define OF_NORMALIZER(constant, name, count, epsilon, forwards, backwards) {forwards, backwards},
/* clang-format on */

const ffnn_formula *const ffnn_unary_slopes[] = {FFNN_UNARY_TABLE(OF_UNARY)};
const ffnn_formula *const ffnn_binary_slopes[][2] = {FFNN_BINARY_TABLE(OF_BINARY)};
const ffnn_formula *const ffnn_reduction_slopes[] = {FFNN_REDUCTION_TABLE(OF_REDUCTION)};
const ffnn_formula *const ffnn_normalizer_changes[][2] = {FFNN_NORMALIZER_TABLE(OF_NORMALIZER)};
