/*
 * The end of a task, and of its process.
 *
 * Each task exits on its own fiber. To get there it must be back from the guest. Usually the host
 * process is simply killed. If others share its memory, the tasks are asked to come back first, so
 * that they can release their futexes; one that does not come is killed all the same.
 */
#include "life.h"
#include "platform/sched/scheduler.h"
#include "sentry/fastpath/delegation.h"
#include "sentry/kernel/ipc/futex.h"
#include "sentry/kernel/time/timers.h"
#include "sentry/kernel/trace/tracing.h"

void process_recall_tasks(struct process *process)
{
    struct mm *mm = NULL;
    unsigned users = 0;
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (task->mm && task_is_doomed(task) && (!mm || task->mm == mm)) {
            mm = task->mm;
            users++;
        }
    }
    if (mm) {
        mm_catch_up(mm);
        if (process->host_stopped || (mm->users == users && !mm_has_shared_writes(mm)))
            space_kill(mm->space);
        else
            timer_start(&process->straggler_timer, deadline_after(STRAGGLER_PATIENCE));
    }
    LIST_FOR_EACH(struct task, task, &process->tasks, link) {
        if (task_is_doomed(task))
            signal_wake(task);
    }
}

void process_doom(struct process *process, int status)
{
    process->exiting = true;
    process->exit_status = status;
    process->stop_signal = process->unreported_status = 0;
}

void process_begin_exit(struct process *process, int status)
{
    if (process->exiting)
        return;
    process_doom(process, status);
    process_recall_tasks(process);
}

void task_leave_memory(struct task *task)
{
    struct mm *mm = task->mm;
    if (task->thread && !mm->space->dead && (mm->users > 1 || mm_has_shared_writes(mm)))
        futex_release_all(task);
    struct thread *thread = task_detach_thread(task);
    task->resting_mirror.clear_tid_address = task->resting_mirror.robust_list = 0;

    struct task *parent = task->vfork_parent;
    if (parent) {
        if (task->borrows_thread) {
            task_attach_thread(parent, thread);
            thread = NULL;
        }
        parent->vfork_child = task->vfork_parent = NULL;
        fiber_wake(parent->fiber);
    }
    task->borrows_thread = false;
    if (thread)
        thread_release(thread);
    task->mm = NULL;
    if (mm) {
        if (--mm->users == 0)
            delegation_end_all(mm);
        mm_put(mm);
    }
}

static void signal_bereaved(const struct task *task)
{
    LIST_FOR_EACH(struct process, child, &task->process->children, sibling) {
        if (child->parent_tid != task->tid)
            continue;
        LIST_FOR_EACH(struct task, member, &child->tasks, link) {
            if (!member->parent_death_signal)
                continue;
            siginfo_t info = signal_from_caller(member->parent_death_signal, SI_USER);
            signal_send_to_process(child, &info);
        }
        const struct task *heir = LIST_ITEM(task->process->tasks.first, struct task, link);
        if (heir)
            child->parent_tid = heir->tid;
    }
}

static struct process *find_reaper(const struct process *process)
{
    struct process *ancestor = process->parent;
    while (ancestor != init_process && !(ancestor->subreaper && ancestor->task_count))
        ancestor = ancestor->parent;
    struct process *first = process_find(1);
    return ancestor == init_process && first && first->task_count ? first : ancestor;
}

static void give_children_away(struct process *process)
{
    struct process *reaper = find_reaper(process);
    LIST_FOR_EACH_SAFE(struct process, child, &process->children, sibling) {
        process_set_parent(child, reaper, reaper->pid);
        child->exit_signal = SIGCHLD;
        if (child->zombie)
            process_notify_parent(child, child->exit_status);
        else
            group_check_orphaned(child, process);
    }
}

static void finish_process(struct process *process)
{
    process_timers_exit(process);
    timer_cancel(&process->straggler_timer);
    signal_queue_drop(&process->pending, UINT64_MAX);
    if (process->pid == process->session)
        session_end(process);
    process_settle_children(process);
    if (process->space && !process->space->dead)
        process_leave_space(process);

    process->zombie = true;
    give_children_away(process);
    group_check_orphaned(process, process->parent);
    wait_queue_wake(&process->exit_queue, WAIT_ANY);
    process_notify_parent(process, process->exit_status);
}

void task_exit(struct task *task, int status)
{
    struct process *process = task->process;
    trace_exit(task, status);
    uint64_t mask = signal_mask(task);
    task->resting_mirror.blocked = task->mirror->blocked = UINT64_MAX;
    task_leave_memory(task);
    task_drop_resources(task);

    task->exited = true;
    task->stopped = false;
    list_remove(&task->link);
    process->task_count--;
    signal_retarget(task);
    task->mirror->blocked = mask; /* a leader's still decides whether an ignored signal is kept */
    signal_bereaved(task);
    task->fiber->has_signal = NULL;
    task->fiber = NULL;

    bool is_last = process->task_count == 0;
    if (is_last && !process->exiting) {
        process->exiting = true;
        process->exit_status = status;
    }
    if (task != process->leader)
        task_free(task);
    if (is_last) {
        finish_process(process);
    } else {
        if (process->survivor)
            wait_queue_wake(&process->exit_queue, WAIT_ANY);
        process_check_stopped(process);
    }
    fiber_exit();
}
