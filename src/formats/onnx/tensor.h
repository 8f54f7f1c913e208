/* An ONNX tensor while the file is lowered: a constant, or a value of the row-wise graph.
 *
 * A shape is the one that the tensor has in a batch of one row, and the row holds its elements in
 * C order. The shape also records which axis grows with the batch, so that an operator which would
 * mix rows can be refused. A file whose batch is fixed at 1 has no such axis: nothing can mix. */
#ifndef FFNN_FORMATS_ONNX_TENSOR_H
#define FFNN_FORMATS_ONNX_TENSOR_H

#include "base/sizes.h"
#include "formats/elements.h"
#include "graph/graph.h"

enum { ONNX_MAX_RANK = 8 };

typedef struct {
    size_t rank;
    size_t dims[ONNX_MAX_RANK];
    bool is_batch[ONNX_MAX_RANK]; /* at most one axis: its length is dims[axis] x the batch size */
} onnx_shape;

typedef enum {
    ONNX_PENDING, /* its node has not been lowered yet */
    ONNX_CONSTANT,
    ONNX_ROWS,
    ONNX_SEQUENCE, /* `data` is shape.dims[0] tensors; on a batch axis, for each row in turn */
    ONNX_REFUSED   /* `data` says why; an error only if an output needs it */
} onnx_kind;

typedef struct onnx_tensor onnx_tensor;
struct onnx_tensor {
    onnx_kind kind;
    ffnn_element type;
    onnx_shape shape;

    /* A constant. Strings are stored as ProtobufCBinaryData until onnx_encode_texts(). */
    ffnn_element storage;
    bool is_transposed;      /* a matrix whose `data` is in column order */
    const void *data;        /* one whole allocation from the pool */
    const bool *times_batch; /* if not NULL, the elements that stand for a multiple of the batch */
    uint8_t bits;            /* of an integer type that stands for a shorter one; otherwise 0 */
    const struct onnx_dequantized *dequantized; /* see quantization.c; may be NULL */

    /* Rows. The value has the tensor's type, except that a 16-bit real may be a float32, an index a
     * real, and text the integer that it spells. */
    ffnn_value value;
    /* Above 1, the batch axis has so many stretches, each with the rows in order, as when the
     * members of an ensemble are stacked along it. Operators leave this to onnx_lower_operator().
     */
    size_t batch_repeats;
    ffnn_value narrow;  /* one column that `value` merely repeats; otherwise `value` */
    bool is_exact_cast; /* `value` casts reals that are whole, and within its type */
    bool is_decision;   /* it is the index of the largest of `scores`, or the label of that index */
    ffnn_value scores, position;  /* of a decision: `position` is that index */
    const onnx_tensor *labels;    /* of a decision's classes, or else of the columns; may be NULL */
    const onnx_tensor *decisions; /* if it is nothing but several decisions side by side */
    size_t decision_count;

    /* Refused, but a few operators can still use it. At most one is set. */
    const onnx_tensor *row_numbers;   /* see operators/row_numbers.c */
    const struct onnx_ragged *ragged; /* see operators/branches.c */
};

/* An element of a constant. */
typedef struct {
    double value;    /* for text, its code */
    int64_t integer; /* the same, exactly, for an integer type */
    bool times_batch;
} onnx_number;

static inline onnx_number onnx_number_of(double value)
{
    return (onnx_number){value, fabs(value) < 0x1p63 ? (int64_t)value : 0, false};
}

/* A NaN is the same as another. */
static inline bool onnx_is_same(onnx_number a, onnx_number b)
{
    return a.integer == b.integer && (a.value == b.value || (isnan(a.value) && isnan(b.value)));
}

