/* Random graphs that branch and join, against the oracle: this is what tests fusion of neighbouring
 * steps, buffer sharing and writing in place. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "jacobian_oracle.h"

typedef struct {
    ffnn_graph graph;
    uint64_t seed;
    size_t groups; /* those that most grouped nodes use, so that they form loops; 0 for no such
                      nodes */
} maker;

static size_t below(maker *m, size_t limit)
{
    return random_below(&m->seed, limit);
}

static size_t some_width(maker *m)
{
    static const size_t widths[] = {1, 2, 3, 7, 8, 16, 17, 33, 40, 70};
    return widths[below(m, COUNT(widths))];
}

static ffnn_value any_real(maker *m)
{
    ffnn_value value = (ffnn_value)below(m, m->graph.node_count);
    while (!ffnn_is_real(ffnn_graph_type(&m->graph, value)))
        value--;
    return value;
}

/* Mostly the latest value, which makes the chains that the plan fuses. */
static ffnn_value some_value(maker *m)
{
    return below(m, 3) ? (ffnn_value)m->graph.node_count - 1 : any_real(m);
}

static ffnn_value partner_of(maker *m, ffnn_value x)
{
    const size_t width = ffnn_graph_width(&m->graph, x);
    for (int tries = 0; tries < 8; tries++) {
        const ffnn_value other = any_real(m);
        if (ffnn_graph_width(&m->graph, other) == width || ffnn_graph_width(&m->graph, other) == 1)
            return other;
    }
    return random_dense(&m->graph, &m->seed, x, width);
}

static void add_term(maker *m, ffnn_value x)
{
    const ffnn_binary function = (ffnn_binary)below(m, FFNN_BINARY_DIV + 1);
    const size_t width = below(m, 3) ? ffnn_graph_width(&m->graph, x) : 1;
    const double centre = function >= FFNN_BINARY_MUL;
    /* Some constants need a double, which the writer spells in another way. */
    const ffnn_value constant = below(m, 8) ? random_constant(&m->graph, &m->seed, width, centre)
                                            : scalar(&m->graph, centre + 0.1);
    const bool swapped = function != FFNN_BINARY_DIV && !below(m, 4);
    binary(&m->graph, function, swapped ? constant : x, swapped ? x : constant);
}

static void add_columns(maker *m, ffnn_value x)
{
    const size_t width = ffnn_graph_width(&m->graph, x), start = below(m, width);
    const ffnn_value parts[] = {x, any_real(m), some_value(m)};
    uint32_t columns[70];
    const size_t count = some_width(m), kind = below(m, 3);
    for (size_t j = 0; j < count; j++)
        columns[j] = (uint32_t)below(m, width);
    if (kind == 0)
        assert_ok(ffnn_graph_slice(&m->graph, x, start, 1 + below(m, width - start), &x));
    else if (kind == 1 || width > 100)
        assert_ok(ffnn_graph_pick(&m->graph, x, columns, count, &x));
    else
        assert_ok(ffnn_graph_concatenate(&m->graph, parts, 1 + below(m, 3), &x));
}

static ffnn_value with_scalar(maker *m, ffnn_binary function, ffnn_value x, float number)
{
    return binary(&m->graph, function, x, scalar(&m->graph, number));
}

/* The chains that the plan turns into one function. Later nodes and the outputs may read any link,
 * and a constant is sometimes off, so that the chain only looks like the pattern. */
