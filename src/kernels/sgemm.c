/* Dense layers on OpenBLAS: a product, and then one pass over its sums while they are in cache. */
#include <string.h>

#include "blas/blas.h"
#include "kernels/dense.h"

/* The product of some rows, some inputs and a plain matrix of weights, into the tile's output. */
static ffnn_blas_product product_of(const ffnn_tile *tile, const void *weights, size_t stride)
{
    return (ffnn_blas_product){.rows = tile->rows,
                               .inputs = tile->in[0].width,
                               .outputs = tile->width,
                               .x = tile->in[0].data,
                               .x_stride = tile->in[0].stride,
                               .weights = weights,
                               .weight_stride = stride,
                               .out = tile->out,
                               .out_stride = tile->out_stride};
}

/* Take the sums that `p` left to the tile's output, from `row` and `column` on. */
static void finish(const ffnn_tile *tile, const ffnn_dense *layer,
                   const ffnn_parameters *parameters, const ffnn_blas_product *p, size_t row,
                   size_t column, size_t width)
{
    ffnn_tile block;
    block.rows = p->rows;
    block.width = ffnn_min(width, tile->width - column);
    block.in[0] = (ffnn_operand){p->out, p->out_stride, block.width};
    block.out = tile->out + row * tile->out_stride + column;
    block.out_stride = tile->out_stride;
    layer->epilogue.pass(&block, parameters);
}

static void finish_rows(const ffnn_tile *tile, const ffnn_dense *layer)
{
    if (layer->epilogue.is_rowwise)
        ffnn_activate(tile, &layer->epilogue);
}

/* ---- On the strips as they lie, for the small-matrix kernels, which pack nothing ---- */

enum {
    BLOCK_ROWS = 6, /* in those kernels' registers */
    CALL_ROWS = 48, /* so that the sums are still in the first-level cache for the pass */
    SHORT_TILE = 96,
    SECTION_INPUTS = 1024, /* so that a strip's section fits the second-level cache */
};

size_t ffnn_sgemm_on_strips_scratch(const ffnn_dense *layer, size_t rows)
{
    return layer->outputs % FFNN_MAX_LANES ? rows * FFNN_STRIP_WIDTH * sizeof(float) : 0;
}

/* The bare sums of some columns within one strip, by the direct kernel. */
static void multiply_directly(const ffnn_tile *tile, const ffnn_dense *layer, size_t first,
                              size_t end, const ffnn_dense_context *context)
{
    ffnn_dense bare = *layer;
    bare.first_column = first;
    bare.outputs = ffnn_min(end, layer->outputs);
    bare.epilogue.scale = bare.epilogue.bias = NULL;
    bare.epilogue.is_relu = false;
    bare.epilogue.activation = NULL;
    context->direct(tile, &bare, context);
}

/* The small-matrix kernels take a last, odd vector of outputs slowly, which costs a layer of 200
 * or 300 outputs 2% to 5%. */
static bool multiply_odd_vector(const ffnn_tile *tile, const ffnn_dense *layer, size_t column,
                                const ffnn_dense_context *context)
{
    const size_t stride = ffnn_strip_stride(layer->outputs, column);
    if (!context->direct || stride / FFNN_MAX_LANES % 2 == 0)
        return false;
    multiply_directly(tile, layer, column + stride - FFNN_MAX_LANES, column + stride, context);
    return true;
}

/* They also take the rows after their last whole block by twos and ones, each a pass over the
 * strip. In a short tile that costs up to 8%, so the direct kernel takes four to nine rows. */
static size_t rows_left_over(const ffnn_tile *tile, const ffnn_dense_context *context)
{
    const size_t rows = tile->rows % BLOCK_ROWS;
    if (!context->direct || !rows || tile->rows < 3 * (size_t)BLOCK_ROWS ||
        tile->rows >= SHORT_TILE)
        return 0;
    return rows < 4 ? rows + BLOCK_ROWS : rows;
}

static void multiply_left_over(const ffnn_tile *rest, const ffnn_dense *layer, size_t column,
                               const ffnn_dense_context *context)
{
    multiply_directly(rest, layer, column, column + FFNN_STRIP_WIDTH, context);
    const ffnn_parameters parameters = ffnn_pass_parameters(&layer->epilogue, column);
    const ffnn_blas_product sums = {
        .rows = rest->rows, .out = rest->out + column, .out_stride = rest->out_stride};
    finish(rest, layer, &parameters, &sums, 0, column, FFNN_STRIP_WIDTH);
}

static void multiply_strip(const ffnn_tile *tile, const ffnn_dense *layer, size_t column,
                           const ffnn_dense_context *context)
{
    const size_t inputs = layer->inputs, stride = ffnn_strip_stride(layer->outputs, column);
    const float *strip = (const float *)layer->packed[FFNN_IN_STRIPS] + column * inputs;
    const ffnn_parameters parameters = ffnn_pass_parameters(&layer->epilogue, column);
    /* sgemm writes the padding too, and where the output has none, it writes to scratch. */
    const bool is_begun = multiply_odd_vector(tile, layer, column, context);
    const bool fits = is_begun || (column + stride <= layer->room && stride <= tile->out_stride);
    float *sums = fits ? tile->out + column : context->scratch;
    ffnn_blas_product p = product_of(tile, strip, stride);
    p.outputs = is_begun ? stride - FFNN_MAX_LANES : stride;
    p.out_stride = fits ? tile->out_stride : stride;

    const size_t section = ffnn_even_part(inputs, SECTION_INPUTS);
    const size_t most_rows = ffnn_min(CALL_ROWS, FFNN_BLAS_SMALL_PRODUCT / (section * stride));
    const size_t height = most_rows / BLOCK_ROWS * BLOCK_ROWS;
    for (size_t k = 0; k < inputs; k += section) {
        p.inputs = ffnn_min(section, inputs - k);
        p.weights = strip + k * stride;
        p.adds = k > 0;
        for (size_t row = 0; row < tile->rows; row += height) {
            p.rows = ffnn_min(height, tile->rows - row);
            p.x = tile->in[0].data + row * p.x_stride + k;
            p.out = sums + row * p.out_stride;
            if (p.outputs)
                ffnn_blas_multiply(&p);
            if (k + p.inputs == inputs)
                finish(tile, layer, &parameters, &p, row, column, stride);
        }
    }
}

