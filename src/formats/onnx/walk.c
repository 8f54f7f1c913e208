/* Names, and the walk through a graph's nodes. */
#include "formats/onnx/operators.h"

enum { MAX_DEPTH = 24 };

void onnx_enter_scope(onnx_reader *reader, onnx_scope scope)
{
    reader->scope = scope;
    reader->depth++;
}

void onnx_leave_scope(onnx_reader *reader, const onnx_scope *outer)
{
    ffnn_name_map_clear(&reader->scope.slots_by_name);
    reader->scope = *outer;
    reader->depth--;
}

ffnn_status onnx_define(onnx_reader *reader, const char *name, const onnx_tensor *tensor)
{
    ffnn_memory_pool *pool = &reader->context.pool;
    if (ffnn_name_map_get(&reader->scope.slots_by_name, name, NULL))
        return onnx_invalid("two values are named '%s'", name);
    onnx_slot *slots = ffnn_memory_grow(pool, reader->slots, reader->slot_count, sizeof *slots);
    if (!slots)
        return ffnn_memory_failure(pool);
    reader->slots = slots;
    slots[reader->slot_count] = (onnx_slot){name, tensor, 0, reader->depth};
    return ffnn_name_map_put(&reader->scope.slots_by_name, name, reader->slot_count++);
}

static bool is_pending(const onnx_slot *slot)
{
    return slot && slot->tensor && slot->tensor->kind == ONNX_PENDING;
}

/* The innermost value of that name, unless it is yet to be made and an outer one is not. */
const onnx_slot *onnx_find(const onnx_reader *reader, const char *name)
{
    const onnx_slot *found = NULL;
    for (const onnx_scope *scope = &reader->scope; scope; scope = scope->enclosing) {
        size_t index = 0;
        if (!ffnn_name_map_get(&scope->slots_by_name, name, &index))
            continue;
        if (!is_pending(&reader->slots[index]))
            return &reader->slots[index];
        found = found ? found : &reader->slots[index];
    }
    return found;
}

ffnn_status onnx_mark_refused(onnx_reader *reader, onnx_tensor *tensor)
{
    ffnn_memory_pool *pool = &reader->context.pool;
    *tensor = (onnx_tensor){.kind = ONNX_REFUSED,
                            .data = ffnn_memory_print(pool, "%s", ffnn_last_error())};
    return tensor->data ? FFNN_OK : ffnn_memory_failure(pool);
}

ffnn_status onnx_define_initializers(onnx_reader *reader, const pb_graph *graph)
{
    const size_t count = graph->n_initializer + graph->n_sparse_initializer;
    onnx_tensor *tensors = ffnn_memory_zeroed(&reader->context.pool, count, sizeof *tensors);
    if (!tensors)
        return ffnn_memory_failure(&reader->context.pool);
    for (size_t i = 0; i < count; i++) {
        const bool is_sparse = i >= graph->n_initializer;
        const pb_tensor *stored = is_sparse
                                      ? graph->sparse_initializer[i - graph->n_initializer]->values
                                      : graph->initializer[i];
        const char *name = stored ? pb_text(stored->name) : "";
        ffnn_status status = is_sparse || !stored
                                 ? onnx_refuse("sparse initializers are not supported")
                                 : onnx_decode(reader, stored, &tensors[i]);
        if (status != FFNN_OK)
            ffnn_set_error("tensor '%s': %s", name, ffnn_last_error());
        if (status == FFNN_ERR_UNSUPPORTED)
            status = onnx_mark_refused(reader, &tensors[i]);
        FFNN_TRY(status);
        FFNN_TRY(onnx_define(reader, name, &tensors[i]));
    }
    return FFNN_OK;
}

ffnn_status onnx_result(const onnx_reader *reader, const char *name, const onnx_tensor **tensor)
{
    const onnx_slot *slot = onnx_find(reader, name);
    if (!slot || !slot->tensor || slot->tensor->kind == ONNX_PENDING)
        return onnx_invalid("no node makes the output '%s'", name);
    if (slot->tensor->kind == ONNX_REFUSED)
        return onnx_refuse("%s", (const char *)slot->tensor->data);
    *tensor = slot->tensor;
    return FFNN_OK;
}

static void name_node_in_error(const pb_node *node)
{
    const bool is_named = *pb_text(node->name) || !node->n_output;
    ffnn_set_error("node %s'%s' (%s): %s", is_named ? "" : "that makes ",
                   is_named ? pb_text(node->name) : node->output[0], pb_text(node->op_type),
                   ffnn_last_error());
}

/* A node that fails, or has a refused input, may yet work on row numbers or a ragged tensor. Clears
 * *refused if so. */
static ffnn_status lower_or_recover(onnx_call *call, const onnx_tensor **refused)
{
    const ffnn_status status = *refused ? FFNN_OK : onnx_lower_operator(call);
    if (!*refused && (status != FFNN_ERR_UNSUPPORTED || !call->context->fixed_batch))
        return status;
    bool applies = false;
    ffnn_status second = onnx_lower_on_ragged(call, &applies);
    if (!applies)
        second = onnx_lower_on_row_numbers(call, &applies);
    if (!applies && second == FFNN_OK)
        return status;
    *refused = NULL;
    return second == FFNN_ERR_FORMAT ? FFNN_ERR_UNSUPPORTED : second;
}

