#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "commands/model.h"
#include "score/runner.h"
#include "util/escape.h"

enum { MOST_ROWS = 65536, MOST_BYTES = 64 << 20, MOST_SAMPLES = 4096, LEAST_SAMPLES = 3 };
static const double seconds_per_case = 0.2;
/* A sample spans enough calls to dwarf the reading of the clock. */
static const double seconds_per_sample = 20e-6;

typedef struct {
    const ffnn_model *model;
    size_t rows;
    float *input, *output;
    size_t next_row;
    buffer report;
} bench;

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Seconds a call. Each call gets other rows, so that no cache or predictor learns them. */
static double time_calls(bench *self, ffnn_session *session, size_t rows, size_t calls)
{
    const size_t width = ffnn_model_input_width(self->model);
    const double start = seconds_now();
    for (size_t i = 0; i < calls; i++) {
        if (self->next_row + rows > self->rows)
            self->next_row = 0;
        ffnn_run(session, self->input + self->next_row * width, rows, self->output);
        self->next_row += rows;
    }
    return (seconds_now() - start) / (double)calls;
}

static void append_duration(buffer *out, double seconds)
{
    if (seconds < 1e-3)
        buffer_printf(out, " %11.3f us", seconds * 1e6);
    else
        buffer_printf(out, " %11.3f ms", seconds * 1e3);
}

static status time_case(bench *self, const options *given, size_t rows, size_t threads)
{
    ffnn_session *session;
    const status result =
        create_session(self->model, threads, chosen_route(given, FFNN_ROUTE_AUTOMATIC), &session);
    if (result)
        return result;
    size_t calls = 1;
    time_calls(self, session, rows, 1);
    while (time_calls(self, session, rows, calls) * (double)calls < seconds_per_sample)
        calls *= 2;

    double samples[MOST_SAMPLES];
    size_t count = 0;
    const double deadline = seconds_now() + seconds_per_case;
    while (count < LEAST_SAMPLES || (count < MOST_SAMPLES && seconds_now() < deadline))
        samples[count++] = time_calls(self, session, rows, calls);
    qsort(samples, count, sizeof *samples, compare_doubles);
    const double median = samples[count / 2];
    threads = ffnn_session_threads(session);
    ffnn_session_free(session);

    if (given->json) {
        buffer_printf(&self->report,
                      "%s\n    {\"rows\": %zu, \"threads\": %zu, \"seconds_per_call\": %.4g, "
                      "\"rows_per_second\": %.0f}",
                      rows == 1 ? "" : ",", rows, threads, median, (double)rows / median);
        return STATUS_OK;
    }
    buffer_printf(&self->report, "%11s %8zu", with_commas(rows).text, threads);
    append_duration(&self->report, median);
    append_duration(&self->report, median / (double)rows);
    buffer_printf(&self->report, " %14s\n", with_commas((uint64_t)((double)rows / median)).text);
    return STATUS_OK;
}

/* A model that gives back its input turns rows of any format into a matrix of floats. */
static status select_inputs(const ffnn_model *model, ffnn_model **echo)
{
    names inputs = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < ffnn_model_input_count(model); i++)
        result = names_add(&inputs, span_of(value_info(model, input_info(model, i).value).name));
    if (!result)
        result =
            check_library(ffnn_model_select(model, inputs.items, inputs.count, echo), STATUS_MODEL);
    names_free(&inputs);
    return result;
}

static status copy_batch(bench *self, cursor *rows, runner *check, runner *echo, size_t *filled)
{
    const size_t width = ffnn_model_input_width(self->model);
    const size_t count = smaller(rows->rows.rows, self->rows - *filled);
    status result = runner_score(check, &rows->rows);
    for (size_t i = 0; !result && i < count; i++)
        if (rows->rows.info[i].fault)
            result = fail_on_row(check, rows, i);
    if (result || (result = runner_score(echo, &rows->rows)))
        return result;
    memcpy(self->input + *filled * width, echo->scores, count * width * sizeof(float));
    /* An integer that no float holds comes back as NaN. Any other keeps the work alike. */
    for (size_t i = *filled * width; i < (*filled + count) * width; i++)
        if (isnan(self->input[i]) && rows->input.kinds[i % width] == FFNN_COLUMN_INTEGER &&
            !ffnn_model_column_is_imputed(self->model, i % width))
            self->input[i] = (float)i;
    *filled += count;
    return STATUS_OK;
}

/* A short file is repeated. */
static status fill_from_file(bench *self, const options *given)
{
    cursor rows = {0};
    runner check = {0};
    runner echo = {0};
    ffnn_model *inputs = NULL;
    size_t filled = 0;
    status result = cursor_open(&rows, self->model, &given->input);
    if (!result && !(result = select_inputs(self->model, &inputs)) &&
        !(result = runner_create(&check, &rows.input, self->model, FFNN_ROUTE_AUTOMATIC)))
        result = runner_create(&echo, &rows.input, inputs, FFNN_ROUTE_AUTOMATIC);
    while (!result && filled < self->rows && !(result = cursor_advance(&rows)) &&
           rows.rows.rows > 0)
        result = copy_batch(self, &rows, &check, &echo, &filled);
    if (!result && filled == 0)
        result = FAIL(STATUS_DATA, "the input has no rows to time");

    const size_t width = ffnn_model_input_width(self->model);
    for (size_t i = filled * width; !result && i < self->rows * width; i++)
        self->input[i] = self->input[i - filled * width];
    runner_free(&echo);
    runner_free(&check);
    ffnn_model_free(inputs);
    cursor_close(&rows);
    return result;
}

static status time_all(bench *self, const options *given)
{
    const char *source_of_rows = given->inputs.count > 0 ? "file" : "random";
    if (given->json)
        buffer_printf(&self->report,
                      "{\n  \"kernels\": \"%s\",\n  \"input\": \"%s\",\n  \"cases\": [",
                      ffnn_instruction_set(), source_of_rows);
    else
        buffer_printf(&self->report,
                      "Median times of ffnn_run on %s rows, with %s kernels\n\n"
                      "%11s %8s %14s %14s %14s\n",
                      source_of_rows, ffnn_instruction_set(), "rows a call", "threads", "a call",
                      "a row", "rows/s");
    status result = STATUS_OK;
    for (size_t rows = 1; !result && rows <= smaller(self->rows, 4096); rows *= 16)
        result = time_case(self, given, rows, 1);
    if (!result && chosen_threads(given) > 1 && self->rows > 1)
        result = time_case(self, given, self->rows, chosen_threads(given));
    if (given->json)
        buffer_append_text(&self->report, "\n  ]\n}\n");
    return result ? result : print_and_free(&self->report);
}

status command_bench(const options *given, const ffnn_model *model)
{
    const size_t inputs = ffnn_model_input_width(model);
    const size_t outputs = ffnn_model_output_width(model);
    bench self = {.model = model, .rows = MOST_ROWS};
    while (self.rows > 1 && self.rows * (inputs + outputs) * sizeof(float) > MOST_BYTES)
        self.rows /= 2;
    self.input = calloc(self.rows * inputs, sizeof(float));
    self.output = calloc(self.rows * outputs, sizeof(float));
    status result = self.input && self.output ? STATUS_OK : FAIL_MEMORY();
    if (!result && given->inputs.count > 0)
        result = fill_from_file(&self, given);
    else if (!result)
        fill_with_noise(model, self.input, self.rows);
    if (!result)
        result = time_all(&self, given);
    buffer_free(&self.report);
    free(self.input);
    free(self.output);
    return result;
}
