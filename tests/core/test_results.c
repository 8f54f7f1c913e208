/* Result columns' names, the best classes, and bad rows. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/table_support.h"

#define assert_bad(call, words) assert_refused(call, FFNN_ERR_ARGUMENT, words)

/* Outputs: "size", of one column; "animal", a softmax with labels; and "pair", a bare softmax. */
static ffnn_model *three_outputs(void)
{
    ffnn_builder *builder;
    ffnn_model *model;
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, "size", 1));
    assert_ok(ffnn_builder_input(builder, "three", 3));
    assert_ok(ffnn_builder_input(builder, "two", 2));
    assert_ok(ffnn_builder_activation(builder, "animal", "three", "softmax"));
    assert_ok(ffnn_builder_activation(builder, "pair", "two", "softmax"));
    assert_ok(ffnn_builder_output(builder, "size"));
    assert_ok(ffnn_builder_output(builder, "animal"));
    assert_ok(ffnn_builder_classes(builder, FFNN_RULE_LARGEST,
                                   (const char *[]){"cat", "dog", "eel"}, 3, FFNN_LABELS_STRING));
    assert_ok(ffnn_builder_output(builder, "pair"));
    assert_ok(ffnn_builder_build(builder, &model));
    ffnn_builder_free(builder);
    return model;
}

/* Each column is "name:" and then its kind, output and index. */
static void assert_columns(const ffnn_model *model, size_t top, size_t kept_count,
                           const char *const *kept, const char *expected)
{
    ffnn_result_column *columns;
    size_t count, used = 0;
    char text[512] = "";
    assert_ok(ffnn_result_columns(model, top, kept, kept_count, &columns, &count));
    for (size_t i = 0; i < count; i++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s:%c%u%zu", i ? " " : "",
                                 columns[i].name, "LSls"[columns[i].kind], columns[i].output,
                                 columns[i].index);
    assert_string_equal(text, expected);
    ffnn_buffer_free(columns);
}

static void test_labels_come_before_scores(void **state)
{
    (void)state;
    ffnn_model *model = three_outputs();
    assert_columns(model, 0, 0, NULL,
                   "label:L10 label_pair:L20 size:S00 animal_cat:S11 animal_dog:S12 animal_eel:S13 "
                   "pair_0:S24 pair_1:S25");
    assert_columns(model, 9, 0, NULL,
                   "label:l10 score:s10 label_2:l11 score_2:s11 label_3:l12 score_3:s12 "
                   "label_pair:L20 size:S00 pair_0:S24 pair_1:S25");
    ffnn_model_free(model);
}

static void test_names_differ_from_kept_ones_and_from_each_other(void **state)
{
    (void)state;
    ffnn_model *model = three_outputs(), *repeated;
    assert_columns(model, 1, LIST(const char *, "label", "predicted_label", "size"),
                   "predicted_predicted_label:l10 score:s10 label_pair:L20 predicted_size:S00 "
                   "pair_0:S24 pair_1:S25");
    assert_ok(ffnn_model_select(model, (const char *[]){"size", "size", "size"}, 3, &repeated));
    assert_columns(repeated, 0, 0, NULL, "size:S00 size_2:S11 size_3:S22");

    ffnn_result_column *columns;
    size_t count;
    assert_bad(ffnn_result_columns(repeated, 1, NULL, 0, &columns, &count), "only one");
    assert_bad(ffnn_result_columns(model, 0, (const char *[]){NULL}, 1, &columns, &count), "NULL");
    assert_bad(ffnn_result_columns(model, 0, NULL, 1, &columns, &count), "NULL");
    assert_null(columns);
    ffnn_model_free(repeated);
    ffnn_model_free(model);
}

static void test_the_best_classes_are_ranked(void **state)
{
    (void)state;
    ffnn_model *model = three_outputs(), *plain = echo_model(6, 0, NULL);
    const float scores[] = {NAN, 1, 3, 2, 0, 0, 9, 5, 4, 5, 7, 7, 0, 1, 1, NAN, 0, 0};
    int32_t classes[9];
    assert_ok(ffnn_top_classes(model, 1, scores, 3, 3, classes));
    assert_memory_equal(classes, ((int32_t[]){1, 2, 0, 0, 2, 1, -1, -1, -1}), 9 * sizeof *classes);
    assert_ok(ffnn_top_classes(model, 1, scores, 3, 1, classes));
    assert_memory_equal(classes, ((int32_t[]){1, 0, -1}), 3 * sizeof *classes);
    assert_ok(ffnn_top_classes(plain, 0, scores, 2, 4, classes));
    assert_memory_equal(classes, ((int32_t[]){-1, -1, -1, -1, 0, 4, 5, 1}), 8 * sizeof *classes);

    assert_bad(ffnn_top_classes(model, 0, scores, 1, 1, classes), "only one column");
    assert_bad(ffnn_top_classes(model, 1, scores, 1, 0, classes), "from 1 to");
    assert_bad(ffnn_top_classes(model, 1, scores, 1, 4, classes), "from 1 to");
    assert_bad(ffnn_top_classes(model, 1, NULL, 1, 1, classes), "NULL");
    assert_bad(ffnn_top_classes(plain, 0, scores, SIZE_MAX, 1, classes), "overflow");
    ffnn_model_free(model);
    ffnn_model_free(plain);
}

