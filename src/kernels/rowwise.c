/* Functions of a whole row: reductions, softmax and the normalisations. */
#include "kernels/affine.h"
#include "kernels/instances.h"
#include "kernels/row_blocks.h"
#include "kernels/transcendental.h"

/* A row is some whole vectors, then a tail of 1 to VEC_LANES floats. All of a block's tails are
 * loaded before any is stored, as a partial store would stall a load of the next row. */
typedef struct {
    const float *in;
    float *out;
    size_t in_stride, out_stride;
    size_t count, body, tail;
    ffnn_affine before;
    vec *tails;
} block;

INLINE block open_block(const ffnn_tile *t, size_t first, size_t count, size_t width,
                        ffnn_affine before, vec *tails)
{
    const size_t body = (width - 1) / VEC_LANES * VEC_LANES;
    const block b = {t->in[0].data + first * t->in[0].stride,
                     t->out + first * t->out_stride,
                     t->in[0].stride,
                     t->out_stride,
                     count,
                     body,
                     width - body,
                     before,
                     tails};
    for (size_t r = 0; r < count; r++)
        tails[r] =
            apply_affine(vec_load_first(b.in + r * b.in_stride + body, b.tail), before, body);
    return b;
}

INLINE vec load_body(const block *b, size_t r, size_t column)
{
    return apply_affine(vec_load(b->in + r * b->in_stride + column), b->before, column);
}

/* ---- Reductions ---- */

typedef vec term_function(vec x, vec centre);

/* clang-format off */
INLINE vec itself(vec x, vec centre) { (void)centre; return x; }
INLINE vec magnitude(vec x, vec centre) { (void)centre; return vec_abs(x); }
INLINE vec squared_distance(vec x, vec centre) { return (x - centre) * (x - centre); }
INLINE vec multiply(vec a, vec b) { return a * b; }
/* clang-format on */

/* 0 counts as larger than -0, so that the order in which a row is folded changes no bit. */
INLINE vec larger(vec a, vec b)
{
    return vec_select(vec_equal(a, b), (vec)((uvec)a & (uvec)b), vec_keep_nan(a, vec_max(a, b)));
}

INLINE vec smaller(vec a, vec b)
{
    return vec_select(vec_equal(a, b), (vec)((uvec)a | (uvec)b), vec_keep_nan(a, vec_min(a, b)));
}

/* Lane r combines term(x, centre) over row r. `centres` may be NULL, for zero. */
INLINE vec fold_block(const block *b, term_function *term, const row_numbers *centres,
                      combining_function *combine, float neutral)
{
    vec rows[VEC_LANES];
    size_t r = 0;
    do {
        const vec centre = centres ? of_row(centres, b->count, r) : vec_zero();
        /* Two chains hide the latency of `combine`. */
        vec even = vec_pad(term(b->tails[r], centre), b->tail, neutral);
        if (b->body) {
            vec odd = term(load_body(b, r, 0), centre);
            size_t j = VEC_LANES;
            for (; j + VEC_LANES < b->body; j += 2 * VEC_LANES) {
                even = combine(even, term(load_body(b, r, j), centre));
                odd = combine(odd, term(load_body(b, r, j + VEC_LANES), centre));
            }
            if (j < b->body)
                even = combine(even, term(load_body(b, r, j), centre));
            even = combine(even, odd);
        }
        rows[r] = even;
    } while (++r < b->count);
    return fold_rows(rows, b->count, combine);
}

INLINE vec per_column(const block *b, vec totals)
{
    return totals / (float)(int)(b->body + b->tail);
}

#define REDUCTION(name) INLINE vec rows_##name(const block *b)

