/* A process's own state: its making and freeing, its family, and what it has used. */
#include "kernel/report.h"
#include "life.h"

#include <stdlib.h>

struct list all_processes;
struct process *init_process;

static struct object_count process_objects = {.name = "processes"};

/* A task has not come back when it was asked to. It gets no more say. */
static void force_stragglers(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, straggler_timer);
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (!task->mm || task->stopped || task == process->survivor)
            continue;
        if (task_is_doomed(task)) {
            space_kill(task->mm->space);
        } else if (process->stop_signal && !process->host_stopped) {
            space_set_stopped(task->mm->space, true);
            process->host_stopped = true;
            process_check_stopped(process);
        }
    }
}

struct process *process_create(void)
{
    struct process *process = calloc(1, sizeof(*process));
    if (!process)
        return NULL;
    process->references = 1;
    process->dumpable = true;
    process->straggler_timer.fire = force_stragglers;
    object_count_add(&process_objects, 1);
    return process;
}

void process_put(struct process *process)
{
    if (--process->references)
        return;
    /* An epoll instance that has outlived the process may still be watching its signalfd. */
    while (list_pop(&process->signal_queue.waiters))
        continue;
    if (process->space)
        space_put(process->space);
    if (process->actions)
        signal_actions_put(process->actions);
    object_count_add(&process_objects, -1);
    free(process);
}

void process_set_parent(struct process *process, struct process *parent, pid_t parent_tid)
{
    list_remove(&process->sibling);
    process->parent = parent;
    process->parent_tid = parent_tid;
    list_insert(&parent->children, process->unreported_status ? parent->children.first : NULL,
                &process->sibling);
    LIST_FOR_EACH(struct task, task, &process->tasks, link)
        task->mirror->parent_pid = parent->pid;
}

void process_set_ids(struct process *process, pid_t group, pid_t session)
{
    if (process->group) {
        pid_release(process->group);
        pid_release(process->session);
    }
    process->group = group;
    process->session = session;
    if (group) {
        pid_hold(group);
        pid_hold(session);
    }
}

void process_limits_changed(struct process *process, int resource)
{
    const struct task *task = LIST_ITEM(process->tasks.first, struct task, link);
    if (!task || !task->mm)
        return;
    struct mm *mm = task->mm;
    mm->limited = process->limits[RLIMIT_AS].rlim_cur != RLIM_INFINITY ||
                  process->limits[RLIMIT_DATA].rlim_cur != RLIM_INFINITY;
    mm_publish_shortcuts(mm);
    if (resource == RLIMIT_STACK && task_current() && mm == task_current()->mm)
        mm_grow_stack(mm, process->limits[RLIMIT_STACK].rlim_cur);
}

void usage_add(struct usage *total, const struct usage *more)
{
    total->user += more->user;
    total->system += more->system;
    total->peak_resident_bytes = MAX(total->peak_resident_bytes, more->peak_resident_bytes);
    total->minor_faults += more->minor_faults;
    total->major_faults += more->major_faults;
    total->blocks_in += more->blocks_in;
    total->blocks_out += more->blocks_out;
    total->voluntary_switches += more->voluntary_switches;
    total->involuntary_switches += more->involuntary_switches;
}

static void account(struct usage *total, struct space **held)
{
    struct space *space = *held;
    if (!space)
        return;
    /* All but the times are zero until the host process has been reaped. */
    const struct rusage *host = &space->host_usage;
    struct usage usage = {
        .peak_resident_bytes = host->ru_maxrss * (int64_t)KIB,
        .minor_faults = host->ru_minflt,
        .major_faults = host->ru_majflt,
        .blocks_in = host->ru_inblock,
        .blocks_out = host->ru_oublock,
        .voluntary_switches = host->ru_nvcsw,
        .involuntary_switches = host->ru_nivcsw,
    };
    space_cpu_time(space, &usage.user, &usage.system);
    usage_add(total, &usage);
    *held = NULL;
    space_put(space);
}

void process_leave_space(struct process *process)
{
    account(&process->past_usage, &process->space);
}

void process_settle_children(struct process *process)
{
    process->references++;
    while (process->departed && !space_is_over(process->departed))
        space_await_reaping(process->departed);
    account(&process->children_usage, &process->departed);
    process_put(process);
}

void process_cpu_time(const struct process *process, int64_t *user, int64_t *system)
{
    *user = *system = 0;
    if (process->space)
        space_cpu_time(process->space, user, system);
    *user += process->past_usage.user;
    *system += process->past_usage.system;
}