static void add_pattern(maker *m, ffnn_value x)
{
    ffnn_graph *graph = &m->graph;
    const float one = below(m, 4) ? 1 : 1.25f;
    const size_t kind = below(m, 6);
    if (kind == 0) {
        const ffnn_value half = with_scalar(m, FFNN_BINARY_MUL, x, 0.5f);
        const ffnn_value erf =
            activation(graph, "erf", with_scalar(m, FFNN_BINARY_DIV, x, (float)M_SQRT2));
        binary(graph, FFNN_BINARY_MUL, half, with_scalar(m, FFNN_BINARY_ADD, erf, one));
    } else if (kind == 1) {
        const ffnn_value scaled = with_scalar(m, FFNN_BINARY_MUL, x, one);
        binary(graph, FFNN_BINARY_MUL, activation(graph, "sigmoid", scaled), x);
    } else if (kind == 2) {
        const ffnn_value sum = reduce(graph, FFNN_REDUCE_SUM, activation(graph, "square", x));
        const ffnn_value length = activation(graph, "sqrt", sum);
        binary(graph, FFNN_BINARY_DIV, x, with_scalar(m, FFNN_BINARY_MAX, length, one));
    } else {
        if (below(m, 2))
            x = binary(graph, FFNN_BINARY_SUB, x, reduce(graph, FFNN_REDUCE_MEAN, x));
        ffnn_value spread = reduce(graph, FFNN_REDUCE_MEAN, binary(graph, FFNN_BINARY_MUL, x, x));
        spread = activation(graph, "sqrt", with_scalar(m, FFNN_BINARY_ADD, spread, one));
        if (kind > 3)
            spread = activation(graph, "reciprocal", spread);
        if (kind > 4)
            spread = binary(graph, FFNN_BINARY_MUL, spread,
                            random_constant(graph, &m->seed, ffnn_graph_width(graph, x), 1));
        binary(graph, kind > 3 ? FFNN_BINARY_MUL : FFNN_BINARY_DIV, x, spread);
    }
}

/* ---- Nodes with groups ---- */

static size_t some_divisor(maker *m, size_t number)
{
    size_t divisor = 1 + below(m, number);
    while (number % divisor)
        divisor--;
    return divisor;
}

/* Column (i, j, k) of the result is column i * steps[0] + j * steps[1] + k * steps[2] of x. */
static ffnn_value rearranged(maker *m, ffnn_value x, const size_t *dims, const size_t *steps)
{
    const size_t width = dims[0] * dims[1] * dims[2];
    uint32_t *columns = allocate(width, sizeof *columns);
    for (size_t j = 0; j < width; j++)
        columns[j] = (uint32_t)(j / dims[2] / dims[1] * steps[0] +
                                j / dims[2] % dims[1] * steps[1] + j % dims[2] * steps[2]);
    assert_ok(ffnn_graph_pick(&m->graph, x, columns, width, &x));
    free(columns);
    return x;
}

static ffnn_value repeated(maker *m, ffnn_value x, size_t times)
{
    return rearranged(m, x, (size_t[]){1, times, ffnn_graph_width(&m->graph, x)},
                      (size_t[]){0, 0, 1});
}

static ffnn_value reduce_groups(maker *m, ffnn_value x, size_t groups)
{
    static const ffnn_reduction reductions[] = {FFNN_REDUCE_MEAN, FFNN_REDUCE_MAX, FFNN_REDUCE_MIN};
    assert_ok(ffnn_graph_grouped_reduce(&m->graph, reductions[below(m, COUNT(reductions))], x,
                                        groups, &x));
    return x;
}

/* Along the middle axis of [matrices, length, the rest]. */
static void add_fold(maker *m, ffnn_value x, size_t matrices, size_t length)
{
    const size_t inner = ffnn_graph_width(&m->graph, x) / matrices / length;
    x = rearranged(m, x, (size_t[]){matrices, inner, length}, (size_t[]){length * inner, 1, inner});
    reduce_groups(m, x, matrices * inner);
}

static void add_product(maker *m, ffnn_value x, size_t groups)
{
    ffnn_graph *graph = &m->graph;
    const size_t size = ffnn_graph_width(graph, x) / groups, terms = some_divisor(m, size);
    const size_t columns = size * groups > 300 ? 1 + below(m, 2) : some_width(m);
    ffnn_value right = random_grouped_dense(graph, &m->seed, x, groups, 1, terms * columns);
    right = with_scalar(m, FFNN_BINARY_DIV, activation(graph, "tanh", right), (float)terms);
    assert_ok(ffnn_graph_product(graph, x, right, groups, terms, &x));
}

