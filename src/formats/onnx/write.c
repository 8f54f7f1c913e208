/* A graph as a standard ONNX model: its ports, names and opsets. write_nodes.c writes the nodes. */
#include <string.h>

#include "base/sizes.h"
#include "base/version.h"
#include "formats/onnx/metadata.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/writer.h"

static pb_value *port_for(onnx_writer *w, const char *name, ffnn_value value)
{
    const ffnn_node *node = &w->graph->nodes[value];
    return emit_port(&w->emitter, name, node->type, node->width);
}

static void write_decision(onnx_writer *w, size_t output)
{
    const ffnn_value decision = w->graph->outputs[output].decision;
    if (decision == FFNN_NO_VALUE)
        return;
    const char *name = ffnn_memory_print(w->emitter.pool, ONNX_DECISION_PREFIX "%zu", output);
    w->emitter.has_failed |= !name;
    (void)EMIT(&w->emitter, "Identity", name, onnx_written_rows(w, decision));
}

/* An output takes its port's name unless another value or output has it; the metadata keeps it. */
static ffnn_status write_outputs(onnx_writer *w)
{
    onnx_emitter *e = &w->emitter;
    ffnn_name_map taken = {0};
    ffnn_status status = FFNN_OK;
    for (size_t i = 0; i < w->graph->output_count && status == FFNN_OK; i++) {
        const ffnn_port *port = &w->graph->outputs[i];
        ffnn_value owner = port->value;
        const bool is_defined = ffnn_graph_find(w->graph, port->name, &owner);
        const bool is_free = onnx_is_usable_name(port->name) && owner == port->value &&
                             !ffnn_name_map_get(&taken, port->name, NULL);
        const char *name = port->name;
        if (!is_free || !is_defined)
            name = EMIT(e, "Identity", is_free ? name : NULL, onnx_written_rows(w, port->value));
        EMIT_APPEND(e, e->graph, output, port_for(w, name, port->value));
        write_decision(w, i);
        status = ffnn_graph_type(w->graph, port->value) == FFNN_STRING
                     ? ffnn_fail(FFNN_ERR_UNSUPPORTED,
                                 "output '%s' holds the codes of text, which a file cannot keep",
                                 port->name)
                     : ffnn_name_map_put(&taken, port->name, i);
    }
    ffnn_name_map_clear(&taken);
    return status;
}

static ffnn_status write_graph(onnx_writer *w)
{
    onnx_emitter *e = &w->emitter;
    const ffnn_graph *graph = w->graph;
    for (size_t i = 0; i < graph->input_count; i++) {
        const ffnn_port *port = &graph->inputs[i];
        const char *name =
            onnx_is_usable_name(port->name) ? port->name : emit_name(e, ONNX_MADE_UP_PREFIX);
        w->values[port->value].rows = name;
        EMIT_APPEND(e, e->graph, input, port_for(w, name, port->value));
    }
    for (ffnn_value v = 0; v < graph->node_count; v++)
        onnx_write_node(w, v);
    ffnn_address_map_clear(&w->initializers_by_weights);
    for (size_t i = 0; i < graph->name_count; i++) {
        const ffnn_value_name *alias = &graph->names[i];
        const char *rows = onnx_written_rows(w, alias->value);
        if (onnx_is_usable_name(alias->name) && strcmp(alias->name, rows) != 0)
            (void)EMIT(e, "Identity", alias->name, rows);
    }
    return write_outputs(w);
}

static void import_opset(onnx_emitter *emitter, pb_model *model, const char *domain, int version)
{
    pb_opset *opset = emit_message(emitter, &ffnn_pb__opset__descriptor);
    if (!opset)
        return;
    opset->domain = (char *)domain;
    opset->has_version = true;
    opset->version = version;
    EMIT_APPEND(emitter, model, opset_import, opset);
}

ffnn_status ffnn_onnx_message(const ffnn_graph *graph, ffnn_memory_pool *pool,
                              const ProtobufCMessage **message)
{
    onnx_writer w = {.emitter = {.pool = pool}, .graph = graph, .opset = BASE_OPSET};
    onnx_emitter *e = &w.emitter;
    pb_model *model = emit_message(e, &ffnn_pb__model__descriptor);
    e->graph = emit_message(e, &ffnn_pb__graph__descriptor);
    w.values = emit_array(e, graph->node_count, sizeof *w.values);
    if (!model || !e->graph || !w.values)
        return FFNN_ERR_MEMORY;
    FFNN_TRY(write_graph(&w));
    import_opset(e, model, "", w.opset);
    if (w.ml_opset)
        import_opset(e, model, ONNX_ML_DOMAIN, w.ml_opset);
    if (e->has_failed)
        return FFNN_ERR_MEMORY;
    FFNN_TRY(onnx_write_metadata(pool, graph, model));
    model->graph = e->graph;
    model->graph->name = model->producer_name = "ffnn";
    model->producer_version = FFNN_VERSION_TEXT;
    model->has_ir_version = true;
    model->ir_version = w.opset >= RMS_NORM_OPSET                              ? 11
                        : w.opset >= GELU_OPSET || w.ml_opset >= FIND_ML_OPSET ? 9
                                                                               : 8;

    if (e->graph->n_node > FFNN_MAX_FILE_NODES)
        return ffnn_fail(FFNN_ERR_LIMIT, "%zu nodes pass the limit of 100,000 in a file",
                         e->graph->n_node);
    if (protobuf_c_message_get_packed_size(&model->base) > ONNX_MAX_FILE_BYTES)
        return ffnn_fail(FFNN_ERR_LIMIT, "the model passes the limit of 2 GiB in a protobuf file");
    *message = &model->base;
    return FFNN_OK;
}
