#include "bench/bench.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "util/escape.h"

enum { MOST_ROWS = 65536, MOST_BYTES = 64 << 20 };

static bool has_input(const bench *self)
{
    return self->given->inputs.count > 0;
}

static bool has_labels(const bench *self)
{
    const ffnn_model *model = self->trials[0].model;
    return output_info(model, classified_output(model)).rule != FFNN_RULE_NONE;
}

static double share_of_labels(const trial *each)
{
    return (double)each->changes.changed_labels / (double)each->changes.rows;
}

/* ---- For people ---- */

static double speedup(const bench *self, const trial *each, size_t index)
{
    return self->trials[0].seconds[index] / each->seconds[index];
}

static void append_summary(const bench *self, buffer *out)
{
    size_t many = self->case_count - 1;
    while (self->cases[many].threads > 1)
        many--;
    buffer_append_text(out, "Precision  Speed: one row  many rows");
    if (has_input(self))
        buffer_printf(out, "  Largest change%s", has_labels(self) ? "  Labels that change" : "");
    for (const trial *each = self->trials; each < self->trials + self->trial_count; each++) {
        buffer_printf(out, "\n%-9s %14.2fx %9.2fx", precision_name(each->model),
                      speedup(self, each, 0), speedup(self, each, many));
        if (!has_input(self) || each == self->trials)
            continue;
        buffer_printf(out, " %15.3g", each->changes.largest_change);
        if (has_labels(self))
            buffer_printf(out, "  %.3g%% (%s row%s)", 100 * share_of_labels(each),
                          with_commas(each->changes.changed_labels).text,
                          plural(each->changes.changed_labels));
    }
    if (has_input(self))
        buffer_printf(out, "\n\nChanges are from float32, whose largest output is %.3g.\n",
                      self->trials[0].changes.largest_output);
    else
        buffer_append_text(out,
                           "\n\nGive an INPUT to see how far its outputs and labels change.\n");
    for (const trial *each = self->trials + 1; each < self->trials + self->trial_count; each++)
        if (!each->is_used)
            buffer_printf(out, "At %s, every layer stayed in float32.\n",
                          precision_name(each->model));
}

static void append_duration(buffer *out, double seconds)
{
    if (seconds < 1e-3)
        buffer_printf(out, " %11.3f us", seconds * 1e6);
    else
        buffer_printf(out, " %11.3f ms", seconds * 1e3);
}

static void append_times(const bench *self, buffer *out)
{
    buffer_printf(out, "\nMedian times of ffnn_run on %s rows\n%11s %8s  %-9s %14s %14s %14s\n",
                  has_input(self) ? "file" : "random", "rows a call", "threads", "precision",
                  "a call", "a row", "rows/s");
    for (size_t i = 0; i < self->case_count; i++) {
        const size_t rows = self->cases[i].rows;
        for (const trial *each = self->trials; each < self->trials + self->trial_count; each++) {
            buffer_printf(out, "%11s %8zu  %-9s", with_commas(rows).text, self->cases[i].threads,
                          precision_name(each->model));
            append_duration(out, each->seconds[i]);
            append_duration(out, each->seconds[i] / (double)rows);
            buffer_printf(out, " %14s\n",
                          with_commas((uint64_t)((double)rows / each->seconds[i])).text);
        }
    }
}

static void describe(const bench *self, buffer *out)
{
    const uint64_t rows = self->trials[0].changes.rows;
    if (has_input(self))
        buffer_printf(out, "On %s row%s", with_commas(rows).text, plural(rows));
    else
        buffer_append_text(out, "On random rows");
    if (self->bad_rows)
        buffer_printf(out, " (and %s bad, left out)", with_commas(self->bad_rows).text);
    buffer_printf(out, ", with %s kernels\n\n", ffnn_instruction_set());
    append_summary(self, out);
    append_times(self, out);
}

/* ---- As JSON ---- */

