/* If. A constant condition picks a branch; PyTorch guards squeeze() so. With one that a row
 * computes, both branches are lowered, and the condition chooses between their results.
 *
 * Those may differ in length, as when EmbeddingBag lists the positions that are not padding. Such a
 * ragged tensor is held at its longest, with a mask. It can grow, index, and be reduced. */
#include "formats/onnx/operators.h"

/* In place of a value, for an entry that every row has. */
#define ALWAYS ((ffnn_value)UINT32_MAX)

struct onnx_ragged {
    onnx_tensor entries;    /* along axis 0, with no batch axis */
    const ffnn_value *mask; /* a boolean column for each entry; NULL if all are ALWAYS */
};

static struct onnx_ragged as_ragged(const onnx_tensor *x)
{
    return x->ragged ? *x->ragged : (struct onnx_ragged){*x, NULL};
}

static ffnn_value mask_at(const struct onnx_ragged *x, size_t i)
{
    return x->mask ? x->mask[i] : ALWAYS;
}

static bool is_list(const struct onnx_ragged *x)
{
    return x->entries.kind == ONNX_CONSTANT && x->entries.shape.rank == 1 &&
           !x->entries.times_batch;
}

static ffnn_status refuse_ragged(void)
{
    return onnx_refuse("the shape of its result depends on the input");
}

static ffnn_status make(onnx_context *context, const onnx_tensor *entries, const ffnn_value *mask,
                        onnx_tensor *out)
{
    struct onnx_ragged *ragged = ffnn_memory_new(&context->pool, 1, sizeof *ragged);
    if (!ragged)
        return ffnn_memory_failure(&context->pool);
    *ragged = (struct onnx_ragged){*entries, mask};
    *out = (onnx_tensor){.kind = ONNX_REFUSED, .ragged = ragged};
    return onnx_has_batch(&entries->shape) ? refuse_ragged() : FFNN_OK;
}

/* Whether x has entry i, as a scalar. */
static ffnn_status presence(onnx_context *context, const struct onnx_ragged *x, size_t i,
                            onnx_tensor *out)
{
    const bool is_listed = i < x->entries.shape.dims[0];
    if (!is_listed || mask_at(x, i) == ALWAYS)
        return onnx_scalar(context, FFNN_BOOL, is_listed, out);
    return onnx_rows(context, FFNN_BOOL, (onnx_shape){0}, x->mask[i], out);
}

/* ---- If ---- */

/* One list must begin with the other. */
static ffnn_status merge_lists(onnx_context *context, const onnx_tensor *condition,
                               const struct onnx_ragged *lists, onnx_tensor *out)
{
    const size_t lengths[] = {onnx_count(&lists[0].entries), onnx_count(&lists[1].entries)};
    const size_t longer = lengths[1] > lengths[0];
    ffnn_value *mask = ffnn_memory_new(&context->pool, lengths[longer], sizeof *mask);
    if (!mask)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < lengths[longer]; i++) {
        const bool is_in_both = i < lengths[!longer];
        if (is_in_both &&
            !onnx_is_same(onnx_get(&lists[0].entries, i), onnx_get(&lists[1].entries, i)))
            return refuse_ragged();
        mask[i] = mask_at(&lists[longer], i);
        if (is_in_both && mask[i] == mask_at(&lists[!longer], i))
            continue;
        onnx_tensor has[2];
        for (size_t side = 0; side < 2; side++)
            FFNN_TRY(presence(context, &lists[side], i, &has[side]));
        FFNN_TRY(onnx_choose(context, condition, &has[0], &has[1], has));
        mask[i] = has->value;
    }
    return make(context, &lists[longer].entries, mask, out);
}

static ffnn_status merge(onnx_context *context, const onnx_tensor *condition, const onnx_tensor *a,
                         const onnx_tensor *b, onnx_tensor *out)
{
    bool is_alike = a->shape.rank == b->shape.rank && !onnx_has_batch(&a->shape) &&
                    !onnx_has_batch(&b->shape) &&
                    (a->kind == ONNX_CONSTANT || a->kind == ONNX_ROWS) &&
                    (b->kind == ONNX_CONSTANT || b->kind == ONNX_ROWS);
    for (size_t axis = 0; axis < a->shape.rank; axis++)
        is_alike &= a->shape.dims[axis] == b->shape.dims[axis];
    if (is_alike && onnx_count(a))
        return onnx_choose(context, condition, a, b, out);
    const struct onnx_ragged lists[] = {as_ragged(a), as_ragged(b)};
    return is_list(&lists[0]) && is_list(&lists[1]) ? merge_lists(context, condition, lists, out)
                                                    : refuse_ragged();
}

static ffnn_status lower_branch(onnx_call *call, bool condition, onnx_tensor *results)
{
    const pb_graph *branch = NULL;
    FFNN_TRY(onnx_parse_body(call, condition ? "then_branch" : "else_branch", 0,
                             call->node->n_output, &branch));
    return onnx_lower_body(call->reader, branch, NULL, results);
}

