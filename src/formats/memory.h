/* Memory that lasts for one load or save and is released all at once. Its allowance bounds what a
 * file can ask for and, as all work on a file's behalf is charged to it, the time too. */
#ifndef FFNN_FORMATS_MEMORY_H
#define FFNN_FORMATS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* What any file may use, and what each of its bytes adds to that. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* or a fuzzer spends its time filling memory */
#define FFNN_BASE_ALLOWANCE ((size_t)2 << 20)
#else
#define FFNN_BASE_ALLOWANCE ((size_t)128 << 20)
#endif
#define FFNN_ALLOWANCE_PER_BYTE 8

typedef struct {
    size_t allowance;
    bool is_spent;
    void **blobs;
    size_t blob_count, blob_bytes;
    char *free_space;
    size_t free_bytes;
} ffnn_memory_pool;

/* Raise the allowance for `bytes` of a file. */
void ffnn_memory_grant(ffnn_memory_pool *pool, size_t bytes);
/* Spend the allowance on memory that is held elsewhere. */
ffnn_status ffnn_memory_charge(ffnn_memory_pool *pool, size_t count, size_t size);

/* On failure these set the message and give NULL; ffnn_memory_failure() has the status. */
void *ffnn_memory_new(ffnn_memory_pool *pool, size_t count, size_t size);
void *ffnn_memory_zeroed(ffnn_memory_pool *pool, size_t count, size_t size);
char *ffnn_memory_print(ffnn_memory_pool *pool, const char *format, ...) FFNN_PRINTF(2);
/* `array` from the pool, or a copy, with room for one more than its `count` elements. */
void *ffnn_memory_grow(ffnn_memory_pool *pool, void *array, size_t count, size_t size);

static inline ffnn_status ffnn_memory_failure(const ffnn_memory_pool *pool)
{
    return pool->is_spent ? FFNN_ERR_LIMIT : FFNN_ERR_MEMORY;
}

/* A blob with the contents of one whole allocation, or NULL. A large one is not copied. */
void *ffnn_memory_share(const void *allocation, size_t bytes);

void ffnn_memory_clear(ffnn_memory_pool *pool);

#endif
