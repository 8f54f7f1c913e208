/* A tile through a loop of steps that have groups, one block at a time. Kernels know nothing of
 * groups: they are given a block's groups as rows. */
#include "runtime/tile.h"

/* Some groups of some rows. */
typedef struct {
    size_t first_row, rows, first_group, groups;
} block;

/* Where a block of a value lies. */
typedef struct {
    const float *data;
    size_t row_stride, group_stride, width;
} grid;

/* One step's work on a block. */
typedef struct {
    size_t rows, groups, first_group;
    size_t operand_count;
    grid in[FFNN_MAX_OPERANDS], out;
} work;

typedef struct {
    ffnn_session *session;
    const ffnn_step *first;
    const ffnn_dense_dispatch *dispatch;
    const ffnn_origin *origins; /* of the thread that has the tile */
    ffnn_input input;
    size_t rows;
    size_t block_rows, block_groups, blocks_a_row;
} loop;

static grid grid_of(const loop *l, const ffnn_scratch *scratch, const block *b,
                    const ffnn_view *view)
{
    const size_t group_stride = view->group_stride;
    if (view->is_local)
        return (grid){ffnn_locate(scratch->origins, view).data, b->groups * group_stride,
                      group_stride, view->width};
    const ffnn_operand tile = ffnn_locate(l->origins, view);
    return (grid){tile.data + b->first_row * tile.stride + b->first_group * group_stride,
                  tile.stride, group_stride, view->width};
}

/* ---- A block as tiles ---- */

typedef enum { ALL_AT_ONCE, ROW_BY_ROW, GROUP_BY_GROUP } order;

/* Whether one row's groups follow another's at the same stride. */
static bool is_even(const work *w, const grid *g)
{
    return g->row_stride == w->groups * g->group_stride;
}

static order fewest_tiles(const work *w)
{
    bool all_are_even = is_even(w, &w->out);
    for (size_t i = 0; i < w->operand_count; i++)
        all_are_even &= is_even(w, &w->in[i]);
    return w->groups == 1        ? GROUP_BY_GROUP
           : all_are_even        ? ALL_AT_ONCE
           : w->groups > w->rows ? ROW_BY_ROW
                                 : GROUP_BY_GROUP;
}

static size_t tile_count(const work *w, order way)
{
    return way == ALL_AT_ONCE ? 1 : way == ROW_BY_ROW ? w->rows : w->groups;
}

static ffnn_operand operand_of(const grid *g, order way, size_t index)
{
    return way == GROUP_BY_GROUP
               ? (ffnn_operand){g->data + index * g->group_stride, g->row_stride, g->width}
               : (ffnn_operand){g->data + index * g->row_stride, g->group_stride, g->width};
}

static void describe_tile(const work *w, order way, size_t index, ffnn_tile *tile)
{
    const ffnn_operand out = operand_of(&w->out, way, index);
    tile->rows = way == ALL_AT_ONCE ? w->rows * w->groups : way == ROW_BY_ROW ? w->groups : w->rows;
    tile->width = out.width;
    tile->out = (float *)out.data;
    tile->out_stride = out.stride;
    for (size_t i = 0; i < w->operand_count; i++)
        tile->in[i] = operand_of(&w->in[i], way, index);
}

/* ---- One step ---- */

static ffnn_affine affine_from(ffnn_affine whole, size_t column)
{
    return (ffnn_affine){whole.shift ? whole.shift + column : NULL,
                         whole.scale ? whole.scale + column : NULL,
                         whole.bias ? whole.bias + column : NULL};
}

static void merge_groups(work *w)
{
    for (size_t i = 0; i < w->operand_count; i++)
        w->in[i].width *= w->in[i].group_stride ? w->groups : 1;
    w->out.width *= w->groups;
    w->groups = 1;
}

static void run_kernel(const ffnn_step *step, work *w)
{
    const bool has_own_affine = step->groups.has_own_affine;
    ffnn_parameters parameters = step->parameters;
    if (step->groups.spans_groups)
        merge_groups(w);
    const order way = has_own_affine ? GROUP_BY_GROUP : fewest_tiles(w);
    for (size_t i = 0, count = tile_count(w, way); i < count; i++) {
        ffnn_tile tile;
        describe_tile(w, way, i, &tile);
        if (has_own_affine)
            parameters.affine =
                affine_from(step->parameters.affine, (w->first_group + i) * step->out.width);
        step->kernel(&tile, &parameters);
    }
}

