#include "util/escape.h"

#include <inttypes.h>
#include <stdio.h>

#include "encodings/utf8.h"

enum { EXCERPT_BYTES = 60 };

bool is_utf8(span text)
{
    return ffnn_utf8_span(text.begin, span_length(text)) == span_length(text);
}

/* Includes those that break a line or reverse the text after them. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static const char *replacement(uint32_t code, escape_style style)
{
    if (style == ESCAPE_JSON)
        return code == '"' ? "\\\"" : code == '\\' ? "\\\\" : NULL;
    if (style == ESCAPE_TERMINAL)
        return NULL;
    switch (code) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case ']':
        return "&#93;";
    case '\\': /* Graphviz expands \N and \G, and reads two as one. */
        return "\\\\";
    default:
        return NULL;
    }
}

void append_escaped(buffer *out, span text, escape_style style)
{
    while (text.begin < text.end) {
        uint32_t code = 0;
        const size_t length = ffnn_utf8_decode(text.begin, span_length(text), &code);
        if (length == 0 && style == ESCAPE_JSON)
            buffer_append_text(out, "\\ufffd");
        else if (length == 0 || (length == 1 && is_control(code) && style != ESCAPE_JSON))
            buffer_printf(out, "\\x%02x", (unsigned char)*text.begin);
        else if (is_control(code))
            buffer_printf(out, "\\u%04" PRIx32, code);
        else if (replacement(code, style))
            buffer_append_text(out, replacement(code, style));
        else
            buffer_append(out, text.begin, length);
        text.begin += larger(length, 1);
    }
}

void append_start_of(buffer *out, span text, size_t bytes)
{
    const bool is_long = span_length(text) > bytes;
    if (is_long) {
        text.end = text.begin + bytes;
        for (int i = 0; i < 3 && (*text.end & 0xc0) == 0x80; i++)
            text.end--;
    }
    append_escaped(out, text, ESCAPE_TERMINAL);
    buffer_append_text(out, is_long ? "..." : "");
}

void append_excerpt(buffer *out, span text)
{
    buffer_append_byte(out, '\'');
    append_start_of(out, text, EXCERPT_BYTES);
    buffer_append_byte(out, '\'');
}

count_text with_commas(uint64_t count)
{
    char digits[21];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    count_text result = {{0}};
    char *next = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}
