/* Sums of products over labelled axes. MatMul, Gemm and Einsum all come down to one form: a row is
 * some groups, and each group is a matrix [left, summed] times a matrix [summed, right]. */
#include "formats/onnx/tensor.h"

/* ---- Labelled axes ---- */

size_t onnx_find_label(const onnx_labels *labels, uint8_t label)
{
    size_t axis = 0;
    while (axis < labels->count && labels->of_axis[axis] != label)
        axis++;
    return axis;
}

static bool has_label(const onnx_labels *labels, uint8_t label)
{
    return onnx_find_label(labels, label) < labels->count;
}

/* Together they must have no more labels than a tensor has axes. */
static onnx_labels joined(onnx_labels first, onnx_labels second)
{
    for (size_t i = 0; i < second.count; i++)
        first.of_axis[first.count++] = second.of_axis[i];
    return first;
}

/* Those of `labels` that are in `set`, or else those that are not; each once, in order. */
static onnx_labels filtered(onnx_labels labels, onnx_labels set, bool is_in)
{
    onnx_labels result = {0};
    for (size_t i = 0; i < labels.count; i++)
        if (has_label(&set, labels.of_axis[i]) == is_in && !has_label(&result, labels.of_axis[i]))
            result.of_axis[result.count++] = labels.of_axis[i];
    return result;
}

/* Axes that share a label give their diagonal, and a label that x lacks has length 1. */
static onnx_view view_by_labels(const onnx_factor *x, onnx_labels order)
{
    const onnx_shape *shape = &x->tensor.shape;
    const onnx_view own = onnx_broadcast_view(shape, shape);
    onnx_view view = {.shape.rank = order.count};
    for (size_t i = 0; i < order.count; i++) {
        view.shape.dims[i] = 1;
        for (size_t axis = 0; axis < shape->rank; axis++) {
            if (x->labels.of_axis[axis] != order.of_axis[i])
                continue;
            view.shape.dims[i] = shape->dims[axis];
            view.shape.is_batch[i] = shape->is_batch[axis];
            view.strides[i] += own.strides[axis];
        }
    }
    return view;
}

static size_t span_of(const onnx_factor *x, onnx_labels labels)
{
    const onnx_view view = view_by_labels(x, labels);
    return onnx_span(&view.shape, 0, labels.count);
}

static bool is_in_order(const onnx_factor *x, onnx_labels order)
{
    const onnx_view view = view_by_labels(x, order);
    return onnx_is_in_order(&view);
}

static ffnn_status arrange(onnx_context *context, onnx_factor *x, onnx_labels order)
{
    const onnx_view view = view_by_labels(x, order);
    x->labels = order;
    return onnx_rearrange(context, &x->tensor, &view, &x->tensor);
}

/* ---- One factor ---- */

/* Leave x with distinct labels, in the order in which its elements are stored. */
static ffnn_status take_diagonals(onnx_context *context, onnx_factor *x)
{
    const onnx_shape *shape = &x->tensor.shape;
    if (onnx_count(&x->tensor) == 0)
        return onnx_refuse("its operand is empty");
    if (x->tensor.is_transposed) {
        x->labels = (onnx_labels){2, {x->labels.of_axis[1], x->labels.of_axis[0]}};
        FFNN_TRY(onnx_transpose(context, &x->tensor, (size_t[]){1, 0}, &x->tensor));
    }
    for (size_t axis = 0; axis < shape->rank; axis++) {
        const size_t first = onnx_find_label(&x->labels, x->labels.of_axis[axis]);
        if (first != axis && (shape->is_batch[first] || shape->is_batch[axis]))
            return onnx_mixes_rows();
        if (shape->dims[first] != shape->dims[axis])
            return onnx_invalid("axes %zu and %zu of %s have no diagonal", first, axis,
                                onnx_describe(shape).text);
    }
    return arrange(context, x, filtered(x->labels, x->labels, true));
}

/* Sum over the axes of `labels`, and drop them. */
static ffnn_status sum_over(onnx_context *context, onnx_factor *x, onnx_labels labels)
{
    bool axes[ONNX_MAX_RANK] = {0}, sums = false;
    for (size_t axis = 0; axis < x->labels.count; axis++) {
        axes[axis] = has_label(&labels, x->labels.of_axis[axis]);
        sums |= axes[axis] && (x->tensor.shape.dims[axis] > 1 || x->tensor.shape.is_batch[axis]);
    }
    const onnx_tensor terms = x->tensor;
    if (sums)
        FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_SUM, &terms, axes, &x->tensor));
    return arrange(context, x, filtered(x->labels, labels, false));
}

