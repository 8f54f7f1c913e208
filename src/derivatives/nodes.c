/* Appending nodes. The first changes are constants, so an operation on constants alone is done
 * here, once, and not for every row. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/reals.h"
#include "base/sizes.h"
#include "derivatives/deriver.h"
#include "graph/terms.h"

/* Folding a dense layer takes about a nanosecond for each of these. */
#define MOST_PRODUCTS_TO_FOLD ((uint64_t)1 << 25)

void *ffnn_derive_array(ffnn_deriver *d, size_t count, size_t size)
{
    void *array = d->status ? NULL : calloc(count + 1, size);
    if (!array && !d->status)
        d->status = ffnn_no_memory("the derivatives");
    return array;
}

void *ffnn_derive_entries(ffnn_deriver *d, size_t rows, size_t columns, size_t size)
{
    const uint64_t count = (uint64_t)rows * columns;
    if (!d->status && count > FFNN_MAX_WIDTH)
        d->status = ffnn_check_width(count);
    if (!d->status && count > d->entries_left)
        d->status = ffnn_fail(FFNN_ERR_LIMIT, "their constants and indices pass the limit of 2^26");
    d->entries_left -= d->status ? 0 : count;
    return ffnn_derive_array(d, count, size);
}

/* ---- Using a node again ---- */

static bool have_same_bytes(const void *a, const void *b, size_t bytes)
{
    return a == b || (a && b && memcmp(a, b, bytes) == 0);
}

static bool are_equal(const ffnn_node *a, const ffnn_node *b)
{
    return a->op == b->op && a->function == b->function && a->type == b->type &&
           a->width == b->width && a->start == b->start && a->operand_count == b->operand_count &&
           have_same_bytes(a->operands, b->operands, a->operand_count * sizeof *a->operands) &&
           have_same_bytes(a->numbers, b->numbers, a->width * sizeof *a->numbers) &&
           have_same_bytes(a->columns, b->columns, a->width * sizeof *a->columns);
}

/* `value` is the last node. */
static ffnn_value reuse_equal_node(ffnn_deriver *d, ffnn_value value)
{
    for (size_t v = d->first_shared; v < value; v++) {
        if (are_equal(&d->graph->nodes[v], &d->graph->nodes[value])) {
            ffnn_graph_truncate(d->graph, value);
            return (ffnn_value)v;
        }
    }
    return value;
}

/* ---- Constants ---- */

ffnn_value ffnn_derive_constant(ffnn_deriver *d, double *numbers, size_t width)
{
    ffnn_value value = 0;
    /* Changes are computed in floats. A float64 constant would only add casts to a saved file. */
    for (size_t j = 0; numbers && j < width; j++)
        if (fabs(numbers[j]) >= FLT_MIN && fabs(numbers[j]) <= FLT_MAX)
            numbers[j] = (float)numbers[j];
    if (!d->status)
        d->status = ffnn_graph_constant(d->graph, numbers, width, &value);
    free(numbers);
    return d->status ? 0 : reuse_equal_node(d, value);
}

ffnn_value ffnn_derive_scalar(ffnn_deriver *d, double number)
{
    double *numbers = ffnn_derive_array(d, 1, sizeof *numbers);
    if (numbers)
        *numbers = number;
    return ffnn_derive_constant(d, numbers, 1);
}

static ffnn_value boolean_constant(ffnn_deriver *d, double *numbers, size_t width)
{
    ffnn_value value = 0;
    int64_t *integers = ffnn_derive_array(d, width, sizeof *integers);
    for (size_t j = 0; integers && j < width; j++)
        integers[j] = numbers[j] != 0;
    if (integers)
        d->status = ffnn_graph_typed_constant(
            d->graph, &(ffnn_numbers){FFNN_BOOL, width, numbers, integers}, &value);
    free(integers);
    free(numbers);
    return value;
}

/* ---- Folding ---- */

