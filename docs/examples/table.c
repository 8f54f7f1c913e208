/* Score an Arrow table, name the results, and say why a row is bad: table MODEL
 * Any Arrow library exports these two structs; here they are filled in by hand. */
#include <math.h>

#include "check.h"

enum { ROWS = 3, COLUMNS = 4, CLASSES = 3 };

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static void score(const ffnn_model *model, const struct ArrowSchema *schema,
                  const struct ArrowArray *batch)
{
    ffnn_session *session;
    ffnn_table *table;
    check(ffnn_session_create(model, NULL, &session));
    check(ffnn_table_bind(session, schema, NULL, 0, &table)); /* once, by name */

    float scores[ROWS * CLASSES];
    uint8_t is_bad[ROWS];
    int32_t best[ROWS];
    check(ffnn_table_run(table, batch, scores, is_bad)); /* for each batch; allocates nothing */
    check(ffnn_top_classes(model, 0, scores, ROWS, 1, best));

    ffnn_result_column *columns;
    size_t count;
    check(ffnn_result_columns(model, 1, NULL, 0, &columns, &count));
    printf("%s %s\n", columns[0].name, columns[1].name);
    for (size_t row = 0; row < ROWS; row++) {
        const char *reason;
        if (is_bad[row]) {
            check(ffnn_table_explain_row(table, batch, row, &reason, NULL));
            puts(reason);
        } else {
            const size_t class_index = (size_t)best[row];
            printf("%s %.2f\n", ffnn_model_label(model, 0, class_index),
                   scores[row * CLASSES + class_index]);
        }
    }
    ffnn_buffer_free(columns);
    ffnn_table_free(table);
    ffnn_session_free(session);
}

int main(int argc, char **argv)
{
    const char *names[] = {"petal length (cm)", "petal width (cm)", "sepal length (cm)",
                           "sepal width (cm)"};
    const double numbers[][ROWS] = {
        {1.4, 5.2, 4.1}, {0.2, 2.3, NAN}, {5.1, 6.7, 5.7}, {3.5, 3, 2.8}};

    const void *buffers[COLUMNS][2] = {{NULL}}, *no_nulls[] = {NULL};
    struct ArrowSchema schemas[COLUMNS], *child_schemas[COLUMNS];
    struct ArrowArray arrays[COLUMNS], *child_arrays[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        buffers[i][1] = numbers[i];
        schemas[i] =
            (struct ArrowSchema){.format = "g", .name = names[i], .release = release_schema};
        arrays[i] = (struct ArrowArray){
            .length = ROWS, .n_buffers = 2, .buffers = buffers[i], .release = release_array};
        child_schemas[i] = &schemas[i];
        child_arrays[i] = &arrays[i];
    }
    const struct ArrowSchema schema = {.format = "+s",
                                       .n_children = COLUMNS,
                                       .children = child_schemas,
                                       .release = release_schema};
    const struct ArrowArray batch = {.length = ROWS,
                                     .n_buffers = 1,
                                     .buffers = no_nulls,
                                     .n_children = COLUMNS,
                                     .children = child_arrays,
                                     .release = release_array};

    ffnn_model *model;
    if (argc != 2)
        return 2;
    check(ffnn_model_load(argv[1], NULL, &model));
    if (ffnn_model_output_width(model) == CLASSES)
        score(model, &schema, &batch);
    ffnn_model_free(model);
    return 0;
}
