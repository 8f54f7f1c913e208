/* Writing a file so that it appears whole or not at all. The library and the command both compile
 * this, so it needs only libc: a call that fails returns false and sets errno.
 *
 * The bytes go to a draft in the file's own folder, which is renamed over it at the end. Symbolic
 * links are followed and stay links, as under the shell's ">". */
#ifndef FFNN_FILES_REPLACEMENT_H
#define FFNN_FILES_REPLACEMENT_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Zeroed is closed. */
typedef struct {
    int descriptor;
    bool owns_descriptor;
    bool is_draft; /* private until it is published, and seekable */
    atomic_bool has_name;
    char draft_name[PATH_MAX];
    char target[PATH_MAX];
} ffnn_replacement;

/* Close it even after a failure. Pipes, devices and /dev/stdout cannot be replaced. They are
 * written directly if `allows_streams`, and otherwise fail with ESPIPE. */
bool ffnn_replacement_open(ffnn_replacement *file, const char *path, bool allows_streams);
/* Put a draft on the disk, and meet any error that it has yet to report. */
bool ffnn_replacement_sync(const ffnn_replacement *file);
bool ffnn_replacement_publish(ffnn_replacement *file);
/* Discards a draft that was not published. Keeps errno. */
void ffnn_replacement_close(ffnn_replacement *file);

/* Remove the draft's name, if it has one. Safe in a signal handler. */
void ffnn_replacement_abandon(ffnn_replacement *file);
/* Whether two drafts would be published under one name. */
bool ffnn_replacement_has_same_target(const ffnn_replacement *file, const ffnn_replacement *other);

/* All of the bytes, through any interruptions. */
bool ffnn_write_all(int descriptor, const void *data, size_t count);

#endif
