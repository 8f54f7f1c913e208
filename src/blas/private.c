/* A private static OpenBLAS that starts no thread and takes no lock. The linker's --wrap sends its
 * internal calls here (cmake/OpenBLAS.cmake), and a probe checks at configure time that this works.
 */
#include <strings.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/thread_local.h"
#include "blas/blas.h"

/* sgemm packs a block of each matrix here: a few megabytes for our tiles. Only the pages that it
 * touches are ever resident. */
#define BUFFER_BYTES ((size_t)32 << 20)

const char ffnn_blas_linkage[] = "private";

static FFNN_THREAD_LOCAL void *current_buffer;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
extern int blas_cpu_number, blas_num_threads;
int __wrap_blas_thread_init(void);
void *__wrap_blas_memory_alloc(int position);
void __wrap_blas_memory_free(void *buffer);
const char *__wrap_gotoblas_corename(void);
const char *__real_gotoblas_corename(void) __attribute__((weak)); /* not in a build for one CPU */
int ffnn_blas_decline(void);
int ffnn_blas_permit(int transposes_a, int transposes_b, long m, long n, long k);

/* Start no threads. */
int __wrap_blas_thread_init(void)
{
    blas_cpu_number = 1;
    blas_num_threads = 1;
    return 0;
}

/* Bypass the buffer table, with its lock and its limit on callers. */
void *__wrap_blas_memory_alloc(int position)
{
    (void)position;
    return current_buffer;
}

void __wrap_blas_memory_free(void *buffer)
{
    (void)buffer;
}

/* The small-matrix kernels for AVX-512 and SVE, and the direct ones for SME, can call malloc, so
 * whatever asks whether to use one is told no. The generated header has a line for each such
 * question in this copy of OpenBLAS. */
int ffnn_blas_decline(void)
{
    return 0;
}

/* Except that sgemm's for AVX-512 allocates only for a last, partial vector of outputs. OpenBLAS
 * asks in column-major terms, so its m is our outputs. */
int ffnn_blas_permit(int transposes_a, int transposes_b, long m, long n, long k)
{
    return !transposes_a && !transposes_b && m % 16 == 0 &&
           (double)m * (double)n * (double)k <= (double)FFNN_BLAS_SMALL_PRODUCT;
}

#define DECLINE(name) int __wrap_##name(void) __attribute__((alias("ffnn_blas_decline")));
#define PERMIT(core)                                                                               \
    int __wrap_sgemm_small_matrix_permit_##core(int, int, long, long, long)                        \
        __attribute__((alias("ffnn_blas_permit")));
#include "blas_declined.h"
#undef DECLINE
#undef PERMIT

/* Newer versions turn to the SME kernels by the core's name, so during a product it has none. */
const char *__wrap_gotoblas_corename(void)
{
    return current_buffer ? "" : __real_gotoblas_corename();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

bool ffnn_blas_is_thread_safe(void)
{
    return true; /* as the probe has checked */
}

bool ffnn_blas_permits_small_kernels(const char *core)
{
    static const char *const permitted[] = {
#define DECLINE(name)
#define PERMIT(name) #name,
#include "blas_declined.h"
        NULL};
    for (const char *const *name = permitted; *name; name++)
        if (strcasecmp(core, *name) == 0)
            return true;
    return false;
}

ffnn_status ffnn_blas_workspace_create(ffnn_blas_workspace *workspace, bool needs_buffer)
{
    if (!needs_buffer)
        return FFNN_OK;
    void *buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (buffer == MAP_FAILED)
        return ffnn_fail(FFNN_ERR_MEMORY, "out of memory for sgemm's buffer of 32 MiB");
    *workspace = (ffnn_blas_workspace){buffer, BUFFER_BYTES};
    return FFNN_OK;
}

void ffnn_blas_workspace_destroy(ffnn_blas_workspace *workspace)
{
    if (workspace->buffer)
        munmap(workspace->buffer, BUFFER_BYTES);
    *workspace = (ffnn_blas_workspace){0};
}

void ffnn_blas_enter(const ffnn_blas_workspace *workspace)
{
    current_buffer = workspace->buffer;
}

void ffnn_blas_leave(void)
{
    current_buffer = NULL;
}
