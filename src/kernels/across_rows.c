/* The kernel for a classifier's head. Ten outputs would leave much of a vector idle, so
 * here each lane is a row: the inputs are transposed on the way in, and the scores on the way out.
 * Softmax then needs no work across lanes at all. */
#include "kernels/panel.h"
#include "kernels/transcendental.h"

INLINE void transpose(vec *square)
{
    UNROLLED
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        const mask is_low = vec_less(lane_numbers(), vec_swap(lane_numbers(), distance));
        const mask is_high = vec_less(vec_swap(lane_numbers(), distance), lane_numbers());
        UNROLLED
        for (int i = 0; i < (int)VEC_LANES; i++) {
            if (i & distance)
                continue;
            const vec low = square[i], high = square[i + distance];
            square[i] = vec_select(is_high, vec_swap(high, distance), low);
            square[i + distance] = vec_select(is_low, vec_swap(low, distance), high);
        }
    }
}

INLINE void add_inputs(size_t first, size_t count, vec *sums, int outputs, const float *x,
                       size_t x_stride, const float *packed)
{
    const size_t stride = ffnn_padded((size_t)outputs);
    const float *weights = packed + first * stride;
    vec inputs[VEC_LANES];
    x += first;
    KEEP_POINTER(weights);
    UNROLLED
    for (size_t r = 0; r < VEC_LANES; r++, x += x_stride) {
        KEEP_POINTER(x);
        inputs[r] = vec_load_up_to(x, count);
    }
    transpose(inputs);
    UNROLLED
    for (size_t k = 0; k < VEC_LANES; k++) {
        if (k == count)
            break;
        UNROLLED
        for (int j = 0; j < outputs; j++)
            sums[j] = vec_fma(inputs[k], vec_splat(weights[k * stride + j]), sums[j]);
    }
}

/* The maximum may miss a NaN, but the sum cannot. */
INLINE void softmax(vec *scores, int outputs)
{
    vec top[2] = {scores[0], scores[0]}, sum[2] = {vec_zero(), vec_zero()};
    UNROLLED
    for (int j = 1; j < outputs; j++)
        top[j % 2] = vec_max(top[j % 2], scores[j]);
    UNROLLED
    for (int j = 0; j < outputs; j++) {
        scores[j] = exp_bounded(scores[j] - vec_max(top[0], top[1]));
        sum[j % 2] += scores[j];
    }
    const vec factor = 1.0f / (sum[0] + sum[1]);
    UNROLLED
    for (int j = 0; j < outputs; j++)
        scores[j] *= factor;
}

INLINE void head(const ffnn_tile *tile, const ffnn_dense *layer, int outputs)
{
    if (outputs > FFNN_MAX_HEAD_OUTPUTS || VEC_LANES < FFNN_MIN_HEAD_LANES)
        return;
    const ffnn_epilogue epilogue = layer->epilogue;
    const size_t x_stride = tile->in[0].stride, out_stride = tile->out_stride;
    for (size_t next = 0; next < tile->rows; next += VEC_LANES) {
        /* A last, short block overlaps the one before. */
        const size_t row = ffnn_min(next, tile->rows - VEC_LANES);
        vec sums[FFNN_MAX_LANES] = {{0}};
        EACH_VECTOR(layer->inputs, add_inputs, sums, outputs, tile->in[0].data + row * x_stride,
                    x_stride, layer->packed[FFNN_IN_STRIPS]);
        UNROLLED
        for (int j = 0; j < outputs; j++)
            sums[j] = finish_column(&epilogue, (size_t)j, sums[j]);
        if (epilogue.is_softmax)
            softmax(sums, outputs);
        UNROLLED
        for (size_t column = 0; column < (size_t)outputs; column += VEC_LANES) {
            float *out = tile->out + row * out_stride + column;
            transpose(sums + column);
            UNROLLED
            for (size_t r = 0; r < VEC_LANES; r++, out += out_stride) {
                KEEP_POINTER(out);
                vec_store_up_to(out, sums[column + r], outputs - column);
            }
        }
    }
}

#define DEFINE_WIDTH(outputs)                                                                      \
    static void head_of_##outputs(const ffnn_tile *tile, const ffnn_dense *layer)                  \
    {                                                                                              \
        if ((outputs) >= FFNN_MIN_HEAD_OUTPUTS)                                                    \
            head(tile, layer, outputs);                                                            \
    }
#define LIST_WIDTH(outputs) head_of_##outputs,
EACH_PANEL_VECS(DEFINE_WIDTH)

void KERNEL(across_rows)(const ffnn_tile *tile, const ffnn_dense *layer,
                         const ffnn_dense_context *context)
{
    static void (*const widths[])(const ffnn_tile *,
                                  const ffnn_dense *) = {EACH_PANEL_VECS(LIST_WIDTH)};
    (void)context;
    widths[layer->outputs - 1](tile, layer);
    if (!layer->epilogue.is_softmax)
        ffnn_activate(tile, &layer->epilogue);
}
