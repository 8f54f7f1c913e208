/* Results as CSV: the kept columns, and then the library's. */
#include "score/job.h"
#include "util/numbers.h"

static status write_header(job *work, bool is_first)
{
    if (!is_first)
        return STATUS_OK;
    const names *kept = &work->input.kept_names;
    buffer text = {0};
    for (size_t i = 0; i < kept->count + work->layout.count; i++) {
        const char *name =
            i < kept->count ? kept->items[i] : work->layout.columns[i - kept->count].name;
        work->total.guarded_cells += csv_append_text(&text, &work->style, span_of(name));
    }
    csv_end_row(&text, 0);
    const status result =
        text.failed ? FAIL_MEMORY() : output_write(&work->results, text.data, text.length);
    buffer_free(&text);
    return result;
}

static void append_results(const job *work, result_batch *results, size_t row, piece *out)
{
    const ffnn_result_column *column = work->layout.columns;
    const ffnn_result_column *end = column + work->layout.count;
    while (column < end) {
        for (; column < end && is_label(column); column++)
            out->counts.guarded_cells +=
                csv_append_text(&out->results, &work->style, result_label(results, column, row));
        char *next = buffer_room(&out->results, (size_t)(end - column) * (FLOAT_TEXT_SIZE + 1));
        if (!next)
            return;
        for (; column < end && !is_label(column); column++) {
            next = print_float(next, result_score(results, column, row));
            *next++ = work->style.separator;
        }
        out->results.length = (size_t)(next - out->results.data);
    }
}

static status append_rows(const job *work, worker *self, size_t count, piece *out)
{
    const batch *rows = &self->rows;
    buffer *text = &out->results;
    const status result = results_decide(&self->results, &work->layout, self->run.scores, count);
    for (size_t row = 0; !result && row < count; row++) {
        if (is_left_out(work, &rows->info[row]))
            continue;
        const size_t start = text->length;
        for (size_t i = 0; i < work->input.kept_names.count; i++)
            out->counts.guarded_cells += csv_append_text(
                text, &work->style, reader_kept_text(&work->input, rows, row, i, &self->text));
        if (!rows->info[row].fault)
            append_results(work, &self->results, row, out);
        for (size_t i = 0; rows->info[row].fault && i < work->layout.count; i++)
            buffer_append_byte(text, work->style.separator);
        csv_end_row(text, start);
    }
    text->failed |= self->text.failed || self->results.text.failed;
    return result;
}

static status write_rows(job *work, piece *next)
{
    return output_write(&work->results, next->results.data, next->results.length);
}

const result_format csv_results = {write_header, append_rows, write_rows, NULL};
