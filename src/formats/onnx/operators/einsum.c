/* Einsum: reading the equation, and multiplying its operands two at a time. */
#include <string.h>

#include "formats/onnx/operators.h"

/* A letter is its own label. The axes of an ellipsis count down to 0, so that they broadcast. */
enum { LABEL_COUNT = 128 };

typedef struct {
    const char *text; /* without spaces */
    const char *next;
    size_t ellipsis;          /* the most axes that one stands for */
    size_t uses[LABEL_COUNT]; /* by the operands that have not been multiplied yet */
} equation;

static ffnn_status malformed(const equation *e)
{
    return onnx_invalid("the equation '%.100s' does not fit its operands", e->text);
}

static ffnn_status push_label(onnx_labels *labels, size_t label)
{
    if (labels->count == ONNX_MAX_RANK)
        return ffnn_fail(FFNN_ERR_LIMIT, "a tensor passes the limit of %d axes", ONNX_MAX_RANK);
    labels->of_axis[labels->count++] = (uint8_t)label;
    return FFNN_OK;
}

/* One term, in which an ellipsis stands for `ellipsis` axes. */
static ffnn_status read_term(equation *e, size_t ellipsis, onnx_labels *labels)
{
    *labels = (onnx_labels){0};
    for (bool has_ellipsis = false; *e->next && *e->next != ',' && *e->next != '-';) {
        if (!has_ellipsis && strncmp(e->next, "...", 3) == 0) {
            has_ellipsis = true;
            e->next += 3;
            for (size_t label = ellipsis; label-- > 0;)
                FFNN_TRY(push_label(labels, label));
            continue;
        }
        const unsigned char letter = (unsigned char)*e->next++;
        if ((letter | 0x20) < 'a' || (letter | 0x20) > 'z')
            return malformed(e);
        FFNN_TRY(push_label(labels, letter));
    }
    return FFNN_OK;
}

static ffnn_status read_operand(equation *e, size_t rank, onnx_labels *labels)
{
    const char *start = e->next;
    FFNN_TRY(read_term(e, 0, labels));
    const size_t ellipsis = rank > labels->count ? rank - labels->count : 0;
    e->next = start;
    FFNN_TRY(read_term(e, ellipsis, labels));
    e->ellipsis = ffnn_max(e->ellipsis, ellipsis);
    for (size_t axis = 0; axis < labels->count; axis++)
        e->uses[labels->of_axis[axis]]++;
    return labels->count == rank ? FFNN_OK : malformed(e);
}

/* Without an arrow, it is the ellipsis, and then the letters that appear once, in order. */
static ffnn_status read_result(equation *e, onnx_labels *result)
{
    *result = (onnx_labels){0};
    if (!*e->next) {
        for (size_t label = e->ellipsis; label-- > 0;)
            FFNN_TRY(push_label(result, label));
        for (size_t label = 'A'; label < LABEL_COUNT; label++)
            if (e->uses[label] == 1)
                FFNN_TRY(push_label(result, label));
        return FFNN_OK;
    }
    if (strncmp(e->next, "->", 2) != 0)
        return malformed(e);
    e->next += 2;
    FFNN_TRY(read_term(e, e->ellipsis, result));
    for (size_t axis = 0; axis < result->count; axis++)
        if (!e->uses[result->of_axis[axis]] ||
            onnx_find_label(result, result->of_axis[axis]) != axis)
            return malformed(e);
    return *e->next ? malformed(e) : FFNN_OK;
}

static ffnn_status read_equation(const onnx_call *call, equation *e, onnx_labels *operands,
                                 onnx_labels *result)
{
    ffnn_memory_pool *pool = &call->context->pool;
    const pb_attribute *attribute = onnx_attribute(call, "equation");
    if (!attribute)
        return onnx_invalid("it needs an equation");
    char *text = ffnn_memory_zeroed(pool, attribute->s.len + 1, 1);
    if (!text)
        return ffnn_memory_failure(pool);
    e->text = e->next = text;
    for (size_t i = 0; i < attribute->s.len; i++)
        if (attribute->s.data[i] != ' ')
            *text++ = (char)attribute->s.data[i];
    for (size_t i = 0; i < call->node->n_input; i++) {
        if (i > 0 && *e->next++ != ',')
            return malformed(e);
        FFNN_TRY(read_operand(e, call->in[i]->shape.rank, &operands[i]));
    }
    return read_result(e, result);
}

static void use_up(equation *e, const onnx_labels *labels)
{
    for (size_t axis = 0; axis < labels->count; axis++)
        e->uses[labels->of_axis[axis]]--;
}

/* Add to `kept` those of `labels` that the result or a later operand needs. */
static ffnn_status keep_needed(const equation *e, const onnx_labels *labels,
                               const onnx_labels *result, onnx_labels *kept)
{
    for (size_t axis = 0; axis < labels->count; axis++) {
        const uint8_t label = labels->of_axis[axis];
        const bool is_needed = e->uses[label] || onnx_find_label(result, label) < result->count;
        if (is_needed && onnx_find_label(kept, label) == kept->count)
            FFNN_TRY(push_label(kept, label));
    }
    return FFNN_OK;
}

ffnn_status onnx_lower_einsum(onnx_call *call)
{
    onnx_context *context = call->context;
    const size_t count = call->node->n_input;
    equation e = {0};
    onnx_labels result = {0},
                *operands = ffnn_memory_zeroed(&context->pool, count, sizeof *operands);
    if (!operands)
        return ffnn_memory_failure(&context->pool);
    FFNN_TRY(read_equation(call, &e, operands, &result));
    onnx_factor product = {*call->in[0], operands[0]};
    if (count == 1)
        return onnx_sum_out(context, product, &result, call->out);
    use_up(&e, &operands[0]);
    for (size_t i = 1; i < count; i++) {
        onnx_labels kept = i + 1 < count ? (onnx_labels){0} : result;
        use_up(&e, &operands[i]);
        FFNN_TRY(keep_needed(&e, &product.labels, &result, &kept));
        FFNN_TRY(keep_needed(&e, &operands[i], &result, &kept));
        FFNN_TRY(onnx_contract(context, product, (onnx_factor){*call->in[i], operands[i]}, &kept,
                               call->out));
        product = (onnx_factor){*call->out, kept};
    }
    return FFNN_OK;
}
