/* The int16 and int8 kernels: their sums exactly, and whole layers against the float64 pass. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/kernels.h"
#include "support/network.h"

/* ---- Sums, on integers that the test chooses and packs ---- */

typedef struct {
    size_t rows, inputs, outputs;
    int bits;
    float *x;
    int32_t *w; /* inputs x outputs */
} product;

static product new_product(int bits, size_t rows, size_t inputs, size_t outputs)
{
    return (product){rows,
                     inputs,
                     outputs,
                     bits,
                     allocate(rows * inputs, sizeof(float)),
                     allocate(inputs * outputs, sizeof(int32_t))};
}

static int32_t *packed_strips(const product *p, int32_t *column_sums)
{
    const size_t per_word = 32 / (size_t)p->bits, words = ffnn_divide_up(p->inputs, per_word);
    int32_t *strips = allocate(words * ffnn_padded(p->outputs), sizeof *strips);
    for (size_t k = 0; k < p->inputs; k++)
        for (size_t j = 0; j < p->outputs; j++) {
            const size_t first = j - j % FFNN_STRIP_WIDTH;
            const int32_t weight = p->w[k * p->outputs + j];
            char *word = (char *)&strips[first * words + j - first +
                                         k / per_word * ffnn_strip_stride(p->outputs, first)];
            memcpy(word + k % per_word * p->bits / 8, &weight, p->bits / 8);
            column_sums[j] += weight;
        }
    return strips;
}

static void run_product(const product *p, ffnn_distance distance, float *out)
{
    const size_t padded = ffnn_padded(ffnn_max(p->inputs, p->outputs));
    float *ones = allocate(padded, sizeof *ones), *zeros = allocate(padded, sizeof *zeros);
    for (size_t i = 0; i < padded; i++)
        ones[i] = 1;
    int32_t *sums = allocate(padded, sizeof *sums), *strips = packed_strips(p, sums);
    const ffnn_short_weights weights = {strips, ones, ones, ones, sums, NULL};
    const ffnn_short_layer in_words = {&weights, ones, zeros, 2, true, false};
    ffnn_dense layer = {
        .inputs = p->inputs, .outputs = p->outputs, .room = p->outputs, .weights_are = distance};
    layer.packed[FFNN_IN_PAIRS] = layer.packed[FFNN_IN_QUADS] = &in_words;

    const ffnn_dense_kernels *own = &ffnn_choose_kernels()->dense;
    const ffnn_short_kernel *kernel = p->bits == 8 ? own->int8 : own->int16;
    const size_t bytes = ffnn_round_up(kernel->scratch(&layer, p->rows), 64);
    const ffnn_dense_context context = {.scratch = guarded_alloc(bytes)};
    const ffnn_tile tile = {p->rows, p->outputs, {{p->x, p->inputs, p->inputs}}, out, p->outputs};
    kernel->run(&tile, &layer, &context);
    guarded_free(context.scratch, bytes);
    free(ones);
    free(zeros);
    free(sums);
    free(strips);
}

/* In int16 a row's step is nearly 1. Column 0 picks out an input of 1, and so shows it. */
static void assert_exact(product p, ffnn_distance distance)
{
    const size_t bytes = p.rows * p.outputs * sizeof(float);
    float *out = guarded_alloc(bytes);
    int64_t *sums = allocate(p.rows * p.outputs, sizeof *sums);
    for (size_t r = 0; r < p.rows; r++)
        for (size_t k = 0; k < p.inputs; k++)
            for (size_t j = 0; j < p.outputs; j++)
                sums[r * p.outputs + j] += (int64_t)p.x[r * p.inputs + k] * p.w[k * p.outputs + j];
    for (int set = 0; next_integer_set(&set);) {
        run_product(&p, distance, out);
        for (size_t i = 0; i < p.rows * p.outputs; i++) {
            const float step = p.bits == 8 ? 1 : out[i - i % p.outputs];
            assert_true(fabsf(step - 1) < 1e-5f);
            if (out[i] != (float)sums[i] * step)
                fail_msg("%s, int%d, %zu x %zu x %zu: sum %zu is %.9g, not %lld", current_set(),
                         p.bits, p.rows, p.inputs, p.outputs, i, out[i], (long long)sums[i]);
        }
    }
    guarded_free(out, bytes);
    free(sums);
    free(p.x);
    free(p.w);
}

