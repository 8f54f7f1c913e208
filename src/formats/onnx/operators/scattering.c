/* Operators that read or write single elements: PyTorch's gather(), and assignment to a slice. */
#include "formats/onnx/operators.h"

/* The operands of GatherElements or ScatterElements, with indices to compare with `positions`. */
typedef struct {
    size_t axis;
    onnx_tensor data;
    onnx_tensor indices; /* counted from the start of the axis; NaN for one outside it */
    onnx_tensor positions;
} element_indices;

/* With a fixed batch, an exporter writes out a constant such as zeros_like(x) for every row. */
static ffnn_status take_one_row(const onnx_call *call, size_t input, onnx_tensor *out)
{
    *out = *call->in[input];
    for (size_t i = 0; out->kind == ONNX_CONSTANT && i < call->node->n_input; i++) {
        const onnx_shape *other = &call->in[i]->shape;
        const size_t batch = onnx_batch_axis(other);
        if (onnx_has_batch(other) && other->rank == out->shape.rank)
            return onnx_one_row(call->context, out, batch, other->dims[batch]);
    }
    return FFNN_OK;
}

static ffnn_status read_indices(onnx_call *call, element_indices *at)
{
    onnx_context *context = call->context;
    const onnx_shape *data = &at->data.shape;
    const onnx_shape *own = &at->indices.shape;
    FFNN_TRY(take_one_row(call, 0, &at->data));
    FFNN_TRY(take_one_row(call, 1, &at->indices));
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), data->rank, &at->axis));
    if (data->is_batch[at->axis] || own->is_batch[at->axis])
        return onnx_mixes_rows();
    const bool has_constant = at->data.kind == ONNX_CONSTANT || at->indices.kind == ONNX_CONSTANT;
    bool fits =
        own->rank == data->rank && (has_constant || onnx_batch_axis(own) == onnx_batch_axis(data));
    for (size_t axis = 0; axis < data->rank; axis++)
        fits = fits && (axis == at->axis || own->dims[axis] == data->dims[axis]);
    if (!fits)
        return onnx_refuse("its indices %s must match its data %s along the other axes",
                           onnx_describe(own).text, onnx_describe(data).text);
    const size_t length = data->dims[at->axis];
    FFNN_TRY(onnx_positions(context, length, 0, &at->positions));
    const onnx_tensor given = at->indices;
    FFNN_TRY(onnx_gather(context, &at->positions, 0, &given, &at->indices));
    return onnx_positions(context, length, data->rank - at->axis - 1, &at->positions);
}

static ffnn_status lower_gather_elements(onnx_call *call)
{
    onnx_context *context = call->context;
    element_indices at;
    onnx_tensor mask, zero;
    FFNN_TRY(read_indices(call, &at));
    /* Set each index against the whole axis, and sum the one element that it selects. */
    const size_t summed = at.axis + 1;
    FFNN_TRY(onnx_insert_axes(context, &at.data, at.axis, 1, call->out));
    FFNN_TRY(onnx_insert_axes(context, &at.indices, summed, 1, &at.indices));
    FFNN_TRY(onnx_scalar(context, call->in[0]->type, 0, &zero));
    FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, &at.indices, &at.positions, &mask));
    FFNN_TRY(onnx_choose(context, &mask, call->out, &zero, call->out));
    bool axes[ONNX_MAX_RANK] = {0};
    axes[summed] = true;
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_SUM, call->out, axes, call->out));
    return onnx_remove_axis(context, call->out, summed, call->out);
}

