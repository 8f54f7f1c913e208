#include "support/arrow.h"

#include <stdlib.h>
#include <string.h>

static void **owned;
static size_t owned_count;

void *arrow_copy(const void *data, size_t bytes)
{
    void **more = realloc((void *)owned, (owned_count + 1) * sizeof *owned);
    assert_non_null(more);
    owned = more;
    void *copy = owned[owned_count++] = allocate(bytes ? bytes : 1, 1);
    return data ? memcpy(copy, data, bytes) : copy;
}

void arrow_free_all(void)
{
    while (owned_count)
        free(owned[--owned_count]);
    free((void *)owned);
    owned = NULL;
}

static void release_schema(struct ArrowSchema *schema)
{
    fail_msg("the library released the schema of '%s'", schema->format);
}

static void release_array(struct ArrowArray *array)
{
    fail_msg("the library released an array of %d", (int)array->length);
}

static arrow_column *new_column(const char *format, size_t length, size_t buffers, size_t count,
                                arrow_column *const *children)
{
    arrow_column *made = arrow_copy(NULL, sizeof *made);
    made->schema = (struct ArrowSchema){.format = format,
                                        .n_children = (int64_t)count,
                                        .children = arrow_copy(NULL, count * sizeof(void *)),
                                        .release = release_schema};
    made->array = (struct ArrowArray){.length = (int64_t)length,
                                      .n_buffers = (int64_t)buffers,
                                      .buffers = arrow_copy(NULL, buffers * sizeof(void *)),
                                      .n_children = (int64_t)count,
                                      .children = arrow_copy(NULL, count * sizeof(void *)),
                                      .release = release_array};
    for (size_t i = 0; i < count; i++) {
        made->schema.children[i] = &children[i]->schema;
        made->array.children[i] = &children[i]->array;
    }
    return made;
}

arrow_column *arrow_plain(const char *format, size_t length, const void *data, size_t bytes)
{
    arrow_column *made = new_column(format, length, format[0] == 'n' ? 0 : 2, 0, NULL);
    if (made->array.n_buffers)
        made->array.buffers[1] = arrow_copy(data, bytes);
    return made;
}

static void put_offset(void *offsets, size_t size, size_t index, size_t offset)
{
    memcpy((char *)offsets + index * size, &offset, size); /* little-endian */
}

arrow_column *arrow_strings(const char *format, size_t length, const char *const *strings)
{
    const bool has_views = format[0] == 'v';
    const size_t size = has_views ? 16 : format[0] == 'U' ? 8 : 4;
    size_t total = 0;
    for (size_t i = 0; i < length; i++)
        total += strings[i] ? strlen(strings[i]) : 0;
    arrow_column *made = new_column(format, length, has_views ? 4 : 3, 0, NULL);
    char *entries = arrow_copy(NULL, (length + !has_views) * size),
         *bytes = arrow_copy(NULL, total);
    char *pattern = arrow_copy(NULL, length + 1);
    for (size_t i = 0, at = 0; i < length; i++) {
        const char *text = strings[i] ? strings[i] : "";
        const size_t count = strlen(text);
        pattern[i] = strings[i] ? '1' : '0';
        for (size_t k = 0; k < count; k++)
            bytes[at + k] = text[k];
        if (has_views) {
            put_offset(entries, 4, 4 * i, count);
            put_offset(entries, 4, 4 * i + 3, count > 12 ? at : 0);
            memcpy(entries + i * size + 4, bytes + at, count > 12 ? 4 : count);
        } else {
            put_offset(entries, size, i + 1, at + count);
        }
        at += count;
    }
    made->array.buffers[1] = entries;
    made->array.buffers[2] = bytes;
    if (has_views)
        made->array.buffers[3] = arrow_copy(&(int64_t){(int64_t)total}, sizeof(int64_t));
    return strchr(pattern, '0') ? arrow_nulls(made, pattern) : made;
}

arrow_column *arrow_dictionary(arrow_column *indices, arrow_column *values)
{
    indices->schema.dictionary = &values->schema;
    indices->array.dictionary = &values->array;
    return indices;
}

arrow_column *arrow_runs(size_t length, arrow_column *ends, arrow_column *values)
{
    return new_column("+r", length, 0, LIST(arrow_column *, ends, values));
}

arrow_column *arrow_lists(const char *format, size_t length, size_t width, arrow_column *values)
{
    const size_t buffers = format[1] == 'w' ? 1 : format[1] == 'v' ? 3 : 2;
    const size_t size = strchr(format, 'L') ? 8 : 4;
    arrow_column *made = new_column(format, length, buffers, 1, &values);
    for (size_t buffer = 1; buffer < buffers; buffer++) {
        const size_t count = length + (buffers == 2);
        void *numbers = arrow_copy(NULL, count * size);
        for (size_t i = 0; i < count; i++)
            put_offset(numbers, size, i, buffer == 1 ? i * width : width);
        made->array.buffers[buffer] = numbers;
    }
    return made;
}

arrow_column *arrow_table(size_t count, arrow_column *const *columns)
{
    return new_column("+s", count ? (size_t)columns[0]->array.length : 0, 1, count, columns);
}

arrow_column *arrow_nulls(arrow_column *column, const char *pattern)
{
    const size_t length = (size_t)column->array.length, period = strlen(pattern);
    uint8_t *bits = arrow_copy(NULL, (length + 7) / 8);
    for (size_t i = 0; i < length; i++) {
        bits[i / 8] |= (uint8_t)((pattern[i % period] != '0') << i % 8);
        column->array.null_count += pattern[i % period] == '0';
    }
    column->array.buffers[0] = bits;
    return column;
}

arrow_column *arrow_slice(arrow_column *column, size_t offset, size_t length)
{
    column->array.offset += (int64_t)offset;
    column->array.length = (int64_t)length;
    column->array.null_count = -1; /* not counted */
    return column;
}

arrow_column *arrow_named(const char *name, arrow_column *column)
{
    column->schema.name = name;
    return column;
}
