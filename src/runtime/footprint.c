/* What a model and a session hold. It visits what their destructors release, and
 * tests/safety/test_footprint.c holds the sums against the allocator's. */
#include "base/array.h"
#include "base/blob.h"
#include "base/error.h"
#include "runtime/model.h"
#include "runtime/session.h"

typedef struct {
    size_t bytes;
    ffnn_address_map seen; /* so that what is shared counts once */
    ffnn_status status;
} tally;

static bool is_first_visit(tally *t, const void *address)
{
    if (!address || t->status != FFNN_OK || ffnn_address_map_get(&t->seen, address, NULL))
        return false;
    t->status = ffnn_address_map_put(&t->seen, address, 0);
    return true;
}

static void add_blob(tally *t, const void *blob)
{
    if (is_first_visit(t, blob))
        t->bytes += ffnn_blob_bytes(blob);
}

/* NOLINTNEXTLINE(misc-no-recursion): a part is never a stack */
static void add_weights(tally *t, const ffnn_weights *weights)
{
    if (!is_first_visit(t, weights))
        return;
    t->bytes += sizeof *weights + weights->part_count * sizeof(ffnn_weights *);
    for (size_t i = 0; i < weights->part_count; i++)
        add_weights(t, weights->parts[i]);
    add_blob(t, weights->floats);
    add_blob(t, weights->wide);
    for (size_t layout = 0; layout < FFNN_COUNT(weights->packings); layout++)
        for (size_t packing = 0; packing < FFNN_PACKING_COUNT; packing++)
            add_blob(t, weights->packings[layout][packing]);
}

static void add_ports(tally *t, const ffnn_port *ports, size_t count)
{
    t->bytes += ffnn_array_bytes(count, sizeof *ports);
    for (size_t i = 0; i < count; i++) {
        add_blob(t, ports[i].name);
        add_blob(t, ports[i].labels.items);
        add_blob(t, ports[i].sources.items);
    }
}

static void add_graph(tally *t, const ffnn_graph *graph)
{
    t->bytes += ffnn_array_bytes(graph->node_count, sizeof *graph->nodes);
    for (size_t i = 0; i < graph->node_count; i++) {
        const ffnn_node *node = &graph->nodes[i];
        add_blob(t, node->operands);
        add_blob(t, node->name);
        add_weights(t, node->weights);
        add_blob(t, node->numbers);
        add_blob(t, node->integers);
        add_blob(t, node->columns);
    }
    t->bytes += ffnn_array_bytes(graph->name_count, sizeof *graph->names) +
                ffnn_name_map_bytes(&graph->values_by_name);
    for (size_t i = 0; i < graph->name_count; i++)
        add_blob(t, graph->names[i].name);
    add_ports(t, graph->inputs, graph->input_count);
    add_ports(t, graph->outputs, graph->output_count);
    add_blob(t, graph->column_names.items);
    add_blob(t, graph->texts.items);
    add_blob(t, graph->properties.items);
    add_blob(t, graph->description);
}

static void add_plan(tally *t, const ffnn_plan *plan)
{
    if (!is_first_visit(t, plan))
        return;
    t->bytes += sizeof *plan + ffnn_array_bytes(plan->step_count, sizeof *plan->steps) +
                ffnn_array_bytes(plan->blob_count, sizeof *plan->blobs);
    for (size_t i = 0; i < plan->blob_count; i++)
        add_blob(t, plan->blobs[i]);
}

static void add_model(tally *t, const ffnn_model *model)
{
    t->bytes += sizeof *model + model->graph.node_count * sizeof *model->generated_names +
                model->graph.output_count * sizeof *model->output_layouts;
    add_graph(t, &model->graph);
    add_plan(t, model->plan);
}

static void add_session(tally *t, const ffnn_session *session)
{
    t->bytes += sizeof *session + session->threads * sizeof *session->scratch +
                session->dispatch_count * sizeof *session->dispatches +
                session->choice_count * sizeof *session->choices;
    add_blob(t, session->pool);
    add_blob(t, session->reason);
    for (size_t i = 0; i < session->threads; i++) {
        add_blob(t, session->scratch[i].origins);
        t->bytes += session->scratch[i].blas.bytes;
    }
}

static ffnn_status finish(tally *t, size_t *bytes)
{
    ffnn_address_map_clear(&t->seen);
    *bytes = t->status == FFNN_OK ? t->bytes : 0;
    return t->status;
}

ffnn_status ffnn_model_bytes(const ffnn_model *model, size_t *bytes)
{
    if (!model || !bytes)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model or bytes is NULL");
    tally t = {0};
    add_model(&t, model);
    return finish(&t, bytes);
}

ffnn_status ffnn_session_bytes(const ffnn_session *session, size_t *bytes)
{
    if (!session || !bytes)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "session or bytes is NULL");
    tally t = {0};
    if (session->probe) {
        /* Of the probe's model, only what it does not share with the session's own counts. */
        add_model(&t, session->model);
        t.bytes = 0;
        add_model(&t, session->probe->model);
        add_session(&t, session->probe);
    }
    add_session(&t, session);
    return finish(&t, bytes);
}
