#include "names/index.h"

#include <stdlib.h>
#include <string.h>

#include "encodings/utf8.h"
#include "names/unicode.h"

/* A byte that is not UTF-8 becomes a code past Unicode's last, and so matches only itself. */
enum { FIRST_STRAY_BYTE = 0x110000 };

static uint32_t take_character(const char **next, const char *end)
{
    uint32_t code = FIRST_STRAY_BYTE + (unsigned char)**next;
    const size_t length = ffnn_utf8_decode(*next, (size_t)(end - *next), &code);
    *next += length ? length : 1;
    return code;
}

static ffnn_indexed_name spelled(const char *text, size_t length, ffnn_spelling spelling)
{
    const char *const end = text + length;
    if (spelling == FFNN_SPELLED_EXACTLY)
        return (ffnn_indexed_name){text, end, spelling, 0};
    ffnn_indexed_name name = {text, text, spelling, 0};
    for (const char *next = text; next < end;) {
        if (!ffnn_is_space(take_character(&next, end)))
            name.end = next;
        else if (name.begin == name.end)
            name.begin = name.end = next;
    }
    return name;
}

/* skl2onnx keeps letters, digits and '+', and puts '_' before a leading digit. */
static bool gains_underscore(const ffnn_indexed_name *name)
{
    return name->spelling == FFNN_SPELLED_RENAMED && name->begin < name->end &&
           *name->begin >= '0' && *name->begin <= '9';
}

/* The next character as it is spelled, or -1 at the end. */
static int32_t take_spelled(ffnn_indexed_name *rest, bool *underscore_is_next)
{
    if (*underscore_is_next) {
        *underscore_is_next = false;
        return '_';
    }
    if (rest->begin == rest->end)
        return -1;
    const uint32_t code = take_character(&rest->begin, rest->end);
    if (code >= FIRST_STRAY_BYTE)
        return (int32_t)code;
    if (rest->spelling == FFNN_SPELLED_RENAMED && code != '+' && !ffnn_is_alphanumeric(code))
        return '_';
    return (int32_t)ffnn_fold_case(code);
}

static int compare_bytes(ffnn_indexed_name left, ffnn_indexed_name right)
{
    const size_t a = (size_t)(left.end - left.begin), b = (size_t)(right.end - right.begin);
    return a != b ? (a > b) - (a < b) : a ? memcmp(left.begin, right.begin, a) : 0;
}

/* Either both are spelled exactly, or neither is. */
static int compare_names(ffnn_indexed_name left, ffnn_indexed_name right)
{
    if (left.spelling == FFNN_SPELLED_EXACTLY)
        return compare_bytes(left, right);
    bool left_underscore = gains_underscore(&left), right_underscore = gains_underscore(&right);
    for (;;) {
        const int32_t a = take_spelled(&left, &left_underscore);
        const int32_t b = take_spelled(&right, &right_underscore);
        if (a != b || a < 0)
            return a - b;
    }
}

static int compare_entries(const void *left, const void *right)
{
    const ffnn_indexed_name *a = left, *b = right;
    const int order = compare_names(*a, *b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

bool ffnn_name_index_create(ffnn_name_index *index, const char *const *names, size_t count,
                            ffnn_spelling spelling)
{
    *index = (ffnn_name_index){calloc(count + 1, sizeof *index->entries), 0, spelling};
    if (!index->entries)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!names[i])
            continue;
        index->entries[index->count] = spelled(names[i], strlen(names[i]), spelling);
        index->entries[index->count++].position = i;
    }
    qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
    return true;
}

void ffnn_name_index_clear(ffnn_name_index *index)
{
    free(index->entries);
    *index = (ffnn_name_index){0};
}

static size_t count_before(const ffnn_name_index *index, ffnn_indexed_name name, bool or_equal)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = compare_names(index->entries[middle], name);
        if (order < 0 || (order == 0 && or_equal))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t ffnn_name_index_find(const ffnn_name_index *index, const char *name, size_t length,
                            const ffnn_indexed_name **first)
{
    const ffnn_indexed_name wanted = spelled(
        name, length,
        index->spelling == FFNN_SPELLED_EXACTLY ? FFNN_SPELLED_EXACTLY : FFNN_SPELLED_FOLDED);
    const size_t start = count_before(index, wanted, false);
    if (start == index->count || compare_names(index->entries[start], wanted) != 0)
        return 0;
    *first = index->entries + start;
    return count_before(index, wanted, true) - start;
}

bool ffnn_names_are_alike(const char *left, const char *right)
{
    return compare_names(spelled(left, strlen(left), FFNN_SPELLED_FOLDED),
                         spelled(right, strlen(right), FFNN_SPELLED_FOLDED)) == 0;
}
