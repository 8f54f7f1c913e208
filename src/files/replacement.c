#include "files/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/permissions.h"

enum { MOST_LINKS = 40, NAME_TRIES = 1000 };

/* `name` in the folder of `path`. */
static bool sibling(char out[PATH_MAX], const char *path, const char *name)
{
    const char *slash = *name == '/' ? NULL : strrchr(path, '/');
    const int folder = slash ? (int)(slash - path + 1) : 0;
    errno = ENAMETOOLONG;
    return snprintf(out, PATH_MAX, "%.*s%s", folder, path, name) < PATH_MAX;
}

/* Unlike realpath(), this follows a link to a file that is not there yet. */
static bool follow_links(char target[PATH_MAX], const char *path)
{
    if (!sibling(target, "", path))
        return false;
    for (int i = 0; i < MOST_LINKS; i++) {
        char link[PATH_MAX] = {0};
        char next[PATH_MAX];
        if (readlink(target, link, sizeof link - 1) < 0)
            return true;
        if (!sibling(next, target, link))
            return false;
        memcpy(target, next, strlen(next) + 1);
    }
    errno = ELOOP;
    return false;
}

static bool is_same_inode(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

/* Give the draft a hidden name; create it too, if it is not open. Unlike mkstemp(), this leaves a
 * new file's permissions to the umask. */
static bool name_draft(ffnn_replacement *file, mode_t mode)
{
    static atomic_uint counter;
    const bool is_open = file->descriptor >= 0;
    for (int i = 0; i < NAME_TRIES && !file->has_name; i++) {
        char text[48];
        (void)snprintf(text, sizeof text, ".ffnn-%ld-%u.tmp", (long)getpid(), counter++);
        if (!sibling(file->draft_name, file->target, text))
            break;
        if (is_open) {
            (void)snprintf(text, sizeof text, "/proc/self/fd/%d", file->descriptor);
            file->has_name =
                linkat(AT_FDCWD, text, AT_FDCWD, file->draft_name, AT_SYMLINK_FOLLOW) == 0;
        } else {
            file->descriptor =
                open(file->draft_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
            file->has_name = file->descriptor >= 0;
        }
        if (errno != EEXIST)
            break;
    }
    return file->has_name;
}

/* Where the system allows, the draft has no name, so that even a kill leaves nothing behind. */
static bool open_draft(ffnn_replacement *file, mode_t mode)
{
    file->descriptor = -1;
#ifdef O_TMPFILE
    char folder[PATH_MAX];
    if (access("/proc/self/fd", F_OK) == 0 && sibling(folder, file->target, "."))
        file->descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
#endif
    return file->descriptor >= 0 || name_draft(file, mode);
}

/* /dev/stdout may stand for a log that is being appended to. */
static bool find_standard_stream(const char *path, const struct stat *info, int *descriptor)
{
    struct stat stream;
    if (strncmp(path, "/dev/", strlen("/dev/")) != 0)
        return false;
    for (*descriptor = STDOUT_FILENO; *descriptor <= STDERR_FILENO; ++*descriptor)
        if (fstat(*descriptor, &stream) == 0 && is_same_inode(&stream, info))
            return true;
    return false;
}

static bool open_stream(ffnn_replacement *file, const char *path, const struct stat *info)
{
    if (S_ISREG(info->st_mode))
        return true;
    file->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    file->owns_descriptor = file->descriptor >= 0;
    return file->owns_descriptor;
}

bool ffnn_replacement_open(ffnn_replacement *file, const char *path, bool allows_streams)
{
    struct stat earlier;
    const bool exists = stat(path, &earlier) == 0;
    if (exists &&
        (!S_ISREG(earlier.st_mode) || find_standard_stream(path, &earlier, &file->descriptor))) {
        errno = S_ISDIR(earlier.st_mode) ? EISDIR : ESPIPE;
        return allows_streams && open_stream(file, path, &earlier);
    }
    if (!*path || (exists ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0 : errno != ENOENT))
        return false;
    if (!follow_links(file->target, path) || !open_draft(file, exists ? 0600 : 0666))
        return false;
    file->owns_descriptor = file->is_draft = true;
    return !exists || ffnn_copy_permissions(file->target, &earlier, file->descriptor);
}

bool ffnn_replacement_sync(const ffnn_replacement *file)
{
    return !file->is_draft || fsync(file->descriptor) == 0 || errno == EINVAL;
}

bool ffnn_replacement_publish(ffnn_replacement *file)
{
    if (file->is_draft && (!name_draft(file, 0) || rename(file->draft_name, file->target) != 0))
        return false;
    file->has_name = false;
    return true;
}

void ffnn_replacement_abandon(ffnn_replacement *file)
{
    if (file->has_name)
        unlink(file->draft_name);
    file->has_name = false;
}

void ffnn_replacement_close(ffnn_replacement *file)
{
    const int error = errno;
    if (file->owns_descriptor)
        close(file->descriptor);
    file->owns_descriptor = false;
    ffnn_replacement_abandon(file);
    errno = error;
}

/* Returns the target's own name. */
static const char *find_folder(const ffnn_replacement *file, struct stat *info)
{
    char folder[PATH_MAX];
    if (!file->is_draft || !sibling(folder, file->target, ".") || stat(folder, info) != 0)
        return NULL;
    return file->target + strlen(folder) - 1;
}

bool ffnn_replacement_has_same_target(const ffnn_replacement *file, const ffnn_replacement *other)
{
    struct stat folders[2];
    const char *name = find_folder(file, &folders[0]);
    const char *other_name = find_folder(other, &folders[1]);
    return name && other_name && strcmp(name, other_name) == 0 &&
           is_same_inode(&folders[0], &folders[1]);
}

bool ffnn_write_all(int descriptor, const void *data, size_t count)
{
    for (size_t done = 0; done < count;) {
        const ssize_t written = write(descriptor, (const char *)data + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}
