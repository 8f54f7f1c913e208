/* A file's inputs, and which of their axes is the batch. */
#include "formats/onnx/reader.h"

static const pb_shape *declared_shape(const pb_value *input)
{
    return input->type && input->type->tensor_type ? input->type->tensor_type->shape : NULL;
}

/* 0 if it is free. Some exporters write that as -1. */
static size_t fixed_length(const pb_shape *shape, size_t axis)
{
    const int64_t length = shape->dim[axis]->dim_value;
    return length > 0 ? (size_t)length : 0;
}

static bool is_vector(const pb_shape *shape)
{
    return shape && (shape->n_dim == 1 || (shape->n_dim == 2 && fixed_length(shape, 1) == 1)) &&
           fixed_length(shape, 0) > 1;
}

static bool is_initializer(const onnx_reader *reader, const pb_value *input)
{
    const onnx_slot *slot = onnx_find(reader, pb_text(input->name));
    return slot && slot < reader->slots + reader->initializer_count;
}

static bool has_free_width(const pb_shape *shape)
{
    return shape && shape->n_dim == 2 && !fixed_length(shape, 1);
}

static bool has_input(const onnx_reader *reader, bool (*matches)(const pb_shape *))
{
    const pb_graph *graph = reader->model->graph;
    for (size_t i = 0; i < graph->n_input; i++)
        if (!is_initializer(reader, graph->input[i]) && matches(declared_shape(graph->input[i])))
            return true;
    return false;
}

bool onnx_has_vector_input(const onnx_reader *reader)
{
    return has_input(reader, is_vector);
}

bool onnx_has_input_of_free_width(const onnx_reader *reader)
{
    return has_input(reader, has_free_width);
}

static bool has_batch_axis(const pb_shape *shape, bool vectors_are_rows)
{
    return shape && shape->n_dim && fixed_length(shape, 0) != 1 &&
           !(vectors_are_rows && is_vector(shape));
}

/* Where the inputs disagree, none is known to hold rows, so no part of the file can be run. */
static ffnn_status note_batch_size(onnx_context *context, const pb_shape *shape,
                                   bool vectors_are_rows)
{
    const size_t batch = has_batch_axis(shape, vectors_are_rows) ? fixed_length(shape, 0) : 0;
    if (batch > UINT32_MAX)
        return ffnn_fail(FFNN_ERR_LIMIT, "its fixed batch size passes the limit of 2^32");
    if (batch && context->fixed_batch && batch != context->fixed_batch)
        return onnx_refuse("it has %zu rows where another input has %zu; weights must be "
                           "stored in the file, not passed as inputs",
                           batch, context->fixed_batch);
    context->fixed_batch = ffnn_max(context->fixed_batch, batch);
    return FFNN_OK;
}

static ffnn_status lower_input(onnx_context *context, const pb_value *input, bool vectors_are_rows,
                               onnx_tensor *out)
{
    const pb_shape *declared = declared_shape(input);
    if (!declared)
        return onnx_refuse("it is not a tensor with a declared shape");
    const int32_t type = input->type->tensor_type->elem_type;
    if (!ffnn_element_size(type) && type != FFNN_STRING)
        return onnx_refuse("element type %d is not supported", type);

    onnx_shape shape = {0};
    if (has_batch_axis(declared, vectors_are_rows))
        FFNN_TRY(onnx_push_axis(&shape, 1, true));
    for (size_t axis = shape.rank; axis < declared->n_dim; axis++) {
        const size_t length = has_free_width(declared) && axis == 1 ? context->free_width
                                                                    : fixed_length(declared, axis);
        if (!length && has_free_width(declared))
            return onnx_refuse("axis 1 has no fixed length, and no layer gives it one");
        if (!length)
            return onnx_refuse("axis %zu has no fixed length; only the first, the batch, may vary",
                               axis);
        FFNN_TRY(onnx_push_axis(&shape, length, false));
    }
    const size_t width = onnx_span(&shape, 0, shape.rank);
    const ffnn_node node = {
        .op = FFNN_OP_INPUT, .type = (ffnn_element)type, .width = (uint32_t)width};
    ffnn_value value = 0;
    FFNN_TRY(ffnn_check_width(width));
    FFNN_TRY(ffnn_graph_append(&context->graph, &node, &value));
    return onnx_rows(context, (ffnn_element)type, shape, value, out);
}

ffnn_status onnx_define_inputs(onnx_reader *reader, bool vectors_are_rows)
{
    const pb_graph *graph = reader->model->graph;
    onnx_context *context = &reader->context;
    onnx_tensor *tensors = ffnn_memory_zeroed(&context->pool, graph->n_input, sizeof *tensors);
    if (!tensors)
        return ffnn_memory_failure(&context->pool);
    context->fixed_batch = 0;
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = pb_text(graph->input[i]->name);
        if (is_initializer(reader, graph->input[i]))
            continue;
        ffnn_status status =
            note_batch_size(context, declared_shape(graph->input[i]), vectors_are_rows);
        if (status != FFNN_OK)
            return ffnn_fail(status, "input '%s': %s", name, ffnn_last_error());
        status = lower_input(context, graph->input[i], vectors_are_rows, &tensors[i]);
        if (status != FFNN_OK)
            ffnn_set_error("input '%s': %s", name, ffnn_last_error());
        FFNN_TRY(status == FFNN_ERR_UNSUPPORTED ? onnx_mark_refused(reader, &tensors[i]) : status);
        FFNN_TRY(onnx_define(reader, name, &tensors[i]));
        reader->input_count++;
    }
    if (!reader->input_count)
        return onnx_refuse("the model has no input");
    /* Without one input there are no rows. */
    const char *first = reader->slots[reader->initializer_count].name;
    return context->graph.node_count ? FFNN_OK
                                     : onnx_result(reader, first, &(const onnx_tensor *){NULL});
}
