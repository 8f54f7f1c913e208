/* Putting an ONNX graph together. A failed allocation is remembered, and makes all later calls do
 * nothing, so that callers check once at the end. Strings and data are borrowed. */
#ifndef FFNN_FORMATS_ONNX_EMIT_H
#define FFNN_FORMATS_ONNX_EMIT_H

#include "formats/elements.h"
#include "formats/onnx/schema.h"

typedef struct {
    ffnn_memory_pool *pool;
    pb_graph *graph;
    bool has_failed;
    size_t name_count;
} onnx_emitter;

/* An initialised message, or NULL. */
void *emit_message(onnx_emitter *emitter, const ProtobufCMessageDescriptor *descriptor);
/* Zeroed, or NULL. */
void *emit_array(onnx_emitter *emitter, size_t count, size_t size);
/* Add to a repeated field of pointers. */
#define EMIT_APPEND(emitter, message, field, item)                                                 \
    ((message)->field = emit_append(emitter, (message)->field, &(message)->n_##field, item))
void *emit_append(onnx_emitter *emitter, void *array, size_t *count, const void *item);

const char *emit_name(onnx_emitter *emitter, const char *prefix);

/* These return the name of what they make. Strings are ProtobufCBinaryData. */
const char *emit_tensor(onnx_emitter *emitter, ffnn_element type, const size_t *dims, size_t rank,
                        const void *data);
const char *emit_length(onnx_emitter *emitter, size_t length); /* as a list of one int64 */
/* A node with one output, which gets a new name if `output` is NULL. */
const char *emit_node(onnx_emitter *emitter, const char *op_type, const char *output,
                      const char *const *inputs, size_t count);
#define EMIT(emitter, op_type, output, ...)                                                        \
    emit_node(emitter, op_type, output, (const char *[]){__VA_ARGS__},                             \
              sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *))

/* These add to the latest node. */
void emit_domain(onnx_emitter *emitter, const char *domain);
void emit_int_attribute(onnx_emitter *emitter, const char *name, int64_t value);
/* A tensor, for a type that has no list of its own. */
void emit_list_attribute(onnx_emitter *emitter, const char *name, ffnn_element type, void *values,
                         size_t count);
void emit_float_attribute(onnx_emitter *emitter, const char *name, float value);
void emit_string_attribute(onnx_emitter *emitter, const char *name, const char *value);

/* A graph's input or output: any number of rows of `width` elements. */
pb_value *emit_port(onnx_emitter *emitter, const char *name, ffnn_element element, size_t width);

#endif
