/* A session's lifetime. */
#include "runtime/session.h"

#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "runtime/model.h"
#include "runtime/sized.h"

enum { MAX_THREADS = 1024, SMALLEST_PAGE = 4096 };

/* What each thread must have for all the session's choices. */
typedef struct {
    size_t scratch_bytes;
    bool calls_blas, needs_blas_buffer;
    ffnn_route route;
} scratch_needs;

/* Counts the dispatches and their choices, and lists them if the session has room. */
static void list_choices(ffnn_session *session, ffnn_route route, const char *forced)
{
    const ffnn_plan *plan = session->plan;
    size_t dispatches = 0, count = 0;
    for (const ffnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != FFNN_STEP_DENSE)
            continue;
        ffnn_dense_choice listed[FFNN_MAX_DENSE_CHOICES];
        const size_t rows = step->groups.count > 1 ? session->block_groups : session->tile_rows;
        const size_t more =
            ffnn_list_dense_choices(plan, &step->dense, route, rows, forced, listed);
        if (session->choices)
            session->dispatches[dispatches] = (ffnn_dense_dispatch){
                .choices = memcpy(session->choices + count, listed, more * sizeof *listed),
                .run_row = listed->run_row,
                .rows_one_by_one = listed->run_row ? listed->most_rows : 0};
        dispatches++;
        count += more;
    }
    session->dispatch_count = dispatches;
    session->choice_count = count;
}

static ffnn_status create_dispatches(ffnn_session *session, ffnn_route route, const char *forced,
                                     scratch_needs *all)
{
    list_choices(session, route, forced);
    const size_t count = session->choice_count;
    if (!count)
        return FFNN_OK;
    session->dispatches = calloc(session->dispatch_count, sizeof *session->dispatches);
    session->choices = calloc(count, sizeof *session->choices);
    if (!session->dispatches || !session->choices)
        return ffnn_no_memory("a session");
    list_choices(session, route, forced);
    const ffnn_plan *plan = session->plan;
    if (session->dispatch_count == plan->step_count && !plan->exact_steps &&
        plan->most_groups <= 1) {
        session->rows_one_by_one = SIZE_MAX;
        for (size_t i = 0; i < session->dispatch_count; i++)
            session->rows_one_by_one =
                ffnn_min(session->rows_one_by_one, session->dispatches[i].rows_one_by_one);
    }
    for (const ffnn_dense_choice *c = session->choices; c < session->choices + count; c++) {
        all->scratch_bytes = ffnn_max(all->scratch_bytes, c->scratch_bytes);
        all->calls_blas |= c->route == FFNN_DENSE_SGEMM;
        all->needs_blas_buffer |= c->needs_blas_buffer;
    }
    return FFNN_OK;
}

/* Whole cache lines, and one to spare: a dense step may write a whole vector at a narrow row. */
static size_t slot_bytes(const ffnn_session *session, size_t slot)
{
    const bool is_local = slot >= session->plan->first_local_slot;
    const size_t floats =
        session->plan->slot_floats[slot] * (is_local ? session->block_groups : session->tile_rows);
    return (ffnn_padded(floats) + FFNN_MAX_LANES) * sizeof(float);
}

/* Narrow rows are packed, so their vectors are unaligned, and one that spans two pages adds 40% to
 * a few rows through a tiny network. A slot therefore never starts this close to a page's end. */
static size_t page_end_margin(const ffnn_session *session)
{
    enum { MARGIN_BYTES = 256 };
    return session->tile_rows > 1 ? MARGIN_BYTES : 0;
}

/* Prefetching, ours and the CPU's, runs many rows past the end of a tile. A thread that is writing
 * there goes up to a third slower, so each one's scratch ends in bytes that none uses. */
static size_t thread_margin(const ffnn_session *session, size_t busy_bytes)
{
    enum { MOST_BYTES = 128 * 1024 };
    return session->threads > 1 ? ffnn_min(busy_bytes, MOST_BYTES) : 0;
}

