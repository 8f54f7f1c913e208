/* What matching names needs of Unicode, as Python defines it, since skl2onnx renames in Python.
 * utf8proc's tables would add 300 KB to the library, and libc's depend on the host's locales. */
#ifndef FFNN_NAMES_UNICODE_H
#define FFNN_NAMES_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

bool ffnn_is_space(uint32_t code);
bool ffnn_is_alphanumeric(uint32_t code);
/* One character for all the cases of a letter. */
uint32_t ffnn_fold_case(uint32_t code);

#endif
