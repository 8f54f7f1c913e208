/* Each operation's checks, so that the plan and the kernels can trust a graph. */
#include <string.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/integers.h"
#include "base/sizes.h"
#include "graph/graph.h"

ffnn_status ffnn_check_width(size_t width)
{
    if (width == 0)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a value cannot have 0 columns");
    if (width > FFNN_MAX_WIDTH)
        return ffnn_fail(FFNN_ERR_LIMIT, "%zu columns pass the limit of 2^24 in a value", width);
    return FFNN_OK;
}

static ffnn_status append(ffnn_graph *graph, ffnn_node node, const ffnn_value *operands,
                          size_t operand_count, size_t width, ffnn_value *out)
{
    FFNN_TRY(ffnn_check_width(width));
    node.operands = operands;
    node.operand_count = (uint32_t)operand_count;
    node.width = (uint32_t)width;
    return ffnn_graph_append(graph, &node, out);
}

/* No operation but a cast gives a 16-bit real. */
static ffnn_element widened(ffnn_element type)
{
    return ffnn_is_half(type) ? FFNN_FLOAT32 : type;
}

static ffnn_element computed_type(const ffnn_graph *graph, ffnn_value x)
{
    return widened(ffnn_graph_type(graph, x));
}

static const char *kind_of(ffnn_element type)
{
    return ffnn_is_real(type) ? "real numbers" : type == FFNN_STRING ? "text" : "integers";
}

static ffnn_status refuse_type(const ffnn_node *node, ffnn_element type)
{
    return ffnn_fail(FFNN_ERR_ARGUMENT, "%s cannot take %s", ffnn_node_operation(node),
                     kind_of(type));
}

static ffnn_status check_same_kind(const ffnn_node *node, ffnn_element a, ffnn_element b)
{
    if (strcmp(kind_of(a), kind_of(b)) != 0)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%s cannot combine %s and %s",
                         ffnn_node_operation(node), kind_of(a), kind_of(b));
    return FFNN_OK;
}

/* The type of the first operand that is not a constant, or else of the last. */
static ffnn_status shared_type(const ffnn_graph *graph, const ffnn_value *operands, size_t count,
                               ffnn_node *node)
{
    node->type = computed_type(graph, operands[count - 1]);
    for (size_t i = count; i-- > 0;) {
        FFNN_TRY(check_same_kind(node, ffnn_graph_type(graph, operands[i]), node->type));
        if (graph->nodes[operands[i]].op != FFNN_OP_CONSTANT)
            node->type = computed_type(graph, operands[i]);
    }
    return FFNN_OK;
}

static ffnn_status append_with_numbers(ffnn_graph *graph, ffnn_node node, const ffnn_value *operand,
                                       const ffnn_numbers *list, size_t width, ffnn_value *out)
{
    FFNN_TRY(ffnn_check_width(list->count));
    node.numbers = ffnn_blob_copy(list->numbers, list->count, sizeof *list->numbers);
    if (list->integers)
        node.integers = ffnn_blob_copy(list->integers, list->count, sizeof *list->integers);
    const ffnn_status status = node.numbers && (node.integers || !list->integers)
                                   ? append(graph, node, operand, operand != NULL, width, out)
                                   : ffnn_no_memory("a constant");
    ffnn_blob_release(node.numbers);
    ffnn_blob_release(node.integers);
    return status;
}

static ffnn_status append_broadcasting(ffnn_graph *graph, ffnn_node node,
                                       const ffnn_value *operands, size_t count, ffnn_value *out)
{
    size_t width = 1;
    for (size_t i = 0; i < count; i++) {
        const size_t other = ffnn_graph_width(graph, operands[i]);
        if (width != 1 && other != 1 && other != width)
            return ffnn_fail(FFNN_ERR_ARGUMENT, "%s cannot combine widths %zu and %zu",
                             ffnn_node_operation(&node), width, other);
        width = ffnn_max(width, other);
    }
    return append(graph, node, operands, count, width, out);
}

ffnn_status ffnn_graph_typed_constant(ffnn_graph *graph, const ffnn_numbers *row, ffnn_value *out)
{
    const ffnn_node node = {.op = FFNN_OP_CONSTANT, .type = widened(row->type)};
    return append_with_numbers(graph, node, NULL, row, row->count, out);
}

ffnn_status ffnn_graph_constant(ffnn_graph *graph, const double *numbers, size_t width,
                                ffnn_value *out)
{
    ffnn_numbers row = {FFNN_FLOAT32, width, numbers, NULL};
    FFNN_TRY(ffnn_check_width(width));
    for (size_t j = 0; j < width; j++)
        if ((float)numbers[j] != numbers[j] && !isnan(numbers[j]))
            row.type = FFNN_FLOAT64;
    return ffnn_graph_typed_constant(graph, &row, out);
}

