/* A table of the wrong types, or a malformed one, gets an error that says where. */
#include "core/table_support.h"

#define assert_bad(call, words) assert_refused(call, FFNN_ERR_ARGUMENT, words)
#define assert_table_refused(table, words)                                                         \
    assert_bad(score_table(model, 1, table, scores, NULL), words)
/* A sound column, as the only one in a table, is refused after `damage` to it. */
#define assert_damage(sound, damage, words)                                                        \
    do {                                                                                           \
        arrow_column *c = arrow_named("x", sound), *t = TABLE(c);                                  \
        assert_ok(score_table(model, 1, t, scores, NULL));                                         \
        damage;                                                                                    \
        assert_table_refused(t, words);                                                            \
    } while (0)

static ffnn_model *model;
static float scores[8];

static arrow_column *floats(void)
{
    return arrow_plain("f", ENTRIES(float, 1, 2, 3));
}

static arrow_column *dictionary(void)
{
    return arrow_dictionary(arrow_plain("c", ENTRIES(int8_t, 0, 2, 1)), floats());
}

static arrow_column *runs(void)
{
    return arrow_runs(4, arrow_plain("i", ENTRIES(int32_t, 1, 2, 4)), floats());
}

static arrow_column *lists(const char *format)
{
    return arrow_lists(format, 3, 1, floats());
}

#define INT32S(...) arrow_copy((int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}))

static void test_a_wrong_type_is_refused_by_its_column(void **state)
{
    (void)state;
    static const char *const times[] = {"tdD", "tdm", "tts", "ttn", "tsu:UTC", "tDs", "tiM"};
    for (size_t i = 0; i < COUNT(times); i++)
        assert_damage(floats(), c->schema.format = times[i], "column 'x' holds dates, times");
    assert_damage(dictionary(), c->schema.dictionary->format = "tdD", "column 'x' holds dates");
    assert_damage(floats(), c->schema.format = "u",
                  "column 'x' holds text, and the model takes numbers");
    assert_damage(dictionary(), c->schema.dictionary->format = "vu", "column 'x' holds text");
    assert_damage(floats(), c->schema.format = "+m", "column 'x' holds neither numbers nor text");
    assert_damage(floats(), c->schema.format = "ff", "format 'ff'");
    assert_damage(floats(), c->schema.format = "", "format ''");
    assert_damage(lists("+l"), c->schema.format = "+s", "column 'x' holds structs");
    assert_damage(lists("+l"), c->schema.children[0]->format = "u",
                  "column 'x' holds lists of text");
    assert_damage(lists("+l"), c->schema.children[0] = &lists("+l")->schema,
                  "column 'x' holds lists");
    assert_damage(lists("+w:1"), c->schema.format = "+w:2",
                  "list of 2 numbers, and the model takes 1");
    assert_damage(lists("+l"), c->array.buffers[1] = INT32S(0, 1, 1, 2),
                  "column 'x' holds a list of 0");
    assert_table_refused(TABLE(arrow_plain("w:4", 0, NULL, 0)), "column 0 (counting from 0) holds");
    assert_table_refused(floats(), "a table is a struct");
}

static void test_wrong_columns_are_refused(void **state)
{
    (void)state;
    ffnn_model *named = echo_model(2, 0, (const char *[]){"a", "b"});
    ffnn_session *session = open_session(named, 1, FFNN_ROUTE_AUTOMATIC);
    const arrow_column *table = TABLE(arrow_named("a", floats()), arrow_named("c", lists("+l")));
    ffnn_table *bound;
    assert_table_refused(TABLE(floats(), floats()), "takes 1 columns, not 2");
    assert_table_refused(arrow_table(0, NULL), "takes 1 columns, not 0");
    assert_bad(ffnn_table_bind(session, &table->schema, NULL, 0, &bound), "columns: 'b'");
    assert_bad(ffnn_table_bind(session, &table->schema, (size_t[]){0, 2}, 2, &bound), "position 2");
    assert_bad(ffnn_table_bind(session, &table->schema, (size_t[]){0, 1}, 2, &bound),
               "'c' holds lists");
    assert_bad(ffnn_table_bind(session, &table->schema, (size_t[]){0}, 1, &bound),
               "2 columns, not 1");
    assert_bad(ffnn_table_bind(session, &table->schema, NULL, 2, &bound), "NULL");
    assert_bad(ffnn_table_bind(NULL, &table->schema, NULL, 0, &bound), "NULL");
    assert_bad(ffnn_table_bind(session, NULL, NULL, 0, &bound), "NULL");
    assert_null(bound);

    const char *reason;
    assert_ok(ffnn_table_bind(session, &table->schema, (size_t[]){0, 0}, 2, &bound));
    assert_bad(ffnn_table_run(NULL, &table->array, scores, NULL), "NULL");
    assert_bad(ffnn_table_run(bound, NULL, scores, NULL), "NULL");
    assert_bad(ffnn_table_run(bound, &table->array, NULL, NULL), "NULL");
    assert_bad(ffnn_table_explain_row(bound, &table->array, 0, NULL, NULL), "NULL");
    assert_bad(ffnn_table_explain_row(bound, &table->array, 3, &reason, NULL), "row 3");
    ffnn_table_free(bound);
    ffnn_session_free(session);
    ffnn_model_free(named);
}

