/* The bytes of a file or pipe, decompressed, with look-ahead. Reads are always filled, so nothing
 * downstream can tell how a pipe's writer cut them up. */
#ifndef FFNN_CLI_SOURCE_H
#define FFNN_CLI_SOURCE_H

#include <iconv.h>
#include <stdatomic.h>
#include <time.h>

#include "input/decompressor.h"

typedef struct {
    const char *name; /* for messages */
    int descriptor;
    bool owns_descriptor;
    bool is_file;             /* a regular file, of which [start, start + size) is the input */
    uint64_t start, size;     /* of what is stored; 0 for a pipe */
    _Atomic uint64_t taken;   /* bytes read from the descriptor */
    atomic_bool cancelled;    /* set it to end a wait on a pipe */
    bool is_drained;          /* the descriptor has no more */
    bool at_end;              /* nor has the decompressor */
    struct timespec modified; /* a file's, when it was opened */
    buffer head;              /* its first bytes, then */

    decompressor *decompressor; /* NULL if the input is not compressed */
    buffer packed;
    size_t packed_start;

    buffer ahead; /* read, but from `ahead_start` on not yet handed out */
    size_t ahead_start;

    const char *encoding; /* NULL if bytes pass as they are */
    iconv_t converter;
    buffer undecoded;
    uint64_t decoded; /* bytes before those */
} source;

/* NULL is standard input. Close it even after a failure. */
status source_open(source *input, const char *path);
/* The same, on a copy of `text`. */
status source_open_text(source *input, const char *name, const char *text);
void source_close(source *input);

/* Once a file has been read: fail if it was cut or written over meanwhile. It may have grown. */
status source_check_unchanged(const source *input);

/* Convert all that has not been handed out from `encoding` to UTF-8. */
status source_decode(source *input, const char *encoding);

/* The next `count` bytes, or all that remain, without taking them. A '\n' follows them if they are
 * the last. They are in a buffer, and last until the next call. */
status source_peek(source *input, size_t count, span *bytes);
/* Take bytes that were peeked at. */
void source_skip(source *input, size_t count);
/* Append the next `count` bytes, or all that remain. */
status source_read(source *input, size_t count, buffer *out);
/* Put back the last bytes that were read. */
status source_unread(source *input, span bytes);

/* Move what remains of a pipe to a temporary file, and make that the input. */
status source_spool(source *input);

#endif
