/* Loading the model as the options describe it, and what the commands ask of it. */
#ifndef FFNN_CLI_MODEL_H
#define FFNN_CLI_MODEL_H

#include "commands/options.h"

/* Free `*model` even after a failure. */
status load_model(const options *given, ffnn_model **model);

ffnn_port_info input_info(const ffnn_model *model, size_t index);
ffnn_port_info output_info(const ffnn_model *model, size_t index);
ffnn_value_info value_info(const ffnn_model *model, size_t index);
ffnn_layer_info layer_info(const ffnn_model *model, size_t index);
bool is_constant(const ffnn_model *model, size_t value);

status create_session(const ffnn_model *model, size_t threads, ffnn_route route,
                      ffnn_session **session);

/* Repeatable rows in place of real ones: numbers from -1 to 1, the integers 0 and 1, and any
 * category. */
void fill_with_noise(const ffnn_model *model, float *values, size_t rows);

#endif
