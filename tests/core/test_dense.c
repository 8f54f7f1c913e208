/* Dense layers on every kernel, route, instruction set and thread count, against the float64
 * pass. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "runtime/model.h"
#include "runtime/session.h"
#include "support/network.h"

#define TOLERANCE 1e-5

static float *random_rows(const network *net, size_t rows, unsigned zero_percent)
{
    uint64_t seed = rows;
    float *x = allocate(rows * net->widths[0], sizeof *x);
    random_fill(&seed, x, rows * net->widths[0], zero_percent);
    return x;
}

/* Runs the first `rows` rows from buffers that end at guard pages. */
static void assert_rows(ffnn_session *session, const network *net, const float *x,
                        const double *expected, size_t rows)
{
    const size_t inputs = rows * net->widths[0], outputs = rows * net->widths[net->layers];
    float *in = guarded_alloc(inputs * sizeof *in), *out = guarded_alloc(outputs * sizeof *out);
    memcpy(in, x, inputs * sizeof *in);
    assert_ok(ffnn_run(session, in, rows, out));
    assert_close(out, expected, outputs, TOLERANCE);
    guarded_free(in, inputs * sizeof *in);
    guarded_free(out, outputs * sizeof *out);
}

/* NULL if that kernel can compute none of the model's layers. */
static ffnn_session *forcing(const ffnn_model *model, int threads, const char *kernel)
{
    const ffnn_session_options options = {
        .size = sizeof options, .threads = threads, .route = FFNN_ROUTE_AUTOMATIC};
    ffnn_session *session = NULL;
    assert_ok(ffnn_session_create_forcing(model, &options, kernel, &session));
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++)
        if (strcmp(session->dispatches[i].choices->name, kernel) == 0)
            return session;
    ffnn_session_free(session);
    return NULL;
}

/* A session for each route, and then for each kernel that applies; at last, false. */
static bool next_session(const ffnn_model *model, int threads, size_t *turn, ffnn_session **session)
{
    enum { ROUTES = FFNN_ROUTE_REPRODUCIBLE + 1 };
    ffnn_session_free(*session);
    *session = *turn < ROUTES ? open_session(model, threads, (ffnn_route)(*turn)++) : NULL;
    while (!*session && ffnn_dense_kernel_name(*turn - ROUTES))
        *session = forcing(model, threads, ffnn_dense_kernel_name((*turn)++ - ROUTES));
    return *session != NULL;
}

/* `row_counts` ascends. */
static void assert_network(network net, const size_t *row_counts, size_t count,
                           unsigned zero_percent, int threads)
{
    float *x = random_rows(&net, row_counts[count - 1], zero_percent);
    double *expected = network_reference(&net, x, row_counts[count - 1]);
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = network_build(&net);
        ffnn_session *session = NULL;
        for (size_t turn = 0; next_session(model, threads, &turn, &session);)
            for (size_t i = 0; i < count; i++)
                assert_rows(session, &net, x, expected, row_counts[i]);
        ffnn_model_free(model);
    }
    free(x);
    free(expected);
    network_free(&net);
}

static void test_every_block_shape(void **state)
{
    (void)state;
    static const size_t rows[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 17};
    static const size_t inputs[] = {1, 7, 63, 64, 65, 130};
    for (size_t outputs = 1; outputs < 270; outputs += outputs < 10 ? 1 : 7) {
        char shape[32];
        (void)snprintf(shape, sizeof shape, "%zu-%zu", inputs[outputs % COUNT(inputs)], outputs);
        assert_network(network_random(outputs, shape, "", "relu"), rows, COUNT(rows), 0, 1);
        (void)snprintf(shape, sizeof shape, "%zu-%zu", 127 + outputs % 3, outputs);
        assert_network(network_random(outputs, shape, "", "identity"), rows, COUNT(rows), 95, 1);
    }
}

static void test_classifier_heads(void **state)
{
    (void)state;
    static const size_t rows[] = {7, 8, 15, 16, 17, 47};
    static const char *const activations[] = {"softmax", "relu", "log_softmax"};
    for (size_t i = 0; i < 13 * COUNT(activations); i++) {
        char shape[32];
        (void)snprintf(shape, sizeof shape, "%zu-%zu", i % 3 ? 100 + i : 1 + i, 1 + i / 3);
        assert_network(network_random(i, shape, "", activations[i % 3]), rows, COUNT(rows), 0, 1);
    }
}

