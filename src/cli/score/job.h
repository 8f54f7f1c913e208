/* One scoring job. Each thread takes a chunk and parses, runs and prints it into a piece; pieces
 * are written in the order their chunks were taken. */
#ifndef FFNN_CLI_JOB_H
#define FFNN_CLI_JOB_H

#include "commands/choices.h"
#include "output/csv_text.h"
#include "output/npy_writer.h"
#include "output/progress.h"
#include "output/results.h"
#include "score/runner.h"

typedef struct {
    uint64_t lines, scored_rows, bad_rows, empty_rows, unknown_rows, guarded_cells;
} tally;

typedef struct {
    output_file file; /* has no name if rejects are not wanted */
    csv_style style;
    names header;  /* the first input's */
    size_t *order; /* for each column written, its place in this input, or SIZE_MAX */
    size_t count;
} reject_table;

typedef struct result_format result_format;

typedef struct {
    reader input; /* each input in turn */
    bool has_one_input;
    ffnn_route route;
    bad_row_choice on_bad_row;

    const result_format *format;
    result_layout layout;
    output_file results;
    csv_style style;   /* for CSV */
    npy_writer matrix; /* for .npy */
    reject_table rejects;

    /* These belong to whichever thread is writing. */
    tally total; /* `lines` counts this input's */
    progress bar;
    buffer first_fault;   /* of the rows that were skipped or left blank */
    buffer first_unknown; /* of those with an unknown category */
} job;

/* A message about one line of a chunk. */
typedef struct {
    buffer text;
    bool has_line;
    uint32_t line;
} line_message;

typedef struct {
    buffer results;
    struct ArrowArray table; /* in place of those, for Parquet */
    buffer rejects;          /* for each, its line and length, and then the rest of its CSV row */
    tally counts;
    status failure;       /* met after all of the above */
    line_message problem; /* that failure, or the first bad row */
    line_message unknown;
} piece;

typedef struct {
    chunk part;
    batch rows;
    runner run;
    result_batch results;
    buffer text;
    arrow_builder *columns; /* Parquet rows that are not yet in a piece */
    size_t column_count;
    arrow_builder is_written; /* likewise */
} worker;

/* One kind of output file. */
struct result_format {
    /* Called for each input, once it is open. */
    status (*begin)(job *work, bool is_first);
    /* Add the first `count` rows of the worker's batch, less those that is_left_out(). */
    status (*append)(const job *work, worker *self, size_t count, piece *out);
    status (*write)(job *work, piece *next);
    /* May be NULL. */
    status (*finish)(job *work);
};

extern const result_format csv_results, npy_results, parquet_results;

static inline bool is_left_out(const job *work, const row_info *row)
{
    return row->fault && work->on_bad_row != BAD_ROW_BLANK;
}

/* ---- worker.c ---- */

/* `self` starts zeroed. Free it even after a failure. */
status worker_create(worker *self, const job *work);
void worker_free(worker *self);
/* Add the chunk's next batch to `out`. */
void score_batch(const job *work, worker *self, piece *out);
/* Record the calling thread's failure. */
void piece_fail(piece *out, status failure);

/* Write a piece out, and empty it. Returns its failure, if it has one. */
status write_piece(job *work, piece *next);
void piece_free(piece *next);

/* ---- rejects.c ---- */

/* Called for each input. The first has the header written. */
status rejects_begin(job *work, bool is_first);
/* Add a row, whose fields the worker's runner holds. */
void rejects_append(const job *work, worker *self, const row_info *row, span problem, piece *out);
status rejects_write(job *work, const buffer *rejects, uint64_t first_line);
void rejects_free(reject_table *self);

/* ---- pipeline.c ---- */

status run_pipeline(job *work, size_t threads);

#endif
