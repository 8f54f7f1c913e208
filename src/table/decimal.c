/* Arrow's decimals, rounded once, so that 0.53 is the double that a CSV file's "0.53" gives. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "table/field.h"

enum { WORDS = 4, MOST_DIGITS = 77 /* in 2^255 */ };

/* 5^27 is the last power that a 64-bit word holds. */
enum { MOST_FIVES = 27 };

__extension__ typedef unsigned __int128 uint128;

/* True if it is negative. */
static bool load_magnitude(const void *bytes, size_t size, uint64_t words[WORDS])
{
    const bool is_negative = ((const int8_t *)bytes)[size - 1] < 0;
    memset(words, is_negative ? 0xFF : 0, WORDS * sizeof *words);
    memcpy(words, bytes, size);
    bool carry = true;
    for (size_t i = 0; is_negative && i < WORDS; i++) {
        words[i] = ~words[i] + carry;
        carry &= words[i] == 0;
    }
    return is_negative;
}

static bool is_zero(const uint64_t *words, size_t from)
{
    uint64_t any = 0;
    for (size_t i = from; i < WORDS; i++)
        any |= words[i];
    return !any;
}

/* Returns the remainder. */
static unsigned divide_by_ten(uint64_t words[WORDS])
{
    uint128 rest = 0;
    for (size_t i = WORDS; i-- > 0;) {
        rest = rest << 64 | words[i];
        words[i] = (uint64_t)(rest / 10);
        rest %= 10;
    }
    return (unsigned)rest;
}

/* For any width and scale. The text has no decimal point, so the locale does not matter. */
static double through_text(const uint64_t magnitude[WORDS], int32_t scale)
{
    char text[MOST_DIGITS + sizeof "e-2147483647"], *start = text + MOST_DIGITS;
    uint64_t words[WORDS];
    memcpy(words, magnitude, sizeof words);
    (void)snprintf(start, sizeof text - MOST_DIGITS, "e%d", -scale);
    do
        *--start = (char)('0' + divide_by_ten(words));
    while (!is_zero(words, 0));
    const int callers_errno = errno;
    const double number = strtod(start, NULL);
    errno = callers_errno;
    return number;
}

static double nearest(const uint64_t words[WORDS], int32_t scale)
{
    if (scale == 0 && is_zero(words, 1))
        return (double)words[0];
    if (scale < 0 || scale > MOST_FIVES || !is_zero(words, 2))
        return through_text(words, scale);
    uint64_t fives = 1;
    for (uint64_t power = 5, rest = (uint64_t)scale; rest; rest /= 2, power *= power)
        fives *= rest % 2 ? power : 1;
    /* With both sides exact, one division rounds once. */
    if (!words[1] && (words[0] | fives) >> 53 == 0)
        return (double)(int64_t)words[0] / ((double)(int64_t)fives * (double)(1 << scale));
    if (is_zero(words, 0))
        return 0;
    /* The quotient has more bits than a double, and its last says whether any was lost. */
    const int shift = words[1] ? __builtin_clzll(words[1]) : 64 + __builtin_clzll(words[0]);
    const uint128 dividend = ((uint128)words[1] << 64 | words[0]) << shift;
    return ldexp((double)(dividend / fives | (dividend % fives != 0)), -shift - scale);
}

/* False if it has a fraction, or needs more than 64 bits. It is at least 2^53. */
static bool to_whole(uint64_t words[WORDS], int32_t scale, uint64_t *whole)
{
    for (; scale > 0; scale--)
        if (divide_by_ten(words))
            return false;
    *whole = words[0];
    for (; scale < 0; scale++)
        if (__builtin_mul_overflow(*whole, 10, whole))
            return false;
    return is_zero(words, 1);
}

double ffnn_decimal_value(const void *bytes, size_t size, int32_t scale, int64_t *integer)
{
    uint64_t words[WORDS], whole = 0;
    const bool is_negative = load_magnitude(bytes, size, words);
    const double magnitude = nearest(words, scale);
    const bool is_exact =
        integer && magnitude >= FFNN_DOUBLE_INTEGERS && to_whole(words, scale, &whole);
    if (integer)
        *integer = is_exact ? (int64_t)(is_negative ? 0 - whole : whole) : 0;
    return is_negative ? -magnitude : magnitude;
}
