#include "base/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/short_weights.h"

ffnn_status ffnn_weights_create(ffnn_element type, size_t rows, size_t columns, const float *floats,
                                const void *wide, ffnn_weights **weights)
{
    ffnn_weights *made = *weights = calloc(1, sizeof *made);
    if (!made)
        return ffnn_no_memory("weights");
    made->rows = rows;
    made->columns = columns;
    made->type = type;
    made->floats = ffnn_blob_retain(floats);
    made->wide = ffnn_blob_retain(wide);
    made->references = 1;
    for (size_t i = 0; type == FFNN_FLOAT64 && wide && i < rows * columns; i++)
        if (fabs(((const double *)wide)[i]) > made->largest)
            made->largest = fabs(((const double *)wide)[i]);
    return FFNN_OK;
}

ffnn_status ffnn_weights_stack(ffnn_weights *const *parts, size_t count, ffnn_weights **stack)
{
    ffnn_weights *made = *stack = calloc(1, sizeof *made + count * sizeof(ffnn_weights *));
    if (!made) {
        for (size_t i = 0; i < count; i++)
            ffnn_weights_release(parts[i]);
        return ffnn_no_memory("weights");
    }
    made->rows = parts[0]->rows;
    made->columns = parts[0]->columns;
    made->type = parts[0]->type;
    made->references = 1;
    made->part_count = count;
    for (size_t i = 0; i < count; i++) {
        made->parts[i] = parts[i];
        made->largest = parts[i]->largest > made->largest ? parts[i]->largest : made->largest;
    }
    return FFNN_OK;
}

ffnn_weights *ffnn_weights_retain(ffnn_weights *weights)
{
    if (weights)
        weights->references++;
    return weights;
}

/* NOLINTNEXTLINE(misc-no-recursion): a part is never a stack */
void ffnn_weights_release(ffnn_weights *weights)
{
    if (!weights || --weights->references)
        return;
    for (ffnn_packing packing = 0; packing < FFNN_PACKING_COUNT; packing++) {
        ffnn_blob_release(weights->packings[FFNN_INPUTS_BY_OUTPUTS][packing]);
        ffnn_blob_release(weights->packings[FFNN_OUTPUTS_BY_INPUTS][packing]);
    }
    ffnn_blob_release(weights->floats);
    ffnn_blob_release(weights->wide);
    for (size_t i = 0; i < weights->part_count; i++)
        ffnn_weights_release(weights->parts[i]);
    free(weights);
}

/* ---- Packing and unpacking ---- */

ffnn_packing ffnn_float_packing(size_t inputs, size_t outputs, size_t lanes)
{
    /* A long matrix is packed in one way for all, so that it is held once. */
    enum { SUM_OF_LANES = 6, LONG_INPUTS = 4096 };
    lanes = inputs > LONG_INPUTS ? FFNN_MAX_LANES : lanes;
    /* Instructions a row: a strip takes one an input; a dot product, one a vector and a sum. */
    const size_t in_dot_products = outputs * (ffnn_divide_up(inputs, lanes) + SUM_OF_LANES);
    return 2 * outputs <= lanes && in_dot_products < inputs * 3 / 4 ? FFNN_BY_OUTPUT
                                                                    : FFNN_IN_STRIPS;
}

static size_t packed_elements(ffnn_packing packing, size_t inputs, size_t outputs)
{
    return (packing == FFNN_BY_OUTPUT ? ffnn_padded(inputs) : inputs) *
           (packing == FFNN_IN_STRIPS ? ffnn_padded(outputs) : outputs);
}

/* Element (r, c) is at data[r * row_step + c * column_step]. */
typedef struct {
    float *data;
    size_t row_step, column_step;
} view;

static view transposed(view v)
{
    return (view){v.data, v.column_step, v.row_step};
}

/* A plain matrix with so many columns, or else its transpose. */
static view plain_view(const float *plain, size_t columns, bool is_transposed)
{
    const view as_it_is = {(float *)plain, columns, 1};
    return is_transposed ? transposed(as_it_is) : as_it_is;
}

