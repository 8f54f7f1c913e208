/* Every function, on every instruction set, across the float32 range against float64.
 * FFNN_SWEEP_STEP=1 tries every float; the errors printed are those that the docs quote. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "graph_oracle.h"
#include "support/reference.h"

static const float special[] = {0,     -0.0f, 1,       -1,       0.5f,     -0.5f,     2,    -2,
                                3,     -3,    2.5f,    -2.5f,    88.5f,    -88.5f,    1e9f, -1e9f,
                                1e-9f, 2000,  FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};

/* In units of the last place of the expected float. An error up to `absolute` counts as none. */
static double ulp_error(float actual, double expected, double absolute)
{
    if (isnan(expected) || isnan(actual))
        return isnan(expected) && isnan(actual) ? 0 : INFINITY;
    if (actual == (float)expected || fabs(actual - expected) <= fmax(absolute, 2 * FLT_MIN))
        return 0;
    return fabs(actual - expected) / ldexp(1, ilogb(fmax(fabs(expected), FLT_MIN)) - 23);
}

/* Where a function nears zero by cancellation or decay, it promises an absolute error. */
static double absolute_allowance(ffnn_unary function, float x)
{
    switch (function) {
    case FFNN_UNARY_GELU:
        return x < -1 ? 1e-7 : 0;
    case FFNN_UNARY_GELU_TANH:
        return x < -1 ? 5e-8 : 0;
    case FFNN_UNARY_HARD_SIGMOID:
        return 5e-8;
    case FFNN_UNARY_SILU:
    case FFNN_UNARY_MISH:
        return 1e-35;
    default:
        return 0;
    }
}

enum { BATCH = 4096, MAX_ULP = 5 };

/* Normal floats only: a denormal counts as zero. */
static size_t next_batch(uint64_t *bits, uint32_t step, float *x)
{
    size_t count = 0;
    if (*bits == 0) {
        memcpy(x, special, sizeof special);
        count = COUNT(special);
    }
    for (; count < BATCH && *bits <= UINT32_MAX; *bits += step) {
        const uint32_t pattern = (uint32_t)*bits;
        memcpy(&x[count], &pattern, sizeof pattern);
        count += fpclassify(x[count]) != FP_SUBNORMAL;
    }
    return count;
}

static double sweep(ffnn_unary function, uint32_t step)
{
    static float x[BATCH], y[BATCH];
    static double expected[BATCH];
    const ffnn_function_info *info = &ffnn_unary_info[function];
    reference_function *exact = reference_unary(info->name);
    ffnn_graph graph = {0};
    assert_ok(ffnn_graph_output(&graph, "y", activation(&graph, info->name, input(&graph, 1))));
    ffnn_session *sessions[4];
    size_t sets = 0;
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = graph_model(&graph);
        sessions[sets++] = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
        ffnn_model_free(model);
    }
    double worst = 0;
    uint64_t bits = 0;
    for (size_t count = 0; (count = next_batch(&bits, step, x)) != 0;) {
        for (size_t i = 0; i < count; i++)
            expected[i] = exact(x[i], info->alpha, info->beta);
        for (size_t set = 0; set < sets; set++) {
            assert_ok(ffnn_run(sessions[set], x, count, y));
            for (size_t i = 0; i < count; i++) {
                const double error =
                    ulp_error(y[i], expected[i], absolute_allowance(function, x[i]));
                const bool is_bounded = function == FFNN_UNARY_SIGMOID ||
                                        function == FFNN_UNARY_TANH || function == FFNN_UNARY_SIN ||
                                        function == FFNN_UNARY_COS;
                if (error > MAX_ULP || (is_bounded && fabsf(y[i]) > 1) ||
                    (function == FFNN_UNARY_SIGMOID && y[i] < 0))
                    fail_msg("%s(%.9g) is %.9g, not %.9g, on set %zu", info->name, x[i], y[i],
                             expected[i], set);
                worst = fmax(worst, error);
            }
        }
    }
    while (sets)
        ffnn_session_free(sessions[--sets]);
    ffnn_graph_clear(&graph);
    return worst;
}

static void test_unary_functions_are_within_five_ulp(void **state)
{
    (void)state;
    const char *setting = getenv("FFNN_SWEEP_STEP");
    const uint32_t step = setting ? (uint32_t)strtoul(setting, NULL, 10) : 32749;
    for (ffnn_unary function = 0; function < FFNN_UNARY_COUNT; function++)
        print_message("%-17s %.1f ulp\n", ffnn_unary_info[function].name, sweep(function, step));
}

/* Near a multiple of pi / 2, an error in reducing the angle is all of the result. */
static void test_angles_near_every_quarter_turn(void **state)
{
    (void)state;
    enum { ANGLES = 20000, EVERY_ONE = 8000 };
    static float x[ANGLES], y[ANGLES];
    for (size_t i = 0; i < ANGLES; i++)
        x[i] = (float)(M_PI_2 * (double)(i < EVERY_ONE ? i : (i - EVERY_ONE) * 97)) *
               (i % 3 ? 1.0f : -1.0f);
    static const char *const names[] = {"sin", "cos", "tan"};
    for (size_t f = 0; f < COUNT(names); f++) {
        ffnn_graph graph = {0};
        assert_ok(ffnn_graph_output(&graph, "y", activation(&graph, names[f], input(&graph, 1))));
        reference_function *exact = reference_unary(names[f]);
        for (int set = 0; next_instruction_set(&set);) {
            ffnn_model *model = graph_model(&graph);
            run_model(model, x, ANGLES, y);
            for (size_t i = 0; i < ANGLES; i++)
                if (ulp_error(y[i], exact(x[i], 0, 0), 0) > MAX_ULP ||
                    (strcmp(names[f], "tan") != 0 && fabsf(y[i]) > 1))
                    fail_msg("%s(%.9g) is %.9g on %s", names[f], x[i], y[i],
                             ffnn_instruction_set());
            ffnn_model_free(model);
        }
        ffnn_graph_clear(&graph);
    }
}

