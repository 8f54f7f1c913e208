/* Reading the elements that model files store. */
#ifndef FFNN_FORMATS_ELEMENTS_H
#define FFNN_FORMATS_ELEMENTS_H

#include "base/weights.h"
#include "formats/memory.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Model files are little-endian, and their tensors are used as they are"
#endif

double ffnn_element_at(ffnn_element type, const void *data, size_t index);
/* Of an integer type: exactly, and a uint64 as its bits. */
int64_t ffnn_integer_at(ffnn_element type, const void *data, size_t index);

/* One whole allocation of the pool, whose elements are stored as `storage`, as weights of `type`.
 * The caller releases them. */
ffnn_status ffnn_elements_to_weights(ffnn_memory_pool *pool, ffnn_element storage, const void *data,
                                     ffnn_element type, size_t rows, size_t columns,
                                     ffnn_weights **weights);

#endif
