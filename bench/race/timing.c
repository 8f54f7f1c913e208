/* The timing core: contestants take short turns, so that noise falls on all alike. */
#include "race.h"

#include <dlfcn.h>
#include <float.h>
#include <glob.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MIN_ROUNDS = 3, MAX_ROUNDS = 201, CHECKED_ROWS = 64 };
static const double shortest_turn = 1e-3;
/* Workers that have slept need some milliseconds to be spread over the cores again. */
static const double shortest_threaded_turn = 8e-3;
/* Refilling the caches is lost in a call this long, so it needs no warm-up. */
static const double long_call = 30e-3;
/* A peer this far behind another that has no more threads and no shorter precision, after the
 * first rounds, takes no more turns. */
static const double hopeless = 1.3;

typedef struct lane {
    const entrant *entrant;
    runner *runner;
    size_t next_batch;
    double error;
    long allocations; /* In the first call. */
    double best;      /* Seconds a call. */
    size_t rounds;
    double times[MAX_ROUNDS];
} lane;

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static size_t running_threads(void)
{
    glob_t threads;
    if (glob("/proc/self/task/*/stat", 0, NULL, &threads) != 0)
        die("cannot list /proc/self/task");
    size_t running = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "r");
        char line[128];
        if (!file)
            continue;
        running += fgets(line, sizeof line, file) && strstr(line, ") R ");
        (void)fclose(file);
    }
    globfree(&threads);
    return running;
}

/* Workers spin for a while after a call, and would take a core from the next contestant. */
static void wait_for_workers(const lane *lane)
{
    const double deadline = now() + 10;
    while (lane->entrant->threads > 1 && running_threads() > 1)
        if (now() > deadline)
            die("the workers of %s never sleep", lane->entrant->name);
}

/* Seconds a call, over at least one call and about `seconds`. */
static double run_for(lane *lane, const course *course, double seconds)
{
    runner *runner = lane->runner;
    const size_t calls = (size_t)(seconds / lane->best) + 1;
    size_t batch = lane->next_batch;
    const double cpu_start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    const double start = now();
    for (size_t call = 0; call < calls; call++) {
        runner->run(runner, batch);
        if (++batch == course->batch_count)
            batch = 0;
    }
    double elapsed = now() - start;
    /* On one thread, any time beyond the process's own went to other programs. */
    if (lane->entrant->threads == 1)
        elapsed = fmin(elapsed, read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_start);
    const double time = elapsed / (double)calls;
    lane->next_batch = batch;
    lane->best = fmin(lane->best, time);
    return time;
}

static void take_turn(lane *lane, const course *course, double seconds)
{
    if (lane->entrant->threads > 1)
        seconds = fmax(seconds, shortest_threaded_turn);
    for (int pass = 0; pass < 2 && lane->best < long_call; pass++)
        run_for(lane, course, seconds / 4);
    lane->times[lane->rounds++] = run_for(lane, course, seconds);
    wait_for_workers(lane);
}

/* The count so far, if preload/count_allocations.c is preloaded; otherwise always 0. */
static const atomic_long *allocation_count(void)
{
    static const atomic_long none;
    const atomic_long *count = dlsym(RTLD_DEFAULT, "race_allocations");
    return count ? count : &none;
}

/* With the first lane's, after both have run the same batch. */
static void compare_answer(lane *lane, const struct lane *first, const course *course,
                           double tolerance)
{
    const float *expected = first->runner->result(first->runner);
    const float *actual = lane->runner->result(lane->runner);
    const double allowed = lane->entrant->precision ? DBL_MAX : tolerance;
    for (size_t i = 0; actual && expected && i < course->rows * course->output_width; i++) {
        const double error = fabs((double)actual[i] - expected[i]);
        if (!(error / (1 + fabs((double)expected[i])) <= allowed))
            die("%s, %zu rows: output %zu is %.9g from %s but %.9g from %s", course->path,
                course->rows, i, actual[i], lane->entrant->name, expected[i], first->entrant->name);
        lane->error = fmax(lane->error, error);
    }
}

