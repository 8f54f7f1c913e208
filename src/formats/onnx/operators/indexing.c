/* Operators that take parts of a tensor. */
#include "formats/onnx/operators.h"

static int64_t clamp(int64_t number, int64_t least, int64_t most)
{
    return number > most ? most : number < least ? least : number;
}

/* The end may be the batch size itself. */
static ffnn_status slice_axis(onnx_context *context, onnx_tensor *x, size_t axis, int64_t start,
                              int64_t end, bool end_times_batch, int64_t step)
{
    int64_t length = (int64_t)x->shape.dims[axis];
    if (step == 0)
        return onnx_invalid("a step is 0");
    if (x->shape.is_batch[axis]) {
        /* Exporters write "to the end" as a huge number, 10^9 or more. */
        const double whole =
            context->fixed_batch ? (double)context->fixed_batch * (double)length : 1e9;
        const bool reaches_end = end_times_batch ? end >= length : (double)end >= whole;
        if (start == 0 && step == 1 && reaches_end)
            return FFNN_OK;
        return context->row_in_loop && step == 1 && !end_times_batch
                   ? onnx_slice_row(context, x, axis, start, end)
                   : onnx_mixes_rows();
    }
    if (end_times_batch)
        return onnx_needs_batch_size();
    if (length == 0)
        return FFNN_OK;
    const int64_t last = step > 0 ? length : length - 1;
    start = clamp(start < 0 ? start + length : start, 0, last);
    end = clamp(end < 0 ? end + length : end, step > 0 ? 0 : -1, last);
    const int64_t distance = step > 0 ? end - start : start - end;
    const size_t count =
        distance > 0 ? ffnn_divide_up((size_t)distance, (size_t)(step > 0 ? step : -step)) : 0;
    if (step == 1 && count == (size_t)length)
        return FFNN_OK;
    return onnx_slice(context, x, axis, (size_t)start, step, count, x);
}

static ffnn_status lower_slice(onnx_call *call)
{
    onnx_tensor starts;
    onnx_tensor axes;
    onnx_tensor steps;
    const onnx_tensor ends = call->in[2] ? *call->in[2] : onnx_list(call, "ends");
    const size_t rank = call->in[0]->shape.rank;
    if (ends.kind != ONNX_CONSTANT)
        return onnx_require_constant(&ends, "ends");
    FFNN_TRY(onnx_parameter(call, 1, "starts", &starts));
    FFNN_TRY(onnx_parameter(call, 3, "axes", &axes));
    FFNN_TRY(onnx_parameter(call, 4, "steps", &steps));
    FFNN_TRY(onnx_axis_set(&axes, rank, (bool[ONNX_MAX_RANK]){0}));
    const size_t count = onnx_count(&starts);
    if (onnx_count(&ends) != count || (onnx_count(&axes) && onnx_count(&axes) != count) ||
        (onnx_count(&steps) && onnx_count(&steps) != count))
        return onnx_invalid("its starts, ends, axes and steps differ in length");
    *call->out = *call->in[0];
    for (size_t i = 0; i < count; i++) {
        size_t axis = 0;
        FFNN_TRY(onnx_axis(onnx_count(&axes) ? onnx_integer(&axes, i) : (int64_t)i, rank, &axis));
        FFNN_TRY(slice_axis(call->context, call->out, axis, onnx_integer(&starts, i),
                            onnx_integer(&ends, i), onnx_get(&ends, i).times_batch,
                            onnx_count(&steps) ? onnx_integer(&steps, i) : 1));
    }
    return FFNN_OK;
}

/* Into parts of the listed lengths or, with no list, of `usual` but for the last. */
static ffnn_status split(onnx_call *call, size_t axis, const onnx_tensor *lengths, size_t usual,
                         size_t count, onnx_tensor *parts)
{
    const size_t total = call->in[0]->shape.dims[axis];
    size_t start = 0;
    if (call->in[0]->shape.is_batch[axis])
        return onnx_mixes_rows();
    for (size_t i = 0; i < count; i++) {
        const size_t length =
            lengths ? (size_t)onnx_integer(lengths, i) : ffnn_min(usual, total - start);
        if (length > total - start || (i + 1 == count && start + length != total))
            return onnx_invalid("its parts do not add up to %zu", total);
        FFNN_TRY(onnx_slice(call->context, call->in[0], axis, start, 1, length, &parts[i]));
        start += length;
    }
    return FFNN_OK;
}

