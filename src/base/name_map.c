#include "base/name_map.h"

#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

typedef struct {
    const void *key;
    size_t index;
} entry;

typedef int comparison(const void *left, const void *right);

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const entry *)left)->key, ((const entry *)right)->key);
}

static int compare_addresses(const void *left, const void *right)
{
    const uintptr_t a = (uintptr_t)((const entry *)left)->key;
    const uintptr_t b = (uintptr_t)((const entry *)right)->key;
    return (a > b) - (a < b);
}

static int match_any(const void *left, const void *right)
{
    (void)left;
    (void)right;
    return 0;
}

static ffnn_status put(ffnn_name_map *map, comparison *compare, const void *key, size_t index)
{
    entry *added = malloc(sizeof *added);
    if (!added)
        return ffnn_no_memory("a name");
    *added = (entry){key, index};
    entry **found = tsearch(added, &map->root, compare);
    if (!found || *found != added)
        free(added);
    if (!found)
        return ffnn_no_memory("a name");
    (*found)->index = index;
    return FFNN_OK;
}

static bool get(const ffnn_name_map *map, comparison *compare, const void *key, size_t *index)
{
    const entry wanted = {key, 0};
    entry **found = tfind(&wanted, &map->root, compare);
    if (found && index)
        *index = (*found)->index;
    return found != NULL;
}

ffnn_status ffnn_name_map_put(ffnn_name_map *map, const char *name, size_t index)
{
    return put(map, compare_names, name, index);
}

bool ffnn_name_map_get(const ffnn_name_map *map, const char *name, size_t *index)
{
    return get(map, compare_names, name, index);
}

void ffnn_name_map_clear(ffnn_name_map *map)
{
    while (map->root) {
        entry *top = *(entry **)map->root;
        tdelete(top, &map->root, match_any);
        free(top);
    }
}

ffnn_status ffnn_address_map_put(ffnn_address_map *map, const void *address, size_t index)
{
    return put(&map->entries, compare_addresses, address, index);
}

bool ffnn_address_map_get(const ffnn_address_map *map, const void *address, size_t *index)
{
    return get(&map->entries, compare_addresses, address, index);
}

void ffnn_address_map_clear(ffnn_address_map *map)
{
    ffnn_name_map_clear(&map->entries);
}
