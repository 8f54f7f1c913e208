/* Running a bound table's batches, and explaining their bad rows. */
#include <stdio.h>

#include "base/sizes.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"
#include "table/bad_rows.h"
#include "table/table.h"

static ffnn_status report(const ffnn_table *table, ffnn_table_fault fault)
{
    return ffnn_table_name_column(
        fault.column, fault.what ? ffnn_fail(FFNN_ERR_ARGUMENT, "is malformed: %s", fault.what)
                                 : ffnn_table_wrong_list_length(table, fault.list_length));
}

/* Report, and forget, the earliest fault that any thread met. */
static ffnn_status take_fault(ffnn_table *table)
{
    ffnn_table_fault earliest = {0};
    for (size_t i = 0; i < table->session->threads; i++) {
        ffnn_table_fault *fault = &table->tiles[i].fault;
        if (fault->column && (!earliest.column || fault->first_row < earliest.first_row))
            earliest = *fault;
        fault->column = NULL;
    }
    return earliest.column ? report(table, earliest) : FFNN_OK;
}

static ffnn_status require_empty(const ffnn_field *field, size_t first, size_t end)
{
    double numbers[256];
    for (; first < end; first += FFNN_COUNT(numbers)) {
        const size_t count = ffnn_min(end - first, FFNN_COUNT(numbers));
        (void)ffnn_field_read(field, first, count, numbers, NULL); /* numbers have no faults */
        for (size_t i = 0; i < count; i++)
            if (!isnan(numbers[i]))
                return ffnn_fail(FFNN_ERR_ARGUMENT,
                                 "holds numbers, and the model takes text there");
    }
    return FFNN_OK;
}

static ffnn_status attach(ffnn_table *table, const struct ArrowArray *batch)
{
    const char *what = ffnn_field_attach(&table->rows, batch, 0);
    if (what)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the batch is malformed, or of another schema: %s",
                         what);
    const size_t needed = table->rows.length ? table->rows.offset + table->rows.length : 0;
    for (size_t i = 0; i < table->column_count; i++) {
        ffnn_table_column *column = &table->columns[i];
        what = ffnn_field_attach(&column->field, batch->children[column->position], needed);
        if (what)
            return report(table, (ffnn_table_fault){.column = column, .what = what});
        if (column->must_be_empty)
            FFNN_TRY(ffnn_table_name_column(
                column, require_empty(&column->field, table->rows.offset, needed)));
    }
    return FFNN_OK;
}

typedef struct {
    ffnn_table *table;
    float *scores;
    uint8_t *is_bad;
} batch_job;

/* Converting flushes them, and a model that compares or rounds its input tells them from zero. */
static void keep_denormals(const ffnn_session *session, bool keeps)
{
    if (session->plan->exact_steps)
        ffnn_flush_denormals(!keeps);
}

static void run_table_tile(void *context, ffnn_session *session, size_t thread, size_t first_row,
                           size_t rows, ffnn_sharing sharing)
{
    const batch_job *job = context;
    const size_t width = session->plan->output_width;
    ffnn_rows tile = {
        .output = job->scores + first_row * width, .output_stride = width, .rows = rows};
    keep_denormals(session, true);
    const bool is_filled =
        ffnn_table_fill(job->table, &job->table->tiles[thread], first_row, rows, &tile.input);
    keep_denormals(session, false);
    if (!is_filled)
        return;
    ffnn_run_tile(session, thread, &tile, sharing);
    if (job->is_bad)
        ffnn_flag_bad_rows(session->model, &tile, job->is_bad + first_row);
}

static ffnn_status prepare_dictionaries(ffnn_table *table)
{
    ffnn_table_fault fault = {0};
    keep_denormals(table->session, true);
    for (size_t i = 0; i < table->column_count && !fault.what; i++) {
        fault.column = &table->columns[i];
        fault.what = ffnn_field_prepare(&table->columns[i].field, table->rows.length);
    }
    keep_denormals(table->session, false);
    return fault.what ? report(table, fault) : FFNN_OK;
}

static ffnn_status run_batch(batch_job *job, const struct ArrowArray *batch)
{
    ffnn_table *table = job->table;
    FFNN_TRY(attach(table, batch));
    const size_t rows = table->rows.length;
    if (!rows)
        return FFNN_OK;
    if (!job->scores)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "scores is NULL");
    FFNN_TRY(ffnn_check_score_rows(table->session->model, rows));
    if (rows > 1)
        FFNN_TRY(prepare_dictionaries(table));
    ffnn_run_tiles(table->session, rows, run_table_tile, job, table->cost);
    return take_fault(table);
}

ffnn_status ffnn_table_run(ffnn_table *table, const struct ArrowArray *batch, float *scores,
                           uint8_t *is_bad)
{
    if (!table)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "table is NULL");
    FFNN_TRY(ffnn_session_enter(table->session));
    ffnn_float_mode callers;
    ffnn_enter_float_mode(&callers);
    const ffnn_status status = run_batch(&(batch_job){table, scores, is_bad}, batch);
    ffnn_leave_float_mode(&callers);
    ffnn_session_leave(table->session);
    return status;
}

static ffnn_status explain(ffnn_table *table, const struct ArrowArray *batch, size_t row,
                           const char **reason, ffnn_blame *blame)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    ffnn_input input;
    FFNN_TRY(attach(table, batch));
    if (row >= table->rows.length)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "row %zu is past the batch's %zu rows", row,
                         table->rows.length);
    if (!ffnn_table_fill(table, table->tiles, row, 1, &input))
        return take_fault(table);
    FFNN_TRY(ffnn_blame_row(table->session, &input, blame));

    const ffnn_table_column *column =
        table->columns + (table->is_list || !blame->cause ? 0 : blame->column);
    ffnn_cell cell = {.column_name = column->name,
                      .was_float = ffnn_table_values(table, column)->element == FFNN_FLOAT32};
    char name[96];
    if (table->is_list) {
        (void)snprintf(name, sizeof name, "%.64s[%zu]", column->name ? column->name : "",
                       blame->column);
        cell.column_name = name;
    } else if (!ffnn_field_is_null(&table->rows, row)) {
        cell.text = ffnn_field_text(&column->field, table->rows.offset + row);
    }
    return ffnn_describe_blame(table->session, &input, *blame, &cell, reason);
}

ffnn_status ffnn_table_explain_row(ffnn_table *table, const struct ArrowArray *batch, size_t row,
                                   const char **reason, size_t *column)
{
    ffnn_blame blame = {FFNN_CAUSE_NONE, SIZE_MAX};
    if (!table || !reason)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "table or reason is NULL");
    FFNN_TRY(ffnn_session_enter(table->session));
    const ffnn_status status = explain(table, batch, row, reason, &blame);
    ffnn_session_leave(table->session);
    if (column && status == FFNN_OK)
        *column = blame.column;
    return status;
}
