/* Job control. Each task stops on its own fiber; the host stops a process that will not. */
#include "platform/sched/scheduler.h"
#include "sentry/kernel/task/life.h"

static void wake_all(struct process *process)
{
    LIST_FOR_EACH(struct task, task, &process->tasks, link)
        signal_wake(task);
}

void process_begin_stop(struct process *process, int signal)
{
    if (process->stop_signal || process->exiting)
        return;
    process->stop_signal = signal;
    process->stop_complete = false;
    timer_start(&process->straggler_timer, deadline_after(STRAGGLER_PATIENCE));
    wake_all(process);
    process_check_stopped(process);
}

void process_check_stopped(struct process *process)
{
    if (!process->stop_signal || process->stop_complete || process->survivor)
        return;
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (!task->stopped && !task->vfork_child && !process->host_stopped)
            return;
    }
    process->stop_complete = true;
    timer_cancel(&process->straggler_timer);
    process_notify_parent(process, W_STOPCODE(process->stop_signal));
}

void task_join_stop(struct task *task)
{
    struct process *process = task->process;
    while (process->stop_signal && !task_is_doomed(task)) {
        task->stopped = true;
        process_check_stopped(process);
        fiber_park();
    }
    task->stopped = false;
    task->signalled = true;
}

void process_continue(struct process *process)
{
    if (!process->stop_signal)
        return;
    process->stop_signal = 0;
    if (!process->survivor)
        timer_cancel(&process->straggler_timer);
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (process->host_stopped && task->mm)
            space_set_stopped(task->mm->space, false);
        process->host_stopped = false;
        task->stopped = false;
    }
    wake_all(process);
    if (process->stop_complete)
        process_notify_parent(process, STATUS_CONTINUED);
}
