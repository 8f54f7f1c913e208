/* From lowered tensors to the finished graph: its outputs, their classes, and its names. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/reader.h"
#include "formats/onnx/tails.h"

typedef struct {
    const char *name;
    ffnn_value value;
    ffnn_rule rule; /* if none, the graph's closing operation decides */
    const onnx_tensor *labels;
    bool is_decided;
    ffnn_value decision; /* see ffnn_port; 0, which is an input, stands for none */
    size_t position;     /* among the file's outputs */
} output;

typedef struct {
    onnx_context *context;
    output *items;
    size_t count;
    size_t position; /* of the file's output that is being added */
    onnx_sign *signs;
    ffnn_marks *marks;
} output_list;

static bool is_label(const ffnn_graph *graph, const onnx_tensor *tensor)
{
    ffnn_value scores = 0, decision = 0;
    return tensor->kind == ONNX_ROWS && !ffnn_is_real(tensor->type) &&
           (tensor->is_decision || tensor->decision_count ||
            onnx_is_threshold(graph, tensor->value, &scores, &decision));
}

static ffnn_status add_output(output_list *list, output item)
{
    output *items = ffnn_memory_grow(&list->context->pool, list->items, list->count, sizeof item);
    if (!items)
        return ffnn_memory_failure(&list->context->pool);
    list->items = items;
    size_t place = list->count++;
    for (; place > 0 && items[place - 1].position > item.position; place--)
        items[place] = items[place - 1];
    items[place] = item;
    return FFNN_OK;
}

static ffnn_status add_columns(output_list *list, const char *name, onnx_tensor tensor)
{
    onnx_context *context = list->context;
    const onnx_shape *shape = &tensor.shape;
    if (onnx_has_batch(shape) && onnx_span(shape, 0, onnx_batch_axis(shape)) != 1)
        return onnx_refuse("its shape %s does not begin with the batch", onnx_describe(shape).text);
    if (!onnx_has_batch(shape) && shape->rank > 1 && context->fixed_batch &&
        shape->dims[0] == context->fixed_batch)
        FFNN_TRY(onnx_one_row(context, &tensor, 0, 1));
    if (tensor.type == FFNN_STRING)
        return onnx_refuse("it is text, and is not the label of a class");
    output item = {.name = name, .position = list->position};
    if (tensor.labels && !tensor.is_decision) {
        item.labels = tensor.labels;
        item.rule = FFNN_RULE_LARGEST;
    }
    FFNN_TRY(onnx_value(context, &tensor, &item.value));
    return add_output(list, item);
}

/* Each tensor of a sequence is an output of its own. */
static ffnn_status add_scores(output_list *list, const char *name, const onnx_tensor *tensor)
{
    if (tensor->kind != ONNX_SEQUENCE)
        return add_columns(list, name, *tensor);
    for (size_t i = 0; i < onnx_count(tensor); i++) {
        const char *numbered = ffnn_memory_print(&list->context->pool, "%s_%zu", name, i);
        if (!numbered)
            return ffnn_memory_failure(&list->context->pool);
        FFNN_TRY(add_columns(list, numbered, ((const onnx_tensor *)tensor->data)[i]));
    }
    return FFNN_OK;
}

/* Where each column of the scores is an output, in order, make them one. The columns stay put. */
static void join_columns(output_list *list, const char *name, ffnn_value decided)
{
    const ffnn_graph *graph = &list->context->graph;
    const size_t width = ffnn_graph_width(graph, decided);
    ffnn_value scores = 0;
    for (size_t i = 0, found = 0; i < list->count; i++) {
        const ffnn_value value = list->items[i].value;
        const ffnn_node *node = &graph->nodes[value];
        if (node->op == FFNN_OP_PICK && onnx_is_column(graph, value, node->operands[0], 0)) {
            scores = node->operands[0];
            found = 0;
        }
        found = onnx_is_column(graph, value, scores, found) ? found + 1 : 0;
        if (found == width && onnx_shows_order(graph, list->signs, scores, decided)) {
            output *first = &list->items[i + 1 - width];
            *first = (output){.name = name, .value = scores, .position = first->position};
            memmove(first + 1, first + width, (list->count - i - 1) * sizeof *first);
            list->count -= width - 1;
            return;
        }
    }
}

