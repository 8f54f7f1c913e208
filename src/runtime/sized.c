#include "runtime/sized.h"

#include <string.h>

#include "base/error.h"
#include "base/sizes.h"

/* The first byte from `start` on that is not zero, or else `end` or more. */
static size_t first_set_byte(const unsigned char *bytes, size_t start, size_t end)
{
    while (start < end && !bytes[start])
        start++;
    return start;
}

/* A size of 0 passes only if all else is 0: a field past `zeroed_size` would go unread, so a
 * caller who sets any field must learn to set the size. */
static ffnn_status read_size(const void *sized, size_t zeroed_size, uint32_t *size)
{
    enum { LARGEST = 4096 };
    memcpy(size, sized, sizeof *size);
    if (!*size && first_set_byte(sized, 0, zeroed_size) == zeroed_size)
        *size = (uint32_t)zeroed_size;
    if (*size < sizeof *size || *size > LARGEST || *size % sizeof *size)
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "a struct gives its size as %u; start from its _INIT macro, or set `size` "
                         "to the struct's sizeof",
                         *size);
    return FFNN_OK;
}

ffnn_status ffnn_read_options(const void *theirs, void *ours, size_t size, size_t zeroed_size)
{
    uint32_t given = 0;
    memset(ours, 0, size);
    if (!theirs)
        return FFNN_OK;
    FFNN_TRY(read_size(theirs, zeroed_size, &given));
    const size_t unknown = first_set_byte(theirs, size, given);
    if (unknown < given)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the option at byte %zu is unknown to ffnn %s", unknown,
                         ffnn_version());
    memcpy(ours, theirs, ffnn_min(given, size));
    return FFNN_OK;
}

ffnn_status ffnn_write_info(void *theirs, const void *ours, size_t size, size_t zeroed_size)
{
    uint32_t given = 0;
    if (!theirs)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "info is NULL");
    FFNN_TRY(read_size(theirs, zeroed_size, &given));
    memset(theirs, 0, given);
    memcpy(theirs, ours, ffnn_min(given, size));
    memcpy(theirs, &given, sizeof given);
    return FFNN_OK;
}
