/* The categories of a text column, in the model's order, and hashed by their text. */
#ifndef FFNN_BASE_VOCABULARY_H
#define FFNN_BASE_VOCABULARY_H

#include <stddef.h>
#include <stdint.h>

typedef struct ffnn_vocabulary ffnn_vocabulary;

typedef struct {
    const char *start; /* NULL if there is no text */
    size_t length;
} ffnn_text;

/* A blob with room for that many categories, or NULL. */
ffnn_vocabulary *ffnn_vocabulary_create(size_t capacity);
/* `text` is borrowed. A text that is there already is left as it is. */
void ffnn_vocabulary_add(ffnn_vocabulary *vocabulary, const char *text, int32_t code);

/* These accept NULL, for an empty vocabulary. */
size_t ffnn_vocabulary_count(const ffnn_vocabulary *vocabulary);
const char *ffnn_vocabulary_text(const ffnn_vocabulary *vocabulary, size_t index);
/* FFNN_CODE_UNKNOWN for a text that is not there. */
int32_t ffnn_vocabulary_code(const ffnn_vocabulary *vocabulary, const char *text, size_t length);

/* The same for up to FFNN_TEXTS_AT_ONCE texts, whose waits for memory then overlap. */
enum { FFNN_TEXTS_AT_ONCE = 32 };
void ffnn_vocabulary_codes(const ffnn_vocabulary *vocabulary, const ffnn_text *texts, size_t count,
                           int32_t *codes);

#endif
