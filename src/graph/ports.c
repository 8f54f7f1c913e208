/* What a model shows the outside: inputs, outputs, column names and classes. */
#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/text.h"
#include "graph/matching.h"
#include "graph/quantization.h"

/* Makes room for a port and fills it in; the caller counts it once nothing else can fail. */
static ffnn_status reserve_port(ffnn_port **ports, size_t count, const char *name)
{
    if (!ffnn_is_utf8(name))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the name '%s' is not UTF-8", name);
    ffnn_port *grown = ffnn_array_grow(*ports, count, sizeof *grown);
    if (!grown)
        return ffnn_no_memory("an input or output");
    *ports = grown;
    grown[count] =
        (ffnn_port){.name = ffnn_blob_string(name), .threshold = NAN, .decision = FFNN_NO_VALUE};
    return grown[count].name ? FFNN_OK : ffnn_no_memory("a name");
}

ffnn_status ffnn_graph_input(ffnn_graph *graph, const char *name, ffnn_element type, size_t width,
                             ffnn_value *out)
{
    FFNN_TRY(ffnn_check_width(width));
    FFNN_TRY(ffnn_check_width(graph->input_width + width));
    if (graph->column_names.count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "cannot add an input once the columns are named");
    FFNN_TRY(reserve_port(&graph->inputs, graph->input_count, name));
    ffnn_port *port = &graph->inputs[graph->input_count];
    const ffnn_node node = {.op = FFNN_OP_INPUT,
                            .type = type,
                            .width = (uint32_t)width,
                            .start = (uint32_t)graph->input_width};
    const size_t node_count = graph->node_count;
    ffnn_status status = ffnn_graph_append(graph, &node, &port->value);
    if (status == FFNN_OK)
        status = ffnn_graph_name(graph, port->value, name);
    if (status != FFNN_OK) {
        ffnn_graph_truncate(graph, node_count);
        ffnn_blob_release(port->name);
        return status;
    }
    graph->input_count++;
    graph->input_width += width;
    *out = port->value;
    return FFNN_OK;
}

/* What makes a value, behind identities, casts to real types and quantisation. */
static const ffnn_node *closing_node(const ffnn_graph *graph, ffnn_value value)
{
    for (;;) {
        const ffnn_node *node = &graph->nodes[value];
        const bool passes_through = ffnn_is_unary(node, FFNN_UNARY_IDENTITY) ||
                                    (node->op == FFNN_OP_CAST && ffnn_is_real(node->type));
        const ffnn_value earlier =
            passes_through ? node->operands[0] : ffnn_behind_quantization(graph, value);
        if (earlier == value)
            return node;
        value = earlier;
    }
}

static ffnn_rule closing_rule(const ffnn_graph *graph, ffnn_value value)
{
    const ffnn_node *node = closing_node(graph, value);
    if (ffnn_is_any_softmax(node))
        return FFNN_RULE_LARGEST;
    if (ffnn_is_unary(node, FFNN_UNARY_SIGMOID) && node->width == 1)
        return FFNN_RULE_THRESHOLD;
    return FFNN_RULE_NONE;
}

ffnn_status ffnn_graph_output(ffnn_graph *graph, const char *name, ffnn_value value)
{
    const size_t total = graph->output_width + ffnn_graph_width(graph, value);
    FFNN_TRY(ffnn_check_width(total));
    FFNN_TRY(reserve_port(&graph->outputs, graph->output_count, name));
    ffnn_port *port = &graph->outputs[graph->output_count++];
    port->value = value;
    port->rule = closing_rule(graph, value);
    graph->output_width = total;
    return FFNN_OK;
}

static ffnn_status check_output(const ffnn_graph *graph, size_t output)
{
    if (output >= graph->output_count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "there is no output %zu among %zu", output,
                         graph->output_count);
    return FFNN_OK;
}

ffnn_status ffnn_graph_rename_output(ffnn_graph *graph, size_t output, const char *name)
{
    FFNN_TRY(check_output(graph, output));
    const char *copy = ffnn_blob_string(name);
    if (!copy)
        return ffnn_no_memory("a name");
    ffnn_blob_release(graph->outputs[output].name);
    graph->outputs[output].name = copy;
    return FFNN_OK;
}