static void add_grouped_node(maker *m, ffnn_value x)
{
    ffnn_graph *graph = &m->graph;
    if (graph->nodes[x].op == FFNN_OP_CONSTANT)
        x = 1;
    if (ffnn_graph_width(graph, x) > 1500)
        assert_ok(ffnn_graph_slice(graph, x, below(m, 2), m->groups * 7, &x));
    if (ffnn_graph_width(graph, x) % m->groups && ffnn_graph_width(graph, x) <= 70)
        x = repeated(m, x, m->groups);
    const size_t width = ffnn_graph_width(graph, x);
    const size_t groups = width % m->groups || !below(m, 8) ? some_divisor(m, width) : m->groups;
    const size_t size = width / groups, kind = below(m, 15);
    if (kind < 4) {
        const size_t parts = kind < 2 ? 1 : kind < 3 ? groups : some_divisor(m, groups);
        random_grouped_dense(graph, &m->seed, x, groups, parts,
                             groups > 40   ? 2
                             : below(m, 3) ? some_width(m)
                                           : 1 + below(m, 6));
    } else if (kind < 7) {
        const ffnn_binary function =
            kind < 6 ? (ffnn_binary)below(m, FFNN_BINARY_DIV + 1) : FFNN_BINARY_PRELU;
        const size_t period = below(m, 4) ? size : some_divisor(m, width);
        binary(graph, function, x,
               random_constant(graph, &m->seed, period, function >= FFNN_BINARY_MUL));
    } else if (kind < 8) {
        const ffnn_normalizer function = (ffnn_normalizer)below(m, FFNN_NORMALIZER_COUNT);
        assert_ok(ffnn_graph_grouped_normalize(graph, function, x, groups, 1, &x));
    } else if (kind < 9) {
        const ffnn_value each = reduce_groups(m, x, groups);
        binary(graph, FFNN_BINARY_SUB, x,
               rearranged(m, each, (size_t[]){1, groups, size}, (size_t[]){0, 1, 0}));
    } else if (kind < 10) {
        binary(graph, FFNN_BINARY_MAX, repeated(m, random_dense(graph, &m->seed, x, size), groups),
               x);
    } else if (kind < 11) {
        add_fold(m, x, 1, groups);
    } else if (kind < 12) {
        add_fold(m, x, groups, some_divisor(m, size));
    } else if (kind < 13) {
        const size_t matrices = below(m, 2) ? 1 : groups,
                     length = some_divisor(m, width / matrices);
        const size_t inner = width / matrices / length;
        rearranged(m, x, (size_t[]){matrices, inner, length}, (size_t[]){length * inner, 1, inner});
    } else if (kind < 14) {
        const size_t parts = below(m, 2) ? 1 : groups;
        for (size_t i = 0; i < 3; i++)
            x = activation(
                graph, "tanh",
                random_grouped_dense(graph, &m->seed, x, groups, parts, 1 + below(m, 20)));
    } else {
        add_product(m, x, groups);
    }
}

/* ---- Whole graphs ---- */

/* Only well-conditioned operations, so that one tight tolerance serves every graph. */
static void add_node(maker *m)
{
    static const char *const activations[] = {
        "relu",           "tanh", "sigmoid", "identity",   "softmax",   "log_softmax",
        "layer_norm:0.5", "gelu", "elu",     "rms_norm:1", "l2_norm:1", "l1_norm:1"};
    static const ffnn_binary joins[] = {FFNN_BINARY_ADD, FFNN_BINARY_SUB, FFNN_BINARY_MIN,
                                        FFNN_BINARY_MAX};
    static const ffnn_reduction reductions[] = {FFNN_REDUCE_MEAN, FFNN_REDUCE_MAX, FFNN_REDUCE_MIN};
    ffnn_graph *graph = &m->graph;
    ffnn_value x = some_value(m);
    const size_t kind = below(m, m->groups ? 45 : 19);
    if (kind >= 19) {
        add_grouped_node(m, x);
    } else if (kind < 2) {
        random_dense(graph, &m->seed, x, some_width(m));
    } else if (kind < 7) {
        add_term(m, x);
    } else if (kind < 10) {
        activation(graph, activations[below(m, COUNT(activations))], x);
    } else if (kind < 12) {
        const ffnn_value other = partner_of(m, x);
        binary(graph, joins[below(m, COUNT(joins))], other, x);
    } else if (kind < 15) {
        add_columns(m, x);
    } else if (kind < 17) {
        add_pattern(m, x);
    } else if (kind < 18) {
        const size_t width = below(m, 2) ? ffnn_graph_width(graph, x) : 1;
        binary(graph, FFNN_BINARY_FILL_NAN, x, random_constant(graph, &m->seed, width, 0));
    } else if (below(m, 2)) {
        reduce(graph, reductions[below(m, COUNT(reductions))], x);
    } else {
        const ffnn_value mask = binary(graph, FFNN_BINARY_LESS, 0, scalar(graph, 0));
        const ffnn_value other = partner_of(m, x);
        assert_ok(ffnn_graph_choose(graph, mask, x, other, &x));
    }
}

