/*
 * The host process that stands for a guest process, and whose wait status is that process's. The
 * command that starts it returns once it is ready, and leaves it for the engine to reap.
 */
#pragma once

#include "process.h"
#include "sentry/host/run/sandbox.h"

struct waiter_process {
    pid_t pid; /* 0 in the waiter itself */
    int channel;
    int preserved; /* how many descriptors, from 3 on, the waiter is to pass on */
};

/* preserved.c. Fails unless they are open, and of a kind that a guest may have. */
int preserved_count(const struct invocation *invocation);

/* As fork. In the waiter, fail() hands its message to the parent until waiter_ready. */
struct waiter_process waiter_fork(const struct invocation *invocation,
                                  const struct oci_process *process, bool detached);

/* In the waiter. */
/* Tells the parent that a step is done, and waits to be told to go on. */
void waiter_pause(void);
void waiter_ready(void);
_Noreturn void waiter_finish(const struct outcome *outcome);

/* In the parent. */
/* Waits for the next pause, or until it is ready. Fails with its message if it fails. */
void waiter_await(const struct waiter_process *waiter);
void waiter_continue(const struct waiter_process *waiter);
void waiter_write_pid(const struct invocation *invocation, pid_t pid);
/* Passes signals on until it ends, and returns its status as a shell would. */
int waiter_follow(const struct waiter_process *waiter);
