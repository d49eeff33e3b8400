/*
 * Signals: sending, choosing a task, and taking them.
 *
 * A task's mask is in its mirror, where the stub changes it without telling anyone. So a sender
 * publishes the pending set and then reads the mask, and the stub does the reverse: one of the two
 * always sees that a signal can be taken.
 */
#pragma once

#include "kernel/guest_memory.h"
#include "kernel/wait.h"

#include <signal.h>

#define SIGNAL_COUNT 64
#define SIGNAL_FIRST_REALTIME 32
#define SIGNAL_BIT(signal) (1UL << ((signal)-1))
#define SIGNALS_UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define SIGNALS_QUEUED_MAX 65536 /* in the sandbox, whatever RLIMIT_SIGPENDING says */

#define SIGNAL_DEFAULT 0
#define SIGNAL_IGNORE 1
#define SIGNAL_HAS_RESTORER 0x04000000
#define SIGNAL_STACK_AUTODISARM (1U << 31)

#define SIGNALS_THAT_STOP \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define SIGNALS_THAT_DUMP \
    (SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT) | \
     SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGXCPU) | \
     SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGSYS))

struct process;
struct task;

/* Linux's struct sigaction. */
struct signal_action {
    guest_address handler;
    uint64_t flags;
    guest_address restorer;
    uint64_t mask;
};

struct signal_actions {
    unsigned references;
    struct signal_action of[SIGNAL_COUNT + 1];
};

/* Linux's stack_t. */
struct signal_stack {
    guest_address base;
    uint32_t flags;
    uint32_t padding;
    uint64_t size;
};

struct signal_queue {
    uint64_t set;
    struct list entries;
};

bool signal_is_valid(int signal); /* 0 is not */
uint64_t signal_mask(const struct task *task);
void signal_set_mask(struct task *task, uint64_t mask);
bool signal_is_pending(const struct task *task);
bool signal_is_ignored(const struct process *process, int signal);
size_t signal_queued_count(void);

/* A siginfo from the kernel itself, or from the caller with this code. */
siginfo_t signal_from_kernel(int signal);
siginfo_t signal_from_caller(int signal, int code);

/* These check no permission. They fail with -EAGAIN if a real-time signal cannot be queued. */
int signal_send_to_process(struct process *process, const siginfo_t *info);
/* The same, but preferred, which may be NULL, is the first choice to take it. */
int signal_send_to_process_through(struct process *process, struct task *preferred,
                                   const siginfo_t *info);
int signal_send_to_task(struct task *task, const siginfo_t *info);
void signal_send_to_group(pid_t group, int signal);
/* The process got this as one of a group, so a child that it is making gets it too. */
void signal_note_for_group(struct process *process, int signal);
/* For faults: if the signal is blocked or ignored, its default action is taken. */
void signal_force(struct task *task, const siginfo_t *info);
bool signal_is_permitted(const struct task *target, int signal);

/* Fails with -EAGAIN. A classic signal that is already there is not added again. */
MUST_CHECK int signal_queue_add(struct signal_queue *queue, const siginfo_t *info, uint64_t limit);
/* Takes the first pending signal that is in set. Returns it, or 0. */
int signal_take(struct task *task, uint64_t set, siginfo_t *info);
/* The queued signal of this POSIX timer, or NULL. */
siginfo_t *signal_find_timer(struct signal_queue *queue, int timer);
void signal_drop_timer(struct signal_queue *queue, int timer);
void signal_queue_drop(struct signal_queue *queue, uint64_t set);
/* From the process's queue and from every task's. */
void signal_drop_everywhere(struct process *process, uint64_t set);
void signal_set_action(struct process *process, int signal, const struct signal_action *action);
/* Tells the stubs what is pending. */
void signal_publish(struct process *process);
/* Finds another task for the process's pending signals, which this one will not take. */
void signal_retarget(struct task *task);
/* Makes the task look at its signals, wherever it is. */
void signal_wake(struct task *task);

/* Both return NULL if memory is short. old may be NULL. */
struct signal_actions *signal_actions_copy(const struct signal_actions *old);
void signal_actions_put(struct signal_actions *actions);
void signal_actions_reset_handlers(struct signal_actions *actions);

/*
 * On the way back to the guest: stops, dies or enters handlers as the pending signals say. number
 * is the syscall that just ended, or -1. Returns true if that call is to be made again at once.
 */
bool signal_deliver(struct task *task, long number);

/* Begins the exit of the process. */
void signal_take_fatally(struct task *task, const siginfo_t *info);

/* As sigaltstack. Either pointer may be NULL. */
int signal_exchange_stack(struct task *task, const struct signal_stack *stack,
                          struct signal_stack *old);
bool signal_is_on_stack(const struct task *task, guest_address pointer);

/* The architecture's part. Pushing fails if the frame cannot be written. */
MUST_CHECK int signal_push_frame(struct task *task, const siginfo_t *info,
                                 const struct signal_action *action, uint64_t old_mask);
MUST_CHECK int signal_pop_frame(struct task *task);

/* Job control. */
void process_begin_stop(struct process *process, int signal);
void process_continue(struct process *process);
/* Parks while the process is stopped. */
void task_join_stop(struct task *task);
/* Tells the parent if the last task that was still running has stopped or exited. */
void process_check_stopped(struct process *process);
