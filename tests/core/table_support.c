#include "core/table_support.h"

#include <stdlib.h>

int free_columns(void **state)
{
    (void)state;
    arrow_free_all();
    return 0;
}

ffnn_model *echo_model(size_t width, double mean, const char *const *names)
{
    ffnn_builder *builder;
    ffnn_model *model;
    double *means = allocate(width, sizeof *means);
    for (size_t i = 0; i < width; i++)
        means[i] = mean;
    assert_ok(ffnn_builder_create(&builder));
    assert_ok(ffnn_builder_input(builder, "x", width));
    assert_ok(ffnn_builder_affine(builder, "y", NULL, width, mean ? means : NULL, NULL, NULL));
    if (names)
        assert_ok(ffnn_builder_columns(builder, names, width));
    assert_ok(ffnn_builder_build(builder, &model));
    ffnn_builder_free(builder);
    free(means);
    return model;
}

ffnn_status score_table(const ffnn_model *model, int threads, const arrow_column *table,
                        float *scores, uint8_t *is_bad)
{
    ffnn_session *session = open_session(model, threads, FFNN_ROUTE_REPRODUCIBLE);
    ffnn_table *bound;
    ffnn_status status = ffnn_table_bind(session, &table->schema, NULL, 0, &bound);
    ffnn_session_free(session);
    if (status == FFNN_OK)
        status = ffnn_table_run(bound, &table->array, scores, is_bad);
    ffnn_table_free(bound);
    return status;
}

void assert_scores(const ffnn_model *model, const arrow_column *table, size_t count,
                   const double *expected)
{
    assert_int_equal(count, (size_t)table->array.length * ffnn_model_output_width(model));
    for (int threads = 1; threads <= 3; threads += 2) {
        float *scores = guarded_alloc(count * sizeof *scores);
        assert_ok(score_table(model, threads, table, scores, NULL));
        assert_close(scores, expected, count, 0);
        guarded_free(scores, count * sizeof *scores);
    }
}

void assert_explained(const ffnn_model *model, const arrow_column *table, size_t row,
                      const char *expected)
{
    const size_t rows = (size_t)table->array.length;
    float *scores = arrow_copy(NULL, rows * ffnn_model_output_width(model) * sizeof *scores);
    uint8_t *is_bad = arrow_copy(NULL, rows);
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    ffnn_table *bound;
    const char *reason;
    assert_ok(ffnn_table_bind(session, &table->schema, NULL, 0, &bound));
    assert_ok(ffnn_table_run(bound, &table->array, scores, is_bad));
    assert_int_equal(is_bad[row], 1);
    assert_ok(ffnn_table_explain_row(bound, &table->array, row, &reason, NULL));
    assert_string_equal(reason, expected);
    ffnn_table_free(bound);
    ffnn_session_free(session);
}
