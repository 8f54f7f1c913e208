// A user's program on the other two headers. It prints 2.5.
#include <cstdio>
#include <ffnn.hpp>
#include <ffnn_r.h>

int main()
{
    const float weights[] = {2}, bias[] = {0.5f}, input[] = {1};
    float output = 0;
    ffnn::Session session(ffnn::Builder().input(1).dense(1, 1, weights, bias).build());
    if (ffnn_run_r(session.get(), input, 1, &output, nullptr, 0) != FFNN_OK ||
        session.score(input)[0] != output)
        return 1;
    std::printf("%g\n", output);
}
