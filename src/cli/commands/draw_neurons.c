/* Each traced value but a layer's z is a column of neurons. Solid edges are weights. Dashed ones
 * stand for whatever else lies between two columns, such as a scaler or a skip. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/model.h"
#include "commands/pictures.h"
#include "output/results.h"
#include "util/escape.h"

enum { MOST_NEURONS = 64, MOST_VALUES = 1000, MOST_WRITTEN_WEIGHTS = 4 };

static const char plain_text[] = "shape=plain, style=\"\", fixedsize=false, fontsize=11";
static const char positive_colour[] = "#2166ac";
static const char negative_colour[] = "#d6604d";

typedef struct {
    bool is_drawn;
    size_t layer, feeds;  /* the layer whose a it is, and one whose x: an index plus 1, or 0 */
    size_t input, output; /* which port it is, likewise */

    /* While the sources of a column are sought: */
    size_t reached_from; /* that column's index plus 1 */
    size_t offset;       /* where this value lands in it */
    bool is_scattered;   /* it does not land neuron for neuron */
} column;

typedef struct {
    const traced_row *row;
    column *columns;
    buffer *out;
} drawing;

static void mark_columns(const traced_row *row, column *columns)
{
    const ffnn_model *model = row->model;
    for (size_t i = 0; i < ffnn_model_value_count(model); i++)
        columns[i].is_drawn = row->values[i] && !is_constant(model, i);
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++) {
        const ffnn_layer_info layer = layer_info(model, i);
        columns[layer.z].is_drawn = false;
        columns[layer.a].layer = columns[layer.x].feeds = i + 1;
    }
    for (size_t i = 0; i < ffnn_model_input_count(model); i++)
        columns[input_info(model, i).value].input = i + 1;
    for (size_t i = 0; i < ffnn_model_output_count(model); i++)
        columns[output_info(model, i).value].output = i + 1;
    for (column *each = columns; each < columns + ffnn_model_value_count(model); each++)
        each->is_drawn |= each->layer || each->feeds || each->output;
}

static float largest_magnitude(const float *values, size_t count)
{
    float largest = 1e-30F;
    for (size_t i = 0; i < count; i++)
        largest = isfinite(values[i]) ? fmaxf(largest, fabsf(values[i])) : largest;
    return largest;
}

static void append_html(buffer *out, const char *text)
{
    append_escaped(out, span_of(text), ESCAPE_HTML);
}

/* An operation, with any constant that is a single number: "mul 1.7". */
static void append_operation(const drawing *self, size_t index)
{
    const ffnn_value_info value = value_info(self->row->model, index);
    append_html(self->out, value.operation);
    for (size_t k = 0; k < value.operand_count; k++) {
        const uint32_t operand = value.operands[k];
        if (self->row->values[operand] && !self->columns[operand].is_drawn &&
            value_info(self->row->model, operand).width == 1)
            buffer_printf(self->out, " %.3g", (double)*self->row->values[operand]);
    }
}

static void draw_heading(const drawing *self, size_t index)
{
    const column *place = &self->columns[index];
    buffer_printf(self->out, "    h%zu [%s, label=<", index, plain_text);
    if (place->layer)
        buffer_printf(self->out, "<b>layer %zu</b><br/>%s", place->layer,
                      layer_info(self->row->model, place->layer - 1).activation);
    else if (place->input)
        buffer_append_text(self->out, "<b>input</b>");
    else if (place->feeds)
        buffer_printf(self->out, "into<br/>layer %zu", place->feeds);
    else
        append_operation(self, index);
    buffer_append_text(self->out, ">];\n");
}

/* A column's name to the left of its neuron, or a class's to the right. */
static void draw_caption(const drawing *self, size_t index, size_t neuron)
{
    const ffnn_model *model = self->row->model;
    const column *place = &self->columns[index];
    buffer *out = self->out;
    const char *name = NULL;
    if (place->input)
        name = ffnn_model_column_name(model, input_info(model, place->input - 1).offset + neuron);
    else if (place->output && value_info(model, index).width > 1)
        name = ffnn_model_label(model, place->output - 1, neuron);
    if (!name)
        return;
    buffer_printf(out, "  c%zu_%zu [%s, label=< ", index, neuron, plain_text);
    append_html(out, name);
    buffer_printf(out, " >];\n  %c%zu_%zu -> %c%zu_%zu [color=\"#d5dade\", weight=100];\n",
                  place->input ? 'c' : 'n', index, neuron, place->input ? 'n' : 'c', index, neuron);
}