/* The output without a label yet that holds `scores` or, for a decision, numbers in their order. */
static output *find_scores(const output_list *list, ffnn_value scores, bool is_decision)
{
    const ffnn_graph *graph = &list->context->graph;
    output *match = NULL;
    for (size_t i = 0; i < list->count; i++) {
        output *item = &list->items[i];
        if (!item->is_decided &&
            (onnx_behind_casts(graph, item->value) == onnx_behind_casts(graph, scores) ||
             (!match && is_decision && onnx_shows_order(graph, list->signs, item->value, scores))))
            match = item;
    }
    return match;
}

/* Float32 scores that a dense layer leads to are held as they are, so the rule needs no help. */
static void decide(const output_list *list, output *item, ffnn_rule rule, ffnn_value scores,
                   ffnn_value decision)
{
    const bool is_plain = item->value == scores && list->marks[scores].is_late &&
                          ffnn_graph_type(&list->context->graph, scores) == FFNN_FLOAT32;
    item->is_decided = true;
    item->rule = rule;
    item->decision = is_plain ? 0 : decision;
}

/* If no output holds a decision's scores, they become one, after all the others. */
static ffnn_status add_decision(output_list *list, const char *name, const onnx_tensor *label)
{
    join_columns(list, name, label->scores);
    output *match = find_scores(list, label->scores, true);
    if (!match) {
        output item = {.name = name, .value = label->scores, .position = SIZE_MAX};
        if (ffnn_is_integer(ffnn_graph_type(&list->context->graph, item.value)))
            FFNN_TRY(ffnn_graph_cast(&list->context->graph, item.value, FFNN_FLOAT32, &item.value));
        FFNN_TRY(add_output(list, item));
        match = &list->items[list->count - 1];
    }
    decide(list, match, FFNN_RULE_LARGEST, label->scores, label->position);
    match->labels = label->labels;
    return FFNN_OK;
}

/* A threshold, or several decisions, whose scores no output holds stay the columns that they are.
 */
static ffnn_status add_label(output_list *list, const char *name, const onnx_tensor *label)
{
    const ffnn_graph *graph = &list->context->graph;
    ffnn_value scores = 0, decision = 0;
    FFNN_TRY(
        ffnn_memory_charge(&list->context->pool, list->count, 16 * (label->decision_count + 1)));
    if (label->is_decision)
        return add_decision(list, name, label);
    if (onnx_is_threshold(graph, label->value, &scores, &decision)) {
        output *match = find_scores(list, scores, false);
        if (!match)
            return add_columns(list, name, *label);
        decide(list, match,
               ffnn_graph_width(graph, scores) == 1 ? FFNN_RULE_THRESHOLD : FFNN_RULE_MULTILABEL,
               scores, decision);
        return FFNN_OK;
    }
    for (size_t i = 0; i < label->decision_count; i++)
        if (!find_scores(list, label->decisions[i].scores, true))
            return add_columns(list, name, *label);
    for (size_t i = 0; i < label->decision_count; i++)
        FFNN_TRY(add_decision(list, name, &label->decisions[i]));
    return FFNN_OK;
}

/* skl2onnx can add the list of classes as an output. The model keeps its labels anyway. */
static bool lists_classes(const char *name, const onnx_tensor *tensor)
{
    return tensor->kind == ONNX_CONSTANT && !ffnn_is_real(tensor->type) &&
           strcmp(name, "class_labels") == 0;
}

/* ML.NET hands every input back. The caller has the text already, and no matrix can hold it. */
static bool repeats_text_input(const ffnn_graph *graph, const onnx_tensor *tensor)
{
    return tensor->kind == ONNX_ROWS && graph->nodes[tensor->value].op == FFNN_OP_INPUT &&
           ffnn_graph_type(graph, tensor->value) == FFNN_STRING;
}

