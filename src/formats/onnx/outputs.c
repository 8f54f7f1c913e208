/* Which of a file's outputs are columns, and which are labels that become a rule. */
#include <string.h>

#include "formats/onnx/outputs.h"

static bool is_label(const ffnn_graph *graph, const onnx_tensor *tensor)
{
    ffnn_value scores = 0, decision = 0;
    return tensor->kind == ONNX_ROWS && !ffnn_is_real(tensor->type) &&
           (tensor->is_decision || tensor->decision_count ||
            onnx_is_threshold(graph, tensor->value, &scores, &decision));
}

static ffnn_status add_output(onnx_output_list *list, onnx_output item)
{
    onnx_output *items =
        ffnn_memory_grow(&list->context->pool, list->items, list->count, sizeof item);
    if (!items)
        return ffnn_memory_failure(&list->context->pool);
    list->items = items;
    size_t place = list->count++;
    for (; place > 0 && items[place - 1].position > item.position; place--)
        items[place] = items[place - 1];
    items[place] = item;
    return FFNN_OK;
}

/* Whether it could be the [members, N, outputs] of an ensemble, and is no mere transposition. */
static bool is_of_members(const onnx_context *context, const onnx_tensor *tensor)
{
    if (tensor->kind != ONNX_ROWS || tensor->shape.is_batch[tensor->shape.rank - 1])
        return false;
    for (ffnn_value v = tensor->value; v > 0; v--)
        if (context->graph.nodes[v].op == FFNN_OP_DENSE)
            return true;
    return false;
}

static ffnn_status add_columns(onnx_output_list *list, const char *name, onnx_tensor tensor)
{
    onnx_context *context = list->context;
    const onnx_shape *shape = &tensor.shape;
    if (tensor.kind == ONNX_ROWS && tensor.batch_repeats > 1)
        return onnx_refuse("it stacks several results along the batch axis, so it would mix rows");
    const size_t batch = onnx_batch_axis(shape);
    if (batch < shape->rank && onnx_span(shape, 0, batch) != 1 && !is_of_members(context, &tensor))
        return onnx_refuse("its shape %s does not begin with the batch", onnx_describe(shape).text);
    if (!onnx_has_batch(shape) && shape->rank > 1 && context->fixed_batch &&
        shape->dims[0] == context->fixed_batch)
        FFNN_TRY(onnx_one_row(context, &tensor, 0, 1));
    if (tensor.type == FFNN_STRING)
        return onnx_refuse("it is text, and is not the label of a class");
    onnx_output item = {.name = name, .position = list->position};
    if (tensor.labels && !tensor.is_decision) {
        item.labels = tensor.labels;
        item.rule = FFNN_RULE_LARGEST;
    }
    FFNN_TRY(onnx_value(context, &tensor, &item.value));
    return add_output(list, item);
}

/* Each tensor of a sequence is an output of its own. */
static ffnn_status add_scores(onnx_output_list *list, const char *name, const onnx_tensor *tensor)
{
    if (tensor->kind != ONNX_SEQUENCE)
        return add_columns(list, name, *tensor);
    if (onnx_has_batch(&tensor->shape))
        return onnx_refuse("it is a sequence whose length is the batch size");
    for (size_t i = 0; i < onnx_count(tensor); i++) {
        const char *numbered = ffnn_memory_print(&list->context->pool, "%s_%zu", name, i);
        if (!numbered)
            return ffnn_memory_failure(&list->context->pool);
        FFNN_TRY(add_columns(list, numbered, ((const onnx_tensor *)tensor->data)[i]));
    }
    return FFNN_OK;
}

/* Where each column of the scores is an output, in order, make them one. The columns stay put. */
static void join_columns(onnx_output_list *list, const char *name, ffnn_value decided)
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
            onnx_output *first = &list->items[i + 1 - width];
            *first = (onnx_output){.name = name, .value = scores, .position = first->position};
            memmove(first + 1, first + width, (list->count - i - 1) * sizeof *first);
            list->count -= width - 1;
            return;
        }
    }
}

/* The output without a label yet that holds `scores` or, for a decision, numbers in their order. */
static onnx_output *find_scores(const onnx_output_list *list, ffnn_value scores, bool is_decision)
{
    const ffnn_graph *graph = &list->context->graph;
    onnx_output *match = NULL;
    for (size_t i = 0; i < list->count; i++) {
        onnx_output *item = &list->items[i];
        if (!item->is_decided &&
            (onnx_behind_casts(graph, item->value) == onnx_behind_casts(graph, scores) ||
             (!match && is_decision && onnx_shows_order(graph, list->signs, item->value, scores))))
            match = item;
    }
    return match;
}

