/* Indices that count the rows, as from arange(N), or from the NonZero of a mask that is the same in
 * every row. Each is an offset plus the row's number times a step. They have no value in the graph,
 * but an operator that uses them only to reach each row's own elements needs just the offsets. */
#include "formats/onnx/operators.h"

enum { OFFSETS, STEPS };

/* The parts have one shape, with a batch axis. With a `count` of 1, only that shape is known. */
static ffnn_status make(onnx_context *context, const onnx_tensor *parts, size_t count,
                        onnx_tensor *out)
{
    onnx_tensor *copies = ffnn_memory_zeroed(&context->pool, 2, sizeof *copies);
    if (!copies)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++) {
        if (parts[i].kind != ONNX_ROWS || !onnx_has_batch(&parts[i].shape) ||
            (parts[i].type != FFNN_INT32 && parts[i].type != FFNN_INT64))
            return onnx_needs_batch_size();
        copies[i] = parts[i];
    }
    *out = (onnx_tensor){.kind = ONNX_REFUSED, .row_numbers = copies};
    return FFNN_OK;
}

/* From two constants, whose axis `batch` holds one row's part. */
static ffnn_status make_from_constants(onnx_context *context, onnx_tensor *parts, size_t batch,
                                       onnx_tensor *out)
{
    onnx_shape shape = parts->shape;
    shape.is_batch[batch] = true;
    for (size_t i = 0; i < 2; i++)
        FFNN_TRY(onnx_expand(context, &parts[i], shape, &parts[i]));
    return make(context, parts, 2, out);
}

/* ---- Where they come from ---- */

ffnn_status onnx_range_over_rows(onnx_context *context, onnx_tensor first_row, double step,
                                 onnx_tensor *out)
{
    onnx_tensor parts[] = {first_row, first_row};
    FFNN_TRY(onnx_scalar(context, first_row.type, step, &parts[STEPS]));
    return make_from_constants(context, parts, 0, out);
}

static ffnn_status lower_non_zero(onnx_call *call)
{
    onnx_context *context = call->context;
    const onnx_shape *shape = &call->in[0]->shape;
    const size_t batch = onnx_batch_axis(shape), count = onnx_count(call->in[0]);
    onnx_tensor mask, parts[2];
    FFNN_TRY(onnx_evaluate(context, call->in[0], &mask));
    /* The indices come in C order, so each row's must lie together. */
    if (batch < shape->rank && (onnx_span(shape, 0, batch) != 1 || context->batch_repeats > 1))
        return onnx_mixes_rows();
    FFNN_TRY(ffnn_memory_charge(&context->pool, count, shape->rank + 1));
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += onnx_get(&mask, i).value != 0;
    onnx_shape result = {.rank = 1, .dims = {shape->rank}};
    FFNN_TRY(onnx_push_axis(&result, found, false));
    for (size_t i = 0; i < 2; i++)
        FFNN_TRY(onnx_new_constant(context, FFNN_INT64, result, &parts[i]));
    for (size_t axis = 0, done = 0; axis < shape->rank; axis++) {
        const size_t inner = onnx_span(shape, axis + 1, shape->rank), length = shape->dims[axis];
        const onnx_number step = onnx_number_of(axis == batch ? (double)length : 0);
        for (size_t i = 0; i < count; i++) {
            if (onnx_get(&mask, i).value == 0)
                continue;
            const size_t position = i / inner % length;
            FFNN_TRY(onnx_set(context, &parts[OFFSETS], done, onnx_number_of((double)position)));
            FFNN_TRY(onnx_set(context, &parts[STEPS], done++, step));
        }
    }
    *call->out = parts[OFFSETS];
    return batch < shape->rank ? make_from_constants(context, parts, 1, call->out) : FFNN_OK;
}

