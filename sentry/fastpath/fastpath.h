/* Route 2, on the sentry's side: what the stub is given, so that it can answer later calls alone.
 */
#pragma once

#include "sentry/kernel/task/task.h"
#include "sentry/syscalls/syscall.h"

void fastpath_start(struct published *table);
/* Around each call. The second may park. */
void fastpath_begin_call(struct task *task, const struct syscall *call);
void fastpath_end_call(struct task *task, const struct syscall *call, long result);
/* Before the task resumes, so that none can learn of a change and then miss it. */
void fastpath_publish(struct task *task);