static ffnn_status add_each(onnx_reader *reader, output_list *list, bool takes_labels)
{
    const pb_graph *file = reader->model->graph;
    for (list->position = 0; list->position < file->n_output; list->position++) {
        const char *name = pb_text(file->output[list->position]->name);
        const onnx_tensor *tensor = NULL;
        FFNN_TRY(onnx_result(reader, name, &tensor));
        /* What ffnn saved has its rules in its metadata, and only columns as outputs. */
        const ffnn_graph *graph = &list->context->graph;
        const bool is_own = reader->saved_version != 0;
        if ((!is_own && is_label(graph, tensor)) != takes_labels ||
            (!is_own && lists_classes(name, tensor)) || repeats_text_input(graph, tensor))
            continue;
        const ffnn_status status =
            takes_labels ? add_label(list, name, tensor) : add_scores(list, name, tensor);
        if (status != FFNN_OK)
            return ffnn_fail(status, "output '%s': %s", name, ffnn_last_error());
    }
    return FFNN_OK;
}

static ffnn_status find_saved_decisions(onnx_reader *reader, output_list *list)
{
    for (size_t i = 0; reader->saved_version && i < list->count; i++) {
        const char *name = ffnn_memory_print(&list->context->pool, ONNX_DECISION_PREFIX "%zu", i);
        if (!name)
            return ffnn_memory_failure(&list->context->pool);
        const onnx_slot *slot = onnx_find(reader, name);
        if (!slot || slot->tensor->kind != ONNX_ROWS)
            continue;
        list->items[i].decision = slot->tensor->value;
        list->items[i].rule = slot->tensor->is_decision ? FFNN_RULE_LARGEST : FFNN_RULE_MULTILABEL;
    }
    return FFNN_OK;
}

/* Labels come second, as each looks for its scores among the other outputs. */
static ffnn_status list_outputs(onnx_reader *reader, output_list *list)
{
    FFNN_TRY(add_each(reader, list, false));
    FFNN_TRY(onnx_trace_signs(list->context, &list->signs));
    list->marks = ffnn_memory_zeroed(&list->context->pool, list->context->graph.node_count,
                                     sizeof *list->marks);
    if (!list->marks)
        return ffnn_memory_failure(&list->context->pool);
    ffnn_mark_discontinuities(&list->context->graph, list->marks);
    FFNN_TRY(add_each(reader, list, true));
    FFNN_TRY(find_saved_decisions(reader, list));
    return list->count ? FFNN_OK : onnx_invalid("the model has no output");
}

static ffnn_status label_text(onnx_context *context, const onnx_tensor *labels, size_t index,
                              const char **text)
{
    const int64_t number = onnx_get(labels, index).integer;
    if (labels->type == FFNN_STRING)
        *text = onnx_text(context, labels, index);
    else if (labels->type == FFNN_BOOL)
        *text = number ? "True" : "False";
    else
        *text = ffnn_memory_print(&context->pool,
                                  labels->type == FFNN_UINT64 ? "%" PRIu64 : "%" PRId64, number);
    return *text ? FFNN_OK : ffnn_memory_failure(&context->pool);
}

static ffnn_status set_classes(onnx_context *context, const output *item, ffnn_graph *graph)
{
    ffnn_memory_pool *pool = &context->pool;
    const size_t count = item->labels ? onnx_count(item->labels) : 0;
    const ffnn_element type = item->labels ? item->labels->type : FFNN_INT64;
    const char **texts = ffnn_memory_new(pool, count, sizeof *texts);
    if (!texts)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < count; i++)
        FFNN_TRY(label_text(context, item->labels, i, &texts[i]));
    return ffnn_graph_set_classes(graph, graph->output_count - 1, item->rule, texts, count,
                                  type == FFNN_STRING ? FFNN_LABELS_STRING
                                  : type == FFNN_BOOL ? FFNN_LABELS_BOOLEAN
                                                      : FFNN_LABELS_INTEGER);
}

/* A label tail gives no names, so that its nodes go: the rule stands for them. */
static bool gives_name(const onnx_slot *slot)
{
    return slot->depth == 0 && slot->tensor->kind == ONNX_ROWS && !slot->tensor->is_decision &&
           !pb_begins(slot->name, ONNX_MADE_UP_PREFIX);
}

/* A 16-bit real is computed as a float32, which is only more accurate, except on the way from the
 * input to a discontinuity. For each value there, find the type that it must be rounded to. */
