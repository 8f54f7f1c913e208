/* Tables for models with integer and text columns, and the column that a NaN score is blamed on.
 * The builder makes no such models, so they are made as graphs. */
#include <stdio.h>
#include <string.h>

#include "base/blob.h"
#include "core/table_support.h"
#include "runtime/model.h"

#define assert_bad(call, words) assert_refused(call, FFNN_ERR_ARGUMENT, words)
#define LONG_NAME "Llanfairpwllgwyngyll"

static ffnn_graph graph;
static ffnn_model *model;

static int free_model(void **state)
{
    ffnn_model_free(model);
    model = NULL;
    return free_columns(state);
}

static ffnn_value input(const char *name, ffnn_element type)
{
    ffnn_value value;
    assert_ok(ffnn_graph_input(&graph, name, type, 1, &value));
    return value;
}

static ffnn_value with(ffnn_binary function, ffnn_value x, double number)
{
    const ffnn_element type = ffnn_graph_type(&graph, x);
    const int64_t integer = ffnn_is_integer(type) ? (int64_t)number : 0;
    const ffnn_numbers one = {type, 1, &number, ffnn_is_integer(type) ? &integer : NULL};
    ffnn_value constant;
    assert_ok(ffnn_graph_typed_constant(&graph, &one, &constant));
    assert_ok(ffnn_graph_binary(&graph, function, x, constant, &x));
    return x;
}

static ffnn_value embed(ffnn_value index, size_t rows, const float *entries)
{
    float *table = ffnn_blob_copy(entries, rows, sizeof *table);
    ffnn_weights *weights = NULL;
    assert_ok(ffnn_weights_create(FFNN_FLOAT32, rows, 1, table, NULL, &weights));
    assert_ok(ffnn_graph_embed(&graph, index, weights, &index));
    ffnn_weights_release(weights);
    ffnn_blob_release(table);
    return index;
}

/* 10, 20, 30... for the five categories, and then these two. */
static ffnn_value encode(ffnn_value text, float unknown, float missing)
{
    assert_ok(ffnn_strings_replace(&graph.texts,
                                   (const char *[]){"007", "NA", "", LONG_NAME, "Köln"}, 5));
    const ffnn_numbers keys = {FFNN_STRING, 5, (double[]){0, 1, 2, 3, 4}, NULL};
    assert_ok(ffnn_graph_find_keys(&graph, text, &keys, 6, &text));
    return embed(text, LIST(float, 10, 20, 30, 40, 50, unknown, missing));
}

/* The values side by side. */
static ffnn_value join(size_t count, const ffnn_value *parts)
{
    ffnn_value all;
    assert_ok(ffnn_graph_concatenate(&graph, parts, count, &all));
    return all;
}

/* A dense layer that adds up all the columns. */
static ffnn_value add_up(ffnn_value x)
{
    const size_t width = ffnn_graph_width(&graph, x);
    float *ones = ffnn_blob_new(width, sizeof *ones);
    for (size_t i = 0; i < width; i++)
        ones[i] = 1;
    assert_ok(ffnn_graph_dense_of_floats(&graph, x, ones, width, 1, FFNN_INPUTS_BY_OUTPUTS, &x));
    ffnn_blob_release(ones);
    return x;
}

static void finish(ffnn_value output)
{
    ffnn_model_free(model);
    assert_ok(ffnn_model_from_graph(ffnn_graph_output(&graph, "y", output), &graph, NULL, &model));
    graph = (ffnn_graph){0};
}

static arrow_column *strings(const char *format)
{
    return arrow_strings(format, LIST(const char *, "skipped", "7", "007", "NA", NULL, "",
                                      LONG_NAME, "Llanfairpwllgwyngyll ", "Köln", "köln"));
}

static const char *const string_formats[] = {"u", "U", "vu"};

/* ---- Text ---- */

