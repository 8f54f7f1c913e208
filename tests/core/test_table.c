/* Arrow tables of numbers give the matrix that they stand for. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/table_support.h"
#include "support/network.h"

#define assert_reads(column, ...) check_reads(column, 0, LIST(double, __VA_ARGS__))

/* Alone, and beside a column of doubles, which makes the tile one of doubles. */
static void check_reads(arrow_column *column, double mean, size_t rows, const double *expected)
{
    ffnn_model *one = echo_model(1, mean, NULL), *two = echo_model(2, mean, NULL);
    assert_scores(one, TABLE(column), rows, expected);
    double *pairs = arrow_copy(NULL, 2 * rows * sizeof *pairs);
    for (size_t i = 0; i < rows; i++)
        pairs[2 * i] = expected[i], pairs[2 * i + 1] = (float)-mean;
    assert_scores(two, TABLE(column, arrow_plain("g", rows, NULL, rows * sizeof(double))), 2 * rows,
                  pairs);
    ffnn_model_free(one);
    ffnn_model_free(two);
}

static void test_every_numeric_type_is_read(void **state)
{
    (void)state;
    assert_reads(arrow_plain("c", ENTRIES(int8_t, -128, 0, 127)), -128, 0, 127);
    assert_reads(arrow_plain("C", ENTRIES(uint8_t, 0, 255)), 0, 255);
    assert_reads(arrow_plain("s", ENTRIES(int16_t, -32768, 32767)), -32768, 32767);
    assert_reads(arrow_plain("S", ENTRIES(uint16_t, 1, 65535)), 1, 65535);
    assert_reads(arrow_plain("i", ENTRIES(int32_t, INT32_MIN, 7)), -0x1p31, 7);
    assert_reads(arrow_plain("I", ENTRIES(uint32_t, 1U << 31, 7)), 0x1p31, 7);
    assert_reads(arrow_plain("l", ENTRIES(int64_t, INT64_MIN, 7)), -0x1p63, 7);
    assert_reads(arrow_plain("L", ENTRIES(uint64_t, UINT64_MAX, 7)), 0x1p64, 7);
    assert_reads(arrow_plain("e", ENTRIES(uint16_t, 0xC100, 0x0001, 0x7BFF, 0x7C00, 0x7E00)), -2.5,
                 0x1p-24, 65504, INFINITY, NAN);
    assert_reads(arrow_plain("f", ENTRIES(float, 0.1f, NAN)), 0.1f, NAN);
    assert_reads(arrow_plain("g", ENTRIES(double, 0.1, -INFINITY)), 0.1f, -INFINITY);
    assert_reads(arrow_slice(arrow_plain("b", 10, (uint8_t[]){0x40, 0x02}, 2), 6, 4), 1, 0, 0, 1);
    assert_reads(arrow_plain("n", 2, NULL, 0), NAN, NAN);
}

static void test_large_numbers_reach_the_scaler_whole(void **state)
{
    (void)state;
    check_reads(arrow_plain("i", ENTRIES(int32_t, 1700000001)), 17e8, LIST(double, 1));
    check_reads(arrow_plain("l", ENTRIES(int64_t, 1700000000003)), 17e11, LIST(double, 3));
    check_reads(arrow_plain("g", ENTRIES(double, 17e8 + 0.25)), 17e8, LIST(double, 0.25));
}

/* Two's complement of the digits, in `size` bytes. */
static arrow_column *decimal(const char *digits, int scale, size_t size)
{
    uint8_t bytes[32] = {0};
    const int sign = digits[0] == '-' ? -1 : 1;
    for (const char *digit = digits + (sign < 0); *digit; digit++) {
        int carry = sign * (*digit - '0');
        for (size_t i = 0; i < size; i++) {
            carry += 10 * bytes[i];
            bytes[i] = (uint8_t)carry;
            carry = (carry - bytes[i]) / 256;
        }
    }
    char format[32];
    (void)snprintf(format, sizeof format, size == 16 ? "d:38,%d" : "d:9,%d,%zu", scale, 8 * size);
    return arrow_plain(arrow_copy(format, sizeof format), 1, bytes, size);
}

