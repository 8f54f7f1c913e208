/* The precisions take turns, so that a slow spell of the machine falls on all alike. */
#include <stdlib.h>

#include "bench/bench.h"

enum { LEAST_TURNS = 3, MOST_TURNS = 256, LARGEST_ONE_THREAD_CASE = 4096 };
static const double seconds_per_case = 0.3;
/* A turn spans enough calls to dwarf the reading of the clock. */
static const double shortest_turn = 200e-6;
/* Refilling the caches is lost in a turn this long, so it needs no warm-up. */
static const double long_turn = 30e-3;

typedef struct {
    ffnn_session *session;
    size_t calls; /* in a turn */
    size_t next_row;
    bool needs_warming;
    double times[MOST_TURNS];
} timer;

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Each call gets other rows, so that no cache or predictor learns them. */
static double time_turn(const bench *self, timer *each, size_t rows)
{
    const size_t width = ffnn_model_input_width(self->trials[0].model);
    const double start = seconds_now();
    for (size_t i = 0; i < each->calls; i++) {
        if (each->next_row + rows > self->sample_rows)
            each->next_row = 0;
        ffnn_run(each->session, self->sample + each->next_row * width, rows, self->output);
        each->next_row += rows;
    }
    return seconds_now() - start;
}

static void calibrate(const bench *self, timer *each, size_t rows)
{
    each->calls = 1;
    each->needs_warming = time_turn(self, each, rows) < long_turn;
    while (each->needs_warming && time_turn(self, each, rows) < shortest_turn)
        each->calls *= 2;
}

static bool ran_in_integers(const ffnn_model *model, const ffnn_session *session)
{
    uint32_t routes = 0;
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++)
        routes |= ffnn_session_layer_routes(session, i);
    return routes & (FFNN_DENSE_INT16 | FFNN_DENSE_INT8);
}

static void time_in_turns(bench *self, timer *timers, size_t rows)
{
    for (size_t i = 0; i < self->trial_count; i++)
        calibrate(self, &timers[i], rows);
    size_t turns = 0;
    for (const double deadline = seconds_now() + seconds_per_case;
         turns < LEAST_TURNS || (turns < MOST_TURNS && seconds_now() < deadline); turns++) {
        for (timer *each = timers; each < timers + self->trial_count; each++) {
            if (each->needs_warming)
                time_turn(self, each, rows);
            each->times[turns] = time_turn(self, each, rows) / (double)each->calls;
        }
    }
    for (size_t i = 0; i < self->trial_count; i++) {
        trial *each = &self->trials[i];
        qsort(timers[i].times, turns, sizeof(double), compare_doubles);
        each->seconds[self->case_count] = timers[i].times[turns / 2];
        each->is_used |= ran_in_integers(each->model, timers[i].session);
    }
    self->cases[self->case_count++] = (bench_case){rows, ffnn_session_threads(timers->session)};
}

static status time_case(bench *self, size_t rows, size_t threads)
{
    const ffnn_route route = chosen_route(self->given, FFNN_ROUTE_AUTOMATIC);
    timer timers[PRECISION_COUNT] = {{0}};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < self->trial_count; i++)
        result = create_session(self->trials[i].model, threads, route, &timers[i].session);
    if (!result)
        time_in_turns(self, timers, rows);
    for (size_t i = 0; i < self->trial_count; i++)
        ffnn_session_free(timers[i].session);
    return result;
}

status time_trials(bench *self)
{
    const size_t threads = chosen_threads(self->given);
    status result = STATUS_OK;
    for (size_t rows = 1; !result && rows <= smaller(self->sample_rows, LARGEST_ONE_THREAD_CASE);
         rows *= 16)
        result = time_case(self, rows, 1);
    if (!result && threads > 1 && self->sample_rows > 1)
        result = time_case(self, self->sample_rows, threads);
    return result;
}
