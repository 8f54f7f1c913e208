/* The table of dense kernels, and the rule for tile height. The numbers were measured on Zen 5. */
#include "plan/routes.h"

#include <string.h>

#include "blas/blas.h"
#include "plan/planner.h"

#define KIB (1024 / sizeof(float))

/* From these sizes on, OpenBLAS is within 5% of our own kernel, or ahead of it. */
typedef struct {
    uint32_t rows, inputs, outputs;
} least_size;
static const least_size ON_STRIPS = {12, 48, 64};
static const least_size ON_HALF_STRIPS = {24, 48, 96}; /* the last has two vectors */
static const least_size ON_ODD_STRIPS = {24, 96, 160}; /* the last has an odd count of vectors */
static const least_size ON_STRIPS_IN_MEMORY = {192, 48, 160}; /* only our kernel prefetches */
static const least_size GATHERED = {192, 192, 192};
static const least_size IN_DOUBLE = {64, 64, 64};

/* What each level of cache has room for, in weights. */
#define FIRST_CACHE (44 * KIB)
#define SECOND_CACHE (768 * KIB)
#define LAST_CACHE (8192 * KIB)

#define MOST_SCRATCH (4608 * KIB) /* for a thread's tile, unless sgemm needs more */

/* With fewer rows than this, gathering the strips costs more than packing x for each. */
enum { ROWS_WORTH_GATHERING = 64 };

/* Up to this many vectors of weights, counting a row's zeros costs more than it can save. */
enum { LONE_ROW_VECTORS = 256 };

/* Up to this many, sampling a lone row takes up to 5% of the time, and a ReLU seldom leaves so few
 * zeros that skipping them loses. */
enum { UNSAMPLED_VECTORS = 2048 };

/* The share of non-zeros at which skipping breaks even, for each vector of outputs and at most. */
enum { PERCENT_A_VECTOR = 19, UNSHARED_PERCENT_A_VECTOR = 9, MOST_PERCENT = 84 };
/* Of non-zeros, below which a few rows skip zeros even though the weights are distant. */
enum { FEW_ROWS_PERCENT = 38 };
/* Below which floats are quicker than integers. */
enum { SHORT_PERCENT = 10 };

/* One layer of a plan, under a session's option. */
typedef struct {
    const ffnn_plan *plan;
    const ffnn_dense_kernels *own;
    const ffnn_dense *layer;
    size_t lanes, vectors; /* the outputs fill so many vectors */
    ffnn_route option;
    size_t tile_rows; /* the session's, which scratch follows */
} layer_context;

/* ---- What each kernel can do: its entry point, scratch and hard limits ---- */

static void configure_lone_row(const layer_context *s, ffnn_dense_choice *c)
{
    c->run_row = s->layer->outputs <= s->own->panel_width ? s->own->lone_row[s->vectors - 1] : NULL;
}

static void configure_lone_dot(const layer_context *s, ffnn_dense_choice *c)
{
    const size_t inputs = s->layer->inputs, outputs = s->layer->outputs;
    const bool is_small =
        inputs > FFNN_MAX_LANES && inputs <= FFNN_STRIP_WIDTH && outputs <= 2 * FFNN_STRIP_WIDTH;
    c->run_row = outputs <= s->lanes || is_small ? s->own->lone_dot : NULL;
}

static void configure_zero_skipping(const layer_context *s, ffnn_dense_choice *c)
{
    c->run = s->own->zero_skipping;
    c->scratch_bytes = s->own->zero_skipping_scratch(s->layer, s->tile_rows);
}

static void configure_short(const ffnn_short_kernel *kernel, const layer_context *s,
                            ffnn_dense_choice *c)
{
    c->run = kernel->run;
    c->scratch_bytes = kernel->scratch(s->layer, s->tile_rows);
}

