/* Constants that the graph holds as weights: those of dense layers, and embedding tables. */
#include <string.h>

#include "formats/onnx/tensor.h"

/* What a part of a stack takes beside its elements, here and in the plan. */
enum { PART_BYTES = 1024 };

static ffnn_status make_part(onnx_context *context, const onnx_tensor *constant, ffnn_element type,
                             size_t index, size_t rows, size_t columns, ffnn_weights **part)
{
    /* Weights take over a whole allocation, so each part has a short-lived pool of its own. */
    const size_t bytes = rows * columns * ffnn_element_size(constant->storage);
    ffnn_memory_pool pool = {.allowance = SIZE_MAX};
    void *data = ffnn_memory_new(&pool, bytes, 1);
    ffnn_status status =
        data ? ffnn_memory_charge(&context->pool, 1,
                                  PART_BYTES + rows * columns * ffnn_element_size(type))
             : ffnn_memory_failure(&pool);
    if (data && status == FFNN_OK) {
        memcpy(data, (const char *)constant->data + index * bytes, bytes);
        status =
            ffnn_elements_to_weights(&pool, constant->storage, data, type, rows, columns, part);
    }
    ffnn_memory_clear(&pool);
    return status;
}

static ffnn_status make_stack(onnx_context *context, const onnx_tensor *constant, ffnn_element type,
                              size_t count, size_t rows, size_t columns, ffnn_weights **stack)
{
    ffnn_weights **parts = ffnn_memory_zeroed(&context->pool, count, sizeof(ffnn_weights *));
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    ffnn_status status = FFNN_OK;
    for (size_t i = 0; i < count && status == FFNN_OK; i++)
        status = make_part(context, constant, type, i, rows, columns, &parts[i]);
    if (status == FFNN_OK)
        return ffnn_weights_stack(parts, count, stack);
    for (size_t i = 0; i < count; i++)
        ffnn_weights_release(parts[i]);
    return status;
}

/* A reference to a constant's elements as the graph holds them, for the node that is appended next.
 * Tied weights, and a table with many look-ups, are held once. */
static ffnn_status hold_matrix(onnx_context *context, const onnx_tensor *constant,
                               ffnn_element type, size_t parts, size_t rows, size_t columns,
                               ffnn_weights **held)
{
    size_t user = 0;
    if (ffnn_address_map_get(&context->values_by_matrix, constant->data, &user)) {
        *held = context->graph.nodes[user].weights;
        if ((*held)->type == type && (*held)->rows == rows && (*held)->columns == columns &&
            ffnn_weights_parts(*held) == parts) {
            ffnn_weights_retain(*held);
            return FFNN_OK;
        }
    }
    if (parts > 1)
        return make_stack(context, constant, type, parts, rows, columns, held);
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

ffnn_status onnx_dense(onnx_context *context, const onnx_tensor *x, size_t groups,
                       const onnx_tensor *weights, ffnn_layout layout, ffnn_value *value)
{
    const size_t *dims = weights->shape.dims;
    ffnn_weights *held = NULL;
    FFNN_TRY(onnx_require_constant(weights, "the weights"));
    /* Tied weights may be packed again, and each use is work for a run. */
    if (ffnn_address_map_get(&context->values_by_matrix, weights->data, NULL))
        FFNN_TRY(ffnn_memory_charge(&context->pool, onnx_count(weights),
                                    x->type == FFNN_FLOAT64 ? sizeof(double) : sizeof(float)));
    FFNN_TRY(hold_matrix(context, weights, x->type, dims[0], dims[1], dims[2], &held));
    return hand_over_matrix(
        context, weights, held,
        ffnn_graph_grouped_dense(&context->graph, x->value, groups, held, layout, value));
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
    FFNN_TRY(hold_matrix(context, entries, entries->type, 1, entries->shape.dims[0],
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
