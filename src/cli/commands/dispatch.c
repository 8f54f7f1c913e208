#include <string.h>

#include "commands/commands.h"
#include "commands/load.h"

typedef struct {
    const char *name;
    int bit;
    status (*run)(const options *given, const ffnn_model *model);
    const char *operands, *summary, *details, *examples;
} command;

static const command commands[] = {
    {"score", SCORE, command_score, "MODEL INPUT... [-o OUT]",
     "Score each row of a table or an array",
     "INPUT is CSV, TSV, Parquet or .npy, plain or in gzip or zstd; - is standard\n"
     "input. Columns bind by name if the model has names or --columns gives them,\n"
     "and otherwise by position.\n",
     "  ffnn score model.onnx customers.csv --keep id -o scores.csv\n"
     "  ffnn score model.onnx images.npy --select a2 -o embeddings.npy\n"
     "  ffnn score model.onnx part-*.parquet --keep id -o scores.parquet\n"
     "  ffnn score model.onnx big.csv.gz --on-bad-row skip --top 3\n"},
    {"inspect", INSPECT, command_inspect, "MODEL", "Show a model's inputs, layers, outputs", "",
     "  ffnn inspect model.onnx\n"
     "  ffnn inspect model.onnx --dot | dot -Tsvg > graph.svg\n"},
    {"trace", TRACE, command_trace, "MODEL [INPUT] --row ROW", "Follow one row through the layers",
     "Shows each dense layer before (z) and after (a) its activation.\n",
     "  ffnn trace model.onnx --row 5.1,3.5,1.4,0.2\n"
     "  ffnn trace model.onnx flowers.csv --row 7 --dot | dot -Tsvg > neurons.svg\n"},
    {"bench", BENCH, command_bench, "MODEL [INPUT]", "Compare precisions' speed and error",
     "Times float32, int16 and int8 on this machine. With INPUT, also shows the\n"
     "largest change in an output, and the share of labels that change. Speed depends\n"
     "on the zeros in the data, so give real rows if you have them.\n",
     "  ffnn bench model.onnx customers.csv --keep id\n"},
    {"convert", CONVERT, command_convert, "MODEL -o OUT.onnx",
     "Save as ONNX, with names and labels", "",
     "  ffnn convert net.safetensors --layers fc1,relu,fc2,softmax -o net.onnx\n"
     "  ffnn convert net.onnx --columns age,income --labels no,yes -o named.onnx\n"},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static status print_overview(void)
{
    buffer out = {0};
    buffer_append_text(&out, "Run trained feed-forward networks from ONNX or safetensors files.\n\n"
                             "Usage:\n");
    for (const command *each = commands; each < commands + COMMAND_COUNT; each++)
        buffer_printf(&out, "  ffnn %-7s %-23s  %s\n", each->name, each->operands, each->summary);
    buffer_append_text(&out, "  ffnn COMMAND --help\n  ffnn --version\n\nExamples:\n");
    for (const command *each = commands; each < commands + COMMAND_COUNT; each++)
        buffer_append(&out, each->examples, strcspn(each->examples, "\n") + 1);
    buffer_append_text(&out, "\nExit codes:\n"
                             "  0 success          1 bad input data        2 bad command line\n"
                             "  3 unusable model   4 cannot read or write  5 out of memory\n");
    return print_and_free(&out);
}

static status print_help(const command *chosen)
{
    buffer out = {0};
    buffer_printf(&out, "Usage: ffnn %s %s [OPTIONS]\n\n%s.\n%s\nOptions:\n", chosen->name,
                  chosen->operands, chosen->summary, chosen->details);
    append_option_help(&out, chosen->bit);
    buffer_printf(&out, "\nExamples:\n%s", chosen->examples);
    return print_and_free(&out);
}

static status print_version(void)
{
    buffer out = {0};
    buffer_printf(&out, "ffnn %s\nkernels: %s\nBLAS: %s\n", ffnn_version(), ffnn_instruction_set(),
                  ffnn_blas());
    return print_and_free(&out);
}

static status run(const command *chosen, int count, char **arguments)
{
    options given = {0};
    ffnn_model *model = NULL;
    status result = parse_options(chosen->bit, chosen->name, count, arguments, &given);
    silence_notes(given.quiet);
    if (!result && given.help)
        result = print_help(chosen);
    else if (!result && !(result = load_model(&given, &model)))
        result = chosen->run(&given, model);
    ffnn_model_free(model);
    options_free(&given);
    return result;
}

static status dispatch(int count, char **arguments)
{
    if (count < 2)
        return FAIL(STATUS_USAGE,
                    "give a command: score, inspect, trace, bench or convert; see 'ffnn --help'");
    const bool asks_help = strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0 ||
                           strcmp(arguments[1], "help") == 0;
    if (asks_help && count == 2)
        return print_overview();
    if (strcmp(arguments[1], "--version") == 0)
        return print_version();
    const char *name = arguments[asks_help ? 2 : 1];
    for (const command *each = commands; each < commands + COMMAND_COUNT; each++)
        if (strcmp(name, each->name) == 0)
            return asks_help ? print_help(each) : run(each, count - 1, arguments + 1);
    return FAIL(STATUS_USAGE, "unknown command '%s'; see 'ffnn --help'", name);
}

status run_command_line(int count, char **arguments)
{
    const status result = dispatch(count, arguments);
    if (result)
        print_message(failure_message());
    return result;
}