static double folded_column(const ffnn_graph *graph, const ffnn_node *node, size_t j)
{
    const ffnn_node *x = &graph->nodes[node->operands[0]];
    const ffnn_node *last = &graph->nodes[node->operands[node->operand_count - 1]];
    if (node->op == FFNN_OP_PICK)
        return x->numbers[ffnn_picked_column(node, j)];
    if (node->op == FFNN_OP_UNARY)
        return ffnn_real_unary(node->function, x->numbers[j], node->alpha, node->beta);
    if (node->op == FFNN_OP_BINARY)
        return ffnn_real_binary(node->function, ffnn_constant_at(x, j), ffnn_constant_at(last, j));
    if (node->op == FFNN_OP_CHOOSE)
        return ffnn_constant_at(
            ffnn_constant_at(x, j) != 0 ? &graph->nodes[node->operands[1]] : last, j);
    const size_t size = x->width / node->width;
    double total = x->numbers[j * size];
    for (size_t i = 1; i < size; i++)
        total = ffnn_real_binary(ffnn_combiner(node->function), total, x->numbers[j * size + i]);
    return node->function == FFNN_REDUCE_MEAN ? total / (double)size : total;
}

static void fold_dense(ffnn_deriver *d, const ffnn_node *node, double *sums)
{
    const double *x = d->graph->nodes[node->operands[0]].numbers;
    const size_t inputs = ffnn_weights_inputs(node->weights, node->layout);
    const size_t outputs = ffnn_weights_outputs(node->weights, node->layout);
    const size_t groups_a_part = ffnn_groups(node) / ffnn_weights_parts(node->weights);
    float *matrix = ffnn_derive_array(d, inputs * outputs, sizeof *matrix);
    for (size_t g = 0; matrix && g < ffnn_groups(node); g++, x += inputs, sums += outputs) {
        if (g % groups_a_part == 0)
            ffnn_weights_unpack(ffnn_weights_part(node->weights, g / groups_a_part), node->layout,
                                matrix);
        for (size_t k = 0; k < inputs; k++)
            for (size_t j = 0; x[k] != 0 && j < outputs; j++)
                sums[j] += x[k] * matrix[k * outputs + j];
    }
    free(matrix);
}

static bool is_foldable(const ffnn_graph *graph, const ffnn_node *node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (graph->nodes[node->operands[i]].op != FFNN_OP_CONSTANT)
            return false;
    if (node->op != FFNN_OP_DENSE)
        return node->op != FFNN_OP_PRODUCT;
    const ffnn_node *x = &graph->nodes[node->operands[0]];
    uint64_t products = 0;
    for (size_t k = 0; k < x->width; k++)
        products += x->numbers[k] != 0 ? node->width / ffnn_groups(node) : 0;
    return products <= MOST_PRODUCTS_TO_FOLD;
}

/* Given the status of appending the last node: that node, its constant, or an equal one. */
static ffnn_value fold_or_reuse(ffnn_deriver *d, ffnn_status status)
{
    d->status = status;
    if (status != FFNN_OK)
        return 0;
    const ffnn_value value = (ffnn_value)d->graph->node_count - 1;
    const ffnn_node node = d->graph->nodes[value];
    if (!is_foldable(d->graph, &node))
        return reuse_equal_node(d, value);

    double *numbers = ffnn_derive_entries(d, 1, node.width, sizeof *numbers);
    if (!numbers)
        return 0;
    if (node.op == FFNN_OP_DENSE) {
        fold_dense(d, &node, numbers);
    } else if (node.op == FFNN_OP_CONCATENATE) {
        for (size_t i = 0, at = 0; i < node.operand_count; i++) {
            const ffnn_node *part = &d->graph->nodes[node.operands[i]];
            memcpy(numbers + at, part->numbers, part->width * sizeof *numbers);
            at += part->width;
        }
    } else {
        for (size_t j = 0; j < node.width; j++)
            numbers[j] = folded_column(d->graph, &node, j);
    }
    ffnn_graph_truncate(d->graph, value);
    return node.type == FFNN_BOOL ? boolean_constant(d, numbers, node.width)
                                  : ffnn_derive_constant(d, numbers, node.width);
}

/* ---- Operations ---- */

/* A saved file must give an operation's operands one type. Doing so here keeps its bits the same.
 */
static void widen(ffnn_deriver *d, ffnn_value *operands, size_t count)
{
    bool any_is_wide = false;
    for (size_t i = 0; !d->status && i < count; i++)
        any_is_wide |= ffnn_graph_type(d->graph, operands[i]) == FFNN_FLOAT64;
    for (size_t i = 0; any_is_wide && !d->status && i < count; i++) {
        const ffnn_node *x = &d->graph->nodes[operands[i]];
        if (x->op != FFNN_OP_CONSTANT && ffnn_is_real(x->type) && x->type != FFNN_FLOAT64)
            operands[i] = fold_or_reuse(
                d, ffnn_graph_cast(d->graph, operands[i], FFNN_FLOAT64, &operands[i]));
    }
}