static void test_chains_of_narrow_layers(void **state)
{
    (void)state;
    static const size_t rows[] = {8, 15, 16, 17, 24, 25, 32, 33, 47, 48, 57, 300};
    static const char *const shapes[] = {"16-32-32-10", "3-7-60-9-50", "200-20-25-1",
                                         "5-64-13-2-20", "9-20-20-300-11-3"};
    static const char *const activations[] = {"relu", "tanh", "softmax", "log_softmax"};
    for (size_t i = 0; i < COUNT(shapes) * COUNT(activations); i++)
        assert_network(network_random(i, shapes[i / 4], activations[i % 4], activations[i % 3 + 1]),
                       rows, COUNT(rows), 20, 1);
}

static void test_tile_edges(void **state)
{
    (void)state;
    static const size_t rows[] = {47, 48, 49, 95, 96, 97, 128, 129, 257, 511, 512, 513, 1025};
    assert_network(network_random(1, "5-9-3", "tanh", "sigmoid"), rows, COUNT(rows), 0, 1);
    assert_network(network_random(2, "35-67-10", "relu", "softmax"), rows, COUNT(rows), 60, 3);
}

static void test_large_layers(void **state)
{
    (void)state;
    static const size_t rows[] = {1, 2, 5, 33, 300};
    assert_network(network_random(3, "530-300-1", "relu", "identity"), rows, COUNT(rows), 0, 1);
    assert_network(network_random(4, "1100-270-7", "relu", "softmax"), rows, COUNT(rows) - 1, 70,
                   2);
}

/* As with one-hot columns, the rows go one at a time. */
static void test_wide_input_of_nearly_all_zeros(void **state)
{
    (void)state;
    static const size_t rows[] = {1, 2, 5, 33, 130};
    assert_network(network_random(17, "300-100-3", "relu", "softmax"), rows, COUNT(rows), 99, 1);
    assert_network(network_random(18, "1030-290", "", "tanh"), rows, COUNT(rows), 98, 2);
}

static void test_nearly_empty_rows_among_full_ones(void **state)
{
    (void)state;
    enum { ROWS = 300, INPUTS = 400 };
    network net = network_random(19, "400-140", "", "relu");
    float *x = random_rows(&net, ROWS, 99), *full = random_rows(&net, ROWS, 20);
    for (size_t row = 3; row < ROWS; row += 147)
        memcpy(x + row * INPUTS, full + row * INPUTS, INPUTS * sizeof *x);
    double *expected = network_reference(&net, x, ROWS);
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = network_build(&net);
        ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
        for (size_t rows = 4; rows <= ROWS; rows += 37)
            assert_rows(session, &net, x, expected, rows);
        assert_int_equal(ffnn_session_layer_routes(session, 0), FFNN_DENSE_ZERO_SKIPPING);
        ffnn_session_free(session);
        ffnn_model_free(model);
    }
    free(x);
    free(full);
    free(expected);
    network_free(&net);
}

/* Threads take whole strips, and a softmax waits for them all. */
static void test_threads_share_the_columns_of_large_layers(void **state)
{
    (void)state;
    static const size_t rows[] = {1, 3, 20};
    assert_network(network_random(15, "260-577-290", "gelu", "softmax"), rows, COUNT(rows), 0, 3);
    assert_network(network_random(16, "300-300-300", "relu", "tanh"), rows, COUNT(rows), 60, 2);
}

static void test_twenty_layers(void **state)
{
    (void)state;
    static const size_t rows[] = {1, 50};
    const char *shape = "9-20-20-20-20-20-20-20-20-20-20-20-20-20-20-20-20-20-20-20-4";
    assert_network(network_random(5, shape, "sigmoid", "log_softmax"), rows, COUNT(rows), 0, 1);
}

