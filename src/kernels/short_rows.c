/* A dense layer in int16 or int8: round each row of x to words, on a scale of its own, and give
 * those to the direct or the zero-skipping kernel. */
#include "kernels/panel.h"
#include "kernels/row_blocks.h"

#define PER_WORD ((size_t)32 / FFNN_BITS)
#define PACKING (FFNN_BITS == 8 ? FFNN_IN_QUADS : FFNN_IN_PAIRS)

/* Below this, the squares of a row's numbers, or its products, would lose digits as denormals. */
#define SMALLEST_STEP 0x1p-60f

/* Of non-zeros, below which the rows that stay in float32 skip zeros. */
enum { FLOAT_PERCENT = 60 };
enum { GATHERED_ROWS = 24 };

enum { GROUP = 4 }; /* vectors that are read together */

/* Run `body` on each group of a row's vectors, which it gets multiplied by the inputs' scales. */
#define EACH_GROUP(x, scales, width, body, ...)                                                    \
    do {                                                                                           \
        vec group_[GROUP];                                                                         \
        size_t k_ = 0;                                                                             \
        for (; (width)-k_ >= GROUP * VEC_LANES; k_ += GROUP * VEC_LANES) {                         \
            load_group(group_, (x) + k_, (scales) + k_, GROUP * VEC_LANES);                        \
            body(group_, k_, __VA_ARGS__);                                                         \
        }                                                                                          \
        if (k_ < (width)) {                                                                        \
            load_group(group_, (x) + k_, (scales) + k_, (width)-k_);                               \
            body(group_, k_, __VA_ARGS__);                                                         \
        }                                                                                          \
    } while (0)

INLINE void load_group(vec *group, const float *x, const float *scales, size_t left)
{
    UNROLLED
    for (size_t i = 0, k = 0; i < GROUP; i++, k += VEC_LANES)
        group[i] = k < left ? vec_load_up_to(x + k, left - k) * vec_load(scales + k) : vec_zero();
}

/* ---- Each row's step and offset ---- */

typedef struct {
    row_numbers step, reciprocal, offset;
} row_scales;

INLINE void add_squares(const vec *group, size_t k, vec *sums)
{
    (void)k;
    UNROLLED
    for (int i = 0; i < GROUP; i++)
        sums[i] = vec_fma(group[i], group[i], sums[i]);
}

