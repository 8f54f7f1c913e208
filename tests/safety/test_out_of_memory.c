/* Each allocation, mapping and thread creation is refused in turn. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interpose.h"
#include "process.h"
#include "subjects.h"

/* Releases all it takes, and sets *is_right to false if it succeeds with a wrong result. */
typedef ffnn_status (*job)(const void *context, bool *is_right);

static void attempt(const char *name, job run, const void *context, long granted, bool for_good)
{
    const usage before = current_usage();
    bool is_right = true;
    refuse_after(granted, for_good);
    const ffnn_status status = run(context, &is_right);
    refuse_nothing();
    const usage after = current_usage();

    const char *fault = NULL;
    if (status != FFNN_OK && status != FFNN_ERR_MEMORY)
        fault = "the status is not FFNN_ERR_MEMORY";
    else if (status != FFNN_OK && !ffnn_last_error()[0])
        fault = "there is no message";
    else if (status == FFNN_OK && !is_right)
        fault = "the result is wrong";
    else if (after.blocks > before.blocks || after.mapped_bytes != before.mapped_bytes)
        fault = "memory leaked";
    if (fault)
        fail_msg("%s, with request %ld refused%s: %s (status %d: %s)", name, granted,
                 for_good ? ", and all after it" : "", fault, status, ffnn_last_error());
}

static void refuse_each_request(const char *name, job run, const void *context)
{
    /* The thread's message, and what the C library caches, are allocated once and kept. */
    ffnn_model *missing;
    assert_int_equal(ffnn_model_load("no such file", NULL, &missing), FFNN_ERR_IO);
    bool is_right = true;
    assert_ok(run(context, &is_right));

    const long start = current_usage().requests;
    assert_ok(run(context, &is_right));
    const long requests = current_usage().requests - start;
    assert_true(is_right);
    assert_true(requests > 0);

    const size_t open_files = count_open_files();
    for (long granted = 0; granted < requests; granted++) {
        attempt(name, run, context, granted, false);
        attempt(name, run, context, granted, true);
    }
    assert_int_equal(count_open_files(), open_files);
}

/* ---- Loading, saving and tables ---- */

typedef struct {
    const char *path;
    const ffnn_load_options *options;
    const ffnn_model *model;
    const float *input;
    float expected[256];
    void *saved;
    size_t saved_length;
    const arrow_column *batch;
    float *derivatives; /* those expected, and then room for as many */
    size_t derivative_count;
} exported;

static ffnn_status score_a_row(const ffnn_model *model, const float *input, float *output)
{
    ffnn_session *session;
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.route = FFNN_ROUTE_REPRODUCIBLE;
    ffnn_status status = ffnn_session_create(model, &options, &session);
    if (status == FFNN_OK)
        status = ffnn_run(session, input, 1, output);
    ffnn_session_free(session);
    return status;
}

static bool same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static ffnn_status load(const void *context, bool *is_right)
{
    const exported *file = context;
    float output[COUNT(file->expected)] = {0};
    ffnn_model *model;
    ffnn_status status = ffnn_model_load(file->path, file->options, &model);
    if (status == FFNN_OK)
        status = score_a_row(model, file->input, output);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the very bits are promised */
    *is_right = memcmp(output, file->expected, sizeof output) == 0 &&
                same_text(ffnn_model_label(model, 0, 1), ffnn_model_label(file->model, 0, 1)) &&
                same_text(ffnn_model_column_name(model, 0), ffnn_model_column_name(file->model, 0));
    ffnn_model_free(model);
    return status;
}

static ffnn_status save_to_memory(const void *context, bool *is_right)
{
    const exported *file = context;
    void *data = NULL;
    size_t length = 0;
    const ffnn_status status = ffnn_model_save_memory(file->model, &data, &length);
    *is_right = data && length == file->saved_length && memcmp(data, file->saved, length) == 0;
    ffnn_buffer_free(data);
    return status;
}