static ffnn_status lower_split(onnx_call *call)
{
    const size_t count = call->node->n_output;
    size_t axis = 0;
    onnx_tensor lengths;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), call->in[0]->shape.rank, &axis));
    FFNN_TRY(onnx_parameter(call, 1, "split", &lengths));
    const size_t listed = onnx_count(&lengths);
    if ((listed && listed != count) ||
        (size_t)onnx_int(call, "num_outputs", (int64_t)count) != count)
        return onnx_invalid("its parts do not match its %zu outputs", count);
    return split(call, axis, listed ? &lengths : NULL,
                 ffnn_divide_up(call->in[0]->shape.dims[axis], count), count, call->out);
}

static ffnn_status lower_split_to_sequence(onnx_call *call)
{
    size_t axis = 0;
    onnx_tensor lengths;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), call->in[0]->shape.rank, &axis));
    FFNN_TRY(onnx_parameter(call, 1, "split", &lengths));
    const bool is_listed = call->in[1] && lengths.shape.rank > 0;
    const int64_t usual = call->in[1] && !is_listed ? onnx_integer(&lengths, 0) : 1;
    if (usual < 1)
        return onnx_invalid("its parts must have a positive length");
    const size_t count = is_listed ? onnx_count(&lengths)
                                   : ffnn_divide_up(call->in[0]->shape.dims[axis], (size_t)usual);
    onnx_tensor *parts = ffnn_memory_zeroed(&call->context->pool, count, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&call->context->pool);
    FFNN_TRY(split(call, axis, is_listed ? &lengths : NULL, (size_t)usual, count, parts));
    for (size_t i = 0; i < count && !call->in[1] && !onnx_int(call, "keepdims", 1); i++)
        FFNN_TRY(onnx_remove_axis(call->context, &parts[i], axis, &parts[i]));
    *call->out = onnx_sequence(parts, count);
    return FFNN_OK;
}

/* From x as [groups, length, inner], the entries at `positions`: [groups or 1, count], each in
 * range or NaN. Each is set against the whole axis, and the one entry that it selects is summed. */
static ffnn_status take_computed(onnx_context *context, const onnx_tensor *x, const size_t *dims,
                                 onnx_tensor positions, size_t groups, onnx_tensor *out)
{
    onnx_tensor all, mask, zero;
    const size_t count = onnx_count(&positions) / ffnn_max(groups, 1);
    if (!count || !onnx_count(x) || x->type == FFNN_STRING)
        return onnx_refuse("computed indices can only take numbers");
    if (x->kind == ONNX_CONSTANT) {
        if (dims[0] != 1)
            return onnx_refuse("computed indices can only address a table's first axes");
        FFNN_TRY(
            onnx_reshape(context, x, (onnx_shape){.rank = 2, .dims = {dims[1], dims[2]}}, out));
        return onnx_look_up(context, out, &positions, out);
    }
    FFNN_TRY(onnx_reshape(context, &positions,
                          (onnx_shape){.rank = 4, .dims = {groups, count, 1, 1}}, &positions));
    FFNN_TRY(onnx_reshape(context, x,
                          (onnx_shape){.rank = 4, .dims = {dims[0], 1, dims[1], dims[2]}}, out));
    FFNN_TRY(onnx_positions(context, dims[1], 1, &all));
    FFNN_TRY(onnx_scalar(context, out->type, 0, &zero));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, &positions, &all, &mask));
    FFNN_TRY(onnx_choose(context, &mask, out, &zero, out));
    return onnx_reduce(context, FFNN_REDUCE_SUM, out, (bool[ONNX_MAX_RANK]){[2] = true}, out);
}

