#include "util/numbers.h"

#include <charconv>

#include <fast_float/fast_float.h>

bool parse_double(const char *begin, const char *end, char decimal_mark, double *value)
{
    const fast_float::parse_options options(fast_float::chars_format::general, decimal_mark);
    const auto result = fast_float::from_chars_advanced(begin, end, *value, options);
    // Out of range still sets the value, to zero or infinity.
    return result.ec != std::errc::invalid_argument && result.ptr == end;
}

char *print_float(char text[FLOAT_TEXT_SIZE], float value)
{
    return std::to_chars(text, text + FLOAT_TEXT_SIZE, value).ptr;
}

char *print_double(char text[DOUBLE_TEXT_SIZE], double value)
{
    return std::to_chars(text, text + DOUBLE_TEXT_SIZE, value).ptr;
}