/* A float64 layer on inputs that nothing has centred stays in double. */
static ffnn_model *layer_in_double(const network *net)
{
    const size_t inputs = net->widths[0], outputs = net->widths[1];
    const ffnn_layout layout = net->layouts[0];
    float *floats = ffnn_blob_copy(net->weights[0], inputs * outputs, sizeof *floats);
    double *doubles = ffnn_blob_new(inputs * outputs, sizeof *doubles);
    for (size_t i = 0; i < inputs * outputs; i++)
        doubles[i] = floats[i];
    ffnn_graph graph = {0};
    ffnn_weights *weights = NULL;
    ffnn_value value = 0;
    ffnn_model *model = NULL;
    assert_ok(ffnn_weights_create(FFNN_FLOAT64, layout ? outputs : inputs,
                                  layout ? inputs : outputs, floats, doubles, &weights));
    assert_ok(ffnn_graph_input(&graph, "x", FFNN_FLOAT64, inputs, &value));
    assert_ok(ffnn_graph_dense(&graph, value, weights, layout, &value));
    assert_ok(ffnn_model_from_graph(ffnn_graph_output(&graph, "y", value), &graph, NULL, &model));
    ffnn_weights_release(weights);
    ffnn_blob_release(floats);
    ffnn_blob_release(doubles);
    return model;
}

/* Whether the kernel applies. If so, a run must take it, and be right. */
static bool runs_forced(const char *kernel, const char *shape, bool in_double)
{
    enum { ROWS = 19 };
    network net = network_random(strlen(kernel), shape, "", "identity");
    memset(net.biases[0], 0, net.widths[1] * sizeof(float));
    float *x = random_rows(&net, ROWS, 0);
    double *expected = network_reference(&net, x, ROWS);
    ffnn_model *model = in_double ? layer_in_double(&net) : network_build(&net);
    ffnn_session *session = forcing(model, 1, kernel);
    const bool applies = session != NULL;
    if (applies) {
        assert_rows(session, &net, x, expected, ROWS);
        assert_int_equal(ffnn_session_layer_routes(session, 0), session->choices[0].route);
    }
    ffnn_session_free(session);
    ffnn_model_free(model);
    network_free(&net);
    free(x);
    free(expected);
    return applies;
}

static void test_every_kernel_can_be_forced(void **state)
{
    (void)state;
    for (int set = 0; next_instruction_set(&set);) {
        const char *kernel = NULL;
        for (size_t i = 0; (kernel = ffnn_dense_kernel_name(i)); i++) {
            if (strncmp(kernel, "int", 3) == 0)
                continue; /* test_short.c runs those */
            const bool is_compiled = strcmp(kernel, "across_rows") != 0 ||
                                     ffnn_choose_kernels()->lanes >= FFNN_MIN_ACROSS_LANES;
            assert_int_equal(runs_forced(kernel, "70-11", false) ||
                                 runs_forced(kernel, "70-1", false) ||
                                 runs_forced(kernel, "70-21", true),
                             is_compiled);
        }
    }
}

static uint32_t route_taken(const char *shape, ffnn_route option, size_t rows,
                            unsigned zero_percent)
{
    network net = network_random(6, shape, "", "relu");
    float *x = random_rows(&net, rows, zero_percent),
          *y = allocate(rows * net.widths[1], sizeof *y);
    ffnn_model *model = network_build(&net);
    ffnn_session *session = open_session(model, 1, option);
    assert_int_equal(ffnn_session_layer_routes(session, 0), 0);
    assert_ok(ffnn_run(session, x, rows, y));
    const uint32_t routes = ffnn_session_layer_routes(session, 0);
    ffnn_session_free(session);
    ffnn_model_free(model);
    network_free(&net);
    free(x);
    free(y);
    return routes;
}

static void test_routes_tell_of_the_last_run_alone(void **state)
{
    (void)state;
    enum { ROWS = 20000 }; /* so that the worker has a share */
    network net = network_random(20, "100-128", "", "relu");
    float *sparse = random_rows(&net, ROWS, 90), *full = random_rows(&net, 1, 0);
    float *y = allocate(ROWS * net.widths[1], sizeof *y);
    ffnn_model *model = network_build(&net);
    ffnn_session *session = open_session(model, 2, FFNN_ROUTE_AUTOMATIC);
    assert_ok(ffnn_run(session, sparse, ROWS, y));
    assert_int_equal(ffnn_session_layer_routes(session, 0), FFNN_DENSE_ZERO_SKIPPING);
    assert_ok(ffnn_run(session, full, 1, y));
    assert_int_equal(ffnn_session_layer_routes(session, 0), FFNN_DENSE_DIRECT);
    ffnn_session_free(session);
    ffnn_model_free(model);
    network_free(&net);
    free(sparse);
    free(full);
    free(y);
}

