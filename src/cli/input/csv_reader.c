#include <stdlib.h>

#include "input/cell.h"
#include "input/csv_table.h"
#include "input/formats.h"

/* ---- Taking chunks ---- */

/* Up to the last byte that is no white space or separator. */
static span filled_part(span text, char separator)
{
    while (text.end > text.begin && csv_is_blank((span){text.end - 1, text.end}, separator))
        text.end--;
    return text;
}

/* Whole records, but never the last that holds a value: it and the empty ones after it must fall in
 * the last chunk, where they are known to end the table. 0 asks for more text. */
static size_t choose_cut(span text, csv_dialect dialect, bool can_grow)
{
    const size_t cut = csv_whole_records(filled_part(text, dialect.separator), dialect);
    return cut > 0 || can_grow ? cut : csv_whole_records(text, dialect);
}

static status take_chunk(reader *self, chunk *part)
{
    const csv_table *table = self->state;
    buffer *bytes = &part->bytes;
    bytes->length = part->size = part->done = part->lines = part->empty_rows = 0;
    status result = csv_record_reserve(&part->record, table->fields);
    /* With room for a CRLF, and the byte that shows it to be whole. */
    const size_t most = CSV_RECORD_LIMIT + 3;
    for (size_t size = table->chunk_bytes; !result; size = smaller(2 * size, most)) {
        if ((result = source_read(&self->input, size - bytes->length, bytes)))
            break;
        const span text = {bytes->data, bytes->data + bytes->length};
        const bool is_last = bytes->length < size;
        part->size = is_last ? bytes->length : choose_cut(text, self->dialect, size < most);
        part->tail = is_last ? span_length(filled_part(text, self->dialect.separator)) : SIZE_MAX;
        if (part->size == 0 && size == most)
            part->size = most; /* decoding refuses it, and knows its line */
        if (part->size > 0 || is_last) {
            result = source_unread(&self->input, (span){text.begin + part->size, text.end});
            bytes->data[part->size] = '\n';
            break;
        }
    }
    return result;
}

/* ---- Decoding ---- */

static fault shape_fault(const reader *self, const csv_record *record)
{
    const csv_table *table = self->state;
    bool is_ragged = record->field_count != table->fields;
    for (size_t i = self->header.count; !is_ragged && i < table->fields; i++)
        is_ragged = span_length(cell_text(csv_field(record, i))) > 0;
    if (!is_ragged)
        return FAULT_NONE;
    return table->has_unnamed_field && record->field_count == self->header.count + 1
               ? FAULT_UNNAMED_FIELD
               : FAULT_RAGGED;
}

static bool is_total(const csv_record *record)
{
    static const char *const words[] = {"Total", "Totals", "Total:", "Grand total", "Sum", NULL};
    for (size_t i = 0; i < record->field_count; i++) {
        const span text = cell_text(csv_field(record, i));
        if (span_length(text) > 0)
            return is_one_of(text, words);
    }
    return false;
}

static fault parse_cell(const reader *self, span field, size_t column, double *value)
{
    switch (cell_parse(field, self->decimal_mark, value)) {
    case CELL_TEXT:
        return FAULT_TEXT;
    case CELL_AMBIGUOUS:
        return FAULT_AMBIGUOUS;
    default:
        return number_fault(self, column, *value);
    }
}

static void parse_row(const reader *self, const csv_record *split, double *values, row_info *row)
{
    /* Copies, which the stores to `values` cannot be taken to change. */
    const csv_record record = *split;
    const size_t *positions = self->positions;
    const size_t width = self->width;
    const bool knows_mark = self->decimal_mark != DECIMAL_UNKNOWN;
    /* An unquoted field never holds the separator, so with that as mark only integers pass. */
    const char mark = (char)(knows_mark ? self->decimal_mark : self->dialect.separator);
    for (size_t i = 0; i < width; i++) {
        const span field = csv_field(&record, positions[i]);
        if (cell_parse_plain(field, mark, &values[i]))
            continue;
        if (knows_mark && *field.begin == '"' && span_length(field) > 2 && field.end[-1] == '"' &&
            cell_parse_plain((span){field.begin + 1, field.end - 1}, mark, &values[i]))
            continue;
        row->fault = parse_cell(self, field, i, &values[i]);
        if (row->fault) {
            row->column = i;
            row->cell = field;
            return;
        }
    }
}

static void find_kept(const reader *self, const csv_record *record, span *kept)
{
    const csv_table *table = self->state;
    for (size_t i = 0; i < self->kept_names.count; i++) {
        const size_t position = table->kept_positions[i];
        kept[i] = position < record->field_count ? csv_field(record, position) : span_of("");
        kept[i].begin += table->is_spaced && position > 0 && *kept[i].begin == ' ';
    }
}

static bool is_in_tail(const chunk *part, const char *place)
{
    return (size_t)(place - part->bytes.data) >= part->tail;
}

/* A line with the table's count of fields is a row even if all are empty, or later rows would
 * shift. But after the last value, such lines are mostly what a spreadsheet left behind. */
static bool pass_over_blank(const reader *self, const csv_record *record, chunk *part)
{
    const csv_table *table = self->state;
    if (!csv_is_blank(record->text, self->dialect.separator))
        return false;
    const bool is_at_end = is_in_tail(part, record->text.begin);
    if (record->field_count != table->fields)
        return record->field_count == 1 || self->dialect.separator == ' ' || is_at_end;
    if (table->keeps_empty_tail || !is_at_end)
        return false;
    part->empty_rows++;
    return true;
}

static status decode_batch(const reader *self, chunk *part, batch *rows)
{
    csv_record *record = &part->record;
    span rest = {part->bytes.data + part->done, part->bytes.data + part->size};
    rows->rows = rows->faults = 0;
    while (rest.begin < rest.end && rows->rows < self->batch_rows) {
        csv_split(&rest, self->dialect, record);
        const status result = csv_check_record(self, record, &part->inner_line);
        if (result)
            return result;
        const uint32_t line = part->lines;
        part->lines += (uint32_t)record->line_count;
        if (pass_over_blank(self, record, part))
            continue;

        row_info *row = &rows->info[rows->rows];
        *row = (row_info){.line = line, .record = record->text, .column = record->field_count};
        row->fault = shape_fault(self, record);
        if (!row->fault && is_in_tail(part, rest.begin) && !self->options->scores_total &&
            is_total(record))
            row->fault = FAULT_TOTAL;
        if (!row->fault)
            parse_row(self, record, rows->doubles + rows->rows * self->width, row);
        if (row->fault && csv_match_header(self, record) == HEADER_REARRANGED)
            row->fault = FAULT_NEW_HEADER;
        find_kept(self, record, rows->kept + rows->rows * self->kept_names.count);
        rows->faults += row->fault != FAULT_NONE;
        rows->rows++;
    }
    part->done = (size_t)(rest.begin - part->bytes.data);
    return STATUS_OK;
}

status csv_open(reader *self)
{
    self->line_word = "line";
    self->first_line = 1;
    self->take = take_chunk;
    self->decode = decode_batch;
    self->state = calloc(1, sizeof(csv_table) + self->options->keep.count * sizeof(size_t));
    self->positions = calloc(self->width, sizeof *self->positions);
    return self->state && self->positions ? csv_read_layout(self) : FAIL_MEMORY();
}
