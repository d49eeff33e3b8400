/* Reading and writing another process's memory. */
#include "sentry/kernel/task/task.h"
#include "sentry/mm/remote.h"
#include "sentry/syscalls/syscall.h"

static long transfer(const struct syscall *call, bool writing)
{
    CLEANUP(io_release) struct io local = {0};
    struct io remote;
    if (call->arguments[5])
        return -EINVAL;
    long result = io_from_guest_vectors(&local, call->arguments[1], call->arguments[2]);
    if (result || !local.remaining ||
        (result = io_from_guest_vectors(&remote, call->arguments[3], call->arguments[4])))
        return result;
    const struct task *task = task_find((pid_t)call->arguments[0]);
    if (!task || !task->mm) {
        result = -ESRCH;
    } else if (!task_may_inspect(task)) {
        result = -EPERM;
    } else {
        struct space *space = space_get(task->mm->space);
        result = mm_move_remote(&local, space, &remote, writing);
        space_put(space);
    }
    io_release(&remote);
    return result;
}

long sys_process_vm_readv(const struct syscall *call)
{
    return transfer(call, false);
}

long sys_process_vm_writev(const struct syscall *call)
{
    return transfer(call, true);
}
