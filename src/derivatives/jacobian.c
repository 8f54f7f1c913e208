/* The forward pass, the outputs, and the choice of forward or reverse mode. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "derivatives/deriver.h"
#include "graph/matching.h"
#include "graph/simplify.h"

/* So that a small request cannot ask for much memory. */
#define MOST_ENTRIES ((size_t)1 << 26)

/* An exporter's chain is derived as the function that it spells. Simplifying may change what a
 * named value means, so the names go. */
static ffnn_status copy_simplified(const ffnn_graph *source, ffnn_graph *result)
{
    ffnn_simplified s;
    ffnn_status status = ffnn_simplify(source, FFNN_FOR_DERIVING, &s);
    s.graph.name_count = 0;
    for (size_t v = 0; status == FFNN_OK && v < source->node_count; v++) {
        const ffnn_node *node = &source->nodes[v];
        /* At 0, max(x, 0) has a slope of a half and ReLU has none. */
        if (ffnn_is_binary(node, FFNN_BINARY_MAX) && s.graph.nodes[v].op == FFNN_OP_UNARY)
            s.graph.nodes[v] = *node;
        s.graph.nodes[v].name = NULL;
    }
    if (status == FFNN_OK)
        status = ffnn_graph_copy(&s.graph, result);
    ffnn_simplified_clear(&s);
    return status;
}

static void renumber(ffnn_port *ports, size_t count, const ffnn_value *places)
{
    for (ffnn_port *port = ports; port < ports + count; port++) {
        port->value = places[port->value];
        port->decision = port->decision == FFNN_NO_VALUE ? FFNN_NO_VALUE : places[port->decision];
    }
}

/* Folding and simplifying leave nodes behind, which a saved file should not carry. No value has a
 * name yet, and no node's operands are shared. */
static ffnn_status drop_unused(ffnn_graph *graph)
{
    ffnn_value *places = calloc(graph->node_count, sizeof *places);
    bool *is_used = calloc(graph->node_count, sizeof *is_used);
    if (!places || !is_used) {
        free(places);
        free(is_used);
        return ffnn_no_memory("the derivatives");
    }
    for (const ffnn_port *p = graph->outputs; p < graph->outputs + graph->output_count; p++)
        is_used[p->value] = is_used[p->decision == FFNN_NO_VALUE ? p->value : p->decision] = true;
    ffnn_graph_mark_needed(graph, is_used);

    ffnn_value kept = 0;
    for (size_t v = 0; v < graph->node_count; v++) {
        const ffnn_node node = graph->nodes[v];
        if (!is_used[v] && node.op != FFNN_OP_INPUT)
            continue;
        for (size_t i = 0; i < node.operand_count; i++)
            ((ffnn_value *)node.operands)[i] = places[node.operands[i]];
        graph->nodes[v] = graph->nodes[kept];
        graph->nodes[kept] = node;
        places[v] = kept++;
    }
    ffnn_graph_truncate(graph, kept);
    renumber(graph->inputs, graph->input_count, places);
    renumber(graph->outputs, graph->output_count, places);
    free(places);
    free(is_used);
    return FFNN_OK;
}

/* ---- The chosen outputs ---- */

/* The chosen outputs, and for each of them its port and its name in a table. */
typedef struct {
    const ffnn_graph *source;
    const ffnn_jacobian_request *request;
    uint32_t *ports;
    char **names;
} choice;

static size_t chosen_column(const ffnn_jacobian_request *request, size_t index)
{
    return request->outputs ? request->outputs[index] : index;
}

static ffnn_status check_request(const ffnn_graph *source, const ffnn_jacobian_request *request)
{
    if (!request->count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "no outputs to derive");
    if (request->count > FFNN_MAX_WIDTH / (source->input_width + 1))
        return ffnn_fail(FFNN_ERR_LIMIT, "they pass the limit of 2^24 columns");
    for (size_t i = 0; i < request->count; i++)
        if (chosen_column(request, i) >= source->output_width)
            return ffnn_fail(FFNN_ERR_ARGUMENT, "there is no output column %zu among %zu",
                             chosen_column(request, i), source->output_width);
    return FFNN_OK;
}

static void find_runs(ffnn_deriver *d, const choice *c)
{
    const ffnn_graph *graph = d->graph;
    size_t port = 0, start = 0;
    for (size_t i = 0; i < d->chosen_count; i++) {
        const size_t column = chosen_column(c->request, i);
        while (column < start)
            start -= ffnn_graph_width(graph, graph->outputs[--port].value);
        while (column >= start + ffnn_graph_width(graph, graph->outputs[port].value))
            start += ffnn_graph_width(graph, graph->outputs[port++].value);
        c->ports[i] = (uint32_t)port;
        d->chosen[i] = (uint32_t)(column - start);
        if (i == 0 || c->ports[i - 1] != port)
            d->runs[d->run_count++] = (ffnn_chosen_run){graph->outputs[port].value, i, 0};
        d->runs[d->run_count - 1].count++;
    }
}

