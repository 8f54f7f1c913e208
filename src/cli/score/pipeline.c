/* Chunk n fills slot n modulo the ring's size. A thread that finishes writes every piece that is
 * then due, its own or not, so a slow thread holds the others up only once the ring is full. */
#include <pthread.h>
#include <stdlib.h>

#include "score/job.h"

enum {
    SLOTS_PER_THREAD = 4,
    /* A piece that outgrows this waits for its turn, and is written in parts. */
    PIECE_BYTES = 1 << 20,
    /* Less input than this does not repay another thread. */
    BYTES_PER_THREAD = 1 << 12
};

typedef struct {
    piece contents;
    bool is_ready;
} slot;

typedef struct {
    job *work;
    slot *slots;
    size_t slot_count;

    pthread_mutex_t reading; /* guards the reader and the next two; taken before `lock` */
    uint64_t taken;
    bool is_exhausted;

    pthread_mutex_t lock;
    pthread_cond_t advanced;
    uint64_t written;
    bool is_writing;
    status failure;
    buffer message;
} pipeline;

typedef struct {
    pipeline *shared;
    worker state;
    pthread_t thread;
} worker_thread;

/* Wait until chunk `number` is fewer than `lead` ahead of the writing. False if the job failed. */
static bool wait_within(pipeline *shared, uint64_t number, size_t lead)
{
    pthread_mutex_lock(&shared->lock);
    while (!shared->failure && number - shared->written >= lead)
        pthread_cond_wait(&shared->advanced, &shared->lock);
    const bool goes_on = !shared->failure;
    pthread_mutex_unlock(&shared->lock);
    return goes_on;
}

/* Called with `lock` held, which it lets go while it writes. */
static void write_in_turn(pipeline *shared, piece *next)
{
    pthread_mutex_unlock(&shared->lock);
    const status result = write_piece(shared->work, next);
    pthread_mutex_lock(&shared->lock);
    if (result) {
        shared->failure = result;
        buffer_append_text(&shared->message, failure_message());
        shared->work->input.source.cancelled = true;
        pthread_cond_broadcast(&shared->advanced);
    }
}

static void finish_slot(pipeline *shared, slot *done)
{
    pthread_mutex_lock(&shared->lock);
    done->is_ready = true;
    slot *due = &shared->slots[shared->written % shared->slot_count];
    while (!shared->is_writing && !shared->failure && due->is_ready) {
        shared->is_writing = true;
        write_in_turn(shared, &due->contents);
        shared->is_writing = due->is_ready = false;
        due = &shared->slots[++shared->written % shared->slot_count];
        pthread_cond_broadcast(&shared->advanced);
    }
    pthread_mutex_unlock(&shared->lock);
}

/* Nobody else writes while chunk `number` is due and not ready. */
static bool write_early(pipeline *shared, uint64_t number, piece *next)
{
    if (!wait_within(shared, number, 1))
        return false;
    pthread_mutex_lock(&shared->lock);
    write_in_turn(shared, next);
    const bool goes_on = !shared->failure;
    pthread_mutex_unlock(&shared->lock);
    return goes_on;
}

/* The slot for the next chunk, or NULL if there is no more to do. */
static slot *take_next(pipeline *shared, chunk *part, uint64_t *number)
{
    slot *next = NULL;
    pthread_mutex_lock(&shared->reading);
    if (!shared->is_exhausted && wait_within(shared, shared->taken, shared->slot_count)) {
        *number = shared->taken++;
        next = &shared->slots[*number % shared->slot_count];
        const status result = shared->work->input.take(&shared->work->input, part);
        if (result)
            piece_fail(&next->contents, result);
        shared->is_exhausted = result || part->size == 0;
    }
    pthread_mutex_unlock(&shared->reading);
    return next;
}

static void *run_worker(void *argument)
{
    worker_thread *self = argument;
    pipeline *shared = self->shared;
    chunk *part = &self->state.part;
    uint64_t number;
    for (slot *next; (next = take_next(shared, part, &number)); finish_slot(shared, next)) {
        piece *out = &next->contents;
        while (!out->failure && part->done < part->size) {
            if ((out->results.length + out->rejects.length > PIECE_BYTES || out->table.release) &&
                !write_early(shared, number, out))
                return NULL;
            score_batch(shared->work, &self->state, out);
        }
    }
    return NULL;
}

static status run_workers(pipeline *shared, worker_thread *workers, size_t count)
{
    workers[0].shared = shared;
    const status result = worker_create(&workers[0].state, shared->work);
    if (result)
        return result;
    /* If the system refuses a thread, the job runs on fewer. */
    size_t started = 1;
    for (; started < count; started++) {
        worker_thread *next = &workers[started];
        next->shared = shared;
        if (worker_create(&next->state, shared->work) ||
            pthread_create(&next->thread, NULL, run_worker, next) != 0)
            break;
    }
    run_worker(&workers[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    return shared->failure ? FAIL(shared->failure, "%s", buffer_text(&shared->message)) : STATUS_OK;
}

status run_pipeline(job *work, size_t threads)
{
    const source *input = &work->input.source;
    if (input->is_file && work->input.format != INPUT_PARQUET)
        threads = smaller(threads, input->size / BYTES_PER_THREAD + 1);
    pipeline shared = {.work = work,
                       .slot_count = threads * SLOTS_PER_THREAD,
                       .reading = PTHREAD_MUTEX_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .advanced = PTHREAD_COND_INITIALIZER};
    shared.slots = calloc(shared.slot_count, sizeof *shared.slots);
    worker_thread *workers = calloc(threads, sizeof *workers);
    const status result =
        shared.slots && workers ? run_workers(&shared, workers, threads) : FAIL_MEMORY();

    for (size_t i = 0; workers && i < threads; i++)
        worker_free(&workers[i].state);
    for (size_t i = 0; shared.slots && i < shared.slot_count; i++)
        piece_free(&shared.slots[i].contents);
    free(workers);
    free(shared.slots);
    buffer_free(&shared.message);
    return result;
}
