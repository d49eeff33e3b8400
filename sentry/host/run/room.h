/* How much is left of the memory and the disks that a sandbox shares with the host. */
#pragma once

#include "host/support.h"

enum pool_kind {
    POOL_MACHINE,
    POOL_CGROUP_V1,
    POOL_CGROUP_V2,
    POOL_DISK,
};

struct pool {
    enum pool_kind kind;
    const char *path;
};

struct room {
    uint64_t total; /* 0 if it is not known */
    uint64_t available;
    uint64_t shared; /* of memory: what files in memory hold */
    uint64_t kills;  /* of a cgroup: how often the kernel has killed for it */
};

/* The machine's memory, and each cgroup around this process that limits it. */
struct pool *room_find_memory(size_t *count);
/* Allocates nothing. */
struct room room_measure(const struct pool *pool);
