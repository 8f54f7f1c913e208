/* The zero-skipping kernel: x W, adding only the rows of W whose input is not zero.
 *
 * One bit for each input marks the non-zeros, so there is no list to build or to crowd the cache.
 * The 64 rows of a panel that one word of bits covers fit the first-level cache, and every row of
 * x passes over them before the next word's turn. */
#include "kernels/panel.h"

#define WORD_BITS ((size_t)64)

INLINE void mark_vector(size_t column, size_t left, const float *x, uint64_t *bits)
{
    *bits |= nonzero_bits(vec_load_up_to(x + column, left)) << column;
}

/* The non-zeros among the next word's worth of a row that has `left` inputs to go. */
INLINE uint64_t mark_word(const float *x, size_t left)
{
    uint64_t bits = 0;
    if (left >= WORD_BITS) {
        UNROLLED
        for (size_t i = 0; i < WORD_BITS; i += VEC_LANES)
            mark_vector(i, VEC_LANES, x, &bits);
    } else {
        EACH_VECTOR(left, mark_vector, x, &bits);
    }
    return bits;
}

bool DENSE(is_sparse)(const ffnn_operand *x, size_t rows, size_t percent)
{
    /* Words along the tile's diagonal, so that neither one row nor one region decides: 16 of
     * them, or up to 8 where that would be over a quarter of all. */
    const size_t words = ffnn_divide_up(x->width, WORD_BITS);
    const int shift = rows * words >= 64 ? 4 : 63 - __builtin_clzll(ffnn_min(rows * words, 8));
    const size_t count = (size_t)1 << shift;
    size_t nonzeros = 0, counted = 0;
    for (size_t i = 0; i < count; i++) {
        /* Nearly empty words soon settle it, whatever the rest hold. */
        const size_t unseen = (count - i) * WORD_BITS;
        if (4 * i >= count && (nonzeros + unseen) * 100 < percent * (counted + unseen))
            return true;
        const size_t column = (i * words >> shift) * WORD_BITS;
        const float *word = x->data + (i * rows >> shift) * x->stride + column;
        nonzeros += (size_t)__builtin_popcountll(mark_word(word, x->width - column));
        counted += ffnn_min(WORD_BITS, x->width - column);
    }
    return nonzeros * 100 < percent * counted;
}

/* Up to FFNN_SKIPPING_ROWS rows. */
typedef struct {
    const ffnn_dense *layer;
    bool in_order;
    const float *x;
    float *out;
    size_t x_stride, out_stride;
    size_t rows, words;
    float *partial; /* rows x a panel's width: the sums between words */
    uint64_t *bits; /* words x rows; marked during the first panel */
} marked_rows;

/* One word's turn, as it moves down the rows. */
typedef struct {
    const float *weights, *more, *x; /* `more` is in the panel's second strip */
    size_t stride, x_stride;
    const char *prefetch; /* moves on with each input */
    size_t prefetch_step;
    ptrdiff_t prefetch_gap; /* from there to the second strip */
} cursor;

INLINE cursor cursor_at(const marked_rows *m, const panel *p, int vecs, size_t k)
{
    /* Unless a strip holds several panels, its stride is a constant. */
    const size_t stride = PANEL_VECS < STRIP_VECS ? p->stride : first_stride(vecs);
    const size_t second = vecs > STRIP_VECS ? m->layer->inputs * FFNN_STRIP_WIDTH : 0;
    return (cursor){.weights = p->weights + k * stride,
                    .more = p->weights + second + k * second_stride(vecs),
                    .x = m->x + k,
                    .stride = stride,
                    .x_stride = m->x_stride};
}

INLINE int strips_in(int vecs)
{
    return vecs > STRIP_VECS ? 2 : 1;
}

INLINE void prefetch_weights(cursor *c, int vecs, size_t step)
{
    prefetch_for_later(c->prefetch);
    if (vecs > STRIP_VECS)
        prefetch_for_later(c->prefetch + c->prefetch_gap);
    c->prefetch += step;
}

/* Add input k's terms to the sums of one or two rows, the first of which is `row`. */
INLINE void add_term(vec *sums, int rows, int vecs, size_t k, const cursor *c, int row)
{
    const float *weights = c->weights + k * c->stride, *more = c->more + k * second_stride(vecs);
    KEEP_POINTER(weights);
    if (vecs == 2 * STRIP_VECS)
        more = weights + (c->more - c->weights); /* one index for both */
    if (vecs > STRIP_VECS)
        KEEP_POINTER(more);
    add_input(sums, rows, vecs, c->x + row * c->x_stride + k, c->x_stride, weights, more);
}

