#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"
#include "commands/overwrite.h"
#include "score/job.h"
#include "util/escape.h"
#include "util/files.h"
#include "util/parquet.h"

static output_format format_of(const char *path)
{
    if (has_extension(path, ".npy"))
        return FORMAT_NPY;
    if (has_extension(path, ".parquet") || has_extension(path, ".pq"))
        return FORMAT_PARQUET;
    return has_extension(path, ".tsv") || has_extension(path, ".tab") ? FORMAT_TSV : FORMAT_CSV;
}

/* A CSV file under one of these names would fail only later, in whatever reads it. */
static status refuse_other_format(const char *path)
{
    static const char *const others[] = {".gz",  ".bz2",  ".xz",   ".zst",   ".zip",     ".npz",
                                         ".xls", ".xlsx", ".json", ".jsonl", ".feather", ".arrow"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (has_extension(path, others[i]))
            return FAIL(STATUS_USAGE,
                        "score cannot write %s; name a .csv, .tsv, .npy or .parquet file",
                        others[i]);
    return STATUS_OK;
}

/* A misspelled name should not wait for the files before it to be scored. */
static status check_inputs(const names *inputs)
{
    if (inputs->count == 0)
        return FAIL(STATUS_USAGE, "score needs an INPUT, or - for standard input");
    for (size_t i = 0, streams = 0; i < inputs->count; i++) {
        const char *path = path_or_null(inputs->items[i]);
        if (!path && streams++ > 0)
            return FAIL(STATUS_USAGE, "standard input can be read only once");
        if (path && i > 0 && access(path, R_OK) != 0)
            return fail_errno("open", path);
    }
    return STATUS_OK;
}

static status check_options(const options *given, output_format format)
{
    const char *output = path_or_null(given->output_path);
    if (format == FORMAT_NPY && (given->input.keep.count > 0 || given->top))
        return FAIL(STATUS_USAGE, ".npy holds only the output matrix; write CSV to use %s",
                    given->top ? "--top" : "--keep");
    if (format >= FORMAT_NPY && !output && isatty(STDOUT_FILENO))
        return FAIL(STATUS_USAGE, "%s is not for a terminal; pass -o FILE",
                    format == FORMAT_NPY ? ".npy" : "Parquet");
    status result = given->format.is_given ? STATUS_OK : refuse_other_format(output);
    if (!result && format == FORMAT_PARQUET)
        result = require_parquet(output ? output : "standard output");
    if (!result)
        result = refuse_overwrite(given, output);
    if (result || !given->rejects_path)
        return result;

    const char *rejects = path_or_null(given->rejects_path);
    if (chosen(given->on_bad_row, BAD_ROW_STOP) == BAD_ROW_STOP)
        return FAIL(STATUS_USAGE, "--rejects needs --on-bad-row skip or --on-bad-row blank");
    if (is_same_file(output, STDOUT_FILENO, rejects, STDOUT_FILENO) || (!output && !rejects))
        return FAIL(STATUS_USAGE, "the rejects need a file of their own");
    if (format_of(rejects) >= FORMAT_NPY || refuse_other_format(rejects))
        return FAIL(STATUS_USAGE, "the rejects are text; name a .csv or .tsv file");
    return refuse_overwrite(given, rejects);
}

static csv_style style_for(const options *given, output_format format, const output_file *file)
{
    return (csv_style){.separator = format == FORMAT_TSV ? '\t' : ',',
                       .is_verbatim = given->verbatim,
                       .is_terminal = isatty(file->target.descriptor)};
}

static status open_outputs(job *work, const options *given, output_format format)
{
    const reader *input = &work->input;
    status result = layout_create(&work->layout, input->model, given->top, &input->kept_names);
    if (result || (result = output_open(&work->results, path_or_null(given->output_path))))
        return result;
    work->style = style_for(given, format, &work->results);
    /* Rows that go to the terminal, or down a pipe that may end there, would tear the bar. */
    const int descriptor = work->results.target.descriptor;
    work->bar.is_wanted = !given->quiet && isatty(STDERR_FILENO) &&
                          lseek(descriptor, 0, SEEK_CUR) >= 0 && !isatty(descriptor);

    output_file *rejects = &work->rejects.file;
    if (!given->rejects_path || (result = output_open(rejects, path_or_null(given->rejects_path))))
        return result;
    work->rejects.style = style_for(given, format_of(given->rejects_path), rejects);
    return ffnn_replacement_has_same_target(&rejects->target, &work->results.target)
               ? FAIL(STATUS_USAGE, "the rejects need a file of their own")
               : STATUS_OK;
}

/* Columns that go by position or number must have the same names in each input that names them. */
static status check_same_columns(const reader *input, names *earlier)
{
    const size_t unnamed = ffnn_model_column_name(input->model, 0) ? 0 : input->width;
    status result = STATUS_OK;
    for (size_t i = 0; !result && input->has_header && i < unnamed + input->kept_names.count; i++) {
        const char *name = i < unnamed ? input->header.items[input->positions[i]]
                                       : input->kept_names.items[i - unnamed];
        if (i == earlier->count)
            result = names_add(earlier, span_of(name));
        else if (!ffnn_names_are_alike(name, earlier->items[i]))
            result = FAIL(STATUS_DATA,
                          "%s has the column '%s' where an earlier input has '%s'; give %s the "
                          "columns' names",
                          input->source.name, name, earlier->items[i],
                          i < unnamed ? "--columns" : "--keep");
    }
    return result;
}

static status score_input(job *work, const options *given, bool is_first)
{
    const reader *input = &work->input;
    work->route = scoring_route(given, input);
    work->total.lines = 0;
    status result = work->format->begin(work, is_first);
    if (!result && given->rejects_path)
        result = rejects_begin(work, is_first);
    if (!result)
        result = run_pipeline(work, chosen_threads(given));
    progress_erase(&work->bar);
    /* Only CSV is read to its end. Damage in another format may be a change that is under way. */
    if (input->format != INPUT_CSV && (!result || result == STATUS_DATA) &&
        source_check_unchanged(&input->source))
        return STATUS_IO;
    return result;
}

static status score_inputs(job *work, const options *given, const ffnn_model *model,
                           output_format format)
{
    input_options reading = given->input;
    reading.keeps_every_place = work->on_bad_row == BAD_ROW_BLANK;
    reading.needs_fields = given->rejects_path != NULL;
    reading.keeps_types = format == FORMAT_PARQUET;
    reading.threads = chosen_threads(given);
    names columns = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < given->inputs.count; i++) {
        reading.path = path_or_null(given->inputs.items[i]);
        result = reader_open(&work->input, model, &reading);
        if (!result)
            result = check_same_columns(&work->input, &columns);
        if (!result && i == 0)
            result = open_outputs(work, given, format);
        if (!result)
            result = score_input(work, given, i == 0);
        reader_close(&work->input);
    }
    names_free(&columns);
    return result;
}

