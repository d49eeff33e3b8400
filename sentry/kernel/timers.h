/*
 * Timers that send signals: the three interval timers, POSIX timers and RLIMIT_CPU.
 *
 * A process's timers are NULL until it first needs one. A child inherits none but the limit.
 */
#pragma once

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
