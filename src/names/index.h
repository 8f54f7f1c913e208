/* Finding a name in a list, however it is spelled. The library and the command each compile this.
 */
#ifndef FFNN_NAMES_INDEX_H
#define FFNN_NAMES_INDEX_H

#include <stdbool.h>
#include <stddef.h>

/* From strict to forgiving. None depends on the host's locale. */
typedef enum {
    FFNN_SPELLED_EXACTLY,
    FFNN_SPELLED_FOLDED,  /* in any case, and without outer spaces */
    FFNN_SPELLED_RENAMED, /* folded, after skl2onnx's renaming */
    FFNN_SPELLING_COUNT
} ffnn_spelling;

typedef struct {
    const char *begin, *end;
    ffnn_spelling spelling;
    size_t position; /* in the list */
} ffnn_indexed_name;

/* Sorted by spelling, then by position. Zeroed is empty. */
typedef struct {
    ffnn_indexed_name *entries;
    size_t count;
    ffnn_spelling spelling;
} ffnn_name_index;

/* Borrows the names, and passes over those that are NULL. False if memory runs out. */
bool ffnn_name_index_create(ffnn_name_index *index, const char *const *names, size_t count,
                            ffnn_spelling spelling);
void ffnn_name_index_clear(ffnn_name_index *index);

/* How many entries match `name`; they follow one another from `*first`. Only the list's names are
 * ever renamed, so that "x<5" there cannot stand in for "x>5". Allocates nothing. */
size_t ffnn_name_index_find(const ffnn_name_index *index, const char *name, size_t length,
                            const ffnn_indexed_name **first);

/* Whether they differ only in case and outer spaces. */
bool ffnn_names_are_alike(const char *left, const char *right);

#endif
