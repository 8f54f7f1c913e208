/* The chain rule in one pass. The first operand holds a change for each direction, one after
 * another. The second, which they share, is where the derivative is taken. */
#include "base/formulas.h"
#include "kernels/instances.h"
#include "kernels/row_blocks.h"
#include "kernels/unary.h"

/* ---- Functions of one value ---- */

/* The switch compiles away. */
INLINE vec apply(ffnn_unary function, vec x)
{
#define APPLY(constant, name, ...)                                                                 \
    case FFNN_UNARY_##constant:                                                                    \
        return unary_##name(x, vec_zero(), vec_zero());
    switch (function) {
        FFNN_UNARY_TABLE(APPLY)
    default:
        return x;
    }
}

#define N(number) vec_splat((float)(number))
#define F(constant, p) apply(FFNN_UNARY_##constant, p)
#define ADD(p, q) ((p) + (q))
#define SUB(p, q) ((p) - (q))
#define MUL(p, q) ((p) * (q))
#define DIV(p, q) ((p) / (q))
#define TIMES vec_mul_or_zero
#define LESS vec_less
#define LESS_EQUAL vec_less_equal
#define IF vec_select

typedef vec slope_function(vec x, vec y, vec alpha, vec beta);

typedef struct {
    const float *changes, *at;
    float *out;
    vec alpha, beta;
} row;

/* From `column` on, in each direction that starts before `end`. */
INLINE void chain_vector(row r, size_t column, size_t left, size_t period, size_t end,
                         slope_function *function)
{
    const vec at = vec_load_up_to(r.at + column, left);
    const vec slope = function(at, at, r.alpha, r.beta);
    do {
        const vec change = vec_load_up_to(r.changes + column, left);
        vec_store_up_to(r.out + column, vec_mul_or_zero(change, slope), left);
    } while ((column += period) < end);
}

INLINE void chain(const ffnn_tile *t, const ffnn_parameters *parameters, slope_function *function)
{
    const bool is_flat = t->rows > 1 && t->in[1].width == t->width && t->width > 1 &&
                         is_one_row(t, 2, sizeof(float), sizeof(float));
    const size_t together = is_flat ? t->rows : 1;
    const size_t period = together * t->in[1].width, width = together * t->width;
    row r = {t->in[0].data, t->in[1].data, t->out, vec_splat(parameters->alpha),
             vec_splat(parameters->beta)};
    for (size_t done = together;; done += together) {
        size_t column = 0;
        for (; period == width && width - column >= VEC_LANES; column += VEC_LANES)
            chain_vector(r, column, VEC_LANES, 0, 0, function); /* a gradient's one direction */
        for (; column < period; column += VEC_LANES)
            chain_vector(r, column, period - column, period, width, function);
        if (done >= t->rows)
            return;
        r.changes += t->in[0].stride;
        r.at += t->in[1].stride;
        r.out += t->out_stride;
    }
}

