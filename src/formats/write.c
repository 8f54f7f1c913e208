/* Saving to memory, and to a file that appears whole or not at all. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "files/replacement.h"
#include "formats/formats.h"
#include "formats/onnx/onnx.h"

ffnn_status ffnn_write_memory(const ffnn_graph *graph, void **data, size_t *length)
{
    ffnn_memory_pool pool = {.allowance = SIZE_MAX};
    const ProtobufCMessage *message = NULL;
    ffnn_status status = ffnn_onnx_message(graph, &pool, &message);
    if (status == FFNN_OK) {
        *data = ffnn_blob_new(protobuf_c_message_get_packed_size(message), 1);
        if (*data)
            *length = protobuf_c_message_pack(message, *data);
        else
            status = ffnn_no_memory("the saved model");
    }
    ffnn_memory_clear(&pool);
    return status;
}

/* protobuf-c hands over a few bytes at a time, so they are gathered into blocks. */
typedef struct {
    ProtobufCBuffer base;
    ffnn_replacement file;
    int error;
    size_t length;
    uint8_t block[1 << 16];
} file_buffer;

static void write_bytes(file_buffer *buffer, const uint8_t *data, size_t length)
{
    if (!buffer->error && !ffnn_write_all(buffer->file.descriptor, data, length))
        buffer->error = errno;
}

static void append_to_file(ProtobufCBuffer *base, size_t length, const uint8_t *data)
{
    file_buffer *buffer = (file_buffer *)base;
    if (length > sizeof buffer->block - buffer->length) {
        write_bytes(buffer, buffer->block, buffer->length);
        write_bytes(buffer, data, length);
        buffer->length = 0;
    } else if (length) {
        memcpy(buffer->block + buffer->length, data, length);
        buffer->length += length;
    }
}

static bool write_message(const ProtobufCMessage *message, file_buffer *buffer)
{
    buffer->base.append = append_to_file;
    protobuf_c_message_pack_to_buffer(message, &buffer->base);
    write_bytes(buffer, buffer->block, buffer->length);
    errno = buffer->error;
    return !buffer->error;
}

static ffnn_status explain_failure(const char *path)
{
    if (errno == ESPIPE)
        return ffnn_fail(FFNN_ERR_IO, "cannot write '%s': it is not a regular file", path);
    return errno == ENOMEM ? ffnn_no_memory("saving") : ffnn_system_failure("write", path);
}

static ffnn_status replace_file(const ProtobufCMessage *message, const char *path)
{
    file_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return ffnn_no_memory("saving");
    ffnn_replacement *file = &buffer->file;
    ffnn_status status = FFNN_OK;
    /* A pipe could block the host program, or end it with SIGPIPE. */
    if (!ffnn_replacement_open(file, path, false) || !write_message(message, buffer) ||
        !ffnn_replacement_sync(file) || !ffnn_replacement_publish(file))
        status = explain_failure(path);
    ffnn_replacement_close(file);
    free(buffer);
    return status;
}

ffnn_status ffnn_write_file(const ffnn_graph *graph, const char *path)
{
    ffnn_memory_pool pool = {.allowance = SIZE_MAX};
    const ProtobufCMessage *message = NULL;
    ffnn_status status = ffnn_onnx_message(graph, &pool, &message);
    if (status == FFNN_OK)
        status = replace_file(message, path);
    ffnn_memory_clear(&pool);
    return status;
}
