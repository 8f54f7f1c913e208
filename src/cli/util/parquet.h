/* Parquet is read and written by Apache Arrow's own library, which the program that hosts the
 * command lends it through these calls. pip's launcher.py does so with pyarrow.
 *
 * Each returns an exit code, and after a failure leaves its cause in `message`, of MESSAGE_SIZE
 * bytes. Each releases the Arrow structures that it is given. One input and one output may be open,
 * and each is used by one thread at a time. */
#ifndef FFNN_CLI_PARQUET_H
#define FFNN_CLI_PARQUET_H

#include "util/report.h"

typedef struct {
    /* Make a seekable file the input, in place of any other. `schema` gets its struct. */
    status (*open)(char *message, int descriptor, struct ArrowSchema *schema, uint64_t *rows);
    /* Choose the columns of the batches to come, which may repeat, and the most rows in one. */
    status (*select)(char *message, const size_t *columns, size_t count, size_t rows,
                     size_t threads);
    /* The next batch, which has rows. At the end, `batch` is left as it is. */
    status (*read)(char *message, struct ArrowArray *batch);
    /* A struct's columns as large strings, which may share its memory. Any thread may call this. */
    status (*print)(char *message, struct ArrowSchema *schema, struct ArrowArray *batch,
                    struct ArrowArray *text);

    /* Start the output, or go on with batches of this schema, which must convert to the first. */
    status (*begin)(char *message, int descriptor, struct ArrowSchema *schema);
    /* Rows that are null are left out. */
    status (*write)(char *message, struct ArrowArray *batch);
    status (*finish)(char *message);
} parquet_library;

/* NULL unless the host has lent one. */
extern const parquet_library *parquet;

/* Call this first. It fails, and says how to get one, if there is no library. */
status require_parquet(const char *name);

/* Where a call leaves its message, and then its result with `name` before that message. */
char *parquet_message(void);
status check_parquet(status result, const char *name);

#endif
