/* Loading the model as the options describe it. */
#ifndef FFNN_CLI_LOAD_H
#define FFNN_CLI_LOAD_H

#include "commands/options.h"

/* Free `*model` even after a failure. */
status load_model(const options *given, ffnn_model **model);

#endif
