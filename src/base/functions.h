/* The functions that a graph can name and the kernels compute. */
#ifndef FFNN_BASE_FUNCTIONS_H
#define FFNN_BASE_FUNCTIONS_H

#include <math.h>
#include <stdbool.h>

/* Functions of one value. A new one needs a row here and definitions in kernels/unary.h and
 * base/reals.h.
 * Columns: constant, name, the ONNX operator with the same meaning (or NULL), how many
 * parameters it takes, the defaults of those, alpha and beta, and the derivative, from either x or
 * the result y. base/formulas.h explains the notation. At a kink it is PyTorch's. */
/* clang-format off */
#define FFNN_UNARY_TABLE(X)                                                                        \
    X(IDENTITY,         identity,         "Identity",        0, 0, 0,  N(1))                       \
    X(RELU,             relu,             "Relu",            0, 0, 0,  F(SIGN, y))                 \
    X(LEAKY_RELU,       leaky_relu,       "LeakyRelu",       1, 0.01f, 0,                          \
        ABOVE(x, N(0), N(1), alpha))                                                               \
    X(THRESHOLDED_RELU, thresholded_relu, "ThresholdedRelu", 1, 1, 0,                              \
        ABOVE(x, alpha, N(1), N(0)))                                                               \
    X(ELU,              elu,              "Elu",             1, 1, 0,                              \
        IF(LESS(N(0), x), N(1), MUL(alpha, F(EXP, x))))                                            \
    X(SELU,             selu,             "Selu",            2, 1.67326324f, 1.05070099f,          \
        MUL(beta, IF(LESS(N(0), x), N(1), MUL(alpha, F(EXP, x)))))                                 \
    X(CELU,             celu,             "Celu",            1, 1, 0,                              \
        IF(LESS(N(0), x), N(1), F(EXP, DIV(x, alpha))))                                            \
    X(GELU,             gelu,             NULL,              0, 0, 0,                              \
        ADD(MUL(ADD(F(ERF, MUL(x, N(M_SQRT1_2))), N(1)), N(0.5)),                                  \
            TIMES(x, MUL(F(EXP, MUL(SQUARED(x), N(-0.5))), N(0.39894228)))))                       \
    X(GELU_TANH,        gelu_tanh,        NULL,              0, 0, 0,                              \
        GATED(MUL(x, ADD(MUL(SQUARED(x), N(0.07135482)), N(1.59576912))),                          \
              MUL(x, ADD(MUL(SQUARED(x), N(0.21406445)), N(1.59576912)))))                         \
    X(SIGMOID,          sigmoid,          "Sigmoid",         0, 0, 0,                              \
        LOGISTIC(F(NEG, F(ABS, x))))                                                               \
    X(HARD_SIGMOID,     hard_sigmoid,     "HardSigmoid",     2, 0.2f, 0.5f,                        \
        BETWEEN(y, N(0), N(1), alpha))                                                             \
    X(HARD_SWISH,       hard_swish,       "HardSwish",       0, 0, 0,                              \
        ABOVE(x, N(-3), IF(LESS(x, N(3)), ADD(MUL(x, N(1.0 / 3)), N(0.5)), N(1)), N(0)))           \
    X(SILU,             silu,             "Swish",           1, 1, 0,                              \
        GATED(MUL(x, alpha), MUL(x, alpha)))                                                       \
    X(MISH,             mish,             "Mish",            0, 0, 0,                              \
        ADD(F(TANH, F(SOFTPLUS, x)),                                                               \
            TIMES(x, MUL(F(SIGMOID, x), ONE_LESS_SQUARE(F(TANH, F(SOFTPLUS, x)))))))               \
    X(SOFTPLUS,         softplus,         "Softplus",        0, 0, 0,  F(SIGMOID, x))              \
    X(SOFTSIGN,         softsign,         "Softsign",        0, 0, 0,                              \
        SQUARED(OVER(ADD(F(ABS, x), N(1)))))                                                       \
    X(TANH,             tanh,             "Tanh",            0, 0, 0,  ONE_LESS_SQUARE(y))         \
    X(CLIP,             clip,             NULL,              2, -INFINITY, INFINITY,               \
        BETWEEN(y, alpha, beta, N(1)))                                                             \
    X(NEG,              neg,              "Neg",             0, 0, 0,  N(-1))                      \
    X(ABS,              abs,              "Abs",             0, 0, 0,  F(SIGN, x))                 \
    X(SIGN,             sign,             "Sign",            0, 0, 0,  N(0))                       \
    X(SQUARE,           square,           NULL,              0, 0, 0,  ADD(x, x))                  \
    X(SQRT,             sqrt,             "Sqrt",            0, 0, 0,  DIV(N(0.5), y))             \
    X(RECIPROCAL,       reciprocal,       "Reciprocal",      0, 0, 0,  F(NEG, SQUARED(y)))         \
    X(EXP,              exp,              "Exp",             0, 0, 0,  y)                          \
    X(EXPM1,            expm1,            "Expm1",           0, 0, 0,  F(EXP, x))                  \
    X(LOG,              log,              "Log",             0, 0, 0,  OVER(x))                    \
    X(LOG1P,            log1p,            "Log1p",           0, 0, 0,  OVER(ADD(x, N(1))))         \
    X(ERF,              erf,              "Erf",             0, 0, 0,                              \
        MUL(F(EXP, F(NEG, SQUARED(x))), N(M_2_SQRTPI)))                                            \
    X(ERFC,             erfc,             "Erfc",            0, 0, 0,                              \
        MUL(F(EXP, F(NEG, SQUARED(x))), N(-M_2_SQRTPI)))                                           \
    X(SIN,              sin,              "Sin",             0, 0, 0,  F(COS, x))                  \
    X(COS,              cos,              "Cos",             0, 0, 0,  F(NEG, F(SIN, x)))          \
    X(TAN,              tan,              "Tan",             0, 0, 0,  ADD(SQUARED(y), N(1)))      \
    X(ASIN,             asin,             "Asin",            0, 0, 0,                              \
        OVER(F(SQRT, ONE_LESS_SQUARE(x))))                                                         \
    X(ACOS,             acos,             "Acos",            0, 0, 0,                              \
        DIV(N(-1), F(SQRT, ONE_LESS_SQUARE(x))))                                                   \
    X(ATAN,             atan,             "Atan",            0, 0, 0,                              \
        OVER(ADD(SQUARED(x), N(1))))                                                               \
    X(SINH,             sinh,             "Sinh",            0, 0, 0,  F(COSH, x))                 \
    X(COSH,             cosh,             "Cosh",            0, 0, 0,  F(SINH, x))                 \
    X(ASINH,            asinh,            "Asinh",           0, 0, 0,                              \
        OVER(F(SQRT, ADD(SQUARED(x), N(1)))))                                                      \
    X(ACOSH,            acosh,            "Acosh",           0, 0, 0,                              \
        OVER(F(SQRT, MUL(SUB(x, N(1)), ADD(x, N(1))))))                                            \
    X(ATANH,            atanh,            "Atanh",           0, 0, 0,  OVER(ONE_LESS_SQUARE(x)))   \
    X(FLOOR,            floor,            "Floor",           0, 0, 0,  N(0))                       \
    X(CEIL,             ceil,             "Ceil",            0, 0, 0,  N(0))                       \
    X(ROUND,            round,            "Round",           0, 0, 0,  N(0))                       \
    X(QUANTIZE,         quantize,         NULL,              2, -128, 127, N(0))                   \
    X(TRUNCATE,         truncate,         NULL,              0, 0, 0,  N(0))

