/* Reading the elements that model files store. */
#ifndef FFNN_FORMATS_ELEMENTS_H
#define FFNN_FORMATS_ELEMENTS_H

#include "base/types.h"
#include "formats/memory.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Model files are little-endian, and their tensors are used as they are"
#endif

double ffnn_element_at(ffnn_element type, const void *data, size_t index);
/* Of an integer type: exactly, and a uint64 as its bits. */
int64_t ffnn_integer_at(ffnn_element type, const void *data, size_t index);

/* Weights for a graph: a new reference to a blob of floats, charged to the pool. `data` is one
 * whole allocation from the pool. */
ffnn_status ffnn_elements_to_matrix(ffnn_memory_pool *pool, ffnn_element type, const void *data,
                                    size_t count, float **matrix);
/* Likewise, as doubles or, `as_integers`, as int64: a node's `wide_matrix`. */
ffnn_status ffnn_elements_to_wide_matrix(ffnn_memory_pool *pool, ffnn_element type,
                                         const void *data, size_t count, bool as_integers,
                                         void **matrix);

#endif
