/* The list of tensors that begins a safetensors file. */
#ifndef FFNN_FORMATS_SAFETENSORS_HEADER_H
#define FFNN_FORMATS_SAFETENSORS_HEADER_H

#include "base/name_map.h"
#include "formats/elements.h"
#include "formats/source.h"
#include "graph/graph.h"

typedef struct {
    const char *name;
    const char *dtype;
    ffnn_element type; /* 0 if ffnn cannot read it */
    size_t rank;
    size_t dims[2]; /* the first two */
    size_t count;
    size_t offset, bytes; /* in the file */
    bool is_used;
} stored_tensor;

typedef struct {
    const ffnn_source *source;
    ffnn_memory_pool pool;
    stored_tensor *tensors; /* by name, with numbers in names in numeric order */
    size_t count;
    ffnn_name_map by_name;
} tensor_file;

/* `file` starts zeroed but for its source; close it, on failure too. `graph` gets its metadata. */
ffnn_status tensor_file_open(tensor_file *file, ffnn_graph *graph);
void tensor_file_close(tensor_file *file);
/* Read a tensor's elements into the pool, and mark it used. */
ffnn_status tensor_file_read(tensor_file *file, stored_tensor *tensor, const void **data);

#endif
