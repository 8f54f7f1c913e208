/* Tell a title from the header, and the header from data. A line is passed over as a title only if
 * it cannot be a row; when in doubt it is taken for a row, which then fails with a message. */
#include <math.h>
#include <stdlib.h>

#include "input/cell.h"
#include "input/csv_sample.h"

/* So many numbers in a pattern are taken for no accident. */
enum { LEAST_PATTERN = 5 };
enum { FIRST_YEAR = 1900, LAST_YEAR = 2100 };

status csv_header_names(const csv_record *record, names *header)
{
    const size_t first = header->count;
    const status result = csv_add_names(record, header);
    if (result || !starts_with(record->text, "# "))
        return result;
    const char **items = header->items + first;
    if (strncmp(*items, "# ", 2) == 0) {
        memmove((char *)*items, *items + 2, strlen(*items) - 1);
    } else if (record->field_count > 1 && record->ends[0] == 1) {
        /* Spaces separate the fields, so the mark has one of its own. */
        free((void *)*items);
        memmove((void *)items, (const void *)(items + 1),
                (--header->count - first) * sizeof *items);
    }
    return STATUS_OK;
}

static bool is_number(const char *text)
{
    double value;
    return cell_parse(span_of(text), '.', &value) == CELL_NUMBER;
}

static bool is_data(const reader *self, const sample_record *record)
{
    return record->fields >= self->width && record->values > 0 &&
           (!record->starts_with_word || record->values >= larger(self->width, 2));
}

/* Whether a record holds the model's column names or, if it has none, the first kept column's. */
static status holds_names(const reader *self, csv_sample *sample, size_t index, bool *holds)
{
    const names *keep = &self->options->keep;
    names cells = {0};
    name_index sorted = {0};
    size_t position;
    status result = csv_header_names(csv_sample_split(sample, index), &cells);
    if (!result && ffnn_model_column_name(self->model, 0)) {
        const ffnn_status bound =
            ffnn_model_bind_columns(self->model, cells.items, cells.count, self->positions);
        *holds = bound == FFNN_OK;
        result = bound == FFNN_ERR_MEMORY ? FAIL_MEMORY() : STATUS_OK;
    } else if (!result && keep->count > 0 && *keep->items[0] && !is_number(keep->items[0]) &&
               cells.count >= self->width && !(result = name_index_create(&sorted, &cells))) {
        *holds = name_index_find(&sorted, span_of(keep->items[0]), &position) > 0;
    }
    name_index_free(&sorted);
    names_free(&cells);
    return result;
}

/* Whether a record is 0,1,2... as pandas names an array's columns, perhaps after its index. */
static bool counts_from_zero(const csv_record *split, bool *has_index)
{
    *has_index = span_length(cell_text(csv_field(split, 0))) == 0;
    for (size_t i = *has_index; i < split->field_count; i++) {
        double value;
        const span text = cell_text(csv_field(split, i));
        if (cell_parse(text, '.', &value) != CELL_NUMBER || value != (double)(i - *has_index) ||
            memchr(text.begin, '.', span_length(text)) || *text.begin > '9')
            return false;
    }
    return true;
}

/* Whether a record's numbers are in equal steps: many, as wavelengths are, or years. */
static bool rises_evenly(const csv_record *split)
{
    size_t count = 0;
    double last = 0;
    double step = 0;
    bool are_years = true;
    for (size_t i = 0; i < split->field_count; i++) {
        double value;
        if (cell_parse(csv_field(split, i), '.', &value) != CELL_NUMBER)
            continue;
        if (++count == 2)
            step = value - last;
        if (count > 2 && !(fabs(value - last - step) < 1e-6 * fabs(step)))
            return false;
        are_years &= value >= FIRST_YEAR && value <= LAST_YEAR && value == floor(value);
        last = value;
    }
    return count >= LEAST_PATTERN || (count >= 2 && are_years && step != 0);
}

