/* From a sample of a CSV file to its columns, its decimal mark and the place of its first row. */
#include <stdio.h>
#include <stdlib.h>

#include "input/cell.h"
#include "input/columns.h"
#include "input/csv_table.h"
#include "input/formats.h"

enum { MOST_CHUNK_BYTES = 4 << 20, LEAST_CHUNK_BYTES = 1 << 10 };

/* Whether the rows from `first` on are all blank after `count` fields. */
static bool rows_end_by(const csv_sample *sample, size_t first, size_t count)
{
    for (size_t i = first; i < sample->count; i++)
        if (sample->records[i].fields == sample->usual_fields &&
            sample->records[i].filled_fields > count)
            return false;
    return true;
}

/* Spaces that line up columns would each be read as an empty cell. */
static status refuse_alignment(const reader *self)
{
    const names *header = &self->header;
    if (self->dialect.separator != ' ' || self->options->separator)
        return STATUS_OK;
    for (size_t i = 1; i + 1 < header->count; i++)
        if (!*header->items[i])
            return FAIL(STATUS_DATA,
                        "%s seems to line up its columns with spaces; save it as CSV or, if each "
                        "space ends a field, pass --separator ' '",
                        self->source.name);
    return STATUS_OK;
}

/* A closing separator may be on the header alone, or on the rows alone. */
static status read_header(reader *self, csv_sample *sample, size_t index)
{
    csv_table *table = self->state;
    const sample_record *header = &sample->records[index];
    const csv_record *record = csv_sample_split(sample, index);
    if (csv_check_record(self, record, NULL))
        return reader_fail_at(self, self->first_line + header->line, failure_message());
    status result = STATUS_OK;
    /* pandas gives its index an empty name, and R gives none. */
    if (self->options->row_names == PRESENT && span_length(cell_text(csv_field(record, 0))) > 0)
        result = names_add(&self->header, span_of(""));
    if (result || (result = csv_header_names(record, &self->header)))
        return result;

    const size_t named = self->header.count;
    const size_t usual = sample->usual_fields;
    const bool rows_differ = usual > named
                                 ? rows_end_by(sample, index + 1, named)
                                 : usual + header->fields >= named + header->filled_fields;
    table->fields = rows_differ ? usual : named;
    while (self->header.count > table->fields)
        free((void *)self->header.items[--self->header.count]);
    return refuse_alignment(self);
}

static status number_columns(reader *self, const csv_sample *sample, size_t first)
{
    csv_table *table = self->state;
    table->fields = sample->usual_fields;
    size_t count = table->fields;
    const size_t row_names = self->options->row_names == PRESENT;
    if (count == row_names + self->width + self->options->keep.count + 1 &&
        rows_end_by(sample, first, count - 1))
        count--;
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < count; i++) {
        char name[24];
        (void)snprintf(name, sizeof name, "%zu", i + 1);
        result = names_add(&self->header, span_of(i < row_names ? "" : name));
    }
    return result;
}

static bool is_spaced(const csv_record *record)
{
    for (size_t i = 1; i < record->field_count; i++)
        if (*csv_field(record, i).begin != ' ')
            return false;
    return true;
}

/* By the model's cells that can mean only one thing. Any separator but the comma comes from
 * both kinds of locale. */
static char choose_decimal_mark(const reader *self, csv_sample *sample, size_t first)
{
    size_t points = 0;
    size_t commas = 0;
    for (size_t i = first; i < sample->count; i++) {
        const csv_record *record = csv_sample_split(sample, i);
        for (size_t k = 0; k < self->width && self->positions[k] < record->field_count; k++) {
            double value;
            const span field = csv_field(record, self->positions[k]);
            if (self->kinds[k] != FFNN_COLUMN_TEXT &&
                cell_parse(field, DECIMAL_UNKNOWN, &value) == CELL_NUMBER) {
                points += memchr(field.begin, '.', span_length(field)) != NULL;
                commas += memchr(field.begin, ',', span_length(field)) != NULL;
            }
        }
    }
    if (commas > points)
        return ',';
    return points == 0 && self->dialect.separator != ',' ? DECIMAL_UNKNOWN : '.';
}

