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
        if ((result = source_read(&self->source, size - bytes->length, bytes)))
            break;
        const span text = {bytes->data, bytes->data + bytes->length};
        const bool is_last = bytes->length < size;
        part->size = is_last ? bytes->length : choose_cut(text, self->dialect, size < most);
        part->tail = is_last ? span_length(filled_part(text, self->dialect.separator)) : SIZE_MAX;
        if (part->size == 0 && size == most)
            part->size = most; /* decoding refuses it, and knows its line */
        if (part->size > 0 || is_last) {
            result = source_unread(&self->source, (span){text.begin + part->size, text.end});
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

/* A category of that name is no total. */
static bool is_total(const reader *self, const csv_record *record)
{
    static const char *const words[] = {"Total", "Totals", "Total:", "Grand total", "Sum", NULL};
    size_t first = 0;
    while (first + 1 < record->field_count && span_length(cell_text(csv_field(record, first))) == 0)
        first++;
    const span field = csv_field(record, first);
    for (size_t i = 0; i < self->width; i++)
        if (self->positions[i] == first && self->kinds[i] == FFNN_COLUMN_TEXT &&
            cell_is_category(self->model, i, field))
            return false;
    return is_one_of(cell_text(field), words);
}

static void find_kept(const reader *self, const csv_record *record, span *kept)
{
    const csv_table *table = self->state;
    for (size_t i = 0; i < self->kept_names.count; i++) {
        const size_t position = self->kept_positions[i];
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

static status decode_rows(const reader *self, chunk *part, batch *rows, bool *is_inexact)
{
    csv_record *record = &part->record;
    span rest = {part->bytes.data + part->done, part->bytes.data + part->size};
    while (rest.begin < rest.end && rows->rows < self->batch_rows) {
        csv_split(&rest, self->dialect, record);
        if (!csv_is_plain(record)) {
            const status result = csv_check_record(self, record, &part->inner_line);
            if (result)
                return result;
        }
        const uint32_t line = part->lines;
        part->lines += (uint32_t)record->line_count;
        if (pass_over_blank(self, record, part))
            continue;

        row_info *row = &rows->info[rows->rows];
        *row =
            (row_info){line, shape_fault(self, record), record->field_count, record->text, false};
        if (!row->fault && is_in_tail(part, rest.begin) && !self->options->scores_total &&
            is_total(self, record))
            row->fault = FAULT_TOTAL;
        if (!row->fault)
            *is_inexact |= csv_parse_row(self, part, rows);
        if (row->fault && csv_match_header(self, record) == HEADER_REARRANGED)
            row->fault = FAULT_NEW_HEADER;
        find_kept(self, record, rows->kept + rows->rows * self->kept_names.count);
        rows->faults += row->fault != FAULT_NONE;
        rows->rows++;
    }
    part->done = (size_t)(rest.begin - part->bytes.data);
    return part->unquoted.failed ? FAIL_MEMORY() : STATUS_OK;
}

static status decode_batch(const reader *self, chunk *part, batch *rows)
{
    arrow_release(&rows->table);
    rows->rows = rows->faults = 0;
    rows->has_unknown = false;
    rows->matrix = rows->doubles;
    rows->type = FFNN_MATRIX_DOUBLE;
    bool is_inexact = false;
    const status result = decode_rows(self, part, rows, &is_inexact);
    if (!is_inexact || !csv_build_table(self, part, rows))
        return result;
    rows->rows = 0;
    return STATUS_MEMORY;
}

static status row_fields(const reader *self, chunk *part, const batch *rows, size_t row,
                         text_list *fields)
{
    const row_info *info = &rows->info[row];
    csv_record *record = &part->inner_line;
    status result = csv_record_reserve(record, 1);
    for (bool has_room = false; !result && !has_room;) {
        span rest = {info->record.begin, info->record.end + 1};
        csv_split(&rest, self->dialect, record);
        has_room = record->field_count <= record->capacity;
        result = csv_record_reserve(record, record->field_count);
    }
    for (size_t i = 0; !result && i < record->field_count; i++)
        result = text_list_add(fields, csv_unquote(csv_field(record, i), &part->unquoted));
    return result;
}

status csv_open(reader *self)
{
    self->format = INPUT_CSV;
    self->take = take_chunk;
    self->decode = decode_batch;
    self->row_fields = row_fields;
    self->state = calloc(1, sizeof(csv_table) + self->width * sizeof(bool));
    const status result = self->state ? csv_read_layout(self) : FAIL_MEMORY();
    return result ? result : csv_prepare_values(self);
}
