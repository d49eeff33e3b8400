/* Pids, groups and sessions; exiting and waiting; pidfds. */
#include "sentry/kernel/task/attributes.h"
#include "sentry/kernel/task/life.h"
#include "sentry/syscalls/syscall.h"

#include <fcntl.h>

#define WAIT_FOR_PIDFD 3
#define WAIT_COMMON_OPTIONS (WNOHANG | WSTOPPED | WCONTINUED | __WNOTHREAD | __WCLONE | __WALL)

long sys_getpid(UNUSED const struct syscall *call)
{
    return caller->pid();
}

long sys_gettid(UNUSED const struct syscall *call)
{
    return caller->tid();
}

long sys_getppid(UNUSED const struct syscall *call)
{
    return task_current()->process->parent->pid;
}

long sys_getpgrp(UNUSED const struct syscall *call)
{
    return caller->process_group();
}

static struct task *task_or_own(pid_t tid)
{
    return tid ? task_find(tid) : task_current();
}

long sys_getpgid(const struct syscall *call)
{
    const struct task *task = task_or_own((pid_t)call->arguments[0]);
    return task ? task->process->group : -ESRCH;
}

long sys_getsid(const struct syscall *call)
{
    const struct task *task = task_or_own((pid_t)call->arguments[0]);
    return task ? task->process->session : -ESRCH;
}

long sys_setpgid(const struct syscall *call)
{
    return process_set_group((pid_t)call->arguments[0], (pid_t)call->arguments[1]);
}

long sys_setsid(UNUSED const struct syscall *call)
{
    return process_start_session(task_current()->process);
}

long sys_exit(const struct syscall *call)
{
    task_exit(task_current(), W_EXITCODE(call->arguments[0] & 0xff, 0));
}

long sys_exit_group(const struct syscall *call)
{
    struct task *task = task_current();
    process_begin_exit(task->process, W_EXITCODE(call->arguments[0] & 0xff, 0));
    task_exit(task, 0);
}

static int write_usage(guest_address address, const struct usage *usage)
{
    struct rusage converted = rusage_from_usage(usage);
    return address ? guest_write(address, &converted, sizeof(converted)) : 0;
}

long sys_wait4(const struct syscall *call)
{
    pid_t pid = (pid_t)call->arguments[0];
    unsigned options = call->arguments[2];
    if (options & ~WAIT_COMMON_OPTIONS)
        return -EINVAL;
    if (pid == INT32_MIN)
        return -ESRCH;
    struct wait_request request = {P_PID, pid, (int)(options | WEXITED), call->arguments[3]};
    if (pid <= 0) {
        request.type = pid == -1 ? P_ALL : P_PGID;
        request.id = pid ? -pid : caller->process_group();
    }
    struct wait_result result = {0};
    long found = process_wait(&request, &result);
    if (found <= 0)
        return found;
    if (call->arguments[1] && guest_write(call->arguments[1], &result.status, sizeof(int)) < 0)
        return -EFAULT;
    return write_usage(call->arguments[3], &result.usage) < 0 ? -EFAULT : found;
}

static long wait_by_pidfd(struct wait_request request, struct wait_result *result)
{
    SCOPED_FILE *file = descriptor_get(request.id);
    const struct process *process = file ? pidfd_process(file) : NULL;
    if (!process || !process->leader)
        return process ? -ECHILD : -EBADF;
    bool would_block = (file->flags & O_NONBLOCK) && !(request.options & WNOHANG);
    request.type = P_PID;
    request.id = process->pid;
    request.options |= would_block ? WNOHANG : 0;
    long found = process_wait(&request, result);
    return found == 0 && would_block ? -EAGAIN : found;
}

long sys_waitid(const struct syscall *call)
{
    unsigned type = call->arguments[0];
    unsigned options = call->arguments[3];
    struct wait_request request = {type, (pid_t)call->arguments[1], (int)options,
                                   call->arguments[4]};
    if ((options & ~(WAIT_COMMON_OPTIONS | WEXITED | WNOWAIT)) ||
        !(options & (WEXITED | WSTOPPED | WCONTINUED)) || type > WAIT_FOR_PIDFD ||
        (type != P_ALL && request.id < (type == P_PID)))
        return -EINVAL;
    if (type == P_PGID && !request.id)
        request.id = caller->process_group();
    struct wait_result result = {0};
    long found =
        type == WAIT_FOR_PIDFD ? wait_by_pidfd(request, &result) : process_wait(&request, &result);
    if (found > 0 && write_usage(call->arguments[4], &result.usage) < 0)
        return -EFAULT;
    if (call->arguments[2] && guest_write(call->arguments[2], &result.info,
                                          offsetof(siginfo_t, si_status) + sizeof(int)) < 0)
        return -EFAULT;
    return MIN(found, 0);
}

long sys_pidfd_open(const struct syscall *call)
{
    pid_t pid = (pid_t)call->arguments[0];
    unsigned flags = call->arguments[1];
    if (pid <= 0 || (flags & ~O_NONBLOCK))
        return -EINVAL;
    struct process *process = process_find(pid);
    if (!process)
        return task_find(pid) ? -EINVAL : -ESRCH;
    SCOPED_FILE *file = NULL;
    int error = pidfd_create(process, (int)flags, &file);
    return error ? error : descriptor_install(file, true);
}

long sys_pidfd_getfd(const struct syscall *call)
{
    if ((unsigned)call->arguments[2])
        return -EINVAL;
    SCOPED_FILE *pidfd = descriptor_get((int)call->arguments[0]);
    const struct process *process = pidfd ? pidfd_process(pidfd) : NULL;
    if (!process)
        return -EBADF;
    const struct task *task = process->leader;
    if (!task || !task->descriptors)
        return -ESRCH;
    if (!task_may_inspect(task))
        return -EPERM;
    struct file *file = descriptor_table_peek(task->descriptors, (int)call->arguments[1], NULL);
    return file ? descriptor_install(file, true) : -EBADF;
}
