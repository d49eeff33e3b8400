/* The calls that send signals. */
#include "sentry/kernel/task/life.h"
#include "sentry/proc/proc.h"
#include "sentry/syscalls/syscall.h"

#define INFO_BYTES 48 /* the part of a siginfo that Linux keeps */

/* Signal 0 only checks. */
static int send_checked(struct task *target, const siginfo_t *info, bool to_process)
{
    if (!target)
        return -ESRCH;
    if (info->si_signo && !signal_is_valid(info->si_signo))
        return -EINVAL;
    if (!signal_is_permitted(target, info->si_signo))
        return -EPERM;
    if (!info->si_signo)
        return 0;
    return to_process ? signal_send_to_process_through(target->process, target, info)
                      : signal_send_to_task(target, info);
}

/* To a group, or with group 0 to all but init and the caller. */
static int send_to_many(pid_t group, const siginfo_t *info)
{
    int result = -ESRCH;
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        if (group ? process->group != group : process->pid <= 1 || process->pid == caller->pid())
            continue;
        int error = send_checked(process->leader, info, true);
        if (!error && info->si_signo)
            signal_note_for_group(process, info->si_signo);
        if (result != 0)
            result = !group && error == -EPERM ? 0 : error;
    }
    return result;
}

long sys_kill(const struct syscall *call)
{
    pid_t pid = (pid_t)call->arguments[0];
    siginfo_t info = signal_from_caller((int)call->arguments[1], SI_USER);
    if (pid > 0 || pid == INT32_MIN)
        return send_checked(task_find(pid), &info, true);
    return send_to_many(pid == 0 ? caller->process_group() : pid == -1 ? 0 : -pid, &info);
}

static int send_to_thread(pid_t pid, pid_t tid, const siginfo_t *info)
{
    struct task *task = task_find(tid);
    return send_checked(task && task->process->pid == pid ? task : NULL, info, false);
}

long sys_tkill(const struct syscall *call)
{
    pid_t tid = (pid_t)call->arguments[0];
    siginfo_t info = signal_from_caller((int)call->arguments[1], SI_TKILL);
    return tid <= 0 ? -EINVAL : send_checked(task_find(tid), &info, false);
}

long sys_tgkill(const struct syscall *call)
{
    pid_t pid = (pid_t)call->arguments[0];
    pid_t tid = (pid_t)call->arguments[1];
    siginfo_t info = signal_from_caller((int)call->arguments[2], SI_TKILL);
    return pid <= 0 || tid <= 0 ? -EINVAL : send_to_thread(pid, tid, &info);
}

/* Only to itself may a task pose as the kernel or as kill. */
static int read_info(guest_address address, pid_t target, siginfo_t *info)
{
    *info = (siginfo_t){0};
    if (guest_read(info, address, INFO_BYTES) < 0)
        return -EFAULT;
    bool poses = info->si_code >= 0 || info->si_code == SI_TKILL;
    return poses && target != caller->tid() ? -EPERM : 0;
}

long sys_rt_sigqueueinfo(const struct syscall *call)
{
    pid_t pid = (pid_t)call->arguments[0];
    siginfo_t info;
    int error = read_info(call->arguments[2], pid, &info);
    info.si_signo = (int)call->arguments[1];
    return error ? error : send_checked(task_find(pid), &info, true);
}

long sys_rt_tgsigqueueinfo(const struct syscall *call)
{
    pid_t pid = (pid_t)call->arguments[0];
    pid_t tid = (pid_t)call->arguments[1];
    siginfo_t info;
    int error = read_info(call->arguments[3], tid, &info);
    info.si_signo = (int)call->arguments[2];
    if (error != -EFAULT && (pid <= 0 || tid <= 0))
        return -EINVAL;
    return error ? error : send_to_thread(pid, tid, &info);
}

long sys_pidfd_send_signal(const struct syscall *call)
{
    int signal = (int)call->arguments[1];
    if ((unsigned)call->arguments[3])
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get((int)call->arguments[0]);
    if (!file)
        return -EBADF;
    struct process *process = pidfd_process(file);
    int error = process ? 0 : proc_find_process(file, &process);
    if (error)
        return error;
    siginfo_t info = signal_from_caller(signal, SI_USER);
    error = call->arguments[2] ? read_info(call->arguments[2], process->pid, &info) : 0;
    if (error != -EFAULT && info.si_signo != signal)
        return -EINVAL;
    return error ? error : send_checked(process->leader, &info, true);
}