ffnn_value ffnn_derive_elementwise(ffnn_deriver *d, ffnn_op op, unsigned function,
                                   ffnn_value *operands)
{
    const ffnn_value *x = operands;
    ffnn_value y = 0;
    widen(d, operands, op == FFNN_OP_CHOOSE ? 3 : op == FFNN_OP_BINARY ? 2 : 1);
    if (d->status)
        return 0;
    if (op == FFNN_OP_UNARY)
        return fold_or_reuse(d, ffnn_graph_unary(d->graph, function, x[0], 0, 0, &y));
    if (op == FFNN_OP_BINARY)
        return fold_or_reuse(d, ffnn_graph_binary(d->graph, function, x[0], x[1], &y));
    return fold_or_reuse(d, ffnn_graph_choose(d->graph, x[0], x[1], x[2], &y));
}

ffnn_value ffnn_derive_add(ffnn_deriver *d, ffnn_value a, ffnn_value b)
{
    if (a == FFNN_NO_VALUE)
        return b;
    return ffnn_derive_elementwise(d, FFNN_OP_BINARY, FFNN_BINARY_ADD, (ffnn_value[]){a, b});
}

ffnn_value ffnn_derive_reduce(ffnn_deriver *d, ffnn_reduction function, ffnn_value x, size_t groups)
{
    if (d->status || groups == ffnn_derived_width(d, x))
        return x;
    return fold_or_reuse(d, ffnn_graph_grouped_reduce(d->graph, function, x, groups, &x));
}

ffnn_value ffnn_derive_dense(ffnn_deriver *d, ffnn_value x, size_t groups, ffnn_weights *weights,
                             ffnn_layout layout)
{
    return d->status ? 0
                     : fold_or_reuse(
                           d, ffnn_graph_grouped_dense(d->graph, x, groups, weights, layout, &x));
}

ffnn_value ffnn_derive_product(ffnn_deriver *d, ffnn_value *factors, size_t groups, size_t terms)
{
    ffnn_value y = 0;
    widen(d, factors, 2);
    return d->status ? 0
                     : fold_or_reuse(d, ffnn_graph_product(d->graph, factors[0], factors[1], groups,
                                                           terms, &y));
}

ffnn_value ffnn_derive_pick(ffnn_deriver *d, ffnn_value x, uint32_t *columns, size_t width)
{
    ffnn_value picked = x;
    if (!d->status)
        d->status = ffnn_graph_pick(d->graph, x, columns, width, &picked);
    free(columns);
    return picked == x ? x : fold_or_reuse(d, d->status);
}

ffnn_value ffnn_derive_view(ffnn_deriver *d, ffnn_value x, size_t start, const ffnn_axis *axes,
                            size_t count)
{
    size_t width = 1;
    for (size_t i = 0; i < count && width <= FFNN_MAX_WIDTH; i++)
        width *= axes[i].length;
    uint32_t *columns = ffnn_derive_entries(d, 1, width, sizeof *columns);
    if (!columns)
        return 0;
    columns[0] = (uint32_t)start;
    for (size_t i = count, done = 1; i-- > 0; done *= axes[i].length)
        for (size_t j = done; j < done * axes[i].length; j++)
            columns[j] = columns[j - done] + (uint32_t)axes[i].step;
    return ffnn_derive_pick(d, x, columns, width);
}

ffnn_value ffnn_derive_gather(ffnn_deriver *d, ffnn_value *parts, size_t count, uint32_t *columns,
                              size_t width)
{
    size_t total = 0;
    bool has_zeros = false;
    for (size_t i = 0; columns && i < count; i++)
        total += ffnn_derived_width(d, parts[i]);
    for (size_t j = 0; columns && j < width; j++) {
        has_zeros |= columns[j] == FFNN_ZERO_COLUMN;
        columns[j] = columns[j] == FFNN_ZERO_COLUMN ? (uint32_t)total : columns[j];
    }
    if (has_zeros)
        parts[count++] = ffnn_derive_scalar(d, 0);
    widen(d, parts, count);
    ffnn_value joined = d->status ? 0 : parts[0];
    if (!d->status && count > 1)
        joined = fold_or_reuse(d, ffnn_graph_concatenate(d->graph, parts, count, &joined));
    return ffnn_derive_pick(d, joined, columns, width);
}