ffnn_status ffnn_graph_set_threshold(ffnn_graph *graph, size_t output, double threshold)
{
    FFNN_TRY(check_output(graph, output));
    ffnn_port *port = &graph->outputs[output];
    const size_t width = ffnn_graph_width(graph, port->value);
    const ffnn_node *closing = closing_node(graph, port->value);
    const bool is_softmax = closing_rule(graph, port->value) == FFNN_RULE_LARGEST;
    if (!isfinite(threshold))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the threshold must be a finite number");
    if (port->rule == FFNN_RULE_NONE ? width != 1 : port->rule == FFNN_RULE_LARGEST && width != 2)
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "a threshold needs two classes, or the multilabel rule, but '%s' has %zu "
                         "columns%s",
                         port->name, width, port->rule == FFNN_RULE_NONE ? " and no rule" : "");
    if ((is_softmax || ffnn_is_unary(closing, FFNN_UNARY_SIGMOID)) &&
        (threshold < 0 || threshold > 1))
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "'%s' holds probabilities, so its threshold must be from 0 to 1",
                         port->name);
    port->rule = port->rule == FFNN_RULE_NONE ? FFNN_RULE_THRESHOLD : port->rule;
    port->threshold = threshold;
    port->decision = FFNN_NO_VALUE;
    return FFNN_OK;
}

static ffnn_status check_distinct(const char *const *items, size_t count, const char *what)
{
    ffnn_name_map seen = {0};
    ffnn_status status = FFNN_OK;
    for (size_t i = 0; i < count && status == FFNN_OK; i++) {
        if (!items || !items[i])
            status = ffnn_fail(FFNN_ERR_ARGUMENT, "%s %zu is NULL", what, i);
        else if (!ffnn_is_utf8(items[i]))
            status = ffnn_fail(FFNN_ERR_ARGUMENT, "%s '%s' is not UTF-8", what, items[i]);
        else if (ffnn_name_map_get(&seen, items[i], NULL))
            status = ffnn_fail(FFNN_ERR_ARGUMENT, "%s '%s' is given twice", what, items[i]);
        else
            status = ffnn_name_map_put(&seen, items[i], i);
    }
    ffnn_name_map_clear(&seen);
    return status;
}

ffnn_status ffnn_graph_set_columns(ffnn_graph *graph, const char *const *names, size_t count)
{
    if (count != graph->input_width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%zu column names given, but the model takes %zu",
                         count, graph->input_width);
    FFNN_TRY(check_distinct(names, count, "column name"));
    return ffnn_strings_replace(&graph->column_names, names, count);
}

static ffnn_status check_label(const char *label, ffnn_label_type type)
{
    static const char *const kinds[] = {"an integer", "", "a number", "False or True"};
    bool is_valid = true;
    if (type == FFNN_LABELS_INTEGER) {
        const char *digits = label + (*label == '-');
        errno = 0;
        (void)strtoll(label, NULL, 10);
        is_valid = *digits && !digits[strspn(digits, "0123456789")] && errno == 0;
    } else if (type == FFNN_LABELS_REAL) {
        double number = 0;
        const char *end = label;
        FFNN_TRY(ffnn_read_number(label, &number, &end));
        is_valid = end != label && !*end && !label[strspn(label, "0123456789+-.eE")];
    } else if (type == FFNN_LABELS_BOOLEAN) {
        is_valid = strcmp(label, "False") == 0 || strcmp(label, "True") == 0;
    }
    return is_valid ? FFNN_OK
                    : ffnn_fail(FFNN_ERR_ARGUMENT, "label '%s' is not %s", label, kinds[type]);
}

static ffnn_status choose_rule(const ffnn_graph *graph, const ffnn_port *port, ffnn_rule *rule)
{
    if (port->rule == FFNN_RULE_NONE && ffnn_graph_width(graph, port->value) == 1)
        return ffnn_fail(FFNN_ERR_ARGUMENT,
                         "'%s' is one column made by '%s', not a sigmoid. Close the model with one "
                         "or, to cut at 0.5, give the rule 'threshold'",
                         port->name, ffnn_node_operation(&graph->nodes[port->value]));
    *rule = port->rule == FFNN_RULE_NONE ? FFNN_RULE_LARGEST : port->rule;
    return FFNN_OK;
}

ffnn_status ffnn_graph_set_classes(ffnn_graph *graph, size_t output, ffnn_rule rule,
                                   const char *const *labels, size_t count, ffnn_label_type type)
{
    FFNN_TRY(check_output(graph, output));
    ffnn_port *port = &graph->outputs[output];
    if (rule == FFNN_RULE_AUTOMATIC)
        FFNN_TRY(choose_rule(graph, port, &rule));
    if ((unsigned)rule > FFNN_RULE_MULTILABEL || (unsigned)type > FFNN_LABELS_BOOLEAN)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "unknown rule %d or label type %d", (int)rule,
                         (int)type);
    const size_t width = ffnn_graph_width(graph, port->value);
    if (rule == FFNN_RULE_THRESHOLD && width != 1)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the threshold rule needs one column, but '%s' has %zu",
                         port->name, width);
    if (rule == FFNN_RULE_NONE && count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "labels for '%s' need a decision rule", port->name);
    const size_t classes = rule == FFNN_RULE_THRESHOLD ? 2 : width;
    if (count && count != classes)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%zu labels given, but '%s' has %zu classes", count,
                         port->name, classes);
    FFNN_TRY(check_distinct(labels, count, "label"));
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(check_label(labels[i], type));
    FFNN_TRY(ffnn_strings_replace(&port->labels, labels, count));
    if (rule != port->rule) {
        port->threshold = NAN;
        port->decision = FFNN_NO_VALUE;
    }
    port->rule = rule;
    port->label_type = count ? type : FFNN_LABELS_INTEGER;
    return FFNN_OK;
}

