/* The forward pass: one tile of rows through the plan's steps. */
#include "runtime/tile.h"
#include "base/sizes.h"
#include "runtime/float_mode.h"

typedef struct {
    ffnn_session *session;
    ffnn_dense_kernel *kernel;
    const ffnn_dense *layer;
    size_t columns_an_item;
    ffnn_tile tile; /* a copy, so that a worker need not fetch one line to find the next */
} shared_layer;

/* Other threads wrote much of x. Asking for all of it at once spares a wait for each line. */
static void fetch_from_other_threads(const ffnn_tile *tile)
{
    enum { LINE = 64 / sizeof(float), MOST_FLOATS = 8192 };
    const ffnn_operand x = tile->in[0];
    for (size_t row = 0; row < tile->rows && tile->rows * x.width <= MOST_FLOATS; row++)
        for (size_t k = 0; k < x.width; k += LINE)
            __builtin_prefetch(x.data + row * x.stride + k);
}

/* Some whole strips are a layer of their own. */
static void run_columns(void *context, size_t thread, size_t item)
{
    const shared_layer *shared = context;
    const size_t first = item * shared->columns_an_item;
    ffnn_dense part = *shared->layer;
    ffnn_tile tile = ffnn_rows_of(&shared->tile, 0, shared->tile.rows);
    tile.out += first;
    tile.width = part.outputs = ffnn_min(shared->columns_an_item, part.outputs - first);
    part.room -= first;
    part.columns_before += first;
    part.weights_are = shared->session->shared_weights_are;
    part.packed[FFNN_IN_STRIPS] = (const float *)part.packed[FFNN_IN_STRIPS] + first * part.inputs;
    part.epilogue = ffnn_epilogue_from(&part.epilogue, first);
    fetch_from_other_threads(&tile);
    shared->kernel(&tile, &part, &shared->session->scratch[thread].dense);
}

static __attribute__((noinline)) void share_columns(shared_layer shared, bool is_brief)
{
    ffnn_pool_run(shared.session->pool, run_columns, &shared,
                  ffnn_divide_up(shared.layer->outputs, shared.columns_an_item), is_brief);
    if (shared.layer->epilogue.is_rowwise)
        ffnn_activate(&shared.tile, &shared.layer->epilogue);
}

static inline __attribute__((always_inline)) void
run_row_by_row(ffnn_row_kernel *kernel, const ffnn_dense *layer, ffnn_operand x, ffnn_tile *tile)
{
    const ffnn_epilogue *epilogue = &layer->epilogue;
    if (tile->rows == 1 && !epilogue->activation) {
        kernel(layer, x.data, tile->out, layer->room); /* without the loop's spills */
        return;
    }
    if (tile->rows == 1) {
        /* Whole vectors on the stack reach the activation sooner than a partial store would. */
        _Alignas(64) float product[2 * FFNN_STRIP_WIDTH];
        kernel(layer, x.data, product, FFNN_COUNT(product));
        tile->in[0] = (ffnn_operand){product, layer->outputs, layer->outputs};
        epilogue->activation(tile, &epilogue->parameters);
        return;
    }
    for (size_t row = 0; row < tile->rows; row++)
        kernel(layer, x.data + row * x.stride, tile->out + row * tile->out_stride, layer->room);
    ffnn_activate(tile, epilogue);
}

static void aim_at(ffnn_tile *tile, ffnn_operand out)
{
    tile->out = (float *)out.data;
    tile->out_stride = out.stride;
    tile->width = out.width;
}

