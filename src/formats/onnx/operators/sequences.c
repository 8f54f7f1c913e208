/* Lists of tensors, whose length is known at load. */
#include "formats/onnx/operators.h"

ffnn_status onnx_elements(const onnx_tensor *sequence, const onnx_tensor **elements)
{
    if (sequence->kind != ONNX_SEQUENCE)
        return onnx_invalid("it takes a sequence");
    *elements = sequence->data;
    if (onnx_has_batch(&sequence->shape) ||
        (*elements && onnx_count(sequence) && (*elements)->kind == ONNX_REFUSED))
        return onnx_mixes_rows();
    return FFNN_OK;
}

static ffnn_status position_in(const onnx_tensor *position, size_t count, size_t *index)
{
    FFNN_TRY(onnx_require_constant(position, "the position"));
    return onnx_count(position) == 1 ? onnx_index_at(position, 0, count, index)
                                     : onnx_invalid("it takes one position");
}

static ffnn_status lower_empty(onnx_call *call)
{
    *call->out = onnx_sequence(NULL, 0);
    return FFNN_OK;
}

static ffnn_status lower_length(onnx_call *call)
{
    FFNN_TRY(onnx_elements(call->in[0], &(const onnx_tensor *){NULL}));
    return onnx_scalar(call->context, FFNN_INT64, (double)onnx_count(call->in[0]), call->out);
}

static ffnn_status lower_at(onnx_call *call)
{
    const onnx_tensor *elements = NULL;
    size_t index = 0;
    FFNN_TRY(onnx_elements(call->in[0], &elements));
    FFNN_TRY(position_in(call->in[1], onnx_count(call->in[0]), &index));
    *call->out = elements[index];
    return FFNN_OK;
}

/* The first input with `added` put in at `index` or, if that is NULL, without that element. */
static ffnn_status edit(onnx_call *call, size_t index, const onnx_tensor *added)
{
    const onnx_tensor *old = call->in[0]->data;
    const size_t count = added ? onnx_count(call->in[0]) + 1 : onnx_count(call->in[0]) - 1;
    onnx_tensor *elements = ffnn_memory_new(&call->context->pool, count, sizeof *elements);
    if (!elements)
        return ffnn_memory_failure(&call->context->pool);
    for (size_t i = 0; i < count; i++)
        elements[i] = i < index ? old[i] : !added ? old[i + 1] : i == index ? *added : old[i - 1];
    *call->out = onnx_sequence(elements, count);
    return FFNN_OK;
}

static ffnn_status lower_insert(onnx_call *call)
{
    const onnx_tensor *sequence = call->in[0], *position = call->in[2];
    size_t index = onnx_count(sequence);
    /* Only appending leaves the earlier elements unread, as a loop over the rows must. */
    if (position || sequence->kind != ONNX_SEQUENCE || onnx_has_batch(&sequence->shape))
        FFNN_TRY(onnx_elements(sequence, &(const onnx_tensor *){NULL}));
    if (position) {
        FFNN_TRY(onnx_require_constant(position, "the position"));
        if (onnx_count(position) != 1 || onnx_integer(position, 0) != (int64_t)index)
            FFNN_TRY(position_in(position, index, &index));
    }
    return edit(call, index, call->in[1]);
}

static ffnn_status lower_erase(onnx_call *call)
{
    const size_t count = onnx_count(call->in[0]);
    size_t index = count - 1;
    FFNN_TRY(onnx_elements(call->in[0], &(const onnx_tensor *){NULL}));
    if (!count)
        return onnx_invalid("its sequence is empty");
    if (call->in[1])
        FFNN_TRY(position_in(call->in[1], count, &index));
    return edit(call, index, NULL);
}

