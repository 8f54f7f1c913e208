/* Reading columns of the input, whatever its type: as reals, filled and scaled on the way, or as
 * integers. */
#include "base/integers.h"
#include "kernels/instances.h"

/* Two vectors of doubles that hold one vec's worth of columns. */
typedef struct {
    dvec halves[2];
} wide_vec;

typedef int64_t lvec __attribute__((vector_size(sizeof(vec))));

INLINE wide_vec load_wide(const void *row, ffnn_element type, size_t column, size_t left)
{
    if (type == FFNN_FLOAT32) {
        const vec x = vec_load_up_to((const float *)row + column, left);
        return (wide_vec){{vec_widen(x, 0), vec_widen(x, 1)}};
    }
    const double *from = (const double *)row + column;
    return (wide_vec){{dvec_load_up_to(from, left),
                       left > DVEC_LANES ? dvec_load_up_to(from + DVEC_LANES, left - DVEC_LANES)
                                         : (dvec)vec_zero()}};
}

INLINE dvec load_half(const double *numbers, size_t column)
{
    return dvec_load_up_to(numbers + column, DVEC_LANES);
}

INLINE void read_vector(size_t column, size_t left, const void *row, ffnn_element type,
                        const ffnn_preprocessing *steps, bool to_double, float *out)
{
    wide_vec x = load_wide(row, type, column, left);
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        const size_t j = column + i * DVEC_LANES;
        dvec y = x.halves[i];
        if (steps->scale) {
            y = y * load_half(steps->scale, j) + load_half(steps->shift, j);
            y = y * load_half(steps->rescale, j) + load_half(steps->bias, j);
        }
        if (steps->fill) {
            /* NOLINTNEXTLINE(misc-redundant-expression): the test for NaN */
            const lvec is_given = x.halves[i] == x.halves[i];
            y = (dvec)(((lvec)y & is_given) | ((lvec)load_half(steps->fill, j) & ~is_given));
        }
        x.halves[i] = y;
        if (to_double && left > i * DVEC_LANES)
            dvec_store_up_to((double *)out + j, y, left - i * DVEC_LANES);
    }
    if (!to_double)
        vec_store_up_to(out + column, vec_narrow(x.halves[0], x.halves[1]), left);
}

INLINE double real_at(const ffnn_input *input, ffnn_element type, size_t at, bool is_final_float)
{
    if (type != FFNN_INT64)
        return type == FFNN_FLOAT64 ? ((const double *)input->data)[at]
                                    : (double)((const float *)input->data)[at];
    const int64_t x = ((const int64_t *)input->data)[at];
    return is_final_float ? (double)(float)x : (double)x; /* rounded once either way */
}

/* Scattered columns are gathered for many rows before any is read back as a vector, since a load
 * that closely follows smaller stores to the same place has to wait for them. */
INLINE void read_scattered(size_t column, size_t left, const ffnn_tile *t, const ffnn_input *input,
                           ffnn_element type, const ffnn_preprocessing *steps, bool to_double)
{
    enum { ROWS = 16 };
    double gathered[ROWS][VEC_LANES];
    const ffnn_preprocessing here = {
        .scale = steps->scale ? steps->scale + column : NULL,
        .shift = steps->scale ? steps->shift + column : NULL,
        .rescale = steps->scale ? steps->rescale + column : NULL,
        .bias = steps->scale ? steps->bias + column : NULL,
        .fill = steps->fill ? steps->fill + column : NULL,
    };
    for (size_t first = 0; first < t->rows; first += ROWS) {
        const size_t count = t->rows - first < ROWS ? t->rows - first : ROWS;
        for (size_t r = 0; r < count; r++) {
            for (size_t j = 0; j < left; j++) {
                const size_t source = type != FFNN_INT64 || steps->source
                                          ? steps->source[column + j]
                                          : steps->start + column + j;
                gathered[r][j] = real_at(input, type, (first + r) * input->stride + source,
                                         !to_double && !steps->scale);
            }
        }
        for (size_t r = 0; r < count; r++)
            read_vector(0, left, gathered[r], FFNN_FLOAT64, &here, to_double,
                        t->out + (first + r) * t->out_stride + column * (1 + to_double));
    }
}

