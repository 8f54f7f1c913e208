/* Functions of single numbers, for folding constants and for arithmetic on shapes. */
#include "base/integers.h"
#include "base/reals.h"
#include "formats/onnx/tensor.h"

static ffnn_status from_integer(ffnn_element type, ffnn_integer x, onnx_number *out)
{
    *out = (onnx_number){ffnn_integer_to_double(type, x), x.bits, false};
    return x.is_nan ? onnx_refuse("a constant is divided by zero, or overflows its integer type")
                    : FFNN_OK;
}

ffnn_status onnx_fold_unary(ffnn_unary function, ffnn_element type, float alpha, float beta,
                            onnx_number *x)
{
    const bool times_batch = x->times_batch;
    if (times_batch && function != FFNN_UNARY_NEG && function != FFNN_UNARY_ABS)
        return onnx_needs_batch_size();
    if (ffnn_is_integer(type))
        FFNN_TRY(from_integer(
            type, ffnn_integer_unary(function, type, (ffnn_integer){x->integer, 0}), x));
    else
        *x = onnx_number_of(ffnn_real_unary(function, x->value, alpha, beta));
    x->times_batch = times_batch;
    return FFNN_OK;
}

static double at_batch_size(onnx_number number, double size)
{
    return number.times_batch ? number.value * size : number.value;
}

/* The result must be the same, or the same multiple, at every batch size. Trying the smallest and
 * a huge one shows that, except for an equality that holds somewhere between. */
static bool fold_multiples(ffnn_binary function, onnx_number left, onnx_number right,
                           onnx_number *out)
{
    const double sizes[] = {1, 2, 0x1p64};
    double results[FFNN_COUNT(sizes)];
    for (size_t i = 0; i < FFNN_COUNT(sizes); i++)
        results[i] = ffnn_real_binary(function, at_batch_size(left, sizes[i]),
                                      at_batch_size(right, sizes[i]));
    *out = onnx_number_of(results[0]);
    out->times_batch = results[1] != results[0];
    if (function == FFNN_BINARY_EQUAL && left.times_batch != right.times_batch &&
        (left.times_batch ? right.value / left.value : left.value / right.value) >= 1)
        return false;
    return results[1] == at_batch_size(*out, sizes[1]) &&
           results[2] == at_batch_size(*out, sizes[2]);
}

ffnn_status onnx_fold_binary(ffnn_binary function, ffnn_element type, onnx_number left,
                             onnx_number right, onnx_number *out)
{
    if (left.times_batch || right.times_batch)
        return fold_multiples(function, left, right, out) ? FFNN_OK : onnx_needs_batch_size();
    if (ffnn_is_integer(type))
        return from_integer(type,
                            ffnn_integer_binary(function, type, (ffnn_integer){left.integer, 0},
                                                (ffnn_integer){right.integer, 0}),
                            out);
    *out = onnx_number_of(ffnn_real_binary(function, left.value, right.value));
    return FFNN_OK;
}

ffnn_status onnx_fold_cast(ffnn_element from, ffnn_element to, onnx_number *x)
{
    const ffnn_integer whole = {x->integer, 0};
    if (ffnn_is_integer(from) && to == FFNN_FLOAT32 && !x->times_batch)
        x->value = ffnn_integer_to_float(from, whole);
    if (ffnn_is_integer(from) || ffnn_is_real(to) || x->times_batch)
        return FFNN_OK; /* onnx_set() rounds or wraps it */
    /* Exporters write "to the end" as the largest int64, which a real rounds up. */
    if (to == FFNN_BOOL || (to == FFNN_INT64 && x->value == 0x1p63))
        return from_integer(to, (ffnn_integer){to == FFNN_BOOL ? x->value != 0 : INT64_MAX, 0}, x);
    return from_integer(to, ffnn_integer_from_real(x->value, ffnn_type_range(to)), x);
}
