/* Stands between the whole process and the C library's allocator, mmap, threads and locks, to count
 * the calls and to make them fail. */
#ifndef FFNN_SAFETY_INTERPOSE_H
#define FFNN_SAFETY_INTERPOSE_H

#include <stdbool.h>

typedef struct {
    long requests;     /* allocations, mappings and thread creations asked for, on any thread */
    long locks;        /* mutexes, read-write locks, spin locks and semaphores taken */
    long blocks;       /* allocated and not yet freed; 0 under ASan, which finds leaks itself */
    long block_bytes;  /* in those blocks, as the allocator rounded them; 0 under ASan too */
    long mapped_bytes; /* mapped and not yet unmapped */
} usage;

usage current_usage(void);

/* Grant this thread `granted` more requests, then refuse one or, if `for_good`, all the rest. */
void refuse_after(long granted, bool for_good);
void refuse_nothing(void);

#endif