/* Indices as positions from the start of an axis. A computed one is NaN if it is outside. */
static ffnn_status from_start(onnx_context *context, size_t length, onnx_tensor *indices)
{
    onnx_tensor all;
    FFNN_TRY(onnx_positions(context, length, 0, &all));
    return onnx_look_up(context, &all, indices, indices);
}

/* Make indices that are the same in every row a constant, with no batch axis. */
static ffnn_status settle(onnx_context *context, onnx_tensor *indices)
{
    onnx_tensor constant;
    if (indices->kind != ONNX_ROWS)
        return onnx_require_constant(indices, "the indices");
    const ffnn_status status = onnx_evaluate(context, indices, &constant);
    if (status == FFNN_OK)
        *indices = constant;
    return status == FFNN_ERR_UNSUPPORTED ? FFNN_OK : status;
}

/* In a loop over the rows, cut x down to the part of the batch that the indices span, and count
 * them from there. */
static ffnn_status narrow_to_row(onnx_context *context, onnx_tensor *x, size_t axis,
                                 onnx_tensor *indices)
{
    int64_t least = INT64_MAX, most = -1;
    if (!context->row_in_loop || indices->kind != ONNX_CONSTANT)
        return onnx_mixes_rows();
    FFNN_TRY(onnx_require_constant(indices, "the indices"));
    for (size_t i = 0; i < onnx_count(indices); i++) {
        const int64_t index = onnx_integer(indices, i);
        least = index < least ? index : least;
        most = index > most ? index : most;
    }
    FFNN_TRY(onnx_slice_row(context, x, axis, least, most + 1));
    return onnx_with_scalar(context, FFNN_BINARY_SUB, indices, (double)least, indices);
}

ffnn_status onnx_gather(onnx_context *context, const onnx_tensor *x, size_t axis,
                        const onnx_tensor *indices, onnx_tensor *out)
{
    if (indices->kind == ONNX_ROWS && x->kind == ONNX_CONSTANT && axis == 0)
        return onnx_look_up(context, x, indices, out);
    onnx_tensor data = *x, at = *indices;
    if (data.shape.is_batch[axis])
        FFNN_TRY(narrow_to_row(context, &data, axis, &at));
    onnx_shape shape = {0};
    FFNN_TRY(onnx_push_axes(&shape, &data.shape, 0, axis));
    FFNN_TRY(onnx_push_axes(&shape, &at.shape, 0, at.shape.rank));
    FFNN_TRY(onnx_push_axes(&shape, &data.shape, axis + 1, data.shape.rank));
    const size_t count = onnx_count(&at), length = data.shape.dims[axis];
    if (data.kind == ONNX_ROWS || at.kind != ONNX_ROWS)
        FFNN_TRY(settle(context, &at));
    if (at.kind == ONNX_ROWS) {
        const size_t dims[] = {onnx_span(&data.shape, 0, axis), length,
                               onnx_span(&data.shape, axis + 1, data.shape.rank)};
        FFNN_TRY(from_start(context, length, &at));
        FFNN_TRY(take_computed(context, &data, dims, at, 1, out));
    } else {
        size_t *positions = ffnn_memory_new(&context->pool, count, sizeof *positions);
        if (!positions)
            return ffnn_memory_failure(&context->pool);
        for (size_t i = 0; i < count; i++)
            FFNN_TRY(onnx_index_at(&at, i, length, &positions[i]));
        FFNN_TRY(onnx_take(context, &data, axis, positions, count, out));
    }
    out->shape = shape;
    return FFNN_OK;
}

static ffnn_status lower_gather(onnx_call *call)
{
    size_t axis = 0;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), call->in[0]->shape.rank, &axis));
    return onnx_gather(call->context, call->in[0], axis, call->in[1], call->out);
}

/* Where in x, with the axes up to `end` made one, each tuple of indices points. */
static ffnn_status locate_tuples(const onnx_shape *x, const onnx_tensor *indices, size_t shared,
                                 size_t end, size_t *positions)
{
    const size_t depth = end - shared, rank = indices->shape.rank;
    const size_t each = onnx_span(&indices->shape, shared, rank - 1);
    for (size_t tuple = 0; tuple < onnx_count(indices) / depth; tuple++) {
        positions[tuple] = tuple / each;
        for (size_t axis = shared, index = 0; axis < end; axis++) {
            FFNN_TRY(onnx_index_at(indices, tuple * depth + axis - shared, x->dims[axis], &index));
            positions[tuple] = positions[tuple] * x->dims[axis] + index;
        }
    }
    return FFNN_OK;
}

