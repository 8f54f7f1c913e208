#include "commands/options.h"

#include <errno.h>
#include <getopt.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { ALL = SCORE | INSPECT | TRACE | BENCH | CONVERT, READERS = SCORE | TRACE | BENCH };
enum { MOST_THREADS = 1024, FIRST_LONG_CODE = 256, HELP_COLUMN = 24 };

/* YES and NO are the two flags that settle a `presence`. */
typedef enum { FLAG, YES, NO, TEXT, LIST, COUNT, POSITIVE, CHOICE, SEPARATOR } option_kind;

typedef struct {
    const char *name;
    char letter;
    int commands;
    option_kind kind;
    size_t offset;
    const char *value_name;   /* as help shows it; NULL for a flag or a choice */
    const choice_word *words; /* of a choice */
    const char *help;
} option_spec;

#define AT(field) offsetof(options, field)

static const option_spec specs[] = {
    {"output", 'o', SCORE | CONVERT, TEXT, AT(output_path), "FILE", NULL,
     "write FILE, whole or not at all"},
    {"format", 0, SCORE, CHOICE, AT(format), NULL, format_words,
     "default: by FILE's extension, or csv"},
    {"keep", 'k', READERS, LIST, AT(input.keep), "NAMES", NULL,
     "other columns, by name or number; score copies them"},
    {"top", 0, SCORE, POSITIVE, AT(top), "K", NULL,
     "write only the K best classes and their scores"},
    {"on-bad-row", 0, SCORE | BENCH, CHOICE, AT(on_bad_row), NULL, bad_row_words,
     "default: stop for score, skip for bench"},
    {"rejects", 0, SCORE, TEXT, AT(rejects_path), "FILE", NULL,
     "write skipped or blank rows, and why, to FILE"},
    {"verbatim", 0, SCORE, FLAG, AT(verbatim), NULL, NULL,
     "put no apostrophe before spreadsheet formulas"},
    {"row", 0, TRACE, TEXT, AT(row), "ROW", NULL,
     "the inputs; or with INPUT, a row's number from 1"},
    {"json", 0, INSPECT | BENCH, FLAG, AT(json), NULL, NULL, "write JSON"},
    {"dot", 0, INSPECT | TRACE, FLAG, AT(dot), NULL, NULL, "write a picture for Graphviz"},
    {"threads", 't', SCORE | BENCH, POSITIVE, AT(threads), "N", NULL, "default: all allowed CPUs"},
    {"route", 0, SCORE | INSPECT | BENCH, CHOICE, AT(route), NULL, route_words,
     "default: reproducible to score tables, else automatic"},

    {"layers", 0, ALL, TEXT, AT(layers), "LIST", NULL, "a safetensors file's layers: fc1,relu,out"},
    {"columns", 'c', ALL, LIST, AT(columns), "NAMES", NULL,
     "the names of the model's inputs, in order"},
    {"select", 0, ALL, LIST, AT(select), "NAMES", NULL,
     "values to output in place of the model's own"},
    {"labels", 0, ALL, LIST, AT(labels), "NAMES", NULL, "the class labels, in order"},
    {"label-type", 0, CONVERT, CHOICE, AT(label_type), NULL, label_type_words,
     "default: integer if all labels are, else string"},
    {"rule", 0, ALL, CHOICE, AT(rule), NULL, rule_words, "how scores become a label"},
    {"threshold", 0, ALL, TEXT, AT(threshold), "SCORE", NULL, "choose class 1 from this score up"},
    {"precision", 0, ALL, CHOICE, AT(precision), NULL, precision_words,
     "shorter is faster and less exact; see 'ffnn bench'"},
    {"jacobian", 0, ALL, FLAG, AT(jacobian), NULL, NULL,
     "add each output's derivative by each input"},
    {"jacobian-of", 0, ALL, LIST, AT(jacobian_of), "NAMES", NULL,
     "the same for only these output columns"},

    {"separator", 0, READERS, SEPARATOR, AT(input.separator), "CHAR", NULL,
     "one character, or tab; default: detected"},
    {"decimal", 0, READERS, CHOICE, AT(decimal), NULL, decimal_words, "default: detected"},
    {"header", 0, READERS, YES, AT(input.header), NULL, NULL, "the first line names the columns"},
    {"no-header", 0, READERS, NO, AT(input.header), NULL, NULL, "the first line is a row"},
    {"row-names", 0, READERS, YES, AT(input.row_names), NULL, NULL,
     "rows start with a field that the header lacks"},
    {"no-row-names", 0, READERS, NO, AT(input.row_names), NULL, NULL,
     "rows start under the header's first name"},
    {"multiline", 0, READERS, YES, AT(input.multiline), NULL, NULL,
     "lines between quotes are always one field"},
    {"no-multiline", 0, READERS, NO, AT(input.multiline), NULL, NULL,
     "each line is a row; a loose quote is text"},
    {"skip-lines", 0, READERS, COUNT, AT(input.skip_lines), "N", NULL,
     "pass over the first N lines"},
    {"score-total", 0, READERS, FLAG, AT(input.scores_total), NULL, NULL,
     "score a last row that starts with \"Total\""},
    {"encoding", 0, READERS, TEXT, AT(input.encoding), "NAME", NULL,
     "convert INPUT to UTF-8 from utf-16, cp1252..."},

    {"quiet", 'q', READERS, FLAG, AT(quiet), NULL, NULL,
     "write nothing but errors to standard error"},
    {"help", 'h', ALL, FLAG, AT(help), NULL, NULL, "show this help"},
};

