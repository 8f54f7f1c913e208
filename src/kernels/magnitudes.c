/* Looking for infinities and NaNs. Only bits are read, so no floating-point trap is sprung.
 * A magnitude of `limit` or more carries into the sign bit when the rest is added to it. */
#include "kernels/instances.h"

typedef uint64_t pairs __attribute__((vector_size(sizeof(vec))));

/* Takes the numbers as 64-bit words. Two floats in a word never carry into each other. */
INLINE bool any_carries(const float *words, size_t count, uint64_t signs, uint64_t rest)
{
    pairs sums = {0}, others = {0};
    size_t i = 0;
    for (; count - i >= (size_t)2 * VEC_LANES; i += (size_t)2 * VEC_LANES) {
        sums |= ((pairs)vec_load(words + i) & ~signs) + rest;
        others |= ((pairs)vec_load(words + i + VEC_LANES) & ~signs) + rest;
    }
    for (; i < count; i += VEC_LANES)
        sums |= ((pairs)vec_load_up_to(words + i, count - i) & ~signs) + rest;
    sums |= others;
    uint64_t all = 0;
    for (size_t lane = 0; lane < VEC_LANES / 2; lane++)
        all |= sums[lane];
    return all & signs;
}

bool KERNEL(floats_reach)(const float *numbers, size_t count, uint32_t limit)
{
    const uint64_t twice = 0x100000001, sign = UINT32_C(1) << 31;
    return any_carries(numbers, count, sign * twice, (sign - limit) * twice);
}

bool KERNEL(doubles_reach)(const double *numbers, size_t count, uint64_t limit)
{
    const uint64_t sign = UINT64_C(1) << 63;
    return any_carries((const float *)numbers, 2 * count, sign, sign - limit);
}
