/*
 * Blocking, waking and time inside the sentry.
 *
 * Every syscall handler, timer and host watch runs under one mutex, the kernel lock.
 * A handler runs on its task's own small stack (a fiber), and gives the lock up only inside the
 * functions marked "parks" here, or between kernel_unlock and kernel_lock. So state needs no lock
 * of its own, but anything may have changed after a call that parks: hold references across it.
 *
 * A fiber may resume on another host thread, so sentry code uses neither errno nor thread-local
 * variables. Its stack is FIBER_STACK_BYTES: no unbounded recursion and no large arrays.
 * Callbacks (wakers, timers, host watches) run on no fiber and must not park.
 */
#pragma once

#include "list.h"

#define FIBER_STACK_BYTES (256 * KIB)

/* Results that the dispatcher turns into a restart or EINTR, with Linux's meanings. */
#define ERESTARTSYS 512    /* restart if no handler runs, or it has SA_RESTART */
#define ERESTARTNOINTR 513 /* always restart */
#define ERESTARTNOHAND 514 /* restart only if no handler runs */

/* Times are nanoseconds; deadlines are on CLOCK_MONOTONIC. */
#define DEADLINE_NEVER INT64_MAX
int64_t clock_monotonic(void);
int64_t clock_realtime(void);
/* The deadline that lies a duration from now. It saturates at DEADLINE_NEVER. */
int64_t deadline_after(int64_t duration);

/* A zeroed queue is ready for use. It must be empty when it is freed. */
struct wait_queue {
    struct list waiters;
};

#define WAIT_ANY UINT32_MAX

struct waiter {
    struct list_link link;
    uint32_t events; /* poll bits, or any bits the two sides agree on */
    /* May unlink this waiter, but no other of the same queue. */
    void (*wake)(struct waiter *waiter, uint32_t events);
    void *context;
};

void wait_queue_add(struct wait_queue *queue, struct waiter *waiter);
void wait_queue_remove(struct waiter *waiter);
/* Calls every waiter whose events meet these. POLLERR and POLLHUP meet all. */
void wait_queue_wake(struct wait_queue *queue, uint32_t events);

/* Makes a waiter that ends the calling fiber's wait_sleep. For waiting on several queues. */
void waiter_for_caller(struct waiter *waiter, uint32_t events);

/*
 * Parks. The one interruptible way to block. Returns 0 when woken, which may be spurious,
 * -ETIMEDOUT at the deadline, or -ERESTARTSYS if the task has a signal to take.
 */
MUST_CHECK int wait_sleep(int64_t deadline);
/* Parks: wait_sleep on a single queue. */
MUST_CHECK int wait_on(struct wait_queue *queue, uint32_t events, int64_t deadline);
/* Parks, and ignores signals. Only for waits that the guest cannot prolong. */
void wait_on_uninterruptibly(struct wait_queue *queue);
/* Parks for a moment, so that a long loop lets other tasks in. Returns 0 or -ERESTARTSYS. */
MUST_CHECK int wait_breathe(void);

/*
 * A lock that may be held across parking. A zeroed one is free. Taking it parks.
 * docs/architecture.md lists them all, in the order in which they nest.
 */
struct sleep_lock {
    bool held;
    struct wait_queue queue;
};
void sleep_lock_take(struct sleep_lock *lock);
void sleep_lock_release(struct sleep_lock *lock);

/* A one-shot timer. Zero it, set fire, and cancel it before it is freed. */
struct timer {
    void (*fire)(struct timer *timer);
    int64_t deadline;
    bool armed;
    struct timer *child, *sibling, *back; /* the heap's own */
};
void timer_start(struct timer *timer, int64_t deadline); /* moves it if it is armed */
void timer_cancel(struct timer *timer);

/* Edge-triggered readiness of a non-blocking host descriptor. Stop it before closing that. */
struct host_watch {
    void (*ready)(struct host_watch *watch, uint32_t events);
    int descriptor;
};
MUST_CHECK int host_watch_start(struct host_watch *watch, int descriptor);
void host_watch_stop(struct host_watch *watch);

/* Bracket a brief host call that touches no shared state, so that other cores can serve. */
void kernel_unlock(void);
void kernel_lock(void);
/* Whether a host thread has had to wait for it lately. */
bool kernel_lock_is_contended(void);
/* Closes a host descriptor when the lock is next given up, or at kernel_close_now. */
void kernel_close_later(int descriptor);
void kernel_close_now(void);

/* Parks while a worker thread runs slow host I/O (fsync, a large copy) without the lock. */
long wait_for_worker(long (*work)(void *context), void *context);
