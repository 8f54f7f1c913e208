/* A stored tensor to a constant. Elements of a byte or more are not copied. */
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

static ffnn_status decode_elements(onnx_reader *reader, const pb_tensor *stored, ffnn_element type,
                                   onnx_shape shape, onnx_tensor *out)
{
    const size_t size = ffnn_element_size(type);
    *out = onnx_constant(type, shape, stored->raw_data.data);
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
    if (ffnn_is_half(out->type))
        return narrow_to_16_bits(&reader->context.pool, out);
    return onnx_encode_texts(&reader->context, out);
}

unsigned onnx_widen_short_type(int64_t *type)
{
    enum { UINT4 = 21, INT4 = 22, UINT2 = 25, INT2 = 26 };
    const unsigned bits = *type == UINT4 || *type == INT4   ? 4
                          : *type == UINT2 || *type == INT2 ? 2
                                                            : 0;
    if (bits)
        *type = *type == INT4 || *type == INT2 ? FFNN_INT8 : FFNN_UINT8;
    return bits;
}

ffnn_status onnx_unpack(onnx_context *context, const onnx_tensor *bytes, ffnn_element type,
                        unsigned bits, onnx_shape shape, onnx_tensor *out)
{
    const size_t count = onnx_span(&shape, 0, shape.rank), per_byte = 8 / bits;
    const unsigned sign = type == FFNN_INT8 ? 1U << (bits - 1) : 0;
    uint8_t *data = ffnn_memory_new(&context->pool, count, 1);
    if (!data)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++) {
        const unsigned byte = (unsigned)onnx_get(bytes, i / per_byte).integer;
        data[i] = (uint8_t)(((byte >> i % per_byte * bits & ((1U << bits) - 1)) ^ sign) - sign);
    }
    *out = onnx_constant(type, shape, data);
    out->bits = (uint8_t)bits;
    return FFNN_OK;
}

ffnn_status onnx_decode(onnx_reader *reader, const pb_tensor *stored, onnx_tensor *out)
{
    int64_t type = stored->data_type;
    const unsigned bits = onnx_widen_short_type(&type);
    if (!ffnn_element_size(type) && type != FFNN_STRING)
        return onnx_refuse("element type %d is not supported", stored->data_type);
    if (stored->has_segment)
        return onnx_refuse("tensors in segments are not supported");
    onnx_shape shape = {0};
    for (size_t axis = 0; axis < stored->n_dims; axis++) {
        if (stored->dims[axis] < 0)
            return onnx_invalid("axis %zu has a negative length", axis);
        FFNN_TRY(onnx_push_axis(&shape, (size_t)stored->dims[axis], false));
    }
    if (!bits)
        return decode_elements(reader, stored, (ffnn_element)type, shape, out);
    const size_t length = ffnn_divide_up(onnx_span(&shape, 0, shape.rank), 8 / bits);
    onnx_tensor bytes;
    FFNN_TRY(decode_elements(reader, stored, FFNN_UINT8, (onnx_shape){.rank = 1, .dims = {length}},
                             &bytes));
    return onnx_unpack(&reader->context, &bytes, (ffnn_element)type, bits, shape, out);
}
