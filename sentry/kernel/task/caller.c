/* The kernel's side of include/kernel/caller.h. */
#include "life.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

static const struct credentials *own_credentials(void)
{
    return task_current()->credentials;
}

static struct descriptor_table *own_descriptors(void)
{
    return task_current()->descriptors;
}

static struct fs_context *own_fs(void)
{
    return task_current()->fs;
}

static pid_t own_pid(void)
{
    return task_current()->process->pid;
}

static pid_t own_tid(void)
{
    return task_current()->tid;
}

static pid_t own_group(void)
{
    return task_current()->process->group;
}

static pid_t own_session(void)
{
    return task_current()->process->session;
}

static uint64_t own_limit(int resource)
{
    return task_current()->process->limits[resource].rlim_cur;
}

static void raise_signal(int signal)
{
    siginfo_t info = signal_from_caller(signal, SI_USER);
    signal_send_to_task(task_current(), &info);
}

static bool blocks_or_ignores(int signal)
{
    const struct task *task = task_current();
    return (signal_mask(task) & SIGNAL_BIT(signal)) ||
           task->process->actions->of[signal].handler == SIGNAL_IGNORE;
}

static struct terminal *own_terminal(void)
{
    return process_terminal(task_current()->process);
}

static void leave_terminal(void)
{
    task_current()->process->has_terminal = false;
}

static void signal_process(pid_t pid, int signal)
{
    struct process *process = process_find(pid);
    siginfo_t info = signal_from_kernel(signal);
    if (process)
        signal_send_to_process(process, &info);
}

static siginfo_t describe_readiness(int signal, int descriptor, uint32_t events)
{
    if (!signal || descriptor < 0)
        return signal_from_kernel(signal ? signal : SIGIO);
    siginfo_t info = {.si_signo = signal, .si_code = POLL_HUP};
    info.si_fd = descriptor;
    info.si_band = POLLHUP | POLLERR;
    if (events & POLLMSG) {
        info.si_code = POLL_MSG;
        info.si_band = POLLIN | POLLRDNORM | POLLMSG;
    } else if (events & POLLIN) {
        info.si_code = POLL_IN;
        info.si_band = POLLIN | POLLRDNORM;
    } else if (events & POLLOUT) {
        info.si_code = POLL_OUT;
        info.si_band = POLLOUT | POLLWRNORM | POLLWRBAND;
    } else if (events & POLLPRI) {
        info.si_code = POLL_PRI;
        info.si_band = POLLPRI | POLLRDBAND;
    }
    return info;
}

static void signal_owner(int owner_type, pid_t owner, int signal, int descriptor, uint32_t events)
{
    siginfo_t info = describe_readiness(signal, descriptor, events);
    struct task *task = task_find(owner);
    if (owner_type == F_OWNER_PGRP) {
        for (struct process *member = NULL; (member = group_next(owner, member));)
            signal_send_to_process(member, &info);
    } else if (task && owner_type == F_OWNER_TID) {
        signal_send_to_task(task, &info);
    } else if (task) {
        signal_send_to_process_through(task->process, task, &info);
    }
}

static bool owner_exists(int owner_type, pid_t owner)
{
    return owner_type == F_OWNER_PGRP ? group_next(owner, NULL) != NULL : task_find(owner) != NULL;
}

static pid_t session_of_group(pid_t group)
{
    const struct process *member = group_next(group, NULL);
    member = member ? member : process_find(group);
    return member ? member->session : -ESRCH;
}

const struct caller_operations *caller = &(const struct caller_operations){
    .credentials = own_credentials,
    .descriptors = own_descriptors,
    .fs = own_fs,
    .pid = own_pid,
    .tid = own_tid,
    .process_group = own_group,
    .session = own_session,
    .limit = own_limit,
    .raise = raise_signal,
    .blocks_or_ignores = blocks_or_ignores,
    .terminal = own_terminal,
    .leave_terminal = leave_terminal,
    .set_session_terminal = session_set_terminal,
    .signal_process = signal_process,
    .signal_group = signal_send_to_group,
    .signal_owner = signal_owner,
    .owner_exists = owner_exists,
    .session_of_group = session_of_group,
    .group_is_orphaned = group_is_orphaned,
};
