#include "formats/elements.h"

#include <math.h>
#include <string.h>

#include "base/blob.h"
#include "encodings/float16.h"

static inline double element_at(ffnn_element type, const void *data, size_t index)
{
    switch (type) {
    case FFNN_FLOAT32:
        return ((const float *)data)[index];
    case FFNN_FLOAT64:
        return ((const double *)data)[index];
    case FFNN_FLOAT16:
        return ffnn_from_float16(((const uint16_t *)data)[index]);
    case FFNN_BFLOAT16:
        return ffnn_float_from_bits((uint32_t)((const uint16_t *)data)[index] << 16);
    case FFNN_INT8:
        return ((const int8_t *)data)[index];
    case FFNN_INT16:
        return ((const int16_t *)data)[index];
    case FFNN_INT32:
        return ((const int32_t *)data)[index];
    case FFNN_INT64:
        return (double)((const int64_t *)data)[index];
    case FFNN_UINT8:
        return ((const uint8_t *)data)[index];
    case FFNN_UINT16:
        return ((const uint16_t *)data)[index];
    case FFNN_UINT32:
        return ((const uint32_t *)data)[index];
    case FFNN_UINT64:
        return (double)((const uint64_t *)data)[index];
    case FFNN_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    default:
        return NAN;
    }
}

double ffnn_element_at(ffnn_element type, const void *data, size_t index)
{
    return element_at(type, data, index);
}

int64_t ffnn_integer_at(ffnn_element type, const void *data, size_t index)
{
    return type == FFNN_INT64 || type == FFNN_UINT64 ? ((const int64_t *)data)[index]
                                                     : (int64_t)element_at(type, data, index);
}

static ffnn_status to_floats(ffnn_memory_pool *pool, ffnn_element type, const void *data,
                             size_t count, float **matrix)
{
    /* Even weights that are not copied here cost this much, as they are packed. */
    FFNN_TRY(ffnn_memory_charge(pool, count, sizeof **matrix));
    float *weights = type == FFNN_FLOAT32 ? ffnn_memory_share(data, count * sizeof *weights)
                                          : ffnn_blob_new(count, sizeof *weights);
    if (!weights)
        return ffnn_no_memory("weights");
    for (size_t i = 0; type != FFNN_FLOAT32 && i < count; i++)
        weights[i] = (float)element_at(type, data, i);
    *matrix = weights;
    return FFNN_OK;
}

static ffnn_status to_wide(ffnn_memory_pool *pool, ffnn_element type, const void *data,
                           size_t count, bool as_integers, void **matrix)
{
    const bool is_ready =
        ffnn_element_size(type) == sizeof(double) && ffnn_is_integer(type) == as_integers;
    if (!is_ready)
        FFNN_TRY(ffnn_memory_charge(pool, count, sizeof(double)));
    *matrix = is_ready ? ffnn_memory_share(data, count * sizeof(double))
                       : ffnn_blob_new(count, sizeof(double));
    if (!*matrix)
        return ffnn_no_memory("weights");
    for (size_t i = 0; !is_ready && i < count; i++) {
        if (as_integers)
            ((int64_t *)*matrix)[i] = ffnn_integer_at(type, data, i);
        else
            ((double *)*matrix)[i] = element_at(type, data, i);
    }
    return FFNN_OK;
}

ffnn_status ffnn_elements_to_weights(ffnn_memory_pool *pool, ffnn_element storage, const void *data,
                                     ffnn_element type, size_t rows, size_t columns,
                                     ffnn_weights **weights)
{
    float *floats = NULL;
    void *wide = NULL;
    if (type == FFNN_FLOAT64 || ffnn_is_integer(type))
        FFNN_TRY(to_wide(pool, storage, data, rows * columns, ffnn_is_integer(type), &wide));
    ffnn_status status = to_floats(pool, storage, data, rows * columns, &floats);
    if (status == FFNN_OK)
        status = ffnn_weights_create(type, rows, columns, floats, wide, weights);
    ffnn_blob_release(floats);
    ffnn_blob_release(wide);
    return status;
}
