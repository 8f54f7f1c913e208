/* Chains of small operations become the steps that they should, and keep their answers. */
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "base/text.h"
#include "graph_oracle.h"

static ffnn_graph graph;
static uint64_t seed = 1;
enum { WIDTH = 20, ROWS = 9 };

/* clang-format off */
static ffnn_value add(ffnn_value a, ffnn_value b) { return binary(&graph, FFNN_BINARY_ADD, a, b); }
static ffnn_value sub(ffnn_value a, ffnn_value b) { return binary(&graph, FFNN_BINARY_SUB, a, b); }
static ffnn_value mul(ffnn_value a, ffnn_value b) { return binary(&graph, FFNN_BINARY_MUL, a, b); }
static ffnn_value over(ffnn_value a, ffnn_value b) { return binary(&graph, FFNN_BINARY_DIV, a, b); }
static ffnn_value power(ffnn_value a, ffnn_value b) { return binary(&graph, FFNN_BINARY_POW, a, b); }
static ffnn_value mean(ffnn_value x) { return reduce(&graph, FFNN_REDUCE_MEAN, x); }
static ffnn_value sum(ffnn_value x) { return reduce(&graph, FFNN_REDUCE_SUM, x); }
static ffnn_value apply(const char *name, ffnn_value x) { return activation(&graph, name, x); }
static ffnn_value number(double x) { return scalar(&graph, (float)x); }
static ffnn_value row(double centre) { return random_constant(&graph, &seed, WIDTH, centre); }
/* clang-format on */

/* Start a graph with a dense layer and its bias. */
static ffnn_value layer(void)
{
    const ffnn_value product = random_dense(&graph, &seed, input(&graph, WIDTH), WIDTH);
    return add(product, row(0));
}

static void assert_steps(ffnn_value output, const char *expected)
{
    char steps[256] = "";
    float x[ROWS * WIDTH];
    assert_ok(ffnn_graph_output(&graph, "y", output));
    ffnn_model *model = graph_model(&graph);
    for (size_t i = 0; i < ffnn_model_step_count(model); i++)
        ffnn_list_append(steps, sizeof steps, "", ffnn_model_step_name(model, i));
    assert_string_equal(steps, expected);
    random_fill(&seed, x, COUNT(x), 0);
    assert_graph_runs(&graph, x, ROWS, 3e-6);
    ffnn_model_free(model);
    ffnn_graph_clear(&graph);
}

static ffnn_value erf_gate(ffnn_value z, double divisor)
{
    return add(apply("erf", over(z, number(divisor))), number(1));
}

static void test_gelu_spellings_become_one_kernel(void **state)
{
    (void)state;
    ffnn_value z = layer();
    assert_steps(mul(mul(z, erf_gate(z, M_SQRT2)), number(0.5)), "dense+gelu");
    z = layer();
    assert_steps(mul(mul(number(0.5), z), erf_gate(z, M_SQRT2)), "dense+gelu");
    z = layer();
    assert_steps(mul(z, mul(number(0.5), erf_gate(z, M_SQRT2))), "dense+gelu");
    for (int by_power = 0; by_power < 2; by_power++) {
        z = layer();
        const ffnn_value cube = by_power ? power(z, number(3)) : mul(z, mul(z, z));
        const ffnn_value inner = mul(number(sqrt(2 / M_PI)), add(z, mul(number(0.044715), cube)));
        assert_steps(mul(z, mul(number(0.5), add(number(1), apply("tanh", inner)))),
                     "dense+gelu_tanh");
    }
}

static void test_other_activations_become_one_kernel(void **state)
{
    (void)state;
    ffnn_value z = layer();
    assert_steps(mul(z, apply("sigmoid", z)), "dense+silu");
    z = layer();
    assert_steps(mul(apply("sigmoid", mul(z, number(1.702))), z), "dense+silu");
    z = layer();
    assert_steps(mul(z, apply("tanh", apply("softplus", z))), "dense+mish");
    z = layer();
    assert_steps(mul(z, apply("hard_sigmoid:0.16666667:0.5", z)), "dense+hard_swish");
    z = layer();
    assert_steps(binary(&graph, FFNN_BINARY_MAX, z, number(0)), "dense+relu");
    z = layer();
    const ffnn_value is_large = binary(&graph, FFNN_BINARY_GREATER, z, number(20));
    assert_ok(ffnn_graph_choose(&graph, is_large, z, apply("softplus", z), &z));
    assert_steps(z, "dense+softplus");
}

