/* Taking signals on the way back to the guest. Every restart of a call is settled here. */
#include "sentry/kernel/task/core_dump.h"
#include "sentry/kernel/task/life.h"
#include "sentry/kernel/trace/tracing.h"

#include <errno.h>

void signal_take_fatally(struct task *task, const siginfo_t *info)
{
    if (task->process->dumper)
        return; /* another task's signal is ending the process */
    int status = info->si_signo | (core_dump(task, info) ? WCOREFLAG : 0);
    if (task->process->exiting)
        return;
    /* A backtrace takes a while, in which another thread could exit with a status of its own. */
    process_doom(task->process, status);
    trace_fatal_signal(task, info);
    process_recall_tasks(task->process);
}

static void take_default_action(struct task *task, const siginfo_t *info)
{
    if (!(SIGNAL_BIT(info->si_signo) & SIGNALS_THAT_STOP))
        signal_take_fatally(task, info);
    else if (!group_is_orphaned(task->process->group))
        process_begin_stop(task->process, info->si_signo);
}

static void settle_restart(struct task *task, long number, const struct signal_action *action)
{
    struct registers *registers = &task->thread->registers;
    int64_t result = (int64_t)*registers_result(registers);
    if (result == -ERESTARTNOINTR || (result == -ERESTARTSYS && (action->flags & SA_RESTART)))
        registers_restart_syscall(registers, number);
    else
        *registers_result(registers) = -EINTR;
}

static void enter_handler(struct task *task, const siginfo_t *info,
                          const struct signal_action *action)
{
    int signal = info->si_signo;
    uint64_t mask = signal_mask(task);
    if (signal_push_frame(task, info, action, task->has_saved_mask ? task->saved_mask : mask) < 0) {
        siginfo_t fault = signal_from_kernel(SIGSEGV);
        if (signal == SIGSEGV)
            signal_take_fatally(task, &fault);
        else if (!task_is_doomed(task))
            signal_force(task, &fault);
        return;
    }
    task->has_saved_mask = false;
    signal_set_mask(task,
                    mask | action->mask | (action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(signal)));
}

/* Returns whether the call is still waiting to be restarted. */
static bool take_one(struct task *task, long number, bool interrupted)
{
    struct process *process = task->process;
    siginfo_t info;
    int signal = signal_take(task, ~signal_mask(task), &info);
    if (!signal)
        return interrupted; /* the guest is scribbling on its mask */
    trace_signal(task, &info);
    if (signal_is_ignored(process, signal))
        return interrupted;
    struct signal_action action = process->actions->of[signal];
    if (action.handler == SIGNAL_DEFAULT) {
        take_default_action(task, &info);
        return interrupted;
    }
    if (action.flags & SA_RESETHAND)
        process->actions->of[signal].handler = SIGNAL_DEFAULT;
    if (interrupted)
        settle_restart(task, number, &action);
    enter_handler(task, &info, &action);
    return false;
}

bool signal_deliver(struct task *task, long number)
{
    int64_t result = (int64_t)*registers_result(&task->thread->registers);
    bool interrupted = number >= 0 && result <= -ERESTARTSYS && result >= -ERESTARTNOHAND;
    /* A call's own mask lets in only a signal that has cut the call short. */
    if (task->has_saved_mask && !interrupted && result != -EINTR) {
        task->has_saved_mask = false;
        signal_set_mask(task, task->saved_mask);
    }
    for (;;) {
        if (task_is_doomed(task))
            task_exit(task, 0);
        if (task->process->dumper) {
            core_dump_join(task);
        } else if (task->process->stop_signal) {
            task_join_stop(task);
        } else if (signal_is_pending(task)) {
            interrupted = take_one(task, number, interrupted);
        } else if (task->has_saved_mask) {
            task->has_saved_mask = false;
            signal_set_mask(task, task->saved_mask);
        } else {
            break;
        }
    }
    if (task->signalled) {
        task->signalled = false;
        signal_retarget(task);
    }
    return interrupted;
}
