/* Parsing JSON within a load's memory budget. There are two ways, as only a private copy of Jansson
 * may be given our allocator; a shared one serves where the system has no usable archive. */
#include "formats/json.h"

#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/thread_local.h"

static ffnn_status report(const json_error_t *error, const char *what)
{
    return ffnn_fail(FFNN_ERR_FORMAT, "%s is not valid JSON: %s", what, error->text);
}

#ifdef FFNN_PRIVATE_JANSSON

/* Jansson mentions stdin in a function that we never call; see CMakeLists.txt. Debug information
 * would name a variable, and that crashes GNU ld 2.40 in the archive's partial link. */
void __wrap_stdin(void);
void __wrap_stdin(void)
{
}

/* Jansson's lexer does not notice a failed allocation, so a parse takes its memory from the pool
 * and is abandoned at the first failure. */
typedef struct {
    ffnn_memory_pool *pool;
    jmp_buf on_failure;
} parse;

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

ffnn_status ffnn_json_parse(ffnn_memory_pool *pool, const char *text, size_t length,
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
    return *root ? FFNN_OK : report(&error, what);
}

void ffnn_json_release(json_t *root)
{
    (void)root;
}

#else

/* The allocator of a shared copy is the host's, so the need is estimated from the punctuation. */
ffnn_status ffnn_json_parse(ffnn_memory_pool *pool, const char *text, size_t length,
                            const char *what, json_t **root)
{
    size_t bytes = 2 * length;
    for (size_t i = 0; i < length; i++)
        bytes += text[i] == '{' ? 256 : text[i] == '[' ? 128 : text[i] == ',' ? 64 : 0;
    FFNN_TRY(ffnn_memory_charge(pool, bytes, 1));

    json_error_t error;
    errno = 0;
    *root = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    if (errno == ENOMEM) {
        json_decref(*root);
        return ffnn_no_memory(what);
    }
    return *root ? FFNN_OK : report(&error, what);
}

void ffnn_json_release(json_t *root)
{
    json_decref(root);
}

#endif