/* Where tensors live. */
typedef struct {
    ffnn_memory_pool pool;
    ffnn_graph graph; /* without names or ports, and with nodes that turn out not to be needed */
    ffnn_address_map values_by_matrix; /* for a constant's data, a value with those weights */
    size_t fixed_batch;                /* the file's batch size if it is fixed above 1, else 0 */
    size_t batch_repeats; /* of the operands of the node in hand, and then of its results */
    /* The length given to an input's free width, and another that an operator needed instead. */
    size_t free_width, needed_width;
    bool keeps_nodes;     /* ffnn saved the file, so tidying its nodes could change a bit */
    bool compares_floats; /* version 1 rounded a value and a constant before it compared them */
    /* In a loop over the rows, the one that this trip has read, or SIZE_MAX. Otherwise NULL. */
    size_t *row_in_loop;

    const char **texts; /* by code */
    size_t text_count;
    ffnn_name_map codes_by_text;
    const char *missing_text; /* the key that stands for a missing text, if the file names one */
} onnx_context;

#define onnx_refuse(...) ffnn_fail(FFNN_ERR_UNSUPPORTED, __VA_ARGS__)
#define onnx_invalid(...) ffnn_fail(FFNN_ERR_FORMAT, __VA_ARGS__)
#define onnx_mixes_rows() onnx_refuse("it works across the batch axis, so it would mix rows")
#define onnx_needs_batch_size() onnx_refuse("its result depends on the batch size")

/* ---- Shapes (tensor.c) ---- */

/* The product of dims[first] to dims[end - 1]. */
size_t onnx_span(const onnx_shape *shape, size_t first, size_t end);
/* `rank` if there is none. */
size_t onnx_batch_axis(const onnx_shape *shape);
/* Both check the limits, so that no product of a shape's dims overflows. */
ffnn_status onnx_push_axis(onnx_shape *shape, size_t length, bool is_batch);
ffnn_status onnx_resize_axis(onnx_shape *shape, size_t axis, size_t length);
ffnn_status onnx_push_axes(onnx_shape *shape, const onnx_shape *from, size_t first, size_t end);
/* Report that two axes should have had one length, in case either is an input's free width. */
void onnx_note_mismatch(onnx_context *context, size_t length, size_t other);
/* Count a negative axis from the end, and check its range. */
ffnn_status onnx_axis(int64_t axis, size_t rank, size_t *index);

typedef struct {
    char text[ONNX_MAX_RANK * 24];
} onnx_shape_text;
/* Such as "[N, 3]". */
onnx_shape_text onnx_describe(const onnx_shape *shape);

static inline size_t onnx_count(const onnx_tensor *tensor)
{
    return onnx_span(&tensor->shape, 0, tensor->shape.rank);
}

static inline bool onnx_has_batch(const onnx_shape *shape)
{
    return onnx_batch_axis(shape) < shape->rank;
}

/* ---- Making and reading tensors (tensor.c) ----
 * Here and below, `out` may be one of the operands. */

onnx_tensor onnx_constant(ffnn_element type, onnx_shape shape, const void *data);
onnx_tensor onnx_sequence(const onnx_tensor *parts, size_t count);
/* A constant whose elements the caller then sets with onnx_set(). */
ffnn_status onnx_new_constant(onnx_context *context, ffnn_element type, onnx_shape shape,
                              onnx_tensor *out);
ffnn_status onnx_set(onnx_context *context, onnx_tensor *constant, size_t index,
                     onnx_number number);
ffnn_status onnx_scalar(onnx_context *context, ffnn_element type, double value, onnx_tensor *out);
/* 0 to count - 1, along an axis that `later_axes` of length 1 follow. */
ffnn_status onnx_positions(onnx_context *context, size_t count, size_t later_axes,
                           onnx_tensor *out);
/* Where in `data` an element is. */
size_t onnx_position(const onnx_tensor *constant, size_t index);
onnx_number onnx_get(const onnx_tensor *constant, size_t index);
/* Refuse a tensor that is not known at load time; `what` names it. */
ffnn_status onnx_require_constant(const onnx_tensor *tensor, const char *what);
/* One element of a constant, as a scalar of its type. */
ffnn_status onnx_element(onnx_context *context, const onnx_tensor *constant, size_t index,
                         onnx_tensor *out);