/* Functions of two. Comparisons give 1 or 0, and 0 for a real NaN; min and max pass a NaN on.
 * A remainder has the divisor's sign under mod, and the dividend's under fmod.
 * prelu(x, slope) is x or x * slope; fill_nan(x, fill) is x, or fill where x is NaN.
 * mul_or_zero is 0 where either factor is, even if the other is infinite or NaN.
 * The last columns are the derivatives of y = f(x, b) by x and by b. */
#define FFNN_BINARY_TABLE(X)                                                                       \
    X(ADD,           add,           "Add",            N(1), N(1))                                  \
    X(SUB,           sub,           "Sub",            N(1), N(-1))                                 \
    X(MUL,           mul,           "Mul",            b, x)                                        \
    X(DIV,           div,           "Div",            OVER(b), F(NEG, DIV(y, b)))                  \
    X(POW,           pow,           "Pow",                                                         \
        TIMES(b, POW(x, SUB(b, N(1)))),                                                            \
        TIMES(y, F(LOG, IF(EQUAL(x, N(0)), ABOVE(N(0), b, x, N(1)), x))))                          \
    X(MOD,           mod,           "Mod",            N(1), F(ROUND, DIV(SUB(y, x), b)))           \
    X(FMOD,          fmod,          "Mod",            N(1), F(ROUND, DIV(SUB(y, x), b)))           \
    X(MIN,           min,           "Min",            STEP(SUB(b, x)), STEP(SUB(x, b)))            \
    X(MAX,           max,           "Max",            STEP(SUB(x, b)), STEP(SUB(b, x)))            \
    X(PRELU,         prelu,         "PRelu",                                                       \
        ABOVE(x, N(0), N(1), b), IF(LESS(N(0), x), N(0), x))                                       \
    X(EQUAL,         equal,         "Equal",          N(0), N(0))                                  \
    X(LESS,          less,          "Less",           N(0), N(0))                                  \
    X(LESS_EQUAL,    less_equal,    "LessOrEqual",    N(0), N(0))                                  \
    X(GREATER,       greater,       "Greater",        N(0), N(0))                                  \
    X(GREATER_EQUAL, greater_equal, "GreaterOrEqual", N(0), N(0))                                  \
    X(FILL_NAN,      fill_nan,      NULL,             IF(EQUAL(x, x), N(1), N(0)),                 \
                                                      IF(EQUAL(x, x), N(0), N(1)))                 \
    X(MUL_OR_ZERO,   mul_or_zero,   NULL,             b, x)

