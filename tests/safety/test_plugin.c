/* The library as a plug-in: this program is not linked to it, and opens it with dlopen. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "interpose.h"
#include "process.h"
#include "subjects.h"

enum { WIDTH = 256, ROWS = 256, REPEATS = 50 };

/* The function `name` of an open library. */
#define FROM(library, name) (__extension__(__typeof__(name) *) dlsym(library, #name))

void openblas_set_num_threads(int count);
int openblas_get_num_threads(void);

static float weights[WIDTH * WIDTH], input[ROWS * WIDTH], output[ROWS * WIDTH];

static void *open_library(void)
{
    void *library = dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail_msg("%s", dlerror());
    return library;
}

/* A session on a layer that doubles its input. */
static ffnn_session *open_doubler(void *library, int threads)
{
    for (size_t i = 0; i < WIDTH; i++)
        weights[i * WIDTH + i] = 2;
    for (size_t i = 0; i < COUNT(input); i++)
        input[i] = (float)i;
    ffnn_builder *builder;
    ffnn_model *model;
    ffnn_session *session;
    const ffnn_session_options options = {
        .size = sizeof options, .threads = threads, .route = FFNN_ROUTE_BLAS};
    assert_int_equal(FROM(library, ffnn_builder_create)(&builder), FFNN_OK);
    assert_int_equal(FROM(library, ffnn_builder_input)(builder, NULL, WIDTH), FFNN_OK);
    assert_int_equal(FROM(library, ffnn_builder_dense)(builder, NULL, NULL, WIDTH, WIDTH, weights,
                                                       FFNN_INPUTS_BY_OUTPUTS, NULL),
                     FFNN_OK);
    assert_int_equal(FROM(library, ffnn_builder_build)(builder, &model), FFNN_OK);
    assert_int_equal(FROM(library, ffnn_session_create)(model, &options, &session), FFNN_OK);
    FROM(library, ffnn_builder_free)(builder);
    FROM(library, ffnn_model_free)(model);
    return session;
}

static void use_library(void *library)
{
    ffnn_session *session = open_doubler(library, 2);
    memset(output, 0, sizeof output);
    assert_int_equal(FROM(library, ffnn_run)(session, input, ROWS, output), FFNN_OK);
    for (size_t i = 0; i < COUNT(output); i++)
        assert_true(output[i] == 2 * input[i]);
    FROM(library, ffnn_session_free)(session);

    ffnn_model *model;
    assert_int_equal(FROM(library, ffnn_model_load)("no such file", NULL, &model), FFNN_ERR_IO);
}

static bool succeed(void *argument)
{
    (void)argument;
    return true;
}

static void test_dlopen_and_dlclose_repeat_cleanly(void **state)
{
    (void)state;
    usage settled = {0};
    long settled_kib = 0;
    for (int i = 0; i < REPEATS; i++) {
        void *library = open_library();
        assert_int_equal(count_threads(), 1);
        use_library(library);
        assert_int_equal(dlclose(library), 0);
        assert_null(dlopen(LIBRARY_PATH, RTLD_NOW | RTLD_NOLOAD));
        assert_true(threads_settle_at(1));
        if (i == 2) { /* by when the loader has made its own tables */
            settled = current_usage();
            settled_kib = status_kib("VmSize");
        }
    }
    assert_int_equal(current_usage().blocks, settled.blocks);
    assert_int_equal(current_usage().mapped_bytes, settled.mapped_bytes);
    assert_true(status_kib("VmSize") < settled_kib + 4096);
    /* A fork handler left behind would point into unmapped code. */
    assert_int_equal(run_in_child(succeed, NULL), 0);
}

typedef struct {
    __typeof__(ffnn_run) *run;
    __typeof__(ffnn_model_load) *load;
    ffnn_session *session;
    pthread_barrier_t meeting;
    long requests_in_run;
    ffnn_status status;
} visitor;

static void *run_then_outlive_the_library(void *argument)
{
    visitor *it = argument;
    const long before = current_usage().requests;
    it->status = it->run(it->session, input, ROWS, output);
    it->requests_in_run = current_usage().requests - before;
    ffnn_model *model;
    it->load("no such file", NULL, &model); /* leaves this thread a message to free at its end */
    pthread_barrier_wait(&it->meeting);
    pthread_barrier_wait(&it->meeting);
    return NULL;
}

/* In an opened library, a thread's first touch of thread-local data allocates by default. */
static void test_a_new_thread_runs_without_allocating_and_may_outlive_the_library(void **state)
{
    (void)state;
    void *library = open_library();
    visitor it = {.run = FROM(library, ffnn_run),
                  .load = FROM(library, ffnn_model_load),
                  .session = open_doubler(library, 1)};
    pthread_t thread;
    pthread_barrier_init(&it.meeting, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, run_then_outlive_the_library, &it), 0);
    pthread_barrier_wait(&it.meeting);
    FROM(library, ffnn_session_free)(it.session);
    dlclose(library);
    pthread_barrier_wait(&it.meeting);
    pthread_join(thread, NULL);
    assert_int_equal(it.status, FFNN_OK);
    assert_int_equal(it.requests_in_run, 0);
}

/* This program exports a cblas_sgemm, as a host with an OpenBLAS of its own does. */
static int calls_into_host;

void cblas_sgemm(void);
void cblas_sgemm(void)
{
    calls_into_host++;
}

static void test_the_hosts_openblas_is_neither_used_nor_changed(void **state)
{
    (void)state;
    void *host_blas = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL);
    assert_non_null(host_blas);
    FROM(host_blas, openblas_set_num_threads)(3);
    assert_true(FROM(RTLD_DEFAULT, cblas_sgemm) == cblas_sgemm);

    void *library = open_library();
    use_library(library);
    assert_int_equal(calls_into_host, 0);
    assert_int_equal(FROM(host_blas, openblas_get_num_threads)(), 3);
    dlclose(library);
    assert_int_equal(FROM(host_blas, openblas_get_num_threads)(), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dlopen_and_dlclose_repeat_cleanly),
        cmocka_unit_test(test_a_new_thread_runs_without_allocating_and_may_outlive_the_library),
        cmocka_unit_test(test_the_hosts_openblas_is_neither_used_nor_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
