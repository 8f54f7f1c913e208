/* Each folder of tests/models, and of the folders that FFNN_EXTRA_MODELS lists, is one test. */
#include <glob.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/support.h"

typedef struct {
    size_t rows, width;
    float *numbers;
} matrix;

/* Valid until the next call. */
static const char *path_in(const char *folder, const char *name)
{
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s", folder, name);
    return path;
}

static matrix read_npy(const char *path)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    char header[256] = "";
    assert_int_equal(fseek(file, 10, SEEK_SET), 0);
    assert_non_null(fgets(header, sizeof header, file));
    const char *start = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
    assert_memory_equal(header, start, strlen(start));
    char *comma = NULL;
    matrix m = {.rows = strtoul(header + strlen(start), &comma, 10)};
    m.width = strtoul(comma + 1, NULL, 10);
    m.numbers = allocate(m.rows * m.width, sizeof *m.numbers);
    assert_int_equal(fread(m.numbers, m.width * sizeof *m.numbers, m.rows, file), m.rows);
    assert_int_equal(fclose(file), 0);
    return m;
}

/* What a precision adds to a case's own tolerance: a share of the largest expected value. */
static double allowance(const ffnn_model *model, const matrix *expected)
{
    static const double shares[] = {[FFNN_PRECISION_INT16] = 2e-3, [FFNN_PRECISION_INT8] = 6e-2};
    float largest = 0; /* as a double, this loop crashes GCC 12 for Arm */
    for (size_t i = 0; i < expected->rows * expected->width; i++)
        largest = fmaxf(largest, fabsf(expected->numbers[i]));
    return shares[ffnn_model_precision(model)] * largest;
}

static void check_numbers(const json_t *settings, const ffnn_model *model, const float *actual,
                          const matrix *expected)
{
    const double absolute =
        json_number_value(json_object_get(settings, "atol")) + allowance(model, expected);
    const double relative = json_number_value(json_object_get(settings, "rtol"));
    for (size_t i = 0; i < expected->rows * expected->width; i++) {
        const double wanted = expected->numbers[i];
        if (!(fabs(actual[i] - wanted) <= absolute + relative * fabs(wanted)))
            fail_msg("row %zu, column %zu: %.9g, not %.9g", i / expected->width,
                     i % expected->width, actual[i], wanted);
    }
}

static void check_labels(const char *folder, const ffnn_model *model, const float *scores,
                         size_t rows)
{
    /* At a shorter precision, a row close to a tie may go either way. */
    const bool is_exact = ffnn_model_precision(model) == FFNN_PRECISION_FLOAT32;
    FILE *file = is_exact ? fopen(path_in(folder, "expected_labels.txt"), "r") : NULL;
    if (!file)
        return;
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    size_t output = 0;
    for (; !port.rule; output++)
        assert_ok(ffnn_model_output(model, output, &port));
    output--;
    int32_t *classes = allocate(rows * port.classes_per_row, sizeof *classes);
    assert_ok(ffnn_classify(model, output, scores, rows, classes));
    for (size_t row = 0; row < rows; row++) {
        char actual[1024] = "";
        char expected[1024] = "";
        for (size_t i = 0, used = 0; i < port.classes_per_row; i++, used = strlen(actual)) {
            const int32_t index = classes[row * port.classes_per_row + i];
            const char *label = ffnn_model_label(model, output, (size_t)index);
            if (label && port.rule != FFNN_RULE_MULTILABEL)
                (void)snprintf(actual, sizeof actual, "%s", label);
            else
                (void)snprintf(actual + used, sizeof actual - used, "%s%d", i ? "," : "", index);
        }
        assert_non_null(fgets(expected, sizeof expected, file));
        expected[strcspn(expected, "\n")] = '\0';
        assert_string_equal(actual, expected);
    }
    free(classes);
    assert_int_equal(fclose(file), 0);
}

static void check_saved_copy(const char *folder, const ffnn_model *model, const matrix *input,
                             const float *output)
{
    void *bytes = NULL;
    size_t length = 0;
    ffnn_model *copy = NULL;
    assert_ok(ffnn_model_save_memory(model, &bytes, &length));
    assert_ok(ffnn_model_load_memory(bytes, length, NULL, &copy));
    ffnn_buffer_free(bytes);
    assert_int_equal(ffnn_model_value_count(copy), ffnn_model_value_count(model));
    assert_int_equal(ffnn_model_step_count(copy), ffnn_model_step_count(model));
    const size_t count = input->rows * ffnn_model_output_width(model);
    float *again = allocate(count, sizeof *again);
    run_model(copy, input->numbers, input->rows, again);
    assert_memory_equal(again, output, count * sizeof *again);
    check_labels(folder, copy, again, input->rows);
    free(again);
    ffnn_model_free(copy);
}

