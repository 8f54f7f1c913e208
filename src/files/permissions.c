/* ACLs travel as extended attributes, so libacl is not needed. */
#include "files/permissions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* If the group changes, the new one gets no rights, and the old one's members count as others. */
static mode_t mode_for_another_group(mode_t mode)
{
    return (mode & S_IRWXU) | (mode & mode >> 3 & S_IRWXO);
}

#ifdef __linux__
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

static const char acl_name[] = "system.posix_acl_access";

typedef struct {
    char names[XATTR_LIST_MAX];
    _Alignas(struct posix_acl_xattr_entry) char value[XATTR_SIZE_MAX];
} attributes;

/* As mode_for_another_group(). With an ACL, the mode's group bits are a mask over its entries. */
static void narrow_acl(char *value, size_t size, mode_t mode)
{
    unsigned group_rights = 0;
    for (size_t at = sizeof(struct posix_acl_xattr_header);
         at + sizeof(struct posix_acl_xattr_entry) <= size;
         at += sizeof(struct posix_acl_xattr_entry)) {
        struct posix_acl_xattr_entry *entry = (void *)(value + at);
        if (entry->e_tag == ACL_GROUP_OBJ) {
            group_rights = entry->e_perm & mode >> 3;
            entry->e_perm = 0;
        } else if (entry->e_tag == ACL_OTHER) {
            entry->e_perm &= group_rights;
        }
    }
}

/* These vouch for the old contents, so a write in place would void them too. */
static bool describes_contents(const char *name)
{
    return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
           strcmp(name, "security.evm") == 0;
}

/* The "system." attributes are the file systems' ACLs. They must not be lost. */
static bool may_be_left_out(const char *name)
{
    return errno == ENODATA || (strncmp(name, "system.", strlen("system.")) != 0 &&
                                (errno == EPERM || errno == EACCES || errno == ENOTSUP));
}

static bool copy_listed(const char *path, int descriptor, attributes *list, size_t length)
{
    for (const char *name = list->names; name < list->names + length; name += strlen(name) + 1) {
        if (describes_contents(name) || strcmp(name, acl_name) == 0)
            continue;
        const ssize_t size = getxattr(path, name, list->value, sizeof list->value);
        if ((size < 0 || fsetxattr(descriptor, name, list->value, (size_t)size, 0) != 0) &&
            !may_be_left_out(name))
            return false;
    }
    return true;
}

/* An ACL sets the mode too. It comes last, as it may take away the right to set the rest. */
static bool copy_acl(const char *path, mode_t mode, bool has_group, int descriptor,
                     attributes *list, bool *has_acl)
{
    const ssize_t size = getxattr(path, acl_name, list->value, sizeof list->value);
    *has_acl = size >= 0;
    if (*has_acl && !has_group)
        narrow_acl(list->value, (size_t)size, mode);
    if (*has_acl)
        return fsetxattr(descriptor, acl_name, list->value, (size_t)size, 0) == 0;
    if (errno != ENODATA)
        return errno == ENOTSUP;
    /* The new file may have inherited an ACL from its folder. */
    return fgetxattr(descriptor, acl_name, NULL, 0) < 0 || fremovexattr(descriptor, acl_name) == 0;
}

static bool copy_attributes(const char *path, mode_t mode, bool has_group, int descriptor,
                            bool *has_acl)
{
    attributes *list = malloc(sizeof *list);
    if (!list) {
        errno = ENOMEM;
        return false;
    }
    const ssize_t length = listxattr(path, list->names, sizeof list->names);
    const bool is_copied = length < 0
                               ? errno == ENOTSUP
                               : copy_listed(path, descriptor, list, (size_t)length) &&
                                     copy_acl(path, mode, has_group, descriptor, list, has_acl);
    const int error = errno;
    free(list);
    errno = error;
    return is_copied;
}
#endif

bool ffnn_copy_permissions(const char *path, const struct stat *earlier, int descriptor)
{
    const bool has_group = fchown(descriptor, earlier->st_uid, earlier->st_gid) == 0 ||
                           fchown(descriptor, (uid_t)-1, earlier->st_gid) == 0;
    const mode_t mode = earlier->st_mode & 0777;
    bool has_acl = false;
#ifdef __linux__
    if (!copy_attributes(path, mode, has_group, descriptor, &has_acl))
        return false;
#else
    (void)path;
#endif
    /* Some file systems have no modes. The file then stays as private as it was made. */
    if (!has_acl)
        (void)fchmod(descriptor, has_group ? mode : mode_for_another_group(mode));
    return true;
}