/* Going by the row's norm bounds every partial sum, whatever the signs. */
INLINE void scale_by_norm(const ffnn_operand *x, size_t count, const ffnn_short_layer *layer,
                          row_scales *scales)
{
    vec squares[VEC_LANES];
    for (size_t r = 0; r < count; r++) {
        vec sums[GROUP] = {{0}};
        EACH_GROUP(x->data + r * x->stride, layer->weights->input_scales, x->width, add_squares,
                   sums);
        squares[r] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    const vec norm = vec_sqrt(fold_rows(squares, count, vec_add));
    scales->step.lanes = norm * (1 / FFNN_INT16_ROW_NORM);
    scales->reciprocal.lanes = FFNN_INT16_ROW_NORM / norm;
    scales->offset.lanes = vec_zero();
}

/* A minimum or a maximum may miss a NaN, but the sum cannot. */
INLINE void widen_range(const vec *group, size_t k, vec *low, vec *high, vec *sum)
{
    (void)k;
    *low = vec_min(*low, vec_min(vec_min(group[0], group[1]), vec_min(group[2], group[3])));
    *high = vec_max(*high, vec_max(vec_max(group[0], group[1]), vec_max(group[2], group[3])));
    *sum += (group[0] + group[1]) + (group[2] + group[3]);
}

/* As ONNX's DynamicQuantizeLinear: the range holds zero, which is thus exact. */
INLINE void scale_by_range(const ffnn_operand *x, size_t count, const ffnn_short_layer *layer,
                           row_scales *scales)
{
    vec lows[VEC_LANES], highs[VEC_LANES];
    for (size_t r = 0; r < count; r++) {
        vec low = vec_zero(), high = vec_zero(), sum = vec_zero();
        EACH_GROUP(x->data + r * x->stride, layer->weights->input_scales, x->width, widen_range,
                   &low, &high, &sum);
        const mask is_number = vec_equal(sum, sum);
        lows[r] = vec_select(is_number, low, vec_zero());
        highs[r] = vec_select(is_number, high, vec_splat(INFINITY));
    }
    const vec low = fold_rows(lows, count, vec_min);
    const vec range = fold_rows(highs, count, vec_max) - low, steps = vec_splat(UINT8_MAX);
    if (layer->rows_are_whole) {
        scales->reciprocal.lanes = vec_splat(1);
        scales->step.lanes =
            vec_select(vec_less_equal(range, steps), vec_splat(1), vec_splat(INFINITY));
    } else {
        scales->reciprocal.lanes = steps / range;
        scales->step.lanes = range / steps;
    }
    scales->offset.lanes = vec_round(-low / scales->step.lanes);
}

/* ---- Rounding ---- */

INLINE void round_group(vec *group, size_t k, vec reciprocal, vec offset, float *words)
{
    UNROLLED
    for (int i = 0; i < GROUP; i++)
        group[i] = FFNN_BITS == 8 ? vec_fma(group[i], reciprocal, offset) : group[i] * reciprocal;
    UNROLLED
    for (size_t i = 0; i < GROUP; i += PER_WORD)
        vec_store(words + (k + i * VEC_LANES) / PER_WORD,
                  FFNN_BITS == 8 ? words_of_quads(group + i) : words_of_pairs(group + i));
}

/* As round(x / step) + offset. Whole-numbered inputs often tie, and a tie must go the model's way.
 * Correcting the product by its remainder gives the quotient, in a fraction of a division's time.
 */
INLINE void round_group_exactly(vec *group, size_t k, vec step, vec reciprocal, vec offset,
                                float *words)
{
    UNROLLED
    for (int i = 0; i < GROUP; i++) {
        const vec rough = group[i] * reciprocal;
        group[i] = vec_round(vec_fma(vec_fma(-rough, step, group[i]), reciprocal, rough));
    }
    round_group(group, k, vec_splat(1), offset, words);
}

static uint32_t sum_of_bytes(const float *words, size_t count)
{
    enum { WORDS_THAT_FIT = 128 }; /* two bytes of each, in 16 bits */
    uint32_t sum = 0;
    for (size_t first = 0; first < count; first += WORDS_THAT_FIT * VEC_LANES) {
        uvec halves = {0};
        for (size_t i = first; i < ffnn_min(count, first + WORDS_THAT_FIT * VEC_LANES);
             i += VEC_LANES) {
            const uvec four = (uvec)vec_load_up_to(words + i, count - i);
            halves += (four & 0xFF00FFU) + (four >> 8 & 0xFF00FFU);
        }
        const uvec lanes = (halves & 0xFFFFU) + (halves >> 16);
        sum += (uint32_t)vec_fold(__builtin_convertvector((ivec)lanes, vec), vec_add)[0];
    }
    return sum;
}

static void note_excess(float *words, size_t count)
{
    const uint32_t excess = sum_of_bytes(words, count) * QUAD_WEIGHT_OFFSET;
    memcpy(words + ROW_EXCESS, &excess, sizeof excess);
}

/* A tile on its way to words. A row that stays in float32 is all zeros, and so is its step. */
typedef struct {
    const ffnn_operand *x;
    const ffnn_short_layer *layer;
    float *words;
    size_t stride, width;
    size_t float_rows;
    int32_t any_offset;
} rounding;

INLINE void round_block(size_t first, size_t count, rounding *t)
{
    const ffnn_operand x = {t->x->data + first * t->x->stride, t->x->stride, t->x->width};
    const float *input_scales = t->layer->weights->input_scales;
    row_scales scales;
    (FFNN_BITS == 8 ? scale_by_range : scale_by_norm)(&x, count, t->layer, &scales);
    for (size_t r = 0; r < count; r++) {
        float *words = t->words + (first + r) * t->stride;
        const float step = scales.step.of_row[r];
        if (!(step >= SMALLEST_STEP && step <= t->layer->largest_step)) {
            memset(words + ROW_EXCESS, 0, (t->width - ROW_EXCESS) * sizeof *words);
            t->float_rows++;
            continue;
        }
        const vec reciprocal = of_row(&scales.reciprocal, count, r);
        const vec offset = of_row(&scales.offset, count, r);
        if (FFNN_BITS == 8 && t->layer->must_round)
            EACH_GROUP(x.data + r * x.stride, input_scales, x.width, round_group_exactly,
                       vec_splat(step), reciprocal, offset, words);
        else
            EACH_GROUP(x.data + r * x.stride, input_scales, x.width, round_group, reciprocal,
                       offset, words);
        words[ROW_STEP] = step;
        if (FFNN_BITS == 8) {
            const int32_t whole_offset = (int32_t)offset[0];
            memcpy(words + ROW_OFFSET, &whole_offset, sizeof whole_offset);
            t->any_offset |= whole_offset;
        }
        if (FFNN_BITS == 8 && QUAD_WEIGHT_OFFSET)
            note_excess(words, t->width);
    }
}

/* ---- The layer ---- */

/* Whole groups, after a cache line for what is noted of the row. */
static size_t stride_of(const ffnn_dense *layer)
{
    return FFNN_MAX_LANES + ffnn_round_up(layer->inputs, GROUP * FFNN_MAX_LANES) / PER_WORD;
}

static size_t scratch_bytes(const ffnn_dense *layer, size_t rows)
{
    /* Skipping zeros takes no more for words than for floats. */
    const size_t gathered = rows > 1 ? ffnn_min(rows, GATHERED_ROWS) : 0;
    const size_t floats = rows * stride_of(layer) +
                          gathered * (ffnn_padded(layer->inputs) + ffnn_padded(layer->outputs));
    return floats * sizeof(float) + KERNEL(zero_skipping_scratch)(layer, rows);
}

/* In percent of non-zero words. See zero_skipping_pays() in plan/routes.c. */
static size_t sparse_below(const ffnn_dense *layer, size_t rows)
{
    const size_t vectors = ffnn_min(ffnn_divide_up(layer->outputs, VEC_LANES), 8);
    if (layer->inputs < FFNN_LEAST_SKIPPING_INPUTS)
        return 0;
    if (rows == 1)
        return ffnn_min(vectors * 19, 84);
    return 2 * vectors <= ACCUMULATORS ? ffnn_min(vectors * 15, 66) : vectors * 7;
}

/* What the columns' offsets took from the weights: each offset times the sum of the row. */
static void restore_offsets(const ffnn_tile *tile, const ffnn_dense *layer, const rounding *t)
{
    const float *offsets = t->layer->weights->column_offsets + layer->columns_before;
    const float *scale = t->layer->scale + layer->columns_before;
    const vec least = vec_splat(layer->epilogue.is_relu ? 0 : -INFINITY);
    for (size_t r = 0; r < tile->rows; r++) {
        const float *words = t->words + r * t->stride;
        float *out = tile->out + r * tile->out_stride;
        int32_t zero = 0;
        memcpy(&zero, words + ROW_OFFSET, sizeof zero);
        const int32_t sum =
            (int32_t)sum_of_bytes(words, t->width) - zero * (int32_t)(t->width * PER_WORD);
        const vec total = vec_splat((float)sum * words[ROW_STEP]);
        for (size_t j = 0; j < tile->width; j += VEC_LANES) {
            const vec y = vec_fma(total, vec_load(offsets + j) * vec_load(scale + j),
                                  vec_load_up_to(out + j, tile->width - j));
            vec_store_up_to(out + j, vec_max(least, y), tile->width - j);
        }
    }
    ffnn_activate(tile, &layer->epilogue);
}

static void multiply_words(const ffnn_tile *tile, const ffnn_dense *layer, const rounding *t,
                           const ffnn_dense_context *context)
{
    const size_t before = layer->columns_before;
    const ffnn_short_weights *weights = t->layer->weights;
    ffnn_tile words;
    words.rows = tile->rows;
    words.width = tile->width;
    words.in[0] = (ffnn_operand){t->words, t->stride, t->width};
    words.out = tile->out;
    words.out_stride = tile->out_stride;
    ffnn_dense in_words = *layer;
    in_words.inputs = t->width;
    in_words.packed[FFNN_IN_STRIPS] = weights->strips + before * t->width;
    in_words.column_sums = t->any_offset ? weights->column_sums + before : NULL;
    const bool has_offsets = FFNN_BITS == 8 && weights->column_offsets;
    if (has_offsets)
        in_words.epilogue = (ffnn_epilogue){0};
    in_words.epilogue.scale = t->layer->scale + before;
    in_words.epilogue.bias = t->layer->bias + before;
    const ffnn_dense_context in_any_order = {.scratch = context->scratch};
    const size_t percent = sparse_below(&in_words, tile->rows);
    if (percent && DENSE(is_sparse)(&words.in[0], tile->rows, percent))
        DENSE(zero_skipping)(&words, &in_words, &in_any_order);
    else
        DENSE(direct)(&words, &in_words, &in_any_order);
    if (has_offsets)
        restore_offsets(tile, layer, t);
}

static void multiply_floats(const ffnn_tile *tile, const ffnn_dense *layer,
                            const ffnn_dense_context *context)
{
    if (KERNEL(is_sparse)(&tile->in[0], tile->rows, FLOAT_PERCENT))
        KERNEL(zero_skipping)(tile, layer, context);
    else
        KERNEL(direct)(tile, layer, context);
}

/* The float weights are seldom in cache, so scattered rows are gathered to share one pass. */
static void redo_in_floats(const ffnn_tile *tile, const ffnn_dense *layer, const rounding *t,
                           const ffnn_dense_context *context)
{
    const size_t x_stride = ffnn_padded(layer->inputs), out_stride = ffnn_padded(layer->outputs);
    const size_t most = ffnn_min(tile->rows, GATHERED_ROWS);
    float *x = context->scratch, *out = x + most * x_stride;
    ffnn_dense_context rest = *context;
    rest.scratch = out + most * out_stride;
    for (size_t row = 0, left = t->float_rows; left;) {
        const size_t count = ffnn_min(left, most);
        size_t rows[GATHERED_ROWS];
        for (size_t i = 0; i < count; row++) {
            if ((t->words + row * t->stride)[ROW_STEP] != 0)
                continue;
            memcpy(x + i * x_stride, t->x->data + row * t->x->stride, layer->inputs * sizeof *x);
            rows[i++] = row;
        }
        multiply_floats(
            &(ffnn_tile){count, layer->outputs, {{x, x_stride, layer->inputs}}, out, out_stride},
            layer, &rest);
        for (size_t i = 0; i < count; i++)
            memcpy(tile->out + rows[i] * tile->out_stride, out + i * out_stride,
                   layer->outputs * sizeof *out);
        left -= count;
    }
}

static void run(const ffnn_tile *tile, const ffnn_dense *layer, const ffnn_dense_context *context)
{
    rounding t = {.x = &tile->in[0],
                  .layer = layer->packed[PACKING],
                  .words = (float *)context->scratch + FFNN_MAX_LANES,
                  .stride = stride_of(layer),
                  .width = ffnn_divide_up(layer->inputs, PER_WORD)};
    EACH_BLOCK(tile->rows, round_block, &t);
    ffnn_dense_context rest = *context;
    rest.scratch = (float *)context->scratch + tile->rows * t.stride;
    if (t.float_rows == tile->rows) {
        multiply_floats(tile, layer, &rest);
        return;
    }
    multiply_words(tile, layer, &t, &rest);
    if (t.float_rows)
        redo_in_floats(tile, layer, &t, &rest);
}

const ffnn_short_kernel DENSE(dense) = {run, scratch_bytes, IS_QUICKER};