static void test_a_threshold_of_the_models_own_decides_the_first_class(void **state)
{
    (void)state;
    ffnn_model *model = three_outputs(), *eager;
    const float scores[] = {0, 0, 0, 0, 0.75f, 0.25f, 0, 0, 0, 0, 0.8f, 0.2f};
    int32_t classes[4];
    assert_ok(ffnn_model_with_threshold(model, 2, 0.25, &eager));
    assert_ok(ffnn_top_classes(eager, 2, scores, 2, 2, classes));
    assert_memory_equal(classes, ((int32_t[]){1, 0, 0, 1}), sizeof classes);
    ffnn_model_free(eager);
    ffnn_model_free(model);
}

static void test_a_matrix_has_bad_rows_whatever_it_scores(void **state)
{
    (void)state;
    ffnn_model *model = echo_model(2, 0, NULL);
    const double doubles[] = {1, 0x1.fffffefffffffp127, NAN, /* the gap is not read */
                              1, -0x1.ffffffp127,       0,   -INFINITY, 1, 0, 1, NAN, 0, 1, 1, 0, 1,
                              1};
    const float floats[] = {1, FLT_MAX, 1, INFINITY, -NAN, 1};
    const float scores[12] = {[9] = -NAN, [10] = INFINITY};
    uint8_t is_bad[6];
    assert_ok(ffnn_find_bad_rows(model, doubles, FFNN_MATRIX_DOUBLE, 3, 6, scores, is_bad));
    assert_memory_equal(is_bad, "\0\1\1\1\1\0", 6);
    assert_ok(ffnn_find_bad_rows(model, floats, FFNN_MATRIX_FLOAT, 0, 3, scores, is_bad));
    assert_memory_equal(is_bad, "\0\1\1", 3);

    assert_ok(ffnn_find_bad_rows(model, (int64_t[10]){-1, INT64_MAX}, FFNN_MATRIX_INT64, 0, 5,
                                 scores, is_bad));
    assert_memory_equal(is_bad, "\0\0\0\0\1", 5);
    assert_bad(ffnn_find_bad_rows(model, floats, 9, 0, 1, scores, is_bad), "type");
    assert_bad(ffnn_find_bad_rows(model, floats, 0, 1, 1, scores, is_bad), "stride");
    assert_bad(ffnn_find_bad_rows(model, floats, 0, 0, SIZE_MAX, scores, is_bad), "overflow");
    assert_bad(ffnn_find_bad_rows(model, floats, 0, 0, 1, NULL, is_bad), "NULL");
    ffnn_model_free(model);
}

static void test_a_row_of_a_matrix_is_explained(void **state)
{
    (void)state;
    ffnn_model *model = echo_model(2, 0, NULL);
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    const char *reason;
    size_t column;
    assert_ok(ffnn_explain_row(session, (double[]){0, 1.5e39}, FFNN_MATRIX_DOUBLE, NULL, &reason,
                               &column));
    assert_string_equal(reason,
                        "column 1 (counting from 0) holds 1.5e+39, which is too large for float32");
    assert_int_equal(column, 1);
    assert_ok(ffnn_explain_row(session, (float[]){NAN, 0}, FFNN_MATRIX_FLOAT,
                               (const char *[]){"n/a\n\xFF", NULL}, &reason, &column));
    assert_non_null(strstr(reason, "holds 'n/a\?\?', a missing value"));
    assert_ok(
        ffnn_explain_row(session, (float[]){1, 2}, FFNN_MATRIX_FLOAT, NULL, &reason, &column));
    assert_string_equal(reason, "the model's result is NaN");
    assert_int_equal(column, SIZE_MAX);
    assert_bad(ffnn_explain_row(session, NULL, FFNN_MATRIX_FLOAT, NULL, &reason, NULL), "NULL");
    ffnn_session_free(session);
    ffnn_model_free(model);
}

static void test_a_row_of_a_table_is_explained_in_the_tables_words(void **state)
{
    (void)state;
    ffnn_model *model = echo_model(2, 0, (const char *[]){"age", "income"});
    arrow_column *age = arrow_nulls(arrow_plain("c", ENTRIES(int8_t, 1, 2, 3)), "101");
    arrow_column *income = arrow_plain("f", ENTRIES(float, 1, 2, -INFINITY));
    const arrow_column *table = TABLE(arrow_named("INCOME", income), arrow_named("age", age));
    float scores[6];
    uint8_t is_bad[3];
    assert_ok(score_table(model, 1, table, scores, is_bad));
    assert_memory_equal(is_bad, "\0\1\1", 3);
    assert_explained(model, table, 1,
                     "column 'age' holds a missing value, and the model has no imputer for it");
    assert_explained(model, table, 2, "column 'INCOME' holds -inf, which is not a finite number");
    assert_explained(model,
                     TABLE(arrow_named("x", arrow_lists("+l", 1, 2, arrow_slice(income, 1, 2)))), 0,
                     "column 'x[1]' holds -inf, which is not a finite number");
    ffnn_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_labels_come_before_scores),
        cmocka_unit_test(test_names_differ_from_kept_ones_and_from_each_other),
        cmocka_unit_test(test_the_best_classes_are_ranked),
        cmocka_unit_test(test_a_threshold_of_the_models_own_decides_the_first_class),
        cmocka_unit_test(test_a_matrix_has_bad_rows_whatever_it_scores),
        cmocka_unit_test(test_a_row_of_a_matrix_is_explained),
        table_test(test_a_row_of_a_table_is_explained_in_the_tables_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
