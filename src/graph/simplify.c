#include "graph/simplify.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "graph/matching.h"

static ffnn_status copy_graph(const ffnn_graph *source, ffnn_simplified *s)
{
    size_t operand_count = 1;
    for (size_t v = 0; v < source->node_count; v++)
        operand_count += source->nodes[v].operand_count;
    ffnn_graph *graph = &s->graph;
    *graph = *source;
    graph->nodes = calloc(source->node_count + 1, sizeof *graph->nodes);
    graph->outputs = calloc(source->output_count + 1, sizeof *graph->outputs);
    s->operands = calloc(operand_count, sizeof *s->operands);
    s->marks = calloc(source->node_count + 1, sizeof *s->marks);
    s->uses = calloc(source->node_count + 1, sizeof *s->uses);
    if (!graph->nodes || !graph->outputs || !s->operands || !s->marks || !s->uses)
        return ffnn_no_memory("the graph");

    ffnn_value *operands = s->operands;
    for (size_t v = 0; v < source->node_count; v++) {
        ffnn_node *node = &graph->nodes[v];
        *node = source->nodes[v];
        for (size_t i = 0; i < node->operand_count; i++)
            operands[i] = node->operands[i];
        node->operands = operands;
        operands += node->operand_count;
    }
    for (size_t i = 0; i < source->output_count; i++)
        graph->outputs[i] = source->outputs[i];
    return FFNN_OK;
}

static void renew_marks(ffnn_simplified *s)
{
    const ffnn_graph *graph = &s->graph;
    memset(s->uses, 0, graph->node_count * sizeof *s->uses);
    for (const ffnn_port *port = graph->outputs; port < graph->outputs + graph->output_count;
         port++) {
        s->uses[port->value]++;
        if (port->decision != FFNN_NO_VALUE)
            s->uses[port->decision]++;
    }
    for (size_t v = graph->node_count; v-- > 0;) {
        s->marks[v].is_dead = !s->uses[v];
        for (size_t i = 0; s->uses[v] && i < graph->nodes[v].operand_count; i++)
            s->uses[graph->nodes[v].operands[i]]++;
    }
    ffnn_mark_discontinuities(graph, s->marks);
}

/* A cast between float32 and float64 matters only on the way from the input to a discontinuity.
 * Constants keep their identities, so that the copy has the same terms as the source. */
static ffnn_value behind_identity(const ffnn_simplified *s, ffnn_purpose purpose, ffnn_value value)
{
    const ffnn_graph *graph = &s->graph;
    const ffnn_node *node = &graph->nodes[value];
    const ffnn_marks *marks = &s->marks[value];
    const bool passes_through = ffnn_is_unary(node, FFNN_UNARY_IDENTITY) ||
                                (node->op == FFNN_OP_CONCATENATE && node->operand_count == 1) ||
                                (node->op == FFNN_OP_CAST && purpose == FFNN_FOR_RUNNING &&
                                 ffnn_is_real(ffnn_graph_type(graph, node->operands[0])) &&
                                 !ffnn_is_discontinuous(graph, node) &&
                                 (marks->follows_dense || !marks->feeds_discontinuity));
    return passes_through && graph->nodes[node->operands[0]].op != FFNN_OP_CONSTANT
               ? node->operands[0]
               : value;
}

static void skip_identities(ffnn_simplified *s, ffnn_purpose purpose)
{
    ffnn_graph *graph = &s->graph;
    ffnn_value *operand = s->operands;
    for (size_t v = 0; v < graph->node_count; v++)
        for (size_t i = 0; i < graph->nodes[v].operand_count; i++, operand++)
            *operand = behind_identity(s, purpose, *operand);
    for (size_t i = 0; i < graph->output_count; i++)
        graph->outputs[i].value = behind_identity(s, purpose, graph->outputs[i].value);
}

ffnn_status ffnn_simplify(const ffnn_graph *source, ffnn_purpose purpose, ffnn_simplified *result)
{
    FFNN_TRY(copy_graph(source, result));
    renew_marks(result);
    skip_identities(result, purpose);
    renew_marks(result);
    if (purpose == FFNN_FOR_RUNNING && ffnn_fuse_chain_rules(result))
        renew_marks(result);
    ffnn_fuse_patterns(result);
    renew_marks(result);
    return FFNN_OK;
}

void ffnn_simplified_clear(ffnn_simplified *s)
{
    free(s->graph.nodes);
    free(s->graph.outputs);
    free(s->operands);
    free(s->marks);
    free(s->uses);
}