static void append_json_cases(const bench *self, const trial *each, const char *indent, buffer *out)
{
    buffer_append_text(out, "\"cases\": [");
    for (size_t i = 0; i < self->case_count; i++)
        buffer_printf(out,
                      "%s\n%s  {\"rows\": %zu, \"threads\": %zu, \"seconds_per_call\": %.4g, "
                      "\"rows_per_second\": %.0f}",
                      i ? "," : "", indent, self->cases[i].rows, self->cases[i].threads,
                      each->seconds[i], (double)self->cases[i].rows / each->seconds[i]);
    buffer_printf(out, "\n%s]", indent);
}

static void append_json_number(const char *key, bool is_known, double value, buffer *out)
{
    if (!is_known)
        buffer_printf(out, "\"%s\": null, ", key);
    else if (isinf(value))
        buffer_printf(out, "\"%s\": 1e999, ", key); /* JSON has no word for it. */
    else
        buffer_printf(out, "\"%s\": %.9g, ", key, value);
}

/* The outer "cases" are those of the model's own precision. */
static void append_json(const bench *self, ffnn_precision own, buffer *out)
{
    const trial *end = self->trials + self->trial_count;
    buffer_printf(out,
                  "{\n  \"kernels\": \"%s\",\n  \"input\": \"%s\",\n  \"rows\": %" PRIu64
                  ", \"bad_rows\": %" PRIu64 ",\n  ",
                  ffnn_instruction_set(), has_input(self) ? "file" : "random",
                  self->trials[0].changes.rows, self->bad_rows);
    append_json_number("largest_output", has_input(self), self->trials[0].changes.largest_output,
                       out);
    for (const trial *each = self->trials; each < end; each++)
        if (ffnn_model_precision(each->model) == own)
            append_json_cases(self, each, "  ", out);
    buffer_append_text(out, ",\n  \"precisions\": [");
    for (const trial *each = self->trials; each < end; each++) {
        buffer_printf(out, "%s\n    {\"precision\": \"%s\", ", each == self->trials ? "" : ",",
                      precision_name(each->model));
        append_json_number("largest_change", has_input(self), each->changes.largest_change, out);
        append_json_number("changed_labels", has_input(self) && has_labels(self),
                           share_of_labels(each), out);
        append_json_cases(self, each, "    ", out);
        buffer_append_byte(out, '}');
    }
    buffer_append_text(out, "\n  ]\n}\n");
}

/* ---- The command ---- */

/* --precision leaves just itself, and float32 to compare it with. */
static status create_trials(bench *self, const ffnn_model *model)
{
    status result = STATUS_OK;
    for (ffnn_precision each = 0; !result && (int)each < PRECISION_COUNT; each++) {
        if (self->given->precision.is_given && each && each != ffnn_model_precision(model))
            continue;
        trial *next = &self->trials[self->trial_count++];
        result = check_library(ffnn_model_with_precision(model, each, &next->model), STATUS_MODEL);
    }
    return result;
}

status command_bench(const options *given, const ffnn_model *model)
{
    const size_t inputs = ffnn_model_input_width(model);
    const size_t outputs = ffnn_model_output_width(model);
    bench self = {.given = given, .sample_rows = MOST_ROWS};
    while (self.sample_rows > 1 &&
           self.sample_rows * (inputs + outputs) * sizeof(float) > MOST_BYTES)
        self.sample_rows /= 2;
    self.sample = calloc(self.sample_rows * inputs, sizeof(float));
    self.output = calloc(self.sample_rows * outputs, sizeof(float));
    status result = self.sample && self.output ? create_trials(&self, model) : FAIL_MEMORY();
    if (!result && has_input(&self))
        result = compare_on_input(&self);
    else if (!result)
        fill_with_noise(model, self.sample, self.sample_rows);
    if (!result && !(result = time_trials(&self))) {
        buffer report = {0};
        if (given->json)
            append_json(&self, ffnn_model_precision(model), &report);
        else
            describe(&self, &report);
        result = print_and_free(&report);
    }
    for (size_t i = 0; i < self.trial_count; i++)
        ffnn_model_free(self.trials[i].model);
    free(self.sample);
    free(self.output);
    return result;
}
