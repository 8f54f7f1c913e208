/* How a session's threads share a run: by rows, by the columns of large layers, or not at all. */
#include "runtime/session.h"

/* In the plan's units of cost, of which a core does several thousand a microsecond. */
#define WORTH_SHARING ((size_t)12000)  /* taken off the caller, by workers that are awake */
#define WORTH_WAKING ((size_t)1200000) /* in all */
#define WORTH_WAKING_FOR_COLUMNS ((size_t)150000)

/* In weights: a layer that repays handing its columns out, and a model that does. */
#define SPLIT_LAYER ((size_t)64 * 1024)
#define SPLIT_MODEL ((size_t)128 * 1024)

/* The columns for each thread, or 0 if the layer is too small or would split too unevenly. */
static size_t columns_a_thread(const ffnn_dense *layer, size_t threads)
{
    const size_t share = ffnn_round_up(ffnn_divide_up(layer->outputs, threads), FFNN_STRIP_WIDTH);
    return layer->packed[FFNN_IN_STRIPS] && layer->inputs * layer->outputs >= SPLIT_LAYER &&
                   3 * share <= 2 * layer->outputs
               ? share
               : 0;
}

/* With few rows, the time goes to fetching large weights, so threads split those. If that is
 * uneven, rows do better as soon as there are a few for each thread. */
void ffnn_prepare_sharing(ffnn_session *session)
{
    const ffnn_plan *plan = session->plan;
    ffnn_menu *menu = session->menus;
    const size_t wide = 4 * plan->kernels->dense.panel_width;
    size_t all = 0, split = 0, in_wide_layers = 0;
    for (const ffnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->kind != FFNN_STEP_DENSE)
            continue;
        const size_t weights = step->dense.inputs * step->dense.outputs;
        const size_t share = menu++->columns_a_thread =
            columns_a_thread(&step->dense, session->threads);
        all += weights;
        split += share ? weights : 0;
        in_wide_layers += share && step->dense.outputs >= wide ? weights : 0;
    }
    if (split >= SPLIT_MODEL / 2 && all >= SPLIT_MODEL)
        session->rows_by_columns = (4 * in_wide_layers >= 3 * all ? 32 : 2) * session->threads;
    session->rows_alone = session->rows_by_columns ? 0 : WORTH_SHARING / (plan->cost + 1);
}

ffnn_sharing ffnn_choose_sharing(const ffnn_session *session, size_t rows, size_t task_cost)
{
    const size_t a_row = session->plan->cost + task_cost;
    size_t cost = 0;
    if (!ffnn_multiply_fits(rows, a_row, &cost))
        cost = SIZE_MAX;
    if (rows < session->rows_by_columns)
        return (ffnn_sharing){FFNN_BY_COLUMNS, cost < WORTH_WAKING_FOR_COLUMNS};
    /* The caller is left with the largest share: two rows of three. */
    const bool pays = cost >= WORTH_SHARING &&
                      (cost == SIZE_MAX ||
                       cost - ffnn_divide_up(rows, session->threads) * a_row >= WORTH_SHARING);
    return (ffnn_sharing){pays ? FFNN_BY_ROWS : FFNN_ALONE, cost < WORTH_WAKING};
}
