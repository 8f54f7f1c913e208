/* The chain rule for each operation. Functions take their derivatives from base/functions.h. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "derivatives/deriver.h"
#include "graph/formulas.h"

/* ---- Formulas ---- */

/* A value as an array of directions x groups x columns. Along an axis of length 1, it is the same
 * throughout. */
enum { DIRECTIONS, GROUPS, COLUMNS, AXES };
typedef struct {
    size_t lengths[AXES];
} shape;

typedef struct {
    ffnn_value value;
    shape shape;
} array;

static size_t size_of(shape s)
{
    return s.lengths[DIRECTIONS] * s.lengths[GROUPS] * s.lengths[COLUMNS];
}

static ffnn_value spread(ffnn_deriver *d, array x, shape to)
{
    if (size_of(x.shape) == size_of(to))
        return x.value;
    ffnn_axis axes[AXES];
    for (size_t i = AXES, step = 1; i-- > 0; step *= x.shape.lengths[i])
        axes[i] = (ffnn_axis){to.lengths[i], x.shape.lengths[i] > 1 ? step : 0};
    return ffnn_derive_view(d, x.value, 0, axes, AXES);
}

static bool is_constant(const ffnn_deriver *d, ffnn_value value)
{
    return d->graph->nodes[value].op == FFNN_OP_CONSTANT;
}

static array elementwise(ffnn_deriver *d, ffnn_op op, unsigned function, const array *operands,
                         size_t count)
{
    array result = operands[0];
    size_t *lengths = result.shape.lengths;
    for (size_t i = 1; i < count; i++)
        for (size_t axis = 0; axis < AXES; axis++)
            lengths[axis] = ffnn_max(lengths[axis], operands[i].shape.lengths[axis]);
    ffnn_value values[3] = {0};
    for (size_t i = 0; i < count; i++) {
        const array *x = &operands[i];
        const bool is_period = op == FFNN_OP_BINARY && is_constant(d, x->value) &&
                               !is_constant(d, operands[!i].value) &&
                               size_of(operands[!i].shape) == size_of(result.shape) &&
                               x->shape.lengths[DIRECTIONS] == 1 &&
                               size_of(x->shape) == lengths[GROUPS] * lengths[COLUMNS];
        values[i] = is_period || size_of(x->shape) == 1 ? x->value : spread(d, *x, result.shape);
    }
    result.value = ffnn_derive_elementwise(d, op, function, values);
    return result;
}

static array reduce(ffnn_deriver *d, ffnn_reduction function, array x)
{
    x.shape.lengths[COLUMNS] = 1;
    x.value = ffnn_derive_reduce(d, function, x.value, size_of(x.shape));
    return x;
}

