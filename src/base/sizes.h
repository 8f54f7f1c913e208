/* Checked size arithmetic, and the documented limits. */
#ifndef FFNN_BASE_SIZES_H
#define FFNN_BASE_SIZES_H

#include <stdbool.h>
#include <stddef.h>

#define FFNN_MAX_FILE_NODES 100000
#define FFNN_MAX_WIDTH ((size_t)1 << 24) /* also table rows: a float counts exactly this far */

#define FFNN_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline bool ffnn_multiply_fits(size_t a, size_t b, size_t *product)
{
    return !__builtin_mul_overflow(a, b, product);
}

static inline size_t ffnn_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t ffnn_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t ffnn_divide_up(size_t n, size_t divisor)
{
    return n / divisor + (n % divisor != 0);
}

static inline size_t ffnn_round_up(size_t n, size_t multiple)
{
    return ffnn_divide_up(n, multiple) * multiple;
}

/* The length of the fewest nearly equal parts that are none of them over `longest`. */
static inline size_t ffnn_even_part(size_t length, size_t longest)
{
    return length <= longest ? length : ffnn_divide_up(length, ffnn_divide_up(length, longest));
}

#endif
