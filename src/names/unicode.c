#include "names/unicode.h"

#include <stdlib.h>

typedef struct {
    uint32_t first, last;
} range;

/* Every `step`th character of the range folds to its own code plus `shift`. */
typedef struct {
    range codes;
    uint32_t step;
    int32_t shift;
} fold;

#include "names/unicode_tables.inc"

static int compare_with_range(const void *code, const void *entry)
{
    const uint32_t wanted = *(const uint32_t *)code;
    const range *codes = entry;
    return (wanted > codes->last) - (wanted < codes->first);
}

#define FIND(code, table)                                                                          \
    bsearch(&(code), table, sizeof(table) / sizeof *(table), sizeof *(table), compare_with_range)

bool ffnn_is_space(uint32_t code)
{
    return FIND(code, spaces) != NULL;
}

bool ffnn_is_alphanumeric(uint32_t code)
{
    return FIND(code, alphanumerics) != NULL;
}

uint32_t ffnn_fold_case(uint32_t code)
{
    if (code < 0x80) /* a sort asks this of most characters many times */
        return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
    const fold *found = FIND(code, folds);
    /* Not part of `is_in_step`: GCC 14.2 reads `shift` below even when that is false. */
    if (!found)
        return code;
    const bool is_in_step = (code - found->codes.first) % found->step == 0;
    return is_in_step ? code + (uint32_t)found->shift : code;
}
