/* A session with short tiles scores calls of any size, by every way in. */
#include <stdlib.h>
#include <string.h>

#include "subjects.h"

static const uint32_t heights[] = {1, 2, 17, 100, UINT32_MAX};

static ffnn_session *lean_session(const ffnn_model *model, int threads, ffnn_route route,
                                  uint32_t height)
{
    const ffnn_session_options options = {
        .size = sizeof options, .threads = threads, .route = route, .max_tile_rows = height};
    ffnn_session *session = NULL;
    assert_ok(ffnn_session_create(model, &options, &session));
    return session;
}

typedef enum { AS_FLOATS, AS_DOUBLES, AS_TABLE, WAY_COUNT } way_in;

/* The caller frees the scores. */
static float *score(const ffnn_model *model, ffnn_session *session, way_in way, const float *input,
                    size_t rows)
{
    const size_t count = rows * ffnn_model_input_width(model);
    float *output = allocate(rows * ffnn_model_output_width(model), sizeof *output);
    if (way == AS_FLOATS) {
        assert_ok(ffnn_run(session, input, rows, output));
    } else if (way == AS_DOUBLES) {
        double *wide = allocate(count, sizeof *wide);
        for (size_t i = 0; i < count; i++)
            wide[i] = input[i];
        assert_ok(ffnn_run_double(session, wide, 0, rows, output, 0));
        free(wide);
    } else {
        const arrow_column *batch = table_of(model, input, rows);
        ffnn_table *table;
        assert_ok(ffnn_table_bind(session, &batch->schema, NULL, 0, &table));
        assert_ok(ffnn_table_run(table, &batch->array, output, NULL));
        ffnn_table_free(table);
        arrow_free_all();
    }
    return output;
}

static void check_subject(const subject *made, ffnn_session *session)
{
    const size_t sizes[] = {1, 3, made->rows < 210 ? made->rows : 210};
    for (size_t i = 0; i < WAY_COUNT * COUNT(sizes); i++) {
        const size_t rows = sizes[i / WAY_COUNT];
        float *output = score(made->model, session, i % WAY_COUNT, made->input, rows);
        assert_true(subject_matches(made, output, rows));
        free(output);
    }
}

static void test_every_route_and_thread_count_meets_the_reference(void **state)
{
    (void)state;
    for (subject_kind kind = 0; kind < SUBJECT_COUNT; kind++) {
        subject made = subject_make(kind);
        for (size_t i = 0; i < COUNT(heights) * ROUTE_COUNT * 2; i++) {
            ffnn_session *session = lean_session(made.model, i % 2 ? 3 : 1, i / 2 % ROUTE_COUNT,
                                                 heights[i / 2 / ROUTE_COUNT]);
            check_subject(&made, session);
            ffnn_session_free(session);
        }
        subject_free(&made);
    }
}

static void check_same_bits(const ffnn_model *model)
{
    enum { ROWS = 40 };
    float *input = plain_input(model, ROWS);
    ffnn_session *tall = open_session(model, 1, FFNN_ROUTE_REPRODUCIBLE);
    for (way_in way = 0; way < WAY_COUNT; way++) {
        float *expected = score(model, tall, way, input, ROWS);
        for (size_t i = 0; heights[i] < ROWS; i++) {
            ffnn_session *lean = lean_session(model, 2, FFNN_ROUTE_REPRODUCIBLE, heights[i]);
            float *output = score(model, lean, way, input, ROWS);
            assert_memory_equal(output, expected,
                                ROWS * ffnn_model_output_width(model) * sizeof *output);
            free(output);
            ffnn_session_free(lean);
        }
        free(expected);
    }
    ffnn_session_free(tall);
    free(input);
}

static void check_file(const char *path, const ffnn_load_options *options)
{
    ffnn_model *model, *shorter, *jacobian;
    assert_ok(ffnn_model_load(path, options, &model));
    for (ffnn_precision precision = 0; precision <= FFNN_PRECISION_INT8; precision++) {
        assert_ok(ffnn_model_with_precision(model, precision, &shorter));
        check_same_bits(shorter);
        ffnn_model_free(shorter);
    }
    assert_ok(ffnn_model_jacobian(model, (const size_t[]){0}, 1, &jacobian));
    check_same_bits(jacobian);
    ffnn_model_free(jacobian);
    ffnn_model_free(model);
}

static void test_the_height_changes_no_bit_on_the_reproducible_route(void **state)
{
    (void)state;
    for_each_exported_model(check_file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_route_and_thread_count_meets_the_reference),
        cmocka_unit_test(test_the_height_changes_no_bit_on_the_reproducible_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
