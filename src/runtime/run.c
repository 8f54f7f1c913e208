/* A run: check the arguments, cut the rows into tiles, and share the tiles out. */
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "runtime/float_mode.h"
#include "runtime/session.h"

#define MAX_ITEMS ((size_t)1 << 20)

typedef struct {
    ffnn_session *session;
    ffnn_tile_task *task;
    void *context;
    ffnn_sharing sharing;
    uint64_t run;
    size_t rows, tile_rows, tiles_an_item;
} job;

static void run_tiles(const job *j, size_t thread, size_t first, size_t count)
{
    for (size_t row = first * j->tile_rows; count-- && row < j->rows; row += j->tile_rows)
        j->task(j->context, j->session, thread, row, ffnn_min(j->tile_rows, j->rows - row),
                j->sharing);
}

static void clear_routes(ffnn_session *session, size_t thread)
{
    uint8_t *routes = session->scratch[thread].routes;
    for (size_t layer = 0; layer < session->plan->layer_count; layer += sizeof(uint64_t))
        memset(routes + layer, 0, sizeof(uint64_t)); /* a fixed size spares a call */
}

static void run_item(void *context, size_t thread, size_t item)
{
    const job *j = context;
    __builtin_prefetch(j->context);
    if (thread && j->session->scratch[thread].run != j->run) {
        j->session->scratch[thread].run = j->run;
        clear_routes(j->session, thread);
    }
    run_tiles(j, thread, item * j->tiles_an_item, j->tiles_an_item);
}

/* Tiles of even height, the same number for each thread. */
static size_t even_tile_rows(size_t tallest, size_t rows, size_t threads)
{
    if (!tallest || !threads)
        __builtin_unreachable(); /* for the analyser */
    const size_t tiles = ffnn_round_up(ffnn_divide_up(rows, tallest), threads);
    const size_t even = ffnn_divide_up(rows, tiles);
    /* Row-wise kernels work on whole vectors of rows. */
    return even < 64 ? even : ffnn_min(ffnn_round_up(even, FFNN_MAX_LANES), tallest);
}

static __attribute__((noinline)) void cut_into_tiles(ffnn_session *session, size_t rows,
                                                     ffnn_tile_task *task, void *context,
                                                     ffnn_sharing sharing)
{
    const bool shares_rows = sharing.way == FFNN_BY_ROWS;
    const size_t height =
        even_tile_rows(session->tile_rows, rows, shares_rows ? session->threads : 1);
    const size_t tiles = ffnn_divide_up(rows, height);
    session->last_run_was_shared = shares_rows;
    session->shared_runs += shares_rows;
    _Alignas(64) job j = {session,
                          task,
                          context,
                          sharing,
                          session->shared_runs,
                          rows,
                          height,
                          ffnn_divide_up(tiles, MAX_ITEMS)};
    if (shares_rows)
        ffnn_pool_run(session->pool, run_item, &j, ffnn_divide_up(tiles, j.tiles_an_item),
                      sharing.is_brief);
    else
        run_tiles(&j, 0, 0, tiles);
}

/* Inlined, so that a lone tile of a matrix goes straight to its steps. */
static inline __attribute__((always_inline)) void schedule_tiles(ffnn_session *session, size_t rows,
                                                                 ffnn_tile_task *task,
                                                                 void *context, size_t task_cost,
                                                                 const ffnn_input *matrix)
{
    const bool is_alone = (rows <= session->rows_alone && !task_cost) || session->threads == 1;
    const ffnn_sharing sharing = is_alone ? (ffnn_sharing){FFNN_ALONE, true}
                                          : ffnn_choose_sharing(session, rows, task_cost, matrix);
    session->last_run_was_shared = false;
    clear_routes(session, 0);
    if (sharing.way != FFNN_BY_ROWS && rows <= session->tile_rows)
        task(context, session, 0, 0, rows, sharing);
    else
        cut_into_tiles(session, rows, task, context, sharing);
}

void ffnn_run_tiles(ffnn_session *session, size_t rows, ffnn_tile_task *task, void *context,
                    size_t task_cost)
{
    schedule_tiles(session, rows, task, context, task_cost, NULL);
}

/* ---- Matrices ---- */

