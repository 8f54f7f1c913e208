/* How far one run's scores are from another's. */
#include "base/error.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"
#include "runtime/sized.h"

static double distance(double expected, double actual)
{
    if (isnan(expected) || isnan(actual))
        return isnan(expected) && isnan(actual) ? 0 : (double)INFINITY;
    return expected == actual ? 0 : fabs(expected - actual);
}

static void add_row(const ffnn_model *model, const float *reference, const float *scores,
                    ffnn_changes *sum)
{
    for (size_t j = 0; j < model->graph.output_width; j++) {
        const double expected = (double)reference[j];
        const double change = distance(expected, (double)scores[j]);
        if (change > sum->largest_change)
            sum->largest_change = change;
        if (isfinite(expected) && fabs(expected) > sum->largest_output)
            sum->largest_output = fabs(expected);
    }
    sum->rows++;
    sum->changed_labels += !ffnn_have_same_classes(model, reference, scores);
}

ffnn_status ffnn_compare_scores(const ffnn_model *model, const float *reference,
                                const float *scores, const uint8_t *is_bad, size_t rows,
                                ffnn_changes *changes)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    if (!model || !changes || (rows && (!reference || !scores)))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model, reference, scores or changes is NULL");
    const size_t width = model->graph.output_width;
    FFNN_TRY(ffnn_check_score_rows(model, rows));
    ffnn_changes sum;
    FFNN_TRY(ffnn_read_options(changes, &sum, sizeof sum, FFNN_ZEROED_CHANGES));
    for (size_t row = 0; row < rows; row++)
        if (!is_bad || !is_bad[row])
            add_row(model, reference + row * width, scores + row * width, &sum);
    return ffnn_write_info(changes, &sum, sizeof sum, FFNN_ZEROED_CHANGES);
}