static void configure_across_rows(const layer_context *s, ffnn_dense_choice *c)
{
    const bool fits = s->layer->outputs <= FFNN_MAX_NARROW && s->lanes >= FFNN_MIN_ACROSS_LANES;
    c->run = fits ? s->own->across_rows : NULL;
    c->scratch_bytes = 4 * FFNN_MAX_NARROW * s->lanes * sizeof(float); /* two blocks */
    for (const ffnn_dense *layer = s->layer; layer->next; layer = layer->next)
        c->more_steps++;
    c->least_rows = (uint32_t)s->lanes;
}

static void configure_sgemm_gathered(const layer_context *s, ffnn_dense_choice *c)
{
    c->run = ffnn_sgemm_gathered;
    c->scratch_bytes = ffnn_sgemm_gathered_scratch(s->layer, s->tile_rows);
}

static void configure_sgemm_on_strips(const layer_context *s, ffnn_dense_choice *c)
{
    c->run = ffnn_sgemm_on_strips;
    c->scratch_bytes = ffnn_sgemm_on_strips_scratch(s->layer, s->tile_rows);
    c->needs_blas_buffer = !ffnn_blas_has_small_kernels();
}

/* clang-format off */
static void configure_int8(const layer_context *s, ffnn_dense_choice *c) { configure_short(s->own->int8, s, c); }
static void configure_int16(const layer_context *s, ffnn_dense_choice *c) { configure_short(s->own->int16, s, c); }
static void configure_direct(const layer_context *s, ffnn_dense_choice *c) { c->run = s->own->direct; }
static void configure_dot(const layer_context *s, ffnn_dense_choice *c) { c->run = s->own->dot; }
static void configure_doubles(const layer_context *s, ffnn_dense_choice *c) { c->run = s->own->in_double; }
static void configure_dgemm(const layer_context *s, ffnn_dense_choice *c) { (void)s, c->run = ffnn_dgemm; }
static void configure_sgemm_by_output(const layer_context *s, ffnn_dense_choice *c) { (void)s, c->run = ffnn_sgemm_by_output; }
/* clang-format on */

/* ---- When each pays: whether it ever does, and for which tiles ---- */

size_t ffnn_weights_a_word(const ffnn_plan *plan, const ffnn_dense *layer)
{
    const ffnn_dense_kernels *own = &plan->kernels->dense;
    return layer->packed[FFNN_IN_QUADS] && own->int8->is_quicker    ? 4
           : layer->packed[FFNN_IN_PAIRS] && own->int16->is_quicker ? 2
                                                                    : 1;
}

/* Without quicker instructions, shorter weights still pay where fetching them is the work. */
static bool short_pays(const ffnn_short_kernel *kernel, const layer_context *s,
                       ffnn_dense_choice *c)
{
    c->most_rows = kernel->is_quicker ? c->most_rows : 1;
    return kernel->is_quicker ||
           (s->option == FFNN_ROUTE_AUTOMATIC && s->layer->weights_are != FFNN_NEAR);
}

static bool int16_pays(const layer_context *s, ffnn_dense_choice *c)
{
    return short_pays(s->own->int16, s, c);
}

/* Bytes that must be widened save a tenth at best, and lose it where pairs skip more zeros. */
static bool int8_pays(const layer_context *s, ffnn_dense_choice *c)
{
    const bool has_pairs = s->layer->packed[FFNN_IN_PAIRS];
    return short_pays(s->own->int8, s, c) &&
           !(has_pairs && s->layer->weights_are == FFNN_IN_MEMORY);
}

static bool lone_row_pays(const layer_context *s, ffnn_dense_choice *c)
{
    /* In vectors of weights: a call for each row, against setting up the general kernel once. */
    enum { CALL_COST = 12, SET_UP_COST = 96 };
    const size_t weights = s->layer->inputs * s->vectors;
    c->most_rows = (uint32_t)(1 + SET_UP_COST / (weights + CALL_COST));
    return weights <= LONE_ROW_VECTORS && ffnn_weights_a_word(s->plan, s->layer) == 1;
}

