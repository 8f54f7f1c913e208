/* Finding a node's operator, and checking the node against it. */
#include "formats/onnx/operators.h"

#include <string.h>

static bool find_in(const onnx_operator *table, const char *name, onnx_operator *row)
{
    while (table->name && (table->name[0] != name[0] || strcmp(table->name, name) != 0))
        table++;
    *row = *table;
    return table->name != NULL;
}

static bool find_standard(const char *name, onnx_operator *row)
{
    static const onnx_operator *const tables[] = {
        onnx_linear_operators,     onnx_elementwise_operators, onnx_constant_operators,
        onnx_reshaping_operators,  onnx_indexing_operators,    onnx_statistics_operators,
        onnx_scattering_operators, onnx_ordered_operators,     onnx_quantized_operators,
        onnx_sequence_operators,   onnx_loop_operators,        onnx_branch_operators,
        onnx_row_number_operators};
    for (size_t i = 0; i < FFNN_COUNT(tables); i++)
        if (find_in(tables[i], name, row))
            return true;
    return onnx_function_operator(name, row);
}

static ffnn_status find_operator(const onnx_call *call, onnx_operator *row)
{
    const char *name = pb_text(call->node->op_type);
    const char *domain = pb_text(call->node->domain);
    bool found = false;
    if (strcmp(domain, ONNX_ML_DOMAIN) == 0) {
        found = find_in(onnx_ml_operators, name, row) || find_in(onnx_encoder_operators, name, row);
    } else if (strcmp(domain, "com.microsoft") == 0) {
        found = find_in(onnx_fused_operators, name, row) ||
                find_in(onnx_quantized_operators, name, row);
    } else if (!pb_is_standard_domain(domain)) {
        return onnx_refuse("operators of the domain '%s' are not supported", domain);
    } else {
        /* Files declare an older opset if their operators have not changed since. Those that have
         * are caught by their attributes, except Selu, whose defaults moved. */
        if (call->reader->scope.opset < (strcmp(name, "Selu") == 0 ? ONNX_OLDEST_OPSET : 1))
            return onnx_refuse("opset %lld is too old; convert the file to opset %d or later",
                               (long long)call->reader->scope.opset, ONNX_OLDEST_OPSET);
        found = find_standard(name, row);
        if (call->context->row_in_loop && strcmp(name, "ReduceMean") == 0 && call->in[0] &&
            ffnn_is_real(call->in[0]->type))
            row->lower = onnx_lower_mean_as_sum;
    }
    if (pb_begins(name, "Random") || !strcmp(name, "Multinomial") || !strcmp(name, "Bernoulli"))
        return onnx_refuse("it draws random numbers");
    if (!found)
        return onnx_refuse("this operator is not supported; ffnn runs fully connected networks");
    return FFNN_OK;
}

static ffnn_status check_inputs(const onnx_call *call, const onnx_operator *row)
{
    const size_t count = call->node->n_input;
    const bool takes_any = row->most_inputs == ONNX_ANY_INPUTS;
    if (count < row->least_inputs || (count > row->most_inputs && !takes_any))
        return onnx_invalid("it cannot take %zu inputs", count);
    for (size_t i = 0; i < count; i++) {
        const onnx_tensor *input = call->in[i];
        if (!input && ((takes_any && !(row->takes & ONNX_TAKES_GAPS)) || i < row->least_inputs))
            return onnx_invalid("its input %zu is missing", i + 1);
        /* Only the first input is data that an operator may merely move, unless all are. */
        const unsigned takes = i == 0 || row->takes & ONNX_IN_EVERY_INPUT ? row->takes : 0;
        if (input && input->kind == ONNX_SEQUENCE && !(takes & ONNX_TAKES_SEQUENCES))
            return onnx_refuse("its input '%s' is a sequence", call->node->input[i]);
        if (input && input->type == FFNN_STRING && !(takes & ONNX_TAKES_STRINGS))
            return onnx_refuse("its input '%s' holds strings", call->node->input[i]);
    }
    return FFNN_OK;
}

