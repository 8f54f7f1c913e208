#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "commands/model.h"
#include "commands/pictures.h"
#include "util/escape.h"
#include "util/numbers.h"

enum { BATCH_ROWS = 1024, BATCH_FLOATS = 1 << 22, NAMES_SHOWN = 20, TEXT_BYTES_SHOWN = 200 };

static const char *const kind_names[] = {"real", "integer", "text"};
static const char *const route_names[] = {"sgemm", "direct", "zero-skipping", "int16", "int8"};

typedef struct {
    uint32_t one_row, batch;
} layer_routes;

typedef struct {
    const ffnn_model *model;
    bool is_json;
    layer_routes *routes;
    size_t model_bytes, session_bytes;
    buffer out;
} inspection;

/* Routes are chosen as rows arrive, so some are sent. */
static status try_session(inspection *self, ffnn_route route)
{
    const size_t layers = ffnn_model_layer_count(self->model);
    const size_t inputs = ffnn_model_input_width(self->model);
    const size_t width = inputs + ffnn_model_output_width(self->model);
    const size_t rows = smaller(BATCH_ROWS, larger(BATCH_FLOATS / width, 1));
    float *matrices = calloc(rows * width, sizeof *matrices);
    self->routes = calloc(layers + 1, sizeof *self->routes);
    ffnn_session *session = NULL;
    status result =
        matrices && self->routes ? create_session(self->model, 1, route, &session) : FAIL_MEMORY();
    if (!result) {
        fill_with_noise(self->model, matrices, rows);
        ffnn_run(session, matrices, 1, matrices + rows * inputs);
        for (size_t i = 0; i < layers; i++)
            self->routes[i].one_row = ffnn_session_layer_routes(session, i);
        ffnn_run(session, matrices, rows, matrices + rows * inputs);
        for (size_t i = 0; i < layers; i++)
            self->routes[i].batch = ffnn_session_layer_routes(session, i);
        result = check_library(ffnn_session_bytes(session, &self->session_bytes), STATUS_MODEL);
    }
    if (!result)
        result = check_library(ffnn_model_bytes(self->model, &self->model_bytes), STATUS_MODEL);
    ffnn_session_free(session);
    free(matrices);
    return result;
}

static void append_name(inspection *self, const char *before, const char *name)
{
    const char *quote = self->is_json || !*name || strchr(name, ',') ||
                                span_length(trim_spaces(span_of(name))) < strlen(name)
                            ? "\""
                            : "";
    buffer_printf(&self->out, "%s%s", before, quote);
    append_escaped(&self->out, span_of(name), self->is_json ? ESCAPE_JSON : ESCAPE_TERMINAL);
    buffer_append_text(&self->out, quote);
}

/* Item `index` of a list, which for people is cut short. */
static void append_item(inspection *self, size_t index, size_t count, const char *name)
{
    if (self->is_json || index < NAMES_SHOWN)
        append_name(self, index ? ", " : "", name);
    else if (index == NAMES_SHOWN)
        buffer_printf(&self->out, " and %zu more", count - index);
}

static void append_columns(inspection *self)
{
    const size_t count = ffnn_model_input_width(self->model);
    for (size_t i = 0; i < count && ffnn_model_column_name(self->model, i); i++)
        append_item(self, i, count, ffnn_model_column_name(self->model, i));
}

static void append_categories(inspection *self, size_t column)
{
    const size_t count = ffnn_model_category_count(self->model, column);
    for (size_t i = 0; i < count; i++)
        append_item(self, i, count, ffnn_model_category(self->model, column, i));
}

static void append_threshold(inspection *self, const char *before, double threshold)
{
    char text[DOUBLE_TEXT_SIZE + 1] = "";
    print_double(text, threshold);
    buffer_printf(&self->out, "%s%s", before, isnan(threshold) ? "null" : text);
}

static void append_labels(inspection *self, size_t output)
{
    const size_t count = output_info(self->model, output).label_count;
    for (size_t i = 0; i < count; i++)
        append_item(self, i, count, ffnn_model_label(self->model, output, i));
}

static void append_steps(inspection *self)
{
    const size_t count = ffnn_model_step_count(self->model);
    for (size_t i = 0; i < count; i++)
        append_item(self, i, count, ffnn_model_step_name(self->model, i));
}

