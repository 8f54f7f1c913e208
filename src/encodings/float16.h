/* IEEE half precision, for the library and the command alike. */
#ifndef FFNN_ENCODINGS_FLOAT16_H
#define FFNN_ENCODINGS_FLOAT16_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float ffnn_float_from_bits(uint32_t bits)
{
    float number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* Makes no denormal float, so the host's flush-to-zero mode changes nothing. */
static inline float ffnn_from_float16(uint16_t bits)
{
    const uint32_t rest = bits & 0x7FFFU;
    const uint32_t exponent_shift = rest >= 0x7C00U ? 255 - 31 : 127 - 15;
    const float magnitude = rest < 0x400U
                                ? (float)rest * 0x1p-24f
                                : ffnn_float_from_bits((rest << 13) + (exponent_shift << 23));
    return copysignf(magnitude, ffnn_float_from_bits((uint32_t)bits << 16));
}

#endif
