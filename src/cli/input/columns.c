#include "input/columns.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/escape.h"

/* What may have hidden a column that is there. */
static const char *layout_hint(const reader *self)
{
    if (self->format != INPUT_CSV)
        return "";
    if (self->header.count == 1)
        return "; if its separator was missed, pass --separator";
    for (size_t i = 0; !self->options->encoding && i < self->header.count; i++)
        if (!is_utf8(span_of(self->header.items[i])))
            return "; its header is not UTF-8, so pass --encoding, such as cp1252";
    return "";
}

static status bind_kept(reader *self, const char *name, size_t *position)
{
    const char *file = self->source.name;
    const size_t count =
        self->has_header ? name_index_find(&self->header_index, span_of(name), position) : 0;
    if (count == 1)
        return names_add(&self->kept_names, span_of(name));
    if (count > 1)
        return FAIL(STATUS_DATA, "%s has %zu columns named '%s'; give --keep a column's number",
                    file, count, name);

    char *end;
    *position = strtoul(name, &end, 10) - 1;
    if (*end || *position >= self->header.count)
        return FAIL(STATUS_DATA, "%s has no column '%s' to keep%s", file, name,
                    self->has_header ? layout_hint(self)
                                     : "; it has no header, so give the column's number");
    if (self->has_header && *self->header.items[*position])
        return names_add(&self->kept_names, span_of(self->header.items[*position]));
    char made_up[32];
    (void)snprintf(made_up, sizeof made_up, "column_%zu", *position + 1);
    return names_add(&self->kept_names, span_of(made_up));
}

/* pandas' index, once or twice saved, and what a closing separator leaves. */
bool is_unnamed(const char *name)
{
    return !*name || starts_with(span_of(name), "Unnamed: ") ||
           starts_with(span_of(name), "__index_level_");
}

/* Names cannot be told from unknown categories, unless one is an input's or is to be kept. */
static bool has_expected_name(const reader *self)
{
    size_t position;
    bool has_name = false;
    for (size_t i = 0; i < ffnn_model_input_count(self->model); i++) {
        ffnn_port_info port = FFNN_PORT_INFO_INIT;
        ffnn_model_input(self->model, i, &port);
        has_name |= name_index_find(&self->header_index, span_of(port.name), &position) > 0;
    }
    for (size_t i = 0; i < self->options->keep.count; i++)
        has_name |= name_index_find(&self->header_index, span_of(self->options->keep.items[i]),
                                    &position) > 0;
    return has_name;
}

/* A first row of blanks, '?' or "#REF!" has no numbers either, but is no header. */
static bool inputs_look_named(const reader *self)
{
    if (self->kind_counts[FFNN_COLUMN_TEXT] == self->width)
        return has_expected_name(self);
    for (size_t i = 0; i < self->width; i++) {
        const char *name = self->header.items[self->positions[i]];
        if (self->kinds[i] == FFNN_COLUMN_TEXT || (*name == '#' && strpbrk(name, "!?")))
            continue;
        for (; *name; name++)
            if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
                return true;
    }
    return false;
}

bool *mark_kept_columns(const reader *self)
{
    bool *is_kept = calloc(self->header.count + 1, sizeof *is_kept);
    for (size_t i = 0; is_kept && i < self->kept_names.count; i++)
        is_kept[self->kept_positions[i]] = true;
    return is_kept;
}

static status bind_by_position(reader *self)
{
    const names *header = &self->header;
    size_t begin = 0;
    size_t end = header->count;
    while (begin < end && is_unnamed(header->items[begin]))
        begin++;
    while (begin < end && is_unnamed(header->items[end - 1]))
        end--;

    bool *is_kept = mark_kept_columns(self);
    if (!is_kept)
        return FAIL_MEMORY();
    size_t count = 0;
    for (size_t i = begin; i < end; i++)
        if (!is_kept[i] && count++ < self->width)
            self->positions[count - 1] = i;
    free(is_kept);
    if (count != self->width)
        return FAIL(STATUS_DATA,
                    "%s has %zu column%s%s, but the model takes %zu; name its inputs with "
                    "--columns%s",
                    self->source.name, count, plural(count),
                    self->kept_names.count ? " besides those kept" : "", self->width,
                    count > self->width ? ", or set the others aside with --keep"
                                        : layout_hint(self));
    if (self->format == INPUT_CSV && self->has_header && self->options->header == DETECT &&
        !inputs_look_named(self))
        return FAIL(STATUS_DATA,
                    "%s starts with column names, or a row with no %s; pass --header or "
                    "--no-header",
                    self->source.name,
                    self->kind_counts[FFNN_COLUMN_TEXT] ? "known value" : "numbers");

    if (self->has_header)
        note("the model has no column names, so columns bind by position: '%s' to '%s'",
             header->items[self->positions[0]], header->items[self->positions[count - 1]]);
    else if (!self->options->text)
        note("%s has no header%s, so columns bind by position", self->source.name,
             self->options->header == DETECT ? " (if it has, pass --header)" : "");
    return STATUS_OK;
}

status bind_kept_columns(reader *self)
{
    const input_options *options = self->options;
    status result = name_index_create(&self->header_index, &self->header);
    for (size_t i = 0; !result && i < options->keep.count; i++)
        result = bind_kept(self, options->keep.items[i], &self->kept_positions[i]);
    return result;
}

status bind_input_columns(reader *self)
{
    const input_options *options = self->options;
    if (!ffnn_model_column_name(self->model, 0) ||
        (!self->has_header && !options->columns_were_typed))
        return bind_by_position(self);

    const status result =
        check_library(ffnn_model_bind_columns(self->model, self->header.items, self->header.count,
                                              self->positions),
                      STATUS_DATA);
    if (!result)
        return STATUS_OK;
    return FAIL(result, "%s: %s%s", self->source.name, failure_message(),
                self->has_header ? layout_hint(self)
                                 : "; with no header, its columns are named 1, 2, 3...");
}
