/* Rows for a model, from CSV, .npy or Parquet. One thread at a time takes a chunk of the input; any
 * number then decode their own chunks, a batch at a time. */
#ifndef FFNN_CLI_READER_H
#define FFNN_CLI_READER_H

#include "input/cell.h"
#include "input/csv_split.h"
#include "input/source.h"
#include "util/arrow.h"

/* Whether a file has some feature. */
typedef enum { DETECT, PRESENT, ABSENT } presence;

typedef struct {
    const char *path; /* NULL for standard input */
    const char *text; /* if not NULL, the input itself; `path` is then only a name */
    const char *encoding;
    char separator, decimal_mark; /* 0 to detect them */
    presence header, row_names, multiline;
    size_t skip_lines;
    bool scores_total;
    bool keeps_every_place;  /* bad rows are left blank */
    bool columns_were_typed; /* the model's column names are from --columns */
    bool needs_fields;       /* of whole rows, for row_fields() */
    bool keeps_types;        /* kept Parquet columns are wanted as they are, not as text */
    size_t threads;
    names keep;
} input_options;

typedef enum {
    FAULT_NONE,
    FAULT_MODEL, /* the library flagged the row */
    FAULT_TEXT,
    FAULT_FRACTION,
    FAULT_OUT_OF_RANGE,
    FAULT_RAGGED,
    FAULT_TOTAL,
    FAULT_HEADER,
    /* These put the reading of other rows in doubt, so they stop any job. */
    FAULT_AMBIGUOUS,
    FAULT_ENCODING,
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
    size_t column;    /* the model's column at fault, or a ragged row's count of fields */
    span record;      /* CSV only */
    bool has_unknown; /* CSV only: `column` holds a category that the model does not know */
} row_info;

typedef struct {
    size_t size, done; /* in bytes of CSV, or else rows. A size of 0 ends the input. */
    uint32_t lines;    /* decoded so far */
    size_t empty_rows; /* passed over so far */
    buffer bytes;

    uint64_t first_row; /* .npy */

    size_t tail; /* CSV: where the input's last value ends, if that is in this chunk */
    csv_record record, inner_line;
    buffer unquoted;

    struct ArrowArray columns;   /* Parquet: the model's, the kept, and perhaps all */
    struct ArrowArray kept_text; /* of the chunk, once it is needed */
    struct ArrowArray all_text;  /* of the batch, likewise */
} chunk;

/* What a double leaves out: an integer's last digits, or a category's field. */
typedef union {
    wide_integer integer;
    span field;
} exact_cell;

/* A faulty row keeps its place; its numbers mean nothing. Spans point into the chunk. */
typedef struct {
    size_t rows, faults;
    bool has_unknown;
    const void *matrix; /* NULL for Parquet */
    ffnn_matrix_type type;
    struct ArrowArray table; /* of the reader's schema; unless released, it is what gets scored */
    row_info *info;
    span *kept; /* rows x kept columns, unless they keep their types */

    double *doubles;   /* room for a matrix */
    exact_cell *exact; /* likewise, if the model has integer columns */
} batch;

typedef enum { INPUT_CSV, INPUT_NPY, INPUT_PARQUET } input_format;

typedef struct reader reader;
struct reader {
    const input_options *options;
    const ffnn_model *model;
    size_t width;
    uint8_t *kinds;        /* each column's ffnn_column_kind */
    size_t kind_counts[3]; /* by ffnn_column_kind */
    source source;

    input_format format;
    uint64_t first_line; /* the number of the first chunk's first line or row */
    size_t batch_rows;
    uint64_t rows; /* not known for CSV */

    /* Empty or 0 for .npy. */
    bool has_header; /* if not, `header` holds "1", "2"... */
    names header, kept_names;
    name_index header_index;
    size_t *positions, *kept_positions; /* of the model's and the kept columns in `header` */
    csv_dialect dialect;                /* CSV only */
    char decimal_mark;

    /* Of a batch's table. The first `inputs` fields are the model's columns, or one list of them.
     * For Parquet, the kept columns follow. */
    struct ArrowSchema schema;
    size_t inputs;
    struct ArrowSchema file_schema; /* Parquet only */

    void *state; /* the format's own, in one allocation */
    status (*take)(reader *self, chunk *part);
    /* After a failure, `rows` still holds those before it, and the chunk's `lines` is its place. */
    status (*decode)(const reader *self, chunk *part, batch *rows);
    /* Add the text of each field in one row of the latest batch. */
    status (*row_fields)(const reader *self, chunk *part, const batch *rows, size_t row,
                         text_list *fields);
};

/* `self` starts zeroed. Close it even after a failure. */
status reader_open(reader *self, const ffnn_model *model, const input_options *options);
void reader_close(reader *self);

/* `rows` starts zeroed. */
status batch_create(const reader *self, batch *rows);
void batch_free(batch *rows);
void chunk_free(chunk *part);

/* A kept cell's text. It lasts until `scratch` is used again. */
span reader_kept_text(const reader *self, const batch *rows, size_t row, size_t column,
                      buffer *scratch);

/* "line" or "row". */
const char *reader_line_word(const reader *self);
/* Put "FILE, line N: " before `message`, and fail with it. */
status reader_fail_at(const reader *self, uint64_t line, const char *message);

/* An input's batches in turn, for one thread. Zeroed is closed. */
typedef struct {
    reader input;
    chunk part;
    batch rows;
    uint64_t first_line; /* of the chunk */
} cursor;

status cursor_open(cursor *self, const ffnn_model *model, const input_options *options);
/* A batch with no rows ends the input. */
status cursor_advance(cursor *self);
void cursor_close(cursor *self);

#endif
