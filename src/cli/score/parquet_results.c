/* Results as Parquet. Kept Parquet columns pass through whole, and kept CSV columns are text. */
#include <stdlib.h>

#include "score/job.h"
#include "util/escape.h"
#include "util/parquet.h"

/* Scores that a CSV chunk may gather before they are written. */
enum { MOST_WAITING_SCORES = 1 << 18 };

/* A column's Arrow format. */
static const char *format_of(const result_layout *layout, const ffnn_result_column *column)
{
    static const char *const label_formats[] = {[FFNN_LABELS_INTEGER] = "l",
                                                [FFNN_LABELS_STRING] = "u",
                                                [FFNN_LABELS_REAL] = "g",
                                                [FFNN_LABELS_BOOLEAN] = "b"};
    const ffnn_port_info *port = &layout->outputs[column->output].port;
    if (!is_label(column))
        return "f";
    if (is_multilabel(layout, column))
        return "u";
    return port->label_count ? label_formats[port->label_type] : "l";
}

static status fail_not_utf8(const job *work, span text)
{
    buffer excerpt = {0};
    append_excerpt(&excerpt, text);
    set_failure_message("%s: %s is not UTF-8, as Parquet's text must be; pass --encoding, such as "
                        "cp1252",
                        work->input.source.name, buffer_text(&excerpt));
    buffer_free(&excerpt);
    return STATUS_DATA;
}

static status begin(job *work, bool is_first)
{
    const reader *input = &work->input;
    const size_t kept = input->kept_names.count;
    struct ArrowSchema schema = {0};
    status result = arrow_create_schema(&schema, kept + work->layout.count);
    for (size_t i = 0; !result && i < kept; i++) {
        struct ArrowSchema *field = schema.children[i];
        *field = input->format == INPUT_PARQUET
                     ? arrow_view_schema(input->schema.children[input->inputs + i])
                     : arrow_field("u", NULL);
        field->name = input->kept_names.items[i];
        if (!is_utf8(span_of(field->name)))
            result = fail_not_utf8(work, span_of(field->name));
    }
    for (size_t i = 0; !result && i < work->layout.count; i++) {
        const ffnn_result_column *column = &work->layout.columns[i];
        *schema.children[kept + i] = arrow_field(format_of(&work->layout, column), column->name);
    }
    if (!result)
        result = check_parquet(
            parquet->begin(parquet_message(), work->results.target.descriptor, &schema),
            is_first ? work->results.name : input->source.name);
    arrow_release_schema(&schema);
    return result;
}

static status append_kept(const job *work, worker *self, size_t column, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        const span text = reader_kept_text(&work->input, &self->rows, row, column, &self->text);
        const bool is_written = !is_left_out(work, &self->rows.info[row]);
        if (is_written && !is_utf8(text))
            return fail_not_utf8(work, text);
        arrow_append_text(&self->columns[column], is_written ? &text : NULL);
    }
    return self->text.failed ? FAIL_MEMORY() : STATUS_OK;
}

/* `label` ends with a NUL, or is NULL for a null. */
static void append_label(arrow_builder *out, char format, const span *label)
{
    if (format == 'u') {
        arrow_append_text(out, label);
    } else if (format == 'b') {
        const bool truth = label && *label->begin == 'T';
        arrow_append_boolean(out, label ? &truth : NULL);
    } else if (format == 'l') {
        const int64_t integer = label ? strtoll(label->begin, NULL, 10) : 0;
        arrow_append(out, label ? &integer : NULL, sizeof integer);
    } else {
        const double real = label ? strtod(label->begin, NULL) : 0;
        arrow_append(out, label ? &real : NULL, sizeof real);
    }
}

static void append_column(const job *work, worker *self, const ffnn_result_column *column,
                          size_t count, arrow_builder *out)
{
    const row_info *info = self->rows.info;
    const char format = *format_of(&work->layout, column);
    for (size_t row = 0; is_label(column) && row < count; row++) {
        const span label = result_label(&self->results, column, row);
        append_label(out, format, info[row].fault ? NULL : &label);
    }
    float *scores = is_label(column) ? NULL : arrow_extend(out, count, sizeof *scores);
    for (size_t row = 0; scores && row < count; row++)
        scores[row] = result_score(&self->results, column, row);
    for (size_t row = 0; scores && self->rows.faults > 0 && row < count; row++)
        if (info[row].fault)
            arrow_make_null(out, out->length - count + row);
}

static status hand_over(const job *work, worker *self, piece *out)
{
    const reader *input = &work->input;
    struct ArrowArray *table = &out->table;
    status result = arrow_create_table(table, self->column_count, self->is_written.length);
    if (!result)
        result = arrow_finish_validity(&self->is_written, table);
    const size_t moved = input->format == INPUT_PARQUET ? input->kept_names.count : 0;
    for (size_t i = 0; !result && i < moved; i++) {
        struct ArrowArray *column = self->part.columns.children[input->inputs + i];
        *table->children[i] = *column;
        column->release = NULL;
    }
    for (size_t i = moved; !result && i < self->column_count; i++)
        result = arrow_finish(&self->columns[i], table->children[i]);
    if (result)
        arrow_release(table);
    return result;
}

static status append_rows(const job *work, worker *self, size_t count, piece *out)
{
    const size_t kept = work->input.kept_names.count;
    const bool is_parquet = work->input.format == INPUT_PARQUET;
    if (!self->columns) {
        if (!(self->columns = calloc(kept + work->layout.count, sizeof *self->columns)))
            return FAIL_MEMORY();
        self->column_count = kept + work->layout.count;
    }
    status result = results_decide(&self->results, &work->layout, self->run.scores, count);
    for (size_t i = 0; !result && !is_parquet && i < kept; i++)
        result = append_kept(work, self, i, count);
    for (size_t i = 0; !result && i < work->layout.count; i++)
        append_column(work, self, &work->layout.columns[i], count, &self->columns[kept + i]);
    for (size_t row = 0; row < count; row++)
        arrow_append_validity(&self->is_written, !is_left_out(work, &self->rows.info[row]));
    if (!result && self->results.text.failed)
        result = FAIL_MEMORY();

    const size_t waiting = self->is_written.length;
    const bool is_due = self->part.done == self->part.size ||
                        (!is_parquet && waiting * self->column_count > MOST_WAITING_SCORES);
    return result || out->failure || !is_due || waiting == 0 ? result : hand_over(work, self, out);
}

static status write_rows(job *work, piece *next)
{
    if (!next->table.release)
        return STATUS_OK;
    const status result = parquet->write(parquet_message(), &next->table);
    return check_parquet(result,
                         result == STATUS_DATA ? work->input.source.name : work->results.name);
}

static status finish(job *work)
{
    return check_parquet(parquet->finish(parquet_message()), work->results.name);
}

const result_format parquet_results = {begin, append_rows, write_rows, finish};
