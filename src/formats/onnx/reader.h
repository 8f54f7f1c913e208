/* The state of one ONNX load, and its stages. */
#ifndef FFNN_FORMATS_ONNX_READER_H
#define FFNN_FORMATS_ONNX_READER_H

#include "formats/onnx/schema.h"
#include "formats/onnx/tensor.h"
#include "formats/source.h"

enum { ONNX_OLDEST_OPSET = 6, ONNX_NEWEST_OPSET = 29 };

/* One of the file's names. */
typedef struct {
    const char *name;
    const onnx_tensor *tensor; /* NULL for an input that a function's caller left out */
    size_t producer;           /* while it is pending, the index of its node */
    unsigned depth;            /* how many branches and function calls enclose it */
} onnx_slot;

/* The main graph, a branch, or one call of a function that the file defines. */
typedef struct onnx_scope {
    ffnn_name_map slots_by_name;
    const struct onnx_scope *enclosing; /* of a branch, which sees its names too */
    int64_t opset;
    const pb_function *function; /* NULL in the main graph */
    const pb_node *caller;
    pb_node *const *nodes;
    size_t node_count;
} onnx_scope;

static inline onnx_scope onnx_inner_scope(const onnx_scope *outer)
{
    return (onnx_scope){.enclosing = outer,
                        .opset = outer->opset,
                        .function = outer->function,
                        .caller = outer->caller};
}

typedef struct {
    onnx_context context;
    const ffnn_load_options *options;
    const char *path; /* NULL for a model in memory */
    const pb_model *model;
    int saved_version; /* of the format in which ffnn saved it; 0 for any other file */
    ffnn_name_map functions_by_key;
    onnx_scope scope;

    onnx_slot *slots; /* the initializers, then the inputs, then the nodes' outputs */
    size_t slot_count, initializer_count, input_count;
    size_t nodes_seen, nodes_lowered;
    unsigned depth;

    ffnn_name_map files_seen; /* of external data */
    const char *open_location;
    ffnn_source open_file;
} onnx_reader;

/* read.c. The message lives in the pool. */
ffnn_status onnx_parse(onnx_reader *reader, const ProtobufCMessageDescriptor *descriptor,
                       const uint8_t *bytes, size_t length, ProtobufCMessage **message);

/* decode.c */
ffnn_status onnx_decode(onnx_reader *reader, const pb_tensor *stored, onnx_tensor *out);
/* If *type is an integer of 2 or 4 bits, make it the 8-bit one, and give the bits; otherwise 0. */
unsigned onnx_widen_short_type(int64_t *type);
/* Numbers of so many bits, from constant bytes whose low bits come first. */
ffnn_status onnx_unpack(onnx_context *context, const onnx_tensor *bytes, ffnn_element type,
                        unsigned bits, onnx_shape shape, onnx_tensor *out);

/* external.c. Reads exactly `bytes` into the pool. */
ffnn_status onnx_read_external(onnx_reader *reader, const pb_tensor *stored, size_t bytes,
                               const void **data);

/* walk.c */
void onnx_enter_scope(onnx_reader *reader, onnx_scope scope);
void onnx_leave_scope(onnx_reader *reader, const onnx_scope *outer);
ffnn_status onnx_define(onnx_reader *reader, const char *name, const onnx_tensor *tensor);
/* NULL if nothing has that name. */
const onnx_slot *onnx_find(const onnx_reader *reader, const char *name);
/* Keep the latest error for later: it matters only if an output needs this tensor. */
ffnn_status onnx_mark_refused(onnx_reader *reader, onnx_tensor *tensor);
ffnn_status onnx_define_initializers(onnx_reader *reader, const pb_graph *graph);
ffnn_status onnx_lower_nodes(onnx_reader *reader, pb_node *const *nodes, size_t count);
/* One of a graph's outputs. Fails with the reason if it was refused. */
ffnn_status onnx_result(const onnx_reader *reader, const char *name, const onnx_tensor **tensor);

/* functions.c */
ffnn_status onnx_index_functions(onnx_reader *reader);
/* Set the scope's opset, if the list names the standard domain. */
ffnn_status onnx_import_opset(onnx_reader *reader, pb_opset *const *imports, size_t count);
/* In a function, replace *node by a copy whose attributes have the values that the caller gave. */
ffnn_status onnx_bind_attributes(onnx_reader *reader, const pb_node **node);

/* inputs.c. A vector is an input with the fixed shape [n] or [n, 1]: n rows, or else one. */
bool onnx_has_vector_input(const onnx_reader *reader);
/* A matrix whose second axis has no fixed length. */
bool onnx_has_input_of_free_width(const onnx_reader *reader);
ffnn_status onnx_define_inputs(onnx_reader *reader, bool vectors_are_rows);

/* finish.c. Moves what is needed or named into `graph`, with its ports and classes. */
ffnn_status onnx_finish(onnx_reader *reader, ffnn_graph *graph);

#endif
