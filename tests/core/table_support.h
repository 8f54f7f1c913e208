/* What the tests of tables share. */
#ifndef FFNN_TESTS_TABLE_SUPPORT_H
#define FFNN_TESTS_TABLE_SUPPORT_H

#include "support/arrow.h"

#define TABLE(...) arrow_table(LIST(arrow_column *, __VA_ARGS__))
#define table_test(test) cmocka_unit_test_teardown(test, free_columns)

int free_columns(void **state);

/* Its output is its input less `mean`, which it subtracts in double. `names` may be NULL. */
ffnn_model *echo_model(size_t width, double mean, const char *const *names);

/* Bind without positions, and run. `is_bad` may be NULL. */
ffnn_status score_table(const ffnn_model *model, int threads, const arrow_column *table,
                        float *scores, uint8_t *is_bad);

/* The model gives exactly those scores for the table. */
void assert_scores(const ffnn_model *model, const arrow_column *table, size_t count,
                   const double *expected);

/* The row is flagged, and explained in those words. */
void assert_explained(const ffnn_model *model, const arrow_column *table, size_t row,
                      const char *expected);

#endif
