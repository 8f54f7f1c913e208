/* Making and viewing arrays of Arrow's C data interface. */
#ifndef FFNN_CLI_ARROW_H
#define FFNN_CLI_ARROW_H

#include <stdint.h>

#include "util/report.h"

/* Each accepts one that is zeroed, or released already. */
void arrow_release(struct ArrowArray *array);
void arrow_release_schema(struct ArrowSchema *schema);

/* ---- Views, which own nothing. Releasing one leaves what it shows alone. ---- */

struct ArrowSchema arrow_field(const char *format, const char *name);
struct ArrowSchema arrow_view_schema(const struct ArrowSchema *schema);
/* `count` of a struct's children, from `first` on. */
struct ArrowSchema arrow_view_fields(const struct ArrowSchema *table, size_t first, size_t count);
struct ArrowArray arrow_view_columns(const struct ArrowArray *table, size_t first, size_t count);
struct ArrowArray arrow_view_rows(const struct ArrowArray *table, size_t first, size_t count);

/* A cell of a struct of large strings. A null is empty. */
span arrow_text(const struct ArrowArray *table, size_t column, size_t row);

/* ---- Building ---- */

/* These make `count` zeroed children, for the caller to fill in, and release them later. */
status arrow_create_schema(struct ArrowSchema *schema, size_t count);
status arrow_create_table(struct ArrowArray *table, size_t count, size_t rows);

/* One column's values. Zeroed is empty. */
typedef struct {
    buffer validity, offsets, data;
    size_t length, nulls;
} arrow_builder;

/* NULL appends a null. */
void arrow_append(arrow_builder *column, const void *value, size_t size);
void arrow_append_boolean(arrow_builder *column, const bool *value);
void arrow_append_text(arrow_builder *column, const span *text);
/* Append `count` values, for the caller to fill in. NULL if memory runs out. */
void *arrow_extend(arrow_builder *column, size_t count, size_t size);
void arrow_make_null(arrow_builder *column, size_t index);
/* Append only a validity bit, for a struct. */
void arrow_append_validity(arrow_builder *column, bool is_valid);

/* Hand at least one value over to `array`, and leave the builder empty. */
status arrow_finish(arrow_builder *column, struct ArrowArray *array);
/* Hand validity bits over to a table from arrow_create_table(). */
status arrow_finish_validity(arrow_builder *rows, struct ArrowArray *table);
void arrow_builder_free(arrow_builder *column);

#endif
