/* Maps from strings, or from addresses, to indices. Their hashes are seeded, so a file cannot
 * choose names that make one slow. */
#ifndef FFNN_BASE_NAME_MAP_H
#define FFNN_BASE_NAME_MAP_H

#include <stdbool.h>
#include <stddef.h>

#include "ffnn.h"

typedef struct ffnn_map_table ffnn_map_table;

/* Zeroed is empty. */
typedef struct {
    ffnn_map_table *table;
} ffnn_name_map;

/* Add or replace. `name` is borrowed, and must outlive the map. */
ffnn_status ffnn_name_map_put(ffnn_name_map *map, const char *name, size_t index);
/* `index` may be NULL. */
bool ffnn_name_map_get(const ffnn_name_map *map, const char *name, size_t *index);
void ffnn_name_map_clear(ffnn_name_map *map);
size_t ffnn_name_map_bytes(const ffnn_name_map *map);

/* The same for things that are told apart by where they are. */
typedef struct {
    ffnn_name_map entries;
} ffnn_address_map;

ffnn_status ffnn_address_map_put(ffnn_address_map *map, const void *address, size_t index);
bool ffnn_address_map_get(const ffnn_address_map *map, const void *address, size_t *index);
void ffnn_address_map_clear(ffnn_address_map *map);

#endif
