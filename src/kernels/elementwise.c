/* Element-wise functions of one, two and three values. */
#include "base/reals.h"
#include "kernels/affine.h"
#include "kernels/instances.h"
#include "kernels/unary.h"

/* ---- One value ---- */

typedef vec unary_function(vec x, vec alpha, vec beta);

/* Most functions are one long chain of dependent instructions, so several vectors go together. */
INLINE void map_row(const float *in, float *out, size_t width, ffnn_affine affine,
                    unary_function *function, vec alpha, vec beta)
{
    enum { TOGETHER = 4 };
    size_t column = 0;
    for (; width - column >= TOGETHER * VEC_LANES; column += TOGETHER * VEC_LANES) {
        vec x[TOGETHER];
        UNROLLED
        for (size_t i = 0; i < TOGETHER; i++)
            x[i] =
                apply_affine(vec_load(in + column + i * VEC_LANES), affine, column + i * VEC_LANES);
        UNROLLED
        for (size_t i = 0; i < TOGETHER; i++)
            x[i] = function(x[i], alpha, beta);
        UNROLLED
        for (size_t i = 0; i < TOGETHER; i++)
            vec_store(out + column + i * VEC_LANES, x[i]);
    }
    for (; column < width; column += VEC_LANES) {
        const vec x = apply_affine(vec_load_up_to(in + column, width - column), affine, column);
        vec_store_up_to(out + column, function(x, alpha, beta), width - column);
    }
}

INLINE void map(const ffnn_tile *tile, const ffnn_parameters *parameters, unary_function *function)
{
    const ffnn_tile t = *tile;
    const vec alpha = vec_splat(parameters->alpha), beta = vec_splat(parameters->beta);
    const ffnn_affine affine = parameters->affine;
    const bool flat =
        !affine.shift && !affine.bias && is_one_row(&t, 1, sizeof(float), sizeof(float));
    const size_t rows = flat ? 1 : t.rows, width = flat ? t.rows * t.width : t.width;
    for (size_t row = 0; row < rows; row++)
        map_row(t.in[0].data + row * t.in[0].stride, t.out + row * t.out_stride, width, affine,
                function, alpha, beta);
}

