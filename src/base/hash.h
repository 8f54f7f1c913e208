/* Hashing for the tables that a run looks keys and categories up in. Keys are a word or a short
 * text, for which a call into a hashing library would cost more than the hash. */
#ifndef FFNN_BASE_HASH_H
#define FFNN_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Every bit of the result depends on every bit of x, and no two words give the same. */
static inline uint64_t ffnn_mix(uint64_t x)
{
    x = (x ^ x >> 32) * 0x9E3779B97F4A7C15U;
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93U;
    return x ^ x >> 32;
}

/* One multiplication mixes two words, as long as a seed makes both look random. */
static inline uint64_t ffnn_mix_pair(uint64_t a, uint64_t b)
{
    return a * b ^ (uint64_t)(__extension__((unsigned __int128)a * b) >> 64);
}

/* A table's address varies from process to process, so a file cannot choose keys that collide. */
static inline uint64_t ffnn_hash_seed(const void *table)
{
    return ffnn_mix((uintptr_t)table);
}

/* A power of two. A probe that goes past its first slot is a mispredicted branch, so small tables
 * are kept nearly empty. */
static inline size_t ffnn_hash_slots(size_t count)
{
    enum { LEAST_SLOTS = 8, SMALL_COUNT = 256, SLOTS_A_KEY_IF_SMALL = 8, SLOTS_A_KEY = 2 };
    size_t slots = LEAST_SLOTS;
    while (slots < count * (count <= SMALL_COUNT ? SLOTS_A_KEY_IF_SMALL : SLOTS_A_KEY))
        slots *= 2;
    return slots;
}

#endif
