/* A user's program, valid as C99 and as C++. It prints relu(2 * 3 + 4 * -1 + 0.5). */
#include <stdio.h>

#include <ffnn.h>

static int print_answer(void)
{
    const float weights[] = {3, -1}, bias[] = {0.5f}, input[] = {2, 4};
    float output = 0;
    ffnn_builder *builder = NULL;
    ffnn_model *model = NULL;
    ffnn_session *session = NULL;
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.route = FFNN_ROUTE_BLAS;

    const int failed =
        ffnn_builder_create(&builder) || ffnn_builder_input(builder, "x", 2) ||
        ffnn_builder_dense(builder, NULL, NULL, 2, 1, weights, FFNN_INPUTS_BY_OUTPUTS, bias) ||
        ffnn_builder_activation(builder, NULL, NULL, "relu") ||
        ffnn_builder_build(builder, &model) || ffnn_session_create(model, &options, &session) ||
        ffnn_run(session, input, 1, &output);
    if (failed)
        fprintf(stderr, "%s\n", ffnn_last_error());
    else
        printf("%g\n", (double)output);

    ffnn_session_free(session);
    ffnn_model_free(model);
    ffnn_builder_free(builder);
    return failed;
}

#ifdef __cplusplus
/* A global may run a model before main() starts. */
static const int status = print_answer();
#endif

int main(void)
{
#ifdef __cplusplus
    return status;
#else
    return print_answer();
#endif
}