void ffnn_sgemm_on_strips(const ffnn_tile *tile, const ffnn_dense *layer,
                          const ffnn_dense_context *context)
{
    const size_t left_over = rows_left_over(tile, context);
    const ffnn_tile blocks = ffnn_rows_of(tile, 0, tile->rows - left_over);
    const ffnn_tile rest = ffnn_rows_of(tile, left_over ? blocks.rows : 0, left_over);
    ffnn_blas_enter(context->blas);
    for (size_t column = 0; column < layer->outputs; column += FFNN_STRIP_WIDTH) {
        multiply_strip(&blocks, layer, column, context);
        if (left_over)
            multiply_left_over(&rest, layer, column, context);
    }
    ffnn_blas_leave();
    finish_rows(tile, layer);
}

/* ---- For the kernels that pack x on every call, which one strip does not repay. A block of
 * several strips is gathered into scratch, so the model needs no second layout. ---- */

/* OpenBLAS's own blocks have about as many inputs. Narrower ones measured 2% slower. */
enum { GATHERED_INPUTS = 320, GATHERED_OUTPUTS = 1024 };

size_t ffnn_sgemm_gathered_scratch(const ffnn_dense *layer, size_t rows)
{
    (void)rows;
    return ffnn_min(layer->inputs, GATHERED_INPUTS) *
           (ffnn_min(ffnn_padded(layer->outputs), GATHERED_OUTPUTS) + FFNN_MAX_LANES) *
           sizeof(float);
}

static void gather(const ffnn_dense *layer, size_t first_input, size_t first_column,
                   const ffnn_blas_product *p, float *block)
{
    const size_t to_stride = p->weight_stride;
    for (size_t j = 0; j < p->outputs; j += FFNN_STRIP_WIDTH) {
        const size_t stride = ffnn_strip_stride(layer->outputs, first_column + j);
        const float *from = (const float *)layer->packed[FFNN_IN_STRIPS] +
                            (first_column + j) * layer->inputs + first_input * stride;
        float *to = block + j;
        /* Copies of a fixed size are a few moves; others would start a string instruction. */
        for (size_t k = p->inputs; k; k--, from += stride, to += to_stride)
            for (size_t i = 0; i < FFNN_STRIP_WIDTH; i += FFNN_MAX_LANES)
                if (i < stride)
                    memcpy(to + i, from + i, FFNN_MAX_LANES * sizeof *to);
    }
}

void ffnn_sgemm_gathered(const ffnn_tile *tile, const ffnn_dense *layer,
                         const ffnn_dense_context *context)
{
    const size_t section = ffnn_even_part(layer->inputs, GATHERED_INPUTS);
    const size_t width =
        ffnn_round_up(ffnn_even_part(layer->outputs, GATHERED_OUTPUTS), FFNN_STRIP_WIDTH);
    ffnn_blas_product p = product_of(tile, context->scratch, 0);
    ffnn_blas_enter(context->blas);
    for (size_t column = 0; column < layer->outputs; column += width) {
        p.outputs = ffnn_min(width, layer->outputs - column);
        p.weight_stride = ffnn_padded(p.outputs) + FFNN_MAX_LANES; /* off a power of two */
        p.out = tile->out + column;
        for (size_t k = 0; k < layer->inputs; k += section) {
            p.inputs = ffnn_min(section, layer->inputs - k);
            p.x = tile->in[0].data + k;
            p.adds = k > 0;
            gather(layer, k, column, &p, context->scratch);
            ffnn_blas_multiply(&p);
        }
        const ffnn_parameters parameters = ffnn_pass_parameters(&layer->epilogue, column);
        finish(tile, layer, &parameters, &p, 0, column, width);
    }
    ffnn_blas_leave();
    finish_rows(tile, layer);
}

/* ---- In one call ---- */

static void multiply_whole(const ffnn_blas_product *p, const ffnn_dense_context *context)
{
    ffnn_blas_enter(context->blas);
    ffnn_blas_multiply(p);
    ffnn_blas_leave();
}

void ffnn_sgemm_by_output(const ffnn_tile *tile, const ffnn_dense *layer,
                          const ffnn_dense_context *context)
{
    ffnn_blas_product p =
        product_of(tile, layer->packed[FFNN_BY_OUTPUT], ffnn_padded(layer->inputs));
    p.layout = FFNN_OUTPUTS_BY_INPUTS;
    multiply_whole(&p, context);
    const ffnn_parameters parameters = ffnn_pass_parameters(&layer->epilogue, 0);
    finish(tile, layer, &parameters, &p, 0, 0, p.outputs);
    finish_rows(tile, layer);
}

/* A layer in double has no epilogue. */
void ffnn_dgemm(const ffnn_tile *tile, const ffnn_dense *layer, const ffnn_dense_context *context)
{
    ffnn_blas_product p = product_of(tile, layer->packed[FFNN_IN_DOUBLE], layer->outputs);
    p.is_double = true;
    p.x_stride /= 2;
    p.out_stride /= 2;
    multiply_whole(&p, context);
}
