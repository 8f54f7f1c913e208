/* Arrays that grow one element at a time and need no capacity field. */
#ifndef FFNN_BASE_ARRAY_H
#define FFNN_BASE_ARRAY_H

#include <stdlib.h>

/* `array` with room for one more than its `count` elements, or NULL with `array` untouched.
 * It doubles whenever the count reaches a power of two. */
static inline void *ffnn_array_grow(void *array, size_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    return realloc(array, (count ? 2 * count : 1) * size);
}

/* What such an array has allocated, once it has grown to `count` elements. */
static inline size_t ffnn_array_bytes(size_t count, size_t size)
{
    size_t capacity = count != 0;
    while (capacity < count)
        capacity *= 2;
    return capacity * size;
}

#endif
