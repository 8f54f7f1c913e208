/* The host's threads, CPU time, signals, locale and floating-point mode are its own. */
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "process.h"
#include "subjects.h"

static void test_only_a_session_with_workers_starts_threads(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_LARGE);
    for (ffnn_route route = 0; route < ROUTE_COUNT; route++) {
        ffnn_session *session = try_session(made.model, 0, route);
        assert_true(subject_scores_right(&made, session, made.rows));
        assert_int_equal(count_threads(), 1);
        ffnn_session_free(session);

        session = try_session(made.model, 3, route);
        assert_true(subject_scores_right(&made, session, made.rows));
        assert_int_equal(count_threads(), ffnn_session_threads(session));
        ffnn_session_free(session);
        assert_true(threads_settle_at(1));
    }
    subject_free(&made);
}

static void test_idle_workers_use_no_cpu(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_DENSE);
    ffnn_session *session = try_session(made.model, 4, FFNN_ROUTE_BLAS);
    assert_true(subject_scores_right(&made, session, made.rows));
    assert_true(other_threads_fall_asleep());
    assert_true(subject_scores_right(&made, session, made.rows));
    ffnn_session_free(session);
    subject_free(&made);
}

/* ---- Signals ---- */

typedef struct {
    void (*handlers[NSIG])(int);
    bool blocked[NSIG];
} signal_state;

static void read_signal_state(signal_state *signals)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    memset(signals, 0, sizeof *signals);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            signals->handlers[number] = action.sa_handler;
        signals->blocked[number] = sigismember(&mask, number) == 1;
    }
}

static void test_signal_handlers_and_mask_are_untouched(void **state)
{
    (void)state;
    signal_state before, after;
    read_signal_state(&before);
    subject made = subject_make(SUBJECT_DENSE);
    ffnn_session *session = try_session(made.model, 3, FFNN_ROUTE_BLAS);
    assert_true(subject_scores_right(&made, session, made.rows));
    read_signal_state(&after);
    assert_memory_equal(&before, &after, sizeof before);
    ffnn_session_free(session);
    subject_free(&made);
}

/* A host that blocks a signal to collect it later must not lose it to a worker, where its default
 * action would end the process. */
static bool collect_a_signal(void *argument)
{
    const subject *made = argument;
    ffnn_session *session = try_session(made->model, 3, FFNN_ROUTE_AUTOMATIC);
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &terminate, NULL);
    int number;
    return subject_scores_right(made, session, made->rows) && count_threads() > 1 &&
           kill(getpid(), SIGTERM) == 0 && usleep(20000) == 0 && sigwait(&terminate, &number) == 0;
}

static void test_workers_take_no_signal(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_DENSE);
    assert_int_equal(run_in_child(collect_a_signal, &made), 0);
    subject_free(&made);
}

/* ---- Floating-point mode ---- */

static unsigned long floating_point_mode(void)
{
#ifdef __x86_64__
    return _mm_getcsr() & ~0x3FUL; /* less the exception flags */
#else
    unsigned long control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
#endif
}

/* As a control loop might set it. */
static unsigned long enter_unusual_mode(void)
{
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
    return floating_point_mode();
}

static void leave_unusual_mode(unsigned long mode)
{
    assert_int_equal(floating_point_mode(), mode);
    fesetenv(FE_DFL_ENV);
}

enum { MODE_ROWS = 300 };

static float *score_rows(const ffnn_model *model, ffnn_route route, const float *input)
{
    float *output = calloc(MODE_ROWS * ffnn_model_output_width(model), sizeof *output);
    const unsigned long mode = floating_point_mode();
    ffnn_session *session = try_session(model, 2, route);
    assert_ok(ffnn_run(session, input, MODE_ROWS, output));
    ffnn_session_free(session);
    assert_int_equal(floating_point_mode(), mode);
    return output;
}

static void test_floating_point_mode_is_left_as_found_and_changes_no_result(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_DENSE);
    made.input[0] = NAN;
    made.input[made.inputs] = INFINITY;
    made.input[2 * made.inputs] = 1e-42f;
    for (ffnn_route route = 0; route < ROUTE_COUNT; route++) {
        float *usual = score_rows(made.model, route, made.input);
        const unsigned long mode = enter_unusual_mode();
        float *unusual = score_rows(made.model, route, made.input);
        leave_unusual_mode(mode);
        assert_memory_equal(usual, unusual, MODE_ROWS * made.outputs * sizeof(float));
        free(usual);
        free(unusual);
    }
    subject_free(&made);
}

