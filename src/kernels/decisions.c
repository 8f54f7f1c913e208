/* Making an output's rule give the class that the file decides on. Rounding can tie the sigmoids of
 * two different logits, or two different doubles; such a score moves to the next float. */
#include <float.h>

#include "kernels/instances.h"

static void make_largest(float *scores, size_t width, float decision)
{
    const size_t winner = isnan(decision) ? 0 : (size_t)(int32_t)decision;
    bool is_beaten = false;
    for (size_t j = 0; j < width; j++) {
        is_beaten |= scores[j] > scores[winner] || (scores[j] == scores[winner] && j < winner);
        scores[j] = isnan(decision) ? decision : scores[j];
    }
    if (!is_beaten)
        return;
    /* Lowering the others keeps a probability at most 1, but could not keep one at least 0. */
    if (fabsf(scores[winner]) < FLT_MIN || scores[winner] == -INFINITY)
        scores[winner] = scores[winner] == -INFINITY ? -FLT_MAX : FLT_MIN;
    const float top = scores[winner], below = nextafterf(top, -INFINITY);
    for (size_t j = 0; j < width; j++)
        scores[j] = j != winner && scores[j] >= top ? below : scores[j];
}

/* The decision is a position, or else the numbers of which the largest decides. */
static float position_in(const float *decision, size_t width)
{
    size_t largest = 0;
    for (size_t j = 0; width > 1 && j < width; j++) {
        if (isnan(decision[j]))
            return NAN;
        largest = decision[j] > decision[largest] ? j : largest;
    }
    return width > 1 ? (float)largest : *decision;
}

/* Unless `alpha` is set, the scores and the decision come from the same numbers, so only a close
 * call can differ. */
void KERNEL(follow_largest)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    if (t.in[0].data != t.out)
        KERNEL(unary)[FFNN_UNARY_IDENTITY](tile, parameters);
    for (size_t first = 0; first < t.rows; first += VEC_LANES) {
        const size_t count = t.rows - first < VEC_LANES ? t.rows - first : VEC_LANES;
        uint64_t rows = parameters->alpha != 0 ? ((uint64_t)1 << count) - 1
                                               : KERNEL(close_calls)(tile, first, count);
        for (; rows; rows &= rows - 1) {
            const size_t row = first + (size_t)__builtin_ctzll(rows);
            make_largest(t.out + row * t.out_stride, t.width,
                         position_in(t.in[1].data + row * t.in[1].stride, t.in[1].width));
        }
    }
}

/* `alpha` is the least score that passes. */
void KERNEL(follow_threshold)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    const float cutoff = parameters->alpha;
    for (size_t row = 0; row < t.rows; row++) {
        for (size_t j = 0; j < t.width; j++) {
            float score = t.in[0].data[row * t.in[0].stride + j];
            const float decision = t.in[1].data[row * t.in[1].stride + j];
            if (((decision == 1) & (score < cutoff)) | ((decision == 0) & (score >= cutoff)))
                score = decision == 1 ? cutoff : nextafterf(cutoff, -INFINITY);
            t.out[row * t.out_stride + j] = score;
        }
    }
}
