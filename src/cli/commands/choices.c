#include "commands/choices.h"

#include <stdio.h>
#include <string.h>

#include "ffnn.h"

const choice_word format_words[] = {{"csv", FORMAT_CSV},
                                    {"tsv", FORMAT_TSV},
                                    {"npy", FORMAT_NPY},
                                    {"parquet", FORMAT_PARQUET},
                                    {0}};
const choice_word bad_row_words[] = {
    {"stop", BAD_ROW_STOP}, {"skip", BAD_ROW_SKIP}, {"blank", BAD_ROW_BLANK}, {0}};
const choice_word route_words[] = {{"automatic", FFNN_ROUTE_AUTOMATIC},
                                   {"blas", FFNN_ROUTE_BLAS},
                                   {"reproducible", FFNN_ROUTE_REPRODUCIBLE},
                                   {0}};
const choice_word label_type_words[] = {{"integer", FFNN_LABELS_INTEGER},
                                        {"string", FFNN_LABELS_STRING},
                                        {"real", FFNN_LABELS_REAL},
                                        {"boolean", FFNN_LABELS_BOOLEAN},
                                        {0}};
const choice_word rule_words[] = {{"none", FFNN_RULE_NONE},
                                  {"largest", FFNN_RULE_LARGEST},
                                  {"threshold", FFNN_RULE_THRESHOLD},
                                  {"multilabel", FFNN_RULE_MULTILABEL},
                                  {0}};
const choice_word precision_words[] = {{"float32", FFNN_PRECISION_FLOAT32},
                                       {"int16", FFNN_PRECISION_INT16},
                                       {"int8", FFNN_PRECISION_INT8},
                                       {0}};
const choice_word decimal_words[] = {{"point", '.'}, {"comma", ','}, {0}};

choice find_choice(const choice_word *words, const char *word)
{
    while (words->word && strcmp(words->word, word) != 0)
        words++;
    return (choice){words->word != NULL, words->value};
}

const char *word_for(const choice_word *words, int value)
{
    while (words->word && words->value != value)
        words++;
    return words->word ? words->word : "unknown";
}

listed_words list_words(const choice_word *words)
{
    listed_words list = {""};
    for (; words->word; words++) {
        const size_t used = strlen(list.text);
        (void)snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? "|" : "",
                       words->word);
    }
    return list;
}
