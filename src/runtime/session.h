#ifndef FFNN_RUNTIME_SESSION_H
#define FFNN_RUNTIME_SESSION_H

#include <stdatomic.h>

#include "base/error.h"
#include "blas/blas.h"
#include "plan/routes.h"
#include "runtime/pool.h"

/* Where a space starts for the current tile, and what it adds to a view's stride. */
typedef struct {
    const float *start;
    size_t stride;
} ffnn_origin;

/* What one thread writes during a run. `origins` is a blob that also holds the slots, `routes`,
 * `converted` and `dense.scratch`. */
typedef struct {
    char gap[64];         /* from what another thread writes */
    ffnn_origin *origins; /* for each ffnn_space */
    float *converted;     /* a tile of double input, as floats */
    ffnn_dense_context dense;
    uint8_t *routes; /* for each layer, then one for a dense step that is not a layer */
    ffnn_blas_workspace blas;
    uint64_t run; /* the shared run that a worker's `routes` tell of */
} ffnn_scratch;

/* How a session computes one dense step. */
typedef struct {
    const ffnn_dense_choice *choices;
    /* The first choice again, if it goes row by row: a tiny network has no time to pick. */
    ffnn_row_kernel *run_row;
    size_t rows_one_by_one;
    size_t columns_a_thread; /* 0 if threads do not split it */
} ffnn_dense_dispatch;

typedef struct {
    enum { FFNN_ALONE, FFNN_BY_ROWS, FFNN_BY_COLUMNS } way;
    bool is_brief; /* too brief to wake a worker for */
} ffnn_sharing;

struct ffnn_session {
    ffnn_model *model;
    const ffnn_plan *plan;           /* the model's */
    _Atomic size_t other_references; /* its tables' */
    ffnn_dense_dispatch *dispatches; /* one for each dense step, in order */
    ffnn_dense_choice *choices;      /* those of all dispatches */
    size_t dispatch_count, choice_count;
    ffnn_pool *pool; /* a blob; NULL with one thread */
    size_t threads;
    size_t tile_rows;                  /* no tile is taller */
    size_t block_groups;               /* nor has a loop's block more groups */
    size_t row_cost, input_layer_cost; /* the second is part of the first */
    ffnn_distance shared_weights_are;  /* when each thread has some columns */
    size_t rows_one_by_one; /* the least of the dispatches', if the plan has only such layers */
    size_t rows_alone;      /* so many rows of a matrix are never shared; all, on one thread */
    size_t rows_by_columns; /* with fewer rows than this, threads share columns */
    /* Made when a row is first explained: the text, and a session that shows values on the way. */
    char *reason; /* a blob */
    ffnn_session *probe;
    /* What each run writes is a cache line away from what workers read. */
    char gap[64];
    atomic_bool is_busy;
    bool last_run_was_shared; /* by rows */
    uint64_t shared_runs;
    ffnn_scratch scratch[];
};

/* ffnn_session_create(), but `forced` is NULL or names a dense kernel to use wherever it can. */
ffnn_status ffnn_session_create_forcing(const ffnn_model *model,
                                        const ffnn_session_options *options, const char *forced,
                                        ffnn_session **session);

/* sharing.c. `task_cost` is what a run adds to the plan's cost of a row. `matrix` may be NULL. */
void ffnn_prepare_sharing(ffnn_session *session);
/* Whether threads that share columns share the groups of the loop that begins with that step. */
bool ffnn_threads_split_loop(const ffnn_session *session, const ffnn_step *first);
ffnn_sharing ffnn_choose_sharing(const ffnn_session *session, size_t rows, size_t task_cost,
                                 const ffnn_input *matrix);

/* Become the session's one caller, until ffnn_session_leave(). */
static inline ffnn_status ffnn_session_enter(ffnn_session *session)
{
    if (atomic_exchange_explicit(&session->is_busy, true, memory_order_acquire))
        return ffnn_fail(FFNN_ERR_BUSY, "the session is in use by another thread; give each "
                                        "thread a session of its own");
    return FFNN_OK;
}

static inline void ffnn_session_leave(ffnn_session *session)
{
    atomic_store_explicit(&session->is_busy, false, memory_order_release);
}

/* One tile's rows of the caller's matrices. */
typedef struct {
    ffnn_input input;
    float *output;
    size_t output_stride;
    size_t rows;
} ffnn_rows;

/* Take a tile through every step, on `thread`'s scratch. If they share by columns, the caller has
 * the workers help with large layers. */
void ffnn_run_tile(ffnn_session *session, size_t thread, const ffnn_rows *rows,
                   ffnn_sharing sharing);

/* Takes `rows` rows, from `first_row` on, to ffnn_run_tile(). */
typedef void ffnn_tile_task(void *context, ffnn_session *session, size_t thread, size_t first_row,
                            size_t rows, ffnn_sharing sharing);

/* Cut at least one row into tiles and share them out. The caller has entered the session and a
 * run's floating-point mode. `task_cost` is what the task adds to the plan's cost of a row. */
void ffnn_run_tiles(ffnn_session *session, size_t rows, ffnn_tile_task *task, void *context,
                    size_t task_cost);

#endif
