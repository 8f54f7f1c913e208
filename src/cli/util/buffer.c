#include "util/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

span span_of(const char *text)
{
    return (span){text, text + strlen(text)};
}

span trim_spaces(span text)
{
    while (text.begin < text.end && is_space(*text.begin))
        text.begin++;
    while (text.begin < text.end && is_space(text.end[-1]))
        text.end--;
    return text;
}

bool starts_with(span bytes, const char *prefix)
{
    return span_length(bytes) >= strlen(prefix) && memcmp(bytes.begin, prefix, strlen(prefix)) == 0;
}

static bool grow(buffer *bytes, size_t count)
{
    if (count > SIZE_MAX / 4 - bytes->length)
        return false;
    const size_t capacity = larger(bytes->length + count, bytes->capacity * 3 / 2 + 64);
    /* Fresh zero pages cost nothing until they are used. */
    char *block = calloc(BUFFER_MARGIN + capacity + BUFFER_MARGIN, 1);
    if (!block)
        return false;
    if (bytes->data) {
        memcpy(block + BUFFER_MARGIN, bytes->data, bytes->length);
        free(bytes->data - BUFFER_MARGIN);
    }
    bytes->data = block + BUFFER_MARGIN;
    bytes->capacity = capacity;
    return true;
}

char *buffer_room(buffer *bytes, size_t count)
{
    if (!bytes->failed && (!bytes->data || count > bytes->capacity - bytes->length))
        bytes->failed = !grow(bytes, count);
    return bytes->failed ? NULL : bytes->data + bytes->length;
}

void buffer_append(buffer *bytes, const void *data, size_t count)
{
    char *room = buffer_room(bytes, count);
    if (room && count) {
        memcpy(room, data, count);
        bytes->length += count;
    }
}

void buffer_append_text(buffer *bytes, const char *text)
{
    buffer_append(bytes, text, strlen(text));
}

void buffer_append_byte(buffer *bytes, char byte)
{
    buffer_append(bytes, &byte, 1);
}

void buffer_printf(buffer *bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t count = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = buffer_room(bytes, count);
    if (!room)
        return;
    va_start(arguments, format);
    (void)vsnprintf(room, count + 1, format, arguments);
    va_end(arguments);
    bytes->length += count;
}

const char *buffer_text(buffer *bytes)
{
    char *end = buffer_room(bytes, 0);
    if (!end)
        return "";
    *end = '\0';
    return bytes->data;
}

span buffer_span(buffer *bytes)
{
    const char *text = buffer_text(bytes);
    return (span){text, text + (bytes->failed ? 0 : bytes->length)};
}

void buffer_free(buffer *bytes)
{
    if (bytes->data)
        free(bytes->data - BUFFER_MARGIN);
    *bytes = (buffer){0};
}
