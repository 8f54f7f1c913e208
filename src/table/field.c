/* Arrow's format strings, and the checks on the structure of its schemas and arrays. */
#include "table/field.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"

/* A list of dictionaries of runs is as deep as is useful; a schema that loops is deeper. */
enum { MAX_DEPTH = 4 };

/* No product of an index and an entry's size overflows. */
#define MAX_ENTRIES (PTRDIFF_MAX / 64)

static const struct {
    const char *format;
    ffnn_arrow_type type;
    ffnn_element element;
    uint8_t size, buffers, children;
} layouts[] = {
    {"f", FFNN_ARROW_NUMBER, FFNN_FLOAT32, 4, 2, 0},
    {"g", FFNN_ARROW_NUMBER, FFNN_FLOAT64, 8, 2, 0},
    {"e", FFNN_ARROW_NUMBER, FFNN_FLOAT16, 2, 2, 0},
    {"l", FFNN_ARROW_NUMBER, FFNN_INT64, 8, 2, 0},
    {"i", FFNN_ARROW_NUMBER, FFNN_INT32, 4, 2, 0},
    {"s", FFNN_ARROW_NUMBER, FFNN_INT16, 2, 2, 0},
    {"c", FFNN_ARROW_NUMBER, FFNN_INT8, 1, 2, 0},
    {"L", FFNN_ARROW_NUMBER, FFNN_UINT64, 8, 2, 0},
    {"I", FFNN_ARROW_NUMBER, FFNN_UINT32, 4, 2, 0},
    {"S", FFNN_ARROW_NUMBER, FFNN_UINT16, 2, 2, 0},
    {"C", FFNN_ARROW_NUMBER, FFNN_UINT8, 1, 2, 0},
    {"b", FFNN_ARROW_BOOLEAN, FFNN_BOOL, 0, 2, 0},
    {"n", FFNN_ARROW_NULL, FFNN_BOOL, 0, 0, 0},
    {"d:", FFNN_ARROW_DECIMAL, FFNN_FLOAT64, 16, 2, 0},
    {"_pli128", FFNN_ARROW_DECIMAL, FFNN_FLOAT64, 16, 2, 0}, /* polars' Int128 */
    {"u", FFNN_ARROW_STRING, FFNN_STRING, 4, 3, 0},
    {"U", FFNN_ARROW_STRING, FFNN_STRING, 8, 3, 0},
    {"vu", FFNN_ARROW_STRING_VIEW, FFNN_STRING, 16, 3, 0},
    /* Some Parquet writers store text as plain bytes. */
    {"z", FFNN_ARROW_STRING, FFNN_STRING, 4, 3, 0},
    {"Z", FFNN_ARROW_STRING, FFNN_STRING, 8, 3, 0},
    {"vz", FFNN_ARROW_STRING_VIEW, FFNN_STRING, 16, 3, 0},
    {"+r", FFNN_ARROW_RUNS, 0, 0, 0, 2},
    {"+w:", FFNN_ARROW_FIXED_LIST, 0, 0, 1, 1},
    {"+l", FFNN_ARROW_LIST, 0, 4, 2, 1},
    {"+L", FFNN_ARROW_LIST, 0, 8, 2, 1},
    {"+vl", FFNN_ARROW_LIST_VIEW, 0, 4, 3, 1},
    {"+vL", FFNN_ARROW_LIST_VIEW, 0, 8, 3, 1},
    {"+s", FFNN_ARROW_STRUCT, 0, 0, 1, 0},
};

static ffnn_status malformed(const char *what)
{
    return ffnn_fail(FFNN_ERR_ARGUMENT, "has a malformed schema: %s", what);
}

/* How many numbers "1,-2,3" holds; 0 if it is anything else. */
static size_t parse_parameters(const char *text, long *numbers, size_t capacity)
{
    for (size_t count = 0; count < capacity; count++) {
        char *end = NULL;
        numbers[count] = strtol(text, &end, 10);
        if (end == text || numbers[count] < -INT32_MAX || numbers[count] > INT32_MAX)
            return 0;
        if (*end != ',')
            return *end ? 0 : count + 1;
        text = end + 1;
    }
    return 0;
}

static ffnn_status take_parameters(ffnn_field *field, const char *text)
{
    long numbers[3] = {0, 0, 128};
    const size_t count = parse_parameters(text, numbers, FFNN_COUNT(numbers));
    if (field->type == FFNN_ARROW_FIXED_LIST) {
        field->size = (uint32_t)numbers[0];
        return count == 1 && numbers[0] >= 0 ? FFNN_OK : malformed("its list has no size");
    }
    const long bits = numbers[2];
    if (count < 2 || (bits != 32 && bits != 64 && bits != 128 && bits != 256))
        return malformed("its decimals have no scale or width");
    field->scale = (int32_t)numbers[1];
    field->size = (uint32_t)bits / 8;
    return FFNN_OK;
}

static ffnn_status parse_format(ffnn_field *field, const char *format)
{
    for (size_t i = 0; i < FFNN_COUNT(layouts); i++) {
        const size_t length = strlen(layouts[i].format);
        const bool has_parameters = layouts[i].format[length - 1] == ':';
        if (strncmp(format, layouts[i].format, length + !has_parameters) != 0)
            continue;
        field->type = layouts[i].type;
        field->element = layouts[i].element;
        field->size = layouts[i].size;
        field->buffer_count = layouts[i].buffers;
        field->child_count = layouts[i].children;
        return has_parameters ? take_parameters(field, format + length) : FFNN_OK;
    }
    if (format[0] == 't')
        return ffnn_fail(FFNN_ERR_ARGUMENT, "holds dates, times or durations; convert them to the "
                                            "numbers that the model was trained on");
    return ffnn_fail(FFNN_ERR_ARGUMENT, "holds neither numbers nor text (Arrow format '%s')",
                     format);
}