/* The same for computed tuples, and within each group of the shared axes. */
static ffnn_status take_computed_tuples(onnx_context *context, const onnx_tensor *x,
                                        const onnx_tensor *indices, size_t shared, size_t end,
                                        onnx_tensor *out)
{
    const onnx_shape *shape = &x->shape;
    onnx_tensor positions, index;
    for (size_t axis = shared; axis < end; axis++) {
        FFNN_TRY(
            onnx_slice(context, indices, indices->shape.rank - 1, axis - shared, 1, 1, &index));
        FFNN_TRY(from_start(context, shape->dims[axis], &index));
        if (axis > shared)
            FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_MUL, &positions,
                                      (double)shape->dims[axis], &positions));
        FFNN_TRY(onnx_apply(context, FFNN_BINARY_ADD, &index, axis > shared ? &positions : NULL,
                            &positions));
    }
    const size_t dims[] = {onnx_span(shape, 0, shared), onnx_span(shape, shared, end),
                           onnx_span(shape, end, shape->rank)};
    return take_computed(context, x, dims, positions, dims[0], out);
}

/* The first `shared` axes of x and of the indices go together. */
static ffnn_status gather_tuples(onnx_context *context, const onnx_tensor *x, onnx_tensor indices,
                                 size_t shared, size_t end, onnx_tensor *out)
{
    const size_t batch = onnx_batch_axis(&x->shape), rank = x->shape.rank;
    if (batch >= shared && batch < end)
        return onnx_mixes_rows();
    if (batch < shared && !indices.shape.is_batch[batch])
        FFNN_TRY(onnx_one_row(context, &indices, batch, x->shape.dims[batch]));
    for (size_t axis = 0; axis < shared; axis++) {
        if (indices.shape.is_batch[axis] && axis != batch)
            return onnx_mixes_rows();
        if (indices.shape.dims[axis] != x->shape.dims[axis])
            return onnx_invalid("its inputs differ along axis %zu", axis);
    }
    onnx_shape shape = {0};
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, 0, shared));
    FFNN_TRY(onnx_push_axes(&shape, &indices.shape, shared, indices.shape.rank - 1));
    const size_t count = onnx_span(&shape, 0, shape.rank);
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, end, rank));
    if (x->kind == ONNX_ROWS || indices.kind != ONNX_ROWS)
        FFNN_TRY(settle(context, &indices));
    if (indices.kind == ONNX_ROWS) {
        FFNN_TRY(take_computed_tuples(context, x, &indices, shared, end, out));
        out->shape = shape;
        return FFNN_OK;
    }
    size_t *positions = ffnn_memory_zeroed(&context->pool, count, sizeof *positions);
    if (!positions)
        return ffnn_memory_failure(&context->pool);
    FFNN_TRY(locate_tuples(&x->shape, &indices, shared, end, positions));
    const onnx_shape matrix = {
        .rank = 2, .dims = {onnx_span(&x->shape, 0, end), onnx_span(&x->shape, end, rank)}};
    FFNN_TRY(onnx_reshape(context, x, matrix, out));
    FFNN_TRY(onnx_take(context, out, 0, positions, count, out));
    out->shape = shape;
    return FFNN_OK;
}

static ffnn_status lower_gather_nd(onnx_call *call)
{
    const onnx_tensor *x = call->in[0];
    onnx_tensor indices = *call->in[1];
    const size_t rank = indices.shape.rank, shared = (size_t)onnx_int(call, "batch_dims", 0);
    const size_t depth = rank ? indices.shape.dims[rank - 1] : 0;
    if (shared >= rank || depth == 0 || shared + depth > x->shape.rank)
        return onnx_invalid("indices of shape %s do not fit %s", onnx_describe(&indices.shape).text,
                            onnx_describe(&x->shape).text);
    if (indices.shape.is_batch[rank - 1])
        return onnx_mixes_rows();
    if (shared > 0 || depth > 1)
        return gather_tuples(call->context, x, indices, shared, shared + depth, call->out);
    /* These indices may be computed, as in an embedding. */
    FFNN_TRY(onnx_remove_axis(call->context, &indices, rank - 1, &indices));
    return onnx_gather(call->context, x, 0, &indices, call->out);
}

