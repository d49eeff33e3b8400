/*
 * Counts the calls of a sandbox from outside it, with ptrace, so the counts are the host kernel's
 * word and not the sentry's.
 *
 * A tracer sees a call before any filter does. One from a guest process outside the stub's gate is
 * the guest's own, and goes on to be trapped; patching is off, so that none skips the trap. A
 * process is counted from when its last filter is in place.
 */
#include "platform/abi/layout.h"
#include "platform/abi/slot.h"
#include "sentry/host/run/sandbox.h"
#include "surface.h"

#include <errno.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIDS_MAX (4 * MIB)
#define SYSCALL_STOP (SIGTRAP | 0x80)

/* Beside those of enum host_process. */
enum {
    ROLE_OUTSIDE = SURFACE_PROCESSES, /* interpose, and what it runs to make its plan */
};

struct tracee {
    uint8_t role;
    bool known; /* its parent has been seen creating it */
    bool held;  /* it stopped before that, and waits for it */
};

struct tracer {
    struct tracee *tracees; /* by tid; only the pages in use are ever touched */
    bool confined[SURFACE_PROCESSES];
    struct surface_counts counts;
};

static void count_call(struct tracer *tracer, struct tracee *tracee,
                       const struct __ptrace_syscall_info *call)
{
    uint64_t number = MIN(call->entry.nr, SURFACE_NUMBERS - 1);
    const uint64_t *arguments = call->entry.args;
    if (!tracer->confined[tracee->role]) {
        bool filter = number == SYS_seccomp && arguments[0] == SECCOMP_SET_MODE_FILTER;
        if (filter && (arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER))
            tracee->role = HOST_GUEST; /* the template, which has one more filter to come */
        else if (filter || (number == SYS_prctl && arguments[0] == PR_SET_SECCOMP))
            tracer->confined[tracee->role] = true;
    } else if (tracee->role == HOST_GUEST &&
               call->instruction_pointer - STUB_BASE >= STUB_GATE_BYTES) {
        tracer->counts.made[number]++;
        tracer->counts.started = true;
    } else if (number != SYS_restart_syscall &&
               !(number == SYS_close && (int)arguments[0] == LEND_REQUEST)) {
        tracer->counts.reached[tracee->role][number]++;
    }
}

static void on_call(struct tracer *tracer, pid_t tid)
{
    struct __ptrace_syscall_info call;
    if (tracer->tracees[tid].role != ROLE_OUTSIDE &&
        ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call) > 0 &&
        call.op == PTRACE_SYSCALL_INFO_ENTRY)
        count_call(tracer, &tracer->tracees[tid], &call);
}

static void on_exec(struct tracee *tracee, pid_t tid)
{
    char link[64];
    char program[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/%d/exe", tid);
    if (readlink(link, program, sizeof(program) - 1) < 0)
        return;
    if (text_ends_with(program, "/interpose-sentry"))
        tracee->role = HOST_SENTRY;
    else if (text_ends_with(program, "/interpose-proxy"))
        tracee->role = HOST_PROXY;
}

static void on_creation(struct tracer *tracer, pid_t parent)
{
    unsigned long tid;
    if (ptrace(PTRACE_GETEVENTMSG, parent, 0, &tid) < 0)
        return;
    if (tracer->tracees[tid].held)
        ptrace(PTRACE_SYSCALL, (pid_t)tid, 0, 0);
    tracer->tracees[tid] = (struct tracee){.role = tracer->tracees[parent].role, .known = true};
}

static void on_stop(struct tracer *tracer, pid_t tid, int status)
{
    struct tracee *tracee = &tracer->tracees[tid];
    int event = status >> 16;
    long signal = WSTOPSIG(status);
    if (!tracee->known) {
        tracee->held = true;
        return;
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, 0, 0);
        return;
    }
    if (signal == SYSCALL_STOP)
        on_call(tracer, tid);
    else if (event == PTRACE_EVENT_EXEC)
        on_exec(tracee, tid);
    else if (event && event != PTRACE_EVENT_STOP)
        on_creation(tracer, tid);
    ptrace(PTRACE_SYSCALL, tid, 0, event || signal == SYSCALL_STOP ? 0 : signal);
}

static _Noreturn void run_when_traced(const struct plan *plan, int traced)
{
    if (read(traced, &(char){0}, 1) != 1 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        exit(EXIT_REFUSED);
    close(traced);
    struct launch_builder records = {0};
    LAUNCH_ADD(&records, "option", "no-patching");
    _exit(sandbox_run(plan, &records).status);
}

static pid_t start_traced(const struct plan *plan)
{
    int ends[2];
    pid_t child = pipe(ends) < 0 ? -1 : fork();
    if (child < 0)
        fail("cannot start a process: %m");
    if (child == 0) {
        close(ends[1]);
        run_when_traced(plan, ends[0]);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, child, 0, options) < 0 || write(ends[1], "", 1) != 1)
        fail("cannot trace the sandbox: %m; counting host calls needs ptrace, but interpose trace "
             "-c counts the guest's without it");
    close(ends[0]);
    close(ends[1]);
    return child;
}

const struct surface_counts *surface_count(struct settings *settings)
{
    struct plan plan = plan_make(settings);
    pid_t child = start_traced(&plan);
    /* The terminal sends these to the child too, and the counts so far are still worth having. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);

    struct tracer *tracer = allocate(1, sizeof(*tracer));
    tracer->tracees = allocate(TIDS_MAX, sizeof(*tracer->tracees));
    tracer->tracees[child] = (struct tracee){.role = ROLE_OUTSIDE, .known = true};
    for (;;) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL);
        if (tid < 0)
            fail("lost the sandbox: %m");
        if (WIFSTOPPED(status)) {
            on_stop(tracer, tid, status);
        } else if (tid != child) {
            tracer->tracees[tid] = (struct tracee){0};
        } else {
            tracer->counts.status =
                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            return &tracer->counts;
        }
    }
}
