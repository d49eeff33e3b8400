/* Nice values and I/O priorities, of a task, a process group or a user. */
#include "sentry/syscalls/syscall.h"

#include "sentry/kernel/task/attributes.h"
#include "sentry/kernel/task/credentials.h"

#include <linux/capability.h>
#include <sched.h>

#define IO_WHO_FIRST 1 /* ioprio's kinds of target are PRIO_*, counted from this */
#define IO_CLASS_SHIFT 13
#define IO_LEVELS 8
#define NICE_PER_IO_LEVEL 5

enum io_class {
    IO_CLASS_NONE,
    IO_CLASS_REALTIME,
    IO_CLASS_BEST_EFFORT,
    IO_CLASS_IDLE,
};

/* Takes the result so far, which starts as -ESRCH, and gives the next. */
typedef long task_visitor(struct task *task, int value, long result);

static long visit_tasks(unsigned which, int who, task_visitor *visit, int value)
{
    struct task *self = task_current();
    if (which == PRIO_PROCESS) {
        struct task *task = who ? task_find(who) : self;
        return task ? visit(task, value, -ESRCH) : -ESRCH;
    }
    if (which != PRIO_PGRP && which != PRIO_USER)
        return -EINVAL;
    if (!who)
        who = which == PRIO_PGRP ? self->process->group : (int)self->credentials->uid;
    long result = -ESRCH;
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        LIST_FOR_EACH(struct task, task, &process->tasks, link) {
            if (who == (which == PRIO_PGRP ? process->group : (int)task->credentials->uid))
                result = visit(task, value, result);
        }
    }
    return result;
}

/* The call gives 20 less the nice value, to keep clear of the errors. */
static long highest_priority(struct task *task, UNUSED int value, long result)
{
    return MAX(result, NICE_MAX + 1 - task->nice);
}

long sys_getpriority(const struct syscall *call)
{
    return visit_tasks(call->arguments[0], call->arguments[1], highest_priority, 0);
}

static long set_nice(struct task *task, int nice, long result)
{
    if (!task_is_callers_own(task))
        return -EPERM;
    if (nice < task->nice && !task_may_have_nice(task, nice))
        return -EACCES;
    task->nice = nice;
    return result == -ESRCH ? 0 : result;
}

long sys_setpriority(const struct syscall *call)
{
    int nice = call->arguments[2];
    return visit_tasks(call->arguments[0], call->arguments[1], set_nice,
                       MIN(MAX(nice, NICE_MIN), NICE_MAX));
}

/* Where none was set, it follows from how the task is scheduled. */
static int effective_io_priority(const struct task *task)
{
    if (task->io_priority >> IO_CLASS_SHIFT != IO_CLASS_NONE)
        return task->io_priority;
    enum io_class class = task->priority ? IO_CLASS_REALTIME : IO_CLASS_BEST_EFFORT;
    if ((task->policy & ~SCHEDULING_RESET_ON_FORK) == SCHED_IDLE)
        class = IO_CLASS_IDLE;
    return class << IO_CLASS_SHIFT | (task->nice - NICE_MIN) / NICE_PER_IO_LEVEL;
}

static long best_io_priority(struct task *task, int alone, long result)
{
    int priority = alone ? task->io_priority : effective_io_priority(task);
    return result < 0 ? priority : MIN(result, priority);
}

long sys_ioprio_get(const struct syscall *call)
{
    unsigned which = call->arguments[0] - IO_WHO_FIRST;
    return visit_tasks(which, call->arguments[1], best_io_priority, which == PRIO_PROCESS);
}

static long set_io_priority(struct task *task, int priority, long result)
{
    const struct credentials *own = task_current()->credentials;
    uid_t owner = task->credentials->uid;
    if (result == -EPERM ||
        (owner != own->uid && owner != own->euid && !caller_is_capable(CAP_SYS_NICE)))
        return -EPERM;
    task->io_priority = priority;
    return 0;
}

long sys_ioprio_set(const struct syscall *call)
{
    uint16_t priority = call->arguments[2];
    enum io_class class = priority >> IO_CLASS_SHIFT;
    if (class > IO_CLASS_IDLE || (class == IO_CLASS_NONE && priority % IO_LEVELS))
        return -EINVAL;
    if (class == IO_CLASS_REALTIME && !caller_is_capable(CAP_SYS_NICE) &&
        !caller_is_capable(CAP_SYS_ADMIN))
        return -EPERM;
    return visit_tasks(call->arguments[0] - IO_WHO_FIRST, call->arguments[1], set_io_priority,
                       priority);
}
