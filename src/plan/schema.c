/* What the model makes of each input column: whether it reads it, whether it deals with a missing
 * value, and which categories it knows. All come from following columns through the graph. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/sizes.h"
#include "graph/matching.h"
#include "plan/planner.h"

#define NO_COLUMN UINT32_MAX

/* The limit on work, in columns traced. Each input column adds to it. */
#define MOST_WORK ((size_t)1 << 25)
enum { WORK_AN_INPUT_COLUMN = 4, WORK_A_CATEGORY = 8 };

typedef struct {
    const uint32_t *columns; /* the input column behind each of its own; NULL if there is none */
    bool owns_columns, is_wanted;
} origin;

typedef struct {
    uint32_t column;
    ffnn_value find;
} text_search;

typedef struct {
    ffnn_planner *planner;
    ffnn_column *columns;
    origin *origins;
    text_search *searches; /* of text columns */
    size_t search_count, work_left;
} tracer;

static ffnn_status charge(tracer *t, size_t work)
{
    if (work > t->work_left)
        return ffnn_fail(FFNN_ERR_LIMIT, "the model's imputers and encoders pass the limit of 2^25 "
                                         "columns and categories");
    t->work_left -= work;
    return FFNN_OK;
}

static bool is_text_search(const ffnn_graph *graph, const ffnn_node *node)
{
    return node->op == FFNN_OP_FIND && ffnn_graph_type(graph, node->operands[0]) == FFNN_STRING;
}

static bool deals_with_nan(const ffnn_node *node)
{
    return ffnn_is_binary(node, FFNN_BINARY_FILL_NAN) || ffnn_tests_for_nan(node) ||
           (node->op == FFNN_OP_FIND && node->start < node->table_rows);
}

static bool is_live_test(const tracer *t, ffnn_value value)
{
    const ffnn_graph *graph = &t->planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    return t->planner->values[value].uses && (deals_with_nan(node) || is_text_search(graph, node));
}

/* The operand whose columns an element-wise node passes on, NaN and all; or FFNN_NO_VALUE. */
static ffnn_value passed_on(const tracer *t, const ffnn_node *node)
{
    const bool is_elementwise = node->op == FFNN_OP_UNARY || node->op == FFNN_OP_CHOOSE ||
                                (node->op == FFNN_OP_CAST && node->type != FFNN_BOOL) ||
                                (node->op == FFNN_OP_BINARY && !ffnn_is_comparison(node->function));
    for (size_t i = node->op == FFNN_OP_CHOOSE; is_elementwise && i < node->operand_count; i++) {
        const ffnn_value x = node->operands[i];
        if (t->origins[x].columns && ffnn_graph_width(&t->planner->graph, x) == node->width)
            return x;
    }
    return FFNN_NO_VALUE;
}

static ffnn_status trace(tracer *t, ffnn_value value)
{
    const ffnn_graph *graph = &t->planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    origin *own = &t->origins[value];
    /* A choice among texts repeats an operand of one column. */
    const bool spreads = node->op == FFNN_OP_CHOOSE && node->type == FFNN_STRING;
    const ffnn_value passed = passed_on(t, node);
    if (passed != FFNN_NO_VALUE)
        own->columns = t->origins[passed].columns;
    if (own->columns || (!ffnn_moves_columns(node) && !spreads))
        return FFNN_OK;

    FFNN_TRY(charge(t, node->width));
    uint32_t *columns = malloc(node->width * sizeof *columns);
    if (!columns)
        return ffnn_no_memory("the plan");
    *own = (origin){columns, true, true};
    for (size_t j = 0, part = 0, at = 0; j < node->width; j++) {
        if (node->op == FFNN_OP_INPUT) {
            columns[j] = node->start + (uint32_t)j;
            continue;
        }
        if (spreads)
            part = t->origins[node->operands[1]].columns ? 1 : 2;
        if (node->op == FFNN_OP_PICK)
            at = ffnn_picked_column(node, j);
        const uint32_t *from = t->origins[node->operands[part]].columns;
        columns[j] = from ? from[at] : NO_COLUMN;
        if (node->op == FFNN_OP_CONCATENATE &&
            ++at == ffnn_graph_width(graph, node->operands[part]))
            part++, at = 0;
    }
    return FFNN_OK;
}

