/* Finding a node's operator, and checking the node against it. */
#include "formats/onnx/operators.h"

#include <string.h>

static const onnx_operator *find_in(const onnx_operator *table, const char *name)
{
    for (; table->name; table++)
        if (table->name[0] == name[0] && strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

static ffnn_status find_operator(const onnx_call *call, onnx_operator *row)
{
    static const onnx_operator *const standard[] = {
        onnx_linear_operators,     onnx_elementwise_operators, onnx_constant_operators,
        onnx_reshaping_operators,  onnx_indexing_operators,    onnx_statistics_operators,
        onnx_scattering_operators, onnx_ordered_operators};
    const char *name = pb_text(call->node->op_type);
    const char *domain = pb_text(call->node->domain);
    const onnx_operator *found = NULL;
    if (strcmp(domain, ONNX_ML_DOMAIN) == 0) {
        found = find_in(onnx_ml_operators, name);
        found = found ? found : find_in(onnx_encoder_operators, name);
    } else if (!pb_is_standard_domain(domain)) {
        return onnx_refuse("operators of the domain '%s' are not supported", domain);
    } else {
        /* Files declare an older opset if their operators have not changed since. Those that have
         * are caught by their attributes, except Selu, whose defaults moved. */
        if (call->reader->scope.opset < (strcmp(name, "Selu") == 0 ? ONNX_OLDEST_OPSET : 1))
            return onnx_refuse("opset %lld is too old; convert the file to opset %d or later",
                               (long long)call->reader->scope.opset, ONNX_OLDEST_OPSET);
        for (size_t i = 0; i < FFNN_COUNT(standard) && !found; i++)
            found = find_in(standard[i], name);
        if (!found && onnx_function_operator(name, row))
            return FFNN_OK;
    }
    if (pb_begins(name, "Random") || !strcmp(name, "Multinomial") || !strcmp(name, "Bernoulli"))
        return onnx_refuse("it draws random numbers");
    if (!found)
        return onnx_refuse("this operator is not supported; ffnn runs fully connected networks");
    *row = *found;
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
        if (!input && (takes_any || i < row->least_inputs))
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
    return row.lower(call);
}
