/* An output of the command: a replacement, written in large blocks, that a signal discards. */
#ifndef FFNN_CLI_OUTPUT_FILE_H
#define FFNN_CLI_OUTPUT_FILE_H

#include "files/replacement.h"
#include "util/report.h"

typedef struct {
    const char *name; /* for messages */
    ffnn_replacement target;
    uint64_t written;
    buffer block; /* a draft's last bytes, yet to be passed on */
} output_file;

/* NULL is standard output. `file` starts zeroed. Close it even after a failure. */
status output_open(output_file *file, const char *path);
status output_write(output_file *file, const void *data, size_t count);
/* Go back to write over the start of a draft. */
status output_rewind(output_file *file);
/* Put a draft on the disk, and meet any error that it has yet to report. */
status output_sync(output_file *file);
status output_publish(output_file *file);
/* Discards a draft that was not published. */
void output_close(output_file *file);

/* Remove the drafts that have names. Safe in a signal handler. */
void output_abandon_all(void);

#endif
