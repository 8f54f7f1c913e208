/* Moving elements about. Each operation comes down to a list of indices, which copies a constant
 * or picks the columns of a value. */
#include <string.h>

#include "formats/onnx/tensor.h"

size_t onnx_view_index(const onnx_view *view, size_t index)
{
    size_t result = 0;
    for (size_t axis = view->shape.rank; axis-- > 0 && index;) {
        result += index % view->shape.dims[axis] * view->strides[axis];
        index /= view->shape.dims[axis];
    }
    return result;
}

onnx_view onnx_broadcast_view(const onnx_shape *from, const onnx_shape *to)
{
    onnx_view view = {.shape = *to};
    for (size_t axis = 0; axis < from->rank; axis++)
        if (from->dims[axis] != 1)
            view.strides[axis + to->rank - from->rank] = onnx_span(from, axis + 1, from->rank);
    return view;
}

static ffnn_status copy_elements(onnx_context *context, const onnx_tensor *x,
                                 const uint32_t *indices, onnx_shape shape, onnx_tensor *out)
{
    const size_t count = onnx_span(&shape, 0, shape.rank);
    const size_t size = ffnn_element_size(x->storage);
    char *data = ffnn_memory_new(&context->pool, count, size);
    bool *times_batch = ffnn_memory_new(&context->pool, x->times_batch ? count : 0, 1);
    if (!data || !times_batch)
        return ffnn_memory_failure(&context->pool);
    onnx_tensor result = onnx_constant(x->type, shape, data);
    result.storage = x->storage;
    for (size_t i = 0; i < count; i++) {
        const size_t position = onnx_position(x, indices[i]);
        memcpy(data + i * size, (const char *)x->data + position * size, size);
        if (x->times_batch && (times_batch[i] = x->times_batch[position]))
            result.times_batch = times_batch;
    }
    *out = result;
    return FFNN_OK;
}

/* Scattered columns of scattered columns are picked at once. A range is free as it is. */
static ffnn_value compose_picks(const ffnn_graph *graph, ffnn_value x, uint32_t *indices,
                                size_t count)
{
    const ffnn_node *earlier = &graph->nodes[x];
    bool is_range = true;
    for (size_t i = 0; is_range && i < count; i++)
        is_range = indices[i] == indices[0] + i;
    if (is_range || earlier->op != FFNN_OP_PICK || !earlier->columns)
        return x;
    for (size_t i = 0; i < count; i++)
        indices[i] = earlier->columns[indices[i]];
    return earlier->operands[0];
}

/* Whether the indices put back what was moved before a function of one value. */
static bool undoes_earlier_pick(const ffnn_graph *graph, const ffnn_node *function,
                                const uint32_t *indices, size_t count)
{
    if (function->op != FFNN_OP_UNARY)
        return false;
    const ffnn_node *earlier = &graph->nodes[function->operands[0]];
    bool undoes = earlier->columns && ffnn_graph_width(graph, earlier->operands[0]) == count;
    for (size_t i = 0; undoes && i < count; i++)
        undoes = earlier->columns[indices[i]] == i;
    return undoes;
}

/* May change the indices. */
static ffnn_status pick(onnx_context *context, const onnx_tensor *x, uint32_t *indices,
                        onnx_shape shape, onnx_tensor *out)
{
    const size_t count = onnx_span(&shape, 0, shape.rank);
    if (count == 0) /* a graph has no empty values */
        return onnx_new_constant(context, x->type, shape, out);
    if (x->kind == ONNX_CONSTANT && !onnx_has_batch(&shape))
        return copy_elements(context, x, indices, shape, out);
    ffnn_value value = 0;
    FFNN_TRY(onnx_value(context, x, &value));
    ffnn_graph *graph = &context->graph;
    const ffnn_node node = graph->nodes[value];
    /* A 16-bit result is rounded only where the file names it. */
    if (!context->keeps_nodes && !ffnn_is_half(x->type) &&
        undoes_earlier_pick(graph, &node, indices, count)) {
        FFNN_TRY(ffnn_graph_unary(graph, node.function, graph->nodes[node.operands[0]].operands[0],
                                  node.alpha, node.beta, &value));
    } else {
        value = context->keeps_nodes ? value : compose_picks(graph, value, indices, count);
        FFNN_TRY(ffnn_graph_pick(graph, value, indices, count, &value));
    }
    return onnx_rows(context, x->type, shape, value, out);
}

