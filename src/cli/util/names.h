/* A list of strings that owns them. Zeroed is empty. */
#ifndef FFNN_CLI_NAMES_H
#define FFNN_CLI_NAMES_H

#include "names/index.h"
#include "util/report.h"

typedef struct {
    const char **items;
    size_t count, capacity;
} names;

status names_add(names *list, span text);
void names_free(names *list);

/* Texts of any bytes in one buffer, each with a NUL after it. Zeroed is empty. */
typedef struct {
    buffer bytes, ends;
    size_t count;
} text_list;

status text_list_add(text_list *list, span text);
/* Empty past the last. */
span text_list_item(const text_list *list, size_t index);
void text_list_clear(text_list *list);
void text_list_free(text_list *list);

/* For finding many of a list's names. Zeroed is empty. */
typedef struct {
    ffnn_name_index exact, folded;
} name_index;

/* The index starts zeroed, and borrows the list's strings. Free it even after a failure. */
status name_index_create(name_index *index, const names *list);
/* How many names equal `name` or, if none does, differ from it only in case and outer spaces.
 * `position` is set to the first. */
size_t name_index_find(const name_index *index, span name, size_t *position);
void name_index_free(name_index *index);

#endif
