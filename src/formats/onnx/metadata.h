/* A file's own metadata, and what ONNX has no place for: column names, and each output's name,
 * rule, labels and threshold. */
#ifndef FFNN_FORMATS_ONNX_METADATA_H
#define FFNN_FORMATS_ONNX_METADATA_H

#include "formats/memory.h"
#include "formats/onnx/schema.h"
#include "graph/graph.h"

/* The entry that ffnn adds to a model that it saves. Zeroed for any other file. */
typedef struct {
    struct json_t *root; /* in the pool */
    int version;         /* of the format */
} onnx_description;

ffnn_status onnx_parse_description(ffnn_memory_pool *pool, const pb_model *model,
                                   onnx_description *description);
/* `graph` has its ports. */
ffnn_status onnx_apply_description(ffnn_memory_pool *pool, const onnx_description *description,
                                   ffnn_graph *graph);

ffnn_status onnx_read_properties(ffnn_memory_pool *pool, const pb_model *model, ffnn_graph *graph);
ffnn_status onnx_write_metadata(ffnn_memory_pool *pool, const ffnn_graph *graph, pb_model *model);

#endif
