/* A model at each precision: how its outputs change, and how fast it runs. */
#ifndef FFNN_CLI_BENCH_H
#define FFNN_CLI_BENCH_H

#include "commands/model.h"

enum { MOST_CASES = 5 };

typedef struct {
    ffnn_model *model;
    ffnn_changes changes;       /* from float32, over the input's good rows */
    double seconds[MOST_CASES]; /* a call */
    bool is_used;               /* some layer ran in integers */
} trial;

typedef struct {
    size_t rows, threads;
} bench_case;

typedef struct {
    const options *given;
    trial trials[PRECISION_COUNT]; /* the first is float32 */
    size_t trial_count;
    bench_case cases[MOST_CASES];
    size_t case_count;
    uint64_t bad_rows;

    size_t sample_rows;
    float *sample; /* the rows that are timed */
    float *output; /* room for their scores */
} bench;

/* Fill in each trial's `changes` from the whole input, and the sample from its first good rows. */
status compare_on_input(bench *self);
/* Fill in the cases, and each trial's `seconds` and `is_used`. */
status time_trials(bench *self);

#endif