enum { SPEC_COUNT = sizeof specs / sizeof *specs };

static listed_words shown_value(const option_spec *spec)
{
    const choice_word name_alone[] = {{spec->value_name, 0}, {0}};
    return list_words(spec->words ? spec->words : name_alone);
}

void append_option_help(buffer *out, int command)
{
    for (const option_spec *spec = specs; spec < specs + SPEC_COUNT; spec++) {
        if (!(spec->commands & command))
            continue;
        const size_t start = out->length;
        if (spec->letter)
            buffer_printf(out, "  -%c, ", spec->letter);
        buffer_printf(out, "%s--%s %s", spec->letter ? "" : "      ", spec->name,
                      shown_value(spec).text);
        const int used = (int)(out->length - start);
        buffer_printf(out, "%s%*s  %s\n", used > HELP_COLUMN ? "\n" : "",
                      used > HELP_COLUMN ? HELP_COLUMN : HELP_COLUMN - used, "", spec->help);
    }
}

bool parse_count(const char *text, size_t *count)
{
    char *end;
    errno = 0;
    *count = strtoul(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && errno == 0;
}

static bool parse_separator(const char *text, char *separator)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    *separator = *text;
    return strlen(text) == 1 && !strchr("\"\r\n.+-0123456789", *text);
}

static status set_presence(const option_spec *spec, presence *field)
{
    const presence said = spec->kind == YES ? PRESENT : ABSENT;
    const char *feature = spec->name + (spec->kind == NO ? strlen("no-") : 0);
    if (*field != DETECT && *field != said)
        return FAIL(STATUS_USAGE, "give --%s or --no-%s, not both", feature, feature);
    *field = said;
    return STATUS_OK;
}

static status set_option(const option_spec *spec, const char *text, options *parsed)
{
    void *field = (char *)parsed + spec->offset;
    const listed_words shown = shown_value(spec);
    const char *expected = shown.text;
    switch (spec->kind) {
    case FLAG:
        *(bool *)field = true;
        return STATUS_OK;
    case YES:
    case NO:
        return set_presence(spec, field);
    case TEXT:
        *(const char **)field = text;
        return STATUS_OK;
    case LIST:
        if (text[strspn(text, "\r\n")])
            return csv_parse_list(text, field);
        expected = "names with commas between them";
        break;
    case COUNT:
    case POSITIVE:
        if (parse_count(text, field) && (spec->kind == COUNT || *(size_t *)field > 0))
            return STATUS_OK;
        expected = spec->kind == COUNT ? "a whole number" : "a whole number above 0";
        break;
    case CHOICE:
        /* The marks themselves say it as well. */
        if (spec->offset == AT(decimal) && (strcmp(text, ".") == 0 || strcmp(text, ",") == 0))
            text = *text == '.' ? "point" : "comma";
        *(choice *)field = find_choice(spec->words, text);
        if (((choice *)field)->is_given)
            return STATUS_OK;
        break;
    case SEPARATOR:
        if (parse_separator(text, field))
            return STATUS_OK;
        expected = "tab, or one character that is no quote or part of a number";
        break;
    }
    return FAIL(STATUS_USAGE, "--%s takes %s, not '%s'", spec->name, expected, text);
}