static ffnn_status note_test(tracer *t, ffnn_value value)
{
    const ffnn_graph *graph = &t->planner->graph;
    const ffnn_node *node = &graph->nodes[value];
    const uint32_t *sources = t->origins[node->operands[0]].columns;
    const size_t width = sources ? ffnn_graph_width(graph, node->operands[0]) : 0;
    FFNN_TRY(charge(t, width));
    for (size_t j = 0; j < width; j++) {
        if (sources[j] == NO_COLUMN)
            continue;
        t->columns[sources[j]].is_imputed = true;
        if (!is_text_search(graph, node))
            continue;
        FFNN_TRY(charge(t, sizeof(text_search) / sizeof(uint32_t)));
        text_search *searches = ffnn_array_grow(t->searches, t->search_count, sizeof *searches);
        if (!searches)
            return ffnn_no_memory("the plan");
        t->searches = searches;
        searches[t->search_count++] = (text_search){sources[j], value};
    }
    return FFNN_OK;
}

static int by_column(const void *left, const void *right)
{
    const text_search *a = left, *b = right;
    const uint64_t x = (uint64_t)a->column << 32 | a->find, y = (uint64_t)b->column << 32 | b->find;
    return (x > y) - (x < y);
}

/* The vocabulary of the searches in `searches`. */
static ffnn_status make_vocabulary(tracer *t, const text_search *searches, size_t count)
{
    const ffnn_graph *graph = &t->planner->graph;
    const char *missing_text = ffnn_graph_property(graph, FFNN_MISSING_TEXT_KEY);
    size_t keys = 0;
    for (size_t i = 0; i < count; i++)
        keys += graph->nodes[searches[i].find].table_rows;
    FFNN_TRY(charge(t, WORK_A_CATEGORY * keys));
    ffnn_vocabulary *vocabulary = ffnn_plan_keep(t->planner->plan, ffnn_vocabulary_create(keys));
    if (!vocabulary)
        return ffnn_no_memory("a vocabulary");
    for (size_t i = 0; i < count; i++) {
        const ffnn_node *find = &graph->nodes[searches[i].find];
        for (size_t k = 0; k < find->table_rows; k++) {
            const char *text = graph->texts.items[(size_t)find->numbers[k]];
            if (!missing_text || strcmp(text, missing_text) != 0)
                ffnn_vocabulary_add(vocabulary, text, (int32_t)find->numbers[k]);
        }
    }
    t->columns[searches->column].vocabulary = vocabulary;
    return FFNN_OK;
}

/* Neighbouring columns that meet the same searches share a vocabulary. */
static ffnn_status make_vocabularies(tracer *t)
{
    const text_search *all = t->searches, *earlier = NULL;
    if (!all)
        return FFNN_OK;
    qsort(t->searches, t->search_count, sizeof *all, by_column);
    if (!ffnn_plan_keep(t->planner->plan, ffnn_blob_retain(t->planner->graph.texts.items)))
        return ffnn_no_memory("the plan");
    for (size_t first = 0, end = 0; first < t->search_count; earlier = all + first, first = end) {
        while (end < t->search_count && all[end].column == all[first].column)
            end++;
        bool is_same = earlier && all + first - earlier == (ptrdiff_t)(end - first);
        for (size_t i = 0; is_same && i < end - first; i++)
            is_same = earlier[i].find == all[first + i].find;
        if (is_same)
            t->columns[all[first].column].vocabulary = t->columns[earlier->column].vocabulary;
        else
            FFNN_TRY(make_vocabulary(t, all + first, end - first));
    }
    return FFNN_OK;
}

static ffnn_status trace_all(tracer *t)
{
    const ffnn_graph *graph = &t->planner->graph;
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        const bool is_test = is_live_test(t, v);
        for (size_t i = 0; i < node->operand_count && node->op != FFNN_OP_DENSE; i++)
            t->origins[node->operands[i]].is_wanted |= is_test || t->origins[v].is_wanted;
    }
    for (ffnn_value v = 0; v < graph->node_count; v++) {
        const ffnn_node *node = &graph->nodes[v];
        if (t->origins[v].is_wanted)
            FFNN_TRY(trace(t, v));
        if (is_live_test(t, v))
            FFNN_TRY(note_test(t, v));
        for (size_t j = 0;
             node->op == FFNN_OP_INPUT && node->type == FFNN_STRING && j < node->width; j++)
            t->columns[node->start + j] =
                (ffnn_column){.kind = FFNN_COLUMN_TEXT, .is_imputed = true};
    }
    return make_vocabularies(t);
}