static bool lone_dot_pays(const layer_context *s, ffnn_dense_choice *c)
{
    c->most_rows =
        s->layer->outputs == 1 ? 7 : 1; /* `dot` shares its loads, and sums lanes in blocks */
    if (!s->layer->packed[FFNN_IN_STRIPS])
        return true;
    /* It reads an earlier layer's strips, which pays if only that keeps all weights in cache. */
    const size_t floats = s->plan->weight_floats;
    return floats > FIRST_CACHE && floats <= 2 * FIRST_CACHE &&
           ffnn_weights_a_word(s->plan, s->layer) == 1;
}

static bool zero_skipping_pays(const layer_context *s, ffnn_dense_choice *c)
{
    /* Each term of a row waits for the one before, so it takes as long for one vector of outputs
     * as for eight. Rows that share loads also overlap. */
    const size_t vectors = ffnn_min(s->vectors, 8);
    const bool shares = 2 * vectors <= s->own->accumulators && s->option == FFNN_ROUTE_AUTOMATIC;
    const size_t one = ffnn_min(vectors * PERCENT_A_VECTOR, MOST_PERCENT);
    const size_t many = shares ? one : vectors * UNSHARED_PERCENT_A_VECTOR + 2;
    /* A few rows between them need most of the weights. If those are distant, fetching them is the
     * work, and the direct kernel does that in one stream wherever its registers hold the rows. */
    const bool streams = s->plan->weight_floats > 2048 * KIB &&
                         s->own->accumulators * s->lanes >= FFNN_MOST_FEW_ROWS * FFNN_STRIP_WIDTH;
    const bool is_unsampled = s->layer->expects_zeros && one == MOST_PERCENT &&
                              s->layer->inputs * s->vectors <= UNSAMPLED_VECTORS;
    c->sparse_below[FFNN_ONE_ROW] = is_unsampled ? 0 : (uint8_t)one;
    c->sparse_below[FFNN_FEW_ROWS] = (uint8_t)ffnn_min(many, streams ? FEW_ROWS_PERCENT : 100);
    c->sparse_below[FFNN_OTHER_ROWS] = (uint8_t)many;
    if (ffnn_weights_a_word(s->plan, s->layer) == 1)
        return s->layer->inputs >= FFNN_LEAST_SKIPPING_INPUTS;
    /* Lone non-zeros take as long in words, which must be made first. */
    memset(c->sparse_below, SHORT_PERCENT, sizeof c->sparse_below);
    return s->layer->inputs >= FFNN_LEAST_SKIPPING_INPUTS && s->option == FFNN_ROUTE_AUTOMATIC;
}

static bool across_rows_pays(const layer_context *s, ffnn_dense_choice *c)
{
    (void)c;
    return s->layer->starts_chain;
}

bool ffnn_is_narrow(const ffnn_plan *plan, const ffnn_dense *layer)
{
    const bool is_for_sgemm =
        layer->inputs >= ON_STRIPS.inputs && layer->outputs >= ON_STRIPS.outputs;
    return plan->kernels->lanes >= FFNN_MIN_ACROSS_LANES && layer->outputs <= FFNN_MAX_NARROW &&
           !is_for_sgemm && !layer->packed[FFNN_IN_DOUBLE] && ffnn_weights_a_word(plan, layer) == 1;
}

static bool reaches(const ffnn_dense *layer, least_size least, ffnn_dense_choice *c)
{
    c->least_rows = least.rows;
    return layer->inputs >= least.inputs && layer->outputs >= least.outputs;
}

static bool sgemm_keeps_pace(const ffnn_plan *plan)
{
    return ffnn_blas_lanes() >= plan->kernels->lanes;
}

/* Kernels that pack need a large buffer, which a model whose weights fit the cache is spared. */
static bool sgemm_gathered_pays(const layer_context *s, ffnn_dense_choice *c)
{
    c->least_rows = ROWS_WORTH_GATHERING;
    if (ffnn_blas_has_small_kernels() || s->layer->outputs <= FFNN_STRIP_WIDTH)
        return false;
    return s->option == FFNN_ROUTE_BLAS ||
           (sgemm_keeps_pace(s->plan) && s->layer->weights_are != FFNN_NEAR &&
            reaches(s->layer, GATHERED, c));
}

