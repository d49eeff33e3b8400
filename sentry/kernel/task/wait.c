/*
 * Telling parents, and waiting for children. A child with something to report is kept at the front
 * of its parent's list, so a wait seldom looks far.
 *
 * A parent is told while the host is still freeing the child's memory. Only a call that asks what
 * the child used has to wait for that.
 */
#include "life.h"

#include <errno.h>

#define NANOSECONDS_PER_TICK (NANOSECONDS_PER_SECOND / 100)

static struct usage total_usage(const struct process *process)
{
    struct usage usage = process->past_usage;
    process_cpu_time(process, &usage.user, &usage.system);
    usage_add(&usage, &process->children_usage);
    return usage;
}

static siginfo_t describe(const struct process *process, int signal, int status)
{
    siginfo_t info = {.si_signo = signal, .si_code = WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED};
    info.si_pid = process->pid;
    info.si_uid = process->leader->credentials->uid;
    info.si_status = WTERMSIG(status);
    if (status == STATUS_CONTINUED) {
        info.si_code = CLD_CONTINUED;
        info.si_status = SIGCONT;
    } else if (WIFSTOPPED(status) || WIFEXITED(status)) {
        info.si_code = WIFEXITED(status) ? CLD_EXITED : CLD_STOPPED;
        info.si_status = WEXITSTATUS(status);
    }
    return info;
}

static void reap(struct process *process)
{
    list_remove(&process->sibling);
    list_remove(&process->link);
    process_set_ids(process, 0, 0);
    task_free(process->leader);
    process->leader = NULL;
    process->parent = NULL;
    wait_queue_wake(&process->exit_queue, WAIT_ANY);
    process_put(process);
}

static void signal_parent(const struct process *process, int signal, int status)
{
    int64_t user;
    int64_t system;
    siginfo_t info = describe(process, signal, status);
    process_cpu_time(process, &user, &system);
    info.si_utime = user / NANOSECONDS_PER_TICK;
    info.si_stime = system / NANOSECONDS_PER_TICK;
    /* Linux offers it first to the task that made the child. */
    struct task *maker = task_find(process->parent_tid);
    signal_send_to_process_through(process->parent, maker, &info);
}

void process_notify_parent(struct process *process, int status)
{
    struct process *parent = process->parent;
    process->unreported_status = process->zombie ? 0 : status;
    if (process->report)
        process->report(process, status);
    if (parent == init_process) {
        if (process->zombie) {
            reap(process);
            wait_queue_wake(&parent->child_queue, WAIT_ANY);
        }
        return;
    }

    list_remove(&process->sibling);
    list_insert(&parent->children, parent->children.first, &process->sibling);
    const struct signal_action *action = &parent->actions->of[SIGCHLD];
    bool ignored = action->handler == SIGNAL_IGNORE;
    int signal = process->zombie && !process->parent_has_executed ? process->exit_signal : SIGCHLD;
    bool wanted = process->zombie || !(action->flags & SA_NOCLDSTOP);
    if (wanted && signal_is_valid(signal) && !(signal == SIGCHLD && ignored))
        signal_parent(process, signal, status);
    if (process->zombie && signal == SIGCHLD && (ignored || (action->flags & SA_NOCLDWAIT)))
        reap(process);
    wait_queue_wake(&parent->child_queue, WAIT_ANY);
}

static bool is_eligible(const struct process *child, const struct wait_request *request)
{
    const struct task *task = task_current();
    int options = request->options;
    if (child->parent != task->process || (request->type == P_PGID && child->group != request->id))
        return false;
    if ((options & __WNOTHREAD) && child->parent_tid != task->tid)
        return false;
    if (child->zombie && !(options & WEXITED))
        return false;
    return (options & __WALL) || (child->exit_signal != SIGCHLD) == ((options & __WCLONE) != 0);
}

static bool has_news(const struct process *child, int options)
{
    if (child->zombie || !child->unreported_status)
        return child->zombie;
    return options & (child->unreported_status == STATUS_CONTINUED ? WCONTINUED : WSTOPPED);
}

/* Returns the eldest eligible child that has news, or else any eligible one. */
static struct process *choose(const struct wait_request *request)
{
    if (request->type == P_PID) {
        struct process *child = process_find(request->id);
        return child && is_eligible(child, request) ? child : NULL;
    }
    struct process *found = NULL;
    struct process *eldest = NULL;
    LIST_FOR_EACH(struct process, child, &task_current()->process->children, sibling) {
        if (found && !child->zombie && !child->unreported_status && !child->exiting)
            break;
        if (!is_eligible(child, request))
            continue;
        if (has_news(child, request->options) &&
            (!eldest || child->leader->start_time < eldest->leader->start_time))
            eldest = child;
        found = child;
    }
    return eldest ? eldest : found;
}

static pid_t collect(struct process *child, const struct wait_request *request,
                     struct wait_result *result)
{
    struct process *parent = child->parent;
    pid_t pid = child->pid;
    result->status = child->zombie ? child->exit_status : child->unreported_status;
    result->info = describe(child, SIGCHLD, result->status);
    if (child->zombie && child->space && space_is_over(child->space))
        process_leave_space(child);
    if (request->wants_usage)
        result->usage = total_usage(child);
    if (request->options & WNOWAIT)
        return pid;
    if (child->zombie) {
        usage_add(&parent->children_usage, &child->past_usage);
        usage_add(&parent->children_usage, &child->children_usage);
        process_settle_children(parent);
        parent->departed = child->space;
        child->space = NULL;
        reap(child);
    } else {
        child->unreported_status = 0;
        list_remove(&child->sibling);
        list_append(&parent->children, &child->sibling);
    }
    return pid;
}

/* A host process that must be over before the zombie can be collected without parking. */
static struct space *find_dying(const struct process *child, const struct wait_request *request)
{
    struct space *earlier = child->parent->departed;
    if (earlier && !space_is_over(earlier))
        return earlier;
    return request->wants_usage && child->space && !space_is_over(child->space) ? child->space
                                                                                : NULL;
}

long process_wait(const struct wait_request *request, struct wait_result *result)
{
    for (;;) {
        struct process *child = choose(request);
        if (!child)
            return -ECHILD;
        struct space *dying = child->zombie ? find_dying(child, request) : NULL;
        if (dying) {
            space_await_reaping(dying);
            continue;
        }
        if (has_news(child, request->options))
            return collect(child, request, result);
        if (request->options & WNOHANG)
            return 0;
        int error = wait_on(&task_current()->process->child_queue, WAIT_ANY, DEADLINE_NEVER);
        if (error)
            return error;
    }
}
