/* The version in ffnn.h as a string literal, such as "0.1.0". */
#ifndef FFNN_BASE_VERSION_H
#define FFNN_BASE_VERSION_H

#include "ffnn.h"

#define FFNN_QUOTE(number) #number
#define FFNN_DOTTED(major, minor, patch)                                                           \
    FFNN_QUOTE(major) "." FFNN_QUOTE(minor) "." FFNN_QUOTE(patch)
#define FFNN_VERSION_TEXT FFNN_DOTTED(FFNN_VERSION_MAJOR, FFNN_VERSION_MINOR, FFNN_VERSION_PATCH)

#endif