static void copy_block(view to, view from, size_t rows, size_t columns)
{
    if (to.column_step == 1 && from.column_step == 1) {
        for (size_t r = 0; r < rows; r++)
            memcpy(to.data + r * to.row_step, from.data + r * from.row_step,
                   columns * sizeof(float));
        return;
    }
    /* When transposing, this many rows use up each cache line that is read. */
    enum { BAND = 16 };
    for (size_t first = 0; first < rows; first += BAND)
        for (size_t c = 0, end = ffnn_min(first + BAND, rows); c < columns; c++)
            for (size_t r = first; r < end; r++)
                to.data[r * to.row_step + c * to.column_step] =
                    from.data[r * from.row_step + c * from.column_step];
}

typedef enum { PACK, UNPACK } direction;

/* Copy between a packing of floats and W, which `plain` shows as inputs x outputs. */
static void transfer(direction way, const ffnn_weights *weights, ffnn_layout layout,
                     ffnn_packing packing, const float *packed, view plain)
{
    const size_t inputs = ffnn_weights_inputs(weights, layout);
    const size_t outputs = ffnn_weights_outputs(weights, layout);
    for (size_t column = 0; column < outputs; column += FFNN_STRIP_WIDTH) {
        const view strip =
            packing == FFNN_IN_STRIPS
                ? plain_view(packed + column * inputs, ffnn_strip_stride(outputs, column), false)
                : plain_view(packed + column * ffnn_padded(inputs), ffnn_padded(inputs), true);
        const view part = {plain.data + column * plain.column_step, plain.row_step,
                           plain.column_step};
        copy_block(way == PACK ? strip : part, way == PACK ? part : strip, inputs,
                   ffnn_min(FFNN_STRIP_WIDTH, outputs - column));
    }
}

void ffnn_weights_unpack(const ffnn_weights *weights, ffnn_layout layout, float *plain)
{
    const size_t outputs = ffnn_weights_outputs(weights, layout);
    if (weights->floats) {
        copy_block(plain_view(plain, outputs, false),
                   plain_view(weights->floats, weights->columns, layout == FFNN_OUTPUTS_BY_INPUTS),
                   ffnn_weights_inputs(weights, layout), outputs);
        return;
    }
    /* The stored floats are dropped only once a packing of floats exists. */
    for (ffnn_packing packing = FFNN_IN_STRIPS; packing <= FFNN_BY_OUTPUT; packing++) {
        for (ffnn_layout held = FFNN_INPUTS_BY_OUTPUTS; held <= FFNN_OUTPUTS_BY_INPUTS; held++) {
            const float *packed = weights->packings[held][packing];
            if (!packed)
                continue;
            transfer(UNPACK, weights, held, packing, packed,
                     plain_view(plain, outputs, held != layout));
            return;
        }
    }
}

/* A reference to the floats as stored, or NULL. */
static const float *stored_floats(const ffnn_weights *weights)
{
    if (weights->floats)
        return ffnn_blob_retain(weights->floats);
    float *floats = ffnn_blob_new(weights->rows * weights->columns, sizeof *floats);
    if (floats)
        ffnn_weights_unpack(weights, FFNN_INPUTS_BY_OUTPUTS, floats);
    return floats;
}

static const float *pack_floats(const ffnn_weights *weights, ffnn_layout layout,
                                ffnn_packing packing)
{
    const size_t count = packed_elements(packing, ffnn_weights_inputs(weights, layout),
                                         ffnn_weights_outputs(weights, layout));
    const float *stored = stored_floats(weights);
    const float *packed = stored ? ffnn_blob_zeroed(count, sizeof *packed) : NULL;
    if (packed)
        transfer(PACK, weights, layout, packing, packed,
                 plain_view(stored, weights->columns, layout == FFNN_OUTPUTS_BY_INPUTS));
    ffnn_blob_release(stored);
    return packed;
}

