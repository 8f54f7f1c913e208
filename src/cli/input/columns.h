/* Which of a table's columns feed the model, and which are kept. */
#ifndef FFNN_CLI_COLUMNS_H
#define FFNN_CLI_COLUMNS_H

#include "input/reader.h"

/* From the reader's `header`, set its `header_index`, `kept_names` and `kept_positions`. */
status bind_kept_columns(reader *self);
/* Then set its `positions`. */
status bind_input_columns(reader *self);

/* A new array with a flag for each column of the header, or NULL. */
bool *mark_kept_columns(const reader *self);
/* Whether a column is one that no model was trained on. */
bool is_unnamed(const char *name);

#endif