static ffnn_status pick_view(onnx_context *context, const onnx_tensor *x, const onnx_view *view,
                             onnx_shape shape, onnx_tensor *out)
{
    const size_t count = onnx_span(&shape, 0, shape.rank);
    if (count && (x->kind == ONNX_ROWS || onnx_has_batch(&shape)))
        FFNN_TRY(ffnn_check_width(count));
    uint32_t *indices = ffnn_memory_new(&context->pool, count, sizeof *indices);
    if (!indices)
        return ffnn_memory_failure(&context->pool);
    const size_t rank = view->shape.rank;
    const size_t run = rank ? view->shape.dims[rank - 1] : 1,
                 step = rank ? view->strides[rank - 1] : 0;
    for (size_t i = 0; i < count; i += run)
        for (size_t j = 0, first = onnx_view_index(view, i); j < run; j++)
            indices[i + j] = (uint32_t)(first + j * step);
    return pick(context, x, indices, shape, out);
}

bool onnx_is_in_order(const onnx_view *view)
{
    size_t span = 1;
    for (size_t axis = view->shape.rank; axis-- > 0; span *= view->shape.dims[axis])
        if (view->shape.dims[axis] != 1 && view->strides[axis] != span)
            return false;
    return true;
}

ffnn_status onnx_rearrange(onnx_context *context, const onnx_tensor *x, const onnx_view *view,
                           onnx_tensor *out)
{
    const size_t count = onnx_span(&view->shape, 0, view->shape.rank);
    if (!onnx_is_in_order(view) || count != onnx_count(x) || count == 0)
        return pick_view(context, x, view, view->shape, out);
    if (x->kind == ONNX_ROWS)
        return onnx_rows(context, x->type, view->shape, x->value, out);
    return onnx_reshape(context, x, view->shape, out);
}

ffnn_status onnx_reshape(onnx_context *context, const onnx_tensor *x, onnx_shape shape,
                         onnx_tensor *out)
{
    if (x->is_transposed) {
        const onnx_view in_order = onnx_broadcast_view(&shape, &shape);
        return pick_view(context, x, &in_order, shape, out);
    }
    *out = *x;
    out->shape = shape;
    return FFNN_OK;
}

ffnn_status onnx_insert_axes(onnx_context *context, const onnx_tensor *x, size_t axis, size_t count,
                             onnx_tensor *out)
{
    onnx_shape shape = {0};
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, 0, axis));
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(onnx_push_axis(&shape, 1, false));
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, axis, x->shape.rank));
    return onnx_reshape(context, x, shape, out);
}

ffnn_status onnx_remove_axis(onnx_context *context, const onnx_tensor *x, size_t axis,
                             onnx_tensor *out)
{
    /* Squeezing a free batch axis away is valid for a batch of one, and then mixes nothing. */
    if (x->shape.dims[axis] != 1 || (x->shape.is_batch[axis] && context->fixed_batch))
        return onnx_invalid("axis %zu of %s does not have length 1", axis,
                            onnx_describe(&x->shape).text);
    onnx_shape shape = {0};
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, 0, axis));
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, axis + 1, x->shape.rank));
    return onnx_reshape(context, x, shape, out);
}

ffnn_status onnx_flatten(onnx_context *context, const onnx_tensor *x, size_t axis, onnx_tensor *out)
{
    const size_t rank = x->shape.rank;
    const size_t batch = onnx_batch_axis(&x->shape);
    onnx_shape shape = {.rank = 2,
                        .dims = {onnx_span(&x->shape, 0, axis), onnx_span(&x->shape, axis, rank)}};
    if (batch < rank) {
        if (onnx_span(&x->shape, batch < axis ? 0 : axis, batch) != 1)
            return onnx_mixes_rows();
        shape.is_batch[batch >= axis] = true;
    }
    return onnx_reshape(context, x, shape, out);
}

ffnn_status onnx_transpose(onnx_context *context, const onnx_tensor *x, const size_t *order,
                           onnx_tensor *out)
{
    const onnx_view own = onnx_broadcast_view(&x->shape, &x->shape);
    onnx_view view = {0};
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        FFNN_TRY(onnx_push_axes(&view.shape, &x->shape, order[axis], order[axis] + 1));
        view.strides[axis] = own.strides[order[axis]];
    }
    if (x->kind == ONNX_CONSTANT && x->shape.rank == 2) {
        /* A dense layer takes its weights in either order, so they need no copy. */
        *out = *x;
        out->shape = view.shape;
        out->is_transposed ^= order[0] == 1;
        return FFNN_OK;
    }
    return onnx_rearrange(context, x, &view, out);
}

