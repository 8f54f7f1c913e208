#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "encodings/float16.h"
#include "input/formats.h"
#include "input/npy_header.h"
#include "util/files.h"
#include "util/numbers.h"

/* Each column of a Fortran-order chunk is a read of its own, so those chunks are long. */
enum { FORTRAN_CHUNK_BYTES = 4 << 20, MOST_FORTRAN_GROWTH = 4 };

typedef struct {
    npy_header header;
    uint64_t data_offset; /* in a file */
    size_t chunk_rows;
    uint64_t next_row;
    bool keeps_integers; /* its elements are 64-bit integers, and the model needs them exactly */
    char list_format[32];
} npy_array;

static status check_length(const reader *self, uint64_t length, uint64_t expected)
{
    if (length < expected)
        return FAIL(STATUS_DATA, "%s is cut short: its header promises %" PRIu64 " row%s",
                    self->source.name, self->rows, plural(self->rows));
    if (length > expected)
        return FAIL(STATUS_DATA, "%s goes on after its array; save one array to a file",
                    self->source.name);
    return STATUS_OK;
}

/* A pipe is read here. A file is read in load_chunk(), by all threads at once. */
static status take_chunk(reader *self, chunk *part)
{
    npy_array *array = self->state;
    const uint64_t left = self->rows - array->next_row;
    part->first_row = array->next_row;
    part->size = left < array->chunk_rows ? (size_t)left : array->chunk_rows;
    part->bytes.length = part->done = part->lines = 0;
    array->next_row += part->size;

    const size_t length = part->size * self->width * array->header.size;
    if (self->source.is_file) {
        return buffer_room(&part->bytes, length) ? STATUS_OK : FAIL_MEMORY();
    }
    const status result = source_read(&self->source, larger(length, 1), &part->bytes);
    return result ? result : check_length(self, part->bytes.length, length);
}

/* Where a Fortran-order file keeps a row's column: its axes run the other way. */
static uint64_t fortran_column(const npy_header *header, uint64_t column)
{
    uint64_t place = 0;
    for (size_t axis = header->axes - 1; axis > 0; axis--) {
        place = place * header->shape[axis] + column % header->shape[axis];
        column /= header->shape[axis];
    }
    return place;
}

static status load_chunk(const reader *self, chunk *part)
{
    const npy_array *array = self->state;
    const npy_header *header = &array->header;
    const size_t pieces = header->is_fortran ? self->width : 1;
    const size_t length = part->size * self->width * header->size / pieces;
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < pieces; i++) {
        const uint64_t element = header->is_fortran
                                     ? fortran_column(header, i) * self->rows + part->first_row
                                     : part->first_row * self->width;
        result = read_at(self->source.descriptor, self->source.name, part->bytes.data + i * length,
                         length, array->data_offset + element * header->size);
    }
    return result;
}

/* With `keeps_bits`, the double is only a place for an integer's bits. */
static inline double element_to_double(const char *from, const npy_header *header, size_t size,
                                       bool keeps_bits)
{
    const size_t unused = 64 - 8 * size;
    union {
        uint64_t bits;
        float single;
        double full;
    } element = {0};
    memcpy(&element, from, size);
    if (header->is_big_endian)
        element.bits = __builtin_bswap64(element.bits) >> unused;
    if (header->kind == 'f' || keeps_bits)
        return size == 8   ? element.full
               : size == 4 ? element.single
                           : ffnn_from_float16((uint16_t)element.bits);
    if (header->kind == 'i')
        return (double)((int64_t)(element.bits << unused) >> unused);
    return (double)element.bits;
}

/* Inlined once for each `size`. */
static inline __attribute__((always_inline)) void convert(const reader *self, const chunk *part,
                                                          batch *rows, size_t size, bool keeps_bits)
{
    const npy_header header = ((const npy_array *)self->state)->header;
    const size_t row_step = (header.is_fortran ? 1 : self->width) * size;
    const size_t column_step = (header.is_fortran ? part->size : 1) * size;
    double *to = rows->doubles;
    for (size_t row = part->done; row < part->done + rows->rows; row++)
        for (size_t i = 0; i < self->width; i++)
            *to++ = element_to_double(part->bytes.data + row * row_step + i * column_step, &header,
                                      size, keeps_bits);
}

/* No matrix holds uint64, so each row becomes a list of them. */
static status build_lists(const reader *self, batch *rows)
{
    arrow_builder numbers = {.length = rows->rows * self->width};
    buffer_append(&numbers.data, rows->doubles, numbers.length * sizeof(uint64_t));
    status result = arrow_create_table(&rows->table, 1, rows->rows);
    if (!result && !(result = arrow_create_table(rows->table.children[0], 1, rows->rows)))
        result = arrow_finish(&numbers, rows->table.children[0]->children[0]);
    arrow_builder_free(&numbers);
    rows->rows = result ? 0 : rows->rows;
    return result;
}

static status describe_lists(reader *self, npy_array *array)
{
    (void)snprintf(array->list_format, sizeof array->list_format, "+w:%zu", self->width);
    self->inputs = 1;
    status result = arrow_create_schema(&self->schema, 1);
    if (result || (result = arrow_create_schema(self->schema.children[0], 1)))
        return result;
    self->schema.children[0]->format = array->list_format;
    *self->schema.children[0]->children[0] = arrow_field("L", "");
    return STATUS_OK;
}

