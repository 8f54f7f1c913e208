#include "util/arrow.h"

#include <stdlib.h>
#include <string.h>

void arrow_release(struct ArrowArray *array)
{
    if (array->release)
        array->release(array);
}

void arrow_release_schema(struct ArrowSchema *schema)
{
    if (schema->release)
        schema->release(schema);
}

/* ---- Views ---- */

static void forget_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static void forget_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

struct ArrowSchema arrow_field(const char *format, const char *name)
{
    return (struct ArrowSchema){
        .format = format, .name = name, .flags = ARROW_FLAG_NULLABLE, .release = forget_schema};
}

struct ArrowSchema arrow_view_schema(const struct ArrowSchema *schema)
{
    struct ArrowSchema view = *schema;
    view.release = forget_schema;
    return view;
}

struct ArrowSchema arrow_view_fields(const struct ArrowSchema *table, size_t first, size_t count)
{
    struct ArrowSchema view = arrow_view_schema(table);
    view.children += first;
    view.n_children = (int64_t)count;
    return view;
}

struct ArrowArray arrow_view_columns(const struct ArrowArray *table, size_t first, size_t count)
{
    struct ArrowArray view = *table;
    view.children += first;
    view.n_children = (int64_t)count;
    view.release = forget_array;
    return view;
}

struct ArrowArray arrow_view_rows(const struct ArrowArray *table, size_t first, size_t count)
{
    struct ArrowArray view = *table;
    view.offset += (int64_t)first;
    view.length = (int64_t)count;
    view.release = forget_array;
    return view;
}

span arrow_text(const struct ArrowArray *table, size_t column, size_t row)
{
    const struct ArrowArray *cells = table->children[column];
    const size_t at = (size_t)(table->offset + cells->offset) + row;
    const uint8_t *validity = cells->buffers[0];
    const int64_t *offsets = cells->buffers[1];
    const char *data = cells->buffers[2];
    if (!data || (validity && !(validity[at / 8] >> at % 8 & 1)))
        return span_of("");
    return (span){data + offsets[at], data + offsets[at + 1]};
}

/* ---- Building ---- */

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        arrow_release_schema(schema->children[i]);
    free((void *)schema->children);
    schema->release = NULL;
}

status arrow_create_schema(struct ArrowSchema *schema, size_t count)
{
    struct ArrowSchema **children = calloc(count + 1, sizeof(void *) + sizeof **children);
    if (!children)
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++)
        children[i] = (struct ArrowSchema *)(void *)(children + count) + i;
    *schema = arrow_field("+s", "");
    schema->n_children = (int64_t)count;
    schema->children = children;
    schema->release = release_schema;
    return STATUS_OK;
}

/* What an array owns. Its children follow their pointers. */
typedef struct {
    arrow_builder values;
    const void *buffers[3];
    struct ArrowArray *children[];
} storage;

static void release_array(struct ArrowArray *array)
{
    storage *owned = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        arrow_release(array->children[i]);
    arrow_builder_free(&owned->values);
    free(owned);
    array->release = NULL;
}

status arrow_create_table(struct ArrowArray *table, size_t count, size_t rows)
{
    storage *owned = calloc(1, sizeof *owned + count * (sizeof(void *) + sizeof *table));
    if (!owned)
        return FAIL_MEMORY();
    for (size_t i = 0; i < count; i++)
        owned->children[i] = (struct ArrowArray *)(void *)(owned->children + count) + i;
    *table = (struct ArrowArray){.length = (int64_t)rows,
                                 .n_buffers = 1,
                                 .n_children = (int64_t)count,
                                 .buffers = owned->buffers,
                                 .children = owned->children,
                                 .release = release_array,
                                 .private_data = owned};
    return STATUS_OK;
}

/* Bits start out set. */
static bool extend_bits(buffer *bits, size_t count)
{
    const size_t bytes = (count + 7) / 8 - bits->length;
    char *room = bytes ? buffer_room(bits, bytes) : NULL;
    if (room) {
        memset(room, 0xff, bytes);
        bits->length += bytes;
    }
    return !bits->failed;
}

static void clear_bit(buffer *bits, size_t index)
{
    if (!bits->failed)
        ((uint8_t *)bits->data)[index / 8] &= (uint8_t) ~(1U << index % 8);
}

void arrow_make_null(arrow_builder *column, size_t index)
{
    clear_bit(&column->validity, index);
    column->nulls++;
}

void arrow_append_validity(arrow_builder *column, bool is_valid)
{
    extend_bits(&column->validity, ++column->length);
    if (!is_valid)
        arrow_make_null(column, column->length - 1);
}

void *arrow_extend(arrow_builder *column, size_t count, size_t size)
{
    char *room = buffer_room(&column->data, count * size);
    if (!room || !extend_bits(&column->validity, column->length + count))
        return NULL;
    column->data.length += count * size;
    column->length += count;
    return room;
}

void arrow_append(arrow_builder *column, const void *value, size_t size)
{
    static const char zeros[16];
    buffer_append(&column->data, value ? value : zeros, size);
    arrow_append_validity(column, value != NULL);
}

void arrow_append_boolean(arrow_builder *column, const bool *value)
{
    extend_bits(&column->data, column->length + 1);
    if (!value || !*value)
        clear_bit(&column->data, column->length);
    arrow_append_validity(column, value != NULL);
}

/* No column of a batch comes near 2 GiB, as no record passes 64 MiB. */
void arrow_append_text(arrow_builder *column, const span *text)
{
    int32_t offset = 0;
    if (column->length == 0)
        buffer_append(&column->offsets, &offset, sizeof offset);
    buffer_append(&column->data, text ? text->begin : "", text ? span_length(*text) : 0);
    offset = (int32_t)column->data.length;
    column->offsets.failed |= column->data.length > INT32_MAX;
    buffer_append(&column->offsets, &offset, sizeof offset);
    arrow_append_validity(column, text != NULL);
}

status arrow_finish_validity(arrow_builder *rows, struct ArrowArray *table)
{
    storage *owned = table->private_data;
    const arrow_builder *values = &owned->values;
    owned->values = *rows;
    *rows = (arrow_builder){0};
    table->null_count = (int64_t)values->nulls;
    owned->buffers[0] = values->nulls ? values->validity.data : NULL;
    return values->validity.failed || values->offsets.failed || values->data.failed ? FAIL_MEMORY()
                                                                                    : STATUS_OK;
}

status arrow_finish(arrow_builder *column, struct ArrowArray *array)
{
    const status result = arrow_create_table(array, 0, column->length);
    if (result)
        return result;
    if (column->offsets.data)
        array->buffers[array->n_buffers++] = column->offsets.data;
    array->buffers[array->n_buffers++] = column->data.data;
    return arrow_finish_validity(column, array);
}

void arrow_builder_free(arrow_builder *column)
{
    buffer_free(&column->validity);
    buffer_free(&column->offsets);
    buffer_free(&column->data);
    *column = (arrow_builder){0};
}
