/* The sine and the inverse functions, from which the trigonometric functions are made.
 * The polynomials are weighted minimax fits over the ranges stated. */
#ifndef FFNN_KERNELS_TRIGONOMETRIC_H
#define FFNN_KERNELS_TRIGONOMETRIC_H

#include "kernels/transcendental.h"

#define HALF_PI 1.57079633f

/* Up to these, the count of half turns times each leading part of pi is exact. */
#define LARGEST_ANGLE_IN_FLOAT 6000.0f
#define LARGEST_ANGLE_IN_DOUBLE 1e6f

/* Added to a small number, this rounds it to a whole one, which is then the sum's last bits. */
#define ROUNDING_MAGIC 0x1.8p23f

/* sin(r + n pi) for |r| <= pi / 2, where `biased` is n + ROUNDING_MAGIC. */
INLINE vec reduced_sine(vec r, vec biased)
{
    static const float c[] = {-0.166666597f, 0.00833306927f, -0.000198097769f, 2.60609568e-06f};
    const vec square = r * r;
    const vec sine = vec_fma(square * POLYNOMIAL(square, c), r, r);
    /* Rounding can pass 1, and make a NaN of an arcsine or of sqrt(1 - sine^2). */
    const vec bounded = vec_min(vec_splat(1.0f), vec_max(vec_splat(-1.0f), sine));
    return (vec)((uvec)bounded ^ ((uvec)biased << 31));
}

/* shifted_sine() for large angles, which are too rare to be worth inlining. */
static __attribute__((noinline, unused)) vec sine_of_large(vec x, int quarter_turns)
{
    const double pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33;
    dvec rest[2], turns[2];
    UNROLLED
    for (int i = 0; i < 2; i++) {
        const dvec wide = vec_widen(x, i);
        turns[i] = wide * M_1_PI + 0.5 * quarter_turns + 0x1.8p52 - 0x1.8p52;
        const dvec taken = turns[i] - 0.5 * quarter_turns;
        rest[i] = wide - taken * pi_high - taken * pi_low;
    }
    vec y =
        reduced_sine(vec_narrow(rest[0], rest[1]), vec_narrow(turns[0], turns[1]) + ROUNDING_MAGIC);
    const mask is_huge = vec_less(vec_splat(LARGEST_ANGLE_IN_DOUBLE), vec_abs(x));
    for (uint64_t huge = vec_nonzero_bits(vec_select(is_huge, x, vec_zero())); huge;
         huge &= huge - 1) {
        const int lane = __builtin_ctzll(huge);
        y[lane] = isinf(x[lane]) ? NAN : quarter_turns ? cosf(x[lane]) : sinf(x[lane]);
    }
    return y;
}

/* sin(x + quarter_turns * pi / 2), for 0 or 1. A lane's bits do not depend on the other lanes. */
INLINE vec shifted_sine(vec x, int quarter_turns)
{
    static const float pi[] = {0x1.922p1f, -0x1.2aep-17f, -0x1.deap-30f, 0x1.184698p-43f};
    const vec per_half_turn = vec_splat((float)M_1_PI), magic = vec_splat(ROUNDING_MAGIC);
    const vec biased = quarter_turns ? vec_fma(x, per_half_turn, vec_splat(0.5f)) + magic
                                     : vec_fma(x, per_half_turn, magic);
    const vec taken = quarter_turns ? biased - magic - 0.5f : biased - magic;
    vec rest = x;
    UNROLLED
    for (size_t i = 0; i < sizeof pi / sizeof *pi; i++)
        rest = vec_fma(taken, vec_splat(-pi[i]), rest);
    const vec y = reduced_sine(rest, biased);
    const mask is_large = vec_less(vec_splat(LARGEST_ANGLE_IN_FLOAT), vec_abs(x));
    if (__builtin_expect(vec_nonzero_bits(vec_select(is_large, x, vec_zero())) != 0, 0))
        return vec_select(is_large, sine_of_large(x, quarter_turns), y);
    return y;
}

/* atan(a) for a in [0, 1]. */
INLINE vec arctangent_unit(vec a)
{
    static const float c[] = {-0.333331525f,  0.199937686f,  -0.142110243f,  0.106658928f,
                              -0.0755199343f, 0.0432094261f, -0.0163665209f, 0.00292035984f};
    return vec_fma(a * a * POLYNOMIAL(a * a, c), a, a);
}

/* For a size of up to a half, its arcsine. Above that, half of its arccosine. */
typedef struct {
    vec angle;
    mask is_above_half;
} arcsine_parts;

INLINE arcsine_parts split_arcsine(vec size)
{
    static const float c[] = {0.166667521f, 0.0749530941f, 0.0454691537f, 0.0241847429f,
                              0.0421583876f};
    const mask is_above_half = vec_less(vec_splat(0.5f), size);
    const vec square = vec_select(is_above_half, (1.0f - size) * 0.5f, size * size);
    const vec sine = vec_select(is_above_half, vec_sqrt(square), size);
    return (arcsine_parts){vec_fma(square * POLYNOMIAL(square, c), sine, sine), is_above_half};
}

#endif
