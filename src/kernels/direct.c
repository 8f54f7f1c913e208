/* The direct kernel: x W on the strips, finished before it leaves the registers. It takes what
 * sgemm cannot: a few rows, small layers, and sums that must keep their order. */
#include "kernels/panel.h"

enum {
    IN_FLIGHT = 8, /* independent sums that it takes to keep the FMA units busy */
    /* In floats: for weights in the last-level cache, and for those in memory. */
    FAR_STREAM_DISTANCE = 512,
    MEMORY_STREAM_DISTANCE = 2048,
    /* So that a strip's section fits the second-level cache: alone, or beside the next one. */
    SECTION_INPUTS = 1024,
    PREFETCHED_SECTION_INPUTS = FFNN_SHORTEST_SECTION,
    SMALL_WEIGHTS = 48 * 1024,
    CACHED_WEIGHTS = 192 * 1024,
    IN_ONE_STRIP = PANEL_VECS < STRIP_VECS ? PANEL_VECS : STRIP_VECS, /* vectors of a panel */
};

/* Weights that are used once are fetched just ahead. Those from memory are fetched while the
 * section before is in use: a line for each input or, if few rows use them, several. */
typedef enum { NONE, STREAM, NEXT_SECTION, NEXT_SECTION_SOON } prefetching;

/* Some inputs and some columns of one panel. Between sections of the inputs, sums wait in `out`. */
typedef struct {
    const ffnn_tile *tile;
    const ffnn_dense *layer;
    bool in_order, streams;
    const float *weights;
    size_t weight_stride;
    size_t column, first_input, end_input;
    const char *prefetch; /* moves on by `prefetch_step` bytes with each input */
    size_t prefetch_step;
} slice;

INLINE void prefetch_stream(const float *weights, const float *more, int vecs, size_t ahead)
{
    UNROLLED
    for (size_t i = 0; i < IN_ONE_STRIP * sizeof(vec); i += CACHE_LINE) {
        __builtin_prefetch((const char *)(weights + ahead) + i);
        if (vecs > STRIP_VECS)
            __builtin_prefetch((const char *)(more + ahead) + i);
    }
}

/* With `chains` above 1, neighbouring inputs go to separate sums, which are added at the end. */
INLINE void block(slice *s, size_t row, int rows, int vecs, int chains, prefetching prefetches)
{
    const size_t x_stride = s->tile->in[0].stride, out_stride = s->tile->out_stride;
    const size_t stride = s->weight_stride, end = s->end_input;
    const size_t last = s->layer->outputs - s->column - (size_t)(vecs - 1) * VEC_LANES;
    const float *x = s->tile->in[0].data + row * x_stride, *weights = s->weights;
    float *out = s->tile->out + row * out_stride + s->column;
    const size_t second = second_stride(vecs); /* a block that spans two strips has no sections */
    const float *more = second ? weights + end * FFNN_STRIP_WIDTH : weights;
    const int count = rows * vecs;
    size_t k = s->first_input;
    vec sums[ACCUMULATORS];
    UNROLLED
    for (int i = 0; i < count * chains; i++)
        sums[i] = vec_zero();
    if (k) {
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = vec_load_up_to(out + i / vecs * out_stride + i % vecs * VEC_LANES,
                                     i % vecs + 1 < vecs ? VEC_LANES : last);
    }

    for (; chains > 1 && end - k >= (size_t)chains; k += chains) {
        UNROLLED
        for (int c = 0; c < chains; c++, weights += stride, more += second)
            add_input(sums + (size_t)c * count, rows, vecs, x + k + c, x_stride, weights, more);
    }
    const char *prefetch = s->prefetch;
    const size_t prefetch_step = s->prefetch_step;
    /* A lone row in two strips gains nothing from the longest distance, and loses in cache. */
    const size_t from_memory = MEMORY_STREAM_DISTANCE / (rows == 1 && second ? 2 : 1);
    const size_t ahead =
        (s->layer->weights_are == FFNN_FAR ? FAR_STREAM_DISTANCE : from_memory) / (second ? 2 : 1);
    for (; k < end; k++, weights += stride, more += second) {
        if (prefetches == STREAM)
            prefetch_stream(weights, more, vecs, ahead);
        UNROLLED
        for (size_t i = 0; i < SLICE_VECS * sizeof(vec); i += CACHE_LINE)
            if (prefetches == NEXT_SECTION_SOON || (prefetches == NEXT_SECTION && !i))
                prefetch_for_later(prefetch + i);
        prefetch += prefetch_step;
        add_input(sums, rows, vecs, x + k, x_stride, weights, more);
    }
    if (prefetches >= NEXT_SECTION)
        s->prefetch = prefetch;
    join_chains(sums, count, chains);

    if (end == s->layer->inputs) {
        sums_to_floats(s->layer, s->column, sums, rows, vecs, x, x_stride);
        finish_sums(s->layer, s->column, sums, rows, vecs, out, out_stride, s->layer->room);
        return;
    }
    UNROLLED
    for (int i = 0; i < count; i++)
        vec_store_up_to(out + i / vecs * out_stride + i % vecs * VEC_LANES, sums[i],
                        i % vecs + 1 < vecs ? VEC_LANES : last);
}

