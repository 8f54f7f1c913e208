#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"
#include "commands/overwrite.h"
#include "output/npy_writer.h"
#include "score/job.h"
#include "util/escape.h"
#include "util/files.h"

typedef struct {
    job work;
    table layout;
    npy_writer matrix;
    output_file results, rejects;
} scoring;

static output_format format_of(const char *path)
{
    if (has_extension(path, ".npy"))
        return FORMAT_NPY;
    return has_extension(path, ".tsv") || has_extension(path, ".tab") ? FORMAT_TSV : FORMAT_CSV;
}

/* A CSV file under one of these names would fail only later, in whatever reads it. */
static status refuse_other_format(const char *path)
{
    static const char *const others[] = {".gz",      ".bz2",     ".xz",   ".zst",  ".zip",
                                         ".npz",     ".xls",     ".xlsx", ".json", ".jsonl",
                                         ".parquet", ".feather", ".arrow"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (has_extension(path, others[i]))
            return FAIL(STATUS_USAGE, "score cannot write %s; name a .csv, .tsv or .npy file",
                        others[i]);
    return STATUS_OK;
}

static status check_options(const options *given, output_format format)
{
    const char *output = path_or_null(given->output_path);
    if (!given->has_input)
        return FAIL(STATUS_USAGE, "score needs an INPUT, or - for standard input");
    if (format == FORMAT_NPY && (given->input.keep.count > 0 || given->top))
        return FAIL(STATUS_USAGE, ".npy holds only the output matrix; write CSV to use %s",
                    given->top ? "--top" : "--keep");
    if (format == FORMAT_NPY && !output && isatty(STDOUT_FILENO))
        return FAIL(STATUS_USAGE, ".npy is not for a terminal; pass -o FILE");
    status result = given->format ? STATUS_OK : refuse_other_format(output);
    if (!result)
        result = refuse_overwrite(given, output);
    if (result || !given->rejects_path)
        return result;

    const char *rejects = path_or_null(given->rejects_path);
    if (given->on_bad_row - 1 <= BAD_ROW_STOP)
        return FAIL(STATUS_USAGE, "--rejects needs --on-bad-row skip or --on-bad-row blank");
    if (is_same_file(output, STDOUT_FILENO, rejects, STDOUT_FILENO) || (!output && !rejects))
        return FAIL(STATUS_USAGE, "the rejects need a file of their own");
    return refuse_overwrite(given, rejects);
}

static csv_style style_for(const options *given, output_format format, const output_file *file)
{
    return (csv_style){.separator = format == FORMAT_TSV ? '\t' : ',',
                       .is_verbatim = given->verbatim,
                       .is_terminal = isatty(file->target.descriptor)};
}

static status begin_results(scoring *self, const options *given, output_format format)
{
    job *work = &self->work;
    const reader *input = &work->input;
    status result = output_open(&self->results, path_or_null(given->output_path));
    if (result)
        return result;
    if (format == FORMAT_NPY) {
        const bool knows_rows = input->knows_rows && work->on_bad_row != BAD_ROW_SKIP;
        result = npy_begin(&self->matrix, &self->results, ffnn_model_output_width(input->model),
                           knows_rows ? &input->rows : NULL);
        work->results = self->matrix.body;
        return result;
    }
    work->results = &self->results;
    work->layout = &self->layout;
    buffer header = {0};
    table_scratch scratch = {0};
    result = table_create(&self->layout, input->model, style_for(given, format, &self->results),
                          given->top);
    if (!result &&
        !(result = table_append_header(&self->layout, &input->kept_names, &scratch, &header)))
        result = output_write(&self->results, header.data, header.length);
    work->total.guarded_cells += scratch.guarded;
    table_scratch_free(&scratch);
    buffer_free(&header);
    return result;
}

static status begin_rejects(scoring *self, const options *given)
{
    job *work = &self->work;
    status result = output_open(&self->rejects, path_or_null(given->rejects_path));
    if (result)
        return result;
    if (ffnn_replacement_has_same_target(&self->rejects.target, &self->results.target))
        return FAIL(STATUS_USAGE, "the rejects need a file of their own");
    work->rejects = &self->rejects;
    work->reject_style = style_for(given, format_of(given->rejects_path), &self->rejects);

    buffer header = {0};
    const names *columns = &work->input.header;
    const char separator = work->reject_style.separator;
    buffer_printf(&header, "rejected_%s%cproblem%c", work->input.line_word, separator, separator);
    for (size_t i = 0; i < columns->count; i++)
        work->total.guarded_cells +=
            csv_append_text(&header, &work->reject_style, span_of(columns->items[i]));
    csv_end_row(&header, 0);
    result =
        header.failed ? FAIL_MEMORY() : output_write(work->rejects, header.data, header.length);
    buffer_free(&header);
    return result;
}

/* The results come last: once they are there, so is everything. */
static status publish(scoring *self)
{
    const job *work = &self->work;
    const uint64_t blank_rows = work->on_bad_row == BAD_ROW_BLANK ? work->total.bad_rows : 0;
    status result = STATUS_OK;
    if (!work->layout)
        result = npy_finish(&self->matrix, work->total.scored_rows + blank_rows);
    if (result || (result = output_sync(&self->results)) ||
        (result = output_sync(&self->rejects)) || (result = output_publish(&self->rejects)))
        return result;
    return output_publish(&self->results);
}

static void report(scoring *self)
{
    job *work = &self->work;
    const tally *total = &work->total;
    if (total->bad_rows)
        note("%s bad row%s %s; the first: %s", with_commas(total->bad_rows).text,
             plural(total->bad_rows), work->on_bad_row == BAD_ROW_SKIP ? "skipped" : "left blank",
             buffer_text(&work->first_fault));
    if (total->empty_rows)
        note("%s row%s with no values at the end passed over", with_commas(total->empty_rows).text,
             plural(total->empty_rows));
    if (total->guarded_cells)
        note("%s cell%s that a spreadsheet would run got a leading apostrophe; --verbatim leaves "
             "it out",
             with_commas(total->guarded_cells).text, plural(total->guarded_cells));
    if (isatty(STDERR_FILENO)) {
        const double seconds = seconds_now() - work->bar.start;
        note("scored %s row%s in %.2f s (%s rows/s)", with_commas(total->scored_rows).text,
             plural(total->scored_rows), seconds,
             with_commas((uint64_t)((double)total->scored_rows / seconds)).text);
    }
}

status command_score(const options *given, const ffnn_model *model)
{
    const output_format format =
        given->format ? (output_format)given->format : format_of(given->output_path);
    status result = check_options(given, format);
    if (result)
        return result;

    scoring self = {0};
    job *work = &self.work;
    work->on_bad_row = given->on_bad_row ? (bad_row_choice)(given->on_bad_row - 1) : BAD_ROW_STOP;
    progress_start(&work->bar);
    input_options reading = given->input;
    reading.keeps_every_place = work->on_bad_row == BAD_ROW_BLANK;
    result = reader_open(&work->input, model, &reading);
    /* On the automatic route a row's last digits depend on its batch. An array's batches are fixed
     * by its rows, but a text's would change with how it is spelled. */
    work->route = chosen_route(given, work->input.knows_rows ? FFNN_ROUTE_AUTOMATIC
                                                             : FFNN_ROUTE_REPRODUCIBLE);
    if (!result)
        result = begin_results(&self, given, format);
    if (!result && given->rejects_path)
        result = begin_rejects(&self, given);
    if (!result) {
        /* Rows that go to the terminal, or down a pipe that may end there, would tear the bar. */
        work->bar.is_wanted = !given->quiet && isatty(STDERR_FILENO) &&
                              lseek(self.results.target.descriptor, 0, SEEK_CUR) >= 0 &&
                              !isatty(self.results.target.descriptor);
        result = run_pipeline(work, chosen_threads(given));
        progress_erase(&work->bar);
    }
    /* Threads read an array's chunks where they lie, and never meet its end. */
    if (!result && work->input.knows_rows)
        result = source_check_unchanged(&work->input.input);
    if (!result && !(result = publish(&self)))
        report(&self);

    reader_close(&work->input);
    buffer_free(&work->first_fault);
    table_free(&self.layout);
    npy_close(&self.matrix);
    output_close(&self.results);
    output_close(&self.rejects);
    return result;
}
