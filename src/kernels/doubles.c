/* Reals that a float would hold too roughly. */
#include "base/reals.h"
#include "kernels/instances.h"

typedef double number;
#define NUMBER_NAN ((double)NAN)

INLINE number number_unary(ffnn_unary function, number x, const ffnn_parameters *parameters)
{
    return ffnn_real_unary(function, x, parameters->alpha, parameters->beta);
}

INLINE number number_binary(ffnn_binary function, ffnn_element type, number a, number b)
{
    (void)type;
    return ffnn_real_binary(function, a, b);
}

INLINE number number_mean(ffnn_element type, number sum, size_t count)
{
    (void)type;
    return sum / (double)count;
}

INLINE float number_to_float(number x)
{
    return (float)x;
}

INLINE number number_from_table(const void *table, size_t index)
{
    return ((const double *)table)[index];
}

#include "kernels/wide.h"

FFNN_UNARY_TABLE(DEFINE_MAP)
static ffnn_kernel *const unary[] = {FFNN_UNARY_TABLE(LIST_MAP)};

static void normalize_row(ffnn_normalizer function, const double *x, size_t width, double epsilon,
                          double *out)
{
    const bool is_softmax = function == FFNN_SOFTMAX || function == FFNN_LOG_SOFTMAX;
    double centre = is_softmax ? x[0] : 0, total = 0;
    for (size_t j = 0; j < width; j++)
        centre = is_softmax ? ffnn_greater(centre, x[j]) : centre + x[j];
    centre = is_softmax ? centre : function == FFNN_LAYER_NORM ? centre / (double)width : 0;
    for (size_t j = 0; j < width; j++) {
        const double y = x[j] - centre;
        total += is_softmax ? exp(y) : function == FFNN_L1_NORM ? fabs(y) : y * y;
    }
    if (function == FFNN_LAYER_NORM || function == FFNN_RMS_NORM) {
        total = sqrt(total / (double)width + epsilon);
    } else if (!is_softmax) {
        total = ffnn_greater(function == FFNN_L2_NORM ? sqrt(total) : total, epsilon);
        total = total == 0 ? 1 : total;
    }
    for (size_t j = 0; j < width; j++) {
        const double y = x[j] - centre;
        out[j] = function == FFNN_LOG_SOFTMAX ? y - log(total) : (is_softmax ? exp(y) : y) / total;
    }
}

#define DEFINE_NORMALIZER(constant, name, ...)                                                     \
    static void name(const ffnn_tile *t, const ffnn_parameters *parameters)                        \
    {                                                                                              \
        for (size_t row = 0; row < t->rows; row++)                                                 \
            normalize_row(FFNN_##constant, row_of(&t->in[0], row), t->width, parameters->alpha,    \
                          out_row(t, row));                                                        \
    }
#define LIST_NORMALIZER(constant, name, ...) name,
FFNN_NORMALIZER_TABLE(DEFINE_NORMALIZER)
static ffnn_kernel *const normalize[] = {FFNN_NORMALIZER_TABLE(LIST_NORMALIZER)};

const ffnn_operations KERNEL(on_doubles) = {unary,  binary, reductions, normalize,
                                            choose, pick,   embed,      product};

/* ---- A dense layer, where dgemm does not suit: few rows, or bits that must be reproducible ----
 */

enum { MOST_ROWS = 4, MOST_VECS = 4 };

/* `left` is the columns in the last vector. Each sum runs in input order. */
INLINE void multiply_block(const ffnn_tile *t, const double *weights, size_t row, size_t column,
                           size_t rows, size_t vecs, size_t left)
{
    dvec sums[MOST_ROWS][MOST_VECS] = {{{0}}};
    for (size_t k = 0; k < t->in[0].width; k++) {
        UNROLLED
        for (size_t v = 0; v < vecs; v++) {
            const dvec w = dvec_load_up_to(weights + k * t->width + column + v * DVEC_LANES, left);
            UNROLLED
            for (size_t r = 0; r < rows; r++)
                sums[r][v] += w * row_of(&t->in[0], row + r)[k];
        }
    }
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        UNROLLED
        for (size_t v = 0; v < vecs; v++)
            dvec_store_up_to(out_row(t, row + r) + column + v * DVEC_LANES, sums[r][v], left);
    }
}

INLINE void multiply_rows(const ffnn_tile *t, const double *weights, size_t row, size_t rows,
                          size_t vecs)
{
    size_t column = 0;
    for (; t->width - column >= vecs * DVEC_LANES; column += vecs * DVEC_LANES)
        multiply_block(t, weights, row, column, rows, vecs, DVEC_LANES);
    for (; column < t->width; column += DVEC_LANES)
        multiply_block(t, weights, row, column, rows, 1, t->width - column);
}

/* For one output, where a strip would use one lane. */
INLINE void dot_rows(const ffnn_tile *t, const double *weights)
{
    const size_t inputs = t->in[0].width, whole = inputs - inputs % DVEC_LANES;
    for (size_t row = 0; row < t->rows; row++) {
        const double *x = row_of(&t->in[0], row);
        dvec sums = dvec_load_up_to(x + whole, inputs - whole) *
                    dvec_load_up_to(weights + whole, inputs - whole);
        for (size_t k = 0; k < whole; k += DVEC_LANES)
            sums += dvec_load_up_to(x + k, DVEC_LANES) * dvec_load_up_to(weights + k, DVEC_LANES);
        UNROLLED
        for (size_t half = DVEC_LANES / 2; half; half /= 2) {
            UNROLLED
            for (size_t i = 0; i < half; i++)
                sums[i] += sums[half + i];
        }
        *out_row(t, row) = sums[0];
    }
}

void KERNEL(dense_in_double)(const ffnn_tile *tile, const ffnn_dense *layer,
                             const ffnn_dense_context *context)
{
    (void)context;
    const double *weights = layer->packed[FFNN_IN_DOUBLE];
    const ffnn_tile t = *tile;
    if (t.width == 1 && t.in[0].width > DVEC_LANES) {
        dot_rows(&t, weights);
        return;
    }
    size_t row = 0;
    for (; t.rows - row >= MOST_ROWS; row += MOST_ROWS)
        multiply_rows(&t, weights, row, MOST_ROWS, ACCUMULATORS >= 16 ? MOST_VECS : 2);
    for (; row < t.rows; row++)
        multiply_rows(&t, weights, row, 1, MOST_VECS);
}
