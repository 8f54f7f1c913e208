/* The table of rows that were skipped or left blank. */
#include <inttypes.h>
#include <stdlib.h>

#include "score/job.h"

typedef struct {
    uint64_t line, length;
} reject_head;

static status write_header(job *work)
{
    reject_table *self = &work->rejects;
    const names *columns = &work->input.header;
    const char separator = self->style.separator;
    buffer text = {0};
    if (!work->has_one_input)
        buffer_printf(&text, "rejected_file%c", separator);
    buffer_printf(&text, "rejected_%s%cproblem%c", reader_line_word(&work->input), separator,
                  separator);
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < columns->count; i++) {
        work->total.guarded_cells +=
            csv_append_text(&text, &self->style, span_of(columns->items[i]));
        result = names_add(&self->header, span_of(columns->items[i]));
    }
    csv_end_row(&text, 0);
    if (!result)
        result = text.failed ? FAIL_MEMORY() : output_write(&self->file, text.data, text.length);
    buffer_free(&text);
    return result;
}

/* A later input's fields go under the first one's names, and any others after them. */
static status order_fields(reject_table *self, const reader *input)
{
    const names *header = &input->header;
    free(self->order);
    self->order = calloc(self->header.count + header->count + 1, sizeof *self->order);
    bool *is_placed = calloc(header->count + 1, sizeof *is_placed);
    const status result = self->order && is_placed ? STATUS_OK : FAIL_MEMORY();
    for (self->count = 0; !result && self->count < self->header.count; self->count++) {
        const char *name = self->header.items[self->count];
        size_t position = self->count;
        const bool is_in_place = position < header->count &&
                                 (!input->has_header || strcmp(header->items[position], name) == 0);
        if (!is_in_place && name_index_find(&input->header_index, span_of(name), &position) != 1)
            position = SIZE_MAX;
        else
            is_placed[position] = true;
        self->order[self->count] = position;
    }
    for (size_t i = 0; !result && i < header->count; i++)
        if (!is_placed[i])
            self->order[self->count++] = i;
    free(is_placed);
    return result;
}

status rejects_begin(job *work, bool is_first)
{
    const status result = is_first ? write_header(work) : STATUS_OK;
    return result ? result : order_fields(&work->rejects, &work->input);
}

/* The row's line is not known until the chunks before it are done, so rejects_write() adds it. */
void rejects_append(const job *work, worker *self, const row_info *row, span problem, piece *out)
{
    const reject_table *table = &work->rejects;
    const text_list *fields = &self->run.fields;
    buffer *text = &out->rejects;
    const size_t start = text->length;
    reject_head head = {.line = row->line};
    buffer_append(text, &head, sizeof head);
    csv_append_text(text, &table->style, problem);

    const bool is_as_read = row->fault == FAULT_RAGGED;
    for (size_t i = 0; i < (is_as_read ? fields->count : table->count); i++)
        out->counts.guarded_cells += csv_append_text(
            text, &table->style, text_list_item(fields, is_as_read ? i : table->order[i]));
    csv_end_row(text, start);
    head.length = text->length - start - sizeof head;
    if (!text->failed)
        memcpy(text->data + start, &head, sizeof head);
}

status rejects_write(job *work, const buffer *rejects, uint64_t first_line)
{
    reject_table *self = &work->rejects;
    buffer text = {0};
    for (size_t at = 0; at < rejects->length;) {
        reject_head head;
        memcpy(&head, rejects->data + at, sizeof head);
        if (!work->has_one_input)
            csv_append_text(&text, &self->style, span_of(work->input.source.name));
        buffer_printf(&text, "%" PRIu64 "%c", first_line + head.line, self->style.separator);
        buffer_append(&text, rejects->data + at + sizeof head, head.length);
        at += sizeof head + head.length;
    }
    const status result =
        text.failed ? FAIL_MEMORY() : output_write(&self->file, text.data, text.length);
    buffer_free(&text);
    return result;
}

void rejects_free(reject_table *self)
{
    output_close(&self->file);
    names_free(&self->header);
    free(self->order);
}