ffnn_status ffnn_graph_copy_classes(ffnn_graph *graph, size_t output, const ffnn_port *from)
{
    FFNN_TRY(ffnn_graph_set_classes(graph, output, from->rule, from->labels.items,
                                    from->labels.count, from->label_type));
    graph->outputs[output].threshold = from->threshold;
    graph->outputs[output].decision = from->decision;
    return from->sources.count ? ffnn_graph_set_sources(graph, output, from->sources.items,
                                                        from->sources.count, from->is_derivative)
                               : FFNN_OK;
}

ffnn_status ffnn_graph_set_decision(ffnn_graph *graph, size_t output, ffnn_value decision)
{
    ffnn_port *port = &graph->outputs[output];
    const size_t width = ffnn_graph_width(graph, port->value);
    if (decision == FFNN_NO_VALUE)
        return FFNN_OK;
    /* The kernel indexes a row of scores with it. */
    const ffnn_node *node = &graph->nodes[decision];
    const bool is_position = node->op == FFNN_OP_REDUCE && node->function == FFNN_REDUCE_ARG_MAX &&
                             node->width == 1 &&
                             ffnn_graph_width(graph, node->operands[0]) == width;
    if (port->rule == FFNN_RULE_LARGEST ? !is_position
                                        : !ffnn_is_integer(node->type) || node->width != width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the decision of '%s' does not fit its scores",
                         port->name);
    port->decision = decision;
    return FFNN_OK;
}

float ffnn_port_cutoff(const ffnn_graph *graph, const ffnn_port *port)
{
    const ffnn_node *closing = closing_node(graph, port->value);
    if (isnan(port->threshold))
        return 0x1.000002p-1f; /* above a half */
    const bool is_logarithm =
        closing->op == FFNN_OP_NORMALIZE && closing->function == FFNN_LOG_SOFTMAX;
    return (float)(is_logarithm ? log(port->threshold) : port->threshold);
}

/* ---- The names of columns ---- */

ffnn_status ffnn_graph_set_sources(ffnn_graph *graph, size_t output, const char *const *names,
                                   size_t count, bool is_derivative)
{
    ffnn_port *port = &graph->outputs[output];
    const size_t width = ffnn_graph_width(graph, port->value);
    if ((uint64_t)count * (is_derivative ? graph->input_width : 1) != width)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "%zu names do not fit the %zu columns of '%s'", count,
                         width, port->name);
    for (size_t i = 0; i < count; i++)
        if (!names[i])
            return ffnn_fail(FFNN_ERR_ARGUMENT, "name %zu of '%s' is NULL", i, port->name);
    port->is_derivative = is_derivative;
    return ffnn_strings_replace(&port->sources, names, count);
}

const char *ffnn_graph_column_name(const ffnn_graph *graph, size_t column)
{
    if (graph->column_names.count)
        return graph->column_names.items[column];
    const bool one_input_each = graph->input_count > 1 && graph->input_count == graph->input_width;
    return one_input_each ? graph->inputs[column].name : NULL;
}

static char *numbered_name(const ffnn_graph *graph, const ffnn_port *port, size_t column)
{
    return ffnn_graph_width(graph, port->value) == 1 ? strdup(port->name)
                                                     : ffnn_new_text("%s_%zu", port->name, column);
}

static char *input_name(const ffnn_graph *graph, size_t column)
{
    if (ffnn_graph_column_name(graph, column))
        return strdup(ffnn_graph_column_name(graph, column));
    const ffnn_port *port = graph->inputs;
    for (; column >= ffnn_graph_width(graph, port->value); port++)
        column -= ffnn_graph_width(graph, port->value);
    return numbered_name(graph, port, column);
}

char *ffnn_graph_score_name(const ffnn_graph *graph, const ffnn_port *port, size_t column)
{
    const size_t width = ffnn_graph_width(graph, port->value), inputs = graph->input_width;
    if (port->is_derivative) {
        char *by = input_name(graph, column % inputs);
        char *name =
            by ? ffnn_new_text("d_%s/d_%s", port->sources.items[column / inputs], by) : NULL;
        free(by);
        return name;
    }
    if (width > 1 && port->labels.count == width)
        return ffnn_new_text("%s_%s", port->name, port->labels.items[column]);
    return port->sources.count ? strdup(port->sources.items[column])
                               : numbered_name(graph, port, column);
}