typedef struct {
    maker m;
    size_t rows;
    float *x;
} example;

static example make_example(uint64_t seed)
{
    static const size_t group_counts[] = {0, 2, 0, 3, 0, 16, 5, 0, 33};
    maker m = {.seed = seed, .groups = group_counts[seed % COUNT(group_counts)]};
    input(&m.graph, 1);
    for (size_t i = 1 + below(&m, 2); i > 0; i--)
        input(&m.graph, some_width(&m));
    for (size_t i = 1 + below(&m, 24); i > 0; i--)
        add_node(&m);
    for (size_t i = 1 + below(&m, 3); i > 0; i--)
        assert_ok(ffnn_graph_output(&m.graph, "y", some_value(&m)));

    const size_t rows = 1 + below(&m, seed % 20 == 0 ? 600
                                      : seed % 4     ? 12
                                                     : 50),
                 count = rows * m.graph.input_width;
    float *x = allocate(count, sizeof *x);
    random_fill(&m.seed, x, count, 30);
    for (size_t i = below(&m, 3); i > 0; i--)
        x[below(&m, count)] = NAN;
    return (example){m, rows, x};
}

static void free_example(example *e)
{
    free(e->x);
    ffnn_graph_clear(&e->m.graph);
}

#define TOLERANCE 2e-5

static void assert_model_runs(const ffnn_model *model, const example *e)
{
    const size_t inputs = e->rows * e->m.graph.input_width;
    const size_t outputs = e->rows * e->m.graph.output_width;
    double *doubles = allocate(inputs, sizeof *doubles);
    float *actual = allocate(outputs, sizeof *actual);
    for (size_t i = 0; i < inputs; i++)
        doubles[i] = e->x[i];
    double *expected = graph_reference(&e->m.graph, doubles, e->rows);
    assert_int_equal(ffnn_model_output_width(model), e->m.graph.output_width);
    run_model(model, e->x, e->rows, actual);
    assert_close(actual, expected, outputs, TOLERANCE);
    free(expected);
    free(actual);
    free(doubles);
}

static void test_random_graphs_match_the_oracle(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 900; seed++) {
        example e = make_example(seed);
        assert_graph_runs(&e.m.graph, e.x, e.rows, TOLERANCE);
        free_example(&e);
    }
}

static void test_random_graphs_have_the_oracles_derivatives(void **state)
{
    (void)state;
    enum { GRAPHS = 300, MOST_ROWS = 3 };
    double compared = 0;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        example e = make_example(seed);
        const size_t rows = e.rows < MOST_ROWS ? e.rows : MOST_ROWS;
        const size_t output = below(&e.m, e.m.graph.output_width);
        random_fill(&e.m.seed, e.x, rows * e.m.graph.input_width, 0);
        compared += assert_jacobian_matches(&e.m.graph, e.x, rows, &output, 1);
        free_example(&e);
    }
    assert_true(compared > 0.99 * GRAPHS);
}

