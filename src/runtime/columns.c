/* A model's input columns, and finding them in a table's header. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/error.h"
#include "base/text.h"
#include "runtime/model.h"

const char *ffnn_model_column_name(const ffnn_model *model, size_t column)
{
    return column < ffnn_model_input_width(model) ? ffnn_graph_column_name(&model->graph, column)
                                                  : NULL;
}

static ffnn_column column_of(const ffnn_model *model, size_t column)
{
    return column < ffnn_model_input_width(model) ? model->plan->columns[column] : (ffnn_column){0};
}

ffnn_column_kind ffnn_model_column_kind(const ffnn_model *model, size_t column)
{
    return column_of(model, column).kind;
}

int ffnn_model_column_is_imputed(const ffnn_model *model, size_t column)
{
    return column_of(model, column).is_imputed;
}

size_t ffnn_model_category_count(const ffnn_model *model, size_t column)
{
    return ffnn_vocabulary_count(column_of(model, column).vocabulary);
}

const char *ffnn_model_category(const ffnn_model *model, size_t column, size_t index)
{
    return ffnn_vocabulary_text(column_of(model, column).vocabulary, index);
}

int32_t ffnn_model_category_code(const ffnn_model *model, size_t column, const char *text,
                                 size_t length)
{
    if (!model || column >= model->graph.input_width || (!text && length))
        return FFNN_CODE_UNKNOWN;
    return ffnn_vocabulary_code(model->plan->columns[column].vocabulary, text, length);
}

/* Ways to spell a name, from strict to forgiving. Only the header is ever renamed, so that "x<5"
 * cannot stand in for a model's "x>5". */
typedef enum { EXACT, FOLDED, RENAMED, SPELLING_COUNT } spelling;

#define UNBOUND SIZE_MAX
#define REPEATED (SIZE_MAX - 1)

static bool is_blank(wchar_t c)
{
    return iswspace((wint_t)c) || c == 0xA0; /* no-break space */
}

/* In the calling thread's locale, which is UTF-8 here. NULL if memory runs out. */
static char *respell(const char *name, spelling how)
{
    const size_t length = how == EXACT ? SIZE_MAX : mbstowcs(NULL, name, 0);
    if (length == SIZE_MAX)
        return strdup(name);
    wchar_t *buffer = calloc(length + 2, sizeof *buffer);
    char *text = calloc(length + 2, MB_CUR_MAX);
    if (!buffer || !text) {
        free(buffer);
        free(text);
        return NULL;
    }
    wchar_t *start = buffer + 1, *end = start + mbstowcs(start, name, length);
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        *--end = 0;
    /* skl2onnx keeps letters, digits and '+', and puts '_' before a leading digit. */
    for (wchar_t *c = start; c < end; c++)
        *c = how == RENAMED && !iswalnum((wint_t)*c) && *c != '+' ? '_'
                                                                  : (wchar_t)towlower((wint_t)*c);
    if (how == RENAMED && iswdigit((wint_t)*start))
        *--start = '_';
    (void)wcstombs(text, start, (length + 1) * MB_CUR_MAX);
    free(buffer);
    return text;
}

typedef struct {
    const ffnn_model *model;
    const char *const *header;
    size_t count;
    size_t *positions;
    size_t *claimed_by; /* for each header entry */
    char **keys;        /* likewise */
    ffnn_name_map by_key;
} binding;

static ffnn_status index_header(binding *b, spelling how)
{
    for (size_t i = 0; i < b->count; i++) {
        if (b->claimed_by[i] != UNBOUND)
            continue;
        b->keys[i] = respell(b->header[i], how);
        if (!b->keys[i])
            return ffnn_no_memory("column names");
        const bool seen = ffnn_name_map_get(&b->by_key, b->keys[i], NULL);
        FFNN_TRY(ffnn_name_map_put(&b->by_key, b->keys[i], seen ? REPEATED : i));
    }
    return FFNN_OK;
}

