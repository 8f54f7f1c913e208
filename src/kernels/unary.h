/* One definition for each row of FFNN_UNARY_TABLE. Every one passes a NaN through. */
#ifndef FFNN_KERNELS_UNARY_H
#define FFNN_KERNELS_UNARY_H

#include <float.h>

#include "kernels/trigonometric.h"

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

/* With |x| = n ln(2) / 2 + r and c = r coth(r), e^2|x| is 2^n (c + r) / (c - r). That fraction and
 * tanh's own share one division. An error in r fades as tanh flattens, so one part of ln(2) does.
 */
UNARY(tanh)
{
    static const float coth[] = {1, 0.333332512f, -0.022133867f};
    const vec size = vec_min(vec_splat(10.0f), vec_abs(x)), magic = vec_splat(EXPONENT_MAGIC);
    const vec biased = vec_fma(size, vec_splat(2 * LOG2_E), magic);
    const vec r = vec_fma(biased - magic, vec_splat(-0.346573590f), size);
    const vec c = POLYNOMIAL(r * r, coth), power = (vec)((uvec)biased << 23);
    const vec half_above = vec_fma(vec_fma(power, vec_splat(0.5f), vec_splat(-0.5f)), c + r, r);
    return vec_with_sign(half_above / (half_above + (c - r)), x);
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

UNARY(tan)
{
    return shifted_sine(x, 0) / shifted_sine(x, 1);
}

UNARY(asin)
{
    const arcsine_parts parts = split_arcsine(vec_abs(x));
    const vec far = vec_fma(parts.angle, vec_splat(-2.0f), vec_splat(HALF_PI));
    return vec_with_sign(vec_select(parts.is_above_half, far, parts.angle), x);
}

UNARY(acos)
{
    const arcsine_parts parts = split_arcsine(vec_abs(x));
    const vec angle = vec_with_sign(parts.angle, x);
    const vec end = vec_select(vec_less(x, vec_zero()), vec_splat(2 * HALF_PI), vec_zero());
    return vec_select(parts.is_above_half, vec_fma(angle, vec_splat(2.0f), end), HALF_PI - angle);
}

UNARY(atan)
{
    const vec size = vec_abs(x);
    const mask is_steep = vec_less(vec_splat(1.0f), size);
    const vec angle = arctangent_unit(vec_select(is_steep, 1.0f / size, size));
    return vec_with_sign(vec_select(is_steep, HALF_PI - angle, angle), x);
}

UNARY(sinh)
{
    /* (sinh(x) / x - 1) / x^2 as a polynomial in x^2, for |x| <= 1. */
    static const float c[] = {0.166667163f, 0.00833027065f, 0.000203733405f};
    const vec size = vec_abs(x), half = half_exp(size);
    const vec near = vec_fma(x * x * POLYNOMIAL(x * x, c), size, size);
    return vec_with_sign(vec_select(vec_less(size, vec_splat(1.0f)), near, half - 0.25f / half), x);
}

UNARY(cosh)
{
    const vec half = half_exp(vec_abs(x));
    return half + 0.25f / half;
}

/* log(1 + excess), where the excess is about twice the size. A large one may have overflowed. */
INLINE vec inverse_hyperbolic(vec size, vec excess)
{
    const mask is_large = vec_less(vec_splat(0x1p30f), size);
    return unary_log1p(vec_select(is_large, size, excess), size, size) +
           vec_select(is_large, vec_splat((float)M_LN2), vec_zero());
}

UNARY(asinh)
{
    const vec size = vec_abs(x), square = x * x;
    const vec excess = size + square / (vec_sqrt(square + 1.0f) + 1.0f);
    return vec_with_sign(inverse_hyperbolic(size, excess), x);
}

UNARY(acosh)
{
    const vec above = x - 1.0f;
    const vec y = inverse_hyperbolic(x, above + vec_sqrt(above * (x + 1.0f)));
    return vec_select(vec_less(above, vec_zero()), vec_splat(NAN), y);
}

UNARY(atanh)
{
    const vec size = vec_abs(x);
    return vec_with_sign(unary_log1p((size + size) / (1.0f - size), alpha, beta) * 0.5f, x);
}

UNARY(round)
{
    return vec_round(x);
}

UNARY(quantize)
{
    return unary_clip(vec_round(x), alpha, beta);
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
