/* A task's own signals: actions, masks, stacks and waiting. */
#include "sentry/kernel/task/life.h"
#include "sentry/syscalls/syscall.h"

#define SA_EXPOSE_TAGS 0x800
#define ACTION_FLAGS \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | \
     SA_RESETHAND | SIGNAL_HAS_RESTORER | SA_EXPOSE_TAGS)

static int read_set(guest_address address, uint64_t size, uint64_t *set)
{
    return size == sizeof(*set) ? guest_read(set, address, sizeof(*set)) : -EINVAL;
}

long sys_rt_sigaction(const struct syscall *call)
{
    struct process *process = task_current()->process;
    int signal = (int)call->arguments[0];
    guest_address address = call->arguments[1];
    struct signal_action action;
    if (call->arguments[3] != sizeof(action.mask))
        return -EINVAL;
    if (address && guest_read(&action, address, sizeof(action)) < 0)
        return -EFAULT;
    if (!signal_is_valid(signal) || (address && (SIGNAL_BIT(signal) & SIGNALS_UNBLOCKABLE)))
        return -EINVAL;
    struct signal_action old = process->actions->of[signal];
    if (address) {
        action.flags &= ACTION_FLAGS;
        signal_set_action(process, signal, &action);
    }
    return call->arguments[2] ? guest_write(call->arguments[2], &old, sizeof(old)) : 0;
}

long sys_rt_sigprocmask(const struct syscall *call)
{
    struct task *task = task_current();
    uint64_t old = signal_mask(task);
    int how = (int)call->arguments[0];
    uint64_t set;
    if (call->arguments[3] != sizeof(set))
        return -EINVAL;
    if (call->arguments[1]) {
        if (guest_read(&set, call->arguments[1], sizeof(set)) < 0)
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        signal_set_mask(task, how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
    }
    return call->arguments[2] ? guest_write(call->arguments[2], &old, sizeof(old)) : 0;
}

long sys_rt_sigpending(const struct syscall *call)
{
    const struct task *task = task_current();
    uint64_t set = (task->pending.set | task->process->pending.set) & signal_mask(task);
    size_t size = call->arguments[1];
    return size > sizeof(set) ? -EINVAL : guest_write(call->arguments[0], &set, size);
}

int syscall_use_signal_mask(guest_address address, uint64_t size)
{
    struct task *task = task_current();
    uint64_t mask;
    int error = address ? read_set(address, size, &mask) : 0;
    if (error || !address)
        return error;
    task->saved_mask = signal_mask(task);
    task->has_saved_mask = true;
    signal_set_mask(task, mask);
    return 0;
}

long sys_pause(UNUSED const struct syscall *call)
{
    while (wait_sleep(DEADLINE_NEVER) == 0)
        continue;
    return -ERESTARTNOHAND;
}

long sys_rt_sigsuspend(const struct syscall *call)
{
    if (!call->arguments[0])
        return call->arguments[1] == sizeof(uint64_t) ? -EFAULT : -EINVAL;
    int error = syscall_use_signal_mask(call->arguments[0], call->arguments[1]);
    return error ? error : sys_pause(call);
}

long sys_rt_sigtimedwait(const struct syscall *call)
{
    struct task *task = task_current();
    uint64_t set;
    int64_t duration = DEADLINE_NEVER;
    int error = read_set(call->arguments[0], call->arguments[3], &set);
    if (!error && call->arguments[2])
        error = timespec_read(call->arguments[2], &duration);
    if (error)
        return error;

    int64_t deadline = deadline_after(duration);
    siginfo_t info;
    int signal;
    task->awaited_signals = set & ~SIGNALS_UNBLOCKABLE;
    while (!(signal = signal_take(task, task->awaited_signals, &info)) && !error)
        error = duration ? wait_sleep(deadline) : -ETIMEDOUT;
    task->awaited_signals = 0;
    if (!signal)
        return error == -ETIMEDOUT ? -EAGAIN : -EINTR;
    return call->arguments[1] && guest_write(call->arguments[1], &info, sizeof(info)) < 0 ? -EFAULT
                                                                                          : signal;
}

long sys_rt_sigreturn(UNUSED const struct syscall *call)
{
    struct task *task = task_current();
    if (signal_pop_frame(task) == 0)
        return (long)*registers_result(&task->thread->registers);
    siginfo_t info = signal_from_kernel(SIGSEGV);
    task->resumption.loaded = false;
    task->resumption.parts = 0;
    signal_force(task, &info);
    return 0;
}

long sys_sigaltstack(const struct syscall *call)
{
    struct signal_stack stack;
    struct signal_stack old;
    if (call->arguments[0] && guest_read(&stack, call->arguments[0], sizeof(stack)) < 0)
        return -EFAULT;
    int error = signal_exchange_stack(task_current(), call->arguments[0] ? &stack : NULL, &old);
    return error || !call->arguments[1] ? error
                                        : guest_write(call->arguments[1], &old, sizeof(old));
}

/* Restarts never go through the guest, so there is none to resume. */
long sys_restart_syscall(UNUSED const struct syscall *call)
{
    return -EINTR;
}
