/* The types that a file declares for its values, and the three ways in which a run holds them. */
#ifndef FFNN_BASE_TYPES_H
#define FFNN_BASE_TYPES_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Numbered as in ONNX. A string is held as its code. */
typedef enum {
    FFNN_FLOAT32 = 1,
    FFNN_UINT8,
    FFNN_INT8,
    FFNN_UINT16,
    FFNN_INT16,
    FFNN_INT32,
    FFNN_INT64,
    FFNN_STRING,
    FFNN_BOOL,
    FFNN_FLOAT16,
    FFNN_FLOAT64,
    FFNN_UINT32,
    FFNN_UINT64,
    FFNN_BFLOAT16 = 16
} ffnn_element;

static inline bool ffnn_is_half(ffnn_element type)
{
    return type == FFNN_FLOAT16 || type == FFNN_BFLOAT16;
}

static inline bool ffnn_is_real(ffnn_element type)
{
    return type == FFNN_FLOAT32 || type == FFNN_FLOAT64 || ffnn_is_half(type);
}

/* Booleans too. */
static inline bool ffnn_is_integer(ffnn_element type)
{
    return !ffnn_is_real(type) && type != FFNN_STRING;
}

static inline bool ffnn_is_unsigned(ffnn_element type)
{
    return type == FFNN_UINT8 || type == FFNN_UINT16 || type == FFNN_UINT32 ||
           type == FFNN_UINT64 || type == FFNN_BOOL;
}

/* 0 for a string, and for any number that is not in the list. */
static inline size_t ffnn_element_size(int64_t type)
{
    static const uint8_t sizes[] = {
        [FFNN_FLOAT32] = 4, [FFNN_FLOAT64] = 8, [FFNN_FLOAT16] = 2, [FFNN_BFLOAT16] = 2,
        [FFNN_INT8] = 1,    [FFNN_INT16] = 2,   [FFNN_INT32] = 4,   [FFNN_INT64] = 8,
        [FFNN_UINT8] = 1,   [FFNN_UINT16] = 2,  [FFNN_UINT32] = 4,  [FFNN_UINT64] = 8,
        [FFNN_BOOL] = 1};
    return (uint64_t)type < sizeof sizes ? sizes[type] : 0;
}

typedef struct {
    double least, most;
} ffnn_range;

/* Of an integer type. A 64-bit type's `most` is rounded up, to one past its largest value. */
static inline ffnn_range ffnn_type_range(ffnn_element type)
{
    const double half = (double)((uint64_t)1 << ((8 * ffnn_element_size(type) - 1) & 63));
    if (type == FFNN_BOOL)
        return (ffnn_range){0, 1};
    return ffnn_is_unsigned(type) ? (ffnn_range){0, 2 * half - 1} : (ffnn_range){-half, half - 1};
}

/* Below this magnitude a float tells every integer from its neighbours. */
#define FFNN_FLOAT_INTEGERS 0x1p24
#define FFNN_DOUBLE_INTEGERS 0x1p53 /* likewise for a double */

/* The nearest number with `digits` binary digits. Below `least`, the spacing stays as it is. */
static inline double ffnn_round_to_digits(double x, int digits, double least, double largest)
{
    const double size = fabs(x) < least ? least : fabs(x) > largest ? largest : fabs(x);
    uint64_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    /* Adding a power of two this much larger pushes the unwanted digits out of a double. */
    bits = (bits & 0x7FF0000000000000U) + ((uint64_t)(53 - digits) << 52);
    double offset = 0;
    memcpy(&offset, &bits, sizeof offset);
    const double rounded = fabs(x) + offset - offset;
    return copysign(rounded > largest ? INFINITY : rounded, x);
}

/* The nearest number of a real type. */
static inline double ffnn_round_real(ffnn_element type, double x)
{
    return type == FFNN_FLOAT16    ? ffnn_round_to_digits(x, 11, 0x1p-14, 65504)
           : type == FFNN_BFLOAT16 ? ffnn_round_to_digits(x, 8, 0x1p-126, 0x1.FEp127)
           : type == FFNN_FLOAT32  ? (float)x
                                   : x;
}

/* An integer of any type, or NaN. Every pattern of 64 bits is a number, so the mark that a row has
 * no right value here (a missing input, a division by zero) needs a field of its own. */
typedef struct {
    int64_t bits; /* of a uint64, as they are; of a narrower type, extended */
    int64_t is_nan;
} ffnn_integer;

typedef enum { FFNN_AS_FLOAT, FFNN_AS_DOUBLE, FFNN_AS_INTEGER, FFNN_HOLDING_COUNT } ffnn_holding;

/* The room that one element takes, in floats. */
static inline size_t ffnn_floats_in(ffnn_holding holding)
{
    return (size_t)1 << holding;
}

#endif
