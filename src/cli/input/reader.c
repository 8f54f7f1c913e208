#include "input/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "input/cell.h"
#include "input/foreign.h"
#include "input/formats.h"
#include "input/npy_header.h"
#include "util/escape.h"
#include "util/files.h"

enum { BATCH_ROWS = 384, BATCH_BYTES = 4 << 20 };

status reader_open(reader *self, const ffnn_model *model, const input_options *options)
{
    self->options = options;
    self->model = model;
    self->width = ffnn_model_input_width(model);
    const size_t row_bytes =
        8 * self->width + 16 * (ffnn_model_output_width(model) + options->keep.count);
    self->batch_rows = smaller(BATCH_ROWS, larger(BATCH_BYTES / row_bytes, 1));
    self->is_imputed = calloc(self->width, sizeof *self->is_imputed);
    if (!self->is_imputed)
        return FAIL_MEMORY();
    for (size_t i = 0; i < self->width; i++)
        self->is_imputed[i] = ffnn_model_column_is_imputed(model, i);

    span start;
    status result = source_open(&self->input, options->path);
    if (result || (result = source_peek(&self->input, strlen(NPY_MAGIC), &start)))
        return result;
    if (starts_with(start, NPY_MAGIC))
        return npy_open(self);
    if (has_extension(options->path, ".npy"))
        return FAIL(STATUS_DATA, "%s does not start as a .npy file does", options->path);
    if (options->encoding)
        result = source_decode(&self->input, options->encoding);
    if (!result)
        result = refuse_foreign(&self->input);
    return result ? result : csv_open(self);
}

void reader_close(reader *self)
{
    free(self->state);
    source_close(&self->input);
    name_index_free(&self->header_index);
    names_free(&self->header);
    names_free(&self->kept_names);
    free(self->positions);
    free(self->is_imputed);
}

status batch_create(const reader *self, batch *rows)
{
    rows->doubles = calloc(self->batch_rows * self->width, sizeof *rows->doubles);
    rows->info = calloc(self->batch_rows, sizeof *rows->info);
    rows->kept = calloc(self->batch_rows * self->kept_names.count + 1, sizeof *rows->kept);
    return rows->doubles && rows->info && rows->kept ? STATUS_OK : FAIL_MEMORY();
}

void batch_free(batch *rows)
{
    free(rows->doubles);
    free(rows->info);
    free(rows->kept);
}

void chunk_free(chunk *part)
{
    buffer_free(&part->bytes);
    csv_record_free(&part->record);
    csv_record_free(&part->inner_line);
}

static void describe_cell(const reader *self, const row_info *row, buffer *out)
{
    const size_t position = self->positions ? self->positions[row->column] : row->column;
    buffer_printf(out, "column %zu", position + 1);
    if (position < self->header.count && self->has_header && *self->header.items[position]) {
        buffer_append_text(out, " (");
        append_escaped(out, span_of(self->header.items[position]), ESCAPE_TERMINAL);
        buffer_append_byte(out, ')');
    }
    const span text = cell_text(row->cell);
    if (span_length(text) == 0) {
        buffer_append_text(out, " is empty, and the model has no imputer for it");
        return;
    }
    buffer_append_text(out, " holds ");
    append_excerpt(out, text);

    double value;
    if (row->fault == FAULT_MISSING)
        buffer_append_text(out, ", a missing value, and the model has no imputer for it");
    else if (row->fault == FAULT_INFINITE)
        buffer_append_text(out, ", which is not finite");
    else if (row->fault == FAULT_TOO_LARGE)
        buffer_append_text(out, ", which is too large for float32");
    else if (cell_parse(text, DECIMAL_UNKNOWN, &value) != CELL_TEXT)
        buffer_printf(out, ", in which '%c' may mark decimals or thousands; if decimals, pass %s",
                      memchr(text.begin, ',', span_length(text)) ? ',' : '.',
                      memchr(text.begin, ',', span_length(text)) ? "--decimal comma"
                                                                 : "--decimal point");
    else
        buffer_append_text(out, ", which is not a plain number");
}

void reader_describe(const reader *self, const row_info *row, buffer *out)
{
    switch (row->fault) {
    case FAULT_RAGGED:
    case FAULT_UNNAMED_FIELD:
        buffer_printf(out, "the row has %zu field%s where the table has %zu: ", row->column,
                      plural(row->column), self->header.count);
        append_excerpt(out, row->record);
        if (self->header.count == 1 && self->dialect.separator == ',')
            buffer_append_text(out, "; for decimal commas, pass --decimal comma");
        else if (row->fault == FAULT_UNNAMED_FIELD)
            buffer_append_text(out,
                               "; if rows start with a name, as R writes them without "
                               "row.names=FALSE, pass --row-names, and otherwise --no-row-names");
        break;
    case FAULT_NEW_HEADER:
        buffer_append_text(out, "a second header has the columns in other places; give each table "
                                "as an INPUT of its own: ");
        append_excerpt(out, row->record);
        break;
    case FAULT_TOTAL:
        buffer_append_text(out, "the last row looks like a total (--score-total scores it): ");
        append_excerpt(out, row->record);
        break;
    case FAULT_NAN_RESULT:
        buffer_append_text(out, "the result is NaN, as from an unknown category or an overflow");
        if (row->record.begin) {
            buffer_append_text(out, ": ");
            append_excerpt(out, row->record);
        }
        break;
    default:
        describe_cell(self, row, out);
    }
}

status reader_fail_at(const reader *self, uint64_t line, const char *message)
{
    return FAIL(STATUS_DATA, "%s, %s %" PRIu64 ": %s", self->input.name, self->line_word, line,
                message);
}

static status copy_row(const reader *self, const batch *rows, size_t index, uint64_t first_line,
                       buffer *doubles)
{
    const row_info *row = &rows->info[index];
    if (row->fault) {
        buffer message = {0};
        reader_describe(self, row, &message);
        const status result = reader_fail_at(self, first_line + row->line, buffer_text(&message));
        buffer_free(&message);
        return result;
    }
    for (size_t i = index * self->width; i < (index + 1) * self->width; i++) {
        const double value = rows->floats ? rows->floats[i] : rows->doubles[i];
        buffer_append(doubles, &value, sizeof value);
    }
    return doubles->failed ? FAIL_MEMORY() : STATUS_OK;
}

status read_rows(const ffnn_model *model, const input_options *options, uint64_t skip, size_t limit,
                 buffer *doubles, uint64_t *seen)
{
    reader self = {0};
    chunk part = {0};
    batch rows = {0};
    status result = reader_open(&self, model, options);
    if (!result)
        result = batch_create(&self, &rows);
    uint64_t first_line = self.first_line;
    for (*seen = 0; !result && *seen < skip + limit;) {
        if (part.done == part.size) {
            first_line += part.lines;
            if ((result = self.take(&self, &part)) || part.size == 0)
                break;
        }
        result = self.decode(&self, &part, &rows);
        if (result == STATUS_DATA)
            result = reader_fail_at(&self, first_line + part.lines, failure_message());
        for (size_t i = 0; !result && i < rows.rows && *seen < skip + limit; i++)
            if ((*seen)++ >= skip)
                result = copy_row(&self, &rows, i, first_line, doubles);
    }
    batch_free(&rows);
    chunk_free(&part);
    reader_close(&self);
    return result;
}
