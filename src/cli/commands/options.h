/* The command line. */
#ifndef FFNN_CLI_OPTIONS_H
#define FFNN_CLI_OPTIONS_H

#include "commands/choices.h"
#include "input/reader.h"

enum { SCORE = 1, INSPECT = 2, TRACE = 4, BENCH = 8, CONVERT = 16 };

/* Zeroed is the default. */
typedef struct {
    const char *model_path, *layers, *threshold;
    names columns, labels, select, jacobian_of;
    choice rule, label_type, precision;

    names inputs;
    input_options input; /* with the first one's path */

    const char *output_path, *rejects_path, *row;
    choice format, on_bad_row, route, decimal;
    size_t top, threads;
    bool jacobian, verbatim, quiet, json, dot, help;
} options;

/* `arguments` start with the command's name. Free `parsed` even after a failure. */
status parse_options(int command, const char *name, int count, char **arguments, options *parsed);
void options_free(options *parsed);

/* A line or two for each option that the command takes. */
void append_option_help(buffer *out, int command);

/* Whether `text` is all digits, and fits. */
bool parse_count(const char *text, size_t *count);

/* --route and --threads, or their defaults. */
ffnn_route chosen_route(const options *given, ffnn_route usual);
size_t chosen_threads(const options *given);
/* The route on which `score` runs this input. */
ffnn_route scoring_route(const options *given, const reader *input);

/* NULL for "-", which is a standard stream. */
const char *path_or_null(const char *path);

#endif
