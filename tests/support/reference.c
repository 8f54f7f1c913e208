#include "support/reference.h"

#include <math.h>
#include <string.h>

#include "support/support.h"

static double clamp(double x, double low, double high)
{
    return isnan(x) ? x : fmin(fmax(x, low), high);
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static double log_one_plus_exp(double x)
{
    return x > 40 ? x : log1p(exp(x));
}

/* x * gate, taking the limit where an infinity meets a zero. */
static double gated(double x, double gate)
{
    return gate == 0 ? 0 : x * gate;
}

#define FUNCTIONS(X)                                                                               \
    X(identity, x)                                                                                 \
    X(relu, x < 0 ? 0 : x)                                                                         \
    X(leaky_relu, x < 0 ? a * x : x)                                                               \
    X(thresholded_relu, x <= a ? 0 : x)                                                            \
    X(elu, x < 0 ? a * expm1(x) : x)                                                               \
    X(selu, x < 0 ? b * a * expm1(x) : b * x)                                                      \
    X(celu, x < 0 ? a * expm1(x / a) : x)                                                          \
    X(gelu, gated(x, erfc(-x / sqrt(2)) / 2))                                                      \
    X(gelu_tanh, gated(x, logistic(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))))              \
    X(sigmoid, logistic(x))                                                                        \
    X(hard_sigmoid, clamp(a *x + b, 0, 1))                                                         \
    X(hard_swish, gated(x, clamp(x / 6 + 0.5, 0, 1)))                                              \
    X(silu, gated(x, logistic(a *x)))                                                              \
    X(mish, gated(x, tanh(log_one_plus_exp(x))))                                                   \
    X(softplus, log_one_plus_exp(x))                                                               \
    X(softsign, isinf(x) ? copysign(1, x) : x / (1 + fabs(x)))                                     \
    X(tanh, tanh(x))                                                                               \
    X(clip, clamp(x, a, b))                                                                        \
    X(neg, -x)                                                                                     \
    X(abs, fabs(x))                                                                                \
    X(sign, isnan(x) || x == 0 ? x : copysign(1, x))                                               \
    X(square, pow(x, 2))                                                                           \
    X(sqrt, sqrt(x))                                                                               \
    X(reciprocal, 1 / x)                                                                           \
    X(exp, exp(x))                                                                                 \
    X(log, log(x))                                                                                 \
    X(expm1, expm1(x))                                                                             \
    X(log1p, log1p(x))                                                                             \
    X(erfc, erfc(x))                                                                               \
    X(erf, erf(x))                                                                                 \
    X(sin, sin(x))                                                                                 \
    X(cos, cos(x))                                                                                 \
    X(tan, tan(x))                                                                                 \
    X(asin, asin(x))                                                                               \
    X(acos, acos(x))                                                                               \
    X(atan, atan(x))                                                                               \
    X(sinh, sinh(x))                                                                               \
    X(cosh, cosh(x))                                                                               \
    X(asinh, asinh(x))                                                                             \
    X(acosh, acosh(x))                                                                             \
    X(atanh, atanh(x))                                                                             \
    X(quantize, clamp(nearbyint(x), a, b))                                                         \
    X(floor, floor(x))                                                                             \
    X(ceil, ceil(x))                                                                               \
    X(round, nearbyint(x))                                                                         \
    X(truncate, trunc(x))

#define DEFINE(name, formula)                                                                      \
    static double exact_##name(double x, double a, double b)                                       \
    {                                                                                              \
        (void)a;                                                                                   \
        (void)b;                                                                                   \
        return formula;                                                                            \
    }
FUNCTIONS(DEFINE)

reference_function *reference_unary(const char *name)
{
#define LIST(name, formula) {#name, exact_##name},
    static const struct {
        const char *name;
        reference_function *function;
    } all[] = {FUNCTIONS(LIST)};
    for (size_t i = 0; i < COUNT(all); i++)
        if (strcmp(name, all[i].name) == 0)
            return all[i].function;
    fail_msg("no reference for %s", name);
    return exact_identity;
}

static void take_softmax(double *row, size_t width, bool as_logarithm)
{
    double top = -INFINITY, exponentials = 0;
    for (size_t j = 0; j < width; j++)
        top = fmax(top, row[j]);
    for (size_t j = 0; j < width; j++)
        exponentials += exp(row[j] - top);
    for (size_t j = 0; j < width; j++)
        row[j] = as_logarithm ? row[j] - top - log(exponentials) : exp(row[j] - top) / exponentials;
}

static double mean_of(const double *row, size_t width)
{
    double mean = 0;
    for (size_t j = 0; j < width; j++)
        mean += row[j] / (double)width;
    return mean;
}

bool reference_normalize(const char *name, double *row, size_t width, double epsilon)
{
    if (strcmp(name, "softmax") == 0 || strcmp(name, "log_softmax") == 0) {
        take_softmax(row, width, name[0] == 'l');
        return true;
    }
    const bool is_centred = strcmp(name, "layer_norm") == 0;
    const double centre = is_centred ? mean_of(row, width) : 0;
    double sizes = 0, squares = 0, divisor = 0;
    for (size_t j = 0; j < width; j++) {
        sizes += fabs(row[j]);
        squares += (row[j] - centre) * (row[j] - centre);
    }
    if (is_centred || strcmp(name, "rms_norm") == 0)
        divisor = sqrt(squares / (double)width + epsilon);
    else if (strcmp(name, "l1_norm") == 0)
        divisor = sizes == 0 ? 1 : clamp(sizes, epsilon, INFINITY);
    else if (strcmp(name, "l2_norm") == 0)
        divisor = squares == 0 ? 1 : clamp(sqrt(squares), epsilon, INFINITY);
    else
        return false;
    for (size_t j = 0; j < width; j++)
        row[j] = (row[j] - centre) / divisor;
    return true;
}
