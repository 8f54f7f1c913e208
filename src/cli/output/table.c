#include "output/table.h"

#include <stdlib.h>
#include <string.h>

#include "input/csv_split.h"
#include "util/numbers.h"

static status choose_ranked_output(table *self, size_t top)
{
    /* A classifier's, or else the first that has a choice of columns. */
    for (int needs_rule = 1; needs_rule >= 0; needs_rule--)
        for (size_t i = 0; i < self->output_count; i++)
            if (self->outputs[i].width > 1 && (self->outputs[i].rule || !needs_rule)) {
                self->ranked_output = i;
                self->top = smaller(top, self->outputs[i].width);
                return STATUS_OK;
            }
    return FAIL(STATUS_USAGE, "--top ranks an output's columns, and this model's has only one");
}

status table_create(table *self, const ffnn_model *model, csv_style style, size_t top)
{
    self->model = model;
    self->style = style;
    self->width = ffnn_model_output_width(model);
    self->output_count = self->ranked_output = ffnn_model_output_count(model);
    self->outputs = calloc(self->output_count, sizeof *self->outputs);
    if (!self->outputs)
        return FAIL_MEMORY();
    for (size_t i = 0; i < self->output_count; i++) {
        self->outputs[i] = (ffnn_port_info)FFNN_PORT_INFO_INIT;
        ffnn_model_output(model, i, &self->outputs[i]);
    }
    return top ? choose_ranked_output(self, top) : STATUS_OK;
}

void table_free(table *self)
{
    free(self->outputs);
}

void table_scratch_free(table_scratch *scratch)
{
    buffer_free(&scratch->text);
    buffer_free(&scratch->indices);
}

void append_label(buffer *out, const ffnn_model *model, size_t output, size_t index)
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

static int32_t *room_for_indices(table_scratch *scratch, size_t count)
{
    return (int32_t *)(void *)buffer_room(&scratch->indices, count * sizeof(int32_t));
}

span predicted_label(const ffnn_model *model, size_t output, const ffnn_port_info *info,
                     const float *scores, table_scratch *scratch)
{
    int32_t *classes = room_for_indices(scratch, info->classes_per_row);
    scratch->text.length = 0;
    if (!classes || ffnn_classify(model, output, scores, 1, classes) != FFNN_OK || classes[0] < 0)
        return span_of("");
    if (info->rule != FFNN_RULE_MULTILABEL)
        append_label(&scratch->text, model, output, (size_t)classes[0]);
    for (size_t i = 0, count = 0; info->rule == FFNN_RULE_MULTILABEL && i < info->width; i++)
        if (classes[i]) {
            buffer_append(&scratch->text, ";", count++ > 0);
            append_label(&scratch->text, model, output, i);
        }
    return buffer_span(&scratch->text);
}

/* ---- The header ---- */

/* Write the name that `scratch` holds, set apart from any kept column, such as the true label. */
static void append_result_name(table *self, const name_index *kept, table_scratch *scratch,
                               buffer *out)
{
    size_t position;
    static const char prefix[] = "predicted_";
    buffer *name = &scratch->text;
    while (name_index_find(kept, buffer_span(name), MATCH_EXACTLY, &position) &&
           buffer_room(name, strlen(prefix))) {
        memmove(name->data + strlen(prefix), name->data, name->length);
        memcpy(name->data, prefix, sizeof prefix - 1);
        name->length += strlen(prefix);
    }
    scratch->guarded += csv_append_text(out, &self->style, buffer_span(name));
    name->length = 0;
    self->result_count++;
}

static void append_output_names(table *self, size_t output, const name_index *kept,
                                table_scratch *scratch, buffer *out)
{
    const ffnn_port_info *info = &self->outputs[output];
    const bool has_labels = info->label_count == info->width;
    for (size_t i = 0; i < info->width; i++) {
        buffer_append_text(&scratch->text, info->name);
        if (info->width > 1 && has_labels) {
            buffer_append_byte(&scratch->text, '_');
            append_label(&scratch->text, self->model, output, i);
        } else if (info->width > 1) {
            buffer_printf(&scratch->text, "_%zu", i);
        }
        append_result_name(self, kept, scratch, out);
    }
}

