/* Which rows are bad (bad_rows.c), and why (explain.c). */
#ifndef FFNN_TABLE_BAD_ROWS_H
#define FFNN_TABLE_BAD_ROWS_H

#include "runtime/session.h"
#include "table/field.h"

typedef enum {
    FFNN_CAUSE_NONE,
    FFNN_CAUSE_MISSING,
    FFNN_CAUSE_INFINITE,
    FFNN_CAUSE_TOO_LARGE,
} ffnn_cause;

typedef struct {
    ffnn_cause cause;
    size_t column; /* SIZE_MAX if no column is at fault */
} ffnn_blame;

/* A public call's matrix, checked. */
ffnn_status ffnn_matrix_input(const ffnn_model *model, const void *data, ffnn_matrix_type type,
                              size_t stride, ffnn_input *input);

/* The first value that makes a row bad, whatever it scores. */
ffnn_blame ffnn_check_inputs(const ffnn_model *model, const ffnn_input *input, size_t row);

void ffnn_flag_bad_rows(const ffnn_model *model, const ffnn_rows *rows, uint8_t *is_bad);

/* The caller of these has entered the session. `row` is a matrix of one row. */
ffnn_status ffnn_blame_row(ffnn_session *session, const ffnn_input *row, ffnn_blame *blame);
/* `name` and `cell` may be NULL, for the model's name and the row's number. */
ffnn_status ffnn_describe_blame(ffnn_session *session, const ffnn_input *row, ffnn_blame blame,
                                const char *name, ffnn_text cell, const char **reason);

#endif