INLINE void add_marked(vec *sums, int rows, int vecs, uint64_t bits, cursor *c, int row,
                       int prefetches)
{
    for (; bits; bits &= bits - 1) {
        UNROLLED
        for (int i = 0; i < prefetches * rows; i++)
            prefetch_weights(c, vecs, c->prefetch_step);
        add_term(sums, rows, vecs, (size_t)__builtin_ctzll(bits), c, row);
    }
}

/* Takes the lowest or the highest bit out, and returns its place. */
INLINE size_t take_bit(uint64_t *bits, bool is_highest)
{
    const size_t place =
        (size_t)(is_highest ? 63 ^ __builtin_clzll(*bits) : __builtin_ctzll(*bits));
    *bits = is_highest ? *bits ^ (uint64_t)1 << place : *bits & (*bits - 1);
    return place;
}

INLINE void one_row(const marked_rows *m, const panel *p, int vecs, bool goes_down)
{
    cursor c = cursor_at(m, p, vecs, 0);
    vec sums[PANEL_VECS] = {{0}};
    for (size_t word = 0; word < m->words; word++) {
        /* Unrolled so that no one load instruction walks the weights: the CPU would see a stride
         * in that, and spend half the cache's bandwidth on fetching the skipped rows. */
#pragma GCC unroll 16
        for (uint64_t bits = m->bits[word]; bits;)
            add_term(sums, 1, vecs, take_bit(&bits, goes_down), &c, 0);
        c.x += WORD_BITS;
        c.weights += WORD_BITS * c.stride;
        c.more += WORD_BITS * second_stride(vecs);
    }
    sums_to_floats(m->layer, p->column, sums, 1, vecs, m->x, 0);
    finish_sums(m->layer, p->column, sums, 1, vecs, m->out + p->column, 0, m->layer->room);
}

/* Distant weights are fetched a word ahead, a few lines before each row. With few rows that would
 * come in bursts, so they are fetched with each term, which pays only if they are in memory. The
 * lines that too few terms leave still go with the rows, if those need most of the weights;
 * integer weights lose by that. */
enum { FEW_ROWS = 48, LINES_A_TERM = 2, ROWS_THAT_NEED_MOST = 4 };
enum { ROWS_AHEAD = 2 };

INLINE void prefetch_word(const float *x, bool is_for_later)
{
    KEEP_POINTER(x);
    UNROLLED
    for (size_t i = 0; i < WORD_BITS; i += CACHE_LINE / sizeof(float))
        is_for_later ? prefetch_for_later(x + i) : __builtin_prefetch(x + i, 0, 3);
}

/* The state of a word's turn that its inner loops do not need. */
typedef struct {
    uint64_t *bits;
    float *partial, *out;
    size_t out_stride, rows_left, lines_a_row;
    size_t inputs_to_mark; /* from this word on; 0 after the first panel */
    size_t next_word;      /* how far on in x, for prefetching from memory */
    bool is_first;
    const ffnn_dense *finishes; /* in the last word */
    size_t first_input, column;
} turn;

/* A lone row loads a vector of weights for every multiplication, and the loads set the pace.
 * Two rows share the loads for the inputs that both have. */