static void test_near_misses_are_left_alone(void **state)
{
    (void)state;
    ffnn_value z = layer();
    assert_steps(mul(mul(z, erf_gate(z, 1.41)), number(0.5)),
                 "dense, affine+erf, affine, mul, affine");
    z = layer();
    assert_steps(mul(z, apply("sigmoid", add(z, number(1)))), "dense, affine+sigmoid, mul");
    z = layer();
    assert_steps(over(z, apply("sqrt", sum(mul(z, z)))), "dense, reduce_sum_squares, sqrt, div");
    z = layer();
    assert_steps(mul(z, apply("sigmoid", power(mul(z, z), number(2)))),
                 "dense, square, square, sigmoid, mul");
    z = layer();
    assert_steps(mul(z, apply("sigmoid", binary(&graph, FFNN_BINARY_MIN, z, number(1)))),
                 "dense, min, sigmoid, mul");
    z = layer();
    assert_steps(mul(z, apply("sigmoid", mul(z, row(1)))), "dense, affine+sigmoid, mul");
}

static void test_normalisations_become_one_kernel(void **state)
{
    (void)state;
    ffnn_value z = layer();
    const ffnn_value d = sub(z, mean(z));
    const ffnn_value spread = apply("sqrt", add(mean(power(d, number(2))), number(1e-5)));
    assert_steps(add(mul(over(d, spread), row(1)), row(0)), "dense, layer_norm+affine");
    z = layer();
    const ffnn_value root = apply("sqrt", add(mean(mul(z, z)), number(1e-6)));
    assert_steps(mul(mul(z, apply("reciprocal", root)), row(1)), "dense, rms_norm+affine");
    z = layer();
    assert_steps(over(z, apply("clip:1e-12", apply("sqrt", sum(mul(z, z))))), "dense, l2_norm");
    z = layer();
    const ffnn_value bounded = binary(&graph, FFNN_BINARY_MAX, sum(mul(z, z)), number(9));
    assert_steps(mul(z, apply("reciprocal", apply("sqrt", bounded))), "dense, l2_norm");
}

static void test_keras_spellings_become_one_kernel(void **state)
{
    (void)state;
    ffnn_value z = layer();
    const ffnn_value d = sub(z, mean(z)), drift = mean(d);
    const ffnn_value variance = apply("relu", sub(mean(mul(d, d)), mul(drift, drift)));
    const ffnn_value inverse = apply("reciprocal", apply("sqrt", add(variance, number(1e-3))));
    assert_steps(add(mul(d, mul(inverse, row(1))), row(0)), "dense, layer_norm+affine");
    z = layer();
    const ffnn_value gate = apply("erf", apply("neg", mul(apply("neg", z), number(M_SQRT1_2))));
    assert_steps(mul(mul(number(0.5), z), add(gate, number(1))), "dense+gelu");
    z = layer();
    assert_steps(mul(z, mul(apply("clip:0:6", add(z, number(3))), number(1.0 / 6))),
                 "dense+hard_swish");
}

static void test_batch_norm_folds_into_the_dense_layer(void **state)
{
    (void)state;
    const ffnn_value z = layer();
    assert_steps(apply("relu", add(mul(sub(z, row(0)), row(1)), row(0))), "dense+relu");
}

static void test_a_large_mean_is_not_folded_into_a_scaled_bias(void **state)
{
    (void)state;
    float *one = ffnn_blob_copy(&(float){1}, 1, sizeof(float));
    const ffnn_value z = dense(&graph, input(&graph, 1), one, 1, FFNN_INPUTS_BY_OUTPUTS);
    assert_ok(ffnn_graph_output(&graph, "y", mul(sub(z, number(1e6)), number(0.3))));
    assert_graph_runs(&graph, (const float[]){1e6f, 1e6f + 1, 1e6f - 0.25f}, 3, 1e-7);
    ffnn_blob_release(one);
    ffnn_graph_clear(&graph);
}

/* Every function that jumps, at values where these quotients land exactly on the jump. */
static void output_jumps(ffnn_value x)
{
    static const char *const functions[] = {"floor", "ceil", "truncate", "sign",
                                            "thresholded_relu:1"};
    ffnn_value y = 0;
    for (size_t i = 0; i < COUNT(functions); i++)
        assert_ok(ffnn_graph_output(&graph, "y", apply(functions[i], x)));
    for (ffnn_binary test = FFNN_BINARY_EQUAL; test <= FFNN_BINARY_GREATER_EQUAL; test++)
        assert_ok(ffnn_graph_output(&graph, "y", binary(&graph, test, x, number(1))));
    assert_ok(ffnn_graph_one_hot(&graph, reduce(&graph, FFNN_REDUCE_MAX, x),
                                 (const double[]){16, 19, 48}, 3, false, &y));
    assert_ok(ffnn_graph_output(&graph, "y", y));
    assert_ok(ffnn_graph_cast(&graph, x, FFNN_BOOL, &y));
    assert_ok(ffnn_graph_choose(&graph, y, number(1), number(2), &y));
    assert_ok(ffnn_graph_output(&graph, "y", y));
}