static void test_text_is_matched_exactly(void **state)
{
    (void)state;
    finish(encode(input("city", FFNN_STRING), -1, -2));
    for (size_t i = 0; i < COUNT(string_formats); i++) {
        arrow_column *column = arrow_slice(strings(string_formats[i]), 1, 9);
        assert_scores(model, TABLE(column), LIST(double, -1, 10, 20, -2, 30, 40, -1, 50, -1));
        assert_scores(model, arrow_slice(TABLE(column), 5, 1), LIST(double, 40));
        column->schema.format = (const char *[]){"z", "Z", "vz"}[i];
        assert_scores(model, arrow_slice(TABLE(column), 7, 2), LIST(double, 50, -1));
    }
    assert_scores(model, TABLE(arrow_plain("n", 2, NULL, 0)), LIST(double, -2, -2));

    arrow_column *empty = arrow_strings("u", LIST(const char *, "", ""));
    empty->array.buffers[2] = NULL;
    assert_scores(model, TABLE(empty), LIST(double, 30, 30));
}

static void test_text_may_be_a_dictionary_or_runs(void **state)
{
    (void)state;
    finish(encode(input("city", FFNN_STRING), -1, -2));
    for (size_t i = 0; i < COUNT(string_formats); i++) {
        arrow_column *values = arrow_slice(strings(string_formats[i]), 3, 4);
        arrow_column *column =
            arrow_nulls(arrow_plain("C", ENTRIES(uint8_t, 3, 0, 1, 200, 2, 3)), "111011");
        arrow_dictionary(column, values);
        assert_scores(model, TABLE(column), LIST(double, 40, 20, -2, -2, 30, 40));
        assert_scores(model, arrow_slice(TABLE(column), 2, 3), LIST(double, -2, -2, 30));
        assert_scores(model,
                      TABLE(arrow_runs(5, arrow_plain("s", ENTRIES(int16_t, 1, 2, 3, 5)), values)),
                      LIST(double, 20, -2, 30, 40, 40));
    }
}

static void test_each_batch_has_its_own_dictionary(void **state)
{
    (void)state;
    enum { ROWS = 6000 }; /* more entries than a table keeps room for */
    static const char *many[ROWS];
    static int32_t indices[ROWS];
    static float scores[ROWS];
    finish(encode(input("city", FFNN_STRING), -1, -2));
    ffnn_session *session = open_session(model, 2, FFNN_ROUTE_AUTOMATIC);
    ffnn_table *table = NULL;
    for (size_t batch = 0; batch < 4; batch++) {
        const size_t entries = batch == 2 ? ROWS : 3;
        for (size_t i = 0; i < ROWS; i++) {
            many[i] = (i + batch) % 2 ? "NA" : "007";
            indices[i] = (int32_t)(i % entries);
        }
        const arrow_column *all = TABLE(arrow_dictionary(
            arrow_plain("i", ROWS, indices, sizeof indices), arrow_strings("u", entries, many)));
        if (!table)
            assert_ok(ffnn_table_bind(session, &all->schema, NULL, 0, &table));
        assert_ok(ffnn_table_run(table, &all->array, scores, NULL));
        for (size_t i = 0; i < ROWS; i++)
            assert_true(scores[i] == ((i % entries + batch) % 2 ? 20 : 10));
    }
    ffnn_table_free(table);
    ffnn_session_free(session);
}

static void assert_column_refused(arrow_column *column, const char *words)
{
    float scores[16];
    assert_bad(score_table(model, 1, TABLE(arrow_named("city", column)), scores, NULL), words);
}

/* The strings, with one 32-bit number of a buffer changed. */
static arrow_column *damaged(const char *format, size_t buffer, size_t index, int32_t number)
{
    arrow_column *column = strings(format);
    ((int32_t *)column->array.buffers[buffer])[index] = number;
    return column;
}