/* One column as it is would use one lane of each vector. */
INLINE void read_column(const ffnn_tile *t, const ffnn_input *input, ffnn_element type,
                        size_t column, bool to_double)
{
    for (size_t row = 0; row < t->rows; row++) {
        const double x = real_at(input, type, row * input->stride + column, !to_double);
        if (to_double)
            *(double *)(t->out + row * t->out_stride) = x;
        else
            t->out[row * t->out_stride] = (float)x;
    }
}

INLINE void read_reals(const ffnn_tile *tile, const ffnn_input *input, ffnn_element type,
                       const ffnn_preprocessing *preprocessing, bool to_double)
{
    const ffnn_tile t = *tile;
    const ffnn_input in = *input;
    const ffnn_preprocessing steps = *preprocessing;
    if (t.width == 1 && !steps.scale && !steps.fill) {
        read_column(&t, &in, type, steps.start, to_double);
        return;
    }
    if (type == FFNN_INT64 && !steps.source && !steps.scale && !to_double) {
        for (size_t row = 0; row < t.rows; row++) {
            const int64_t *from = (const int64_t *)in.data + row * in.stride + steps.start;
            for (size_t j = 0; j < t.width; j++)
                t.out[row * t.out_stride + j] = (float)from[j];
        }
        return;
    }
    if (steps.source || type == FFNN_INT64) {
        EACH_VECTOR(t.width, read_scattered, &t, &in, type, &steps, to_double);
        return;
    }
    const size_t size = ffnn_element_size(type);
    for (size_t row = 0; row < t.rows; row++) {
        const char *from = (const char *)in.data + (row * in.stride + steps.start) * size;
        EACH_VECTOR(t.width, read_vector, from, type, &steps, to_double,
                    t.out + row * t.out_stride);
    }
}

/* NaN unless the input gives a whole number of the declared type. */
INLINE ffnn_integer integer_at(const ffnn_input *input, ffnn_element given, size_t at,
                               ffnn_element type, ffnn_range range)
{
    if (given == FFNN_INT64) {
        const int64_t x = ((const int64_t *)input->data)[at];
        const bool fits =
            type == FFNN_INT64 || ((double)x >= range.least && (double)x <= range.most);
        return (ffnn_integer){x, !fits};
    }
    const double x = real_at(input, given, at, false);
    if (given == FFNN_FLOAT64 && input->integers && fabs(x) >= 0x1p53 && isfinite(x)) {
        /* The double says on which side of 2^63 the bits are meant. */
        const int64_t bits = input->integers[at];
        const bool fits = ffnn_integer_to_double(type, (ffnn_integer){bits, 0}) == x &&
                          x >= range.least && x <= range.most;
        return (ffnn_integer){bits, !fits};
    }
    const ffnn_integer whole = ffnn_integer_from_real(x, range);
    return (ffnn_integer){whole.bits, ffnn_integer_to_double(type, whole) != x};
}

INLINE void read_integers(const ffnn_tile *tile, const ffnn_input *input, ffnn_element given,
                          const ffnn_preprocessing *preprocessing)
{
    const ffnn_tile t = *tile;
    const ffnn_input in = *input;
    const ffnn_preprocessing steps = *preprocessing;
    const ffnn_range range = ffnn_type_range(steps.type);
    for (size_t j = 0; j < t.width; j++) {
        const size_t source = steps.source ? steps.source[j] : steps.start + j;
        for (size_t row = 0; row < t.rows; row++) {
            const ffnn_integer x =
                integer_at(&in, given, row * in.stride + source, steps.type, range);
            float *out = t.out + row * t.out_stride;
            if (steps.holding == FFNN_AS_INTEGER)
                ((ffnn_integer *)out)[j] = x;
            else
                out[j] = ffnn_integer_saturated(steps.type, x);
        }
    }
}

