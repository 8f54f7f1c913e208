/* exp, log and the normal distribution's tail, from which the activations are made.
 * The polynomials are weighted minimax fits over the ranges stated. */
#ifndef FFNN_KERNELS_TRANSCENDENTAL_H
#define FFNN_KERNELS_TRANSCENDENTAL_H

#include <math.h>

#include "kernels/vec.h"

#define LOG2_E 1.44269504f
#define LN2_HIGH 0.693359375f /* so few bits that a small whole multiple is exact */
#define LN2_LOW (-2.12194440e-4f)
/* Added to a number, it leaves the exponent of 2^round(number) in the sum's last bits. */
#define EXPONENT_MAGIC (0x1.8p23f + 127)

/* c[0] + c[1] x + c[2] x^2 ... */
#define POLYNOMIAL(x, c) polynomial(x, c, (int)(sizeof(c) / sizeof *(c)))
INLINE vec polynomial(vec x, const float *coefficients, int count)
{
    vec sum = vec_splat(coefficients[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    return sum;
}

/* e^r - 1 for |r| <= ln(2) / 2. */
INLINE vec expm1_small(vec r)
{
    static const float c[] = {0.49999997f, 0.166665435f, 0.0416672006f, 0.00836654101f,
                              0.0013882526f};
    return vec_fma(POLYNOMIAL(r, c), r * r, r);
}

/* e^x is power * (1 + fraction), where power is 2^(n + exponent_offset). */
typedef struct {
    vec power, fraction;
} exp_parts;

/* For an x whose power is in [2^-127, 2^127]; 2^-127 comes out as 0. */
INLINE exp_parts split_exp(vec x, float exponent_offset)
{
    const vec magic = vec_splat(EXPONENT_MAGIC + exponent_offset);
    const vec biased = vec_fma(x, vec_splat(LOG2_E), magic);
    const vec n = biased - magic;
    const vec r = vec_fma(n, vec_splat(-LN2_LOW), vec_fma(n, vec_splat(-LN2_HIGH), x));
    return (exp_parts){(vec)((uvec)biased << 23), expm1_small(r)};
}

/* e^x for x <= 88. */
INLINE vec exp_bounded(vec x)
{
    const exp_parts e = split_exp(vec_max(vec_splat(-88.0f), x), 0);
    return vec_fma(e.power, e.fraction, e.power);
}

/* e^x - 1 for x in [-88, 88]. */
INLINE vec expm1_bounded(vec x)
{
    const exp_parts e = split_exp(x, 0);
    return vec_fma(e.power, e.fraction, e.power - 1.0f);
}

INLINE vec vec_exp(vec x)
{
    /* The largest results need 2^128, so take a factor of two out. */
    const exp_parts half = split_exp(vec_min(vec_splat(89.0f), vec_max(vec_zero(), x)), -1);
    const vec large = vec_fma(half.power, half.fraction, half.power) * 2.0f;
    return vec_select(vec_less(vec_splat(88.0f), x), large,
                      exp_bounded(vec_min(vec_splat(88.0f), x)));
}

/* e^a / 2 for a >= 0, which is finite for a little longer than e^a. */
INLINE vec half_exp(vec a)
{
    const exp_parts quarter = split_exp(vec_min(vec_splat(89.5f), a), -2);
    return vec_fma(quarter.power, quarter.fraction, quarter.power) * 2.0f;
}

/* A positive normal x is mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2)). */
typedef struct {
    vec mantissa, exponent;
} log_parts;

INLINE log_parts split_log(vec x)
{
    const uvec above_root_half = (uvec)x - 0x3F3504F3U;
    return (log_parts){(vec)((above_root_half & 0x007FFFFFU) + 0x3F3504F3U),
                       __builtin_convertvector((ivec)above_root_half >> 23, vec)};
}

/* log(1 + f) for f in [-0.3, 0.5], by the series of 2 atanh(s) with s = f / (2 + f). */
INLINE vec log1p_small(vec f)
{
    static const float c[] = {2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9};
    const vec s = f / (f + 2.0f);
    const vec square = s * s;
    /* 2s is f - s f; keeping the exact f apart keeps the rounding small. */
    return vec_fma(s, vec_fma(square, POLYNOMIAL(square, c), -f), f);
}

INLINE vec vec_log(vec x)
{
    const log_parts parts = split_log(x);
    vec y = vec_fma(parts.exponent, vec_splat(LN2_LOW), log1p_small(parts.mantissa - 1.0f));
    y = vec_fma(parts.exponent, vec_splat(LN2_HIGH), y);
    y = vec_select(vec_less(x, vec_splat(INFINITY)), y, x);
    y = vec_select(vec_less(x, vec_zero()), vec_splat(NAN), y);
    return vec_select(vec_equal(x, vec_zero()), vec_splat(-INFINITY), y);
}

/* log(1 + x) for x in [0, 1]. Above a half it is log(2) + log(1 + (x - 1) / 2). */
INLINE vec log1p_unit(vec x)
{
    const mask is_small = vec_less(x, vec_splat(0.5f));
    const vec f = vec_select(is_small, x, vec_fma(x, vec_splat(0.5f), vec_splat(-0.5f)));
    return log1p_small(f) + vec_select(is_small, vec_zero(), vec_splat(0.693147181f));
}

/* The chance that a standard normal exceeds a, for a in [0, 14]; to a small absolute error.
 * The fit, of the logarithm on [0, 6.5], keeps falling beyond that. */
INLINE vec normal_tail(vec a)
{
    static const float c[] = {-0.797888994f,   -0.318258971f,    -0.0365271643f,
                              0.00511587132f,  -0.000271817116f, -5.40417204e-05f,
                              1.14418826e-05f, -6.57600935e-07f};
    return exp_bounded(a * POLYNOMIAL(a, c)) * 0.5f;
}

/* |x|^y for a finite x other than zero. The exponent is worked out in double, since its rounding
 * error becomes the result's relative error. */
INLINE vec pow_magnitude(vec x, vec y)
{
    const log_parts parts = split_log(vec_abs(x));
    dvec product[2];
    UNROLLED
    for (int i = 0; i < 2; i++) {
        const dvec m = vec_widen(parts.mantissa, i);
        const dvec s = (m - 1.0) / (m + 1.0);
        dvec series = s * s * (2.0 / 13);
        UNROLLED
        for (int odd = 11; odd > 1; odd -= 2)
            series = (series + 2.0 / odd) * s * s;
        const dvec log_x = vec_widen(parts.exponent, i) * 0.6931471805599453 + s * (series + 2.0);
        product[i] = log_x * vec_widen(y, i);
    }
    const vec high = vec_narrow(product[0], product[1]);
    const vec low = vec_narrow(product[0] - vec_widen(high, 0), product[1] - vec_widen(high, 1));
    const vec rough = vec_exp(high);
    const vec refined = vec_fma(rough, low, rough);
    return vec_select(vec_equal(refined, refined), refined, rough);
}

#endif
