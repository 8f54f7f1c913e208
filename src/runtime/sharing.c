/* How a session's threads share a run: by rows, by the columns of large layers, or not at all. */
#include <unistd.h>

#include "runtime/session.h"

/* In the plan's units of cost, of which a core does several thousand a microsecond. */
#define WORTH_SHARING ((size_t)7500)   /* taken off the caller, by workers that are awake */
#define WORTH_WAKING ((size_t)1200000) /* in all */
#define WORTH_WAKING_FOR_COLUMNS ((size_t)150000)

/* In words of weights: a layer that repays handing its columns out, and a model that does. */
#define SPLIT_LAYER ((size_t)64 * 1024)
#define SPLIT_MODEL ((size_t)128 * 1024)

/* What the second-level cache delivers while a core adds one vector of terms. */
enum { FLOATS_FETCHED_A_TERM = 8 };

/* The share of a layer's cost that zeros save: after a ReLU, and on an input with fewer non-zeros
 * than SPARSE_PERCENT. */
enum { SAVED_PERCENT_AFTER_RELU = 40, SAVED_PERCENT_IF_SPARSE = 87, SPARSE_PERCENT = 10 };

/* From so many rows a thread on, sharing rows beats sharing the columns of wide layers in memory,
 * of wide layers in cache, or of others. Each thread then reads all weights, but no other's sums.
 */
enum { ROWS_OVER_COLUMNS_IN_MEMORY = 32, ROWS_OVER_WIDE_COLUMNS = 12, ROWS_OVER_COLUMNS = 2 };

static size_t words_of(const ffnn_plan *plan, const ffnn_dense *layer)
{
    return layer->inputs * layer->outputs / ffnn_weights_a_word(plan, layer);
}

/* The columns for each thread, or 0 if the layer is too small or would split too unevenly. */
static size_t columns_a_thread(const ffnn_plan *plan, const ffnn_dense *layer, size_t threads,
                               ffnn_distance weights_are)
{
    /* Weights that one core's cache holds are quick enough there, and passing a sum from core to
     * core takes as long as fetching so many of them. */
    enum { WORDS_A_SUM = 32 };
    const size_t least =
        weights_are == FFNN_NEAR ? 2 * SPLIT_LAYER + WORDS_A_SUM * layer->outputs : SPLIT_LAYER;
    const size_t share = ffnn_round_up(ffnn_divide_up(layer->outputs, threads), FFNN_STRIP_WIDTH);
    return layer->packed[FFNN_IN_STRIPS] && words_of(plan, layer) >= least &&
                   3 * share <= 2 * layer->outputs
               ? share
               : 0;
}

/* The plan's cost counts the zeros that are skipped. About half of what ReLU gives is zero; the
 * input's zeros are counted in each run. */
static void discount_zeros(ffnn_session *session)
{
    const ffnn_plan *plan = session->plan;
    session->row_cost = plan->cost;
    for (const ffnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != FFNN_STEP_DENSE || step->dense.inputs < FFNN_LEAST_SKIPPING_INPUTS)
            continue;
        const size_t cost = words_of(plan, &step->dense) / plan->kernels->lanes;
        if (step == plan->steps && step->in[0].space == FFNN_IN_INPUT)
            session->input_layer_cost = cost;
        else if (step->dense.expects_zeros)
            session->row_cost -= cost * SAVED_PERCENT_AFTER_RELU / 100;
    }
}

bool ffnn_threads_split_loop(const ffnn_session *session, const ffnn_step *first)
{
    /* Workers flush denormals, which exact steps must keep. */
    return first->groups.cost >= 3 * WORTH_SHARING && !first->groups.is_sequential &&
           first >= session->plan->steps + session->plan->exact_steps;
}

/* With few rows, the time goes to fetching large weights, so threads split those. If that is
 * uneven, rows do better as soon as there are a few for each thread. Returns the number of
 * rows from which they do, or 0 if no split pays. */
