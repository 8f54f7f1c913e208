/* Bytes that grow. Zeroed is empty. After a failed allocation `failed` stays set and appends do
 * nothing, so a caller checks once, at the end. */
#ifndef FFNN_CLI_BUFFER_H
#define FFNN_CLI_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

/* This many initialised bytes lie before `data` and after `capacity`, for vector loads. */
enum { BUFFER_MARGIN = 64 };

typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} buffer;

typedef struct {
    const char *begin, *end;
} span;

static inline size_t span_length(span text)
{
    return (size_t)(text.end - text.begin);
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline bool is_space(char byte)
{
    return byte == ' ' || byte == '\t';
}

span span_of(const char *text);
span trim_spaces(span text);
bool starts_with(span bytes, const char *prefix);

/* Where `count` more bytes may be written, or NULL. The caller then adds to `length`. */
char *buffer_room(buffer *bytes, size_t count);
void buffer_append(buffer *bytes, const void *data, size_t count);
void buffer_append_text(buffer *bytes, const char *text);
void buffer_append_byte(buffer *bytes, char byte);
__attribute__((format(printf, 2, 3))) void buffer_printf(buffer *bytes, const char *format, ...);
/* The contents with a NUL after them; "" after a failure. */
const char *buffer_text(buffer *bytes);
span buffer_span(buffer *bytes);
void buffer_free(buffer *bytes);

#endif
