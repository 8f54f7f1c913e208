// Load a model and score one row: score MODEL NUMBER...
#include <cstdio>
#include <ffnn.hpp>

int main(int argc, char **argv)
try {
    const ffnn::Model model = ffnn::Model::load(argc > 1 ? argv[1] : "model.onnx");
    ffnn::Session session(model); // one for each thread

    std::vector<float> input, output(model.output_width());
    for (int i = 2; i < argc; i++)
        input.push_back(std::stof(argv[i]));
    session.run(input, output); // allocates nothing
    for (const float score : output)
        std::printf("%.3f\n", score);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
