/* Operations that combine the elements of a row: reductions, normalisation and products. */
#include "base/blob.h"
#include "formats/onnx/tensor.h"

/* x as a matrix with one group of elements in each of its rows. */
static ffnn_status group(onnx_context *context, const onnx_tensor *x, const bool *axes,
                         onnx_tensor *groups)
{
    size_t order[ONNX_MAX_RANK] = {0};
    onnx_shape matrix = {.rank = 2, .dims = {1, 1}};
    bool is_in_order = true;
    for (size_t side = 0, placed = 0; side < 2; side++)
        for (size_t axis = 0; axis < x->shape.rank; axis++) {
            if (axes[axis] != side)
                continue;
            if (axes[axis] && x->shape.is_batch[axis])
                return onnx_mixes_rows();
            is_in_order = is_in_order && placed == axis;
            order[placed++] = axis;
            matrix.dims[side] *= x->shape.dims[axis];
        }
    if (onnx_count(x) == 0)
        return onnx_refuse("its operand is empty");
    *groups = *x;
    if (!is_in_order)
        FFNN_TRY(onnx_transpose(context, x, order, groups));
    return onnx_reshape(context, groups, matrix, groups);
}

/* One node for each group, with the results side by side. */
static ffnn_status for_each_group(onnx_context *context, const onnx_tensor *groups, ffnn_op op,
                                  uint32_t function, float epsilon, ffnn_value *out)
{
    ffnn_graph *graph = &context->graph;
    const size_t count = groups->shape.dims[0];
    const size_t size = groups->shape.dims[1];
    FFNN_TRY(onnx_value(context, groups, out));
    FFNN_TRY(ffnn_memory_charge(&context->pool, count, 2 * sizeof(ffnn_node)));
    ffnn_value *parts = ffnn_memory_zeroed(&context->pool, count, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    for (size_t g = 0; g < count; g++) {
        FFNN_TRY(ffnn_graph_slice(graph, *out, g * size, size, &parts[g]));
        FFNN_TRY(op == FFNN_OP_REDUCE
                     ? ffnn_graph_reduce(graph, function, parts[g], &parts[g])
                     : ffnn_graph_normalize(graph, function, parts[g], epsilon, &parts[g]));
    }
    *out = parts[0];
    return count > 1 ? ffnn_graph_concatenate(graph, parts, count, out) : FFNN_OK;
}

static ffnn_status fold_group(ffnn_reduction function, const onnx_tensor *groups, size_t first,
                              onnx_number *total)
{
    const size_t size = groups->shape.dims[1];
    const ffnn_element type = groups->type;
    size_t position = 0;
    for (size_t i = 0; i < size; i++) {
        onnx_number next = onnx_get(groups, first + i);
        if (function == FFNN_REDUCE_SUM_SQUARES)
            FFNN_TRY(onnx_fold_unary(FFNN_UNARY_SQUARE, type, 0, 0, &next));
        if (i > 0)
            FFNN_TRY(onnx_fold_binary(ffnn_combiner(function), type, *total, next, &next));
        position = i > 0 && onnx_is_same(next, *total) ? position : i;
        *total = next;
    }
    if (ffnn_gives_position(function))
        *total = onnx_number_of((double)position);
    if (function != FFNN_REDUCE_MEAN)
        return FFNN_OK;
    return onnx_fold_binary(FFNN_BINARY_DIV, type, *total, onnx_number_of((double)size), total);
}

static ffnn_status fold_groups(onnx_context *context, ffnn_reduction function,
                               const onnx_tensor *groups, onnx_tensor *result)
{
    FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(groups), 1));
    for (size_t g = 0; g < groups->shape.dims[0]; g++) {
        onnx_number total = {0};
        FFNN_TRY(fold_group(function, groups, g * groups->shape.dims[1], &total));
        FFNN_TRY(onnx_set(context, result, g, total));
    }
    return FFNN_OK;
}

