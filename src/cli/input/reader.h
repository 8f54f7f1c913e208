/* Rows for a model, from CSV or .npy. One thread at a time takes a chunk of the input; any number
 * then decode their own chunks, a batch at a time. */
#ifndef FFNN_CLI_READER_H
#define FFNN_CLI_READER_H

#include "input/csv_split.h"
#include "input/source.h"

/* Whether a file has some feature. */
typedef enum { DETECT, PRESENT, ABSENT } presence;

typedef struct {
    const char *path; /* NULL for standard input */
    const char *encoding;
    char separator, decimal_mark; /* 0 to detect them */
    presence header, row_names, multiline;
    size_t skip_lines;
    bool scores_total;
    bool keeps_every_place;  /* bad rows are left blank */
    bool columns_were_typed; /* the model's column names are from --columns */
    names keep;
} input_options;

typedef enum {
    FAULT_NONE,
    FAULT_MISSING,
    FAULT_TEXT,
    FAULT_INFINITE,
    FAULT_TOO_LARGE,
    FAULT_RAGGED,
    FAULT_TOTAL,
    FAULT_NAN_RESULT,
    /* These put the reading of other rows in doubt, so they stop any job. */
    FAULT_AMBIGUOUS,
    FAULT_UNNAMED_FIELD,
    FAULT_NEW_HEADER
} fault;

static inline bool stops_any_job(fault kind)
{
    return kind >= FAULT_AMBIGUOUS;
}

typedef struct {
    uint32_t line; /* within its chunk, from 0 */
    fault fault;
    size_t column; /* the model's column at fault, or a ragged row's count of fields */
    span record, cell;
} row_info;

typedef struct {
    buffer bytes;
    uint64_t first_row; /* .npy only */
    size_t size, done;  /* in bytes of CSV, or rows of .npy. A size of 0 ends the input. */
    size_t tail;        /* CSV only: where the input's last value ends, if that is in this chunk */
    uint32_t lines;     /* decoded so far */
    size_t empty_rows;  /* passed over so far */
    csv_record record, inner_line;
} chunk;

/* A faulty row keeps its place; its numbers mean nothing. Spans point into the chunk. */
typedef struct {
    size_t rows, faults;
    const float *floats; /* if not NULL, used in place of `doubles` */
    double *doubles;
    row_info *info;
    span *kept; /* rows x kept columns, as they are written in the file */
} batch;

typedef struct reader reader;
struct reader {
    const input_options *options;
    const ffnn_model *model;
    size_t width;
    bool *is_imputed;
    source input;

    const char *line_word; /* "line" or "row" */
    uint64_t first_line;   /* the number of the first chunk's first line */
    size_t batch_rows;
    bool knows_rows;
    uint64_t rows;

    /* Empty or 0 for .npy. */
    bool has_header; /* if not, `header` holds "1", "2"... */
    names header, kept_names;
    name_index header_index;
    size_t *positions; /* of the model's columns in `header` */
    csv_dialect dialect;
    char decimal_mark;

    void *state; /* the format's own, in one allocation */
    status (*take)(reader *self, chunk *part);
    /* After a failure, `rows` still holds those before it, and the chunk's `lines` is its place. */
    status (*decode)(const reader *self, chunk *part, batch *rows);
};

/* `self` starts zeroed. Close it even after a failure. */
status reader_open(reader *self, const ffnn_model *model, const input_options *options);
void reader_close(reader *self);

/* `rows` starts zeroed. */
status batch_create(const reader *self, batch *rows);
void batch_free(batch *rows);
void chunk_free(chunk *part);

/* Say what is wrong with a faulty row, and what may cure it. */
void reader_describe(const reader *self, const row_info *row, buffer *out);
/* Put "FILE, line N: " before `message`, and fail with it. */
status reader_fail_at(const reader *self, uint64_t line, const char *message);

/* Read up to `limit` rows after the first `skip`, as doubles. A faulty one is an error. `seen`
 * counts the rows skipped too. */
status read_rows(const ffnn_model *model, const input_options *options, uint64_t skip, size_t limit,
                 buffer *doubles, uint64_t *seen);

#endif
