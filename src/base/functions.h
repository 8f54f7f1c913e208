/* The functions that a graph can name and the kernels compute. */
#ifndef FFNN_BASE_FUNCTIONS_H
#define FFNN_BASE_FUNCTIONS_H

#include <math.h>
#include <stdbool.h>

/* Functions of one value. A new one needs a row here and definitions in kernels/unary.h and
 * base/reals.h.
 * Columns: constant, name, the ONNX operator with the same meaning (or NULL), how many
 * parameters it takes, and the defaults of those, alpha and beta. */
/* clang-format off */
#define FFNN_UNARY_TABLE(X)                                                                        \
    X(IDENTITY,         identity,         "Identity",        0, 0, 0)                              \
    X(RELU,             relu,             "Relu",            0, 0, 0)                              \
    X(LEAKY_RELU,       leaky_relu,       "LeakyRelu",       1, 0.01f, 0)                          \
    X(THRESHOLDED_RELU, thresholded_relu, "ThresholdedRelu", 1, 1, 0)                              \
    X(ELU,              elu,              "Elu",             1, 1, 0)                              \
    X(SELU,             selu,             "Selu",            2, 1.67326324f, 1.05070099f)          \
    X(CELU,             celu,             "Celu",            1, 1, 0)                              \
    X(GELU,             gelu,             NULL,              0, 0, 0)                              \
    X(GELU_TANH,        gelu_tanh,        NULL,              0, 0, 0)                              \
    X(SIGMOID,          sigmoid,          "Sigmoid",         0, 0, 0)                              \
    X(HARD_SIGMOID,     hard_sigmoid,     "HardSigmoid",     2, 0.2f, 0.5f)                        \
    X(HARD_SWISH,       hard_swish,       "HardSwish",       0, 0, 0)                              \
    X(SILU,             silu,             "Swish",           1, 1, 0)                              \
    X(MISH,             mish,             "Mish",            0, 0, 0)                              \
    X(SOFTPLUS,         softplus,         "Softplus",        0, 0, 0)                              \
    X(SOFTSIGN,         softsign,         "Softsign",        0, 0, 0)                              \
    X(TANH,             tanh,             "Tanh",            0, 0, 0)                              \
    X(CLIP,             clip,             NULL,              2, -INFINITY, INFINITY)               \
    X(NEG,              neg,              "Neg",             0, 0, 0)                              \
    X(ABS,              abs,              "Abs",             0, 0, 0)                              \
    X(SIGN,             sign,             "Sign",            0, 0, 0)                              \
    X(SQUARE,           square,           NULL,              0, 0, 0)                              \
    X(SQRT,             sqrt,             "Sqrt",            0, 0, 0)                              \
    X(RECIPROCAL,       reciprocal,       "Reciprocal",      0, 0, 0)                              \
    X(EXP,              exp,              "Exp",             0, 0, 0)                              \
    X(EXPM1,            expm1,            "Expm1",           0, 0, 0)                              \
    X(LOG,              log,              "Log",             0, 0, 0)                              \
    X(LOG1P,            log1p,            "Log1p",           0, 0, 0)                              \
    X(ERF,              erf,              "Erf",             0, 0, 0)                              \
    X(ERFC,             erfc,             "Erfc",            0, 0, 0)                              \
    X(SIN,              sin,              "Sin",             0, 0, 0)                              \
    X(COS,              cos,              "Cos",             0, 0, 0)                              \
    X(TAN,              tan,              "Tan",             0, 0, 0)                              \
    X(ASIN,             asin,             "Asin",            0, 0, 0)                              \
    X(ACOS,             acos,             "Acos",            0, 0, 0)                              \
    X(ATAN,             atan,             "Atan",            0, 0, 0)                              \
    X(SINH,             sinh,             "Sinh",            0, 0, 0)                              \
    X(COSH,             cosh,             "Cosh",            0, 0, 0)                              \
    X(ASINH,            asinh,            "Asinh",           0, 0, 0)                              \
    X(ACOSH,            acosh,            "Acosh",           0, 0, 0)                              \
    X(ATANH,            atanh,            "Atanh",           0, 0, 0)                              \
    X(FLOOR,            floor,            "Floor",           0, 0, 0)                              \
    X(CEIL,             ceil,             "Ceil",            0, 0, 0)                              \
    X(ROUND,            round,            "Round",           0, 0, 0)                              \
    X(TRUNCATE,         truncate,         NULL,              0, 0, 0)

/* Functions of two. Comparisons give 1 or 0, and 0 for a real NaN; min and max pass a NaN on.
 * A remainder has the divisor's sign under mod, and the dividend's under fmod.
 * prelu(x, slope) is x or x * slope; fill_nan(x, fill) is x, or fill where x is NaN. */
#define FFNN_BINARY_TABLE(X)                                                                       \
    X(ADD,           add,           "Add")                                                         \
    X(SUB,           sub,           "Sub")                                                         \
    X(MUL,           mul,           "Mul")                                                         \
    X(DIV,           div,           "Div")                                                         \
    X(POW,           pow,           "Pow")                                                         \
    X(MOD,           mod,           "Mod")                                                         \
    X(FMOD,          fmod,          "Mod")                                                         \
    X(MIN,           min,           "Min")                                                         \
    X(MAX,           max,           "Max")                                                         \
    X(PRELU,         prelu,         "PRelu")                                                       \
    X(EQUAL,         equal,         "Equal")                                                       \
    X(LESS,          less,          "Less")                                                        \
    X(LESS_EQUAL,    less_equal,    "LessOrEqual")                                                 \
    X(GREATER,       greater,       "Greater")                                                     \
    X(GREATER_EQUAL, greater_equal, "GreaterOrEqual")                                              \
    X(FILL_NAN,      fill_nan,      NULL)

/* A row to one number. arg_max and arg_min give the first such column, and pass a NaN on. */
#define FFNN_REDUCTION_TABLE(X)                                                                    \
    X(SUM,         sum,         "ReduceSum")                                                       \
    X(MEAN,        mean,        "ReduceMean")                                                      \
    X(MAX,         max,         "ReduceMax")                                                       \
    X(MIN,         min,         "ReduceMin")                                                       \
    X(PRODUCT,     product,     "ReduceProd")                                                      \
    X(SUM_SQUARES, sum_squares, "ReduceSumSquare")                                                 \
    X(ARG_MAX,     arg_max,     "ArgMax")                                                          \
    X(ARG_MIN,     arg_min,     "ArgMin")

/* A row to a row of the same width. With e for epsilon:
 *   layer_norm  (x - mean) / sqrt(variance + e)      l1_norm  x / max(sum |x|, e)
 *   rms_norm    x / sqrt(mean(x^2) + e)              l2_norm  x / max(sqrt(sum x^2), e)
 * l1_norm and l2_norm leave a row of zeros as it is. The last columns say whether it takes an
 * epsilon, and the default. */
#define FFNN_NORMALIZER_TABLE(X)                                                                   \
    X(SOFTMAX,     softmax,     0, 0)                                                              \
    X(LOG_SOFTMAX, log_softmax, 0, 0)                                                              \
    X(LAYER_NORM,  layer_norm,  1, 1e-5f)                                                          \
    X(RMS_NORM,    rms_norm,    1, 1e-5f)                                                          \
    X(L1_NORM,     l1_norm,     1, 1e-12f)                                                         \
    X(L2_NORM,     l2_norm,     1, 1e-12f)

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