/* Many small groups, as when an ensemble is averaged, take one node for each member instead. */
static ffnn_status combine_members(onnx_context *context, ffnn_reduction function,
                                   const onnx_tensor *groups, ffnn_value *out)
{
    const size_t size = groups->shape.dims[1];
    onnx_tensor total = *groups;
    for (size_t i = 0; i < size; i++) {
        onnx_tensor member;
        FFNN_TRY(onnx_slice(context, groups, 1, i, 1, 1, &member));
        if (function == FFNN_REDUCE_SUM_SQUARES)
            FFNN_TRY(onnx_unary(context, FFNN_UNARY_SQUARE, &member, 0, 0, &member));
        if (i > 0)
            FFNN_TRY(onnx_binary(context, ffnn_combiner(function), &total, &member, &member));
        total = member;
    }
    if (function == FFNN_REDUCE_MEAN)
        FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_DIV, &total, (double)size, &total));
    *out = total.value;
    return FFNN_OK;
}

ffnn_status onnx_reduce(onnx_context *context, ffnn_reduction function, const onnx_tensor *x,
                        const bool *axes, onnx_tensor *out)
{
    onnx_tensor groups;
    onnx_shape shape = x->shape;
    FFNN_TRY(group(context, x, axes, &groups));
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes[axis] ? 1 : shape.dims[axis];
    const ffnn_element type = ffnn_gives_position(function) ? FFNN_INT64 : groups.type;
    if (x->kind == ONNX_CONSTANT) {
        FFNN_TRY(onnx_new_constant(context, type, shape, out));
        return fold_groups(context, function, &groups, out);
    }
    /* The sum of an integer mean must not wrap. */
    const bool goes_by_members = groups.shape.dims[0] > groups.shape.dims[1] &&
                                 !ffnn_gives_position(function) &&
                                 (function != FFNN_REDUCE_MEAN || ffnn_is_real(type));
    ffnn_value value = 0;
    FFNN_TRY(goes_by_members
                 ? combine_members(context, function, &groups, &value)
                 : for_each_group(context, &groups, FFNN_OP_REDUCE, function, 0, &value));
    return onnx_rows(context, type, shape, value, out);
}

ffnn_status onnx_normalize(onnx_context *context, ffnn_normalizer function, const onnx_tensor *x,
                           size_t first, size_t end, float epsilon, onnx_tensor *out)
{
    bool axes[ONNX_MAX_RANK] = {0};
    onnx_tensor groups;
    ffnn_value value = 0;
    for (size_t axis = first; axis < end; axis++)
        axes[axis] = true;
    FFNN_TRY(group(context, x, axes, &groups));
    const bool is_softmax = function == FFNN_SOFTMAX || function == FFNN_LOG_SOFTMAX;
    if (is_softmax ? groups.shape.dims[0] > 1 : onnx_span(&x->shape, end, x->shape.rank) > 1)
        return onnx_refuse("it covers only part of each row of %s, and must cover the whole row",
                           onnx_describe(&x->shape).text);
    FFNN_TRY(for_each_group(context, &groups, FFNN_OP_NORMALIZE, function, epsilon, &value));
    return onnx_rows(context, x->type, x->shape, value, out);
}

ffnn_status onnx_locate(onnx_context *context, ffnn_reduction function, const onnx_tensor *x,
                        size_t axis, bool takes_last, onnx_tensor *out)
{
    const size_t length = x->shape.dims[axis];
    const bool decides = function == FFNN_REDUCE_ARG_MAX && !takes_last && x->kind == ONNX_ROWS &&
                         length > 1 && length == onnx_count(x);
    onnx_tensor scores = *x, last;
    bool axes[ONNX_MAX_RANK] = {0};
    axes[axis] = true;
    if (takes_last)
        FFNN_TRY(onnx_slice(context, x, axis, length - 1, -1, length, &scores));
    FFNN_TRY(onnx_reduce(context, function, &scores, axes, out));
    out->is_decision = decides;
    out->scores = scores.value;
    out->position = out->value;
    if (!takes_last)
        return FFNN_OK;
    FFNN_TRY(onnx_scalar(context, FFNN_INT64, (double)length - 1, &last));
    return onnx_binary(context, FFNN_BINARY_SUB, &last, out, out);
}

/* ---- Products ---- */

/* A reference to a constant's elements as the graph holds them, for the node that is appended next.
 * Tied weights, and a table with many look-ups, are held once. */
