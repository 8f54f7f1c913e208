#include "formats/properties.h"

#include <string.h>

#include "encodings/utf8.h"

/* Returns the length of the text, and writes it unless `out` is NULL. */
static size_t write_text(const char *bytes, size_t length, char *out)
{
    static const char stand_in[] = "\xEF\xBF\xBD";
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        const size_t valid = bytes[at] ? ffnn_utf8_decode(bytes + at, length - at, NULL) : 0;
        const size_t more = valid ? valid : sizeof stand_in - 1;
        if (out)
            memcpy(out + written, valid ? bytes + at : stand_in, more);
        written += more;
        at += valid ? valid : 1;
    }
    return written;
}

char *ffnn_as_text(ffnn_memory_pool *pool, const void *bytes, size_t length)
{
    char *text = ffnn_memory_new(pool, write_text(bytes, length, NULL) + 1, 1);
    if (text)
        text[write_text(bytes, length, text)] = '\0';
    return text;
}

ffnn_status ffnn_keep_properties(const ffnn_memory_pool *pool, const char **texts, size_t count,
                                 ffnn_graph *graph)
{
    for (size_t i = 0; i < 2 * count; i++)
        if (!texts[i])
            return ffnn_memory_failure(pool);
    ffnn_name_map places = {0};
    ffnn_status status = FFNN_OK;
    size_t kept = 0;
    for (size_t i = 0; i < count && status == FFNN_OK; i++) {
        const char *key = texts[2 * i], *value = texts[2 * i + 1];
        size_t place = kept;
        if (strcmp(key, FFNN_OWN_KEY) == 0)
            continue;
        if (!ffnn_name_map_get(&places, key, &place))
            status = ffnn_name_map_put(&places, key, kept++);
        texts[2 * place] = key;
        texts[2 * place + 1] = value;
    }
    ffnn_name_map_clear(&places);
    return status == FFNN_OK && kept ? ffnn_strings_replace(&graph->properties, texts, 2 * kept)
                                     : status;
}
