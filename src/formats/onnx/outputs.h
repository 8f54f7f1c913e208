/* A model's outputs while it is read. Values are those of the lowered graph. */
#ifndef FFNN_FORMATS_ONNX_OUTPUTS_H
#define FFNN_FORMATS_ONNX_OUTPUTS_H

#include "formats/onnx/labels.h"
#include "formats/onnx/reader.h"

typedef struct {
    const char *name;
    ffnn_value value;
    bool is_decided; /* `rule` is the file's; otherwise, if it is none, the closing operation
                        decides */
    ffnn_rule rule;
    const onnx_tensor *labels;
    double threshold;    /* 0 for none */
    ffnn_value decision; /* see ffnn_port; 0, which is an input, stands for none */
    size_t position;     /* among the file's outputs */
} onnx_output;

typedef struct {
    onnx_context *context;
    onnx_output *items;
    size_t count;
    size_t position;     /* of the file's output that is being added */
    const char *refusal; /* why the first output that is left out cannot be computed, or NULL */
    onnx_sign *signs;
    ffnn_marks *marks;
} onnx_output_list;

/* `list` starts with its context alone. */
ffnn_status onnx_list_outputs(onnx_reader *reader, onnx_output_list *list);

/* refusals.c. Fails if an output was left out, unless the caller chose values that were not. */
ffnn_status onnx_check_refusals(onnx_reader *reader, const onnx_output_list *list,
                                ffnn_graph *graph);

#endif