static void test_a_division_before_a_jump_stays_exact(void **state)
{
    (void)state;
    for (int divisor = 3; divisor < 64; divisor += 2) {
        float x[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            x[i] = (float)(divisor * i);
        const ffnn_value in = input(&graph, WIDTH), d = number(divisor);
        for (int is_preprocessing = 0; is_preprocessing < 2; is_preprocessing++) {
            const ffnn_value v = is_preprocessing ? in : apply("relu", in);
            output_jumps(over(v, d));
            output_jumps(sub(over(v, d), number(3)));
            output_jumps(sub(over(mul(sub(v, d), number(3)), d), number(6)));
        }
        /* With one jump alone, since each must be known for what it is. */
        for (size_t i = 0, count = graph.output_count; i < count; i++) {
            ffnn_graph one;
            assert_ok(ffnn_graph_copy(&graph, &one));
            ffnn_graph_clear_outputs(&one);
            assert_ok(ffnn_graph_output(&one, "y", graph.outputs[i].value));
            assert_graph_runs(&one, x, 1, 0);
            ffnn_graph_clear(&one);
        }
        ffnn_graph_clear(&graph);
    }
}

static void test_preprocessing_is_one_step_in_double(void **state)
{
    (void)state;
    const double x[] = {1e9 + 0.25, 3, 7, 1e9 - 1.5, NAN, 8, NAN, 5, 9};
    const double means[] = {4, 1e9}, fills[] = {4.5, 1e9 + 1};
    ffnn_value v = input(&graph, 3);
    assert_ok(ffnn_graph_pick(&graph, v, (const uint32_t[]){1, 0}, 2, &v));
    assert_ok(ffnn_graph_with_constant(&graph, FFNN_BINARY_FILL_NAN, v, fills, 2, &v));
    assert_ok(ffnn_graph_with_constant(&graph, FFNN_BINARY_SUB, v, means, 2, &v));
    assert_ok(ffnn_graph_output(&graph, "y", over(v, number(0.5))));
    const double expected[] = {-2, 0.5, 1, -3, 2, 2};
    for (int set = 0; next_instruction_set(&set);) {
        float y[6];
        ffnn_model *model = graph_model(&graph);
        ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
        assert_ok(ffnn_run_double(session, x, 0, 3, y, 0));
        assert_close(y, expected, 6, 0);
        assert_int_equal(ffnn_model_step_count(model), 1);
        for (size_t column = 0; column < 4; column++)
            assert_int_equal(ffnn_model_column_is_imputed(model, column), column < 2);
        ffnn_session_free(session);
        ffnn_model_free(model);
    }
    ffnn_graph_clear(&graph);
}

static void test_a_scaler_after_mixed_columns_shifts_in_double(void **state)
{
    (void)state;
    const double x[] = {1.7e9 + 0.25, 2, 1.7e9 - 1.5, 3}, categories[] = {2, 3};
    const double means[] = {1.7e9, 0.5, 0.5, 1.7e9 + 1}, expected[] = {0.5, 1, 0, 0, 0, 0, 1, 0};
    ffnn_value parts[3] = {input(&graph, 1), input(&graph, 1)}, v = 0;
    parts[2] = parts[0];
    assert_ok(ffnn_graph_one_hot(&graph, parts[1], categories, 2, false, &parts[1]));
    assert_ok(ffnn_graph_concatenate(&graph, parts, 3, &v));
    assert_ok(ffnn_graph_with_constant(&graph, FFNN_BINARY_SUB, v, means, 4, &v));
    assert_ok(ffnn_graph_output(&graph, "y", apply("relu", over(v, number(0.5)))));
    float y[8];
    ffnn_model *model = graph_model(&graph);
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    assert_ok(ffnn_run_double(session, x, 0, 2, y, 0));
    assert_close(y, expected, 8, 0);
    ffnn_session_free(session);
    ffnn_model_free(model);
}

static int clear_graph(void **state)
{
    (void)state;
    ffnn_graph_clear(&graph);
    return 0;
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, clear_graph)
    const struct CMUnitTest tests[] = {TEST(test_gelu_spellings_become_one_kernel),
                                       TEST(test_other_activations_become_one_kernel),
                                       TEST(test_near_misses_are_left_alone),
                                       TEST(test_normalisations_become_one_kernel),
                                       TEST(test_keras_spellings_become_one_kernel),
                                       TEST(test_batch_norm_folds_into_the_dense_layer),
                                       TEST(test_a_large_mean_is_not_folded_into_a_scaled_bias),
                                       TEST(test_a_division_before_a_jump_stays_exact),
                                       TEST(test_preprocessing_is_one_step_in_double),
                                       TEST(test_a_scaler_after_mixed_columns_shifts_in_double)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
