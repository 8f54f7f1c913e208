/* Many threads on one model. These also run under ThreadSanitizer, and on the shared OpenBLAS. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "subjects.h"

enum { MOST_THREADS = 600 };

typedef struct {
    bool (*work)(void *shared, size_t index);
    void *shared;
    size_t index;
    pthread_t thread;
    bool succeeded;
} member;

static pthread_barrier_t all_ready;

static void *start_member(void *argument)
{
    member *me = argument;
    pthread_barrier_wait(&all_ready);
    me->succeeded = me->work(me->shared, me->index);
    return NULL;
}

/* Start `count` threads at once, and assert that `work` returns true on each. */
static void run_together(size_t count, bool (*work)(void *, size_t), void *shared)
{
    static member members[MOST_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_barrier_init(&all_ready, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        members[i] = (member){.work = work, .shared = shared, .index = i};
        assert_int_equal(pthread_create(&members[i].thread, &attributes, start_member, &members[i]),
                         0);
    }
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(members[i].thread, NULL);
        failures += !members[i].succeeded;
    }
    pthread_barrier_destroy(&all_ready);
    pthread_attr_destroy(&attributes);
    assert_int_equal(failures, 0);
}

/* Most take the BLAS route, since OpenBLAS by itself crashes under this many callers. */
static bool score_on_own_session(void *shared, size_t index)
{
    const subject *made = shared;
    const ffnn_route route = index % 10 < 3 ? (ffnn_route)(index % 10) : FFNN_ROUTE_BLAS;
    ffnn_session *session = try_session(made->model, index % 49 == 0 ? 2 : 1, route);
    pthread_barrier_wait(&all_ready);
    const bool is_right = session && subject_scores_right(made, session, 1 + index % 7) &&
                          subject_scores_right(made, session, route == FFNN_ROUTE_BLAS ? 100 : 30);
    ffnn_session_free(session);
    return is_right;
}

static void test_600_threads_share_a_model(void **state)
{
    (void)state;
    const subject_kind kinds[] = {SUBJECT_TINY, SUBJECT_DENSE};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        subject made = subject_make(kinds[i]);
        run_together(MOST_THREADS, score_on_own_session, &made);
        subject_free(&made);
    }
}

static void test_workers_give_right_answers_call_after_call(void **state)
{
    (void)state;
    for (subject_kind kind = 0; kind < SUBJECT_COUNT; kind++) {
        subject made = subject_make(kind);
        for (ffnn_route route = 0; route < ROUTE_COUNT; route++) {
            ffnn_session *session = try_session(made.model, 4, route);
            for (size_t rows = made.rows; rows > 0; rows /= 3)
                assert_true(subject_scores_right(&made, session, rows));
            ffnn_session_free(session);
        }
        subject_free(&made);
    }
}

/* A model, a model made from it and a session on each, all of which share weights. */
typedef struct {
    subject made;
    ffnn_model *models[2];
    ffnn_session *sessions[2];
} family;

static family make_family(void)
{
    family it = {.made = subject_make(SUBJECT_TINY)};
    it.models[0] = it.made.model;
    it.made.model = NULL;
    assert_int_equal(ffnn_model_with_classes(it.models[0], 0, FFNN_RULE_LARGEST, NULL, 0,
                                             FFNN_LABELS_INTEGER, &it.models[1]),
                     FFNN_OK);
    it.sessions[0] = try_session(it.models[0], 2, FFNN_ROUTE_AUTOMATIC);
    it.sessions[1] = try_session(it.models[1], 1, FFNN_ROUTE_BLAS);
    return it;
}

static bool use_then_free(void *shared, size_t index)
{
    family *it = shared;
    ffnn_session *session =
        index < 2 ? try_session(it->models[index], 1, FFNN_ROUTE_BLAS) : it->sessions[index - 2];
    if (index < 2)
        ffnn_model_free(it->models[index]);
    const bool is_right = subject_scores_right(&it->made, session, 20);
    ffnn_session_free(session);
    return is_right;
}

static void test_handles_may_be_freed_in_any_order(void **state)
{
    (void)state;
    for (size_t order = 0; order < 24; order++) {
        family it = make_family();
        size_t left[] = {0, 1, 2, 3};
        for (size_t count = 4, choice = order; count > 0; choice /= count--) {
            assert_true(use_then_free(&it, left[choice % count]));
            left[choice % count] = left[count - 1];
        }
        subject_free(&it.made);

        it = make_family();
        run_together(4, use_then_free, &it);
        subject_free(&it.made);
    }
}

typedef struct {
    subject made;
    ffnn_session *session;
    atomic_int refusals;
} contest;

static bool compete_for_the_session(void *shared, size_t index)
{
    (void)index;
    contest *it = shared;
    const size_t count = it->made.rows * it->made.outputs;
    float *output = malloc(count * sizeof *output);
    bool is_right = true;
    for (const time_t end = time(NULL) + 30; is_right && it->refusals < 20 && time(NULL) < end;) {
        memset(output, 0, count * sizeof *output);
        const ffnn_status status = ffnn_run(it->session, it->made.input, it->made.rows, output);
        if (status != FFNN_ERR_BUSY) {
            is_right = status == FFNN_OK && subject_matches(&it->made, output, it->made.rows);
            continue;
        }
        for (size_t i = 0; i < count; i++)
            is_right &= output[i] == 0;
        it->refusals++;
        sched_yield();
    }
    free(output);
    return is_right;
}