static void test_routes_follow_the_rule(void **state)
{
    (void)state;
    const ffnn_route automatic = FFNN_ROUTE_AUTOMATIC;
    assert_int_equal(route_taken("512-512", automatic, 1, 0), FFNN_DENSE_DIRECT);
    assert_int_equal(route_taken("512-10", automatic, 512, 0), FFNN_DENSE_DIRECT);
    assert_int_equal(route_taken("512-512", automatic, 1, 50), FFNN_DENSE_ZERO_SKIPPING);
    assert_int_equal(route_taken("512-512", automatic, 512, 70), FFNN_DENSE_ZERO_SKIPPING);
    assert_int_equal(route_taken("512-512", FFNN_ROUTE_BLAS, 1, 70), FFNN_DENSE_SGEMM);
    assert_int_equal(route_taken("512-512", FFNN_ROUTE_REPRODUCIBLE, 512, 0), FFNN_DENSE_DIRECT);
    /* Big dense batches go to sgemm, unless its kernels are narrower than ours. */
    for (int set = 0; next_instruction_set(&set);) {
        const bool keeps_pace = ffnn_blas_lanes() >= ffnn_choose_kernels()->lanes;
        const uint32_t expected = keeps_pace ? FFNN_DENSE_SGEMM : FFNN_DENSE_DIRECT;
        assert_int_equal(route_taken("512-512", automatic, 512, 0), expected);
        assert_int_equal(route_taken("100-128", automatic, 12, 0),
                         ffnn_blas_has_small_kernels() ? expected : FFNN_DENSE_DIRECT);
    }
}

static void assert_reproducible(network net, size_t rows)
{
    static const size_t batches[] = {1, 2, 3, 7, 50, 129};
    const size_t inputs = net.widths[0], outputs = net.widths[net.layers];
    /* Sparse rows then dense ones, so that a row takes different routes in different company. */
    float *x = random_rows(&net, rows, 0);
    uint64_t seed = 7;
    random_fill(&seed, x, rows / 2 * inputs, 90);
    float *whole = allocate(rows * outputs, sizeof *whole), *parts = allocate(rows * outputs, 4);
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = network_build(&net);
        ffnn_session *one = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
        ffnn_session *three = open_session(model, 3, FFNN_ROUTE_REPRODUCIBLE);
        assert_ok(ffnn_run(one, x, rows, whole));
        for (size_t i = 0; i < COUNT(batches); i++) {
            for (size_t row = 0; row < rows; row += batches[i])
                assert_ok(ffnn_run(i % 2 ? three : one, x + row * inputs,
                                   rows - row < batches[i] ? rows - row : batches[i],
                                   parts + row * outputs));
            assert_memory_equal(whole, parts, rows * outputs * sizeof *whole);
        }
        ffnn_session_free(one);
        ffnn_session_free(three);
        ffnn_model_free(model);
    }
    free(x);
    free(whole);
    free(parts);
    network_free(&net);
}

static void test_reproducible_bits_ignore_batch_position_and_threads(void **state)
{
    (void)state;
    assert_reproducible(network_random(8, "70-150-33-10", "relu", "softmax"), 301);
    assert_reproducible(network_random(9, "40-17-100-1", "gelu", "sigmoid"), 130);
    assert_reproducible(network_random(10, "600-290-60", "relu", "layer_norm"), 40);
}

static void test_an_automatic_call_repeats_bit_for_bit(void **state)
{
    (void)state;
    enum { ROWS = 700 };
    static float first[ROWS * 10], again[ROWS * 10];
    network net = network_random(11, "90-140-10", "relu", "softmax");
    float *x = random_rows(&net, ROWS, 25);
    ffnn_model *model = network_build(&net);
    ffnn_session *session = open_session(model, 3, FFNN_ROUTE_AUTOMATIC);
    assert_ok(ffnn_run(session, x, ROWS, first));
    for (int i = 0; i < 10; i++) {
        assert_ok(ffnn_run(session, x, ROWS, again));
        assert_memory_equal(first, again, sizeof first);
    }
    ffnn_session_free(session);
    ffnn_model_free(model);
    network_free(&net);
    free(x);
}

