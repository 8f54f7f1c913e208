/* A stored tensor to a constant, without copying its elements. */
#include "formats/onnx/reader.h"

enum { LOCATION_EXTERNAL = 1 };

/* Without raw data, elements are in the field for their type, and small types in a wider one. */
static size_t use_typed_field(const pb_tensor *stored, onnx_tensor *out)
{
    switch (out->type) {
    case FFNN_FLOAT32:
        out->data = stored->float_data;
        return stored->n_float_data;
    case FFNN_FLOAT64:
        out->data = stored->double_data;
        return stored->n_double_data;
    case FFNN_INT64:
        out->data = stored->int64_data;
        return stored->n_int64_data;
    case FFNN_STRING:
        out->data = stored->string_data;
        return stored->n_string_data;
    case FFNN_UINT32:
    case FFNN_UINT64:
        out->storage = FFNN_UINT64;
        out->data = stored->uint64_data;
        return stored->n_uint64_data;
    default:
        out->storage = FFNN_INT32;
        out->data = stored->int32_data;
        return stored->n_int32_data;
    }
}

static ffnn_status narrow_to_16_bits(ffnn_memory_pool *pool, onnx_tensor *tensor)
{
    const size_t count = onnx_count(tensor);
    uint16_t *bits = ffnn_memory_new(pool, count, sizeof *bits);
    if (!bits)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < count; i++)
        bits[i] = (uint16_t)((const int32_t *)tensor->data)[i];
    *tensor = onnx_constant(tensor->type, tensor->shape, bits);
    return FFNN_OK;
}

ffnn_status onnx_decode(onnx_reader *reader, const pb_tensor *stored, onnx_tensor *out)
{
    const size_t size = ffnn_element_size(stored->data_type);
    if (!size && stored->data_type != FFNN_STRING)
        return onnx_refuse("element type %d is not supported", stored->data_type);
    if (stored->has_segment)
        return onnx_refuse("tensors in segments are not supported");
    onnx_shape shape = {0};
    for (size_t axis = 0; axis < stored->n_dims; axis++) {
        if (stored->dims[axis] < 0)
            return onnx_invalid("axis %zu has a negative length", axis);
        FFNN_TRY(onnx_push_axis(&shape, (size_t)stored->dims[axis], false));
    }
    *out = onnx_constant((ffnn_element)stored->data_type, shape, stored->raw_data.data);
    const size_t count = onnx_count(out);

    if (size && stored->data_location == LOCATION_EXTERNAL)
        return onnx_read_external(reader, stored, count * size, &out->data);
    if (size && stored->raw_data.len) {
        if (stored->raw_data.len != count * size)
            return onnx_invalid("it holds %zu bytes, but its shape %s needs %zu",
                                stored->raw_data.len, onnx_describe(&shape).text, count * size);
        return FFNN_OK;
    }
    const size_t held = use_typed_field(stored, out);
    if (held != count)
        return onnx_invalid("it holds %zu elements, but its shape %s needs %zu", held,
                            onnx_describe(&shape).text, count);
    if (out->type == FFNN_FLOAT16 || out->type == FFNN_BFLOAT16)
        return narrow_to_16_bits(&reader->context.pool, out);
    return onnx_encode_texts(&reader->context, out);
}
