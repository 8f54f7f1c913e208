#include "input/csv_split.h"

#include <stdlib.h>

#include "util/bytes16.h"

enum { BLOCK = 64 };

status csv_record_reserve(csv_record *record, size_t capacity)
{
    if (record->ends && capacity <= record->capacity)
        return STATUS_OK;
    free(record->ends);
    record->capacity = capacity;
    /* A block's separators are stored without a check on each. */
    record->ends = calloc(capacity + BLOCK + 1, sizeof *record->ends);
    return record->ends ? STATUS_OK : FAIL_MEMORY();
}

void csv_record_free(csv_record *record)
{
    free(record->ends);
    *record = (csv_record){0};
}

static bytes16 find_stops(bytes16 bytes)
{
    return bytes16_equal(bytes, '\n') | bytes16_equal(bytes, '\r') | bytes16_equal(bytes, '"');
}

static bool opens_field(const char *begin, const char *quote, char separator)
{
    while (quote > begin && quote[-1] == ' ' && separator != ' ')
        quote--;
    return quote == begin || quote[-1] == separator || is_line_end(quote[-1]);
}

/* The quote that closes the one at `open`, or NULL. */
static const char *closing_quote(const char *open, const char *end)
{
    for (const char *next = open + 1;; next += 2) {
        next = memchr(next, '"', (size_t)(end - next));
        if (!next || next + 1 == end || next[1] != '"')
            return next;
    }
}

/* If the field that opens at `open` is short and plain, as a number is, and the next one is quoted
 * too: that one's opening quote. Else NULL. This speeds up files that quote everything. */
static const char *next_quoted_field(const char *open, const char *end, char separator)
{
    const uint32_t stops = bytes16_bits(find_stops(bytes16_load(open + 1)));
    const char *close = open + 1 + __builtin_ctz(stops | 1U << 16);
    return close + 2 < end && close[0] == '"' && close[1] == separator && close[2] == '"'
               ? close + 2
               : NULL;
}

static bool ends_field(const char *close, char separator)
{
    const char *after = close + 1;
    while (*after == ' ' && separator != ' ')
        after++;
    return *after == separator || is_line_end(*after);
}

static bool closes_on_its_line(const char *open, char separator)
{
    for (const char *next = open + 1; !is_line_end(*next); next++)
        if (*next == '"' && *++next != '"')
            return ends_field(next - 1, separator);
    return false;
}

/* Where scanning goes on after the field that opens at `quote`. */
static const char *pass_quote(span text, const char *quote, char separator, csv_record *record)
{
    const char *close = closing_quote(quote, text.end);
    if (!close) {
        record->has_stray_quote = true;
        return text.end;
    }
    size_t breaks = 0;
    for (const char *byte = quote; byte < close; byte++)
        breaks += *byte == '\n' || (*byte == '\r' && byte[1] != '\n');
    record->line_count += breaks;
    record->has_stray_quote |= breaks > 0 && !ends_field(close, separator);
    return close + 1;
}

/* Append the offset of each set bit. Eight at a time, so that the loop is well predicted. */
static size_t store_offsets(uint32_t *offsets, uint32_t base, uint64_t bits)
{
    size_t count = 0;
    do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            offsets[count] = base + (uint32_t)__builtin_ctzll(bits | 1ULL << 63);
            count += bits != 0;
            bits &= bits - 1;
        }
    } while (bits);
    return count;
}

