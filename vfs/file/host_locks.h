/*
 * The host's side of the locks on a file that its programs use too. There the whole sandbox is one
 * owner, which holds what any of its processes does. Nothing here parks.
 */
#pragma once

#include "kernel/node.h"

#include <fcntl.h>

/* One for flock, and one for ranges. A zeroed one holds nothing. */
struct host_lock {
    bool open;
    int descriptor;
};

/* A descriptor on which to lock the file; -EOPNOTSUPP if it is the sandbox's alone. */
int host_locks_descriptor(struct file *file);
MUST_CHECK int host_lock_open(struct host_lock *lock, int descriptor);
bool host_lock_can_write(const struct host_lock *lock);
/* Gives up what it holds. */
void host_lock_close(struct host_lock *lock, bool whole);

/* type is F_RDLCK, F_WRLCK or F_UNLCK. -EAGAIN if a program of the host's is in the way. */
int host_lock_set_whole(const struct host_lock *lock, int type);
int host_lock_set_range(const struct host_lock *lock, int type, int64_t start, int64_t last);
/* As F_GETLK, for what the host's programs hold. */
MUST_CHECK int host_lock_test(int descriptor, int type, int64_t start, int64_t last,
                              struct flock *answer);
