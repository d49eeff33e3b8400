/* A task's own state: its making and freeing, its thread, and what the stub knows of it. */
#include "credentials.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "kernel/vfs.h"
#include "life.h"
#include "platform/sched/scheduler.h"
#include "sentry/fastpath/delegation.h"
#include "sentry/kernel/ipc/ipc.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct object_count task_objects = {.name = "tasks"};
static unsigned limit = TASKS_DEFAULT;

void tasks_set_limit(uint64_t wanted)
{
    limit = MIN(wanted, TASKS_MAX);
}

unsigned task_limit(void)
{
    return limit;
}

unsigned task_count(void)
{
    return task_objects.live;
}

struct task *task_current(void)
{
    return fiber_current && fiber_current->has_signal ? fiber_current->owner : NULL;
}

static bool has_signal(void *owner)
{
    return signal_is_pending(owner);
}

int task_create(void (*entry)(void *task), struct task **result)
{
    if (task_count() > limit) { /* init is not counted */
        report_limit("processes and threads (--pids %u)", limit);
        return -EAGAIN;
    }
    struct task *task = malloc(sizeof(*task));
    if (!task)
        return -ENOMEM;
    memset(task, 0, offsetof(struct task, resumption.context));
    task->fiber = fiber_create(entry, task);
    if (!task->fiber) {
        free(task);
        return -ENOMEM;
    }
    task->fiber->has_signal = has_signal;
    task->mirror = &task->resting_mirror;
    task->signal_stack.flags = SS_DISABLE;
    task->start_time = host_clock(CLOCK_BOOTTIME);
    object_count_add(&task_objects, 1);
    *result = task;
    return 0;
}

void task_drop_resources(struct task *task)
{
    if (task->semaphore_undo)
        semaphore_undo_exit(task);
    if (task->descriptors)
        descriptor_table_put(task->descriptors);
    task->descriptors = NULL;
    if (task->fs)
        fs_context_put(task->fs);
    task->fs = NULL;
}

void task_free(struct task *task)
{
    pid_detach(task);
    signal_queue_drop(&task->pending, UINT64_MAX);
    credentials_put(task->credentials);
    object_count_add(&task_objects, -1);
    free(task);
}

void task_join(struct task *task, struct process *process)
{
    task->process = process;
    pid_attach(task);
    list_append(&process->tasks, &task->link);
    process->task_count++;
    if (process->leader) {
        process->has_had_threads = true;
        return;
    }
    process->leader = task;
    process->pid = task->tid;
    list_append(&all_processes, &process->link);
}

void task_publish(struct task *task)
{
    struct task_mirror *mirror = task->mirror;
    mirror->pid = task->process->pid;
    mirror->tid = task->tid;
    mirror->parent_pid = task->process->parent ? task->process->parent->pid : 0;
    mirror->uid = task->credentials->uid;
    mirror->euid = task->credentials->euid;
    mirror->gid = task->credentials->gid;
    mirror->egid = task->credentials->egid;
    mirror->pending = task->pending.set | task->process->pending.set;
}

void task_attach_thread(struct task *task, struct thread *thread)
{
    task->thread = task->fiber->thread = thread;
    task->mirror = &thread->slot->mirror;
    memcpy(task->mirror, &task->resting_mirror, sizeof(*task->mirror));
    task_publish(task);
}

struct thread *task_detach_thread(struct task *task)
{
    struct thread *thread = task->thread;
    if (thread) {
        delegation_leave_thread(task);
        memcpy(&task->resting_mirror, task->mirror, sizeof(*task->mirror));
    }
    task->mirror = &task->resting_mirror;
    task->thread = task->fiber->thread = NULL;
    return thread;
}

/* The host killed it: for lack of memory, say. Its tasks may be asleep, and would not notice. */
static void on_host_death(void *owner)
{
    const struct mm *mm = owner;
    if (!mm->users)
        return;
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        LIST_FOR_EACH(struct task, task, &process->tasks, link) {
            if (task->mm == mm && !task_is_doomed(task))
                process_begin_exit(process, SIGKILL);
        }
    }
}

void task_enter_memory(struct task *task, struct mm *mm, struct thread *thread)
{
    task->mm = mm;
    mm->users++;
    mm->space->on_death = on_host_death;
    task_attach_thread(task, thread);
}

bool task_is_doomed(const struct task *task)
{
    const struct process *process = task->process;
    return process->exiting || (process->survivor && process->survivor != task);
}

struct context *task_context(struct task *task)
{
    struct resumption *resumption = &task->resumption;
    if (!resumption->loaded && thread_get_context(task->thread, &resumption->context) < 0)
        return NULL;
    resumption->loaded = true;
    return &resumption->context;
}

enum task_state task_state(const struct task *task)
{
    if (task->exited)
        return TASK_ZOMBIE;
    if (task->stopped || task->process->host_stopped)
        return TASK_STOPPED;
    return !task->fiber || task->fiber->sleeping || task->vfork_child ? TASK_SLEEPING
                                                                      : TASK_RUNNING;
}

bool task_may_inspect(const struct task *task)
{
    const struct credentials *own = caller->credentials();
    const struct credentials *other = task->credentials;
    if (task->process == task_current()->process || credentials_capable(own, CAP_SYS_PTRACE))
        return true;
    return own->fsuid == other->uid && own->fsuid == other->euid && own->fsuid == other->suid &&
           own->fsgid == other->gid && own->fsgid == other->egid && own->fsgid == other->sgid &&
           !(other->permitted & ~own->permitted) && task->process->dumpable;
}
