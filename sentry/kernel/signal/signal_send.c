/* Sending a signal, and choosing the task that takes it. Nothing here parks. */
#include "platform/sched/scheduler.h"
#include "sentry/kernel/task/life.h"
#include "sentry/kernel/trace/tracing.h"

#include <linux/capability.h>
#include <poll.h>

bool signal_is_valid(int signal)
{
    return signal > 0 && signal <= SIGNAL_COUNT;
}

uint64_t signal_mask(const struct task *task)
{
    return task->mirror->blocked & ~SIGNALS_UNBLOCKABLE;
}

void signal_set_mask(struct task *task, uint64_t mask)
{
    uint64_t changed = signal_mask(task) ^ mask;
    task->mirror->blocked = mask & ~SIGNALS_UNBLOCKABLE;
    task->signalled |= (changed & task->process->pending.set) != 0;
}

bool signal_is_pending(const struct task *task)
{
    const struct process *process = task->process;
    uint64_t pending = task->pending.set | (task->signalled ? process->pending.set : 0);
    return (pending && (pending & ~signal_mask(task))) || process->stop_signal ||
           (process->dumper && process->dumper != task) || task_is_doomed(task);
}

siginfo_t signal_from_kernel(int signal)
{
    return (siginfo_t){.si_signo = signal, .si_code = SI_KERNEL};
}

siginfo_t signal_from_caller(int signal, int code)
{
    siginfo_t info = {.si_signo = signal, .si_code = code};
    info.si_pid = caller->pid();
    info.si_uid = caller->credentials()->uid;
    return info;
}

void signal_wake(struct task *task)
{
    if (!task->fiber || task->fiber == fiber_current)
        return;
    if (task->thread && task->thread->interruptible && !task->thread->space->dead)
        thread_kick(task->thread);
    else
        fiber_wake(task->fiber);
}

static bool wants(const struct task *task, uint64_t set)
{
    return !task->exited && (set & (~signal_mask(task) | task->awaited_signals));
}

static void choose(struct task *task)
{
    task->signalled = true;
    signal_wake(task);
}

/* Returns the task that was chosen, or NULL. */
static struct task *offer(struct process *process, struct task *preferred, uint64_t bit)
{
    if (wants(preferred, bit)) {
        choose(preferred);
        return preferred;
    }
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (wants(task, bit)) {
            choose(task);
            return task;
        }
    }
    return NULL;
}

/*
 * A signal that only kills does so as it is sent, so no later stop or exit gets ahead of it, and it
 * ends a wait in vfork. As on Linux, a traced process takes it the slow way, where it is shown.
 */
static void kill_if_fatal(const struct task *taker, int signal)
{
    struct process *process = taker->process;
    uint64_t excepted = signal_mask(taker) | SIGNALS_THAT_STOP | SIGNALS_THAT_DUMP;
    if (process->actions->of[signal].handler == SIGNAL_DEFAULT &&
        !(excepted & SIGNAL_BIT(signal)) && !signal_is_ignored(process, signal) &&
        !process->stop_signal && !process->dumper && !tracing)
        process_begin_exit(process, signal);
}

void signal_retarget(struct task *task)
{
    uint64_t left = task->process->pending.set & signal_mask(task);
    for (; left; left &= left - 1)
        offer(task->process, task, left & -left);
}

/* What happens as the signal is sent, whether or not it is ever taken. Returns false if that is
 * all. */
static bool prepare(struct process *process, const struct task *task, const siginfo_t *info)
{
    int signal = info->si_signo;
    uint64_t bit = SIGNAL_BIT(signal);
    if (process->exiting || process == init_process)
        return false;
    /* Pid 1 is killed or stopped only from outside. */
    if (process->pid == 1 && (bit & SIGNALS_UNBLOCKABLE) && info->si_code != SI_KERNEL)
        return false;
    if (signal == SIGKILL) {
        process_begin_exit(process, SIGKILL);
        return false;
    }
    if (signal == SIGSTOP) {
        signal_drop_everywhere(process, SIGNAL_BIT(SIGCONT));
        process_begin_stop(process, SIGSTOP);
        return false;
    }
    if (bit & SIGNALS_THAT_STOP)
        signal_drop_everywhere(process, SIGNAL_BIT(SIGCONT));
    if (signal == SIGCONT) {
        signal_drop_everywhere(process, SIGNALS_THAT_STOP);
        process_continue(process);
    }
    /* One that is blocked is kept, because the action may change before it is unblocked. */
    return !signal_is_ignored(process, signal) || (signal_mask(task) & bit);
}

int signal_send_to_process_through(struct process *process, struct task *preferred,
                                   const siginfo_t *info)
{
    if (!preferred || preferred->process != process || preferred->exited)
        preferred = process->leader;
    if (!prepare(process, preferred, info))
        return 0;
    int error =
        signal_queue_add(&process->pending, info, process->limits[RLIMIT_SIGPENDING].rlim_cur);
    if (error)
        return error;
    signal_publish(process);
    const struct task *taker = offer(process, preferred, SIGNAL_BIT(info->si_signo));
    if (taker)
        kill_if_fatal(taker, info->si_signo);
    wait_queue_wake(&process->signal_queue, POLLIN);
    return 0;
}

int signal_send_to_process(struct process *process, const siginfo_t *info)
{
    return signal_send_to_process_through(process, NULL, info);
}

int signal_send_to_task(struct task *task, const siginfo_t *info)
{
    struct process *process = task->process;
    if (!prepare(process, task, info) || task->exited)
        return 0;
    int error = signal_queue_add(&task->pending, info, process->limits[RLIMIT_SIGPENDING].rlim_cur);
    if (error)
        return error;
    task->mirror->pending = task->pending.set | process->pending.set;
    if (wants(task, SIGNAL_BIT(info->si_signo)))
        signal_wake(task);
    kill_if_fatal(task, info->si_signo);
    wait_queue_wake(&process->signal_queue, POLLIN);
    return 0;
}

void signal_note_for_group(struct process *process, int signal)
{
    if (signal == SIGCONT)
        process->group_signals &= ~SIGNALS_THAT_STOP;
    else if (SIGNAL_BIT(signal) & SIGNALS_THAT_STOP)
        process->group_signals &= ~SIGNAL_BIT(SIGCONT);
    process->group_signals |= SIGNAL_BIT(signal);
}

void signal_send_to_group(pid_t group, int signal)
{
    siginfo_t info = signal_from_kernel(signal);
    for (struct process *member = NULL; (member = group_next(group, member));) {
        signal_note_for_group(member, signal);
        signal_send_to_process(member, &info);
    }
}

void signal_force(struct task *task, const siginfo_t *info)
{
    int signal = info->si_signo;
    if (task->process->actions->of[signal].handler <= SIGNAL_IGNORE ||
        (signal_mask(task) & SIGNAL_BIT(signal)))
        signal_take_fatally(task, info);
    else
        signal_send_to_task(task, info);
}

bool signal_is_permitted(const struct task *target, int signal)
{
    const struct task *task = task_current();
    const struct credentials *own = task->credentials;
    const struct credentials *other = target->credentials;
    return target->process == task->process || own->euid == other->suid ||
           own->euid == other->uid || own->uid == other->suid || own->uid == other->uid ||
           credentials_capable(own, CAP_KILL) ||
           (signal == SIGCONT && target->process->session == task->process->session);
}
