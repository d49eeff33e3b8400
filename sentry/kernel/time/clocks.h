/*
 * The clocks that a guest can name, and waiting until one shows a given time.
 *
 * Wall clocks are the host's, so they agree with the vDSO. CPU clocks are sampled: the sentry looks
 * at one again at the earliest moment at which it could have reached its target.
 */
#pragma once

#include "kernel/wait.h"

#include <sys/time.h>
#include <sys/types.h>

#define NANOSECONDS_PER_MICROSECOND 1000L
#define NANOSECONDS_PER_MILLISECOND 1000000L

struct task;

static inline struct timeval timeval_from_nanoseconds(int64_t nanoseconds)
{
    return (struct timeval){nanoseconds / NANOSECONDS_PER_SECOND,
                            nanoseconds % NANOSECONDS_PER_SECOND / NANOSECONDS_PER_MICROSECOND};
}

enum clock_kind {
    CLOCK_OF_HOST,
    CLOCK_OF_PROCESS,
    CLOCK_OF_THREAD,
};

/* The low bits of a CPU clock's id. */
enum cpu_measure {
    MEASURE_PROFILE,
    MEASURE_USER,
    MEASURE_EXACT,
};

struct clock {
    enum clock_kind kind;
    int id; /* a clockid_t, a pid or a tid */
    enum cpu_measure measure;
    bool wakes_machine; /* one of the two alarm clocks */
};

/* For the caller. Fails with -EINVAL. */
MUST_CHECK int clock_find(clockid_t id, struct clock *clock);
/* Whether Linux has timers and sleeps on it. */
bool clock_has_timers(struct clock clock);
/* The clock that counts a relative time for this one: steps of the date do not move those. */
struct clock clock_for_durations(struct clock clock);
/* Nanoseconds, or -EINVAL if its owner is gone. A thread's clock parks. */
int64_t clock_read(struct clock clock);
/* The deadline at which to look again at a clock that shows now and has not reached target. */
int64_t clock_next_look(struct clock clock, int64_t now, int64_t target);

/* A thread's CPU time. It parks, and the task may be gone afterwards. */
void task_cpu_time(const struct task *task, int64_t *user, int64_t *system);

/* A one-shot timer on any clock. Zero it, set clock and fire, and cancel it before it is freed. */
struct clock_watch {
    struct clock clock;
    void (*fire)(struct clock_watch *watch);
    int64_t seen; /* what the clock last showed */

    int64_t target;
    struct timer timer;
    struct list_link link;
};

/* The first look is at the deadline, which may be 0. Neither parks, and fire is never called here.
 */
void clock_watch_start(struct clock_watch *watch, int64_t target, int64_t deadline);
void clock_watch_cancel(struct clock_watch *watch);
/* The time now, or for a thread's clock, which cannot be read without parking, the last seen. */
int64_t clock_watch_now(struct clock_watch *watch);