/* The results come last: once they are there, so is everything. */
static status publish(job *work)
{
    status result = work->format->finish ? work->format->finish(work) : STATUS_OK;
    if (result || (result = output_sync(&work->results)) ||
        (result = output_sync(&work->rejects.file)) ||
        (result = output_publish(&work->rejects.file)))
        return result;
    return output_publish(&work->results);
}

static void report(job *work)
{
    const tally *total = &work->total;
    if (total->bad_rows)
        note("%s bad row%s %s; the first: %s", with_commas(total->bad_rows).text,
             plural(total->bad_rows), work->on_bad_row == BAD_ROW_SKIP ? "skipped" : "left blank",
             buffer_text(&work->first_fault));
    if (total->unknown_rows)
        note("%s row%s scored with a category that the model does not know; the first: %s",
             with_commas(total->unknown_rows).text, plural(total->unknown_rows),
             buffer_text(&work->first_unknown));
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
        (output_format)chosen(given->format, format_of(given->output_path));
    status result = check_inputs(&given->inputs);
    if (result || (result = check_options(given, format)))
        return result;

    job work = {.has_one_input = given->inputs.count == 1,
                .on_bad_row = (bad_row_choice)chosen(given->on_bad_row, BAD_ROW_STOP),
                .format = format == FORMAT_PARQUET ? &parquet_results
                          : format == FORMAT_NPY   ? &npy_results
                                                   : &csv_results};
    progress_start(&work.bar);
    if (!(result = score_inputs(&work, given, model, format)) && !(result = publish(&work)))
        report(&work);

    buffer_free(&work.first_fault);
    buffer_free(&work.first_unknown);
    layout_free(&work.layout);
    npy_close(&work.matrix);
    output_close(&work.results);
    rejects_free(&work.rejects);
    return result;
}
