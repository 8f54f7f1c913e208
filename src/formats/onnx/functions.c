/* Functions that a file defines, as PyTorch's exporters write them, and the bodies of its branches
 * and loops. Each is lowered in place, so the limits on nodes and depth bound what it expands to.
 */
#include "formats/onnx/operators.h"

ffnn_status onnx_import_opset(onnx_reader *reader, pb_opset *const *imports, size_t count)
{
    FFNN_TRY(ffnn_memory_charge(&reader->context.pool, count, 1));
    for (size_t i = 0; i < count; i++)
        if (pb_is_standard_domain(imports[i]->domain))
            reader->scope.opset = imports[i]->version;
    if (reader->scope.opset > ONNX_NEWEST_OPSET)
        return onnx_refuse("opset %lld is newer than this ffnn; export with opset %d or earlier",
                           (long long)reader->scope.opset, ONNX_NEWEST_OPSET);
    return FFNN_OK;
}

static const char *key_of(onnx_reader *reader, const char *domain, const char *name,
                          const char *overload)
{
    return ffnn_memory_print(&reader->context.pool, "%s\n%s\n%s", pb_text(domain), pb_text(name),
                             pb_text(overload));
}

ffnn_status onnx_index_functions(onnx_reader *reader)
{
    for (size_t i = 0; i < reader->model->n_functions; i++) {
        const pb_function *function = reader->model->functions[i];
        const char *key = key_of(reader, function->domain, function->name, function->overload);
        if (!key)
            return ffnn_memory_failure(&reader->context.pool);
        if (ffnn_name_map_get(&reader->functions_by_key, key, NULL))
            return onnx_invalid("two functions are named '%s'", pb_text(function->name));
        FFNN_TRY(ffnn_name_map_put(&reader->functions_by_key, key, i));
    }
    return FFNN_OK;
}

ffnn_status onnx_find_function(const onnx_call *call, const pb_function **function)
{
    onnx_reader *reader = call->reader;
    *function = NULL;
    if (!reader->model->n_functions)
        return FFNN_OK;
    const char *key = key_of(reader, call->node->domain, call->node->op_type, call->node->overload);
    size_t index = 0;
    if (!key)
        return ffnn_memory_failure(&reader->context.pool);
    if (ffnn_name_map_get(&reader->functions_by_key, key, &index))
        *function = reader->model->functions[index];
    return FFNN_OK;
}

/* The caller's attribute, or else the function's default, or else NULL. */
static const pb_attribute *argument(const onnx_scope *scope, const char *name)
{
    const pb_attribute *given =
        pb_find_attribute(scope->caller->attribute, scope->caller->n_attribute, name);
    return given ? given
                 : pb_find_attribute(scope->function->attribute_proto,
                                     scope->function->n_attribute_proto, name);
}

ffnn_status onnx_bind_attributes(onnx_reader *reader, const pb_node **node)
{
    const onnx_scope *scope = &reader->scope;
    ffnn_memory_pool *pool = &reader->context.pool;
    const size_t count = (*node)->n_attribute;
    if (!scope->function || !count)
        return FFNN_OK;
    FFNN_TRY(ffnn_memory_charge(
        pool, count, scope->caller->n_attribute + scope->function->n_attribute_proto + 1));
    pb_node *copy = ffnn_memory_new(pool, 1, sizeof *copy);
    pb_attribute *bound = ffnn_memory_new(pool, count, sizeof *bound);
    pb_attribute **list = ffnn_memory_new(pool, count, sizeof(void *));
    if (!copy || !bound || !list)
        return ffnn_memory_failure(pool);
    *copy = **node;
    copy->attribute = list;
    copy->n_attribute = 0;
    for (size_t i = 0; i < count; i++) {
        const pb_attribute *own = (*node)->attribute[i];
        const pb_attribute *source =
            *pb_text(own->ref_attr_name) ? argument(scope, own->ref_attr_name) : own;
        if (!source)
            continue;
        /* Its names would belong to the caller's scope. */
        if (source != own && source->type == PB_GRAPH)
            return onnx_refuse("its attribute '%s' is a graph", own->ref_attr_name);
        bound[i] = *source;
        bound[i].name = own->name;
        list[copy->n_attribute++] = &bound[i];
    }
    *node = copy;
    return FFNN_OK;
}