ffnn_status onnx_join_sequence(onnx_context *context, onnx_tensor sequence, int64_t listed_axis,
                               bool is_new_axis, onnx_tensor *out)
{
    const bool is_of_each_row = onnx_has_batch(&sequence.shape);
    const size_t count = onnx_count(&sequence);
    const onnx_tensor *elements = NULL;
    sequence.shape.is_batch[0] = false;
    FFNN_TRY(onnx_elements(&sequence, &elements));
    if (!count)
        return onnx_refuse("there is nothing to join");
    size_t axis = 0;
    FFNN_TRY(onnx_axis(listed_axis, elements->shape.rank + is_new_axis, &axis));
    onnx_tensor *parts = ffnn_memory_new(&context->pool, count, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++) {
        if (elements[i].shape.rank != elements->shape.rank)
            return onnx_invalid("its elements differ in their number of axes");
        FFNN_TRY(onnx_insert_axes(context, &elements[i], axis, is_new_axis, &parts[i]));
    }
    FFNN_TRY(onnx_concatenate(context, parts, count, axis, out));
    out->shape.is_batch[axis] |= is_of_each_row;
    return FFNN_OK;
}

static ffnn_status lower_concat(onnx_call *call)
{
    if (!onnx_attribute(call, "axis"))
        return onnx_invalid("it needs an axis");
    return onnx_join_sequence(call->context, *call->in[0], onnx_int(call, "axis", 0),
                              onnx_int(call, "new_axis", 0), call->out);
}

/* An input that is a tensor goes whole to every call of the body. */
static ffnn_status lower_map(onnx_call *call)
{
    ffnn_memory_pool *pool = &call->context->pool;
    const size_t inputs = call->node->n_input, outputs = call->node->n_output;
    const size_t count = onnx_count(call->in[0]);
    const pb_graph *body = NULL;
    FFNN_TRY(onnx_elements(call->in[0], &(const onnx_tensor *){NULL}));
    FFNN_TRY(onnx_parse_body(call, "body", inputs, outputs, &body));
    onnx_tensor *arguments = ffnn_memory_new(pool, inputs + outputs, sizeof *arguments);
    if (!arguments)
        return ffnn_memory_failure(pool);
    for (size_t k = 0; k < outputs; k++) {
        call->out[k] = onnx_sequence(ffnn_memory_new(pool, count, sizeof(onnx_tensor)), count);
        if (!call->out[k].data)
            return ffnn_memory_failure(pool);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < inputs; k++) {
            const onnx_tensor *x = call->in[k], *elements = NULL;
            if (x->kind == ONNX_SEQUENCE)
                FFNN_TRY(onnx_elements(x, &elements));
            if (x->kind == ONNX_SEQUENCE && onnx_count(x) != count)
                return onnx_invalid("its sequences differ in length");
            arguments[k] = elements ? elements[i] : *x;
        }
        FFNN_TRY(onnx_lower_body(call->reader, body, arguments, arguments + inputs));
        for (size_t k = 0; k < outputs; k++) {
            if (arguments[inputs + k].ragged)
                return onnx_refuse("%s", (const char *)arguments[inputs + k].data);
            if (arguments[inputs + k].kind == ONNX_SEQUENCE)
                return onnx_invalid("its body must give tensors");
            ((onnx_tensor *)call->out[k].data)[i] = arguments[inputs + k];
        }
    }
    return FFNN_OK;
}

const onnx_operator onnx_sequence_operators[] = {
    {"ConcatFromSequence", lower_concat, 1, 1, "axis:i new_axis:i", 0, ONNX_TAKES_SEQUENCES},
    {"SequenceAt", lower_at, 2, 2, "", 0, ONNX_TAKES_SEQUENCES},
    {"SequenceEmpty", lower_empty, 0, 0, "dtype:i", 0, 0},
    {"SequenceErase", lower_erase, 1, 2, "", 0, ONNX_TAKES_SEQUENCES},
    {"SequenceInsert", lower_insert, 2, 3, "", 0, ONNX_TAKES_SEQUENCES},
    {"SequenceLength", lower_length, 1, 1, "", 0, ONNX_TAKES_SEQUENCES},
    {"SequenceMap", lower_map, 1, ONNX_ANY_INPUTS, "body:g", 0,
     ONNX_TAKES_SEQUENCES | ONNX_IN_EVERY_INPUT},
    {0}};