static status add_operand(int command, const char *name, const char *text, options *parsed)
{
    if (!parsed->model_path) {
        parsed->model_path = text;
        return STATUS_OK;
    }
    if (!(command & READERS) || (command != SCORE && parsed->inputs.count > 0))
        return FAIL(STATUS_USAGE, "unexpected argument '%s'; see 'ffnn %s --help'", text, name);
    if (parsed->inputs.count == 0)
        parsed->input.path = path_or_null(text);
    return names_add(&parsed->inputs, span_of(text));
}

static int code_of(const option_spec *spec)
{
    return spec->letter ? spec->letter : FIRST_LONG_CODE + (int)(spec - specs);
}

static status take_option(int command, const char *name, int code, char **arguments,
                          options *parsed)
{
    if (code == 1)
        return add_operand(command, name, optarg, parsed);
    if (code == ':')
        return FAIL(STATUS_USAGE, "%s needs a value", arguments[optind - 1]);
    for (const option_spec *spec = specs; spec < specs + SPEC_COUNT; spec++)
        if (code == code_of(spec))
            return spec->commands & command
                       ? set_option(spec, optarg, parsed)
                       : FAIL(STATUS_USAGE, "--%s does not apply to %s", spec->name, name);
    const char letter[] = {'-', (char)optopt, '\0'};
    return FAIL(STATUS_USAGE, "unknown option '%s'; see 'ffnn %s --help'",
                optopt > 0 && optopt < FIRST_LONG_CODE ? letter : arguments[optind - 1], name);
}

static status finish_options(const char *name, options *parsed)
{
    if (!parsed->model_path && !parsed->help)
        return FAIL(STATUS_USAGE, "%s needs a MODEL; see 'ffnn %s --help'", name, name);
    if (parsed->json && parsed->dot)
        return FAIL(STATUS_USAGE, "give --json or --dot, not both");
    if (parsed->threads > MOST_THREADS)
        return FAIL(STATUS_USAGE, "--threads takes at most %d", MOST_THREADS);
    parsed->input.decimal_mark = (char)chosen(parsed->decimal, '\0');
    parsed->input.columns_were_typed = parsed->columns.count > 0;
    return STATUS_OK;
}

status parse_options(int command, const char *name, int count, char **arguments, options *parsed)
{
    struct option long_options[SPEC_COUNT + 1] = {{0}};
    char letters[2 * SPEC_COUNT + 3] = "-:";
    for (size_t i = 0, length = strlen(letters); i < SPEC_COUNT; i++) {
        const bool has_value = specs[i].words || specs[i].value_name;
        long_options[i] = (struct option){specs[i].name, has_value, NULL, code_of(&specs[i])};
        if (specs[i].letter)
            letters[length++] = specs[i].letter;
        if (specs[i].letter && has_value)
            letters[length++] = ':';
    }

    status result = STATUS_OK;
    optind = 0;
    while (!result) {
        const int code = getopt_long(count, arguments, letters, long_options, NULL);
        if (code == -1)
            break;
        result = take_option(command, name, code, arguments, parsed);
    }
    for (int i = optind; !result && i < count; i++)
        result = add_operand(command, name, arguments[i], parsed);
    return result ? result : finish_options(name, parsed);
}

void options_free(options *parsed)
{
    names_free(&parsed->inputs);
    names_free(&parsed->columns);
    names_free(&parsed->labels);
    names_free(&parsed->select);
    names_free(&parsed->jacobian_of);
    names_free(&parsed->input.keep);
}

ffnn_route chosen_route(const options *given, ffnn_route usual)
{
    return (ffnn_route)chosen(given->route, usual);
}

/* On the automatic route a row's last digits depend on its batch. An array's batches are fixed by
 * its rows, but a table's would change with how it is stored. */
ffnn_route scoring_route(const options *given, const reader *input)
{
    return chosen_route(given, input->format == INPUT_NPY ? FFNN_ROUTE_AUTOMATIC
                                                          : FFNN_ROUTE_REPRODUCIBLE);
}

size_t chosen_threads(const options *given)
{
    return given->threads ? given->threads : ffnn_allowed_cpus();
}

const char *path_or_null(const char *path)
{
    return path && strcmp(path, "-") != 0 ? path : NULL;
}