/* A constant's elements as the graph takes them. */
ffnn_status onnx_numbers(onnx_context *context, const onnx_tensor *constant, ffnn_numbers *out);

/* `value` has a column for each element, or one for all of them. */
ffnn_status onnx_rows(onnx_context *context, ffnn_element type, onnx_shape shape, ffnn_value value,
                      onnx_tensor *out);
/* The tensor as a value of the graph, with a column for each element. */
ffnn_status onnx_value(onnx_context *context, const onnx_tensor *tensor, ffnn_value *value);

/* ---- Text (texts.c) ---- */

/* Replace a constant's strings, if it has any, by their codes. */
ffnn_status onnx_encode_texts(onnx_context *context, onnx_tensor *constant);
const char *onnx_text(const onnx_context *context, const onnx_tensor *constant, size_t index);
/* Give the finished graph the texts that it uses, numbered in byte order. A saved copy then has the
 * same codes, however it lists them. */
ffnn_status onnx_renumber_codes(onnx_context *context, ffnn_graph *graph);

/* ---- Moving elements about (rearrange.c) ---- */

/* Element (i, j...) of `shape` is element i * strides[0] + j * strides[1]... of a tensor. */
typedef struct {
    onnx_shape shape;
    size_t strides[ONNX_MAX_RANK];
} onnx_view;
size_t onnx_view_index(const onnx_view *view, size_t index);
onnx_view onnx_broadcast_view(const onnx_shape *from, const onnx_shape *to);
/* Whether it only steps through a tensor's first elements. */
bool onnx_is_in_order(const onnx_view *view);
ffnn_status onnx_rearrange(onnx_context *context, const onnx_tensor *x, const onnx_view *view,
                           onnx_tensor *out);

/* The same elements under a shape with the same count. */
ffnn_status onnx_reshape(onnx_context *context, const onnx_tensor *x, onnx_shape shape,
                         onnx_tensor *out);
/* Insert `count` axes of length 1 before `axis`. */
ffnn_status onnx_insert_axes(onnx_context *context, const onnx_tensor *x, size_t axis, size_t count,
                             onnx_tensor *out);
ffnn_status onnx_remove_axis(onnx_context *context, const onnx_tensor *x, size_t axis,
                             onnx_tensor *out);
/* To two dimensions, split before `axis`. */
ffnn_status onnx_flatten(onnx_context *context, const onnx_tensor *x, size_t axis,
                         onnx_tensor *out);
ffnn_status onnx_transpose(onnx_context *context, const onnx_tensor *x, const size_t *order,
                           onnx_tensor *out);
/* Positions start, start + step... along an axis, or those listed. All are in range. */
ffnn_status onnx_slice(onnx_context *context, const onnx_tensor *x, size_t axis, size_t start,
                       ptrdiff_t step, size_t count, onnx_tensor *out);
ffnn_status onnx_take(onnx_context *context, const onnx_tensor *x, size_t axis,
                      const size_t *positions, size_t count, onnx_tensor *out);
/* May change the parts. */
ffnn_status onnx_concatenate(onnx_context *context, onnx_tensor *parts, size_t count, size_t axis,
                             onnx_tensor *out);
/* The shape that the tensors broadcast to. A constant that was written out for each row of a fixed
 * batch is cut down to one row. */
ffnn_status onnx_broadcast(onnx_context *context, onnx_tensor *tensors, size_t count,
                           onnx_shape *shape);
/* Cut such a constant down along `axis`, to `length`. */
ffnn_status onnx_one_row(onnx_context *context, onnx_tensor *constant, size_t axis, size_t length);
/* `shape` is one that x broadcasts to. */
ffnn_status onnx_expand(onnx_context *context, const onnx_tensor *x, onnx_shape shape,
                        onnx_tensor *out);

/* ---- Arithmetic, which folds constants (arithmetic.c, fold.c) ---- */

