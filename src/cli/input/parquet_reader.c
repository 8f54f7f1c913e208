/* A chunk is a batch from the Parquet library, and its columns are scored where they lie. */
#include <stdlib.h>

#include "input/columns.h"
#include "input/formats.h"
#include "util/parquet.h"

/* Each chunk costs a few calls to the library, so they are longer than CSV's. */
enum { CHUNK_BATCHES = 48, CHUNK_OUTPUT_BYTES = 2 << 20 };

static status take_chunk(reader *self, chunk *part)
{
    arrow_release(&part->all_text);
    arrow_release(&part->kept_text);
    arrow_release(&part->columns);
    const status result =
        check_parquet(parquet->read(parquet_message(), &part->columns), self->source.name);
    part->size = part->columns.release ? (size_t)part->columns.length : 0;
    part->done = part->lines = 0;
    return result;
}

/* `count` of the chunk's columns, from `first` on. */
static status print_columns(const reader *self, const struct ArrowArray *rows, size_t first,
                            size_t count, struct ArrowArray *text)
{
    struct ArrowSchema fields = arrow_view_fields(&self->schema, first, count);
    struct ArrowArray columns = arrow_view_columns(rows, first, count);
    return text->release ? STATUS_OK
                         : check_parquet(parquet->print(parquet_message(), &fields, &columns, text),
                                         "cannot print a column");
}

static status decode_batch(const reader *self, chunk *part, batch *rows)
{
    const size_t kept = self->options->keeps_types ? 0 : self->kept_names.count;
    arrow_release(&part->all_text);
    rows->rows = rows->faults = 0;
    const status result =
        kept ? print_columns(self, &part->columns, self->inputs, kept, &part->kept_text)
             : STATUS_OK;
    if (result)
        return result;
    begin_counted_batch(self, part, rows);
    rows->table = arrow_view_rows(&part->columns, part->done, rows->rows);
    for (size_t row = 0; row < rows->rows; row++)
        for (size_t i = 0; i < kept; i++)
            rows->kept[row * kept + i] = arrow_text(&part->kept_text, i, part->done + row);
    part->done += rows->rows;
    return STATUS_OK;
}

static status row_fields(const reader *self, chunk *part, const batch *rows, size_t row,
                         text_list *fields)
{
    if (!self->options->needs_fields)
        return STATUS_OK;
    status result = print_columns(self, &rows->table, self->inputs + self->kept_names.count,
                                  self->header.count, &part->all_text);
    for (size_t i = 0; !result && i < self->header.count; i++)
        result = text_list_add(fields, arrow_text(&part->all_text, i, row));
    return result;
}

static bool is_list(const struct ArrowSchema *field)
{
    return field->format[0] == '+' && strchr("lLwv", field->format[1]);
}

/* If the only column that is not kept holds lists, each of them is a row. */
static status find_list_column(reader *self)
{
    bool *is_kept = mark_kept_columns(self);
    if (!is_kept)
        return FAIL_MEMORY();
    size_t count = 0;
    size_t last = 0;
    for (size_t i = 0; i < self->header.count; i++)
        if (!is_kept[i] && !is_unnamed(self->header.items[i])) {
            count++;
            last = i;
        }
    free(is_kept);
    if (count == 1 && is_list(self->file_schema.children[last])) {
        self->inputs = 1;
        for (size_t i = 0; i < self->width; i++)
            self->positions[i] = last;
    }
    return STATUS_OK;
}

static status select_columns(reader *self)
{
    const size_t kept = self->kept_names.count;
    const size_t count =
        self->inputs + kept + (self->options->needs_fields ? self->header.count : 0);
    size_t *columns = calloc(count, sizeof *columns);
    status result = columns ? arrow_create_schema(&self->schema, count) : FAIL_MEMORY();
    for (size_t i = 0; !result && i < count; i++) {
        columns[i] = i < self->inputs          ? self->positions[i]
                     : i < self->inputs + kept ? self->kept_positions[i - self->inputs]
                                               : i - self->inputs - kept;
        *self->schema.children[i] = arrow_view_schema(self->file_schema.children[columns[i]]);
    }
    const size_t batch_bytes =
        self->batch_rows * sizeof(float) * ffnn_model_output_width(self->model);
    const size_t batches = smaller(larger(CHUNK_OUTPUT_BYTES / batch_bytes, 1), CHUNK_BATCHES);
    if (!result)
        result = check_parquet(parquet->select(parquet_message(), columns, count,
                                               batches * self->batch_rows, self->options->threads),
                               self->source.name);
    free(columns);
    return result;
}

status parquet_open(reader *self)
{
    source *input = &self->source;
    self->format = INPUT_PARQUET;
    self->take = take_chunk;
    self->decode = decode_batch;
    self->row_fields = row_fields;
    self->has_header = true;

    /* The schema is at the file's end. */
    status result = require_parquet(input->name);
    if (!result && (!input->is_file || input->start > 0))
        result = source_spool(input);
    if (!result)
        result = check_parquet(
            parquet->open(parquet_message(), input->descriptor, &self->file_schema, &self->rows),
            input->name);
    for (int64_t i = 0; !result && i < self->file_schema.n_children; i++) {
        const char *name = self->file_schema.children[i]->name;
        result = names_add(&self->header, span_of(name ? name : ""));
    }
    if (result || (result = bind_kept_columns(self)) || (result = find_list_column(self)))
        return result;
    if (self->inputs == 0) {
        self->inputs = self->width;
        result = bind_input_columns(self);
    }
    return result ? result : select_columns(self);
}
