#include "base/name_map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"

typedef struct {
    const void *key;
    uint64_t hash;
    size_t index_plus_one; /* 0 in an empty slot */
} entry;

/* Open addressing, at most half full. libc's tsearch() took four times as long over 100,000
 * categories, and its hsearch() cannot grow. */
struct ffnn_map_table {
    uint64_t seed;
    size_t count, capacity;
    entry slots[];
};

typedef enum { BY_ADDRESS, BY_NAME } key_kind;

static uint64_t hash_of(const ffnn_map_table *table, key_kind kind, const void *key)
{
    if (kind == BY_ADDRESS)
        return ffnn_mix(table->seed ^ (uintptr_t)key);
    uint64_t hash = table->seed, word = 0;
    size_t length = 0;
    for (const unsigned char *byte = key; *byte; byte++) {
        word = word << 8 | *byte;
        if (++length % sizeof word == 0)
            hash = ffnn_mix(hash ^ word);
    }
    return ffnn_mix(hash ^ word) + length;
}

/* The key's slot, or the empty one where it belongs. */
static entry *slot_for(ffnn_map_table *table, key_kind kind, const void *key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        entry *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->index_plus_one || slot->key == key ||
            (kind == BY_NAME && slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

static ffnn_status make_room(ffnn_name_map *map)
{
    ffnn_map_table *old = map->table;
    if (old && 2 * old->count < old->capacity)
        return FFNN_OK;
    const size_t capacity = old ? 2 * old->capacity : 16;
    ffnn_map_table *table = calloc(1, sizeof *table + capacity * sizeof(entry));
    if (!table)
        return ffnn_no_memory("a name");
    table->seed = old ? old->seed : ffnn_hash_seed(table);
    table->count = old ? old->count : 0;
    table->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++)
        if (old->slots[i].index_plus_one)
            *slot_for(table, BY_ADDRESS, old->slots[i].key, old->slots[i].hash) = old->slots[i];
    free(old);
    map->table = table;
    return FFNN_OK;
}

static ffnn_status put(ffnn_name_map *map, key_kind kind, const void *key, size_t index)
{
    FFNN_TRY(make_room(map));
    const uint64_t hash = hash_of(map->table, kind, key);
    entry *slot = slot_for(map->table, kind, key, hash);
    if (!slot->index_plus_one) {
        *slot = (entry){.key = key, .hash = hash};
        map->table->count++;
    }
    slot->index_plus_one = index + 1;
    return FFNN_OK;
}

static bool get(const ffnn_name_map *map, key_kind kind, const void *key, size_t *index)
{
    ffnn_map_table *table = map->table;
    const size_t found =
        table ? slot_for(table, kind, key, hash_of(table, kind, key))->index_plus_one : 0;
    if (found && index)
        *index = found - 1;
    return found != 0;
}

ffnn_status ffnn_name_map_put(ffnn_name_map *map, const char *name, size_t index)
{
    return put(map, BY_NAME, name, index);
}

bool ffnn_name_map_get(const ffnn_name_map *map, const char *name, size_t *index)
{
    return get(map, BY_NAME, name, index);
}

void ffnn_name_map_clear(ffnn_name_map *map)
{
    free(map->table);
    map->table = NULL;
}

size_t ffnn_name_map_bytes(const ffnn_name_map *map)
{
    return map->table ? sizeof *map->table + map->table->capacity * sizeof(entry) : 0;
}

ffnn_status ffnn_address_map_put(ffnn_address_map *map, const void *address, size_t index)
{
    return put(&map->entries, BY_ADDRESS, address, index);
}

bool ffnn_address_map_get(const ffnn_address_map *map, const void *address, size_t *index)
{
    return get(&map->entries, BY_ADDRESS, address, index);
}

void ffnn_address_map_clear(ffnn_address_map *map)
{
    ffnn_name_map_clear(&map->entries);
}