static void append_routes(inspection *self, uint32_t routes)
{
    const size_t known = sizeof route_names / sizeof *route_names;
    for (size_t bit = 0, count = 0; bit < known; bit++)
        if (routes >> bit & 1)
            append_item(self, count++, known, route_names[bit]);
}

/* The weights, and what else lies between a layer's x and its z. */
static uint64_t layer_parameters(const ffnn_model *model, const ffnn_layer_info *layer)
{
    uint64_t total = 0;
    for (uint32_t index = layer->z; index > layer->x;) {
        const ffnn_value_info value = value_info(model, index);
        total += value.parameters;
        index = 0;
        for (size_t i = 0; i < value.operand_count; i++) {
            if (is_constant(model, value.operands[i]))
                total += value_info(model, value.operands[i]).parameters;
            else
                index = value.operands[i];
        }
    }
    return total;
}

/* ---- For people ---- */

static void pad_to(buffer *out, size_t line_start, size_t column)
{
    const size_t used = out->length - line_start;
    buffer_printf(out, "%*s", used + 2 < column ? (int)(column - used) : 2, "");
}

/* Its name or, if it has none, its number from 1. */
static const char *column_title(const ffnn_model *model, size_t column, count_text *number)
{
    *number = with_commas(column + 1);
    const char *name = ffnn_model_column_name(model, column);
    return name ? name : number->text;
}

static void describe_kinds(inspection *self)
{
    const ffnn_model *model = self->model;
    const size_t width = ffnn_model_input_width(model);
    size_t integers = 0;
    count_text number;
    for (size_t i = 0; i < width; i++)
        integers += ffnn_model_column_kind(model, i) == FFNN_COLUMN_INTEGER;
    buffer_append_text(&self->out, integers ? "Integer     " : "");
    for (size_t i = 0, shown = 0; i < width; i++)
        if (ffnn_model_column_kind(model, i) == FFNN_COLUMN_INTEGER)
            append_item(self, shown++, integers, column_title(model, i, &number));
    buffer_append_text(&self->out, integers ? "\n" : "");

    for (size_t i = 0, shown = 0; i < width; i++) {
        if (ffnn_model_column_kind(model, i) != FFNN_COLUMN_TEXT)
            continue;
        append_name(self, shown++ ? "            " : "Text        ",
                    column_title(model, i, &number));
        buffer_append_text(&self->out, ": ");
        append_categories(self, i);
        buffer_append_byte(&self->out, '\n');
    }
}

static void describe_ports(inspection *self)
{
    const ffnn_model *model = self->model;
    buffer *out = &self->out;
    for (size_t i = 0; i < ffnn_model_input_count(model); i++) {
        const ffnn_port_info port = input_info(model, i);
        append_name(self, i ? "            " : "Inputs      ", port.name);
        buffer_printf(out, " [rows x %" PRIu32 "]\n", port.width);
    }
    buffer_append_text(out, "Columns     ");
    append_columns(self);
    buffer_append_text(out,
                       ffnn_model_column_name(model, 0) ? "\n" : "unnamed; bound by position\n");
    describe_kinds(self);
    size_t imputed = 0;
    for (size_t i = 0; i < ffnn_model_input_width(model); i++)
        imputed += (size_t)ffnn_model_column_is_imputed(model, i);
    if (imputed)
        buffer_printf(out, "Imputed     %zu of %zu columns\n", imputed,
                      ffnn_model_input_width(model));

    for (size_t i = 0; i < ffnn_model_output_count(model); i++) {
        const ffnn_port_info port = output_info(model, i);
        append_name(self, i ? "            " : "Outputs     ", port.name);
        buffer_printf(out, " [rows x %" PRIu32 "]", port.width);
        if (port.rule)
            buffer_printf(out, ", rule: %s", word_for(rule_words, (int)port.rule));
        if (!isnan(port.threshold))
            append_threshold(self, ", threshold: ", port.threshold);
        if (port.label_count)
            buffer_append_text(out, ", labels: ");
        append_labels(self, i);
        buffer_append_byte(out, '\n');
    }
}

/* A value may be a whole configuration file, so for people it is cut short. */
static void append_shortened(inspection *self, const char *before, const char *text)
{
    buffer_append_text(&self->out, before);
    append_start_of(&self->out, span_of(text), TEXT_BYTES_SHOWN);
}

