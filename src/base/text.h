/* Text handling that does not depend on the host's locale. */
#ifndef FFNN_BASE_TEXT_H
#define FFNN_BASE_TEXT_H

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

bool ffnn_is_utf8(const char *text);

/* Between these two, the calling thread reads and prints numbers in the C locale. */
ffnn_status ffnn_enter_c_locale(locale_t *callers);
void ffnn_leave_c_locale(locale_t callers);

/* strtod() in the C locale. */
ffnn_status ffnn_read_number(const char *text, double *number, const char **end);

/* As printf() would write it, to be freed. NULL if memory runs out. */
FFNN_PRINTF(1) char *ffnn_new_text(const char *format, ...);

/* Add `item` to a comma-separated list, which ends in "..." once it is full. */
void ffnn_list_append(char *list, size_t capacity, const char *quote, const char *item);

#endif