ffnn_status onnx_take(onnx_context *context, const onnx_tensor *x, size_t axis,
                      const size_t *positions, size_t count, onnx_tensor *out)
{
    if (x->shape.is_batch[axis])
        return onnx_mixes_rows();
    onnx_shape shape = x->shape;
    FFNN_TRY(onnx_resize_axis(&shape, axis, count));
    const size_t total = onnx_span(&shape, 0, shape.rank);
    const size_t inner = onnx_span(&shape, axis + 1, shape.rank);
    uint32_t *indices = ffnn_memory_new(&context->pool, total, sizeof *indices);
    if (!indices)
        return ffnn_memory_failure(&context->pool);
    for (size_t done = 0, outer = 0; done < total; outer += x->shape.dims[axis])
        for (size_t p = 0; p < count; p++)
            for (size_t i = 0; i < inner; i++)
                indices[done++] = (uint32_t)((outer + positions[p]) * inner + i);
    return pick(context, x, indices, shape, out);
}

ffnn_status onnx_slice(onnx_context *context, const onnx_tensor *x, size_t axis, size_t start,
                       ptrdiff_t step, size_t count, onnx_tensor *out)
{
    size_t *positions = ffnn_memory_new(&context->pool, count, sizeof *positions);
    if (!positions)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++)
        positions[i] = start + i * (size_t)step;
    return onnx_take(context, x, axis, positions, count, out);
}

ffnn_status onnx_one_row(onnx_context *context, onnx_tensor *constant, size_t axis, size_t length)
{
    const onnx_shape *shape = &constant->shape;
    if (constant->kind != ONNX_CONSTANT || !context->fixed_batch ||
        shape->dims[axis] != length * context->fixed_batch ||
        length % ffnn_max(context->batch_repeats, 1))
        return onnx_refuse("axis %zu of %s meets the batch axis of another operand", axis,
                           onnx_describe(shape).text);
    const size_t count = onnx_count(constant);
    const size_t repeats = ffnn_max(context->batch_repeats, 1), stretch = length / repeats;
    const size_t block = onnx_span(shape, axis, shape->rank) / repeats;
    const size_t row = block / context->fixed_batch;
    FFNN_TRY(ffnn_memory_charge(&context->pool, count, 1));
    for (size_t i = 0; row && i < count; i++) {
        if (!onnx_is_same(onnx_get(constant, i), onnx_get(constant, i - i % block + i % row)))
            return onnx_refuse("a constant differs from row to row of the batch");
    }
    size_t *positions = ffnn_memory_new(&context->pool, length, sizeof *positions);
    if (!positions)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < length; i++)
        positions[i] = i / stretch * stretch * context->fixed_batch + i % stretch;
    return onnx_take(context, constant, axis, positions, length, constant);
}

/* ---- Concatenation ---- */

/* The parts' elements one after another. */
static ffnn_status join(onnx_context *context, const onnx_tensor *parts, size_t count,
                        onnx_shape shape, onnx_tensor *out)
{
    bool is_constant = true;
    const ffnn_element type = parts[0].type;
    for (size_t p = 0; p < count; p++)
        is_constant = is_constant && parts[p].kind == ONNX_CONSTANT;
    if (is_constant) {
        FFNN_TRY(onnx_new_constant(context, type, shape, out));
        for (size_t p = 0, done = 0; p < count; p++)
            for (size_t i = 0, end = onnx_count(&parts[p]); i < end; i++)
                FFNN_TRY(onnx_set(context, out, done++, onnx_get(&parts[p], i)));
        return FFNN_OK;
    }
    ffnn_value *values = ffnn_memory_zeroed(&context->pool, count, sizeof *values);
    if (!values)
        return ffnn_memory_failure(&context->pool);
    size_t used = 0;
    for (size_t p = 0; p < count; p++)
        if (onnx_count(&parts[p]))
            FFNN_TRY(onnx_value(context, &parts[p], &values[used++]));
    ffnn_value joined = values[0];
    if (used > 1)
        FFNN_TRY(ffnn_graph_concatenate(&context->graph, values, used, &joined));
    return onnx_rows(context, type, shape, joined, out);
}

static ffnn_status concatenated_shape(onnx_context *context, onnx_tensor *parts, size_t count,
                                      size_t axis, onnx_shape *shape)
{
    *shape = parts[0].shape;
    for (size_t p = 0; p < count; p++)
        if (onnx_has_batch(&parts[p].shape) && parts[p].shape.rank == shape->rank)
            *shape = parts[p].shape;
    const size_t batch = onnx_batch_axis(shape);
    size_t length = 0;
    for (size_t p = 0; p < count; p++) {
        const onnx_shape *own = &parts[p].shape;
        bool fits = own->rank == shape->rank;
        if (fits && (batch == axis || (onnx_has_batch(own) && !own->is_batch[batch])))
            return onnx_mixes_rows();
        if (fits && batch < own->rank && context->fixed_batch && !own->is_batch[batch])
            FFNN_TRY(onnx_one_row(context, &parts[p], batch, shape->dims[batch]));
        for (size_t i = 0; i < own->rank; i++)
            fits = fits && (i == axis || own->dims[i] == shape->dims[i]);
        if (!fits)
            return onnx_invalid("the shapes %s and %s cannot be joined", onnx_describe(shape).text,
                                onnx_describe(own).text);
        length += own->dims[axis];
    }
    return onnx_resize_axis(shape, axis, length);
}