static ffnn_status find_roundings(onnx_reader *reader, const output_list *list,
                                  ffnn_element **types)
{
    const ffnn_graph *lowered = &reader->context.graph;
    *types = ffnn_memory_zeroed(&reader->context.pool, lowered->node_count, sizeof **types);
    if (!*types)
        return ffnn_memory_failure(&reader->context.pool);
    for (size_t i = 0; i < reader->slot_count; i++) {
        const onnx_tensor *tensor = reader->slots[i].tensor;
        if (!tensor || tensor->kind != ONNX_ROWS || !ffnn_is_half(tensor->type))
            continue;
        const ffnn_marks marks = list->marks[tensor->value];
        const ffnn_op op = lowered->nodes[tensor->value].op;
        if (marks.feeds_discontinuity && !marks.is_late && op != FFNN_OP_PICK &&
            op != FFNN_OP_CONCATENATE && op != FFNN_OP_CONSTANT)
            (*types)[tensor->value] = tensor->type;
    }
    return FFNN_OK;
}

/* Copy the nodes that `places` marks, and those that they need, noting where each one goes. */
static ffnn_status copy_nodes(onnx_reader *reader, const ffnn_element *roundings,
                              ffnn_value *places, ffnn_graph *graph)
{
    const ffnn_graph *lowered = &reader->context.graph;
    size_t most_operands = 0;
    for (size_t v = lowered->node_count; v-- > 0;) {
        most_operands = ffnn_max(most_operands, lowered->nodes[v].operand_count);
        for (size_t i = 0; places[v] && i < lowered->nodes[v].operand_count; i++)
            places[lowered->nodes[v].operands[i]] = true;
    }
    ffnn_value *operands = ffnn_memory_new(&reader->context.pool, most_operands, sizeof *operands);
    if (!operands)
        return ffnn_memory_failure(&reader->context.pool);
    for (size_t v = 0; v < lowered->node_count; v++) {
        ffnn_node node = lowered->nodes[v];
        if (node.op == FFNN_OP_INPUT) {
            const char *name = reader->slots[reader->initializer_count + v].name;
            FFNN_TRY(ffnn_graph_input(graph, name, node.type, node.width, &places[v]));
        } else if (places[v]) {
            for (size_t i = 0; i < node.operand_count; i++)
                operands[i] = places[node.operands[i]];
            node.operands = operands;
            FFNN_TRY(ffnn_graph_append(graph, &node, &places[v]));
            if (roundings[v])
                FFNN_TRY(ffnn_graph_cast(graph, places[v], roundings[v], &places[v]));
        }
    }
    return FFNN_OK;
}

ffnn_status onnx_finish(onnx_reader *reader, ffnn_graph *graph)
{
    ffnn_memory_pool *pool = &reader->context.pool;
    output_list outputs = {.context = &reader->context};
    FFNN_TRY(list_outputs(reader, &outputs));

    ffnn_value *places = ffnn_memory_zeroed(pool, reader->context.graph.node_count, sizeof *places);
    if (!places)
        return ffnn_memory_failure(pool);
    const onnx_slot *first = reader->slots + reader->initializer_count + reader->input_count;
    const onnx_slot *end = reader->slots + reader->slot_count;
    for (const onnx_slot *slot = first; slot < end; slot++)
        if (gives_name(slot))
            places[slot->tensor->value] = true;
    for (size_t i = 0; i < outputs.count; i++)
        places[outputs.items[i].value] = places[outputs.items[i].decision] = true;
    ffnn_element *roundings = NULL;
    FFNN_TRY(find_roundings(reader, &outputs, &roundings));
    FFNN_TRY(copy_nodes(reader, roundings, places, graph));

    for (const onnx_slot *slot = first; slot < end; slot++)
        if (gives_name(slot))
            FFNN_TRY(ffnn_graph_name(graph, places[slot->tensor->value], slot->name));
    for (const output *item = outputs.items; item < outputs.items + outputs.count; item++) {
        FFNN_TRY(ffnn_graph_output(graph, item->name, places[item->value]));
        if (item->rule != FFNN_RULE_NONE)
            FFNN_TRY(set_classes(&reader->context, item, graph));
        if (item->decision)
            FFNN_TRY(
                ffnn_graph_set_decision(graph, graph->output_count - 1, places[item->decision]));
    }
    for (size_t v = 0; v < graph->node_count; v++)
        if (graph->nodes[v].type == FFNN_STRING)
            return ffnn_strings_replace(&graph->texts, reader->context.texts,
                                        reader->context.text_count);
    return FFNN_OK;
}
