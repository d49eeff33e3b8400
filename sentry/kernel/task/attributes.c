#include "attributes.h"

#include "credentials.h"
#include "sentry/kernel/time/clocks.h"

#include <linux/capability.h>
#include <sched.h>
#include <string.h>

#define FIRST_TIMER_SLACK 50000

void task_attributes_init(struct task *task)
{
    memcpy(task->affinity, machine.cpus, sizeof task->affinity);
    task->timer_slack = task->default_timer_slack = FIRST_TIMER_SLACK;
}

void task_attributes_inherit(struct task *child, const struct task *parent)
{
    child->nice = parent->nice;
    child->policy = parent->policy & ~SCHEDULING_RESET_ON_FORK;
    child->priority = parent->priority;
    if (parent->policy & SCHEDULING_RESET_ON_FORK) {
        child->nice = parent->priority ? 0 : MAX(parent->nice, 0);
        child->policy = parent->priority ? SCHED_OTHER : child->policy;
        child->priority = 0;
    }
    child->io_priority = parent->io_priority;
    memcpy(child->affinity, parent->affinity, sizeof child->affinity);
    child->timer_slack = child->default_timer_slack = parent->timer_slack;
    child->personality = parent->personality;
    child->no_new_privileges = parent->no_new_privileges;
}

bool task_is_callers_own(const struct task *task)
{
    const struct credentials *own = task_current()->credentials;
    const struct credentials *other = task->credentials;
    return caller_is_capable(CAP_SYS_NICE) ||
           ((own->euid == other->uid || own->euid == other->euid) &&
            !(other->permitted & ~own->permitted));
}

bool task_may_have_nice(const struct task *task, int nice)
{
    return (rlim_t)(NICE_MAX + 1 - nice) <= task->process->limits[RLIMIT_NICE].rlim_cur ||
           caller_is_capable(CAP_SYS_NICE);
}

struct rusage rusage_from_usage(const struct usage *usage)
{
    return (struct rusage){
        .ru_utime = timeval_from_nanoseconds(usage->user),
        .ru_stime = timeval_from_nanoseconds(usage->system),
        .ru_maxrss = usage->peak_resident_bytes / KIB,
        .ru_minflt = usage->minor_faults,
        .ru_majflt = usage->major_faults,
        .ru_inblock = usage->blocks_in,
        .ru_oublock = usage->blocks_out,
        .ru_nvcsw = usage->voluntary_switches,
        .ru_nivcsw = usage->involuntary_switches,
    };
}