static const double *pack_doubles(const ffnn_weights *weights, ffnn_layout layout)
{
    const double *stored = weights->wide;
    if (layout == FFNN_INPUTS_BY_OUTPUTS)
        return ffnn_blob_retain(stored);
    double *packed = ffnn_blob_new(weights->rows * weights->columns, sizeof *packed);
    for (size_t j = 0; packed && j < weights->rows; j++)
        for (size_t k = 0; k < weights->columns; k++)
            packed[k * weights->rows + j] = stored[j * weights->columns + k];
    return packed;
}

static const void *pack_integers(const ffnn_weights *weights, ffnn_layout layout,
                                 ffnn_packing packing)
{
    float *plain = ffnn_blob_new(weights->rows * weights->columns, sizeof *plain);
    if (!plain)
        return NULL;
    ffnn_weights_unpack(weights, layout, plain);
    const void *packed = ffnn_round_weights(plain, ffnn_weights_inputs(weights, layout),
                                            ffnn_weights_outputs(weights, layout), packing);
    ffnn_blob_release_pages(plain);
    return packed;
}

const void *ffnn_weights_packed(ffnn_weights *weights, ffnn_layout layout, ffnn_packing packing)
{
    const void *kept = weights->packings[layout][packing];
    if (kept)
        return kept;
    const void *made = packing < FFNN_IN_DOUBLE    ? pack_floats(weights, layout, packing)
                       : packing == FFNN_IN_DOUBLE ? (const void *)pack_doubles(weights, layout)
                                                   : pack_integers(weights, layout, packing);
    if (atomic_compare_exchange_strong(&weights->packings[layout][packing], &kept, made))
        return made;
    ffnn_blob_release(made); /* another thread was first */
    return kept;
}

/* ---- Uses ---- */

/* `count` if all are finite. Blocks without an early exit let the compiler vectorise. */
static size_t first_not_finite(const float *numbers, size_t count)
{
    enum { BLOCK = 256, EXPONENT = 0x7F800000 };
    size_t i = 0;
    for (; count - i >= BLOCK; i += BLOCK) {
        int found = 0;
        for (size_t j = 0; j < BLOCK; j++) {
            int32_t bits = 0;
            memcpy(&bits, &numbers[i + j], sizeof bits);
            found |= (bits & EXPONENT) == EXPONENT;
        }
        if (found)
            break;
    }
    while (i < count && isfinite(numbers[i]))
        i++;
    return i;
}

static ffnn_status no_memory_for(const ffnn_weights *weights)
{
    return ffnn_fail(FFNN_ERR_MEMORY, "out of memory for %zu x %zu weights", weights->rows,
                     weights->columns);
}

ffnn_status ffnn_weights_use_in_layer(ffnn_weights *weights, ffnn_layout layout)
{
    const size_t count = weights->rows * weights->columns;
    const size_t bad = weights->is_finite ? count : first_not_finite(weights->floats, count);
    if (bad < count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "weight [%zu, %zu] is %s; weights must be finite",
                         bad / weights->columns, bad % weights->columns,
                         isnan(weights->floats[bad]) ? "NaN" : "infinite");
    /* A matrix that is in a layer already may be shared, so nothing is written to it then. */
    if (!weights->is_finite)
        weights->is_finite = true;
    const ffnn_packing packing =
        ffnn_float_packing(ffnn_weights_inputs(weights, layout),
                           ffnn_weights_outputs(weights, layout), FFNN_MAX_LANES);
    if (!ffnn_weights_packed(weights, layout, packing))
        return no_memory_for(weights);
    if (!weights->is_table && weights->floats) {
        ffnn_blob_release(weights->floats);
        weights->floats = NULL;
    }
    return FFNN_OK;
}

ffnn_status ffnn_weights_use_as_table(ffnn_weights *weights)
{
    if (!weights->floats)
        weights->floats = stored_floats(weights);
    weights->is_table = true;
    return weights->floats ? FFNN_OK : no_memory_for(weights);
}