/* Explaining a row with nothing wrong in it looks everywhere. */
static ffnn_status score_a_table(const void *context, bool *is_right)
{
    const exported *file = context;
    const ffnn_session_options options = {
        .size = sizeof options, .threads = 1, .route = FFNN_ROUTE_REPRODUCIBLE};
    float output[COUNT(file->expected)] = {0};
    ffnn_session *session;
    ffnn_table *table = NULL;
    ffnn_result_column *columns = NULL;
    const char *reason = NULL;
    size_t count = 0, bytes = 0;
    ffnn_status status = ffnn_session_create(file->model, &options, &session);
    if (status == FFNN_OK)
        status = ffnn_table_bind(session, &file->batch->schema, NULL, 0, &table);
    if (status == FFNN_OK)
        status = ffnn_table_run(table, &file->batch->array, output, NULL);
    if (status == FFNN_OK)
        status = ffnn_table_explain_row(table, &file->batch->array, 0, &reason, NULL);
    if (status == FFNN_OK)
        status =
            ffnn_result_columns(file->model, 0, (const char *[]){"label"}, 1, &columns, &count);
    if (status == FFNN_OK)
        status = ffnn_session_bytes(session, &bytes);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the very bits are promised */
    *is_right = memcmp(output, file->expected, sizeof output) == 0 && reason && bytes &&
                count >= ffnn_model_output_width(file->model);
    ffnn_buffer_free(columns);
    ffnn_table_free(table);
    ffnn_session_free(session);
    return status;
}

static ffnn_status derive_a_row(const ffnn_model *model, const float *input, float *output)
{
    ffnn_model *derived;
    ffnn_status status = ffnn_model_jacobian(model, NULL, 0, &derived);
    if (status == FFNN_OK)
        status = score_a_row(derived, input, output);
    ffnn_model_free(derived);
    return status;
}

static ffnn_status derive(const void *context, bool *is_right)
{
    const exported *file = context;
    float *output = file->derivatives + file->derivative_count;
    memset(output, 0, file->derivative_count * sizeof *output);
    const ffnn_status status = derive_a_row(file->model, file->input, output);
    *is_right = memcmp(output, file->derivatives, file->derivative_count * sizeof *output) == 0;
    return status;
}

static void load_and_save(const char *path, const ffnn_load_options *options)
{
    ffnn_model *model;
    assert_ok(ffnn_model_load(path, options, &model));
    float *input = plain_input(model, 1);
    exported file = {.path = path, .options = options, .model = model, .input = input};
    assert_true(ffnn_model_output_width(model) <= COUNT(file.expected));
    assert_ok(score_a_row(model, input, file.expected));
    assert_ok(ffnn_model_save_memory(model, &file.saved, &file.saved_length));

    refuse_each_request(path, load, &file);
    refuse_each_request(path, save_to_memory, &file);
    file.batch = table_of(model, input, 1);
    refuse_each_request(path, score_a_table, &file);
    arrow_free_all();
    file.derivative_count = ffnn_model_output_width(model) * (1 + ffnn_model_input_width(model));
    file.derivatives = allocate(2 * file.derivative_count, sizeof(float));
    assert_ok(derive_a_row(model, input, file.derivatives));
    refuse_each_request(path, derive, &file);

    free(file.derivatives);
    ffnn_buffer_free(file.saved);
    free(input);
    ffnn_model_free(model);
}

static void test_loading_and_saving_exported_models(void **state)
{
    (void)state;
    for_each_exported_model(load_and_save);
}

/* The model's pads cut all three input columns away, so nothing in them makes a row bad. */
static ffnn_status load_and_flag_unread_columns(const void *context, bool *is_right)
{
    (void)context;
    const float row[] = {NAN, NAN, NAN}, scores[64] = {0};
    uint8_t is_bad = 1;
    ffnn_model *model;
    ffnn_status status =
        ffnn_model_load(CASES_FOLDER "/exact/pad-past-data/model.onnx", NULL, &model);
    if (status == FFNN_OK)
        status = ffnn_find_bad_rows(model, row, FFNN_MATRIX_FLOAT, 0, 1, scores, &is_bad);
    *is_right = !is_bad;
    ffnn_model_free(model);
    return status;
}

static void test_unread_columns_stay_unread(void **state)
{
    (void)state;
    refuse_each_request("unread columns", load_and_flag_unread_columns, NULL);
}

/* ---- Files, and sessions with workers ---- */

typedef struct {
    subject made;
    ffnn_route route;
    char path[64];
    float *output;
} trial;

