/* Making, changing and ending tasks and processes. */
#pragma once

#include "task.h"

#include <sys/wait.h>

/* Each task can hold three ids: its own, its group's and its session's. */
#define TASKS_MAX 10000
#define TASKS_DEFAULT 4096
#define STATUS_CONTINUED 0xffff
/* How long a task that must stop or exit has to come back from the guest by itself. */
#define STRAGGLER_PATIENCE NANOSECONDS_PER_SECOND

/* pid.c */
void pids_start(pid_t first);
/* Gives the task the next free id. */
void pid_attach(struct task *task);
void pid_detach(struct task *task);
/* Gives the task the id of another, which is left with none. */
void pid_transfer(struct task *to, struct task *from);
/* Keeps the number from being used again, while it names a group or a session. */
void pid_hold(pid_t pid);
void pid_release(pid_t pid);

/* task.c */
void tasks_set_limit(uint64_t wanted);
/* It has a fiber that has not been woken, and nothing else. Fails with -EAGAIN or -ENOMEM. */
MUST_CHECK int task_create(void (*entry)(void *task), struct task **task);
/* Lets go of its descriptors and the like. */
void task_drop_resources(struct task *task);
void task_free(struct task *task);
/* Gives it an id, and makes it one of the process's tasks: the first is the leader. */
void task_join(struct task *task, struct process *process);
/* Takes over a reference to mm. The task's mask and ids move into the thread's slot. */
void task_enter_memory(struct task *task, struct mm *mm, struct thread *thread);
void task_attach_thread(struct task *task, struct thread *thread);
struct thread *task_detach_thread(struct task *task);
/* Whether it must exit, because its process is exiting or another task's exec has won. */
bool task_is_doomed(const struct task *task);
/* What the thread will resume with, to read or to change. NULL if the thread is gone. It parks. */
struct context *task_context(struct task *task);

/* process.c */
/* It has no task, no parent and no signal actions yet. NULL if memory is short. */
struct process *process_create(void);
void process_put(struct process *process);
void process_set_parent(struct process *process, struct process *parent, pid_t parent_tid);
void process_set_ids(struct process *process, pid_t group, pid_t session);
/* Stops charging the process for its host process, and keeps what that has used. */
void process_leave_space(struct process *process);
void usage_add(struct usage *total, const struct usage *more);

/* loop.c. Serves the task's thread, which is waiting to resume, until the task exits. */
_Noreturn void task_serve(struct task *task);

/* clone.c */
#define NAMESPACE_FLAGS \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET | CLONE_NEWTIME)

struct clone_request {
    uint64_t flags;
    int exit_signal;
    guest_address stack; /* the stack pointer, or 0 */
    guest_address parent_tid, child_tid, pidfd;
    uint64_t thread_pointer;
};
MUST_CHECK long task_clone(const struct clone_request *request);
/* The error for CLONE_NEW* flags, as from a kernel that was built without namespaces, or 0. */
MUST_CHECK int namespaces_refuse(uint64_t flags);

/* exit.c */
/* Dooms every task, unless the process is exiting already. It does not park. */
void process_begin_exit(struct process *process, int status);
/* Its first half: process_recall_tasks must follow. */
void process_doom(struct process *process, int status);
/* Gets the doomed tasks back from the guest. */
void process_recall_tasks(struct process *process);
/* Wakes whoever waits on its futexes or its vfork, and gives up its thread and its mm. It parks. */
void task_leave_memory(struct task *task);
_Noreturn void task_exit(struct task *task, int status);

/* wait.c */
/* Tells the parent of an exit, a stop or a continue. An exit may free the process. */
void process_notify_parent(struct process *process, int status);
struct wait_request {
    idtype_t type; /* P_ALL, P_PID or P_PGID */
    pid_t id;
    int options; /* waitid's */
    bool wants_usage;
};
struct wait_result {
    int status;
    siginfo_t info;
    struct usage usage;
};
/* Returns the child's pid, or 0 under WNOHANG. */
MUST_CHECK long process_wait(const struct wait_request *request, struct wait_result *result);

/* session.c */
/* The next member after previous, which may be NULL. Zombies count. */
struct process *group_next(pid_t group, struct process *previous);
bool group_is_orphaned(pid_t group);
/* Hangs up on the process's group if it has just become an orphan, and has stopped members. */
void group_check_orphaned(const struct process *process, const struct process *old_parent);
void session_set_terminal(pid_t session, struct terminal *terminal);
void session_end(struct process *leader);
MUST_CHECK int process_set_group(pid_t pid, pid_t group);
MUST_CHECK int process_start_session(struct process *process);

/* pidfd.c */
MUST_CHECK int pidfd_create(struct process *process, int flags, struct file **file);
/* NULL for another kind of file. */
struct process *pidfd_process(const struct file *file);