static void test_a_session_refuses_a_second_caller(void **state)
{
    (void)state;
    contest it = {.made = subject_make(SUBJECT_DENSE)};
    for (int threads = 1; threads <= 2; threads++) {
        it.session = try_session(it.made.model, threads, FFNN_ROUTE_AUTOMATIC);
        it.refusals = 0;
        run_together(2, compete_for_the_session, &it);
        assert_true(it.refusals > 0);
        assert_true(subject_scores_right(&it.made, it.session, it.made.rows));
        ffnn_session_free(it.session);
    }
    subject_free(&it.made);
}

typedef struct {
    subject made;
    const arrow_column *batch;
    ffnn_table *tables[4];
} tables_to_share;

static bool score_the_batch(void *shared, size_t index)
{
    tables_to_share *it = shared;
    float *output = calloc(it->made.rows * it->made.outputs, sizeof *output);
    uint8_t *is_bad = calloc(it->made.rows, 1);
    ffnn_status status = FFNN_ERR_BUSY;
    while (status == FFNN_ERR_BUSY && sched_yield() == 0)
        status = ffnn_table_run(it->tables[index], &it->batch->array, output, is_bad);
    const bool is_right = status == FFNN_OK && subject_matches(&it->made, output, it->made.rows) &&
                          is_bad && !memchr(is_bad, 1, it->made.rows);
    ffnn_table_free(it->tables[index]);
    free(output);
    free(is_bad);
    return is_right;
}

/* Two tables share each session, and the last to be freed takes it and the model along. */
static void test_threads_and_their_workers_read_one_batch(void **state)
{
    (void)state;
    for (subject_kind kind = 0; kind < SUBJECT_COUNT; kind++) {
        tables_to_share it = {.made = subject_make(kind)};
        it.batch = table_of(it.made.model, it.made.input, it.made.rows);
        for (size_t i = 0; i < COUNT(it.tables); i += 2) {
            ffnn_session *session = try_session(it.made.model, 3, FFNN_ROUTE_AUTOMATIC);
            assert_ok(ffnn_table_bind(session, &it.batch->schema, NULL, 0, &it.tables[i]));
            assert_ok(ffnn_table_bind(session, &it.batch->schema, NULL, 0, &it.tables[i + 1]));
            ffnn_session_free(session);
        }
        ffnn_model_free(it.made.model);
        it.made.model = NULL;
        run_together(COUNT(it.tables), score_the_batch, &it);
        arrow_free_all();
        subject_free(&it.made);
    }
}

static bool fail_in_own_way(void *shared, size_t index)
{
    (void)shared;
    char path[32];
    snprintf(path, sizeof path, "missing-%zu.onnx", index);
    const bool was_empty = ffnn_last_error()[0] == 0;
    ffnn_model *model;
    ffnn_model_load(path, NULL, &model);
    pthread_barrier_wait(&all_ready);
    return was_empty && strstr(ffnn_last_error(), path);
}

static void test_each_thread_keeps_its_own_message(void **state)
{
    (void)state;
    run_together(8, fail_in_own_way, NULL);
}

typedef struct {
    const char *path;
    const ffnn_load_options *options;
    ffnn_model *model;
} exported;

static bool load_save_and_select(void *shared, size_t index)
{
    (void)index;
    const exported *file = shared;
    ffnn_port_info output = FFNN_PORT_INFO_INIT;
    ffnn_model_output(file->model, 0, &output);
    ffnn_model *own = NULL, *selected = NULL;
    void *data = NULL;
    size_t length;
    const bool succeeded = ffnn_model_load(file->path, file->options, &own) == FFNN_OK &&
                           ffnn_model_save_memory(file->model, &data, &length) == FFNN_OK &&
                           ffnn_model_select(file->model, &output.name, 1, &selected) == FFNN_OK;
    ffnn_buffer_free(data);
    ffnn_model_free(selected);
    ffnn_model_free(own);
    return succeeded;
}

static void share_exported_model(const char *path, const ffnn_load_options *options)
{
    exported file = {path, options, NULL};
    assert_ok(ffnn_model_load(path, options, &file.model));
    run_together(3, load_save_and_select, &file);
    ffnn_model_free(file.model);
}

static void test_threads_load_save_and_select_at_once(void **state)
{
    (void)state;
    for_each_exported_model(share_exported_model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_600_threads_share_a_model),
        cmocka_unit_test(test_workers_give_right_answers_call_after_call),
        cmocka_unit_test(test_handles_may_be_freed_in_any_order),
        cmocka_unit_test(test_a_session_refuses_a_second_caller),
        cmocka_unit_test(test_threads_and_their_workers_read_one_batch),
        cmocka_unit_test(test_each_thread_keeps_its_own_message),
        cmocka_unit_test(test_threads_load_save_and_select_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