static ffnn_status run_on_three_threads(const void *context, bool *is_right)
{
    const trial *it = context;
    ffnn_session *session;
    const ffnn_session_options options = {.size = sizeof options, .threads = 3, .route = it->route};
    ffnn_status status = ffnn_session_create(it->made.model, &options, &session);
    if (status != FFNN_OK)
        return status;
    memset(it->output, 0, it->made.rows * it->made.outputs * sizeof(float));
    status = ffnn_run(session, it->made.input, it->made.rows, it->output);
    *is_right = subject_matches(&it->made, it->output, it->made.rows);
    ffnn_session_free(session);
    return status;
}

static ffnn_status save_and_reload(const void *context, bool *is_right)
{
    const trial *it = context;
    ffnn_model *model = NULL;
    ffnn_status status = ffnn_model_save(it->made.model, it->path);
    if (status == FFNN_OK)
        status = ffnn_model_load(it->path, NULL, &model);
    if (status == FFNN_OK)
        status = score_a_row(model, it->made.input, it->output);
    *is_right = subject_matches(&it->made, it->output, 1);
    ffnn_model_free(model);
    return status;
}

static void test_sessions_and_files(void **state)
{
    (void)state;
    char folder[] = "/tmp/ffnn-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const size_t threads = count_threads();
    for (subject_kind kind = 0; kind < SUBJECT_COUNT; kind++) {
        trial it = {.made = subject_make(kind)};
        snprintf(it.path, sizeof it.path, "%s/model.onnx", folder);
        it.output = calloc(it.made.rows * it.made.outputs, sizeof(float));
        for (ffnn_route route = 0; route < ROUTE_COUNT; route++) {
            it.route = route;
            refuse_each_request("a session", run_on_three_threads, &it);
        }
        refuse_each_request("a file", save_and_reload, &it);
        assert_int_equal(unlink(it.path), 0);
        free(it.output);
        subject_free(&it.made);
    }
    assert_true(threads_settle_at(threads));
    assert_int_equal(rmdir(folder), 0); /* so no failed save left a temporary file */
}

/* ---- The builder, and models made from models ---- */

enum { BUILDER_CALLS = 11 };
static const char *const column_names[] = {"höhe", "weight"};
static const char *const labels[] = {"a", "b", "c", "d"};

static ffnn_status builder_call(ffnn_builder *builder, int call)
{
    static const float weights[] = {1, 0, 0, -1}, bias[] = {0, 1}, two[] = {2, 2};
    static const double mean[] = {1, 1}, scale[] = {2, 2};
    static const char *const parts[] = {"sum", "normal"};
    switch (call) {
    case 0:
        return ffnn_builder_input(builder, "x", 2);
    case 1:
        return ffnn_builder_columns(builder, column_names, 2);
    case 2:
        return ffnn_builder_affine(builder, "scaled", NULL, 2, mean, scale, mean);
    case 3:
        return ffnn_builder_dense(builder, NULL, NULL, 2, 2, weights, FFNN_OUTPUTS_BY_INPUTS, bias);
    case 4:
        return ffnn_builder_activation(builder, "hidden", NULL, "leaky_relu:0.5");
    case 5:
        return ffnn_builder_layer_norm(builder, "normal", NULL, 2, two, bias, 1e-20f);
    case 6:
        return ffnn_builder_add(builder, "sum", "hidden", "x");
    case 7:
        return ffnn_builder_concatenate(builder, NULL, parts, 2);
    case 8:
        return ffnn_builder_activation(builder, "y", NULL, "identity");
    case 9:
        return ffnn_builder_output(builder, NULL);
    default:
        return ffnn_builder_classes(builder, FFNN_RULE_LARGEST, labels, 4, FFNN_LABELS_STRING);
    }
}