static ffnn_status pad_axis(onnx_context *context, onnx_tensor *x, size_t axis,
                            const int64_t *widths, const onnx_tensor *fill)
{
    /* Adding comes first, as a negative pad may reach into the other side's padding. */
    if (widths[0] > 0 || widths[1] > 0) {
        onnx_tensor parts[] = {*fill, *x, *fill};
        for (size_t side = 0; side < 2; side++) {
            onnx_shape shape = x->shape;
            FFNN_TRY(onnx_resize_axis(&shape, axis, widths[side] > 0 ? (size_t)widths[side] : 0));
            FFNN_TRY(onnx_expand(context, fill, shape, &parts[2 * side]));
        }
        FFNN_TRY(onnx_concatenate(context, parts, 3, axis, x));
    }
    const int64_t start = widths[0] < 0 ? -widths[0] : 0, cut = widths[1] < 0 ? -widths[1] : 0;
    if (!start && !cut)
        return FFNN_OK;
    if (x->shape.is_batch[axis])
        return onnx_mixes_rows();
    if (start + cut > (int64_t)x->shape.dims[axis])
        return onnx_invalid("its pads leave axis %zu with a negative length", axis);
    return onnx_slice(context, x, axis, (size_t)start, 1,
                      x->shape.dims[axis] - (size_t)(start + cut), x);
}

static ffnn_status lower_pad(onnx_call *call)
{
    const size_t rank = call->in[0]->shape.rank;
    onnx_tensor pads;
    onnx_tensor fill;
    onnx_tensor axes;
    FFNN_TRY(onnx_choice(call, "mode", (const char *[]){"constant", NULL}, &(size_t){0}));
    FFNN_TRY(onnx_parameter(call, 1, "pads", &pads));
    FFNN_TRY(onnx_parameter(call, 2, "value", &fill));
    FFNN_TRY(onnx_parameter(call, 3, "axes", &axes));
    FFNN_TRY(onnx_axis_set(&axes, rank, (bool[ONNX_MAX_RANK]){0}));
    FFNN_TRY(onnx_count(&fill) ? onnx_element(call->context, &fill, 0, &fill)
                               : onnx_scalar(call->context, call->in[0]->type, 0, &fill));
    FFNN_TRY(onnx_cast(call->context, &fill, call->in[0]->type, &fill));
    const size_t count = call->in[3] ? onnx_count(&axes) : rank;
    if (onnx_count(&pads) != 2 * count)
        return onnx_invalid("it needs two pads for each axis");
    *call->out = *call->in[0];
    for (size_t i = 0; i < count; i++) {
        const int64_t widths[] = {onnx_integer(&pads, i), onnx_integer(&pads, count + i)};
        size_t axis = 0;
        FFNN_TRY(onnx_axis(call->in[3] ? onnx_integer(&axes, i) : (int64_t)i, rank, &axis));
        FFNN_TRY(pad_axis(call->context, call->out, axis, widths, &fill));
    }
    return FFNN_OK;
}

