/* The system's shared OpenBLAS. Its settings belong to the host, so it is guarded from outside:
 * too many callers overflow its buffer table, and a fork during a call can hang. */
#include <cblas.h>
#include <pthread.h>

#include "base/error.h"
#include "blas/blas.h"

/* The table has at least 50 slots, and the host may want some. */
enum { MAX_CALLERS = 24 };

const char ffnn_blas_linkage[] = "shared";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int callers, forks_waiting;
static bool guards_fork;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    forks_waiting++;
    while (callers)
        pthread_cond_wait(&changed, &lock);
}

static void after_fork_in_parent(void)
{
    forks_waiting--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    forks_waiting = 0;
    pthread_cond_init(&changed, NULL);
    pthread_mutex_unlock(&lock);
}

/* Registered after OpenBLAS's own handler, so ours runs before it. */
__attribute__((constructor)) static void guard_fork(void)
{
    guards_fork = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

bool ffnn_blas_is_thread_safe(void)
{
    return openblas_get_parallel() != OPENBLAS_SEQUENTIAL;
}

/* It decides for itself, and has buffers of its own. */
bool ffnn_blas_permits_small_kernels(const char *core)
{
    (void)core;
    return true;
}

ffnn_status ffnn_blas_workspace_create(ffnn_blas_workspace *workspace, bool needs_buffer)
{
    (void)workspace;
    (void)needs_buffer;
    if (!ffnn_blas_is_thread_safe())
        return ffnn_fail(FFNN_ERR_UNSUPPORTED,
                         "the system's OpenBLAS is the serial build, which is not thread-safe; "
                         "install the pthread build");
    return guards_fork ? FFNN_OK : ffnn_no_memory("a fork handler");
}

void ffnn_blas_workspace_destroy(ffnn_blas_workspace *workspace)
{
    (void)workspace;
}

void ffnn_blas_enter(const ffnn_blas_workspace *workspace)
{
    (void)workspace;
    pthread_mutex_lock(&lock);
    while (callers == MAX_CALLERS || forks_waiting)
        pthread_cond_wait(&changed, &lock);
    callers++;
    pthread_mutex_unlock(&lock);
}

void ffnn_blas_leave(void)
{
    pthread_mutex_lock(&lock);
    callers--;
    if (forks_waiting)
        pthread_cond_broadcast(&changed);
    else
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}