static void test_numbers_for_text_and_malformed_strings_are_refused(void **state)
{
    (void)state;
    enum { LONG_VIEW = 4 * 6 };
    finish(encode(input("city", FFNN_STRING), -1, -2));
    assert_column_refused(arrow_plain("l", ENTRIES(int64_t, 7)),
                          "column 'city' holds numbers, and the model takes text");
    assert_column_refused(arrow_plain("b", ENTRIES(uint8_t, 1)), "holds booleans");
    assert_column_refused(arrow_lists("+l", 1, 1, arrow_plain("f", ENTRIES(float, 0))),
                          "takes text");

    assert_column_refused(damaged("u", 1, 2, 1),
                          "column 'city' is malformed: its strings' offsets fall");
    assert_column_refused(damaged("u", 1, 0, -1), "offsets fall");
    assert_column_refused(damaged("u", 1, 1, 1 << 30), "offsets fall");
    assert_column_refused(damaged("u", 1, 10, -1), "offsets fall");
    assert_column_refused(damaged("U", 1, 3, 1), "offsets fall");
    assert_column_refused(damaged("vu", 1, LONG_VIEW, -1), "outside its buffer");
    assert_column_refused(damaged("vu", 1, LONG_VIEW, 1000), "outside its buffer");
    assert_column_refused(damaged("vu", 1, LONG_VIEW + 2, 1), "not there");
    assert_column_refused(damaged("vu", 1, LONG_VIEW + 2, -1), "not there");
    assert_column_refused(damaged("vu", 1, LONG_VIEW + 3, -1), "outside its buffer");
    assert_column_refused(damaged("vu", 3, 1, -1), "outside its buffer");
    assert_column_refused(arrow_dictionary(arrow_plain("c", 10, NULL, 10), damaged("u", 1, 2, 1)),
                          "offsets fall");
    for (size_t i = 0; i < 3; i++) {
        arrow_column *column = strings(i ? "vu" : "u");
        column->array.buffers[2 + i / 2] = NULL;
        assert_column_refused(column, i == 1 ? "not there" : "NULL");
        column->array.n_buffers = 2;
        assert_column_refused(column, "number of buffers");
    }
}

/* ---- Integers ---- */

static ffnn_value last_digits(const char *name, ffnn_element type)
{
    ffnn_value x = with(FFNN_BINARY_MOD, input(name, type), 1000);
    assert_ok(ffnn_graph_cast(&graph, x, FFNN_FLOAT32, &x));
    return x;
}

static void test_integers_are_exact_over_64_bits(void **state)
{
    (void)state;
    finish(last_digits("id", FFNN_INT64));
    arrow_column *ids =
        arrow_plain("l", ENTRIES(int64_t, INT64_MAX, INT64_MIN, 9007199254740993, 5));
    assert_scores(model, TABLE(ids), LIST(double, 807, 192, 993, 5));
    assert_scores(model, arrow_slice(TABLE(ids), 2, 1), LIST(double, 993));
    assert_scores(model, TABLE(arrow_lists("+w:1", 4, 1, ids)), LIST(double, 807, 192, 993, 5));
    assert_scores(model,
                  TABLE(arrow_dictionary(arrow_plain("c", ENTRIES(int8_t, 2, 0, 2, 1, 3)), ids)),
                  LIST(double, 993, 807, 993, 192, 5));
    assert_scores(model, TABLE(arrow_runs(3, arrow_plain("i", ENTRIES(int32_t, 2, 3)), ids)),
                  LIST(double, 807, 807, 192));
    assert_scores(model, TABLE(arrow_nulls(ids, "0111")), LIST(double, NAN, 192, 993, 5));

    arrow_column *large = arrow_plain("L", ENTRIES(uint64_t, UINT64_MAX, INT64_MAX, 1ULL << 63));
    assert_scores(model, TABLE(large), LIST(double, NAN, 807, NAN));
    finish(last_digits("id", FFNN_UINT64));
    assert_scores(model, TABLE(large), LIST(double, 615, 807, 808));
    assert_scores(model, TABLE(arrow_plain("l", ENTRIES(int64_t, -1, INT64_MIN, INT64_MAX))),
                  LIST(double, NAN, NAN, 807));
}

static void test_decimals_and_floats_are_exact_beside_integers(void **state)
{
    (void)state;
    const ffnn_value a = last_digits("a", FFNN_INT64), b = last_digits("b", FFNN_INT64);
    finish(join(LIST(ffnn_value, a, b)));
    /* In tenths: 2^60 + 1, its negative, one with a fraction, and 2^64. */
    const uint64_t tenths = 10 * ((1ULL << 60) + 1);
    const uint64_t words[] = {tenths, 0, 0 - tenths, UINT64_MAX, tenths + 5, 0, 0, 10};
    const arrow_column *table =
        TABLE(arrow_named("a", arrow_plain("d:38,1", 4, words, sizeof words)),
              arrow_named("b", arrow_plain("g", ENTRIES(double, 0x1p60, -0x1p63, 0x1p63, 1.5))));
    assert_scores(model, table, LIST(double, 977, 976, 23, 192, NAN, NAN, NAN, NAN));
}