static void test_classifying_a_nan_springs_no_trap(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_TINY);
    const float scores[64] = {0.5f, NAN};
    int32_t class_index = 0;
    const unsigned long mode = enter_unusual_mode();
    assert_ok(ffnn_classify(made.model, 0, scores, 1, &class_index));
    leave_unusual_mode(mode);
    assert_int_equal(class_index, -1);
    subject_free(&made);
}

static void *load_and_save(const char *path, const ffnn_load_options *options, size_t *length)
{
    ffnn_model *model;
    void *data;
    assert_ok(ffnn_model_load(path, options, &model));
    assert_ok(ffnn_model_save_memory(model, &data, length));
    ffnn_model_free(model);
    return data;
}

static float *load_and_score(const char *path, const ffnn_load_options *options, size_t *bytes)
{
    ffnn_model *model;
    size_t length;
    ffnn_buffer_free(load_and_save(path, options, &length));
    assert_ok(ffnn_model_load(path, options, &model));
    float *input = plain_input(model, MODE_ROWS);
    float *output = score_rows(model, FFNN_ROUTE_AUTOMATIC, input);
    *bytes = MODE_ROWS * ffnn_model_output_width(model) * sizeof *output;
    free(input);
    ffnn_model_free(model);
    return output;
}

/* Loading does arithmetic too, as when it folds a batch normalisation into the weights. */
static void compare_modes(const char *path, const ffnn_load_options *options)
{
    size_t bytes;
    float *usual = load_and_score(path, options, &bytes);
    const unsigned long mode = enter_unusual_mode();
    float *unusual = load_and_score(path, options, &bytes);
    leave_unusual_mode(mode);
    assert_memory_equal(usual, unusual, bytes);
    free(usual);
    free(unusual);
}

static void test_models_load_alike_in_any_floating_point_mode(void **state)
{
    (void)state;
    for_each_exported_model(compare_modes);
}

static void test_building_with_extreme_constants_springs_no_trap(void **state)
{
    (void)state;
    const double huge = 1e300;
    const float weight = 3e38f, not_a_number = NAN;
    const char *const name = "z1", *const labels[] = {"0.1", "1e999"};
    ffnn_builder *builder;
    ffnn_model *model, *selected;
    float weight_read, bias_read;
    void *data;
    size_t length;

    const unsigned long mode = enter_unusual_mode();
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, NULL, 1));
    assert_refused(ffnn_builder_dense(builder, NULL, NULL, 1, 1, &not_a_number, 0, NULL),
                   FFNN_ERR_ARGUMENT, "");
    assert_refused(ffnn_builder_layer_norm(builder, NULL, NULL, 1, NULL, NULL, not_a_number),
                   FFNN_ERR_ARGUMENT, "");
    assert_ok(ffnn_builder_dense(builder, NULL, NULL, 1, 1, &weight, 0, &weight));
    assert_ok(ffnn_builder_affine(builder, NULL, NULL, 1, &huge, &huge, &huge));
    (void)ffnn_builder_activation(builder, NULL, NULL, "clip:nan:1e60");
    assert_ok(ffnn_builder_output(builder, NULL));
    assert_ok(ffnn_builder_classes(builder, FFNN_RULE_THRESHOLD, labels, 2, FFNN_LABELS_REAL));
    assert_ok(ffnn_builder_build(builder, &model));
    assert_ok(ffnn_model_with_classes(model, 0, FFNN_RULE_THRESHOLD, labels, 2, FFNN_LABELS_REAL,
                                      &selected));
    ffnn_model_free(selected);
    assert_ok(ffnn_model_select(model, &name, 1, &selected));
    assert_ok(ffnn_model_layer_weights(model, 0, &weight_read, &bias_read));
    assert_ok(ffnn_model_save_memory(model, &data, &length));
    leave_unusual_mode(mode);

    ffnn_buffer_free(data);
    ffnn_model_free(selected);
    ffnn_model_free(model);
    ffnn_builder_free(builder);
}

/* ---- Locale ---- */

static void enter_decimal_comma_locale(void)
{
    setenv("LOCPATH", LOCALE_FOLDER, 1);
    assert_non_null(setlocale(LC_ALL, "tr_TR.UTF-8")); /* where, too, I is not the capital of i */
    assert_string_equal(localeconv()->decimal_point, ",");
}

