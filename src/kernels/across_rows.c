/* The kernel for narrow layers. Ten outputs would leave much of a vector idle, so here each lane is
 * a row. A block of rows is transposed on the way in, goes through a whole chain of layers, and is
 * transposed on the way out. Softmax then needs no work across lanes at all. */
#include "kernels/panel.h"
#include "kernels/shuffles.h"
#include "kernels/transcendental.h"

/* A block has one or two vectors of rows, its `height`. Column j starts at block[j * height]. */
enum { MAX_HEIGHT = 2, BLOCK_VECS = FFNN_MAX_NARROW * MAX_HEIGHT, MAX_COLUMNS = 16 };

/* ---- In and out ---- */

INLINE void read_square(size_t column, size_t count, const float *x, size_t stride, vec *block,
                        size_t height)
{
    vec square[VEC_LANES];
    x += column;
    UNROLLED
    for (size_t r = 0; r < VEC_LANES; r++, x += stride) {
        KEEP_POINTER(x);
        square[r] = vec_load_up_to(x, count);
    }
    transpose(square);
    UNROLLED
    for (size_t j = 0; j < VEC_LANES; j++)
        block[(column + j) * height] = square[j];
}

INLINE void write_square(size_t column, size_t count, float *out, size_t stride, const vec *block,
                         size_t height)
{
    vec square[VEC_LANES];
    UNROLLED
    for (size_t j = 0; j < VEC_LANES; j++)
        square[j] = block[(column + j) * height];
    transpose(square);
    out += column;
    UNROLLED
    for (size_t r = 0; r < VEC_LANES; r++, out += stride) {
        KEEP_POINTER(out);
        vec_store_up_to(out, square[r], count);
    }
}

/* Short rows may be streaming from memory, in bursts that the CPU does not foresee. */
enum { AHEAD = 1024, LINE = CACHE_LINE / sizeof(float), SHORT_ROW = 2 * LINE };

INLINE void prefetch_floats(const float *matrix, size_t stride, size_t first, size_t end)
{
    for (size_t i = first; stride <= SHORT_ROW && i < end; i += LINE)
        __builtin_prefetch(matrix + i);
}

/* The output's stop at the tile's end, past which another thread may be writing. */
INLINE void prefetch_ahead_of(const ffnn_tile *tile, size_t row, size_t end)
{
    const size_t x_stride = tile->in[0].stride, out_stride = tile->out_stride;
    prefetch_floats(tile->in[0].data, x_stride, row * x_stride + AHEAD, end * x_stride + AHEAD);
    prefetch_floats(tile->out, out_stride, row ? row * out_stride + AHEAD : 0,
                    ffnn_min(end * out_stride + AHEAD, tile->rows * out_stride));
}

/* ---- One layer ---- */

/* Some of a layer's inputs, and the outputs from `column` on. */
typedef struct {
    const ffnn_epilogue *epilogue;
    bool is_first, is_last; /* between parts of the inputs, sums wait in `out` */
    const float *weights;
    size_t stride, inputs, column;
    const vec *x;
    vec *out;
} part;

static const float no_bias[MAX_COLUMNS];

INLINE void multiply(const part *p, int height, int columns)
{
    if (height * columns > ACCUMULATORS)
        return;
    const int count = height * columns;
    vec sums[ACCUMULATORS], *out = p->out + p->column * height;
    const float *scale = p->epilogue->scale, *bias = p->epilogue->bias;
    /* The bias comes first, unless a scale must. */
    const float *start = scale || !bias ? no_bias : bias + p->column;
    if (p->is_first) {
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = vec_splat(start[i / height]);
    } else {
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = out[i];
    }
    const float *weights = p->weights;
    const size_t stride = p->stride;
    for (const vec *x = p->x, *end = x + p->inputs * height; x < end; x += height) {
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = vec_fma(x[i % height], vec_splat(weights[i / height]), sums[i]);
        weights += stride;
    }
    if (scale && p->is_last) {
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = vec_fma(sums[i], vec_splat(scale[p->column + i / height]),
                              vec_splat(bias[p->column + i / height]));
    }
    const vec floor = p->is_last ? floor_of(p->epilogue) : vec_splat(-INFINITY);
    UNROLLED
    for (int i = 0; i < count; i++)
        out[i] = vec_max(floor, sums[i]);
}

#define DEFINE_WIDTH(columns)                                                                      \
    static void multiply_1x##columns(const part *p)                                                \
    {                                                                                              \
        multiply(p, 1, columns);                                                                   \
    }                                                                                              \
    static void multiply_2x##columns(const part *p)                                                \
    {                                                                                              \
        multiply(p, 2, columns);                                                                   \
    }
#define LIST_WIDTH(columns) {multiply_1x##columns, multiply_2x##columns},
EACH_PANEL_VECS(DEFINE_WIDTH)
static void (*const widths[][MAX_HEIGHT])(const part *) = {EACH_PANEL_VECS(LIST_WIDTH)};

/* Add the terms of `count` inputs from `first` on, which are the columns of `x`. */
INLINE void add_inputs(const ffnn_dense *layer, size_t first, size_t count, const vec *x, vec *out,
                       size_t height)
{
    const float *strip = layer->packed[FFNN_IN_STRIPS];
    part p = {.epilogue = &layer->epilogue,
              .is_first = first == 0,
              .is_last = first + count == layer->inputs,
              .stride = strip ? ffnn_padded(layer->outputs) : 1,
              .inputs = count,
              .x = x,
              .out = out};
    const size_t most = ffnn_min(MAX_COLUMNS, ACCUMULATORS / height);
    for (size_t width = 1; p.column < layer->outputs; p.column += width) {
        const size_t left = layer->outputs - p.column;
        if (strip) /* a narrow last part would leave the FMA units idle */
            width = left <= most ? left : left < 2 * most ? left / 2 : most;
        p.weights = strip ? strip + first * p.stride + p.column
                          : (const float *)layer->packed[FFNN_BY_OUTPUT] +
                                p.column * ffnn_padded(layer->inputs) + first;
        widths[width - 1][height - 1](&p);
    }
}

