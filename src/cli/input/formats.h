/* Between reader.c and the code for each format. */
#ifndef FFNN_CLI_FORMATS_H
#define FFNN_CLI_FORMATS_H

#include "input/reader.h"

/* Each reads the head of the input and fills in the rest of the reader. */
status csv_open(reader *self);
status npy_open(reader *self);
status parquet_open(reader *self);

/* How many rows of about `row_bytes` make a chunk: whole batches, with input and output that stay
 * in cache. */
static inline size_t rows_per_chunk(const reader *self, size_t row_bytes)
{
    enum { CHUNK_BYTES = 256 << 10, PRINTED_FLOAT_BYTES = 12 };
    const size_t printed_bytes = PRINTED_FLOAT_BYTES * ffnn_model_output_width(self->model);
    const size_t rows = CHUNK_BYTES / larger(row_bytes, printed_bytes);
    return larger(rows / self->batch_rows, 1) * self->batch_rows;
}

/* Start the next batch of a chunk that counts rows. */
static inline void begin_counted_batch(const reader *self, chunk *part, batch *rows)
{
    rows->rows = smaller(part->size - part->done, self->batch_rows);
    for (size_t i = 0; i < rows->rows; i++)
        rows->info[i] = (row_info){.line = part->lines++};
}

#endif
