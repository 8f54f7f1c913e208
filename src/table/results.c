/* The names of the columns in a table of results. */
#include <stdlib.h>
#include <string.h>

#include "base/blob.h"
#include "base/error.h"
#include "base/name_map.h"
#include "base/sizes.h"
#include "base/text.h"
#include "runtime/model.h"

typedef struct {
    ffnn_result_column *columns; /* each owns its name */
    size_t *repeats;             /* how many later columns wanted each one's name */
    size_t count;
    ffnn_name_map kept, taken;
} naming;

/* Takes over `name`, which may be NULL. */
static char *make_distinct(naming *n, char *name)
{
    while (name) {
        char *next = NULL;
        size_t holder = 0;
        if (ffnn_name_map_get(&n->kept, name, NULL))
            next = ffnn_new_text("predicted_%s", name);
        else if (!ffnn_name_map_get(&n->taken, name, &holder))
            break;
        else
            next = ffnn_new_text("%s_%zu", name, ++n->repeats[holder] + 1);
        free(name);
        name = next;
    }
    return name;
}

static ffnn_status add(naming *n, ffnn_result_kind kind, size_t output, size_t index, char *name)
{
    name = make_distinct(n, name);
    if (!name)
        return ffnn_no_memory("column names");
    n->columns[n->count] = (ffnn_result_column){name, kind, (uint32_t)output, index};
    return ffnn_name_map_put(&n->taken, name, n->count++);
}

static ffnn_port_info describe_output(const ffnn_model *model, size_t output)
{
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    (void)ffnn_model_output(model, output, &port);
    return port;
}

/* A classifier's, or else the first that has a choice of columns. */
static ffnn_status choose_ranked_output(const ffnn_model *model, size_t *output)
{
    for (int needs_rule = 1; needs_rule >= 0; needs_rule--) {
        for (*output = 0; *output < model->graph.output_count; ++*output) {
            const ffnn_port_info port = describe_output(model, *output);
            if (port.width > 1 && (port.rule || !needs_rule))
                return FFNN_OK;
        }
    }
    return ffnn_fail(FFNN_ERR_ARGUMENT,
                     "top ranks an output's columns, and this model's has only one");
}

static ffnn_status name_ranking(naming *n, size_t output, size_t top)
{
    for (size_t i = 0; i < top; i++) {
        FFNN_TRY(add(n, FFNN_RESULT_TOP_LABEL, output, i,
                     ffnn_new_text(i ? "label_%zu" : "label", i + 1)));
        FFNN_TRY(add(n, FFNN_RESULT_TOP_SCORE, output, i,
                     ffnn_new_text(i ? "score_%zu" : "score", i + 1)));
    }
    return FFNN_OK;
}

static ffnn_status name_scores(naming *n, const ffnn_model *model, size_t output)
{
    const ffnn_port_info port = describe_output(model, output);
    for (size_t i = 0; i < port.width; i++)
        FFNN_TRY(add(n, FFNN_RESULT_SCORE, output, port.offset + i,
                     ffnn_graph_score_name(&model->graph, &model->graph.outputs[output], i)));
    return FFNN_OK;
}

static ffnn_status name_all(naming *n, const ffnn_model *model, size_t top)
{
    size_t ranked = SIZE_MAX;
    if (top) {
        FFNN_TRY(choose_ranked_output(model, &ranked));
        FFNN_TRY(name_ranking(n, ranked, ffnn_min(top, describe_output(model, ranked).width)));
    }
    for (size_t i = 0; i < model->graph.output_count; i++) {
        const ffnn_port_info port = describe_output(model, i);
        if (port.rule && i != ranked)
            FFNN_TRY(add(n, FFNN_RESULT_LABEL, i, 0,
                         n->count ? ffnn_new_text("label_%s", port.name) : strdup("label")));
    }
    for (size_t i = 0; i < model->graph.output_count; i++)
        if (i != ranked)
            FFNN_TRY(name_scores(n, model, i));
    return FFNN_OK;
}

/* One blob for the columns and their names. */
static ffnn_status pack(const naming *n, ffnn_result_column **columns)
{
    size_t bytes = n->count * sizeof **columns;
    for (size_t i = 0; i < n->count; i++)
        bytes += strlen(n->columns[i].name) + 1;
    *columns = ffnn_blob_new(bytes, 1);
    if (!*columns)
        return ffnn_no_memory("column names");
    char *text = (char *)(*columns + n->count);
    for (size_t i = 0; i < n->count; i++) {
        (*columns)[i] = n->columns[i];
        (*columns)[i].name = text;
        text = stpcpy(text, n->columns[i].name) + 1;
    }
    return FFNN_OK;
}

ffnn_status ffnn_result_columns(const ffnn_model *model, size_t top, const char *const *kept,
                                size_t kept_count, ffnn_result_column **columns, size_t *count)
{
    if (columns)
        *columns = NULL;
    if (!model || !columns || !count || (kept_count && !kept))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model, kept, columns or count is NULL");

    /* At most a label and a score for each column of the output matrix. */
    const size_t most = 2 * model->graph.output_width;
    naming n = {.columns = calloc(most, sizeof *n.columns),
                .repeats = calloc(most, sizeof(size_t))};
    ffnn_status status = n.columns && n.repeats ? FFNN_OK : ffnn_no_memory("column names");
    for (size_t i = 0; i < kept_count && status == FFNN_OK; i++)
        status = kept[i] ? ffnn_name_map_put(&n.kept, kept[i], i)
                         : ffnn_fail(FFNN_ERR_ARGUMENT, "kept name %zu is NULL", i);
    if (status == FFNN_OK)
        status = name_all(&n, model, top);
    if (status == FFNN_OK)
        status = pack(&n, columns);
    *count = status == FFNN_OK ? n.count : 0;

    ffnn_name_map_clear(&n.kept);
    ffnn_name_map_clear(&n.taken);
    for (size_t i = 0; i < n.count; i++)
        free((void *)n.columns[i].name);
    free(n.columns);
    free(n.repeats);
    return status;
}
