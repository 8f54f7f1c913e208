/* Text. Each distinct string of a file gets a code, and tensors hold the codes. */
#include <protobuf-c/protobuf-c.h>

#include "base/text.h"
#include "formats/onnx/tensor.h"

/* What a text is charged for its place in the map. */
enum { ENTRY_BYTES = 64 };

static ffnn_status code_of(onnx_context *context, ProtobufCBinaryData bytes, size_t *code)
{
    ffnn_memory_pool *pool = &context->pool;
    if (bytes.len && memchr(bytes.data, 0, bytes.len))
        return onnx_refuse("a string holds a NUL character");
    char *text = ffnn_memory_zeroed(pool, bytes.len + 1, 1);
    if (!text)
        return ffnn_memory_failure(pool);
    if (bytes.len)
        memcpy(text, bytes.data, bytes.len);
    if (!ffnn_is_utf8(text))
        return onnx_refuse("the string '%s' is not UTF-8", text);
    if (ffnn_name_map_get(&context->codes_by_text, text, code))
        return FFNN_OK;

    FFNN_TRY(ffnn_check_width(context->text_count + 1));
    FFNN_TRY(ffnn_memory_charge(pool, 1, ENTRY_BYTES));
    const char **texts = ffnn_memory_grow(pool, context->texts, context->text_count, sizeof text);
    if (!texts)
        return ffnn_memory_failure(pool);
    context->texts = texts;
    *code = context->text_count++;
    texts[*code] = text;
    return ffnn_name_map_put(&context->codes_by_text, text, *code);
}

ffnn_status onnx_encode_texts(onnx_context *context, onnx_tensor *constant)
{
    if (constant->storage != FFNN_STRING)
        return FFNN_OK;
    const ProtobufCBinaryData *strings = constant->data;
    FFNN_TRY(onnx_new_constant(context, FFNN_STRING, constant->shape, constant));
    for (size_t i = 0, code = 0, count = onnx_count(constant); i < count; i++) {
        FFNN_TRY(code_of(context, strings[i], &code));
        FFNN_TRY(onnx_set(context, constant, i, onnx_number_of((double)code)));
    }
    return FFNN_OK;
}

const char *onnx_text(const onnx_context *context, const onnx_tensor *constant, size_t index)
{
    return context->texts[onnx_get(constant, index).integer];
}