/* Indices and codes: false unless all are whole numbers from 0 to 2^24, which floats hold. */
INLINE bool read_indices(const ffnn_tile *t, const ffnn_input *input, ffnn_element given,
                         const ffnn_preprocessing *steps)
{
    bool all_are = true;
    for (size_t j = 0; j < t->width; j++) {
        const size_t source = steps->source ? steps->source[j] : steps->start + j;
        for (size_t row = 0; row < t->rows; row++) {
            const double x = real_at(input, given, row * input->stride + source, false);
            const int32_t whole = x >= 0 && x <= FFNN_FLOAT_INTEGERS ? (int32_t)x : -2;
            all_are &= whole >= 0 && whole == x;
            t->out[row * t->out_stride + j] = fabsf((float)x); /* sooner than `whole`; no -0 */
        }
    }
    return all_are;
}

INLINE void read_index_vector(size_t column, size_t left, const float *from, float *out,
                              vec *misfits)
{
    const vec x = vec_load_up_to(from + column, left);
    const mask fits = vec_less_equal(vec_abs(x), vec_splat(FFNN_FLOAT_INTEGERS));
    const vec bounded = vec_select(fits, vec_abs(x), vec_zero()); /* no NaN may be converted */
    const vec whole = __builtin_convertvector(__builtin_convertvector(bounded, ivec), vec);
    *misfits = vec_select(vec_equal(x, whole), *misfits, vec_splat(1.0f));
    vec_store_up_to(out + column, whole, left);
}

/* The same for floats that lie side by side. */
static bool read_index_rows(const ffnn_tile *tile, const ffnn_input *input, size_t start)
{
    const ffnn_tile t = *tile;
    const float *from = (const float *)input->data + start;
    vec misfits = vec_zero();
    for (size_t row = 0, stride = input->stride; row < t.rows; row++)
        EACH_VECTOR(t.width, read_index_vector, from + row * stride, t.out + row * t.out_stride,
                    &misfits);
    return !vec_nonzero_bits(misfits);
}

static __attribute__((noinline)) bool
read_if_indices(const ffnn_tile *tile, const ffnn_input *input, const ffnn_preprocessing *steps)
{
    /* A lone row's indices are read back at once, which a partial store would hold up. */
    if (input->type == FFNN_FLOAT32 && !steps->source && tile->rows > 1 && tile->width > 1)
        return read_index_rows(tile, input, steps->start);
    if (input->type == FFNN_FLOAT32)
        return read_indices(tile, input, FFNN_FLOAT32, steps);
    return input->type == FFNN_FLOAT64 ? read_indices(tile, input, FFNN_FLOAT64, steps)
                                       : read_indices(tile, input, FFNN_INT64, steps);
}

/* Apart from the rest, so that a plain scaler pays nothing for their registers. */
static __attribute__((noinline)) void read_others(const ffnn_tile *tile, const ffnn_input *input,
                                                  const ffnn_preprocessing *steps)
{
    const bool wants_integers = ffnn_is_integer(steps->type);
    const bool to_double = steps->holding == FFNN_AS_DOUBLE;
    if (input->type == FFNN_INT64 && wants_integers)
        read_integers(tile, input, FFNN_INT64, steps);
    else if (input->type == FFNN_INT64)
        read_reals(tile, input, FFNN_INT64, steps, to_double);
    else if (input->type == FFNN_FLOAT64 && wants_integers)
        read_integers(tile, input, FFNN_FLOAT64, steps);
    else if (input->type == FFNN_FLOAT64)
        read_reals(tile, input, FFNN_FLOAT64, steps, true);
    else if (wants_integers)
        read_integers(tile, input, FFNN_FLOAT32, steps);
    else
        read_reals(tile, input, FFNN_FLOAT32, steps, true);
}

void KERNEL(preprocess)(const ffnn_tile *tile, const ffnn_input *input,
                        const ffnn_preprocessing *steps)
{
    if ((steps->type == FFNN_INT64 || steps->type == FFNN_INT32) &&
        steps->holding == FFNN_AS_FLOAT && read_if_indices(tile, input, steps))
        return;
    if (steps->type != FFNN_FLOAT32 || input->type == FFNN_INT64)
        read_others(tile, input, steps);
    else if (input->type == FFNN_FLOAT64)
        read_reals(tile, input, FFNN_FLOAT64, steps, false);
    else
        read_reals(tile, input, FFNN_FLOAT32, steps, false);
}
