/* Kernels that move columns about: picking and look-ups. */
#include "kernels/instances.h"
#include "kernels/shuffles.h"

void KERNEL(pick)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    pick_columns(tile, parameters->columns, sizeof(float));
}

INLINE void copy(size_t column, size_t left, const float *from, float *to)
{
    vec_store_up_to(to + column, vec_load_up_to(from + column, left), left);
}

INLINE void copy_or_nan(size_t column, size_t left, const float *from, float *to)
{
    vec_store_up_to(to + column, from ? vec_load_up_to(from + column, left) : vec_splat(NAN), left);
}

void KERNEL(pick_runs)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const ffnn_column_run *runs = parameters->table, *end = runs + parameters->table_rows;
    const uint32_t *columns = parameters->columns;
    for (size_t row = 0; row < t.rows; row++) {
        const float *in = t.in[0].data + row * t.in[0].stride;
        float *out = t.out + row * t.out_stride;
        size_t done = 0;
        for (const ffnn_column_run *run = runs; run < end; run++) {
            const ffnn_column_run r = *run;
            if (r.window) {
                const uvec from = (uvec)vec_load_first((const float *)(columns + done), r.width);
                const vec window = vec_load_first(in + r.start, r.window);
                vec_store_first(out + done, permute(window, from - r.start), r.width);
            } else {
                EACH_VECTOR(r.width, copy, in + r.start, out + done);
            }
            done += r.width;
        }
    }
}

static void transpose_square(const float *in, size_t in_stride, float *out, size_t out_stride,
                             size_t rows, size_t columns)
{
    vec square[VEC_LANES];
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        square[i] = i < rows ? vec_load_first(in + i * in_stride, columns) : vec_zero();
    transpose(square);
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        if (i < columns)
            vec_store_first(out + i * out_stride, square[i], rows);
}

/* A row is some matrices, side by side. */
void KERNEL(transpose)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const size_t rows = parameters->terms, columns = parameters->spacing;
    for (size_t row = 0; row < t.rows; row++) {
        for (size_t first = 0; first < t.width; first += rows * columns) {
            const float *in = t.in[0].data + row * t.in[0].stride + first;
            float *out = t.out + row * t.out_stride + first;
            for (size_t i = 0; i < rows; i += VEC_LANES)
                for (size_t j = 0; j < columns; j += VEC_LANES)
                    transpose_square(in + i * columns + j, columns, out + j * rows + i, rows,
                                     ffnn_min(rows - i, VEC_LANES),
                                     ffnn_min(columns - j, VEC_LANES));
        }
    }
}

/* A large table's rows are far away, so all of a tile's are asked for before any is copied. */
static void prefetch_entries(const ffnn_tile *t, const float *table, size_t count, size_t size)
{
    for (size_t row = 0; row < t->rows; row++) {
        for (size_t j = 0; j < t->in[0].width; j++) {
            const ptrdiff_t entry = table_row(t->in[0].data[row * t->in[0].stride + j], count);
            const float *first = table + (entry < 0 ? 0 : (size_t)entry) * size;
            __builtin_prefetch(first, 0, 1);
            __builtin_prefetch(first + size - 1, 0, 1);
        }
    }
}

INLINE void embed_one(float index, const float *table, size_t count, size_t size, float *out)
{
    const ptrdiff_t entry = table_row(index, count);
    EACH_VECTOR(size, copy_or_nan, entry < 0 ? NULL : table + (size_t)entry * size, out);
}

INLINE void embed_rows(const ffnn_tile *t, size_t indices, const float *table, size_t count,
                       size_t size)
{
    for (size_t row = 0; row < t->rows; row++)
        for (size_t j = 0; j < indices; j++)
            embed_one(t->in[0].data[row * t->in[0].stride + j], table, count, size,
                      t->out + row * t->out_stride + j * size);
}

static __attribute__((noinline)) void embed_all(const ffnn_tile *tile, const float *table,
                                                size_t count)
{
    const ffnn_tile t = *tile;
    const size_t size = t.width / t.in[0].width;
    enum { NEAR_FLOATS = 128 * 1024 };
    if (count * size > NEAR_FLOATS && t.rows > 1)
        prefetch_entries(&t, table, count, size);
    if (t.in[0].width == 1 && size < VEC_LANES) /* the commonest, compiled apart */
        embed_rows(&t, 1, table, count, size);
    else
        embed_rows(&t, t.in[0].width, table, count, size);
}

void KERNEL(embed)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    /* For one index, setting up the loops would be half of the work. */
    if (tile->rows * tile->in[0].width == 1)
        embed_one(*tile->in[0].data, parameters->table, parameters->table_rows, tile->width,
                  tile->out);
    else
        embed_all(tile, parameters->table, parameters->table_rows);
}

INLINE void compare_categories(size_t column, size_t left, const float *categories, vec x,
                               float *out, vec *found)
{
    const mask matches = vec_equal(x, vec_load(categories + column));
    const vec hot = vec_pad(vec_select(matches, vec_splat(1.0f), vec_zero()), left, 0);
    *found += hot;
    vec_store_up_to(out + column, hot, left);
}

void KERNEL(one_hot)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const float *categories = parameters->table;
    for (size_t row = 0; row < t.rows; row++) {
        const float x = t.in[0].data[row * t.in[0].stride];
        float *out = t.out + row * t.out_stride;
        vec found = vec_zero();
        EACH_VECTOR(t.width, compare_categories, categories, vec_splat(x), out, &found);
        if (isnan(x) || (parameters->unmatched_is_nan && !vec_nonzero_bits(found)))
            EACH_VECTOR(t.width, copy_or_nan, NULL, out);
    }
}