/* Inputs 0 to 3 of each row become a 1, and three numbers that make up the norm. */
static void bring_to_norm(const product *p)
{
    for (size_t k = 0; k < p->inputs; k++)
        p->w[k * p->outputs] = k == 0;
    for (float *x = p->x; x < p->x + p->rows * p->inputs; x += p->inputs) {
        double missing = (double)FFNN_INT16_ROW_NORM * FFNN_INT16_ROW_NORM - 1;
        for (size_t k = 4; k < p->inputs; k++)
            missing -= (double)x[k] * x[k];
        x[0] = 1;
        for (size_t k = 1; k < 4; k++) {
            x[k] = (float)floor(sqrt(missing));
            missing -= (double)x[k] * x[k];
        }
    }
}

static product random_product(int bits, size_t rows, size_t inputs, size_t outputs, bool is_sparse)
{
    uint64_t seed = rows * 1000 + outputs;
    const product p = new_product(bits, rows, inputs, outputs);
    const size_t span = bits == 8 ? 256 : 2 * (size_t)(30000 / sqrt((double)inputs));
    const size_t weight_span = bits == 8 ? 256 : 64;
    for (size_t i = 0; i < inputs * outputs; i++)
        p.w[i] = (int32_t)random_below(&seed, weight_span) - (int32_t)weight_span / 2;
    for (size_t r = 0; r < rows; r++) {
        const size_t offset = is_sparse && r % 8 != 7 ? 0 : random_below(&seed, span);
        for (size_t k = 0; k < inputs; k++)
            if (!is_sparse || random_below(&seed, 20) == 0)
                p.x[r * inputs + k] =
                    (float)random_below(&seed, span) - (float)(bits == 8 ? offset : span / 2);
    }
    if (bits == 16)
        bring_to_norm(&p);
    return p;
}

static void test_sums_are_exact_for_every_block_shape(void **state)
{
    (void)state;
    static const size_t rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 35};
    static const size_t inputs[] = {5, 6, 63, 64, 65, 131, 258, 520};
    for (size_t outputs = 1; outputs < 200; outputs += outputs < 10 ? 3 : 7)
        for (size_t i = 0; i < 4 * COUNT(rows); i++)
            assert_exact(random_product(i % 2 ? 8 : 16, rows[i / 4],
                                        inputs[(outputs + i / 4) % COUNT(inputs)], outputs, i & 2),
                         (ffnn_distance)(outputs % 3));
}

static void test_sums_are_exact_across_sections_and_groups_of_rows(void **state)
{
    (void)state;
    for (size_t i = 0; i < 12; i++) {
        assert_exact(random_product(i % 2 ? 8 : 16, 13, 4203, 150, i & 2), (ffnn_distance)(i / 4));
        assert_exact(random_product(i % 2 ? 8 : 16, 261, 300, 130, i & 2), (ffnn_distance)(i / 4));
    }
}

static void test_the_largest_sums_neither_saturate_nor_overflow(void **state)
{
    (void)state;
    product p = new_product(8, 2, FFNN_MAX_SHORT_INPUTS, 2);
    for (size_t k = 0; k < p.inputs; k++) {
        p.x[k] = 255;
        p.x[p.inputs + k] = -255;
        p.w[2 * k] = -128;
        p.w[2 * k + 1] = 127;
    }
    assert_exact(p, FFNN_NEAR);
    /* Four inputs that are as large as a row's norm allows, and parallel to a column. */
    p = new_product(16, 1, 8, 3);
    for (size_t k = 4; k < 8; k++) {
        p.x[k] = 16249;
        p.w[3 * k + 1] = 32564;
        p.w[3 * k + 2] = -32564;
    }
    bring_to_norm(&p);
    assert_exact(p, FFNN_NEAR);
}

/* ---- Whole layers ---- */

static const struct {
    ffnn_precision precision;
    double tolerance;
} SHORT[] = {{FFNN_PRECISION_INT16, 2e-3}, {FFNN_PRECISION_INT8, 6e-2}};

static ffnn_model *build_in(const network *net, ffnn_precision precision)
{
    ffnn_model *in_floats = network_build(net), *model = NULL;
    assert_ok(ffnn_model_with_precision(in_floats, precision, &model));
    ffnn_model_free(in_floats);
    return model;
}

/* Takes over `net` and `x`. A `tolerance` of 0 is each precision's own. */
static void assert_layers(network net, float *x, size_t rows, int threads, double tolerance)
{
    const size_t count = rows * net.widths[net.layers];
    double *expected = network_reference(&net, x, rows);
    float *out = guarded_alloc(count * sizeof *out);
    for (int set = 0; next_integer_set(&set);)
        for (size_t i = 0; i < COUNT(SHORT); i++) {
            ffnn_model *model = build_in(&net, SHORT[i].precision);
            ffnn_session *session = open_session(model, threads, FFNN_ROUTE_AUTOMATIC);
            assert_ok(ffnn_run(session, x, rows, out));
            assert_close(out, expected, count, tolerance ? tolerance : SHORT[i].tolerance);
            ffnn_session_free(session);
            ffnn_model_free(model);
        }
    guarded_free(out, count * sizeof *out);
    free(expected);
    free(x);
    network_free(&net);
}

