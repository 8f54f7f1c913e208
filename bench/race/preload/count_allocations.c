/* For LD_PRELOAD: counts every request for memory, from any thread. The race reads the count. It is
 * kept out of the program itself, where it would slow the peers that allocate. */
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

atomic_long race_allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void *malloc(size_t size)
{
    race_allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    race_allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    race_allocations++;
    return __libc_realloc(memory, size);
}

void *memalign(size_t alignment, size_t size)
{
    race_allocations++;
    return __libc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    race_allocations++;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel returns an address as a number */
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}
