#include "base/vocabulary.h"

#include <stdbool.h>
#include <string.h>

#include "base/blob.h"
#include "base/hash.h"
#include "base/sizes.h"
#include "ffnn.h"

/* A text's length and its two ends, which are the whole of one of up to WHOLE_BYTES. */
enum { WHOLE_BYTES = 32, WORDS = WHOLE_BYTES / 8 };
typedef struct {
    uint64_t words[WORDS];
    size_t length;
} fingerprint;

typedef struct {
    uint64_t words[WORDS];
    uint32_t length;
    int32_t code;
    const char *text;
} category;

struct ffnn_vocabulary {
    uint64_t seeds[WORDS];
    size_t count;
    uint32_t mask;
    /* Under the mask, a category's index plus one, or 0. The other bits are those of its hash, so a
     * probe seldom fetches a category in vain. */
    uint32_t *slots;
    category categories[];
};

static uint64_t bytes_at(const char *text, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, text, count);
    return word;
}

/* The reads overlap, so that few lengths need a branch of their own. */
static inline __attribute__((always_inline)) fingerprint fingerprint_of(const char *text,
                                                                        size_t length)
{
    if (length >= 8) {
        const size_t last = length - 8, inner = ffnn_min(last, 8);
        return (fingerprint){{bytes_at(text, 8), bytes_at(text + inner, 8),
                              bytes_at(text + last - inner, 8), bytes_at(text + last, 8)},
                             length};
    }
    if (length >= 4)
        return (fingerprint){{bytes_at(text, 4), bytes_at(text + length - 4, 4)}, length};
    if (length == 0)
        return (fingerprint){0};
    return (fingerprint){
        {bytes_at(text, 1) << 8 | bytes_at(text + length / 2, 1), bytes_at(text + length - 1, 1)},
        length};
}

static inline __attribute__((always_inline)) uint32_t
hash_of(const ffnn_vocabulary *vocabulary, const char *text, const fingerprint *own)
{
    const uint64_t *seeds = vocabulary->seeds, *words = own->words;
    uint64_t start = ffnn_mix_pair(words[0] ^ seeds[0], words[1] ^ seeds[1]) + own->length;
    for (size_t at = WHOLE_BYTES / 2; at + WHOLE_BYTES / 2 < own->length; at += 16)
        start =
            ffnn_mix_pair(start ^ bytes_at(text + at, 8), bytes_at(text + at + 8, 8) ^ seeds[1]);
    return (uint32_t)ffnn_mix_pair(start, ffnn_mix_pair(words[2] ^ seeds[2], words[3] ^ seeds[3]));
}

/* The first slot from `at` on that is empty, or may be of a text with that hash. */
static inline uint32_t probe(const ffnn_vocabulary *vocabulary, uint32_t hash, uint32_t at)
{
    const uint32_t mask = vocabulary->mask;
    while (vocabulary->slots[at & mask] && (vocabulary->slots[at & mask] ^ hash) > mask)
        at++;
    return at & mask;
}

/* NULL for an empty slot. */
static inline const category *category_in(const ffnn_vocabulary *vocabulary, uint32_t at)
{
    const uint32_t number = vocabulary->slots[at] & vocabulary->mask;
    return number ? &vocabulary->categories[number - 1] : NULL;
}

static inline bool is_text_of(const category *other, const char *text, const fingerprint *own)
{
    uint64_t difference = other->length ^ own->length;
    for (size_t i = 0; i < WORDS; i++)
        difference |= other->words[i] ^ own->words[i];
    return !difference &&
           (own->length <= WHOLE_BYTES || memcmp(other->text, text, own->length) == 0);
}

/* The text's slot, or the empty one where it belongs. `at` is where a probe for it stopped. */
static inline __attribute__((always_inline)) uint32_t slot_for(const ffnn_vocabulary *vocabulary,
                                                               const char *text,
                                                               const fingerprint *own,
                                                               uint32_t hash, uint32_t at)
{
    while (category_in(vocabulary, at) && !is_text_of(category_in(vocabulary, at), text, own))
        at = probe(vocabulary, hash, at + 1);
    return at;
}

