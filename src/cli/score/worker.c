#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "score/job.h"

typedef struct {
    uint64_t line, length;
} reject_head;

status worker_create(worker *self, const job *work)
{
    const reader *input = &work->input;
    self->scores = calloc(input->batch_rows * ffnn_model_output_width(input->model), sizeof(float));
    if (!self->scores || batch_create(input, &self->rows))
        return FAIL_MEMORY();
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.route = work->route;
    return check_library(ffnn_session_create(input->model, &options, &self->session), STATUS_MODEL);
}

void worker_free(worker *self)
{
    ffnn_session_free(self->session);
    chunk_free(&self->part);
    batch_free(&self->rows);
    table_scratch_free(&self->scratch);
    free(self->scores);
}

void piece_free(piece *next)
{
    buffer_free(&next->results);
    buffer_free(&next->rejects);
    buffer_free(&next->message);
}

void piece_fail(piece *out, status failure)
{
    out->failure = failure;
    out->has_line = false;
    out->message.length = 0;
    buffer_append_text(&out->message, failure_message());
}

static bool holds_nan(const float *values, size_t count)
{
    int found = 0;
    for (size_t i = 0; i < count; i++)
        found |= isnan(values[i]);
    return found;
}

static status run_batch(const job *work, worker *self)
{
    batch *rows = &self->rows;
    const ffnn_status ran =
        rows->floats
            ? ffnn_run(self->session, rows->floats, rows->rows, self->scores)
            : ffnn_run_double(self->session, rows->doubles, 0, rows->rows, self->scores, 0);
    const size_t width = ffnn_model_output_width(work->input.model);
    if (holds_nan(self->scores, rows->rows * width))
        for (size_t i = 0; i < rows->rows; i++)
            if (!rows->info[i].fault && holds_nan(self->scores + i * width, width)) {
                rows->info[i].fault = FAULT_NAN_RESULT;
                rows->faults++;
            }
    return check_library(ran, STATUS_MODEL);
}

/* The row's line is not known until the chunks before it are done, so write_rejects() adds it. */
static void append_reject(const job *work, worker *self, const row_info *row, buffer *out)
{
    const size_t start = out->length;
    reject_head head = {.line = row->line};
    buffer_append(out, &head, sizeof head);
    buffer *problem = &self->scratch.text;
    problem->length = 0;
    reader_describe(&work->input, row, problem);
    csv_append_text(out, &work->reject_style, buffer_span(problem));

    if (row->record.begin) {
        csv_record *record = &self->part.record;
        span rest = {row->record.begin, row->record.end + 1};
        if (row->fault == FAULT_RAGGED && csv_record_reserve(record, row->column)) {
            out->failed = true;
            return;
        }
        csv_split(&rest, work->input.dialect, record);
        for (size_t i = 0; i < record->field_count; i++)
            append_field(&work->reject_style, csv_field(record, i), &self->scratch, out);
    }
    csv_end_row(out, start);
    head.length = out->length - start - sizeof head;
    if (!out->failed)
        memcpy(out->data + start, &head, sizeof head);
}

static void note_bad_row(const job *work, worker *self, const row_info *row, piece *out)
{
    if (out->counts.bad_rows++ == 0 || stops_any_job(row->fault)) {
        out->message.length = 0;
        reader_describe(&work->input, row, &out->message);
        out->has_line = true;
        out->line = row->line;
    }
    if (stops_any_job(row->fault)) {
        out->failure = STATUS_DATA;
    } else if (work->on_bad_row == BAD_ROW_STOP) {
        buffer_append_text(&out->message, "; --on-bad-row skip or blank carries on");
        out->failure = STATUS_DATA;
    } else if (work->rejects) {
        append_reject(work, self, row, &out->rejects);
    }
}