/* A quoted field on one line: loose quotes seldom make one. */
static bool shows_quoting(csv_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++) {
        const csv_record *record = csv_sample_split(sample, i);
        for (size_t k = 0; record->line_count == 1 && k < record->field_count; k++)
            if (csv_unquote(csv_field(record, k), NULL).begin != csv_field(record, k).begin)
                return true;
    }
    return false;
}

/* A loose quote in the title or the header could take rows with it. */
static status check_above_rows(const reader *self, csv_sample *sample, size_t first)
{
    csv_record scratch = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < first; i++)
        if ((result = csv_check_record(self, csv_sample_split(sample, i), &scratch)) == STATUS_DATA)
            reader_fail_at(self, self->first_line + sample->records[i].line, failure_message());
    csv_record_free(&scratch);
    return result;
}

/* A line of bare separators above the first row may be a row too. */
static void skip_to_rows(reader *self, const csv_sample *sample, size_t first)
{
    if (first > (size_t)self->has_header)
        note("%s: the table starts at line %zu; the lines above it are taken for a title",
             self->source.name,
             (size_t)self->first_line + sample->records[first - self->has_header].line);
    if (first > 0) {
        const sample_record *above = &sample->records[first - 1];
        source_skip(&self->source, (size_t)(above->next - sample->text.begin));
        self->first_line += above->next_line;
    }
}

static status read_layout(reader *self, csv_sample *sample)
{
    csv_table *table = self->state;
    size_t first;
    status result = csv_sample_take(self, sample);
    if (result || (result = csv_find_header(self, sample, &first, &self->has_header)))
        return result;
    self->dialect = sample->dialect;
    table->is_spaced = is_spaced(csv_sample_split(sample, first));
    result =
        self->has_header ? read_header(self, sample, first++) : number_columns(self, sample, first);
    if (result || (result = bind_kept_columns(self)) || (result = bind_input_columns(self)))
        return result;
    table->shows_quoting = shows_quoting(sample);
    table->has_unnamed_field =
        self->options->row_names == DETECT && sample->usual_fields == self->header.count + 1;
    if ((result = check_above_rows(self, sample, first)) ||
        (table->has_unnamed_field && table->fields > self->header.count &&
         (result = csv_check_row_names(self, sample, first))))
        return result;
    self->decimal_mark = self->options->decimal_mark;
    if (!self->decimal_mark)
        self->decimal_mark = choose_decimal_mark(self, sample, first);

    /* With no id or other column to fill, this is how pandas writes a row of missing values. */
    bool scores_empty_rows = self->header.count == self->width;
    for (size_t i = 0; i < self->width; i++)
        scores_empty_rows &= ffnn_model_column_is_imputed(self->model, i);
    table->keeps_empty_tail =
        table->fields > 1 && (scores_empty_rows || self->options->keeps_every_place);

    const size_t top = smaller(first, sample->count - 1);
    const span rows = {sample->records[top].begin, sample->records[sample->count - 1].next};
    const size_t row_bytes = span_length(rows) / larger(sample->count - top, 1);
    /* A little under whole batches, so that no batch is a handful of rows. */
    const size_t bytes = rows_per_chunk(self, row_bytes) * row_bytes / 64 * 63;
    table->chunk_bytes = larger(LEAST_CHUNK_BYTES, smaller(bytes, MOST_CHUNK_BYTES));
    skip_to_rows(self, sample, first);
    return STATUS_OK;
}

status csv_read_layout(reader *self)
{
    csv_sample sample = {0};
    const status result = read_layout(self, &sample);
    csv_record_free(&sample.split);
    return result;
}