static float *random_rows(size_t count, unsigned zero_percent)
{
    uint64_t seed = count;
    float *x = allocate(count, sizeof *x);
    random_fill(&seed, x, count, zero_percent);
    return x;
}

static void test_threads_share_the_columns_of_a_short_layer(void **state)
{
    (void)state;
    for (size_t rows = 1; rows < 30; rows *= 3)
        assert_layers(network_random(rows, "700-900-650", "relu", "softmax"),
                      random_rows(rows * 700, 0), rows, 3, 0);
    assert_layers(network_random(1, "700-900-650", "gelu", "tanh"), random_rows(1400, 50), 2, 2, 0);
}

/* The packing's own norms must keep this, the largest sum that there can be, in range. */
static void test_a_row_parallel_to_a_column_does_not_overflow(void **state)
{
    (void)state;
    for (size_t inputs = 256; inputs <= FFNN_MAX_SHORT_INPUTS; inputs *= 16) {
        char shape[32];
        (void)snprintf(shape, sizeof shape, "%zu-32", inputs);
        network net = network_random(2, shape, "", "identity");
        float *x = allocate(inputs, sizeof *x);
        for (size_t i = 0; i < inputs * 32; i++) {
            net.weights[0][i] = 1 / (float)inputs;
            x[i / 32] = -3;
        }
        assert_layers(net, x, 1, 1, 0);
    }
}

static void test_rows_that_rounding_would_spoil_stay_in_float32(void **state)
{
    (void)state;
    enum { INPUTS = 200, ROWS = 7 };
    float *x = random_rows((size_t)ROWS * INPUTS, 0);
    x[5] = NAN;
    x[INPUTS + 199] = INFINITY;
    x[2 * INPUTS] = -INFINITY;
    x[3 * INPUTS + 70] = 1e5f;
    x[4 * INPUTS + 70] = -3e38f;
    for (size_t k = 0; k < INPUTS; k++) {
        x[5 * INPUTS + k] = 0;
        x[6 * INPUTS + k] *= 1e-30f;
    }
    assert_layers(network_random(3, "200-100", "", "identity"), x, ROWS, 1, 1e-5);
    /* Among ordinary rows, and more of them than are gathered at once. */
    x = random_rows((size_t)100 * INPUTS, 0);
    for (size_t row = 0; row < 100; row += 1 + row % 2)
        x[row * INPUTS + row] = row % 5 ? 1e5f : NAN;
    assert_layers(network_random(3, "200-100", "", "tanh"), x, 100, 1, 0);
}

/* As when a batch normalisation of a nearly dead neuron is folded into the layer. */
static void test_one_large_column_leaves_the_others_their_digits(void **state)
{
    (void)state;
    enum { INPUTS = 200, OUTPUTS = 100, ROWS = 30 };
    network net = network_random(7, "200-100", "", "identity");
    const bool is_by_input = net.layouts[0] == FFNN_INPUTS_BY_OUTPUTS;
    for (size_t k = 0; k < INPUTS; k++)
        net.weights[0][is_by_input ? k * OUTPUTS : k] *= 1000;
    float *x = random_rows((size_t)ROWS * INPUTS, 0), out[ROWS * OUTPUTS];
    double *expected = network_reference(&net, x, ROWS);
    for (size_t i = 0; i < COUNT(SHORT); i++) {
        ffnn_model *model = build_in(&net, SHORT[i].precision);
        run_model(model, x, ROWS, out);
        for (size_t at = 1; at < COUNT(out); at += OUTPUTS)
            assert_close(out + at, expected + at, OUTPUTS - 1, SHORT[i].tolerance);
        ffnn_model_free(model);
    }
    free(x);
    free(expected);
    network_free(&net);
}