/* With a fixed batch, an exporter writes them out. Other constants are left as they are. */
static ffnn_status recognize(onnx_context *context, onnx_tensor *x)
{
    const size_t rows = context->fixed_batch, count = onnx_count(x);
    if (!rows || !count || x->kind != ONNX_CONSTANT || x->times_batch ||
        (x->type != FFNN_INT32 && x->type != FFNN_INT64))
        return FFNN_OK;
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        const size_t length = x->shape.dims[axis] / rows;
        if (x->shape.dims[axis] % rows)
            continue;
        onnx_tensor parts[2], earlier;
        FFNN_TRY(onnx_slice(context, x, axis, length, 1, (rows - 1) * length, &parts[STEPS]));
        FFNN_TRY(onnx_slice(context, x, axis, 0, 1, (rows - 1) * length, &earlier));
        FFNN_TRY(onnx_binary(context, FFNN_BINARY_SUB, &parts[STEPS], &earlier, &parts[STEPS]));
        const size_t row = onnx_span(&x->shape, axis, x->shape.rank) / rows;
        bool is_even = true, grows = false;
        for (size_t i = 0; i < onnx_count(&earlier); i++) {
            const int64_t step = onnx_get(&parts[STEPS], i).integer;
            is_even &=
                step == onnx_get(&parts[STEPS], i - i % (row * (rows - 1)) + i % row).integer;
            grows |= step != 0;
        }
        if (!is_even || !grows)
            continue;
        FFNN_TRY(onnx_slice(context, x, axis, 0, 1, length, &parts[OFFSETS]));
        FFNN_TRY(onnx_slice(context, &parts[STEPS], axis, 0, 1, length, &parts[STEPS]));
        return make_from_constants(context, parts, axis, x);
    }
    return FFNN_OK;
}

/* ---- Operators that are linear, and so work on the offsets and the steps apart ---- */

typedef enum { MOVES, MEASURES, SCALES, ADDS, BROADCASTS, INDEXES, OTHER } use;

static use use_of(const pb_node *node)
{
    static const char *const names[] = {
        [MOVES] = "Cast Expand Flatten Identity Reshape Slice Squeeze Tile Transpose Unsqueeze",
        [MEASURES] = "Shape Size",
        [SCALES] = "Mul",
        [ADDS] = "Add Concat Sub",
        [BROADCASTS] = "Max", /* PyTorch finds the common shape of indices this way */
        [INDEXES] = "Gather GatherND ScatterND"};
    use found = MOVES;
    while (found < OTHER && !onnx_is_one_of(node, names[found]))
        found++;
    return found;
}

static ffnn_status lower_part(onnx_call *call, use kind, const onnx_tensor *in, size_t part,
                              onnx_tensor *out)
{
    const size_t count = call->node->n_input;
    onnx_tensor *operands = ffnn_memory_new(&call->context->pool, count, sizeof *operands);
    if (!operands)
        return ffnn_memory_failure(&call->context->pool);
    for (size_t i = 0; i < count; i++) {
        operands[i] = in[i].row_numbers ? in[i].row_numbers[part] : in[i];
        if (part == STEPS && kind == ADDS && !in[i].row_numbers) {
            FFNN_TRY(onnx_scalar(call->context, in[i].type, 0, &operands[i]));
            FFNN_TRY(onnx_expand(call->context, &operands[i], in[i].shape, &operands[i]));
            operands[i].batch_repeats = in[i].batch_repeats;
        }
    }
    return onnx_lower_on(call, operands, out);
}

/* ---- Operators that index ---- */

/* Each tuple of `depth` indices addresses x from axis `first` on. Check that it stays in its own
 * row, and take the batch out of x. `batch` is where it was. */
static ffnn_status keep_to_own_row(onnx_context *context, onnx_tensor *x, const onnx_tensor *parts,
                                   size_t first, size_t depth, size_t *batch)
{
    onnx_tensor steps;
    const ffnn_status status = onnx_evaluate(context, &parts[STEPS], &steps);
    if (status != FFNN_OK)
        return status == FFNN_ERR_UNSUPPORTED ? onnx_mixes_rows() : status;
    if (!depth || first + depth > x->shape.rank || x->batch_repeats > 1 || parts->batch_repeats > 1)
        return onnx_mixes_rows();
    *batch = first;
    while (*batch + 1 < first + depth && onnx_integer(&steps, *batch - first) == 0)
        ++*batch;
    const int64_t length = onnx_integer(&steps, *batch - first);
    if (x->kind == ONNX_CONSTANT && length > 0)
        FFNN_TRY(onnx_one_row(context, x, *batch, (size_t)length));
    else if (!x->shape.is_batch[*batch] || (int64_t)x->shape.dims[*batch] != length)
        return onnx_mixes_rows();
    for (size_t i = 0; i < onnx_count(&steps); i++) {
        const bool is_row = first + i % depth == *batch;
        if (onnx_integer(&steps, i) != (is_row ? length : 0) ||
            (is_row && !onnx_is_index_below(context, &parts[OFFSETS], i, (size_t)length)))
            return onnx_mixes_rows();
    }
    x->shape.is_batch[*batch] = false;
    return FFNN_OK;
}

