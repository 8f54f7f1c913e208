/* A file's own metadata, and what ONNX has no place for: column names, and each output's name,
 * rule, labels and threshold. */
#ifndef FFNN_FORMATS_ONNX_METADATA_H
#define FFNN_FORMATS_ONNX_METADATA_H

#include "formats/memory.h"
#include "formats/onnx/schema.h"
#include "graph/graph.h"

/* 0 if ffnn did not save the model. */
ffnn_status onnx_saved_version(ffnn_memory_pool *pool, const pb_model *model, int *version);
ffnn_status onnx_read_properties(ffnn_memory_pool *pool, const pb_model *model, ffnn_graph *graph);
/* `graph` has its ports. */
ffnn_status onnx_read_metadata(ffnn_memory_pool *pool, const pb_model *model, ffnn_graph *graph);
ffnn_status onnx_write_metadata(ffnn_memory_pool *pool, const ffnn_graph *graph, pb_model *model);

#endif
