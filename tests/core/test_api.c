/* The public calls around a run: errors, classes, columns, selection and introspection. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/network.h"

static network net;
static ffnn_model *model;

static int build_model(void **state)
{
    (void)state;
    net = network_random(1, "3-4-3", "relu", "softmax");
    model = network_build(&net);
    return 0;
}

static int free_model(void **state)
{
    (void)state;
    ffnn_model_free(model);
    network_free(&net);
    return 0;
}

static void test_a_bad_run_names_its_cause_and_writes_nothing(void **state)
{
    (void)state;
    float x[12] = {0}, y[6] = {7};
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    assert_refused(ffnn_run(NULL, x, 1, y), FFNN_ERR_ARGUMENT, "session is NULL");
    assert_refused(ffnn_run(session, NULL, 1, y), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_run(session, x, 1, NULL), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_run(session, x, SIZE_MAX / 4, y), FFNN_ERR_ARGUMENT, "overflows");
    assert_refused(ffnn_run(session, x, 2, x + 5), FFNN_ERR_ARGUMENT, "overlaps");
    assert_refused(ffnn_run_strided(session, x, 6, 2, x + 2, 6), FFNN_ERR_ARGUMENT, "overlaps");
    assert_refused(ffnn_run_strided(session, x, 2, 2, y, 0), FFNN_ERR_ARGUMENT, "input stride");
    assert_refused(ffnn_run_strided(session, x, 0, 2, y, 2), FFNN_ERR_ARGUMENT, "output stride");
    assert_ok(ffnn_run(session, NULL, 0, NULL));
    assert_true(y[0] == 7);
    ffnn_session_free(session);
}

static void test_null_handles_are_harmless(void **state)
{
    (void)state;
    ffnn_model *made = model;
    ffnn_session *session = NULL;
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    assert_refused(ffnn_model_load(NULL, NULL, &made), FFNN_ERR_ARGUMENT, "path is NULL");
    assert_null(made);
    assert_refused(ffnn_model_load_memory(NULL, 1, NULL, &made), FFNN_ERR_ARGUMENT, "data is NULL");
    assert_refused(ffnn_model_load("x", NULL, NULL), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_model_save(NULL, "x"), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_model_save_memory(model, NULL, NULL), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_session_create(NULL, NULL, &session), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_model_output(NULL, 0, &port), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_model_output(model, 0, NULL), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_model_output(model, 1, &port), FFNN_ERR_ARGUMENT, "no output 1");
    assert_int_equal(ffnn_model_input_width(NULL) + ffnn_model_parameter_count(NULL) +
                         ffnn_session_threads(NULL) + ffnn_session_layer_routes(NULL, 0),
                     0);
    assert_null(ffnn_model_label(NULL, 0, 0));
    assert_int_equal(ffnn_model_version(NULL) + ffnn_model_metadata_count(NULL), 0);
    assert_true(!ffnn_model_description(NULL) && !ffnn_model_metadata(model, NULL) &&
                !ffnn_model_metadata_key(model, 0) && !ffnn_model_metadata_value(NULL, 0));
    assert_refused(ffnn_model_bytes(model, NULL), FFNN_ERR_ARGUMENT, "NULL");
    assert_refused(ffnn_session_bytes(NULL, &(size_t){0}), FFNN_ERR_ARGUMENT, "NULL");
    assert_null(ffnn_model_column_name(NULL, 0));
    assert_null(ffnn_model_step_name(model, 99));
    ffnn_model_free(NULL);
    ffnn_session_free(NULL);
    ffnn_builder_free(NULL);
    ffnn_buffer_free(NULL);
}

static void test_session_options_are_checked(void **state)
{
    (void)state;
    ffnn_session *session = NULL;
    const uint32_t size = sizeof(ffnn_session_options);
    assert_refused(ffnn_session_create(model, &(ffnn_session_options){0, 1, 0, 0}, &session),
                   FFNN_ERR_ARGUMENT, "_INIT");
    assert_refused(ffnn_session_create(model, &(ffnn_session_options){size, -2, 0, 0}, &session),
                   FFNN_ERR_ARGUMENT, "threads is -2");
    assert_refused(ffnn_session_create(model, &(ffnn_session_options){size, 1, 9, 0}, &session),
                   FFNN_ERR_ARGUMENT, "route 9");
    setenv("OMP_NUM_THREADS", "1", 1);
    session = open_session(model, FFNN_THREADS_ALL, FFNN_ROUTE_AUTOMATIC);
    assert_int_equal(ffnn_session_threads(session), 1);
    ffnn_session_free(session);
    setenv("OMP_NUM_THREADS", "100000", 1);
    assert_in_range(ffnn_allowed_cpus(), 1, 99999);
    unsetenv("OMP_NUM_THREADS");
}

static void *fail_elsewhere(void *unused)
{
    ffnn_model *made = NULL;
    (void)ffnn_model_select(model, (const char *[]){"theirs"}, 1, &made);
    return unused;
}

static void test_each_thread_has_its_own_error(void **state)
{
    (void)state;
    ffnn_model *made = NULL;
    pthread_t thread;
    assert_refused(ffnn_model_select(model, (const char *[]){"ours\xff"}, 1, &made),
                   FFNN_ERR_ARGUMENT, "no value is named 'ours?'; there are z1, a1, z2, a2");
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, NULL), 0);
    pthread_join(thread, NULL);
    assert_non_null(strstr(ffnn_last_error(), "ours"));
}

static void test_an_unknown_instruction_set_is_refused(void **state)
{
    (void)state;
    ffnn_builder *builder = NULL;
    ffnn_model *made = NULL;
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, NULL, 1));
    for (int set = 0; next_instruction_set(&set);) {
        setenv("FFNN_ISA", "avx-512", 1);
        assert_refused(ffnn_builder_build(builder, &made), FFNN_ERR_ARGUMENT, "FFNN_ISA");
    }
    ffnn_builder_free(builder);
}

static void test_decision_rules(void **state)
{
    (void)state;
    const float scores[] = {0.2f, 0.7f, 0.7f, 0.5f, 0.1f, 0.4f, 0.9f, NAN, 0};
    int32_t classes[9];
    ffnn_model *other = NULL;
    assert_ok(ffnn_classify(model, 0, scores, 3, classes));
    assert_memory_equal(classes, ((int32_t[]){1, 0, -1}), 3 * sizeof *classes);

    assert_ok(ffnn_model_with_classes(model, 0, FFNN_RULE_MULTILABEL, NULL, 0, 0, &other));
    assert_ok(ffnn_classify(other, 0, scores, 3, classes));
    assert_memory_equal(classes, ((int32_t[]){0, 1, 1, 0, 0, 0, -1, -1, -1}), sizeof classes);
    ffnn_model_free(other);

    assert_ok(ffnn_model_select(model, (const char *[]){"z2"}, 1, &other));
    assert_refused(ffnn_classify(other, 0, scores, 3, classes), FFNN_ERR_ARGUMENT, "no decision");
    ffnn_model_free(other);
}

static uint32_t automatic_rule(const ffnn_model *from)
{
    ffnn_model *made = NULL;
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    assert_ok(ffnn_model_with_classes(from, 0, FFNN_RULE_AUTOMATIC, NULL, 0, 0, &made));
    assert_ok(ffnn_model_output(made, 0, &port));
    ffnn_model_free(made);
    return port.rule;
}

static void test_the_automatic_rule_is_the_outputs_own_or_the_largest(void **state)
{
    (void)state;
    const ffnn_rule rules[][2] = {{FFNN_RULE_NONE, FFNN_RULE_LARGEST},
                                  {FFNN_RULE_MULTILABEL, FFNN_RULE_MULTILABEL}};
    for (size_t i = 0; i < 2; i++) {
        ffnn_model *other = NULL;
        assert_ok(ffnn_model_with_classes(model, 0, rules[i][0], NULL, 0, 0, &other));
        assert_int_equal(automatic_rule(other), rules[i][1]);
        ffnn_model_free(other);
    }
}

static ffnn_status label(ffnn_rule rule, const char *third, size_t count, ffnn_label_type type)
{
    ffnn_model *labelled = NULL;
    const ffnn_status status = ffnn_model_with_classes(
        model, 0, rule, (const char *[]){"10", "-2", third}, count, type, &labelled);
    if (status == FFNN_OK)
        assert_string_equal(ffnn_model_label(labelled, 0, 2), third);
    ffnn_model_free(labelled);
    return status;
}

static void test_labels_are_checked(void **state)
{
    (void)state;
    const ffnn_rule largest = FFNN_RULE_LARGEST;
    const ffnn_status bad = FFNN_ERR_ARGUMENT;
    assert_ok(label(largest, "élevé", 3, FFNN_LABELS_STRING));
    assert_ok(label(largest, "1.5e3", 3, FFNN_LABELS_REAL));
    assert_refused(label(largest, "1.5", 3, FFNN_LABELS_INTEGER), bad, "not an integer");
    assert_refused(label(largest, "x", 3, FFNN_LABELS_REAL), bad, "not a number");
    assert_refused(label(largest, "True", 3, FFNN_LABELS_BOOLEAN), bad, "not False or True");
    assert_refused(label(largest, "10", 3, FFNN_LABELS_STRING), bad, "given twice");
    assert_refused(label(largest, "\xe9lev\xe9", 3, FFNN_LABELS_STRING), bad, "not UTF-8");
    assert_refused(label(largest, "", 2, FFNN_LABELS_STRING), bad, "has 3 classes");
    assert_refused(label(FFNN_RULE_THRESHOLD, "", 2, FFNN_LABELS_STRING), bad, "one column");
    assert_refused(label(FFNN_RULE_NONE, "3", 3, FFNN_LABELS_STRING), bad, "need a decision rule");
}

static ffnn_status bind(const char *const names[3], const char *const header[4], size_t *positions)
{
    ffnn_model *named = NULL;
    assert_ok(ffnn_model_with_columns(model, names, 3, &named));
    const ffnn_status status = ffnn_model_bind_columns(named, header, 4, positions);
    ffnn_model_free(named);
    return status;
}

#define NAMES(...) ((const char *[]){__VA_ARGS__})

static void test_columns_bind_by_name(void **state)
{
    (void)state;
    size_t at[3];
    const ffnn_status bad = FFNN_ERR_ARGUMENT;
    assert_refused(ffnn_model_bind_columns(model, NAMES("a"), 1, at), bad, "no names");
    assert_ok(bind(NAMES("age", "Age", "Été"), NAMES("id", " éTÉ ", "Age", "age"), at));
    assert_memory_equal(at, ((size_t[]){3, 2, 1}), sizeof at);
    assert_ok(bind(NAMES("length__cm_", "_2nd", "t___C_"),
                   NAMES("t (°C)", "2nd", "id", "Length (cm)"), at));
    assert_memory_equal(at, ((size_t[]){3, 1, 0}), sizeof at);

    assert_refused(bind(NAMES("a", "x>5", "年龄"), NAMES("a", "x<5", "收入", "b"), at), bad,
                   "missing 2 of the model's 3 columns: 'x>5', '年龄'");
    assert_refused(bind(NAMES("a", "b", "c"), NAMES("a", "b", "c", "b"), at), bad,
                   "'b' is duplicated");
    assert_refused(bind(NAMES("a", "b", "x_y"), NAMES("a", "b", "x y", "x-y"), at), bad,
                   "'x y', 'x-y' match it");
    assert_refused(bind(NAMES("ab", "Ab", "c"), NAMES("AB", "c", "d", "e"), at), bad,
                   "'AB' is ambiguous");
}

static void test_one_inputs_columns_bind_alone(void **state)
{
    (void)state;
    ffnn_builder *builder = NULL;
    ffnn_model *two = NULL;
    size_t at[2];
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, "first", 1));
    assert_ok(ffnn_builder_input(builder, "second", 2));
    assert_ok(ffnn_builder_columns(builder, NAMES("a", "b", "c"), 3));
    assert_ok(ffnn_builder_build(builder, &two));
    assert_ok(ffnn_model_bind_input(two, 1, NAMES("C", "id", "b"), 3, at));
    assert_memory_equal(at, ((size_t[]){2, 0}), sizeof at);
    assert_refused(ffnn_model_bind_input(two, 1, NAMES("a", "b"), 2, at), FFNN_ERR_ARGUMENT, "'c'");
    assert_refused(ffnn_model_bind_input(two, 2, NAMES("a"), 1, at), FFNN_ERR_ARGUMENT, "input 2");
    ffnn_model_free(two);
    ffnn_builder_free(builder);
}

static void test_introspection_describes_the_network(void **state)
{
    (void)state;
    ffnn_layer_info layer = FFNN_LAYER_INFO_INIT;
    ffnn_value_info value = FFNN_VALUE_INFO_INIT;
    assert_int_equal(ffnn_model_parameter_count(model), 3 * 4 + 4 + 4 * 3 + 3);
    assert_int_equal(ffnn_model_layer_count(model), 2);
    assert_string_equal(ffnn_model_step_name(model, 1), "dense+softmax");
    assert_ok(ffnn_model_layer(model, 0, &layer));
    assert_true(layer.inputs == 3 && layer.outputs == 4);
    assert_string_equal(layer.activation, "relu");
    assert_ok(ffnn_model_value(model, layer.a, &value));
    assert_string_equal(value.name, "a1");
    assert_true(value.operand_count == 1 && value.operands[0] == layer.z && !value.is_named);
    assert_non_null(strstr(ffnn_blas(), "OpenBLAS"));

    float weights[3][4], bias[4];
    assert_ok(ffnn_model_layer_weights(model, 0, weights[0], bias));
    assert_memory_equal(bias, net.biases[0], sizeof bias);
    assert_true(weights[1][2] == net.weights[0][net.layouts[0] ? 2 * 3 + 1 : 1 * 4 + 2]);

    for (size_t v = 0; v < ffnn_model_value_count(model); v++) {
        ffnn_model *selected = NULL;
        ffnn_port_info port = FFNN_PORT_INFO_INIT;
        assert_ok(ffnn_model_value(model, v, &value));
        assert_ok(ffnn_model_select(model, &value.name, 1, &selected));
        assert_ok(ffnn_model_output(selected, 0, &port));
        assert_int_equal(port.value, v);
        ffnn_model_free(selected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_bad_run_names_its_cause_and_writes_nothing),
        cmocka_unit_test(test_null_handles_are_harmless),
        cmocka_unit_test(test_session_options_are_checked),
        cmocka_unit_test(test_each_thread_has_its_own_error),
        cmocka_unit_test(test_an_unknown_instruction_set_is_refused),
        cmocka_unit_test(test_decision_rules),
        cmocka_unit_test(test_the_automatic_rule_is_the_outputs_own_or_the_largest),
        cmocka_unit_test(test_labels_are_checked),
        cmocka_unit_test(test_columns_bind_by_name),
        cmocka_unit_test(test_one_inputs_columns_bind_alone),
        cmocka_unit_test(test_introspection_describes_the_network)};
    return cmocka_run_group_tests(tests, build_model, free_model);
}
