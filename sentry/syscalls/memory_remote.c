/* Reading and writing another process's memory. */
#include "sentry/kernel/task.h"
#include "syscall.h"

struct remote {
    struct space *space;
    struct io io;
};

/* Moves one page at most. Returns the count or a negative errno. */
static ssize_t move_page(struct io *local, struct remote *remote, bool writing)
{
    char page[PAGE_BYTES];
    while (!remote->io.current.length)
        remote->io.current = *remote->io.next++;
    guest_address address = remote->io.current.base;
    size_t length = MIN(remote->io.current.length, PAGE_BYTES - address % PAGE_BYTES);
    length = MIN(length, local->remaining);
    bool is_own = remote->space == thread_current()->space;
    if (range_meets_stub(address, length))
        return -EFAULT;

    ssize_t count;
    if (writing) {
        count = io_take(local, page, length);
        if (count > 0 && is_own)
            count = guest_write(address, page, count) < 0 ? -EFAULT : count;
        else if (count > 0)
            count = space_write(remote->space, address, page, count);
    } else {
        count = !is_own ? space_read(remote->space, page, address, length)
                : guest_read(page, address, length) < 0 ? -EFAULT
                                                        : (ssize_t)length;
        if (count > 0)
            count = io_put(local, page, count);
    }
    if (count > 0)
        io_skip(&remote->io, count);
    return count;
}

static long move_all(struct io *local, struct remote *remote, bool writing)
{
    long total = 0;
    for (unsigned pages = 1; local->remaining && remote->io.remaining; pages++) {
        ssize_t count = move_page(local, remote, writing);
        if (count <= 0)
            return total ? total : count;
        total += count;
        if (pages % 256 == 0 && wait_breathe() < 0 && task_current()->process->exiting)
            break;
    }
    return total;
}

static long transfer(const struct syscall *call, bool writing)
{
    CLEANUP(io_release) struct io local = {0};
    struct remote remote;
    if (call->arguments[5])
        return -EINVAL;
    long result = io_from_guest_vectors(&local, call->arguments[1], call->arguments[2]);
    if (result || !local.remaining ||
        (result = io_from_guest_vectors(&remote.io, call->arguments[3], call->arguments[4])))
        return result;
    const struct task *task = task_find((pid_t)call->arguments[0]);
    if (!task || !task->mm) {
        result = -ESRCH;
    } else if (!task_may_inspect(task)) {
        result = -EPERM;
    } else {
        remote.space = space_get(task->mm->space);
        result = move_all(&local, &remote, writing);
        space_put(remote.space);
    }
    io_release(&remote.io);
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
