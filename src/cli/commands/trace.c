#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "commands/model.h"
#include "commands/pictures.h"
#include "output/results.h"
#include "score/runner.h"
#include "util/escape.h"

enum { VALUES_PER_LINE = 6 };

typedef struct {
    input_options reading;
    cursor rows;
    size_t index; /* of the row, in the cursor's batch */
    runner outputs, values;
    buffer problem;
    traced_row row;
} tracing;

/* A typed row is read as a CSV file of one line. */
static status take_typed_row(const ffnn_model *model, const char *text, buffer *line,
                             input_options *reading)
{
    names cells = {0};
    status result = csv_parse_list(text, &cells);
    if (!result && cells.count != ffnn_model_input_width(model))
        result = FAIL(STATUS_USAGE, "--row has %zu value%s, but the model takes %zu", cells.count,
                      plural(cells.count), ffnn_model_input_width(model));
    names_free(&cells);
    /* A line of bare separators would be no table. */
    buffer_printf(line, "%s%s", *text == ',' ? "\"\"" : "", text);
    *reading = (input_options){.path = "--row",
                               .text = buffer_text(line),
                               .separator = ',',
                               .decimal_mark = '.',
                               .header = ABSENT,
                               .row_names = ABSENT,
                               .multiline = PRESENT,
                               .scores_total = true};
    return result;
}

static status find_row(tracing *self, const options *given, buffer *typed)
{
    const ffnn_model *model = self->row.model;
    size_t number = 1;
    status result = STATUS_OK;
    self->reading = given->input;
    if (given->inputs.count == 0)
        result = given->row ? take_typed_row(model, given->row, typed, &self->reading)
                            : FAIL(STATUS_USAGE, "trace needs --row with the inputs, or an INPUT");
    else if (given->row && (!parse_count(given->row, &number) || number == 0))
        result = FAIL(STATUS_USAGE, "with an INPUT, --row takes a row's number from 1, not '%s'",
                      given->row);
    self->reading.needs_fields = true;
    if (result || (result = cursor_open(&self->rows, model, &self->reading)))
        return result;

    const batch *rows = &self->rows.rows;
    for (self->index = number - 1; !(result = cursor_advance(&self->rows));
         self->index -= rows->rows) {
        const size_t seen = number - 1 - self->index;
        if (rows->rows == 0)
            return FAIL(STATUS_DATA, "the input has %zu row%s, so no row %zu", seen, plural(seen),
                        number);
        if (self->index < rows->rows)
            break;
    }
    return result;
}

/* A row whose result is NaN is worth tracing, unless one of its cells is at fault. */
static status score_row(tracing *self)
{
    runner *run = &self->outputs;
    batch *rows = &self->rows.rows;
    status result = runner_create(run, &self->rows.input, self->row.model, FFNN_ROUTE_REPRODUCIBLE);
    if (result || (result = runner_score(run, rows)))
        return result;
    self->row.scores = run->scores + self->index * ffnn_model_output_width(self->row.model);
    const fault kind = rows->info[self->index].fault;
    if (!kind)
        return runner_read_fields(run, &self->rows.part, rows, self->index);

    size_t column;
    result = describe_problem(run, &self->rows.part, rows, self->index, &self->problem, &column);
    if (result || (kind == FAULT_MODEL && column == SIZE_MAX))
        return result;
    if (self->reading.text && column != SIZE_MAX)
        return FAIL(STATUS_USAGE, "value %zu of --row: %s", column + 1,
                    buffer_text(&self->problem));
    return fail_on_row(run, &self->rows, self->index);
}

static void mark_wanted(const ffnn_model *model, bool *is_wanted)
{
    /* A network written as plain arithmetic has no layers to go by. */
    for (size_t i = 0; i < ffnn_model_value_count(model); i++)
        is_wanted[i] = ffnn_model_layer_count(model) == 0;
    for (size_t i = 0; i < ffnn_model_input_count(model); i++)
        is_wanted[input_info(model, i).value] = true;
    for (size_t i = 0; i < ffnn_model_output_count(model); i++)
        is_wanted[output_info(model, i).value] = true;
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++) {
        const ffnn_layer_info layer = layer_info(model, i);
        is_wanted[layer.x] = is_wanted[layer.z] = is_wanted[layer.a] = true;
    }
}

/* Point the row's `values` into the scores of a model that outputs them. */
static status find_values(tracing *self)
{
    traced_row *row = &self->row;
    const ffnn_model *model = row->model;
    const size_t total = ffnn_model_value_count(model);
    bool *is_wanted = calloc(total, sizeof *is_wanted);
    const char **wanted = calloc(total, sizeof *wanted);
    row->values = calloc(total, sizeof *row->values);
    ffnn_model *selected = NULL;
    status result = is_wanted && wanted && row->values ? STATUS_OK : FAIL_MEMORY();
    if (!result) {
        mark_wanted(model, is_wanted);
        size_t count = 0;
        for (size_t i = 0; i < total; i++)
            if (is_wanted[i])
                wanted[count++] = value_info(model, i).name;
        result = check_library(ffnn_model_select(model, wanted, count, &selected), STATUS_MODEL);
    }
    if (!result)
        result = runner_create(&self->values, &self->rows.input, selected, FFNN_ROUTE_REPRODUCIBLE);
    if (!result)
        result = runner_score(&self->values, &self->rows.rows);
    for (size_t i = 0, output = 0; !result && i < total; i++)
        if (is_wanted[i])
            row->values[i] = self->values.scores + self->index * ffnn_model_output_width(selected) +
                             output_info(selected, output++).offset;
    ffnn_model_free(selected);
    free((void *)wanted);
    free(is_wanted);
    return result;
}

