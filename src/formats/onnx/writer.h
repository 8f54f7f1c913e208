/* The state of one save. */
#ifndef FFNN_FORMATS_ONNX_WRITER_H
#define FFNN_FORMATS_ONNX_WRITER_H

#include "formats/onnx/emit.h"
#include "graph/graph.h"

/* The file declares the oldest opsets that have all its operators. */
enum { BASE_OPSET = 18, GELU_OPSET = 20, RMS_NORM_OPSET = 23 };
enum { ONE_HOT_ML_OPSET = 1, FIND_ML_OPSET = 4 };

/* Names in the file. Both have the node's type. */
typedef struct {
    const char *rows;    /* as [rows, width]; for a constant, made when first needed */
    const char *numbers; /* a constant's initializer, as [width] */
} written_value;

typedef struct {
    onnx_emitter emitter;
    const ffnn_graph *graph;
    written_value *values;
    ffnn_address_map initializers_by_weights;
    const char *row_count;
    int opset, ml_opset;
} onnx_writer;

static inline bool onnx_is_usable_name(const char *name)
{
    return name && *name && !pb_begins(name, ONNX_MADE_UP_PREFIX);
}

/* write_nodes.c */
void onnx_write_node(onnx_writer *w, ffnn_value index);
const char *onnx_written_rows(onnx_writer *w, ffnn_value index);

#endif
