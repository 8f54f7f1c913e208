/* What the CSV reader learns of a file before it decodes any row. */
#ifndef FFNN_CLI_CSV_TABLE_H
#define FFNN_CLI_CSV_TABLE_H

#include "input/csv_sample.h"

typedef struct {
    size_t fields;          /* in a row; any past the header's count are blank */
    bool has_unnamed_field; /* most rows have one more than the header, and no option says why */
    bool is_spaced;         /* a space follows each separator, and belongs to it */
    bool keeps_empty_tail;  /* lines of bare separators after the last value are rows */
    bool shows_quoting;     /* the sample has fields that are quoted as they should be */
    size_t chunk_bytes;
    bool has_non_ascii[]; /* for each column: some category is not ASCII */
} csv_table;

/* ---- csv_layout.c ---- */

/* Fill in the reader and its csv_table, and leave the input at the first row. */
status csv_read_layout(reader *self);

/* ---- csv_values.c ---- */

/* Learn what the rest of this file needs of the model's columns. */
status csv_prepare_values(reader *self);
/* Put a record's cells in the batch's next row, or note its fault there. Returns whether a double
 * fell short of an integer. */
bool csv_parse_row(const reader *self, chunk *part, batch *rows);
/* Give the batch a table, which holds such integers exactly. */
status csv_build_table(const reader *self, chunk *part, batch *rows);

/* ---- csv_ambiguities.c: readings that could drop, merge or shift rows or columns ---- */

static inline bool csv_is_plain(const csv_record *record)
{
    return record->line_count == 1 && !record->has_stray_quote &&
           span_length(record->text) <= CSV_RECORD_LIMIT;
}

/* Fail if the record is too long, or may be several rows that loose quotes have joined. */
status csv_check_record(const reader *self, const csv_record *record, csv_record *scratch);
/* Fail if the rows from `first` on, which end with a blank, could as well start with a name. */
status csv_check_row_names(const reader *self, csv_sample *sample, size_t first);

typedef enum { NO_HEADER, HEADER_REPEATED, HEADER_REARRANGED } header_match;

/* Whether a record among the rows is a header, as where files were joined end to end. */
header_match csv_match_header(const reader *self, const csv_record *record);

#endif