static void append_values(buffer *out, const char *name, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i % VALUES_PER_LINE == 0)
            buffer_printf(out, "%s  %-4s", i ? "\n" : "", i ? "" : name);
        buffer_printf(out, " %11.5g", (double)values[i]);
    }
    buffer_append_byte(out, '\n');
}

static void append_named(buffer *out, const char *kind, const char *name, const float *values,
                         size_t count)
{
    buffer_printf(out, "%s ", kind);
    append_escaped(out, span_of(name), ESCAPE_TERMINAL);
    if (count == 1) {
        buffer_printf(out, " = %.5g\n", (double)*values);
        return;
    }
    buffer_append_byte(out, '\n');
    append_values(out, "", values, count);
}

static void append_layer(buffer *out, const traced_row *row, size_t index)
{
    const ffnn_layer_info layer = layer_info(row->model, index);
    size_t zeros = 0;
    const size_t width = (size_t)layer.groups * layer.outputs;
    for (size_t i = 0; i < width; i++)
        zeros += row->values[layer.a][i] == 0;
    buffer_printf(out, "Layer %zu: ", index + 1);
    if (layer.groups > 1)
        buffer_printf(out, "%" PRIu32 " groups of ", layer.groups);
    buffer_printf(out, "%" PRIu32 " -> %" PRIu32 ", %s, %.0f%% zeros\n", layer.inputs,
                  layer.outputs, layer.activation, 100.0 * (double)zeros / (double)width);
    char name[24];
    (void)snprintf(name, sizeof name, "z%zu", index + 1);
    append_values(out, name, row->values[layer.z], width);
    name[0] = 'a';
    append_values(out, name, row->values[layer.a], width);
}

/* A float cannot show text, or all of an integer's digits. */
static void append_cell(const tracing *self, const ffnn_port_info *port, size_t index, buffer *out)
{
    const reader *input = &self->rows.input;
    const size_t column = port->offset + index;
    const char *name = ffnn_model_column_name(input->model, column);
    const float value = self->row.values[port->value][index];
    const span cell = text_list_item(&self->outputs.fields, input->positions[column]);
    buffer_append_text(out, "Input ");
    append_escaped(out, span_of(name ? name : port->name), ESCAPE_TERMINAL);
    if (!name && port->width > 1)
        buffer_printf(out, "[%zu]", index);
    buffer_append_text(out, " = ");

    wide_integer integer;
    double number;
    if (input->kinds[column] == FFNN_COLUMN_INTEGER &&
        cell_parse(cell, DECIMAL_UNKNOWN, &number) != CELL_TEXT && isfinite(number) &&
        cell_parse_integer(cell, &integer) == INTEGER_EXACT) {
        buffer_printf(out, "%s%" PRIu64, integer < 0 ? "-" : "",
                      (uint64_t)(integer < 0 ? -integer : integer));
    } else if (isnan(value)) {
        buffer_append_text(out, "missing");
    } else if (input->kinds[column] == FFNN_COLUMN_TEXT) {
        append_excerpt(out, cell);
        buffer_printf(out, value < 0 ? " (unknown)" : " (code %.0f)", (double)value);
    } else {
        buffer_printf(out, "%.5g", (double)value);
    }
    buffer_append_byte(out, '\n');
}

static void append_input(const tracing *self, size_t index, buffer *out)
{
    const ffnn_port_info port = input_info(self->row.model, index);
    bool is_real = true;
    for (size_t i = 0; i < port.width; i++)
        is_real &= self->rows.input.kinds[port.offset + i] == FFNN_COLUMN_REAL;
    if (is_real)
        append_named(out, "Input", port.name, self->row.values[port.value], port.width);
    for (size_t i = 0; !is_real && i < port.width; i++)
        append_cell(self, &port, i, out);
}

static status describe(const tracing *self, buffer *out)
{
    const traced_row *row = &self->row;
    const ffnn_model *model = row->model;
    for (size_t i = 0; i < ffnn_model_input_count(model); i++)
        append_input(self, i, out);
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++)
        append_layer(out, row, i);
    for (size_t i = 0; !ffnn_model_layer_count(model) && i < ffnn_model_value_count(model); i++) {
        const ffnn_value_info value = value_info(model, i);
        if (value.operand_count > 0 && row->values[i])
            append_named(out, "Value", value.name, row->values[i], value.width);
    }
    buffer label = {0};
    status result = STATUS_OK;
    for (size_t i = 0; !result && i < ffnn_model_output_count(model); i++) {
        const ffnn_port_info port = output_info(model, i);
        append_named(out, "Output", port.name, row->scores + port.offset, port.width);
        label.length = 0;
        if (port.rule && !(result = append_prediction(&label, model, i, row->scores))) {
            buffer_append_text(out, "Prediction: ");
            append_escaped(out, label.length ? buffer_span(&label) : span_of("(none)"),
                           ESCAPE_TERMINAL);
            buffer_append_byte(out, '\n');
        }
    }
    buffer_free(&label);
    return result;
}

status command_trace(const options *given, const ffnn_model *model)
{
    tracing self = {.row = {.model = model}};
    buffer typed = {0};
    buffer out = {0};
    status result = find_row(&self, given, &typed);
    if (!result && !(result = score_row(&self)) && !(result = find_values(&self)))
        result = given->dot ? draw_neurons(&self.row, &out) : describe(&self, &out);
    if (!result)
        result = print_and_free(&out);
    buffer_free(&out);
    free((void *)self.row.values);
    buffer_free(&self.problem);
    runner_free(&self.values);
    runner_free(&self.outputs);
    cursor_close(&self.rows);
    buffer_free(&typed);
    return result;
}