ffnn_vocabulary *ffnn_vocabulary_create(size_t capacity)
{
    const size_t slots = ffnn_hash_slots(capacity);
    ffnn_vocabulary *vocabulary = ffnn_blob_zeroed(
        sizeof *vocabulary + capacity * sizeof(category) + slots * sizeof(uint32_t), 1);
    if (!vocabulary)
        return NULL;
    vocabulary->mask = (uint32_t)slots - 1;
    vocabulary->slots = (uint32_t *)(vocabulary->categories + capacity);
    for (size_t i = 0; i < WORDS; i++)
        vocabulary->seeds[i] = ffnn_hash_seed(&vocabulary->seeds[i]);
    return vocabulary;
}

void ffnn_vocabulary_add(ffnn_vocabulary *vocabulary, const char *text, int32_t code)
{
    const fingerprint own = fingerprint_of(text, strlen(text));
    const uint32_t hash = hash_of(vocabulary, text, &own);
    uint32_t *slot =
        &vocabulary->slots[slot_for(vocabulary, text, &own, hash, probe(vocabulary, hash, hash))];
    if (*slot)
        return;
    category *added = &vocabulary->categories[vocabulary->count++];
    *added = (category){.length = (uint32_t)own.length, .code = code, .text = text};
    memcpy(added->words, own.words, sizeof own.words);
    *slot = (hash & ~vocabulary->mask) | (uint32_t)vocabulary->count;
}

size_t ffnn_vocabulary_count(const ffnn_vocabulary *vocabulary)
{
    return vocabulary ? vocabulary->count : 0;
}

const char *ffnn_vocabulary_text(const ffnn_vocabulary *vocabulary, size_t index)
{
    return index < ffnn_vocabulary_count(vocabulary) ? vocabulary->categories[index].text : NULL;
}

static inline __attribute__((always_inline)) int32_t code_of(const ffnn_vocabulary *vocabulary,
                                                             const char *text,
                                                             const fingerprint *own, uint32_t hash,
                                                             uint32_t at)
{
    const category *found = category_in(vocabulary, slot_for(vocabulary, text, own, hash, at));
    return found ? found->code : FFNN_CODE_UNKNOWN;
}

static inline __attribute__((always_inline)) int32_t look_up(const ffnn_vocabulary *vocabulary,
                                                             const char *text, size_t length)
{
    if (!vocabulary)
        return FFNN_CODE_UNKNOWN;
    const fingerprint own = fingerprint_of(text, length);
    const uint32_t hash = hash_of(vocabulary, text, &own);
    return code_of(vocabulary, text, &own, hash, probe(vocabulary, hash, hash));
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
    uint32_t hashes[FFNN_TEXTS_AT_ONCE], slots[FFNN_TEXTS_AT_ONCE];
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        own[i] = fingerprint_of(texts[i].start, texts[i].length);
        hashes[i] = hash_of(vocabulary, texts[i].start, &own[i]);
        longest = ffnn_max(longest, texts[i].length);
        __builtin_prefetch(&vocabulary->slots[hashes[i] & vocabulary->mask]);
    }
    for (size_t i = 0; i < count; i++) {
        slots[i] = probe(vocabulary, hashes[i], hashes[i]);
        const category *likely = category_in(vocabulary, slots[i]);
        if (likely) {
            __builtin_prefetch(likely);
            __builtin_prefetch(&likely->code);
        }
    }
    for (size_t i = 0; longest > WHOLE_BYTES && i < count; i++) {
        const category *likely = category_in(vocabulary, slots[i]);
        if (likely) {
            __builtin_prefetch(likely->text);
            __builtin_prefetch(likely->text + likely->length);
        }
    }
    for (size_t i = 0; i < count; i++)
        codes[i] = code_of(vocabulary, texts[i].start, &own[i], hashes[i], slots[i]);
}