/* clang-format off */
REDUCTION(sum) { return fold_block(b, itself, NULL, vec_add, 0); }
REDUCTION(mean) { return per_column(b, rows_sum(b)); }
REDUCTION(max) { return fold_block(b, itself, NULL, larger, -INFINITY); }
REDUCTION(min) { return fold_block(b, itself, NULL, smaller, INFINITY); }
REDUCTION(product) { return fold_block(b, itself, NULL, multiply, 1); }
REDUCTION(sum_squares) { return fold_block(b, squared_distance, NULL, vec_add, 0); }
/* clang-format on */

INLINE vec first_columns_with(const block *b, vec wanted)
{
    const row_numbers numbers = {wanted};
    row_numbers columns = {vec_splat(NAN)};
    for (size_t r = 0; r < b->count; r++) {
        const vec number = of_row(&numbers, b->count, r);
        for (size_t j = 0; j <= b->body; j += VEC_LANES) {
            const vec x = j < b->body ? load_body(b, r, j) : vec_pad(b->tails[r], b->tail, NAN);
            const uint64_t found =
                vec_nonzero_bits(vec_select(vec_equal(x, number), vec_splat(1.0f), vec_zero()));
            if (found) {
                columns.of_row[r] = (float)(int)(j + (size_t)__builtin_ctzll(found));
                break;
            }
        }
    }
    return columns.lanes;
}

/* clang-format off */
REDUCTION(arg_max) { return first_columns_with(b, rows_max(b)); }
REDUCTION(arg_min) { return first_columns_with(b, rows_min(b)); }
/* clang-format on */

INLINE void reduce_block(size_t first, size_t count, const ffnn_tile *t,
                         vec (*function)(const block *))
{
    vec tails[VEC_LANES];
    const block b = open_block(t, first, count, t->in[0].width, (ffnn_affine){0}, tails);
    const row_numbers results = {function(&b)};
    for (size_t r = 0; r < count; r++)
        b.out[r * b.out_stride] = results.of_row[r];
}

#define DEFINE_REDUCE(constant, name, ...)                                                         \
    static void reduce_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)            \
    {                                                                                              \
        (void)parameters;                                                                          \
        EACH_BLOCK(tile->rows, reduce_block, tile, rows_##name);                                   \
    }
FFNN_REDUCTION_TABLE(DEFINE_REDUCE)
ffnn_kernel *const KERNEL(reduce)[] = {FFNN_REDUCTION_TABLE(LIST_REDUCE)};

/* ---- Folds: the same across runs of columns ---- */

/* Each result takes its terms in order, so its bits do not depend on where a fold is resumed. */
INLINE void fold_vectors(const float *in, float *out, int vecs, size_t left,
                         const ffnn_parameters *p, term_function *term, combining_function *combine)
{
    vec totals[SLICE_VECS];
    UNROLLED
    for (int v = 0; v < vecs; v++) {
        totals[v] = term(vec_load_up_to(in + v * VEC_LANES, left), vec_zero());
        if (p->resumes)
            totals[v] = combine(vec_load_up_to(out + v * VEC_LANES, left), totals[v]);
    }
    for (size_t i = 1; i < p->terms; i++) {
        in += p->spacing;
        UNROLLED
        for (int v = 0; v < vecs; v++)
            totals[v] =
                combine(totals[v], term(vec_load_up_to(in + v * VEC_LANES, left), vec_zero()));
    }
    UNROLLED
    for (int v = 0; v < vecs; v++)
        vec_store_up_to(out + v * VEC_LANES, p->alpha == 1 ? totals[v] : totals[v] / p->alpha,
                        left);
}

INLINE void fold(const ffnn_tile *tile, const ffnn_parameters *parameters, term_function *term,
                 combining_function *combine)
{
    const ffnn_tile t = *tile;
    const ffnn_parameters p = *parameters;
    for (size_t row = 0; row < t.rows; row++) {
        const float *in = t.in[0].data + row * t.in[0].stride;
        float *out = t.out + row * t.out_stride;
        size_t j = 0;
        for (; t.width - j >= SLICE_VECS * VEC_LANES; j += SLICE_VECS * VEC_LANES)
            fold_vectors(in + j, out + j, SLICE_VECS, VEC_LANES, &p, term, combine);
        for (; j < t.width; j += VEC_LANES)
            fold_vectors(in + j, out + j, 1, t.width - j, &p, term, combine);
    }
}

#define DEFINE_FOLD(name, term, combine)                                                           \
    static void fold_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)              \
    {                                                                                              \
        fold(tile, parameters, term, combine);                                                     \
    }
