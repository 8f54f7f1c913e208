#include "input/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/files.h"

enum { HEAD_BYTES = 4096, BLOCK_BYTES = 1 << 16, PIPE_BYTES = 1 << 20, CANCEL_CHECK_MS = 100 };

void source_close(source *input)
{
    if (input->owns_descriptor)
        close(input->descriptor);
    if (input->encoding)
        iconv_close(input->converter);
    decompressor_free(input->decompressor);
    buffer_free(&input->packed);
    buffer_free(&input->head);
    buffer_free(&input->ahead);
    buffer_free(&input->undecoded);
}

status source_check_unchanged(const source *input)
{
    struct stat info;
    if (input->head.length == 0)
        return STATUS_OK;
    if (fstat(input->descriptor, &info) != 0)
        return fail_errno("read", input->name);
    const uint64_t end = input->start + input->size;
    if ((uint64_t)info.st_size == end && info.st_mtim.tv_sec == input->modified.tv_sec &&
        info.st_mtim.tv_nsec == input->modified.tv_nsec)
        return STATUS_OK;
    if ((uint64_t)info.st_size < larger(end, input->start + input->taken) ||
        (input->is_drained && input->taken < input->size))
        return FAIL(STATUS_IO, "%s shrank while it was being read", input->name);

    char head[HEAD_BYTES];
    const status result =
        read_at(input->descriptor, input->name, head, input->head.length, input->start);
    if (result ||
        ((uint64_t)info.st_size > end && memcmp(head, input->head.data, input->head.length) == 0))
        return result;
    return FAIL(STATUS_IO, "%s changed while it was being read", input->name);
}

static status read_descriptor(source *input, size_t count, buffer *out)
{
    if (!buffer_room(out, count))
        return FAIL_MEMORY();
    while (count > 0 && !input->is_drained) {
        if (input->cancelled)
            return FAIL(STATUS_IO, "reading %s was cancelled", input->name);
        struct pollfd wait = {.fd = input->descriptor, .events = POLLIN};
        if (input->size == 0 && poll(&wait, 1, CANCEL_CHECK_MS) == 0)
            continue;
        const ssize_t got = read(input->descriptor, out->data + out->length, count);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return fail_errno("read", input->name);
        if (got >= 0) {
            input->is_drained = got == 0;
            input->taken += (size_t)got;
            out->length += (size_t)got;
            count -= (size_t)got;
        }
        if (input->is_drained)
            return source_check_unchanged(input);
    }
    return STATUS_OK;
}

static status read_packed(source *input, size_t count, buffer *out)
{
    buffer *packed = &input->packed;
    status result = buffer_room(out, count) ? STATUS_OK : FAIL_MEMORY();
    for (const size_t goal = out->length + count;
         !result && out->length < goal && !input->at_end;) {
        if (input->packed_start == packed->length) {
            input->packed_start = packed->length = 0;
            if ((result = read_descriptor(input, BLOCK_BYTES, packed)))
                break;
        }
        span rest = {packed->data + input->packed_start, packed->data + packed->length};
        const size_t before = out->length;
        result = decompress(input->decompressor, &rest, goal - before, out);
        input->packed_start = (size_t)(rest.begin - packed->data);
        input->at_end = packed->length == 0 && out->length == before;
        if (!result && input->at_end)
            result = decompressor_finish(input->decompressor);
    }
    return result;
}

static status read_bytes(source *input, size_t count, buffer *out)
{
    if (input->decompressor)
        return read_packed(input, count, out);
    const status result = read_descriptor(input, count, out);
    input->at_end = input->is_drained;
    return result;
}

static status detect_compression(source *input)
{
    status result = read_descriptor(input, COMPRESSION_MAGIC_BYTES, &input->ahead);
    if (!result)
        result = decompressor_create(buffer_span(&input->ahead), input->name, &input->decompressor);
    if (input->decompressor) {
        input->packed = input->ahead;
        input->ahead = (buffer){0};
        input->is_file = false;
    }
    return result;
}

status source_open(source *input, const char *path)
{
    input->name = path ? path : "standard input";
    input->descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    struct stat info;
    if (input->descriptor < 0 || fstat(input->descriptor, &info) != 0)
        return fail_errno("open", input->name);
    input->owns_descriptor = path != NULL;

    const off_t start = lseek(input->descriptor, 0, SEEK_CUR);
    input->is_file = S_ISREG(info.st_mode) && start >= 0 && start < info.st_size;
    if (input->is_file) {
        input->start = (uint64_t)start;
        input->size = (uint64_t)(info.st_size - start);
        input->modified = info.st_mtim;
        if (!buffer_room(&input->head, HEAD_BYTES))
            return FAIL_MEMORY();
        const ssize_t got = pread(input->descriptor, input->head.data, HEAD_BYTES, start);
        input->head.length = got > 0 ? (size_t)got : 0;
    }
#ifdef F_SETPIPE_SZ
    /* A pipe that holds a few chunks lets its writer go on while all threads are busy. */
    if (S_ISFIFO(info.st_mode))
        fcntl(input->descriptor, F_SETPIPE_SZ, PIPE_BYTES);
#endif
    return detect_compression(input);
}