/* A row to one number. arg_max and arg_min give the first such column, and pass a NaN on. The
 * last column is the derivative by each of the n columns. */
#define FFNN_REDUCTION_TABLE(X)                                                                    \
    X(SUM,         sum,         "ReduceSum",        N(1))                                          \
    X(MEAN,        mean,        "ReduceMean",       OVER(n))                                       \
    X(MAX,         max,         "ReduceMax",        DIV(IS(x, y), SUM(IS(x, y))))                  \
    X(MIN,         min,         "ReduceMin",        DIV(IS(x, y), SUM(IS(x, y))))                  \
    X(PRODUCT,     product,     "ReduceProd",       PRODUCT_OF_OTHERS(x))                          \
    X(SUM_SQUARES, sum_squares, "ReduceSumSquare",  ADD(x, x))                                     \
    X(ARG_MAX,     arg_max,     "ArgMax",           N(0))                                          \
    X(ARG_MIN,     arg_min,     "ArgMin",           N(0))

/* A row to a row of the same width. With e for epsilon:
 *   layer_norm  (x - mean) / sqrt(variance + e)      l1_norm  x / max(sum |x|, e)
 *   rms_norm    x / sqrt(mean(x^2) + e)              l2_norm  x / max(sqrt(sum x^2), e)
 * l1_norm and l2_norm leave a row of zeros as it is. The columns say whether it takes an epsilon,
 * the default, and the product of t with its Jacobian and with the transpose of that. */
