#include "formats/safetensors/header.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "formats/json.h"
#include "formats/properties.h"

enum { MAX_HEADER_BYTES = 100000000 };

#define METADATA_KEY "__metadata__"
#define invalid(...) ffnn_fail(FFNN_ERR_FORMAT, __VA_ARGS__)

static ffnn_element element_type(const char *dtype)
{
    static const char *const names[] = {
        [FFNN_FLOAT32] = "F32",   [FFNN_FLOAT64] = "F64", [FFNN_FLOAT16] = "F16",
        [FFNN_BFLOAT16] = "BF16", [FFNN_INT8] = "I8",     [FFNN_INT16] = "I16",
        [FFNN_INT32] = "I32",     [FFNN_INT64] = "I64",   [FFNN_UINT8] = "U8",
        [FFNN_UINT16] = "U16",    [FFNN_UINT32] = "U32",  [FFNN_UINT64] = "U64",
        [FFNN_BOOL] = "BOOL"};
    for (size_t type = 0; type < FFNN_COUNT(names); type++)
        if (names[type] && strcmp(names[type], dtype) == 0)
            return (ffnn_element)type;
    return (ffnn_element)0;
}

static bool get_size(const json_t *array, size_t index, size_t *size)
{
    const json_t *item = json_array_get(array, index);
    *size = (size_t)json_integer_value(item);
    return json_is_integer(item) && json_integer_value(item) >= 0;
}

static ffnn_status describe(tensor_file *file, const json_t *entry, size_t data_start,
                            stored_tensor *tensor)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    size_t start = 0;
    size_t end = 0;
    if (!dtype || !json_is_array(shape) || json_array_size(offsets) != 2 ||
        !get_size(offsets, 0, &start) || !get_size(offsets, 1, &end) || end < start)
        return invalid("tensor '%s' needs a dtype, a shape and two data_offsets", tensor->name);
    if (end > file->source->length - data_start)
        return invalid("tensor '%s' runs past the end of the file, which may be cut short",
                       tensor->name);
    tensor->dtype = ffnn_memory_print(&file->pool, "%s", dtype);
    if (!tensor->dtype)
        return ffnn_memory_failure(&file->pool);
    tensor->type = element_type(dtype);
    tensor->offset = data_start + start;
    tensor->bytes = end - start;
    tensor->rank = json_array_size(shape);
    tensor->count = 1;
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        size_t length = 0;
        if (!get_size(shape, axis, &length) ||
            !ffnn_multiply_fits(tensor->count, length, &tensor->count))
            return invalid("tensor '%s' has an impossible shape", tensor->name);
        if (axis < FFNN_COUNT(tensor->dims))
            tensor->dims[axis] = length;
    }
    size_t bytes = 0;
    if (tensor->type &&
        (!ffnn_multiply_fits(tensor->count, ffnn_element_size(tensor->type), &bytes) ||
         bytes != tensor->bytes))
        return invalid("the %zu bytes of tensor '%s' do not match its shape", tensor->bytes,
                       tensor->name);
    return FFNN_OK;
}

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int by_offset(const void *left, const void *right)
{
    const stored_tensor *a = left;
    const stored_tensor *b = right;
    return a->offset != b->offset ? compare_sizes(a->offset, b->offset)
                                  : compare_sizes(a->bytes, b->bytes);
}

/* "2.weight" comes before "10.weight". */
static int by_name(const void *left, const void *right)
{
    const char *a = ((const stored_tensor *)left)->name;
    const char *b = ((const stored_tensor *)right)->name;
    for (;;) {
        const size_t digits = strspn(a, "0123456789");
        const size_t other_digits = strspn(b, "0123456789");
        if (digits && other_digits && digits != other_digits)
            return compare_sizes(digits, other_digits);
        const size_t step = ffnn_max(digits, 1);
        const int order = strncmp(a, b, step);
        if (order || !*a)
            return order;
        a += step;
        b += step;
    }
}