static ffnn_status claim(binding *b, size_t column, const char *key)
{
    const char *name = ffnn_model_column_name(b->model, column);
    size_t found = 0;
    if (!ffnn_name_map_get(&b->by_key, key, &found))
        return FFNN_OK;
    if (found == REPEATED) {
        char matches[512] = "";
        for (size_t i = 0; i < b->count; i++)
            if (b->keys[i] && strcmp(b->keys[i], key) == 0)
                ffnn_list_append(matches, sizeof matches, "'", b->header[i]);
        return ffnn_fail(FFNN_ERR_ARGUMENT, "column '%s' is duplicated or ambiguous: %s match it",
                         name, matches);
    }
    if (b->claimed_by[found] != UNBOUND)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "column '%s' is ambiguous: it could be '%s' or '%s'",
                         b->header[found], ffnn_model_column_name(b->model, b->claimed_by[found]),
                         name);
    b->claimed_by[found] = column;
    b->positions[column] = found;
    return FFNN_OK;
}

static ffnn_status bind_spelled(binding *b, spelling how)
{
    ffnn_status status = index_header(b, how);
    for (size_t column = 0; column < b->model->graph.input_width && status == FFNN_OK; column++) {
        if (b->positions[column] != UNBOUND)
            continue;
        char *key =
            respell(ffnn_model_column_name(b->model, column), how == EXACT ? EXACT : FOLDED);
        status = key ? claim(b, column, key) : ffnn_no_memory("column names");
        free(key);
    }
    ffnn_name_map_clear(&b->by_key);
    for (size_t i = 0; i < b->count; i++) {
        free(b->keys[i]);
        b->keys[i] = NULL;
    }
    return status;
}

static ffnn_status bind(binding *b)
{
    const size_t width = b->model->graph.input_width;
    memset(b->positions, 0xFF, width * sizeof *b->positions);
    memset(b->claimed_by, 0xFF, b->count * sizeof *b->claimed_by);
    for (spelling how = EXACT; how < SPELLING_COUNT; how++)
        FFNN_TRY(bind_spelled(b, how));

    char missing[1024] = "";
    size_t missing_count = 0;
    for (size_t column = 0; column < width; column++) {
        if (b->positions[column] == UNBOUND) {
            ffnn_list_append(missing, sizeof missing, "'",
                             ffnn_model_column_name(b->model, column));
            missing_count++;
        }
    }
    if (missing_count)
        return ffnn_fail(FFNN_ERR_ARGUMENT, "missing %zu of the model's %zu columns: %s",
                         missing_count, width, missing);
    return FFNN_OK;
}

ffnn_status ffnn_model_bind_columns(const ffnn_model *model, const char *const *header,
                                    size_t count, size_t *positions)
{
    if (!model || !positions || (count && !header))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "model, header or positions is NULL");
    if (!ffnn_model_column_name(model, 0))
        return ffnn_fail(FFNN_ERR_ARGUMENT, "the model's columns have no names");
    for (size_t i = 0; i < count; i++)
        if (!header[i])
            return ffnn_fail(FFNN_ERR_ARGUMENT, "header entry %zu is NULL", i);

    binding b = {model,
                 header,
                 count,
                 positions,
                 calloc(count + 1, sizeof(size_t)),
                 calloc(count + 1, sizeof(char *)),
                 {0}};
    /* Where the system lacks this locale, uselocale() changes nothing. */
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    const locale_t callers = uselocale(utf8);
    /* glibc loads the decoder on first use, and falls back to ASCII if it has no memory for it. */
    const bool has_memory =
        b.claimed_by && b.keys && (utf8 ? mbstowcs(NULL, "\xC3\xA9", 0) == 1 : errno != ENOMEM);
    const ffnn_status status = has_memory ? bind(&b) : ffnn_no_memory("column names");
    uselocale(callers);
    if (utf8)
        freelocale(utf8);
    free(b.claimed_by);
    free(b.keys);
    return status;
}