static bool is_integer(const ffnn_field *field)
{
    return field->type == FFNN_ARROW_NUMBER && !ffnn_is_real(field->element);
}

static ffnn_status parse(ffnn_field *field, const struct ArrowSchema *schema, int depth);

static ffnn_status parse_child(ffnn_field **child, const struct ArrowSchema *schema, int depth)
{
    if (depth == MAX_DEPTH)
        return malformed("it is nested too deeply");
    *child = calloc(1, sizeof **child);
    return *child ? parse(*child, schema, depth + 1) : ffnn_no_memory("a table");
}

static ffnn_status parse(ffnn_field *field, const struct ArrowSchema *schema, int depth)
{
    if (!schema || !schema->release || !schema->format)
        return malformed("it is NULL, or has been released");
    FFNN_TRY(parse_format(field, schema->format));
    if (field->type == FFNN_ARROW_STRUCT && schema->n_children > 0)
        field->child_count = schema->n_children;
    if (schema->n_children != field->child_count || (schema->n_children && !schema->children))
        return malformed("it has the wrong number of children");

    if (schema->dictionary) {
        if (!is_integer(field))
            return malformed("its dictionary's indices are not integers");
        field->type = FFNN_ARROW_DICTIONARY;
        return parse_child(&field->values, schema->dictionary, depth);
    }
    if (field->type == FFNN_ARROW_RUNS) {
        FFNN_TRY(parse_child(&field->run_ends, schema->children[0], depth));
        if (!is_integer(field->run_ends) || field->run_ends->size == 1)
            return malformed("its runs' ends are not 16, 32 or 64-bit integers");
    }
    if (field->type == FFNN_ARROW_RUNS || ffnn_field_is_list(field))
        return parse_child(&field->values, schema->children[field->child_count - 1], depth);
    return FFNN_OK;
}

ffnn_status ffnn_field_parse(ffnn_field *field, const struct ArrowSchema *schema)
{
    return parse(field, schema, 0);
}

static void free_child(ffnn_field *child)
{
    if (child)
        ffnn_field_clear(child);
    free(child);
}

void ffnn_field_clear(ffnn_field *field)
{
    free_child(field->values);
    free_child(field->run_ends);
    free(field->entries);
}

/* ---- Arrays ---- */

static bool has_right_buffer_count(const ffnn_field *field, int64_t count)
{
    if (count == field->buffer_count)
        return true;
    /* Some producers give the null type an unused bitmap. */
    return field->type == FFNN_ARROW_NULL
               ? count == 1
               : field->type == FFNN_ARROW_STRING_VIEW && count > field->buffer_count;
}

/* Whatever lies beyond the bitmap and `data`. Apart, so that a plain column takes no stack frame.
 */
static __attribute__((noinline)) const char *attach_rest(ffnn_field *field,
                                                         const struct ArrowArray *array)
{
    size_t needed = 0;
    switch (field->type) {
    case FFNN_ARROW_STRING_VIEW:
        return array->n_buffers > 3 && !array->buffers[array->n_buffers - 1]
                   ? "the sizes of its strings' buffers are NULL"
                   : NULL;
    case FFNN_ARROW_DICTIONARY:
        field->has_entries = false;
        return ffnn_field_attach(field->values, array->dictionary, 0);
    case FFNN_ARROW_RUNS: {
        const char *fault = ffnn_field_attach(field->run_ends, array->children[0], 0);
        return fault
                   ? fault
                   : ffnn_field_attach(field->values, array->children[1], field->run_ends->length);
    }
    case FFNN_ARROW_FIXED_LIST:
        if (!ffnn_multiply_fits(field->offset + field->length, field->size, &needed))
            return "a length or an offset is negative or too large";
        return ffnn_field_attach(field->values, array->children[0], field->length ? needed : 0);
    case FFNN_ARROW_LIST_VIEW:
    case FFNN_ARROW_LIST:
        if (field->length && !array->buffers[array->n_buffers - 1])
            return "a buffer is NULL";
        return ffnn_field_attach(field->values, array->children[0], 0);
    default:
        return NULL;
    }
}

const char *ffnn_field_attach(ffnn_field *field, const struct ArrowArray *array, size_t needed)
{
    if (!array || !array->release)
        return "an array is NULL, or has been released";
    if ((uint64_t)array->length > MAX_ENTRIES || (uint64_t)array->offset > MAX_ENTRIES)
        return "a length or an offset is negative or too large";
    if ((size_t)array->length < needed)
        return "an array is shorter than its parent needs";
    if (!has_right_buffer_count(field, array->n_buffers) ||
        (field->buffer_count && !array->buffers))
        return "an array has the wrong number of buffers";
    if (array->n_children != field->child_count || (array->n_children && !array->children))
        return "an array has the wrong number of children";
    if (array->dictionary && field->type != FFNN_ARROW_DICTIONARY)
        return "an array has a dictionary, and its schema has none";

    field->array = array;
    field->length = (size_t)array->length;
    field->offset = (size_t)array->offset;
    field->validity = field->buffer_count && array->null_count ? array->buffers[0] : NULL;
    field->data = field->buffer_count > 1 ? array->buffers[1] : NULL;
    if (field->length && field->buffer_count && array->null_count > 0 && !field->validity)
        return "an array has nulls, and no bitmap to say where";
    if (field->length && field->buffer_count > 1 && !field->data)
        return "a buffer is NULL";
    return field->type == FFNN_ARROW_NUMBER ? NULL : attach_rest(field, array);
}
