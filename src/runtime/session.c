/* A session's lifetime. */
#include "runtime/session.h"

#include <stdlib.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "runtime/model.h"
#include "runtime/sized.h"

enum { MAX_THREADS = 1024 };

static ffnn_status create_scratch(const ffnn_session *session, ffnn_scratch *scratch)
{
    const ffnn_plan *plan = session->plan;
    const size_t line = 64;
    const size_t converted_floats = plan->views_input ? plan->tile_rows * plan->input_width : 0;
    const size_t routes_at = plan->tile_floats * sizeof(float);
    const size_t skipping_at = routes_at + ffnn_round_up(plan->layer_count + 1, line);
    const size_t converted_at = skipping_at + ffnn_round_up(plan->skipping_bytes, line);
    const size_t bytes = converted_at + ffnn_round_up(converted_floats * sizeof(float), line);
    char *block = ffnn_blob_zeroed(bytes, 1);
    if (!block)
        return ffnn_fail(FFNN_ERR_MEMORY, "out of memory for %zu bytes of scratch", bytes);
    scratch->values = (float *)block;
    scratch->routes = (uint8_t *)block + routes_at;
    scratch->skipping = block + skipping_at;
    scratch->converted = (float *)(block + converted_at);
    return ffnn_plan_may_use_sgemm(plan, session->route)
               ? ffnn_blas_workspace_create(&scratch->blas)
               : FFNN_OK;
}

static ffnn_status equip(ffnn_session *session)
{
    for (size_t i = 0; i < session->threads; i++)
        FFNN_TRY(create_scratch(session, &session->scratch[i]));
    if (session->threads == 1)
        return FFNN_OK;
    session->pool = ffnn_pool_create(session->threads);
    return session->pool ? FFNN_OK : ffnn_no_memory("workers");
}

static void destroy(ffnn_session *session)
{
    ffnn_session_free(session->probe);
    free(session->reason);
    ffnn_pool_free(session->pool);
    for (size_t i = 0; i < session->threads; i++) {
        ffnn_blob_release(session->scratch[i].values);
        ffnn_blas_workspace_destroy(&session->scratch[i].blas);
    }
    ffnn_model_free(session->model);
    free(session);
}

ffnn_status ffnn_session_create(const ffnn_model *model, const ffnn_session_options *options,
                                ffnn_session **session)
{
    ffnn_session_options whole;
    if (session)
        *session = NULL;
    if (!model || !session)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model or the pointer for the new session is NULL");
    FFNN_TRY(ffnn_read_options(options, &whole, sizeof whole));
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
    made->route = whole.route;
    made->threads = threads;
    const ffnn_status status = equip(made);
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
    for (size_t i = 0;
         session && layer < session->plan->layer_count && i < session->threads_in_last_run; i++)
        routes |= session->scratch[i].routes[layer];
    return routes;
}
