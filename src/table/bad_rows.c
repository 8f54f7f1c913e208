/* The bad-row policy. It looks at bits, so it sets off none of the host's floating-point traps. */
#include "table/bad_rows.h"

#include "base/sizes.h"
#include "runtime/model.h"

#define FLOAT_INFINITY UINT32_C(0x7F800000)
#define DOUBLE_INFINITY UINT64_C(0x7FF0000000000000)
/* The least double that rounds to a float infinity. */
#define DOUBLE_OVERFLOWS_FLOAT UINT64_C(0x47EFFFFFF0000000)

static uint32_t float_magnitude(const float *number)
{
    uint32_t bits;
    memcpy(&bits, number, sizeof bits);
    return bits & INT32_MAX;
}

static uint64_t double_magnitude(const double *number)
{
    uint64_t bits;
    memcpy(&bits, number, sizeof bits);
    return bits & INT64_MAX;
}

static ffnn_cause check_value(const ffnn_input *input, size_t at)
{
    if (input->type == FFNN_FLOAT32) {
        const uint32_t bits = float_magnitude((const float *)input->data + at);
        return bits < FLOAT_INFINITY    ? FFNN_CAUSE_NONE
               : bits == FLOAT_INFINITY ? FFNN_CAUSE_INFINITE
                                        : FFNN_CAUSE_MISSING;
    }
    const uint64_t bits = double_magnitude((const double *)input->data + at);
    return bits < DOUBLE_OVERFLOWS_FLOAT ? FFNN_CAUSE_NONE
           : bits < DOUBLE_INFINITY      ? FFNN_CAUSE_TOO_LARGE
           : bits == DOUBLE_INFINITY     ? FFNN_CAUSE_INFINITE
                                         : FFNN_CAUSE_MISSING;
}

static bool is_ordinary(const ffnn_model *model, const ffnn_input *input, size_t start,
                        size_t count)
{
    const ffnn_kernels *kernels = model->plan->kernels;
    if (input->type == FFNN_FLOAT64)
        return !kernels->doubles_reach((const double *)input->data + start, count,
                                       DOUBLE_OVERFLOWS_FLOAT);
    return input->type == FFNN_INT64 ||
           !kernels->floats_reach((const float *)input->data + start, count, FLOAT_INFINITY);
}

ffnn_blame ffnn_check_inputs(const ffnn_model *model, const ffnn_input *input, size_t row)
{
    const size_t width = model->graph.input_width, start = row * input->stride;
    for (size_t j = is_ordinary(model, input, start, width) ? width : 0; j < width; j++) {
        const ffnn_cause cause = check_value(input, start + j);
        const ffnn_column *column = &model->plan->columns[j];
        if (cause && !column->is_ignored && (cause != FFNN_CAUSE_MISSING || !column->is_imputed))
            return (ffnn_blame){cause, j};
    }
    return (ffnn_blame){FFNN_CAUSE_NONE, SIZE_MAX};
}

static bool has_nan(const ffnn_model *model, const float *numbers, size_t count)
{
    return model->plan->kernels->floats_reach(numbers, count, FLOAT_INFINITY + 1);
}

void ffnn_flag_bad_rows(const ffnn_model *model, const ffnn_rows *rows, uint8_t *is_bad)
{
    const size_t width = model->graph.output_width;
    const bool any_nan = has_nan(model, rows->output, rows->rows * width);
    /* One long loop clears the usual batch several times faster than a short one for each row. */
    const size_t stride = rows->input.stride;
    if (rows->rows && !any_nan && stride == model->graph.input_width &&
        is_ordinary(model, &rows->input, 0, rows->rows * stride)) {
        memset(is_bad, 0, rows->rows);
        return;
    }
    for (size_t row = 0; row < rows->rows; row++)
        is_bad[row] = (any_nan && has_nan(model, rows->output + row * width, width)) ||
                      ffnn_check_inputs(model, &rows->input, row).cause;
}

ffnn_status ffnn_matrix_input(const ffnn_model *model, const void *data, ffnn_matrix_type type,
                              size_t stride, ffnn_input *input)
{
    static const ffnn_element types[] = {[FFNN_MATRIX_FLOAT] = FFNN_FLOAT32,
                                         [FFNN_MATRIX_DOUBLE] = FFNN_FLOAT64,
                                         [FFNN_MATRIX_INT64] = FFNN_INT64};
    if ((size_t)type >= FFNN_COUNT(types))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "unknown matrix type");
    if (stride && stride < model->graph.input_width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the input stride is less than the input width");
    *input = (ffnn_input){data, stride ? stride : model->graph.input_width, types[type], NULL};
    return FFNN_OK;
}

ffnn_status ffnn_find_bad_rows(const ffnn_model *model, const void *input, ffnn_matrix_type type,
                               size_t input_stride, size_t rows, const float *scores,
                               uint8_t *is_bad)
{
    if (!model || (rows && (!input || !scores || !is_bad)))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model, input, scores or is_bad is NULL");
    ffnn_rows all = {.output = (float *)scores, .rows = rows};
    FFNN_TRY(ffnn_matrix_input(model, input, type, input_stride, &all.input));
    FFNN_TRY(ffnn_check_score_rows(model, rows));
    if (rows > PTRDIFF_MAX / sizeof(double) / all.input.stride)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "that many rows overflow the address space");
    ffnn_flag_bad_rows(model, &all, is_bad);
    return FFNN_OK;
}
