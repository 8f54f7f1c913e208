/* The handle that binds an Arrow table's columns to a session. */
#ifndef FFNN_TABLE_TABLE_H
#define FFNN_TABLE_TABLE_H

#include "runtime/session.h"
#include "table/field.h"

typedef struct {
    ffnn_field field;
    size_t position;     /* among the struct's children */
    bool needs_integers; /* the model reads it as integers, which a double may not hold */
    bool must_be_empty;  /* reals for text, which is how pandas types a column of only gaps */
    char *name;          /* the table's own; NULL if it has none */
} ffnn_table_column;

/* Why a tile could not be filled. */
typedef struct {
    const ffnn_table_column *column; /* NULL if nothing is wrong */
    const char *what;                /* NULL for a list that is not as long as a row */
    size_t first_row, list_length;
} ffnn_table_fault;

/* What one thread writes during a run. `numbers` is the blob that holds the other arrays too. */
typedef struct {
    void *numbers;     /* a tile of the input matrix */
    int64_t *integers; /* NULL, or its exact counterpart */
    void *staging;
    ffnn_table_fault fault; /* the earliest that it met */
} ffnn_table_tile;

struct ffnn_table {
    ffnn_session *session;
    ffnn_field rows; /* the struct */
    ffnn_table_column *columns;
    size_t column_count; /* the input width, or 1 with `is_list` */
    bool is_list;
    bool is_double; /* floats cannot hold every column exactly */
    size_t stride;
    size_t cost; /* of filling a row, in the plan's units */
    ffnn_table_tile tiles[];
};

/* The field that holds a column's numbers or strings, behind any list or encoding. */
static inline const ffnn_field *ffnn_table_values(const ffnn_table *table,
                                                  const ffnn_table_column *column)
{
    return ffnn_field_decoded(table->is_list ? column->field.values : &column->field);
}

/* ---- bind.c ---- */

/* Put the column's name before the latest error, if `status` is that of a bad argument. */
ffnn_status ffnn_table_name_column(const ffnn_table_column *column, ffnn_status status);
/* Fails, in words that follow on from the column's name. */
ffnn_status ffnn_table_wrong_list_length(const ffnn_table *table, size_t length);

/* ---- fill.c ---- */

/* Once the columns are bound: choose the tiles' type, and allocate them. */
ffnn_status ffnn_table_create_tiles(ffnn_table *table);

/* Make `rows` rows of the attached batch a matrix, in `tile` or in place. If that fails, this notes
 * the fault in `tile` and returns false. */
bool ffnn_table_fill(const ffnn_table *table, ffnn_table_tile *tile, size_t first_row, size_t rows,
                     ffnn_input *input);

#endif
