/* Why a row is bad, in words. */
#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/blob.h"
#include "base/sizes.h"
#include "base/text.h"
#include "encodings/utf8.h"
#include "runtime/float_mode.h"
#include "runtime/model.h"
#include "table/bad_rows.h"

enum { MOST_QUOTED = 100, QUOTE_SIZE = MOST_QUOTED + sizeof "'...'" + 4 };
enum { REASON_SIZE = 2 * QUOTE_SIZE + 128 };

/* One line of UTF-8, whatever the bytes are. */
static void quote(ffnn_text text, char out[QUOTE_SIZE])
{
    char copy[MOST_QUOTED + 4] = "";
    memcpy(copy, text.start, ffnn_min(text.length, sizeof copy - 1));
    size_t end = 0;
    while (end < ffnn_min(text.length, MOST_QUOTED)) {
        const size_t length = ffnn_utf8_decode(copy + end, sizeof copy - end, NULL);
        if (!length || (unsigned char)copy[end] < ' ' || copy[end] == 0x7F)
            copy[end] = '?';
        end += ffnn_max(length, 1);
    }
    (void)snprintf(out, QUOTE_SIZE, "'%.*s%s'", (int)end, copy, end < text.length ? "..." : "");
}

/* False unless the row holds the exact value, as an integer. */
static bool print_integer(const ffnn_input *row, size_t column, char out[QUOTE_SIZE])
{
    const double number = ffnn_input_number(row, column);
    const int64_t *integers = ffnn_input_integers(row);
    if (row->type != FFNN_INT64 && fabs(number) < FFNN_DOUBLE_INTEGERS)
        return number == trunc(number) && snprintf(out, QUOTE_SIZE, "%.0f", number) > 0;
    if (integers && (double)integers[column] == number)
        return snprintf(out, QUOTE_SIZE, "%" PRId64, integers[column]) > 0;
    return integers && (double)(uint64_t)integers[column] == number &&
           snprintf(out, QUOTE_SIZE, "%" PRIu64, (uint64_t)integers[column]) > 0;
}

/* With the fewest digits that give the number back. */
static void print_real(double number, bool is_float, char out[QUOTE_SIZE])
{
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(out, QUOTE_SIZE, "%.*g", digits, number);
        if ((is_float ? (double)strtof(out, NULL) : strtod(out, NULL)) == number)
            break;
    }
}

static ffnn_text text_of(const char *string)
{
    return (ffnn_text){string, string ? strlen(string) : 0};
}

static void print_value(const ffnn_model *model, const ffnn_input *row, size_t column,
                        bool was_float, char out[QUOTE_SIZE])
{
    const double number = ffnn_input_number(row, column);
    const bool is_text = ffnn_model_column_kind(model, column) == FFNN_COLUMN_TEXT;
    const ffnn_strings *texts = &model->graph.texts;
    if (isnan(number))
        (void)snprintf(out, QUOTE_SIZE, "a missing value");
    else if (is_text && number == FFNN_CODE_UNKNOWN)
        (void)snprintf(out, QUOTE_SIZE, "some text");
    else if (is_text && number >= 0 && number < (double)texts->count && number == trunc(number))
        quote(text_of(texts->items[(size_t)number]), out);
    else if (!print_integer(row, column, out))
        print_real(number, was_float || row->type == FFNN_FLOAT32, out);
}

static void describe(const ffnn_model *model, const ffnn_input *row, ffnn_blame blame,
                     const ffnn_cell *cell, char *reason)
{
    static const char *const reasons[] = {
        [FFNN_CAUSE_MISSING] = "and the model has no imputer for it",
        [FFNN_CAUSE_INFINITE] = "which is not a finite number",
        [FFNN_CAUSE_TOO_LARGE] = "which is too large for float32",
        [FFNN_CAUSE_UNKNOWN] = "which the model does not know",
        [FFNN_CAUSE_NO_SUCH_INDEX] = "which is outside the model's table",
        [FFNN_CAUSE_FRACTION] = "and the model takes whole numbers",
        [FFNN_CAUSE_OUT_OF_RANGE] = "which is outside the range of the model's integers",
        [FFNN_CAUSE_UNDEFINED] = "for which the model has no result",
    };
    char column[QUOTE_SIZE], value[QUOTE_SIZE];
    const char *name =
        cell->column_name ? cell->column_name : ffnn_model_column_name(model, blame.column);
    if (name)
        quote(text_of(name), column);
    else
        (void)snprintf(column, sizeof column, "%zu (counting from 0)", blame.column);
    if (cell->text.start)
        quote(cell->text, value);
    else
        print_value(model, row, blame.column, cell->was_float, value);
    const bool spells_missing = cell->text.start && isnan(ffnn_input_number(row, blame.column));
    (void)snprintf(reason, REASON_SIZE, "column %s holds %s, %s%s", column, value,
                   spells_missing ? "a missing value, " : "", reasons[blame.cause]);
}

ffnn_status ffnn_describe_blame(ffnn_session *session, const ffnn_input *row, ffnn_blame blame,
                                const ffnn_cell *cell, const char **reason)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    if (!blame.cause) {
        *reason = "the model's result is NaN";
        return FFNN_OK;
    }
    if (!session->reason)
        session->reason = ffnn_blob_new(REASON_SIZE, 1);
    if (!session->reason)
        return ffnn_no_memory("an explanation");
    locale_t callers;
    FFNN_TRY(ffnn_enter_c_locale(&callers));
    describe(session->model, row, blame, cell, session->reason);
    ffnn_leave_c_locale(callers);
    *reason = session->reason;
    return FFNN_OK;
}

ffnn_status ffnn_explain_row(ffnn_session *session, const void *row, ffnn_matrix_type type,
                             const char *const *cells, const char **reason, size_t *column)
{
    ffnn_input input;
    ffnn_blame blame;
    if (!session || !row || !reason)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "session, row or reason is NULL");
    FFNN_TRY(ffnn_matrix_input(session->model, row, type, 0, &input));
    FFNN_TRY(ffnn_session_enter(session));
    ffnn_status status = ffnn_blame_row(session, &input, &blame);
    if (status == FFNN_OK) {
        const char *cell = cells && blame.cause ? cells[blame.column] : NULL;
        status = ffnn_describe_blame(session, &input, blame, &(ffnn_cell){.text = text_of(cell)},
                                     reason);
    }
    ffnn_session_leave(session);
    if (column && status == FFNN_OK)
        *column = blame.column;
    return status;
}
