/* Which rows are bad (bad_rows.c), which column is to blame (blame.c), and how to say so
 * (explain.c). */
#ifndef FFNN_TABLE_BAD_ROWS_H
#define FFNN_TABLE_BAD_ROWS_H

#include "runtime/session.h"
#include "table/field.h"

typedef enum {
    FFNN_CAUSE_NONE,
    FFNN_CAUSE_MISSING,
    FFNN_CAUSE_INFINITE,
    FFNN_CAUSE_TOO_LARGE,
    /* The rest are found by following a NaN score back. */
    FFNN_CAUSE_UNKNOWN,
    FFNN_CAUSE_NO_SUCH_INDEX,
    FFNN_CAUSE_FRACTION,
    FFNN_CAUSE_OUT_OF_RANGE, /* of an integer column's type */
    FFNN_CAUSE_UNDEFINED     /* such as the logarithm of a negative number */
} ffnn_cause;

typedef struct {
    ffnn_cause cause;
    size_t column; /* SIZE_MAX if no column is at fault */
} ffnn_blame;

static inline double ffnn_input_number(const ffnn_input *input, size_t at)
{
    return input->type == FFNN_FLOAT32   ? (double)((const float *)input->data)[at]
           : input->type == FFNN_FLOAT64 ? ((const double *)input->data)[at]
                                         : (double)((const int64_t *)input->data)[at];
}

/* NULL, or the same matrix as exact integers. */
static inline const int64_t *ffnn_input_integers(const ffnn_input *input)
{
    return input->type == FFNN_INT64 ? input->data : input->integers;
}

/* A public call's matrix, checked. */
ffnn_status ffnn_matrix_input(const ffnn_model *model, const void *data, ffnn_matrix_type type,
                              size_t stride, ffnn_input *input);

/* The first value that makes a row bad, whatever it scores. */
ffnn_blame ffnn_check_inputs(const ffnn_model *model, const ffnn_input *input, size_t row);

void ffnn_flag_bad_rows(const ffnn_model *model, const ffnn_rows *rows, uint8_t *is_bad);

/* The caller of these has entered the session. `row` is a matrix of one row. */
ffnn_status ffnn_blame_row(ffnn_session *session, const ffnn_input *row, ffnn_blame *blame);

/* The blamed value as the user gave it. Whatever is zero comes from the model and the row. */
typedef struct {
    const char *column_name;
    ffnn_text text;
    bool was_float; /* so it has fewer digits than the row's double shows */
} ffnn_cell;

ffnn_status ffnn_describe_blame(ffnn_session *session, const ffnn_input *row, ffnn_blame blame,
                                const ffnn_cell *cell, const char **reason);

#endif
