#include "exercise.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROWS 19 /* more than a vector, and not a multiple of one */
/* A few bytes can declare a valid model millions of columns wide, which is only slow. */
#define MOST_COLUMNS_TO_RUN 20000

static void require(bool holds, const char *promise)
{
    if (holds)
        return;
    fprintf(stderr, "broken: %s (last error: %s)\n", promise, ffnn_last_error());
    abort();
}

/* Read a string to its end, so that the sanitizer sees a bad one. */
static void touch(const char *text)
{
    volatile size_t length = text ? strlen(text) : 0;
    (void)length;
}

/* Returns the columns in all values together. */
static size_t inspect_values(const ffnn_model *model)
{
    size_t columns = 0;
    for (size_t i = 0; i < ffnn_model_value_count(model); i++) {
        ffnn_value_info value = FFNN_VALUE_INFO_INIT;
        require(ffnn_model_value(model, i, &value) == FFNN_OK, "each value is described");
        touch(value.name);
        touch(value.operation);
        for (size_t k = 0; k < value.operand_count; k++)
            require(value.operands[k] < i, "operands come first");
        columns += value.width;
    }
    return columns;
}

static void inspect_the_rest(const ffnn_model *model)
{
    for (size_t i = 0; i < ffnn_model_input_count(model); i++) {
        ffnn_port_info input = FFNN_PORT_INFO_INIT;
        require(ffnn_model_input(model, i, &input) == FFNN_OK, "each input is described");
        touch(input.name);
    }
    for (size_t i = 0; i < ffnn_model_input_width(model); i++) {
        touch(ffnn_model_column_name(model, i));
        for (size_t k = 0; k < ffnn_model_category_count(model, i); k++) {
            const char *category = ffnn_model_category(model, i, k);
            require(ffnn_model_category_code(model, i, category, strlen(category)) >= 0,
                    "each category has a code");
        }
    }
    for (size_t i = 0; i < ffnn_model_step_count(model); i++)
        touch(ffnn_model_step_name(model, i));
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++) {
        ffnn_layer_info layer = FFNN_LAYER_INFO_INIT;
        require(ffnn_model_layer(model, i, &layer) == FFNN_OK, "each layer is described");
        float *weights = malloc(sizeof(float) * layer.inputs * layer.outputs);
        float *bias = malloc(sizeof(float) * layer.outputs);
        require(ffnn_model_group_weights(model, i, layer.groups - 1, weights, bias) == FFNN_OK,
                "weights copy out");
        free(weights);
        free(bias);
    }
}

/* Indices in and out of range, zeros to skip, and the values that are not numbers. */
static double sample(size_t i)
{
    static const double ordinary[] = {0, 1, 0.5, 0, -1, 2, 0, 3, -0.25, 0, 1};
    static const double awkward[] = {NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-42, 16777216, -300};
    return i % 29 == 28 ? awkward[i / 29 % 8] : ordinary[i % 11];
}

/* The caller frees the result. Buffers are of the exact size, so that any overrun is seen. */
static float *run(const ffnn_model *model, ffnn_route route, size_t rows, bool from_double)
{
    const size_t count = rows * ffnn_model_input_width(model);
    float *floats = malloc(count * sizeof *floats);
    double *doubles = malloc(count * sizeof *doubles);
    float *output = malloc(rows * ffnn_model_output_width(model) * sizeof *output);
    require(floats && doubles && output, "the fuzzer has memory");
    for (size_t i = 0; i < count; i++)
        floats[i] = (float)(doubles[i] = sample(i));

    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.route = route;
    ffnn_session *session;
    require(ffnn_session_create(model, &options, &session) == FFNN_OK, "a model gets a session");
    const ffnn_status status = from_double ? ffnn_run_double(session, doubles, 0, rows, output, 0)
                                           : ffnn_run(session, floats, rows, output);
    require(status == FFNN_OK, "a model that loads runs");
    ffnn_session_free(session);
    free(floats);
    free(doubles);
    return output;
}

static void require_same(const float *left, const float *right, size_t count, const char *promise)
{
    for (size_t i = 0; i < count; i++)
        require(left[i] == right[i] || (isnan(left[i]) && isnan(right[i])), promise);
}

/* The caller frees the result, which has ROWS rows. */
static float *run_reproducibly(const ffnn_model *model)
{
    float *batch = run(model, FFNN_ROUTE_REPRODUCIBLE, ROWS, false);
    float *alone = run(model, FFNN_ROUTE_REPRODUCIBLE, 1, false);
    require_same(alone, batch, ffnn_model_output_width(model), "rows are independent");
    free(alone);
    return batch;
}

