/* Times ffnn beside its peers, through their C APIs. Prints JSON, one line a row count. */
#include "race.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const library *const libraries[] = {&ffnn_library,        &previous_library,
                                           &onnxruntime_library, &openvino_library,
                                           &xnnpack_library,     NULL};

static const char usage[] =
    "usage: race [OPTION...] MODEL.onnx INPUT.npy ENTRANT...\n"
    "       race -v (versions, and the FMA peak)\n"
    "  INPUT      float32, float64 or int64 rows, as numpy.save writes them; reused if too few\n"
    "             In a text column, a number is the position of one of the model's categories\n"
    "  ENTRANT    ffnn[:THREADS[:blas|reproducible]], onnxruntime[:THREADS[:sleep]],\n"
    "             openvino[:THREADS] or xnnpack[:THREADS]; all must agree with the first.\n"
    "             A peer with :THREADS:pieces takes up to 256 rows at a time, and with\n"
    "             :THREADS:whole all of them. previous[:THREADS] is the ffnn that -l names.\n"
    "             Shorter precisions, whose errors are only reported: ffnn-int16, ffnn-int8,\n"
    "             onnxruntime-int8, xnnpack-int8 and openvino-default, with the same endings\n"
    "             ffnn:THREADS:gradient gives the first output and its derivatives, unchecked\n"
    "  -l FILE    another build's libffnn.so\n"
    "  -m MODE    race (the default), or load or latency for the first entrant alone\n"
    "  -r N,N...  rows a call (1)\n"
    "  -s S       seconds for each row count (0.3); 0 only checks the answers\n"
    "  -e E       tolerance, absolute and relative (1e-4)\n"
    "  -p FILE    the model for the peers, if not MODEL; its first dimension is named \"batch\"\n"
    "  -q FILE    the model for onnxruntime-int8, from quantize_dynamic\n"
    "RACE_CPU=avx2 or avx2-vnni in the environment hides the CPU's later features from all";

/* Enough different batches that no branch predictor learns their zeros. */
enum { MAX_BATCHES = 1024, ROTATED_ROWS = 8192 };

typedef struct matrix {
    char *data;
    element type;
    size_t rows, width;
} matrix;

static matrix read_npy(const char *path)
{
    FILE *file = fopen(path, "rb");
    char header[128] = {0}; /* What numpy.save writes for any matrix. */
    if (!file || fread(header, 1, sizeof header, file) != sizeof header)
        die("cannot read %s", path);
    enum { PREAMBLE = 10 };
    char type[4] = "";
    int shape_at = 0;
    header[sizeof header - 1] = 0;
    (void)sscanf(header + PREAMBLE, "{'descr': '%3s', 'fortran_order': False, 'shape': (%n", type,
                 &shape_at);
    char *rest;
    matrix input = {.rows = strtoul(header + PREAMBLE + shape_at, &rest, 10)};
    input.width = *rest ? strtoul(rest + 1, NULL, 10) : 0;
    input.type = strcmp(type, "<i8") == 0 ? INT64 : strcmp(type, "<f8") == 0 ? FLOAT64 : FLOAT32;
    if ((input.type == FLOAT32 && strcmp(type, "<f4") != 0) || !input.rows || !input.width)
        die("%s is not a float32, float64 or int64 matrix in C order", path);
    input.data = allocate(input.rows * input.width, element_size(input.type));
    if (fread(input.data, input.width * element_size(input.type), input.rows, file) != input.rows)
        die("%s is cut short", path);
    (void)fclose(file);
    return input;
}

static void make_batches(course *course, matrix input, size_t rows, size_t most)
{
    const size_t bytes = row_bytes(course);
    const size_t count = rows > ROTATED_ROWS / 2 ? 2 : ROTATED_ROWS / rows;
    course->rows = rows;
    course->batch_count = count < most ? count : most;
    course->batches = allocate(course->batch_count, sizeof(char *));
    for (size_t batch = 0; batch < course->batch_count; batch++) {
        course->batches[batch] = allocate(rows, bytes);
        for (size_t row = 0; row < rows; row++)
            memcpy(course->batches[batch] + row * bytes,
                   input.data + (batch * rows + row) % input.rows * bytes, bytes);
    }
}

static void free_batches(course *course)
{
    for (size_t batch = 0; batch < course->batch_count; batch++)
        free(course->batches[batch]);
    free((void *)course->batches);
}

