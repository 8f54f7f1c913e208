/* gzip and zstd streams, of any number of members. */
#ifndef FFNN_CLI_DECOMPRESSOR_H
#define FFNN_CLI_DECOMPRESSOR_H

#include "util/report.h"

enum { COMPRESSION_MAGIC_BYTES = 4 };

typedef struct decompressor decompressor;

/* NULL if the bytes do not start either format. `name` is for messages. Free it even after a
 * failure. */
status decompressor_create(span start, const char *name, decompressor **self);
void decompressor_free(decompressor *self);

/* Take bytes off `packed`, and append up to `count` to `out`, which has room for them. */
status decompress(decompressor *self, span *packed, size_t count, buffer *out);
/* Fail unless the stream may end here. */
status decompressor_finish(const decompressor *self);

#endif