ffnn_status ffnn_graph_cast(ffnn_graph *graph, ffnn_value x, ffnn_element type, ffnn_value *out)
{
    const ffnn_node node = {.op = FFNN_OP_CAST, .type = type};
    *out = x;
    if (type == ffnn_graph_type(graph, x))
        return FFNN_OK;
    if (type == FFNN_STRING || ffnn_graph_type(graph, x) == FFNN_STRING)
        return refuse_type(&node, FFNN_STRING);
    return append(graph, node, &x, 1, ffnn_graph_width(graph, x), out);
}

static ffnn_node node_with(ffnn_op op, ffnn_weights *weights)
{
    return (ffnn_node){.op = op, .type = widened(weights->type), .weights = weights};
}

static ffnn_status set_groups(const ffnn_graph *graph, ffnn_value x, size_t groups, ffnn_node *node)
{
    if (groups == 0 || ffnn_graph_width(graph, x) % groups)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%zu columns do not make %zu equal groups",
                         ffnn_graph_width(graph, x), groups);
    node->groups = (uint32_t)groups;
    return FFNN_OK;
}

ffnn_status ffnn_graph_dense(ffnn_graph *graph, ffnn_value x, ffnn_weights *weights,
                             ffnn_layout layout, ffnn_value *out)
{
    return ffnn_graph_grouped_dense(graph, x, 1, weights, layout, out);
}

ffnn_status ffnn_graph_grouped_dense(ffnn_graph *graph, ffnn_value x, size_t groups,
                                     ffnn_weights *weights, ffnn_layout layout, ffnn_value *out)
{
    const size_t inputs = ffnn_weights_inputs(weights, layout);
    const size_t outputs = ffnn_weights_outputs(weights, layout);
    const size_t parts = ffnn_weights_parts(weights);
    ffnn_node node = node_with(FFNN_OP_DENSE, weights);
    node.layout = layout;
    FFNN_TRY(set_groups(graph, x, groups, &node));
    if (inputs != ffnn_graph_width(graph, x) / groups)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the weights take %zu inputs, but are given %zu",
                         inputs, ffnn_graph_width(graph, x) / groups);
    if (groups % parts)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%zu matrices cannot share %zu groups", parts, groups);
    FFNN_TRY(ffnn_check_width(outputs));
    if (!ffnn_is_real(ffnn_graph_type(graph, x)))
        return refuse_type(&node, ffnn_graph_type(graph, x));
    for (size_t i = 0; i < parts; i++)
        FFNN_TRY(ffnn_weights_use_in_layer(ffnn_weights_part(weights, i), layout));
    return append(graph, node, &x, 1, groups * outputs, out);
}

ffnn_status ffnn_graph_product(ffnn_graph *graph, ffnn_value left, ffnn_value right, size_t groups,
                               size_t terms, ffnn_value *out)
{
    const ffnn_value operands[] = {left, right};
    ffnn_node node = {.op = FFNN_OP_PRODUCT, .terms = (uint32_t)terms};
    FFNN_TRY(shared_type(graph, operands, 2, &node));
    if (node.type == FFNN_STRING)
        return refuse_type(&node, node.type);
    size_t width = groups;
    for (size_t i = 0; i < 2; i++) {
        FFNN_TRY(set_groups(graph, operands[i], groups, &node));
        const size_t size = ffnn_graph_width(graph, operands[i]) / groups;
        if (terms == 0 || size % terms)
            return ffnn_fail(FFNN_ERR_ARGUMENT, "%zu columns are no matrix with a side of %zu",
                             size, terms);
        width *= size / terms;
    }
    return append(graph, node, operands, 2, width, out);
}

ffnn_status ffnn_graph_dense_of_floats(ffnn_graph *graph, ffnn_value x, const float *floats,
                                       size_t inputs, size_t outputs, ffnn_layout layout,
                                       ffnn_value *out)
{
    const bool is_transposed = layout == FFNN_OUTPUTS_BY_INPUTS;
    ffnn_weights *weights = NULL;
    FFNN_TRY(ffnn_weights_create(FFNN_FLOAT32, is_transposed ? outputs : inputs,
                                 is_transposed ? inputs : outputs, floats, NULL, &weights));
    const ffnn_status status = ffnn_graph_dense(graph, x, weights, layout, out);
    ffnn_weights_release(weights);
    return status;
}

