/* One definition for each row of FFNN_UNARY_TABLE. Every one passes a NaN through. */
#ifndef FFNN_KERNELS_UNARY_H
#define FFNN_KERNELS_UNARY_H

#include <float.h>

#include "kernels/transcendental.h"

#define UNARY(name)                                                                                \
    INLINE vec unary_##name(vec x, __attribute__((unused)) vec alpha,                              \
                            __attribute__((unused)) vec beta)

UNARY(identity)
{
    return x;
}

UNARY(relu)
{
    return vec_max(vec_zero(), x);
}

UNARY(leaky_relu)
{
    return vec_select(vec_less(x, vec_zero()), x * alpha, x);
}

UNARY(thresholded_relu)
{
    return vec_select(vec_less_equal(x, alpha), vec_zero(), x);
}

/* If the bounds cross, the upper one wins. */
UNARY(clip)
{
    return vec_min(beta, vec_max(alpha, x));
}

/* x where it is positive, else alpha (e^exponent - 1). */
INLINE vec exponential_unit(vec x, vec exponent, vec alpha)
{
    const vec below = expm1_bounded(unary_clip(exponent, vec_splat(-88.0f), vec_splat(88.0f)));
    return vec_select(vec_less(x, vec_zero()), alpha * below, x);
}

UNARY(elu)
{
    return exponential_unit(x, x, alpha);
}

UNARY(selu)
{
    return exponential_unit(x, x, alpha) * beta;
}

UNARY(celu)
{
    return exponential_unit(x, x / alpha, alpha);
}

/* numerator * sigmoid(x), with no exponential that can overflow. */
INLINE vec times_sigmoid(vec numerator, vec x)
{
    const vec e = exp_bounded(-vec_abs(x));
    return vec_select(vec_less(x, vec_zero()), numerator * e, numerator) / (e + 1.0f);
}

UNARY(sigmoid)
{
    return times_sigmoid(vec_splat(1.0f), x);
}

/* In x * gate(x), this makes -infinity give the limit, zero, and not NaN. */
INLINE vec finite_below(vec x)
{
    return vec_max(vec_splat(-FLT_MAX), x);
}

UNARY(silu)
{
    return times_sigmoid(finite_below(x), x * alpha);
}

UNARY(gelu)
{
    const vec size = vec_min(vec_splat(14.0f), vec_abs(x));
    return vec_fma(-size, normal_tail(size), vec_max(vec_zero(), x));
}

/* (1 + tanh(u)) / 2 is sigmoid(2u). */
UNARY(gelu_tanh)
{
    static const float c[] = {1.59576912f, 1.59576912f * 0.044715f};
    return times_sigmoid(finite_below(x), x * POLYNOMIAL(x * x, c));
}

UNARY(hard_sigmoid)
{
    return unary_clip(vec_fma(x, alpha, beta), vec_zero(), vec_splat(1.0f));
}

UNARY(hard_swish)
{
    return finite_below(x) * unary_clip((x + 3.0f) * (1.0f / 6), vec_zero(), vec_splat(1.0f));
}

/* tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2). */
UNARY(mish)
{
    const vec e = exp_bounded(vec_min(vec_splat(20.0f), x));
    const vec n = e * (e + 2.0f);
    return finite_below(x) * (n / (n + 2.0f));
}

UNARY(softplus)
{
    return vec_max(vec_zero(), x) + log1p_unit(exp_bounded(-vec_abs(x)));
}

UNARY(softsign)
{
    const vec bounded = unary_clip(x, vec_splat(-0x1p30f), vec_splat(0x1p30f));
    return bounded / (vec_abs(bounded) + 1.0f);
}

UNARY(tanh)
{
    const vec size = vec_min(vec_splat(10.0f), vec_abs(x));
    const vec e = expm1_bounded(size + size);
    return vec_with_sign(e / (e + 2.0f), x);
}

UNARY(neg)
{
    return -x;
}

UNARY(abs)
{
    return vec_abs(x);
}

UNARY(sign)
{
    return vec_select(vec_less(vec_zero(), vec_abs(x)), vec_with_sign(vec_splat(1.0f), x), x);
}

UNARY(square)
{
    return x * x;
}

UNARY(sqrt)
{
    return vec_sqrt(x);
}

UNARY(reciprocal)
{
    return 1.0f / x;
}

UNARY(exp)
{
    return vec_exp(x);
}

UNARY(log)
{
    return vec_log(x);
}

UNARY(expm1)
{
    /* Far from zero, taking 1 away loses nothing. */
    const mask is_near = vec_less(vec_abs(x), vec_splat(1.0f));
    const vec near = expm1_bounded(vec_select(is_near, x, vec_zero()));
    return vec_select(is_near, vec_with_sign(vec_abs(near), x), vec_exp(x) - 1.0f);
}

/* What rounding took from 1 + x comes back through the logarithm's slope there. */
UNARY(log1p)
{
    const vec sum = x + 1.0f, rough = vec_log(sum);
    const vec corrected = rough + (x - (sum - 1.0f)) / sum;
    return vec_select(vec_equal(corrected, corrected), vec_with_sign(vec_abs(corrected), x), rough);
}

/* Its tail needs a small relative error, which erf's fit does not have. Exporters write it only in
 * GELU, which the plan fuses. */
UNARY(erfc)
{
    for (size_t i = 0; i < VEC_LANES; i++)
        x[i] = (float)erfc((double)x[i]);
    return x;
}

UNARY(erf)
{
    /* erf(x) / x as a polynomial in x^2, for |x| <= 1. */
    static const float c[] = {1.12837911f,    -0.37612626f,     0.112835854f,   -0.026853811f,
                              0.00518832635f, -0.000801017974f, 7.85381126e-05f};
    const vec size = vec_min(vec_splat(9.0f), vec_abs(x));
    const vec near = size * POLYNOMIAL(size * size, c);
    const vec far = vec_fma(normal_tail(size * 1.41421356f), vec_splat(-2.0f), vec_splat(1.0f));
    return vec_with_sign(vec_select(vec_less(vec_splat(1.0f), size), far, near), x);
}

UNARY(sin)
{
    return shifted_sine(x, 0);
}

UNARY(cos)
{
    return shifted_sine(x, 1);
}

UNARY(round)
{
    return vec_round(x);
}

UNARY(floor)
{
    const vec nearest = vec_round(x);
    return vec_select(vec_less(x, nearest), nearest - 1.0f, nearest);
}

UNARY(ceil)
{
    return -unary_floor(-x, alpha, beta);
}

UNARY(truncate)
{
    return vec_with_sign(unary_floor(vec_abs(x), alpha, beta), x);
}

#endif