ffnn_status onnx_sum_out(onnx_context *context, onnx_factor x, const onnx_labels *kept,
                         onnx_tensor *out)
{
    FFNN_TRY(take_diagonals(context, &x));
    FFNN_TRY(sum_over(context, &x, filtered(x.labels, *kept, false)));
    FFNN_TRY(arrange(context, &x, *kept));
    *out = x.tensor;
    return FFNN_OK;
}

/* ---- Two factors ---- */

/* Where x is broadcast along an axis of `other`, it loses the label. */
static ffnn_status drop_broadcast_axes(onnx_context *context, onnx_factor *x,
                                       const onnx_factor *other)
{
    const onnx_shape *own = &x->tensor.shape;
    const onnx_shape theirs = view_by_labels(other, x->labels).shape;
    onnx_labels dropped = {0};
    for (size_t axis = 0; axis < own->rank; axis++) {
        const uint8_t label = x->labels.of_axis[axis];
        if (!has_label(&other->labels, label) || own->is_batch[axis])
            continue;
        if (own->dims[axis] == 1)
            dropped.of_axis[dropped.count++] = label;
        else if (theirs.is_batch[axis])
            FFNN_TRY(onnx_one_row(context, &x->tensor, axis, theirs.dims[axis]));
    }
    return sum_over(context, x, dropped);
}

static ffnn_status check_shared_axes(onnx_context *context, const onnx_factor *a,
                                     const onnx_factor *b)
{
    const onnx_labels shared = filtered(a->labels, b->labels, true);
    const onnx_shape left = view_by_labels(a, shared).shape,
                     right = view_by_labels(b, shared).shape;
    for (size_t i = 0; i < shared.count; i++) {
        if (left.dims[i] == right.dims[i])
            continue;
        onnx_note_mismatch(context, left.dims[i], right.dims[i]);
        return onnx_invalid("it pairs an axis of length %zu with one of length %zu", left.dims[i],
                            right.dims[i]);
    }
    return FFNN_OK;
}

/* The part that each label plays. */
typedef struct {
    onnx_labels groups, left, summed, right;
} roles;

typedef struct {
    size_t groups, left, summed, right;
} lengths;

static roles roles_of(const onnx_factor *a, const onnx_factor *b, const onnx_labels *kept)
{
    const onnx_labels shared = filtered(a->labels, b->labels, true);
    return (roles){filtered(shared, *kept, true), filtered(a->labels, shared, false),
                   filtered(shared, *kept, false), filtered(b->labels, shared, false)};
}

static lengths lengths_of(const onnx_factor *a, const onnx_factor *b, const roles *r)
{
    return (lengths){span_of(a, r->groups), span_of(a, r->left), span_of(a, r->summed),
                     span_of(b, r->right)};
}

/* x in that order, under a shape that has no batch axis. */
static ffnn_status as_matrices(onnx_context *context, onnx_factor x, onnx_labels order,
                               onnx_shape shape, onnx_tensor *out)
{
    FFNN_TRY(arrange(context, &x, order));
    return onnx_reshape(context, &x.tensor, shape, out);
}

/* These three take `a` as [groups, left, summed], and give [groups, left, right]. */

static ffnn_status multiply_and_sum(onnx_context *context, const onnx_tensor *a,
                                    const onnx_factor *b, const roles *r, lengths n,
                                    onnx_tensor *out)
{
    onnx_tensor left, right;
    FFNN_TRY(onnx_insert_axes(context, a, 2, 1, &left));
    FFNN_TRY(as_matrices(context, *b, joined(joined(r->groups, r->right), r->summed),
                         (onnx_shape){.rank = 4, .dims = {n.groups, 1, n.right, n.summed}},
                         &right));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_MUL, &left, &right, &left));
    *out = left;
    return n.summed == 1 ? FFNN_OK
                         : onnx_reduce(context, FFNN_REDUCE_SUM, &left,
                                       (bool[ONNX_MAX_RANK]){[3] = true}, out);
}