static void classify(const ffnn_model *model, const float *scores)
{
    for (size_t i = 0; i < ffnn_model_output_count(model); i++) {
        ffnn_port_info output = FFNN_PORT_INFO_INIT;
        require(ffnn_model_output(model, i, &output) == FFNN_OK, "each output is described");
        touch(output.name);
        if (output.rule == FFNN_RULE_NONE)
            continue;
        const size_t count = ROWS * (size_t)output.classes_per_row;
        int32_t *classes = malloc(count * sizeof *classes);
        require(ffnn_classify(model, i, scores, ROWS, classes) == FFNN_OK, "a rule applies");
        for (size_t k = 0; k < count; k++)
            touch(ffnn_model_label(model, i, (size_t)classes[k]));
        free(classes);
    }
}

static void select_a_value(const ffnn_model *model, size_t choice)
{
    ffnn_value_info value = FFNN_VALUE_INFO_INIT;
    ffnn_model_value(model, choice % ffnn_model_value_count(model), &value);
    ffnn_model *selected;
    require(ffnn_model_select(model, &value.name, 1, &selected) == FFNN_OK, "a value is selected");
    require(ffnn_model_output_width(selected) == value.width, "its name selects that value");
    free(run(selected, FFNN_ROUTE_AUTOMATIC, ROWS, false));
    ffnn_model_free(selected);
}

static void save_and_reload(const ffnn_model *model, const float *expected)
{
    void *data;
    size_t length;
    ffnn_model *copy;
    require(ffnn_model_save_memory(model, &data, &length) == FFNN_OK, "a model that loads saves");
    require(ffnn_model_load_memory(data, length, NULL, &copy) == FFNN_OK, "a saved model loads");
    ffnn_buffer_free(data);

    const size_t width = ffnn_model_output_width(model);
    require(ffnn_model_input_width(copy) == ffnn_model_input_width(model) &&
                ffnn_model_output_width(copy) == width,
            "a saved model keeps its widths");
    float *output = run(copy, FFNN_ROUTE_REPRODUCIBLE, ROWS, false);
    require_same(output, expected, ROWS * width, "a saved model gives the same answers");
    free(output);
    ffnn_model_free(copy);
}

static void shorten(const ffnn_model *model, ffnn_precision precision, const float *reference)
{
    ffnn_model *shorter;
    require(ffnn_model_with_precision(model, precision, &shorter) == FFNN_OK,
            "a model that loads takes any precision");
    free(run(shorter, FFNN_ROUTE_AUTOMATIC, ROWS, true));
    float *batch = run_reproducibly(shorter);
    ffnn_changes changes = FFNN_CHANGES_INIT;
    require(ffnn_compare_scores(model, reference, batch, NULL, ROWS, &changes) == FFNN_OK &&
                changes.rows == ROWS && !isnan(changes.largest_change),
            "scores are compared");
    free(batch);
    ffnn_model_free(shorter);
}

/* A few outputs, so that models with few inputs go forwards and the others backwards. */
static void derive(const ffnn_model *model, size_t choice)
{
    const size_t width = ffnn_model_output_width(model), count = 1 + choice % 3;
    const size_t outputs[] = {choice % width, 0, width - 1};
    ffnn_model *derived;
    require(ffnn_model_jacobian(model, outputs, count, &derived) == FFNN_OK, "a model is derived");
    require(ffnn_model_output_width(derived) == count * (1 + ffnn_model_input_width(model)),
            "each chosen output has a derivative by each input");
    float *batch = run_reproducibly(derived);
    save_and_reload(derived, batch);
    free(batch);
    ffnn_model_free(derived);
}

void exercise_file(const void *data, size_t length, const ffnn_load_options *options)
{
    ffnn_model *model;
    if (ffnn_model_load_memory(data, length, options, &model) != FFNN_OK) {
        require(!model && ffnn_last_error()[0], "a refusal has a message and no model");
        return;
    }
    if (inspect_values(model) + ffnn_model_output_width(model) <= MOST_COLUMNS_TO_RUN) {
        inspect_the_rest(model);
        free(run(model, FFNN_ROUTE_AUTOMATIC, ROWS, true));
        free(run(model, FFNN_ROUTE_BLAS, ROWS, false));

        float *batch = run_reproducibly(model);
        classify(model, batch);
        select_a_value(model, length);
        save_and_reload(model, batch);
        shorten(model, length % 2 ? FFNN_PRECISION_INT16 : FFNN_PRECISION_INT8, batch);
        derive(model, length);
        free(batch);
    }
    ffnn_model_free(model);
}