static void read_input(const loop *l, const block *b, const ffnn_step *step, work *w)
{
    /* Like any operand's, this grid counts floats. */
    const size_t floats = l->input.type == FFNN_FLOAT32 ? 1 : 2;
    const size_t row_stride = l->input.stride * floats, group_stride = w->out.width * floats;
    w->operand_count = 1;
    w->in[0] = (grid){(const float *)l->input.data + b->first_row * row_stride +
                          b->first_group * group_stride,
                      row_stride, group_stride, w->out.width};
    const order way = fewest_tiles(w);
    for (size_t i = 0, count = tile_count(w, way); i < count; i++) {
        ffnn_tile tile;
        describe_tile(w, way, i, &tile);
        const ffnn_input part = {tile.in[0].data, tile.in[0].stride / floats, l->input.type, NULL};
        l->session->plan->kernels->preprocess(&tile, &part, &step->preprocessing);
    }
}

/* A row's blocks must come in order. */
static void accumulate(const ffnn_step *step, const work *w)
{
    ffnn_parameters parameters = step->parameters;
    parameters.terms = (uint32_t)w->groups;
    parameters.spacing = (uint32_t)w->in[0].group_stride;
    parameters.resumes = w->first_group > 0;
    parameters.alpha = w->first_group + w->groups < step->groups.count ? 1 : parameters.alpha;
    ffnn_tile tile;
    describe_tile(w, GROUP_BY_GROUP, 0, &tile);
    step->kernel(&tile, &parameters);
}

static const ffnn_dense *layer_of(const ffnn_step *step, size_t part)
{
    return step->groups.parts ? &step->groups.parts[part] : &step->dense;
}

/* Take the block through a whole chain of layers, if the kernel for that suits its tiles. Returns
 * how many more steps that has computed. */
static size_t run_chain(const loop *l, ffnn_scratch *scratch, const block *b, const ffnn_step *step,
                        const ffnn_dense_dispatch *dispatch, work w)
{
    const ffnn_step *last = step;
    while (last->dense.next)
        last++;
    w.out = grid_of(l, scratch, b, &last->out);
    const order way = step->groups.parts ? GROUP_BY_GROUP : fewest_tiles(&w);
    ffnn_tile tile;
    describe_tile(&w, way, 0, &tile);
    const ffnn_dense_choice *choice =
        ffnn_pick_dense_kernel(l->session->plan, dispatch->choices, &tile);
    if (!choice->more_steps)
        return 0;
    for (size_t i = 0, count = tile_count(&w, way); i < count; i++) {
        describe_tile(&w, way, i, &tile);
        choice->run(&tile, layer_of(step, w.first_group + i), &scratch->dense);
    }
    for (; step <= last; step++)
        scratch->routes[step->layer] |= choice->route;
    return choice->more_steps;
}

/* Returns the route that it took. */
static uint8_t run_layer(const loop *l, const ffnn_scratch *scratch, const ffnn_dense *layer,
                         const ffnn_dense_dispatch *dispatch, const ffnn_tile *tile)
{
    const ffnn_dense_choice *choice =
        ffnn_pick_dense_kernel(l->session->plan, dispatch->choices, tile);
    if (choice->run_row) {
        ffnn_run_rows_of(choice->run_row, layer, tile);
    } else if (choice->more_steps) {
        ffnn_dense alone = *layer;
        alone.next = NULL;
        choice->run(tile, &alone, &scratch->dense);
    } else {
        choice->run(tile, layer, &scratch->dense);
    }
    return choice->route;
}

