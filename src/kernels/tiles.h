/* What the kernels for floats, doubles and integers have in common. */
#ifndef FFNN_KERNELS_TILES_H
#define FFNN_KERNELS_TILES_H

#include "kernels/kernels.h"
#include "kernels/vec.h"

/* Whether the whole tile can be taken as one long row, which wastes no lanes on narrow ones. The
 * sizes are those of an operand's and the result's elements. */
INLINE bool is_one_row(const ffnn_tile *tile, int operands, size_t in_size, size_t out_size)
{
    bool packed = tile->out_stride == tile->width * (out_size / sizeof(float));
    for (int i = 0; i < operands; i++) {
        const ffnn_operand *in = &tile->in[i];
        packed =
            packed &&
            ((in->stride == tile->width * (in_size / sizeof(float)) && in->width == tile->width) ||
             (operands > 1 && in->stride == 0 && in->width == 1));
    }
    return packed;
}

/* The tile as one row where it can be. An operand that is narrower than the result is broadcast. */
INLINE ffnn_tile as_long_rows(const ffnn_tile *tile, int operands, size_t in_size, size_t out_size)
{
    ffnn_tile t = *tile;
    if (!is_one_row(tile, operands, in_size, out_size))
        return t;
    t.width *= t.rows;
    t.rows = 1;
    for (int i = 0; i < operands; i++)
        t.in[i].width = t.in[i].stride ? t.width : 1;
    return t;
}

INLINE void pick_columns(const ffnn_tile *tile, const uint32_t *columns, size_t size)
{
    const ffnn_tile t = *tile;
    for (size_t row = 0; row < t.rows; row++) {
        const char *in = (const char *)(t.in[0].data + row * t.in[0].stride);
        char *out = (char *)(t.out + row * t.out_stride);
        for (size_t j = 0; j < t.width; j++)
            memcpy(out + j * size, in + columns[j] * size, size);
    }
}

/* The row that an index selects, where a negative one counts from the end; or -1. */
INLINE ptrdiff_t table_row(float x, size_t rows)
{
    const int32_t count = (int32_t)rows;
    const int32_t index = x >= (float)-count && x < (float)count ? (int32_t)x : 0;
    return (float)index != x ? -1 : index < 0 ? index + count : index;
}

#define LIST_MAP(constant, name, ...) map_##name,
#define LIST_COMBINE(constant, name, ...) combine_##name,
#define LIST_REDUCE(constant, name, ...) reduce_##name,

#endif
