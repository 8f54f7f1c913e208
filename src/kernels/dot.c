/* The kernel for a layer with very few outputs: one dot product for each. */
#include "kernels/panel.h"
#include "kernels/row_blocks.h"

/* Rows that share each load of weights, and outputs that share each load of x. */
enum { TOGETHER = 4, MOST_COLUMNS = ACCUMULATORS / TOGETHER < 3 ? 2 : 3 };

typedef struct {
    const float *x, *weights;
    size_t x_stride, inputs;
} operands;

INLINE void add_products(size_t k, size_t left, vec *sums, int rows, int columns, operands o)
{
    UNROLLED
    for (int r = 0; r < rows; r++) {
        const vec x = vec_load_up_to(o.x + r * o.x_stride + k, left);
        UNROLLED
        for (int j = 0; j < columns; j++)
            sums[j * rows + r] =
                vec_fma(x, vec_load(o.weights + j * ffnn_padded(o.inputs) + k), sums[j * rows + r]);
    }
}

/* Row r's products for output j, still to be added across lanes, go to results[j * VEC_LANES + r].
 */
INLINE void multiply_rows(vec *results, int rows, int columns, operands o)
{
    vec sums[TOGETHER * MOST_COLUMNS] = {{0}};
    EACH_VECTOR(o.inputs, add_products, sums, rows, columns, o);
    UNROLLED
    for (int i = 0; i < rows * columns; i++)
        results[i / rows * VEC_LANES + i % rows] = sums[i];
}

INLINE void multiply_block(vec *results, size_t count, int columns, operands o)
{
    size_t r = 0;
    for (; count - r >= TOGETHER; r += TOGETHER, o.x += TOGETHER * o.x_stride)
        multiply_rows(results + r, TOGETHER, columns, o);
    for (; r < count; r++, o.x += o.x_stride)
        multiply_rows(results + r, 1, columns, o);
}

/* For the sums of one column, with a row in each lane. */
INLINE vec finish_column(const ffnn_epilogue *epilogue, size_t column, vec sums)
{
    const vec bias = vec_splat(epilogue->bias ? epilogue->bias[column] : 0);
    return vec_max(floor_of(epilogue), epilogue->scale
                                           ? vec_fma(sums, vec_splat(epilogue->scale[column]), bias)
                                           : sums + bias);
}

INLINE void dot_block(size_t first, size_t count, const ffnn_tile *tile, const ffnn_dense *layer,
                      size_t outputs)
{
    const size_t x_stride = tile->in[0].stride, out_stride = tile->out_stride;
    operands o = {tile->in[0].data + first * x_stride, layer->packed[FFNN_BY_OUTPUT], x_stride,
                  layer->inputs};
    for (size_t done = 0, columns = 0; done < outputs; done += columns) {
        vec rows[MOST_COLUMNS * VEC_LANES];
        columns = outputs - done < MOST_COLUMNS ? 1 : MOST_COLUMNS;
        if (columns == 1)
            multiply_block(rows, count, 1, o);
        else
            multiply_block(rows, count, MOST_COLUMNS, o);
        o.weights += columns * ffnn_padded(o.inputs);
        for (size_t j = 0; j < columns; j++) {
            const row_numbers results = {finish_column(
                &layer->epilogue, done + j, fold_rows(rows + j * VEC_LANES, count, vec_add))};
            float *out = tile->out + first * out_stride + done + j;
            if (out_stride == 1)
                vec_store_up_to(out, results.lanes, count);
            for (size_t r = 0; r < count && out_stride != 1; r++)
                out[r * out_stride] = results.of_row[r];
        }
    }
}

void KERNEL(dot)(const ffnn_tile *tile, const ffnn_dense *layer, const ffnn_dense_context *context)
{
    (void)context;
    if (layer->outputs == 1) /* the commonest, compiled apart */
        EACH_BLOCK(tile->rows, dot_block, tile, layer, 1);
    else
        EACH_BLOCK(tile->rows, dot_block, tile, layer, layer->outputs);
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
        multiply_rows(&sum, 1, 1, (operands){x, weights, 0, layer->inputs});
        sum = vec_fold(sum, vec_add);
        sums =
            j ? vec_select(vec_equal(lane_numbers(), vec_splat(lane_indices[j])), sum, sums) : sum;
    }
    finish_sums(layer, 0, &sums, 1, 1, out, 0, room);
}
