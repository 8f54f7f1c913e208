#include "commands/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

ffnn_port_info input_info(const ffnn_model *model, size_t index)
{
    ffnn_port_info info = FFNN_PORT_INFO_INIT;
    ffnn_model_input(model, index, &info);
    return info;
}

ffnn_port_info output_info(const ffnn_model *model, size_t index)
{
    ffnn_port_info info = FFNN_PORT_INFO_INIT;
    ffnn_model_output(model, index, &info);
    return info;
}

ffnn_value_info value_info(const ffnn_model *model, size_t index)
{
    ffnn_value_info info = FFNN_VALUE_INFO_INIT;
    ffnn_model_value(model, index, &info);
    return info;
}

ffnn_layer_info layer_info(const ffnn_model *model, size_t index)
{
    ffnn_layer_info info = FFNN_LAYER_INFO_INIT;
    ffnn_model_layer(model, index, &info);
    return info;
}

size_t classified_output(const ffnn_model *model)
{
    for (size_t output = 0; output < ffnn_model_output_count(model); output++)
        if (output_info(model, output).rule)
            return output;
    return 0;
}

const char *precision_name(const ffnn_model *model)
{
    return word_for(precision_words, ffnn_model_precision(model));
}

bool is_constant(const ffnn_model *model, size_t value)
{
    return strcmp(value_info(model, value).operation, "constant") == 0;
}

status create_session(const ffnn_model *model, size_t threads, ffnn_route route,
                      ffnn_session **session)
{
    ffnn_session_options settings = FFNN_SESSION_OPTIONS_INIT;
    settings.threads = (int32_t)threads;
    settings.route = route;
    return check_library(ffnn_session_create(model, &settings, session), STATUS_MODEL);
}

static float pick_category(const ffnn_model *model, size_t column, double share)
{
    const double index = share * (double)ffnn_model_category_count(model, column);
    const char *text = ffnn_model_category(model, column, (size_t)index);
    return text ? (float)ffnn_model_category_code(model, column, text, strlen(text))
                : FFNN_CODE_UNKNOWN;
}

void fill_with_noise(const ffnn_model *model, float *values, size_t rows)
{
    const size_t width = ffnn_model_input_width(model);
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < rows * width; i++) {
        const ffnn_column_kind kind = ffnn_model_column_kind(model, i % width);
        const double share = erand48(seed);
        if (kind == FFNN_COLUMN_TEXT)
            values[i] = pick_category(model, i % width, share);
        else
            values[i] = (float)(kind == FFNN_COLUMN_REAL ? 1.98 * share - 0.99 : round(share));
    }
}