static void test_a_denormal_is_not_zero_to_a_comparison(void **state)
{
    (void)state;
    ffnn_value x = with(FFNN_BINARY_GREATER, input("x", FFNN_FLOAT32), 0);
    assert_ok(ffnn_graph_cast(&graph, x, FFNN_FLOAT32, &x));
    finish(x);
    arrow_column *tiny = arrow_nulls(arrow_plain("f", ENTRIES(float, 1e-42f, 0, 0)), "110");
    assert_scores(model, TABLE(tiny), LIST(double, 1, 0, 0));
    assert_scores(model, TABLE(arrow_dictionary(arrow_plain("c", ENTRIES(int8_t, 1, 0, 0)), tiny)),
                  LIST(double, 0, 1, 1));
}

/* ---- Blame ---- */

/* A lenient encoder, a strict one, a strict one whose NaN is filled in, a list of numeric
 * categories, an embedding, a logarithm, and an integer that is merely cast. */
static void make_every_way_to_fail(void)
{
    ffnn_value parts[7];
    parts[0] = encode(input("lenient", FFNN_STRING), 0, 0);
    parts[1] = with(FFNN_BINARY_FILL_NAN, encode(input("filled", FFNN_STRING), NAN, NAN), 0);
    assert_ok(ffnn_graph_cast(&graph, input("count", FFNN_INT64), FFNN_FLOAT32, &parts[2]));
    parts[3] = encode(input("city", FFNN_STRING), NAN, NAN);
    assert_ok(ffnn_graph_one_hot(&graph, input("grade", FFNN_FLOAT32), (double[]){1, 2}, 2, true,
                                 &parts[4]));
    parts[5] = embed(with(FFNN_BINARY_SUB, input("item", FFNN_INT64), 1), LIST(float, 1, 2, 3));
    assert_ok(
        ffnn_graph_unary(&graph, FFNN_UNARY_LOG, input("debt", FFNN_FLOAT32), 0, 0, &parts[6]));
    finish(add_up(join(COUNT(parts), parts)));
}

static arrow_column *one_row(const char *city, double grade, arrow_column *item, double debt)
{
    return TABLE(arrow_named("lenient", arrow_strings("u", LIST(const char *, "Oslo"))),
                 arrow_named("filled", arrow_strings("u", LIST(const char *, "Oslo"))),
                 arrow_named("count", arrow_plain("g", ENTRIES(double, 0.5))),
                 arrow_named("city", arrow_dictionary(arrow_plain("c", 1, NULL, 1),
                                                      arrow_strings("vu", 1, &city))),
                 arrow_named("grade", arrow_plain("g", 1, &grade, sizeof grade)),
                 arrow_named("item", item),
                 arrow_named("debt", arrow_plain("g", 1, &debt, sizeof debt)));
}

static void test_a_nan_score_is_blamed_on_the_column_that_caused_it(void **state)
{
    (void)state;
    make_every_way_to_fail();
    arrow_column *two = arrow_plain("i", ENTRIES(int32_t, 2));
    assert_scores(model, one_row("NA", 1, two, 1), LIST(double, 0.5 + 20 + 1 + 2));
    assert_explained(model, one_row("Rome", 1, two, 1), 0,
                     "column 'city' holds 'Rome', which the model does not know");
    assert_explained(model, one_row(NULL, 1, two, 1), 0,
                     "column 'city' holds a missing value, which the model does not know");
    assert_explained(model, one_row("NA", 2.1, two, 1), 0,
                     "column 'grade' holds 2.1, which the model does not know");
    assert_explained(model, one_row("NA", 1, two, -3), 0,
                     "column 'debt' holds -3, for which the model has no result");
    assert_explained(model, one_row("NA", 1, arrow_plain("l", ENTRIES(int64_t, INT64_MAX)), 1), 0,
                     "column 'item' holds 9223372036854775807, which is outside the model's table");
    assert_explained(model, one_row("NA", 1, arrow_plain("f", ENTRIES(float, 1.1f)), 1), 0,
                     "column 'item' holds 1.1, and the model takes whole numbers");
    assert_explained(model, one_row("NA", 1, arrow_plain("L", ENTRIES(uint64_t, UINT64_MAX)), 1), 0,
                     "column 'item' holds 18446744073709551615, which is outside the range of the "
                     "model's integers");
}

