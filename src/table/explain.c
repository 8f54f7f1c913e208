/* Why a row is bad, in words. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/sizes.h"
#include "base/text.h"
#include "runtime/float_mode.h"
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
        const size_t length = ffnn_utf8_length(copy + end);
        if (!length || (unsigned char)copy[end] < ' ' || copy[end] == 0x7F)
            copy[end] = '?';
        end += ffnn_max(length, 1);
    }
    (void)snprintf(out, QUOTE_SIZE, "'%.*s%s'", (int)end, copy, end < text.length ? "..." : "");
}

/* With the fewest digits that give the number back. */
static void print_number(const ffnn_input *row, size_t column, char out[QUOTE_SIZE])
{
    const double number = row->type == FFNN_FLOAT64 ? ((const double *)row->data)[column]
                                                    : (double)((const float *)row->data)[column];
    for (int digits = 1; digits <= 17; digits++) {
        (void)snprintf(out, QUOTE_SIZE, "%.*g", digits, number);
        if ((row->type == FFNN_FLOAT64 ? strtod(out, NULL) : (double)strtof(out, NULL)) == number)
            break;
    }
    if (number > -1e16 && number < 1e16 && number == (double)(int64_t)number)
        (void)snprintf(out, QUOTE_SIZE, "%.0f", number);
}

static void describe(const ffnn_model *model, const ffnn_input *row, ffnn_blame blame,
                     const char *name, ffnn_text cell, char *reason)
{
    static const char *const verdicts[] = {
        [FFNN_CAUSE_MISSING] = "a missing value, and the model has no imputer for it",
        [FFNN_CAUSE_INFINITE] = "which is not a finite number",
        [FFNN_CAUSE_TOO_LARGE] = "which is too large for float32",
    };
    char column[QUOTE_SIZE], value[QUOTE_SIZE] = "";
    name = name ? name : ffnn_model_column_name(model, blame.column);
    if (name)
        quote((ffnn_text){name, strlen(name)}, column);
    else
        (void)snprintf(column, sizeof column, "%zu (counting from 0)", blame.column);
    if (cell.start)
        quote(cell, value);
    else if (blame.cause != FFNN_CAUSE_MISSING)
        print_number(row, blame.column, value);
    (void)snprintf(reason, REASON_SIZE, "column %s holds %s%s%s", column, value,
                   value[0] ? ", " : "", verdicts[blame.cause]);
}

ffnn_status ffnn_describe_blame(ffnn_session *session, const ffnn_input *row, ffnn_blame blame,
                                const char *name, ffnn_text cell, const char **reason)
{
    FFNN_USE_DEFAULT_FLOAT_MODE();
    if (!blame.cause) {
        *reason = "the model's result is NaN";
        return FFNN_OK;
    }
    if (!session->reason)
        session->reason = malloc(REASON_SIZE);
    const locale_t c_locale = session->reason ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : 0;
    if (!c_locale)
        return ffnn_no_memory("an explanation");
    const locale_t callers = uselocale(c_locale);
    describe(session->model, row, blame, name, cell, session->reason);
    uselocale(callers);
    freelocale(c_locale);
    *reason = session->reason;
    return FFNN_OK;
}

ffnn_status ffnn_blame_row(ffnn_session *session, const ffnn_input *row, ffnn_blame *blame)
{
    *blame = ffnn_check_inputs(session->model, row, 0);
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
        status = ffnn_describe_blame(session, &input, blame, NULL,
                                     (ffnn_text){cell, cell ? strlen(cell) : 0}, reason);
    }
    ffnn_session_leave(session);
    if (column && status == FFNN_OK)
        *column = blame.column;
    return status;
}