/* Operands that lay the batch out in different ways would pair one row with another. */
static ffnn_status lower_with_batch_repeats(onnx_call *call, const onnx_operator *row)
{
    size_t repeats = 0;
    for (size_t i = 0; i < call->node->n_input; i++) {
        const onnx_tensor *x = call->in[i];
        if (!x || x->kind != ONNX_ROWS || !onnx_has_batch(&x->shape))
            continue;
        if (repeats && repeats != ffnn_max(x->batch_repeats, 1))
            return onnx_mixes_rows();
        repeats = ffnn_max(x->batch_repeats, 1);
    }
    if (strstr(row->attributes, ":g")) /* the nodes of its subgraph see to themselves */
        return repeats > 1 ? onnx_mixes_rows() : row->lower(call);
    call->context->batch_repeats = ffnn_max(repeats, 1);
    FFNN_TRY(row->lower(call));
    for (onnx_tensor *y = call->out; y < call->out + call->node->n_output; y++) {
        if (y->kind == ONNX_SEQUENCE && repeats > 1)
            return onnx_mixes_rows();
        if (repeats || call->context->batch_repeats > 1)
            y->batch_repeats = onnx_has_batch(&y->shape) ? call->context->batch_repeats : 0;
    }
    call->context->batch_repeats = 1;
    return FFNN_OK;
}

ffnn_status onnx_lower_operator(onnx_call *call)
{
    const pb_function *function = NULL;
    FFNN_TRY(onnx_find_function(call, &function));
    if (function)
        return onnx_lower_function(call, function);
    onnx_operator row = {0};
    FFNN_TRY(find_operator(call, &row));
    FFNN_TRY(check_inputs(call, &row));
    FFNN_TRY(onnx_check_attributes(call->node, row.attributes));
    if (!call->node->n_output)
        return onnx_invalid("it has no output");
    call->variant = row.variant;
    return lower_with_batch_repeats(call, &row);
}

ffnn_status onnx_lower_as(onnx_call *call, const char *op_type, const onnx_tensor *operands,
                          size_t count)
{
    ffnn_memory_pool *pool = &call->context->pool;
    onnx_operator row = {0};
    if (!find_standard(op_type, &row))
        return onnx_refuse("this operator is not supported");
    pb_node node = *call->node;
    node.n_input = count;
    onnx_call plain = *call;
    plain.node = &node;
    plain.variant = row.variant;
    plain.in = ffnn_memory_zeroed(pool, ffnn_max(count, ONNX_MAX_INPUTS), sizeof(void *));
    if (!plain.in)
        return ffnn_memory_failure(pool);
    for (size_t i = 0; i < count; i++)
        plain.in[i] = &operands[i];
    return row.lower(&plain);
}

ffnn_status onnx_lower_on(const onnx_call *call, const onnx_tensor *operands, onnx_tensor *out)
{
    ffnn_memory_pool *pool = &call->context->pool;
    const size_t count = call->node->n_input;
    onnx_call other = *call;
    other.in = ffnn_memory_zeroed(pool, ffnn_max(count, ONNX_MAX_INPUTS), sizeof(void *));
    other.out = out;
    if (!other.in)
        return ffnn_memory_failure(pool);
    if (call->node->n_output != 1)
        return onnx_invalid("it must have one output");
    for (size_t i = 0; i < count; i++)
        other.in[i] = call->in[i] ? &operands[i] : NULL;
    *out = (onnx_tensor){0};
    return onnx_lower_operator(&other);
}

bool onnx_is_one_of(const pb_node *node, const char *names)
{
    const char *name = pb_text(node->op_type);
    while (*names) {
        const size_t length = strcspn(names, " ");
        if (strncmp(names, name, length) == 0 && !name[length])
            return pb_is_standard_domain(node->domain);
        names += length + (names[length] == ' ');
    }
    return false;
}
