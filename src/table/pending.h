/* Every column of a model is real, so no string has a code. */
#ifndef FFNN_TABLE_PENDING_H
#define FFNN_TABLE_PENDING_H

#define ffnn_model_category_code(model, column, text, length) (-1)
#define ffnn_model_category_count(model, column) 0
#define ffnn_model_column_kind(model, column) 0
#define FFNN_COLUMN_INTEGER 1
#define FFNN_COLUMN_TEXT 2

#endif
