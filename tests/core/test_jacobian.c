/* Each operation's derivative, both ways, against differences of the float64 reference.
 * tests/frameworks holds kinks and whole models against PyTorch. */
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "jacobian_oracle.h"
#include "support/network.h"

enum { ROWS = 19 };

/* Takes over the graph. All outputs together go forwards, since they are repeated until they
 * outnumber the inputs; the two chosen ones go backwards. */
static void assert_both_ways(ffnn_graph *graph, ffnn_value y, float centre, float radius)
{
    uint64_t seed = graph->node_count;
    const size_t count = ROWS * graph->input_width, last = ffnn_graph_width(graph, y) - 1;
    float *x = allocate(count, sizeof *x);
    for (size_t i = 0; i < count; i++)
        x[i] = centre + radius * random_float(&seed);
    assert_ok(ffnn_graph_output(graph, "y", y));
    if (graph->output_width <= graph->input_width) /* backwards, in several directions */
        assert_true(assert_jacobian_matches(graph, x, ROWS, NULL, 0) > 0.95);
    while (graph->output_width <= graph->input_width)
        assert_ok(ffnn_graph_output(graph, "again", y));
    assert_true(assert_jacobian_matches(graph, x, ROWS, (size_t[]){0, last}, 2) > 0.95);
    free(x);
    ffnn_graph_clear(graph);
}

/* x itself, but after a dense layer, where the plan fuses the chain rule. */
static ffnn_value late(ffnn_graph *graph, ffnn_value x)
{
    const size_t width = ffnn_graph_width(graph, x);
    float *identity = ffnn_blob_zeroed(width * width, sizeof *identity);
    for (size_t i = 0; i < width; i++)
        identity[i * width + i] = 1;
    x = dense(graph, x, identity, width, FFNN_INPUTS_BY_OUTPUTS);
    ffnn_blob_release(identity);
    return x;
}

static ffnn_value input_at(ffnn_graph *graph, size_t width, bool follows_dense)
{
    const ffnn_value x = input(graph, width);
    return follows_dense ? late(graph, x) : x;
}

static bool is_listed(const char *name, const char *list)
{
    const char *found = strstr(list, name);
    return found && found[-1] == ' ' && found[strlen(name)] == ' ';
}

static void test_every_function_of_one_value(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 2 * FFNN_UNARY_COUNT; i++) {
        const ffnn_unary function = i / 2;
        const char *name = ffnn_unary_info[function].name;
        const bool is_clip = function == FFNN_UNARY_CLIP;
        const float centre = is_listed(name, " acosh log log1p sqrt reciprocal ") ? 5.5f : 0;
        const float radius = is_listed(name, " asin acos atanh tan ") ? 0.9f : 4;
        ffnn_graph graph = {0};
        ffnn_value y = input_at(&graph, i % 3 ? 3 : 17, i % 2);
        assert_ok(
            ffnn_graph_unary(&graph, function, y, is_clip ? -1 : 0.75f, is_clip ? 2 : 0.5f, &y));
        assert_both_ways(&graph, y, centre, radius);
    }
}

static void test_every_function_of_two_values(void **state)
{
    (void)state;
    enum { ALIKE, NARROW_LEFT, NARROW_RIGHT, CONSTANT_LEFT, PERIOD_RIGHT, KINDS };
    for (unsigned i = 0; i < 2 * KINDS * FFNN_BINARY_COUNT; i++) {
        const ffnn_binary function = i / (2 * KINDS);
        const unsigned kind = i / 2 % KINDS;
        const bool takes_negatives = is_listed(ffnn_binary_info[function].name, " prelu mul max ");
        ffnn_graph graph = {0};
        uint64_t seed = i;
        const bool is_narrow = kind == NARROW_LEFT && function != FFNN_BINARY_PRELU;
        ffnn_value a = input_at(&graph, is_narrow ? 1 : 4, i % 2);
        ffnn_value b = input_at(&graph, kind == NARROW_RIGHT ? 1 : 4, i % 2);
        a = kind == CONSTANT_LEFT ? random_constant(&graph, &seed, 4, 2) : a;
        b = kind == PERIOD_RIGHT ? random_constant(&graph, &seed, 2, 2) : b;
        assert_both_ways(&graph, binary(&graph, function, a, b), takes_negatives ? 0 : 1.5f, 1);
    }
}