INLINE void step_rows(cursor *c, turn *t, int rows, int vecs, int prefetches)
{
    vec sums[ACCUMULATORS];
    UNROLLED
    for (int i = 0; i < rows * vecs; i++)
        sums[i] = t->is_first ? vec_zero() : vec_load(t->partial + i * VEC_LANES);
    UNROLLED
    for (int r = 0; r < rows; r++) {
        const float *ahead = c->x + (ROWS_AHEAD + r) * c->x_stride;
        if (!t->inputs_to_mark) {
            prefetch_word(ahead, false);
            continue;
        }
        prefetch_word(c->x + r * c->x_stride + t->next_word, true);
        if (ROWS_AHEAD + (size_t)r < t->rows_left)
            t->bits[ROWS_AHEAD + r] = mark_word(ahead, t->inputs_to_mark);
    }

    for (size_t i = 0; i < rows * t->lines_a_row; i++)
        prefetch_weights(c, vecs, CACHE_LINE);

    const uint64_t shared = rows == 2 ? t->bits[0] & t->bits[1] : 0;
    add_marked(sums, rows, vecs, shared, c, 0, prefetches);
    UNROLLED
    for (int r = 0; r < rows; r++)
        add_marked(sums + (size_t)r * vecs, 1, vecs, t->bits[r] ^ shared, c, r, prefetches);

    if (t->finishes) {
        sums_to_floats(t->finishes, t->column, sums, rows, vecs, c->x - t->first_input,
                       c->x_stride);
        finish_sums(t->finishes, t->column, sums, rows, vecs, t->out, t->out_stride,
                    t->finishes->room);
        t->out += rows * t->out_stride;
    } else {
        UNROLLED
        for (int i = 0; i < rows * vecs; i++)
            vec_store(t->partial + i * VEC_LANES, sums[i]);
    }
    c->x += rows * c->x_stride;
    t->bits += rows;
    t->rows_left -= rows;
    t->partial += (size_t)rows * vecs * VEC_LANES;
}

INLINE void many_rows(const marked_rows *m, const panel *p, int vecs, int prefetches)
{
    const size_t block = WORD_BITS * p->stride; /* in each strip */
    const size_t lines = block * sizeof(float) / CACHE_LINE;
    const size_t lines_a_row = m->layer->weights_are != FFNN_NEAR && m->rows >= FEW_ROWS
                                   ? ffnn_divide_up(lines, m->rows)
                                   : 0;
    const bool marks = p->column == 0;
    for (size_t word = 0; word < m->words; word++) {
        const size_t k = word * WORD_BITS;
        const bool is_last = word + 1 == m->words;
        cursor c = cursor_at(m, p, vecs, k);
        turn t = {.bits = m->bits + word * m->rows,
                  .partial = m->partial,
                  .out = m->out + p->column,
                  .out_stride = m->out_stride,
                  .rows_left = m->rows,
                  .lines_a_row = lines_a_row,
                  .inputs_to_mark = marks ? m->layer->inputs - k : 0,
                  .next_word = is_last ? m->rows * m->x_stride - k : WORD_BITS,
                  .is_first = word == 0,
                  .finishes = is_last ? m->layer : NULL,
                  .first_input = k,
                  .column = p->column};
        for (size_t r = 0; marks && r < ROWS_AHEAD; r++)
            t.bits[r] = mark_word(c.x + r * c.x_stride, t.inputs_to_mark);
        const size_t strip = m->layer->inputs * FFNN_STRIP_WIDTH;
        c.prefetch = (const char *)(is_last && vecs > STRIP_VECS ? p->weights + 2 * strip
                                                                 : c.weights + block);
        c.prefetch_gap = (ptrdiff_t)sizeof(float) * (c.more - c.weights);
        if (prefetches) {
            size_t terms = marks ? m->rows * WORD_BITS / 3 : 1; /* a guess until marked */
            for (size_t r = 0; !marks && r < m->rows; r++)
                terms += (size_t)__builtin_popcountll(t.bits[r]);
            c.prefetch_step =
                ffnn_min(CACHE_LINE, block * sizeof(float) / (terms * prefetches) + 1);
            if (!IS_SHORT && terms * prefetches < lines && m->rows >= ROWS_THAT_NEED_MOST)
                t.lines_a_row = ffnn_divide_up(lines - terms * prefetches, m->rows);
        }
        /* Sharing reorders a row's terms. */
        while (2 * vecs <= ACCUMULATORS && t.rows_left >= 2 && !m->in_order)
            step_rows(&c, &t, 2, vecs, prefetches);
        while (t.rows_left)
            step_rows(&c, &t, 1, vecs, prefetches);
    }
}

INLINE void run_panel(const marked_rows *m, const panel *p, int vecs)
{
    if (vecs > PANEL_VECS)
        return;
    /* Going up a strip, the CPU fetches skipped rows from the last-level cache too. */
    if (!IS_SHORT && vecs == STRIP_VECS && m->rows == 1 && m->layer->weights_are == FFNN_FAR &&
        !m->in_order)
        one_row(m, p, vecs, true);
    else if (m->rows == 1 || TALLEST == 1)
        one_row(m, p, vecs, false);
    else if ((size_t)vecs != compiled_width(vecs, 2))
        return;
    else if (vecs == PANEL_VECS && m->layer->weights_are == FFNN_IN_MEMORY && m->rows < FEW_ROWS)
        many_rows(m, p, vecs, LINES_A_TERM / strips_in(vecs));
    else
        many_rows(m, p, vecs, 0);
}

