#ifndef FFNN_RUNTIME_MODEL_H
#define FFNN_RUNTIME_MODEL_H

#include "base/error.h"
#include "base/sizes.h"
#include "plan/plan.h"

typedef char ffnn_generated_name[16];

typedef struct {
    uint32_t offset;
    float cutoff; /* see ffnn_port_cutoff() */
} ffnn_output_layout;

struct ffnn_model {
    ffnn_graph graph; /* as it was read or built */
    ffnn_plan *plan;
    ffnn_generated_name *generated_names; /* for each value that has no name of its own */
    ffnn_output_layout *output_layouts;
    uint64_t parameter_count;
    _Atomic size_t other_references; /* besides the first */
};

/* One more reference, for ffnn_model_free() to give up. */
static inline ffnn_model *ffnn_model_retain(const ffnn_model *model)
{
    ((ffnn_model *)model)->other_references++;
    return (ffnn_model *)model;
}

/* Takes over `graph`, on failure too. `status` is that of making the graph, so that callers need
 * no cleanup of their own. `parent` is NULL, or a model with the same nodes. */
ffnn_status ffnn_model_from_graph(ffnn_status status, ffnn_graph *graph, const ffnn_model *parent,
                                  ffnn_model **model);

/* For a count that a caller gives: an output matrix that tall must be addressable. */
static inline ffnn_status ffnn_check_score_rows(const ffnn_model *model, size_t rows)
{
    size_t bytes = 0;
    if (!ffnn_multiply_fits(rows, model->graph.output_width * sizeof(float), &bytes) ||
        bytes > PTRDIFF_MAX)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "that many rows overflow the address space");
    return FFNN_OK;
}

/* Whether ffnn_classify() gives the same for two rows of the output matrix, on every output. */
bool ffnn_have_same_classes(const ffnn_model *model, const float *left, const float *right);

static inline const char *ffnn_model_value_name(const ffnn_model *model, ffnn_value value)
{
    const char *own = model->graph.nodes[value].name;
    return own ? own : model->generated_names[value];
}

#endif