static ffnn_status lower_scatter_elements(onnx_call *call)
{
    onnx_context *context = call->context;
    element_indices at;
    onnx_tensor updates;
    static const char *const names[] = {"none", "add", "mul", "max", "min", NULL};
    static const ffnn_binary functions[] = {FFNN_BINARY_ADD, FFNN_BINARY_MUL, FFNN_BINARY_MAX,
                                            FFNN_BINARY_MIN};
    size_t reduction = 0;
    FFNN_TRY(onnx_choice(call, "reduction", names, &reduction));
    FFNN_TRY(read_indices(call, &at));
    FFNN_TRY(take_one_row(call, 2, &updates));
    const size_t count = at.indices.shape.dims[at.axis];
    if (updates.shape.rank != at.indices.shape.rank || updates.shape.dims[at.axis] != count ||
        onnx_count(&updates) != onnx_count(&at.indices))
        return onnx_invalid("its updates and indices differ in shape");
    *call->out = at.data;
    for (size_t i = 0; i < count; i++) {
        onnx_tensor mask;
        onnx_tensor part;
        FFNN_TRY(onnx_slice(context, &at.indices, at.axis, i, 1, 1, &mask));
        FFNN_TRY(onnx_binary(context, FFNN_BINARY_EQUAL, &mask, &at.positions, &mask));
        FFNN_TRY(onnx_slice(context, &updates, at.axis, i, 1, 1, &part));
        if (reduction)
            FFNN_TRY(onnx_binary(context, functions[reduction - 1], call->out, &part, &part));
        FFNN_TRY(onnx_choose(context, &mask, &part, call->out, call->out));
    }
    return FFNN_OK;
}

/* Make one axis of the first `count`. */
static ffnn_status merge_leading_axes(onnx_context *context, onnx_tensor *x, size_t count)
{
    onnx_shape shape = {0};
    if (count > x->shape.rank)
        return onnx_invalid("%s has too few axes for its indices", onnx_describe(&x->shape).text);
    if (onnx_has_batch(&x->shape) && onnx_batch_axis(&x->shape) < count)
        return onnx_mixes_rows();
    FFNN_TRY(onnx_push_axis(&shape, onnx_span(&x->shape, 0, count), false));
    FFNN_TRY(onnx_push_axes(&shape, &x->shape, count, x->shape.rank));
    return onnx_reshape(context, x, shape, x);
}

/* Put the updates after the data, and take each entry from one or the other. */
static ffnn_status lower_scatter_nd(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_shape *shape = &call->in[0]->shape;
    const onnx_tensor *indices = call->in[1];
    FFNN_TRY(onnx_choice(call, "reduction", (const char *[]){"none", NULL}, &(size_t){0}));
    FFNN_TRY(onnx_require_constant(indices, "the indices"));
    if (indices->shape.rank == 0)
        return onnx_invalid("its indices cannot be a scalar");
    const size_t depth = indices->shape.dims[indices->shape.rank - 1];
    onnx_tensor parts[] = {*call->in[0], *call->in[2]};
    FFNN_TRY(merge_leading_axes(context, &parts[0], depth));
    FFNN_TRY(merge_leading_axes(context, &parts[1], indices->shape.rank - 1));
    const size_t length = parts[0].shape.dims[0];
    const size_t count = parts[1].shape.dims[0];
    if (count * depth != onnx_count(indices))
        return onnx_invalid("it needs an update for each index");
    FFNN_TRY(ffnn_memory_charge(&context->pool, count, depth + 1));
    size_t *sources = ffnn_memory_new(&context->pool, length, sizeof *sources);
    if (!sources)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < length; i++)
        sources[i] = i;
    for (size_t i = 0; i < count; i++) {
        size_t target = 0;
        for (size_t axis = 0, position = 0; axis < depth; axis++) {
            FFNN_TRY(onnx_index_at(indices, i * depth + axis, shape->dims[axis], &position));
            target = target * shape->dims[axis] + position;
        }
        sources[target] = length + i;
    }
    FFNN_TRY(onnx_concatenate(context, parts, 2, 0, call->out));
    FFNN_TRY(onnx_take(context, call->out, 0, sources, length, call->out));
    if (onnx_has_batch(&call->out->shape) != onnx_has_batch(shape))
        return onnx_mixes_rows();
    return onnx_reshape(context, call->out, *shape, call->out);
}

const onnx_operator onnx_scattering_operators[] = {
    {"GatherElements", lower_gather_elements, 2, 2, "axis:i", 0, 0},
    {"ScatterElements", lower_scatter_elements, 3, 3, "axis:i reduction:s", 0, 0},
    {"ScatterND", lower_scatter_nd, 3, 3, "reduction:s", 0, 0},
    {0}};