static ffnn_status hold_matrix(onnx_context *context, const onnx_tensor *constant,
                               ffnn_element type, size_t rows, size_t columns, ffnn_weights **held)
{
    size_t user = 0;
    if (ffnn_address_map_get(&context->values_by_matrix, constant->data, &user)) {
        *held = context->graph.nodes[user].weights;
        if ((*held)->type == type && (*held)->rows == rows && (*held)->columns == columns) {
            ffnn_weights_retain(*held);
            return FFNN_OK;
        }
    }
    return ffnn_elements_to_weights(&context->pool, constant->storage, constant->data, type, rows,
                                    columns, held);
}

/* `status` is that of appending the node that uses the matrix. */
static ffnn_status hand_over_matrix(onnx_context *context, const onnx_tensor *constant,
                                    ffnn_weights *held, ffnn_status status)
{
    ffnn_weights_release(held);
    FFNN_TRY(status);
    return ffnn_address_map_put(&context->values_by_matrix, constant->data,
                                context->graph.node_count - 1);
}

/* `weights` is a vector or a matrix, perhaps under leading axes of length 1. */
static ffnn_status dense(onnx_context *context, const onnx_tensor *x, const onnx_tensor *weights,
                         bool weights_lead, onnx_tensor *out)
{
    const onnx_shape *own = &weights->shape;
    const bool is_matrix = own->rank > 1;
    const size_t rank = x->shape.rank;
    const size_t axis = weights_lead && rank > 1 ? rank - 2 : rank - 1;
    const size_t inputs = own->dims[own->rank - 1 - (is_matrix && !weights_lead)];
    const size_t outputs = is_matrix ? own->dims[own->rank - 1 - weights_lead] : 1;
    /* With a free batch size, a product along the batch axis fits a batch of one and no other. */
    if (x->shape.is_batch[axis] && (context->fixed_batch || x->shape.dims[axis] != inputs))
        return onnx_mixes_rows();
    if (x->shape.dims[axis] != inputs) {
        onnx_note_mismatch(context, x->shape.dims[axis], inputs);
        return onnx_invalid("weights of shape %s do not fit an operand of shape %s",
                            onnx_describe(own).text, onnx_describe(&x->shape).text);
    }
    if (onnx_count(x) != inputs || onnx_count(weights) != inputs * outputs)
        return onnx_refuse("weights of shape %s apply to part of each row of %s; a dense layer "
                           "must take the whole row",
                           onnx_describe(own).text, onnx_describe(&x->shape).text);
    FFNN_TRY(onnx_require_constant(weights, "the weights"));

    ffnn_weights *held = NULL;
    ffnn_value value = 0;
    const bool is_plain = weights_lead == weights->is_transposed;
    const ffnn_layout layout = is_plain ? FFNN_INPUTS_BY_OUTPUTS : FFNN_OUTPUTS_BY_INPUTS;
    /* Tied weights may be packed again, and each use is work for a run. */
    if (ffnn_address_map_get(&context->values_by_matrix, weights->data, NULL))
        FFNN_TRY(ffnn_memory_charge(&context->pool, inputs * outputs,
                                    x->type == FFNN_FLOAT64 ? sizeof(double) : sizeof(float)));
    FFNN_TRY(hold_matrix(context, weights, x->type, is_plain ? inputs : outputs,
                         is_plain ? outputs : inputs, &held));
    FFNN_TRY(hand_over_matrix(context, weights, held,
                              ffnn_graph_dense(&context->graph, x->value, held, layout, &value)));

    onnx_shape shape = x->shape;
    shape.is_batch[axis] = false;
    FFNN_TRY(onnx_resize_axis(&shape, axis, outputs));
    FFNN_TRY(onnx_rows(context, x->type, shape, value, out));
    if (!is_matrix)
        return onnx_remove_axis(context, out, axis, out);
    const size_t matrix_rank = ffnn_max(rank, 2);
    return onnx_insert_axes(context, out, 0, ffnn_max(own->rank, matrix_rank) - matrix_rank, out);
}

/* Of integers, of two constants, or of two parts of one row, as when two towers meet in a dot
 * product. */