#define DEFINE_CHAIN(constant, name, onnx, count, first, second, slope)                            \
    INLINE vec slope_of_##name(vec x, vec y, vec alpha, vec beta)                                  \
    {                                                                                              \
        (void)x, (void)y, (void)alpha, (void)beta;                                                 \
        return slope;                                                                              \
    }                                                                                              \
    static void chain_##name(const ffnn_tile *tile, const ffnn_parameters *parameters)             \
    {                                                                                              \
        chain(tile, parameters, slope_of_##name);                                                  \
    }
#define LIST_CHAIN(constant, name, ...) chain_##name,
FFNN_UNARY_TABLE(DEFINE_CHAIN)
ffnn_kernel *const KERNEL(chain)[] = {FFNN_UNARY_TABLE(LIST_CHAIN)};

/* ---- Functions of a group of columns, on a block of groups at a time ---- */

typedef struct {
    const float *t, *at;
    float *out;
} group;

/* The next group of a tile. */
typedef struct {
    const ffnn_tile *tile;
    size_t size, row, column, at_column;
} cursor;

INLINE group take_group(cursor *c)
{
    const ffnn_tile *t = c->tile;
    const group g = {t->in[0].data + c->row * t->in[0].stride + c->column,
                     t->in[1].data + c->row * t->in[1].stride + c->at_column,
                     t->out + c->row * t->out_stride + c->column};
    c->at_column = c->at_column + c->size == t->in[1].width ? 0 : c->at_column + c->size;
    c->column = c->column + c->size == t->width ? 0 : c->column + c->size;
    c->row += c->column == 0;
    return g;
}

/* A group is `body` columns in whole vectors, and then a tail, which is loaded only once. */
INLINE vec sum_centred(const group *g, size_t body, vec tail, vec mean)
{
    for (size_t j = 0; j < body; j += VEC_LANES)
        tail += (vec_load(g->t + j) - mean) * vec_load(g->at + j);
    return tail;
}

/* SOFTMAX_CHANGE, at y. */
INLINE void softmax_block(size_t first, size_t count, cursor *c, size_t body)
{
    (void)first;
    const size_t tail = c->size - body;
    group groups[VEC_LANES];
    vec ts[VEC_LANES], ys[VEC_LANES], sums[VEC_LANES];
    size_t r = 0;
    do {
        const group g = groups[r] = take_group(c);
        ts[r] = vec_load_first(g.t + body, tail);
        ys[r] = vec_load_first(g.at + body, tail);
        sums[r] = sum_centred(&g, body, ts[r] * ys[r], vec_zero());
    } while (++r < count);
    const row_numbers means = {fold_rows(sums, count, vec_add)};
    for (r = 0; r < count; r++) {
        const vec mean = of_row(&means, count, r);
        ts[r] = (ts[r] - mean) * ys[r];
        sums[r] = sum_centred(&groups[r], body, ts[r], mean);
    }
    const row_numbers rests = {fold_rows(sums, count, vec_add)};
    for (r = 0; r < count; r++) {
        const group g = groups[r];
        const vec mean = of_row(&means, count, r), rest = of_row(&rests, count, r);
        for (size_t j = 0; j < body; j += VEC_LANES) {
            const vec y = vec_load(g.at + j);
            vec_store(g.out + j, (vec_load(g.t + j) - mean) * y - y * rest);
        }
        vec_store_first(g.out + body, ts[r] - ys[r] * rest, tail);
    }
}

INLINE void add_values(size_t column, size_t left, const group *g, vec *of_t, vec *of_x)
{
    *of_t += vec_load_up_to(g->t + column, left);
    *of_x += vec_load_up_to(g->at + column, left);
}

INLINE void add_products(size_t column, size_t left, const group *g, vec centre, vec *with_t,
                         vec *squares)
{
    vec x = vec_load_up_to(g->at + column, left) - centre;
    x = left < VEC_LANES ? vec_pad(x, left, 0) : x;
    *with_t = vec_fma(x, vec_load_up_to(g->t + column, left), *with_t);
    *squares = vec_fma(x, x, *squares);
}

INLINE void store_norm_change(size_t column, size_t left, const group *g, vec mean, vec centre,
                              vec share, vec factor)
{
    const vec x = (vec_load_up_to(g->at + column, left) - centre) * factor;
    const vec t = vec_load_up_to(g->t + column, left) - mean;
    vec_store_up_to(g->out + column, vec_fma(-x, share, t) * factor, left);
}

/* LAYER_NORM_CHANGE or RMS_CHANGE, at x. */
INLINE void norm_block(size_t first, size_t count, cursor *c, float epsilon, bool centres)
{
    (void)first;
    const float size = (float)(int)c->size;
    group groups[VEC_LANES];
    vec a[VEC_LANES], b[VEC_LANES];
    row_numbers means = {vec_zero()}, middles = {vec_zero()};
    size_t r = 0;
    do {
        groups[r] = take_group(c);
        a[r] = b[r] = vec_zero();
        if (centres)
            EACH_VECTOR(c->size, add_values, &groups[r], &a[r], &b[r]);
    } while (++r < count);
    if (centres) {
        means.lanes = fold_rows(a, count, vec_add) / size;
        middles.lanes = fold_rows(b, count, vec_add) / size;
    }
    for (r = 0; r < count; r++) {
        vec with_t = vec_zero(), squares = vec_zero();
        EACH_VECTOR(c->size, add_products, &groups[r], of_row(&middles, count, r), &with_t,
                    &squares);
        a[r] = with_t;
        b[r] = squares;
    }
    const row_numbers factors = {1.0f / vec_sqrt(fold_rows(b, count, vec_add) / size + epsilon)};
    const row_numbers shares = {fold_rows(a, count, vec_add) / size * factors.lanes};
    for (r = 0; r < count; r++) {
        const group g = groups[r];
        EACH_VECTOR(c->size, store_norm_change, &g, of_row(&means, count, r),
                    of_row(&middles, count, r), of_row(&shares, count, r),
                    of_row(&factors, count, r));
    }
}

INLINE size_t group_count(const ffnn_tile *t, size_t size)
{
    return t->width == size ? t->rows : t->rows * (t->width / size);
}

static void softmax(const ffnn_tile *tile, const ffnn_parameters *parameters)
{
    const ffnn_tile t = *tile;
    cursor c = {.tile = &t, .size = parameters->terms};
    const size_t count = group_count(&t, c.size);
    if (c.size <= VEC_LANES) /* compiled for one vector */
        EACH_BLOCK(count, softmax_block, &c, 0);
    else
        EACH_BLOCK(count, softmax_block, &c, (c.size - 1) / VEC_LANES * VEC_LANES);
}

static __attribute__((noinline)) void norm(ffnn_tile t, const ffnn_parameters *parameters,
                                           bool centres)
{
    cursor c = {.tile = &t, .size = parameters->terms};
    const size_t count = group_count(&t, c.size);
    EACH_BLOCK(count, norm_block, &c, parameters->alpha, centres);
}

/* clang-format off */
static void layer_norm(const ffnn_tile *t, const ffnn_parameters *p) { norm(*t, p, true); }
static void rms_norm(const ffnn_tile *t, const ffnn_parameters *p) { norm(*t, p, false); }
/* clang-format on */

ffnn_kernel *const KERNEL(normalize_chain)[FFNN_NORMALIZER_COUNT] = {
    [FFNN_SOFTMAX] = softmax, [FFNN_LAYER_NORM] = layer_norm, [FFNN_RMS_NORM] = rms_norm};
