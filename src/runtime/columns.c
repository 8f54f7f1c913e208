/* What a model says of its input columns. */
#include "runtime/model.h"

const char *ffnn_model_column_name(const ffnn_model *model, size_t column)
{
    return column < ffnn_model_input_width(model) ? ffnn_graph_column_name(&model->graph, column)
                                                  : NULL;
}

static ffnn_column column_of(const ffnn_model *model, size_t column)
{
    return column < ffnn_model_input_width(model) ? model->plan->columns[column] : (ffnn_column){0};
}

ffnn_column_kind ffnn_model_column_kind(const ffnn_model *model, size_t column)
{
    return column_of(model, column).kind;
}

int ffnn_model_column_is_imputed(const ffnn_model *model, size_t column)
{
    return column_of(model, column).is_imputed;
}

size_t ffnn_model_category_count(const ffnn_model *model, size_t column)
{
    return ffnn_vocabulary_count(column_of(model, column).vocabulary);
}

const char *ffnn_model_category(const ffnn_model *model, size_t column, size_t index)
{
    return ffnn_vocabulary_text(column_of(model, column).vocabulary, index);
}

int32_t ffnn_model_category_code(const ffnn_model *model, size_t column, const char *text,
                                 size_t length)
{
    if (!model || column >= model->graph.input_width || (!text && length))
        return FFNN_CODE_UNKNOWN;
    return ffnn_vocabulary_code(model->plan->columns[column].vocabulary, text, length);
}
