/* Running a reader's batches through a model, and saying why a row is bad. */
#ifndef FFNN_CLI_RUNNER_H
#define FFNN_CLI_RUNNER_H

#include "input/reader.h"

typedef struct {
    const reader *input;
    const ffnn_model *model;
    ffnn_session *session;
    ffnn_table *table; /* if the reader has a schema */
    float *scores;     /* of the latest batch */
    uint8_t *is_bad;
    text_list fields; /* of the row last asked about */
} runner;

/* `model` takes the input of the reader's. `self` starts zeroed. Free it even after a failure. */
status runner_create(runner *self, const reader *input, const ffnn_model *model, ffnn_route route);
status runner_create_with(runner *self, const reader *input, const ffnn_model *model,
                          const ffnn_session_options *settings);
void runner_free(runner *self);

/* Fill in `scores`, and give FAULT_MODEL to the rows that the library flags. */
status runner_score(runner *self, batch *rows);

/* ---- problems.c ---- */

/* Fill in `fields`. */
status runner_read_fields(runner *self, chunk *part, const batch *rows, size_t row);
/* That, and say what is wrong with a faulty row and what may cure it. `column` gets the model's
 * column at fault, or SIZE_MAX. */
status describe_problem(runner *self, chunk *part, const batch *rows, size_t row, buffer *out,
                        size_t *column);
/* Fail with a faulty row's place and problem. */
status fail_on_row(runner *self, cursor *rows, size_t row);
/* "column 3 (income) holds '12'", from `fields`. */
void describe_cell(const runner *self, size_t column, buffer *out);

#endif
