/* Advisory locks: flock, and the POSIX and open-file-description locks of fcntl. */
#pragma once

#include "node.h"

#include <fcntl.h>

/* A node has this only while a lock is held on it or waited for. */
struct node_locks {
    struct list held;
    struct wait_queue changed;
    unsigned sleepers;
    /* A descriptor for the node was closed: its table loses the POSIX locks that it held. */
    void (*descriptor_closed)(struct node *node, const struct descriptor_table *table);
};