static size_t split_layers(ffnn_session *session, ffnn_distance weights_are)
{
    const ffnn_plan *plan = session->plan;
    ffnn_dense_dispatch *dispatch = session->dispatches;
    const size_t wide = 4 * plan->kernels->dense.panel_width;
    size_t all = 0, split = 0, in_wide_layers = 0;
    for (const ffnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != FFNN_STEP_DENSE)
            continue;
        const size_t weights = step->groups.count * words_of(plan, &step->dense);
        const size_t share = dispatch++->columns_a_thread =
            step->groups.count > 1
                ? 0
                : columns_a_thread(plan, &step->dense, session->threads, weights_are);
        all += weights;
        split += share ? weights : 0;
        in_wide_layers += share && step->dense.outputs >= wide ? weights : 0;
    }
    const size_t rows_a_thread = 4 * in_wide_layers < 3 * all    ? ROWS_OVER_COLUMNS
                                 : weights_are == FFNN_IN_MEMORY ? ROWS_OVER_COLUMNS_IN_MEMORY
                                                                 : ROWS_OVER_WIDE_COLUMNS;
    return split >= SPLIT_MODEL / 2 && all >= SPLIT_MODEL ? rows_a_thread * session->threads : 0;
}

/* The plan counts on a second-level cache of 1 MiB, but many cores have less. */
static bool outgrows_small_cache(const ffnn_plan *plan)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
    const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
    const long bytes = 0;
#endif
    return plan->weights_are == FFNN_NEAR && bytes > 0 &&
           plan->weight_floats > (size_t)bytes / sizeof(float);
}

void ffnn_prepare_sharing(ffnn_session *session)
{
    const ffnn_plan *plan = session->plan;
    session->rows_by_columns = split_layers(session, plan->weights_are);
    for (const ffnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (!session->rows_by_columns && ffnn_threads_split_loop(session, step))
            session->rows_by_columns = ROWS_OVER_COLUMNS * session->threads;
    /* A lone row then gains from a second core's cache. Two rows do better with a core each. */
    if (!session->rows_by_columns && outgrows_small_cache(plan) && split_layers(session, FFNN_FAR))
        session->rows_by_columns = 2;
    /* All cores share the last-level cache. */
    session->shared_weights_are = plan->weights_are == FFNN_IN_MEMORY
                                      ? FFNN_IN_MEMORY
                                      : ffnn_distance_of(plan->weight_floats / session->threads);
    discount_zeros(session);
    session->rows_alone =
        session->rows_by_columns ? 0 : ffnn_max(WORTH_SHARING / (session->row_cost + 1), 1);
}

static size_t cost_of_a_row(const ffnn_session *session, size_t rows, const ffnn_input *matrix)
{
    const ffnn_plan *plan = session->plan;
    if (!session->input_layer_cost || !matrix || matrix->type != FFNN_FLOAT32 ||
        rows > 16 * WORTH_SHARING / session->row_cost)
        return session->row_cost;
    /* A few stretches of the first row: a fuller count would cost a sparse run 7%. */
    enum { STRETCHES = 4, STRETCH_WIDTH = 64 };
    const ffnn_view *view = &plan->steps->in[0];
    const size_t apart = view->width / STRETCHES;
    const ffnn_operand x = {(const float *)matrix->data + view->offset, apart,
                            ffnn_min(apart, STRETCH_WIDTH)};
    return plan->kernels->dense.is_sparse(&x, STRETCHES, SPARSE_PERCENT)
               ? session->row_cost - session->input_layer_cost * SAVED_PERCENT_IF_SPARSE / 100
               : session->row_cost;
}

ffnn_sharing ffnn_choose_sharing(const ffnn_session *session, size_t rows, size_t task_cost,
                                 const ffnn_input *matrix)
{
    const size_t in_model = cost_of_a_row(session, rows, matrix), a_row = in_model + task_cost;
    /* A sparse row meets few of the first layer's weights, which may leave too little to split. */
    const bool shares_columns =
        rows < session->rows_by_columns &&
        (in_model == session->row_cost || in_model >= SPLIT_MODEL / session->plan->kernels->lanes);
    size_t cost = 0;
    if (!ffnn_multiply_fits(rows, a_row, &cost))
        cost = SIZE_MAX;
    if (shares_columns)
        return (ffnn_sharing){FFNN_BY_COLUMNS, cost < WORTH_WAKING_FOR_COLUMNS};
    /* The caller is left with the largest share, such as two rows of three. With wide vectors, one
     * row takes nearly as long as two, since fetching the weights sets its pace. */
    const size_t least = session->plan->kernels->lanes / FLOATS_FETCHED_A_TERM;
    const size_t left = ffnn_max(ffnn_divide_up(rows, session->threads), least);
    const bool pays =
        cost >= WORTH_SHARING && (cost == SIZE_MAX || cost >= WORTH_SHARING + left * a_row);
    return (ffnn_sharing){pays ? FFNN_BY_ROWS : FFNN_ALONE, cost < WORTH_WAKING};
}