void csv_split(span *text, csv_dialect dialect, csv_record *record)
{
    const char separator = dialect.separator;
    const char *next = text->begin;
    size_t count = 0;
    record->line_count = 1;
    record->has_stray_quote = false;
    while (next < text->end) {
        uint64_t separators = 0;
        uint64_t stops = 0;
#pragma GCC unroll 4
        for (int i = 0; i < BLOCK; i += 16) {
            const bytes16 bytes = bytes16_load(next + i);
            separators |= (uint64_t)bytes16_bits(bytes16_equal(bytes, separator)) << i;
            stops |= (uint64_t)bytes16_bits(find_stops(bytes)) << i;
        }
        const uint64_t before_stop = (stops - 1) & ~stops;
        count += store_offsets(record->ends + smaller(count, record->capacity),
                               (uint32_t)(next - text->begin), separators & before_stop);
        if (!stops) {
            next += BLOCK;
            continue;
        }
        next += __builtin_ctzll(stops);
        if (*next != '"')
            break;
        if (!opens_field(text->begin, next, separator) ||
            (dialect.is_single_line && !closes_on_its_line(next, separator))) {
            next++;
            continue;
        }
        for (const char *open;
             !dialect.is_single_line && (open = next_quoted_field(next, text->end, separator));
             next = open)
            record->ends[smaller(count++, record->capacity)] = (uint32_t)(open - 1 - text->begin);
        next = pass_quote(*text, next, separator, record);
    }
    record->text = (span){text->begin, next};
    record->ends[smaller(count, record->capacity)] = (uint32_t)span_length(record->text);
    record->field_count = count + 1;

    /* CRLF written to a text file on Windows gains a CR. */
    if (text->end - next > 2 && memcmp(next, "\r\r\n", 3) == 0)
        next++;
    if (next < text->end && *next == '\r' && next[1] == '\n')
        next++;
    text->begin = next < text->end ? next + 1 : text->end;
}

size_t csv_whole_records(span text, csv_dialect dialect)
{
    const char separator = dialect.separator;
    /* A closing CR may be half of a CRLF. */
    if (text.begin < text.end && text.end[-1] == '\r')
        text.end--;
    const char *whole = text.begin;
    for (const char *next = text.begin; next;) {
        const char *quote =
            dialect.is_single_line ? NULL : memchr(next, '"', (size_t)(text.end - next));
        const char *last = quote ? quote : text.end;
        while (last > next && !is_line_end(last[-1]))
            last--;
        if (last > next)
            whole = last;
        if (quote && opens_field(text.begin, quote, separator)) {
            for (const char *open; (open = next_quoted_field(quote, text.end, separator));)
                quote = open;
            quote = closing_quote(quote, text.end);
        }
        next = quote ? quote + 1 : NULL;
    }
    return (size_t)(whole - text.begin);
}

bool csv_is_blank(span text, char separator)
{
    for (const char *byte = text.begin; byte < text.end; byte++)
        if (!is_space(*byte) && !is_line_end(*byte) && *byte != separator)
            return false;
    return true;
}

span csv_unquote(span field, buffer *scratch)
{
    span inside = trim_spaces(field);
    if (span_length(inside) < 2 || *inside.begin != '"' ||
        closing_quote(inside.begin, inside.end) != inside.end - 1)
        return field;
    inside = (span){inside.begin + 1, inside.end - 1};
    if (!scratch || !memchr(inside.begin, '"', span_length(inside)))
        return inside;
    scratch->length = 0;
    for (const char *byte = inside.begin; byte < inside.end; byte += *byte == '"' ? 2 : 1)
        buffer_append_byte(scratch, *byte);
    return buffer_span(scratch);
}

status csv_add_names(const csv_record *record, names *list)
{
    buffer scratch = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < smaller(record->field_count, record->capacity); i++) {
        const span name = csv_unquote(trim_spaces(csv_field(record, i)), &scratch);
        result = scratch.failed ? FAIL_MEMORY() : names_add(list, name);
    }
    buffer_free(&scratch);
    return result;
}

status csv_parse_list(const char *text, names *list)
{
    buffer lines = {0};
    csv_record record = {0};
    buffer_printf(&lines, "%s\n", text);
    span rest = buffer_span(&lines);
    status result = lines.failed ? FAIL_MEMORY() : csv_record_reserve(&record, lines.length);
    while (!result && rest.begin < rest.end) {
        csv_split(&rest, (csv_dialect){.separator = ','}, &record);
        if (record.has_stray_quote)
            result = FAIL(STATUS_USAGE, "a quote does not close in the list %s", text);
        else if (span_length(record.text) > 0)
            result = csv_add_names(&record, list);
    }
    csv_record_free(&record);
    buffer_free(&lines);
    return result;
}
