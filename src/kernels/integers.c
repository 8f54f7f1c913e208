/* Integers that a float may not hold. */
#include "base/integers.h"
#include "kernels/instances.h"

typedef ffnn_integer number;
#define NUMBER_NAN FFNN_INTEGER_NAN

INLINE number number_unary(ffnn_unary function, number x, const ffnn_parameters *parameters)
{
    return ffnn_integer_unary(function, parameters->operand_type, x);
}

INLINE number number_binary(ffnn_binary function, ffnn_element type, number a, number b)
{
    return ffnn_integer_binary(function, type, a, b);
}

INLINE number number_mean(ffnn_element type, number sum, size_t count)
{
    return ffnn_integer_binary(FFNN_BINARY_DIV, type, sum, (number){(int64_t)count, 0});
}

INLINE float number_to_float(number x)
{
    return ffnn_integer_to_float(FFNN_INT64, x);
}

INLINE number number_from_table(const void *table, size_t index)
{
    return (number){((const int64_t *)table)[index], 0};
}

#include "kernels/wide.h"

#define INTEGER_UNARY_TABLE(X)                                                                     \
    X(IDENTITY, identity, )                                                                        \
    X(RELU, relu, ) X(NEG, neg, ) X(ABS, abs, ) X(SIGN, sign, ) X(SQUARE, square, )
#define PLACE_MAP(constant, name, ...) [FFNN_UNARY_##constant] = map_##name,
INTEGER_UNARY_TABLE(DEFINE_MAP)
static ffnn_kernel *const unary[FFNN_UNARY_COUNT] = {INTEGER_UNARY_TABLE(PLACE_MAP)};

const ffnn_operations KERNEL(on_integers) = {unary,  binary, reductions, NULL,
                                             choose, pick,   embed,      product};