static void append_rows(const job *work, worker *self, piece *out)
{
    const batch *rows = &self->rows;
    const size_t width = ffnn_model_output_width(work->input.model);
    if (!work->layout && rows->faults == 0) {
        buffer_append(&out->results, self->scores, rows->rows * width * sizeof(float));
        out->counts.scored_rows += rows->rows;
        return;
    }
    for (size_t i = 0; i < rows->rows && !out->failure; i++) {
        float *scores = self->scores + i * width;
        const bool is_bad = rows->info[i].fault != FAULT_NONE;
        out->counts.scored_rows += !is_bad;
        if (is_bad) {
            note_bad_row(work, self, &rows->info[i], out);
            if (work->on_bad_row != BAD_ROW_BLANK || out->failure)
                continue;
            for (size_t column = 0; column < width; column++)
                scores[column] = NAN;
        }
        if (work->layout)
            table_append_row(work->layout, rows->kept + i * work->input.kept_names.count,
                             is_bad ? NULL : scores, &self->scratch, &out->results);
        else
            buffer_append(&out->results, scores, width * sizeof(float));
    }
}

void score_batch(const job *work, worker *self, piece *out)
{
    chunk *part = &self->part;
    const status decoded = work->input.decode(&work->input, part, &self->rows);
    const status ran = run_batch(work, self);
    if (!ran)
        append_rows(work, self, out);

    if (out->results.failed || out->rejects.failed || out->message.failed) {
        out->results.length = out->rejects.length = 0;
        piece_fail(out, FAIL_MEMORY());
    } else if (!out->failure && (ran || decoded)) {
        piece_fail(out, ran ? ran : decoded);
        out->has_line = out->failure == STATUS_DATA;
        out->line = part->lines;
    }
    out->counts.guarded_cells += self->scratch.guarded;
    self->scratch.guarded = 0;
    if (part->done == part->size) {
        out->counts.lines = part->lines;
        out->counts.empty_rows = part->empty_rows;
    }
}

static status write_rejects(job *work, const buffer *rejects, uint64_t first_line)
{
    buffer text = {0};
    for (size_t at = 0; at < rejects->length;) {
        reject_head head;
        memcpy(&head, rejects->data + at, sizeof head);
        buffer_printf(&text, "%" PRIu64 "%c", first_line + head.line, work->reject_style.separator);
        buffer_append(&text, rejects->data + at + sizeof head, head.length);
        at += sizeof head + head.length;
    }
    const status result =
        text.failed ? FAIL_MEMORY() : output_write(work->rejects, text.data, text.length);
    buffer_free(&text);
    return result;
}

status write_piece(job *work, piece *next)
{
    const reader *input = &work->input;
    tally *total = &work->total;
    const uint64_t first_line = input->first_line + total->lines;
    status result = output_write(work->results, next->results.data, next->results.length);
    if (!result && next->rejects.length > 0)
        result = write_rejects(work, &next->rejects, first_line);
    if (result)
        return result;
    if (next->has_line)
        reader_fail_at(input, first_line + next->line, buffer_text(&next->message));
    else if (next->failure)
        set_failure_message("%s", buffer_text(&next->message));
    if (next->failure)
        return next->failure;
    if (next->has_line && total->bad_rows == 0)
        buffer_append_text(&work->first_fault, failure_message());

    total->lines += next->counts.lines;
    total->scored_rows += next->counts.scored_rows;
    total->bad_rows += next->counts.bad_rows;
    total->empty_rows += next->counts.empty_rows;
    total->guarded_cells += next->counts.guarded_cells;
    next->counts = (tally){0};
    next->results.length = next->rejects.length = next->message.length = 0;
    next->has_line = false;

    const uint64_t rows = total->scored_rows + total->bad_rows;
    double share = -1;
    if (input->knows_rows && input->rows > 0)
        share = (double)rows / (double)input->rows;
    else if (input->input.size > 0)
        share = (double)input->input.taken / (double)input->input.size;
    progress_update(&work->bar, rows, share);
    return STATUS_OK;
}