/* Float32 scores that a dense layer leads to are held as they are, so the rule needs no help. */
static void decide(const onnx_output_list *list, onnx_output *item, ffnn_rule rule,
                   ffnn_value scores, ffnn_value decision)
{
    const bool is_plain = item->value == scores && list->marks[scores].follows_dense &&
                          ffnn_graph_type(&list->context->graph, scores) == FFNN_FLOAT32;
    item->is_decided = true;
    item->rule = rule;
    item->decision = is_plain ? 0 : decision;
}

/* If no output holds a decision's scores, they become one, after all the others. */
static ffnn_status add_decision(onnx_output_list *list, const char *name, const onnx_tensor *label)
{
    join_columns(list, name, label->scores);
    onnx_output *match = find_scores(list, label->scores, true);
    if (!match) {
        onnx_output item = {.name = name, .value = label->scores, .position = SIZE_MAX};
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
static ffnn_status add_label(onnx_output_list *list, const char *name, const onnx_tensor *label)
{
    const ffnn_graph *graph = &list->context->graph;
    ffnn_value scores = 0, decision = 0;
    FFNN_TRY(
        ffnn_memory_charge(&list->context->pool, list->count, 16 * (label->decision_count + 1)));
    if (label->is_decision)
        return add_decision(list, name, label);
    if (onnx_is_threshold(graph, label->value, &scores, &decision)) {
        onnx_output *match = find_scores(list, scores, false);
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

static ffnn_status add_named(onnx_reader *reader, onnx_output_list *list, const char *name,
                             bool takes_labels)
{
    const onnx_tensor *tensor = NULL;
    FFNN_TRY(onnx_result(reader, name, &tensor));
    /* What ffnn saved has its rules in its metadata, and only columns as outputs. */
    const ffnn_graph *graph = &list->context->graph;
    const bool is_own = reader->saved_version != 0;
    if ((!is_own && is_label(graph, tensor)) != takes_labels ||
        (!is_own && lists_classes(name, tensor)) || repeats_text_input(graph, tensor))
        return FFNN_OK;
    const ffnn_status status =
        takes_labels ? add_label(list, name, tensor) : add_scores(list, name, tensor);
    return status == FFNN_OK ? status
                             : ffnn_fail(status, "output '%s': %s", name, ffnn_last_error());
}

static ffnn_status add_each(onnx_reader *reader, onnx_output_list *list, bool takes_labels)
{
    const pb_graph *file = reader->model->graph;
    for (list->position = 0; list->position < file->n_output; list->position++) {
        const ffnn_status status =
            add_named(reader, list, pb_text(file->output[list->position]->name), takes_labels);
        /* The metadata of a saved model describes every output, so none may be left out. */
        if (status != FFNN_ERR_UNSUPPORTED || reader->saved_version)
            FFNN_TRY(status);
        else if (!list->refusal && !(list->refusal = ffnn_memory_print(&list->context->pool, "%s",
                                                                       ffnn_last_error())))
            return ffnn_memory_failure(&list->context->pool);
    }
    return FFNN_OK;
}

static ffnn_status find_saved_decisions(onnx_reader *reader, onnx_output_list *list)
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

/* Callers take the first output with a rule for the label. If a label's scores had to become an
 * output of their own, no other output's rule may stand in for it. */
static void defer_to_added_scores(onnx_output_list *list)
{
    for (size_t i = 0; i < list->count && list->items[list->count - 1].position == SIZE_MAX; i++) {
        if (list->items[i].is_decided)
            return;
        list->items[i] = (onnx_output){
            .name = list->items[i].name, .value = list->items[i].value, .is_decided = true};
    }
}

/* A file's only yes-or-no output stays a column. If it compares a probability that another output
 * holds, or its logit, with a constant, then that is where the other's class changes too. */
static void adopt_threshold(onnx_output_list *list)
{
    const ffnn_graph *graph = &list->context->graph;
    const onnx_output *test = NULL;
    for (size_t i = 0; i < list->count; i++) {
        if (!ffnn_is_integer(ffnn_graph_type(graph, list->items[i].value)))
            continue;
        if (test)
            return;
        test = &list->items[i];
    }
    for (onnx_output *item = list->items; test && item < list->items + list->count; item++) {
        if (item->is_decided ||
            !onnx_find_cutoff(graph, test->value, item->value, &item->threshold))
            continue;
        const bool is_one_column = ffnn_graph_width(graph, item->value) == 1;
        item->rule = is_one_column ? FFNN_RULE_THRESHOLD : FFNN_RULE_LARGEST;
        item->decision = is_one_column ? test->value : 0;
    }
}

/* Labels come second, as each looks for its scores among the other outputs. */
ffnn_status onnx_list_outputs(onnx_reader *reader, onnx_output_list *list)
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
    if (!list->count)
        return list->refusal ? FFNN_OK : onnx_invalid("the model has no output");
    if (!reader->saved_version)
        adopt_threshold(list);
    defer_to_added_scores(list);
    return FFNN_OK;
}
