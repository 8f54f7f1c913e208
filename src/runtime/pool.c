#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "base/blob.h"
#include "runtime/float_mode.h"

/* About what it costs to sleep and be woken. A thread waits this long before it sleeps. */
#define SPIN_NANOSECONDS 100000
/* Some microseconds. A job that begins during the system call waits for it, so the gap between two
 * layers of a run should pass without one. */
#define SPINS_A_YIELD 256
#define CONTEXT_BYTES 192 /* what a task is likely to read, from a line's end on */

/* Each thread starts with its own range of items, so that from one job to the next it meets the
 * same weights in its cache. It takes from the front; a thread that has run out takes from the
 * back of another's. */
typedef struct {
    _Alignas(64) _Atomic uint64_t range; /* next item in the low half, end in the high half */
    ffnn_pool *pool;
    pthread_t thread;
} member;

struct ffnn_pool {
    /* Read only by a thread that has taken an item, so the job is still in progress. */
    _Alignas(64) ffnn_task *task;
    _Atomic(void *) context;
    atomic_size_t jobs_begun;
    atomic_bool is_stopping;
    _Alignas(64) atomic_size_t items_left;
    _Alignas(64) atomic_size_t workers_asleep;
    atomic_bool caller_is_asleep;

    pthread_mutex_t lock;
    pthread_cond_t job_begun, job_done;
    size_t threads, started;
    unsigned generation;
    _Alignas(64) uint64_t last_job_ended;
    member members[];
};

/* Counts the forks that this process descends from. A pool from before one has no threads. */
static atomic_uint generation;
static bool counts_forks;

static void note_fork(void)
{
    atomic_fetch_add(&generation, 1);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    counts_forks = pthread_atfork(NULL, NULL, note_fork) == 0;
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

typedef enum { FOR_WORKERS_TO_END, FOR_A_JOB } waiting;

/* Whether it came about before the time ran out. */
static bool spin(const ffnn_pool *pool, waiting what, size_t jobs_seen)
{
    uint64_t deadline = 0;
    for (unsigned spins = 1; what == FOR_A_JOB ? atomic_load(&pool->jobs_begun) == jobs_seen
                                               : atomic_load(&pool->items_left) != 0;
         spins++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
        if (spins % SPINS_A_YIELD)
            continue;
        if (!deadline)
            deadline = now() + SPIN_NANOSECONDS;
        else if (now() > deadline)
            return false;
        /* On a busy machine, an idle worker may be in the way of its own caller. */
        if (what == FOR_A_JOB)
            sched_yield();
    }
    return true;
}

static void wake(ffnn_pool *pool, pthread_cond_t *condition)
{
    /* Passing through the lock makes sure that a thread about to sleep has begun to. */
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(condition);
}

static bool take(member *from, bool from_front, size_t *item)
{
    uint64_t range = atomic_load(&from->range);
    while ((uint32_t)range < range >> 32) {
        const uint64_t rest = from_front ? range + 1 : range - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&from->range, &range, rest)) {
            *item = from_front ? (uint32_t)range : rest >> 32;
            return true;
        }
    }
    return false;
}

static void work(ffnn_pool *pool, size_t self)
{
    for (size_t i = 0; i < pool->threads; i++) {
        member *from = &pool->members[(self + i) % pool->threads];
        size_t done = 0;
        for (size_t item = 0; take(from, i == 0, &item); done++)
            pool->task(atomic_load_explicit(&pool->context, memory_order_relaxed), self, item);
        if (!done || atomic_fetch_sub(&pool->items_left, done) != done)
            continue;
        if (atomic_load(&pool->caller_is_asleep))
            wake(pool, &pool->job_done);
        return;
    }
}

