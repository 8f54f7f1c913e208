/* Text. Each distinct string of a file gets a code, and tensors hold the codes. */
#include <protobuf-c/protobuf-c.h>
#include <stdlib.h>

#include "base/blob.h"
#include "base/text.h"
#include "formats/onnx/tensor.h"

/* What a text is charged for its place in the map. */
enum { ENTRY_BYTES = 96 };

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

/* ---- The finished graph's codes ---- */

static bool holds_codes(const ffnn_graph *graph, const ffnn_node *node)
{
    if (node->op == FFNN_OP_FIND)
        return ffnn_graph_type(graph, node->operands[0]) == FFNN_STRING;
    return node->type == FFNN_STRING && (node->op == FFNN_OP_CONSTANT || node->op == FFNN_OP_EMBED);
}

static size_t code_at(const ffnn_node *node, size_t index)
{
    return (size_t)(node->op == FFNN_OP_EMBED ? node->weights->floats[index]
                                              : node->numbers[index]);
}

/* Of two places in the context's list of texts. */
static int by_text(const void *left, const void *right)
{
    return strcmp(**(const char **const *)left, **(const char **const *)right);
}

/* Other nodes may share the array, so the node gets a new one. */
static ffnn_status recode(ffnn_node *node, size_t count, const uint32_t *new_codes)
{
    const bool is_table = node->op == FFNN_OP_EMBED;
    void *codes = ffnn_blob_new(count, is_table ? sizeof(float) : sizeof(double));
    if (!codes)
        return ffnn_no_memory("a vocabulary");
    for (size_t i = 0; i < count; i++) {
        if (is_table)
            ((float *)codes)[i] = (float)new_codes[code_at(node, i)];
        else
            ((double *)codes)[i] = new_codes[code_at(node, i)];
    }
    if (!is_table) {
        ffnn_blob_release(node->numbers);
        node->numbers = codes;
        return FFNN_OK;
    }
    ffnn_weights *old = node->weights;
    const ffnn_status status =
        ffnn_weights_create(old->type, old->rows, old->columns, codes, NULL, &node->weights);
    ffnn_blob_release(codes);
    ffnn_weights_release(old);
    return status == FFNN_OK ? ffnn_weights_use_as_table(node->weights) : status;
}

ffnn_status onnx_renumber_codes(onnx_context *context, ffnn_graph *graph)
{
    uint32_t *new_codes =
        ffnn_memory_zeroed(&context->pool, context->text_count, sizeof *new_codes);
    const char **texts = ffnn_memory_new(&context->pool, context->text_count, sizeof *texts);
    const char ***used = ffnn_memory_new(&context->pool, context->text_count, sizeof *used);
    size_t count = 0;
    if (!new_codes || !texts || !used)
        return ffnn_memory_failure(&context->pool);
    for (ffnn_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const size_t stored = holds_codes(graph, node) ? ffnn_node_parameters(node) : 0;
        FFNN_TRY(ffnn_memory_charge(&context->pool, stored, sizeof(double)));
        for (size_t i = 0; i < stored; i++) {
            if (!new_codes[code_at(node, i)])
                used[count++] = &context->texts[code_at(node, i)];
            new_codes[code_at(node, i)] = true;
        }
    }
    if (!count)
        return FFNN_OK;
    qsort(used, count, sizeof *used, by_text);
    for (size_t i = 0; i < count; i++) {
        texts[i] = *used[i];
        new_codes[used[i] - context->texts] = (uint32_t)i;
    }
    for (ffnn_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (holds_codes(graph, node))
            FFNN_TRY(recode(node, ffnn_node_parameters(node), new_codes));
    return ffnn_strings_replace(&graph->texts, texts, count);
}