static ffnn_status multiply_by_weights(onnx_context *context, const onnx_tensor *a,
                                       const onnx_factor *b, const roles *r, lengths n,
                                       ffnn_value *value)
{
    /* A dense layer takes its weights in either order, so those need no copy. */
    const onnx_labels plain = joined(joined(r->groups, r->summed), r->right);
    const onnx_labels transposed = joined(joined(r->groups, r->right), r->summed);
    const bool is_transposed = !is_in_order(b, plain) && is_in_order(b, transposed);
    const onnx_shape shape = {
        .rank = 3,
        .dims = {n.groups, is_transposed ? n.right : n.summed, is_transposed ? n.summed : n.right}};
    onnx_tensor weights;
    FFNN_TRY(as_matrices(context, *b, is_transposed ? transposed : plain, shape, &weights));
    return onnx_dense(context, a, n.groups * n.left, &weights,
                      is_transposed ? FFNN_OUTPUTS_BY_INPUTS : FFNN_INPUTS_BY_OUTPUTS, value);
}

static ffnn_status multiply_values(onnx_context *context, const onnx_tensor *a,
                                   const onnx_factor *b, const roles *r, lengths n,
                                   ffnn_value *value)
{
    onnx_factor right = *b;
    ffnn_value left = 0;
    FFNN_TRY(arrange(context, &right, joined(joined(r->groups, r->summed), r->right)));
    FFNN_TRY(onnx_value(context, a, &left));
    FFNN_TRY(onnx_value(context, &right.tensor, value));
    return ffnn_graph_product(&context->graph, left, *value, n.groups, n.summed, value);
}

/* `a` is computed, unless both are constants. `shape` is that of [groups, left, right]. */
static ffnn_status multiply_groups(onnx_context *context, const onnx_factor *a,
                                   const onnx_factor *b, const roles *r, onnx_shape shape,
                                   onnx_tensor *out)
{
    const lengths n = lengths_of(a, b, r);
    /* A dense layer's sums are not exact, as those of integers must be. */
    const bool has_weights = b->tensor.kind == ONNX_CONSTANT && ffnn_is_real(a->tensor.type);
    const bool is_saved_product = context->keeps_nodes && b->tensor.kind == ONNX_ROWS;
    const bool is_elementwise =
        a->tensor.kind == ONNX_CONSTANT ||
        (!has_weights && !is_saved_product && (n.summed == 1 || n.left * n.right == 1));
    onnx_tensor x;
    FFNN_TRY(as_matrices(context, *a, joined(joined(r->groups, r->left), r->summed),
                         (onnx_shape){.rank = 3, .dims = {n.groups, n.left, n.summed}}, &x));
    if (is_elementwise) {
        FFNN_TRY(multiply_and_sum(context, &x, b, r, n, out));
        return onnx_reshape(context, out, shape, out);
    }
    ffnn_value value = 0;
    FFNN_TRY(has_weights ? multiply_by_weights(context, &x, b, r, n, &value)
                         : multiply_values(context, &x, b, r, n, &value));
    return onnx_rows(context, x.type, shape, value, out);
}

/* Of two computed operands: whether one looks like weights that the exporter left out. */
static bool has_weights_as_input(const onnx_context *context, const onnx_factor *a,
                                 const onnx_factor *b)
{
    const onnx_tensor *x = &a->tensor, *weights = &b->tensor;
    if (x->kind != ONNX_ROWS || weights->kind != ONNX_ROWS)
        return false;
    if (onnx_has_batch(&x->shape) != onnx_has_batch(&weights->shape))
        return true;
    /* Their first axis was taken for the batch. */
    return onnx_has_batch(&weights->shape) && weights->shape.rank == 2 &&
           x->value != weights->value && context->graph.nodes[weights->value].op == FFNN_OP_INPUT &&
           a->labels.of_axis[onnx_batch_axis(&x->shape)] !=
               b->labels.of_axis[onnx_batch_axis(&weights->shape)];
}

/* Leave each factor with distinct labels, all of which are the other's or are kept. */
static ffnn_status simplify_pair(onnx_context *context, onnx_factor *pair, const onnx_labels *kept)
{
    for (size_t i = 0; i < 2; i++) {
        const size_t batch = onnx_batch_axis(&pair[i].tensor.shape);
        if (batch < pair[i].labels.count && !has_label(kept, pair[i].labels.of_axis[batch]))
            return onnx_mixes_rows();
        FFNN_TRY(take_diagonals(context, &pair[i]));
    }
    for (size_t i = 0; i < 2; i++)
        FFNN_TRY(drop_broadcast_axes(context, &pair[i], &pair[!i]));
    for (size_t i = 0; i < 2; i++)
        FFNN_TRY(
            sum_over(context, &pair[i],
                     filtered(filtered(pair[i].labels, *kept, false), pair[!i].labels, false)));
    return check_shared_axes(context, &pair[0], &pair[1]);
}