static void *worker_main(void *argument)
{
    member *self = argument;
    ffnn_pool *pool = self->pool;
    ffnn_float_mode inherited;
    ffnn_enter_float_mode(&inherited);
    for (size_t seen = 0;;) {
        if (!seen || !spin(pool, FOR_A_JOB, seen)) {
            pthread_mutex_lock(&pool->lock);
            atomic_fetch_add(&pool->workers_asleep, 1);
            while (atomic_load(&pool->jobs_begun) == seen)
                pthread_cond_wait(&pool->job_begun, &pool->lock);
            atomic_fetch_sub(&pool->workers_asleep, 1);
            pthread_mutex_unlock(&pool->lock);
        }
        seen = atomic_load(&pool->jobs_begun);
        /* Each line that the caller wrote is a wait, unless they are fetched together. */
        const char *context = atomic_load_explicit(&pool->context, memory_order_relaxed);
        for (size_t i = 0; context && i < CONTEXT_BYTES; i += 64)
            __builtin_prefetch(context + i);
        if (atomic_load(&pool->is_stopping))
            return NULL;
        work(pool, (size_t)(self - pool->members));
    }
}

/* In the child of a fork, this also replaces locks that vanished threads may have held. */
static void start_workers(ffnn_pool *pool)
{
    pool->generation = atomic_load(&generation);
    pool->started = 1;
    atomic_store(&pool->jobs_begun, 0);
    atomic_store(&pool->workers_asleep, 0);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->job_begun, NULL);
    pthread_cond_init(&pool->job_done, NULL);

    /* Workers inherit a full mask, so the host's signals go to the host's threads. */
    sigset_t all, callers;
    if (!counts_forks)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (; pool->started < pool->threads; pool->started++) {
        member *worker = &pool->members[pool->started];
        worker->pool = pool;
        if (pthread_create(&worker->thread, NULL, worker_main, worker) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

ffnn_pool *ffnn_pool_create(size_t threads)
{
    ffnn_pool *pool = ffnn_blob_zeroed(1, sizeof *pool + threads * sizeof(member));
    if (pool) {
        pool->threads = threads;
        start_workers(pool);
    }
    return pool;
}

void ffnn_pool_free(ffnn_pool *pool)
{
    if (pool && pool->generation == atomic_load(&generation)) {
        atomic_store(&pool->is_stopping, true);
        atomic_fetch_add(&pool->jobs_begun, 1);
        wake(pool, &pool->job_begun);
        for (size_t i = 1; i < pool->started; i++)
            pthread_join(pool->members[i].thread, NULL);
        pthread_cond_destroy(&pool->job_begun);
        pthread_cond_destroy(&pool->job_done);
        pthread_mutex_destroy(&pool->lock);
    }
    ffnn_blob_release(pool);
}

size_t ffnn_pool_threads(const ffnn_pool *pool)
{
    return pool->started;
}

void ffnn_pool_run(ffnn_pool *pool, ffnn_task *task, void *context, size_t count, bool is_brief)
{
    if (pool->generation != atomic_load(&generation))
        start_workers(pool);
    pool->task = task;
    atomic_store_explicit(&pool->context, context, memory_order_relaxed);
    atomic_store_explicit(&pool->items_left, count, memory_order_relaxed);
    for (size_t i = 0; i < pool->threads; i++) {
        const uint64_t first = (count * i + pool->threads - 1) / pool->threads;
        const uint64_t end = (count * (i + 1) + pool->threads - 1) / pool->threads;
        atomic_store_explicit(&pool->members[i].range, end << 32 | first, memory_order_release);
    }
    atomic_fetch_add(&pool->jobs_begun, 1);
    const bool some_sleep = atomic_load(&pool->workers_asleep) != 0;
    if (some_sleep && (!is_brief || now() - pool->last_job_ended < SPIN_NANOSECONDS / 2))
        wake(pool, &pool->job_begun);

    work(pool, 0);
    if (!spin(pool, FOR_WORKERS_TO_END, 0)) {
        pthread_mutex_lock(&pool->lock);
        atomic_store(&pool->caller_is_asleep, true);
        while (atomic_load(&pool->items_left))
            pthread_cond_wait(&pool->job_done, &pool->lock);
        atomic_store(&pool->caller_is_asleep, false);
        pthread_mutex_unlock(&pool->lock);
    }
    if (some_sleep)
        pool->last_job_ended = now();
}
