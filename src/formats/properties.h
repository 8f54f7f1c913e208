/* A file's own metadata, whatever its format. */
#ifndef FFNN_FORMATS_PROPERTIES_H
#define FFNN_FORMATS_PROPERTIES_H

#include "formats/memory.h"
#include "graph/graph.h"

/* The entry in which a saved model keeps what ONNX has no place for. It is never a property. */
#define FFNN_OWN_KEY "ffnn"

/* A copy in the pool, with U+FFFD for each NUL and each byte that is not UTF-8; or NULL. */
char *ffnn_as_text(ffnn_memory_pool *pool, const void *bytes, size_t length);

/* `texts` are `count` keys, each followed by its value, and are rearranged. A NULL among them is a
 * failure of the pool. A repeated key keeps its first place and its last value. */
ffnn_status ffnn_keep_properties(const ffnn_memory_pool *pool, const char **texts, size_t count,
                                 ffnn_graph *graph);

#endif