static void name_some_values(maker *m)
{
    for (size_t i = 0; i < 6; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "v%zu", i);
        assert_ok(ffnn_graph_name(&m->graph, (ffnn_value)below(m, m->graph.node_count), name));
    }
}

/* They become the outputs of both the example and the model. */
static void select_named_values(example *e, ffnn_model **model)
{
    ffnn_graph *graph = &e->m.graph;
    const char **names = allocate(graph->name_count, sizeof *names);
    ffnn_model *whole = *model;
    ffnn_graph_clear_outputs(graph);
    for (size_t i = 0; i < graph->name_count; i++) {
        names[i] = graph->names[i].name;
        assert_ok(ffnn_graph_output(graph, "y", graph->names[i].value));
    }
    assert_ok(ffnn_model_select(whole, names, graph->name_count, model));
    ffnn_model_free(whole);
    free(names);
}

static void test_saved_graphs_match_the_oracle(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        example e = make_example(seed);
        name_some_values(&e.m);
        ffnn_model *model = graph_model(&e.m.graph), *loaded = NULL;
        void *data = NULL;
        size_t length = 0;
        assert_ok(ffnn_model_save_memory(model, &data, &length));
        assert_ok(ffnn_model_load_memory(data, length, NULL, &loaded));
        assert_model_runs(loaded, &e);
        assert_int_equal(ffnn_model_layer_count(loaded), ffnn_model_layer_count(model));
        select_named_values(&e, &loaded);
        assert_model_runs(loaded, &e);
        ffnn_buffer_free(data);
        ffnn_model_free(loaded);
        ffnn_model_free(model);
        free_example(&e);
    }
}

/* Any value, whether the first model fused it, computed it or had no use for it. */
static void test_selected_values_match_the_oracle(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        example e = make_example(seed);
        ffnn_model *model = graph_model(&e.m.graph), *selected = NULL;
        const char *names[3];
        ffnn_graph_clear_outputs(&e.m.graph);
        for (size_t i = 0; i < COUNT(names); i++) {
            ffnn_value_info info = FFNN_VALUE_INFO_INIT;
            const ffnn_value value = (ffnn_value)below(&e.m, e.m.graph.node_count);
            assert_ok(ffnn_model_value(model, value, &info));
            assert_ok(ffnn_graph_output(&e.m.graph, "y", value));
            names[i] = info.name;
        }
        assert_ok(ffnn_model_select(model, names, COUNT(names), &selected));
        ffnn_model_free(model);
        assert_model_runs(selected, &e);
        ffnn_model_free(selected);
        free_example(&e);
    }
}

/* All rows at once, on three threads and with gaps between the rows, against each row alone. */
static void assert_rows_reproduce(const ffnn_graph *graph, const float *x, size_t rows)
{
    enum { GAP = 3 };
    const size_t inputs = graph->input_width, outputs = graph->output_width;
    float *spaced = allocate(rows * (inputs + GAP), sizeof *spaced);
    float *together = allocate(rows * (outputs + GAP), sizeof *together);
    float *alone = allocate(outputs + GAP, sizeof *alone);
    for (size_t i = 0; i < rows * (inputs + GAP); i++) {
        const size_t row = i / (inputs + GAP), column = i % (inputs + GAP);
        spaced[i] = column < inputs ? x[row * inputs + column] : NAN;
    }
    for (int set = 0; next_instruction_set(&set);) {
        ffnn_model *model = graph_model(graph);
        ffnn_session *many = open_session(model, 3, FFNN_ROUTE_REPRODUCIBLE);
        ffnn_session *one = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
        assert_ok(ffnn_run_strided(many, spaced, inputs + GAP, rows, together, outputs + GAP));
        for (size_t row = 0; row < rows; row++) {
            const float *own = together + row * (outputs + GAP);
            assert_ok(ffnn_run(one, x + row * inputs, 1, alone));
            for (size_t j = 0; j < outputs + GAP; j++)
                if (!isnan(own[j]) || !isnan(alone[j]))
                    assert_memory_equal(&own[j], &alone[j], sizeof *own);
        }
        ffnn_session_free(one);
        ffnn_session_free(many);
        ffnn_model_free(model);
    }
    free(alone);
    free(together);
    free(spaced);
}

