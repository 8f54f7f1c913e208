#include "util/names.h"

#include <stdlib.h>
#include <string.h>

status names_add(names *list, span text)
{
    if (list->count == list->capacity) {
        const size_t capacity = list->capacity * 2 + 8;
        const char **items = realloc((void *)list->items, capacity * sizeof *items);
        if (!items)
            return FAIL_MEMORY();
        list->items = items;
        list->capacity = capacity;
    }
    char *copy = strndup(text.begin, span_length(text));
    if (!copy)
        return FAIL_MEMORY();
    list->items[list->count++] = copy;
    return STATUS_OK;
}

void names_free(names *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->items[i]);
    free((void *)list->items);
    *list = (names){0};
}

status text_list_add(text_list *list, span text)
{
    buffer_append(&list->bytes, text.begin, span_length(text));
    buffer_append(&list->ends, &list->bytes.length, sizeof(size_t));
    buffer_append_byte(&list->bytes, '\0');
    if (list->bytes.failed || list->ends.failed)
        return FAIL_MEMORY();
    list->count++;
    return STATUS_OK;
}

span text_list_item(const text_list *list, size_t index)
{
    if (index >= list->count)
        return span_of("");
    const size_t *ends = (const size_t *)(const void *)list->ends.data;
    return (span){list->bytes.data + (index ? ends[index - 1] + 1 : 0),
                  list->bytes.data + ends[index]};
}

void text_list_clear(text_list *list)
{
    list->bytes.length = list->ends.length = list->count = 0;
}

void text_list_free(text_list *list)
{
    buffer_free(&list->bytes);
    buffer_free(&list->ends);
}

status name_index_create(name_index *index, const names *list)
{
    const bool has_memory =
        ffnn_name_index_create(&index->exact, list->items, list->count, FFNN_SPELLED_EXACTLY) &&
        ffnn_name_index_create(&index->folded, list->items, list->count, FFNN_SPELLED_FOLDED);
    return has_memory ? STATUS_OK : FAIL_MEMORY();
}

size_t name_index_find(const name_index *index, span name, size_t *position)
{
    const ffnn_indexed_name *first = NULL;
    size_t count = ffnn_name_index_find(&index->exact, name.begin, span_length(name), &first);
    if (count == 0)
        count = ffnn_name_index_find(&index->folded, name.begin, span_length(name), &first);
    if (count > 0)
        *position = first->position;
    return count;
}

void name_index_free(name_index *index)
{
    ffnn_name_index_clear(&index->exact);
    ffnn_name_index_clear(&index->folded);
}
