/* A run allocates nothing and uses little stack; on one thread, it takes no lock and makes no
 * system call. Each is checked from a new session's first run, so nothing may wait for first use.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ffnn_r.h"
#include "interpose.h"
#include "process.h"
#include "subjects.h"

/* As docs/guarantees.md states them. */
#define RUN_STACK_LIMIT ((size_t)64 << 10)
#define LOAD_STACK_LIMIT ((size_t)64 << 10)

static const size_t row_counts[] = {1, 2, 5, 17, 40, 100, 600};
#define MOST_ROWS 600

typedef struct {
    const ffnn_model *model;
    ffnn_session *session;
    float *input, *output;
    double *doubles;
    int32_t *classes;
    arrow_column *batch;
    ffnn_table *table;
    uint8_t is_bad[MOST_ROWS];
    bool succeeded;
    usage before, after;
} workload;

/* Every call that a real-time loop may make. */
static void *run_every_way(void *argument)
{
    workload *work = argument;
    ffnn_port_info output = FFNN_PORT_INFO_INIT;
    ffnn_changes changes = FFNN_CHANGES_INIT;
    work->before = current_usage();
    bool failed = ffnn_model_output(work->model, 0, &output);
    for (size_t i = 0; i < COUNT(row_counts); i++) {
        const size_t rows = row_counts[i], width = ffnn_model_input_width(work->model);
        failed |= ffnn_run(work->session, work->input, rows, work->output);
        if (rows < MOST_ROWS)
            failed |=
                ffnn_run_strided(work->session, work->input, 2 * width, rows, work->output, 0);
        if (rows < MOST_ROWS)
            failed |= ffnn_run_double(work->session, work->doubles, 0, rows, work->output, 0);
        work->batch->array.length = (int64_t)rows;
        if (rows < MOST_ROWS)
            failed |= ffnn_table_run(work->table, &work->batch->array, work->output, work->is_bad);
        failed |= ffnn_find_bad_rows(work->model, work->input, FFNN_MATRIX_FLOAT, 0, rows,
                                     work->output, work->is_bad);
        failed |= ffnn_compare_scores(work->model, work->output, work->output, work->is_bad, rows,
                                      &changes);
        if (output.width > 1)
            failed |= ffnn_top_classes(work->model, 0, work->output, rows, 2, work->classes);
        if (output.rule != FFNN_RULE_NONE)
            failed |= ffnn_classify(work->model, 0, work->output, rows, work->classes);
    }
    failed |= ffnn_run(work->session, NULL, 1, work->output) != FFNN_ERR_ARGUMENT;
    /* This message is formatted, and names a column. */
    char message[128];
    work->batch->array.children[0]->n_buffers += 99;
    failed |= !ffnn_table_run_r(work->table, &work->batch->array, work->output, NULL, message,
                                sizeof message) ||
              strncmp(message, "column ", strlen("column ")) != 0;
    work->batch->array.children[0]->n_buffers -= 99;
    work->after = current_usage();
    work->succeeded = !failed;
    return NULL;
}

/* On a new thread, whose first touch of thread-local data could allocate. Returns the stack used.
 */
static size_t call_on_new_thread(void *(*function)(void *), void *argument)
{
    enum { STACK_SIZE = 1 << 20, PAINT = 0xA5 };
    static _Alignas(4096) unsigned char stack[STACK_SIZE];
    memset(stack, PAINT, sizeof stack);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    assert_int_equal(pthread_create(&thread, &attributes, function, argument), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);

    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    return sizeof stack - untouched;
}