static status decode_batch(const reader *self, chunk *part, batch *rows)
{
    const npy_array *array = self->state;
    const npy_header *header = &array->header;
    arrow_release(&rows->table);
    rows->rows = rows->faults = 0;
    if (part->done == 0 && self->source.is_file) {
        const status result = load_chunk(self, part);
        if (result)
            return result;
    }
    begin_counted_batch(self, part, rows);
    rows->matrix = rows->doubles;
    rows->type = array->keeps_integers ? FFNN_MATRIX_INT64 : FFNN_MATRIX_DOUBLE;
    const bool is_native = !header->is_fortran && !header->is_big_endian;
    if (is_native && header->kind == 'f' && header->size == 4) {
        rows->matrix = part->bytes.data + part->done * self->width * sizeof(float);
        rows->type = FFNN_MATRIX_FLOAT;
    } else if (array->keeps_integers) {
        convert(self, part, rows, 8, true);
    } else if (header->size == 8) {
        convert(self, part, rows, 8, false);
    } else if (header->size == 4) {
        convert(self, part, rows, 4, false);
    } else if (header->size == 2) {
        convert(self, part, rows, 2, false);
    } else {
        convert(self, part, rows, 1, false);
    }
    part->done += rows->rows;
    return self->schema.release ? build_lists(self, rows) : STATUS_OK;
}

static status row_fields(const reader *self, chunk *part, const batch *rows, size_t row,
                         text_list *fields)
{
    (void)part;
    status result = STATUS_OK;
    for (size_t at = row * self->width; !result && at < (row + 1) * self->width; at++) {
        char text[DOUBLE_TEXT_SIZE + 1] = "";
        if (rows->type == FFNN_MATRIX_FLOAT)
            print_float(text, ((const float *)rows->matrix)[at]);
        else if (rows->type == FFNN_MATRIX_DOUBLE)
            print_double(text, rows->doubles[at]);
        else
            (void)snprintf(text, sizeof text, self->schema.release ? "%" PRIu64 : "%" PRId64,
                           ((const int64_t *)rows->matrix)[at]);
        result = text_list_add(fields, span_of(text));
    }
    return result;
}

/* The first axis is the rows, but a vector as long as a row is one row. */
static status count_rows(reader *self, npy_header *header)
{
    uint64_t width = 1;
    bool overflows = false;
    for (size_t i = 1; i < header->axes; i++)
        overflows |= __builtin_mul_overflow(width, header->shape[i], &width);
    if (header->axes < 2) {
        header->is_fortran = false;
        width = self->width == 1 ? 1 : header->elements;
    }
    if (width == self->width && !overflows) {
        self->rows = header->elements / self->width;
        return STATUS_OK;
    }
    buffer shape = {0};
    for (size_t i = 0; i < header->axes; i++)
        buffer_printf(&shape, "%s%" PRIu64, i ? ", " : "", header->shape[i]);
    set_failure_message("%s has shape (%s), but the model takes rows of %zu", self->source.name,
                        buffer_text(&shape), self->width);
    buffer_free(&shape);
    return STATUS_DATA;
}

status npy_open(reader *self)
{
    if (self->options->keep.count > 0 || self->options->columns_were_typed)
        return FAIL(STATUS_USAGE, "%s is .npy, which has no column names for --keep or --columns",
                    self->source.name);
    if (self->kind_counts[FFNN_COLUMN_TEXT] > 0)
        return FAIL(STATUS_DATA,
                    "%s is .npy, which has no text for the model's text columns; give "
                    "it CSV or Parquet",
                    self->source.name);
    self->format = INPUT_NPY;
    self->row_fields = row_fields;
    self->take = take_chunk;
    self->decode = decode_batch;
    npy_array *array = self->state = calloc(1, sizeof *array);
    if (!array)
        return FAIL_MEMORY();
    npy_header *header = &array->header;
    status result = npy_read_header(&self->source, header);
    if (result || (result = count_rows(self, header)))
        return result;

    array->keeps_integers =
        header->kind != 'f' && header->size == 8 && self->kind_counts[FFNN_COLUMN_INTEGER] > 0;
    if (array->keeps_integers && header->kind == 'u' && (result = describe_lists(self, array)))
        return result;

    const size_t row_bytes = self->width * header->size;
    array->chunk_rows = rows_per_chunk(self, row_bytes);
    if (header->is_fortran)
        array->chunk_rows *= smaller(larger(FORTRAN_CHUNK_BYTES / row_bytes / array->chunk_rows, 1),
                                     MOST_FORTRAN_GROWTH);

    const size_t header_length = self->source.is_file ? header->length : 0;
    if (header->is_fortran && !self->source.is_file && (result = source_spool(&self->source)))
        return result;
    array->data_offset = self->source.start + header_length;
    if (self->source.is_file)
        result = check_length(self, self->source.size, header_length + self->rows * row_bytes);
    if (!result && ffnn_model_column_name(self->model, 0))
        note("%s has no column names, so columns bind by position", self->source.name);
    return result;
}