static void test_a_matrix_is_blamed_likewise(void **state)
{
    (void)state;
    make_every_way_to_fail();
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    const char *reason, *cells[7] = {[3] = "Rome"};
    size_t column;
    int64_t row[] = {-1, -1, 0, FFNN_CODE_UNKNOWN, 1, 2, 1};
    assert_ok(ffnn_explain_row(session, row, FFNN_MATRIX_INT64, NULL, &reason, &column));
    assert_string_equal(reason, "column 'city' holds some text, which the model does not know");
    assert_ok(ffnn_explain_row(session, row, FFNN_MATRIX_INT64, cells, &reason, &column));
    assert_string_equal(reason, "column 'city' holds 'Rome', which the model does not know");
    assert_int_equal(column, 3);
    row[3] = ffnn_model_category_code(model, 3, "NA", 2);
    row[5] = 5000;
    assert_ok(ffnn_explain_row(session, row, FFNN_MATRIX_INT64, cells, &reason, &column));
    assert_string_equal(reason, "column 'item' holds 5000, which is outside the model's table");
    ffnn_session_free(session);
}

static void test_a_choice_of_nan_is_blamed_on_its_condition(void **state)
{
    (void)state;
    const ffnn_value a = input("a", FFNN_FLOAT32), b = input("b", FFNN_FLOAT32);
    ffnn_value nan, ratio, chosen;
    assert_ok(ffnn_graph_constant(&graph, (double[]){NAN}, 1, &nan));
    assert_ok(ffnn_graph_binary(&graph, FFNN_BINARY_DIV, a, b, &ratio));
    assert_ok(ffnn_graph_choose(&graph, with(FFNN_BINARY_EQUAL, b, 7), nan, ratio, &chosen));
    finish(chosen);
    const arrow_column *table = TABLE(arrow_named("a", arrow_plain("f", ENTRIES(float, 1, 0))),
                                      arrow_named("b", arrow_plain("f", ENTRIES(float, 7, 0))));
    assert_explained(model, table, 0, "column 'b' holds 7, which the model does not know");
    assert_explained(model, table, 1, "the model's result is NaN");
}

static void test_long_text_is_cut_between_characters(void **state)
{
    (void)state;
    char text[301] = "", expected[256];
    for (size_t i = 0; i < 300; i++)
        text[i] = "€"[i % 3];
    finish(encode(input("city", FFNN_STRING), NAN, NAN));
    (void)snprintf(expected, sizeof expected,
                   "column 'city' holds '%.102s...', which the model does not know", text);
    assert_explained(model,
                     TABLE(arrow_named("city", arrow_strings("u", LIST(const char *, text)))), 0,
                     expected);
}

#define model_test(test) cmocka_unit_test_teardown(test, free_model)

int main(void)
{
    const struct CMUnitTest tests[] = {
        model_test(test_text_is_matched_exactly),
        model_test(test_text_may_be_a_dictionary_or_runs),
        model_test(test_each_batch_has_its_own_dictionary),
        model_test(test_numbers_for_text_and_malformed_strings_are_refused),
        model_test(test_integers_are_exact_over_64_bits),
        model_test(test_decimals_and_floats_are_exact_beside_integers),
        model_test(test_a_denormal_is_not_zero_to_a_comparison),
        model_test(test_a_nan_score_is_blamed_on_the_column_that_caused_it),
        model_test(test_a_matrix_is_blamed_likewise),
        model_test(test_a_choice_of_nan_is_blamed_on_its_condition),
        model_test(test_long_text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