/* The maximum may miss a NaN, but the sum cannot. */
INLINE void softmax(vec *scores, size_t outputs, size_t height)
{
    vec top[MAX_HEIGHT], sum[MAX_HEIGHT] = {{0}};
    const vec *end = scores + outputs * height;
    memcpy(top, scores, height * sizeof *top);
    for (const vec *column = scores + height; column < end; column += height) {
        UNROLLED
        for (size_t i = 0; i < height; i++)
            top[i] = vec_max(top[i], column[i]);
    }
    for (vec *column = scores; column < end; column += height) {
        UNROLLED
        for (size_t i = 0; i < height; i++)
            sum[i] += column[i] = exp_bounded(column[i] - top[i]);
    }
    UNROLLED
    for (size_t i = 0; i < height; i++)
        sum[i] = 1.0f / sum[i];
    for (vec *column = scores; column < end; column += height) {
        UNROLLED
        for (size_t i = 0; i < height; i++)
            column[i] *= sum[i];
    }
}

INLINE void activate(const ffnn_dense *layer, vec *block, size_t height)
{
    const ffnn_epilogue *epilogue = &layer->epilogue;
    if (epilogue->is_softmax) {
        softmax(block, layer->outputs, height);
    } else if (epilogue->activation && !epilogue->is_rowwise) {
        const size_t width = layer->outputs * height * VEC_LANES;
        ffnn_activate(
            &(ffnn_tile){.rows = 1, .width = width, .out = (float *)block, .out_stride = width},
            epilogue);
    }
}

/* ---- A chain ---- */

/* A vector of rows that would pass the tile's end overlaps the one before. */
INLINE void run_block(const ffnn_tile *tile, const ffnn_dense *layer, size_t row, vec *scratch,
                      size_t height)
{
    if (height < 1 || height > MAX_HEIGHT)
        __builtin_unreachable(); /* for the analyser */
    const size_t last = tile->rows - VEC_LANES;
    const size_t rows[MAX_HEIGHT] = {ffnn_min(row, last), ffnn_min(row + VEC_LANES, last)};
    vec *x = scratch, *out = scratch + BLOCK_VECS;
    const size_t x_stride = tile->in[0].stride, out_stride = tile->out_stride;
    prefetch_ahead_of(tile, row, row + height * VEC_LANES);
    for (size_t k = 0; k < layer->inputs; k += FFNN_MAX_NARROW) {
        const size_t count = ffnn_min(FFNN_MAX_NARROW, layer->inputs - k);
        for (size_t i = 0; i < height; i++)
            EACH_VECTOR(count, read_square, tile->in[0].data + rows[i] * x_stride + k, x_stride,
                        x + i, height);
        add_inputs(layer, k, count, x, out, height);
    }
    for (activate(layer, out, height); layer->next; activate(layer, out, height)) {
        vec *const spare = x;
        x = out;
        out = spare;
        layer = layer->next;
        add_inputs(layer, 0, layer->inputs, x, out, height);
    }
    for (size_t i = 0; i < height; i++)
        EACH_VECTOR(layer->outputs, write_square, tile->out + rows[i] * out_stride, out_stride,
                    out + i, height);
    if (layer->epilogue.is_rowwise && !layer->epilogue.is_softmax)
        ffnn_activate(&(ffnn_tile){.rows = rows[height - 1] + VEC_LANES - rows[0],
                                   .width = layer->outputs,
                                   .out = tile->out + rows[0] * out_stride,
                                   .out_stride = out_stride},
                      &layer->epilogue);
}

/* The rows from `row` on, which are too few for a block, go through the usual kernels. */
static void run_rest(const ffnn_tile *tile, const ffnn_dense *layer, size_t row,
                     const ffnn_dense_context *context)
{
    ffnn_tile rest;
    rest.rows = tile->rows - row;
    rest.in[0] = tile->in[0];
    rest.in[0].data += row * rest.in[0].stride;
    for (size_t i = 0; layer; layer = layer->next, i ^= 1) {
        rest.width = layer->outputs;
        rest.out = layer->next ? (float *)((vec *)context->scratch + i * BLOCK_VECS)
                               : tile->out + row * tile->out_stride;
        rest.out_stride = layer->next ? FFNN_MAX_NARROW : tile->out_stride;
        (layer->packed[FFNN_IN_STRIPS] ? KERNEL(direct) : KERNEL(dot))(&rest, layer, context);
        rest.in[0] = (ffnn_operand){rest.out, rest.out_stride, rest.width};
    }
}

void KERNEL(across_rows)(const ffnn_tile *tile, const ffnn_dense *layer,
                         const ffnn_dense_context *context)
{
    if (VEC_LANES < FFNN_MIN_ACROSS_LANES)
        return;
    const size_t most_left = VEC_LANES / 2;
    size_t row = 0;
    for (; row + VEC_LANES + most_left < tile->rows; row += MAX_HEIGHT * VEC_LANES)
        run_block(tile, layer, row, context->scratch, MAX_HEIGHT);
    for (; row + most_left < tile->rows; row += VEC_LANES)
        run_block(tile, layer, row, context->scratch, 1);
    if (row < tile->rows)
        run_rest(tile, layer, row, context);
}