static ffnn_status sum_of_products(onnx_context *context, onnx_tensor left, onnx_tensor right,
                                   onnx_tensor *out)
{
    const bool left_is_vector = left.shape.rank == 1;
    const bool right_is_vector = right.shape.rank == 1;
    FFNN_TRY(onnx_insert_axes(context, &left, 0, left_is_vector, &left));
    FFNN_TRY(onnx_insert_axes(context, &right, 1, right_is_vector, &right));
    if (left.shape.is_batch[left.shape.rank - 1] || right.shape.is_batch[right.shape.rank - 2])
        return onnx_mixes_rows();
    if (left.shape.dims[left.shape.rank - 1] != right.shape.dims[right.shape.rank - 2])
        return onnx_invalid("the shapes %s and %s cannot be multiplied",
                            onnx_describe(&left.shape).text, onnx_describe(&right.shape).text);
    FFNN_TRY(onnx_insert_axes(context, &left, left.shape.rank, 1, &left));
    FFNN_TRY(onnx_insert_axes(context, &right, right.shape.rank - 2, 1, &right));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_MUL, &left, &right, out));
    const size_t axis = out->shape.rank - 2;
    bool axes[ONNX_MAX_RANK] = {0};
    axes[axis] = true;
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_SUM, out, axes, out));
    FFNN_TRY(onnx_remove_axis(context, out, axis, out));
    if (right_is_vector)
        FFNN_TRY(onnx_remove_axis(context, out, axis, out));
    return left_is_vector ? onnx_remove_axis(context, out, axis - 1, out) : FFNN_OK;
}

/* Of two computed operands: whether one looks like weights that the exporter left out. */
static bool has_weights_as_input(const onnx_context *context, const onnx_tensor *a,
                                 const onnx_tensor *b)
{
    if (onnx_has_batch(&a->shape) != onnx_has_batch(&b->shape))
        return true;
    /* Their first axis was taken for the batch. */
    return onnx_has_batch(&b->shape) && b->shape.rank == 2 && a->value != b->value &&
           context->graph.nodes[b->value].op == FFNN_OP_INPUT;
}

ffnn_status onnx_multiply(onnx_context *context, const onnx_tensor *left, const onnx_tensor *right,
                          onnx_tensor *out)
{
    const onnx_tensor a = *left;
    const onnx_tensor b = *right;
    if (a.shape.rank == 0 || b.shape.rank == 0)
        return onnx_invalid("a matrix product cannot take a scalar");
    /* A dense layer's sums are not exact, as those of integers must be. */
    if (a.kind == b.kind || ffnn_is_integer(a.kind == ONNX_ROWS ? a.type : b.type)) {
        if (a.kind == ONNX_ROWS && b.kind == ONNX_ROWS && has_weights_as_input(context, &a, &b))
            return onnx_refuse("its weights must be constants stored in the file, not an input");
        return sum_of_products(context, a, b, out);
    }
    return a.kind == ONNX_ROWS ? dense(context, &a, &b, false, out)
                               : dense(context, &b, &a, true, out);
}

ffnn_status onnx_look_up(onnx_context *context, const onnx_tensor *table,
                         const onnx_tensor *indices, onnx_tensor *out)
{
    const onnx_tensor at = *indices;
    onnx_tensor *entries = ffnn_memory_new(&context->pool, 1, sizeof *entries);
    if (!entries)
        return ffnn_memory_failure(&context->pool);
    if (table->times_batch)
        return onnx_needs_batch_size();
    FFNN_TRY(onnx_reshape(context, table, table->shape, entries));
    /* The plan reads a table of integers through, to bound them. */
    FFNN_TRY(
        ffnn_memory_charge(&context->pool, onnx_count(entries), ffnn_is_integer(entries->type)));
    onnx_shape shape = at.shape;
    ffnn_weights *held = NULL;
    ffnn_value value = 0;
    FFNN_TRY(onnx_push_axes(&shape, &entries->shape, 1, entries->shape.rank));
    FFNN_TRY(hold_matrix(context, entries, entries->type, entries->shape.dims[0],
                         onnx_span(&entries->shape, 1, entries->shape.rank), &held));
    FFNN_TRY(hand_over_matrix(context, entries, held,
                              ffnn_graph_embed(&context->graph, at.value, held, &value)));
    FFNN_TRY(onnx_rows(context, entries->type, shape, value, out));
    out->is_decision = at.is_decision && !at.labels && entries->shape.rank == 1 &&
                       !ffnn_is_real(entries->type) &&
                       onnx_count(entries) == ffnn_graph_width(&context->graph, at.scores);
    out->scores = at.scores;
    out->position = at.position;
    out->labels = out->is_decision ? entries : NULL;
    return FFNN_OK;
}
