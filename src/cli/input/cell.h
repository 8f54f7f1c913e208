/* What one CSV cell stands for. */
#ifndef FFNN_CLI_CELL_H
#define FFNN_CLI_CELL_H

#include "util/bytes16.h"
#include "util/report.h"

/* In place of '.' or ',': accept both, where the cell can mean only one thing. */
#define DECIMAL_UNKNOWN '?'

typedef enum {
    CELL_NUMBER,  /* TRUE, FALSE and infinity too */
    CELL_MISSING, /* empty, NA, NaN...; its value is NaN */
    CELL_TEXT,
    CELL_AMBIGUOUS /* 1,234 or 1.234 while the decimal mark is unknown */
} cell_kind;

/* `field` may have quotes and padding. */
cell_kind cell_parse(span field, char decimal_mark, double *value);

__extension__ typedef __int128 wide_integer;

typedef enum { INTEGER_EXACT, INTEGER_FRACTION, INTEGER_TOO_LARGE } integer_kind;

/* The exact value of a finite CELL_NUMBER, however it is spelled, if int64 or uint64 holds it. */
integer_kind cell_parse_integer(span field, wide_integer *value);

/* A field's code in a text column, FFNN_CODE_UNKNOWN, or NaN if it is missing. `text` gets what was
 * looked up, which may be in `scratch`. */
double cell_code(const ffnn_model *model, size_t column, span field, buffer *scratch, span *text);
/* Whether a field is one of a text column's categories. */
bool cell_is_category(const ffnn_model *model, size_t column, span field);

/* A field without its quotes and padding. */
span cell_text(span field);
/* In any letter case. `words` ends with NULL. */
bool is_one_of(span text, const char *const *words);

/* A shortcut to cell_parse() for cells such as -12.345, of up to 15 digits; false for any other.
 * The digits and the power of ten are exact doubles, so one division rounds correctly. It has no
 * branch on sign or length, which no predictor can guess. `field` must lie in a buffer.
 *
 * It goes before fast_float because parsing is most of a small model's job. With fast_float 3.9
 * alone, scoring 32 columns through a 32-32-1 network on Zen 5 takes 2.0 times as long for
 * integers, 2.5 for "%.4f" and 2.6 for "%.9g". On "%.17g", which it refuses, it costs 3%. */
static inline bool cell_parse_plain(span field, char decimal_mark, double *value)
{
    static const double powers[2][16] = {
        {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15},
        {-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8, -1e9, -1e10, -1e11, -1e12, -1e13,
         -1e14, -1e15}};
    /* Sixteen bytes from offset n have their last n set. */
    static const uint64_t last_bytes[4] = {0, 0, UINT64_MAX, UINT64_MAX};

    const size_t is_negative = *field.begin == '-';
    const size_t length = span_length(field) - is_negative;
    if (length > 16)
        return false;
    const bytes16 tail = bytes16_load(field.end - 16);
    const uint32_t marks = bytes16_bits(bytes16_equal(tail, decimal_mark)) >> (16 - length);
    const size_t has_mark = marks != 0;
    const size_t digit_count = length - has_mark;
    const size_t decimals = digit_count - (size_t)__builtin_ctz(marks | 1U << digit_count);

    /* Close the gap: digits before the mark come from one byte earlier. */
    const bytes16 after_mark = bytes16_load((const char *)last_bytes + decimals);
    const bytes16 joined =
        (tail & after_mark) | (bytes16_load(field.end - 16 - has_mark) & ~after_mark);
    const bytes16 digits = (joined - '0') & bytes16_load((const char *)last_bytes + digit_count);
    if (digit_count - 1 >= 15 || bytes16_bits((bytes16)(digits > 9)))
        return false;
    *value = (double)(int64_t)bytes16_decimal(digits) / powers[is_negative][decimals];
    return true;
}

/* Likewise a shortcut to cell_parse_integer(), for ids of 16 to 20 bare digits. */
static inline bool cell_parse_id(span field, double *value, wide_integer *integer)
{
    const bool is_negative = *field.begin == '-';
    const size_t length = span_length(field) - is_negative;
    if (length < 16 || length > 20)
        return false;
    const bytes16 last = bytes16_load(field.end - 16) - '0';
    const bytes16 first = bytes16_load(field.begin + is_negative) - '0';
    if (bytes16_bits((bytes16)((first > 9) | (last > 9))))
        return false;
    uint64_t magnitude = 0;
    for (size_t i = 0; i < length - 16; i++)
        magnitude = 10 * magnitude + first[i];
    if (__builtin_mul_overflow(magnitude, UINT64_C(10000000000000000), &magnitude) ||
        __builtin_add_overflow(magnitude, bytes16_decimal(last), &magnitude) ||
        (is_negative && magnitude > (uint64_t)INT64_MAX + 1))
        return false;
    *integer = is_negative ? -(wide_integer)magnitude : magnitude;
    *value = is_negative ? -(double)magnitude : (double)magnitude;
    return true;
}

#endif
