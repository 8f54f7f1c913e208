#include "graph/quantization.h"

#include <float.h>

#include "base/error.h"
#include "graph/matching.h"
#include "graph/terms.h"

/* ---- A scale for each row ---- */

/* clang-format off */
enum {
    X, LEVELS, LOWEST, LOW, HIGHEST, HIGH, RANGE, RAW_STEP, STEP, MINUS_LOW, RAW_ZERO, ZERO_POINT, MOST,
    RATIO, NEAREST, STEPS, PART_COUNT
};

/* The formula in plain operations, which any runtime computes row by row once they are saved. One
 * table both builds it and recognises it. Rounding keeps order, so STEPS needs no lower bound. */
static const struct {
    ffnn_op op;
    unsigned function;
    uint8_t operands[2];
    float alpha, beta;
} formula[PART_COUNT] = {
    [LEVELS]     = {FFNN_OP_CONSTANT, 0,                   {0},               0,         0},
    [LOWEST]     = {FFNN_OP_REDUCE,   FFNN_REDUCE_MIN,     {X},               0,         0},
    [LOW]        = {FFNN_OP_UNARY,    FFNN_UNARY_CLIP,     {LOWEST},          -INFINITY, 0},
    [HIGHEST]    = {FFNN_OP_REDUCE,   FFNN_REDUCE_MAX,     {X},               0,         0},
    [HIGH]       = {FFNN_OP_UNARY,    FFNN_UNARY_RELU,     {HIGHEST},         0,         0},
    [RANGE]      = {FFNN_OP_BINARY,   FFNN_BINARY_SUB,     {HIGH, LOW},       0,         0},
    [RAW_STEP]      = {FFNN_OP_BINARY,   FFNN_BINARY_DIV,     {RANGE, LEVELS},   0,         0},
    [STEP]       = {FFNN_OP_UNARY,    FFNN_UNARY_CLIP,     {RAW_STEP},           FLT_MIN,   INFINITY},
    [MINUS_LOW]      = {FFNN_OP_UNARY,    FFNN_UNARY_NEG,      {LOW},             0,         0},
    [RAW_ZERO]     = {FFNN_OP_BINARY,   FFNN_BINARY_DIV,     {MINUS_LOW, STEP},     0,         0},
    [ZERO_POINT] = {FFNN_OP_UNARY,    FFNN_UNARY_QUANTIZE, {RAW_ZERO},          0,         255},
    [MOST]       = {FFNN_OP_BINARY,   FFNN_BINARY_SUB,     {LEVELS, ZERO_POINT}, 0,      0},
    [RATIO]      = {FFNN_OP_BINARY,   FFNN_BINARY_DIV,     {X, STEP},         0,         0},
    [NEAREST]    = {FFNN_OP_UNARY,    FFNN_UNARY_QUANTIZE, {RATIO},           -255,      255},
    [STEPS]      = {FFNN_OP_BINARY,   FFNN_BINARY_MIN,     {NEAREST, MOST},   0,         0},
};
/* clang-format on */

static ffnn_quantized_rows results_of(const ffnn_value *parts)
{
    return (ffnn_quantized_rows){parts[X], parts[STEPS], parts[STEP], parts[ZERO_POINT]};
}

ffnn_status ffnn_graph_quantize_rows(ffnn_graph *graph, ffnn_value x, ffnn_quantized_rows *rows)
{
    ffnn_value parts[PART_COUNT] = {x};
    FFNN_TRY(ffnn_graph_constant(graph, &(double){UINT8_MAX}, 1, &parts[LEVELS]));
    for (size_t i = LOWEST; i < PART_COUNT; i++) {
        const unsigned function = formula[i].function;
        const ffnn_value a = parts[formula[i].operands[0]], b = parts[formula[i].operands[1]];
        FFNN_TRY(formula[i].op == FFNN_OP_REDUCE ? ffnn_graph_reduce(graph, function, a, &parts[i])
                 : formula[i].op == FFNN_OP_BINARY
                     ? ffnn_graph_binary(graph, function, a, b, &parts[i])
                     : ffnn_graph_unary(graph, function, a, formula[i].alpha, formula[i].beta,
                                        &parts[i]));
    }
    *rows = results_of(parts);
    return FFNN_OK;
}

