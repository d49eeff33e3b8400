/* The arguments that a guest's host calls are pinned to, for the table and for those who obey it.
 */
#pragma once

#include "base.h"

#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/sched.h>

#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif

/* A host process whose parent is the sentry. It gets no say in the exit signal. */
#define GUEST_FORK_FLAGS CLONE_PARENT
#define GUEST_THREAD_FLAGS \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

#define GUEST_MAP_FLAGS \
    (MAP_SHARED | MAP_PRIVATE | MAP_DROPPABLE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | \
     MAP_GROWSDOWN | MAP_NORESERVE | MAP_POPULATE | MAP_STACK | MAP_FIXED_NOREPLACE)
#define GUEST_PROTECTIONS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define GUEST_REMAP_FLAGS (MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)

#define GUEST_ADVICE \
    MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTNEED, MADV_FREE, \
        MADV_REMOVE, MADV_DONTFORK, MADV_DOFORK, MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTDUMP, \
        MADV_DODUMP, MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_COLD, MADV_PAGEOUT, \
        MADV_POPULATE_READ, MADV_POPULATE_WRITE

#define GUEST_PLAIN_FUTEXES FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET
#define GUEST_MOVING_FUTEXES FUTEX_REQUEUE, FUTEX_CMP_REQUEUE, FUTEX_WAKE_OP

static inline bool value_is_among(int value, const int *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] == value)
            return true;
    }
    return false;
}

#define VALUE_IS_AMONG(value, ...) \
    value_is_among(value, (const int[]){__VA_ARGS__}, \
                   sizeof((const int[]){__VA_ARGS__}) / sizeof(int))
