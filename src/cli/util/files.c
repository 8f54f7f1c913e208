#include "util/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/replacement.h"

status write_all(int descriptor, const char *name, const void *data, size_t count)
{
    return ffnn_write_all(descriptor, data, count) ? STATUS_OK : fail_errno("write", name);
}

status read_at(int descriptor, const char *name, void *data, size_t count, uint64_t offset)
{
    for (size_t done = 0; done < count;) {
        const ssize_t got =
            pread(descriptor, (char *)data + done, count - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return FAIL(STATUS_IO, "%s shrank while it was being read", name);
        else if (errno != EINTR)
            return fail_errno("read", name);
    }
    return STATUS_OK;
}

status open_scratch_file(int *descriptor)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/ffnn-XXXXXX", folder);
    *descriptor = mkstemp(path);
    if (*descriptor < 0)
        return fail_errno("make a temporary file in", folder);
    unlink(path);
    return STATUS_OK;
}

static bool find_regular_file(const char *path, int descriptor, struct stat *info)
{
    return (path ? stat(path, info) : fstat(descriptor, info)) == 0 && S_ISREG(info->st_mode);
}

bool is_same_file(const char *path, int descriptor, const char *other, int other_descriptor)
{
    struct stat first;
    struct stat second;
    return find_regular_file(path, descriptor, &first) &&
           find_regular_file(other, other_descriptor, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcasecmp(dot, extension) == 0;
}
