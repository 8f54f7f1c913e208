/* Newton's method finds the input for which a network gives a wanted output. */
#include <math.h>

#include "check.h"

enum { INPUTS = 2, HIDDEN = 3, OUTPUTS = 2, MOST_STEPS = 20 };
static const float w1[HIDDEN][INPUTS] = {{1, -0.5f}, {0.25f, 1}, {0.5f, 0.5f}};
static const float w2[OUTPUTS][HIDDEN] = {{2, 0.5f, -1}, {-0.5f, 1, 1.5f}};

int main(void)
{
    ffnn_builder *builder;
    check(ffnn_builder_create(&builder));
    check(ffnn_builder_input(builder, "x", INPUTS));
    check(ffnn_builder_dense(builder, NULL, NULL, INPUTS, HIDDEN, w1[0], FFNN_OUTPUTS_BY_INPUTS,
                             NULL));
    check(ffnn_builder_activation(builder, NULL, NULL, "tanh"));
    check(ffnn_builder_dense(builder, NULL, NULL, HIDDEN, OUTPUTS, w2[0], FFNN_OUTPUTS_BY_INPUTS,
                             NULL));
    ffnn_model *model, *derived;
    ffnn_session *session;
    check(ffnn_builder_build(builder, &model));
    check(ffnn_model_jacobian(model, NULL, 0, &derived));
    check(ffnn_session_create(derived, NULL, &session));

    const float wanted[OUTPUTS] = {1, 1.25f};
    float x[INPUTS] = {0, 0}, result[OUTPUTS + OUTPUTS * INPUTS];
    const float *y = result, *dy0 = result + OUTPUTS, *dy1 = dy0 + INPUTS;
    for (int step = 0; step < MOST_STEPS; step++) {
        check(ffnn_run(session, x, 1, result));
        printf("f(%.3f, %.3f) = (%.3f, %.3f)\n", x[0], x[1], y[0], y[1]);
        const float miss0 = y[0] - wanted[0], miss1 = y[1] - wanted[1];
        if (fabsf(miss0) + fabsf(miss1) < 1e-3f)
            break;
        const float determinant = dy0[0] * dy1[1] - dy0[1] * dy1[0];
        x[0] -= (dy1[1] * miss0 - dy0[1] * miss1) / determinant;
        x[1] -= (dy0[0] * miss1 - dy1[0] * miss0) / determinant;
    }

    ffnn_session_free(session);
    ffnn_model_free(derived);
    ffnn_model_free(model);
    ffnn_builder_free(builder);
    return 0;
}