static ffnn_status lower_one_hot(onnx_call *call)
{
    onnx_context *context = call->context;
    FFNN_TRY(onnx_require_constant(call->in[1], "the depth"));
    FFNN_TRY(onnx_require_constant(call->in[2], "the values"));
    if (onnx_count(call->in[1]) != 1 || onnx_count(call->in[2]) != 2 ||
        onnx_integer(call->in[1], 0) < 1)
        return onnx_invalid("it takes one positive depth and two values");
    const size_t depth = (size_t)onnx_integer(call->in[1], 0);
    const size_t rank = call->in[0]->shape.rank;
    size_t axis = 0;
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", -1), rank + 1, &axis));

    onnx_tensor index;
    onnx_tensor wrapped;
    onnx_tensor mask;
    FFNN_TRY(onnx_cast(context, call->in[0], FFNN_INT64, &index));
    if (call->reader->scope.opset >= 11) {
        FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_LESS, &index, 0, &mask));
        FFNN_TRY(onnx_with_scalar(context, FFNN_BINARY_ADD, &index, (double)depth, &wrapped));
        FFNN_TRY(onnx_choose(context, &mask, &wrapped, &index, &index));
    }
    onnx_tensor positions;
    FFNN_TRY(onnx_positions(context, depth, rank - axis, &positions));
    FFNN_TRY(onnx_insert_axes(context, &index, axis, 1, &index));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, &index, &positions, &mask));
    onnx_tensor values[2];
    for (size_t i = 0; i < 2; i++)
        FFNN_TRY(onnx_element(context, call->in[2], i, &values[i]));
    return onnx_choose(context, &mask, &values[1], &values[0], call->out);
}

/* For each element of a matrix of that shape, its column less its row. */
static ffnn_status number_diagonals(onnx_context *context, const size_t *dims, onnx_tensor *out)
{
    onnx_tensor rows, columns;
    FFNN_TRY(onnx_positions(context, dims[0], 1, &rows));
    FFNN_TRY(onnx_positions(context, dims[1], 0, &columns));
    return onnx_binary(context, FFNN_BINARY_SUB, &columns, &rows, out);
}

static ffnn_status lower_eye(onnx_call *call)
{
    const onnx_tensor *x = call->in[0];
    if (x->shape.rank != 2)
        return onnx_invalid("it takes a matrix");
    if (onnx_has_batch(&x->shape))
        return onnx_mixes_rows();
    FFNN_TRY(number_diagonals(call->context, x->shape.dims, call->out));
    FFNN_TRY(onnx_with_scalar(call->context, FFNN_BINARY_EQUAL, call->out,
                              (double)onnx_int(call, "k", 0), call->out));
    return onnx_cast(call->context, call->out, x->type, call->out);
}

static ffnn_status lower_triangle(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_tensor *x = call->in[0];
    const size_t rank = x->shape.rank;
    onnx_number diagonal = {0};
    onnx_tensor is_cleared, zero;
    if (rank < 2)
        return onnx_invalid("it takes a matrix, or a stack of them");
    if (x->shape.is_batch[rank - 2] || x->shape.is_batch[rank - 1])
        return onnx_mixes_rows();
    if (call->in[1])
        FFNN_TRY(onnx_single_number(call->in[1], "its diagonal", &diagonal));
    FFNN_TRY(number_diagonals(context, &x->shape.dims[rank - 2], &is_cleared));
    FFNN_TRY(onnx_with_scalar(context,
                              onnx_int(call, "upper", 1) ? FFNN_BINARY_LESS : FFNN_BINARY_GREATER,
                              &is_cleared, diagonal.value, &is_cleared));
    FFNN_TRY(onnx_scalar(context, x->type, 0, &zero));
    return onnx_choose(context, &is_cleared, &zero, x, call->out);
}

const onnx_operator onnx_indexing_operators[] = {
    {"EyeLike", lower_eye, 1, 1, "k:i", 0, 0},
    {"Gather", lower_gather, 2, 2, "axis:i", 0, ONNX_TAKES_STRINGS},
    {"GatherND", lower_gather_nd, 2, 2, "batch_dims:i", 0, 0},
    {"OneHot", lower_one_hot, 3, 3, "axis:i", 0, 0},
    {"Pad", lower_pad, 1, 4, "mode:s pads:I value:f", 0, 0},
    {"Slice", lower_slice, 1, 5, "starts:I ends:I axes:I", 0, ONNX_TAKES_STRINGS},
    {"Split", lower_split, 1, 2, "axis:i split:I num_outputs:i", 0, ONNX_TAKES_STRINGS},
    {"SplitToSequence", lower_split_to_sequence, 1, 2, "axis:i keepdims:i", 0, 0},
    {"Trilu", lower_triangle, 1, 2, "upper:i", 0, 0},
    {0}};