#define DEFINE_MAP(constant, name, ...)                                                            \
    static void map_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)               \
    {                                                                                              \
        map(tile, parameters, unary_##name);                                                       \
    }
FFNN_UNARY_TABLE(DEFINE_MAP)
ffnn_kernel *const KERNEL(unary)[] = {FFNN_UNARY_TABLE(LIST_MAP)};

/* ---- Two or three ---- */

#define BINARY(name) INLINE vec binary_##name(vec a, vec b, __attribute__((unused)) vec if_nan)

/* `is_false` is the opposite comparison, so only a NaN meets neither. */
INLINE vec truth(mask is_true, mask is_false, vec if_nan)
{
    return vec_select(is_true, vec_splat(1.0f), vec_select(is_false, vec_zero(), if_nan));
}

/* A remainder is exact, and takes a loop that no vector instruction has. */
INLINE vec remainders(ffnn_binary function, vec a, vec b)
{
    for (size_t i = 0; i < VEC_LANES; i++)
        a[i] = (float)ffnn_real_binary(function, a[i], b[i]);
    return a;
}

/* clang-format off */
BINARY(add) { return a + b; }
BINARY(sub) { return a - b; }
BINARY(mul) { return a * b; }
BINARY(div) { return a / b; }
BINARY(mod) { return remainders(FFNN_BINARY_MOD, a, b); }
BINARY(fmod) { return remainders(FFNN_BINARY_FMOD, a, b); }
BINARY(min) { return vec_keep_nan(a, vec_min(a, b)); }
BINARY(max) { return vec_keep_nan(a, vec_max(a, b)); }
BINARY(prelu) { return unary_leaky_relu(a, b, b); }
BINARY(equal) { return truth(vec_equal(a, b), vec_less(vec_zero(), vec_abs(a - b)), if_nan); }
BINARY(less) { return truth(vec_less(a, b), vec_less_equal(b, a), if_nan); }
BINARY(less_equal) { return truth(vec_less_equal(a, b), vec_less(b, a), if_nan); }
BINARY(greater) { return truth(vec_less(b, a), vec_less_equal(a, b), if_nan); }
BINARY(greater_equal) { return truth(vec_less_equal(b, a), vec_less(a, b), if_nan); }
BINARY(fill_nan) { return vec_select(vec_equal(a, a), a, b); }
BINARY(mul_or_zero) { return vec_mul_or_zero(a, b); }
/* clang-format on */

/* The special cases are those of C's pow(). */
BINARY(pow)
{
    const vec zero = vec_zero(), one = vec_splat(1.0f), infinity = vec_splat(INFINITY);
    const vec size = vec_abs(a);
    const mask grows = vec_less(zero, b);
    vec y = vec_select(vec_equal(size, one), one, pow_magnitude(a, b));
    y = vec_select(vec_equal(size, zero), vec_select(grows, zero, infinity), y);
    y = vec_select(vec_equal(size, infinity), vec_select(grows, infinity, zero), y);

    const vec half = b * 0.5f;
    const vec if_whole = vec_select(vec_equal(vec_round(half), half), y, vec_with_sign(y, a));
    const vec if_negative = vec_select(vec_equal(size, infinity), y, vec_splat(NAN));
    y = vec_select(vec_equal(vec_round(b), b), if_whole,
                   vec_select(vec_less(a, zero), if_negative, y));
    y = vec_select(vec_equal(b, one), a, vec_keep_nan(a, vec_keep_nan(b, y)));
    return vec_select(vec_equal(b, zero), one, vec_select(vec_equal(a, one), one, y));
}

INLINE vec choose(vec mask_value, vec if_set, vec if_clear)
{
    return vec_keep_nan(mask_value,
                        vec_select(vec_equal(mask_value, vec_zero()), if_clear, if_set));
}

typedef vec combining_function(vec a, vec b, vec c);

typedef struct {
    const float *data;
    bool is_scalar;
} operand_row;

INLINE vec load_operand(operand_row operand, size_t column, size_t left)
{
    return operand.is_scalar ? vec_splat(*operand.data)
                             : vec_load_up_to(operand.data + column, left);
}

INLINE void combine_vector(size_t column, size_t left, const operand_row *in, int operands,
                           vec alpha, float *out, combining_function *function)
{
    const vec third = operands > 2 ? load_operand(in[2], column, left) : alpha;
    const vec result =
        function(load_operand(in[0], column, left), load_operand(in[1], column, left), third);
    vec_store_up_to(out + column, result, left);
}

INLINE void combine(const ffnn_tile *tile, const ffnn_parameters *parameters, int operands,
                    combining_function *function)
{
    const ffnn_tile t = as_long_rows(tile, operands, sizeof(float), sizeof(float));
    const vec alpha = vec_splat(parameters->alpha);
    for (size_t row = 0; row < t.rows; row++) {
        operand_row in[3] = {{0}};
        UNROLLED
        for (int i = 0; i < 3; i++)
            if (i < operands)
                in[i] = (operand_row){t.in[i].data + row * t.in[i].stride, t.in[i].width == 1};
        EACH_VECTOR(t.width, combine_vector, in, operands, alpha, t.out + row * t.out_stride,
                    function);
    }
}

#define DEFINE_COMBINE(constant, name, ...)                                                        \
    static void combine_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)           \
    {                                                                                              \
        combine(tile, parameters, 2, binary_##name);                                               \
    }
FFNN_BINARY_TABLE(DEFINE_COMBINE)
ffnn_kernel *const KERNEL(binary)[] = {FFNN_BINARY_TABLE(LIST_COMBINE)};

void KERNEL(choose)(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    combine(tile, parameters, 3, choose);
}