status source_open_text(source *input, const char *name, const char *text)
{
    input->name = name;
    input->is_drained = input->at_end = true;
    buffer_append_text(&input->ahead, text);
    return input->ahead.failed ? FAIL_MEMORY() : STATUS_OK;
}

static void drop_front(buffer *bytes, size_t count)
{
    if (count > 0) {
        bytes->length -= count;
        memmove(bytes->data, bytes->data + count, bytes->length);
    }
}

status source_decode(source *input, const char *encoding)
{
    input->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)input->converter == -1)
        return FAIL(STATUS_USAGE, "unknown encoding '%s'; 'iconv -l' lists them", encoding);
    input->encoding = encoding;
    drop_front(&input->ahead, input->ahead_start);
    input->undecoded = input->ahead;
    input->ahead = (buffer){0};
    input->ahead_start = 0;
    return STATUS_OK;
}

static status decode_block(source *input)
{
    const status result = read_bytes(input, BLOCK_BYTES, &input->undecoded);
    if (result)
        return result;
    char *from = input->undecoded.data;
    size_t left = input->undecoded.length;
    size_t room = 4 * left;
    char *to = buffer_room(&input->ahead, room);
    if (!to)
        return FAIL_MEMORY();
    if (iconv(input->converter, &from, &left, &to, &room) == (size_t)-1 &&
        (errno == EILSEQ || (errno == EINVAL && input->at_end)))
        return FAIL(STATUS_DATA, "%s: byte %" PRIu64 " is not valid in %s", input->name,
                    input->decoded + input->undecoded.length - left + 1, input->encoding);
    input->ahead.length = (size_t)(to - input->ahead.data);
    input->decoded += input->undecoded.length - left;
    drop_front(&input->undecoded, input->undecoded.length - left);
    return STATUS_OK;
}

status source_peek(source *input, size_t count, span *bytes)
{
    buffer *ahead = &input->ahead;
    status result = STATUS_OK;
    if (ahead->length - input->ahead_start < count) {
        drop_front(ahead, input->ahead_start);
        input->ahead_start = 0;
        if (!input->encoding)
            result = read_bytes(input, count - ahead->length, ahead);
        while (!result && input->encoding && ahead->length < count &&
               (!input->at_end || input->undecoded.length > 0))
            result = decode_block(input);
    }
    if (result)
        return result;
    char *end = buffer_room(ahead, 0);
    if (!end)
        return FAIL_MEMORY();
    *end = '\n';
    bytes->begin = ahead->data + input->ahead_start;
    bytes->end = bytes->begin + smaller(count, ahead->length - input->ahead_start);
    return STATUS_OK;
}

void source_skip(source *input, size_t count)
{
    input->ahead_start += count;
}

status source_read(source *input, size_t count, buffer *out)
{
    /* Undecoded bytes go straight to `out`, which saves a copy. */
    const size_t waiting = input->ahead.length - input->ahead_start;
    span bytes;
    const status result =
        source_peek(input, input->encoding ? count : smaller(count, waiting), &bytes);
    if (result)
        return result;
    if (!buffer_room(out, count))
        return FAIL_MEMORY();
    buffer_append(out, bytes.begin, span_length(bytes));
    source_skip(input, span_length(bytes));
    return input->encoding ? STATUS_OK : read_bytes(input, count - span_length(bytes), out);
}

status source_unread(source *input, span bytes)
{
    buffer *ahead = &input->ahead;
    /* While some wait, the bytes read last are still in front of them. */
    if (input->ahead_start < ahead->length && input->ahead_start >= span_length(bytes)) {
        input->ahead_start -= span_length(bytes);
        return STATUS_OK;
    }
    drop_front(ahead, input->ahead_start);
    input->ahead_start = 0;
    if (!buffer_room(ahead, span_length(bytes)))
        return FAIL_MEMORY();
    memmove(ahead->data + span_length(bytes), ahead->data, ahead->length);
    memcpy(ahead->data, bytes.begin, span_length(bytes));
    ahead->length += span_length(bytes);
    return STATUS_OK;
}

status source_spool(source *input)
{
    int descriptor;
    status result = open_scratch_file(&descriptor);
    if (result)
        return result;
    buffer block = {0};
    uint64_t size = 0;
    do {
        block.length = 0;
        result = source_read(input, BLOCK_BYTES, &block);
        if (!result)
            result = write_all(descriptor, "a temporary file", block.data, block.length);
        size += block.length;
    } while (!result && block.length > 0);
    buffer_free(&block);

    if (input->owns_descriptor)
        close(input->descriptor);
    input->descriptor = descriptor;
    input->owns_descriptor = input->is_file = true;
    input->start = input->head.length = 0;
    input->size = size;
    return result;
}
