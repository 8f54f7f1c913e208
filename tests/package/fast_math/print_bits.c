/* Prints the bits that each model or activation gives, on ordinary and extreme inputs.
 * Usage: print_bits MODEL.onnx|ACTIVATION... */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ffnn.h>

enum { ROWS = 40 };

static ffnn_model *make(const char *name)
{
    ffnn_builder *builder = NULL;
    ffnn_model *model = NULL;
    const double mean[] = {0.1, 1e9 + 0.1, 0}, scale[] = {0.3, 7.7, 1};
    if (strstr(name, ".onnx"))
        (void)ffnn_model_load(name, NULL, &model);
    else if (!ffnn_builder_create(&builder) && !ffnn_builder_input(builder, "x", 3) &&
             !ffnn_builder_affine(builder, NULL, NULL, 3, mean, scale, mean) &&
             !ffnn_builder_activation(builder, NULL, NULL, name))
        (void)ffnn_builder_build(builder, &model);
    ffnn_builder_free(builder);
    return model;
}

static int print_bits(const char *name)
{
    static const double extremes[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-40, 1e30, -90, 1e9};
    ffnn_model *model = make(name);
    ffnn_session *session = NULL;
    const size_t inputs = ROWS * ffnn_model_input_width(model);
    const size_t outputs = ROWS * ffnn_model_output_width(model);
    double *input = calloc(inputs + 1, sizeof *input);
    float *output = calloc(outputs + 1, sizeof *output);
    for (size_t i = 0; input && i < inputs; i++)
        input[i] =
            i < inputs / 4 && i % 5 == 0 ? extremes[i / 5 % 8] : (double)(i * 37 % 101) / 17 - 3;
    const int failed = ffnn_session_create(model, NULL, &session) ||
                       ffnn_run_double(session, input, 0, ROWS, output, 0);
    for (size_t i = 0; !failed && output && i < outputs; i++)
        printf("%s %a\n", name, isnan(output[i]) ? NAN : (double)output[i]);
    if (failed)
        (void)fprintf(stderr, "%s: %s\n", name, ffnn_last_error());
    free(input);
    free(output);
    ffnn_session_free(session);
    ffnn_model_free(model);
    return failed;
}

int main(int count, char **names)
{
    volatile float least = FLT_MIN;
    int failed = least / 2 == 0;
    if (failed)
        (void)fputs("loading the library made this process flush denormals\n", stderr);
    for (int i = 1; i < count; i++)
        failed |= print_bits(names[i]);
    return failed;
}
