#include "input/cell.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "input/csv_split.h"
#include "util/numbers.h"

span cell_text(span field)
{
    return trim_spaces(csv_unquote(field, NULL));
}

bool is_one_of(span text, const char *const *words)
{
    const size_t length = span_length(text);
    for (; *words; words++)
        if (strlen(*words) == length && strncasecmp(text.begin, *words, length) == 0)
            return true;
    return false;
}

/* Whether a number's one mark could as well stand between thousands. */
static bool could_be_thousands(span number)
{
    number.begin += *number.begin == '-';
    const size_t length = span_length(number);
    if (length < 5 || length > 7 || *number.begin == '0')
        return false;
    for (size_t i = 0; i < length; i++)
        if (!isdigit((unsigned char)number.begin[i]) != (i == length - 4))
            return false;
    return number.end[-4] == '.' || number.end[-4] == ',';
}

static cell_kind parse_number(span text, char decimal_mark, double *value)
{
    const bool is_unknown = decimal_mark == DECIMAL_UNKNOWN;
    if (is_unknown)
        decimal_mark = memchr(text.begin, ',', span_length(text)) ? ',' : '.';
    if (!parse_double(text.begin, text.end, decimal_mark, value))
        return CELL_TEXT;
    if (isnan(*value))
        return text.end[-1] == ')' ? CELL_TEXT : CELL_MISSING; /* C's nan(anything) */
    return is_unknown && could_be_thousands(text) ? CELL_AMBIGUOUS : CELL_NUMBER;
}

cell_kind cell_parse(span field, char decimal_mark, double *value)
{
    static const char *const missing[] = {"",     "NA",   "N/A", "#N/A", "<NA>",
                                          "NULL", "None", "\\N", NULL};
    static const char *const truth[] = {"TRUE", "FALSE", NULL};

    cell_kind kind = parse_number(field, decimal_mark, value);
    if (kind != CELL_TEXT)
        return kind;
    const span text = cell_text(field);
    const bool has_plus = span_length(text) > 1 && text.begin[0] == '+' && text.begin[1] != '-';
    kind = parse_number((span){text.begin + has_plus, text.end}, decimal_mark, value);
    if (kind != CELL_TEXT)
        return kind;
    if (is_one_of(text, truth)) {
        *value = tolower((unsigned char)*text.begin) == 't';
        return CELL_NUMBER;
    }
    *value = NAN;
    return is_one_of(text, missing) ? CELL_MISSING : CELL_TEXT;
}

/* ---- Integers ---- */

/* Saturates, as no cell has that many digits. */
static int64_t parse_exponent(span text)
{
    int64_t exponent = 0;
    const bool is_negative = memchr(text.begin, '-', span_length(text)) != NULL;
    for (; text.begin < text.end && exponent < INT32_MAX; text.begin++)
        if (isdigit((unsigned char)*text.begin))
            exponent = 10 * exponent + (*text.begin - '0');
    return is_negative ? -exponent : exponent;
}

integer_kind cell_parse_integer(span field, wide_integer *value)
{
    const span text = cell_text(field);
    const bool is_negative = *text.begin == '-';
    *value = tolower((unsigned char)*text.begin) == 't';
    if (isalpha((unsigned char)*text.begin))
        return INTEGER_EXACT;

    span digits = {text.begin + (is_negative || *text.begin == '+'), NULL};
    const char *mark = digits.begin;
    while (mark < text.end && isdigit((unsigned char)*mark))
        mark++;
    for (digits.end = mark; digits.end < text.end && (*digits.end | 0x20) != 'e';)
        digits.end++;
    int64_t whole_digits = mark - digits.begin + parse_exponent((span){digits.end, text.end});

    const wide_integer most = is_negative ? -(wide_integer)INT64_MIN : UINT64_MAX;
    for (const char *next = digits.begin; next < digits.end && *value <= most; next++) {
        if (next == mark)
            continue;
        if (whole_digits-- > 0)
            *value = 10 * *value + (*next - '0');
        else if (*next != '0')
            return INTEGER_FRACTION;
    }
    for (; whole_digits > 0 && *value > 0 && *value <= most; whole_digits--)
        *value *= 10;
    const bool fits = *value <= most;
    *value = is_negative ? -*value : *value;
    return fits ? INTEGER_EXACT : INTEGER_TOO_LARGE;
}

/* ---- Text ---- */

static int32_t find_category(const ffnn_model *model, size_t column, span text)
{
    return ffnn_model_category_code(model, column, text.begin, span_length(text));
}

/* In these spellings only, as "Na" or "none" may well be a new category. */
static bool marks_missing_text(span text)
{
    static const char *const markers[] = {"",    "NA",  "N/A",  "n/a",  "#N/A", "<NA>",
                                          "NaN", "nan", "NULL", "null", "None", "\\N"};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++)
        if (span_length(text) == strlen(markers[i]) && starts_with(text, markers[i]))
            return true;
    return false;
}

/* Spaces outside quotes are padding, unless a category has them. */
double cell_code(const ffnn_model *model, size_t column, span field, buffer *scratch, span *text)
{
    const bool is_plain = *field.begin != '"' && !is_space(*field.begin);
    *text = is_plain ? field : csv_unquote(field, scratch);
    int32_t code = find_category(model, column, *text);
    if (code == FFNN_CODE_UNKNOWN && text->begin == field.begin) {
        *text = trim_spaces(field);
        if (span_length(*text) != span_length(field))
            code = find_category(model, column, *text);
    }
    return code == FFNN_CODE_UNKNOWN && marks_missing_text(*text) ? (double)NAN : code;
}

bool cell_is_category(const ffnn_model *model, size_t column, span field)
{
    buffer scratch = {0};
    span text;
    const bool is_known = cell_code(model, column, field, &scratch, &text) >= 0;
    buffer_free(&scratch);
    return is_known;
}