static ffnn_status lower_call(onnx_call *call, const pb_function *function)
{
    onnx_reader *reader = call->reader;
    const pb_node *node = call->node;
    FFNN_TRY(onnx_import_opset(reader, function->opset_import, function->n_opset_import));
    for (size_t i = 0; i < function->n_input; i++)
        FFNN_TRY(onnx_define(reader, function->input[i], i < node->n_input ? call->in[i] : NULL));
    FFNN_TRY(onnx_lower_nodes(reader, function->node, function->n_node));
    for (size_t i = 0; i < node->n_output; i++) {
        const onnx_tensor *result = NULL;
        if (!*node->output[i])
            continue;
        FFNN_TRY(onnx_result(reader, function->output[i], &result));
        call->out[i] = *result;
    }
    return FFNN_OK;
}

ffnn_status onnx_lower_function(onnx_call *call, const pb_function *function)
{
    onnx_reader *reader = call->reader;
    if (call->node->n_input > function->n_input || call->node->n_output > function->n_output)
        return onnx_invalid("it has more inputs or outputs than the function that it calls");
    const onnx_scope outer = reader->scope;
    onnx_enter_scope(
        reader, (onnx_scope){.opset = outer.opset, .function = function, .caller = call->node});
    const ffnn_status status = lower_call(call, function);
    onnx_leave_scope(reader, &outer);
    return status;
}

ffnn_status onnx_parse_body(onnx_call *call, const char *name, size_t inputs, size_t outputs,
                            const pb_graph **body)
{
    const pb_attribute *bytes = onnx_attribute(call, name);
    if (!bytes)
        return onnx_invalid("its %s is missing", name);
    ProtobufCMessage *message = NULL;
    FFNN_TRY(onnx_parse(call->reader, &ffnn_pb__graph__descriptor, bytes->g.data, bytes->g.len,
                        &message));
    *body = (const pb_graph *)message;
    if ((*body)->n_input != inputs || (*body)->n_output != outputs)
        return onnx_invalid("its %s has %zu inputs and %zu outputs, not %zu and %zu", name,
                            (*body)->n_input, (*body)->n_output, inputs, outputs);
    return FFNN_OK;
}

static ffnn_status lower_graph(onnx_reader *reader, const pb_graph *body, const onnx_tensor *inputs,
                               onnx_tensor *outputs)
{
    /* A name's tensor must last as long as the reader. */
    onnx_tensor *copies = ffnn_memory_new(&reader->context.pool, body->n_input, sizeof *copies);
    if (!copies)
        return ffnn_memory_failure(&reader->context.pool);
    for (size_t i = 0; inputs && i < body->n_input; i++) {
        copies[i] = inputs[i];
        FFNN_TRY(onnx_define(reader, pb_text(body->input[i]->name), &copies[i]));
    }
    FFNN_TRY(onnx_define_initializers(reader, body));
    FFNN_TRY(onnx_lower_nodes(reader, body->node, body->n_node));
    for (size_t i = 0; i < body->n_output; i++) {
        const char *name = pb_text(body->output[i]->name);
        const onnx_slot *slot = onnx_find(reader, name);
        const onnx_tensor *result = slot ? slot->tensor : NULL;
        if (!result || !result->ragged)
            FFNN_TRY(onnx_result(reader, name, &result));
        outputs[i] = *result;
    }
    return FFNN_OK;
}

ffnn_status onnx_lower_body(onnx_reader *reader, const pb_graph *body, const onnx_tensor *inputs,
                            onnx_tensor *outputs)
{
    const onnx_scope outer = reader->scope;
    onnx_enter_scope(reader, onnx_inner_scope(&outer));
    const ffnn_status status = lower_graph(reader, body, inputs, outputs);
    onnx_leave_scope(reader, &outer);
    return status;
}
