/* The forward pass: one tile of rows through the plan's steps. */
#include "base/sizes.h"
#include "runtime/float_mode.h"
#include "runtime/session.h"

/* Where the views of one tile start. */
typedef struct {
    float *start[FFNN_SPACE_COUNT];
    size_t stride[FFNN_SPACE_COUNT];
} spaces;

static ffnn_operand locate(const spaces *s, const ffnn_view *view)
{
    const float *start = view->constant ? view->constant : s->start[view->space];
    return (ffnn_operand){start + view->offset, view->stride + s->stride[view->space], view->width};
}

typedef struct {
    ffnn_session *session;
    ffnn_dense_kernel *kernel;
    ffnn_dense_job job;
    size_t columns_an_item;
} shared_layer;

static void run_columns(void *context, size_t thread, size_t item)
{
    const shared_layer *shared = context;
    ffnn_dense_job job = shared->job;
    job.first_column = item * shared->columns_an_item;
    job.end_column = ffnn_min(job.first_column + shared->columns_an_item, job.layer->outputs);
    job.scratch = shared->session->scratch[thread].skipping;
    shared->kernel(&job);
}

/* False, having done nothing, if the layer is too small or its panels would split too unevenly. */
static bool share_columns(ffnn_session *session, ffnn_dense_kernel *kernel,
                          const ffnn_dense_job *job)
{
    enum { BRIEF_WEIGHTS = 2 << 20 };
    const size_t panel = session->plan->kernels->panel_width, outputs = job->layer->outputs;
    const size_t share = ffnn_round_up(ffnn_divide_up(outputs, session->threads), panel);
    if (job->layer->inputs * outputs < FFNN_SHARED_WEIGHTS / 2 || 3 * share > 2 * outputs)
        return false;
    shared_layer shared = {session, kernel, *job, share};
    ffnn_pool_run(session->pool, run_columns, &shared, ffnn_divide_up(outputs, share),
                  job->rows * session->plan->weight_floats < BRIEF_WEIGHTS);
    return true;
}

static void finish_in_place(const ffnn_step *step, ffnn_tile *tile,
                            const ffnn_parameters *parameters)
{
    tile->in[0] = (ffnn_operand){tile->out, tile->out_stride, tile->width};
    step->kernel(tile, parameters);
}

static __attribute__((noinline)) void run_dense(ffnn_session *session, ffnn_scratch *scratch,
                                                const ffnn_step *step, ffnn_tile *tile,
                                                bool shares_columns)
{
    const ffnn_kernels *kernels = session->plan->kernels;
    const ffnn_dense_step *dense = &step->dense;
    const ffnn_operand *x = &tile->in[0];
    const ffnn_dense_route route =
        ffnn_choose_route(session->plan, dense, session->route, x, tile->rows);
    scratch->routes[dense->layer] |= (uint8_t)route;

    if (route == FFNN_DENSE_SGEMM) {
        ffnn_blas_multiply(&scratch->blas, x->data, x->stride, tile->rows, dense->weights, x->width,
                           tile->width, dense->layout, tile->out, tile->out_stride);
        finish_in_place(step, tile, &step->parameters);
        return;
    }

    const ffnn_dense_job job = {.layer = &dense->packed,
                                .rows = tile->rows,
                                .x = x->data,
                                .x_stride = x->stride,
                                .out = tile->out,
                                .out_stride = tile->out_stride,
                                .end_column = tile->width,
                                .in_order = session->route == FFNN_ROUTE_REPRODUCIBLE,
                                .weights_are = session->plan->weights_are,
                                .scratch = scratch->skipping};
    if (route == FFNN_DENSE_DIRECT && !job.in_order && job.rows >= dense->across_rows) {
        kernels->across_rows(&job, dense->has_softmax);
        if (step->activates_later && !dense->has_softmax)
            finish_in_place(step, tile, &step->activation);
        return;
    }
    ffnn_dense_kernel *kernel = route == FFNN_DENSE_ZERO_SKIPPING ? kernels->zero_skipping
                                : dense->is_dot                   ? kernels->dot
                                                                  : kernels->direct;
    if (!shares_columns || !share_columns(session, kernel, &job))
        kernel(&job);
    if (step->activates_later)
        finish_in_place(step, tile, &step->activation);
}

