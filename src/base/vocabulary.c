#include "base/vocabulary.h"

#include <stdbool.h>
#include <string.h>

#include "base/blob.h"
#include "base/hash.h"
#include "ffnn.h"

/* A text's length and its two ends, which are the whole of one of up to 16 bytes. */
typedef struct {
    uint64_t head, tail;
    size_t length;
} fingerprint;

typedef struct {
    fingerprint fingerprint;
    const char *text;
    int32_t code;
} category;

struct ffnn_vocabulary {
    uint64_t seed;
    size_t count, mask;
    uint32_t *slots; /* a category's index plus one, or 0 */
    category categories[];
};

static uint64_t bytes_at(const char *text, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, text, count);
    return word;
}

/* The two reads overlap, so that few lengths need a branch of their own. */
static inline __attribute__((always_inline)) fingerprint fingerprint_of(const char *text,
                                                                        size_t length)
{
    if (length >= 8)
        return (fingerprint){bytes_at(text, 8), bytes_at(text + length - 8, 8), length};
    if (length >= 4)
        return (fingerprint){bytes_at(text, 4), bytes_at(text + length - 4, 4), length};
    if (length == 0)
        return (fingerprint){0};
    return (fingerprint){bytes_at(text, 1) << 8 | bytes_at(text + length / 2, 1),
                         bytes_at(text + length - 1, 1), length};
}

static inline size_t hash_of(const ffnn_vocabulary *vocabulary, const char *text, fingerprint own)
{
    uint64_t hash = ffnn_mix(vocabulary->seed ^ own.head) + own.length;
    for (size_t at = 8; at + 8 < own.length; at += 8)
        hash = ffnn_mix(hash ^ bytes_at(text + at, 8));
    return ffnn_mix(hash ^ own.tail);
}

/* The text's slot, or the empty one where it belongs. */
static inline uint32_t *slot_for(const ffnn_vocabulary *vocabulary, const char *text,
                                 fingerprint own, size_t hash)
{
    for (size_t slot = hash;; slot++) {
        uint32_t *found = &vocabulary->slots[slot & vocabulary->mask];
        if (!*found)
            return found;
        const category *other = &vocabulary->categories[*found - 1];
        const bool is_alike = (other->fingerprint.head == own.head) &
                              (other->fingerprint.tail == own.tail) &
                              (other->fingerprint.length == own.length);
        if (is_alike && (own.length <= 16 || memcmp(other->text, text, own.length) == 0))
            return found;
    }
}

ffnn_vocabulary *ffnn_vocabulary_create(size_t capacity)
{
    const size_t slots = ffnn_hash_slots(capacity);
    ffnn_vocabulary *vocabulary = ffnn_blob_zeroed(
        sizeof *vocabulary + capacity * sizeof(category) + slots * sizeof(uint32_t), 1);
    if (vocabulary)
        *vocabulary = (ffnn_vocabulary){.seed = ffnn_hash_seed(vocabulary),
                                        .mask = slots - 1,
                                        .slots = (uint32_t *)(vocabulary->categories + capacity)};
    return vocabulary;
}

void ffnn_vocabulary_add(ffnn_vocabulary *vocabulary, const char *text, int32_t code)
{
    const fingerprint own = fingerprint_of(text, strlen(text));
    uint32_t *slot = slot_for(vocabulary, text, own, hash_of(vocabulary, text, own));
    if (*slot)
        return;
    vocabulary->categories[vocabulary->count++] = (category){own, text, code};
    *slot = (uint32_t)vocabulary->count;
}

size_t ffnn_vocabulary_count(const ffnn_vocabulary *vocabulary)
{
    return vocabulary ? vocabulary->count : 0;
}

const char *ffnn_vocabulary_text(const ffnn_vocabulary *vocabulary, size_t index)
{
    return index < ffnn_vocabulary_count(vocabulary) ? vocabulary->categories[index].text : NULL;
}

static inline int32_t code_of(const ffnn_vocabulary *vocabulary, const char *text, fingerprint own,
                              size_t hash)
{
    const uint32_t found = *slot_for(vocabulary, text, own, hash);
    return found ? vocabulary->categories[found - 1].code : FFNN_CODE_UNKNOWN;
}

static inline __attribute__((always_inline)) int32_t look_up(const ffnn_vocabulary *vocabulary,
                                                             const char *text, size_t length)
{
    if (!vocabulary)
        return FFNN_CODE_UNKNOWN;
    const fingerprint own = fingerprint_of(text, length);
    return code_of(vocabulary, text, own, hash_of(vocabulary, text, own));
}

int32_t ffnn_vocabulary_code(const ffnn_vocabulary *vocabulary, const char *text, size_t length)
{
    return look_up(vocabulary, text, length);
}

/* A look-up reads a slot, its category, and a long text. Each is fetched for all before the next.
 */
void ffnn_vocabulary_codes(const ffnn_vocabulary *vocabulary, const ffnn_text *texts, size_t count,
                           int32_t *codes)
{
    enum { CACHED_CATEGORIES = 4096 };
    if (ffnn_vocabulary_count(vocabulary) <= CACHED_CATEGORIES) {
        for (size_t i = 0; i < count; i++)
            codes[i] = look_up(vocabulary, texts[i].start, texts[i].length);
        return;
    }
    fingerprint own[FFNN_TEXTS_AT_ONCE];
    size_t hashes[FFNN_TEXTS_AT_ONCE];
    const category *likely[FFNN_TEXTS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        own[i] = fingerprint_of(texts[i].start, texts[i].length);
        hashes[i] = hash_of(vocabulary, texts[i].start, own[i]);
        __builtin_prefetch(&vocabulary->slots[hashes[i] & vocabulary->mask]);
    }
    for (size_t i = 0; i < count; i++) {
        const uint32_t slot = vocabulary->slots[hashes[i] & vocabulary->mask];
        likely[i] = &vocabulary->categories[slot - (slot != 0)];
        __builtin_prefetch(likely[i]);
        __builtin_prefetch(&likely[i]->code);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(likely[i]->text);
    for (size_t i = 0; i < count; i++)
        codes[i] = code_of(vocabulary, texts[i].start, own[i], hashes[i]);
}
