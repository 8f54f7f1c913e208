#include "input/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "input/foreign.h"
#include "input/formats.h"
#include "input/npy_header.h"
#include "util/files.h"

enum { BATCH_ROWS = 384, BATCH_BYTES = 4 << 20, MAGIC_BYTES = 6 };

/* A header may start with "PAR1", but the fifth byte of a Parquet file is no text. */
static bool is_parquet(span start)
{
    return span_length(start) > 4 && (starts_with(start, "PAR1") || starts_with(start, "PARE")) &&
           (unsigned char)start.begin[4] < ' ' && !is_line_end(start.begin[4]) &&
           !is_space(start.begin[4]);
}

static status open_format(reader *self)
{
    const input_options *options = self->options;
    span start;
    status result = source_peek(&self->source, MAGIC_BYTES, &start);
    if (result)
        return result;
    if (starts_with(start, NPY_MAGIC))
        return npy_open(self);
    if (is_parquet(start) ||
        (starts_with(start, "PAR1") && has_extension(options->path, ".parquet")))
        return parquet_open(self);
    if (has_extension(options->path, ".npy") || has_extension(options->path, ".parquet"))
        return FAIL(STATUS_DATA, "%s does not start as a %s file does", options->path,
                    strrchr(options->path, '.'));
    if (options->encoding)
        result = source_decode(&self->source, options->encoding);
    if (!result && !options->text)
        result = refuse_foreign(&self->source);
    return result ? result : csv_open(self);
}

status reader_open(reader *self, const ffnn_model *model, const input_options *options)
{
    self->options = options;
    self->model = model;
    self->width = ffnn_model_input_width(model);
    self->first_line = 1;
    const size_t row_bytes =
        8 * self->width + 16 * (ffnn_model_output_width(model) + options->keep.count);
    self->batch_rows = smaller(BATCH_ROWS, larger(BATCH_BYTES / row_bytes, 1));
    self->kinds = calloc(self->width, sizeof *self->kinds);
    self->positions = calloc(self->width, sizeof *self->positions);
    self->kept_positions = calloc(options->keep.count + 1, sizeof *self->kept_positions);
    if (!self->kinds || !self->positions || !self->kept_positions)
        return FAIL_MEMORY();
    for (size_t i = 0; i < self->width; i++) {
        self->kinds[i] = (uint8_t)ffnn_model_column_kind(model, i);
        self->kind_counts[self->kinds[i]]++;
        self->positions[i] = i;
    }
    const status result = options->text
                              ? source_open_text(&self->source, options->path, options->text)
                              : source_open(&self->source, options->path);
    return result ? result : open_format(self);
}

void reader_close(reader *self)
{
    arrow_release_schema(&self->schema);
    arrow_release_schema(&self->file_schema);
    free(self->state);
    source_close(&self->source);
    name_index_free(&self->header_index);
    names_free(&self->header);
    names_free(&self->kept_names);
    free(self->positions);
    free(self->kept_positions);
    free(self->kinds);
    memset(self, 0, sizeof *self);
}

status batch_create(const reader *self, batch *rows)
{
    const size_t cells = self->format == INPUT_PARQUET ? 1 : self->batch_rows * self->width;
    const bool has_integers = self->format == INPUT_CSV && self->kind_counts[FFNN_COLUMN_INTEGER];
    rows->doubles = calloc(cells, sizeof *rows->doubles);
    rows->exact = has_integers ? calloc(cells, sizeof *rows->exact) : NULL;
    rows->info = calloc(self->batch_rows, sizeof *rows->info);
    rows->kept = calloc(self->batch_rows * self->kept_names.count + 1, sizeof *rows->kept);
    return rows->doubles && rows->info && rows->kept && (rows->exact || !has_integers)
               ? STATUS_OK
               : FAIL_MEMORY();
}

void batch_free(batch *rows)
{
    arrow_release(&rows->table);
    free(rows->doubles);
    free(rows->exact);
    free(rows->info);
    free(rows->kept);
}

void chunk_free(chunk *part)
{
    buffer_free(&part->bytes);
    csv_record_free(&part->record);
    csv_record_free(&part->inner_line);
    buffer_free(&part->unquoted);
    arrow_release(&part->all_text);
    arrow_release(&part->kept_text);
    arrow_release(&part->columns);
}

span reader_kept_text(const reader *self, const batch *rows, size_t row, size_t column,
                      buffer *scratch)
{
    const span cell = rows->kept[row * self->kept_names.count + column];
    return self->format == INPUT_CSV ? csv_unquote(cell, scratch) : cell;
}

const char *reader_line_word(const reader *self)
{
    return self->format == INPUT_CSV ? "line" : "row";
}

status reader_fail_at(const reader *self, uint64_t line, const char *message)
{
    return FAIL(STATUS_DATA, "%s, %s %" PRIu64 ": %s", self->source.name, reader_line_word(self),
                line, message);
}

status cursor_open(cursor *self, const ffnn_model *model, const input_options *options)
{
    const status result = reader_open(&self->input, model, options);
    self->first_line = self->input.first_line;
    return result ? result : batch_create(&self->input, &self->rows);
}

status cursor_advance(cursor *self)
{
    reader *input = &self->input;
    chunk *part = &self->part;
    status result = STATUS_OK;
    for (self->rows.rows = 0; !result && self->rows.rows == 0;) {
        if (part->done == part->size) {
            self->first_line += part->lines;
            if ((result = input->take(input, part)) || part->size == 0)
                break;
        }
        result = input->decode(input, part, &self->rows);
        if (result == STATUS_DATA)
            reader_fail_at(input, self->first_line + part->lines, failure_message());
    }
    return result;
}

void cursor_close(cursor *self)
{
    batch_free(&self->rows);
    chunk_free(&self->part);
    reader_close(&self->input);
}