static bool sgemm_on_strips_pays(const layer_context *s, ffnn_dense_choice *c)
{
    const size_t vectors = ffnn_padded(s->layer->outputs) / FFNN_MAX_LANES;
    const least_size least = s->layer->weights_are == FFNN_IN_MEMORY ? ON_STRIPS_IN_MEMORY
                             : vectors % 2                           ? ON_ODD_STRIPS
                             : vectors % 4                           ? ON_HALF_STRIPS
                                                                     : ON_STRIPS;
    return s->option == FFNN_ROUTE_BLAS ||
           (ffnn_blas_has_small_kernels() && sgemm_keeps_pace(s->plan) &&
            reaches(s->layer, least, c));
}

static bool dgemm_pays(const layer_context *s, ffnn_dense_choice *c)
{
    return s->option == FFNN_ROUTE_BLAS || reaches(s->layer, IN_DOUBLE, c);
}

/* ---- The table, best first ---- */

enum {
    AUTOMATIC = 1 << FFNN_ROUTE_AUTOMATIC,
    BLAS = 1 << FFNN_ROUTE_BLAS,
    REPRODUCIBLE = 1 << FFNN_ROUTE_REPRODUCIBLE
};

typedef struct {
    const char *name;
    ffnn_packing packing;
    ffnn_dense_route route;
    unsigned options; /* under which it may be picked */
    void (*configure)(const layer_context *s, ffnn_dense_choice *c);
    bool (*pays)(const layer_context *s, ffnn_dense_choice *c); /* NULL for always */
} table_row;

/* clang-format off */
static const table_row table[] = {
    {"lone_dot",        FFNN_BY_OUTPUT, FFNN_DENSE_DIRECT,        AUTOMATIC,                configure_lone_dot,        lone_dot_pays},
    {"lone_row",        FFNN_IN_STRIPS, FFNN_DENSE_DIRECT,        AUTOMATIC,                configure_lone_row,        lone_row_pays},
    {"zero_skipping",   FFNN_IN_STRIPS, FFNN_DENSE_ZERO_SKIPPING, AUTOMATIC | REPRODUCIBLE, configure_zero_skipping,   zero_skipping_pays},
    {"int8",            FFNN_IN_QUADS,  FFNN_DENSE_INT8,          AUTOMATIC | REPRODUCIBLE, configure_int8,            int8_pays},
    {"int16",           FFNN_IN_PAIRS,  FFNN_DENSE_INT16,         AUTOMATIC | REPRODUCIBLE, configure_int16,           int16_pays},
    {"across_rows",     FFNN_IN_STRIPS, FFNN_DENSE_DIRECT,        AUTOMATIC,                configure_across_rows,     across_rows_pays},
    {"sgemm_gathered",  FFNN_IN_STRIPS, FFNN_DENSE_SGEMM,         AUTOMATIC | BLAS,         configure_sgemm_gathered,  sgemm_gathered_pays},
    {"sgemm_on_strips", FFNN_IN_STRIPS, FFNN_DENSE_SGEMM,         AUTOMATIC | BLAS,         configure_sgemm_on_strips, sgemm_on_strips_pays},
    {"direct",          FFNN_IN_STRIPS, FFNN_DENSE_DIRECT,        AUTOMATIC | REPRODUCIBLE, configure_direct,          NULL},
    {"sgemm_by_output", FFNN_BY_OUTPUT, FFNN_DENSE_SGEMM,         BLAS,                     configure_sgemm_by_output, NULL},
    {"dot",             FFNN_BY_OUTPUT, FFNN_DENSE_DIRECT,        AUTOMATIC | REPRODUCIBLE, configure_dot,             NULL},
    {"dgemm",           FFNN_IN_DOUBLE, FFNN_DENSE_SGEMM,         AUTOMATIC | BLAS,         configure_dgemm,           dgemm_pays},
    {"doubles",         FFNN_IN_DOUBLE, FFNN_DENSE_DIRECT,        AUTOMATIC | REPRODUCIBLE, configure_doubles,         NULL},
};
/* clang-format on */
_Static_assert(FFNN_COUNT(table) < FFNN_MAX_DENSE_CHOICES, "a forced kernel may be listed twice");

