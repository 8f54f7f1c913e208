/* The kernel for a few rows, one by one, through a small layer, where setting up would be most of
 * the work. Each width is compiled apart, with every stride a constant. */
#include "kernels/panel.h"

INLINE void lone_row(const ffnn_dense *layer, const float *x, float *out, size_t room, int vecs)
{
    /* Neighbouring inputs go to separate sums, so that each does not wait for the one before. */
    const int chains = vecs <= 2 ? 4 : vecs <= 4 ? 2 : 1;
    const size_t stride = first_stride(vecs), second = second_stride(vecs);
    const float *weights = layer->packed[FFNN_IN_STRIPS];
    const float *more = second ? weights + layer->inputs * FFNN_STRIP_WIDTH : weights;
    vec sums[ACCUMULATORS] = {{0}};
    size_t left = layer->inputs;
    for (; left >= (size_t)chains; left -= chains) {
        UNROLLED
        for (int c = 0; c < chains; c++, x++, weights += stride, more += second)
            add_input(sums + (size_t)c * vecs, 1, vecs, x, 0, weights, more);
    }
    UNROLLED
    for (int c = 0; c < chains - 1; c++)
        if ((size_t)c < left)
            add_input(sums + (size_t)c * vecs, 1, vecs, x + c, 0, weights + c * stride,
                      more + c * second);
    join_chains(sums, vecs, chains);
    finish_sums(layer, 0, sums, 1, vecs, out, 0, room);
}

INLINE void lone_rows(const ffnn_tile *tile, const ffnn_dense *layer, int vecs)
{
    const ffnn_operand *x = &tile->in[0];
    for (size_t row = 0; row < tile->rows; row++)
        lone_row(layer, x->data + row * x->stride, tile->out + row * tile->out_stride, layer->room,
                 vecs);
    ffnn_activate(tile, &layer->epilogue);
}

/* Whole vectors on the stack reach the activation sooner than a partial store would. */
INLINE void activated_row(const ffnn_tile *tile, const ffnn_dense *layer, int vecs)
{
    vec product[PANEL_VECS];
    lone_row(layer, tile->in[0].data, (float *)product, PANEL_WIDTH, vecs);
    ffnn_tile row;
    row.rows = 1;
    row.width = row.out_stride = layer->outputs;
    row.in[0] = (ffnn_operand){(const float *)product, layer->outputs, layer->outputs};
    row.out = tile->out;
    layer->epilogue.activation(&row, &layer->epilogue.parameters);
}

/* The commonest case calls nothing, and so needs no frame. */
#define DEFINE_WIDTH(vecs)                                                                         \
    static __attribute__((noinline)) void others_##vecs(const ffnn_tile *tile,                     \
                                                        const ffnn_dense *layer)                   \
    {                                                                                              \
        if ((vecs) <= PANEL_VECS)                                                                  \
            tile->rows == 1 ? activated_row(tile, layer, vecs) : lone_rows(tile, layer, vecs);     \
    }                                                                                              \
    static void lone_row_##vecs(const ffnn_tile *tile, const ffnn_dense *layer,                    \
                                const ffnn_dense_context *context)                                 \
    {                                                                                              \
        (void)context;                                                                             \
        if (tile->rows > 1 || layer->epilogue.activation)                                          \
            others_##vecs(tile, layer);                                                            \
        else if ((vecs) <= PANEL_VECS)                                                             \
            lone_row(layer, tile->in[0].data, tile->out, layer->room, vecs);                       \
    }
#define LIST_WIDTH(vecs) lone_row_##vecs,
EACH_PANEL_VECS(DEFINE_WIDTH)
ffnn_dense_kernel *const KERNEL(lone_row)[] = {EACH_PANEL_VECS(LIST_WIDTH)};
