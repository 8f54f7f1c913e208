/* Arrow columns made by hand, after the format's specification. Every buffer is copied to memory of
 * exactly its size, and lasts until arrow_free_all(). */
#ifndef FFNN_TESTS_ARROW_H
#define FFNN_TESTS_ARROW_H

#include "support/support.h"

typedef struct {
    struct ArrowSchema schema;
    struct ArrowArray array;
} arrow_column;

/* A list of numbers, as a length, a buffer and its size. */
#define ENTRIES(type, ...)                                                                         \
    COUNT(((type[]){__VA_ARGS__})), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})
/* A list of anything, as a count and an array. */
#define LIST(type, ...) COUNT(((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__})

/* Any type with a bitmap and one buffer; or the null type, "n". */
arrow_column *arrow_plain(const char *format, size_t length, const void *data, size_t bytes);
/* Format "u", "U" or "vu". A NULL string is a null. */
arrow_column *arrow_strings(const char *format, size_t length, const char *const *strings);
arrow_column *arrow_dictionary(arrow_column *indices, arrow_column *values);
arrow_column *arrow_runs(size_t length, arrow_column *ends, arrow_column *values);
/* `length` lists of `width` values each, in any of the formats for lists. */
arrow_column *arrow_lists(const char *format, size_t length, size_t width, arrow_column *values);
/* As long as its first column. */
arrow_column *arrow_table(size_t count, arrow_column *const *columns);

/* Each changes the column and returns it. In `pattern`, which repeats, '0' marks a null. */
arrow_column *arrow_nulls(arrow_column *column, const char *pattern);
arrow_column *arrow_slice(arrow_column *column, size_t offset, size_t length);
arrow_column *arrow_named(const char *name, arrow_column *column);

/* A copy that lasts as long as the columns do. */
void *arrow_copy(const void *data, size_t bytes);
void arrow_free_all(void);

#endif
