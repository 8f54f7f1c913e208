/* Finding a model's input columns in a table's header. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "names/index.h"
#include "runtime/model.h"

#define UNBOUND SIZE_MAX

typedef struct {
    const ffnn_model *model;
    size_t first, width; /* the model's columns that are wanted */
    const char *const *header;
    size_t count;
    size_t *positions;
    size_t missing;
    const char **unclaimed; /* the header, with NULL for each entry that a column has claimed */
} binding;

static const char *column_name(const binding *b, size_t column)
{
    return ffnn_model_column_name(b->model, b->first + column);
}

static ffnn_status claim(binding *b, size_t column, const ffnn_name_index *index)
{
    const char *name = column_name(b, column);
    const ffnn_indexed_name *found = NULL;
    const size_t count = ffnn_name_index_find(index, name, strlen(name), &found);
    if (count == 0)
        return FFNN_OK;
    if (count > 1) {
        char matches[512] = "";
        for (size_t i = 0; i < count; i++)
            ffnn_list_append(matches, sizeof matches, "'", b->header[found[i].position]);
        return ffnn_fail(FFNN_ERR_ARGUMENT, "column '%s' is duplicated or ambiguous: %s match it",
                         name, matches);
    }
    if (!b->unclaimed[found->position]) {
        size_t rival = 0;
        while (b->positions[rival] != found->position)
            rival++;
        return ffnn_fail(FFNN_ERR_ARGUMENT, "column '%s' is ambiguous: it could be '%s' or '%s'",
                         b->header[found->position], column_name(b, rival), name);
    }
    b->unclaimed[found->position] = NULL;
    b->positions[column] = found->position;
    b->missing--;
    return FFNN_OK;
}

static ffnn_status bind_spelled(binding *b, ffnn_spelling spelling)
{
    ffnn_name_index index;
    if (!ffnn_name_index_create(&index, b->unclaimed, b->count, spelling))
        return ffnn_no_memory("column names");
    ffnn_status status = FFNN_OK;
    for (size_t column = 0; column < b->width && status == FFNN_OK; column++)
        if (b->positions[column] == UNBOUND)
            status = claim(b, column, &index);
    ffnn_name_index_clear(&index);
    return status;
}

static ffnn_status bind_all(binding *b)
{
    for (size_t i = 0; i < b->count; i++) {
        if (!b->header[i])
            return ffnn_fail(FFNN_ERR_ARGUMENT, "header entry %zu is NULL", i);
        b->unclaimed[i] = b->header[i];
    }
    for (size_t column = 0; column < b->width; column++)
        b->positions[column] = UNBOUND;
    for (ffnn_spelling spelling = 0; b->missing && spelling < FFNN_SPELLING_COUNT; spelling++)
        FFNN_TRY(bind_spelled(b, spelling));
    if (!b->missing)
        return FFNN_OK;

    char names[1024] = "";
    for (size_t column = 0; column < b->width; column++)
        if (b->positions[column] == UNBOUND)
            ffnn_list_append(names, sizeof names, "'", column_name(b, column));
    return ffnn_fail(FFNN_ERR_ARGUMENT, "missing %zu of the model's %zu columns: %s", b->missing,
                     b->width, names);
}

static ffnn_status bind_range(const ffnn_model *model, size_t first, size_t width,
                              const char *const *header, size_t count, size_t *positions)
{
    if (!model || !positions || (count && !header))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model, header or positions is NULL");
    if (!ffnn_model_column_name(model, 0))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the model's columns have no names");
    binding b = {.model = model,
                 .first = first,
                 .width = width,
                 .header = header,
                 .count = count,
                 .positions = positions,
                 .missing = width,
                 .unclaimed = calloc(ffnn_max(count, 1), sizeof(char *))};
    const ffnn_status status = b.unclaimed ? bind_all(&b) : ffnn_no_memory("column names");
    free((void *)b.unclaimed);
    return status;
}

ffnn_status ffnn_model_bind_columns(const ffnn_model *model, const char *const *header,
                                    size_t count, size_t *positions)
{
    return bind_range(model, 0, ffnn_model_input_width(model), header, count, positions);
}

ffnn_status ffnn_model_bind_input(const ffnn_model *model, size_t input, const char *const *header,
                                  size_t count, size_t *positions)
{
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    FFNN_TRY(ffnn_model_input(model, input, &port));
    return bind_range(model, port.offset, port.width, header, count, positions);
}
