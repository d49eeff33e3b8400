/* Futexes, and the addresses that a thread leaves for its exit. */
#include "sentry/kernel/ipc/futex.h"
#include "kernel/report.h"
#include "platform/abi/guest_calls.h"
#include "sentry/syscalls/syscall.h"

#define ROBUST_LIST_HEAD_BYTES 24

static long wait_on_futex(const struct syscall *call, int command)
{
    guest_address timeout = call->arguments[3];
    struct timespec left;
    if (timeout && command == FUTEX_WAIT) {
        int64_t duration;
        int error = timespec_read(timeout, &duration);
        if (error)
            return error;
        int64_t remaining = syscall_deadline(duration) - clock_monotonic();
        left = timespec_from_nanoseconds(MAX(remaining, 0));
    }
    long result = futex_wait(call->arguments, timeout && command == FUTEX_WAIT ? &left : NULL);
    return result == -ERESTARTSYS && timeout ? -ERESTARTNOHAND : result;
}

static long serve_pi(const struct syscall *call, int command)
{
    guest_address address = call->arguments[0];
    int operation = (int)call->arguments[1];
    int flags = operation & FUTEX_PRIVATE_FLAG;
    int64_t deadline = DEADLINE_NEVER;
    bool waits = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    int error = waits && call->arguments[3] ? timespec_read(call->arguments[3], &deadline) : 0;
    if (error)
        return error;
    if ((operation & FUTEX_CLOCK_REALTIME) && command != FUTEX_LOCK_PI2)
        return -ENOSYS;
    if (address % sizeof(uint32_t))
        return -EINVAL;
    if (command == FUTEX_UNLOCK_PI)
        return futex_unlock_pi(address, flags);
    bool is_realtime = command == FUTEX_LOCK_PI || (operation & FUTEX_CLOCK_REALTIME);
    return futex_lock_pi(address, flags, !waits, is_realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC,
                         deadline);
}

long sys_futex(const struct syscall *call)
{
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
        return wait_on_futex(call, command);
    if (VALUE_IS_AMONG(command, GUEST_PLAIN_FUTEXES, GUEST_MOVING_FUTEXES))
        return futex_call(call->arguments);
    if (VALUE_IS_AMONG(command, FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_TRYLOCK_PI, FUTEX_UNLOCK_PI))
        return serve_pi(call, command);
    report_unsupported("futex operation %d", command);
    return -ENOSYS;
}

long sys_set_tid_address(const struct syscall *call)
{
    struct task *task = task_current();
    task->mirror->clear_tid_address = call->arguments[0];
    return task->tid;
}

long sys_set_robust_list(const struct syscall *call)
{
    if (call->arguments[1] != ROBUST_LIST_HEAD_BYTES)
        return -EINVAL;
    task_current()->mirror->robust_list = call->arguments[0];
    return 0;
}

long sys_get_robust_list(const struct syscall *call)
{
    pid_t tid = (pid_t)call->arguments[0];
    const struct task *task = tid ? task_find(tid) : task_current();
    if (!task || !task_may_inspect(task))
        return task ? -EPERM : -ESRCH;
    const uint64_t size = ROBUST_LIST_HEAD_BYTES;
    guest_address head = task->mirror->robust_list;
    int error = guest_write(call->arguments[2], &size, sizeof(size));
    return error ? error : guest_write(call->arguments[1], &head, sizeof(head));
}

/* The host would move the guest's instruction pointer while it is in the stub. */
long sys_rseq(UNUSED const struct syscall *call)
{
    return -ENOSYS;
}