static inline void run_matrix_tile(void *context, ffnn_session *session, size_t thread,
                                   size_t first_row, size_t rows, ffnn_sharing sharing)
{
    const ffnn_rows *all = context;
    if (rows == all->rows) {
        ffnn_run_tile(session, thread, all, sharing);
        return;
    }
    const size_t element = ffnn_element_size(all->input.type);
    ffnn_rows tile = *all;
    tile.input.data = (const char *)tile.input.data + first_row * tile.input.stride * element;
    tile.output += first_row * tile.output_stride;
    tile.rows = rows;
    ffnn_run_tile(session, thread, &tile, sharing);
}

typedef struct {
    uintptr_t start;
    size_t row_bytes, stride_bytes, bytes;
} extent;

static bool measure(const void *data, size_t rows, size_t stride, size_t width, size_t element,
                    extent *e)
{
    *e = (extent){(uintptr_t)data, width * element, 0, 0};
    if (!ffnn_multiply_fits(stride, element, &e->stride_bytes) ||
        !ffnn_multiply_fits(rows - 1, e->stride_bytes, &e->bytes) ||
        e->bytes > PTRDIFF_MAX - e->row_bytes)
        return false;
    e->bytes += e->row_bytes;
    return true;
}

static bool overlap(extent a, extent b)
{
    if (a.start >= b.start + b.bytes || b.start >= a.start + a.bytes)
        return false;
    if (a.stride_bytes != b.stride_bytes)
        return true;
    /* Different columns of one table. */
    const size_t gap = (a.start < b.start ? b.start - a.start : a.start - b.start) % a.stride_bytes;
    const extent first = a.start < b.start ? a : b, second = a.start < b.start ? b : a;
    return gap < first.row_bytes || gap + second.row_bytes > a.stride_bytes;
}

/* The messages here are plain text, so that even a failing run allocates nothing. */
static inline __attribute__((always_inline)) ffnn_status check(const ffnn_plan *plan,
                                                               const ffnn_rows *all)
{
    extent in, out;
    if (!all->input.data || !all->output)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "input or output is NULL");
    if (all->input.stride < plan->input_width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the input stride is less than the input width");
    if (all->output_stride < plan->output_width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the output stride is less than the output width");
    if (!measure(all->input.data, all->rows, all->input.stride, plan->input_width,
                 ffnn_element_size(all->input.type), &in) ||
        !measure(all->output, all->rows, all->output_stride, plan->output_width, sizeof(float),
                 &out))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "rows times stride overflows the address space");
    if (overlap(in, out))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the output overlaps the input");
    return FFNN_OK;
}

static inline __attribute__((always_inline)) ffnn_status run(ffnn_session *session, ffnn_rows *all)
{
    if (!session)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "session is NULL");
    if (!all->rows)
        return FFNN_OK;
    const ffnn_plan *plan = session->plan;
    all->input.stride = all->input.stride ? all->input.stride : plan->input_width;
    all->output_stride = all->output_stride ? all->output_stride : plan->output_width;
    FFNN_TRY(check(plan, all));
    FFNN_TRY(ffnn_session_enter(session));

    ffnn_float_mode callers;
    ffnn_enter_float_mode(&callers);
    schedule_tiles(session, all->rows, run_matrix_tile, all, 0, &all->input);
    ffnn_leave_float_mode(&callers);
    ffnn_session_leave(session);
    return FFNN_OK;
}

ffnn_status ffnn_run(ffnn_session *session, const float *input, size_t rows, float *output)
{
    return run(session, &(ffnn_rows){{input, 0, FFNN_FLOAT32, NULL}, output, 0, rows});
}

ffnn_status ffnn_run_strided(ffnn_session *session, const float *input, size_t input_stride,
                             size_t rows, float *output, size_t output_stride)
{
    return run(
        session,
        &(ffnn_rows){{input, input_stride, FFNN_FLOAT32, NULL}, output, output_stride, rows});
}

ffnn_status ffnn_run_double(ffnn_session *session, const double *input, size_t input_stride,
                            size_t rows, float *output, size_t output_stride)
{
    return run(
        session,
        &(ffnn_rows){{input, input_stride, FFNN_FLOAT64, NULL}, output, output_stride, rows});
}

ffnn_status ffnn_run_int64(ffnn_session *session, const int64_t *input, size_t input_stride,
                           size_t rows, float *output, size_t output_stride)
{
    return run(session,
               &(ffnn_rows){{input, input_stride, FFNN_INT64, NULL}, output, output_stride, rows});
}
