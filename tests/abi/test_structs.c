/* Programs built against older and newer headers keep working, or are told why not. */
#include <string.h>

#include "support/support.h"

/* No function's type mentions these, so abidiff does not see them. */
_Static_assert(FFNN_ROUTE_AUTOMATIC == 0 && FFNN_ROUTE_BLAS == 1 && FFNN_ROUTE_REPRODUCIBLE == 2,
               "routes are part of the ABI");
_Static_assert(FFNN_DENSE_SGEMM == 1 && FFNN_DENSE_DIRECT == 2 && FFNN_DENSE_ZERO_SKIPPING == 4 &&
                   FFNN_DENSE_INT16 == 8 && FFNN_DENSE_INT8 == 16,
               "route bits are part of the ABI");
_Static_assert(FFNN_THREADS_ALL + 1 == 0, "FFNN_THREADS_ALL is part of the ABI");

#define FILLER 0xEE

static ffnn_model *model;
static void *file;
static size_t file_length;

static int make_model(void **state)
{
    (void)state;
    const float weights[] = {1, 2, 3, 4, 5, 6};
    ffnn_builder *builder = NULL;
    const int failed =
        ffnn_builder_create(&builder) || ffnn_builder_input(builder, "x", 2) ||
        ffnn_builder_dense(builder, "y", NULL, 2, 3, weights, FFNN_INPUTS_BY_OUTPUTS, NULL) ||
        ffnn_builder_build(builder, &model) || ffnn_model_save_memory(model, &file, &file_length);
    ffnn_builder_free(builder);
    return failed;
}

static int free_model(void **state)
{
    (void)state;
    ffnn_buffer_free(file);
    ffnn_model_free(model);
    return 0;
}

/* 0 if the options are refused. */
static size_t threads_of_session(const ffnn_session_options *options)
{
    ffnn_session *session;
    const ffnn_status status = ffnn_session_create(model, options, &session);
    assert_int_equal(status, session ? FFNN_OK : FFNN_ERR_ARGUMENT);
    const size_t threads = ffnn_session_threads(session);
    ffnn_session_free(session);
    return threads;
}

static ffnn_status load(const ffnn_load_options *options)
{
    ffnn_model *loaded;
    const ffnn_status status = ffnn_model_load_memory(file, file_length, options, &loaded);
    ffnn_model_free(loaded);
    return status;
}

static void test_fields_past_the_size_of_options_are_not_read(void **state)
{
    (void)state;
    ffnn_session_options session;
    memset(&session, FILLER, sizeof session);
    session.size = offsetof(ffnn_session_options, threads);
    assert_int_equal(threads_of_session(&session), 1);
    session.size = offsetof(ffnn_session_options, route);
    session.threads = 2;
    assert_int_equal(threads_of_session(&session), 2);

    ffnn_load_options loading;
    memset(&loading, FILLER, sizeof loading);
    loading.size = offsetof(ffnn_load_options, external_file_count);
    assert_ok(load(&loading));
}

static void test_longer_options_work_only_if_the_unknown_fields_are_zero(void **state)
{
    (void)state;
    struct {
        ffnn_session_options known;
        uint32_t future[4];
    } session = {{.size = sizeof session, .threads = 2}, {0}};
    assert_int_equal(threads_of_session(&session.known), 2);
    session.future[3] = 1u << 31;
    assert_int_equal(threads_of_session(&session.known), 0);

    struct {
        ffnn_load_options known;
        uint64_t future;
    } loading = {{.size = sizeof loading}, 0};
    assert_ok(load(&loading.known));
    loading.future = 1;
    assert_int_equal(load(&loading.known), FFNN_ERR_ARGUMENT);
}

static void test_nothing_is_written_past_the_size_of_an_info_struct(void **state)
{
    (void)state;
    union {
        ffnn_port_info port;
        ffnn_value_info value;
        ffnn_layer_info layer;
        unsigned char bytes[128];
    } info;
    memset(&info, FILLER, sizeof info);
    info.port.size = 3 * sizeof(uint32_t);

    assert_ok(ffnn_model_output(model, 0, &info.port));
    assert_int_equal(info.port.width, 3);
    assert_ok(ffnn_model_value(model, 0, &info.value));
    assert_int_equal(info.value.width, 2);
    assert_ok(ffnn_model_layer(model, 0, &info.layer));
    assert_int_equal(info.layer.outputs, 3);
    for (size_t i = 3 * sizeof(uint32_t); i < sizeof info.bytes; i++)
        assert_int_equal(info.bytes[i], FILLER);
}

static void test_zeroed_options_are_the_defaults(void **state)
{
    (void)state;
    ffnn_session_options *session = guarded_alloc(sizeof *session);
    ffnn_load_options *loading = guarded_alloc(sizeof *loading);
    assert_int_equal(threads_of_session(memset(session, 0, sizeof *session)), 1);
    assert_ok(load(memset(loading, 0, sizeof *loading)));

    /* Without a size, not even the last field is ever passed over. */
    ((unsigned char *)(session + 1))[-1] = ((unsigned char *)(loading + 1))[-1] = 1;
    assert_int_equal(threads_of_session(session), 0);
    assert_refused(load(loading), FFNN_ERR_ARGUMENT, "set `size`");
    guarded_free(session, sizeof *session);
    guarded_free(loading, sizeof *loading);
}

#define CHECK_ZEROED(type, init, call)                                                             \
    do {                                                                                           \
        type expected = init;                                                                      \
        void *zeroed = guarded_alloc(sizeof(type));                                                \
        assert_ok(call(model, 0, &expected));                                                      \
        assert_ok(call(model, 0, memset(zeroed, 0, sizeof(type))));                                \
        assert_memory_equal(zeroed, &expected, sizeof(type));                                      \
        assert_ok(call(model, 0, zeroed));                                                         \
        guarded_free(zeroed, sizeof(type));                                                        \
    } while (0)

static void test_a_zeroed_info_struct_is_filled(void **state)
{
    (void)state;
    CHECK_ZEROED(ffnn_port_info, FFNN_PORT_INFO_INIT, ffnn_model_output);
    CHECK_ZEROED(ffnn_value_info, FFNN_VALUE_INFO_INIT, ffnn_model_value);
    CHECK_ZEROED(ffnn_layer_info, FFNN_LAYER_INFO_INIT, ffnn_model_layer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fields_past_the_size_of_options_are_not_read),
        cmocka_unit_test(test_longer_options_work_only_if_the_unknown_fields_are_zero),
        cmocka_unit_test(test_nothing_is_written_past_the_size_of_an_info_struct),
        cmocka_unit_test(test_zeroed_options_are_the_defaults),
        cmocka_unit_test(test_a_zeroed_info_struct_is_filled),
    };
    return cmocka_run_group_tests(tests, make_model, free_model);
}