INLINE void blocks(slice *s, size_t row, size_t count, int rows, int vecs)
{
    if (rows * vecs > ACCUMULATORS || rows > TALLEST || (size_t)vecs != compiled_width(vecs, rows))
        return;
    const int chains = rows * vecs < IN_FLIGHT ? IN_FLIGHT / (rows * vecs) : 1;
    for (size_t end = row + count * rows; row < end; row += rows) {
        if (chains > 1 && (IS_SHORT || !s->in_order))
            block(s, row, rows, vecs, chains, NONE);
        else if ((vecs == PANEL_VECS || vecs == IN_ONE_STRIP) && s->streams)
            block(s, row, rows, vecs, 1, STREAM);
        else if (IS_QUICKER && vecs == SLICE_VECS && s->prefetch_step > CACHE_LINE)
            block(s, row, rows, vecs, 1, NEXT_SECTION_SOON);
        else if (IS_QUICKER && vecs == SLICE_VECS && s->prefetch_step)
            block(s, row, rows, vecs, 1, NEXT_SECTION);
        else
            block(s, row, rows, vecs, 1, NONE);
    }
}

/* One function for each shape of block; those that do not fit the registers are empty. */
typedef void blocks_function(slice *s, size_t row, size_t count);
#define DEFINE_SHAPE(rows, vecs)                                                                   \
    static void blocks_##rows##x##vecs(slice *s, size_t row, size_t count)                         \
    {                                                                                              \
        blocks(s, row, count, rows, vecs);                                                         \
    }
#define LIST_SHAPE(rows, vecs) blocks_##rows##x##vecs,
#define EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#define DEFINE_SHAPES(vecs) EACH_HEIGHT(DEFINE_SHAPE, vecs)
#define LIST_SHAPES(vecs) {EACH_HEIGHT(LIST_SHAPE, vecs)},
EACH_PANEL_VECS(DEFINE_SHAPES)
static blocks_function *const shapes[][MAX_ROWS] = {EACH_PANEL_VECS(LIST_SHAPES)};

/* Blocks of nearly equal height, since a short last one would leave the FMA units idle. */
static void run_slice(slice *s, size_t vecs)
{
    const uint32_t rows = (uint32_t)s->tile->rows;
    const uint32_t tallest = (uint32_t)ffnn_min(TALLEST, ACCUMULATORS / (uint32_t)vecs);
    const uint32_t count = (rows + tallest - 1) / tallest;
    const size_t height = rows / count, taller = rows % count;
    if (taller)
        shapes[vecs - 1][height](s, 0, taller);
    shapes[vecs - 1][height - 1](s, taller * (height + 1), count - taller);
}