static ffnn_status scatter(onnx_call *call, onnx_tensor *in, size_t batch)
{
    const onnx_shape indices = in[1].shape;
    const size_t axis = onnx_batch_axis(&indices);
    onnx_tensor *updates = &in[2];
    if (updates->kind == ONNX_CONSTANT && axis < updates->shape.rank)
        FFNN_TRY(onnx_one_row(call->context, updates, axis, indices.dims[axis]));
    else if (!updates->shape.is_batch[axis] || updates->batch_repeats > 1)
        return onnx_mixes_rows();
    updates->shape.is_batch[axis] = false;
    FFNN_TRY(onnx_evaluate(call->context, &in[1], &in[1]));
    FFNN_TRY(onnx_lower_on(call, in, call->out));
    onnx_shape shape = call->out->shape;
    shape.is_batch[batch] = true;
    return onnx_expand(call->context, call->out, shape, call->out);
}

static ffnn_status lower_indexing(onnx_call *call, onnx_tensor *in)
{
    const onnx_tensor *parts = in[1].row_numbers;
    const bool has_tuples = !onnx_is_one_of(call->node, "Gather");
    const size_t last = parts->shape.rank - 1;
    size_t first = 0, batch = 0;
    if (has_tuples && (parts->shape.is_batch[last] || onnx_int(call, "batch_dims", 0)))
        return onnx_mixes_rows();
    FFNN_TRY(onnx_axis(onnx_int(call, "axis", 0), in->shape.rank, &first));
    FFNN_TRY(keep_to_own_row(call->context, in, parts, first,
                             has_tuples ? parts->shape.dims[last] : 1, &batch));
    in[1] = parts[OFFSETS];
    return call->node->n_input == 3 ? scatter(call, in, batch) : onnx_lower_on(call, in, call->out);
}

ffnn_status onnx_lower_on_row_numbers(onnx_call *call, bool *applies)
{
    onnx_context *context = call->context;
    const size_t count = call->node->n_input;
    const use kind = use_of(call->node);
    *applies = false;
    if (kind == OTHER || context->row_in_loop)
        return FFNN_OK;
    context->batch_repeats = 1; /* an operator that failed may have left another */
    onnx_tensor *in = ffnn_memory_zeroed(&context->pool, count, sizeof *in);
    if (!in)
        return ffnn_memory_failure(&context->pool);
    const bool takes_many = kind == ADDS || kind == BROADCASTS;
    const bool needs_steps = kind != MEASURES && kind != BROADCASTS;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        in[i] = call->in[i] ? *call->in[i] : in[i];
        const bool may_count = takes_many || kind == SCALES || i == (kind == INDEXES);
        if (takes_many || (kind == INDEXES && may_count))
            FFNN_TRY(recognize(context, &in[i]));
        const onnx_tensor *parts = in[i].row_numbers;
        if (parts ? !may_count || (parts[STEPS].kind != ONNX_ROWS && needs_steps)
                  : in[i].kind == ONNX_REFUSED)
            return FFNN_OK;
        found += parts != NULL;
    }
    *applies = found == 1 || (found && takes_many);
    if (!*applies)
        return FFNN_OK;
    if (kind == INDEXES)
        return lower_indexing(call, in);
    if (kind == MEASURES)
        return lower_part(call, kind, in, OFFSETS, call->out);
    onnx_tensor parts[2];
    FFNN_TRY(lower_part(call, kind, in, OFFSETS, &parts[OFFSETS]));
    if (needs_steps)
        FFNN_TRY(lower_part(call, kind, in, STEPS, &parts[STEPS]));
    return make(context, parts, needs_steps ? 2 : 1, call->out);
}

const onnx_operator onnx_row_number_operators[] = {{"NonZero", lower_non_zero, 1, 1, "", 0, 0},
                                                   {0}};
