#include "jacobian_oracle.h"

#include <stdlib.h>
#include <string.h>

#define STEP 1e-6
#define TOLERANCE 5e-5

/* For each row, the outputs and then outputs x inputs. NaN where the slopes on the two sides
 * differ. */
static double *reference_jacobian(const ffnn_graph *graph, const float *input, size_t rows)
{
    const size_t inputs = graph->input_width, outputs = graph->output_width;
    double *all = allocate(rows * outputs, (1 + inputs) * sizeof *all), *next = all;
    double *moved = allocate(2 * inputs + 1, inputs * sizeof *moved);
    for (const float *x = input; x < input + rows * inputs; x += inputs) {
        for (size_t i = 0; i < (2 * inputs + 1) * inputs; i++)
            moved[i] = x[i % inputs];
        for (size_t j = 0; j < inputs; j++) {
            moved[(2 * j + 1) * inputs + j] -= STEP;
            moved[(2 * j + 2) * inputs + j] += STEP;
        }
        double *y = graph_reference(graph, moved, 2 * inputs + 1);
        for (size_t i = 0; i < outputs; i++)
            *next++ = y[i];
        for (size_t i = 0; i < outputs; i++) {
            for (size_t j = 0; j < inputs; j++) {
                const double left = (y[i] - y[(2 * j + 1) * outputs + i]) / STEP;
                const double right = (y[(2 * j + 2) * outputs + i] - y[i]) / STEP;
                *next++ =
                    fabs(left - right) < TOLERANCE * (1 + fabs(left)) ? (left + right) / 2 : NAN;
            }
        }
        free(y);
    }
    free(moved);
    return all;
}

static float *run_reproducibly(const ffnn_model *model, const float *input, size_t rows)
{
    const size_t bytes = rows * ffnn_model_output_width(model) * sizeof(float);
    float *guarded = guarded_alloc(bytes), *result = allocate(bytes, 1);
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
    assert_ok(ffnn_run(session, input, rows, guarded));
    ffnn_session_free(session);
    memcpy(result, guarded, bytes);
    guarded_free(guarded, bytes);
    return result;
}

static ffnn_model *reloaded(const ffnn_model *model)
{
    void *data = NULL;
    size_t length = 0;
    ffnn_model *loaded = NULL;
    assert_ok(ffnn_model_save_memory(model, &data, &length));
    assert_ok(ffnn_model_load_memory(data, length, NULL, &loaded));
    ffnn_buffer_free(data);
    return loaded;
}

static void assert_reloads(const ffnn_model *model, const float *input, size_t rows)
{
    ffnn_model *loaded = reloaded(model);
    float *before = run_reproducibly(model, input, rows);
    float *after = run_reproducibly(loaded, input, rows);
    for (size_t i = 0; i < rows * ffnn_model_output_width(model); i++)
        if (before[i] != after[i] && !(isnan(before[i]) && isnan(after[i])))
            fail_msg("result %zu is %.9g, but %.9g once saved", i, before[i], after[i]);
    free(after);
    free(before);
    ffnn_model_free(loaded);
}

/* `chosen` is NULL for all outputs. */
static void assert_derives(const ffnn_model *model, const size_t *chosen, const float *input,
                           size_t rows, const double *reference, bool saves)
{
    const size_t inputs = ffnn_model_input_width(model), outputs = ffnn_model_output_width(model);
    const size_t count = chosen ? 1 : outputs, width = count * (1 + inputs);
    ffnn_model *derived = NULL;
    assert_ok(ffnn_model_jacobian(model, chosen, count, &derived));
    assert_int_equal(ffnn_model_output_width(derived), width);
    float *actual = allocate(rows * width, sizeof *actual);
    double *expected = allocate(rows * width, sizeof *expected);
    run_model(derived, input, rows, actual);
    for (size_t i = 0; i < rows * width; i++) {
        const size_t j = i % width;
        const size_t at = !chosen ? j : j ? outputs + *chosen * inputs + j - 1 : *chosen;
        expected[i] = reference[i / width * outputs * (1 + inputs) + at];
        if (j >= count && isnan(expected[i]))
            actual[i] = NAN;
    }
    assert_close(actual, expected, rows * width, TOLERANCE);
    if (saves)
        assert_reloads(derived, input, rows);
    free(expected);
    free(actual);
    ffnn_model_free(derived);
}

double assert_jacobian_matches(const ffnn_graph *graph, const float *input, size_t rows,
                               const size_t *outputs, size_t count)
{
    double *reference = reference_jacobian(graph, input, rows);
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = graph_model(graph);
        for (size_t i = 0; i <= count; i++)
            assert_derives(model, i < count ? &outputs[i] : NULL, input, rows, reference, false);
        ffnn_model_free(model);
    }
    /* Reading folds what a graph computes from constants alone, so only a model that has been read
     * is sure to keep its bits. */
    ffnn_model *built = graph_model(graph), *read = reloaded(built);
    for (size_t i = 0; i <= count; i++)
        assert_derives(read, i < count ? &outputs[i] : NULL, input, rows, reference, true);
    ffnn_model_free(read);
    ffnn_model_free(built);
    const size_t total = rows * graph->output_width * (1 + graph->input_width);
    size_t compared = 0;
    for (size_t i = 0; i < total; i++)
        compared += !isnan(reference[i]);
    free(reference);
    return (double)compared / (double)total;
}
