/* Binding a table's columns to a model's, and running its batches. */
#include "table/table.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/blob.h"
#include "base/sizes.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"
#include "table/bad_rows.h"

/* A dictionary may list more than the model knows; a far longer one is looked up row by row. */
enum { SPARE_ENTRIES = 4096 };

void ffnn_table_free(ffnn_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        ffnn_field_clear(&table->columns[i].field);
        free(table->columns[i].name);
    }
    for (size_t i = 0; i < table->session->threads; i++)
        ffnn_blob_release(table->tiles[i].numbers);
    ffnn_field_clear(&table->rows);
    ffnn_session_free(table->session);
    free(table->columns);
    free(table);
}

/* Put the column's name before the latest error. */
static ffnn_status blame_column(const ffnn_table_column *column, ffnn_status status)
{
    if (status != FFNN_ERR_ARGUMENT)
        return status;
    if (column->name)
        return ffnn_fail(status, "column '%s' %s", column->name, ffnn_last_error());
    return ffnn_fail(status, "column %zu (counting from 0) %s", column->position,
                     ffnn_last_error());
}

/* ---- Binding ---- */

static ffnn_status wrong_list_length(const ffnn_table *table, size_t length)
{
    return ffnn_fail(FFNN_ERR_ARGUMENT, "holds a list of %zu numbers, and the model takes %zu",
                     length, table->session->plan->input_width);
}

/* `field` is to feed the model's column `index`. */
static ffnn_status match_kind(const ffnn_model *model, size_t index, ffnn_table_column *column,
                              const ffnn_field *field)
{
    ffnn_field *values = ffnn_field_decoded(field);
    const bool wants_text = ffnn_model_column_kind(model, index) == FFNN_COLUMN_TEXT;
    const char *wanted = wants_text ? "text" : "numbers";
    if (values->type == FFNN_ARROW_STRUCT || ffnn_field_is_list(values))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds %s, and the model takes %s there",
                         values->type == FFNN_ARROW_STRUCT ? "structs" : "lists", wanted);
    column->must_be_empty = wants_text && field == &column->field &&
                            field->type == FFNN_ARROW_NUMBER && ffnn_is_real(field->element);
    if (values->type != FFNN_ARROW_NULL && !column->must_be_empty &&
        (values->element == FFNN_STRING) != wants_text)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds %s, and the model takes %s there",
                         !wants_text                          ? "text"
                         : values->type == FFNN_ARROW_BOOLEAN ? "booleans"
                                                              : "numbers",
                         wanted);
    values->model = model;
    values->column = index;
    column->needs_integers |= ffnn_model_column_kind(model, index) == FFNN_COLUMN_INTEGER;
    return FFNN_OK;
}

static ffnn_status bind_list(ffnn_table *table, ffnn_table_column *column)
{
    const ffnn_field *list = &column->field;
    const size_t width = table->session->plan->input_width;
    table->is_list = true;
    if (ffnn_field_decoded(list->values)->element == FFNN_STRING)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds lists of text; give each a column of its own");
    if (list->type == FFNN_ARROW_FIXED_LIST && list->size != width)
        return wrong_list_length(table, list->size);
    for (size_t i = 0; i < width; i++)
        FFNN_TRY(match_kind(table->session->model, i, column, list->values));
    return FFNN_OK;
}

static ffnn_status bind_column(ffnn_table *table, size_t index, const struct ArrowSchema *schema)
{
    const ffnn_model *model = table->session->model;
    ffnn_table_column *column = &table->columns[index];
    ffnn_field *field = &column->field;
    if (schema && schema->release && schema->name && schema->name[0]) {
        column->name = strdup(schema->name);
        if (!column->name)
            return ffnn_no_memory("a table");
    }
    FFNN_TRY(ffnn_field_parse(field, schema));
    if (table->column_count == 1 && ffnn_field_is_list(field))
        return bind_list(table, column);
    FFNN_TRY(match_kind(model, index, column, field));
    if (field->type != FFNN_ARROW_DICTIONARY)
        return FFNN_OK;
    field->entry_capacity = SPARE_ENTRIES + 2 * ffnn_model_category_count(model, index);
    field->entries = malloc(field->entry_capacity * sizeof *field->entries);
    return field->entries ? FFNN_OK : ffnn_no_memory("a table");
}