/* `s` starts as all inputs of `all_vecs` vectors of columns. */
static __attribute__((noinline)) void run_sliced(slice *s, size_t all_vecs)
{
    const size_t inputs = s->layer->inputs, stride = s->weight_stride, column = s->column;
    const float *weights = s->weights;
    const bool prefetches = s->layer->weights_are == FFNN_IN_MEMORY;
    /* Each slice is a pass over the strip, so a few rows take slices as wide as registers allow. */
    const bool is_wide = !prefetches && s->tile->rows * 2 * SLICE_VECS <= ACCUMULATORS;
    const size_t slices = ffnn_divide_up(all_vecs, is_wide ? 2 * SLICE_VECS : SLICE_VECS);
    const size_t section =
        ffnn_even_part(inputs, prefetches ? PREFETCHED_SECTION_INPUTS : SECTION_INPUTS);
    if (prefetches) {
        const size_t passes = slices * ffnn_divide_up(s->tile->rows, ACCUMULATORS / SLICE_VECS);
        s->prefetch_step = stride * sizeof(float) / passes;
    }
    for (; s->first_input < inputs; s->first_input = s->end_input) {
        s->end_input = ffnn_min(s->first_input + section, inputs);
        s->prefetch = (const char *)(weights + s->end_input * stride);
        for (size_t i = 0, done = 0; i < slices; i++) {
            const size_t vecs = (all_vecs - done) / (slices - i);
            s->weights = weights + s->first_input * stride + done * VEC_LANES;
            s->column = column + done * VEC_LANES;
            run_slice(s, vecs);
            done += vecs;
        }
    }
}

INLINE slice slice_of(const ffnn_tile *tile, const ffnn_dense *layer,
                      const ffnn_dense_context *context, const panel *p)
{
    return (slice){tile,      layer, context->in_order, false, p->weights, p->stride,
                   p->column, 0,     layer->inputs,     "",    0};
}

INLINE bool is_one_block(size_t rows, size_t vecs)
{
    return rows <= TALLEST && rows * vecs <= ACCUMULATORS;
}

static __attribute__((noinline)) void run_panels(const ffnn_tile *tile, const ffnn_dense *layer,
                                                 const ffnn_dense_context *context)
{
    /* The second-level cache serves one strip at a time up to 40% faster than two. Two rows gain
     * only in a larger layer, since one strip gives them barely enough sums. */
    const size_t rows = tile->rows, weights = layer->inputs * layer->outputs;
    if (!rows)
        __builtin_unreachable(); /* for the analyser */
    const bool is_by_strips = rows <= 2 && layer->weights_are != FFNN_IN_MEMORY &&
                              weights > rows * SMALL_WEIGHTS && weights < CACHED_WEIGHTS;
    for (size_t column = layer->first_column, vecs = 0; column < layer->outputs;
         column += vecs * VEC_LANES) {
        const panel p = panel_at(layer, column, rows);
        vecs = is_one_block(rows, p.vecs) && !(is_by_strips && p.vecs == PANEL_VECS)
                   ? p.vecs
                   : ffnn_min(p.vecs, IN_ONE_STRIP);
        slice s = slice_of(tile, layer, context, &p);
        s.streams = is_one_block(rows, vecs) && layer->weights_are != FFNN_NEAR;
        if (is_one_block(rows, vecs))
            shapes[vecs - 1][rows - 1](&s, 0, 1);
        else
            run_sliced(&s, vecs);
    }
}

void DENSE(direct)(const ffnn_tile *tile, const ffnn_dense *layer,
                   const ffnn_dense_context *context)
{
    /* For a few rows through a small layer, working out the panels would take 5% longer. */
    const size_t vecs = ffnn_divide_up(layer->outputs, VEC_LANES);
    if (vecs <= IN_ONE_STRIP && is_one_block(tile->rows, vecs) && !layer->first_column &&
        layer->weights_are == FFNN_NEAR) {
        const panel p = {layer->packed[FFNN_IN_STRIPS], ffnn_padded(layer->outputs), 0, vecs};
        slice s = slice_of(tile, layer, context, &p);
        shapes[vecs - 1][tile->rows - 1](&s, 0, 1);
    } else {
        run_panels(tile, layer, context);
    }
    ffnn_activate(tile, &layer->epilogue);
}