static void test_every_reduction_and_normalisation(void **state)
{
    (void)state;
    static const size_t groups[] = {1, 1, 3, 2}, sizes[] = {5, 16, 2, 19};
    for (size_t i = 0; i < 2 * COUNT(groups) * (FFNN_REDUCTION_COUNT + FFNN_NORMALIZER_COUNT);
         i++) {
        const size_t kind = i / 2 % COUNT(groups);
        const unsigned function = (unsigned)(i / (2 * COUNT(groups)));
        ffnn_graph graph = {0};
        ffnn_value y = input_at(&graph, groups[kind] * sizes[kind], i % 2);
        if (function < FFNN_REDUCTION_COUNT)
            assert_ok(ffnn_graph_grouped_reduce(&graph, function, y, groups[kind], &y));
        else /* this epsilon is above some norms and below others */
            assert_ok(ffnn_graph_grouped_normalize(&graph, function - FFNN_REDUCTION_COUNT, y,
                                                   groups[kind], 1.25f, &y));
        assert_both_ways(&graph, y, 0, 1.5f);
    }
}

static void test_products_and_layers_in_groups(void **state)
{
    (void)state;
    for (size_t groups = 1; groups <= 4; groups++) {
        ffnn_graph graph = {0};
        ffnn_value left = input(&graph, groups * 2 * 3), right = input(&graph, groups * 3 * 4),
                   y = 0;
        assert_ok(ffnn_graph_product(&graph, left, right, groups, 3, &y));
        assert_both_ways(&graph, y, 0, 1);

        left = activation(&graph, "sin", input(&graph, groups * 3 * 2));
        assert_ok(ffnn_graph_product(&graph, left, input(&graph, groups * 2), groups, 2, &y));
        assert_both_ways(&graph, activation(&graph, "sin", y), 0, 1);

        left = input(&graph, groups * 4);
        assert_ok(ffnn_graph_product(&graph, left, left, groups, 2, &y));
        assert_both_ways(&graph, y, 0, 1);
    }
}

/* One column is picked far more often than the rest, and one not at all. */
static void test_picks_add_back_up(void **state)
{
    (void)state;
    static const uint32_t columns[] = {0, 5, 5, 5, 1, 5, 5, 2, 5, 5, 5, 3, 5, 6, 5, 3};
    ffnn_graph graph = {0};
    uint64_t seed = 1;
    const ffnn_value x = activation(&graph, "sin", input(&graph, 7));
    ffnn_value parts[4] = {random_constant(&graph, &seed, 2, 0)}, y = 0;
    assert_ok(ffnn_graph_pick(&graph, x, columns, COUNT(columns), &parts[1]));
    assert_ok(ffnn_graph_slice(&graph, x, 1, 2, &parts[2]));
    parts[3] = parts[2];
    assert_ok(ffnn_graph_concatenate(&graph, parts, COUNT(parts), &y));
    assert_both_ways(&graph, random_dense(&graph, &seed, activation(&graph, "tanh", y), 3), 0, 1);
}

/* At this size, one row goes back through the strips that it came by. */
static void test_one_row_through_small_layers(void **state)
{
    (void)state;
    static const size_t widths[] = {30, 47, 64, 17, 3};
    ffnn_graph graph = {0};
    uint64_t seed = 1;
    float x[100];
    random_fill(&seed, x, COUNT(x), 0);
    ffnn_value y = input(&graph, COUNT(x));
    y = binary(&graph, FFNN_BINARY_MUL, y, random_constant(&graph, &seed, COUNT(x), 1));
    for (size_t i = 0; i < COUNT(widths); i++)
        y = activation(&graph, "tanh", random_dense(&graph, &seed, y, widths[i]));
    assert_ok(ffnn_graph_output(&graph, "y", y));
    assert_true(assert_jacobian_matches(&graph, x, 1, (size_t[]){1}, 1) == 1);
    ffnn_graph_clear(&graph);
}

static ffnn_model *derived_network(const char *widths, const char *hidden, const size_t *outputs)
{
    network net = network_random(1, widths, hidden, "softmax");
    ffnn_model *model = network_build(&net), *derived = NULL;
    assert_ok(ffnn_model_jacobian(model, outputs, 1, &derived));
    ffnn_model_free(model);
    network_free(&net);
    return derived;
}