static ffnn_status wrong_column_count(const ffnn_table *table, size_t count)
{
    return ffnn_fail(FFNN_ERR_ARGUMENT, "the model takes %zu columns, not %zu",
                     table->session->plan->input_width, count);
}

/* NULL `positions` count from 0. */
static ffnn_status bind_positions(ffnn_table *table, const struct ArrowSchema *schema,
                                  const size_t *positions, size_t count)
{
    const size_t width = table->session->plan->input_width;
    if (count != width && count != 1)
        return wrong_column_count(table, count);
    table->columns = calloc(count, sizeof *table->columns);
    if (!table->columns)
        return ffnn_no_memory("a table");
    table->column_count = count;
    for (size_t i = 0; i < count; i++) {
        const size_t position = table->columns[i].position = positions ? positions[i] : i;
        if (position >= (size_t)schema->n_children)
            return ffnn_fail(FFNN_ERR_ARGUMENT, "position %zu is past the table's %zu columns",
                             position, (size_t)schema->n_children);
        FFNN_TRY(
            blame_column(&table->columns[i], bind_column(table, i, schema->children[position])));
    }
    return count == width || table->is_list ? FFNN_OK : wrong_column_count(table, count);
}

static ffnn_status bind_names(ffnn_table *table, const struct ArrowSchema *schema)
{
    const size_t width = table->session->plan->input_width, count = (size_t)schema->n_children;
    const char **header = calloc(count + 1, sizeof *header);
    size_t *positions = calloc(width, sizeof *positions);
    ffnn_status status = header && positions ? FFNN_OK : ffnn_no_memory("a table");
    for (size_t i = 0; i < count && status == FFNN_OK; i++) {
        const struct ArrowSchema *child = schema->children[i];
        header[i] = child && child->release && child->name ? child->name : "";
    }
    if (status == FFNN_OK)
        status = ffnn_model_bind_columns(table->session->model, header, count, positions);
    if (status == FFNN_OK)
        status = bind_positions(table, schema, positions, width);
    free((void *)header);
    free(positions);
    return status;
}

static bool is_one_nested_column(const struct ArrowSchema *schema)
{
    const struct ArrowSchema *only = schema->n_children == 1 ? schema->children[0] : NULL;
    return only && only->release && only->n_children == 1;
}

static ffnn_status bind(ffnn_table *table, const struct ArrowSchema *schema,
                        const size_t *positions, size_t count)
{
    if (schema->release && schema->format && strcmp(schema->format, "+s") != 0)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a table is a struct of columns, not Arrow format '%s'",
                         schema->format);
    if (ffnn_field_parse(&table->rows, schema) != FFNN_OK)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the table %s", ffnn_last_error());
    if (positions)
        FFNN_TRY(bind_positions(table, schema, positions, count));
    else if (ffnn_model_column_name(table->session->model, 0) && !is_one_nested_column(schema))
        FFNN_TRY(bind_names(table, schema));
    else
        FFNN_TRY(bind_positions(table, schema, NULL, (size_t)schema->n_children));
    return ffnn_table_create_tiles(table);
}

ffnn_status ffnn_table_bind(ffnn_session *session, const struct ArrowSchema *schema,
                            const size_t *positions, size_t count, ffnn_table **table)
{
    if (table)
        *table = NULL;
    if (!session || !schema || !table || (count && !positions))
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "session, schema, positions or the pointer for the new table is NULL");
    ffnn_table *made = calloc(1, sizeof *made + session->threads * sizeof(ffnn_table_tile));
    if (!made)
        return ffnn_no_memory("a table");
    made->session = session;
    session->other_references++;
    const ffnn_status status = bind(made, schema, positions, count);
    if (status == FFNN_OK)
        *table = made;
    else
        ffnn_table_free(made);
    return status;
}

/* ---- Batches ---- */

static ffnn_status report(const ffnn_table *table, ffnn_table_fault fault)
{
    return blame_column(fault.column,
                        fault.what ? ffnn_fail(FFNN_ERR_ARGUMENT, "is malformed: %s", fault.what)
                                   : wrong_list_length(table, fault.list_length));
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
            FFNN_TRY(
                blame_column(column, require_empty(&column->field, table->rows.offset, needed)));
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
