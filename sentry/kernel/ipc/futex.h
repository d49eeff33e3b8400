/*
 * The futex operations that the stub does not serve alone. The host keeps the queues. Robust and
 * priority-inheriting futexes hold guest tids, so they are built here from plain waits and wakes.
 * All of these act on the current thread, and park.
 */
#pragma once

#include "sentry/kernel/task/task.h"

/* A wait ends with -ERESTARTSYS if there is a signal to take. timeout replaces the guest's. */
MUST_CHECK long futex_wait(const uint64_t arguments[6], const struct timespec *timeout);
/* A wake, a requeue or a wake-op. */
long futex_call(const uint64_t arguments[6]);

/* flags may hold FUTEX_PRIVATE_FLAG. The deadline is on this clock. */
MUST_CHECK long futex_lock_pi(guest_address address, int flags, bool only_try, clockid_t clock,
                              int64_t deadline);
MUST_CHECK long futex_unlock_pi(guest_address address, int flags);

/* As the task leaves its memory: marks its robust futexes, and clears its tid for a joiner. */
void futex_release_all(struct task *task);
