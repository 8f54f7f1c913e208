/* Decision rules: scores to class indices. */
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
    if (rows > PTRDIFF_MAX / sizeof(float) / model->graph.output_width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "that many rows overflow the address space");

    const float cutoff = model->output_facts[output].cutoff;
    for (size_t row = 0; row < rows; row++, classes += port.classes_per_row) {
        const float *own = scores + row * model->graph.output_width + port.offset;
        const bool undecided = has_nan(own, port.width);
        if (port.rule == FFNN_RULE_LARGEST)
            classes[0] = undecided               ? -1
                         : isnan(port.threshold) ? largest(own, port.width)
                                                 : own[1] >= cutoff;
        else
            for (size_t j = 0; j < port.width; j++)
                classes[j] = undecided ? -1 : own[j] >= cutoff;
    }
    return FFNN_OK;
}
