/*
 * Reporting calls, signals and exits. A call is one message, sent when it ends; one that takes long
 * is announced first, so that a hang shows where it is.
 */
#include "tracing.h"

#include "kernel/report.h"
#include "sentry/kernel/task/life.h"
#include "sentry/syscalls/dispatch.h"
#include "wire/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE (NANOSECONDS_PER_SECOND / 10)
/* Without tracing, so that a program that crashes on purpose is not slowed for good. */
#define FAULTS_REPORTED_MAX 16

/* On the heap, since a call may end its task without returning. */
struct traced_call {
    struct syscall call;
    pid_t pid, tid;
    int64_t began, began_by_clock;
    struct timer timer;
    bool announced;
    size_t count;
    struct trace_text arguments[6];
};

bool tracing;
static bool traced[TRACE_NUMBERS];
static bool only_counts, with_stacks, with_backtraces;

void trace_start(void)
{
    with_backtraces = launch_has_option("backtraces");
    const struct launch_record *which = launch_next("trace", NULL);
    if (!which)
        return;
    tracing = true;
    only_counts = launch_has_option("trace-counts");
    with_stacks = launch_has_option("trace-stacks");
    bool all = strcmp(which->fields[0], "all") == 0;
    memset(traced, all, sizeof(traced));
    LAUNCH_FOR_EACH(record, "trace-call")
        traced[strtoul(record->fields[0], NULL, 10) % TRACE_NUMBERS] = !all;
}

static void send_event(const struct task *task, enum trace_event event, int64_t number,
                       int64_t result, const char *text)
{
    struct control_message message = {
        .kind = CONTROL_TRACE,
        .values = {event, task->process->pid, task->tid, number, result, clock_realtime()}};
    snprintf(message.text, sizeof(message.text), "%s", text);
    report_send(&message);
}

static void send_call(const struct traced_call *traced_call, enum trace_event event, long result)
{
    long number = traced_call->call.number;
    struct control_message message = {.kind = CONTROL_TRACE,
                                      .values = {event, traced_call->pid, traced_call->tid, number,
                                                 result, traced_call->began_by_clock,
                                                 clock_monotonic() - traced_call->began}};
    const char *name = syscall_name(number);
    size_t room = sizeof(message.text);
    size_t length = name ? snprintf(message.text, room, "%s", name)
                         : snprintf(message.text, room, "syscall_%ld", number);
    for (size_t i = 0; i < traced_call->count && length < room; i++)
        length += snprintf(message.text + length, room - length, "%c%s", TRACE_SEPARATOR,
                           traced_call->arguments[i].bytes);
    report_send(&message);
}

static void announce(struct timer *timer)
{
    struct traced_call *traced_call = CONTAINER_OF(timer, struct traced_call, timer);
    traced_call->announced = true;
    send_call(traced_call, TRACE_UNFINISHED, 0);
}

static void conclude(struct task *task, enum trace_event event, long result)
{
    timer_cancel(&task->traced_call->timer);
    send_call(task->traced_call, event, result);
    free(task->traced_call);
    task->traced_call = NULL;
}

long trace_dispatch(struct task *task, const struct syscall *call)
{
    if (!traced[MIN((uint64_t)call->number, TRACE_NUMBERS - 1)])
        return syscall_dispatch(call);
    struct traced_call *current = task->traced_call = calloc(1, sizeof(*current));
    if (!current)
        report_fatal("out of memory while tracing");
    current->call = *call;
    current->pid = task->process->pid;
    current->tid = task->tid;
    current->timer.fire = announce;
    current->count = only_counts ? 0 : trace_argument_count(call);
    for (size_t i = 0; i < current->count; i++)
        trace_describe_argument(call, i, NULL, &current->arguments[i]);
    if (with_stacks)
        backtrace_take(task);
    if (!only_counts)
        timer_start(&current->timer, deadline_after(PATIENCE));
    current->began_by_clock = clock_realtime();
    current->began = clock_monotonic();

    long result = syscall_dispatch(call);
    timer_cancel(&current->timer);
    for (size_t i = 0; i < current->count && result >= 0; i++) {
        if (trace_argument_is_written(call, i))
            trace_describe_argument(call, i, &result, &current->arguments[i]);
    }
    conclude(task, current->announced ? TRACE_RESUMED : TRACE_CALL, result);
    return result;
}

void trace_signal(const struct task *task, const siginfo_t *info)
{
    if (!tracing || only_counts)
        return;
    struct trace_text text = {0};
    trace_describe_signal(info, &text);
    send_event(task, TRACE_SIGNAL, info->si_signo, 0, text.bytes);
}

void trace_fatal_signal(struct task *task, const siginfo_t *info)
{
    static unsigned reported;
    if (!with_backtraces || !signal_is_fault(info) || task != task_current() ||
        (!tracing && reported == FAULTS_REPORTED_MAX))
        return;
    reported++;
    backtrace_take(task);
    send_event(task, TRACE_FAULT, info->si_signo, (int64_t)info->si_addr, task->name);
}

void trace_exit(struct task *task, int status)
{
    if (task->traced_call)
        conclude(task, TRACE_NO_RETURN, 0);
    if (tracing && !only_counts)
        send_event(task, TRACE_EXIT, 0,
                   task->process->exiting ? task->process->exit_status : status, "");
}
