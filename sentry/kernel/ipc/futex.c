#include "futex.h"

#include "kernel/host.h"
#include "platform/sched/scheduler.h"

#include <errno.h>
#include <linux/futex.h>

/* Nothing wakes a waiter whose lock's owner died with no robust list, so it looks again. */
#define OWNER_CHECK_INTERVAL (NANOSECONDS_PER_SECOND / 10)

long futex_wait(const uint64_t arguments[6], const struct timespec *timeout)
{
    struct task *task = task_current();
    long result = -EINTR;
    while (result == -EINTR) {
        if (signal_is_pending(task))
            return -ERESTARTSYS;
        task->fiber->sleeping = true;
        result = thread_futex(task->thread, arguments, timeout);
        task->fiber->sleeping = false;
    }
    /* The result is the stub's word, and must not pass for a request to restart. */
    return result <= -ERESTARTSYS ? -EINVAL : result;
}

long futex_call(const uint64_t arguments[6])
{
    long result;
    do
        result = thread_futex(thread_current(), arguments, NULL);
    while (result == -EINTR);
    return result <= -ERESTARTSYS ? -EINVAL : result;
}

static void wake_one(guest_address address, int flags)
{
    futex_call((uint64_t[6]){address, FUTEX_WAKE | flags, 1});
}

/* Returns 1 if it replaced the value, 0 if that had changed, or -EFAULT. */
static int replace(guest_address address, uint32_t expected, uint32_t desired)
{
    int64_t old = thread_compare_exchange(thread_current(), address, expected, desired);
    return old < 0 ? -EFAULT : old == expected;
}

static bool is_alive(pid_t tid)
{
    const struct task *task = task_find(tid);
    return task && !task->exited;
}

static long wait_for_owner(guest_address address, int flags, uint32_t value, int64_t left)
{
    if (left <= 0)
        return -ETIMEDOUT;
    int replaced = value & FUTEX_WAITERS ? 1 : replace(address, value, value | FUTEX_WAITERS);
    if (replaced <= 0)
        return replaced;
    struct timespec timeout = {.tv_nsec = MIN(left, OWNER_CHECK_INTERVAL)};
    long result =
        futex_wait((uint64_t[6]){address, FUTEX_WAIT | flags, value | FUTEX_WAITERS}, &timeout);
    if (result == -ERESTARTSYS)
        return -ERESTARTNOINTR;
    return result == -EAGAIN || result == -ETIMEDOUT ? 0 : result;
}

long futex_lock_pi(guest_address address, int flags, bool only_try, clockid_t clock,
                   int64_t deadline)
{
    pid_t tid = task_current()->tid;
    for (bool waited = false;;) {
        uint32_t value;
        if (guest_read(&value, address, sizeof(value)) < 0)
            return -EFAULT;
        pid_t owner = (pid_t)(value & FUTEX_TID_MASK);
        if (owner == tid)
            return -EDEADLK;
        if (owner && is_alive(owner)) {
            long error = only_try
                             ? -EAGAIN
                             : wait_for_owner(address, flags, value, deadline - host_clock(clock));
            if (error)
                return error;
            waited = true;
            continue;
        }
        if (owner && !waited)
            return -ESRCH;
        /* Others may be asleep behind us, so the unlock has to come here. */
        uint32_t taken = tid | (value & ~FUTEX_TID_MASK) | (owner ? FUTEX_OWNER_DIED : 0) |
                         (waited ? FUTEX_WAITERS : 0);
        int replaced = replace(address, value, taken);
        if (replaced)
            return MIN(replaced, 0);
    }
}

long futex_unlock_pi(guest_address address, int flags)
{
    for (;;) {
        uint32_t value;
        if (guest_read(&value, address, sizeof(value)) < 0)
            return -EFAULT;
        if ((pid_t)(value & FUTEX_TID_MASK) != task_current()->tid)
            return -EPERM;
        int replaced = replace(address, value, 0);
        if (replaced > 0 && (value & FUTEX_WAITERS))
            wake_one(address, flags);
        if (replaced)
            return MIN(replaced, 0);
    }
}

/* Returns false if the walk should stop. The low bit of an entry marks a PI futex. */
static bool release_robust(pid_t tid, guest_address entry, int64_t offset, bool is_pending)
{
    guest_address address = (entry & ~1UL) + offset;
    for (int replaced = 0; replaced == 0;) {
        uint32_t value;
        if (address % sizeof(value) || guest_read(&value, address, sizeof(value)) < 0)
            return false;
        pid_t owner = (pid_t)(value & FUTEX_TID_MASK);
        if (is_pending && !owner)
            wake_one(address, 0);
        if (owner != tid)
            return true;
        replaced = replace(address, value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
        if (replaced < 0)
            return false;
        if (replaced && (value & FUTEX_WAITERS))
            wake_one(address, 0);
    }
    return true;
}

static void walk_robust_list(pid_t tid, guest_address address)
{
    struct {
        guest_address first;
        int64_t offset;
        guest_address pending;
    } head;
    if (!address || guest_read(&head, address, sizeof(head)) < 0)
        return;
    guest_address entry = head.first;
    for (int count = 0; (entry & ~1UL) != address && count < ROBUST_LIST_LIMIT; count++) {
        guest_address next;
        int error = guest_read(&next, entry & ~1UL, sizeof(next));
        if ((entry != head.pending && !release_robust(tid, entry, head.offset, false)) || error)
            return;
        entry = next;
    }
    if (head.pending)
        release_robust(tid, head.pending, head.offset, true);
}

void futex_release_all(struct task *task)
{
    const uint32_t zero = 0;
    walk_robust_list(task->tid, task->mirror->robust_list);
    guest_address address = task->mirror->clear_tid_address;
    if (address && task->mm->users > 1 && guest_write(address, &zero, sizeof(zero)) == 0)
        wake_one(address, 0);
}
