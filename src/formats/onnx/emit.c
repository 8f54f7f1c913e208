#include "formats/onnx/emit.h"

#include <string.h>

void *emit_array(onnx_emitter *emitter, size_t count, size_t size)
{
    void *array = emitter->has_failed ? NULL : ffnn_memory_zeroed(emitter->pool, count, size);
    emitter->has_failed = !array;
    return array;
}

void *emit_message(onnx_emitter *emitter, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = emit_array(emitter, 1, descriptor->sizeof_message);
    if (message)
        protobuf_c_message_init(descriptor, message);
    return message;
}

void *emit_append(onnx_emitter *emitter, void *array, size_t *count, const void *item)
{
    char *grown =
        emitter->has_failed ? NULL : ffnn_memory_grow(emitter->pool, array, *count, sizeof item);
    emitter->has_failed = !grown;
    if (grown)
        memcpy(grown + (*count)++ * sizeof item, (const void *)&item, sizeof item);
    return grown;
}

const char *emit_name(onnx_emitter *emitter, const char *prefix)
{
    const char *name = ffnn_memory_print(emitter->pool, "%s%zu", prefix, emitter->name_count++);
    emitter->has_failed |= !name;
    return name ? name : "";
}

static pb_tensor *new_tensor(onnx_emitter *emitter, ffnn_element type, const size_t *dims,
                             size_t rank, const void *data)
{
    pb_tensor *tensor = emit_message(emitter, &ffnn_pb__tensor__descriptor);
    int64_t *lengths = emit_array(emitter, rank, sizeof *lengths);
    if (!tensor || !lengths)
        return NULL;
    size_t count = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        lengths[axis] = (int64_t)dims[axis];
        count *= dims[axis];
    }
    tensor->n_dims = rank;
    tensor->dims = lengths;
    tensor->has_data_type = true;
    tensor->data_type = (int32_t)type;
    tensor->has_raw_data = type != FFNN_STRING;
    tensor->raw_data = (ProtobufCBinaryData){count * ffnn_element_size(type), (uint8_t *)data};
    tensor->n_string_data = type == FFNN_STRING ? count : 0;
    tensor->string_data = (ProtobufCBinaryData *)data;
    return tensor;
}

const char *emit_tensor(onnx_emitter *emitter, ffnn_element type, const size_t *dims, size_t rank,
                        const void *data)
{
    pb_tensor *tensor = new_tensor(emitter, type, dims, rank, data);
    if (!tensor)
        return "";
    tensor->name = (char *)emit_name(emitter, ONNX_MADE_UP_PREFIX);
    EMIT_APPEND(emitter, emitter->graph, initializer, tensor);
    return tensor->name;
}

const char *emit_length(onnx_emitter *emitter, size_t length)
{
    int64_t *data = emit_array(emitter, 1, sizeof *data);
    if (data)
        *data = (int64_t)length;
    return emit_tensor(emitter, FFNN_INT64, (size_t[]){1}, 1, data);
}

const char *emit_node(onnx_emitter *emitter, const char *op_type, const char *output,
                      const char *const *inputs, size_t count)
{
    pb_node *node = emit_message(emitter, &ffnn_pb__node__descriptor);
    if (!node)
        return "";
    if (!output)
        output = emit_name(emitter, ONNX_MADE_UP_PREFIX);
    node->op_type = (char *)op_type;
    for (size_t i = 0; i < count; i++)
        EMIT_APPEND(emitter, node, input, inputs[i]);
    EMIT_APPEND(emitter, node, output, output);
    EMIT_APPEND(emitter, emitter->graph, node, node);
    return output;
}

static pb_node *latest_node(const onnx_emitter *emitter)
{
    return emitter->graph->node[emitter->graph->n_node - 1];
}

void emit_domain(onnx_emitter *emitter, const char *domain)
{
    if (!emitter->has_failed)
        latest_node(emitter)->domain = (char *)domain;
}

static void add_attribute(onnx_emitter *emitter, const char *name, int type, pb_attribute fields)
{
    pb_attribute *attribute = emit_message(emitter, &ffnn_pb__attribute__descriptor);
    if (!attribute)
        return;
    fields.base = attribute->base;
    fields.name = (char *)name;
    fields.has_type = true;
    fields.type = type;
    *attribute = fields;
    pb_node *node = latest_node(emitter);
    EMIT_APPEND(emitter, node, attribute, attribute);
}

void emit_int_attribute(onnx_emitter *emitter, const char *name, int64_t value)
{
    add_attribute(emitter, name, PB_INT, (pb_attribute){.has_i = true, .i = value});
}

void emit_list_attribute(onnx_emitter *emitter, const char *name, ffnn_element type, void *values,
                         size_t count)
{
    if (type == FFNN_INT64)
        add_attribute(emitter, name, PB_INTS, (pb_attribute){.n_ints = count, .ints = values});
    else if (type == FFNN_FLOAT32)
        add_attribute(emitter, name, PB_FLOATS,
                      (pb_attribute){.n_floats = count, .floats = values});
    else if (type == FFNN_STRING)
        add_attribute(emitter, name, PB_STRINGS,
                      (pb_attribute){.n_strings = count, .strings = values});
    else
        add_attribute(emitter, name, PB_TENSOR,
                      (pb_attribute){.t = new_tensor(emitter, type, &count, 1, values)});
}

void emit_float_attribute(onnx_emitter *emitter, const char *name, float value)
{
    add_attribute(emitter, name, PB_FLOAT, (pb_attribute){.has_f = true, .f = value});
}

void emit_string_attribute(onnx_emitter *emitter, const char *name, const char *value)
{
    add_attribute(emitter, name, PB_STRING,
                  (pb_attribute){.has_s = true, .s = {strlen(value), (uint8_t *)value}});
}

pb_value *emit_port(onnx_emitter *emitter, const char *name, ffnn_element element, size_t width)
{
    pb_value *port = emit_message(emitter, &ffnn_pb__value__descriptor);
    pb_type *type = emit_message(emitter, &ffnn_pb__type__descriptor);
    pb_tensor_type *tensor = emit_message(emitter, &ffnn_pb__tensor_type__descriptor);
    pb_shape *shape = emit_message(emitter, &ffnn_pb__shape__descriptor);
    pb_dimension *rows = emit_message(emitter, &ffnn_pb__dimension__descriptor);
    pb_dimension *columns = emit_message(emitter, &ffnn_pb__dimension__descriptor);
    if (!port || !type || !tensor || !shape || !rows || !columns)
        return NULL;
    port->name = (char *)name;
    port->type = type;
    type->tensor_type = tensor;
    tensor->has_elem_type = columns->has_dim_value = true;
    tensor->elem_type = (int32_t)element;
    tensor->shape = shape;
    rows->dim_param = "rows";
    columns->dim_value = (int64_t)width;
    EMIT_APPEND(emitter, shape, dim, rows);
    EMIT_APPEND(emitter, shape, dim, columns);
    return port;
}
