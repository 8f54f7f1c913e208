/* Reference-counted arrays, so that graphs, plans and models share weights without copying.
 * A blob is a plain pointer to its first element, and is immutable once shared. */
#ifndef FFNN_BASE_BLOB_H
#define FFNN_BASE_BLOB_H

#include <stddef.h>

/* AddressSanitizer sees overruns and leaks only in blocks that come from malloc one by one. */
#if defined(__SANITIZE_ADDRESS__)
#define FFNN_UNDER_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FFNN_UNDER_ASAN 1
#endif
#endif
#ifndef FFNN_UNDER_ASAN
#define FFNN_UNDER_ASAN 0
#endif

/* Uninitialised and aligned to a cache line; a large one sits on huge pages.
 * NULL if count * size overflows or memory runs out. None of these sets the error message. */
void *ffnn_blob_new(size_t count, size_t size);
void *ffnn_blob_zeroed(size_t count, size_t size);
/* Zeroed. If much follows the first `busy_bytes`, only the small pages of it that are touched
 * become resident. */
void *ffnn_blob_sparse(size_t bytes, size_t busy_bytes);
void *ffnn_blob_copy(const void *data, size_t count, size_t size);
char *ffnn_blob_string(const char *text);

/* What was asked of the allocator or the system for it. */
size_t ffnn_blob_bytes(const void *blob);

/* Both accept NULL. */
void *ffnn_blob_retain(const void *blob);
void ffnn_blob_release(const void *blob);
/* Also gives the pages back to the system, where malloc would keep them resident for reuse. */
void ffnn_blob_release_pages(const void *blob);

#endif
