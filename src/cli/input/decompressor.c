#include "input/decompressor.h"

#include <limits.h>
#include <stdlib.h>

#ifdef FFNN_HAS_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#ifdef FFNN_HAS_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

struct decompressor {
    const char *name, *format;
    bool is_between_members;
    status (*step)(decompressor *self, span *packed, size_t count, buffer *out);
#ifdef FFNN_HAS_ZLIB
    z_stream gzip;
#endif
#ifdef FFNN_HAS_ZSTD
    ZSTD_DCtx *zstd;
#endif
};

#ifdef FFNN_HAS_ZLIB
static status step_gzip(decompressor *self, span *packed, size_t count, buffer *out)
{
    /* Tapes and some uploaders pad a file with zeros, which gzip itself passes over. */
    while (self->is_between_members && packed->begin < packed->end && *packed->begin == '\0')
        packed->begin++;
    if (self->is_between_members && packed->begin == packed->end)
        return STATUS_OK;
    z_stream *stream = &self->gzip;
    stream->next_in = (const Bytef *)packed->begin;
    stream->avail_in = (uInt)smaller(span_length(*packed), UINT_MAX);
    stream->next_out = (Bytef *)out->data + out->length;
    stream->avail_out = (uInt)smaller(count, UINT_MAX);
    const int code = inflate(stream, Z_NO_FLUSH);
    packed->begin = (const char *)stream->next_in;
    out->length = (size_t)((char *)stream->next_out - out->data);
    self->is_between_members = code == Z_STREAM_END;
    if (code == Z_OK || code == Z_BUF_ERROR || (code == Z_STREAM_END && !inflateReset(stream)))
        return STATUS_OK;
    return code == Z_MEM_ERROR ? FAIL_MEMORY()
                               : FAIL(STATUS_DATA, "%s: its gzip data is damaged (%s)", self->name,
                                      stream->msg ? stream->msg : zError(code));
}
#endif

#ifdef FFNN_HAS_ZSTD
static status step_zstd(decompressor *self, span *packed, size_t count, buffer *out)
{
    if (self->is_between_members && packed->begin == packed->end)
        return STATUS_OK;
    ZSTD_inBuffer from = {packed->begin, span_length(*packed), 0};
    ZSTD_outBuffer to = {out->data + out->length, count, 0};
    const size_t code = ZSTD_decompressStream(self->zstd, &to, &from);
    packed->begin += from.pos;
    out->length += to.pos;
    self->is_between_members = code == 0;
    switch (ZSTD_getErrorCode(code)) {
    case ZSTD_error_no_error:
        return STATUS_OK;
    case ZSTD_error_memory_allocation:
        return FAIL_MEMORY();
    case ZSTD_error_frameParameter_windowTooLarge:
        return FAIL(STATUS_DATA,
                    "%s needs a zstd window of over 128 MiB; pipe it through zstdcat --long=31",
                    self->name);
    default:
        return FAIL(STATUS_DATA, "%s: its zstd data is damaged (%s)", self->name,
                    ZSTD_getErrorName(code));
    }
}
#endif

/* pzstd starts with a frame that holds no data. */
static bool is_zstd(span start)
{
    return starts_with(start, "\x28\xb5\x2f\xfd") ||
           (span_length(start) > 0 && (*start.begin & 0xf0) == 0x50 &&
            starts_with((span){start.begin + 1, start.end}, "\x2a\x4d\x18"));
}

status decompressor_create(span start, const char *name, decompressor **self)
{
    const bool is_gzip = starts_with(start, "\x1f\x8b");
    *self = NULL;
    if (!is_gzip && !is_zstd(start))
        return STATUS_OK;
    decompressor *made = *self = calloc(1, sizeof *made);
    if (!made)
        return FAIL_MEMORY();
    made->name = name;
    made->format = is_gzip ? "gzip" : "zstd";
#ifdef FFNN_HAS_ZLIB
    if (is_gzip) {
        enum { GZIP_WRAPPER = 16 };
        made->step = step_gzip;
        return inflateInit2(&made->gzip, GZIP_WRAPPER + MAX_WBITS) ? FAIL_MEMORY() : STATUS_OK;
    }
#endif
#ifdef FFNN_HAS_ZSTD
    if (!is_gzip) {
        made->step = step_zstd;
        made->zstd = ZSTD_createDCtx();
        return made->zstd ? STATUS_OK : FAIL_MEMORY();
    }
#endif
    return FAIL(STATUS_DATA,
                "%s is compressed with %s, and this ffnn was built without %s; pipe it through "
                "'%s -dc'",
                name, made->format, is_gzip ? "zlib" : "libzstd", made->format);
}

void decompressor_free(decompressor *self)
{
    if (!self)
        return;
#ifdef FFNN_HAS_ZLIB
    inflateEnd(&self->gzip);
#endif
#ifdef FFNN_HAS_ZSTD
    ZSTD_freeDCtx(self->zstd);
#endif
    free(self);
}

status decompress(decompressor *self, span *packed, size_t count, buffer *out)
{
    return self->step(self, packed, count, out);
}

status decompressor_finish(const decompressor *self)
{
    return self->is_between_members ? STATUS_OK
                                    : FAIL(STATUS_DATA, "%s is cut short: its %s data is truncated",
                                           self->name, self->format);
}
