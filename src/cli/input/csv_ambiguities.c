#include <math.h>
#include <stdlib.h>

#include "input/cell.h"
#include "input/csv_table.h"

/* Whether a field could be a cell of the model's column. */
static bool fits_column(const reader *self, size_t column, span field, bool may_be_missing)
{
    double value;
    const cell_kind kind = cell_parse(field, DECIMAL_UNKNOWN, &value);
    if (kind == CELL_MISSING)
        return may_be_missing || ffnn_model_column_is_imputed(self->model, column);
    return self->kinds[column] == FFNN_COLUMN_TEXT ? cell_is_category(self->model, column, field)
                                                   : kind != CELL_TEXT;
}

/* ---- Loose quotes ---- */

/* Two loose quotes, such as ditto or inch marks, make one valid field of the rows between them.
 * Read line by line, those have the table's fields, and more of the model's cells than one row. */
static bool joins_rows(const reader *self, const csv_record *record, csv_record *line)
{
    const csv_table *table = self->state;
    const csv_dialect by_line = {self->dialect.separator, true};
    size_t rows = 0;
    size_t cells = 0;
    for (span rest = {record->text.begin, record->text.end + 1}; rest.begin < rest.end;) {
        csv_split(&rest, by_line, line);
        if (line->field_count != table->fields || span_length(line->text) == 0)
            continue;
        rows++;
        for (size_t i = 0; i < self->width; i++)
            cells += fits_column(self, i, csv_field(line, self->positions[i]), true);
    }
    return rows > 1 && (cells > self->width || record->field_count != table->fields);
}

status csv_check_record(const reader *self, const csv_record *record, csv_record *scratch)
{
    const csv_table *table = self->state;
    if (record->has_stray_quote)
        return FAIL(STATUS_DATA, "a quote opens in this record, and does not close at the end of a "
                                 "field within the record limit of 64 MiB; if it is plain text, "
                                 "pass --no-multiline");
    if (span_length(record->text) > CSV_RECORD_LIMIT)
        return FAIL(STATUS_DATA, "the record is longer than the limit of 64 MiB");
    /* A line of prose easily passes for two fields, so there a careful writer is believed. */
    if (record->line_count == 1 || !scratch || self->options->multiline == PRESENT ||
        (table->fields <= 2 && table->shows_quoting))
        return STATUS_OK;
    const status result = csv_record_reserve(scratch, table->fields);
    if (result || !joins_rows(self, record, scratch))
        return result;
    return FAIL(STATUS_DATA,
                "a quote joins %zu lines that look like rows; pass --no-multiline if they are, or "
                "--multiline if they are one",
                record->line_count);
}

/* ---- Row names ---- */

/* As row names must, the first cells differ. Nor are they fractions, as most measurements are. */
static bool start_with_names(const span *cells, size_t count)
{
    size_t fractions = 0;
    for (size_t i = 0; i < count; i++) {
        double value;
        fractions +=
            cell_parse(cells[i], DECIMAL_UNKNOWN, &value) == CELL_NUMBER && value != floor(value);
        for (size_t k = 0; k < i; k++)
            if (span_length(cells[i]) == span_length(cells[k]) &&
                memcmp(cells[i].begin, cells[k].begin, span_length(cells[i])) == 0)
                return false;
    }
    return 2 * fractions <= count;
}

static bool count_upwards(const span *cells, size_t count)
{
    double first = 0;
    for (size_t i = 0; i < count; i++) {
        double value;
        if (cell_parse(cells[i], '.', &value) != CELL_NUMBER)
            return false;
        first = i == 0 ? value : first;
        if (value != first + (double)i)
            return false;
    }
    return count > 2 && (first == 0 || first == 1);
}

static bool fits_one_field_on(const reader *self, csv_sample *sample, const size_t *rows,
                              size_t count, bool *fits)
{
    for (size_t row = 0; row < count; row++) {
        const csv_record *record = csv_sample_split(sample, rows[row]);
        for (size_t i = 0; i < self->width; i++)
            fits[i] |= fits_column(self, i, csv_field(record, self->positions[i] + 1), false);
    }
    return !memchr(fits, false, self->width);
}

status csv_check_row_names(const reader *self, csv_sample *sample, size_t first)
{
    const csv_table *table = self->state;
    size_t rows[SAMPLE_RECORDS];
    span first_cells[SAMPLE_RECORDS];
    size_t count = 0;
    for (size_t i = first; i < sample->count; i++)
        if (sample->records[i].fields == table->fields) {
            first_cells[count] = cell_text(csv_field(csv_sample_split(sample, i), 0));
            rows[count++] = i;
        }
    bool first_is_input = false;
    for (size_t i = 0; i < self->width; i++)
        first_is_input |= self->positions[i] == 0;

    bool *fits = calloc(self->width + 1, sizeof *fits);
    if (!fits)
        return FAIL_MEMORY();
    const bool is_doubtful = (first_is_input && count_upwards(first_cells, count)) ||
                             (start_with_names(first_cells, count) &&
                              fits_one_field_on(self, sample, rows, count, fits));
    free(fits);
    if (!is_doubtful)
        return STATUS_OK;
    return FAIL(STATUS_DATA,
                "%s: each row has one field too many, which may be a row name at its start or a "
                "closing separator; pass --row-names or --no-row-names",
                self->source.name);
}

/* ---- A second header ---- */

header_match csv_match_header(const reader *self, const csv_record *record)
{
    const csv_table *table = self->state;
    const size_t skipped = self->options->row_names == PRESENT;
    size_t found = 0;
    bool has_moved = false;
    for (size_t i = 0; self->has_header && i < smaller(record->field_count, table->fields); i++) {
        span field = csv_field(record, i);
        if (starts_with(field, UTF8_MARK))
            field.begin += strlen(UTF8_MARK);
        const span name = cell_text(field);
        size_t position;
        if (span_length(name) > 0 && name_index_find(&self->header_index, name, &position) == 1) {
            found++;
            has_moved |= position != i + skipped;
        }
    }
    if (found < self->width || 2 * found <= record->field_count)
        return NO_HEADER;
    return has_moved ? HEADER_REARRANGED : HEADER_REPEATED;
}
