/* The input goes through every precision, a batch at a time. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "bench/bench.h"
#include "output/progress.h"
#include "score/job.h"
#include "util/escape.h"

/* A layer may take a shorter arithmetic for one row than for a batch, so both ways are tried. */
typedef struct {
    trial *subject;
    runner run;
    ffnn_changes changes;
} variant;

typedef struct {
    bench *whole;
    cursor rows;
    variant variants[2 * PRECISION_COUNT]; /* the first is float32, in batches */
    size_t variant_count;
    ffnn_model *inputs; /* gives back its input, so turns rows of any format into floats */
    runner to_floats;
    size_t sampled;
    buffer first_fault;
    progress bar;
} comparison;

static status select_inputs(const ffnn_model *model, ffnn_model **to_floats)
{
    names inputs = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < ffnn_model_input_count(model); i++)
        result = names_add(&inputs, span_of(value_info(model, input_info(model, i).value).name));
    if (!result)
        result = check_library(ffnn_model_select(model, inputs.items, inputs.count, to_floats),
                               STATUS_MODEL);
    names_free(&inputs);
    return result;
}

static status add_variant(comparison *self, trial *subject, ffnn_route route, uint32_t tile_rows)
{
    ffnn_session_options settings = FFNN_SESSION_OPTIONS_INIT;
    settings.route = route;
    settings.max_tile_rows = tile_rows;
    variant *next = &self->variants[self->variant_count++];
    *next = (variant){.subject = subject, .changes = FFNN_CHANGES_INIT};
    return runner_create_with(&next->run, &self->rows.input, subject->model, &settings);
}

static status open_input(comparison *self)
{
    bench *whole = self->whole;
    const reader *input = &self->rows.input;
    const ffnn_model *model = whole->trials[0].model;
    status result = cursor_open(&self->rows, model, &whole->given->input);
    for (size_t i = 0; !result && i < whole->trial_count; i++) {
        result = add_variant(self, &whole->trials[i], scoring_route(whole->given, input), 0);
        if (!result && i > 0)
            result = add_variant(self, &whole->trials[i],
                                 chosen_route(whole->given, FFNN_ROUTE_AUTOMATIC), 1);
    }
    if (result || (result = select_inputs(model, &self->inputs)))
        return result;
    return runner_create(&self->to_floats, input, self->inputs, FFNN_ROUTE_AUTOMATIC);
}

/* Afterwards, the float32 runner's `is_bad` also flags the rows that the reader found fault with.
 */
static status leave_out_bad_rows(comparison *self)
{
    const batch *rows = &self->rows.rows;
    runner *reference = &self->variants[0].run;
    for (size_t i = 0; i < rows->rows; i++) {
        const fault kind = rows->info[i].fault;
        reference->is_bad[i] = kind != FAULT_NONE;
        if (!kind)
            continue;
        const bool stops = stops_any_job(kind) ||
                           chosen(self->whole->given->on_bad_row, BAD_ROW_SKIP) == BAD_ROW_STOP;
        if (self->whole->bad_rows++ > 0 && !stops)
            continue;
        const status result = fail_on_row(reference, &self->rows, i);
        if (stops || result != STATUS_DATA)
            return result;
        buffer_append_text(&self->first_fault, failure_message());
    }
    return STATUS_OK;
}

static status add_to_sample(comparison *self)
{
    const reader *input = &self->rows.input;
    const status result = runner_score(&self->to_floats, &self->rows.rows);
    for (size_t row = 0;
         !result && row < self->rows.rows.rows && self->sampled < self->whole->sample_rows; row++) {
        if (self->variants[0].run.is_bad[row])
            continue;
        float *to = self->whole->sample + self->sampled++ * input->width;
        memcpy(to, self->to_floats.scores + row * input->width, input->width * sizeof *to);
        /* An integer that no float holds comes back as NaN. Any other keeps the work alike. */
        for (size_t i = 0; i < input->width; i++)
            if (isnan(to[i]) && input->kinds[i] == FFNN_COLUMN_INTEGER &&
                !ffnn_model_column_is_imputed(input->model, i))
                to[i] = (float)(self->sampled * input->width + i);
    }
    return result;
}

static status compare_batch(comparison *self)
{
    batch *rows = &self->rows.rows;
    const runner *reference = &self->variants[0].run;
    status result = STATUS_OK;
    for (variant *each = self->variants; !result && each < self->variants + self->variant_count;
         each++) {
        result = runner_score(&each->run, rows);
        if (!result && each == self->variants)
            result = leave_out_bad_rows(self);
        if (!result)
            result = check_library(ffnn_compare_scores(reference->model, reference->scores,
                                                       each->run.scores, reference->is_bad,
                                                       rows->rows, &each->changes),
                                   STATUS_MODEL);
    }
    progress_update(&self->bar, self->variants[0].changes.rows + self->whole->bad_rows, -1);
    return result || self->sampled == self->whole->sample_rows ? result : add_to_sample(self);
}

static void keep_worse(const ffnn_changes *found, ffnn_changes *worst)
{
    worst->rows = found->rows;
    worst->largest_output = found->largest_output;
    worst->largest_change = fmax(worst->largest_change, found->largest_change);
    if (found->changed_labels > worst->changed_labels)
        worst->changed_labels = found->changed_labels;
}

/* A short input is repeated. */
static status finish(comparison *self)
{
    bench *whole = self->whole;
    const char *first_fault = buffer_text(&self->first_fault);
    if (self->sampled == 0)
        return whole->bad_rows ? FAIL(STATUS_DATA, "every row is bad; the first: %s", first_fault)
                               : FAIL(STATUS_DATA, "the input has no rows to time");
    if (whole->bad_rows)
        note("%s bad row%s left out; the first: %s", with_commas(whole->bad_rows).text,
             plural(whole->bad_rows), first_fault);
    const size_t width = self->rows.input.width, filled = self->sampled * width;
    for (size_t i = filled; i < whole->sample_rows * width; i++)
        whole->sample[i] = whole->sample[i - filled];
    return STATUS_OK;
}

status compare_on_input(bench *self)
{
    comparison work = {.whole = self};
    progress_start(&work.bar);
    work.bar.is_wanted = !self->given->quiet && isatty(STDERR_FILENO);
    status result = open_input(&work);
    while (!result && !(result = cursor_advance(&work.rows)) && work.rows.rows.rows > 0)
        result = compare_batch(&work);
    progress_erase(&work.bar);
    if (!result)
        result = finish(&work);

    for (variant *each = work.variants; each < work.variants + work.variant_count; each++) {
        keep_worse(&each->changes, &each->subject->changes);
        runner_free(&each->run);
    }
    runner_free(&work.to_floats);
    ffnn_model_free(work.inputs);
    buffer_free(&work.first_fault);
    cursor_close(&work.rows);
    return result;
}
