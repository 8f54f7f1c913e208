#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void check_status(ffnn_status actual, ffnn_status expected, const char *words, const char *file,
                  int line)
{
    if (actual == expected && strstr(ffnn_last_error(), words))
        return;
    print_error("status %d, \"%s\"; expected %d, \"%s\"\n", (int)actual,
                actual == FFNN_OK ? "" : ffnn_last_error(), (int)expected, words);
    _fail(file, line);
}

void check_close(const float *actual, const double *expected, size_t count, double tolerance,
                 const char *file, int line)
{
    for (size_t i = 0; i < count; i++) {
        const double a = actual[i], e = expected[i];
        if (a == e || (isnan(a) && isnan(e)) ||
            (isfinite(e) && fabs(a - e) <= tolerance * (1 + fabs(e))))
            continue;
        print_error("number %zu of %zu is %.9g, expected %.9g (%s)\n", i, count, a, e,
                    ffnn_instruction_set());
        _fail(file, line);
    }
}

static uint32_t random_bits(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

size_t random_below(uint64_t *seed, size_t limit)
{
    return (size_t)((uint64_t)random_bits(seed) * limit >> 32);
}

float random_float(uint64_t *seed)
{
    return (float)(random_bits(seed) >> 8) * 0x1p-23f - 1;
}

void random_fill(uint64_t *seed, float *numbers, size_t count, unsigned zero_percent)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = random_below(seed, 100) < zero_percent ? 0 : random_float(seed);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory) {
        fail_msg("out of memory");
        abort();
    }
    return memory;
}

static size_t whole_pages(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (bytes + page - 1) / page * page;
}

void *guarded_alloc(size_t bytes)
{
    const size_t usable = whole_pages(bytes);
    char *block = mmap(NULL, usable + whole_pages(1), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(block != MAP_FAILED);
    assert_int_equal(mprotect(block + usable, whole_pages(1), PROT_NONE), 0);
    return block + usable - bytes;
}

void guarded_free(void *memory, size_t bytes)
{
    munmap((char *)memory + bytes - whole_pages(bytes), whole_pages(bytes) + whole_pages(1));
}

ffnn_session *open_session(const ffnn_model *model, int threads, ffnn_route route)
{
    ffnn_session_options options = FFNN_SESSION_OPTIONS_INIT;
    options.threads = threads;
    options.route = route;
    ffnn_session *session = NULL;
    assert_ok(ffnn_session_create(model, &options, &session));
    return session;
}

void run_model(const ffnn_model *model, const float *input, size_t rows, float *output)
{
    ffnn_session *session = open_session(model, 1, FFNN_ROUTE_AUTOMATIC);
    assert_ok(ffnn_run(session, input, rows, output));
    ffnn_session_free(session);
}
