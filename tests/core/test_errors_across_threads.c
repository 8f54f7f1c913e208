/* The calls of ffnn_r.h, whose messages belong to the caller and not to its thread. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "ffnn_r.h"
#include "support/network.h"

static ffnn_model *model;

static int build_model(void **state)
{
    (void)state;
    network net = network_random(1, "3-4-3", "relu", "softmax");
    model = network_build(&net);
    network_free(&net);
    return 0;
}

static int free_model(void **state)
{
    (void)state;
    ffnn_model_free(model);
    return 0;
}

static void test_a_status_has_the_name_of_its_constant(void **state)
{
    (void)state;
    assert_string_equal(ffnn_status_name(FFNN_OK), "FFNN_OK");
    assert_string_equal(ffnn_status_name(FFNN_ERR_UNSUPPORTED), "FFNN_ERR_UNSUPPORTED");
    for (ffnn_status status = FFNN_ERR_ARGUMENT; status <= FFNN_ERR_BUSY; status++)
        assert_memory_equal(ffnn_status_name(status), "FFNN_ERR_", 9);
    assert_string_equal(ffnn_status_name(FFNN_ERR_BUSY + 1), "unknown");
    assert_string_equal(ffnn_status_name((ffnn_status)-1), "unknown");
}

#define CHECK_TWIN(call, ...)                                                                      \
    do {                                                                                           \
        char message[FFNN_MESSAGE_CAPACITY];                                                       \
        const ffnn_status status = call##_r(__VA_ARGS__, message, sizeof message);                 \
        assert_int_not_equal(status, FFNN_OK);                                                     \
        assert_int_equal(call(__VA_ARGS__), status);                                               \
        assert_string_equal(message, ffnn_last_error());                                           \
    } while (0)

static void test_a_twin_fails_as_its_original_does(void **state)
{
    (void)state;
    ffnn_model *made;
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC), *another;
    ffnn_table *table;
    float numbers[6] = {0};
    const ffnn_session_options options = {.size = sizeof options, .route = 9};
    const struct ArrowSchema released = {.format = "+s"};
    CHECK_TWIN(ffnn_model_load, "no such file", NULL, &made);
    CHECK_TWIN(ffnn_model_load_memory, "no model", 8, NULL, &made);
    CHECK_TWIN(ffnn_model_with_threshold, model, 7, 0.5, &made);
    CHECK_TWIN(ffnn_session_create, model, &options, &another);
    CHECK_TWIN(ffnn_run, session, numbers, 1, numbers + 1);
    CHECK_TWIN(ffnn_table_bind, session, &released, NULL, 0, &table); /* quotes an inner message */
    CHECK_TWIN(ffnn_builder_input, NULL, "x", 1);
    ffnn_session_free(session);
}

static ffnn_status select_one(const char *name, char *message, size_t capacity)
{
    ffnn_model *made;
    const ffnn_status status = ffnn_model_select_r(model, &name, 1, &made, message, capacity);
    ffnn_model_free(made);
    return status;
}

static void test_a_message_is_cut_between_characters_and_is_empty_on_success(void **state)
{
    (void)state;
    static const char start[] = "no value is named '\xE2\x82\xAC";
    for (size_t capacity = 1; capacity <= sizeof start; capacity++) {
        char *message = guarded_alloc(capacity);
        assert_int_equal(select_one("\xE2\x82\xAC", message, capacity), FFNN_ERR_ARGUMENT);
        const bool is_inside = capacity < sizeof start && capacity > sizeof start - 3;
        assert_int_equal(strlen(message), is_inside ? sizeof start - 4 : capacity - 1);
        assert_memory_equal(message, start, strlen(message));
        assert_ok(select_one("z1", message, capacity));
        assert_string_equal(message, "");
        guarded_free(message, capacity);
    }
    char untouched = 'x';
    assert_int_equal(select_one("none", &untouched, 0), FFNN_ERR_ARGUMENT);
    assert_int_equal(select_one("none", NULL, 100), FFNN_ERR_ARGUMENT);
    assert_int_equal(untouched, 'x');
}

static void test_a_twin_leaves_the_threads_message_alone(void **state)
{
    (void)state;
    ffnn_model *made;
    assert_int_equal(ffnn_model_load("the thread's own", NULL, &made), FFNN_ERR_IO);
    const char *own = ffnn_last_error();
    assert_int_equal(select_one("none", NULL, 0), FFNN_ERR_ARGUMENT);
    assert_ptr_equal(ffnn_last_error(), own);
    assert_non_null(strstr(own, "the thread's own"));
}

typedef struct {
    char name[16], message[128];
} caller;

static void *fail_for(void *argument)
{
    caller *self = argument;
    (void)select_one(self->name, self->message, sizeof self->message);
    return NULL;
}

static void test_a_message_outlives_the_thread_that_failed(void **state)
{
    (void)state;
    caller callers[32];
    pthread_t threads[COUNT(callers)];
    for (size_t i = 0; i < COUNT(callers); i++) {
        (void)snprintf(callers[i].name, sizeof callers[i].name, "<%zu>", i);
        assert_int_equal(pthread_create(&threads[i], NULL, fail_for, &callers[i]), 0);
    }
    for (size_t i = 0; i < COUNT(callers); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT(callers); i++)
        assert_non_null(strstr(callers[i].message, callers[i].name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_status_has_the_name_of_its_constant),
        cmocka_unit_test(test_a_twin_fails_as_its_original_does),
        cmocka_unit_test(test_a_message_is_cut_between_characters_and_is_empty_on_success),
        cmocka_unit_test(test_a_twin_leaves_the_threads_message_alone),
        cmocka_unit_test(test_a_message_outlives_the_thread_that_failed),
    };
    return cmocka_run_group_tests(tests, build_model, free_model);
}
