/* For the Python tests: load a model and score rows of zeros, in a process of its own.
 * Usage: probe MODEL LAYERS ROWS ROUTE THREADS
 * Prints the status, peak resident KiB, the first output and the message. */
#include <stdio.h>
#include <stdlib.h>

#include "ffnn.h"
#include "process.h"

static ffnn_status score(const ffnn_model *model, const ffnn_session_options *options, size_t rows,
                         float *first_output)
{
    ffnn_session *session;
    ffnn_status status = ffnn_session_create(model, options, &session);
    float *input = calloc(rows * ffnn_model_input_width(model), sizeof *input);
    float *output = calloc(rows * ffnn_model_output_width(model), sizeof *output);
    if (status == FFNN_OK)
        status = input && output ? ffnn_run(session, input, rows, output) : FFNN_ERR_MEMORY;
    if (status == FFNN_OK)
        *first_output = output[0];
    free(input);
    free(output);
    ffnn_session_free(session);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    ffnn_load_options load = FFNN_LOAD_OPTIONS_INIT;
    load.layers = argv[2][0] ? argv[2] : NULL;
    const size_t rows = strtoul(argv[3], NULL, 10);
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.route = (uint32_t)strtoul(argv[4], NULL, 10);
    options.threads = (int32_t)strtol(argv[5], NULL, 10);

    ffnn_model *model;
    float first_output = 0;
    ffnn_status status = ffnn_model_load(argv[1], &load, &model);
    if (status == FFNN_OK && rows > 0)
        status = score(model, &options, rows, &first_output);
    ffnn_model_free(model);

    printf("%d %ld %.9g %s", status, status_kib("VmHWM"), (double)first_output,
           status == FFNN_OK ? "" : ffnn_last_error());
    return 0;
}
