/* One column of an Arrow table: its type, taken from the schema once, and its buffers in the
 * current batch. */
#ifndef FFNN_TABLE_FIELD_H
#define FFNN_TABLE_FIELD_H

#include <stdbool.h>
#include <string.h>

#include "base/types.h"
#include "base/vocabulary.h"
#include "ffnn.h"

typedef enum {
    FFNN_ARROW_NULL,
    FFNN_ARROW_NUMBER, /* an `element` */
    FFNN_ARROW_BOOLEAN,
    FFNN_ARROW_DECIMAL,
    FFNN_ARROW_STRING, /* `data` holds offsets */
    FFNN_ARROW_STRING_VIEW,
    FFNN_ARROW_DICTIONARY, /* indices of type `element` into `values` */
    FFNN_ARROW_RUNS,       /* `run_ends`, and `values` */
    FFNN_ARROW_FIXED_LIST, /* of `values` */
    FFNN_ARROW_LIST,       /* likewise; `data` holds offsets */
    FFNN_ARROW_LIST_VIEW,  /* likewise, and the next buffer holds sizes */
    FFNN_ARROW_STRUCT
} ffnn_arrow_type;

typedef struct ffnn_field {
    ffnn_arrow_type type;
    ffnn_element element;
    uint32_t size; /* bytes in an entry of `data`, or entries in a fixed list */
    int32_t scale; /* of a decimal */
    struct ffnn_field *values, *run_ends;
    int64_t buffer_count, child_count;

    /* The model's column whose codes stand for strings. */
    const ffnn_model *model;
    size_t column;

    /* Room to convert a dictionary's entries once for a whole batch. */
    double *entries;
    size_t entry_capacity;
    bool has_entries;

    /* The batch. Buffers need not be aligned, and entry i is at `offset` + i in each. */
    size_t length, offset;
    const uint8_t *validity; /* NULL if nothing is null */
    const char *data;
    const struct ArrowArray *array;
} ffnn_field;

/* Functions here that return text give NULL, or what is malformed. They set no error message. */

/* ---- Types and structure (field.c) ---- */

/* `field` starts zeroed, and is cleared by the caller even after a failure. A struct's children are
 * left to the caller. The error's text follows on from "column 'x' ". */
ffnn_status ffnn_field_parse(ffnn_field *field, const struct ArrowSchema *schema);
void ffnn_field_clear(ffnn_field *field);

/* Point the field at an array, of which the first `needed` entries may be read. This takes constant
 * time: offsets and indices are checked as they are read. */
const char *ffnn_field_attach(ffnn_field *field, const struct ArrowArray *array, size_t needed);

static inline bool ffnn_field_is_list(const ffnn_field *field)
{
    return field->type >= FFNN_ARROW_FIXED_LIST && field->type <= FFNN_ARROW_LIST_VIEW;
}

/* The field that holds the values, behind any dictionary or runs. */
static inline ffnn_field *ffnn_field_decoded(const ffnn_field *field)
{
    while (field->type == FFNN_ARROW_DICTIONARY || field->type == FFNN_ARROW_RUNS)
        field = field->values;
    return (ffnn_field *)field;
}

static inline bool ffnn_bit(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

static inline bool ffnn_field_is_null(const ffnn_field *field, size_t index)
{
    return field->validity && !ffnn_bit(field->validity, field->offset + index);
}

/* An offset, a size or a run's end, of 2, 4 or 8 bytes. A negative one comes out huge. */
static inline size_t ffnn_load_offset(const void *buffer, size_t size, size_t index)
{
    int16_t narrow;
    int32_t usual;
    int64_t large;
    const char *at = (const char *)buffer + index * size;
    if (size == sizeof usual)
        return memcpy(&usual, at, sizeof usual), (size_t)usual;
    if (size == sizeof large)
        return memcpy(&large, at, sizeof large), (size_t)large;
    return memcpy(&narrow, at, sizeof narrow), (size_t)narrow;
}

/* ---- Values (values.c) ---- */

/* Entries [first, first + count) as doubles: NaN for a null, and a code for a string. `integers` is
 * NULL, or gets the exact value wherever the double is 2^53 or more in magnitude; or 0, which the
 * model refuses there, if that is no 64-bit integer. */
const char *ffnn_field_read(const ffnn_field *field, size_t first, size_t count, double *out,
                            int64_t *integers);

/* Convert a dictionary's entries now, if that is less work than doing so for each of `reads`. */
const char *ffnn_field_prepare(ffnn_field *field, size_t reads);

/* The string at an entry that has been read without a fault. */
ffnn_text ffnn_field_text(const ffnn_field *field, size_t index);

/* ---- Decimals (decimal.c) ---- */

/* The double nearest to a little-endian integer of `size` bytes, divided by 10^scale. `integer` is
 * as in ffnn_field_read(). */
double ffnn_decimal_value(const void *bytes, size_t size, int32_t scale, int64_t *integer);

#endif
