/* What a task's fiber does all its life: take an event from the guest, serve it, and resume. */
#include "kernel/report.h"
#include "life.h"
#include "sentry/fastpath/fastpath.h"
#include "sentry/kernel/trace/tracing.h"
#include "sentry/syscalls/dispatch.h"

#include <sys/syscall.h>

static void serve_call(struct task *task)
{
    struct thread *thread = task->thread;
    struct syscall call = {.number = (int)registers_syscall_number(&thread->registers)};
    registers_syscall_arguments(&thread->registers, call.arguments);
    bool may_patch = thread->event == EVENT_TRAPPED_CALL && platform_patches();
    guest_address site = may_patch ? *registers_program_counter(&thread->registers) : 0;
    unsigned traps = MAX(thread->unseen_traps, 1);
    const struct mm *mm = task->mm;

    call_counts.crossings++;
    task->call_is_restart = false;
    for (bool again = true; again; task->call_is_restart = true) {
        fastpath_begin_call(task, &call);
        long result = tracing ? trace_dispatch(task, &call) : syscall_dispatch(&call);
        fastpath_end_call(task, &call, result);
        *registers_result(&task->thread->registers) = result;
        if (site && task->mm == mm)
            mm_note_traps(task->mm, site, traps);
        site = 0;
        again = signal_deliver(task, call.number == SYS_rt_sigreturn ? -1 : call.number);
    }
}

static void serve_fault(struct task *task)
{
    const struct fault *fault = &task->thread->fault;
    siginfo_t info = {.si_signo = signal_is_valid(fault->signal) ? fault->signal : SIGSEGV,
                      .si_code = fault->code};
    info.si_addr = (void *)fault->address;
    signal_force(task, &info);
}

static void serve(struct task *task, enum slot_event event)
{
    mm_catch_up(task->mm);
    switch (event) {
    case EVENT_TRAPPED_CALL:
    case EVENT_PATCHED_CALL:
        if (task_is_doomed(task))
            break;
        serve_call(task);
        return;
    case EVENT_FOREIGN_CALL:
        report_unsupported("32-bit system calls");
        *registers_result(&task->thread->registers) = -ENOSYS;
        break;
    case EVENT_FAULT:
        serve_fault(task);
        break;
    case EVENT_LOST_WRITE:
    case EVENT_GONE:
        if (!task_is_doomed(task))
            process_begin_exit(task->process, event == EVENT_GONE ? SIGKILL : SIGSEGV);
        break;
    default:
        task->signalled = true;
        break;
    }
    signal_deliver(task, -1);
}

static enum slot_event resume(struct task *task)
{
    struct resumption *resumption = &task->resumption;
    struct thread *thread = task->thread;
    bool jump = resumption->jump || resumption->parts;
    unsigned parts = resumption->parts;
    resumption->jump = resumption->loaded = false;
    resumption->parts = 0;
    fastpath_publish(task);
    return jump ? thread_jump(thread, parts, &resumption->context)
                : thread_return(thread, (int64_t)*registers_result(&thread->registers));
}

void task_serve(struct task *task)
{
    signal_deliver(task, -1);
    for (;;)
        serve(task, resume(task));
}