static void draw_neuron(buffer *out, size_t index, size_t neuron, float value, float largest)
{
    buffer_printf(out, "    n%zu_%zu [label=\"%.*g\", fillcolor=\"%s %.2f 1\"%s];\n", index, neuron,
                  fabsf(value) < 0.1F ? 1
                  : fabsf(value) < 1  ? 2
                                      : 3,
                  (double)value + 0.0, /* never -0 */
                  value < 0 ? "0.03" : "0.58", 0.45 * fminf(fabsf(value) / largest, 1),
                  value == 0 ? ", color=\"#c4cad0\", fontcolor=\"#9aa3ab\"" : "");
}

/* Inputs of one number each stand under one heading: that of the value returned. */
static size_t heading_of(const drawing *self, size_t index)
{
    const ffnn_model *model = self->row->model;
    const bool is_shared = self->columns[index].input &&
                           ffnn_model_input_count(model) == ffnn_model_input_width(model);
    return is_shared ? input_info(model, 0).value : index;
}

/* Unseen edges down the column keep its neurons in order. */
static void draw_column(const drawing *self, size_t index)
{
    const size_t width = value_info(self->row->model, index).width;
    const float *values = self->row->values[index];
    const float largest = largest_magnitude(values, width);
    buffer *out = self->out;
    buffer_append_text(out, "  {\n    rank=same; edge [style=invis, weight=20];\n");
    for (size_t i = 0; i < width; i++)
        draw_neuron(out, index, i, values[i], largest);
    if (heading_of(self, index) == index) {
        draw_heading(self, index);
        buffer_printf(out, "    h%zu", index);
    } else {
        buffer_printf(out, "    n%" PRIu32 "_0",
                      input_info(self->row->model, self->columns[index].input - 2).value);
    }
    for (size_t i = 0; i < width; i++)
        buffer_printf(out, " -> n%zu_%zu", index, i);
    buffer_append_text(out, ";\n  }\n");
    for (size_t i = 0; i < width; i++)
        draw_caption(self, index, i);
}

static void draw_group(const drawing *self, size_t index, size_t group)
{
    const ffnn_layer_info layer = layer_info(self->row->model, index);
    const size_t first = group * layer.outputs;
    float weights[MOST_NEURONS * MOST_NEURONS];
    float bias[MOST_NEURONS];
    buffer *out = self->out;
    out->failed |=
        ffnn_model_group_weights(self->row->model, index, group, weights, bias) != FFNN_OK;
    const size_t count = out->failed ? 0 : (size_t)layer.inputs * layer.outputs;
    const float largest = largest_magnitude(weights, count);
    for (size_t i = 0; i < count; i++) {
        const size_t from = group * layer.inputs + i / layer.outputs;
        const size_t to = first + i % layer.outputs;
        const double strength = fabsf(weights[i]) / largest;
        const bool is_idle = self->row->values[layer.x][from] == 0;
        buffer_printf(out,
                      "  n%" PRIu32 "_%zu -> n%" PRIu32 "_%zu [color=\"%s%02x\", penwidth=%.2f, "
                      "%s=\"%.3g\"];\n",
                      layer.x, from, layer.a, to,
                      weights[i] < 0 ? negative_colour : positive_colour,
                      is_idle ? 0x30 : 0x80 + (int)(0x70 * strength), 0.6 + 2.6 * strength,
                      count <= MOST_WRITTEN_WEIGHTS ? "label" : "tooltip", (double)weights[i]);
    }
    for (size_t i = 0; count > 0 && i < layer.outputs; i++)
        buffer_printf(out, "  n%" PRIu32 "_%zu [tooltip=\"bias %.4g, z %.4g\"];\n", layer.a,
                      first + i, (double)bias[i], (double)self->row->values[layer.z][first + i]);
}

static void draw_weights(const drawing *self, size_t index)
{
    for (size_t group = 0; group < layer_info(self->row->model, index).groups; group++)
        draw_group(self, index, group);
}

static void reach_operands(column *columns, const ffnn_model *model, size_t at)
{
    const ffnn_value_info value = value_info(model, at);
    const bool is_joined = strcmp(value.operation, "concatenate") == 0;
    const bool is_mixed = strcmp(value.operation, "pick") == 0 ||
                          strcmp(value.operation, "dense") == 0 ||
                          strcmp(value.operation, "product") == 0;
    size_t offset = columns[at].offset;
    for (size_t k = 0; k < value.operand_count; k++) {
        column *operand = &columns[value.operands[k]];
        const size_t width = value_info(model, value.operands[k]).width;
        operand->reached_from = columns[at].reached_from;
        operand->offset = offset;
        operand->is_scattered =
            columns[at].is_scattered || is_mixed || (!is_joined && width != value.width);
        offset += is_joined ? width : 0;
    }
}

