/*
 * New tasks. A thread is a new host thread and a fork a new host process. A vfork child needs
 * neither: it borrows its parent's host thread until it execs or exits.
 */
#include "attributes.h"
#include "credentials.h"
#include "kernel/report.h"
#include "kernel/vfs.h"
#include "life.h"
#include "platform/sched/scheduler.h"
#include "sentry/kernel/ipc/ipc.h"
#include "sentry/kernel/time/timers.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <string.h>

/* A task that is being made, and is known to nothing else yet. */
struct birth {
    uint64_t flags;
    struct task *task;
    struct process *process; /* NULL for a thread */
    struct mm *mm;
    struct thread *thread;
    struct file *pidfd;
};

int namespaces_refuse(uint64_t flags)
{
    if (!(flags & NAMESPACE_FLAGS))
        return 0;
    return (flags & CLONE_NEWUSER) || caller_is_capable(CAP_SYS_ADMIN) ? -EINVAL : -EPERM;
}

static bool has_all(uint64_t flags, uint64_t wanted)
{
    return (flags & wanted) == wanted;
}

static int check(const struct task *parent, uint64_t flags)
{
    if (has_all(flags, CLONE_NEWNS | CLONE_FS) || has_all(flags, CLONE_PIDFD | CLONE_DETACHED) ||
        has_all(flags, CLONE_PIDFD | CLONE_THREAD) ||
        ((flags & CLONE_THREAD) && !(flags & CLONE_SIGHAND)) ||
        ((flags & CLONE_SIGHAND) && !(flags & CLONE_VM)) ||
        ((flags & CLONE_PARENT) && parent->process->pid == 1))
        return -EINVAL;
    int error = namespaces_refuse(flags);
    if (error)
        return error;
    if (task_count() >= parent->process->limits[RLIMIT_NPROC].rlim_cur &&
        parent->credentials->uid != 0 && !caller_is_capable(CAP_SYS_RESOURCE)) {
        report_limit("processes and threads (ulimit -u %lu)",
                     parent->process->limits[RLIMIT_NPROC].rlim_cur);
        return -EAGAIN;
    }
    return signal_is_pending(parent) ? -ERESTARTNOINTR : 0;
}

static void run_child(void *owner)
{
    struct task *task = owner;
    if (!task->borrows_thread && thread_await(task->thread) == EVENT_GONE) {
        if (!task_is_doomed(task))
            process_begin_exit(task->process, SIGKILL);
        task_exit(task, 0);
    }
    task->thread->registers = task->resumption.start;
    if (task->set_tid_address) {
        /* As on Linux, nobody hears of a failure. */
        UNUSED int ignored = guest_write(task->set_tid_address, &task->tid, sizeof(task->tid));
    }
    task_serve(task);
}

static int copy_process(struct birth *birth, const struct process *parent)
{
    struct process *process = birth->process = process_create();
    if (!process)
        return -ENOMEM;
    if (birth->flags & CLONE_SIGHAND) {
        process->actions = parent->actions;
        process->actions->references++;
    } else if (!(process->actions = signal_actions_copy(parent->actions))) {
        return -ENOMEM;
    }
    if (birth->flags & CLONE_CLEAR_SIGHAND)
        signal_actions_reset_handlers(process->actions);
    memcpy(process->limits, parent->limits, sizeof(process->limits));
    process->dumpable = parent->dumpable;
    process->huge_pages_disabled = parent->huge_pages_disabled;
    process->oom_score_adjustment = parent->oom_score_adjustment;
    return birth->flags & CLONE_PIDFD ? pidfd_create(process, 0, &birth->pidfd) : 0;
}