DEFINE_FOLD(sum, itself, vec_add)
DEFINE_FOLD(max, itself, larger)
DEFINE_FOLD(min, itself, smaller)
DEFINE_FOLD(product, itself, multiply)
DEFINE_FOLD(sum_squares, squared_distance, vec_add)
ffnn_kernel *const KERNEL(fold)[] = {
    [FFNN_REDUCE_SUM] = fold_sum,         [FFNN_REDUCE_MEAN] = fold_sum,
    [FFNN_REDUCE_MAX] = fold_max,         [FFNN_REDUCE_MIN] = fold_min,
    [FFNN_REDUCE_PRODUCT] = fold_product, [FFNN_REDUCE_SUM_SQUARES] = fold_sum_squares};

/* ---- Close calls ---- */

/* Within a few roundings of the top, relative or absolute. */
INLINE vec is_near_top(vec x, vec top)
{
    const vec margin = (vec_abs(top) + 1.0f) * 0x1p-20f;
    return vec_select(vec_less_equal(top - margin, x), vec_splat(1.0f), vec_zero());
}

uint64_t KERNEL(close_calls)(const ffnn_tile *tile, size_t first, size_t count)
{
    vec tails[VEC_LANES];
    const block b = open_block(tile, first, count, tile->width, (ffnn_affine){0}, tails);
    const row_numbers tops = {fold_block(&b, itself, NULL, vec_max, -INFINITY)};
    const vec rivals = fold_block(&b, is_near_top, &tops, vec_add, 0) - 1.0f;
    return vec_nonzero_bits(vec_pad(rivals, count, 0));
}

/* ---- Normalisations ---- */

/* out = after((x - centre) * factor). Either of `centres` and `factors` may be NULL. */
INLINE void rescale(const block *b, const row_numbers *centres, const row_numbers *factors,
                    ffnn_affine after)
{
    for (size_t r = 0; r < b->count; r++) {
        const vec centre = centres ? of_row(centres, b->count, r) : vec_zero();
        const vec factor = factors ? of_row(factors, b->count, r) : vec_splat(1.0f);
        float *out = b->out + r * b->out_stride;
        for (size_t j = 0; j < b->body; j += VEC_LANES)
            vec_store(out + j, apply_affine((load_body(b, r, j) - centre) * factor, after, j));
        vec_store_up_to(out + b->body,
                        apply_affine((b->tails[r] - centre) * factor, after, b->body), b->tail);
    }
}

INLINE vec spread_of(const block *b, ffnn_normalizer function, const row_numbers *centres,
                     vec epsilon)
{
    if (function == FFNN_LAYER_NORM || function == FFNN_RMS_NORM)
        return vec_sqrt(per_column(b, fold_block(b, squared_distance, centres, vec_add, 0)) +
                        epsilon);
    const vec length =
        vec_max(epsilon, function == FFNN_L1_NORM ? fold_block(b, magnitude, NULL, vec_add, 0)
                                                  : vec_sqrt(rows_sum_squares(b)));
    return vec_select(vec_equal(length, vec_zero()), vec_splat(1.0f), length);
}

INLINE void norm_block(size_t first, size_t count, const ffnn_tile *t,
                       const ffnn_parameters *parameters, ffnn_normalizer function)
{
    vec tails[VEC_LANES];
    const block b = open_block(t, first, count, t->width, (ffnn_affine){0}, tails);
    const row_numbers means = {function == FFNN_LAYER_NORM ? rows_mean(&b) : vec_zero()};
    const row_numbers *centres = function == FFNN_LAYER_NORM ? &means : NULL;
    const row_numbers factors = {1.0f /
                                 spread_of(&b, function, centres, vec_splat(parameters->alpha))};
    rescale(&b, centres, &factors, parameters->affine);
}