static void test_a_decimal_is_the_double_that_its_text_gives(void **state)
{
    (void)state;
    static const size_t sizes[] = {4, 8, 16, 32}, most_digits[] = {9, 18, 38, 76};
    uint64_t seed = 1;
    for (size_t trial = 0; trial < 400; trial++) {
        char digits[80] = "-", text[96];
        const size_t count = 1 + random_below(&seed, most_digits[trial % 4]);
        for (size_t i = 1; i <= count; i++)
            digits[i] = (char)('0' + random_below(&seed, 10));
        /* Of a size at which a float shows a double's last bit, once the rest is taken away. */
        const int scale = (int)count - 20 + (int)random_below(&seed, 30);
        const char *start = digits + random_below(&seed, 2);
        (void)snprintf(text, sizeof text, "%se%d", start, -scale);
        ffnn_model *model = echo_model(1, strtod(text, NULL), NULL);
        assert_scores(model, TABLE(decimal(start, scale, sizes[trial % 4])), LIST(double, 0));
        ffnn_model_free(model);
    }
    check_reads(decimal("530000000000000000", 18, 16), 0.53, LIST(double, 0));
    assert_reads(decimal("0", 25, 16), 0);
    assert_reads(decimal("-125", 2, 8), -1.25);
}

static void test_nulls_and_offsets_count_at_every_level(void **state)
{
    (void)state;
    enum { LENGTH = 700, INNER = 13, OUTER = 70, ROWS = 601 };
    static const char column_nulls[] = "1101111", row_nulls[] = "11111111110";
    float numbers[LENGTH];
    double expected[ROWS];
    for (size_t i = 0; i < LENGTH; i++)
        numbers[i] = (float)i;
    for (size_t i = 0; i < ROWS; i++)
        expected[i] =
            column_nulls[(INNER + OUTER + i) % 7] == '0' || row_nulls[(OUTER + i) % 11] == '0'
                ? NAN
                : (double)(INNER + OUTER + i);
    arrow_column *column =
        arrow_nulls(arrow_plain("f", LENGTH, numbers, sizeof numbers), column_nulls);
    arrow_column *table = arrow_nulls(TABLE(arrow_slice(column, INNER, LENGTH - INNER)), row_nulls);
    ffnn_model *model = echo_model(1, 0, NULL);
    assert_scores(model, arrow_slice(table, OUTER, ROWS), ROWS, expected);
    ffnn_model_free(model);
}

static void test_buffers_need_not_be_aligned(void **state)
{
    (void)state;
    char bytes[1 + 6 * sizeof(double)] = "";
    memcpy(bytes + 1, (double[]){1, 2, 3, 4, 5, 6}, sizeof bytes - 1);
    arrow_column *column = arrow_plain("g", 6, bytes, sizeof bytes);
    column->array.buffers[1] = (const char *)column->array.buffers[1] + 1;
    assert_reads(column, 1, 2, 3, 4, 5, 6);
    ffnn_model *model = echo_model(3, 0, NULL);
    assert_scores(model, TABLE(arrow_lists("+w:3", 2, 3, column)), LIST(double, 1, 2, 3, 4, 5, 6));
    ffnn_model_free(model);
}

static void test_dictionaries_take_any_index_type_and_nulls_in_either_part(void **state)
{
    (void)state;
    static const char *const formats[] = {"c", "C", "s", "S", "i", "I", "l", "L"};
    static const uint64_t indices[] = {0, 2, 99, 1, 0, 2};
    for (size_t i = 0; i < COUNT(formats); i++) {
        const size_t size = (size_t)1 << i / 2;
        char bytes[sizeof indices];
        for (size_t j = 0; j < COUNT(indices); j++)
            memcpy(bytes + j * size, &indices[j], size);
        arrow_column *values =
            arrow_nulls(arrow_plain("g", ENTRIES(double, 5, 10, 20, 30)), "1101");
        arrow_column *column = arrow_nulls(arrow_plain(formats[i], 6, bytes, 6 * size), "110111");
        arrow_dictionary(column, arrow_slice(values, 1, 3));
        /* With more rows than entries, and with fewer. */
        assert_reads(arrow_slice(column, 1, 5), 30, NAN, NAN, 10, 30);
        assert_reads(arrow_slice(column, 0, 2), 30, NAN);
        assert_reads(arrow_slice(column, 2, 2), NAN, 10);
    }
}

