/* Text handling that does not depend on the host's locale. */
#ifndef FFNN_BASE_TEXT_H
#define FFNN_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

bool ffnn_is_utf8(const char *text);

/* strtod() in the C locale. */
ffnn_status ffnn_read_number(const char *text, double *number, const char **end);

/* As printf() would write it, to be freed. NULL if memory runs out. */
FFNN_PRINTF(1) char *ffnn_new_text(const char *format, ...);

/* Add `item` to a comma-separated list, which ends in "..." once it is full. */
void ffnn_list_append(char *list, size_t capacity, const char *quote, const char *item);

#endif
