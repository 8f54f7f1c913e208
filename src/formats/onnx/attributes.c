/* A node's attributes, and the constant inputs that serve as parameters. */
#include <string.h>

#include "formats/onnx/operators.h"

/* The letter that follows "name:" in the list, or 0. */
static char listed_type(const char *understood, const char *name)
{
    const size_t length = strlen(name);
    for (const char *item = understood; *item; item += strspn(item, " ")) {
        if (strncmp(item, name, length) == 0 && strcspn(item, ":") == length)
            return item[length + 1];
        item += strcspn(item, " ");
    }
    return 0;
}

ffnn_status onnx_check_attributes(const pb_node *node, const char *understood)
{
    static const char letters[] = "?fistgFIS"; /* indexed by PB_FLOAT and the rest */
    for (size_t i = 0; i < node->n_attribute; i++) {
        const pb_attribute *attribute = node->attribute[i];
        const char *name = pb_text(attribute->name);
        const char letter = listed_type(understood, name);
        if (!letter)
            return onnx_refuse("its attribute '%s' is not supported", name);
        if ((uint32_t)attribute->type > PB_STRINGS || letters[attribute->type] != letter ||
            (attribute->type == PB_TENSOR && !attribute->t))
            return onnx_invalid("its attribute '%s' has the wrong type", name);
        if (pb_find_attribute(node->attribute, i, name))
            return onnx_invalid("its attribute '%s' is given twice", name);
    }
    return FFNN_OK;
}

const pb_attribute *onnx_attribute(const onnx_call *call, const char *name)
{
    return pb_find_attribute(call->node->attribute, call->node->n_attribute, name);
}

int64_t onnx_int(const onnx_call *call, const char *name, int64_t otherwise)
{
    const pb_attribute *attribute = onnx_attribute(call, name);
    return attribute ? attribute->i : otherwise;
}

float onnx_float(const onnx_call *call, const char *name, float otherwise)
{
    const pb_attribute *attribute = onnx_attribute(call, name);
    return attribute ? attribute->f : otherwise;
}

ffnn_status onnx_choice(const onnx_call *call, const char *name, const char *const *choices,
                        size_t *index)
{
    const pb_attribute *attribute = onnx_attribute(call, name);
    *index = 0;
    if (!attribute)
        return FFNN_OK;
    const size_t length = attribute->s.len;
    const char *text = length ? (const char *)attribute->s.data : "";
    for (; choices[*index]; ++*index)
        if (pb_spells(attribute->s, choices[*index]))
            return FFNN_OK;
    return onnx_refuse("%s '%.*s' is not supported", name, (int)length, text);
}

static onnx_tensor vector(ffnn_element type, size_t count, const void *data)
{
    return onnx_constant(type, (onnx_shape){.rank = 1, .dims = {count}}, data);
}

onnx_tensor onnx_list(const onnx_call *call, const char *name)
{
    const pb_attribute *attribute = onnx_attribute(call, name);
    switch (attribute ? attribute->type : 0) {
    case PB_FLOAT:
        return onnx_constant(FFNN_FLOAT32, (onnx_shape){0}, &attribute->f);
    case PB_INT:
        return onnx_constant(FFNN_INT64, (onnx_shape){0}, &attribute->i);
    case PB_STRING:
        return onnx_constant(FFNN_STRING, (onnx_shape){0}, &attribute->s);
    case PB_FLOATS:
        return vector(FFNN_FLOAT32, attribute->n_floats, attribute->floats);
    case PB_INTS:
        return vector(FFNN_INT64, attribute->n_ints, attribute->ints);
    case PB_STRINGS:
        return vector(FFNN_STRING, attribute->n_strings, attribute->strings);
    default:
        return vector(FFNN_INT64, 0, NULL);
    }
}

ffnn_status onnx_constant_attribute(onnx_call *call, const char *name, onnx_tensor *constant)
{
    const pb_attribute *attribute = onnx_attribute(call, name);
    if (attribute && attribute->type == PB_TENSOR)
        return onnx_decode(call->reader, attribute->t, constant);
    *constant = onnx_list(call, name);
    return onnx_encode_texts(call->context, constant);
}

ffnn_status onnx_parameter(const onnx_call *call, size_t input, const char *name, onnx_tensor *list)
{
    *list = call->in[input] ? *call->in[input] : onnx_list(call, name);
    return onnx_require_constant(list, name);
}

bool onnx_all_equal(const onnx_call *call, const char *name, int64_t value)
{
    const onnx_tensor list = onnx_list(call, name);
    for (size_t i = 0; i < onnx_count(&list); i++)
        if (onnx_integer(&list, i) != value)
            return false;
    return true;
}

ffnn_status onnx_single_number(const onnx_tensor *tensor, const char *what, onnx_number *number)
{
    FFNN_TRY(onnx_require_constant(tensor, what));
    if (onnx_count(tensor) != 1)
        return onnx_invalid("%s must be one number", what);
    *number = onnx_get(tensor, 0);
    return FFNN_OK;
}

int64_t onnx_integer(const onnx_tensor *list, size_t index)
{
    return (int64_t)fmin(fmax(onnx_get(list, index).value, -0x1p60), 0x1p60);
}

ffnn_status onnx_index_at(const onnx_tensor *indices, size_t i, size_t length, size_t *position)
{
    const int64_t index = onnx_integer(indices, i);
    if (index < -(int64_t)length || index >= (int64_t)length)
        return onnx_invalid("index %lld is outside an axis of length %zu", (long long)index,
                            length);
    *position = (size_t)(index < 0 ? index + (int64_t)length : index);
    return FFNN_OK;
}

ffnn_status onnx_axis_set(const onnx_tensor *list, size_t rank, bool *axes)
{
    for (size_t i = 0; i < onnx_count(list); i++) {
        size_t axis = 0;
        FFNN_TRY(onnx_axis(onnx_integer(list, i), rank, &axis));
        if (axes[axis])
            return onnx_invalid("axis %zu is listed twice", axis);
        axes[axis] = true;
    }
    return FFNN_OK;
}

ffnn_status onnx_listed_shape(const onnx_tensor *list, onnx_shape *shape)
{
    if (list->kind != ONNX_CONSTANT)
        return onnx_require_constant(list, "the shape");
    *shape = (onnx_shape){0};
    for (size_t i = 0; i < onnx_count(list); i++) {
        if (onnx_integer(list, i) < 0)
            return onnx_invalid("axis %zu has a negative length", i);
        FFNN_TRY(
            onnx_push_axis(shape, (size_t)onnx_integer(list, i), onnx_get(list, i).times_batch));
    }
    return FFNN_OK;
}
