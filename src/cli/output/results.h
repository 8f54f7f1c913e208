/* The library's result columns, and their cells for a batch of scores. */
#ifndef FFNN_CLI_RESULTS_H
#define FFNN_CLI_RESULTS_H

#include "util/names.h"

typedef struct {
    ffnn_port_info port;
    bool is_ranked;
    size_t classes;     /* how many a row needs; 0 if no column shows them */
    size_t first_class; /* how many the outputs before it need */
} result_output;

typedef struct {
    const ffnn_model *model;
    size_t width; /* of the scores */
    ffnn_result_column *columns;
    size_t count;
    result_output *outputs;
    size_t output_count, classes;
} result_layout;

/* `self` starts zeroed. Free it even after a failure. */
status layout_create(result_layout *self, const ffnn_model *model, size_t top, const names *kept);
void layout_free(result_layout *self);

/* One thread's batch. Zeroed is ready. */
typedef struct {
    const result_layout *layout;
    const float *scores;
    size_t rows;
    buffer classes, text;
} result_batch;

/* Choose and rank the classes of `rows` rows. */
status results_decide(result_batch *self, const result_layout *layout, const float *scores,
                      size_t rows);
void results_free(result_batch *self);

static inline bool is_label(const ffnn_result_column *column)
{
    return column->kind == FFNN_RESULT_LABEL || column->kind == FFNN_RESULT_TOP_LABEL;
}

/* Whether a label column holds any number of labels, and not just one. */
bool is_multilabel(const result_layout *layout, const ffnn_result_column *column);
/* A class's label or, if the model has none, its index; or several with ';' between. It is empty
 * for a row that holds NaN, and lasts until the next call. */
span result_label(result_batch *self, const ffnn_result_column *column, size_t row);
float result_score(const result_batch *self, const ffnn_result_column *column, size_t row);

/* Append what one output's rule makes of one row of scores. */
status append_prediction(buffer *out, const ffnn_model *model, size_t output, const float *scores);

#endif
