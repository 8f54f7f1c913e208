/* What our own dense kernels share: finding a panel, adding terms to sums, and finishing those.
 * The direct and zero-skipping kernels start each sum at zero and can add its terms in input order,
 * so their bits agree. */
#ifndef FFNN_KERNELS_PANEL_H
#define FFNN_KERNELS_PANEL_H

#include "base/sizes.h"
#include "kernels/arithmetic.h"

#define CACHE_LINE ((size_t)64)

enum { MAX_ROWS = 8 }; /* in a register block; more would run out of address registers */

/* These make the compiler hold a value in a register, where it would rather load it again or
 * work out its address again. */
#define KEEP_POINTER(pointer) __asm__("" : "+r"(pointer))
#if defined(__AVX2__)
#define KEEP_VEC(v) __asm__("" : "+v"(v))
#else
#define KEEP_VEC(v) (void)(v)
#endif

/* Into the second-level cache. */
INLINE void prefetch_for_later(const void *line)
{
    __builtin_prefetch(line, 0, 1);
}

enum { STRIP_VECS = FFNN_STRIP_WIDTH / VEC_LANES };

/* Up to PANEL_VECS vectors of columns: part of a strip, a whole one, or two. */
typedef struct {
    const float *weights;
    size_t stride;
    size_t column, vecs;
} panel;

/* To keep the library small, integers are compiled for fewer shapes. Several rows take a second
 * strip only if it is whole, and a kernel that pays only on one row takes one at a time. */
#define TALLEST (IS_QUICKER ? MAX_ROWS : 1)

INLINE size_t compiled_width(size_t vecs, size_t rows)
{
    const bool is_split = IS_SHORT && rows > 1 && vecs > STRIP_VECS && vecs < PANEL_VECS;
    return is_split ? STRIP_VECS : ffnn_min(vecs, PANEL_VECS);
}

INLINE panel panel_at(const ffnn_dense *layer, size_t column, size_t rows)
{
    const size_t strip = column / FFNN_STRIP_WIDTH * FFNN_STRIP_WIDTH;
    const size_t width = ffnn_min(PANEL_WIDTH, layer->outputs - column);
    return (panel){(const float *)layer->packed[FFNN_IN_STRIPS] + strip * layer->inputs +
                       (column - strip),
                   ffnn_strip_stride(layer->outputs, strip), column,
                   compiled_width(ffnn_divide_up(width, VEC_LANES), rows)};
}

/* The strides of the strips that a panel fills; 0 if there is no second. */
INLINE size_t first_stride(int vecs)
{
    return ffnn_strip_stride(vecs * VEC_LANES, 0);
}

INLINE size_t second_stride(int vecs)
{
    return vecs > STRIP_VECS ? ffnn_strip_stride(vecs * VEC_LANES, FFNN_STRIP_WIDTH) : 0;
}

INLINE vec load_weights(const float *first, const float *second, int v)
{
    return vec_load(v < STRIP_VECS ? first + v * VEC_LANES : second + (v - STRIP_VECS) * VEC_LANES);
}

/* Add one input's terms to `rows` x `vecs` sums. `more` is that input's row of a second strip. */
INLINE void add_input(vec *sums, int rows, int vecs, const float *x, size_t x_stride,
                      const float *weights, const float *more)
{
    /* Whichever of the two is smaller waits in registers. */
    vec held[MAX_ROWS];
    if (vecs <= rows) {
        UNROLLED
        for (int v = 0; v < vecs; v++)
            held[v] = load_weights(weights, more, v);
        UNROLLED
        for (int i = 0; i < rows * vecs; i++)
            sums[i] = multiply_add(splat_input(x + i / vecs * x_stride), held[i % vecs], sums[i]);
    } else {
        UNROLLED
        for (int r = 0; r < rows; r++)
            held[r] = splat_input(x + r * x_stride);
        UNROLLED
        for (int v = 0; v < vecs; v++) {
            vec w = load_weights(weights, more, v);
            if (rows > 1)
                KEEP_VEC(w);
            UNROLLED
            for (int r = 0; r < rows; r++)
                sums[r * vecs + v] = multiply_add(held[r], w, sums[r * vecs + v]);
        }
    }
}

/* Add `chains` groups of `count` sums into the first, pairwise. */
INLINE void join_chains(vec *sums, int count, int chains)
{
    UNROLLED
    for (int i = count * chains - 1; i >= count; i--) {
        vec *into = &sums[i % count + i / count / 2 * count];
        *into = add_sums(*into, sums[i]);
    }
}

/* ---- The part of the epilogue that is done in registers ---- */

INLINE vec floor_of(const ffnn_epilogue *epilogue)
{
    return vec_splat(epilogue->is_relu ? 0.0f : -INFINITY);
}

/* Scale, add the bias, apply ReLU and store `rows` x `vecs` sums that start at `column`. A row of
 * the layer's output has `room` for that many floats; whole vectors are quicker to read back. */
INLINE void finish_sums(const ffnn_dense *layer, size_t column, vec *sums, int rows, int vecs,
                        float *out, size_t out_stride, size_t room)
{
    const float *scale = layer->epilogue.scale, *bias = layer->epilogue.bias;
    const size_t last = room - column - (size_t)(vecs - 1) * VEC_LANES;
    if (IS_SHORT || scale) {
        UNROLLED
        for (int i = 0; i < rows * vecs; i++)
            sums[i] = vec_fma(sums[i], vec_load(scale + column + i % vecs * VEC_LANES),
                              vec_load(bias + column + i % vecs * VEC_LANES));
    } else {
        /* Adding even a zero bias turns -0 into 0, which skipping a term would not. */
        UNROLLED
        for (int v = 0; v < vecs; v++) {
            const vec term = bias ? vec_load(bias + column + v * VEC_LANES) : vec_zero();
            UNROLLED
            for (int r = 0; r < rows; r++)
                sums[r * vecs + v] += term;
        }
    }
    const vec floor = floor_of(&layer->epilogue);
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vecs; v++)
            vec_store_up_to(out + v * VEC_LANES, vec_max(floor, sums[r * vecs + v]),
                            v + 1 < vecs ? VEC_LANES : last);
        out += out_stride;
    }
}

/* X(1) ... X(16), to compile a kernel once for each width of panel. */
#define EACH_PANEL_VECS(X)                                                                         \
    X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)

#endif