ffnn_status onnx_unary(onnx_context *context, ffnn_unary function, const onnx_tensor *x,
                       float alpha, float beta, onnx_tensor *out);
ffnn_status onnx_binary(onnx_context *context, ffnn_binary function, const onnx_tensor *left,
                        const onnx_tensor *right, onnx_tensor *out);
ffnn_status onnx_with_scalar(onnx_context *context, ffnn_binary function, const onnx_tensor *x,
                             double scalar, onnx_tensor *out);
/* As onnx_binary(), but `parameter` may not enlarge x. If it is NULL, the result is x. */
ffnn_status onnx_apply(onnx_context *context, ffnn_binary function, const onnx_tensor *x,
                       const onnx_tensor *parameter, onnx_tensor *out);
ffnn_status onnx_choose(onnx_context *context, const onnx_tensor *mask, const onnx_tensor *if_set,
                        const onnx_tensor *if_clear, onnx_tensor *out);
ffnn_status onnx_cast(onnx_context *context, const onnx_tensor *x, ffnn_element type,
                      onnx_tensor *out);

/* `type` is the operands'. These refuse a result that depends on the batch size. */
ffnn_status onnx_fold_unary(ffnn_unary function, ffnn_element type, float alpha, float beta,
                            onnx_number *x);
ffnn_status onnx_fold_binary(ffnn_binary function, ffnn_element type, onnx_number left,
                             onnx_number right, onnx_number *out);
ffnn_status onnx_fold_cast(ffnn_element from, ffnn_element to, onnx_number *x);

/* ---- Reductions and normalisation (reduce.c) ---- */

/* Over each axis that is set in `axes`, which keep a length of 1. */
ffnn_status onnx_reduce(onnx_context *context, ffnn_reduction function, const onnx_tensor *x,
                        const bool *axes, onnx_tensor *out);
/* Each group of elements that differ only in the axes from `first` to `end` - 1. */
ffnn_status onnx_normalize(onnx_context *context, ffnn_normalizer function, const onnx_tensor *x,
                           size_t first, size_t end, float epsilon, onnx_tensor *out);
/* arg_max or arg_min along `axis`, which keeps a length of 1. */
ffnn_status onnx_locate(onnx_context *context, ffnn_reduction function, const onnx_tensor *x,
                        size_t axis, bool takes_last, onnx_tensor *out);

/* ---- Products (products.c) ---- */

/* A label for each axis of a tensor, as in Einsum. Any numbers will do. */
typedef struct {
    size_t count;
    uint8_t of_axis[ONNX_MAX_RANK];
} onnx_labels;

typedef struct {
    onnx_tensor tensor;
    onnx_labels labels;
} onnx_factor;

/* The first axis that has the label, or `count`. */
size_t onnx_find_label(const onnx_labels *labels, uint8_t label);
/* Einsum of one factor, and of two. The labels in `kept` are distinct, and each is a factor's. */
ffnn_status onnx_sum_out(onnx_context *context, onnx_factor x, const onnx_labels *kept,
                         onnx_tensor *out);
ffnn_status onnx_contract(onnx_context *context, onnx_factor left, onnx_factor right,
                          const onnx_labels *kept, onnx_tensor *out);
/* ONNX's MatMul. */
ffnn_status onnx_multiply(onnx_context *context, const onnx_tensor *left, const onnx_tensor *right,
                          onnx_tensor *out);

/* ---- Stored matrices (matrices.c) ---- */

/* Append a dense layer. `weights` is a constant of shape [parts, rows, columns]. */
ffnn_status onnx_dense(onnx_context *context, const onnx_tensor *x, size_t groups,
                       const onnx_tensor *weights, ffnn_layout layout, ffnn_value *value);
/* The entries of a constant, along its first axis, that rows of `indices` select. */
ffnn_status onnx_look_up(onnx_context *context, const onnx_tensor *table,
                         const onnx_tensor *indices, onnx_tensor *out);

#endif
