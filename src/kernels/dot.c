/* The kernel for a layer with very few outputs: one dot product for each. */
#include "kernels/panel.h"
#include "kernels/row_blocks.h"

enum { TOGETHER = 4 }; /* rows that share each load of weights */

INLINE void add_products(size_t column, size_t left, vec *sums, int rows, const float *x,
                         size_t x_stride, const float *weights)
{
    UNROLLED
    for (int r = 0; r < rows; r++)
        sums[r] = vec_fma(vec_load_up_to(x + r * x_stride + column, left),
                          vec_load(weights + column), sums[r]);
}

INLINE void multiply_rows(vec *results, int rows, const float *x, size_t x_stride,
                          const float *weights, size_t inputs)
{
    vec sums[TOGETHER] = {{0}};
    EACH_VECTOR(inputs, add_products, sums, rows, x, x_stride, weights);
    UNROLLED
    for (int r = 0; r < rows; r++)
        results[r] = sums[r];
}

/* For the sums of one column, with a row in each lane. */
INLINE vec finish_column(const ffnn_epilogue *epilogue, size_t column, vec sums)
{
    const vec bias = vec_splat(epilogue->bias ? epilogue->bias[column] : 0);
    return vec_max(floor_of(epilogue), epilogue->scale
                                           ? vec_fma(sums, vec_splat(epilogue->scale[column]), bias)
                                           : sums + bias);
}

INLINE void dot_block(size_t first, size_t count, const ffnn_tile *tile, const ffnn_dense *layer)
{
    const size_t inputs = layer->inputs, outputs = layer->outputs;
    const size_t x_stride = tile->in[0].stride, out_stride = tile->out_stride;
    const float *x = tile->in[0].data + first * x_stride;
    for (size_t j = 0; j < outputs; j++) {
        const float *weights =
            (const float *)layer->packed[FFNN_BY_OUTPUT] + j * ffnn_padded(inputs);
        vec rows[VEC_LANES];
        size_t r = 0;
        for (; count - r >= TOGETHER; r += TOGETHER)
            multiply_rows(rows + r, TOGETHER, x + r * x_stride, x_stride, weights, inputs);
        for (; r < count; r++)
            multiply_rows(rows + r, 1, x + r * x_stride, x_stride, weights, inputs);

        const row_numbers results = {
            finish_column(&layer->epilogue, j, fold_rows(rows, count, vec_add))};
        float *out = tile->out + first * out_stride + j;
        if (out_stride == 1)
            vec_store_up_to(out, results.lanes, count);
        for (r = 0; r < count && out_stride != 1; r++)
            out[r * out_stride] = results.of_row[r];
    }
}

void KERNEL(dot)(const ffnn_tile *tile, const ffnn_dense *layer, const ffnn_dense_context *context)
{
    (void)context;
    EACH_BLOCK(tile->rows, dot_block, tile, layer);
    ffnn_activate(tile, &layer->epilogue);
}

/* For a layer with no more inputs than a strip has columns, a vector of outputs at a time. The last
 * may overlap the one before. */
INLINE void short_dots(const ffnn_dense *layer, const float *x, float *out, size_t stride)
{
    enum { MOST_VECS = FFNN_STRIP_WIDTH / VEC_LANES };
    vec parts[MOST_VECS], sums[VEC_LANES];
    UNROLLED
    for (size_t k = 0; k < FFNN_STRIP_WIDTH; k += VEC_LANES)
        parts[k / VEC_LANES] =
            k < stride && k < layer->inputs ? vec_load_up_to(x + k, layer->inputs - k) : vec_zero();
    for (size_t done = 0; done < layer->outputs; done += VEC_LANES) {
        const size_t column = ffnn_min(done, layer->outputs - VEC_LANES);
        const float *weights = (const float *)layer->packed[FFNN_BY_OUTPUT] + column * stride;
        UNROLLED
        for (size_t j = 0; j < VEC_LANES; j++) {
            sums[j] = parts[0] * vec_load(weights + j * stride);
            UNROLLED
            for (size_t v = 1; v < MOST_VECS; v++)
                if (v * VEC_LANES < stride)
                    sums[j] =
                        vec_fma(parts[v], vec_load(weights + j * stride + v * VEC_LANES), sums[j]);
        }
        vec results = fold_rows(sums, VEC_LANES, vec_add);
        finish_sums(layer, column, &results, 1, 1, out + column, 0, layer->outputs);
    }
}

static __attribute__((noinline)) void many_dots(const ffnn_dense *layer, const float *x, float *out)
{
    /* clang-format off */
    switch (ffnn_padded(layer->inputs) / FFNN_MAX_LANES) {
    case 2:  short_dots(layer, x, out, 2 * FFNN_MAX_LANES); break;
    case 3:  short_dots(layer, x, out, 3 * FFNN_MAX_LANES); break;
    default: short_dots(layer, x, out, FFNN_STRIP_WIDTH);
    }
    /* clang-format on */
}

void KERNEL(lone_dot)(const ffnn_dense *layer, const float *x, float *out, size_t room)
{
    if (layer->outputs > VEC_LANES) {
        many_dots(layer, x, out);
        return;
    }
    const float *weights = layer->packed[FFNN_BY_OUTPUT];
    vec sums = vec_zero(); /* there are fewer outputs than lanes */
    for (size_t j = 0; j < layer->outputs; j++, weights += ffnn_padded(layer->inputs)) {
        vec sum;
        multiply_rows(&sum, 1, x, 0, weights, layer->inputs);
        sum = vec_fold(sum, vec_add);
        sums =
            j ? vec_select(vec_equal(lane_numbers(), vec_splat(lane_indices[j])), sum, sums) : sum;
    }
    finish_sums(layer, 0, &sums, 1, 1, out, 0, room);
}