/* The first row of a table may be a header of numbers. */
static status detect_numeric_header(const reader *self, csv_sample *sample, size_t index,
                                    bool *has_header)
{
    const bool has_next = index + 1 < sample->count;
    const csv_record *next = csv_sample_split(sample, index + has_next);
    const bool rows_have_decimals =
        has_next && memchr(next->text.begin, '.', span_length(next->text));
    const bool rows_rise_evenly = rises_evenly(next);

    const csv_record *first = csv_sample_split(sample, index);
    bool has_index;
    const bool counts =
        counts_from_zero(first, &has_index) && (first->field_count > 1 || rows_have_decimals);
    if (counts && has_index && first->field_count > self->width) {
        *has_header = true;
        return STATUS_OK;
    }
    const bool is_doubtful = (counts && !has_index) || (rises_evenly(first) && !rows_rise_evenly);
    bool holds = false;
    const status result = holds_names(self, sample, index, &holds);
    if (result || (!holds && !is_doubtful))
        return result;
    /* Enough numbers are a header if they are the model's names, or pandas' above decimals. */
    holds |= counts && rows_have_decimals;
    *has_header = holds && self->width >= LEAST_PATTERN;
    if (*has_header)
        return STATUS_OK;
    return reader_fail_at(
        self, self->first_line + sample->records[index].line,
        "these numbers may be column names or data; pass --header or --no-header");
}

/* A header that lacks a column, or names one like a category, would pass for a row of text. */
static status holds_most_names(const reader *self, const csv_record *record, bool *holds)
{
    names cells = {0};
    name_index sorted = {0};
    status result = csv_header_names(record, &cells);
    if (!result)
        result = name_index_create(&sorted, &cells);
    size_t found = 0;
    for (size_t i = 0, position; !result && i < self->width; i++) {
        const char *name = ffnn_model_column_name(self->model, i);
        found += name && !is_number(name) && name_index_find(&sorted, span_of(name), &position) > 0;
    }
    *holds = 2 * found >= self->width;
    name_index_free(&sorted);
    names_free(&cells);
    return result;
}

/* Taken for a row, a header under a title such as "2024,,," would leave columns to go by position.
 */
static status refuse_late_header(const reader *self, csv_sample *sample, size_t first)
{
    status result = STATUS_OK;
    for (size_t i = first; !result && i < sample->count; i++) {
        bool holds = false;
        const size_t line = (size_t)self->first_line + sample->records[i].line;
        if (sample->records[i].words > 0 && !(result = holds_names(self, sample, i, &holds)) &&
            holds)
            result =
                FAIL(STATUS_DATA,
                     "%s, line %zu: this looks like the header, but a line above it looks like "
                     "a row; pass --skip-lines %zu, or --no-header",
                     self->source.name, line, line - 1);
    }
    return result;
}

status csv_find_header(const reader *self, csv_sample *sample, size_t *first, bool *has_header)
{
    *first = 0;
    *has_header = self->options->header != ABSENT;
    if (self->options->header != DETECT)
        return STATUS_OK;

    size_t data = 0;
    while (data < sample->count && !is_data(self, &sample->records[data]))
        data++;

    /* Best: the line that has the names we need. */
    status result = STATUS_OK;
    const char *name = ffnn_model_column_name(self->model, 0);
    const bool seeks_names = !(name && is_number(name));
    for (; seeks_names && *first <= data && *first < sample->count; ++*first) {
        bool holds = false;
        result = holds_names(self, sample, *first, &holds);
        if (result || holds)
            return result;
    }
    if (seeks_names && (result = refuse_late_header(self, sample, data + 1)))
        return result;

    /* Next: the first line of enough words, and no number. */
    const size_t fields = sample->usual_fields;
    const size_t enough = smaller(self->width, fields > 2 ? fields - 1 : fields);
    for (*first = 0; *first < data; ++*first) {
        const sample_record *record = &sample->records[*first];
        if (record->values == 0 && record->words >= enough && record->fields + 1 >= fields)
            return STATUS_OK;
        /* "Rows,3" may be part of a title, but "ann,1,,3" is a row. */
        if (record->values > 0 && record->fields >= fields &&
            (record->filled_fields > 2 || self->width == 1))
            break;
    }

    *has_header = false;
    *first = 0;
    while (*first + 1 < sample->count && sample->records[*first].values == 0 &&
           sample->records[*first].words > 0 && 2 * sample->records[*first].fields <= fields)
        ++*first;
    if (self->kind_counts[FFNN_COLUMN_TEXT] > 0)
        result = holds_most_names(self, csv_sample_split(sample, *first), has_header);
    return result || *has_header ? result : detect_numeric_header(self, sample, *first, has_header);
}