static ffnn_status lower_if(onnx_call *call)
{
    onnx_context *context = call->context;
    onnx_tensor condition = *call->in[0];
    if (condition.kind != ONNX_ROWS || onnx_count(&condition) != 1) {
        onnx_number number;
        FFNN_TRY(onnx_single_number(&condition, "its condition", &number));
        return lower_branch(call, number.value != 0, call->out);
    }
    if (onnx_has_batch(&condition.shape))
        return onnx_mixes_rows();
    condition.shape.rank = 0;
    const size_t count = call->node->n_output;
    onnx_tensor *results = ffnn_memory_new(&context->pool, count, 2 * sizeof *results);
    if (!results)
        return ffnn_memory_failure(&context->pool);
    FFNN_TRY(lower_branch(call, true, results));
    FFNN_TRY(lower_branch(call, false, results + count));
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(merge(context, &condition, &results[i], &results[count + i], &call->out[i]));
    return FFNN_OK;
}

/* ---- Operators on a ragged tensor ---- */

static ffnn_status append(onnx_call *call, const struct onnx_ragged *x)
{
    const struct onnx_ragged more = as_ragged(call->in[1]);
    if (!is_list(x) || !is_list(&more))
        return refuse_ragged();
    onnx_tensor joined;
    FFNN_TRY(onnx_lower_on(call, (onnx_tensor[]){x->entries, more.entries}, &joined));
    const size_t length = onnx_count(&x->entries), total = onnx_count(&joined);
    ffnn_value *mask = ffnn_memory_new(&call->context->pool, total, sizeof *mask);
    if (!mask)
        return ffnn_memory_failure(&call->context->pool);
    for (size_t i = 0; i < total; i++)
        mask[i] = i < length ? mask_at(x, i) : mask_at(&more, i - length);
    return make(call->context, &joined, mask, call->out);
}

/* The mask in a shape that broadcasts to the entries, and how many entries it leaves. */
static ffnn_status read_mask(onnx_context *context, const struct onnx_ragged *x, onnx_tensor *mask,
                             onnx_tensor *length)
{
    const size_t count = x->entries.shape.dims[0];
    onnx_tensor *parts = ffnn_memory_new(&context->pool, count, sizeof *parts);
    if (!parts)
        return ffnn_memory_failure(&context->pool);
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(presence(context, x, i, &parts[i]));
    FFNN_TRY(onnx_join_sequence(context, onnx_sequence(parts, count), 0, true, mask));
    FFNN_TRY(onnx_cast(context, mask, FFNN_INT64, length));
    FFNN_TRY(onnx_reduce(context, FFNN_REDUCE_SUM, length, (bool[ONNX_MAX_RANK]){true}, length));
    length->shape.rank = 0;
    return onnx_insert_axes(context, mask, 1, x->entries.shape.rank - 1, mask);
}

/* Along axis 0 alone. An absent entry becomes a number that changes nothing. */
static ffnn_status reduce(onnx_call *call, const struct onnx_ragged *x)
{
    onnx_context *context = call->context;
    const ffnn_element type = x->entries.type;
    const bool is_max = onnx_is_one_of(call->node, "ReduceMax");
    const bool is_mean = onnx_is_one_of(call->node, "ReduceMean");
    onnx_tensor axes, mask, length, neutral, terms[2];
    FFNN_TRY(onnx_parameter(call, 1, "axes", &axes));
    if (onnx_count(&axes) != 1 || onnx_integer(&axes, 0) != 0 || !ffnn_is_real(type))
        return refuse_ragged();
    FFNN_TRY(read_mask(context, x, &mask, &length));
    FFNN_TRY(onnx_scalar(context, type, is_max ? -INFINITY : 0, &neutral));
    FFNN_TRY(onnx_choose(context, &mask, &x->entries, &neutral, &terms[0]));
    terms[1] = axes;
    FFNN_TRY(onnx_lower_as(call, is_max ? "ReduceMax" : "ReduceSum", terms, call->in[1] ? 2 : 1));
    return is_mean ? onnx_binary(context, FFNN_BINARY_DIV, call->out, &length, call->out) : FFNN_OK;
}

ffnn_status onnx_lower_on_ragged(onnx_call *call, bool *applies)
{
    const pb_node *node = call->node;
    const bool gathers = onnx_is_one_of(node, "Gather");
    const onnx_tensor *ragged = call->in[gathers], *other = call->in[!gathers];
    *applies = ragged && ragged->ragged && node->n_input <= 2 &&
               (other ? other->kind != ONNX_REFUSED : !gathers);
    if (!*applies)
        return FFNN_OK;
    const struct onnx_ragged *x = ragged->ragged;
    onnx_tensor result;
    if (onnx_is_one_of(node, "Identity"))
        return make(call->context, &x->entries, x->mask, call->out);
    if (onnx_is_one_of(node, "ReduceMax ReduceMean ReduceSum"))
        return reduce(call, x);
    if (other && onnx_is_one_of(node, "Concat"))
        return append(call, x);
    if (is_list(x) && onnx_is_one_of(node, "Size"))
        return read_mask(call->context, x, &result, call->out);
    *applies = gathers && is_list(x) && onnx_int(call, "axis", 0) == 0;
    if (!*applies)
        return FFNN_OK;
    FFNN_TRY(onnx_lower_on(call, (onnx_tensor[]){*other, x->entries}, &result));
    return make(call->context, &result, x->mask, call->out);
}

const onnx_operator onnx_branch_operators[] = {
    {"If", lower_if, 1, 1, "then_branch:g else_branch:g", 0, 0}, {0}};