/* If *text starts with the whole word, moves past it. */
static bool take_word(const char **text, const char *word)
{
    const size_t length = strcspn(*text, "-:");
    const bool matches = strlen(word) == length && strncmp(word, *text, length) == 0;
    *text += matches ? length : 0;
    return matches;
}

static entrant parse_entrant(const char *text)
{
    entrant entrant = {.name = text, .threads = 1, .setting = ""};
    const char *rest = text;
    for (const library *const *library = libraries; *library && !entrant.library; library++)
        if (take_word(&rest, (*library)->name))
            entrant.library = *library;
    if (entrant.library && *rest == '-') {
        rest++;
        for (const char *const *name = entrant.library->precisions; *name; name++)
            if (take_word(&rest, *name))
                entrant.precision = *name;
    }
    if (*rest == ':') {
        char *end;
        entrant.threads = (int)strtol(rest + 1, &end, 10);
        entrant.setting = *end ? end + 1 : end;
    }
    if (!entrant.library || (*rest && *rest != ':') || entrant.threads < 1)
        die("no such entrant: %s\n%s", text, usage);
    entrant.library->start();
    return entrant;
}

static int print_versions(void)
{
    printf("{\"peak\": %.4g, \"can_cap\": %s", measure_peak_flops(),
           can_cap_cpu() ? "true" : "false");
    for (const library *const *library = libraries; *library; library++)
        printf(", \"%s\": \"%s\"", (*library)->name, (*library)->start());
    printf("}\n");
    return EXIT_SUCCESS;
}

typedef struct request {
    const char *mode, *row_counts, *path, *peer_path, *quantised_path, *input_path,
        *previous_library;
    double seconds, tolerance;
    size_t count;
    entrant entrants[MAX_ENTRANTS];
} request;

static request parse_arguments(int argc, char **argv)
{
    request request = {.mode = "race", .row_counts = "1", .seconds = 0.3, .tolerance = 1e-4};
    for (int option; (option = getopt(argc, argv, "m:r:s:e:l:p:q:")) != -1;) {
        if (option == '?' || !optarg)
            die("%s", usage);
        if (option == 'm')
            request.mode = optarg;
        else if (option == 'r')
            request.row_counts = optarg;
        else if (option == 's')
            request.seconds = strtod(optarg, NULL);
        else if (option == 'e')
            request.tolerance = strtod(optarg, NULL);
        else if (option == 'l')
            request.previous_library = optarg;
        else if (option == 'q')
            request.quantised_path = optarg;
        else
            request.peer_path = optarg;
    }
    if (argc - optind < 3 || argc - optind - 2 > MAX_ENTRANTS)
        die("%s", usage);
    request.path = argv[optind++];
    request.input_path = argv[optind++];
    while (optind < argc)
        request.entrants[request.count++] = parse_entrant(argv[optind++]);
    return request;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "-v") == 0)
        return print_versions();
    const request request = parse_arguments(argc, argv);
    const matrix input = read_npy(request.input_path);
    course course = {.path = request.path,
                     .peer_path = request.peer_path ? request.peer_path : request.path,
                     .quantised_path = request.quantised_path,
                     .previous_library = request.previous_library,
                     .input_type = input.type,
                     .input_width = input.width};

    /* When ffnn's loading is what is measured, it must not have loaded anything before. */
    const bool loading = strcmp(request.mode, "load") == 0;
    ffnn_model *model = NULL;
    if (!loading || request.entrants[0].library != &ffnn_library) {
        if (ffnn_model_load(course.path, NULL, &model) != FFNN_OK)
            die("%s", ffnn_last_error());
        check_input_width(&course, ffnn_model_input_width(model));
        course.model = model;
        course.output_width = ffnn_model_output_width(model);
    }

    char *rest;
    for (const char *text = request.row_counts; *text; text = *rest ? rest + 1 : rest) {
        const size_t rows = strtoul(text, &rest, 10);
        if (rows == 0)
            die("%s", usage);
        make_batches(&course, input, rows, loading ? 2 : MAX_BATCHES);
        if (loading)
            measure_load(&course, request.entrants);
        else if (strcmp(request.mode, "latency") == 0)
            measure_latency(&course, request.entrants);
        else if (strcmp(request.mode, "race") == 0)
            race_cell(&course, request.entrants, request.count, request.seconds, request.tolerance);
        else
            die("%s", usage);
        (void)fflush(stdout);
        free_batches(&course);
    }
    free(input.data);
    ffnn_model_free(model);
    return EXIT_SUCCESS;
}
