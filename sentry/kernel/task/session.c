/* Process groups, sessions and their terminals. A group or a session is only a number. */
#include "kernel/streams.h"
#include "life.h"

#include <errno.h>

static struct terminal *terminals[PID_LIMIT]; /* by session */

struct process *group_next(pid_t group, struct process *previous)
{
    struct list_link *link = previous ? previous->link.next : all_processes.first;
    for (; link; link = link->next) {
        struct process *process = LIST_ITEM(link, struct process, link);
        if (process->group == group)
            return process;
    }
    return NULL;
}

/* The shell that started interpose can continue a command, so its group is no orphan. */
static bool is_looked_after(const struct process *process, const struct process *parent)
{
    return process->report || (parent != init_process && parent->group != process->group &&
                               parent->session == process->session);
}

bool group_is_orphaned(pid_t group)
{
    for (struct process *member = NULL; (member = group_next(group, member));) {
        if (!member->zombie && member != init_process && is_looked_after(member, member->parent))
            return false;
    }
    return true;
}

void group_check_orphaned(const struct process *process, const struct process *old_parent)
{
    if (!is_looked_after(process, old_parent) || !group_is_orphaned(process->group))
        return;
    for (struct process *member = NULL; (member = group_next(process->group, member));) {
        if (member->stop_signal) {
            signal_send_to_group(process->group, SIGHUP);
            signal_send_to_group(process->group, SIGCONT);
            return;
        }
    }
}

struct terminal *process_terminal(const struct process *process)
{
    return process->has_terminal ? terminals[process->session] : NULL;
}

/* Only the leader gets a new terminal, and only children that it makes from then on. */
void session_set_terminal(pid_t session, struct terminal *terminal)
{
    terminals[session] = terminal;
    LIST_FOR_EACH(struct process, process, &all_processes, link) {
        if (process->session == session)
            process->has_terminal = terminal && process->pid == session;
    }
}

void session_end(struct process *leader)
{
    if (terminals[leader->session])
        terminal_session_ended(terminals[leader->session]);
}

int process_set_group(pid_t pid, pid_t group)
{
    struct process *own = task_current()->process;
    struct process *process = pid ? process_find(pid) : own;
    if (group < 0 || (group == 0 && pid < 0))
        return -EINVAL;
    if (!process)
        return task_find(pid) ? -EINVAL : -ESRCH;
    if (process != own) {
        if (process->parent != own)
            return -ESRCH;
        if (process->session != own->session)
            return -EPERM;
        if (process->has_executed)
            return -EACCES;
    }
    if (process->pid == process->session)
        return -EPERM;
    group = group ? group : process->pid;
    const struct process *member = group == process->pid ? own : group_next(group, NULL);
    if (!member || member->session != own->session)
        return -EPERM;
    process_set_ids(process, group, process->session);
    return 0;
}

int process_start_session(struct process *process)
{
    if (process->session == process->pid || group_next(process->pid, NULL))
        return -EPERM;
    process_set_ids(process, process->pid, process->pid);
    process->has_terminal = false;
    return process->pid;
}
