/* Products with a matrix, and look-ups in one. */
#include "formats/onnx/tensor.h"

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
