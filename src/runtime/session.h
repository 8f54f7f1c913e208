#ifndef FFNN_RUNTIME_SESSION_H
#define FFNN_RUNTIME_SESSION_H

#include <stdatomic.h>

#include "base/error.h"
#include "blas/blas.h"
#include "plan/plan.h"
#include "runtime/pool.h"

/* What one thread writes during a run. `values` is the blob that holds the other arrays too. */
typedef struct {
    float *values;    /* a tile's intermediate values */
    float *converted; /* a tile of double input, as floats */
    void *skipping;
    uint8_t *routes; /* for each layer, then one for a dense step that is not a layer */
    ffnn_blas_workspace blas;
} ffnn_scratch;

struct ffnn_session {
    ffnn_model *model;
    const ffnn_plan *plan;           /* the model's */
    _Atomic size_t other_references; /* its tables' */
    ffnn_route route;
    atomic_bool is_busy;
    ffnn_pool *pool; /* NULL with one thread */
    size_t threads;
    size_t threads_in_last_run; /* those that took tiles, and so noted routes */
    /* Made when a row is first explained: the text, and a session that shows values on the way. */
    char *reason;
    ffnn_session *probe;
    ffnn_scratch scratch[];
};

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

/* Weights, in floats, from which it pays to split a layer's columns between threads. */
#define FFNN_SHARED_WEIGHTS ((size_t)128 * 1024)

/* Take a tile through every step, on `thread`'s scratch. With `shares_columns`, the caller has the
 * workers help with large layers. */
void ffnn_run_tile(ffnn_session *session, size_t thread, const ffnn_rows *rows,
                   bool shares_columns);

/* Takes `rows` rows, from `first_row` on, to ffnn_run_tile(). */
typedef void ffnn_tile_task(void *context, ffnn_session *session, size_t thread, size_t first_row,
                            size_t rows, bool shares_columns);

/* Cut at least one row into tiles and share them out. The caller has entered the session and a
 * run's floating-point mode. `task_cost` is what the task adds to the plan's cost of a row. */
void ffnn_run_tiles(ffnn_session *session, size_t rows, ffnn_tile_task *task, void *context,
                    size_t task_cost);

#endif
