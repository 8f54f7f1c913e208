/* The command's entry point, for main() and for a host that loads it as a shared library. */
#ifndef FFNN_CLI_START_H
#define FFNN_CLI_START_H

#include "util/parquet.h"

/* Takes over the process's signals and locale. `library` may be NULL. Returns the exit code. */
__attribute__((visibility("default"))) int ffnn_command(int count, char **arguments,
                                                        const parquet_library *library);

#endif
