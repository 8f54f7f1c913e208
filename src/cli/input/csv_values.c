/* From a record's fields to the model's inputs. */
#include <math.h>

#include "input/csv_table.h"
#include "util/escape.h"

/* From here on, a double stands for more than one integer. */
static const double first_inexact = 0x1p53;

static bool has_non_ascii(const ffnn_model *model, size_t column)
{
    for (size_t i = 0; i < ffnn_model_category_count(model, column); i++)
        for (const char *byte = ffnn_model_category(model, column, i); *byte; byte++)
            if ((unsigned char)*byte >= 0x80)
                return true;
    return false;
}

status csv_prepare_values(reader *self)
{
    /* One decimal type holds both int64 and uint64. */
    static const char *const formats[] = {
        [FFNN_COLUMN_REAL] = "g", [FFNN_COLUMN_INTEGER] = "d:38,0", [FFNN_COLUMN_TEXT] = "u"};
    csv_table *table = self->state;
    for (size_t i = 0; i < self->width; i++)
        table->has_non_ascii[i] = has_non_ascii(self->model, i);
    if (self->kind_counts[FFNN_COLUMN_INTEGER] == 0)
        return STATUS_OK;
    self->inputs = self->width;
    const status result = arrow_create_schema(&self->schema, self->width);
    for (size_t i = 0; !result && i < self->width; i++)
        *self->schema.children[i] =
            arrow_field(formats[self->kinds[i]], self->header.items[self->positions[i]]);
    return result;
}

static fault parse_number(const reader *self, span field, double *value)
{
    const char mark = self->decimal_mark;
    if (mark != DECIMAL_UNKNOWN && *field.begin == '"' && span_length(field) > 2 &&
        field.end[-1] == '"' &&
        cell_parse_plain((span){field.begin + 1, field.end - 1}, mark, value))
        return FAULT_NONE;
    const cell_kind kind = cell_parse(field, mark, value);
    return kind == CELL_TEXT ? FAULT_TEXT : kind == CELL_AMBIGUOUS ? FAULT_AMBIGUOUS : FAULT_NONE;
}

static fault parse_integer(const reader *self, span field, double *value, wide_integer *integer)
{
    if (cell_parse_id(field, value, integer))
        return FAULT_NONE;
    const fault problem = parse_number(self, field, value);
    if (problem || isnan(*value))
        return problem;
    if (isinf(*value))
        return FAULT_OUT_OF_RANGE;
    const integer_kind kind = cell_parse_integer(field, integer);
    return kind == INTEGER_EXACT      ? FAULT_NONE
           : kind == INTEGER_FRACTION ? FAULT_FRACTION
                                      : FAULT_OUT_OF_RANGE;
}

/* In another encoding, a category that the model knows would pass for one that it does not. */
static fault check_encoding(const reader *self, size_t column, span field)
{
    const csv_table *table = self->state;
    return table->has_non_ascii[column] && !is_utf8(field) ? FAULT_ENCODING : FAULT_NONE;
}

/* Inlined, so that a model of real columns alone pays nothing for the other kinds. */
static inline __attribute__((always_inline)) bool parse_row(const reader *self, chunk *part,
                                                            batch *rows, bool is_all_real)
{
    /* Copies, which the stores to `values` cannot be taken to change. */
    const csv_record record = part->record;
    const size_t *positions = self->positions;
    const size_t width = self->width;
    /* An unquoted field never holds the separator, so with that as mark only integers pass. */
    const char no_mark = self->dialect.separator;
    const char mark = (char)(self->decimal_mark == DECIMAL_UNKNOWN ? no_mark : self->decimal_mark);

    row_info *row = &rows->info[rows->rows];
    double *values = rows->doubles + rows->rows * width;
    exact_cell *exact = rows->exact ? rows->exact + rows->rows * width : NULL;
    size_t unknown_column = SIZE_MAX;
    bool is_inexact = false;
    for (size_t i = 0; i < width; i++) {
        const span field = csv_field(&record, positions[i]);
        fault problem = FAULT_NONE;
        if (is_all_real || self->kinds[i] == FFNN_COLUMN_REAL) {
            if (cell_parse_plain(field, mark, &values[i]))
                continue;
            problem = parse_number(self, field, &values[i]);
        } else if (self->kinds[i] == FFNN_COLUMN_TEXT) {
            span text;
            values[i] = cell_code(self->model, i, field, &part->unquoted, &text);
            if (exact)
                exact[i].field = field;
            /* A model that --select has cut may make no use of the column. */
            if (values[i] != FFNN_CODE_UNKNOWN || ffnn_model_category_count(self->model, i) == 0)
                continue;
            unknown_column = smaller(unknown_column, i);
            problem = check_encoding(self, i, field);
        } else if (exact && !cell_parse_plain(field, no_mark, &values[i])) {
            problem = parse_integer(self, field, &values[i], &exact[i].integer);
            is_inexact |= fabs(values[i]) >= first_inexact;
        }
        if (problem) {
            row->fault = problem;
            row->column = i;
            return false;
        }
    }
    if (unknown_column == SIZE_MAX)
        return is_inexact;
    /* With no number to fail on, a header would pass for a row of unknown categories. */
    if (self->kind_counts[FFNN_COLUMN_TEXT] == width && csv_match_header(self, &record))
        row->fault = FAULT_HEADER;
    row->column = unknown_column;
    row->has_unknown = rows->has_unknown = true;
    return is_inexact;
}

bool csv_parse_row(const reader *self, chunk *part, batch *rows)
{
    return self->kind_counts[FFNN_COLUMN_REAL] == self->width ? parse_row(self, part, rows, true)
                                                              : parse_row(self, part, rows, false);
}

static void append_cell(const reader *self, size_t column, double value, const exact_cell *exact,
                        buffer *scratch, arrow_builder *out)
{
    if (self->kinds[column] == FFNN_COLUMN_REAL) {
        arrow_append(out, &value, sizeof value);
    } else if (self->kinds[column] == FFNN_COLUMN_INTEGER) {
        const wide_integer integer = fabs(value) < first_inexact ? (int64_t)value : exact->integer;
        arrow_append(out, isnan(value) ? NULL : &integer, sizeof integer);
    } else if (isnan(value)) {
        arrow_append_text(out, NULL);
    } else {
        span text;
        cell_code(self->model, column, exact->field, scratch, &text);
        arrow_append_text(out, &text);
    }
}

status csv_build_table(const reader *self, chunk *part, batch *rows)
{
    status result = arrow_create_table(&rows->table, self->width, rows->rows);
    arrow_builder cells = {0};
    for (size_t column = 0; !result && column < self->width; column++) {
        buffer_room(&cells.data, rows->rows * sizeof(wide_integer));
        for (size_t row = 0, at = column; row < rows->rows; row++, at += self->width)
            append_cell(self, column, rows->info[row].fault ? (double)NAN : rows->doubles[at],
                        &rows->exact[at], &part->unquoted, &cells);
        result = arrow_finish(&cells, rows->table.children[column]);
    }
    arrow_builder_free(&cells);
    return result;
}
