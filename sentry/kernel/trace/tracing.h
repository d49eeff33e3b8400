/* The sentry's side of include/wire/trace.h. Whatever has a task runs on that task's own fiber. */
#pragma once

#include "sentry/kernel/task/task.h"
#include "sentry/syscalls/syscall.h"
#include "wire/launch.h"

static inline bool signal_is_fault(const siginfo_t *info)
{
    const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                            SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP);
    return (SIGNAL_BIT(info->si_signo) & faults) && info->si_code > 0;
}

/* trace.c */
extern bool tracing;
void trace_start(void);
/* As syscall_dispatch. */
long trace_dispatch(struct task *task, const struct syscall *call);
void trace_signal(const struct task *task, const siginfo_t *info);
/* For a signal that is about to end the process. It parks if that is a fault. */
void trace_fatal_signal(struct task *task, const siginfo_t *info);
/* Before the task is freed. status is its own. */
void trace_exit(struct task *task, int status);

/* backtrace.c. It parks until interpose has the frames. */
void backtrace_take(struct task *task);
void backtrace_take_request(const struct control_message *message);

/* trace_arguments.c */
#define TRACE_ARGUMENT_BYTES 1024
struct trace_text {
    char bytes[TRACE_ARGUMENT_BYTES];
    size_t length;
};
/* Before the call, result is NULL, and what the call will write is shown as an address. */
void trace_describe_argument(const struct syscall *call, size_t index, const long *result,
                             struct trace_text *text);
bool trace_argument_is_written(const struct syscall *call, size_t index);
size_t trace_argument_count(const struct syscall *call);
void trace_describe_signal(const siginfo_t *info, struct trace_text *text);

/* trace_names.c: the constants of one argument. */
struct trace_names {
    uint64_t choice_mask; /* these bits hold one of the choices; each of the others is a flag */
    const struct trace_name {
        uint64_t value;
        const char *name;
    } * choices, *flags; /* either may be NULL; both end in a zeroed row */
};
extern const struct trace_names trace_open_flags, trace_protections, trace_map_flags,
    trace_file_types, trace_families, trace_poll_events, trace_action_flags;
/* NULL unless the argument has names that its row in the table does not give. */
const struct trace_names *trace_names_of(long number, size_t index);
