/* Handing a file's permissions on to the file that replaces it. */
#ifndef FFNN_FILES_PERMISSIONS_H
#define FFNN_FILES_PERMISSIONS_H

#include <stdbool.h>
#include <sys/stat.h>

/* Give `descriptor`, a new private file, the owner, group, mode, ACL and extended attributes of
 * `path`, whose status is `earlier`. What the caller has no right to set is left out, and nobody
 * gains access by that. Returns false and sets errno if that cannot be promised. */
bool ffnn_copy_permissions(const char *path, const struct stat *earlier, int descriptor);

#endif