static array scalar(ffnn_deriver *d, double number)
{
    return (array){ffnn_derive_scalar(d, number), {{1, 1, 1}}};
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a formula in the table */
static array evaluate(ffnn_deriver *d, const ffnn_formula *formula, const array *symbols)
{
    if (formula->op == FFNN_OP_INPUT)
        return symbols[formula->function];
    if (formula->op == FFNN_OP_CONSTANT)
        return scalar(d, formula->number);
    array operands[3] = {0};
    for (size_t i = 0; i < formula->operand_count; i++)
        operands[i] = evaluate(d, formula->operands[i], symbols);
    return formula->op == FFNN_OP_REDUCE
               ? reduce(d, formula->function, operands[0])
               : elementwise(d, formula->op, formula->function, operands, formula->operand_count);
}

/* ---- Functions ---- */

/* A zero on either side wins over an infinity or a NaN: a direction that does not reach a value, or
 * a branch that is not taken, adds nothing. Plain multiplying by finite constants is the same but
 * for an infinite change, and joins the dense layer before it. */
static array times_slope(ffnn_deriver *d, array change, array slope)
{
    const ffnn_node *node = &d->graph->nodes[slope.value];
    bool is_finite = is_constant(d, slope.value), is_one = is_finite;
    for (size_t j = 0; is_finite && j < node->width; j++) {
        is_finite = isfinite(node->numbers[j]);
        is_one &= node->numbers[j] == 1;
    }
    return is_one ? change
                  : elementwise(d, FFNN_OP_BINARY,
                                is_finite ? FFNN_BINARY_MUL : FFNN_BINARY_MUL_OR_ZERO,
                                (array[]){change, slope}, 2);
}

static const ffnn_formula *slope_of(const ffnn_node *node, size_t operand)
{
    return node->op == FFNN_OP_UNARY    ? ffnn_unary_slopes[node->function]
           : node->op == FFNN_OP_BINARY ? ffnn_binary_slopes[node->function][operand]
                                        : ffnn_reduction_slopes[node->function];
}

static shape shape_of(const ffnn_deriver *d, const ffnn_node *node, ffnn_value value,
                      size_t directions)
{
    const size_t groups = ffnn_groups(node);
    return (shape){{directions, groups, ffnn_derived_width(d, value) / groups}};
}

static array operand_of(ffnn_deriver *d, const ffnn_node *node, size_t operand)
{
    ffnn_value x = node->operands[operand];
    const size_t width = ffnn_derived_width(d, x);
    if (ffnn_is_period(d->graph, node, operand))
        x = ffnn_derive_view(d, x, 0, (ffnn_axis[]){{node->width / width, 0}, {width, 1}}, 2);
    return (array){x, shape_of(d, node, x, 1)};
}

static array through_function(ffnn_deriver *d, ffnn_value value, size_t operand, array change)
{
    const ffnn_node node = d->graph->nodes[value];
    if (node.op == FFNN_OP_CHOOSE) {
        array operands[] = {operand_of(d, &node, 0), scalar(d, 0), {0}};
        operands[2] = operands[1];
        operands[operand] = change;
        return elementwise(d, FFNN_OP_CHOOSE, 0, operands, 3);
    }
    if (node.op != FFNN_OP_NORMALIZE && ffnn_formula_is(slope_of(&node, operand), 1))
        return change;

    array symbols[FFNN_SYMBOL_COUNT];
    symbols[FFNN_SYMBOL_X] = operand_of(d, &node, 0);
    symbols[FFNN_SYMBOL_B] = operand_of(d, &node, node.operand_count - 1);
    symbols[FFNN_SYMBOL_Y] = (array){value, shape_of(d, &node, value, 1)};
    symbols[FFNN_SYMBOL_T] = change;
    symbols[FFNN_SYMBOL_ALPHA] = scalar(d, node.alpha);
    symbols[FFNN_SYMBOL_BETA] = scalar(d, node.beta);
    symbols[FFNN_SYMBOL_N] = scalar(d, (double)symbols[FFNN_SYMBOL_X].shape.lengths[COLUMNS]);
    if (node.op == FFNN_OP_NORMALIZE)
        return evaluate(d, ffnn_normalizer_changes[node.function][d->is_backwards], symbols);
    return times_slope(d, change, evaluate(d, slope_of(&node, operand), symbols));
}

/* Spreading a column one way is summing the other way. */
static ffnn_value carry_through_function(ffnn_deriver *d, ffnn_value value, size_t operand,
                                         ffnn_value change)
{
    const ffnn_node *node = &d->graph->nodes[value];
    const shape ends[] = {shape_of(d, node, node->operands[operand], d->directions),
                          shape_of(d, node, value, d->directions)};
    const shape from = ends[d->is_backwards], to = ends[!d->is_backwards];
    d->first_shared = d->graph->node_count;
    array result = through_function(d, value, operand, (array){change, from});
    d->first_shared = SIZE_MAX;
    if (to.lengths[COLUMNS] < from.lengths[COLUMNS])
        result = reduce(d, FFNN_REDUCE_SUM, result);
    return spread(d, result, to);
}

/* ---- Matrices ---- */

/* From outer x inner blocks to inner x outer ones. */
static ffnn_value swap_blocks(ffnn_deriver *d, ffnn_value x, size_t outer, size_t inner)
{
    if (d->status || outer == 1 || inner == 1)
        return x;
    const size_t size = ffnn_derived_width(d, x) / (outer * inner);
    return ffnn_derive_view(d, x, 0, (ffnn_axis[]){{inner, size}, {outer, inner * size}, {size, 1}},
                            3);
}

/* Each direction is more groups. A stack of matrices needs each one's groups together. */
static ffnn_value carry_through_dense(ffnn_deriver *d, const ffnn_node *node, ffnn_value change)
{
    const size_t parts = ffnn_weights_parts(node->weights);
    const ffnn_layout layout = (node->layout == FFNN_OUTPUTS_BY_INPUTS) != d->is_backwards
                                   ? FFNN_OUTPUTS_BY_INPUTS
                                   : FFNN_INPUTS_BY_OUTPUTS;
    change = swap_blocks(d, change, d->directions, parts);
    change = ffnn_derive_dense(d, change, d->directions * ffnn_groups(node), node->weights, layout);
    return swap_blocks(d, change, parts, d->directions);
}

/* An outer or inner product is quicker element by element, which is also how a file's is read. */
static ffnn_value multiply(ffnn_deriver *d, ffnn_value *factors, size_t groups, size_t terms)
{
    if (d->status)
        return 0;
    const size_t rows = ffnn_derived_width(d, factors[0]) / (groups * terms);
    const size_t columns = ffnn_derived_width(d, factors[1]) / (groups * terms);
    if (terms > 1 && rows * columns > 1)
        return ffnn_derive_product(d, factors, groups, terms);
    const array pair[] = {{factors[0], {{groups, rows, terms}}},
                          {factors[1], {{groups, 1, terms * columns}}}};
    const array products = elementwise(d, FFNN_OP_BINARY, FFNN_BINARY_MUL_OR_ZERO, pair, 2);
    return ffnn_derive_reduce(d, FFNN_REDUCE_SUM, products.value, groups * rows * columns);
}

/* The change takes its operand's place. On the way back, the other operand is transposed. */
static ffnn_value carry_through_product(ffnn_deriver *d, const ffnn_node *node, size_t operand,
                                        ffnn_value change)
{
    const ffnn_value other = node->operands[!operand];
    const size_t groups = ffnn_groups(node), size = ffnn_derived_width(d, other) / groups;
    const size_t side = size / node->terms, columns = operand == 0 ? side : node->terms;
    ffnn_axis axes[] = {{d->directions, 0}, {groups, size}, {0}, {0}};
    axes[2 + d->is_backwards] = (ffnn_axis){size / columns, columns};
    axes[3 - d->is_backwards] = (ffnn_axis){columns, 1};
    ffnn_value factors[2];
    factors[operand] = change;
    factors[!operand] = ffnn_derive_view(d, other, 0, axes, FFNN_COUNT(axes));
    return multiply(d, factors, d->directions * groups, d->is_backwards ? side : node->terms);
}

/* ---- By operation ---- */

/* The first switch lists them all, so that a new one does not compile. */
#pragma GCC diagnostic error "-Wswitch"

bool ffnn_passes_change(const ffnn_node *node, size_t operand)
{
    switch (node->op) {
    case FFNN_OP_PICK:
    case FFNN_OP_CONCATENATE:
        return true; /* of integers too, since an input that is merely cast counts as real */
    case FFNN_OP_UNARY:
    case FFNN_OP_BINARY:
    case FFNN_OP_REDUCE:
        return ffnn_is_real(node->type) && !ffnn_formula_is(slope_of(node, operand), 0);
    case FFNN_OP_CHOOSE:
        return ffnn_is_real(node->type) && operand > 0;
    case FFNN_OP_DENSE:
    case FFNN_OP_PRODUCT:
    case FFNN_OP_NORMALIZE:
    case FFNN_OP_CAST:
        return ffnn_is_real(node->type);
    case FFNN_OP_INPUT:
    case FFNN_OP_CONSTANT:
    case FFNN_OP_EMBED:
    case FFNN_OP_ONE_HOT:
    case FFNN_OP_FIND:
        return false;
    case FFNN_OP_FOLLOW:
    case FFNN_OP_CHAIN:
    case FFNN_OP_NORMALIZE_CHAIN:
        break;
    }
    return true; /* to be refused below */
}

ffnn_value ffnn_carry_change(ffnn_deriver *d, ffnn_value value, size_t operand, ffnn_value change)
{
    const ffnn_node node = d->graph->nodes[value];
    if (d->status)
        return 0;
    switch (node.op) {
    case FFNN_OP_CAST:
        return change;
    case FFNN_OP_DENSE:
        return carry_through_dense(d, &node, change);
    case FFNN_OP_PRODUCT:
        return carry_through_product(d, &node, operand, change);
    case FFNN_OP_UNARY:
    case FFNN_OP_BINARY:
    case FFNN_OP_CHOOSE:
    case FFNN_OP_REDUCE:
    case FFNN_OP_NORMALIZE:
        return carry_through_function(d, value, operand, change);
    default:
        d->status =
            ffnn_fail(FFNN_ERR_UNSUPPORTED, "%s has no derivative", ffnn_node_operation(&node));
        return 0;
    }
}
