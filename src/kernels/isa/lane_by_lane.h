/* Partial loads and stores for instruction sets that have no masked ones. They copy bytes, as
 * they also move doubles. */

INLINE vec vec_load_first(const float *from, size_t n)
{
    vec v = {0};
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        if (i < n) {
            float lane = 0;
            memcpy(&lane, from + i, sizeof lane);
            v[i] = lane;
        }
    return v;
}

INLINE void vec_store_first(float *to, vec v, size_t n)
{
    UNROLLED
    for (size_t i = 0; i < VEC_LANES; i++)
        if (i < n)
            memcpy(to + i, &(float){v[i]}, sizeof *to);
}
