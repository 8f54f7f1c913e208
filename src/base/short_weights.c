#include "base/short_weights.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/blob.h"

typedef struct {
    const float *plain;
    size_t inputs, outputs;
    ffnn_packing packing;
    size_t per_word, words;
    int32_t *strips;
    float *input_scales, *column_steps, *column_norms, *column_offsets;
    int32_t *column_sums;
} matrix;

static double reciprocal(double x)
{
    return x > 0 ? 1 / x : 0;
}

/* Each row's root mean square, once its columns are divided by theirs, which are held in
 * `column_norms` meanwhile. A few iterations separate the two, so that one large column decides
 * nothing. */
static void choose_input_scales(const matrix *m)
{
    enum { ITERATIONS = 3 };
    const double least_column = 1e-8; /* of a mean square: a smaller one counts as zero */
    float *factors = m->column_norms, *squares = m->column_steps;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        for (size_t j = 0; j < m->outputs; j++) {
            factors[j] =
                iteration ? (float)(1 / sqrt(squares[j] / (double)m->inputs + least_column)) : 1;
            squares[j] = 0;
        }
        for (size_t k = 0; k < m->inputs; k++) {
            const float *row = m->plain + k * m->outputs;
            /* One weight counts for no more than its whole row did. A column that has no other
             * would else raise the scale on every iteration, until the rest of the row rounds to 0.
             */
            const double most =
                iteration ? pow(m->input_scales[k], 2) * (double)m->outputs : (double)INFINITY;
            double sum = 0;
            for (size_t j = 0; j < m->outputs; j++) {
                const double square = ((double)row[j] * factors[j]) * ((double)row[j] * factors[j]);
                sum += square < most ? square : most;
            }
            const double scale = fmin(sqrt(sum / (double)m->outputs), FLT_MAX);
            m->input_scales[k] = scale >= FLT_MIN ? (float)scale : 0;
            const float factor = (float)reciprocal(m->input_scales[k]);
            for (size_t j = 0; j < m->outputs; j++)
                squares[j] += (row[j] * factor) * (row[j] * factor);
        }
    }
}

static void choose_steps(const matrix *m, size_t column, size_t width)
{
    double largest[FFNN_STRIP_WIDTH] = {0}, squares[FFNN_STRIP_WIDTH] = {0};
    for (size_t k = 0; k < m->inputs; k++) {
        const double factor = reciprocal(m->input_scales[k]);
        for (size_t j = 0; j < width; j++) {
            const double size = fabs(m->plain[k * m->outputs + column + j] * factor);
            largest[j] = size > largest[j] ? size : largest[j];
            squares[j] += size * size;
        }
    }
    for (size_t j = 0; j < width; j++) {
        const double step =
            m->packing == FFNN_IN_WHOLE_QUADS ? 1
            : m->packing == FFNN_IN_QUADS
                ? largest[j] / INT8_MAX
                : fmax(largest[j] / INT16_MAX, sqrt(squares[j]) / FFNN_INT16_COLUMN_NORM);
        m->column_steps[column + j] = step >= FLT_MIN ? (float)step : 0;
        m->column_norms[column + j] =
            (float)(sqrt(squares[j]) * reciprocal(m->column_steps[column + j]));
    }
}

/* Bytes less a zero point span no more than an int8 does, but may lie to one side. */
static bool choose_offsets(const matrix *m)
{
    bool has_offsets = false;
    for (size_t k = 0; k < m->inputs; k++) {
        for (size_t j = 0; j < m->outputs; j++) {
            const float weight = m->plain[k * m->outputs + j], rest = weight - m->column_offsets[j];
            if (rest < INT8_MIN || rest > INT8_MAX) {
                m->column_offsets[j] = weight - (rest < 0 ? INT8_MIN : INT8_MAX);
                has_offsets = true;
            }
        }
    }
    return has_offsets;
}

/* Error diffusion, in steps: a weight within this of a tie rounds the way that cancels its column's
 * errors so far. Those then add up to about zero, so a mean that the inputs share costs nothing. */
#define MOST_CORRECTION 0.05

static void round_strip(const matrix *m, size_t column, size_t width)
{
    double factors[FFNN_STRIP_WIDTH], error_so_far[FFNN_STRIP_WIDTH] = {0};
    for (size_t j = 0; j < width; j++)
        factors[j] = reciprocal(m->column_steps[column + j]);
    const size_t stride = ffnn_strip_stride(m->outputs, column), bits = 32 / m->per_word;
    for (size_t k = 0; k < m->inputs; k++) {
        const double factor = reciprocal(m->input_scales[k]);
        uint32_t *words = (uint32_t *)m->strips + column * m->words + k / m->per_word * stride;
        const size_t shift = k % m->per_word * bits;
        for (size_t j = 0; j < width; j++) {
            const double exact =
                (m->plain[k * m->outputs + column + j] - m->column_offsets[column + j]) * factor *
                factors[j];
            const double correction = error_so_far[j] > MOST_CORRECTION    ? MOST_CORRECTION
                                      : error_so_far[j] < -MOST_CORRECTION ? -MOST_CORRECTION
                                                                           : error_so_far[j];
            const int32_t whole = (int32_t)(exact + correction + copysign(0.5, exact));
            error_so_far[j] += exact - whole;
            words[j] |= ((uint32_t)whole & ((1U << bits) - 1)) << shift;
            m->column_sums[column + j] += whole;
        }
    }
}

const ffnn_short_weights *ffnn_round_weights(const float *plain, size_t inputs, size_t outputs,
                                             ffnn_packing packing)
{
    const size_t per_word = packing == FFNN_IN_PAIRS ? 2 : 4;
    const size_t words = ffnn_divide_up(inputs, per_word), columns = ffnn_padded(outputs);
    _Static_assert(sizeof(ffnn_short_weights) <= FFNN_MAX_LANES * sizeof(float), "it comes first");
    float *blob = ffnn_blob_zeroed(FFNN_MAX_LANES + ffnn_padded(inputs) + (4 + words) * columns,
                                   sizeof *blob);
    if (!blob)
        return NULL;
    float *input_scales = blob + FFNN_MAX_LANES, *by_column = input_scales + ffnn_padded(inputs);
    const matrix m = {.plain = plain,
                      .inputs = inputs,
                      .outputs = outputs,
                      .packing = packing,
                      .per_word = per_word,
                      .words = words,
                      .input_scales = input_scales,
                      .column_steps = by_column,
                      .column_norms = by_column + columns,
                      .column_sums = (int32_t *)(by_column + 2 * columns),
                      .column_offsets = by_column + 3 * columns,
                      .strips = (int32_t *)(by_column + 4 * columns)};
    for (size_t k = 0; k < inputs; k++)
        input_scales[k] = 1;
    if (packing != FFNN_IN_WHOLE_QUADS)
        choose_input_scales(&m);
    const bool has_offsets = packing == FFNN_IN_WHOLE_QUADS && choose_offsets(&m);
    for (size_t column = 0; column < outputs; column += FFNN_STRIP_WIDTH) {
        const size_t width = ffnn_min(FFNN_STRIP_WIDTH, outputs - column);
        choose_steps(&m, column, width);
        round_strip(&m, column, width);
    }
    const ffnn_short_weights header = {m.strips,       input_scales,
                                       m.column_steps, m.column_norms,
                                       m.column_sums,  has_offsets ? m.column_offsets : NULL};
    return memcpy(blob, &header, sizeof header);
}