static void test_random_graphs_reproduce_their_bits(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed += 4) {
        example e = make_example(seed);
        assert_rows_reproduce(&e.m.graph, e.x, e.rows);
        free_example(&e);
    }
}

/* Long inputs are summed in sections, which are shortest once the weights pass 8 MB. Between
 * sections the sums wait where the result goes: in scratch, in a concatenation or in the output. */
static void test_large_weights_and_long_sums(void **state)
{
    (void)state;
    static const size_t widths[] = {3, 9, 17, 150}, heights[] = {2, 11};
    maker m = {.seed = 1};
    ffnn_graph *graph = &m.graph;
    const ffnn_value x = input(graph, 2100);
    const ffnn_value hidden = activation(graph, "relu", random_dense(graph, &m.seed, x, 1030));
    for (size_t i = 0; i < COUNT(widths); i++) {
        const ffnn_value parts[] = {random_dense(graph, &m.seed, hidden, widths[i]),
                                    random_dense(graph, &m.seed, x, widths[i])};
        const ffnn_value apart = random_dense(graph, &m.seed, x, widths[i]);
        ffnn_value joined = 0;
        assert_ok(ffnn_graph_concatenate(graph, parts, COUNT(parts), &joined));
        assert_ok(ffnn_graph_output(graph, "y", joined));
        assert_ok(ffnn_graph_output(graph, "y", reduce(graph, FFNN_REDUCE_MEAN, apart)));
    }
    for (size_t i = 0; i < COUNT(heights); i++) {
        float *rows = allocate(heights[i] * graph->input_width, sizeof *rows);
        random_fill(&m.seed, rows, heights[i] * graph->input_width, i ? 0 : 80);
        assert_graph_runs(graph, rows, heights[i], TOLERANCE);
        assert_rows_reproduce(graph, rows, heights[i]);
        free(rows);
    }
    ffnn_graph_clear(graph);
}

/* Rows of more groups than a block holds, with a pool at the end that is built up block by block,
 * and work enough for threads to share one row. */
static void test_many_groups_go_through_in_blocks(void **state)
{
    (void)state;
    static const size_t counts[] = {12, 200, 900}, heights[] = {1, 2, 30};
    for (size_t i = 0; i < 2 * COUNT(counts); i++) {
        maker m = {.seed = i};
        ffnn_graph *graph = &m.graph;
        const size_t groups = counts[i / 2], width = groups > 100 ? 40 : 256;
        ffnn_value x =
            random_grouped_dense(graph, &m.seed, input(graph, 5 * groups), groups, 1, width);
        x = binary(graph, FFNN_BINARY_ADD, x,
                   random_constant(graph, &m.seed, i % 2 ? width * groups : width, 0));
        x = random_grouped_dense(graph, &m.seed, activation(graph, "relu", x), groups,
                                 i % 2 ? 4 : 1, width);
        if (i % 2)
            reduce_groups(&m, x, groups);
        else
            add_fold(&m, x, 1, groups);
        assert_ok(ffnn_graph_output(graph, "y", (ffnn_value)graph->node_count - 1));
        for (size_t k = 0; k < COUNT(heights); k++) {
            float *rows = allocate(heights[k] * graph->input_width, sizeof *rows);
            random_fill(&m.seed, rows, heights[k] * graph->input_width, 0);
            assert_graph_runs(graph, rows, heights[k], TOLERANCE);
            assert_rows_reproduce(graph, rows, heights[k]);
            free(rows);
        }
        ffnn_graph_clear(graph);
    }
}

