/* Resource limits, and what has been used. */
#include "sentry/syscalls/syscall.h"

#include "sentry/kernel/task/attributes.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/time/timers.h"
#include "sentry/proc/tree.h"
#include "wire/launch.h"

#include <linux/capability.h>
#include <sys/times.h>

static int set_limit(struct process *process, unsigned resource, struct rlimit limit)
{
    if (limit.rlim_cur > limit.rlim_max)
        return -EINVAL;
    if (resource == RLIMIT_NOFILE && limit.rlim_max > DESCRIPTORS_MAX)
        return -EPERM;
    if (limit.rlim_max > process->limits[resource].rlim_max && !caller_is_capable(CAP_SYS_RESOURCE))
        return -EPERM;
    process->limits[resource] = limit;
    if (resource == RLIMIT_CPU)
        process_timers_watch_limit(process);
    process_limits_changed(process, resource);
    return 0;
}

static bool may_reach_limits(const struct task *task)
{
    const struct credentials *own = task_current()->credentials;
    const struct credentials *other = task->credentials;
    return task == task_current() || caller_is_capable(CAP_SYS_RESOURCE) ||
           (own->uid == other->uid && own->uid == other->euid && own->uid == other->suid &&
            own->gid == other->gid && own->gid == other->egid && own->gid == other->sgid);
}

long sys_getrlimit(const struct syscall *call)
{
    unsigned resource = call->arguments[0];
    if (resource >= RLIM_NLIMITS)
        return -EINVAL;
    return guest_write(call->arguments[1], &task_current()->process->limits[resource],
                       sizeof(struct rlimit));
}

long sys_setrlimit(const struct syscall *call)
{
    unsigned resource = call->arguments[0];
    struct rlimit limit;
    if (guest_read(&limit, call->arguments[1], sizeof limit) < 0)
        return -EFAULT;
    return resource < RLIM_NLIMITS ? set_limit(task_current()->process, resource, limit) : -EINVAL;
}

long sys_prlimit64(const struct syscall *call)
{
    pid_t pid = call->arguments[0];
    unsigned resource = call->arguments[1];
    struct rlimit limit = {0};
    if (call->arguments[2] && guest_read(&limit, call->arguments[2], sizeof limit) < 0)
        return -EFAULT;
    const struct task *task = pid ? task_find(pid) : task_current();
    if (!task)
        return -ESRCH;
    if (!may_reach_limits(task))
        return -EPERM;
    if (resource >= RLIM_NLIMITS)
        return -EINVAL;
    struct rlimit old = task->process->limits[resource];
    int error = call->arguments[2] ? set_limit(task->process, resource, limit) : 0;
    return error || !call->arguments[3] ? error : guest_write(call->arguments[3], &old, sizeof old);
}

/* Faults and the peak are the process's, for a thread too. */
static struct usage own_usage(bool of_thread)
{
    const struct task *task = task_current();
    int64_t values[8] = {0};
    task_query_usage(task, values);
    struct usage usage = task->process->past_usage;
    usage.peak_resident_bytes = MAX(usage.peak_resident_bytes, values[USAGE_PEAK_RESIDENT_BYTES]);
    usage.minor_faults += values[USAGE_MINOR_FAULTS];
    usage.major_faults += values[USAGE_MAJOR_FAULTS];
    if (of_thread)
        task_cpu_time(task, &usage.user, &usage.system);
    else
        process_cpu_time(task->process, &usage.user, &usage.system);
    return usage;
}

long sys_getrusage(const struct syscall *call)
{
    int who = call->arguments[0];
    if (who != RUSAGE_SELF && who != RUSAGE_THREAD && who != RUSAGE_CHILDREN)
        return -EINVAL;
    if (who == RUSAGE_CHILDREN)
        process_settle_children(task_current()->process);
    struct usage usage = who == RUSAGE_CHILDREN ? task_current()->process->children_usage
                                                : own_usage(who == RUSAGE_THREAD);
    struct rusage shown = rusage_from_usage(&usage);
    return guest_write(call->arguments[1], &shown, sizeof shown);
}

long sys_times(const struct syscall *call)
{
    if (call->arguments[0]) {
        struct process *process = task_current()->process;
        int64_t user, system;
        process_settle_children(process);
        process_cpu_time(process, &user, &system);
        struct tms times = {
            .tms_utime = user / NANOSECONDS_PER_TICK,
            .tms_stime = system / NANOSECONDS_PER_TICK,
            .tms_cutime = process->children_usage.user / NANOSECONDS_PER_TICK,
            .tms_cstime = process->children_usage.system / NANOSECONDS_PER_TICK,
        };
        if (guest_write(call->arguments[0], &times, sizeof times) < 0)
            return -EFAULT;
    }
    return clock_monotonic() / NANOSECONDS_PER_TICK;
}
