/* Integer arithmetic as ONNX defines it: results wrap around in their type, and division rounds
 * toward zero. Where there is no right result, it is NaN. Folding and the kernels share this. */
#ifndef FFNN_BASE_INTEGERS_H
#define FFNN_BASE_INTEGERS_H

#include "base/functions.h"
#include "base/types.h"

#define FFNN_INTEGER_NAN ((ffnn_integer){0, 1})

static inline int64_t ffnn_wrap(ffnn_element type, uint64_t bits)
{
    if (type == FFNN_INT64 || type == FFNN_BOOL)
        return type == FFNN_BOOL ? bits != 0 : (int64_t)bits;
    const size_t spare = (64 - 8 * ffnn_element_size(type)) & 63;
    return ffnn_is_unsigned(type) ? (int64_t)(bits << spare >> spare)
                                  : (int64_t)(bits << spare) >> spare;
}

/* Toward zero. `range` is the type's. */
static inline ffnn_integer ffnn_integer_from_real(double x, ffnn_range range)
{
    /* Past 2^53, adding or taking 1 changes nothing, and the bound itself is then the right one. */
    if (!((x > range.least - 1 || x == range.least) && x < range.most + 1))
        return FFNN_INTEGER_NAN;
    return (ffnn_integer){x < 0x1p63 ? (int64_t)x : (int64_t)(uint64_t)x, 0};
}

static inline double ffnn_integer_to_double(ffnn_element type, ffnn_integer x)
{
    return x.is_nan ? NAN : type == FFNN_UINT64 ? (double)(uint64_t)x.bits : (double)x.bits;
}

/* Rounded once, which going through a double would not be. */
static inline float ffnn_integer_to_float(ffnn_element type, ffnn_integer x)
{
    return x.is_nan ? NAN : type == FFNN_UINT64 ? (float)(uint64_t)x.bits : (float)x.bits;
}

/* Exact up to 2^24, and beyond every such integer otherwise: enough for an index into a table, or
 * for a comparison with a small integer. */
static inline float ffnn_integer_saturated(ffnn_element type, ffnn_integer x)
{
    const int64_t limit = (int64_t)FFNN_FLOAT_INTEGERS;
    const bool is_above = x.bits > limit || (type == FFNN_UINT64 && x.bits < 0);
    const int64_t small = is_above ? 2 * limit : x.bits < -limit ? -2 * limit : x.bits;
    return x.is_nan ? NAN : (float)small;
}

static inline bool ffnn_integer_is_less(ffnn_element type, int64_t a, int64_t b)
{
    return type == FFNN_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

static inline bool ffnn_unary_keeps_integers(ffnn_unary function)
{
    return function == FFNN_UNARY_IDENTITY || function == FFNN_UNARY_RELU ||
           function == FFNN_UNARY_NEG || function == FFNN_UNARY_ABS ||
           function == FFNN_UNARY_SIGN || function == FFNN_UNARY_SQUARE;
}

/* For a function that keeps integers. */
static inline ffnn_integer ffnn_integer_unary(ffnn_unary function, ffnn_element type,
                                              ffnn_integer x)
{
    const bool is_negative = ffnn_integer_is_less(type, x.bits, 0);
    uint64_t y = (uint64_t)x.bits;
    if (function == FFNN_UNARY_NEG || (function == FFNN_UNARY_ABS && is_negative))
        y = 0 - y;
    else if (function == FFNN_UNARY_RELU && is_negative)
        y = 0;
    else if (function == FFNN_UNARY_SIGN)
        y = is_negative ? UINT64_MAX : y != 0;
    else if (function == FFNN_UNARY_SQUARE)
        y *= y;
    return (ffnn_integer){ffnn_wrap(type, y), x.is_nan};
}

/* DIV, MOD or FMOD, by anything but 0. */
static inline uint64_t ffnn_integer_divide(ffnn_binary function, ffnn_element type, int64_t a,
                                           int64_t b)
{
    if (type == FFNN_UINT64)
        return function == FFNN_BINARY_DIV ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b;
    if (b == -1) /* the least int64 would trap */
        return function == FFNN_BINARY_DIV ? 0 - (uint64_t)a : 0;
    if (function == FFNN_BINARY_DIV)
        return (uint64_t)(a / b);
    /* Without a branch, as the signs of hashed ids are random. */
    const int64_t rest = a % b;
    const bool takes_divisors_sign = (function == FFNN_BINARY_MOD) & (rest != 0) & ((rest ^ b) < 0);
    return (uint64_t)(rest + (b & -(int64_t)takes_divisors_sign));
}

/* Of anything but 0 to a negative power. */
static inline uint64_t ffnn_integer_power(ffnn_element type, int64_t a, int64_t b)
{
    if (ffnn_integer_is_less(type, b, 0) && a != 1 && a != -1)
        return 0;
    uint64_t result = 1, square = (uint64_t)a;
    for (uint64_t rest = (uint64_t)b; rest; rest >>= 1, square *= square)
        result *= rest & 1 ? square : 1;
    return result;
}

/* `type` is the operands'. A NaN in either gives NaN, in a comparison too. */
static inline __attribute__((always_inline)) ffnn_integer
ffnn_integer_binary(ffnn_binary function, ffnn_element type, ffnn_integer left, ffnn_integer right)
{
    const int64_t a = left.bits, b = right.bits;
    uint64_t y = 0;
    switch (function) {
    case FFNN_BINARY_ADD:
        y = (uint64_t)a + (uint64_t)b;
        break;
    case FFNN_BINARY_SUB:
        y = (uint64_t)a - (uint64_t)b;
        break;
    case FFNN_BINARY_MUL:
    case FFNN_BINARY_MUL_OR_ZERO:
        y = (uint64_t)a * (uint64_t)b;
        break;
    case FFNN_BINARY_DIV:
    case FFNN_BINARY_MOD:
    case FFNN_BINARY_FMOD:
        if (b == 0)
            return FFNN_INTEGER_NAN;
        y = ffnn_integer_divide(function, type, a, b);
        break;
    case FFNN_BINARY_POW:
        if (a == 0 && ffnn_integer_is_less(type, b, 0))
            return FFNN_INTEGER_NAN;
        y = ffnn_integer_power(type, a, b);
        break;
    case FFNN_BINARY_MIN:
    case FFNN_BINARY_MAX:
        y = (uint64_t)(ffnn_integer_is_less(type, a, b) == (function == FFNN_BINARY_MIN) ? a : b);
        break;
    case FFNN_BINARY_PRELU:
        y = (uint64_t)a * (ffnn_integer_is_less(type, a, 0) ? (uint64_t)b : 1);
        break;
    case FFNN_BINARY_EQUAL:
        y = a == b;
        break;
    case FFNN_BINARY_LESS:
    case FFNN_BINARY_GREATER_EQUAL:
        y = ffnn_integer_is_less(type, a, b) == (function == FFNN_BINARY_LESS);
        break;
    case FFNN_BINARY_GREATER:
    case FFNN_BINARY_LESS_EQUAL:
        y = ffnn_integer_is_less(type, b, a) == (function == FFNN_BINARY_GREATER);
        break;
    case FFNN_BINARY_FILL_NAN:
    case FFNN_BINARY_COUNT:
        return left.is_nan ? right : left;
    }
    return (ffnn_integer){ffnn_wrap(type, y), left.is_nan | right.is_nan};
}

#endif