static void test_parameters_reach_the_functions(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "leaky_relu:-0.3", "thresholded_relu:-1", "elu:0.7",    "selu:2:0.5",  "celu:3",
        "celu:-40",        "hard_sigmoid:1:0.1",  "silu:1.702", "clip:-2:1.5", "clip:1:-1"};
    float x[81];
    for (size_t i = 0; i < COUNT(x); i++)
        x[i] = (float)i / 8 - 5;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        ffnn_graph graph = {0};
        assert_ok(
            ffnn_graph_output(&graph, "y", activation(&graph, spellings[i], input(&graph, 9))));
        assert_graph_runs(&graph, x, 9, 3e-7);
        ffnn_graph_clear(&graph);
    }
}

static void test_binary_functions_are_within_five_ulp(void **state)
{
    (void)state;
    enum { PAIRS = 20000 };
    static float x[PAIRS][2], y[PAIRS];
    uint64_t seed = 1;
    for (size_t i = 0; i < PAIRS; i++) {
        const bool is_special = i < COUNT(special) * COUNT(special);
        x[i][0] = is_special ? special[i / COUNT(special)] : expf(8 * random_float(&seed));
        x[i][1] = is_special ? special[i % COUNT(special)] : 10 * random_float(&seed);
    }
    for (ffnn_binary function = 0; function < FFNN_BINARY_COUNT; function++) {
        ffnn_graph graph = {0};
        const ffnn_value a = input(&graph, 1), b = input(&graph, 1);
        assert_ok(ffnn_graph_output(&graph, "y", binary(&graph, function, a, b)));
        for (int set = 0; next_instruction_set(&set);) {
            ffnn_model *model = graph_model(&graph);
            run_model(model, x[0], PAIRS, y);
            for (size_t i = 0; i < PAIRS; i++)
                if (ulp_error(y[i], reference_binary(function, x[i][0], x[i][1]), 0) > MAX_ULP)
                    fail_msg("%s(%.9g, %.9g) is %.9g on %s", ffnn_binary_info[function].name,
                             x[i][0], x[i][1], y[i], ffnn_instruction_set());
            ffnn_model_free(model);
        }
        ffnn_graph_clear(&graph);
    }
}

static void test_row_functions_at_every_width(void **state)
{
    (void)state;
    enum { ROWS = 11 };
    for (size_t width = 1; width < 140; width += width < 52 ? 1 : 13) {
        ffnn_graph graph = {0};
        uint64_t seed = width;
        const ffnn_value in = input(&graph, width);
        for (ffnn_reduction function = 0; function < FFNN_REDUCTION_COUNT; function++)
            assert_ok(ffnn_graph_output(&graph, "y", reduce(&graph, function, in)));
        for (ffnn_normalizer function = 0; function < FFNN_NORMALIZER_COUNT; function++)
            assert_ok(ffnn_graph_output(
                &graph, "y", activation(&graph, ffnn_normalizer_info[function].name, in)));
        float *x = allocate(ROWS * width, sizeof *x);
        random_fill(&seed, x + width, (ROWS - 1) * width, 0); /* the first row is all zero */
        x[2 * width] = NAN;
        x[4 * width - 1] = NAN;
        assert_graph_runs(&graph, x, ROWS, 2e-6);
        free(x);
        ffnn_graph_clear(&graph);
    }
}

static void test_softmax_of_extreme_logits(void **state)
{
    (void)state;
    static const float extremes[] = {2000, -2000, -INFINITY, 1999, 0, FLT_MAX / 4};
    for (size_t width = 2; width < 120; width += 9) {
        ffnn_graph graph = {0};
        uint64_t seed = width;
        const ffnn_value in = input(&graph, width);
        assert_ok(ffnn_graph_output(&graph, "p", activation(&graph, "softmax", in)));
        assert_ok(ffnn_graph_output(&graph, "log p", activation(&graph, "log_softmax", in)));
        float *x = allocate(COUNT(extremes) * width, sizeof *x);
        for (size_t i = 0; i < COUNT(extremes) * width; i++)
            x[i] = extremes[random_below(&seed, 1 + i / width)];
        assert_graph_runs(&graph, x, COUNT(extremes), 1e-6);
        free(x);
        ffnn_graph_clear(&graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_unary_functions_are_within_five_ulp),
                                       cmocka_unit_test(test_angles_near_every_quarter_turn),
                                       cmocka_unit_test(test_parameters_reach_the_functions),
                                       cmocka_unit_test(test_binary_functions_are_within_five_ulp),
                                       cmocka_unit_test(test_row_functions_at_every_width),
                                       cmocka_unit_test(test_softmax_of_extreme_logits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