static void check_answers(const char *folder, const json_t *settings, const ffnn_model *model)
{
    const matrix input = read_npy(path_in(folder, "input.npy"));
    const matrix expected = read_npy(path_in(folder, "expected.npy"));
    assert_int_equal(ffnn_model_input_width(model), input.width);
    assert_int_equal(ffnn_model_output_width(model), expected.width);
    assert_int_equal(input.rows, expected.rows);
    float *output = allocate(expected.rows * expected.width, sizeof *output);

    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    for (size_t row = 0; row < input.rows; row++)
        assert_ok(
            ffnn_run(session, input.numbers + row * input.width, 1, output + row * expected.width));
    ffnn_session_free(session);
    check_numbers(settings, model, output, &expected);

    memset(output, 0xFF, expected.rows * expected.width * sizeof *output);
    run_model(model, input.numbers, input.rows, output);
    check_numbers(settings, model, output, &expected);
    check_labels(folder, model, output, input.rows);
    check_saved_copy(folder, model, &input, output);
    free(output);
    free(input.numbers);
    free(expected.numbers);
}

static void check_each_precision(const char *folder, const json_t *settings,
                                 const ffnn_model *model)
{
    check_answers(folder, settings, model);
    for (ffnn_precision each = FFNN_PRECISION_INT16; each <= FFNN_PRECISION_INT8; each++) {
        ffnn_model *shorter = NULL;
        assert_ok(ffnn_model_with_precision(model, each, &shorter));
        check_answers(folder, settings, shorter);
        ffnn_model_free(shorter);
    }
}

static void check_refusal(const json_t *settings, ffnn_status status)
{
    const json_t *operators = json_object_get(settings, "refuse_ops");
    bool is_named = false;
    for (size_t i = 0; i < json_array_size(operators); i++)
        is_named |= !!strstr(ffnn_last_error(), json_string_value(json_array_get(operators, i)));
    assert_refused(status, FFNN_ERR_UNSUPPORTED, "node ");
    assert_true(is_named);
}

static void test_model_gives_its_frameworks_answer(void **state)
{
    const char *folder = *state;
    json_t *settings = json_load_file(path_in(folder, "case.json"), 0, NULL);
    assert_non_null(settings);
    ffnn_load_options options = FFNN_LOAD_OPTIONS_INIT;
    options.layers = json_string_value(json_object_get(settings, "layer_list"));
    for (int set = 0; next_integer_set(&set);) {
        ffnn_model *model = NULL;
        const char *path = path_in(folder, options.layers ? "model.safetensors" : "model.onnx");
        const ffnn_status status = ffnn_model_load(path, &options, &model);
        if (json_is_true(json_object_get(settings, "refuse"))) {
            check_refusal(settings, status);
        } else {
            assert_ok(status);
            check_each_precision(folder, settings, model);
        }
        ffnn_model_free(model);
    }
    json_decref(settings);
}

int main(void)
{
    char roots[4 * PATH_MAX];
    const char *extra = getenv("FFNN_EXTRA_MODELS");
    (void)snprintf(roots, sizeof roots, "%s:%s", MODELS_FOLDER, extra ? extra : "");
    glob_t folders = {0};
    for (const char *root = strtok(roots, ":"); root; root = strtok(NULL, ":"))
        if (glob(path_in(root, "/*/"), root == roots ? 0 : GLOB_APPEND, NULL, &folders) != 0) {
            (void)fprintf(stderr, "no models in %s\n", root);
            return 1;
        }
    struct CMUnitTest *tests = allocate(folders.gl_pathc, sizeof *tests);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        tests[i] = (struct CMUnitTest){.name = folders.gl_pathv[i],
                                       .test_func = test_model_gives_its_frameworks_answer,
                                       .initial_state = folders.gl_pathv[i]};
    const int failures = _cmocka_run_group_tests("corpus", tests, folders.gl_pathc, NULL, NULL);
    free(tests);
    globfree(&folders);
    return failures != 0;
}