ffnn_status onnx_contract(onnx_context *context, onnx_factor left, onnx_factor right,
                          const onnx_labels *kept, onnx_tensor *out)
{
    if (has_weights_as_input(context, &left, &right))
        return onnx_refuse("its weights must be constants stored in the file, not an input");
    const bool weights_lead = left.tensor.kind == ONNX_CONSTANT && right.tensor.kind == ONNX_ROWS;
    onnx_factor pair[] = {weights_lead ? right : left, weights_lead ? left : right};
    FFNN_TRY(simplify_pair(context, pair, kept));

    const roles r = roles_of(&pair[0], &pair[1], kept);
    const onnx_shape front = view_by_labels(&pair[0], joined(r.groups, r.left)).shape;
    const onnx_shape back = view_by_labels(&pair[1], r.right).shape;
    onnx_shape shape = front;
    FFNN_TRY(onnx_push_axes(&shape, &back, 0, back.rank));
    onnx_factor product = {.labels = joined(joined(r.groups, r.left), r.right)};
    FFNN_TRY(multiply_groups(context, &pair[0], &pair[1], &r, shape, &product.tensor));
    FFNN_TRY(arrange(context, &product, *kept));
    *out = product.tensor;
    return FFNN_OK;
}

/* ---- MatMul ---- */

/* The labels below these are for the leading axes, counted from the last. */
enum { ROW = ONNX_MAX_RANK, TERM, COLUMN };

static onnx_labels matrix_labels(size_t rank, uint8_t second_last, uint8_t last)
{
    if (rank == 1)
        return (onnx_labels){1, {TERM}};
    onnx_labels labels = {0};
    while (labels.count + 2 < rank) {
        labels.of_axis[labels.count] = (uint8_t)(rank - 3 - labels.count);
        labels.count++;
    }
    return joined(labels, (onnx_labels){2, {second_last, last}});
}

static ffnn_status check_terms(onnx_context *context, onnx_factor *x, const onnx_factor *other)
{
    onnx_shape *shape = &x->tensor.shape;
    const onnx_shape *others = &other->tensor.shape;
    const size_t axis = onnx_find_label(&x->labels, TERM);
    const size_t terms = others->dims[onnx_find_label(&other->labels, TERM)];
    const bool has_weights = x->tensor.kind == ONNX_ROWS && other->tensor.kind == ONNX_CONSTANT;
    /* With a free batch size, a layer along the batch axis fits a batch of one and no other. */
    if (has_weights && !context->fixed_batch && shape->dims[axis] == terms &&
        onnx_count(&x->tensor) == terms)
        shape->is_batch[axis] = false;
    if (shape->dims[axis] == terms || shape->is_batch[axis] ||
        others->is_batch[onnx_find_label(&other->labels, TERM)])
        return FFNN_OK;
    onnx_note_mismatch(context, shape->dims[axis], terms);
    return onnx_invalid(has_weights ? "weights of shape %s do not fit an operand of shape %s"
                                    : "the shapes %s and %s cannot be multiplied",
                        onnx_describe(others).text, onnx_describe(shape).text);
}

ffnn_status onnx_multiply(onnx_context *context, const onnx_tensor *left, const onnx_tensor *right,
                          onnx_tensor *out)
{
    const size_t left_rank = left->shape.rank, right_rank = right->shape.rank;
    if (left_rank == 0 || right_rank == 0)
        return onnx_invalid("a matrix product cannot take a scalar");
    onnx_factor a = {*left, matrix_labels(left_rank, ROW, TERM)};
    onnx_factor b = {*right, matrix_labels(right_rank, TERM, COLUMN)};
    FFNN_TRY(right->kind == ONNX_CONSTANT ? check_terms(context, &a, &b)
                                          : check_terms(context, &b, &a));
    const onnx_labels lacking = {2, {left_rank == 1 ? ROW : TERM, right_rank == 1 ? COLUMN : TERM}};
    const onnx_labels kept = filtered(
        matrix_labels(ffnn_max(ffnn_max(left_rank, right_rank), 2), ROW, COLUMN), lacking, false);
    return onnx_contract(context, a, b, &kept, out);
}
