/* The kernels for values that are held in more than a float. doubles.c and integers.c each include
 * this once, having defined:
 *
 *   number                  the element
 *   number_unary, number_binary   the functions of base/functions.h
 *   number_mean             a sum divided by a count
 *   number_to_float         for a 0, a 1 or a NaN
 *   number_from_table       an element of the `wide` of an ffnn_weights
 *   NUMBER_NAN
 *
 * Strides count floats. Masks, indices, positions and the results of comparisons are floats. */
#include "kernels/instances.h"

INLINE const number *row_of(const ffnn_operand *in, size_t row)
{
    return (const number *)(in->data + row * in->stride);
}

INLINE number *out_row(const ffnn_tile *t, size_t row)
{
    return (number *)(t->out + row * t->out_stride);
}

INLINE void map(const ffnn_tile *tile, const ffnn_parameters *parameters, ffnn_unary function)
{
    const ffnn_tile t = as_long_rows(tile, 1, sizeof(number), sizeof(number));
    const ffnn_parameters p = *parameters;
    for (size_t row = 0; row < t.rows; row++) {
        const number *x = row_of(&t.in[0], row);
        number *out = out_row(&t, row);
#pragma omp simd
        for (size_t j = 0; j < t.width; j++)
            out[j] = number_unary(function, x[j], &p);
    }
}

INLINE void combine_rows(const ffnn_tile *t, ffnn_element type, ffnn_binary function,
                         size_t left_step, size_t right_step)
{
    for (size_t row = 0; row < t->rows; row++) {
        const number *a = row_of(&t->in[0], row), *b = row_of(&t->in[1], row);
        float *truths = t->out + row * t->out_stride;
        number *out = out_row(t, row);
#pragma omp simd
        for (size_t j = 0; j < t->width; j++) {
            const number y = number_binary(function, type, a[j * left_step], b[j * right_step]);
            if (ffnn_is_comparison(function))
                truths[j] = number_to_float(y);
            else
                out[j] = y;
        }
    }
}

INLINE void combine(const ffnn_tile *tile, ffnn_element type, ffnn_binary function)
{
    const ffnn_tile t = as_long_rows(tile, 2, sizeof(number),
                                     ffnn_is_comparison(function) ? sizeof(float) : sizeof(number));
    if (t.in[0].width != t.width)
        combine_rows(&t, type, function, 0, t.in[1].width != 1);
    else if (t.in[1].width != t.width)
        combine_rows(&t, type, function, 1, 0);
    else
        combine_rows(&t, type, function, 1, 1);
}

INLINE void reduce(const ffnn_tile *t, ffnn_element type, ffnn_reduction function)
{
    const size_t width = t->in[0].width;
    for (size_t row = 0; row < t->rows; row++) {
        const number *x = row_of(&t->in[0], row);
        number total = x[0];
        for (size_t j = 0; j < width; j++) {
            const number term = function == FFNN_REDUCE_SUM_SQUARES
                                    ? number_binary(FFNN_BINARY_MUL, type, x[j], x[j])
                                    : x[j];
            /* A mean's sum may pass its type, where the mean itself cannot. */
            const bool needs_room = function == FFNN_REDUCE_MEAN && type != FFNN_UINT64;
            total = j ? number_binary(ffnn_combiner(function), needs_room ? FFNN_INT64 : type,
                                      total, term)
                      : term;
        }
        if (!ffnn_gives_position(function)) {
            *out_row(t, row) =
                function == FFNN_REDUCE_MEAN ? number_mean(type, total, width) : total;
            continue;
        }
        float position = NAN;
        for (size_t j = width; j-- > 0;)
            if (number_to_float(number_binary(FFNN_BINARY_EQUAL, type, x[j], total)) == 1)
                position = (float)(int32_t)j;
        t->out[row * t->out_stride] = position;
    }
}

#define DEFINE_MAP(constant, name, ...)                                                            \
    static void map_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)               \
    {                                                                                              \
        map(tile, parameters, FFNN_UNARY_##constant);                                              \
    }
#define DEFINE_COMBINE(constant, name, ...)                                                        \
    static void combine_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)           \
    {                                                                                              \
        combine(tile, parameters->operand_type, FFNN_BINARY_##constant);                           \
    }
#define DEFINE_REDUCE(constant, name, ...)                                                         \
    static void reduce_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)            \
    {                                                                                              \
        reduce(tile, parameters->operand_type, FFNN_REDUCE_##constant);                            \
    }
FFNN_BINARY_TABLE(DEFINE_COMBINE)
FFNN_REDUCTION_TABLE(DEFINE_REDUCE)
static ffnn_kernel *const binary[] = {FFNN_BINARY_TABLE(LIST_COMBINE)};
static ffnn_kernel *const reductions[] = {FFNN_REDUCTION_TABLE(LIST_REDUCE)};

static void choose(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    (void)parameters;
    const ffnn_tile t = *tile;
    for (size_t row = 0; row < t.rows; row++) {
        for (size_t j = 0; j < t.width; j++) {
            const float is_set = t.in[0].data[row * t.in[0].stride + (t.in[0].width == 1 ? 0 : j)];
            const ffnn_operand *from = &t.in[1 + (is_set == 0)];
            out_row(&t, row)[j] =
                isnan(is_set) ? NUMBER_NAN : row_of(from, row)[from->width == 1 ? 0 : j];
        }
    }
}

static void pick(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    pick_columns(tile, parameters->columns, sizeof(number));
}

static void embed(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const size_t size = t.width / t.in[0].width;
    for (size_t row = 0; row < t.rows; row++) {
        for (size_t j = 0; j < t.in[0].width; j++) {
            const ptrdiff_t entry =
                table_row(t.in[0].data[row * t.in[0].stride + j], parameters->table_rows);
            for (size_t i = 0; i < size; i++)
                out_row(&t, row)[j * size + i] =
                    entry < 0 ? NUMBER_NAN
                              : number_from_table(parameters->table, (size_t)entry * size + i);
        }
    }
}

static void product(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const ffnn_element type = parameters->operand_type;
    const size_t terms = parameters->terms, columns = t.in[1].width / terms;
    for (size_t row = 0; row < t.rows; row++) {
        for (size_t j = 0; j < t.width; j++) {
            const number *a = row_of(&t.in[0], row) + j / columns * terms;
            const number *b = row_of(&t.in[1], row) + j % columns;
            number sum = number_binary(FFNN_BINARY_MUL, type, a[0], b[0]);
            for (size_t k = 1; k < terms; k++)
                sum = number_binary(FFNN_BINARY_ADD, type, sum,
                                    number_binary(FFNN_BINARY_MUL, type, a[k], b[k * columns]));
            out_row(&t, row)[j] = sum;
        }
    }
}
