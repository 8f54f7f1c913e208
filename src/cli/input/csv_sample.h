/* The first records of a CSV file, from which its separator and header are told. */
#ifndef FFNN_CLI_CSV_SAMPLE_H
#define FFNN_CLI_CSV_SAMPLE_H

#include "input/reader.h"

enum { SAMPLE_RECORDS = 128 };

typedef struct {
    const char *begin, *next;
    size_t line, next_line; /* from 0 */
    size_t fields, words;
    size_t values;        /* numbers, NA and the model's categories */
    size_t filled_fields; /* up to the last one that is not blank */
    bool starts_with_word;
} sample_record;

typedef struct {
    span text; /* whole records; valid until the source is read again */
    csv_dialect dialect;
    sample_record records[SAMPLE_RECORDS]; /* those that are not blank */
    size_t count;
    size_t usual_fields;
    csv_record split;
} csv_sample;

/* Skip what stands before the table, counting it in the reader's `first_line`, and sample the rest.
 * Release `sample->split` afterwards. */
status csv_sample_take(reader *self, csv_sample *sample);

/* Split one of the records, with room for all its fields. Lasts until the next call. */
const csv_record *csv_sample_split(csv_sample *sample, size_t index);

/* Add the names in a header, less the "# " that numpy.savetxt puts first. */
status csv_header_names(const csv_record *record, names *header);

/* Set `first` to the header if `*has_header`, else to the first row of data. */
status csv_find_header(const reader *self, csv_sample *sample, size_t *first, bool *has_header);

#endif
