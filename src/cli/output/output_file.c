#include "output/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "util/files.h"

enum { MOST_OUTPUTS = 2, BLOCK_BYTES = 256 << 10, FLUSH_BYTES = 2 << 20 };

static _Atomic(ffnn_replacement *) open_outputs[MOST_OUTPUTS];

static void replace_open_output(const ffnn_replacement *from, ffnn_replacement *to)
{
    for (int i = 0; i < MOST_OUTPUTS; i++)
        if (open_outputs[i] == from) {
            open_outputs[i] = to;
            return;
        }
}

void output_abandon_all(void)
{
    for (int i = 0; i < MOST_OUTPUTS; i++) {
        ffnn_replacement *file = open_outputs[i];
        if (file)
            ffnn_replacement_abandon(file);
    }
}

status output_open(output_file *file, const char *path)
{
    file->name = path ? path : "standard output";
    replace_open_output(NULL, &file->target);
    file->target.descriptor = STDOUT_FILENO;
    return !path || ffnn_replacement_open(&file->target, path, true) ? STATUS_OK
                                                                     : fail_errno("write", path);
}

static status write_block(output_file *file)
{
    const status result =
        write_all(file->target.descriptor, file->name, file->block.data, file->block.length);
    file->block.length = 0;
#ifdef SYNC_FILE_RANGE_WRITE
    /* Let the disk work beside us, so that little is left for output_sync(). */
    if (file->written > 0 && file->written % FLUSH_BYTES == 0)
        sync_file_range(file->target.descriptor, (off_t)(file->written - FLUSH_BYTES), FLUSH_BYTES,
                        SYNC_FILE_RANGE_WRITE);
#endif
    return result;
}

status output_write(output_file *file, const void *data, size_t count)
{
    if (!file->target.is_draft) {
        file->written += count;
        return write_all(file->target.descriptor, file->name, data, count);
    }
    /* The page cache takes large aligned blocks at half the cost. */
    status result =
        buffer_room(&file->block, BLOCK_BYTES - file->block.length) ? STATUS_OK : FAIL_MEMORY();
    for (size_t done = 0, part; !result && done < count; done += part) {
        part = smaller(count - done, BLOCK_BYTES - file->block.length);
        buffer_append(&file->block, (const char *)data + done, part);
        file->written += part;
        if (file->block.length == BLOCK_BYTES)
            result = write_block(file);
    }
    return result;
}

status output_rewind(output_file *file)
{
    const status result = write_block(file);
    file->written = 0;
    if (!result && lseek(file->target.descriptor, 0, SEEK_SET) != 0)
        return fail_errno("write", file->name);
    return result;
}

status output_sync(output_file *file)
{
    const status result = write_block(file);
    return result || ffnn_replacement_sync(&file->target) ? result
                                                          : fail_errno("write", file->name);
}

status output_publish(output_file *file)
{
    return ffnn_replacement_publish(&file->target) ? STATUS_OK : fail_errno("create", file->name);
}

void output_close(output_file *file)
{
    buffer_free(&file->block);
    ffnn_replacement_close(&file->target);
    replace_open_output(&file->target, NULL);
}
