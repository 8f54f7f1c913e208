/* Text from a model or a file, made harmless where it is shown. */
#ifndef FFNN_CLI_ESCAPE_H
#define FFNN_CLI_ESCAPE_H

#include <stdint.h>

#include "util/buffer.h"

typedef enum {
    ESCAPE_TERMINAL, /* control characters and bytes that are not UTF-8 become \x1b, \u202e... */
    ESCAPE_JSON,     /* for the inside of a JSON string */
    ESCAPE_HTML      /* as on a terminal, for the inside of a DOT <label> */
} escape_style;

bool is_utf8(span text);
void append_escaped(buffer *out, span text, escape_style style);

/* The start of `text`, escaped for a terminal, between quotes. */
void append_excerpt(buffer *out, span text);
/* At most so many bytes for a terminal, and "..." if there are more. */
void append_start_of(buffer *out, span text, size_t bytes);

/* A count with commas between the thousands. */
typedef struct {
    char text[28];
} count_text;
count_text with_commas(uint64_t count);

#endif
