/* Products of many small matrices, for which a call to sgemm would cost more than its arithmetic.
 */
#include "kernels/affine.h"
#include "kernels/instances.h"
#include "kernels/shuffles.h"

/* ---- Two matrices that lie in one row ---- */

enum { MOST_ROWS = 4, MOST_VECS = 2 };

typedef struct {
    const float *left, *right;
    float *out;
    size_t rows, terms, columns;
} matrices;

/* `last` is the columns in the last vector. Each sum runs in order. */
INLINE void multiply_block(const matrices *m, size_t row, size_t column, int rows, int vecs,
                           size_t last)
{
    const float *left = m->left + row * m->terms, *right = m->right + column;
    vec sums[MOST_ROWS][MOST_VECS] = {{{0}}};
    for (size_t k = 0; k < m->terms; k++, right += m->columns) {
        UNROLLED
        for (int v = 0; v < vecs; v++) {
            const vec b = v + 1 < vecs ? vec_load(right + v * VEC_LANES)
                                       : vec_load_first(right + v * VEC_LANES, last);
            UNROLLED
            for (int r = 0; r < rows; r++)
                sums[r][v] = vec_fma(vec_splat(left[r * m->terms + k]), b, sums[r][v]);
        }
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vecs; v++)
            vec_store_up_to(m->out + (row + r) * m->columns + column + v * VEC_LANES, sums[r][v],
                            v + 1 < vecs ? VEC_LANES : last);
    }
}

INLINE void multiply_columns(const matrices *m, size_t column, int vecs, size_t last)
{
    /* The last block may overlap the one before. */
    for (size_t row = 0; m->rows >= MOST_ROWS && row < m->rows; row += MOST_ROWS)
        multiply_block(m, ffnn_min(row, m->rows - MOST_ROWS), column, MOST_ROWS, vecs, last);
    for (size_t row = 0; m->rows < MOST_ROWS && row < m->rows; row++)
        multiply_block(m, row, column, 1, vecs, last);
}

static void multiply(const matrices *m)
{
    for (size_t column = 0; column < m->columns; column += MOST_VECS * VEC_LANES) {
        const size_t left = ffnn_min(m->columns - column, MOST_VECS * VEC_LANES);
        if (left > VEC_LANES)
            multiply_columns(m, column, 2, left - VEC_LANES);
        else
            multiply_columns(m, column, 1, left);
    }
}

INLINE void add_products(size_t k, size_t left, const float *a, const float *b, vec *sums)
{
    *sums = vec_fma(vec_load_up_to(a + k, left), vec_load_up_to(b + k, left), *sums);
}

/* One column would use one lane, so the lanes take the terms instead. */
static void multiply_by_vector(const matrices *m)
{
    for (size_t row = 0; row < m->rows; row++) {
        vec sums = vec_zero();
        EACH_VECTOR(m->terms, add_products, m->left + row * m->terms, m->right, &sums);
        m->out[row] = vec_fold(sums, vec_add)[0];
    }
}

void KERNEL(product)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const size_t terms = parameters->terms;
    matrices m = {
        tile->in[0].data,         tile->in[1].data, tile->out, tile->in[0].width / terms, terms,
        tile->in[1].width / terms};
    for (size_t row = 0; row < tile->rows; row++) {
        if (m.columns == 1)
            multiply_by_vector(&m);
        else
            multiply(&m);
        m.left += tile->in[0].stride;
        m.right += tile->in[1].stride;
        m.out += tile->out_stride;
    }
}

/* ---- A dense layer of tiny groups ---- */

void KERNEL(tiny_groups)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const ffnn_tiny_groups *layer = parameters->table;
    const size_t inputs = layer->inputs, outputs = layer->outputs, bundle = layer->bundle;
    const size_t groups = t.width / outputs;
    const ffnn_affine affine = {NULL, layer->epilogue.scale, layer->epilogue.bias};
    const vec floor = vec_splat(layer->epilogue.is_relu ? 0.0f : -INFINITY);
    const uvec sources = (uvec)vec_load((const float *)layer->sources);
    for (size_t row = 0; row < t.rows; row++) {
        const float *x = t.in[0].data + row * t.in[0].stride, *weights = layer->weights;
        float *out = t.out + row * t.out_stride;
        for (size_t g = 0; g < groups; g += bundle, x += bundle * inputs) {
            const size_t count = ffnn_min(bundle, groups - g), window = (count - 1) * inputs + 1;
            vec sums = vec_zero();
            for (size_t k = 0; k < inputs; k++, weights += VEC_LANES)
                sums = vec_fma(permute(vec_load_first(x + k, window), sources), vec_load(weights),
                               sums);
            vec_store_first(out + g * outputs,
                            vec_max(floor, apply_affine(sums, affine, g * outputs)),
                            count * outputs);
        }
    }
    ffnn_activate(tile, &layer->epilogue);
}