/* What softmax takes off each row: its maximum, or 0 where no exponential would overflow, or
 * underflow any sooner. A lone short row can tell that without waiting for the maximum. */
INLINE vec softmax_shifts(const block *b)
{
    const vec zero = vec_zero(), one = vec_splat(1.0f), most = vec_splat(60.0f);
    if (__builtin_constant_p(b->count) && b->count == 1 && !b->body) {
        const vec x = vec_pad(b->tails[0], b->tail, -1);
        if (vec_nonzero_bits(vec_select(vec_less_equal(zero, x), one, zero)) &&
            !vec_nonzero_bits(vec_select(vec_less(most, x), one, zero)))
            return zero;
    }
    const vec top = fold_block(b, itself, NULL, vec_max, -INFINITY);
    return vec_select(vec_less(most, top), top, vec_min(zero, top));
}

/* The maximum may miss a NaN, but the sum cannot, and that spreads it over the row. */
INLINE void softmax_block(size_t first, size_t count, const ffnn_tile *t, size_t width,
                          ffnn_affine before, bool logarithm)
{
    vec tails[VEC_LANES], sums[VEC_LANES];
    block b = open_block(t, first, count, width, before, tails);
    const row_numbers tops = {logarithm ? fold_block(&b, itself, NULL, vec_max, -INFINITY)
                                        : softmax_shifts(&b)};
    size_t r = 0;
    do {
        const vec top = of_row(&tops, count, r), below_top = tails[r] - top;
        vec sum = vec_pad(exp_bounded(below_top), b.tail, 0);
        tails[r] = logarithm ? below_top : sum;
        for (size_t j = 0; j < b.body; j += VEC_LANES) {
            const vec x = load_body(&b, r, j) - top, e = exp_bounded(x);
            sum += e;
            vec_store(b.out + r * b.out_stride + j, logarithm ? x : e);
        }
        sums[r] = sum;
    } while (++r < count);
    const vec total = fold_rows(sums, count, vec_add);
    const row_numbers last = {logarithm ? vec_log(total) : 1.0f / total};
    b.in = b.out;
    b.in_stride = b.out_stride;
    b.before = (ffnn_affine){0};
    rescale(&b, logarithm ? &last : NULL, logarithm ? NULL : &last, b.before);
}

INLINE void normalize(const ffnn_tile *tile, const ffnn_parameters *parameters,
                      ffnn_normalizer function)
{
    const ffnn_affine affine = parameters->affine;
    const bool logarithm = function == FFNN_LOG_SOFTMAX;
    if (function != FFNN_SOFTMAX && !logarithm)
        EACH_BLOCK(tile->rows, norm_block, tile, parameters, function);
    else if (tile->width <= VEC_LANES && !affine.shift &&
             !affine.bias) /* compiled for one vector */
        EACH_BLOCK(tile->rows, softmax_block, tile, (tile->width - 1) % VEC_LANES + 1,
                   (ffnn_affine){0}, logarithm);
    else
        EACH_BLOCK(tile->rows, softmax_block, tile, tile->width, affine, logarithm);
}

#define DEFINE_NORMALIZER(constant, name, ...)                                                     \
    static void name(const ffnn_tile *tile, const ffnn_parameters *parameters)                     \
    {                                                                                              \
        normalize(tile, parameters, FFNN_##constant);                                              \
    }
#define LIST_NORMALIZER(constant, name, ...) name,
FFNN_NORMALIZER_TABLE(DEFINE_NORMALIZER)
ffnn_kernel *const KERNEL(normalize)[] = {FFNN_NORMALIZER_TABLE(LIST_NORMALIZER)};