static void leave_locale(void)
{
    assert_string_equal(setlocale(LC_ALL, NULL), "tr_TR.UTF-8");
    assert_ptr_equal(uselocale((locale_t)0), LC_GLOBAL_LOCALE);
    setlocale(LC_ALL, "C");
}

static void test_numbers_and_names_are_read_alike_in_any_locale(void **state)
{
    (void)state;
    const char *const column = "id", *const header[] = {"other", "ID"};
    const float input = -8;
    float output;
    size_t position;
    ffnn_builder *builder;
    ffnn_model *model;

    enter_decimal_comma_locale();
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, "x", 1));
    assert_ok(ffnn_builder_columns(builder, &column, 1));
    assert_ok(ffnn_builder_activation(builder, NULL, NULL, "leaky_relu:0.25"));
    assert_ok(ffnn_builder_build(builder, &model));
    assert_ok(ffnn_model_bind_columns(model, header, 2, &position));
    ffnn_session *session = try_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    assert_ok(ffnn_run(session, &input, 1, &output));
    leave_locale();

    assert_true(output == -2);
    assert_int_equal(position, 1);
    ffnn_session_free(session);
    ffnn_model_free(model);
    ffnn_builder_free(builder);
}

static void compare_locales(const char *path, const ffnn_load_options *options)
{
    size_t usual_length, unusual_length;
    void *usual = load_and_save(path, options, &usual_length);
    enter_decimal_comma_locale();
    void *unusual = load_and_save(path, options, &unusual_length);
    leave_locale();
    assert_int_equal(usual_length, unusual_length);
    assert_memory_equal(usual, unusual, usual_length);
    ffnn_buffer_free(usual);
    ffnn_buffer_free(unusual);
}

static void test_models_load_and_save_alike_in_any_locale(void **state)
{
    (void)state;
    for_each_exported_model(compare_locales);
}

/* Pashto's decimal point is two bytes of UTF-8. */
static void test_a_threshold_saves_and_loads_under_a_multibyte_decimal_point(void **state)
{
    (void)state;
    ffnn_builder *builder;
    ffnn_model *plain, *model, *loaded;
    void *usual, *unusual;
    size_t usual_length, unusual_length;
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, "x", 1));
    assert_ok(ffnn_builder_activation(builder, NULL, NULL, "sigmoid"));
    assert_ok(ffnn_builder_build(builder, &plain));
    assert_ok(ffnn_model_with_threshold(plain, 0, 0.25, &model));
    assert_ok(ffnn_model_save_memory(model, &usual, &usual_length));

    setenv("LOCPATH", LOCALE_FOLDER, 1);
    assert_non_null(setlocale(LC_ALL, "ps_AF.UTF-8"));
    const struct lconv *hosts = localeconv();
    assert_ok(ffnn_model_save_memory(model, &unusual, &unusual_length));
    assert_ok(ffnn_model_load_memory(usual, usual_length, NULL, &loaded));
    assert_string_equal(hosts->decimal_point, "\xD9\xAB");
    assert_ptr_equal(uselocale((locale_t)0), LC_GLOBAL_LOCALE);
    setlocale(LC_ALL, "C");

    assert_int_equal(usual_length, unusual_length);
    assert_memory_equal(usual, unusual, usual_length);
    assert_ok(ffnn_model_output(loaded, 0, &port));
    assert_true(port.threshold == 0.25);
    ffnn_buffer_free(usual);
    ffnn_buffer_free(unusual);
    ffnn_model_free(loaded);
    ffnn_model_free(model);
    ffnn_model_free(plain);
    ffnn_builder_free(builder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_session_with_workers_starts_threads),
        cmocka_unit_test(test_idle_workers_use_no_cpu),
        cmocka_unit_test(test_signal_handlers_and_mask_are_untouched),
        cmocka_unit_test(test_workers_take_no_signal),
        cmocka_unit_test(test_floating_point_mode_is_left_as_found_and_changes_no_result),
        cmocka_unit_test(test_classifying_a_nan_springs_no_trap),
        cmocka_unit_test(test_models_load_alike_in_any_floating_point_mode),
        cmocka_unit_test(test_building_with_extreme_constants_springs_no_trap),
        cmocka_unit_test(test_numbers_and_names_are_read_alike_in_any_locale),
        cmocka_unit_test(test_models_load_and_save_alike_in_any_locale),
        cmocka_unit_test(test_a_threshold_saves_and_loads_under_a_multibyte_decimal_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
