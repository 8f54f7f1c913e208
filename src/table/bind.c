/* Binding a table's columns to a model's. */
#include <stdlib.h>

#include "base/blob.h"
#include "table/table.h"

/* A dictionary may list more than the model knows; a far longer one is looked up row by row. */
enum { SPARE_ENTRIES = 4096 };

void ffnn_table_free(ffnn_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        ffnn_field_clear(&table->columns[i].field);
        free(table->columns[i].name);
    }
    for (size_t i = 0; i < table->session->threads; i++)
        ffnn_blob_release(table->tiles[i].numbers);
    ffnn_field_clear(&table->rows);
    ffnn_session_free(table->session);
    free(table->columns);
    free(table);
}

ffnn_status ffnn_table_name_column(const ffnn_table_column *column, ffnn_status status)
{
    if (status != FFNN_ERR_ARGUMENT)
        return status;
    if (column->name)
        return ffnn_fail(status, "column '%s' %s", column->name, ffnn_last_error());
    return ffnn_fail(status, "column %zu (counting from 0) %s", column->position,
                     ffnn_last_error());
}

ffnn_status ffnn_table_wrong_list_length(const ffnn_table *table, size_t length)
{
    return ffnn_fail(FFNN_ERR_ARGUMENT, "holds a list of %zu numbers, and the model takes %zu",
                     length, table->session->plan->input_width);
}

/* `field` is to feed the model's column `index`. */
static ffnn_status match_kind(const ffnn_model *model, size_t index, ffnn_table_column *column,
                              const ffnn_field *field)
{
    ffnn_field *values = ffnn_field_decoded(field);
    const bool wants_text = ffnn_model_column_kind(model, index) == FFNN_COLUMN_TEXT;
    const char *wanted = wants_text ? "text" : "numbers";
    if (values->type == FFNN_ARROW_STRUCT || ffnn_field_is_list(values))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds %s, and the model takes %s there",
                         values->type == FFNN_ARROW_STRUCT ? "structs" : "lists", wanted);
    column->must_be_empty = wants_text && field == &column->field &&
                            field->type == FFNN_ARROW_NUMBER && ffnn_is_real(field->element);
    if (values->type != FFNN_ARROW_NULL && !column->must_be_empty &&
        (values->element == FFNN_STRING) != wants_text)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds %s, and the model takes %s there",
                         !wants_text                          ? "text"
                         : values->type == FFNN_ARROW_BOOLEAN ? "booleans"
                                                              : "numbers",
                         wanted);
    values->model = model;
    values->column = index;
    column->needs_integers |= ffnn_model_column_kind(model, index) == FFNN_COLUMN_INTEGER;
    return FFNN_OK;
}

static ffnn_status bind_list(ffnn_table *table, ffnn_table_column *column)
{
    const ffnn_field *list = &column->field;
    const size_t width = table->session->plan->input_width;
    table->is_list = true;
    if (ffnn_field_decoded(list->values)->element == FFNN_STRING)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds lists of text; give each a column of its own");
    if (list->type == FFNN_ARROW_FIXED_LIST && list->size != width)
        return ffnn_table_wrong_list_length(table, list->size);
    for (size_t i = 0; i < width; i++)
        FFNN_TRY(match_kind(table->session->model, i, column, list->values));
    return FFNN_OK;
}

static ffnn_status bind_column(ffnn_table *table, size_t index, const struct ArrowSchema *schema)
{
    const ffnn_model *model = table->session->model;
    ffnn_table_column *column = &table->columns[index];
    ffnn_field *field = &column->field;
    if (schema && schema->release && schema->name && schema->name[0]) {
        column->name = strdup(schema->name);
        if (!column->name)
            return ffnn_no_memory("a table");
    }
    FFNN_TRY(ffnn_field_parse(field, schema));
    if (table->column_count == 1 && ffnn_field_is_list(field))
        return bind_list(table, column);
    FFNN_TRY(match_kind(model, index, column, field));
    if (field->type != FFNN_ARROW_DICTIONARY)
        return FFNN_OK;
    field->entry_capacity = SPARE_ENTRIES + 2 * ffnn_model_category_count(model, index);
    field->entries = malloc(field->entry_capacity * sizeof *field->entries);
    return field->entries ? FFNN_OK : ffnn_no_memory("a table");
}

