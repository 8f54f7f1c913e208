/* The kernel for one row through a small layer, where setting up would be most of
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

#define DEFINE_WIDTH(vecs)                                                                         \
    static void lone_row_##vecs(const ffnn_dense *layer, const float *x, float *out, size_t room)  \
    {                                                                                              \
        if ((vecs) <= PANEL_VECS)                                                                  \
            lone_row(layer, x, out, room, vecs);                                                   \
    }
#define LIST_WIDTH(vecs) lone_row_##vecs,
EACH_PANEL_VECS(DEFINE_WIDTH)
ffnn_row_kernel *const KERNEL(lone_row)[] = {EACH_PANEL_VECS(LIST_WIDTH)};