/* Join a column to the nearest ones that it is computed from. */
static void draw_links(const drawing *self, size_t index)
{
    const ffnn_model *model = self->row->model;
    column *columns = self->columns;
    columns[index].reached_from = index + 1;
    reach_operands(columns, model, index);
    /* Operands come before their readers, so one backward pass finds them all. */
    for (size_t at = index; at-- > 0;) {
        if (columns[at].reached_from != index + 1)
            continue;
        if (!columns[at].is_drawn)
            reach_operands(columns, model, at);
        else if (columns[at].is_scattered)
            buffer_printf(self->out, "  h%zu -> h%zu [style=dashed, arrowhead=normal];\n",
                          heading_of(self, at), index);
        else
            for (size_t i = 0; i < value_info(model, at).width; i++)
                buffer_printf(self->out, "  n%zu_%zu -> n%zu_%zu [style=dashed, weight=20];\n", at,
                              i, index, columns[at].offset + i);
    }
}

static void draw_title(const drawing *self)
{
    const ffnn_model *model = self->row->model;
    buffer label = {0};
    buffer_append_text(self->out, "  label=< <br/>");
    for (size_t i = 0; i < ffnn_model_output_count(model); i++) {
        const ffnn_port_info port = output_info(model, i);
        if (!port.rule)
            continue;
        buffer_append_text(self->out, "<font point-size=\"14\"><b>Prediction: ");
        label.length = 0;
        self->out->failed |= append_prediction(&label, model, i, self->row->scores) != STATUS_OK;
        append_escaped(self->out, buffer_span(&label), ESCAPE_HTML);
        buffer_append_text(self->out, "</b></font><br/> <br/>");
    }
    if (ffnn_model_layer_count(model) > 0)
        buffer_printf(
            self->out,
            "Weights are <font color=\"%s\">positive</font> or <font color=\"%s\">negative"
            "</font>, thicker if larger, and faint where they multiply a zero.",
            positive_colour, negative_colour);
    buffer_append_text(self->out, ">;\n");
    buffer_free(&label);
}

static size_t widest_column(const ffnn_model *model, const column *columns)
{
    size_t widest = 0;
    for (size_t i = 0; i < ffnn_model_value_count(model); i++)
        if (columns[i].is_drawn)
            widest = larger(widest, value_info(model, i).width);
    return widest;
}

static status check_size(const ffnn_model *model, size_t widest)
{
    if (widest <= MOST_NEURONS && ffnn_model_value_count(model) <= MOST_VALUES)
        return STATUS_OK;
    return FAIL(STATUS_USAGE,
                "trace --dot draws up to %d neurons a layer and %d operations, and this model has "
                "%zu and %zu; inspect --dot draws any model",
                MOST_NEURONS, MOST_VALUES, widest, ffnn_model_value_count(model));
}

status draw_neurons(const traced_row *row, buffer *out)
{
    const size_t count = ffnn_model_value_count(row->model);
    const drawing self = {.row = row, .columns = calloc(count, sizeof(column)), .out = out};
    if (!self.columns)
        return FAIL_MEMORY();
    mark_columns(row, self.columns);
    const size_t widest = widest_column(row->model, self.columns);
    const status result = check_size(row->model, widest);
    if (!result) {
        buffer_printf(
            out,
            "digraph trace {\n"
            "  graph [rankdir=LR, splines=false, outputorder=edgesfirst, ranksep=%.1f, "
            "nodesep=0.12,\n"
            "         pad=0.2, fontname=\"Helvetica\", fontsize=11];\n"
            "  node [shape=circle, style=filled, fixedsize=true, width=0.55,\n"
            "        color=\"#4a5560\", fontname=\"Helvetica\", fontsize=10];\n"
            "  edge [arrowhead=none, color=\"#8a949e\", fontname=\"Helvetica\", fontsize=10];\n",
            ffnn_model_layer_count(row->model) ? 0.7 + (double)widest / 12 : 0.3);
        for (size_t i = 0; i < count; i++) {
            if (self.columns[i].is_drawn)
                draw_column(&self, i);
            if (self.columns[i].layer)
                draw_weights(&self, self.columns[i].layer - 1);
            else if (self.columns[i].is_drawn)
                draw_links(&self, i);
        }
        draw_title(&self);
        buffer_append_text(out, "}\n");
    }
    free(self.columns);
    return result;
}
