#include "output/results.h"

#include <math.h>
#include <stdlib.h>

status layout_create(result_layout *self, const ffnn_model *model, size_t top, const names *kept)
{
    self->model = model;
    self->width = ffnn_model_output_width(model);
    self->output_count = ffnn_model_output_count(model);
    self->outputs = calloc(self->output_count, sizeof *self->outputs);
    if (!self->outputs)
        return FAIL_MEMORY();
    const status result = check_library(
        ffnn_result_columns(model, top, kept->items, kept->count, &self->columns, &self->count),
        STATUS_USAGE);
    if (result)
        return result == STATUS_USAGE ? FAIL(result, "--top: %s", failure_message()) : result;

    for (size_t i = 0; i < self->output_count; i++) {
        self->outputs[i].port = (ffnn_port_info)FFNN_PORT_INFO_INIT;
        ffnn_model_output(model, i, &self->outputs[i].port);
    }
    for (const ffnn_result_column *each = self->columns; each < self->columns + self->count;
         each++) {
        result_output *output = &self->outputs[each->output];
        output->is_ranked |= each->kind == FFNN_RESULT_TOP_LABEL;
        if (is_label(each))
            output->classes = output->is_ranked ? each->index + 1 : output->port.classes_per_row;
    }
    for (size_t i = 0; i < self->output_count; i++) {
        self->outputs[i].first_class = self->classes;
        self->classes += self->outputs[i].classes;
    }
    return STATUS_OK;
}

void layout_free(result_layout *self)
{
    ffnn_buffer_free(self->columns);
    free(self->outputs);
}

static int32_t *classes_of(const result_batch *self, size_t output, size_t row)
{
    const result_output *info = &self->layout->outputs[output];
    return (int32_t *)(void *)self->classes.data + info->first_class * self->rows +
           row * info->classes;
}

status results_decide(result_batch *self, const result_layout *layout, const float *scores,
                      size_t rows)
{
    self->layout = layout;
    self->scores = scores;
    self->rows = rows;
    if (!buffer_room(&self->classes, rows * layout->classes * sizeof(int32_t)))
        return FAIL_MEMORY();
    ffnn_status decided = FFNN_OK;
    for (size_t i = 0; decided == FFNN_OK && i < layout->output_count; i++) {
        const result_output *output = &layout->outputs[i];
        if (output->is_ranked)
            decided = ffnn_top_classes(layout->model, i, scores, rows, output->classes,
                                       classes_of(self, i, 0));
        else if (output->classes)
            decided = ffnn_classify(layout->model, i, scores, rows, classes_of(self, i, 0));
    }
    return check_library(decided, STATUS_MODEL);
}

void results_free(result_batch *self)
{
    buffer_free(&self->classes);
    buffer_free(&self->text);
}

static void append_label(buffer *out, const ffnn_model *model, size_t output, size_t index)
{
    const char *label = ffnn_model_label(model, output, index);
    if (label) {
        buffer_append_text(out, label);
        return;
    }
    char digits[20];
    size_t start = sizeof digits;
    do
        digits[--start] = (char)('0' + index % 10);
    while (index /= 10);
    buffer_append(out, digits + start, sizeof digits - start);
}

/* `flags` is how many classes have one, or 0 if `classes` is a single index. */
static void append_classes(buffer *out, const ffnn_model *model, size_t output,
                           const int32_t *classes, size_t flags)
{
    if (flags == 0 && *classes >= 0)
        append_label(out, model, output, (size_t)*classes);
    for (size_t i = 0, count = 0; i < flags; i++)
        if (classes[i] > 0) {
            buffer_append(out, ";", count++ > 0);
            append_label(out, model, output, i);
        }
}

bool is_multilabel(const result_layout *layout, const ffnn_result_column *column)
{
    return column->kind == FFNN_RESULT_LABEL &&
           layout->outputs[column->output].port.rule == FFNN_RULE_MULTILABEL;
}

span result_label(result_batch *self, const ffnn_result_column *column, size_t row)
{
    const result_layout *layout = self->layout;
    self->text.length = 0;
    append_classes(&self->text, layout->model, column->output,
                   classes_of(self, column->output, row) + column->index,
                   is_multilabel(layout, column) ? layout->outputs[column->output].classes : 0);
    return buffer_span(&self->text);
}

float result_score(const result_batch *self, const ffnn_result_column *column, size_t row)
{
    const float *scores = self->scores + row * self->layout->width;
    if (column->kind == FFNN_RESULT_SCORE)
        return scores[column->index];
    const int32_t best = classes_of(self, column->output, row)[column->index];
    return best < 0 ? NAN
                    : scores[self->layout->outputs[column->output].port.offset + (size_t)best];
}

status append_prediction(buffer *out, const ffnn_model *model, size_t output, const float *scores)
{
    ffnn_port_info port = FFNN_PORT_INFO_INIT;
    ffnn_model_output(model, output, &port);
    int32_t *classes = calloc(port.classes_per_row + 1, sizeof *classes);
    const status result =
        classes ? check_library(ffnn_classify(model, output, scores, 1, classes), STATUS_MODEL)
                : FAIL_MEMORY();
    if (!result)
        append_classes(out, model, output, classes,
                       port.rule == FFNN_RULE_MULTILABEL ? port.width : 0);
    free(classes);
    return result;
}
