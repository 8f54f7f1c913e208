#include "util/names.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

struct name_entry {
    span name;
    size_t position;
};

static int compare_lengths(span left, span right)
{
    return (span_length(left) > span_length(right)) - (span_length(left) < span_length(right));
}

/* Names that a forgiving match takes for equal sort side by side. */
static int compare_names(span left, span right, name_match match)
{
    const span left_core = trim_spaces(left);
    const span right_core = trim_spaces(right);
    int order = compare_lengths(left_core, right_core);
    if (!order)
        order = strncasecmp(left_core.begin, right_core.begin, span_length(left_core));
    if (order || match == MATCH_FORGIVING || (order = compare_lengths(left, right)))
        return order;
    return memcmp(left.begin, right.begin, span_length(left));
}

static int compare_entries(const void *left, const void *right)
{
    return compare_names(((const struct name_entry *)left)->name,
                         ((const struct name_entry *)right)->name, MATCH_EXACTLY);
}

status name_index_create(name_index *index, const names *list)
{
    index->entries = calloc(list->count + 1, sizeof *index->entries);
    if (!index->entries)
        return FAIL_MEMORY();
    index->count = list->count;
    for (size_t i = 0; i < list->count; i++)
        index->entries[i] = (struct name_entry){span_of(list->items[i]), i};
    qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
    return STATUS_OK;
}

static size_t count_before(const name_index *index, span name, name_match match, bool or_equal)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = compare_names(index->entries[middle].name, name, match);
        if (order < 0 || (order == 0 && or_equal))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t name_index_find(const name_index *index, span name, name_match match, size_t *position)
{
    for (name_match tried = MATCH_EXACTLY; tried <= match; tried++) {
        const size_t first = count_before(index, name, tried, false);
        const size_t count = count_before(index, name, tried, true) - first;
        if (count > 0) {
            *position = index->entries[first].position;
            return count;
        }
    }
    return 0;
}

void name_index_free(name_index *index)
{
    free(index->entries);
    *index = (name_index){0};
}