/* From here on, any system call but exit kills the process. */
static bool forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    const struct sock_fprog filter = {COUNT(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static bool run_without_system_calls(void *argument)
{
    workload *work = argument;
    if (!forbid_system_calls())
        return false;
    run_every_way(work);
    return work->succeeded;
}

static size_t deepest_run;

static void check_session(workload *work, ffnn_route route, int threads)
{
    work->session = try_session(work->model, threads, route);
    assert_non_null(work->session);
    assert_ok(ffnn_table_bind(work->session, &work->batch->schema, NULL, 0, &work->table));
    if (threads == 1)
        assert_int_equal(run_in_child(run_without_system_calls, work), 0);

    const size_t stack_used = call_on_new_thread(run_every_way, work);
    assert_true(work->succeeded);
    assert_int_equal(work->after.requests, work->before.requests);
    if (threads == 1)
        assert_int_equal(work->after.locks, work->before.locks);
    assert_in_range(stack_used, 1, RUN_STACK_LIMIT);
    deepest_run = stack_used > deepest_run ? stack_used : deepest_run;
    ffnn_table_free(work->table);
    ffnn_session_free(work->session);
}

static void check_model(const ffnn_model *model)
{
    const size_t inputs = MOST_ROWS * ffnn_model_input_width(model);
    const size_t outputs = MOST_ROWS * ffnn_model_output_width(model);
    workload work = {.model = model,
                     .input = plain_input(model, MOST_ROWS),
                     .output = calloc(outputs, sizeof(float)),
                     .doubles = calloc(inputs, sizeof(double)),
                     .classes = calloc(outputs, sizeof(int32_t))};
    work.batch = table_of(model, work.input, MOST_ROWS);
    for (size_t i = 0; i < inputs; i++)
        work.doubles[i] = (double)work.input[i];
    for (ffnn_route route = 0; route < ROUTE_COUNT; route++) {
        check_session(&work, route, 1);
        check_session(&work, route, 2);
    }
    free(work.input);
    free(work.output);
    free(work.doubles);
    free(work.classes);
    arrow_free_all();
}

static void test_runs_are_real_time_safe_on_every_instruction_set(void **state)
{
    (void)state;
    for (int set = 0; next_instruction_set(&set);) {
        for (subject_kind kind = 0; kind < SUBJECT_COUNT; kind++) {
            subject made = subject_make(kind);
            check_model(made.model);
            subject_free(&made);
        }
    }
    print_message("deepest stack in a run: %zu bytes\n", deepest_run);
}

static void test_short_precisions_are_real_time_safe(void **state)
{
    (void)state;
    for (int set = 0; next_integer_set(&set);) {
        for (subject_kind kind = SUBJECT_SPARSE; kind < SUBJECT_COUNT; kind++) {
            subject made = subject_make(kind);
            for (ffnn_precision each = FFNN_PRECISION_INT16; each <= FFNN_PRECISION_INT8; each++) {
                ffnn_model *shorter;
                assert_ok(ffnn_model_with_precision(made.model, each, &shorter));
                check_model(shorter);
                ffnn_model_free(shorter);
            }
            subject_free(&made);
        }
    }
}

typedef struct {
    const char *path;
    const ffnn_load_options *options;
    ffnn_model *model;
} loading;

static void *load(void *argument)
{
    loading *file = argument;
    ffnn_model_load(file->path, file->options, &file->model);
    return NULL;
}

static void check_exported_model(const char *path, const ffnn_load_options *options)
{
    loading file = {path, options, NULL};
    assert_in_range(call_on_new_thread(load, &file), 1, LOAD_STACK_LIMIT);
    assert_non_null(file.model);
    check_model(file.model);
    ffnn_model_free(file.model);
}

static void test_runs_of_exported_models_are_real_time_safe(void **state)
{
    (void)state;
    for_each_exported_model(check_exported_model);
}

/* Those with a large scale go through the C library's text conversions. */
static void test_reading_decimals_allocates_nothing(void **state)
{
    (void)state;
    subject made = subject_make(SUBJECT_TINY);
    arrow_column *batch = table_of(made.model, made.input, 1);
    arrow_column *decimal = arrow_plain("d:76,70,256", 1, (uint64_t[]){1, 2, 3, 4}, 32);
    batch->schema.children[0] = &decimal->schema;
    batch->array.children[0] = &decimal->array;
    ffnn_session *session = try_session(made.model, 1, FFNN_ROUTE_AUTOMATIC);
    ffnn_table *table;
    float *output = arrow_copy(NULL, made.outputs * sizeof *output);
    assert_ok(ffnn_table_bind(session, &batch->schema, NULL, 0, &table));
    const usage before = current_usage();
    assert_ok(ffnn_table_run(table, &batch->array, output, NULL));
    assert_int_equal(current_usage().requests, before.requests);
    assert_int_equal(current_usage().locks, before.locks);
    ffnn_table_free(table);
    ffnn_session_free(session);
    arrow_free_all();
    subject_free(&made);
}

static bool make_a_forbidden_call(void *argument)
{
    (void)argument;
    return forbid_system_calls() && getppid() > 0;
}

static void test_the_instruments_notice(void **state)
{
    (void)state;
    const int status = run_in_child(make_a_forbidden_call, NULL);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);

    /* Starting and stopping a worker must allocate and lock, inside the library. */
    subject made = subject_make(SUBJECT_DENSE);
    const usage before = current_usage();
    ffnn_session_free(try_session(made.model, 2, FFNN_ROUTE_AUTOMATIC));
    assert_true(current_usage().requests > before.requests);
    assert_true(current_usage().locks > before.locks);
    subject_free(&made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_runs_are_real_time_safe_on_every_instruction_set),
        cmocka_unit_test(test_short_precisions_are_real_time_safe),
        cmocka_unit_test(test_runs_of_exported_models_are_real_time_safe),
        cmocka_unit_test(test_reading_decimals_allocates_nothing),
        cmocka_unit_test(test_the_instruments_notice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