const char *ffnn_dense_kernel_name(size_t index)
{
    return index < FFNN_COUNT(table) ? table[index].name : NULL;
}

/* Whether the kernel can compute the layer. */
static bool configure(const table_row *row, const layer_context *s, ffnn_dense_choice *c)
{
    *c = (ffnn_dense_choice){.most_rows = UINT32_MAX,
                             .route = (uint8_t)row->route,
                             .needs_blas_buffer = row->route == FFNN_DENSE_SGEMM,
                             .name = row->name};
    if (s->layer->packed[row->packing])
        row->configure(s, c);
    return c->run || c->run_row;
}

size_t ffnn_list_dense_choices(const ffnn_plan *plan, const ffnn_dense *layer, ffnn_route option,
                               size_t tile_rows, const char *forced, ffnn_dense_choice *choices)
{
    const size_t lanes = plan->kernels->lanes;
    const layer_context s = {plan,
                             &plan->kernels->dense,
                             layer,
                             lanes,
                             ffnn_divide_up(layer->outputs, lanes),
                             option,
                             tile_rows};
    const ffnn_short_layer *in_quads = layer->packed[FFNN_IN_QUADS];
    if (in_quads && in_quads->must_round)
        forced = "int8";
    ffnn_dense_choice *c = choices;
    for (size_t i = 0; forced && i < FFNN_COUNT(table); i++)
        c += strcmp(forced, table[i].name) == 0 && configure(&table[i], &s, c);
    if (in_quads && in_quads->must_round)
        return 1; /* no other kernel rounds the rows */
    for (const table_row *row = table; row < table + FFNN_COUNT(table); row++) {
        if (!(row->options & 1U << option) || !configure(row, &s, c) ||
            (row->pays && !row->pays(&s, c)) || c->least_rows > tile_rows)
            continue;
        const bool takes_all =
            !c->least_rows && c->most_rows == UINT32_MAX && !c->sparse_below[FFNN_OTHER_ROWS];
        c++;
        if (takes_all)
            break;
    }
    return (size_t)(c - choices);
}

ffnn_distance ffnn_distance_of(size_t floats)
{
    return floats > LAST_CACHE ? FFNN_IN_MEMORY : floats > SECOND_CACHE ? FFNN_FAR : FFNN_NEAR;
}

bool ffnn_expects_zeros(const ffnn_plan *plan, const ffnn_step *before, const ffnn_dense *layer)
{
    return before && before->kind == FFNN_STEP_DENSE && before->dense.epilogue.is_relu &&
           layer->inputs >= FFNN_LEAST_SKIPPING_INPUTS && ffnn_weights_a_word(plan, layer) == 1;
}

void ffnn_choose_tiles(ffnn_plan *plan, size_t floats_a_row)
{
    floats_a_row += plan->input_width + plan->output_width;
    plan->weights_are = ffnn_distance_of(plan->weight_floats);
    /* Distant weights are fetched again for each tile, and a tall tile spreads that cost.
     * Others share the second-level cache with the tile. */
    const size_t wanted = plan->weights_are != FFNN_NEAR
                              ? 512
                              : ffnn_min(ffnn_max(256 * KIB / floats_a_row, 128), 256);
    /* A very wide network gets the height that sgemm needs, if that is little beside its weights.
     */
    const size_t for_sgemm = ffnn_min(256 * floats_a_row, plan->weight_floats / 4);
    const size_t most_floats = ffnn_max(MOST_SCRATCH, sgemm_keeps_pace(plan) ? for_sgemm : 0);
    size_t rows = ffnn_min(wanted, ffnn_max(most_floats / floats_a_row, 1));
    /* Where memory limits the height, and zero-skipping does most of the work, more is wasted. */
    if (rows < wanted && 3 * plan->skippable_floats >= 2 * plan->weight_floats)
        rows = ffnn_min(rows, FFNN_SKIPPING_ROWS);
    plan->tile_rows = rows < FFNN_MAX_LANES ? rows : rows / FFNN_MAX_LANES * FFNN_MAX_LANES;
}