static bool is_part(const ffnn_node *node, size_t part)
{
    return node->op == formula[part].op && node->function == formula[part].function &&
           node->alpha == formula[part].alpha && node->beta == formula[part].beta &&
           node->type == FFNN_FLOAT32 && (part >= RATIO || node->width == 1) &&
           (part != LEVELS || node->numbers[0] == UINT8_MAX);
}

bool ffnn_as_quantized_rows(const ffnn_graph *graph, ffnn_value steps, ffnn_quantized_rows *rows)
{
    ffnn_value parts[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i] = i == STEPS ? steps : FFNN_NO_VALUE;
    /* Each part is read by a later one, which has thus named it by the time its turn comes. */
    for (size_t i = STEPS; i > X; i--) {
        const ffnn_node *node = &graph->nodes[parts[i]];
        if (!is_part(node, i))
            return false;
        for (size_t k = 0; k < node->operand_count; k++) {
            ffnn_value *part = &parts[formula[i].operands[k]];
            /* Loading a file makes a constant for each use. */
            const bool fits = part == &parts[LEVELS]
                                  ? is_part(&graph->nodes[node->operands[k]], LEVELS)
                                  : *part == FFNN_NO_VALUE || *part == node->operands[k];
            if (!fits)
                return false;
            *part = node->operands[k];
        }
    }
    *rows = results_of(parts);
    return true;
}

bool ffnn_as_dequantized_rows(const ffnn_graph *graph, ffnn_value value, ffnn_quantized_rows *rows)
{
    const ffnn_node *node = &graph->nodes[value];
    return ffnn_is_binary(node, FFNN_BINARY_MUL) &&
           ffnn_as_quantized_rows(graph, node->operands[0], rows) &&
           node->operands[1] == rows->step;
}

/* ---- One scale for all rows ---- */

bool ffnn_holds_bytes(const ffnn_graph *graph, ffnn_value value)
{
    while (graph->nodes[value].op == FFNN_OP_PICK)
        value = graph->nodes[value].operands[0];
    const ffnn_node *node = &graph->nodes[value];
    if (!ffnn_quantizes(node))
        return ffnn_as_quantized_rows(graph, value, &(ffnn_quantized_rows){0});
    return node->alpha == rintf(node->alpha) && node->beta == rintf(node->beta) &&
           node->beta - node->alpha <= UINT8_MAX;
}

static bool as_scaling(const ffnn_graph *graph, ffnn_value value, ffnn_binary function,
                       ffnn_value *x, double *scale)
{
    ffnn_term term;
    if (!ffnn_as_term(graph, value, &term) || term.function != function ||
        term.constant->width != 1)
        return false;
    *x = term.x;
    *scale = term.constant->numbers[0];
    return true;
}

bool ffnn_as_dequantized(const ffnn_graph *graph, ffnn_value value, ffnn_value *steps,
                         double *scale)
{
    return as_scaling(graph, value, FFNN_BINARY_MUL, steps, scale) &&
           ffnn_quantizes(&graph->nodes[*steps]);
}

ffnn_value ffnn_behind_quantization(const ffnn_graph *graph, ffnn_value value)
{
    ffnn_value steps = 0, x = 0;
    double scale = 0, divisor = 0;
    return ffnn_as_dequantized(graph, value, &steps, &scale) &&
                   as_scaling(graph, graph->nodes[steps].operands[0], FFNN_BINARY_DIV, &x,
                              &divisor) &&
                   fabs(divisor - scale) <= fabs(scale) / 64 /* see QLinearSoftmax */
               ? x
               : value;
}
