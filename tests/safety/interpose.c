#include "interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* dlsym allocates, so the allocator behind these is reached by its second name. */
#ifdef UNDER_ASAN
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif
void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);

static atomic_long requests, locks, blocks, block_bytes, mapped_bytes;
static _Thread_local long still_granted;
static _Thread_local bool is_refusing, is_refusing_for_good, is_exempt;

usage current_usage(void)
{
#ifdef UNDER_ASAN /* whose strdup and the like allocate without passing through here */
    blocks = 0;
#endif
    return (usage){requests, locks, blocks, block_bytes, mapped_bytes};
}

void refuse_after(long granted, bool for_good)
{
    still_granted = granted;
    is_refusing = true;
    is_refusing_for_good = for_good;
}

void refuse_nothing(void)
{
    is_refusing = false;
}

static bool is_refused(void)
{
    if (is_exempt)
        return false;
    requests++;
    if (!is_refusing || still_granted-- > 0)
        return false;
    is_refusing = is_refusing_for_good;
    errno = ENOMEM;
    return true;
}

static long bytes_in(void *block)
{
#ifdef UNDER_ASAN
    block = NULL;
#endif
    return block ? (long)malloc_usable_size(block) : 0;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    block_bytes += bytes_in(block);
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

void *malloc(size_t size)
{
    return is_refused() ? NULL : counted(REAL(malloc)(size));
}

void *calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : counted(REAL(calloc)(count, size));
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    const long bytes_before = bytes_in(block);
    void *moved = is_refused() ? NULL : REAL(realloc)(block, size);
    if (moved)
        block_bytes += bytes_in(moved) - bytes_before;
    return moved;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return is_refused() ? NULL : counted(REAL(memalign)(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    void *allocated = aligned_alloc(alignment, size);
    if (!allocated)
        return ENOMEM;
    *block = allocated;
    return 0;
}

void free(void *block)
{
    blocks -= block != NULL;
    block_bytes -= bytes_in(block);
    REAL(free)(block);
}

static long whole_pages(size_t length)
{
    const long page = getpagesize();
    return ((long)length + page - 1) / page * page;
}

void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset)
{
    if (is_refused())
        return MAP_FAILED;
    void *mapping = (void *)syscall(SYS_mmap, address, length, protection, flags, file, offset);
    if (mapping != MAP_FAILED)
        mapped_bytes += whole_pages(length);
    return mapping;
}

int munmap(void *address, size_t length)
{
    mapped_bytes -= whole_pages(length);
    return (int)syscall(SYS_munmap, address, length);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument)
{
    static __typeof__(pthread_create) *next;
    if (is_refused())
        return EAGAIN;
#ifdef UNDER_ASAN
    extern __typeof__(pthread_create) REAL(pthread_create);
    next = REAL(pthread_create);
#endif
    if (!next)
        *(void **)&next = dlsym(RTLD_NEXT, "pthread_create");
    return next(thread, attributes, start, argument);
}

/* This fails as a whole, since glibc itself leaks if it fails half way. */
locale_t newlocale(int categories, const char *name, locale_t base)
{
    static __typeof__(newlocale) *next;
    if (is_refused())
        return (locale_t)0;
    is_exempt = true;
    if (!next)
        *(void **)&next = dlsym(RTLD_NEXT, "newlocale");
    const locale_t made = next(categories, name, base);
    is_exempt = false;
    return made;
}

#define COUNT_LOCK(name, type)                                                                     \
    int name(type *lock) /* NOLINT(bugprone-macro-parentheses) */                                  \
    {                                                                                              \
        static int (*next)(type *); /* NOLINT(bugprone-macro-parentheses) */                       \
        if (!next)                                                                                 \
            *(void **)&next = dlsym(RTLD_NEXT, #name);                                             \
        locks++;                                                                                   \
        return next(lock);                                                                         \
    }

COUNT_LOCK(pthread_mutex_lock, pthread_mutex_t)
COUNT_LOCK(pthread_mutex_trylock, pthread_mutex_t)
COUNT_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t)
COUNT_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t)
COUNT_LOCK(pthread_spin_lock, pthread_spinlock_t)
COUNT_LOCK(sem_wait, sem_t)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
