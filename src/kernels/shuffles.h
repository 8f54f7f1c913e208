/* Moving floats between lanes. */
#ifndef FFNN_KERNELS_SHUFFLES_H
#define FFNN_KERNELS_SHUFFLES_H

#include "kernels/vec.h"

/* Lane i is lane from[i], modulo the count of lanes. */
INLINE vec permute(vec v, uvec from)
{
#if defined(__clang__)
    vec result = v;
    from %= (uint32_t)VEC_LANES;
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        result[i] = v[from[i]];
    return result;
#else
    return __builtin_shuffle(v, from);
#endif
}

INLINE void transpose(vec *square)
{
    UNROLLED
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        const mask is_low = vec_less(lane_numbers(), vec_swap(lane_numbers(), distance));
        const mask is_high = vec_less(vec_swap(lane_numbers(), distance), lane_numbers());
        UNROLLED
        for (int i = 0; i < (int)VEC_LANES; i++) {
            if (i & distance)
                continue;
            const vec low = square[i], high = square[i | distance];
            square[i] = vec_select(is_high, vec_swap(high, distance), low);
            square[i | distance] = vec_select(is_low, vec_swap(low, distance), high);
        }
    }
}

#endif
