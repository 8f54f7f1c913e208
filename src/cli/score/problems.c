/* Why a row is bad, in the file's own terms. */
#include <float.h>
#include <math.h>

#include "score/runner.h"
#include "util/escape.h"

status runner_read_fields(runner *self, chunk *part, const batch *rows, size_t row)
{
    text_list_clear(&self->fields);
    return self->input->row_fields(self->input, part, rows, row, &self->fields);
}

static span cell_of(const runner *self, size_t column)
{
    const span field = text_list_item(&self->fields, self->input->positions[column]);
    return self->input->kinds[column] == FFNN_COLUMN_TEXT ? field : trim_spaces(field);
}

void describe_cell(const runner *self, size_t column, buffer *out)
{
    const reader *input = self->input;
    const size_t position = input->positions[column];
    buffer_printf(out, "column %zu", position + 1);
    if (input->has_header && *input->header.items[position]) {
        buffer_append_text(out, " (");
        append_escaped(out, span_of(input->header.items[position]), ESCAPE_TERMINAL);
        buffer_append_byte(out, ')');
    }
    const span text = cell_of(self, column);
    buffer_append_text(out, span_length(text) ? " holds " : " is empty");
    if (span_length(text))
        append_excerpt(out, text);
}

/* ---- What the reader found ---- */

static void describe_text(span text, buffer *out)
{
    double value;
    const bool has_comma = memchr(text.begin, ',', span_length(text)) != NULL;
    if (cell_parse(text, DECIMAL_UNKNOWN, &value) == CELL_TEXT)
        buffer_append_text(out, ", which is not a plain number");
    else
        buffer_printf(
            out, ", in which '%c' may mark decimals or thousands; if decimals, pass --decimal %s",
            has_comma ? ',' : '.', has_comma ? "comma" : "point");
}

static void describe_shape(const reader *input, const row_info *row, buffer *out)
{
    buffer_printf(out, "the row has %zu field%s where the table has %zu: ", row->column,
                  plural(row->column), input->header.count);
    append_excerpt(out, row->record);
    if (input->header.count == 1 && input->dialect.separator == ',')
        buffer_append_text(out, input->kinds[0] == FFNN_COLUMN_TEXT
                                    ? "; if its commas are text, pass --separator tab"
                                    : "; for decimal commas, pass --decimal comma");
    else if (row->fault == FAULT_UNNAMED_FIELD)
        buffer_append_text(out, "; if rows start with a name, as R writes them without "
                                "row.names=FALSE, pass --row-names, and otherwise --no-row-names");
}

static void describe_fault(const runner *self, const row_info *row, buffer *out, size_t *column)
{
    static const char *const of_row[] = {
        [FAULT_TOTAL] = "the last row looks like a total (--score-total scores it): ",
        [FAULT_HEADER] = "the header is repeated: ",
        [FAULT_NEW_HEADER] = "a second header has its columns elsewhere; make it another INPUT: "};
    static const char *const of_cell[FAULT_NEW_HEADER + 1] = {
        [FAULT_FRACTION] = ", a fraction, where the model takes an integer",
        [FAULT_OUT_OF_RANGE] = ", which is out of range for a 64-bit integer",
        [FAULT_ENCODING] = ", which is not UTF-8; pass --encoding, such as cp1252"};
    if (row->fault == FAULT_RAGGED || row->fault == FAULT_UNNAMED_FIELD) {
        describe_shape(self->input, row, out);
    } else if (of_row[row->fault]) {
        buffer_append_text(out, of_row[row->fault]);
        append_excerpt(out, row->record);
    } else {
        describe_cell(self, *column = row->column, out);
        if (of_cell[row->fault])
            buffer_append_text(out, of_cell[row->fault]);
        else
            describe_text(cell_of(self, row->column), out);
    }
}

/* ---- What the library found ---- */

static status ask_library(runner *self, const batch *rows, size_t row, const char **reason,
                          size_t *column)
{
    if (rows->table.release)
        return check_library(ffnn_table_explain_row(self->table, &rows->table, row, reason, column),
                             STATUS_DATA);
    const reader *input = self->input;
    const size_t size = rows->type == FFNN_MATRIX_FLOAT ? sizeof(float) : sizeof(double);
    const char *values = (const char *)rows->matrix + row * input->width * size;
    return check_library(ffnn_explain_row(self->session, values, rows->type, NULL, reason, column),
                         STATUS_MODEL);
}

/* A cause that shows in the value alone, or NULL. */
static const char *plain_cause(const runner *self, const batch *rows, size_t row, size_t column)
{
    if (!rows->matrix || rows->type == FFNN_MATRIX_INT64)
        return NULL;
    const size_t at = row * self->input->width + column;
    const double value = rows->type == FFNN_MATRIX_FLOAT ? ((const float *)rows->matrix)[at]
                                                         : ((const double *)rows->matrix)[at];
    if (isnan(value))
        return span_length(cell_of(self, column))
                   ? ", a missing value, and the model has no imputer for it"
                   : ", and the model has no imputer for it";
    if (fabs(value) > FLT_MAX)
        return isinf(value) ? ", which is not finite" : ", which is too large for float32";
    return NULL;
}

status describe_problem(runner *self, chunk *part, const batch *rows, size_t row, buffer *out,
                        size_t *column)
{
    const row_info *info = &rows->info[row];
    const char *reason = NULL;
    *column = SIZE_MAX;
    status result = runner_read_fields(self, part, rows, row);
    if (result ||
        (info->fault == FAULT_MODEL && (result = ask_library(self, rows, row, &reason, column))))
        return result;

    if (!reason) {
        describe_fault(self, info, out, column);
    } else if (*column == SIZE_MAX) {
        buffer_append_text(out, info->record.begin ? "the result is NaN: " : "the result is NaN");
        if (info->record.begin)
            append_excerpt(out, info->record);
    } else if (plain_cause(self, rows, row, *column)) {
        describe_cell(self, *column, out);
        buffer_append_text(out, plain_cause(self, rows, row, *column));
    } else if (rows->matrix && strrchr(reason, ',')) {
        /* The library's last clause, after the column's place and spelling in the file. */
        buffer_append_text(out, "the result is NaN: ");
        describe_cell(self, *column, out);
        buffer_append_text(out, strrchr(reason, ','));
    } else {
        append_escaped(out, span_of(reason), ESCAPE_TERMINAL);
    }
    return out->failed ? FAIL_MEMORY() : STATUS_OK;
}

status fail_on_row(runner *self, cursor *rows, size_t row)
{
    buffer problem = {0};
    size_t column;
    status result = describe_problem(self, &rows->part, &rows->rows, row, &problem, &column);
    if (!result)
        result = reader_fail_at(self->input, rows->first_line + rows->rows.info[row].line,
                                buffer_text(&problem));
    buffer_free(&problem);
    return result;
}
