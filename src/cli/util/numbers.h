/* Numbers to and from text, exactly and in any locale. */
#ifndef FFNN_CLI_NUMBERS_H
#define FFNN_CLI_NUMBERS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { FLOAT_TEXT_SIZE = 16, DOUBLE_TEXT_SIZE = 24 };

/* Whether all of [begin, end) is a number. "nan" and "inf" are; "+1" and " 1" are not. */
bool parse_double(const char *begin, const char *end, char decimal_mark, double *value);

/* Write the shortest text that reads back as `value`, with no NUL, and return its end. */
char *print_float(char text[FLOAT_TEXT_SIZE], float value);
char *print_double(char text[DOUBLE_TEXT_SIZE], double value);

#ifdef __cplusplus
}
#endif

#endif
