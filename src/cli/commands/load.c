#include "commands/load.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/model.h"
#include "util/numbers.h"

/* Take `*made` in place of `*model`, if the call that `option` asked for went well. */
static status replace_model(ffnn_status call, const char *option, ffnn_model **made,
                            ffnn_model **model)
{
    const status result = check_library(call, STATUS_USAGE);
    if (result)
        return FAIL(result, "%s: %s", option, failure_message());
    ffnn_model_free(*model);
    *model = *made;
    return STATUS_OK;
}

/* A list is in the model's order. One of the model's own names in another place means that it is
 * in some other order, and every result would be wrong. Numbers may be meant as a renumbering. */
static status check_place(const char *option, const char *own, size_t place, size_t given_place)
{
    size_t number;
    if (given_place == place || parse_count(own, &number))
        return STATUS_OK;
    return FAIL(STATUS_USAGE,
                "%s has '%s' in place %zu, but the model has it in place %zu; give the names in "
                "the model's order, which 'ffnn inspect' shows",
                option, own, given_place + 1, place + 1);
}

static status set_columns(const names *columns, ffnn_model **model)
{
    const size_t width = ffnn_model_input_width(*model);
    size_t *places = calloc(width, sizeof *places);
    if (!places)
        return FAIL_MEMORY();
    const bool has_all =
        ffnn_model_bind_columns(*model, columns->items, columns->count, places) == FFNN_OK;
    name_index sorted = {0};
    status result = name_index_create(&sorted, columns);
    for (size_t i = 0; !result && i < width; i++) {
        const char *own = ffnn_model_column_name(*model, i);
        if (own && (has_all || name_index_find(&sorted, span_of(own), &places[i]) == 1))
            result = check_place("--columns", own, i, places[i]);
    }
    name_index_free(&sorted);
    free(places);
    ffnn_model *made = NULL;
    return result ? result
                  : replace_model(
                        ffnn_model_with_columns(*model, columns->items, columns->count, &made),
                        "--columns", &made, model);
}

/* "007" is text: as an integer it would lose its zeros. */
static bool are_integers(const names *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        char again[24];
        (void)snprintf(again, sizeof again, "%lld", strtoll(labels->items[i], NULL, 10));
        if (strcmp(again, labels->items[i]) != 0)
            return false;
    }
    return true;
}

static status set_threshold(const char *text, ffnn_model **model)
{
    double threshold;
    if (!parse_double(text, text + strlen(text), '.', &threshold) || !isfinite(threshold))
        return FAIL(STATUS_USAGE, "--threshold takes a number, not '%s'", text);
    ffnn_model *made = NULL;
    return replace_model(
        ffnn_model_with_threshold(*model, classified_output(*model), threshold, &made),
        "--threshold", &made, model);
}

static status set_classes(const options *given, ffnn_model **model)
{
    const size_t output = classified_output(*model);
    const ffnn_port_info info = output_info(*model, output);
    const ffnn_rule rule = (ffnn_rule)chosen(given->rule, FFNN_RULE_AUTOMATIC);

    name_index sorted = {0};
    status result = name_index_create(&sorted, &given->labels);
    names own = {0};
    const bool keeps_labels = given->labels.count == 0 && rule != FFNN_RULE_NONE;
    for (size_t i = 0; !result && keeps_labels && i < info.label_count; i++)
        result = names_add(&own, span_of(ffnn_model_label(*model, output, i)));
    for (size_t i = 0, place; !result && i < info.label_count; i++) {
        const char *label = ffnn_model_label(*model, output, i);
        if (name_index_find(&sorted, span_of(label), &place) == 1)
            result = check_place("--labels", label, i, place);
    }
    name_index_free(&sorted);
    const names *labels = keeps_labels ? &own : &given->labels;
    ffnn_label_type type = are_integers(labels) ? FFNN_LABELS_INTEGER : FFNN_LABELS_STRING;
    if (given->label_type.is_given || keeps_labels)
        type = (ffnn_label_type)chosen(given->label_type, (int)info.label_type);
    ffnn_model *made = NULL;
    if (!result)
        result = replace_model(ffnn_model_with_classes(*model, output, rule, labels->items,
                                                       labels->count, type, &made),
                               given->labels.count ? "--labels" : "--rule", &made, model);
    names_free(&own);
    return result;
}