#define DEFINE_WIDTH(vecs)                                                                         \
    static void panel_of_##vecs(const marked_rows *m, const panel *p)                              \
    {                                                                                              \
        run_panel(m, p, vecs);                                                                     \
    }
#define LIST_WIDTH(vecs) panel_of_##vecs,
EACH_PANEL_VECS(DEFINE_WIDTH)
static void (*const widths[])(const marked_rows *, const panel *) = {EACH_PANEL_VECS(LIST_WIDTH)};

size_t DENSE(zero_skipping_scratch)(const ffnn_dense *layer, size_t rows)
{
    const size_t words = ffnn_divide_up(layer->inputs, WORD_BITS);
    return ffnn_min(rows, FFNN_SKIPPING_ROWS) * PANEL_WIDTH * sizeof(float) +
           (ffnn_min(rows, FFNN_SKIPPING_ROWS) + 1) * words * sizeof(uint64_t);
}

/* Marks the next row as a group of its own, and returns its count of non-zeros. */
INLINE size_t mark_lone_row(marked_rows *m, bool has_next)
{
    const float *x = m->x;
    uint64_t *bits = m->bits = (uint64_t *)(m->partial + PANEL_WIDTH);
    size_t nonzeros = 0;
    for (size_t left = m->layer->inputs, word = 0, words = m->words; word < words; word++) {
        if (has_next)
            prefetch_word(x + m->x_stride, true);
        bits[word] = mark_word(x, left);
        nonzeros += (size_t)__builtin_popcountll(bits[word]);
        x += WORD_BITS;
        left -= WORD_BITS;
    }
    return nonzeros;
}

/* On input such as one-hot columns, rows have hardly any weights in common, and putting their sums
 * aside after each word costs more than the terms. Only wide input repays looking. */
INLINE void begin_group(marked_rows *m, size_t left)
{
    enum { LEAST_INPUTS = 256, PERCENT = 5 };
    const ffnn_dense *layer = m->layer;
    const bool is_alone = TALLEST == 1 || left == 1;
    m->rows = 1;
    if ((is_alone || (layer->inputs >= LEAST_INPUTS && !layer->expects_zeros)) &&
        (mark_lone_row(m, left > 1) * 100 < PERCENT * layer->inputs || is_alone))
        return;
    const size_t groups = ffnn_divide_up(left, FFNN_SKIPPING_ROWS);
    m->rows = groups == 1 ? left : ffnn_round_up(left / groups, 2);
    m->bits = (uint64_t *)(m->partial + m->rows * PANEL_WIDTH);
}

void DENSE(zero_skipping)(const ffnn_tile *tile, const ffnn_dense *layer,
                          const ffnn_dense_context *context)
{
    marked_rows m = {.layer = layer,
                     .in_order = context->in_order,
                     .x = tile->in[0].data,
                     .out = tile->out,
                     .x_stride = tile->in[0].stride,
                     .out_stride = tile->out_stride,
                     .words = ffnn_divide_up(layer->inputs, WORD_BITS),
                     .partial = context->scratch};
    for (size_t left = tile->rows; left; left -= m.rows) {
        begin_group(&m, left);
        /* The last-level cache serves a lone row faster from one strip than from two. */
        const size_t step =
            m.rows == 1 && layer->weights_are == FFNN_FAR && layer->outputs > 2 * PANEL_WIDTH
                ? ffnn_min(PANEL_WIDTH, FFNN_STRIP_WIDTH)
                : PANEL_WIDTH;
        for (size_t column = 0, vecs = 0; column < layer->outputs; column += vecs * VEC_LANES) {
            const panel p = panel_at(layer, column, m.rows);
            vecs = ffnn_min(p.vecs, step / VEC_LANES);
            widths[vecs - 1](&m, &p);
        }
        m.x += m.rows * m.x_stride;
        m.out += m.rows * m.out_stride;
    }
    ffnn_activate(tile, &layer->epilogue);
}