static ffnn_status create_scratch(const ffnn_session *session, scratch_needs all,
                                  ffnn_scratch *scratch)
{
    const ffnn_plan *plan = session->plan;
    const size_t line = 64;
    const size_t converted_floats = plan->views_input ? session->tile_rows * plan->input_width : 0;
    const size_t slots_at =
        ffnn_round_up((FFNN_IN_SCRATCH + plan->slot_count) * sizeof(ffnn_origin), line);
    size_t routes_at = slots_at;
    for (size_t i = 0; i < plan->slot_count; i++)
        routes_at += page_end_margin(session) + slot_bytes(session, i);
    /* Many runs touch little from here on, so it also parts the slots from other sessions'. */
    const size_t converted_at = routes_at + ffnn_round_up(plan->layer_count + 1, line);
    const size_t dense_at = converted_at + ffnn_round_up(converted_floats * sizeof(float), line);
    const size_t bytes =
        dense_at + ffnn_round_up(all.scratch_bytes, line) + thread_margin(session, converted_at);
    char *block = ffnn_blob_sparse(bytes, converted_at);
    scratch->origins = (ffnn_origin *)block;
    if (!block)
        return ffnn_fail(FFNN_ERR_MEMORY, "out of memory for %zu bytes of scratch", bytes);
    for (size_t i = 0, at = slots_at; i < plan->slot_count; at += slot_bytes(session, i++)) {
        const size_t to_page_end = -(uintptr_t)(block + at) % SMALLEST_PAGE;
        at += to_page_end <= page_end_margin(session) ? to_page_end : 0;
        scratch->origins[FFNN_IN_SCRATCH + i].start = (float *)(block + at);
    }
    scratch->routes = (uint8_t *)block + routes_at;
    scratch->dense =
        (ffnn_dense_context){block + dense_at, &scratch->blas, all.route == FFNN_ROUTE_REPRODUCIBLE,
                             all.route == FFNN_ROUTE_BLAS ? NULL : plan->kernels->dense.direct};
    scratch->converted = (float *)(block + converted_at);
    return all.calls_blas ? ffnn_blas_workspace_create(&scratch->blas, all.needs_blas_buffer)
                          : FFNN_OK;
}

static ffnn_status allocate_parts(ffnn_session *session, ffnn_route route, const char *forced)
{
    scratch_needs all = {.route = route};
    FFNN_TRY(create_dispatches(session, route, forced, &all));
    for (size_t i = 0; i < session->threads; i++)
        FFNN_TRY(create_scratch(session, all, &session->scratch[i]));
    session->rows_alone = SIZE_MAX;
    if (session->threads == 1)
        return FFNN_OK;
    ffnn_prepare_sharing(session);
    session->pool = ffnn_pool_create(session->threads);
    return session->pool ? FFNN_OK : ffnn_no_memory("workers");
}

static void destroy(ffnn_session *session)
{
    ffnn_session_free(session->probe);
    ffnn_blob_release(session->reason);
    free(session->dispatches);
    free(session->choices);
    ffnn_pool_free(session->pool);
    for (size_t i = 0; i < session->threads; i++) {
        ffnn_blob_release(session->scratch[i].origins);
        ffnn_blas_workspace_destroy(&session->scratch[i].blas);
    }
    ffnn_model_free(session->model);
    free(session);
}

ffnn_status ffnn_session_create(const ffnn_model *model, const ffnn_session_options *options,
                                ffnn_session **session)
{
    return ffnn_session_create_forcing(model, options, NULL, session);
}

ffnn_status ffnn_session_create_forcing(const ffnn_model *model,
                                        const ffnn_session_options *options, const char *forced,
                                        ffnn_session **session)
{
    ffnn_session_options whole;
    if (session)
        *session = NULL;
    if (!model || !session)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model or the pointer for the new session is NULL");
    FFNN_TRY(ffnn_read_options(options, &whole, sizeof whole, FFNN_ZEROED_SESSION_OPTIONS));
    if (whole.threads < FFNN_THREADS_ALL || whole.threads > MAX_THREADS)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "threads is %d; it must be 0 to %d, or -1 for all CPUs",
                         whole.threads, MAX_THREADS);
    if (whole.route > FFNN_ROUTE_REPRODUCIBLE)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "unknown route %u", whole.route);

    const size_t threads = whole.threads == FFNN_THREADS_ALL ? ffnn_allowed_cpus()
                                                             : ffnn_max((size_t)whole.threads, 1);
    ffnn_session *made = calloc(1, sizeof *made + threads * sizeof(ffnn_scratch));
    if (!made)
        return ffnn_no_memory("a session");
    made->model = ffnn_model_retain(model);
    made->plan = model->plan;
    made->threads = threads;
    made->tile_rows =
        ffnn_min(model->plan->tile_rows, whole.max_tile_rows ? whole.max_tile_rows : SIZE_MAX);
    made->block_groups =
        ffnn_min(made->plan->block_groups, made->tile_rows * made->plan->most_groups);
    const ffnn_status status = allocate_parts(made, (ffnn_route)whole.route, forced);
    if (status == FFNN_OK)
        *session = made;
    else
        destroy(made);
    return status;
}

void ffnn_session_free(ffnn_session *session)
{
    if (session && session->other_references-- == 0)
        destroy(session);
}

size_t ffnn_session_threads(const ffnn_session *session)
{
    if (!session)
        return 0;
    return session->pool ? ffnn_pool_threads(session->pool) : 1;
}

uint32_t ffnn_session_layer_routes(const ffnn_session *session, size_t layer)
{
    uint32_t routes = 0;
    for (size_t i = 0; session && layer < session->plan->layer_count && i < session->threads; i++)
        if (!i || (session->last_run_was_shared && session->scratch[i].run == session->shared_runs))
            routes |= session->scratch[i].routes[layer] |
                      (session->plan->layers_in_kernels && session->plan->layers_in_kernels[layer]
                           ? FFNN_DENSE_DIRECT
                           : 0);
    return routes;
}