ffnn_status onnx_concatenate(onnx_context *context, onnx_tensor *parts, size_t count, size_t axis,
                             onnx_tensor *out)
{
    onnx_shape shape;
    onnx_tensor joined;
    if (count == 1) {
        *out = parts[0];
        return FFNN_OK;
    }
    FFNN_TRY(concatenated_shape(context, parts, count, axis, &shape));
    /* Not every exporter keeps to one type. */
    ffnn_element type = parts[0].type;
    for (size_t p = 0; p < count; p++)
        type = ffnn_is_integer(type) && ffnn_is_real(parts[p].type) ? parts[p].type : type;
    for (size_t p = 0; p < count; p++)
        FFNN_TRY(onnx_cast(context, &parts[p], type, &parts[p]));
    FFNN_TRY(join(context, parts, count, shape, &joined));
    const size_t outer = onnx_span(&shape, 0, axis);
    const size_t total = onnx_count(&joined);
    if (outer <= 1 || total == 0) {
        *out = joined;
        return FFNN_OK;
    }
    uint32_t *indices = ffnn_memory_new(&context->pool, total, sizeof *indices);
    if (!indices)
        return ffnn_memory_failure(&context->pool);
    for (size_t p = 0, done = 0; p < count; p++) {
        const size_t run = onnx_count(&parts[p]) / outer;
        for (size_t i = 0; i < run * outer; i++)
            indices[i / run * (total / outer) + done / outer + i % run] = (uint32_t)(done + i);
        done += run * outer;
    }
    return pick(context, &joined, indices, shape, out);
}

/* ---- Broadcasting ---- */

/* The length of one axis of the result, counted from the end. */
static ffnn_status broadcast_axis(onnx_context *context, onnx_tensor *tensors, size_t count,
                                  size_t from_end, onnx_shape *shape)
{
    const onnx_shape *longest = NULL;
    size_t length = 1;
    bool is_batch = false;
    for (size_t t = 0; t < count && !is_batch; t++) {
        const onnx_shape *own = &tensors[t].shape;
        const size_t axis = own->rank - from_end;
        if (own->rank >= from_end && (own->is_batch[axis] || own->dims[axis] != 1)) {
            longest = own;
            length = own->dims[axis];
            is_batch = own->is_batch[axis];
        }
    }
    for (size_t t = 0; longest && t < count; t++) {
        const onnx_shape *own = &tensors[t].shape;
        const size_t axis = own->rank - from_end;
        if (own->rank < from_end || (!own->is_batch[axis] && own->dims[axis] == 1))
            continue;
        if (is_batch && !own->is_batch[axis])
            FFNN_TRY(onnx_one_row(context, &tensors[t], axis, length));
        if (own->dims[axis] != length) {
            onnx_note_mismatch(context, own->dims[axis], length);
            return onnx_invalid("the shapes %s and %s do not broadcast", onnx_describe(own).text,
                                onnx_describe(longest).text);
        }
    }
    return onnx_push_axis(shape, length, is_batch);
}

ffnn_status onnx_broadcast(onnx_context *context, onnx_tensor *tensors, size_t count,
                           onnx_shape *shape)
{
    size_t rank = 0;
    for (size_t t = 0; t < count; t++)
        rank = ffnn_max(rank, tensors[t].shape.rank);
    *shape = (onnx_shape){0};
    for (size_t from_end = rank; from_end > 0; from_end--)
        FFNN_TRY(broadcast_axis(context, tensors, count, from_end, shape));
    return FFNN_OK;
}

ffnn_status onnx_expand(onnx_context *context, const onnx_tensor *x, onnx_shape shape,
                        onnx_tensor *out)
{
    const size_t count = onnx_span(&shape, 0, shape.rank);
    const bool stays_constant = x->kind == ONNX_CONSTANT && !onnx_has_batch(&shape);
    if (count == onnx_count(x) && (stays_constant || x->kind == ONNX_ROWS))
        return onnx_reshape(context, x, shape, out);
    if (count && !stays_constant && (onnx_count(x) == 1 || x->narrow != x->value)) {
        ffnn_value value = 0;
        FFNN_TRY(onnx_value(context, x, &value));
        return onnx_rows(context, x->type, shape, x->kind == ONNX_ROWS ? x->narrow : value, out);
    }
    const onnx_view view = onnx_broadcast_view(&x->shape, &shape);
    return pick_view(context, x, &view, shape, out);
}
