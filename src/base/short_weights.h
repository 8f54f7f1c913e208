/* Weights rounded to int16 or int8. */
#ifndef FFNN_BASE_SHORT_WEIGHTS_H
#define FFNN_BASE_SHORT_WEIGHTS_H

#include "base/weights.h"

/* With no more inputs than this, 255 x 255 for each fits a uint32, and 255 x 128 an int32. */
#define FFNN_MAX_SHORT_INPUTS ((size_t)65536)

/* The L2 norms of a row of x and a column of W in int16. Rounding adds at most 141 to each, and
 * their product then bounds every partial sum, below 2^31. */
#define FFNN_INT16_ROW_NORM 32500.0f
#define FFNN_INT16_COLUMN_NORM 65000.0

/* W[k][j] is about input_scales[k] * the integer * column_steps[j]. The scales give every row of
 * integers the same size, so x times them is what each input contributes, whatever its unit.
 * One blob holds this and its arrays, which are padded. */
typedef struct {
    /* As FFNN_IN_STRIPS, but a word holds a column's weights for two or four inputs in a row. */
    const int32_t *strips;
    const float *input_scales, *column_steps;
    const float *column_norms;  /* of the integers */
    const int32_t *column_sums; /* likewise */
    /* NULL, or what was taken from each column of whole weights to bring it within an int8. */
    const float *column_offsets;
} ffnn_short_weights;

/* From W as a plain matrix of inputs x outputs. NULL if memory runs out. */
const ffnn_short_weights *ffnn_round_weights(const float *plain, size_t inputs, size_t outputs,
                                             ffnn_packing packing);

#endif