static void make_first_call(lane *lane, const course *course)
{
    const atomic_long *allocations = allocation_count();
    const long before = *allocations;
    const double start = now();
    lane->runner->run(lane->runner, 0);
    lane->best = now() - start;
    lane->allocations = *allocations - before;
    lane->next_batch = 1 % course->batch_count;
    wait_for_workers(lane);
}

/* The error of a few rows says little about a short precision, so small batches check more. */
static void check_further_batches(lane *lanes, size_t count, const course *course, double tolerance)
{
    for (size_t batch = 1; batch < course->batch_count && batch * course->rows < CHECKED_ROWS;
         batch++) {
        lanes[0].runner->run(lanes[0].runner, batch);
        for (lane *lane = lanes + 1; lane < lanes + count; lane++) {
            lane->runner->run(lane->runner, batch);
            compare_answer(lane, lanes, course, tolerance);
        }
    }
    for (size_t i = 0; i < count; i++)
        wait_for_workers(&lanes[i]);
}

static bool is_peer(const lane *lane)
{
    return !is_ffnn(lane->entrant);
}

static bool is_hopeless(const lane *lane, const struct lane *lanes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_peer(&lanes[i]) && lanes[i].entrant->threads <= lane->entrant->threads &&
            (!lanes[i].entrant->precision || lane->entrant->precision) &&
            lanes[i].best * hopeless < lane->best)
            return true;
    return false;
}

static void run_round(lane *lanes, size_t count, size_t round, const course *course, double turn,
                      bool with_peers)
{
    for (size_t i = 0; i < count; i++) {
        /* Alternate the order, so that nobody always follows the same rival. */
        lane *lane = &lanes[round % 2 ? count - 1 - i : i];
        const bool wanted = round < MIN_ROUNDS || !is_peer(lane) ||
                            (with_peers && !is_hopeless(lane, lanes, count));
        if (wanted && lane->rounds == round)
            take_turn(lane, course, turn);
    }
}

static void print_lane(const lane *lane)
{
    printf("\"%s\": {\"error\": %.3g, \"allocations\": %ld, \"times\": [", lane->entrant->name,
           lane->error, lane->allocations);
    for (size_t round = 0; round < lane->rounds; round++)
        printf("%s%.5g", round ? ", " : "", lane->times[round]);
    printf("]");
    if (lane->runner->describe)
        lane->runner->describe(lane->runner);
    printf("}");
}

void race_cell(const course *course, const entrant *entrants, size_t entered, double seconds,
               double tolerance)
{
    lane *lanes = allocate(entered, sizeof *lanes);
    size_t count = 0;
    bool threaded = false, shortened = false;
    for (size_t i = 0; i < entered; i++) {
        threaded |= entrants[i].threads > 1;
        shortened |= entrants[i].precision != NULL;
        lanes[count].entrant = &entrants[i];
        lanes[count].runner = open_entrant(course, &entrants[i]);
        if (lanes[count].runner) {
            make_first_call(&lanes[count], course);
            compare_answer(&lanes[count++], &lanes[0], course, tolerance);
        }
    }
    if (count == 0)
        die("no entrant can load %s", course->path);
    if (shortened)
        check_further_batches(lanes, count, course, tolerance);

    const double turn = fmax(shortest_turn, seconds / (1.5 * MAX_ROUNDS * (double)count));
    size_t round = 0;
    for (const double end = now() + seconds;
         (seconds > 0 && round < MIN_ROUNDS) || (round < MAX_ROUNDS && now() < end); round++)
        run_round(lanes, count, round, course, turn, true);
    /* Waiting for the peers' workers leaves few rounds for comparing our own thread counts. */
    for (const double end = now() + seconds / 2; threaded && round < MAX_ROUNDS && now() < end;
         round++)
        run_round(lanes, count, round, course, turn, false);

    for (size_t i = 0; i < count; i++) {
        printf("%s", i ? ", " : "{");
        print_lane(&lanes[i]);
        lanes[i].runner->close(lanes[i].runner);
    }
    printf("}\n");
    free(lanes);
}