static void run_layers(const loop *l, ffnn_scratch *scratch, const ffnn_step *step,
                       const ffnn_dense_dispatch *dispatch, work *whole)
{
    const size_t groups_a_part = step->groups.count / step->groups.part_count;
    size_t part = whole->first_group / groups_a_part;
    work w = *whole;
    for (size_t done = 0; done < whole->groups; done += w.groups, part++) {
        const ffnn_dense *layer = layer_of(step, part);
        w.groups = ffnn_min((part + 1) * groups_a_part - whole->first_group, whole->groups) - done;
        w.in[0].data = whole->in[0].data + done * w.in[0].group_stride;
        w.out.data = whole->out.data + done * w.out.group_stride;
        const order way = fewest_tiles(&w);
        for (size_t i = 0, count = tile_count(&w, way); i < count; i++) {
            ffnn_tile tile;
            describe_tile(&w, way, i, &tile);
            scratch->routes[step->layer] |= run_layer(l, scratch, layer, dispatch, &tile);
        }
    }
    if (step->groups.has_own_affine) {
        whole->in[0] = whole->out;
        run_kernel(step, whole);
    }
}

/* ---- The loop ---- */

static void run_block(void *context, size_t thread, size_t index)
{
    const loop *l = context;
    ffnn_scratch *scratch = &l->session->scratch[thread];
    const ffnn_dense_dispatch *dispatch = l->dispatch;
    const size_t row = index / l->blocks_a_row * l->block_rows;
    const size_t group = index % l->blocks_a_row * l->block_groups;
    const block b = {row, ffnn_min(l->block_rows, l->rows - row), group,
                     ffnn_min(l->block_groups, l->first->groups.count - group)};
    for (const ffnn_step *step = l->first; step < l->first + l->first->loop_steps; step++) {
        work w = {.rows = b.rows,
                  .groups = b.groups,
                  .first_group = group,
                  .operand_count = step->operand_count,
                  .out = grid_of(l, scratch, &b, &step->out)};
        for (size_t i = 0; i < step->operand_count; i++)
            w.in[i] = grid_of(l, scratch, &b, &step->in[i]);
        if (step->kind == FFNN_STEP_DENSE) {
            const size_t more = step->dense.next ? run_chain(l, scratch, &b, step, dispatch, w) : 0;
            if (!more)
                run_layers(l, scratch, step, dispatch, &w);
            step += more;
            dispatch += 1 + more;
        } else if (step->kind == FFNN_STEP_PREPROCESS) {
            read_input(l, &b, step, &w);
        } else if (step->groups.accumulates) {
            accumulate(step, &w);
        } else {
            run_kernel(step, &w);
        }
    }
}

const ffnn_dense_dispatch *ffnn_run_loop(ffnn_session *session, size_t thread,
                                         const ffnn_step *first,
                                         const ffnn_dense_dispatch *dispatch, const ffnn_rows *tile,
                                         ffnn_sharing sharing)
{
    const ffnn_grouping *grouping = &first->groups;
    const size_t rows = tile->rows;
    const size_t most = session->block_groups, groups = grouping->count;
    const bool is_shared =
        sharing.way == FFNN_BY_COLUMNS && ffnn_threads_split_loop(session, first);
    const size_t groups_a_thread = is_shared ? ffnn_divide_up(groups, session->threads) : groups;
    loop l = {.session = session,
              .first = first,
              .dispatch = dispatch,
              .origins = session->scratch[thread].origins,
              .input = tile->input,
              .rows = rows};
    if (grouping->wants_whole_columns) {
        l.block_rows = ffnn_even_part(rows, most);
        l.block_groups = ffnn_even_part(groups_a_thread, most / l.block_rows);
    } else {
        l.block_groups = ffnn_even_part(groups_a_thread, most);
        l.block_rows = ffnn_even_part(rows, most / l.block_groups);
    }
    l.blocks_a_row = ffnn_divide_up(groups, l.block_groups);
    const size_t blocks = l.blocks_a_row * ffnn_divide_up(rows, l.block_rows);
    if (is_shared)
        ffnn_pool_run(session->pool, run_block, &l, blocks, sharing.is_brief);
    for (size_t i = 0; !is_shared && i < blocks; i++)
        run_block(&l, thread, i);
    for (const ffnn_step *step = first; step < first + first->loop_steps; step++)
        if (step->kind == FFNN_STEP_DENSE)
            dispatch++;
    return dispatch;
}