/* A whole output stays as it is, classes and all. */
static ffnn_status output_values(ffnn_deriver *d, const choice *c, const ffnn_chosen_run *run)
{
    const ffnn_port *port = &c->source->outputs[c->ports[run->first]];
    const size_t output = d->graph->output_count;
    ffnn_value value = 0;
    FFNN_TRY(ffnn_graph_pick(d->graph, run->value, d->chosen + run->first, run->count, &value));
    FFNN_TRY(ffnn_graph_output(d->graph, port->name, value));
    if (value == run->value)
        return ffnn_graph_copy_classes(d->graph, output, port);
    return ffnn_graph_set_sources(d->graph, output, (const char *const *)c->names + run->first,
                                  run->count, false);
}

static ffnn_status set_outputs(ffnn_deriver *d, const choice *c, ffnn_value jacobian)
{
    for (size_t i = 0; i < d->chosen_count; i++) {
        c->names[i] =
            ffnn_graph_score_name(c->source, &c->source->outputs[c->ports[i]], d->chosen[i]);
        if (!c->names[i])
            return ffnn_no_memory("the derivatives");
    }
    ffnn_graph_clear_outputs(d->graph);
    for (size_t i = 0; i < d->run_count; i++)
        FFNN_TRY(output_values(d, c, &d->runs[i]));
    FFNN_TRY(ffnn_graph_output(d->graph, "jacobian", jacobian));
    return ffnn_graph_set_sources(d->graph, d->run_count, (const char *const *)c->names,
                                  d->chosen_count, true);
}

/* ---- Which values change ---- */

static size_t count_varying(const ffnn_deriver *d, const ffnn_node *input)
{
    size_t count = 0;
    for (size_t j = 0; j < input->width; j++)
        count += d->varies[input->start + j];
    return count;
}

static void find_active(ffnn_deriver *d, bool *follows_input)
{
    const ffnn_graph *graph = d->graph;
    for (size_t v = 0; v < d->value_count; v++) {
        const ffnn_node *node = &graph->nodes[v];
        follows_input[v] = node->op == FFNN_OP_INPUT && count_varying(d, node);
        for (size_t i = 0; i < node->operand_count; i++)
            follows_input[v] |= follows_input[node->operands[i]] && ffnn_passes_change(node, i);
    }
    for (size_t i = 0; i < d->run_count; i++)
        d->is_active[d->runs[i].value] = follows_input[d->runs[i].value];
    for (size_t v = d->value_count; v-- > 0;) {
        const ffnn_node *node = &graph->nodes[v];
        for (size_t i = 0; d->is_active[v] && i < node->operand_count; i++)
            d->is_active[node->operands[i]] |=
                follows_input[node->operands[i]] && ffnn_passes_change(node, i);
    }
}

/* A direction costs about one forward pass either way. */
static ffnn_status choose_mode(ffnn_deriver *d)
{
    size_t varying = 0, widest = 0;
    for (ffnn_value v = 0; v < d->value_count; v++) {
        const ffnn_node *node = &d->graph->nodes[v];
        varying += d->is_active[v] && node->op == FFNN_OP_INPUT ? count_varying(d, node) : 0;
        widest = ffnn_max(widest, d->is_active[v] ? node->width : 0);
    }
    d->is_backwards = d->chosen_count <= varying;
    d->directions = ffnn_min(d->chosen_count, varying);
    if ((uint64_t)d->directions * widest > FFNN_MAX_WIDTH)
        return ffnn_fail(FFNN_ERR_LIMIT,
                         "%zu of them for each of a value's %zu columns pass the limit of 2^24",
                         d->directions, widest);
    return FFNN_OK;
}

static ffnn_status derive(ffnn_deriver *d, const choice *c)
{
    find_runs(d, c);
    find_active(d, d->is_active + d->value_count);
    FFNN_TRY(choose_mode(d));
    const ffnn_value jacobian =
        d->is_backwards ? ffnn_derive_backwards(d) : ffnn_derive_forwards(d);
    FFNN_TRY(d->status);
    FFNN_TRY(set_outputs(d, c, jacobian));
    FFNN_TRY(drop_unused(d->graph));
    for (size_t i = 0; i < d->graph->input_count; i++)
        FFNN_TRY(ffnn_graph_name(d->graph, d->graph->inputs[i].value, d->graph->inputs[i].name));
    return FFNN_OK;
}

ffnn_status ffnn_graph_jacobian(const ffnn_graph *source, const ffnn_jacobian_request *request,
                                ffnn_graph *result)
{
    FFNN_TRY(check_request(source, request));
    FFNN_TRY(copy_simplified(source, result));
    const size_t count = request->count;
    ffnn_deriver d = {.graph = result,
                      .value_count = result->node_count,
                      .is_active = calloc(result->node_count, 2 * sizeof *d.is_active),
                      .varies = request->varies,
                      .chosen = calloc(count, sizeof *d.chosen),
                      .runs = calloc(count, sizeof *d.runs),
                      .chosen_count = count,
                      .entries_left = MOST_ENTRIES,
                      .first_shared = SIZE_MAX};
    const choice c = {source, request, calloc(count, sizeof *c.ports),
                      calloc(count, sizeof *c.names)};
    const ffnn_status status = d.is_active && d.chosen && d.runs && c.ports && c.names
                                   ? derive(&d, &c)
                                   : ffnn_no_memory("the derivatives");
    for (size_t i = 0; c.names && i < count; i++)
        free(c.names[i]);
    free(c.names);
    free(c.ports);
    free(d.runs);
    free(d.chosen);
    free(d.is_active);
    return status;
}
