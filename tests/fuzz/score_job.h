/* Run `ffnn score` in this process on a fuzzer's bytes. */
#ifndef FFNN_FUZZ_SCORE_JOB_H
#define FFNN_FUZZ_SCORE_JOB_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "commands/commands.h"
#include "util/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    size_t width; /* of the model's input, up to 6 */
    bool has_names;
    bool is_piped;
    const char *flags; /* with spaces between them */
    const char *model; /* a file, in place of `width` and `has_names` */
} score_job;

static inline ffnn_model *build_classifier(const score_job *job)
{
    static const float weights[] = {1, -2, 3, -4, 5, -6, 7, -8, 9, -1, 2, -3};
    static const char *const columns[] = {"a", "b", "c", "d", "e", "f"};
    static const char *const labels[] = {"no", "=yes,\"1\""};
    ffnn_builder *builder = NULL;
    ffnn_model *model = NULL;
    if (ffnn_builder_create(&builder) || ffnn_builder_input(builder, "x", job->width) ||
        ffnn_builder_dense(builder, NULL, NULL, job->width, 2, weights, FFNN_INPUTS_BY_OUTPUTS,
                           NULL) ||
        ffnn_builder_activation(builder, "p", NULL, "softmax") ||
        ffnn_builder_output(builder, NULL) ||
        ffnn_builder_classes(builder, FFNN_RULE_LARGEST, labels, 2, FFNN_LABELS_STRING) ||
        (job->has_names && ffnn_builder_columns(builder, columns, job->width)) ||
        ffnn_builder_build(builder, &model))
        abort();
    ffnn_builder_free(builder);
    return model;
}

/* A descriptor that reads `data`. A pipe is sure to hold one page. */
static inline int open_bytes(const uint8_t *data, size_t size, bool is_piped)
{
    int ends[2];
    is_piped &= size <= 4096;
    if (is_piped ? pipe(ends) != 0 : (ends[0] = ends[1] = memfd_create("input", 0)) < 0)
        abort();
    if (write_all(ends[1], "the input", data, size))
        abort();
    if (is_piped)
        close(ends[1]);
    else
        lseek(ends[0], 0, SEEK_SET);
    return ends[0];
}

static inline void run_score_job(const score_job *job, const uint8_t *data, size_t size)
{
    const int input = open_bytes(data, size, job->is_piped);
    if (input != STDIN_FILENO) {
        dup2(input, STDIN_FILENO);
        close(input);
    }
    char line[256];
    (void)snprintf(line, sizeof line, "score model - -o /dev/null --threads 1 %s", job->flags);
    char *arguments[32] = {0};
    int count = 0;
    for (char *rest = NULL, *word = strtok_r(line, " ", &rest); word;
         word = strtok_r(NULL, " ", &rest))
        arguments[count++] = word;

    options given = {0};
    if (parse_options(SCORE, "score", count, arguments, &given))
        abort();
    ffnn_model *model = job->model ? NULL : build_classifier(job);
    if (!model && ffnn_model_load(job->model, NULL, &model))
        abort();
    silence_notes(true);
    given.quiet = true;
    const status result = command_score(&given, model);
    /* No bytes can be blamed on the model or the system. */
    const bool wants_parquet = result == STATUS_IO && strstr(failure_message(), "Parquet needs");
    if (result != STATUS_OK && result != STATUS_DATA && result != STATUS_USAGE && !wants_parquet)
        abort();
    ffnn_model_free(model);
    options_free(&given);
}

#endif