/* Of a value's columns, those that reach an output. */
typedef struct {
    bool all;
    bool *some;
} live_columns;

/* Give `live` a flag for each of `width` columns, of which `count` are about to be set. Where
 * following them one by one would cost too much, all count as live. */
static ffnn_status reserve_flags(live_columns *live, size_t width, size_t count, size_t *work_left)
{
    const size_t work = count + (live->some ? 0 : width);
    live->all |= work > *work_left;
    if (live->all)
        return FFNN_OK;
    *work_left -= work;
    if (!live->some)
        live->some = calloc(width, sizeof *live->some);
    return live->some ? FFNN_OK : ffnn_no_memory("the plan");
}

static ffnn_status pass_liveness(const ffnn_graph *graph, ffnn_value value, live_columns *lives,
                                 size_t *work_left)
{
    const ffnn_node *node = &graph->nodes[value];
    const live_columns *own = &lives[value];
    const bool picks = node->op == FFNN_OP_PICK, joins = node->op == FFNN_OP_CONCATENATE;
    const bool is_elementwise = ffnn_is_elementwise(node) || node->op == FFNN_OP_CAST;
    for (size_t i = 0, offset = 0; i < node->operand_count; i++) {
        live_columns *live = &lives[node->operands[i]];
        const size_t width = ffnn_graph_width(graph, node->operands[i]);
        const size_t count = picks ? node->width : width;
        live->all |= !picks && (own->all || !(joins || (is_elementwise && width == node->width)));
        FFNN_TRY(reserve_flags(live, width, count, work_left));
        for (size_t j = 0; !live->all && j < count; j++) {
            const size_t at = !picks ? j : ffnn_picked_column(node, j);
            live->some[at] |= own->all || own->some[offset + j];
        }
        offset += joins ? width : 0;
    }
    return FFNN_OK;
}

static ffnn_status find_ignored(const ffnn_graph *graph, ffnn_column *columns)
{
    live_columns *lives = calloc(graph->node_count, sizeof *lives);
    if (!lives)
        return ffnn_no_memory("the plan");
    for (const ffnn_port *p = graph->outputs; p < graph->outputs + graph->output_count; p++)
        lives[p->value].all = lives[p->decision == FFNN_NO_VALUE ? p->value : p->decision].all =
            true;
    for (size_t j = 0; j < graph->input_width; j++)
        columns[j].is_ignored = true;
    size_t work_left = MOST_WORK;
    ffnn_status status = FFNN_OK;
    for (ffnn_value v = (ffnn_value)graph->node_count; v-- > 0; free(lives[v].some)) {
        const ffnn_node *node = &graph->nodes[v];
        if (status != FFNN_OK || (!lives[v].all && !lives[v].some))
            continue;
        status = pass_liveness(graph, v, lives, &work_left);
        for (size_t j = 0; node->op == FFNN_OP_INPUT && j < node->width; j++)
            columns[node->start + j].is_ignored &= !lives[v].all && !lives[v].some[j];
    }
    free(lives);
    return status;
}

ffnn_status ffnn_describe_columns(ffnn_planner *planner)
{
    ffnn_plan *plan = planner->plan;
    const size_t count = planner->graph.node_count;
    plan->columns = ffnn_plan_array(plan, plan->input_width, sizeof *plan->columns);
    tracer t = {.planner = planner,
                .columns = plan->columns,
                .origins = calloc(count, sizeof *t.origins),
                .work_left = MOST_WORK + WORK_AN_INPUT_COLUMN * plan->input_width};
    const ffnn_status status = t.columns && t.origins ? trace_all(&t) : ffnn_no_memory("the plan");
    for (size_t v = 0; t.origins && v < count; v++)
        if (t.origins[v].owns_columns)
            free((void *)t.origins[v].columns);
    free(t.origins);
    free(t.searches);
    return status ? status : find_ignored(&planner->graph, plan->columns);
}

void ffnn_note_integer_columns(ffnn_plan *plan, const ffnn_preprocessing *steps, size_t width)
{
    for (size_t j = 0; ffnn_is_integer(steps->type) && j < width; j++)
        plan->columns[steps->source ? steps->source[j] : steps->start + j].kind =
            FFNN_COLUMN_INTEGER;
}
