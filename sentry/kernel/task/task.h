/*
 * Tasks and processes.
 *
 * A task is a guest thread. It has a fiber, on which its calls are served, and a host thread, on
 * which its code runs. A process is a group of tasks. A task is freed by its own fiber as it exits,
 * except that a process's leader stays, as a shell with no mm, descriptors or fs, until the process
 * is reaped. Pid 1 is a process that runs no code: it only adopts orphans.
 *
 * Nothing here is counted by references, apart from the memory of a process. After a call that
 * parks, look any task but the caller up again.
 */
#pragma once

#include "kernel/caller.h"
#include "sentry/kernel/signal/signals.h"
#include "sentry/mm/mm.h"

#define PID_LIMIT 32768 /* pids are below this */
#define TASK_NAME_BYTES 16

enum task_state {
    TASK_RUNNING,
    TASK_SLEEPING,
    TASK_STOPPED,
    TASK_ZOMBIE,
};

/* How the task goes back to the guest. */
struct resumption {
    bool jump;              /* registers other than the result have changed */
    bool loaded;            /* context holds what the thread will resume with */
    unsigned parts;         /* CONTEXT_* bits to set from context */
    struct registers start; /* a new task's, or those of one that waits in vfork */
    struct context context;
};

struct task {
    pid_t tid;
    struct process *process;
    struct list_link link;
    char name[TASK_NAME_BYTES];
    int64_t start_time; /* CLOCK_BOOTTIME */
    bool exited;
    bool stopped;
    bool stands_for_dump;

    struct fiber *fiber;
    struct thread *thread; /* NULL while a vfork child has it */
    struct mm *mm;
    struct credentials *credentials;
    struct descriptor_table *descriptors;
    struct fs_context *fs;

    struct task_mirror *mirror; /* in the slot, or resting_mirror while there is no thread */
    struct task_mirror resting_mirror;
    guest_address set_tid_address; /* written as the task starts */

    struct signal_queue pending;
    bool signalled; /* it was chosen for one of the process's signals, or should look at them */
    struct signal_stack signal_stack;
    uint64_t saved_mask;
    bool has_saved_mask;
    uint64_t awaited_signals; /* blocked, but sigtimedwait wants to be woken for them */
    int parent_death_signal;
    int64_t call_deadline;
    bool call_is_restart;
    struct traced_call *traced_call;

    struct read_map {
        uint64_t name, start;
    } read_map; /* the part of a file that is mapped for a delegation */
    uint64_t unrepeatable_before, scan_lookups_before; /* the VFS's counts as the call began */
    struct scanning {
        unsigned credits[PREFETCH_USES];
        int open_flags; /* with which it opens the files that it has listed */
        bool is_by_descriptor;
    } scanning;

    struct task *vfork_parent, *vfork_child;
    bool borrows_thread;

    int nice;
    int policy;
    int priority;
    int io_priority;
    uint64_t affinity[CPUS_MAX / 64];
    uint64_t timer_slack, default_timer_slack;
    unsigned personality;
    bool no_new_privileges;
    struct semaphore_undo *semaphore_undo;

    struct resumption resumption; /* last, because it is large and a new task leaves it unset */
};

/* Times are nanoseconds. */
struct usage {
    int64_t user, system;
    int64_t peak_resident_bytes;
    int64_t minor_faults, major_faults;
    int64_t blocks_in, blocks_out;
    int64_t voluntary_switches, involuntary_switches;
};

struct process_timers;

struct process {
    unsigned references; /* one until it is reaped, and one for each pidfd */
    pid_t pid, group, session;
    struct task *leader; /* NULL once reaped */
    struct list tasks;   /* those that have not exited */
    unsigned task_count;
    struct process *parent;
    pid_t parent_tid; /* the task that made it */
    struct list children;
    struct list_link sibling;
    struct list_link link; /* in all_processes */

    bool has_terminal; /* its session's, if that has one */
    bool has_executed;
    bool has_had_threads;
    struct space *space; /* a reference, if that host process's CPU time is this process's */
    bool subreaper;
    bool dumpable;
    bool huge_pages_disabled;
    int oom_score_adjustment;
    struct rlimit limits[RLIM_NLIMITS];

    struct signal_actions *actions;
    struct signal_queue pending;
    uint64_t group_signals;         /* sent to its group lately: a child being born gets them too */
    struct wait_queue signal_queue; /* signalfd's readers */
    struct process_timers *timers;

    int stop_signal;       /* nonzero while it is stopping or stopped */
    int unreported_status; /* a stop or a continue that wait has not given yet */
    bool stop_complete;
    struct timer straggler_timer;
    bool host_stopped;

    bool exiting;
    bool zombie;
    struct task *survivor; /* the task whose exec is ending the others */
    struct task *dumper;   /* the task that is writing a core file */
    struct wait_queue dump_queue;
    int exit_status;
    int exit_signal;
    bool parent_has_executed;      /* its new program expects no signal but SIGCHLD */
    struct wait_queue child_queue; /* its own wait calls */
    struct wait_queue exit_queue;  /* pidfds, and an exec that waits for the other tasks */
    /* For a command that was started from outside: told of each stop, and of the end. */
    void (*report)(struct process *process, int status);
    void *report_context;

    struct usage past_usage; /* of address spaces it has left */
    struct usage children_usage;
    struct space *departed; /* the last reaped child's, which children_usage does not count yet */
};

extern struct list all_processes;
extern struct process *init_process;

/* NULL in a callback, and on a fiber that is no task's. */
struct task *task_current(void);
/* NULL if there is none. Both find zombies. */
struct task *task_find(pid_t tid);
struct process *process_find(pid_t pid);
/* The process with the lowest pid that is at least from, or NULL. */
struct process *process_next(pid_t from);
pid_t pid_last_given(void);
/* Tasks, zombies among them, and the most there may be. */
unsigned task_count(void);
unsigned task_limit(void);

/* Refreshes the ids that the stub answers with. */
void task_publish(struct task *task);
/* Call it after changing a limit, or mm->deny_write_execute. It may park. */
void process_limits_changed(struct process *process, int resource);

enum task_state task_state(const struct task *task);
struct terminal *process_terminal(const struct process *process);
/* Whether the caller may look inside the task, as /proc/PID/environ and the like do. */
bool task_may_inspect(const struct task *task);

/* Brings children_usage up to date. It parks. */
void process_settle_children(struct process *process);
/* Only the times, and no parking. */
void process_cpu_time(const struct process *process, int64_t *user, int64_t *system);
/* Parks while interpose reads the host's figures: values is indexed by enum usage_value. */
void task_query_usage(const struct task *task, int64_t values[8]);
/* Likewise: which of the caller's RESIDENCY_PAGES pages from address on are in memory. */
void task_query_residency(guest_address address, int64_t bits[8]);
/* Likewise for a range, by PAGES_LABELS. Unless anew is set, the figures may be old. */
void task_query_pages(const struct task *task, guest_address start, guest_address end, bool anew,
                      int64_t values[8]);

/* The machine, as the guest sees it. */
struct machine {
    char hostname[65];
    char domain_name[65];
    char release[65];
    char version[65];
    uint64_t cpus[CPUS_MAX / 64]; /* the host CPUs that the sandbox may use */
    unsigned cpu_count;
    uint64_t memory_bytes; /* the limit, or else the host's */
    uint64_t free_memory_bytes;
    uint64_t vvar_bytes, vdso_bytes;
    struct rlimit limits[RLIM_NLIMITS]; /* those that interpose was started with */
};

extern struct machine machine;
