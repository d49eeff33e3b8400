/*
 * Timers that send signals: the three interval timers, POSIX timers and RLIMIT_CPU.
 *
 * A process's timers are NULL until it first needs one. A child inherits none but the limit.
 */
#pragma once

#include "clocks.h"

#include <signal.h>

#define POSIX_TIMERS_MAX 65536 /* in the sandbox, whatever RLIMIT_SIGPENDING says */

struct process;

/* For a new process, and after RLIMIT_CPU has changed. It does not park. */
void process_timers_watch_limit(struct process *process);
/* Deletes the POSIX timers. The interval timers go on. */
void process_timers_exec(struct process *process);
void process_timers_exit(struct process *process);
/* For every signal that leaves a queue to be acted on: counts overruns and starts its timer again.
 */
void process_timers_signal_taken(struct process *process, siginfo_t *info);

/* Nanoseconds. A value of 0 means that the timer is off. */
struct timer_setting {
    int64_t value;
    int64_t interval;
};

/* The rest are the caller's. which is a valid ITIMER_*; with no setting, nothing changes. */
MUST_CHECK int interval_timer_exchange(int which, const struct timer_setting *setting,
                                       struct timer_setting *old);

/* What a POSIX timer does when it expires. */
struct timer_notice {
    int signal; /* or 0 */
    pid_t tid;  /* or 0, for the process */
    union sigval value;
};

/* Returns its id. With no notice it sends SIGALRM, with the id as the value. */
MUST_CHECK int posix_timer_create(struct clock clock, const struct timer_notice *notice);
/* These fail with -EINVAL if there is no such timer. The first may park. */
MUST_CHECK int posix_timer_exchange(int id, const struct timer_setting *setting, bool absolute,
                                    struct timer_setting *old);
MUST_CHECK int posix_timer_overrun(int id);
int posix_timer_delete(int id);