/* As when a layer passes an input through, or pruning leaves a neuron one weight. */
static void test_a_column_of_one_weight_leaves_the_others_that_input(void **state)
{
    (void)state;
    enum { INPUTS = 4000, OUTPUTS = 32 };
    network net = network_random(8, "4000-32", "", "identity");
    const bool is_by_input = net.layouts[0] == FFNN_INPUTS_BY_OUTPUTS;
    for (size_t k = 1; k < INPUTS; k++)
        net.weights[0][is_by_input ? k * OUTPUTS : k] = 0;
    memset(net.biases[0], 0, OUTPUTS * sizeof(float));
    float *x = allocate(INPUTS, sizeof *x), out[OUTPUTS];
    x[0] = 0.1f;
    double *expected = network_reference(&net, x, 1), largest = 0;
    for (size_t j = 0; j < OUTPUTS; j++)
        largest = fmax(largest, fabs(expected[j]));
    for (int set = 0; next_integer_set(&set);)
        for (size_t i = 0; i < COUNT(SHORT); i++) {
            ffnn_model *model = build_in(&net, SHORT[i].precision);
            /* The automatic route would take so sparse a row in floats. */
            ffnn_session *session = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
            assert_ok(ffnn_run(session, x, 1, out));
            assert_close(out, expected, OUTPUTS, SHORT[i].tolerance * largest);
            ffnn_session_free(session);
            ffnn_model_free(model);
        }
    free(x);
    free(expected);
    network_free(&net);
}

/* Whatever its company, and whichever threads share it. */
static void test_a_row_keeps_its_bits_on_the_reproducible_route(void **state)
{
    (void)state;
    enum { ROWS = 90, INPUTS = 600, OUTPUTS = 70 };
    static float whole[ROWS * OUTPUTS], parts[ROWS * OUTPUTS];
    network net = network_random(4, "600-1000-70", "relu", "tanh");
    float *x = random_rows((size_t)ROWS * INPUTS, 0);
    uint64_t seed = 5;
    random_fill(&seed, x, (size_t)ROWS / 2 * INPUTS, 97);
    x[50 * INPUTS] = x[52 * INPUTS] = x[53 * INPUTS] = 1e6f;
    for (int set = 0; next_integer_set(&set);)
        for (size_t i = 0; i < COUNT(SHORT); i++) {
            ffnn_model *model = build_in(&net, SHORT[i].precision);
            ffnn_session *one = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
            ffnn_session *three = open_session(model, 3, FFNN_ROUTE_REPRODUCIBLE);
            assert_ok(ffnn_run(one, x, ROWS, whole));
            for (size_t batch = 1; batch < ROWS; batch *= 3) {
                for (size_t row = 0; row < ROWS; row += batch)
                    assert_ok(ffnn_run(batch == 9 ? one : three, x + row * INPUTS,
                                       ffnn_min(batch, ROWS - row), parts + row * OUTPUTS));
                assert_memory_equal(whole, parts, sizeof whole);
            }
            ffnn_session_free(one);
            ffnn_session_free(three);
            ffnn_model_free(model);
        }
    free(x);
    network_free(&net);
}

static void test_a_layer_takes_the_shortest_arithmetic_that_is_quicker(void **state)
{
    (void)state;
    enum { ROWS = 20 };
    static float out[ROWS * 10];
    network net = network_random(6, "200-200-10", "tanh", "softmax");
    float *x = random_rows((size_t)ROWS * 200, 0);
    for (int set = 0; next_integer_set(&set);)
        for (size_t i = 0; i < COUNT(SHORT); i++) {
            const ffnn_dense_kernels *own = &ffnn_choose_kernels()->dense;
            ffnn_model *model = build_in(&net, SHORT[i].precision);
            ffnn_session *session = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
            assert_ok(ffnn_run(session, x, ROWS, out));
            assert_int_equal(ffnn_session_layer_routes(session, 0),
                             i && own->int8->is_quicker ? FFNN_DENSE_INT8
                             : own->int16->is_quicker   ? FFNN_DENSE_INT16
                                                        : FFNN_DENSE_DIRECT);
            assert_int_equal(ffnn_session_layer_routes(session, 1), FFNN_DENSE_DIRECT);
            ffnn_session_free(session);
            ffnn_model_free(model);
        }
    free(x);
    network_free(&net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sums_are_exact_for_every_block_shape),
        cmocka_unit_test(test_sums_are_exact_across_sections_and_groups_of_rows),
        cmocka_unit_test(test_the_largest_sums_neither_saturate_nor_overflow),
        cmocka_unit_test(test_threads_share_the_columns_of_a_short_layer),
        cmocka_unit_test(test_a_row_parallel_to_a_column_does_not_overflow),
        cmocka_unit_test(test_rows_that_rounding_would_spoil_stay_in_float32),
        cmocka_unit_test(test_one_large_column_leaves_the_others_their_digits),
        cmocka_unit_test(test_a_column_of_one_weight_leaves_the_others_that_input),
        cmocka_unit_test(test_a_row_keeps_its_bits_on_the_reproducible_route),
        cmocka_unit_test(test_a_layer_takes_the_shortest_arithmetic_that_is_quicker)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
