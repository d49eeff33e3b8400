/* The table of ids. They are given in turn, and wrap around as Linux's do. */
#include "life.h"

#define PID_FIRST_REUSED 300

static struct task *tasks_by_id[PID_LIMIT];
static uint16_t holds[PID_LIMIT];
static pid_t last_given;

_Static_assert(3 * TASKS_MAX + PID_FIRST_REUSED < PID_LIMIT, "ids could run out");

void pids_start(pid_t first)
{
    last_given = first - 1;
}

void pid_attach(struct task *task)
{
    do
        last_given = last_given + 1 == PID_LIMIT ? PID_FIRST_REUSED : last_given + 1;
    while (tasks_by_id[last_given] || holds[last_given]);
    task->tid = last_given;
    tasks_by_id[task->tid] = task;
}

void pid_detach(struct task *task)
{
    if (tasks_by_id[task->tid] == task)
        tasks_by_id[task->tid] = NULL;
}

void pid_transfer(struct task *to, struct task *from)
{
    pid_detach(to);
    to->tid = from->tid;
    tasks_by_id[to->tid] = to;
}

void pid_hold(pid_t pid)
{
    holds[pid]++;
}

void pid_release(pid_t pid)
{
    holds[pid]--;
}

pid_t pid_last_given(void)
{
    return last_given;
}

struct task *task_find(pid_t tid)
{
    return tid > 0 && tid < PID_LIMIT ? tasks_by_id[tid] : NULL;
}

struct process *process_find(pid_t pid)
{
    struct task *task = task_find(pid);
    return task && task->process->pid == pid ? task->process : NULL;
}

struct process *process_next(pid_t from)
{
    for (pid_t pid = MAX(from, 1); pid < PID_LIMIT; pid++) {
        if (tasks_by_id[pid] && process_find(pid))
            return tasks_by_id[pid]->process;
    }
    return NULL;
}