/* Give such a tensor the reason that stands if another operator reads it: that of its source. */
static ffnn_status explain(onnx_call *call, const onnx_tensor *source, onnx_tensor *tensor)
{
    if (source) {
        tensor->data = source->data;
        return FFNN_OK;
    }
    ffnn_set_error("%s", tensor->ragged ? "the shape of its result depends on the input"
                                        : "its result depends on the row's place in the batch");
    name_node_in_error(call->node);
    tensor->data = ffnn_memory_print(&call->context->pool, "%s", ffnn_last_error());
    return tensor->data ? FFNN_OK : ffnn_memory_failure(&call->context->pool);
}

static ffnn_status lower_node(onnx_call *call)
{
    const pb_node *node = call->node;
    const onnx_tensor *refused = NULL;
    /* A loop over the rows can take inputs that were refused only for lack of the batch size. */
    for (size_t i = 0; i < node->n_input && !refused && !onnx_is_loop(node); i++)
        if (call->in[i] && call->in[i]->kind == ONNX_REFUSED)
            refused = call->in[i];
    const onnx_tensor *source = refused;
    const ffnn_status status = lower_or_recover(call, &refused);
    if (status != FFNN_OK) {
        /* The outermost callers say enough, and more would crowd the reason out of the message. */
        if (call->reader->depth < 2 || !pb_begins(ffnn_last_error(), "node "))
            name_node_in_error(node);
        if (status != FFNN_ERR_UNSUPPORTED && status != FFNN_ERR_ARGUMENT)
            return status;
        FFNN_TRY(onnx_mark_refused(call->reader, call->out));
        refused = call->out;
    }
    call->reader->nodes_lowered += !refused;
    for (size_t i = 0; i < node->n_output; i++) {
        if (refused) {
            call->out[i] = (onnx_tensor){.kind = ONNX_REFUSED, .data = refused->data};
        } else if (call->out[i].kind == ONNX_REFUSED && !call->out[i].data) {
            FFNN_TRY(explain(call, source, &call->out[i]));
        } else if (call->out[i].kind == ONNX_PENDING) {
            ffnn_set_error("its output %zu, '%s', is not supported", i + 1, node->output[i]);
            name_node_in_error(node);
            FFNN_TRY(onnx_mark_refused(call->reader, &call->out[i]));
        }
    }
    return FFNN_OK;
}

typedef struct {
    onnx_call call;
    size_t inputs_found;
    size_t waiter; /* the node that waits for this one */
    bool is_started;
} visit;

static ffnn_status prepare(onnx_reader *reader, const pb_node *node, size_t index, onnx_call *call)
{
    ffnn_memory_pool *pool = &reader->context.pool;
    FFNN_TRY(onnx_bind_attributes(reader, &node));
    *call = (onnx_call){
        .reader = reader,
        .context = &reader->context,
        .node = node,
        .in = ffnn_memory_zeroed(pool, ffnn_max(node->n_input, ONNX_MAX_INPUTS), sizeof(void *)),
        .out = ffnn_memory_zeroed(pool, ffnn_max(node->n_output, 1), sizeof *call->out)};
    if (!call->in || !call->out)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < node->n_output; i++) {
        if (!*node->output[i])
            continue;
        FFNN_TRY(onnx_define(reader, node->output[i], &call->out[i]));
        reader->slots[reader->slot_count - 1].producer = index;
    }
    return FFNN_OK;
}

/* Lower a node, and first any that it needs: some exporters do not sort their nodes. */
static ffnn_status lower_with_inputs(onnx_reader *reader, visit *visits, size_t first,
                                     size_t first_slot)
{
    visits[first].waiter = SIZE_MAX;
    for (size_t index = first; index != SIZE_MAX;) {
        visit *current = &visits[index];
        const pb_node *node = current->call.node;
        current->is_started = true;
        if (current->inputs_found == node->n_input) {
            FFNN_TRY(lower_node(&current->call));
            index = current->waiter;
            continue;
        }
        const char *name = node->input[current->inputs_found];
        const onnx_slot *slot = *name ? onnx_find(reader, name) : NULL;
        const bool must_wait = is_pending(slot);
        if ((*name && !slot) ||
            (must_wait && (slot < reader->slots + first_slot || slot->depth != reader->depth ||
                           visits[slot->producer].is_started))) {
            ffnn_set_error("no earlier node makes its input '%s'", name);
            name_node_in_error(node);
            return FFNN_ERR_FORMAT;
        }
        current->call.in[current->inputs_found++] = slot ? slot->tensor : NULL;
        if (must_wait) {
            visits[slot->producer].waiter = index;
            index = slot->producer;
        }
    }
    return FFNN_OK;
}

ffnn_status onnx_lower_nodes(onnx_reader *reader, pb_node *const *nodes, size_t count)
{
    if (reader->depth > MAX_DEPTH)
        return ffnn_fail(FFNN_ERR_LIMIT, "branches and functions pass the limit of %d levels",
                         MAX_DEPTH);
    reader->nodes_seen += count;
    if (reader->nodes_seen > FFNN_MAX_FILE_NODES)
        return ffnn_fail(FFNN_ERR_LIMIT, "%zu nodes pass the limit of 100,000", reader->nodes_seen);
    reader->scope.nodes = nodes;
    reader->scope.node_count = count;
    const size_t first_slot = reader->slot_count;
    visit *visits = ffnn_memory_zeroed(&reader->context.pool, count, sizeof *visits);
    if (!visits)
        return ffnn_memory_failure(&reader->context.pool);
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(prepare(reader, nodes[i], i, &visits[i].call));
    for (size_t i = 0; i < count; i++)
        if (!visits[i].is_started)
            FFNN_TRY(lower_with_inputs(reader, visits, i, first_slot));
    return FFNN_OK;
}
