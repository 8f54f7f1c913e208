#include "commands/overwrite.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/files.h"

/* ONNX gives each file of external data as an entry with the key "location". In protobuf that is
 * these bytes, the name's length in one or two more, and the name. */
static const char location_key[] = "\x0a\x08location\x12";
enum { KEY_BYTES = sizeof location_key - 1, ENTRY_BYTES = KEY_BYTES + 2 + PATH_MAX };
enum { BLOCK_BYTES = 1 << 16 };

/* Whether the entry at the start of `entry` names `path`. */
static bool entry_names(span entry, const char *model_path, const char *path)
{
    const unsigned char *size = (const unsigned char *)entry.begin + KEY_BYTES;
    if (span_length(entry) < KEY_BYTES + 2)
        return false;
    const bool is_long = size[0] >= 0x80;
    const int length = is_long ? (size[0] & 0x7f) | size[1] << 7 : size[0];
    const char *name = entry.begin + KEY_BYTES + 1 + is_long;
    const char *slash = strrchr(model_path, '/');
    char file[PATH_MAX];
    return length <= entry.end - name &&
           snprintf(file, sizeof file, "%.*s%.*s", slash ? (int)(slash + 1 - model_path) : 0,
                    model_path, length, name) < PATH_MAX &&
           is_same_file(path, STDOUT_FILENO, file, -1);
}

static bool is_external_data(const char *model_path, const char *path)
{
    /* A new or empty output has nothing to lose, which spares most jobs the search. */
    struct stat info;
    if ((path ? stat(path, &info) : fstat(STDOUT_FILENO, &info)) != 0 || info.st_size == 0)
        return false;
    const int model = open(model_path, O_RDONLY | O_NONBLOCK);
    if (model < 0)
        return false;
    bool is_named = false;
    char block[BLOCK_BYTES + ENTRY_BYTES]; /* blocks overlap, so each entry is whole in one */
    ssize_t got;
    for (off_t at = 0; !is_named && (got = pread(model, block, sizeof block, at)) > 0;
         at += BLOCK_BYTES)
        for (span rest = {block, block + got};
             !is_named &&
             (rest.begin = memmem(rest.begin, span_length(rest), location_key, KEY_BYTES));
             rest.begin++)
            is_named = entry_names(rest, model_path, path);
    close(model);
    return is_named;
}

static bool is_input(const options *given, const char *path)
{
    for (size_t i = 0; i < given->inputs.count; i++)
        if (is_same_file(path, STDOUT_FILENO, path_or_null(given->inputs.items[i]), STDIN_FILENO))
            return true;
    return false;
}

status refuse_overwrite(const options *given, const char *path)
{
    const char *conflict = NULL;
    if (is_input(given, path))
        conflict = "is the input";
    else if (is_same_file(path, STDOUT_FILENO, given->model_path, -1))
        conflict = "is the model";
    else if (is_external_data(given->model_path, path))
        conflict = "holds the model's weights";
    return conflict ? FAIL(STATUS_USAGE, "%s %s; write to another file",
                           path ? path : "standard output", conflict)
                    : STATUS_OK;
}