static void test_runs_are_expanded(void **state)
{
    (void)state;
    arrow_column *ends[] = {arrow_plain("s", ENTRIES(int16_t, 9, 2, 3, 6)),
                            arrow_plain("i", ENTRIES(int32_t, 9, 2, 3, 6)),
                            arrow_plain("l", ENTRIES(int64_t, 9, 2, 3, 6))};
    for (size_t i = 0; i < COUNT(ends); i++) {
        arrow_column *values = arrow_nulls(arrow_plain("f", ENTRIES(float, 7, 0, 8)), "101");
        arrow_column *column = arrow_runs(6, arrow_slice(ends[i], 1, 3), values);
        assert_reads(column, 7, 7, NAN, 8, 8, 8);
        assert_reads(arrow_slice(column, 1, 3), 7, NAN, 8);
    }
}

static void test_a_list_column_is_the_whole_row(void **state)
{
    (void)state;
    static const char *const formats[] = {"+w:2", "+l", "+L", "+vl", "+vL"};
    ffnn_model *model = echo_model(2, 0, (const char *[]){"a", "b"});
    for (size_t i = 0; i < 3 * COUNT(formats); i++) {
        arrow_column *values = i % 3 == 0 ? arrow_plain("f", ENTRIES(float, 0, 1, 2, 3, 4, 5, 6))
                               : i % 3 == 1
                                   ? arrow_plain("g", ENTRIES(double, 0, 1, 2, 3, 4, 5, 6))
                                   : arrow_plain("s", ENTRIES(int16_t, 0, 1, 2, 3, 4, 5, 6));
        arrow_column *lists = arrow_lists(formats[i / 3], 3, 2, arrow_slice(values, 1, 6));
        assert_scores(model, TABLE(lists), LIST(double, 1, 2, 3, 4, 5, 6));
        assert_scores(model, arrow_slice(TABLE(lists), 2, 1), LIST(double, 5, 6));
        assert_scores(model, arrow_nulls(TABLE(lists), "110"), LIST(double, 1, 2, 3, 4, NAN, NAN));
        arrow_slice(arrow_nulls(lists, "101"), 1, 2);
        assert_scores(model, TABLE(lists), LIST(double, NAN, NAN, 5, 6));
    }
    arrow_column *gaps = arrow_nulls(arrow_plain("f", ENTRIES(float, 1, 2, 3, 4)), "1011");
    assert_scores(model, TABLE(arrow_lists("+l", 2, 2, gaps)), LIST(double, 1, NAN, 3, 4));

    /* A null list is usually empty, and views may come in any order. */
    arrow_column *four = arrow_plain("f", ENTRIES(float, 1, 2, 3, 4));
    arrow_column *lists = arrow_nulls(arrow_lists("+l", 3, 2, four), "101");
    lists->array.buffers[1] = (int32_t[]){0, 2, 2, 4};
    assert_scores(model, TABLE(lists), LIST(double, 1, 2, NAN, NAN, 3, 4));
    lists = arrow_lists("+vl", 2, 2, four);
    lists->array.buffers[1] = (int32_t[]){2, 0};
    assert_scores(model, TABLE(lists), LIST(double, 3, 4, 1, 2));
    ffnn_model_free(model);
}

/* Columns of `formats` in turn, and one column of lists, hold the same small whole numbers. */
static void check_shape(size_t width, size_t rows, const char *formats)
{
    uint64_t seed = width + rows;
    double *matrix = arrow_copy(NULL, rows * width * sizeof *matrix);
    int16_t *flat = arrow_copy(NULL, rows * width * sizeof *flat);
    arrow_column **columns = arrow_copy(NULL, width * sizeof(void *));
    for (size_t i = 0; i < rows * width; i++)
        matrix[i] = flat[i] = (int16_t)random_below(&seed, 30000);
    for (size_t j = 0; j < width; j++) {
        const char type = formats[j % strlen(formats)];
        const size_t size = type == 'g' ? 8 : type == 'f' ? 4 : 2;
        columns[j] = arrow_plain(type == 'g'   ? "g"
                                 : type == 'f' ? "f"
                                               : "s",
                                 rows, NULL, rows * size);
        for (size_t row = 0; row < rows; row++) {
            const size_t at = row * width + j;
            const float single = flat[at];
            memcpy((char *)columns[j]->array.buffers[1] + row * size,
                   type == 'g'   ? (void *)&matrix[at]
                   : type == 'f' ? (void *)&single
                                 : &flat[at],
                   size);
        }
    }
    ffnn_model *model = echo_model(width, 0, NULL);
    assert_scores(model, arrow_table(width, columns), rows * width, matrix);
    arrow_column *values = arrow_plain("s", rows * width, flat, rows * width * sizeof *flat);
    assert_scores(model, TABLE(arrow_lists("+l", rows, width, values)), rows * width, matrix);
    ffnn_model_free(model);
    arrow_free_all();
}

