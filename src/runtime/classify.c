/* Scores to class indices: by an output's rule, or ranked. */
#include "base/error.h"
#include "runtime/model.h"

static bool has_nan(const float *scores, size_t width)
{
    bool found = false;
    for (size_t j = 0; j < width; j++)
        found |= isnan(scores[j]) != 0;
    return found;
}

static int32_t largest(const float *scores, size_t width)
{
    /* Two passes, each without a branch that depends on the data. */
    float top = scores[0];
    size_t first = 0;
    for (size_t j = 1; j < width; j++)
        top = scores[j] > top ? scores[j] : top;
    for (size_t j = width; j-- > 0;)
        first = scores[j] >= top ? j : first;
    return (int32_t)first;
}

/* Class `index` of those that a row gets, from the output's own scores, none of which is NaN. */
static int32_t decide(const ffnn_port_info *port, float cutoff, const float *own, size_t index)
{
    if (port->rule != FFNN_RULE_LARGEST)
        return own[index] >= cutoff;
    return isnan(port->threshold) ? largest(own, port->width) : own[1] >= cutoff;
}

bool ffnn_have_same_classes(const ffnn_model *model, const float *left, const float *right)
{
    bool same = true;
    for (size_t i = 0; same && i < model->graph.output_count; i++) {
        ffnn_port_info port = FFNN_PORT_INFO_INIT;
        if (ffnn_model_output(model, i, &port) != FFNN_OK || port.rule == FFNN_RULE_NONE)
            continue;
        const float *a = left + port.offset, *b = right + port.offset;
        const float cutoff = model->output_layouts[i].cutoff;
        const bool undecided = has_nan(a, port.width);
        same = undecided == has_nan(b, port.width);
        for (size_t j = 0; same && !undecided && j < port.classes_per_row; j++)
            same = decide(&port, cutoff, a, j) == decide(&port, cutoff, b, j);
    }
    return same;
}

ffnn_status ffnn_classify(const ffnn_model *model, size_t output, const float *scores, size_t rows,
                          int32_t *classes)
{
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    FFNN_TRY(ffnn_model_output(model, output, &port));
    if (port.rule == FFNN_RULE_NONE)
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "output '%s' has no decision rule; if it holds class scores, give it one",
                         port.name);
    if (rows && (!scores || !classes))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "scores or classes is NULL");
    FFNN_TRY(ffnn_check_score_rows(model, rows));

    const float cutoff = model->output_layouts[output].cutoff;
    for (size_t row = 0; row < rows; row++, classes += port.classes_per_row) {
        const float *own = scores + row * model->graph.output_width + port.offset;
        const bool undecided = has_nan(own, port.width);
        for (size_t j = 0; j < port.classes_per_row; j++)
            classes[j] = undecided ? -1 : decide(&port, cutoff, own, j);
    }
    return FFNN_OK;
}

/* Insertion into a short sorted list. `chosen` goes first, unless it is negative. */
static void rank(const float *scores, size_t width, int32_t chosen, size_t top, int32_t *best)
{
    const size_t fixed = chosen >= 0;
    size_t count = fixed;
    bool has_nan = false;
    best[0] = chosen;
    for (size_t column = 0; column < width; column++) {
        has_nan |= isnan(scores[column]) != 0;
        if ((int32_t)column == chosen || has_nan)
            continue;
        size_t place = count;
        for (; place > fixed && scores[best[place - 1]] < scores[column]; place--)
            if (place < top)
                best[place] = best[place - 1];
        if (place < top)
            best[place] = (int32_t)column;
        count += count < top;
    }
    for (size_t i = 0; has_nan && i < top; i++)
        best[i] = -1;
}

ffnn_status ffnn_top_classes(const ffnn_model *model, size_t output, const float *scores,
                             size_t rows, size_t top, int32_t *classes)
{
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    FFNN_TRY(ffnn_model_output(model, output, &port));
    if (port.width < 2)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "output '%s' has only one column to rank", port.name);
    if (top < 1 || top > port.width)
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "top is %zu; it must be from 1 to the %u of output '%s'", top, port.width,
                         port.name);
    if (rows && (!scores || !classes))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "scores or classes is NULL");
    FFNN_TRY(ffnn_check_score_rows(model, rows));

    /* The chosen classes wait at the front of `classes`, so the rows are ranked from the last. */
    const bool chooses = port.rule == FFNN_RULE_LARGEST;
    if (chooses)
        FFNN_TRY(ffnn_classify(model, output, scores, rows, classes));
    for (size_t row = rows; row-- > 0;)
        rank(scores + row * model->graph.output_width + port.offset, port.width,
             chooses ? classes[row] : -1, top, classes + row * top);
    return FFNN_OK;
}
