#include "formats/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/sizes.h"

enum { ALIGNMENT = 8, CHUNK_BYTES = 32 << 10 };

/* An allocation this large is a blob of its own; smaller ones share a chunk. */
enum { LARGE_BYTES = 4096 };

void ffnn_memory_grant(ffnn_memory_pool *pool, size_t bytes)
{
    const size_t room = (SIZE_MAX - pool->allowance) / FFNN_ALLOWANCE_PER_BYTE;
    pool->allowance += ffnn_min(bytes, room) * FFNN_ALLOWANCE_PER_BYTE;
}

ffnn_status ffnn_memory_charge(ffnn_memory_pool *pool, size_t count, size_t size)
{
    size_t bytes = 0;
    if (ffnn_multiply_fits(count, size, &bytes) && bytes <= pool->allowance) {
        pool->allowance -= bytes;
        return FFNN_OK;
    }
    pool->is_spent = true;
    return ffnn_fail(FFNN_ERR_LIMIT,
                     "the model passes the limit on memory while loading, which is %zu MiB plus "
                     "%d times the size of its files",
                     FFNN_BASE_ALLOWANCE >> 20, FFNN_ALLOWANCE_PER_BYTE);
}

static void *new_blob(ffnn_memory_pool *pool, size_t bytes)
{
    void **blobs = ffnn_array_grow(pool->blobs, pool->blob_count, sizeof *blobs);
    void *blob = blobs ? ffnn_blob_new(bytes, 1) : NULL;
    if (blobs)
        pool->blobs = blobs;
    pool->blob_bytes += bytes;
    if (blob)
        blobs[pool->blob_count++] = blob;
    else
        ffnn_set_error("out of memory for %zu bytes of a model", bytes);
    return blob;
}

void *ffnn_memory_new(ffnn_memory_pool *pool, size_t count, size_t size)
{
    if (ffnn_memory_charge(pool, count, size) != FFNN_OK)
        return NULL;
    const size_t wanted = ffnn_max(count * size, 1);
    if (wanted >= LARGE_BYTES || FFNN_UNDER_ASAN)
        return new_blob(pool, wanted);
    const size_t bytes = ffnn_round_up(wanted, ALIGNMENT);
    if (bytes > pool->free_bytes) {
        char *chunk = new_blob(pool, CHUNK_BYTES);
        if (!chunk)
            return NULL;
        pool->free_space = chunk;
        pool->free_bytes = CHUNK_BYTES;
    }
    pool->free_space += bytes;
    pool->free_bytes -= bytes;
    return pool->free_space - bytes;
}

void *ffnn_memory_zeroed(ffnn_memory_pool *pool, size_t count, size_t size)
{
    void *memory = ffnn_memory_new(pool, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

char *ffnn_memory_print(ffnn_memory_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = ffnn_memory_zeroed(pool, bytes, 1);
    if (text) {
        va_start(arguments, format);
        (void)vsnprintf(text, bytes, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *ffnn_memory_grow(ffnn_memory_pool *pool, void *array, size_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *grown = ffnn_memory_new(pool, count ? 2 * count : 1, size);
    return grown && count ? memcpy(grown, array, count * size) : grown;
}

void *ffnn_memory_share(const void *allocation, size_t bytes)
{
    return bytes >= LARGE_BYTES ? ffnn_blob_retain(allocation)
                                : ffnn_blob_copy(allocation, bytes, 1);
}

void ffnn_memory_clear(ffnn_memory_pool *pool)
{
    /* A large file's tensors would leave holes among their packed copies. */
    enum { LARGE_POOL_BYTES = 4 << 20 };
    for (size_t i = 0; i < pool->blob_count; i++)
        (pool->blob_bytes < LARGE_POOL_BYTES ? ffnn_blob_release
                                             : ffnn_blob_release_pages)(pool->blobs[i]);
    free(pool->blobs);
    *pool = (ffnn_memory_pool){0};
}