static void test_each_groups_weights_give_its_z(void **state)
{
    (void)state;
    enum { GROUPS = 6, INPUTS = 3, OUTPUTS = 5 };
    for (size_t kind = 0; kind < 3; kind++) {
        maker m = {.seed = kind};
        ffnn_graph *graph = &m.graph;
        ffnn_value z = random_grouped_dense(graph, &m.seed, input(graph, (size_t)GROUPS * INPUTS),
                                            GROUPS, kind == 1 ? 2 : 1, OUTPUTS);
        z = binary(graph, FFNN_BINARY_ADD, z, random_constant(graph, &m.seed, OUTPUTS, 0));
        z = binary(graph, FFNN_BINARY_MUL, z,
                   random_constant(graph, &m.seed, kind == 2 ? GROUPS * OUTPUTS : 1, 1));
        assert_ok(ffnn_graph_output(graph, "z", z));
        double x[GROUPS * INPUTS];
        for (size_t i = 0; i < COUNT(x); i++)
            x[i] = random_float(&m.seed);
        double *expected = graph_reference(graph, x, 1);
        ffnn_model *model = graph_model(graph);
        ffnn_layer_info layer = FFNN_LAYER_INFO_INIT;
        assert_ok(ffnn_model_layer(model, 0, &layer));
        assert_true(layer.groups == GROUPS && layer.inputs == INPUTS && layer.outputs == OUTPUTS);
        assert_int_equal(layer.groups_differ, kind > 0);
        assert_int_equal(ffnn_model_layer_weights(model, 0, NULL, NULL),
                         kind ? FFNN_ERR_UNSUPPORTED : FFNN_OK);
        assert_int_equal(ffnn_model_group_weights(model, 0, GROUPS, NULL, NULL), FFNN_ERR_ARGUMENT);
        for (size_t g = 0; g < GROUPS; g++) {
            float weights[INPUTS * OUTPUTS], sums[OUTPUTS];
            assert_ok(ffnn_model_group_weights(model, 0, g, weights, sums));
            for (size_t i = 0; i < COUNT(weights); i++)
                sums[i % OUTPUTS] += (float)x[g * INPUTS + i / OUTPUTS] * weights[i];
            assert_close(sums, expected + g * OUTPUTS, OUTPUTS, TOLERANCE);
        }
        ffnn_model_free(model);
        free(expected);
        ffnn_graph_clear(graph);
    }
}

static void test_lookups_mark_bad_indices_with_nan(void **state)
{
    (void)state;
    const float x[] = {0, 4, 3, -1, -5, 7, 5, 0, 2, -6, 1, 0.5f, 1.5f, 2, NAN, NAN, 3e9f, 3};
    const double categories[] = {2, 3, 7};
    for (size_t size = 1; size < 40; size += 6) {
        ffnn_graph graph = {0};
        uint64_t seed = size;
        float *table = ffnn_blob_new(5 * size, sizeof *table);
        random_fill(&seed, table, 5 * size, 0);
        const ffnn_value indices = input(&graph, 2), category = input(&graph, 1);
        ffnn_value found[3];
        ffnn_weights *weights = NULL;
        assert_ok(ffnn_weights_create(FFNN_FLOAT32, 5, size, table, NULL, &weights));
        assert_ok(ffnn_graph_embed(&graph, indices, weights, &found[0]));
        ffnn_weights_release(weights);
        assert_ok(ffnn_graph_one_hot(&graph, category, categories, 3, false, &found[1]));
        assert_ok(ffnn_graph_one_hot(&graph, category, categories, 3, true, &found[2]));
        for (size_t i = 0; i < COUNT(found); i++)
            assert_ok(ffnn_graph_output(&graph, "y", found[i]));
        assert_graph_runs(&graph, x, COUNT(x) / 3, 0);
        ffnn_blob_release(table);
        ffnn_graph_clear(&graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_graphs_match_the_oracle),
        cmocka_unit_test(test_random_graphs_have_the_oracles_derivatives),
        cmocka_unit_test(test_saved_graphs_match_the_oracle),
        cmocka_unit_test(test_selected_values_match_the_oracle),
        cmocka_unit_test(test_random_graphs_reproduce_their_bits),
        cmocka_unit_test(test_large_weights_and_long_sums),
        cmocka_unit_test(test_many_groups_go_through_in_blocks),
        cmocka_unit_test(test_each_groups_weights_give_its_z),
        cmocka_unit_test(test_lookups_mark_bad_indices_with_nan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