static __attribute__((noinline)) void run_dense_in_double(const ffnn_session *session,
                                                          ffnn_scratch *scratch,
                                                          const ffnn_step *step,
                                                          const ffnn_tile *tile)
{
    const ffnn_operand *x = &tile->in[0];
    const bool uses_blas =
        session->route == FFNN_ROUTE_BLAS ||
        (session->route == FFNN_ROUTE_AUTOMATIC && tile->rows >= step->dense.sgemm_rows);
    scratch->routes[step->dense.layer] |= uses_blas ? FFNN_DENSE_SGEMM : FFNN_DENSE_DIRECT;
    if (uses_blas)
        ffnn_blas_multiply_double(&scratch->blas, (const double *)x->data, x->stride / 2,
                                  tile->rows, step->parameters.table, x->width, tile->width,
                                  FFNN_INPUTS_BY_OUTPUTS, (double *)tile->out,
                                  tile->out_stride / 2);
    else
        step->kernel(tile, &step->parameters);
}

static void preprocess(const ffnn_plan *plan, const ffnn_step *step, const ffnn_input *input,
                       const ffnn_tile *tile)
{
    const ffnn_input operand = {tile->in[0].data, tile->in[0].stride / 2, FFNN_FLOAT64, NULL};
    plan->kernels->preprocess(tile, step->operand_count ? &operand : input, &step->preprocessing);
}

/* A small layer takes a few rows one by one. */
static void run_lone_rows(const ffnn_step *step, ffnn_operand x, ffnn_tile *tile)
{
    const ffnn_dense *layer = &step->dense.packed;
    if (tile->rows == 1 && step->activates_later) {
        /* Whole vectors on the stack reach the activation sooner than a partial store would. */
        _Alignas(64) float product[FFNN_MAX_PANEL_WIDTH];
        step->dense.lone_row(layer, x.data, product, FFNN_MAX_PANEL_WIDTH);
        tile->in[0] = (ffnn_operand){product, layer->outputs, layer->outputs};
        step->kernel(tile, &step->activation);
        return;
    }
    for (size_t row = 0; row < tile->rows; row++)
        step->dense.lone_row(layer, x.data + row * x.stride, tile->out + row * tile->out_stride,
                             layer->room);
    if (step->activates_later)
        finish_in_place(step, tile, &step->activation);
}

void ffnn_run_tile(ffnn_session *session, size_t thread, const ffnn_rows *rows, bool shares_columns)
{
    const ffnn_plan *plan = session->plan;
    ffnn_scratch *scratch = &session->scratch[thread];
    spaces s = {
        .start = {[FFNN_IN_SCRATCH] = scratch->values,
                  [FFNN_IN_INPUT] = (float *)rows->input.data,
                  [FFNN_IN_OUTPUT] = rows->output},
        .stride = {[FFNN_IN_INPUT] = rows->input.stride, [FFNN_IN_OUTPUT] = rows->output_stride}};
    ffnn_tile tile;
    tile.rows = rows->rows;
    /* Before a comparison or a rounding, a denormal is not as good as zero. */
    const ffnn_step *first_flushing = plan->exact_steps ? plan->steps + plan->exact_steps : NULL;
    if (first_flushing)
        ffnn_flush_denormals(false);
    if (rows->input.type != FFNN_FLOAT32 && plan->views_input) {
        tile.out = s.start[FFNN_IN_INPUT] = scratch->converted;
        tile.width = tile.out_stride = s.stride[FFNN_IN_INPUT] = plan->input_width;
        plan->kernels->preprocess(&tile, &rows->input, &(ffnn_preprocessing){.type = FFNN_FLOAT32});
    }

    const size_t lone_rows = session->route == FFNN_ROUTE_AUTOMATIC ? rows->rows : SIZE_MAX;
    for (const ffnn_step *step = plan->steps, *end = step + plan->step_count; step < end; step++) {
        if (step == first_flushing)
            ffnn_flush_denormals(true);
        const ffnn_operand out = locate(&s, &step->out);
        tile.out = (float *)out.data;
        tile.out_stride = out.stride;
        tile.width = out.width;
        if (step->kind == FFNN_STEP_DENSE && lone_rows <= step->dense.most_lone_rows) {
            scratch->routes[step->dense.layer] |= FFNN_DENSE_DIRECT;
            run_lone_rows(step, locate(&s, &step->in[0]), &tile);
            continue;
        }
        tile.in[0] = locate(&s, &step->in[0]);
        for (size_t i = 1; i < step->operand_count; i++)
            tile.in[i] = locate(&s, &step->in[i]);

        if (step->kind == FFNN_STEP_DENSE)
            run_dense(session, scratch, step, &tile, shares_columns);
        else if (step->kind == FFNN_STEP_KERNEL)
            step->kernel(&tile, &step->parameters);
        else if (step->kind == FFNN_STEP_PREPROCESS)
            preprocess(plan, step, &rows->input, &tile);
        else
            run_dense_in_double(session, scratch, step, &tile);
    }
    if (first_flushing == plan->steps + plan->step_count)
        ffnn_flush_denormals(true);
}