static ffnn_status build_and_derive(const void *context, bool *is_right)
{
    (void)context;
    static const char *const selected[] = {"y", "z1"}, *const header[] = {"Weight ", "HÖHE"};
    ffnn_builder *builder;
    ffnn_model *models[4] = {0};
    size_t positions[2] = {0};
    float y[6] = {0};

    ffnn_status status = ffnn_builder_create(&builder);
    /* A call that fails adds nothing, so a second try must give the same network. */
    for (int call = 0; call < BUILDER_CALLS && status == FFNN_OK; call++)
        if ((status = builder_call(builder, call)) == FFNN_ERR_MEMORY)
            status = builder_call(builder, call);
    if (status == FFNN_OK)
        status = ffnn_builder_build(builder, &models[0]);
    if (status == FFNN_OK)
        status = ffnn_model_select(models[0], selected, 2, &models[1]);
    if (status == FFNN_OK)
        status = ffnn_model_with_columns(models[1], column_names, 2, &models[2]);
    if (status == FFNN_OK)
        status = ffnn_model_with_classes(models[2], 1, FFNN_RULE_LARGEST, labels, 2,
                                         FFNN_LABELS_STRING, &models[3]);
    if (status == FFNN_OK)
        status = ffnn_model_bind_columns(models[3], header, 2, positions);
    if (status == FFNN_OK)
        status = score_a_row(models[3], (const float[]){2, 3}, y);

    /* scaled = (3, 5), z1 = (3, -4), hidden = (3, -2), normal = (2, -1), sum = (5, 1) */
    const float expected[] = {5, 1, 2, -1, 3, -4};
    *is_right = positions[0] == 1 && positions[1] == 0;
    for (size_t i = 0; i < COUNT(y); i++)
        *is_right &= y[i] > expected[i] - 1e-5f && y[i] < expected[i] + 1e-5f;

    for (size_t i = 0; i < COUNT(models); i++)
        ffnn_model_free(models[i]);
    ffnn_builder_free(builder);
    return status;
}

static void test_building_and_deriving(void **state)
{
    (void)state;
    refuse_each_request("the builder", build_and_derive, NULL);
}

typedef struct {
    void *file;
    size_t length;
    const float *input;
    float expected[10];
    ffnn_precision precision;
} shortening;

/* From a fresh model each time, since weights keep the packings that are made of them. */
static ffnn_status shorten(const shortening *it, float *output)
{
    ffnn_model *model, *shorter = NULL, *copy = NULL;
    void *saved = NULL;
    size_t length = 0;
    ffnn_status status = ffnn_model_load_memory(it->file, it->length, NULL, &model);
    /* A call that fails must leave the shared weights fit for a second try. */
    if (status == FFNN_OK && ffnn_model_with_precision(model, it->precision, &shorter) != FFNN_OK)
        status = ffnn_model_with_precision(model, it->precision, &shorter);
    if (status == FFNN_OK)
        status = score_a_row(shorter, it->input, output);
    if (status == FFNN_OK)
        status = ffnn_model_save_memory(shorter, &saved, &length);
    if (status == FFNN_OK)
        status = ffnn_model_load_memory(saved, length, NULL, &copy);
    if (status == FFNN_OK && ffnn_model_precision(copy) != it->precision)
        status = FFNN_ERR_FORMAT;
    ffnn_model_free(copy);
    ffnn_buffer_free(saved);
    ffnn_model_free(shorter);
    ffnn_model_free(model);
    return status;
}

static ffnn_status shorten_and_check(const void *context, bool *is_right)
{
    const shortening *it = context;
    float output[COUNT(it->expected)] = {0};
    const ffnn_status status = shorten(it, output);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the very bits are promised */
    *is_right = memcmp(output, it->expected, sizeof output) == 0;
    return status;
}

static void test_shorter_precisions(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_DENSE);
    shortening it = {.input = made.input};
    assert_int_equal(made.outputs, COUNT(it.expected));
    assert_ok(ffnn_model_save_memory(made.model, &it.file, &it.length));
    for (it.precision = FFNN_PRECISION_INT16; it.precision <= FFNN_PRECISION_INT8; it.precision++) {
        assert_ok(shorten(&it, it.expected));
        assert_close(it.expected, made.expected, made.outputs, 2e-2);
        refuse_each_request("a shorter precision", shorten_and_check, &it);
    }
    ffnn_buffer_free(it.file);
    subject_free(&made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_building_and_deriving),
        cmocka_unit_test(test_shorter_precisions),
        cmocka_unit_test(test_sessions_and_files),
        cmocka_unit_test(test_loading_and_saving_exported_models),
        cmocka_unit_test(test_unread_columns_stay_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
