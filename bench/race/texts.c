/* Text columns. The input matrix holds a category's position, and each side gets the text itself.
 */
#include "race.h"

#include <stdint.h>
#include <string.h>

static bool is_text(const course *course, size_t column)
{
    return ffnn_model_column_kind(course->model, column) == FFNN_COLUMN_TEXT;
}

bool has_text(const course *course)
{
    bool has = false;
    for (size_t column = 0; course->model && column < course->input_width; column++)
        has |= is_text(course, column);
    return has;
}

static float cell_at(const course *course, size_t batch, size_t row, size_t column)
{
    if (course->input_type != FLOAT32)
        die("a model with text needs float32 input");
    return ((const float *)course->batches[batch])[row * course->input_width + column];
}

const char *text_at(const course *course, size_t batch, size_t row, size_t column)
{
    const size_t position = (size_t)cell_at(course, batch, row, column);
    return position < ffnn_model_category_count(course->model, column)
               ? ffnn_model_category(course->model, column, position)
               : "in no category";
}

static void keep_schema(struct ArrowSchema *schema)
{
    (void)schema;
}

static void keep_array(struct ArrowArray *array)
{
    (void)array;
}

static struct ArrowSchema *new_schema(const char *format, size_t children)
{
    struct ArrowSchema *schema = allocate(1, sizeof *schema);
    *schema = (struct ArrowSchema){.format = format,
                                   .n_children = (int64_t)children,
                                   .children = allocate(children, sizeof(void *)),
                                   .release = keep_schema};
    return schema;
}

static struct ArrowArray *new_array(size_t rows, size_t buffers, size_t children)
{
    struct ArrowArray *array = allocate(1, sizeof *array);
    *array = (struct ArrowArray){.length = (int64_t)rows,
                                 .n_buffers = (int64_t)buffers,
                                 .buffers = allocate(buffers, sizeof(void *)),
                                 .n_children = (int64_t)children,
                                 .children = allocate(children, sizeof(void *)),
                                 .release = keep_array};
    return array;
}

const struct ArrowSchema *arrow_schema(const course *course)
{
    struct ArrowSchema *table = new_schema("+s", course->input_width);
    for (size_t column = 0; column < course->input_width; column++)
        table->children[column] = new_schema(is_text(course, column) ? "U" : "f", 0);
    return table;
}

static struct ArrowArray *text_column(const course *course, size_t batch, size_t column)
{
    int64_t *ends = allocate(course->rows + 1, sizeof *ends);
    for (size_t row = 0; row < course->rows; row++)
        ends[row + 1] = ends[row] + (int64_t)strlen(text_at(course, batch, row, column));
    char *bytes = allocate((size_t)ends[course->rows], 1);
    for (size_t row = 0; row < course->rows; row++)
        memcpy(bytes + ends[row], text_at(course, batch, row, column),
               (size_t)(ends[row + 1] - ends[row]));
    struct ArrowArray *array = new_array(course->rows, 3, 0);
    array->buffers[1] = ends;
    array->buffers[2] = bytes;
    return array;
}

static struct ArrowArray *number_column(const course *course, size_t batch, size_t column)
{
    float *numbers = allocate(course->rows, sizeof *numbers);
    for (size_t row = 0; row < course->rows; row++)
        numbers[row] = cell_at(course, batch, row, column);
    struct ArrowArray *array = new_array(course->rows, 2, 0);
    array->buffers[1] = numbers;
    return array;
}

const struct ArrowArray *arrow_batch(const course *course, size_t batch)
{
    struct ArrowArray *table = new_array(course->rows, 1, course->input_width);
    for (size_t column = 0; column < course->input_width; column++)
        table->children[column] =
            (is_text(course, column) ? text_column : number_column)(course, batch, column);
    return table;
}