ffnn_status ffnn_graph_unary(ffnn_graph *graph, ffnn_unary function, ffnn_value x, float alpha,
                             float beta, ffnn_value *out)
{
    const ffnn_function_info *info = &ffnn_unary_info[function];
    const ffnn_node node = {.op = FFNN_OP_UNARY,
                            .type = computed_type(graph, x),
                            .function = function,
                            .alpha = info->parameter_count > 0 ? alpha : 0,
                            .beta = info->parameter_count > 1 ? beta : 0};
    if (!ffnn_is_real(node.type) &&
        (node.type == FFNN_STRING || !ffnn_unary_keeps_integers(function)))
        return refuse_type(&node, node.type);
    if (isnan(node.alpha) || isnan(node.beta))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "a parameter of %s is NaN", info->name);
    if (function == FFNN_UNARY_CELU && alpha == 0)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the alpha of celu cannot be 0");
    return append(graph, node, &x, 1, ffnn_graph_width(graph, x), out);
}

ffnn_status ffnn_graph_binary(ffnn_graph *graph, ffnn_binary function, ffnn_value left,
                              ffnn_value right, ffnn_value *out)
{
    ffnn_node node = {.op = FFNN_OP_BINARY, .function = function};
    const ffnn_value operands[] = {left, right};
    FFNN_TRY(shared_type(graph, operands, 2, &node));
    if (node.type == FFNN_STRING)
        return refuse_type(&node, node.type);
    if (ffnn_is_comparison(function))
        node.type = FFNN_BOOL;
    for (size_t i = 0; i < 2; i++) {
        const ffnn_node *x = &graph->nodes[operands[i]], *period = &graph->nodes[operands[!i]];
        if (x->op != FFNN_OP_CONSTANT && period->op == FFNN_OP_CONSTANT &&
            x->width % period->width == 0)
            return append(graph, node, operands, 2, x->width, out);
    }
    return append_broadcasting(graph, node, operands, 2, out);
}

ffnn_status ffnn_graph_with_constant(ffnn_graph *graph, ffnn_binary function, ffnn_value x,
                                     const double *numbers, size_t width, ffnn_value *out)
{
    ffnn_value constant = 0;
    if (!numbers) {
        *out = x;
        return FFNN_OK;
    }
    FFNN_TRY(ffnn_graph_constant(graph, numbers, width, &constant));
    return ffnn_graph_binary(graph, function, x, constant, out);
}

ffnn_status ffnn_graph_choose(ffnn_graph *graph, ffnn_value mask, ffnn_value if_set,
                              ffnn_value if_clear, ffnn_value *out)
{
    const ffnn_value operands[] = {mask, if_set, if_clear};
    ffnn_node node = {.op = FFNN_OP_CHOOSE};
    FFNN_TRY(shared_type(graph, operands + 1, 2, &node));
    if (ffnn_graph_type(graph, mask) != FFNN_BOOL)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the mask of choose must be boolean");
    return append_broadcasting(graph, node, operands, 3, out);
}

ffnn_status ffnn_graph_reduce(ffnn_graph *graph, ffnn_reduction function, ffnn_value x,
                              ffnn_value *out)
{
    return ffnn_graph_grouped_reduce(graph, function, x, 1, out);
}

ffnn_status ffnn_graph_grouped_reduce(ffnn_graph *graph, ffnn_reduction function, ffnn_value x,
                                      size_t groups, ffnn_value *out)
{
    ffnn_node node = {.op = FFNN_OP_REDUCE,
                      .type = ffnn_gives_position(function) ? FFNN_INT64 : computed_type(graph, x),
                      .function = function};
    if (ffnn_graph_type(graph, x) == FFNN_STRING)
        return refuse_type(&node, FFNN_STRING);
    FFNN_TRY(set_groups(graph, x, groups, &node));
    return append(graph, node, &x, 1, groups, out);
}

ffnn_status ffnn_graph_normalize(ffnn_graph *graph, ffnn_normalizer function, ffnn_value x,
                                 float epsilon, ffnn_value *out)
{
    return ffnn_graph_grouped_normalize(graph, function, x, 1, epsilon, out);
}

ffnn_status ffnn_graph_grouped_normalize(ffnn_graph *graph, ffnn_normalizer function, ffnn_value x,
                                         size_t groups, float epsilon, ffnn_value *out)
{
    if (!(epsilon >= 0) || isinf(epsilon))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "epsilon must be finite and not negative");
    ffnn_node node = {.op = FFNN_OP_NORMALIZE,
                      .type = computed_type(graph, x),
                      .function = function,
                      .alpha = epsilon};
    FFNN_TRY(set_groups(graph, x, groups, &node));
    if (!ffnn_is_real(node.type))
        return refuse_type(&node, node.type);
    return append(graph, node, &x, 1, ffnn_graph_width(graph, x), out);
}