/* The output matrix's columns, by the names that they have in the results. */
static status list_scores(const ffnn_model *model, names *scores)
{
    ffnn_result_column *columns = NULL;
    size_t count = 0;
    status result =
        check_library(ffnn_result_columns(model, 0, NULL, 0, &columns, &count), STATUS_MODEL);
    for (size_t i = 0; !result && i < count; i++)
        if (columns[i].kind == FFNN_RESULT_SCORE)
            result = names_add(scores, span_of(columns[i].name));
    ffnn_buffer_free(columns);
    return result;
}

static status find_scores(const ffnn_model *model, const names *wanted, size_t *places)
{
    names scores = {0};
    name_index sorted = {0};
    status result = list_scores(model, &scores);
    if (!result)
        result = name_index_create(&sorted, &scores);
    for (size_t i = 0; !result && i < wanted->count; i++) {
        const char *name = wanted->items[i];
        if (name_index_find(&sorted, span_of(name), &places[i]) == 1)
            continue;
        if (!parse_count(name, &places[i]) || --places[i] >= scores.count)
            result = FAIL(STATUS_USAGE,
                          "--jacobian-of: no output column is '%s'; give a name such as '%s', or "
                          "a number from 1 to %zu",
                          name, scores.count ? scores.items[0] : "", scores.count);
    }
    name_index_free(&sorted);
    names_free(&scores);
    return result;
}

static status add_derivatives(const names *wanted, ffnn_model **model)
{
    ffnn_model *made = NULL;
    if (wanted->count == 0) {
        const ffnn_status call = ffnn_model_jacobian(*model, NULL, 0, &made);
        return replace_model(
            call, call == FFNN_ERR_LIMIT ? "--jacobian (see --jacobian-of)" : "--jacobian", &made,
            model);
    }
    size_t *places = calloc(wanted->count, sizeof *places);
    status result = places ? find_scores(*model, wanted, places) : FAIL_MEMORY();
    if (!result)
        result = replace_model(ffnn_model_jacobian(*model, places, wanted->count, &made),
                               "--jacobian-of", &made, model);
    free(places);
    return result;
}

/* With --select, a file may load although it is not supported as a whole. The whole is tried first,
 * as FFNN_ERR_ARGUMENT from a single call would not say whether --layers or --select is wrong. */
static status load_file(const options *given, ffnn_model **model)
{
    const names *select = &given->select;
    ffnn_load_options settings = FFNN_LOAD_OPTIONS_INIT;
    settings.layers = given->layers;
    ffnn_model *made = NULL;
    ffnn_status call = ffnn_model_load(given->model_path, &settings, model);
    if (call == FFNN_OK && select->count > 0)
        return replace_model(ffnn_model_select(*model, select->items, select->count, &made),
                             "--select", &made, model);
    if (call == FFNN_ERR_UNSUPPORTED && select->count > 0) {
        settings.select = select->items;
        settings.select_count = select->count;
        call = ffnn_model_load(given->model_path, &settings, model);
        if (call == FFNN_ERR_ARGUMENT && !given->layers)
            return FAIL(STATUS_USAGE, "--select: %s", ffnn_last_error());
    }
    if (call == FFNN_ERR_IO) /* its message names the file */
        return FAIL(STATUS_MODEL, "%s", ffnn_last_error());
    const status result = check_library(call, STATUS_MODEL);
    return result ? FAIL(result, "%s: %s", given->model_path, failure_message()) : STATUS_OK;
}

status load_model(const options *given, ffnn_model **model)
{
    status result = load_file(given, model);
    if (!result && given->columns.count > 0)
        result = set_columns(&given->columns, model);
    if (!result && (given->rule.is_given || given->label_type.is_given || given->labels.count > 0))
        result = set_classes(given, model);
    if (!result && given->threshold)
        result = set_threshold(given->threshold, model);
    if (!result && (given->jacobian || given->jacobian_of.count > 0))
        result = add_derivatives(&given->jacobian_of, model);
    ffnn_model *made = NULL;
    if (!result && given->precision.is_given)
        result = replace_model(
            ffnn_model_with_precision(*model, (ffnn_precision)given->precision.value, &made),
            "--precision", &made, model);
    return result;
}
