#include <stdlib.h>

#include "score/job.h"

status worker_create(worker *self, const job *work)
{
    const reader *input = &work->input;
    const status result = batch_create(input, &self->rows);
    return result ? result : runner_create(&self->run, input, input->model, work->route);
}

void worker_free(worker *self)
{
    runner_free(&self->run);
    batch_free(&self->rows);
    chunk_free(&self->part);
    results_free(&self->results);
    buffer_free(&self->text);
    for (size_t i = 0; i < self->column_count; i++)
        arrow_builder_free(&self->columns[i]);
    free(self->columns);
    arrow_builder_free(&self->is_written);
}

void piece_free(piece *next)
{
    buffer_free(&next->results);
    arrow_release(&next->table);
    buffer_free(&next->rejects);
    buffer_free(&next->problem.text);
    buffer_free(&next->unknown.text);
}

void piece_fail(piece *out, status failure)
{
    out->failure = failure;
    out->problem.has_line = false;
    out->problem.text.length = 0;
    buffer_append_text(&out->problem.text, failure_message());
}

static status note_bad_row(const job *work, worker *self, size_t index, piece *out)
{
    const row_info *row = &self->rows.info[index];
    const bool stops = stops_any_job(row->fault) || work->on_bad_row == BAD_ROW_STOP;
    const bool is_reported = out->counts.bad_rows++ == 0 || stops;
    if (!is_reported && !work->rejects.file.name)
        return STATUS_OK;

    size_t column;
    buffer *problem = &self->text;
    problem->length = 0;
    const status result =
        describe_problem(&self->run, &self->part, &self->rows, index, problem, &column);
    if (result)
        return result;
    if (!stops && work->rejects.file.name)
        rejects_append(work, self, row, buffer_span(problem), out);
    if (stops && !stops_any_job(row->fault))
        buffer_append_text(problem, "; --on-bad-row skip or blank carries on");
    if (is_reported) {
        out->problem = (line_message){out->problem.text, true, row->line};
        out->problem.text.length = 0;
        buffer_append(&out->problem.text, problem->data, problem->length);
    }
    out->failure = stops ? STATUS_DATA : STATUS_OK;
    return STATUS_OK;
}

static status note_unknown(worker *self, size_t index, piece *out)
{
    const row_info *row = &self->rows.info[index];
    if (out->counts.unknown_rows++ > 0)
        return STATUS_OK;
    out->unknown = (line_message){out->unknown.text, true, row->line};
    const status result = runner_read_fields(&self->run, &self->part, &self->rows, index);
    describe_cell(&self->run, row->column, &out->unknown.text);
    return result;
}

static status append_batch(const job *work, worker *self, piece *out)
{
    const batch *rows = &self->rows;
    status result = STATUS_OK;
    size_t count = rows->faults || rows->has_unknown ? 0 : rows->rows;
    out->counts.scored_rows += count;
    for (; !result && count < rows->rows; count++) {
        const row_info *row = &rows->info[count];
        out->counts.scored_rows += !row->fault;
        if (row->fault)
            result = note_bad_row(work, self, count, out);
        else if (row->has_unknown)
            result = note_unknown(self, count, out);
        if (out->failure)
            break;
    }
    return result ? result : work->format->append(work, self, count, out);
}

void score_batch(const job *work, worker *self, piece *out)
{
    chunk *part = &self->part;
    const status decoded = work->input.decode(&work->input, part, &self->rows);
    status result = runner_score(&self->run, &self->rows);
    if (!result)
        result = append_batch(work, self, out);

    if (out->results.failed || out->rejects.failed || out->problem.text.failed) {
        out->results.length = out->rejects.length = 0;
        piece_fail(out, FAIL_MEMORY());
    } else if (!out->failure && (result || decoded)) {
        piece_fail(out, result ? result : decoded);
        out->problem.has_line = !result && decoded == STATUS_DATA;
        out->problem.line = part->lines;
    }
    if (part->done == part->size) {
        out->counts.lines = part->lines;
        out->counts.empty_rows = part->empty_rows;
    }
}

/* Make it the failure message, with its place if it has one. */
static void set_failure_from(const job *work, line_message *message)
{
    const reader *input = &work->input;
    if (message->has_line)
        reader_fail_at(input, input->first_line + work->total.lines + message->line,
                       buffer_text(&message->text));
    else
        set_failure_message("%s", buffer_text(&message->text));
}

static void keep_first(const job *work, line_message *message, buffer *first)
{
    if (message->has_line && first->length == 0) {
        set_failure_from(work, message);
        buffer_append_text(first, failure_message());
    }
    message->text.length = 0;
    message->has_line = false;
}

static void show_progress(job *work)
{
    const reader *input = &work->input;
    const uint64_t rows = work->total.scored_rows + work->total.bad_rows;
    double share = -1;
    if (work->has_one_input && input->rows > 0)
        share = (double)rows / (double)input->rows;
    else if (work->has_one_input && input->source.size > 0)
        share = (double)input->source.taken / (double)input->source.size;
    progress_update(&work->bar, rows, share);
}

status write_piece(job *work, piece *next)
{
    tally *total = &work->total;
    status result = work->format->write(work, next);
    if (!result && next->rejects.length > 0)
        result = rejects_write(work, &next->rejects, work->input.first_line + total->lines);
    if (!result && next->failure)
        set_failure_from(work, &next->problem);
    if (result || next->failure)
        return result ? result : next->failure;
    keep_first(work, &next->problem, &work->first_fault);
    keep_first(work, &next->unknown, &work->first_unknown);

    total->lines += next->counts.lines;
    total->scored_rows += next->counts.scored_rows;
    total->bad_rows += next->counts.bad_rows;
    total->empty_rows += next->counts.empty_rows;
    total->unknown_rows += next->counts.unknown_rows;
    total->guarded_cells += next->counts.guarded_cells;
    next->counts = (tally){0};
    next->results.length = next->rejects.length = 0;
    show_progress(work);
    return STATUS_OK;
}
