#include "base/blob.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sizes.h"

#define CACHE_LINE ((size_t)64)
#define HUGE_PAGE ((size_t)2 << 20)

/* Sits just before the first element. */
typedef struct {
    atomic_size_t references;
    void *block;
    size_t bytes;
    size_t mapped_bytes; /* 0 if the block is from malloc */
} header;

static header *header_of(const void *blob)
{
    return (header *)blob - 1;
}

static char *align_up(char *pointer, size_t alignment)
{
    return pointer + (-(uintptr_t)pointer & (alignment - 1));
}

static void *adopt(char *data, size_t bytes, void *block, size_t mapped_bytes)
{
    header *head = header_of(data);
    atomic_init(&head->references, 1);
    head->block = block;
    head->bytes = bytes;
    head->mapped_bytes = mapped_bytes;
    return data;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* A mapping of its own goes back to the system when released, and can have huge pages, which spare
 * page faults at load and TLB misses in a run. The last one is huge only if it wastes little. */
static void *map_blob(size_t bytes, size_t busy_bytes)
{
    const size_t page = page_size();
    const size_t most_waste = ffnn_min(busy_bytes / 16, HUGE_PAGE / 2);
    const size_t huge_bytes = (busy_bytes + most_waste) / HUGE_PAGE * HUGE_PAGE;
    const size_t kept = page + ffnn_max(huge_bytes, ffnn_round_up(bytes, page));
    const size_t slack = huge_bytes ? HUGE_PAGE : 0;
    char *block =
        mmap(NULL, kept + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    char *data = align_up(block + page, huge_bytes ? HUGE_PAGE : page);
#ifdef MADV_HUGEPAGE
    if (huge_bytes)
        (void)madvise(data, huge_bytes, MADV_HUGEPAGE);
#endif
    return adopt(data, bytes, block, kept + slack);
}

#define MAPPING_THRESHOLD (FFNN_UNDER_ASAN ? SIZE_MAX : HUGE_PAGE / 2)

void *ffnn_blob_new(size_t count, size_t size)
{
    size_t bytes = 0;
    if (!ffnn_multiply_fits(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    if (bytes >= MAPPING_THRESHOLD)
        return map_blob(bytes, bytes);
    void *block = NULL;
    if (posix_memalign(&block, CACHE_LINE, CACHE_LINE + bytes) != 0)
        return NULL;
    return adopt((char *)block + CACHE_LINE, bytes, block, 0);
}

void *ffnn_blob_zeroed(size_t count, size_t size)
{
    void *blob = ffnn_blob_new(count, size);
    if (blob && !header_of(blob)->mapped_bytes)
        memset(blob, 0, count * size);
    return blob;
}

void *ffnn_blob_sparse(size_t bytes, size_t busy_bytes)
{
    /* Zeroing would touch every page, so a mapping pays from a smaller size. */
    const bool pays = bytes - busy_bytes >= MAPPING_THRESHOLD / 8 && bytes <= SIZE_MAX / 2;
    return pays ? map_blob(bytes, busy_bytes) : ffnn_blob_zeroed(bytes, 1);
}

void *ffnn_blob_copy(const void *data, size_t count, size_t size)
{
    void *blob = ffnn_blob_new(count, size);
    if (blob && count)
        memcpy(blob, data, count * size);
    return blob;
}

char *ffnn_blob_string(const char *text)
{
    return ffnn_blob_copy(text, strlen(text) + 1, 1);
}

size_t ffnn_blob_bytes(const void *blob)
{
    const header *head = header_of(blob);
    return head->mapped_bytes ? head->mapped_bytes : CACHE_LINE + head->bytes;
}

void *ffnn_blob_retain(const void *blob)
{
    if (blob)
        atomic_fetch_add_explicit(&header_of(blob)->references, 1, memory_order_relaxed);
    return (void *)blob;
}

void ffnn_blob_release(const void *blob)
{
    if (!blob)
        return;
    header *head = header_of(blob);
    if (atomic_fetch_sub_explicit(&head->references, 1, memory_order_acq_rel) != 1)
        return;
    if (head->mapped_bytes)
        munmap(head->block, head->mapped_bytes);
    else
        free(head->block);
}

void ffnn_blob_release_pages(const void *blob)
{
    const header *head = header_of(blob);
    if (!head->mapped_bytes && atomic_load(&head->references) == 1) {
        const size_t page = page_size();
        char *first = align_up((char *)blob, page);
        const size_t skipped = (size_t)(first - (const char *)blob);
        if (head->bytes >= skipped + page)
            (void)madvise(first, (head->bytes - skipped) / page * page, MADV_DONTNEED);
    }
    ffnn_blob_release(blob);
}