static ffnn_status wrong_column_count(const ffnn_table *table, size_t count)
{
    return ffnn_fail(FFNN_ERR_ARGUMENT, "the model takes %zu columns, not %zu",
                     table->session->plan->input_width, count);
}

/* NULL `positions` count from 0. */
static ffnn_status bind_positions(ffnn_table *table, const struct ArrowSchema *schema,
                                  const size_t *positions, size_t count)
{
    const size_t width = table->session->plan->input_width;
    if (count != width && count != 1)
        return wrong_column_count(table, count);
    table->columns = calloc(count, sizeof *table->columns);
    if (!table->columns)
        return ffnn_no_memory("a table");
    table->column_count = count;
    for (size_t i = 0; i < count; i++) {
        const size_t position = table->columns[i].position = positions ? positions[i] : i;
        if (position >= (size_t)schema->n_children)
            return ffnn_fail(FFNN_ERR_ARGUMENT, "position %zu is past the table's %zu columns",
                             position, (size_t)schema->n_children);
        FFNN_TRY(ffnn_table_name_column(&table->columns[i],
                                        bind_column(table, i, schema->children[position])));
    }
    return count == width || table->is_list ? FFNN_OK : wrong_column_count(table, count);
}

static ffnn_status bind_names(ffnn_table *table, const struct ArrowSchema *schema)
{
    const size_t width = table->session->plan->input_width, count = (size_t)schema->n_children;
    const char **header = calloc(count + 1, sizeof *header);
    size_t *positions = calloc(width, sizeof *positions);
    ffnn_status status = header && positions ? FFNN_OK : ffnn_no_memory("a table");
    for (size_t i = 0; i < count && status == FFNN_OK; i++) {
        const struct ArrowSchema *child = schema->children[i];
        header[i] = child && child->release && child->name ? child->name : "";
    }
    if (status == FFNN_OK)
        status = ffnn_model_bind_columns(table->session->model, header, count, positions);
    if (status == FFNN_OK)
        status = bind_positions(table, schema, positions, width);
    free((void *)header);
    free(positions);
    return status;
}

static bool is_one_nested_column(const struct ArrowSchema *schema)
{
    const struct ArrowSchema *only = schema->n_children == 1 ? schema->children[0] : NULL;
    return only && only->release && only->n_children == 1;
}

static ffnn_status bind(ffnn_table *table, const struct ArrowSchema *schema,
                        const size_t *positions, size_t count)
{
    if (schema->release && schema->format && strcmp(schema->format, "+s") != 0)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a table is a struct of columns, not Arrow format '%s'",
                         schema->format);
    if (ffnn_field_parse(&table->rows, schema) != FFNN_OK)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the table %s", ffnn_last_error());
    if (positions)
        FFNN_TRY(bind_positions(table, schema, positions, count));
    else if (ffnn_model_column_name(table->session->model, 0) && !is_one_nested_column(schema))
        FFNN_TRY(bind_names(table, schema));
    else
        FFNN_TRY(bind_positions(table, schema, NULL, (size_t)schema->n_children));
    return ffnn_table_create_tiles(table);
}

ffnn_status ffnn_table_bind(ffnn_session *session, const struct ArrowSchema *schema,
                            const size_t *positions, size_t count, ffnn_table **table)
{
    if (table)
        *table = NULL;
    if (!session || !schema || !table || (count && !positions))
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "session, schema, positions or the pointer for the new table is NULL");
    ffnn_table *made = calloc(1, sizeof *made + session->threads * sizeof(ffnn_table_tile));
    if (!made)
        return ffnn_no_memory("a table");
    made->session = session;
    session->other_references++;
    const ffnn_status status = bind(made, schema, positions, count);
    if (status == FFNN_OK)
        *table = made;
    else
        ffnn_table_free(made);
    return status;
}