ffnn_status ffnn_graph_slice(ffnn_graph *graph, ffnn_value x, size_t start, size_t width,
                             ffnn_value *out)
{
    const size_t available = ffnn_graph_width(graph, x);
    if (start > available || width > available - start)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "cannot take %zu columns from column %zu of %zu", width,
                         start, available);
    if (width == available) {
        *out = x;
        return FFNN_OK;
    }
    const ffnn_node node = {
        .op = FFNN_OP_PICK, .type = computed_type(graph, x), .start = (uint32_t)start};
    return append(graph, node, &x, 1, width, out);
}

ffnn_status ffnn_graph_pick(ffnn_graph *graph, ffnn_value x, const uint32_t *columns, size_t width,
                            ffnn_value *out)
{
    FFNN_TRY(ffnn_check_width(width));
    bool is_range = true;
    for (size_t i = 0; i < width; i++) {
        if (columns[i] >= ffnn_graph_width(graph, x))
            return ffnn_fail(FFNN_ERR_ARGUMENT, "there is no column %u among %zu", columns[i],
                             ffnn_graph_width(graph, x));
        is_range = is_range && columns[i] == columns[0] + i;
    }
    if (is_range)
        return ffnn_graph_slice(graph, x, columns[0], width, out);
    const ffnn_node node = {.op = FFNN_OP_PICK,
                            .type = computed_type(graph, x),
                            .columns = ffnn_blob_copy(columns, width, sizeof *columns)};
    if (!node.columns)
        return ffnn_no_memory("a list of columns");
    const ffnn_status status = append(graph, node, &x, 1, width, out);
    ffnn_blob_release(node.columns);
    return status;
}

ffnn_status ffnn_graph_concatenate(ffnn_graph *graph, const ffnn_value *parts, size_t count,
                                   ffnn_value *out)
{
    size_t width = 0;
    for (size_t i = 0; i < count && width <= FFNN_MAX_WIDTH; i++)
        width += ffnn_graph_width(graph, parts[i]);
    ffnn_node node = {.op = FFNN_OP_CONCATENATE};
    FFNN_TRY(ffnn_check_width(width));
    FFNN_TRY(shared_type(graph, parts, count, &node));
    return append(graph, node, parts, count, width, out);
}

ffnn_status ffnn_graph_embed(ffnn_graph *graph, ffnn_value indices, ffnn_weights *table,
                             ffnn_value *out)
{
    const size_t rows = table->rows, columns = table->columns;
    if (rows == 0)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the embedding table is empty");
    if (rows > FFNN_MAX_WIDTH)
        return ffnn_fail(FFNN_ERR_LIMIT, "%zu rows pass the limit of 2^24 in an embedding table",
                         rows);
    FFNN_TRY(ffnn_check_width(columns));
    ffnn_node node = node_with(FFNN_OP_EMBED, table);
    node.table_rows = (uint32_t)rows;
    if (ffnn_graph_type(graph, indices) == FFNN_STRING)
        return refuse_type(&node, FFNN_STRING);
    FFNN_TRY(ffnn_weights_use_as_table(table));
    return append(graph, node, &indices, 1, ffnn_graph_width(graph, indices) * columns, out);
}

ffnn_status ffnn_graph_find_keys(ffnn_graph *graph, ffnn_value x, const ffnn_numbers *keys,
                                 size_t missing, ffnn_value *out)
{
    const ffnn_node node = {.op = FFNN_OP_FIND,
                            .type = FFNN_INT64,
                            .start = (uint32_t)missing,
                            .table_rows = (uint32_t)keys->count};
    FFNN_TRY(check_same_kind(&node, ffnn_graph_type(graph, x), keys->type));
    FFNN_TRY(ffnn_check_width(keys->count + 1));
    return append_with_numbers(graph, node, &x, keys, ffnn_graph_width(graph, x), out);
}

ffnn_status ffnn_graph_one_hot(ffnn_graph *graph, ffnn_value x, const double *categories,
                               size_t count, bool unmatched_is_nan, ffnn_value *out)
{
    if (ffnn_graph_width(graph, x) != 1)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "one-hot takes one column, not %zu",
                         ffnn_graph_width(graph, x));
    /* 2^24 itself would also match 2^24 + 1, which rounds to it. */
    for (size_t i = 0; i < count; i++)
        if (!(fabs(categories[i]) < FFNN_FLOAT_INTEGERS))
            return ffnn_fail(FFNN_ERR_LIMIT,
                             "category %.0f passes the limit of 2^24, up to which a float is exact",
                             categories[i]);
    const ffnn_node node = {
        .op = FFNN_OP_ONE_HOT, .type = FFNN_FLOAT32, .unmatched_is_nan = unmatched_is_nan};
    if (ffnn_graph_type(graph, x) == FFNN_STRING)
        return refuse_type(&node, FFNN_STRING);
    return append_with_numbers(graph, node, &x,
                               &(ffnn_numbers){FFNN_FLOAT32, count, categories, NULL}, count, out);
}
