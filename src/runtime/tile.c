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

/* Asking at once for all that other threads wrote spares a wait for each line. */
static void fetch_from_other_threads(ffnn_operand x, size_t rows)
{
    enum { LINE = 64 / sizeof(float), MOST_FLOATS = 8192 };
    for (size_t row = 0; row < rows && rows * x.width <= MOST_FLOATS; row++)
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
    fetch_from_other_threads(tile.in[0], tile.rows);
    shared->kernel(&tile, &part, &shared->session->scratch[thread].dense);
}

static __attribute__((noinline)) void
share_columns(ffnn_session *session, ffnn_dense_kernel *kernel, const ffnn_dense *layer,
              const ffnn_dense_dispatch *dispatch, const ffnn_tile *tile, bool is_brief)
{
    const size_t share = dispatch->columns_a_thread;
    shared_layer shared = {session, kernel, layer, share, *tile};
    ffnn_pool_run(session->pool, run_columns, &shared, ffnn_divide_up(layer->outputs, share),
                  is_brief);
    fetch_from_other_threads(
        (ffnn_operand){tile->out + share, tile->out_stride, layer->outputs - share}, tile->rows);
    if (layer->epilogue.is_rowwise)
        ffnn_activate(tile, &layer->epilogue);
}

static void set_output(ffnn_tile *tile, ffnn_operand out)
{
    tile->out = (float *)out.data;
    tile->out_stride = out.stride;
    tile->width = out.width;
}

static inline __attribute__((always_inline)) void run_row_by_row(ffnn_row_kernel *kernel,
                                                                 const ffnn_dense *layer,
                                                                 size_t rows, ffnn_operand x,
                                                                 ffnn_operand to)
{
    const ffnn_epilogue *epilogue = &layer->epilogue;
    float *out = (float *)to.data;
    if (!epilogue->activation) { /* apart, for fewer spills */
        for (; rows > 1; rows--, x.data += x.stride, out += to.stride)
            kernel(layer, x.data, out, layer->room);
        kernel(layer, x.data, out, layer->room);
        return;
    }
    /* Whole vectors on the stack reach the activation sooner than a partial store would. */
    _Alignas(64) float product[2 * FFNN_STRIP_WIDTH];
    if (rows == 1)
        kernel(layer, x.data, product, FFNN_COUNT(product));
    for (size_t row = 0; rows > 1 && row < rows; row++)
        kernel(layer, x.data + row * x.stride, out + row * to.stride, layer->room);
    ffnn_tile tile;
    tile.rows = rows;
    tile.in[0] = rows == 1 ? (ffnn_operand){product, to.width, to.width} : to;
    set_output(&tile, to);
    epilogue->activation(&tile, &epilogue->parameters);
}

__attribute__((noinline)) void ffnn_run_rows_of(ffnn_row_kernel *kernel, const ffnn_dense *layer,
                                                const ffnn_tile *tile)
{
    run_row_by_row(kernel, layer, tile->rows, tile->in[0],
                   (ffnn_operand){tile->out, tile->out_stride, tile->width});
}

/* Returns how many more steps it has computed. */
static size_t run_dense(ffnn_session *session, ffnn_scratch *scratch, const ffnn_step *step,
                        const ffnn_dense_dispatch *dispatch, ffnn_tile *tile, ffnn_sharing sharing)
{
    const ffnn_dense *layer = &step->dense;
    const ffnn_dense_choice *choice =
        ffnn_pick_dense_kernel(session->plan, dispatch->choices, tile);
    scratch->routes[step->layer] |= choice->route;
    for (size_t i = 1; __builtin_expect(i <= choice->more_steps, 0); i++) {
        scratch->routes[step[i].layer] |= choice->route;
        set_output(tile, ffnn_locate(scratch->origins, &step[i].out));
    }
    if (choice->run_row)
        ffnn_run_rows_of(choice->run_row, layer, tile);
    else if (sharing.way == FFNN_BY_COLUMNS && dispatch->columns_a_thread)
        share_columns(session, choice->run, layer, dispatch, tile, sharing.is_brief);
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

static inline __attribute__((always_inline)) void
run_small_layer(ffnn_scratch *scratch, const ffnn_step *step, const ffnn_dense_dispatch *dispatch,
                size_t rows)
{
    scratch->routes[step->layer] |= FFNN_DENSE_DIRECT;
    run_row_by_row(dispatch->run_row, &step->dense, rows,
                   ffnn_locate(scratch->origins, &step->in[0]),
                   ffnn_locate(scratch->origins, &step->out));
}

static __attribute__((noinline)) void run_steps(ffnn_session *session, size_t thread,
                                                const ffnn_rows *rows, ffnn_sharing sharing)
{
    const ffnn_plan *plan = session->plan;
    ffnn_scratch *scratch = &session->scratch[thread];
    ffnn_origin *const origins = scratch->origins;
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
    const ffnn_dense_dispatch *dispatch = session->dispatches;
    for (const ffnn_step *step = plan->steps; step < end; step++) {
        if (step == first_flushing)
            ffnn_flush_denormals(true);
        if (__builtin_expect(step->loop_steps > 0, 0)) {
            dispatch = ffnn_run_loop(session, thread, step, dispatch, rows, sharing);
            step += step->loop_steps - 1;
            continue;
        }
        if (step->kind == FFNN_STEP_DENSE && tile.rows <= dispatch->rows_one_by_one) {
            run_small_layer(scratch, step, dispatch++, tile.rows);
            continue;
        }
        set_output(&tile, ffnn_locate(origins, &step->out));
        tile.in[0] = ffnn_locate(origins, &step->in[0]);
        if (step->kind == FFNN_STEP_DENSE) {
            const size_t more = run_dense(session, scratch, step, dispatch, &tile, sharing);
            step += more;
            dispatch += 1 + more;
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

void ffnn_run_tile(ffnn_session *session, size_t thread, const ffnn_rows *rows,
                   ffnn_sharing sharing)
{
    ffnn_scratch *scratch = &session->scratch[thread];
    scratch->origins[FFNN_IN_INPUT] = (ffnn_origin){rows->input.data, rows->input.stride};
    scratch->origins[FFNN_IN_OUTPUT] = (ffnn_origin){rows->output, rows->output_stride};
    const size_t count = rows->rows;
    if (count > session->rows_one_by_one || rows->input.type != FFNN_FLOAT32) {
        run_steps(session, thread, rows, sharing);
        return;
    }
    const ffnn_dense_dispatch *dispatch = session->dispatches;
    for (const ffnn_step *step = session->plan->steps, *end = step + session->dispatch_count;
         step < end; step++)
        run_small_layer(scratch, step, dispatch++, count);
}
