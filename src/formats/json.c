/* Jansson's lexer ignores a failed allocation, and then aborts or overruns its buffer. So a parse
 * must never see one: it takes its memory from the pool, and a failure jumps out of it. That needs
 * our own allocator in Jansson, which is why the build links a private copy. */
#include "formats/json.h"

#include <setjmp.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/text.h"
#include "base/thread_local.h"

typedef struct {
    ffnn_memory_pool *pool;
    jmp_buf on_failure;
} parse;

/* NULL outside a parse. The rest of Jansson checks its allocations, and gets them from malloc(). */
static FFNN_THREAD_LOCAL parse *current;

static void *allocate(size_t bytes)
{
    if (!current)
        return malloc(bytes);
    void *block = ffnn_memory_new(current->pool, bytes, 1);
    if (!block)
        longjmp(current->on_failure, 1);
    return block;
}

static void release(void *block)
{
    if (!current)
        free(block);
}

__attribute__((constructor)) static void set_up_jansson(void)
{
    json_set_alloc_funcs(allocate, release);
    /* Left to itself, it would open a file for this. */
    size_t seed = 0;
    if (getentropy(&seed, sizeof seed) == 0)
        json_object_seed(seed);
}

static ffnn_status parse_in_pool(ffnn_memory_pool *pool, const char *text, size_t length,
                                 const char *what, json_t **root)
{
    parse state = {.pool = pool};
    json_error_t error;
    if (setjmp(state.on_failure)) {
        current = NULL;
        return ffnn_memory_failure(pool);
    }
    current = &state;
    *root = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    current = NULL;
    return *root ? FFNN_OK
                 : ffnn_fail(FFNN_ERR_FORMAT, "%s is not valid JSON: %s", what, error.text);
}

/* Jansson takes any locale's decimal point for one byte, and aborts where it is longer. */
ffnn_status ffnn_json_parse(ffnn_memory_pool *pool, const char *text, size_t length,
                            const char *what, json_t **root)
{
    locale_t callers;
    FFNN_TRY(ffnn_enter_c_locale(&callers));
    const ffnn_status status = parse_in_pool(pool, text, length, what, root);
    ffnn_leave_c_locale(callers);
    return status;
}

const char *ffnn_json_print(ffnn_memory_pool *pool, const json_t *value)
{
    locale_t callers;
    if (ffnn_enter_c_locale(&callers) != FFNN_OK)
        return NULL;
    const size_t length = json_dumpb(value, NULL, 0, JSON_ENCODE_ANY);
    char *text = ffnn_memory_zeroed(pool, length + 1, 1);
    if (text && (!length || json_dumpb(value, text, length, JSON_ENCODE_ANY) != length)) {
        (void)ffnn_no_memory("the model's metadata");
        text = NULL;
    }
    ffnn_leave_c_locale(callers);
    return text;
}

/* ---- What the linker gives Jansson in place of libc's; see CMakeLists.txt ---- */

/* libc's fills one buffer that all threads share, the host's among them. */
struct lconv *__wrap_localeconv(void);
struct lconv *__wrap_localeconv(void)
{
    static struct lconv c_locale = {.decimal_point = "."};
    return &c_locale;
}

/* Jansson mentions stdin in a function that we never call. Debug information would name a variable,
 * and that crashes GNU ld 2.40 in the archive's partial link. */
void __wrap_stdin(void);
void __wrap_stdin(void)
{
}
