/*
 * Fibers, and the host threads that run them.
 *
 * Whichever host thread holds the kernel lock runs the fibers that are ready before it lets go: a
 * server, the poller or a worker. So waking a fiber never has to wake a host thread.
 */
#pragma once

#include "kernel/wait.h"

#include <stdatomic.h>

struct thread;

struct fiber {
    void *stack_pointer;
    char *stack;
    struct list_link link; /* among the ready, or the spare */
    bool parked;
    bool woken; /* while it was running, so the next park returns at once */
    bool finished;
    bool sleeping; /* in wait_sleep */
    void (*entry)(void *owner);
    void *owner;
    struct thread *thread;
    bool (*has_signal)(void *owner); /* NULL if nothing interrupts it */
};

/* The fiber that holds the kernel lock, or NULL. */
extern struct fiber *fiber_current;

/* Returns NULL if memory is short. It starts at its first wake, and is freed when entry returns. */
struct fiber *fiber_create(void (*entry)(void *owner), void *owner);
/* For one that was never woken. */
void fiber_discard(struct fiber *fiber);
void fiber_wake(struct fiber *fiber);
/* It may return without cause. */
void fiber_park(void);
/* Goes to the back of the ready queue. */
void fiber_yield(void);
_Noreturn void fiber_exit(void);

/* In place of kernel_unlock, for a host thread that is on no fiber. */
void scheduler_run_and_unlock(void);
/* Puts a host futex wake off until the kernel lock is free, so the sleeper cannot preempt it. */
void scheduler_wake_later(_Atomic uint32_t *word);

/* Starts a host thread, before the sentry's filter is on. cpus has CPUS_MAX bits, or is NULL. */
void scheduler_spawn(void (*entry)(void *argument), void *argument, const uint64_t *cpus);
/* Returns once they are all past the calls that starting takes. */
void scheduler_await_spawned(void);

/* These start their host threads. */
void servers_start(const uint64_t *cpus);
void workers_start(void);

/* Wakes the fibers of whichever threads have rung any bell. */
void servers_collect_all(void);

void poller_prepare(void);
_Noreturn void poller_run(void);
/* After poller_prepare. */
void timers_start(void);
