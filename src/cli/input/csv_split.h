/* RFC 4180, as people write it: a record ends at LF, CRLF or CR; a quote opens a field only at its
 * start or after spaces, and is plain text anywhere else. */
#ifndef FFNN_CLI_CSV_SPLIT_H
#define FFNN_CLI_CSV_SPLIT_H

#include "util/names.h"

#define CSV_RECORD_LIMIT ((size_t)64 << 20)

#define UTF8_MARK "\xef\xbb\xbf"

typedef struct {
    char separator;
    bool is_single_line; /* a quote that does not close its field on its own line is plain text */
} csv_dialect;

typedef struct {
    span text; /* without its line end */
    size_t field_count;
    size_t line_count;
    bool has_stray_quote; /* a quote never closes, or closes mid-field on a later line */
    uint32_t *ends;       /* the offset after each field, for the first `capacity` of them */
    size_t capacity;
} csv_record;

static inline bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* Make room for the bounds of `capacity` fields. `record` starts zeroed. */
status csv_record_reserve(csv_record *record, size_t capacity);
void csv_record_free(csv_record *record);

/* Take the first record off `text`, which is not empty, lies in a buffer, and either ends with a
 * line end or has a '\n' after it. */
void csv_split(span *text, csv_dialect dialect, csv_record *record);

/* A field as it is written, with any quotes. */
static inline span csv_field(const csv_record *record, size_t index)
{
    const char *text = record->text.begin;
    return (span){text + (index ? record->ends[index - 1] + 1 : 0), text + record->ends[index]};
}

/* The length of the whole records at the start of `text`, which lies in a buffer. */
size_t csv_whole_records(span text, csv_dialect dialect);

/* Whether `text` holds nothing but white space and separators. */
bool csv_is_blank(span text, char separator);
/* A field's text: itself, or what is between its quotes. Doubled quotes become single in
 * `scratch`, unless that is NULL. */
span csv_unquote(span field, buffer *scratch);
/* Add each field's text, less any spaces outside its quotes. */
status csv_add_names(const csv_record *record, names *list);
/* Add the names in a list that was typed as comma-separated lines. */
status csv_parse_list(const char *text, names *list);

#endif
