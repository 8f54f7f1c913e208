/* What every kernel for a dense layer is given. plan/routes.c lists them, and picks among them. */
#ifndef FFNN_KERNELS_DENSE_H
#define FFNN_KERNELS_DENSE_H

#include "base/short_weights.h"
#include "kernels/operands.h"

/* What follows x W: activation(x W * scale + bias). Our own kernels scale, add the bias and apply
 * ReLU in registers, and then call ffnn_activate(). sgemm is followed by `pass`. */
typedef struct {
    const float *scale, *bias; /* `scale` may be NULL, or both */
    bool is_relu, is_softmax;
    bool is_rowwise;            /* the activation needs whole rows */
    ffnn_kernel *activation;    /* NULL for none, and for ReLU */
    ffnn_kernel *pass;          /* element-wise: the whole epilogue, unless that is row-wise */
    ffnn_parameters parameters; /* of the activation alone */
} ffnn_epilogue;

/* Where a model's weights are likely to be found, going by their size. */
typedef enum { FFNN_NEAR, FFNN_FAR /* in the last-level cache */, FFNN_IN_MEMORY } ffnn_distance;

/* A layer in int16 or int8. Each row of x is rounded to multiples of a step of its own. */
typedef struct {
    const ffnn_short_weights *weights;
    const float *scale, *bias; /* the epilogue's, with the step of each column of W */
    /* A row that needs a coarser step stays in float32, as one with a NaN does. */
    float largest_step;
    bool rows_are_whole; /* x holds whole numbers, so the step is 1 */
    bool must_round;     /* the model itself asks for it, to the letter of DynamicQuantizeLinear */
} ffnn_short_layer;

typedef struct ffnn_dense {
    size_t inputs, outputs;
    size_t room; /* floats that may be written in a row: `outputs`, or that with padding */
    /* NULL for those that the plan did not ask for. An integer one is an ffnn_short_layer. */
    const void *packed[FFNN_PACKING_COUNT];
    size_t columns_before;      /* in the integer packings, if this is part of a layer */
    const int32_t *column_sums; /* for the kernels in words, unless no row has an offset */
    ffnn_distance weights_are;
    bool expects_zeros;  /* it follows a ReLU, and may skip those zeros */
    size_t first_column; /* the direct kernel leaves those before it alone */
    ffnn_epilogue epilogue;
    /* See plan/chains.c. `across_rows` goes on through `next`, and writes the last one's output. */
    bool starts_chain;
    const struct ffnn_dense *next;
} ffnn_dense;

typedef struct ffnn_dense_context ffnn_dense_context;

/* The tile's first operand through the layer, epilogue and all. */
typedef void ffnn_dense_kernel(const ffnn_tile *tile, const ffnn_dense *layer,
                               const ffnn_dense_context *context);

/* One thread's means for a run. */
struct ffnn_dense_context {
    void *scratch; /* aligned, and as large as the kernel asked for */
    struct ffnn_blas_workspace *blas;
    bool in_order;             /* each sum runs in input order, whatever the number of rows */
    ffnn_dense_kernel *direct; /* for what sgemm does badly; NULL if sgemm must do everything */
};

/* Where describing a tile would cost too much: one row, short of its activation. */
typedef void ffnn_row_kernel(const ffnn_dense *layer, const float *x, float *out, size_t room);

/* Some rows of a dense layer's tile. */
static inline ffnn_tile ffnn_rows_of(const ffnn_tile *tile, size_t first, size_t count)
{
    const ffnn_operand x = tile->in[0];
    return (ffnn_tile){count,
                       tile->width,
                       {{x.data + first * x.stride, x.stride, x.width}},
                       tile->out + first * tile->out_stride,
                       tile->out_stride};
}

static inline void ffnn_activate(const ffnn_tile *tile, const ffnn_epilogue *epilogue)
{
    if (!epilogue->activation)
        return;
    ffnn_tile in_place;
    in_place.rows = tile->rows;
    in_place.width = tile->width;
    in_place.in[0] = (ffnn_operand){tile->out, tile->out_stride, tile->width};
    in_place.out = tile->out;
    in_place.out_stride = tile->out_stride;
    epilogue->activation(&in_place, &epilogue->parameters);
}

/* The epilogue of the layer's columns from `column` on. A row-wise activation is left out. */
static inline ffnn_epilogue ffnn_epilogue_from(const ffnn_epilogue *whole, size_t column)
{
    ffnn_epilogue part = *whole;
    part.scale = whole->scale ? whole->scale + column : NULL;
    part.bias = whole->bias ? whole->bias + column : NULL;
    part.activation = whole->is_rowwise ? NULL : whole->activation;
    part.is_rowwise = part.is_softmax = false;
    return part;
}

/* Under these, `pass` takes bare sums of the columns from `column` on to their results. */
static inline ffnn_parameters ffnn_pass_parameters(const ffnn_epilogue *epilogue, size_t column)
{
    ffnn_parameters parameters = epilogue->parameters;
    parameters.affine.scale = epilogue->scale ? epilogue->scale + column : NULL;
    parameters.affine.bias = epilogue->bias ? epilogue->bias + column : NULL;
    return parameters;
}

/* ---- OpenBLAS's kernels (sgemm.c) ---- */

ffnn_dense_kernel ffnn_sgemm_on_strips, ffnn_sgemm_gathered, ffnn_sgemm_by_output, ffnn_dgemm;
/* In bytes, for tiles of up to `rows` rows. */
size_t ffnn_sgemm_on_strips_scratch(const ffnn_dense *layer, size_t rows);
size_t ffnn_sgemm_gathered_scratch(const ffnn_dense *layer, size_t rows);

/* ---- Our own ---- */

/* The layers and instruction sets that `across_rows` is compiled for. */
#define FFNN_MAX_NARROW FFNN_STRIP_WIDTH
#define FFNN_MIN_ACROSS_LANES 8

/* With fewer, marking the zeros costs more than skipping them saves. */
#define FFNN_LEAST_SKIPPING_INPUTS 33

/* The zero-skipping kernel passes over the weights once for so many rows. */
#define FFNN_SKIPPING_ROWS ((size_t)128)

/* The direct kernel keeps a sum of up to this many inputs in registers throughout. */
#define FFNN_SHORTEST_SECTION 256

typedef struct {
    ffnn_dense_kernel *run;
    size_t (*scratch)(const ffnn_dense *layer, size_t rows);
    bool is_quicker; /* in arithmetic than the next longer precision, and not only to fetch */
} ffnn_short_kernel;

typedef struct {
    size_t panel_width;  /* the columns whose sums for one row stay in registers together */
    size_t accumulators; /* vectors that a kernel keeps in registers */
    ffnn_dense_kernel *direct, *zero_skipping;
    ffnn_row_kernel *const *lone_row; /* for one panel, by its vectors less one */
    ffnn_dense_kernel *across_rows;   /* for at least as many rows as a vector has lanes */
    ffnn_dense_kernel *dot;           /* on FFNN_BY_OUTPUT */
    ffnn_row_kernel *lone_dot;        /* likewise */
    ffnn_dense_kernel *in_double;     /* on FFNN_IN_DOUBLE */
    const ffnn_short_kernel *int16, *int8;
    size_t (*zero_skipping_scratch)(const ffnn_dense *layer, size_t rows);
    /* Whether fewer than `percent` in a hundred of a sample of x are non-zero. */
    bool (*is_sparse)(const ffnn_operand *x, size_t rows, size_t percent);
} ffnn_dense_kernels;

#endif
