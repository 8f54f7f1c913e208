/* Casts, changes of holding, and the search for a key. */
#include "base/integers.h"
#include "kernels/instances.h"

INLINE double real_at(const float *row, ffnn_holding holding, size_t j)
{
    return holding == FFNN_AS_FLOAT ? row[j] : ((const double *)row)[j];
}

INLINE void store_real(float *row, ffnn_holding holding, size_t j, double x)
{
    if (holding == FFNN_AS_FLOAT)
        row[j] = (float)x;
    else
        ((double *)row)[j] = x;
}

/* From a float or a double. A small integer in a float is converted like any real, but wraps. */
INLINE void convert_real(const float *in, ffnn_holding from, float *out, ffnn_holding to,
                         size_t width, const ffnn_parameters *p)
{
    const ffnn_element type = p->type;
    const bool was_integer = ffnn_is_integer(p->operand_type);
    if (to == FFNN_AS_INTEGER) {
        const ffnn_range range = ffnn_type_range(was_integer ? FFNN_INT64 : type);
        for (size_t j = 0; j < width; j++) {
            const ffnn_integer x = ffnn_integer_from_real(real_at(in, from, j), range);
            ((ffnn_integer *)out)[j] = (ffnn_integer){ffnn_wrap(type, (uint64_t)x.bits), x.is_nan};
        }
    } else if (type == FFNN_BOOL) {
        const double if_nan = was_integer ? NAN : 1;
#pragma omp simd
        for (size_t j = 0; j < width; j++) {
            const double x = real_at(in, from, j);
            store_real(out, to, j, isnan(x) ? if_nan : x != 0);
        }
    } else if (ffnn_is_half(type)) {
        for (size_t j = 0; j < width; j++)
            store_real(out, to, j, ffnn_round_real(type, real_at(in, from, j)));
    } else {
#pragma omp simd
        for (size_t j = 0; j < width; j++)
            store_real(out, to, j, real_at(in, from, j));
    }
}

/* For an output, where the nearest float would pass for the integer itself. */
INLINE float exactly_or_nan(ffnn_element type, ffnn_integer x)
{
    const float nearest = ffnn_integer_to_float(type, x);
    const ffnn_integer back = ffnn_integer_from_real(nearest, ffnn_type_range(type));
    return !back.is_nan && back.bits == x.bits ? nearest : NAN;
}

INLINE void convert_integer(const ffnn_integer *in, float *out, ffnn_holding to, size_t width,
                            const ffnn_parameters *p)
{
    const ffnn_element from_type = p->operand_type, type = p->type;
    const bool must_be_exact = p->unmatched_is_nan;
    for (size_t j = 0; j < width; j++) {
        const ffnn_integer x = in[j];
        if (to == FFNN_AS_INTEGER)
            ((ffnn_integer *)out)[j] = (ffnn_integer){ffnn_wrap(type, (uint64_t)x.bits), x.is_nan};
        else if (to == FFNN_AS_DOUBLE)
            store_real(out, to, j, ffnn_integer_to_double(from_type, x));
        else if (type == FFNN_FLOAT32 || type == FFNN_FLOAT64)
            out[j] = ffnn_integer_to_float(from_type, x);
        else if (ffnn_is_half(type))
            out[j] = (float)ffnn_round_real(type, ffnn_integer_to_double(from_type, x));
        else if (type == FFNN_BOOL)
            out[j] = x.is_nan ? NAN : (float)(x.bits != 0);
        else
            out[j] = must_be_exact ? exactly_or_nan(type, x) : ffnn_integer_saturated(type, x);
    }
}

INLINE void convert(const ffnn_tile *tile, const ffnn_parameters *parameters, ffnn_holding from,
                    ffnn_holding to)
{
    const ffnn_tile t = as_long_rows(tile, 1, ffnn_floats_in(from) * sizeof(float),
                                     ffnn_floats_in(to) * sizeof(float));
    for (size_t row = 0; row < t.rows; row++) {
        const float *in = t.in[0].data + row * t.in[0].stride;
        float *out = t.out + row * t.out_stride;
        if (from == FFNN_AS_INTEGER)
            convert_integer((const ffnn_integer *)in, out, to, t.width, parameters);
        else
            convert_real(in, from, out, to, t.width, parameters);
    }
}

#define DEFINE_CONVERT(from, to)                                                                   \
    static void from##_to_##to(const ffnn_tile *tile, const ffnn_parameters *parameters)           \
    {                                                                                              \
        convert(tile, parameters, FFNN_AS_##from, FFNN_AS_##to);                                   \
    }
#define DEFINE_CONVERTS(from)                                                                      \
    DEFINE_CONVERT(from, FLOAT) DEFINE_CONVERT(from, DOUBLE) DEFINE_CONVERT(from, INTEGER)
DEFINE_CONVERTS(FLOAT)
DEFINE_CONVERTS(DOUBLE)
DEFINE_CONVERTS(INTEGER)

ffnn_kernel *const KERNEL(convert)[FFNN_HOLDING_COUNT][FFNN_HOLDING_COUNT] = {
    {FLOAT_to_FLOAT, FLOAT_to_DOUBLE, FLOAT_to_INTEGER},
    {DOUBLE_to_FLOAT, DOUBLE_to_DOUBLE, DOUBLE_to_INTEGER},
    {INTEGER_to_FLOAT, INTEGER_to_DOUBLE, INTEGER_to_INTEGER}};

/* ---- Keys ---- */

INLINE float hashed_result(const ffnn_key_table *table, uint64_t key)
{
    return table->slots[ffnn_key_slot(table, key)].result;
}

INLINE float result_of_integer(const ffnn_key_table *table, int64_t x)
{
    if (!table->results)
        return hashed_result(table, (uint64_t)x);
    const uint64_t distance = (uint64_t)x - (uint64_t)table->first;
    return table->results[distance < table->span ? distance : table->span];
}

INLINE float result_of_real(const ffnn_key_table *table, double x)
{
    if (!table->results)
        return hashed_result(table, ffnn_real_key(x));
    const int64_t whole = fabs(x) < 0x1p62 ? (int64_t)x : 0;
    return (double)whole == x ? result_of_integer(table, whole) : table->results[table->span];
}

INLINE void find(const ffnn_tile *tile, const ffnn_key_table *keys, ffnn_holding holding)
{
    const ffnn_tile t =
        as_long_rows(tile, 1, ffnn_floats_in(holding) * sizeof(float), sizeof(float));
    const ffnn_key_table table = *keys;
    for (size_t row = 0; row < t.rows; row++) {
        const float *in = t.in[0].data + row * t.in[0].stride;
        float *out = t.out + row * t.out_stride;
        for (size_t j = 0; j < t.width; j++) {
            if (holding == FFNN_AS_INTEGER) {
                const ffnn_integer x = ((const ffnn_integer *)in)[j];
                out[j] = x.is_nan ? NAN : result_of_integer(&table, x.bits);
            } else {
                const double x = real_at(in, holding, j);
                out[j] = isnan(x) ? table.if_nan : result_of_real(&table, x);
            }
        }
    }
}

#define DEFINE_FIND(holding)                                                                       \
    static void find_##holding(const ffnn_tile *tile, const ffnn_parameters *parameters)           \
    {                                                                                              \
        find(tile, parameters->table, FFNN_AS_##holding);                                          \
    }
DEFINE_FIND(FLOAT)
DEFINE_FIND(DOUBLE)
DEFINE_FIND(INTEGER)

ffnn_kernel *const KERNEL(find)[FFNN_HOLDING_COUNT] = {find_FLOAT, find_DOUBLE, find_INTEGER};