static ffnn_status list_tensors(tensor_file *file, json_t *root, size_t data_start)
{
    file->tensors = ffnn_memory_zeroed(&file->pool, json_object_size(root), sizeof *file->tensors);
    if (!file->tensors)
        return ffnn_memory_failure(&file->pool);
    for (void *item = json_object_iter(root); item; item = json_object_iter_next(root, item)) {
        if (strcmp(json_object_iter_key(item), METADATA_KEY) == 0)
            continue;
        stored_tensor *tensor = &file->tensors[file->count++];
        tensor->name = ffnn_memory_print(&file->pool, "%s", json_object_iter_key(item));
        if (!tensor->name)
            return ffnn_memory_failure(&file->pool);
        FFNN_TRY(describe(file, json_object_iter_value(item), data_start, tensor));
    }
    qsort(file->tensors, file->count, sizeof *file->tensors, by_offset);
    size_t covered = data_start;
    for (size_t i = 0; i < file->count; covered += file->tensors[i++].bytes)
        if (file->tensors[i].offset != covered)
            return invalid("tensor '%s' overlaps another, or follows a gap", file->tensors[i].name);
    if (covered != file->source->length)
        return invalid("%zu bytes follow the last tensor", file->source->length - covered);

    qsort(file->tensors, file->count, sizeof *file->tensors, by_name);
    for (size_t i = 0; i < file->count; i++)
        FFNN_TRY(ffnn_name_map_put(&file->by_name, file->tensors[i].name, i));
    return FFNN_OK;
}

/* The format allows only strings. Anything else is kept as its JSON. */
static const char *text_of(ffnn_memory_pool *pool, const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : ffnn_json_print(pool, value);
}

static ffnn_status read_metadata(ffnn_memory_pool *pool, json_t *metadata, ffnn_graph *graph)
{
    const char **texts = ffnn_memory_new(pool, json_object_size(metadata), 2 * sizeof *texts);
    if (!texts)
        return ffnn_memory_failure(pool);
    size_t count = 0;
    for (void *item = json_object_iter(metadata); item;
         item = json_object_iter_next(metadata, item), count++) {
        texts[2 * count] = json_object_iter_key(item);
        texts[2 * count + 1] = text_of(pool, json_object_iter_value(item));
    }
    return ffnn_keep_properties(pool, texts, count, graph);
}

/* Metadata may hold any character, and Jansson takes no NUL in a key. U+FFFD stands in for it. */
static void replace_escaped_nuls(char *text, size_t length)
{
    static const char nul[] = {'u', '0', '0', '0', '0'}, stand_in[] = {'u', 'f', 'f', 'f', 'd'};
    for (size_t i = 0; i + sizeof nul < length; i += text[i] == '\\' ? 2 : 1)
        if (text[i] == '\\' && memcmp(text + i + 1, nul, sizeof nul) == 0)
            memcpy(text + i + 1, stand_in, sizeof stand_in);
}

ffnn_status tensor_file_open(tensor_file *file, ffnn_graph *graph)
{
    uint64_t length = 0;
    FFNN_TRY(ffnn_source_read(file->source, 0, sizeof length, &length));
    if (length > MAX_HEADER_BYTES)
        return ffnn_fail(FFNN_ERR_LIMIT, "the safetensors header passes the limit of 100 MB");
    if (length > file->source->length - sizeof length)
        return invalid("the safetensors header runs past the end of the file, which may be cut "
                       "short");
    file->pool.allowance = FFNN_BASE_ALLOWANCE;
    ffnn_memory_grant(&file->pool, file->source->length);
    char *text = ffnn_memory_new(&file->pool, length, 1);
    if (!text)
        return ffnn_memory_failure(&file->pool);
    FFNN_TRY(ffnn_source_read(file->source, sizeof length, length, text));
    replace_escaped_nuls(text, length);
    json_t *root = NULL;
    FFNN_TRY(ffnn_json_parse(&file->pool, text, length, "the safetensors header", &root));
    FFNN_TRY(list_tensors(file, root, sizeof length + length));
    return read_metadata(&file->pool, json_object_get(root, METADATA_KEY), graph);
}

void tensor_file_close(tensor_file *file)
{
    ffnn_name_map_clear(&file->by_name);
    ffnn_memory_clear(&file->pool);
}

ffnn_status tensor_file_read(tensor_file *file, stored_tensor *tensor, const void **data)
{
    if (!ffnn_is_real(tensor->type))
        return ffnn_fail(FFNN_ERR_UNSUPPORTED,
                         "tensor '%s' holds %s; weights must be F32, F64, F16 or BF16",
                         tensor->name, tensor->dtype);
    void *elements = ffnn_memory_new(&file->pool, tensor->bytes, 1);
    if (!elements)
        return ffnn_memory_failure(&file->pool);
    tensor->is_used = true;
    *data = elements;
    return ffnn_source_read(file->source, tensor->offset, tensor->bytes, elements);
}
