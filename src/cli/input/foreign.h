/* Files that would otherwise be called a CSV with odd columns. */
#ifndef FFNN_CLI_FOREIGN_H
#define FFNN_CLI_FOREIGN_H

#include "input/source.h"

/* Fail with the format's name and a remedy, if the input starts as one of them does. */
status refuse_foreign(source *input);

#endif