static void test_any_shape_is_transposed(void **state)
{
    (void)state;
    static const size_t widths[] = {1, 3, 4, 9, 16, 17, 35, 300}, heights[] = {1, 2, 5, 257, 1031};
    static const char *const mixtures[] = {"f", "g", "fs", "gfs"};
    for (size_t w = 0; w < COUNT(widths); w++)
        for (size_t h = 0; h < COUNT(heights); h++)
            for (size_t m = 0; m < COUNT(mixtures); m++)
                check_shape(widths[w], heights[h], mixtures[m]);
}

/* A layer this large has tall tiles, and threads split its columns for a few rows. */
static void test_a_network_scores_a_table_as_its_reference_does(void **state)
{
    (void)state;
    enum { WIDTH = 5, ROWS = 1100 };
    network net = network_random(1, "5-512-512-3", "relu", "softmax");
    ffnn_model *model = network_build(&net);
    static float input[ROWS * WIDTH], column[ROWS], scores[ROWS * 3];
    arrow_column *columns[WIDTH];
    random_fill(&(uint64_t){2}, input, COUNT(input), 0);
    for (size_t j = 0; j < WIDTH; j++) {
        for (size_t row = 0; row < ROWS; row++)
            column[row] = input[row * WIDTH + j];
        columns[j] = arrow_plain("f", ROWS, column, sizeof column);
    }
    double *expected = network_reference(&net, input, ROWS);
    for (size_t rows = 2; rows <= ROWS; rows += ROWS - 2) {
        assert_ok(
            score_table(model, 2, arrow_slice(arrow_table(WIDTH, columns), 0, rows), scores, NULL));
        assert_close(scores, expected, rows * 3, 1e-5);
    }
    free(expected);
    ffnn_model_free(model);
    network_free(&net);
}

static arrow_column *one_number(const char *name, float number)
{
    return arrow_named(name, arrow_plain("f", 1, &number, sizeof number));
}

static void test_columns_are_found_by_name_or_position(void **state)
{
    (void)state;
    ffnn_model *model = echo_model(2, 0, (const char *[]){"age", "income"});
    arrow_column *date = arrow_named("born", arrow_plain("tdD", ENTRIES(int32_t, 1)));
    arrow_column *table =
        TABLE(one_number("Income ", 1), date, one_number(NULL, 2), one_number("age", 3));
    assert_scores(model, table, LIST(double, 3, 1));

    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    ffnn_table *bound;
    float scores[2];
    assert_ok(ffnn_table_bind(session, &table->schema, (size_t[]){2, 2}, 2, &bound));
    /* The table keeps the session, and that the model. */
    ffnn_model_free(model);
    ffnn_session_free(session);
    assert_ok(ffnn_table_run(bound, &table->array, scores, NULL));
    assert_close(scores, ((double[]){2, 2}), 2, 0);
    assert_ok(ffnn_table_run(bound, &arrow_slice(table, 1, 0)->array, NULL, NULL));
    ffnn_table_free(bound);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        table_test(test_every_numeric_type_is_read),
        table_test(test_large_numbers_reach_the_scaler_whole),
        table_test(test_a_decimal_is_the_double_that_its_text_gives),
        table_test(test_nulls_and_offsets_count_at_every_level),
        table_test(test_buffers_need_not_be_aligned),
        table_test(test_dictionaries_take_any_index_type_and_nulls_in_either_part),
        table_test(test_runs_are_expanded),
        table_test(test_a_list_column_is_the_whole_row),
        table_test(test_any_shape_is_transposed),
        table_test(test_a_network_scores_a_table_as_its_reference_does),
        table_test(test_columns_are_found_by_name_or_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
