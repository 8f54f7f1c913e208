/* Questions about the library and about a model. */
#include "base/error.h"
#include "base/version.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"
#include "runtime/sized.h"

const char *ffnn_version(void)
{
    return FFNN_VERSION_TEXT;
}

const char *ffnn_instruction_set(void)
{
    const ffnn_kernels *kernels = ffnn_choose_kernels();
    return kernels ? kernels->name : "none";
}

size_t ffnn_model_input_width(const ffnn_model *model)
{
    return model ? model->graph.input_width : 0;
}

size_t ffnn_model_output_width(const ffnn_model *model)
{
    return model ? model->graph.output_width : 0;
}

size_t ffnn_model_input_count(const ffnn_model *model)
{
    return model ? model->graph.input_count : 0;
}

size_t ffnn_model_output_count(const ffnn_model *model)
{
    return model ? model->graph.output_count : 0;
}

size_t ffnn_model_value_count(const ffnn_model *model)
{
    return model ? model->graph.node_count : 0;
}

size_t ffnn_model_layer_count(const ffnn_model *model)
{
    return model ? model->plan->layer_count : 0;
}

size_t ffnn_model_step_count(const ffnn_model *model)
{
    return model ? model->plan->step_count : 0;
}

const char *ffnn_model_step_name(const ffnn_model *model, size_t index)
{
    return index < ffnn_model_step_count(model) ? model->plan->steps[index].name : NULL;
}

const char *ffnn_model_label(const ffnn_model *model, size_t output, size_t index)
{
    if (output >= ffnn_model_output_count(model))
        return NULL;
    const ffnn_strings *labels = &model->graph.outputs[output].labels;
    return index < labels->count ? labels->items[index] : NULL;
}

uint64_t ffnn_model_parameter_count(const ffnn_model *model)
{
    return model ? model->parameter_count : 0;
}

ffnn_precision ffnn_model_precision(const ffnn_model *model)
{
    return model ? model->graph.precision : FFNN_PRECISION_FLOAT32;
}

int64_t ffnn_model_version(const ffnn_model *model)
{
    return model ? model->graph.model_version : 0;
}

const char *ffnn_model_description(const ffnn_model *model)
{
    if (!model)
        return NULL;
    return model->graph.description ? model->graph.description : "";
}

size_t ffnn_model_metadata_count(const ffnn_model *model)
{
    return model ? model->graph.properties.count / 2 : 0;
}

const char *ffnn_model_metadata_key(const ffnn_model *model, size_t index)
{
    return index < ffnn_model_metadata_count(model) ? model->graph.properties.items[2 * index]
                                                    : NULL;
}

const char *ffnn_model_metadata_value(const ffnn_model *model, size_t index)
{
    return index < ffnn_model_metadata_count(model) ? model->graph.properties.items[2 * index + 1]
                                                    : NULL;
}

const char *ffnn_model_metadata(const ffnn_model *model, const char *key)
{
    return model && key ? ffnn_graph_property(&model->graph, key) : NULL;
}

static ffnn_status check_index(const ffnn_model *model, size_t index, size_t count,
                               const char *what)
{
    if (!model)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model is NULL");
    if (index >= count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "there is no %s %zu among %zu", what, index, count);
    return FFNN_OK;
}

static ffnn_status describe_port(const ffnn_model *model, const ffnn_port *port, uint32_t offset,
                                 ffnn_port_info *info)
{
    const uint32_t width = model->graph.nodes[port->value].width;
    const ffnn_port_info whole = {.offset = offset,
                                  .width = width,
                                  .value = port->value,
                                  .rule = port->rule,
                                  .classes_per_row = port->rule == FFNN_RULE_MULTILABEL
                                                         ? width
                                                         : port->rule != FFNN_RULE_NONE,
                                  .label_count = (uint32_t)port->labels.count,
                                  .label_type = port->label_type,
                                  .name = port->name,
                                  .threshold = port->threshold};
    return ffnn_write_info(info, &whole, sizeof whole, FFNN_ZEROED_PORT_INFO);
}

ffnn_status ffnn_model_input(const ffnn_model *model, size_t index, ffnn_port_info *info)
{
    FFNN_TRY(check_index(model, index, ffnn_model_input_count(model), "input"));
    const ffnn_port *port = &model->graph.inputs[index];
    return describe_port(model, port, model->graph.nodes[port->value].start, info);
}

ffnn_status ffnn_model_output(const ffnn_model *model, size_t index, ffnn_port_info *info)
{
    FFNN_TRY(check_index(model, index, ffnn_model_output_count(model), "output"));
    return describe_port(model, &model->graph.outputs[index], model->output_layouts[index].offset,
                         info);
}

ffnn_status ffnn_model_value(const ffnn_model *model, size_t index, ffnn_value_info *info)
{
    FFNN_TRY(check_index(model, index, ffnn_model_value_count(model), "value"));
    const ffnn_node *node = &model->graph.nodes[index];
    const ffnn_value_info whole = {.width = node->width,
                                   .is_named = node->name != NULL,
                                   .operand_count = node->operand_count,
                                   .operands = node->operands,
                                   .name = ffnn_model_value_name(model, (ffnn_value)index),
                                   .operation = ffnn_node_operation(node),
                                   .parameters = ffnn_node_parameters(node)};
    return ffnn_write_info(info, &whole, sizeof whole, FFNN_ZEROED_VALUE_INFO);
}

ffnn_status ffnn_model_layer(const ffnn_model *model, size_t index, ffnn_layer_info *info)
{
    FFNN_TRY(check_index(model, index, ffnn_model_layer_count(model), "layer"));
    const ffnn_layer *layer = &model->plan->layers[index];
    const uint32_t groups = (uint32_t)ffnn_groups(&model->graph.nodes[layer->product]);
    const ffnn_layer_info whole = {.inputs = model->graph.nodes[layer->x].width / groups,
                                   .outputs = model->graph.nodes[layer->z].width / groups,
                                   .x = layer->x,
                                   .z = layer->z,
                                   .a = layer->a,
                                   .activation = layer->activation,
                                   .groups = groups,
                                   .groups_differ = ffnn_layer_varies(&model->graph, layer)};
    return ffnn_write_info(info, &whole, sizeof whole, FFNN_ZEROED_LAYER_INFO);
}

ffnn_status ffnn_model_layer_weights(const ffnn_model *model, size_t index, float *weights,
                                     float *bias)
{
    FFNN_TRY(check_index(model, index, ffnn_model_layer_count(model), "layer"));
    if (ffnn_layer_varies(&model->graph, &model->plan->layers[index]))
        return ffnn_fail(FFNN_ERR_UNSUPPORTED,
                         "layer %zu has weights for each group; use ffnn_model_group_weights()",
                         index);
    return ffnn_model_group_weights(model, index, 0, weights, bias);
}

ffnn_status ffnn_model_group_weights(const ffnn_model *model, size_t index, size_t group,
                                     float *weights, float *bias)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    FFNN_TRY(check_index(model, index, ffnn_model_layer_count(model), "layer"));
    const ffnn_layer *layer = &model->plan->layers[index];
    FFNN_TRY(check_index(model, group, ffnn_groups(&model->graph.nodes[layer->product]), "group"));
    ffnn_layer_weights(&model->graph, layer, group, weights, bias);
    return FFNN_OK;
}
