/* What models and sessions hold, as the allocator saw it and as they tell it. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "interpose.h"
#include "subjects.h"
#include "support/network.h"

/* The most that glibc adds to a block: it aligns the size, and keeps a remainder too small to use.
 */
enum { ROUNDING = 56 };

static long bytes_since(usage before)
{
    const usage now = current_usage();
    return now.block_bytes - before.block_bytes + now.mapped_bytes - before.mapped_bytes;
}

static void check_told(const char *what, size_t told, usage before)
{
    const long seen = bytes_since(before), blocks = current_usage().blocks - before.blocks;
    if ((long)told > seen || (long)told < seen - ROUNDING * blocks)
        fail_msg("%s tells of %zu bytes, and holds %ld in %ld blocks", what, told, seen, blocks);
}

static size_t bytes_of_model(const ffnn_model *model)
{
    size_t bytes = 0;
    assert_ok(ffnn_model_bytes(model, &bytes));
    return bytes;
}

static size_t bytes_of_session(const ffnn_session *session)
{
    size_t bytes = 0;
    assert_ok(ffnn_session_bytes(session, &bytes));
    return bytes;
}

static void check_sessions(const char *what, const ffnn_model *model)
{
    for (uint32_t variant = 0; variant < ROUTE_COUNT * 4; variant++) {
        const ffnn_session_options options = {.size = sizeof options,
                                              .threads = variant % 2 ? 3 : 1,
                                              .max_tile_rows = variant / 2 % 2,
                                              .route = variant / 4};
        ffnn_session *session;
        /* The C library keeps what it allocates for a thread, for the next one. */
        assert_ok(ffnn_session_create(model, &options, &session));
        ffnn_session_free(session);
        const usage before = current_usage();
        assert_ok(ffnn_session_create(model, &options, &session));
        check_told(what, bytes_of_session(session), before);
        ffnn_session_free(session);
    }
}

static void check_explaining(const char *what, const ffnn_model *model)
{
    float *row = plain_input(model, 1);
    row[0] = 1e30f;
    const usage before = current_usage();
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    const char *reason;
    assert_ok(ffnn_explain_row(session, row, FFNN_MATRIX_FLOAT, NULL, &reason, NULL));
    check_told(what, bytes_of_session(session), before);
    ffnn_session_free(session);
    free(row);
}

static void check_file(const char *path, const ffnn_load_options *options)
{
    ffnn_model *model, *selected;
    assert_ok(ffnn_model_load(path, options, &model)); /* for what the C library caches */
    ffnn_model_free(model);
    const usage before = current_usage();
    assert_ok(ffnn_model_load(path, options, &model));
    check_told(path, bytes_of_model(model), before);
    check_sessions(path, model);
    check_explaining(path, model);
    ffnn_model_free(model);

    const usage again = current_usage();
    ffnn_port_info output = FFNN_PORT_INFO_INIT;
    assert_ok(ffnn_model_load(path, options, &model));
    assert_ok(ffnn_model_output(model, 0, &output));
    assert_ok(ffnn_model_select(model, (const char *[]){output.name, "#0"}, 2, &selected));
    ffnn_model_free(model);
    check_told(path, bytes_of_model(selected), again);
    ffnn_model_free(selected);
}

static void test_exported_models_and_their_sessions_tell_what_they_hold(void **state)
{
    (void)state;
    for_each_exported_model(check_file);
}

static void test_mapped_weights_and_scratch_are_told_too(void **state)
{
    (void)state;
    network net = network_random(1, "700-3000-900-3", "relu", "softmax");
    const usage before = current_usage();
    ffnn_model *model = network_build(&net);
    assert_true(current_usage().mapped_bytes > before.mapped_bytes);
    check_told("a large model", bytes_of_model(model), before);
    check_sessions("a large model's session", model);
    ffnn_model_free(model);

    const usage again = current_usage();
    ffnn_model *in_bytes;
    model = network_build(&net);
    assert_ok(ffnn_model_with_precision(model, FFNN_PRECISION_INT8, &in_bytes));
    ffnn_model_free(model);
    check_told("an int8 model", bytes_of_model(in_bytes), again);
    check_sessions("an int8 model's session", in_bytes);
    ffnn_model_free(in_bytes);
    network_free(&net);
}

static void test_a_jacobian_tells_of_its_column_names_and_second_packing(void **state)
{
    (void)state;
    network net = network_random(1, "600-8-500", "relu", "identity");
    const usage before = current_usage();
    ffnn_model *model = network_build(&net), *jacobian;
    assert_ok(ffnn_model_jacobian(model, NULL, 0, &jacobian));
    ffnn_model_free(model);
    check_told("a Jacobian", bytes_of_model(jacobian), before);
    ffnn_model_free(jacobian);
    network_free(&net);
}

static void test_a_lean_session_of_a_4_kb_model_takes_under_8_kb(void **state)
{
    (void)state;
    const char *const shapes[] = {"16-32-16-2", "8-100-1",    "250-4",
                                  "2-340",      "40-16-16-3", "8-8-8-8-8-8-8-8-8-8-8-8-8-8-8"};
    for (int set = 0; next_instruction_set(&set);) {
        for (size_t i = 0; i < 2 * COUNT(shapes); i++) {
            network net = network_random(i, shapes[i / 2], "relu", "softmax");
            ffnn_model *model = network_build(&net);
            assert_in_range(ffnn_model_parameter_count(model) * sizeof(float), 3800, 4500);
            const ffnn_session_options options = {.size = sizeof options,
                                                  .route = i % 2 ? FFNN_ROUTE_REPRODUCIBLE
                                                                 : FFNN_ROUTE_AUTOMATIC,
                                                  .max_tile_rows = 1};
            ffnn_session *session;
            const usage before = current_usage();
            assert_ok(ffnn_session_create(model, &options, &session));
            assert_in_range(bytes_since(before), 1, 7999);
            ffnn_session_free(session);
            ffnn_model_free(model);
            network_free(&net);
        }
    }
}

int main(void)
{
    /* Otherwise glibc rounds a large block up to whole pages. */
    mallopt(M_MMAP_MAX, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_exported_models_and_their_sessions_tell_what_they_hold),
        cmocka_unit_test(test_mapped_weights_and_scratch_are_told_too),
        cmocka_unit_test(test_a_jacobian_tells_of_its_column_names_and_second_packing),
        cmocka_unit_test(test_a_lean_session_of_a_4_kb_model_takes_under_8_kb),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
