/* The models that the promises are tested on. */
#ifndef FFNN_SAFETY_SUBJECTS_H
#define FFNN_SAFETY_SUBJECTS_H

#include "support/arrow.h"

#define ROUTE_COUNT (FFNN_ROUTE_REPRODUCIBLE + 1)

/* Between them, these reach every way of computing a dense layer. */
typedef enum {
    SUBJECT_TINY,   /* odd widths, for which OpenBLAS has small-matrix kernels */
    SUBJECT_SPARSE, /* ReLU, so there are zeros to skip */
    SUBJECT_DENSE,  /* tanh, so there are none */
    SUBJECT_LARGE,  /* weights that outgrow the cache, and get a mapping of their own */
    SUBJECT_COUNT
} subject_kind;

/* A network, rows for it, and what float64 arithmetic makes of them. */
typedef struct {
    ffnn_model *model;
    size_t rows, inputs, outputs;
    float *input;
    double *expected;
} subject;

subject subject_make(subject_kind kind);
void subject_free(subject *made);
/* These two assert nothing, so any thread or child may call them. The first allocates nothing. */
bool subject_matches(const subject *made, const float *output, size_t rows);
bool subject_scores_right(const subject *made, ffnn_session *session, size_t rows);

/* As open_session(), but it asserts nothing: NULL on failure. */
ffnn_session *try_session(const ffnn_model *model, int threads, ffnn_route route);

/* Visit real exports, with many kinds of operation: each file of tests/models that should load, and
 * those of tests/cases with text, hashed ids or groups. */
void for_each_exported_model(void (*visit)(const char *path, const ffnn_load_options *options));
/* Zeros and ones, which suit any model. The caller frees them. */
float *plain_input(const ffnn_model *model, size_t rows);
/* The same rows as an Arrow table, in several encodings. Free it with arrow_free_all(). */
arrow_column *table_of(const ffnn_model *model, const float *input, size_t rows);

#endif
