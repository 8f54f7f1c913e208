/* What the commands ask of a model. */
#ifndef FFNN_CLI_MODEL_H
#define FFNN_CLI_MODEL_H

#include "commands/options.h"

enum { PRECISION_COUNT = FFNN_PRECISION_INT8 + 1 };

ffnn_port_info input_info(const ffnn_model *model, size_t index);
ffnn_port_info output_info(const ffnn_model *model, size_t index);
ffnn_value_info value_info(const ffnn_model *model, size_t index);
ffnn_layer_info layer_info(const ffnn_model *model, size_t index);
/* The first output that has a rule, or else the first. Options apply to it. */
size_t classified_output(const ffnn_model *model);
const char *precision_name(const ffnn_model *model);
bool is_constant(const ffnn_model *model, size_t value);

status create_session(const ffnn_model *model, size_t threads, ffnn_route route,
                      ffnn_session **session);

/* Repeatable rows in place of real ones: numbers from -1 to 1, the integers 0 and 1, and any
 * category. */
void fill_with_noise(const ffnn_model *model, float *values, size_t rows);

#endif
