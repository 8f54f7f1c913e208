/* The functions of base/functions.h in double, one number at a time. Folding and the kernels for
 * doubles share this. */
#ifndef FFNN_BASE_REALS_H
#define FFNN_BASE_REALS_H

#include <float.h>

#include "base/functions.h"

/* Both pass a NaN on. */
static inline double ffnn_lesser(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

static inline double ffnn_greater(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static inline double ffnn_softplus(double x)
{
    return ffnn_greater(x, 0) + log1p(exp(-fabs(x)));
}

/* The switch compiles away where `function` is a constant. */
static inline __attribute__((always_inline)) double ffnn_real_unary(ffnn_unary function, double x,
                                                                    double alpha, double beta)
{
    /* In x * gate(x), this makes -infinity give the limit, zero, and not NaN. */
    const double finite = ffnn_greater(x, -DBL_MAX);
    /* clang-format off */
    switch (function) {
    case FFNN_UNARY_RELU:             return ffnn_greater(x, 0);
    case FFNN_UNARY_LEAKY_RELU:       return x < 0 ? x * alpha : x;
    case FFNN_UNARY_THRESHOLDED_RELU: return x <= alpha ? 0 : x;
    case FFNN_UNARY_ELU:              return x < 0 ? alpha * expm1(x) : x;
    case FFNN_UNARY_SELU:             return beta * (x < 0 ? alpha * expm1(x) : x);
    case FFNN_UNARY_CELU:             return x < 0 ? alpha * expm1(x / alpha) : x;
    case FFNN_UNARY_GELU:             return finite * 0.5 * erfc(-x * M_SQRT1_2);
    case FFNN_UNARY_GELU_TANH:
        return finite / (1 + exp(-M_2_SQRTPI * M_SQRT2 * x * (1 + 0.044715 * x * x)));
    case FFNN_UNARY_SIGMOID:          return 1 / (1 + exp(-x));
    case FFNN_UNARY_HARD_SIGMOID:     return ffnn_lesser(ffnn_greater(x * alpha + beta, 0), 1);
    case FFNN_UNARY_HARD_SWISH:       return finite * ffnn_lesser(ffnn_greater(x / 6 + 0.5, 0), 1);
    case FFNN_UNARY_SILU:             return finite / (1 + exp(-alpha * finite));
    case FFNN_UNARY_MISH:             return finite * tanh(ffnn_softplus(x));
    case FFNN_UNARY_SOFTPLUS:         return ffnn_softplus(x);
    case FFNN_UNARY_SOFTSIGN:         return isinf(x) ? copysign(1, x) : x / (1 + fabs(x));
    case FFNN_UNARY_TANH:             return tanh(x);
    case FFNN_UNARY_CLIP:             return ffnn_lesser(ffnn_greater(x, alpha), beta);
    case FFNN_UNARY_NEG:              return -x;
    case FFNN_UNARY_ABS:              return fabs(x);
    case FFNN_UNARY_SIGN:             return x > 0 ? 1 : x < 0 ? -1 : x;
    case FFNN_UNARY_SQUARE:           return x * x;
    case FFNN_UNARY_SQRT:             return sqrt(x);
    case FFNN_UNARY_RECIPROCAL:       return 1 / x;
    case FFNN_UNARY_EXP:              return exp(x);
    case FFNN_UNARY_EXPM1:            return expm1(x);
    case FFNN_UNARY_LOG:              return log(x);
    case FFNN_UNARY_LOG1P:            return log1p(x);
    case FFNN_UNARY_ERF:              return erf(x);
    case FFNN_UNARY_ERFC:             return erfc(x);
    case FFNN_UNARY_SIN:              return sin(x);
    case FFNN_UNARY_COS:              return cos(x);
    case FFNN_UNARY_TAN:              return tan(x);
    case FFNN_UNARY_ASIN:             return asin(x);
    case FFNN_UNARY_ACOS:             return acos(x);
    case FFNN_UNARY_ATAN:             return atan(x);
    case FFNN_UNARY_SINH:             return sinh(x);
    case FFNN_UNARY_COSH:             return cosh(x);
    case FFNN_UNARY_ASINH:            return asinh(x);
    case FFNN_UNARY_ACOSH:            return acosh(x);
    case FFNN_UNARY_ATANH:            return atanh(x);
    case FFNN_UNARY_FLOOR:            return floor(x);
    case FFNN_UNARY_CEIL:             return ceil(x);
    case FFNN_UNARY_ROUND:            return rint(x);
    case FFNN_UNARY_TRUNCATE:         return trunc(x);
    case FFNN_UNARY_QUANTIZE:         return ffnn_lesser(ffnn_greater(rint(x), alpha), beta);
    case FFNN_UNARY_IDENTITY:
    case FFNN_UNARY_COUNT:            break;
    }
    /* clang-format on */
    return x;
}

/* The remainder with the divisor's sign. */
static inline double ffnn_real_mod(double a, double b)
{
    const double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline __attribute__((always_inline)) double ffnn_real_binary(ffnn_binary function, double a,
                                                                     double b)
{
    /* clang-format off */
    switch (function) {
    case FFNN_BINARY_ADD:           return a + b;
    case FFNN_BINARY_SUB:           return a - b;
    case FFNN_BINARY_MUL:           return a * b;
    case FFNN_BINARY_DIV:           return a / b;
    case FFNN_BINARY_POW:           return pow(a, b);
    case FFNN_BINARY_MOD:           return ffnn_real_mod(a, b);
    case FFNN_BINARY_FMOD:          return fmod(a, b);
    case FFNN_BINARY_MIN:           return ffnn_lesser(a, b);
    case FFNN_BINARY_MAX:           return ffnn_greater(a, b);
    case FFNN_BINARY_PRELU:         return a < 0 ? a * b : a;
    case FFNN_BINARY_EQUAL:         return a == b;
    case FFNN_BINARY_LESS:          return a < b;
    case FFNN_BINARY_LESS_EQUAL:    return a <= b;
    case FFNN_BINARY_GREATER:       return a > b;
    case FFNN_BINARY_GREATER_EQUAL: return a >= b;
    case FFNN_BINARY_FILL_NAN:      return isnan(a) ? b : a;
    case FFNN_BINARY_MUL_OR_ZERO:   return a == 0 || b == 0 ? 0 : a * b;
    case FFNN_BINARY_COUNT:         break;
    }
    /* clang-format on */
    return NAN;
}

#endif
