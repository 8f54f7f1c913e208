/* Making an output's rule give the class that the file decides on. Rounding can tie the sigmoids of
 * two different logits, or two different doubles; such a score moves to the next float. */
#include <float.h>

#include "kernels/instances.h"

static void make_largest(float *scores, size_t width, size_t winner)
{
    float rivals = -INFINITY;
    for (size_t j = 0; j < width; j++)
        rivals = j != winner && scores[j] > rivals ? scores[j] : rivals;
    /* Lowering the others keeps a probability at most 1, but could not keep one at least 0. */
    if (fabsf(scores[winner]) < FLT_MIN || scores[winner] == -INFINITY)
        scores[winner] = scores[winner] == -INFINITY ? -FLT_MAX : FLT_MIN;
    const float top = scores[winner], below = nextafterf(top, -INFINITY);
    for (size_t j = 0; rivals >= top && j < width; j++)
        scores[j] = j != winner && scores[j] >= top ? below : scores[j];
}

void KERNEL(follow_largest)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    (void)parameters;
    const ffnn_tile t = *tile;
    for (size_t row = 0; row < t.rows; row++) {
        const float *in = t.in[0].data + row * t.in[0].stride;
        const float decision = t.in[1].data[row * t.in[1].stride];
        float *out = t.out + row * t.out_stride;
        const size_t winner = isnan(decision) ? 0 : (size_t)(int32_t)decision;
        const float top = in[winner];
        bool is_beaten = false;
        for (size_t j = 0; j < t.width; j++) {
            is_beaten |= (in[j] > top) | ((in[j] == top) & (j < winner));
            out[j] = isnan(decision) ? decision : in[j];
        }
        if (is_beaten)
            make_largest(out, t.width, winner);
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