/* Each activation's chain rule is one step, whatever the count of directions, and once saved. */
static void test_the_chain_rule_is_fused(void **state)
{
    (void)state;
    static const char *const activations[] = {"relu", "tanh",     "gelu",       "silu:2",
                                              "selu", "clip:0:6", "layer_norm", "rms_norm"};
    for (size_t i = 0; i < 2 * COUNT(activations); i++) {
        ffnn_model *models[2] = {
            derived_network("9-20-4", activations[i / 2], i % 2 ? (size_t[]){1} : NULL)};
        void *data = NULL;
        size_t length = 0;
        assert_ok(ffnn_model_save_memory(models[0], &data, &length));
        assert_ok(ffnn_model_load_memory(data, length, NULL, &models[1]));
        for (size_t m = 0; m < COUNT(models); m++) {
            size_t chains = 0;
            for (size_t step = 0; step < ffnn_model_step_count(models[m]); step++)
                chains += strstr(ffnn_model_step_name(models[m], step), "chain") != NULL;
            assert_int_equal(chains, 2);
            assert_in_range(ffnn_model_step_count(models[m]), 6, 8);
            ffnn_model_free(models[m]);
        }
        ffnn_buffer_free(data);
    }
}

static void test_the_graph_does_not_grow_with_the_directions(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {{"90-8-2", "90-8-80"}, {"2-8-90", "80-8-90"}};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        ffnn_model *few = derived_network(pairs[i][0], "tanh", NULL);
        ffnn_model *many = derived_network(pairs[i][1], "tanh", NULL);
        assert_int_equal(ffnn_model_value_count(few), ffnn_model_value_count(many));
        ffnn_model_free(many);
        ffnn_model_free(few);
    }
}

/* Where a float rounds a probability to 1, its derivative still has all its digits. */
static void test_a_certain_class_keeps_its_digits(void **state)
{
    (void)state;
    static const char *const functions[] = {"softmax", "log_softmax", "sigmoid"};
    for (size_t i = 0; i < 2 * COUNT(functions); i++) {
        ffnn_graph graph = {0};
        ffnn_model *derived = NULL;
        float y[3];
        assert_ok(ffnn_graph_output(
            &graph, "y", activation(&graph, functions[i / 2], input_at(&graph, 2, i % 2))));
        ffnn_model *model = graph_model(&graph);
        assert_ok(ffnn_model_jacobian(model, (size_t[]){0}, 1, &derived));
        run_model(derived, (float[]){20, 0}, 1, y);
        assert_true(fabs(y[1] / exp(-20) - 1) < 1e-5);
        ffnn_model_free(derived);
        ffnn_model_free(model);
        ffnn_graph_clear(&graph);
    }
}

static void test_too_many_derivatives_are_refused(void **state)
{
    (void)state;
    static const size_t sizes[][2] = {{5000, 5000}, {1000, 20000}}; /* inputs, and hidden columns */
    for (size_t i = 0; i < COUNT(sizes); i++) {
        ffnn_graph graph = {0};
        ffnn_model *derived = NULL;
        ffnn_value y = input(&graph, sizes[i][0]);
        uint32_t *columns = allocate(sizes[i][1], sizeof *columns);
        for (size_t j = 0; j < sizes[i][1]; j++)
            columns[j] = (uint32_t)(j % sizes[i][0]);
        assert_ok(ffnn_graph_pick(&graph, y, columns, sizes[i][1], &y));
        assert_ok(ffnn_graph_slice(&graph, activation(&graph, "tanh", y), 0, sizes[i][0], &y));
        assert_ok(ffnn_graph_output(&graph, "y", y));
        ffnn_model *model = graph_model(&graph);
        assert_refused(ffnn_model_jacobian(model, NULL, 0, &derived), FFNN_ERR_LIMIT,
                       "choose fewer outputs");
        assert_null(derived);
        assert_ok(ffnn_model_jacobian(model, (size_t[]){7}, 1, &derived));
        ffnn_model_free(derived);
        ffnn_model_free(model);
        free(columns);
        ffnn_graph_clear(&graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_function_of_one_value),
        cmocka_unit_test(test_every_function_of_two_values),
        cmocka_unit_test(test_every_reduction_and_normalisation),
        cmocka_unit_test(test_products_and_layers_in_groups),
        cmocka_unit_test(test_picks_add_back_up),
        cmocka_unit_test(test_one_row_through_small_layers),
        cmocka_unit_test(test_the_chain_rule_is_fused),
        cmocka_unit_test(test_the_graph_does_not_grow_with_the_directions),
        cmocka_unit_test(test_a_certain_class_keeps_its_digits),
        cmocka_unit_test(test_too_many_derivatives_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
