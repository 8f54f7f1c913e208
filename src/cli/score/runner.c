#include "score/runner.h"

#include <stdlib.h>

static status check_table(const runner *self, ffnn_status call)
{
    const status result = check_library(call, STATUS_DATA);
    return result ? FAIL(result, "%s: %s", self->input->source.name, failure_message()) : STATUS_OK;
}

static status bind_table(runner *self)
{
    const reader *input = self->input;
    size_t *positions = calloc(input->inputs, sizeof *positions);
    if (!positions)
        return FAIL_MEMORY();
    for (size_t i = 0; i < input->inputs; i++)
        positions[i] = i;
    const status result =
        check_table(self, ffnn_table_bind(self->session, &input->schema, positions, input->inputs,
                                          &self->table));
    free(positions);
    return result;
}

status runner_create_with(runner *self, const reader *input, const ffnn_model *model,
                          const ffnn_session_options *settings)
{
    self->input = input;
    self->model = model;
    self->scores = calloc(input->batch_rows * ffnn_model_output_width(model), sizeof *self->scores);
    self->is_bad = calloc(input->batch_rows, sizeof *self->is_bad);
    if (!self->scores || !self->is_bad)
        return FAIL_MEMORY();
    const status result =
        check_library(ffnn_session_create(model, settings, &self->session), STATUS_MODEL);
    return result || !input->schema.release ? result : bind_table(self);
}

status runner_create(runner *self, const reader *input, const ffnn_model *model, ffnn_route route)
{
    ffnn_session_options settings = FFNN_SESSION_OPTIONS_INIT;
    settings.route = route;
    return runner_create_with(self, input, model, &settings);
}

void runner_free(runner *self)
{
    ffnn_table_free(self->table);
    ffnn_session_free(self->session);
    text_list_free(&self->fields);
    free(self->scores);
    free(self->is_bad);
}

static ffnn_status run_matrix(runner *self, const batch *rows)
{
    ffnn_status ran;
    if (rows->type == FFNN_MATRIX_FLOAT)
        ran = ffnn_run(self->session, rows->matrix, rows->rows, self->scores);
    else if (rows->type == FFNN_MATRIX_DOUBLE)
        ran = ffnn_run_double(self->session, rows->matrix, 0, rows->rows, self->scores, 0);
    else
        ran = ffnn_run_int64(self->session, rows->matrix, 0, rows->rows, self->scores, 0);
    return ran ? ran
               : ffnn_find_bad_rows(self->model, rows->matrix, rows->type, 0, rows->rows,
                                    self->scores, self->is_bad);
}

status runner_score(runner *self, batch *rows)
{
    if (rows->rows == 0)
        return STATUS_OK;
    const status result = rows->table.release
                              ? check_table(self, ffnn_table_run(self->table, &rows->table,
                                                                 self->scores, self->is_bad))
                              : check_library(run_matrix(self, rows), STATUS_MODEL);
    if (result || !memchr(self->is_bad, 1, rows->rows))
        return result;
    for (size_t i = 0; i < rows->rows; i++)
        if (self->is_bad[i] && !rows->info[i].fault) {
            rows->info[i].fault = FAULT_MODEL;
            rows->faults++;
        }
    return STATUS_OK;
}