status table_append_header(table *self, const names *kept, table_scratch *scratch, buffer *out)
{
    const size_t start = out->length;
    name_index taken = {0};
    if (name_index_create(&taken, kept))
        return STATUS_MEMORY;
    self->kept_count = kept->count;
    for (size_t i = 0; i < kept->count; i++)
        scratch->guarded += csv_append_text(out, &self->style, span_of(kept->items[i]));

    scratch->text.length = 0;
    for (size_t i = 0; i < 2 * self->top; i++) {
        buffer_append_text(&scratch->text, i % 2 ? "score" : "label");
        if (i >= 2)
            buffer_printf(&scratch->text, "_%zu", i / 2 + 1);
        append_result_name(self, &taken, scratch, out);
    }
    for (size_t i = 0; i < self->output_count; i++)
        if (self->outputs[i].rule && i != self->ranked_output) {
            buffer_append_text(&scratch->text, "label");
            if (self->result_count > 0)
                buffer_printf(&scratch->text, "_%s", self->outputs[i].name);
            append_result_name(self, &taken, scratch, out);
        }
    for (size_t i = 0; i < self->output_count; i++)
        if (i != self->ranked_output)
            append_output_names(self, i, &taken, scratch, out);
    name_index_free(&taken);
    csv_end_row(out, start);
    return out->failed || scratch->text.failed ? FAIL_MEMORY() : STATUS_OK;
}

/* ---- Rows ---- */

void append_field(const csv_style *style, span field, table_scratch *scratch, buffer *out)
{
    scratch->guarded += csv_append_text(out, style, csv_unquote(field, &scratch->text));
    out->failed |= scratch->text.failed;
}

static void append_numbers(const table *self, const float *values, size_t count, buffer *out)
{
    char *next = buffer_room(out, count * (FLOAT_TEXT_SIZE + 1));
    if (!next)
        return;
    for (size_t i = 0; i < count; i++) {
        next = print_float(next, values[i]);
        *next++ = self->style.separator;
    }
    out->length = (size_t)(next - out->data);
}

static void append_ranking(const table *self, const float *scores, table_scratch *scratch,
                           buffer *out)
{
    const ffnn_port_info *info = &self->outputs[self->ranked_output];
    scores += info->offset;
    int32_t *best = room_for_indices(scratch, self->top + 1);
    if (!best)
        return;
    /* Insertion into a short sorted list; the first wins a tie. */
    for (size_t column = 0; column < info->width; column++) {
        size_t place = smaller(column, self->top);
        for (; place > 0 && scores[best[place - 1]] < scores[column]; place--)
            best[place] = best[place - 1];
        best[place] = (int32_t)column;
    }
    for (size_t i = 0; i < self->top; i++) {
        scratch->text.length = 0;
        append_label(&scratch->text, self->model, self->ranked_output, (size_t)best[i]);
        scratch->guarded += csv_append_text(out, &self->style, buffer_span(&scratch->text));
        append_numbers(self, &scores[best[i]], 1, out);
    }
}

static void append_results(const table *self, const float *scores, table_scratch *scratch,
                           buffer *out)
{
    if (self->top)
        append_ranking(self, scores, scratch, out);
    for (size_t i = 0; i < self->output_count; i++)
        if (self->outputs[i].rule && i != self->ranked_output) {
            const span label = predicted_label(self->model, i, &self->outputs[i], scores, scratch);
            scratch->guarded += csv_append_text(out, &self->style, label);
        }
    for (size_t i = 0; i < self->output_count; i++)
        if (i != self->ranked_output)
            append_numbers(self, scores + self->outputs[i].offset, self->outputs[i].width, out);
    out->failed |= scratch->text.failed || scratch->indices.failed;
}

void table_append_row(const table *self, const span *kept, const float *scores,
                      table_scratch *scratch, buffer *out)
{
    const size_t start = out->length;
    for (size_t i = 0; i < self->kept_count; i++)
        append_field(&self->style, kept[i], scratch, out);
    if (scores)
        append_results(self, scores, scratch, out);
    for (size_t i = 0; !scores && i < self->result_count; i++)
        buffer_append_byte(out, self->style.separator);
    csv_end_row(out, start);
}
