/* What most C tests need: CMocka, seeded numbers, guarded buffers and each instruction set. */
#ifndef FFNN_TESTS_SUPPORT_H
#define FFNN_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ffnn.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define assert_ok(call) check_status(call, FFNN_OK, "", __FILE__, __LINE__)
/* The call fails with that status, and its message holds `words`. */
#define assert_refused(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
void check_status(ffnn_status actual, ffnn_status expected, const char *words, const char *file,
                  int line);

/* Each number is within tolerance * (1 + |expected|), or both are NaN, or the same infinity. */
#define assert_close(actual, expected, count, tolerance)                                           \
    check_close(actual, expected, count, tolerance, __FILE__, __LINE__)
void check_close(const float *actual, const double *expected, size_t count, double tolerance,
                 const char *file, int line);

/* Each advances *seed. */
size_t random_below(uint64_t *seed, size_t limit);
float random_float(uint64_t *seed); /* in [-1, 1) */
/* Such floats, of which about `zero_percent` in a hundred are zero. */
void random_fill(uint64_t *seed, float *numbers, size_t count, unsigned zero_percent);

/* Zeroed; fails the test if memory runs out. Release with free(). */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* Memory that ends at an inaccessible page. */
void *guarded_alloc(size_t bytes);
void guarded_free(void *memory, size_t bytes);

/* Sets FFNN_ISA to each set that this CPU has, then restores it. It prints those it skips.
 *     for (int set = 0; next_instruction_set(&set);) { load a model and test it } */
bool next_instruction_set(int *set);
/* The same, and each set again with its integer dot products. */
bool next_integer_set(int *set);
/* The name that either has set. */
const char *current_set(void);

ffnn_session *open_session(const ffnn_model *model, int threads, ffnn_route route);
/* One run on a fresh default session. */
void run_model(const ffnn_model *model, const float *input, size_t rows, float *output);

#endif
