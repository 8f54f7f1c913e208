/* UTF-8, for the library and the command alike. */
#ifndef FFNN_ENCODINGS_UTF8_H
#define FFNN_ENCODINGS_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character that starts the `available` bytes, which are at least 1; or 0 if
 * there is none. `code` may be NULL. */
static inline size_t ffnn_utf8_decode(const char *text, size_t available, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t bits = bytes[0];
    const size_t length = bits < 0x80 ? 1 : bits < 0xE0 ? 2 : bits < 0xF0 ? 3 : 4;
    if (length > 1) {
        if (bits < 0xC0 || bits > 0xF4 || length > available)
            return 0;
        bits &= 0x7FU >> length;
        for (size_t i = 1; i < length; i++) {
            if ((bytes[i] & 0xC0) != 0x80)
                return 0;
            bits = bits << 6 | (bytes[i] & 0x3FU);
        }
        const bool is_surrogate = bits >= 0xD800 && bits < 0xE000;
        if (bits < least[length] || bits > 0x10FFFF || is_surrogate)
            return 0;
    }
    if (code)
        *code = bits;
    return length;
}

/* How many of the bytes come before the first that is not part of a whole character. */
static inline size_t ffnn_utf8_span(const char *text, size_t length)
{
    size_t valid = 0;
    for (size_t step = 1; valid < length && step; valid += step)
        step = ffnn_utf8_decode(text + valid, length - valid, NULL);
    return valid;
}

#endif
