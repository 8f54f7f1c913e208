/* The words that stand for an enumeration's values, in options and in what the command prints. */
#ifndef FFNN_CLI_CHOICES_H
#define FFNN_CLI_CHOICES_H

#include <stdbool.h>

typedef enum { FORMAT_CSV, FORMAT_TSV, FORMAT_NPY, FORMAT_PARQUET } output_format;
typedef enum { BAD_ROW_STOP, BAD_ROW_SKIP, BAD_ROW_BLANK } bad_row_choice;

/* A list of them is in the order that help shows, and ends with a NULL word. */
typedef struct {
    const char *word;
    int value;
} choice_word;

extern const choice_word format_words[], bad_row_words[], route_words[], label_type_words[],
    rule_words[], precision_words[], decimal_words[];

/* What an option was set to. Zeroed is not given. */
typedef struct {
    bool is_given;
    int value;
} choice;

static inline int chosen(choice option, int usual)
{
    return option.is_given ? option.value : usual;
}

/* Not given if `word` is not in the list. */
choice find_choice(const choice_word *words, const char *word);
const char *word_for(const choice_word *words, int value);

/* The words with '|' between them. */
typedef struct {
    char text[64];
} listed_words;
listed_words list_words(const choice_word *words);

#endif