static void describe_metadata(inspection *self)
{
    const ffnn_model *model = self->model;
    const size_t count = ffnn_model_metadata_count(model);
    if (ffnn_model_version(model))
        buffer_printf(&self->out, "Version     %" PRId64 "\n", ffnn_model_version(model));
    if (*ffnn_model_description(model)) {
        append_shortened(self, "Description ", ffnn_model_description(model));
        buffer_append_byte(&self->out, '\n');
    }
    for (size_t i = 0; i < smaller(count, NAMES_SHOWN); i++) {
        append_shortened(self, i ? "            " : "Metadata    ",
                         ffnn_model_metadata_key(model, i));
        append_shortened(self, ": ", ffnn_model_metadata_value(model, i));
        buffer_append_byte(&self->out, '\n');
    }
    if (count > NAMES_SHOWN)
        buffer_printf(&self->out, "            and %zu more\n", count - NAMES_SHOWN);
}

static void describe(inspection *self)
{
    const ffnn_model *model = self->model;
    buffer *out = &self->out;
    describe_metadata(self);
    describe_ports(self);
    buffer_printf(out, "Parameters  %s\n", with_commas(ffnn_model_parameter_count(model)).text);
    buffer_printf(out, "Memory      %s bytes, and %s for a session on one thread\nSteps       ",
                  with_commas(self->model_bytes).text, with_commas(self->session_bytes).text);
    append_steps(self);
    buffer_printf(out, "\nPrecision   %s\nKernels     %s\n", precision_name(model),
                  ffnn_instruction_set());
    if (ffnn_model_layer_count(model) > 0)
        buffer_append_text(out, "\nLayer  Inputs  Outputs  Parameters  Activation   "
                                "Route: one row  many rows\n");
    for (size_t i = 0; i < ffnn_model_layer_count(model); i++) {
        const ffnn_layer_info layer = layer_info(model, i);
        const size_t start = out->length;
        buffer_printf(out, "%5zu %7" PRIu32 " %8" PRIu32 " %11s  %-11s  ", i + 1, layer.inputs,
                      layer.outputs, with_commas(layer_parameters(model, &layer)).text,
                      layer.activation);
        append_routes(self, self->routes[i].one_row);
        pad_to(out, start, 65);
        append_routes(self, self->routes[i].batch);
        buffer_append_text(out, self->routes[i].batch ? "" : "not needed");
        if (layer.groups > 1)
            buffer_printf(out, "  (%" PRIu32 " groups%s)", layer.groups,
                          layer.groups_differ ? "" : ", all alike");
        buffer_append_text(out, "\n");
    }
    buffer_append_text(out, "\n--select takes z1, a1, z2... (a layer before and after its "
                            "activation), or any\nvalue that --json or --dot names.\n");
}

/* ---- As JSON ---- */

static void open_object(inspection *self, size_t index, const char *key, const char *name)
{
    buffer_printf(&self->out, "%s\n    {\"%s\": ", index ? "," : "", key);
    append_name(self, "", name);
}

static void open_port(inspection *self, size_t index, const ffnn_port_info *port)
{
    open_object(self, index, "name", port->name);
    buffer_printf(&self->out, ", \"offset\": %" PRIu32 ", \"width\": %" PRIu32, port->offset,
                  port->width);
}

static void append_json_ports(inspection *self)
{
    const ffnn_model *model = self->model;
    buffer *out = &self->out;
    buffer_append_text(out, "  \"inputs\": [");
    for (size_t i = 0; i < ffnn_model_input_count(model); i++) {
        const ffnn_port_info port = input_info(model, i);
        open_port(self, i, &port);
        buffer_append_byte(out, '}');
    }
    buffer_append_text(out, "\n  ],\n  \"columns\": [");
    append_columns(self);
    buffer_append_text(out, "],\n  \"column_kinds\": [");
    for (size_t i = 0; i < ffnn_model_input_width(model); i++)
        append_name(self, i ? ", " : "", kind_names[ffnn_model_column_kind(model, i)]);
    buffer_append_text(out, "],\n  \"categories\": [");
    for (size_t i = 0; i < ffnn_model_input_width(model); i++) {
        buffer_append_text(out, i ? ", [" : "[");
        append_categories(self, i);
        buffer_append_byte(out, ']');
    }
    buffer_append_text(out, "],\n  \"imputed_columns\": [");
    for (size_t i = 0, count = 0; i < ffnn_model_input_width(model); i++)
        if (ffnn_model_column_is_imputed(model, i))
            buffer_printf(out, "%s%zu", count++ ? ", " : "", i);
    buffer_append_text(out, "],\n  \"outputs\": [");
    for (size_t i = 0; i < ffnn_model_output_count(model); i++) {
        const ffnn_port_info port = output_info(model, i);
        open_port(self, i, &port);
        append_threshold(self, ", \"threshold\": ", port.threshold);
        buffer_printf(out, ", \"rule\": \"%s\", \"label_type\": \"%s\", \"labels\": [",
                      word_for(rule_words, (int)port.rule),
                      word_for(label_type_words, (int)port.label_type));
        append_labels(self, i);
        buffer_append_text(out, "]}");
    }
    buffer_append_text(out, "\n  ],\n");
}