static int copy_resources(struct birth *birth, struct task *parent)
{
    struct task *task = birth->task;
    uint64_t flags = birth->flags;
    memcpy(task->name, parent->name, sizeof(task->name));
    task_attributes_inherit(task, parent);
    task->resting_mirror.blocked = signal_mask(parent);
    if ((flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
        task->signal_stack = parent->signal_stack;
    task->credentials = credentials_get(parent->credentials);
    task->descriptors = flags & CLONE_FILES ? descriptor_table_get(parent->descriptors)
                                            : descriptor_table_copy(parent->descriptors);
    task->fs = flags & CLONE_FS ? fs_context_get(parent->fs) : fs_context_copy(parent->fs);
    if (!task->descriptors || !task->fs)
        return -ENOMEM;
    int error = flags & CLONE_SYSVSEM ? semaphore_undo_share(parent, task) : 0;
    return error || (flags & CLONE_THREAD) ? error : copy_process(birth, parent->process);
}

static int prepare_registers(struct task *task, struct task *parent,
                             const struct clone_request *request)
{
    struct resumption *resumption = &task->resumption;
    resumption->start = parent->thread->registers;
    *registers_result(&resumption->start) = 0;
    if (request->stack) {
        *registers_stack_pointer(&resumption->start) = request->stack;
        resumption->jump = true;
    }
    if (!(request->flags & (CLONE_VM | CLONE_SETTLS)))
        return 0;

    const struct context *context = task_context(parent);
    if (!context)
        return -ESRCH;
    memcpy(&resumption->context, context,
           offsetof(struct context, vector_state) + context->vector_length);
    resumption->loaded = true;
    if (!task->borrows_thread || (request->flags & CLONE_SETTLS))
        resumption->parts = CONTEXT_BASES | CONTEXT_VECTOR_STATE;
    if (request->flags & CLONE_SETTLS)
        *bases_thread_pointer(&resumption->context.bases) = request->thread_pointer;
    return *bases_thread_pointer(&resumption->context.bases) < USER_ADDRESS_END ? 0 : -EPERM;
}

static int make_memory(struct birth *birth, struct task *parent)
{
    if (!(birth->flags & CLONE_VM))
        return mm_fork(parent->mm, &birth->mm, &birth->thread);
    int error = birth->task->borrows_thread ? 0 : thread_clone(parent->thread, &birth->thread);
    if (!error)
        birth->mm = mm_get(parent->mm);
    return error;
}

static void abandon(struct birth *birth)
{
    if (birth->mm) {
        if (birth->thread)
            thread_release(birth->thread);
        mm_put(birth->mm);
    }
    file_put(birth->pidfd);
    if (birth->process)
        process_put(birth->process);
    task_drop_resources(birth->task);
    fiber_discard(birth->task->fiber);
    task_free(birth->task);
}

static void join_family(struct process *process, struct task *parent,
                        const struct clone_request *request)
{
    struct process *maker = parent->process;
    process_set_ids(process, maker->group, maker->session);
    process->has_terminal = maker->has_terminal;
    if (request->flags & CLONE_PARENT) {
        process_set_parent(process, maker->parent, maker->parent_tid);
        process->exit_signal = maker->exit_signal;
    } else {
        process_set_parent(process, maker, parent->tid);
        process->exit_signal = request->exit_signal;
    }
}

static void pass_group_signals(struct process *child, uint64_t signals)
{
    for (; signals; signals &= signals - 1) {
        siginfo_t info = signal_from_kernel(__builtin_ctzl(signals) + 1);
        signal_send_to_process(child, &info);
    }
}

/* Nothing here fails or parks. */
static void announce(struct birth *birth, struct task *parent, const struct clone_request *request)
{
    struct task *task = birth->task;
    struct process *process = birth->process;
    task_join(task, process ? process : parent->process);
    if (process)
        join_family(process, parent, request);
    if (birth->flags & CLONE_CHILD_SETTID)
        task->set_tid_address = request->child_tid;
    if (birth->flags & CLONE_CHILD_CLEARTID)
        task->resting_mirror.clear_tid_address = request->child_tid;
    /* The child may clear this very word, so the write cannot wait for the parent's return. */
    if ((birth->flags & CLONE_PARENT_SETTID) &&
        guest_write(request->parent_tid, &task->tid, sizeof(task->tid)) == 0) {
        UNUSED int ignored = thread_flush_writes(parent->thread);
    }
    task_enter_memory(task, birth->mm,
                      task->borrows_thread ? task_detach_thread(parent) : birth->thread);
    if (process) {
        if (!(birth->flags & CLONE_VM))
            process->space = space_get(birth->mm->space);
        process_timers_watch_limit(process);
        pass_group_signals(process, parent->process->group_signals);
    }
    fiber_wake(task->fiber);
}

static int install_pidfd(struct birth *birth, guest_address address)
{
    int descriptor = descriptor_install(birth->pidfd, true);
    if (descriptor < 0)
        return descriptor;
    if (guest_write(address, &descriptor, sizeof(descriptor)) < 0) {
        descriptor_close(descriptor);
        return -EFAULT;
    }
    file_put(birth->pidfd);
    return 0;
}

/* The child keeps its thread. If that was only on loan, the lender waits for the child instead. */
static void disown_vfork_child(struct task *parent, struct task *child)
{
    child->vfork_parent = parent->vfork_child = NULL;
    if (!child->borrows_thread || !parent->borrows_thread || !parent->vfork_parent)
        return;
    child->vfork_parent = parent->vfork_parent;
    child->vfork_parent->vfork_child = child;
    parent->vfork_parent = NULL;
}

/* Only death ends the wait early. */
static void await_vfork_child(struct task *parent, struct task *child)
{
    bool lent = child->borrows_thread;
    parent->vfork_child = child;
    child->vfork_parent = parent;
    while (parent->vfork_child && !task_is_doomed(parent))
        fiber_park();
    if (parent->vfork_child) {
        disown_vfork_child(parent, parent->vfork_child);
        task_exit(parent, 0);
    }
    parent->thread->registers = parent->resumption.start;
    if (lent)
        parent->resumption.parts = CONTEXT_BASES | CONTEXT_VECTOR_STATE;
}

long task_clone(const struct clone_request *request)
{
    struct task *parent = task_current();
    struct birth birth = {.flags = request->flags};
    int error = check(parent, birth.flags);
    if (error || (error = task_create(run_child, &birth.task)))
        return error;
    struct task *task = birth.task;
    task->borrows_thread = has_all(birth.flags, CLONE_VM | CLONE_VFORK);
    parent->process->group_signals = 0;
    parent->resumption.start = parent->thread->registers;

    error = copy_resources(&birth, parent);
    if (!error)
        error = prepare_registers(task, parent, request);
    if (!error)
        error = make_memory(&birth, parent);
    if (!error && task_is_doomed(parent))
        error = -EINTR;
    if (!error && birth.pidfd)
        error = install_pidfd(&birth, request->pidfd);
    if (error) {
        abandon(&birth);
        return error;
    }

    announce(&birth, parent, request);
    pid_t tid = task->tid;
    if (birth.flags & CLONE_VFORK)
        await_vfork_child(parent, task);
    return tid;
}
