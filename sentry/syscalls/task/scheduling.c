/* The sched_* calls. sentry/kernel/task/attributes.h says how far their settings reach. */
#include "sentry/syscalls/syscall.h"

#include "sentry/kernel/task/attributes.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/time/clocks.h"
#include "sentry/proc/machine.h"

#include <linux/capability.h>
#include <linux/sched.h>
#include <string.h>

#define POLICY_AS_IT_IS (-1)
#define REALTIME_PRIORITY_MAX 99
#define ROUND_ROBIN_SLICE (100 * NANOSECONDS_PER_MILLISECOND)
#define FAIR_SLICE (4 * NANOSECONDS_PER_MILLISECOND)
#define ATTRIBUTES_FIRST_BYTES 48

/* Linux's struct sched_attr. */
struct scheduling {
    uint32_t size;
    int32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
    uint32_t least_use, most_use;
};

static int find_target(pid_t tid, struct task **task)
{
    if (tid < 0)
        return -EINVAL;
    *task = tid ? task_find(tid) : task_current();
    return *task ? 0 : -ESRCH;
}

static int policy_of(const struct task *task)
{
    return task->policy & ~SCHEDULING_RESET_ON_FORK;
}

static bool is_realtime(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static bool is_fair(int policy)
{
    return policy == SCHED_NORMAL || policy == SCHED_BATCH;
}

static bool is_known(int policy)
{
    return is_realtime(policy) || is_fair(policy) || policy == SCHED_IDLE ||
           policy == SCHED_DEADLINE;
}

static bool needs_privilege(const struct task *task, const struct scheduling *wanted)
{
    rlim_t limit = task->process->limits[RLIMIT_RTPRIO].rlim_cur;
    if (is_fair(wanted->policy) && wanted->nice < task->nice &&
        !task_may_have_nice(task, wanted->nice))
        return true;
    if (is_realtime(wanted->policy) &&
        ((wanted->policy != policy_of(task) && limit == 0) ||
         ((int)wanted->priority > task->priority && wanted->priority > limit)))
        return true;
    if (policy_of(task) == SCHED_IDLE && wanted->policy != SCHED_IDLE &&
        !task_may_have_nice(task, task->nice))
        return true;
    return (task->policy & SCHEDULING_RESET_ON_FORK) && !(wanted->flags & SCHED_FLAG_RESET_ON_FORK);
}

static int set_scheduling(struct task *task, struct scheduling wanted)
{
    if (wanted.policy == POLICY_AS_IT_IS) {
        wanted.policy = policy_of(task);
        wanted.flags &= ~SCHED_FLAG_RESET_ON_FORK;
        wanted.flags |= task->policy & SCHEDULING_RESET_ON_FORK ? SCHED_FLAG_RESET_ON_FORK : 0;
    }
    if (!is_known(wanted.policy) || (wanted.flags & ~(uint64_t)SCHED_FLAG_ALL) ||
        wanted.priority > REALTIME_PRIORITY_MAX ||
        is_realtime(wanted.policy) != (wanted.priority != 0))
        return -EINVAL;
    if (wanted.policy == SCHED_DEADLINE) /* a promise of CPU time, which we cannot make */
        return wanted.deadline && wanted.runtime <= wanted.deadline ? -EPERM : -EINVAL;
    if (!task_is_callers_own(task) ||
        (needs_privilege(task, &wanted) && !caller_is_capable(CAP_SYS_NICE)))
        return -EPERM;
    if (wanted.flags & SCHED_FLAG_UTIL_CLAMP)
        return -EOPNOTSUPP;
    task->policy =
        wanted.policy | (wanted.flags & SCHED_FLAG_RESET_ON_FORK ? SCHEDULING_RESET_ON_FORK : 0);
    task->priority = wanted.priority;
    if (is_fair(wanted.policy))
        task->nice = wanted.nice;
    return 0;
}

static long set_parameters(pid_t tid, struct scheduling wanted, guest_address parameters)
{
    if (!parameters || tid < 0)
        return -EINVAL;
    if (guest_read(&wanted.priority, parameters, sizeof wanted.priority) < 0)
        return -EFAULT;
    struct task *task;
    int error = find_target(tid, &task);
    if (error)
        return error;
    wanted.nice = task->nice;
    return set_scheduling(task, wanted);
}

long sys_sched_setscheduler(const struct syscall *call)
{
    int policy = call->arguments[1];
    struct scheduling wanted = {
        .policy = policy & ~SCHEDULING_RESET_ON_FORK,
        .flags = policy & SCHEDULING_RESET_ON_FORK ? SCHED_FLAG_RESET_ON_FORK : 0,
    };
    return policy < 0 ? -EINVAL : set_parameters(call->arguments[0], wanted, call->arguments[2]);
}

long sys_sched_setparam(const struct syscall *call)
{
    struct scheduling wanted = {.policy = POLICY_AS_IT_IS};
    return set_parameters(call->arguments[0], wanted, call->arguments[1]);
}

long sys_sched_getscheduler(const struct syscall *call)
{
    struct task *task;
    int error = find_target(call->arguments[0], &task);
    return error ? error : task->policy;
}

long sys_sched_getparam(const struct syscall *call)
{
    struct task *task;
    int error = call->arguments[1] ? find_target(call->arguments[0], &task) : -EINVAL;
    return error ? error : guest_write(call->arguments[1], &task->priority, sizeof task->priority);
}

/* A longer struct than ours must end in zeros. If its size will not do, ours is written back. */
static int read_scheduling(guest_address address, struct scheduling *wanted)
{
    uint32_t size;
    unsigned char bytes[PAGE_BYTES] = {0};
    if (guest_read(&size, address, sizeof size) < 0)
        return -EFAULT;
    size = size ? size : ATTRIBUTES_FIRST_BYTES;
    bool fits = size >= ATTRIBUTES_FIRST_BYTES && size <= sizeof bytes;
    if (fits && guest_read(bytes, address, size) < 0)
        return -EFAULT;
    for (size_t i = sizeof *wanted; fits && i < size; i++)
        fits = bytes[i] == 0;
    memcpy(wanted, bytes, sizeof *wanted);
    if (fits)
        return (wanted->flags & SCHED_FLAG_UTIL_CLAMP) && size < sizeof *wanted ? -EINVAL : 0;
    size = sizeof *wanted;
    return guest_write(address, &size, sizeof size) < 0 ? -EFAULT : -E2BIG;
}

long sys_sched_setattr(const struct syscall *call)
{
    if (!call->arguments[1] || (unsigned)call->arguments[2])
        return -EINVAL;
    struct scheduling wanted;
    struct task *task;
    int error = read_scheduling(call->arguments[1], &wanted);
    if (!error)
        error = wanted.policy < 0 ? -EINVAL : find_target(call->arguments[0], &task);
    if (error)
        return error;
    wanted.nice = MIN(MAX(wanted.nice, NICE_MIN), NICE_MAX);
    if (wanted.flags & SCHED_FLAG_KEEP_POLICY)
        wanted.policy = POLICY_AS_IT_IS;
    if (wanted.flags & SCHED_FLAG_KEEP_PARAMS) {
        wanted.nice = task->nice;
        wanted.priority = task->priority;
    }
    return set_scheduling(task, wanted);
}

long sys_sched_getattr(const struct syscall *call)
{
    unsigned size = call->arguments[2];
    if (!call->arguments[1] || size < ATTRIBUTES_FIRST_BYTES || size > PAGE_BYTES ||
        (unsigned)call->arguments[3])
        return -EINVAL;
    struct task *task;
    int error = find_target(call->arguments[0], &task);
    if (error)
        return error;
    struct scheduling shown = {
        .size = MIN(size, sizeof shown),
        .policy = policy_of(task),
        .flags = task->policy & SCHEDULING_RESET_ON_FORK ? SCHED_FLAG_RESET_ON_FORK : 0,
        .nice = task->priority ? 0 : task->nice,
        .priority = task->priority,
    };
    return guest_write(call->arguments[1], &shown, shown.size);
}

long sys_sched_get_priority_max(const struct syscall *call)
{
    int policy = call->arguments[0];
    return is_known(policy) ? is_realtime(policy) * REALTIME_PRIORITY_MAX : -EINVAL;
}

long sys_sched_get_priority_min(const struct syscall *call)
{
    int policy = call->arguments[0];
    return is_known(policy) ? is_realtime(policy) : -EINVAL;
}

long sys_sched_rr_get_interval(const struct syscall *call)
{
    struct task *task;
    int error = find_target(call->arguments[0], &task);
    if (error)
        return error;
    struct timespec slice = {0};
    if (policy_of(task) != SCHED_FIFO)
        slice.tv_nsec = policy_of(task) == SCHED_RR ? ROUND_ROBIN_SLICE : FAIR_SLICE;
    return guest_write(call->arguments[1], &slice, sizeof slice);
}

/* The stub serves it, unless shortcuts are off; and then the crossing has yielded already. */
long sys_sched_yield(UNUSED const struct syscall *call)
{
    return 0;
}

long sys_sched_getaffinity(const struct syscall *call)
{
    pid_t tid = call->arguments[0];
    unsigned room = call->arguments[1];
    size_t length = (machine_highest_cpu() / 64 + 1) * sizeof(uint64_t);
    if (room < length || room % sizeof(uint64_t))
        return -EINVAL;
    struct task *task;
    if (find_target(tid, &task) < 0)
        return -ESRCH;
    return guest_write(call->arguments[2], task->affinity, length) < 0 ? -EFAULT : (long)length;
}

long sys_sched_setaffinity(const struct syscall *call)
{
    uint64_t cpus[CPUS_MAX / 64] = {0};
    size_t length = MIN((unsigned)call->arguments[1], sizeof cpus);
    if (length && guest_read(cpus, call->arguments[2], length) < 0)
        return -EFAULT;
    struct task *task;
    if (find_target(call->arguments[0], &task) < 0)
        return -ESRCH;
    if (!task_is_callers_own(task))
        return -EPERM;
    uint64_t any = 0;
    for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
        cpus[i] &= machine.cpus[i];
        any |= cpus[i];
    }
    if (!any)
        return -EINVAL;
    memcpy(task->affinity, cpus, sizeof cpus);
    return 0;
}