static void append_json_layers(inspection *self)
{
    buffer *out = &self->out;
    buffer_append_text(out, "  \"layers\": [");
    for (size_t i = 0; i < ffnn_model_layer_count(self->model); i++) {
        const ffnn_layer_info layer = layer_info(self->model, i);
        open_object(self, i, "activation", layer.activation);
        buffer_printf(out,
                      ", \"groups\": %" PRIu32 ", \"inputs\": %" PRIu32 ", \"outputs\": %" PRIu32
                      ", \"parameters\": %" PRIu64 ", \"routes\": {\"one_row\": [",
                      layer.groups, layer.inputs, layer.outputs,
                      layer_parameters(self->model, &layer));
        append_routes(self, self->routes[i].one_row);
        buffer_append_text(out, "], \"many_rows\": [");
        append_routes(self, self->routes[i].batch);
        buffer_append_text(out, "]}}");
    }
    buffer_append_text(out, "\n  ],\n");
}

static void append_json_metadata(inspection *self)
{
    const ffnn_model *model = self->model;
    buffer_printf(&self->out, "  \"version\": %" PRId64, ffnn_model_version(model));
    append_name(self, ",\n  \"description\": ", ffnn_model_description(model));
    buffer_append_text(&self->out, ",\n  \"metadata\": {");
    for (size_t i = 0; i < ffnn_model_metadata_count(model); i++) {
        append_name(self, i ? ", " : "", ffnn_model_metadata_key(model, i));
        append_name(self, ": ", ffnn_model_metadata_value(model, i));
    }
    buffer_append_text(&self->out, "},\n");
}

static void append_json(inspection *self)
{
    const ffnn_model *model = self->model;
    buffer *out = &self->out;
    buffer_printf(out,
                  "{\n  \"input_width\": %zu,\n  \"output_width\": %zu,\n  \"parameters\": %" PRIu64
                  ",\n  \"precision\": \"%s\",\n  \"kernels\": \"%s\",\n",
                  ffnn_model_input_width(model), ffnn_model_output_width(model),
                  ffnn_model_parameter_count(model), precision_name(model), ffnn_instruction_set());
    buffer_printf(out, "  \"model_bytes\": %zu,\n  \"session_bytes\": %zu,\n", self->model_bytes,
                  self->session_bytes);
    append_json_metadata(self);
    append_json_ports(self);
    append_json_layers(self);
    buffer_append_text(out, "  \"steps\": [");
    append_steps(self);
    buffer_append_text(out, "],\n  \"values\": [");
    for (size_t i = 0; i < ffnn_model_value_count(model); i++) {
        const ffnn_value_info value = value_info(model, i);
        open_object(self, i, "name", value.name);
        append_name(self, ", \"operation\": ", value.operation);
        buffer_printf(out, ", \"width\": %" PRIu32 ", \"parameters\": %" PRIu64 ", \"operands\": [",
                      value.width, value.parameters);
        for (size_t k = 0; k < value.operand_count; k++)
            append_name(self, k ? ", " : "", value_info(model, value.operands[k]).name);
        buffer_append_text(out, "]}");
    }
    buffer_append_text(out, "\n  ]\n}\n");
}

status command_inspect(const options *given, const ffnn_model *model)
{
    inspection self = {.model = model, .is_json = given->json};
    const status result = given->dot
                              ? draw_graph(model, &self.out)
                              : try_session(&self, chosen_route(given, FFNN_ROUTE_AUTOMATIC));
    if (!result && given->json)
        append_json(&self);
    else if (!result && !given->dot)
        describe(&self);
    free(self.routes);
    if (!result)
        return print_and_free(&self.out);
    buffer_free(&self.out);
    return result;
}