#define FFNN_NORMALIZER_TABLE(X)                                                                   \
    X(SOFTMAX,     softmax,     0, 0,     SOFTMAX_CHANGE, SOFTMAX_CHANGE)                          \
    X(LOG_SOFTMAX, log_softmax, 0, 0,     LESS_MEAN(LESS_MEAN(t, F(EXP, y)), F(EXP, y)),           \
                                          LESS_SHARE(LESS_SHARE(t, F(EXP, y)), F(EXP, y)))         \
    X(LAYER_NORM,  layer_norm,  1, 1e-5f, LAYER_NORM_CHANGE, LAYER_NORM_CHANGE)                    \
    X(RMS_NORM,    rms_norm,    1, 1e-5f, RMS_CHANGE(t, x), RMS_CHANGE(t, x))                      \
    X(L1_NORM,     l1_norm,     1, 1e-12f, NORM_CHANGE(SUM(F(ABS, x)), y, F(SIGN, x)),             \
                                           NORM_CHANGE(SUM(F(ABS, x)), F(SIGN, x), y))             \
    X(L2_NORM,     l2_norm,     1, 1e-12f, NORM_CHANGE(F(SQRT, SUM(SQUARED(x))), y, y),            \
                                           NORM_CHANGE(F(SQRT, SUM(SQUARED(x))), y, y))

#define FFNN_UNARY_CONSTANT(constant, ...) FFNN_UNARY_##constant,
#define FFNN_BINARY_CONSTANT(constant, ...) FFNN_BINARY_##constant,
#define FFNN_REDUCTION_CONSTANT(constant, ...) FFNN_REDUCE_##constant,
#define FFNN_NORMALIZER_CONSTANT(constant, ...) FFNN_##constant,
typedef enum { FFNN_UNARY_TABLE(FFNN_UNARY_CONSTANT) FFNN_UNARY_COUNT } ffnn_unary;
typedef enum { FFNN_BINARY_TABLE(FFNN_BINARY_CONSTANT) FFNN_BINARY_COUNT } ffnn_binary;
typedef enum { FFNN_REDUCTION_TABLE(FFNN_REDUCTION_CONSTANT) FFNN_REDUCTION_COUNT } ffnn_reduction;
typedef enum { FFNN_NORMALIZER_TABLE(FFNN_NORMALIZER_CONSTANT) FFNN_NORMALIZER_COUNT } ffnn_normalizer;
/* clang-format on */

static inline bool ffnn_is_comparison(ffnn_binary function)
{
    return function >= FFNN_BINARY_EQUAL && function <= FFNN_BINARY_GREATER_EQUAL;
}

static inline bool ffnn_gives_position(ffnn_reduction function)
{
    return function == FFNN_REDUCE_ARG_MAX || function == FFNN_REDUCE_ARG_MIN;
}

/* What a reduction combines its elements with. */
static inline ffnn_binary ffnn_combiner(ffnn_reduction function)
{
    return function == FFNN_REDUCE_MAX || function == FFNN_REDUCE_ARG_MAX   ? FFNN_BINARY_MAX
           : function == FFNN_REDUCE_MIN || function == FFNN_REDUCE_ARG_MIN ? FFNN_BINARY_MIN
           : function == FFNN_REDUCE_PRODUCT                                ? FFNN_BINARY_MUL
                                                                            : FFNN_BINARY_ADD;
}

/* One row of a table above. */
typedef struct {
    const char *name;
    const char *onnx;
    int parameter_count;
    float alpha, beta;
} ffnn_function_info;

extern const ffnn_function_info ffnn_unary_info[FFNN_UNARY_COUNT];
extern const ffnn_function_info ffnn_binary_info[FFNN_BINARY_COUNT];
extern const ffnn_function_info ffnn_reduction_info[FFNN_REDUCTION_COUNT];
extern const ffnn_function_info ffnn_normalizer_info[FFNN_NORMALIZER_COUNT];

#endif