__attribute__((noinline)) size_t ffnn_run_dense(ffnn_session *session, ffnn_scratch *scratch,
                                                const ffnn_step *step, const ffnn_dense *layer,
                                                const ffnn_menu *menu, ffnn_tile *tile,
                                                ffnn_sharing sharing)
{
    const ffnn_dense_choice *choice = ffnn_pick_dense_kernel(session->plan, menu->choices, tile);
    scratch->routes[step->layer] |= choice->route;
    for (const ffnn_step *more = step + 1; more <= step + choice->more_steps; more++) {
        scratch->routes[more->layer] |= choice->route;
        aim_at(tile, ffnn_locate(scratch->origins, &more->out));
    }
    if (choice->run_row)
        run_row_by_row(choice->run_row, layer, tile->in[0], tile);
    else if (sharing.way == FFNN_BY_COLUMNS && menu->columns_a_thread)
        share_columns((shared_layer){session, choice->run, layer, menu->columns_a_thread, *tile},
                      sharing.is_brief);
    else
        choice->run(tile, layer, &scratch->dense);
    return choice->more_steps;
}

static void preprocess(const ffnn_plan *plan, const ffnn_step *step, const ffnn_input *input,
                       const ffnn_tile *tile)
{
    const ffnn_input operand = {tile->in[0].data, tile->in[0].stride / 2, FFNN_FLOAT64, NULL};
    plan->kernels->preprocess(tile, step->operand_count ? &operand : input, &step->preprocessing);
}

void ffnn_run_tile(ffnn_session *session, size_t thread, const ffnn_rows *rows,
                   ffnn_sharing sharing)
{
    const ffnn_plan *plan = session->plan;
    ffnn_scratch *scratch = &session->scratch[thread];
    ffnn_origin *const origins = scratch->origins;
    origins[FFNN_IN_INPUT] = (ffnn_origin){rows->input.data, rows->input.stride};
    origins[FFNN_IN_OUTPUT] = (ffnn_origin){rows->output, rows->output_stride};
    ffnn_tile tile;
    tile.rows = rows->rows;
    /* Before a comparison or a rounding, a denormal is not as good as zero. */
    const ffnn_step *const end = plan->steps + plan->step_count;
    const ffnn_step *const first_flushing =
        plan->exact_steps ? plan->steps + plan->exact_steps : end;
    if (plan->exact_steps)
        ffnn_flush_denormals(false);
    if (rows->input.type != FFNN_FLOAT32 && plan->views_input) {
        origins[FFNN_IN_INPUT] = (ffnn_origin){scratch->converted, plan->input_width};
        tile.out = scratch->converted;
        tile.width = tile.out_stride = plan->input_width;
        plan->kernels->preprocess(&tile, &rows->input, &(ffnn_preprocessing){.type = FFNN_FLOAT32});
    }

    if (!plan->steps)
        __builtin_unreachable(); /* for the analyser */
    const ffnn_menu *menu = session->menus;
    for (const ffnn_step *step = plan->steps; step < end; step++) {
        if (step == first_flushing)
            ffnn_flush_denormals(true);
        if (__builtin_expect(step->loop_steps > 0, 0)) {
            menu = ffnn_run_loop(session, thread, step, menu, tile.rows, sharing);
            step += step->loop_steps - 1;
            continue;
        }
        aim_at(&tile, ffnn_locate(origins, &step->out));
        if (step->kind == FFNN_STEP_DENSE && tile.rows <= menu->rows_one_by_one) {
            scratch->routes[step->layer] |= FFNN_DENSE_DIRECT;
            run_row_by_row(menu++->run_row, &step->dense, ffnn_locate(origins, &step->in[0]),
                           &tile);
            continue;
        }
        tile.in[0] = ffnn_locate(origins, &step->in[0]);
        if (step->kind == FFNN_STEP_DENSE) {
            const size_t more =
                ffnn_run_dense(session, scratch, step, &step->dense, menu, &tile, sharing);
            step += more;
            menu += 1 + more;
            continue;
        }
        for (size_t i = 1; i < step->operand_count; i++)
            tile.in[i] = ffnn_locate(origins, &step->in[i]);
        if (step->kind == FFNN_STEP_KERNEL)
            step->kernel(&tile, &step->parameters);
        else
            preprocess(plan, step, &rows->input, &tile);
    }
    if (plan->exact_steps && first_flushing == end)
        ffnn_flush_denormals(true);
}