static void test_nan_and_infinity_stay_in_their_rows(void **state)
{
    (void)state;
    enum { ROWS = 20, INPUTS = 70, CLASSES = 5 };
    network net = network_random(12, "70-140-5", "relu", "softmax");
    for (unsigned zero_percent = 0; zero_percent < 100; zero_percent += 90) {
        float *x = random_rows(&net, ROWS, zero_percent), y[ROWS * CLASSES];
        int32_t classes[ROWS];
        x[3 * INPUTS + 69] = NAN;
        x[7 * INPUTS] = INFINITY;
        x[8 * INPUTS + 5] = -INFINITY;
        double *expected = network_reference(&net, x, ROWS);
        for (int set = 0; next_instruction_set(&set);) {
            ffnn_model *model = network_build(&net);
            ffnn_session *session = NULL;
            for (size_t turn = 0; next_session(model, 1, &turn, &session);) {
                assert_ok(ffnn_run(session, x, ROWS, y));
                assert_close(y, expected, COUNT(y), TOLERANCE);
                assert_ok(ffnn_classify(model, 0, y, ROWS, classes));
                for (int row = 0; row < ROWS; row++)
                    assert_int_equal(classes[row] == -1, row == 3 || row == 7 || row == 8);
            }
            ffnn_model_free(model);
        }
        free(x);
        free(expected);
    }
    network_free(&net);
}

static void test_logits_of_two_thousand_give_finite_probabilities(void **state)
{
    (void)state;
    static const size_t rows[] = {1, 19};
    network net = network_random(13, "40-130", "", "softmax");
    for (size_t j = 0; j < 130; j++)
        net.biases[0][j] = j == 77 ? 2000 : -2000;
    assert_network(net, rows, COUNT(rows), 90, 1);
    net = network_random(13, "40-10", "", "softmax");
    for (size_t j = 0; j < 10; j++)
        net.biases[0][j] = j == 7 ? 2000 : -2000;
    assert_network(net, rows, COUNT(rows), 0, 1);
}

static void test_strided_runs_leave_the_gaps_alone(void **state)
{
    (void)state;
    enum { ROWS = 150, INPUTS = 37, OUTPUTS = 19, STRIDE = 61 };
    static float table[ROWS][STRIDE];
    network net = network_random(14, "37-50-19", "relu", "tanh");
    float *x = random_rows(&net, ROWS, 30);
    double *expected = network_reference(&net, x, ROWS);
    ffnn_model *model = network_build(&net);
    ffnn_session *session = NULL;
    for (size_t turn = 0; next_session(model, 2, &turn, &session);) {
        /* The input and the output are columns of one table, with NaN between them. */
        memset(table, 0xFF, sizeof table);
        for (size_t row = 0; row < ROWS; row++)
            memcpy(table[row], x + row * INPUTS, INPUTS * sizeof *x);
        assert_ok(ffnn_run_strided(session, table[0], STRIDE, ROWS, table[0] + 40, STRIDE));
        for (size_t row = 0; row < ROWS; row++) {
            assert_close(table[row] + 40, expected + row * OUTPUTS, OUTPUTS, TOLERANCE);
            assert_true(isnan(table[row][39]) && isnan(table[row][40 + OUTPUTS]));
        }
    }
    ffnn_model_free(model);
    network_free(&net);
    free(x);
    free(expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_block_shape),
        cmocka_unit_test(test_classifier_heads),
        cmocka_unit_test(test_chains_of_narrow_layers),
        cmocka_unit_test(test_tile_edges),
        cmocka_unit_test(test_large_layers),
        cmocka_unit_test(test_wide_input_of_nearly_all_zeros),
        cmocka_unit_test(test_nearly_empty_rows_among_full_ones),
        cmocka_unit_test(test_routes_tell_of_the_last_run_alone),
        cmocka_unit_test(test_threads_share_the_columns_of_large_layers),
        cmocka_unit_test(test_every_kernel_can_be_forced),
        cmocka_unit_test(test_twenty_layers),
        cmocka_unit_test(test_routes_follow_the_rule),
        cmocka_unit_test(test_reproducible_bits_ignore_batch_position_and_threads),
        cmocka_unit_test(test_an_automatic_call_repeats_bit_for_bit),
        cmocka_unit_test(test_nan_and_infinity_stay_in_their_rows),
        cmocka_unit_test(test_logits_of_two_thousand_give_finite_probabilities),
        cmocka_unit_test(test_strided_runs_leave_the_gaps_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