static void test_a_malformed_schema_is_refused(void **state)
{
    (void)state;
    assert_damage(floats(), t->schema.release = NULL, "released");
    assert_damage(floats(), t->schema.format = NULL, "the table has a malformed schema");
    assert_damage(floats(), t->schema.n_children = -1, "children");
    assert_damage(floats(), t->schema.children = NULL, "children");
    assert_damage(floats(), t->schema.children[0] = NULL, "NULL");
    assert_damage(floats(), c->schema.release = NULL, "released");
    assert_damage(floats(), c->schema.n_children = 1, "column 'x' has a malformed schema");
    assert_damage(dictionary(), c->schema.format = "f", "indices are not integers");
    assert_damage(dictionary(), c->schema.dictionary = &c->schema, "nested too deeply");
    assert_damage(runs(), c->schema.children[0]->format = "f", "runs' ends");
    assert_damage(runs(), c->schema.n_children = 1, "children");
    static const char *const formats[] = {"d:",          "d:5",   "d:5,2,100",
                                          "d:5,2,128,1", "d:5,x", "d:5,99999999999"};
    for (size_t i = 0; i < COUNT(formats); i++)
        assert_damage(floats(), c->schema.format = formats[i], "decimals");
    assert_damage(lists("+w:1"), c->schema.format = "+w:-1", "no size");
}

static void test_a_malformed_array_is_refused(void **state)
{
    (void)state;
    assert_damage(floats(), t->array.release = NULL, "released");
    assert_damage(floats(), t->array.n_children = 2, "children");
    assert_damage(floats(), t->array.children = NULL, "children");
    assert_damage(floats(), t->array.children[0] = NULL, "NULL");
    assert_damage(floats(), t->array.n_buffers = 0, "buffers");
    assert_damage(floats(), t->array.length = -1, "negative");
    assert_damage(floats(), t->array.offset = INT64_MAX, "too large");
    assert_damage(floats(), t->array.offset = 1, "shorter than its parent");
    assert_damage(floats(), t->array.null_count = 1, "no bitmap");
    assert_damage(floats(), c->array.release = NULL, "column 'x' is malformed");
    assert_damage(floats(), c->array.length = 2, "shorter than its parent");
    assert_damage(floats(), c->array.length = INT64_MAX, "too large");
    assert_damage(floats(), c->array.offset = -1, "negative");
    assert_damage(floats(), c->array.n_buffers = 3, "buffers");
    assert_damage(floats(), c->array.buffers = NULL, "buffers");
    assert_damage(floats(), c->array.buffers[1] = NULL, "a buffer is NULL");
    assert_damage(floats(), c->array.n_children = 1, "children");
    assert_damage(floats(), c->array.null_count = 1, "no bitmap");
    assert_damage(floats(), c->array.dictionary = &c->array, "schema has none");
}

static void test_malformed_encodings_are_refused(void **state)
{
    (void)state;
    assert_damage(dictionary(), c->array.dictionary = NULL, "NULL");
    assert_damage(dictionary(), c->array.dictionary->length = 2, "outside its dictionary");
    assert_damage(dictionary(), c->array.dictionary->length = 0, "outside its dictionary");
    assert_damage(dictionary(), c->array.buffers[1] = "\0\xFF", "outside its dictionary");
    assert_damage(runs(), c->array.children[1]->length = 2, "shorter");
    assert_damage(runs(), c->array.children[0]->length = 2, "stop short");
    assert_damage(runs(), c->array.children[0]->buffers[1] = INT32S(2, 1, 4), "fall");
    assert_damage(runs(), c->array.children[0]->buffers[1] = INT32S(1, -2, 4), "fall");
    assert_damage(lists("+w:1"), c->array.children[0]->length = 2, "shorter");
    assert_damage(lists("+l"), c->array.children[0]->length = 2, "past its values");
    assert_damage(lists("+l"), c->array.buffers[1] = INT32S(1, 2, 1, 2), "offsets fall");
    assert_damage(lists("+l"), c->array.buffers[1] = INT32S(-1, 0, 1, 2), "offsets fall");
    assert_damage(lists("+vl"), c->array.buffers[2] = NULL, "a buffer is NULL");
    assert_damage(lists("+vl"), c->array.buffers[1] = INT32S(0, 3, 1), "past its values");
}

static void test_the_earliest_fault_is_reported_and_then_forgotten(void **state)
{
    (void)state;
    enum { ROWS = 100000 };
    arrow_column *column = arrow_lists("+vl", ROWS, 1, arrow_plain("f", ROWS, NULL, 4 * ROWS));
    const arrow_column *table = TABLE(column);
    float *all = arrow_copy(NULL, ROWS * sizeof *all);
    int32_t *sizes = (int32_t *)column->array.buffers[2];
    ffnn_session *session = open_session(model, 3, FFNN_ROUTE_AUTOMATIC);
    ffnn_table *bound;
    assert_ok(ffnn_table_bind(session, &table->schema, NULL, 0, &bound));
    for (size_t row = 5000; row < ROWS - 1; row++)
        sizes[row] = row == 5000 ? 7 : 2;
    assert_bad(ffnn_table_run(bound, &table->array, all, NULL), "a list of 7");
    for (size_t row = 0; row < ROWS; row++)
        sizes[row] = 1;
    assert_ok(ffnn_table_run(bound, &table->array, all, NULL));
    ffnn_table_free(bound);
    ffnn_session_free(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        table_test(test_a_wrong_type_is_refused_by_its_column),
        table_test(test_wrong_columns_are_refused),
        table_test(test_a_malformed_schema_is_refused),
        table_test(test_a_malformed_array_is_refused),
        table_test(test_malformed_encodings_are_refused),
        table_test(test_the_earliest_fault_is_reported_and_then_forgotten),
    };
    model = echo_model(1, 0, NULL);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ffnn_model_free(model);
    return failures;
}
