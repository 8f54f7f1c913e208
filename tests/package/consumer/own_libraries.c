/* A host that links its own static OpenBLAS, protobuf-c and Jansson beside libffnn.a. It uses each
 * of them, and has ffnn read a file of each format and run sgemm. */
#include <cblas.h>
#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <stdio.h>
#include <stdlib.h>

#include <ffnn.h>

enum { ROWS = 256 };

static void require(int holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s. ffnn's last error: %s\n", what, ffnn_last_error());
    _Exit(EXIT_FAILURE);
}

static int json_allocations;

static void *counting_malloc(size_t size)
{
    json_allocations++;
    return malloc(size);
}

static void run_on_sgemm(const char *path, const char *layers)
{
    ffnn_load_options load = FFNN_LOAD_OPTIONS_INIT;
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    ffnn_model *model = NULL;
    ffnn_session *session = NULL;
    load.layers = layers;
    options.route = FFNN_ROUTE_BLAS;
    require(!ffnn_model_load(path, &load, &model), "The model did not load");
    require(!ffnn_session_create(model, &options, &session), "There is no session");
    float *input = calloc(ROWS * ffnn_model_input_width(model), sizeof(float));
    float *output = calloc(ROWS * ffnn_model_output_width(model), sizeof(float));
    require(input && output && !ffnn_run(session, input, ROWS, output), "The run failed");
    require(ffnn_session_layer_routes(session, 0) == FFNN_DENSE_SGEMM, "sgemm did not run");
    free(input);
    free(output);
    ffnn_session_free(session);
    ffnn_model_free(model);
}

static void use_own_blas(void)
{
    static float ones[ROWS * ROWS], product[ROWS * ROWS];
    for (int i = 0; i < ROWS * ROWS; i++)
        ones[i] = 1;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, ROWS, ROWS, ROWS, 1, ones, ROWS, ones,
                ROWS, 0, product, ROWS);
    /* ffnn's copy has no such kernel. */
    require(cblas_sasum(ROWS, product, 1) == ROWS * ROWS, "The host's OpenBLAS is wrong");
}

int main(int argc, char **argv)
{
    require(argc == 4, "Usage: own_libraries MODEL.onnx MODEL.safetensors LAYERS");
    json_set_alloc_funcs(counting_malloc, free);
    openblas_set_num_threads(2);
    use_own_blas();

    run_on_sgemm(argv[1], NULL);
    run_on_sgemm(argv[2], argv[3]);

    use_own_blas();
    require(openblas_get_num_threads() == 2, "ffnn changed the host's OpenBLAS");
    require(json_allocations == 0, "ffnn used the host's Jansson");
    json_t *number = json_loads("7", JSON_DECODE_ANY, NULL);
    require(json_integer_value(number) == 7 && json_allocations > 0, "The host's Jansson failed");
    json_decref(number);
    require(protobuf_c_version_number() == PROTOBUF_C_VERSION_NUMBER, "The wrong protobuf-c");
    return EXIT_SUCCESS;
}
