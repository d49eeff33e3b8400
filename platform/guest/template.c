/*
 * The template is the stub's program with nothing else in its address space. It carries the guests'
 * filters, and every address space that an exec needs is a fork of it. A fiber keeps one or two
 * forks ready, so that an exec seldom waits.
 */
#include "exchange.h"
#include "kernel/report.h"
#include "platform/filter/host_calls.h"
#include "platform/host_call.h"
#include "platform/sched/scheduler.h"

#include <linux/close_range.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define SPARES_MAX 2

struct published *published;
struct doorbells *doorbells;
struct template_facts template_facts;

static struct thread *template_thread;
static struct fiber *nursery;
static struct thread *spares[SPARES_MAX];
static unsigned spare_count, spares_wanted = 1;
static unsigned failures;
static int last_error;
static struct wait_queue spare_queue;

/* Shared with the child, which runs in the sentry's memory until it execs. */
struct birth {
    const struct sock_fprog *filter;
    int descriptors[3];
    long listener;
    long error;
};

static long install_filter(const struct sock_fprog *filter)
{
    /* With WAIT_KILLABLE_RECV (Linux 5.19) a kick cannot waste an approval. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    long result = HOST(seccomp, SECCOMP_SET_MODE_FILTER,
                       flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, filter);
    return result == -EINVAL ? HOST(seccomp, SECCOMP_SET_MODE_FILTER, flags, filter) : result;
}

/* It shares the descriptor table at first, which is how the listener reaches the sentry. */
__attribute__((no_sanitize("address"))) static int become_template(void *argument)
{
    static const char *const arguments[] = {"interpose-guest", NULL};
    static const uint64_t no_signals;
    static const struct rlimit no_core;
    struct birth *birth = argument;

    long result = birth->listener = install_filter(birth->filter);
    /* This only unshares the table. Docker's default profile refuses unshare itself. */
    if (result >= 0)
        result = HOST(close_range, ~0U, ~0U, CLOSE_RANGE_UNSHARE);
    for (int i = 0; i < 3 && result >= 0; i++)
        result = HOST(dup2, birth->descriptors[i], i);
    if (result >= 0)
        result = HOST(close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC);
    if (result >= 0)
        result = HOST(prlimit64, 0, RLIMIT_CORE, &no_core, NULL);
    if (result >= 0)
        result = HOST(rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof(no_signals));
    if (result >= 0)
        result = HOST(execveat, LAUNCH_STUB, "", arguments, arguments + 1, AT_EMPTY_PATH);
    birth->error = result;
    return 1;
}

static void explain_failure(const struct birth *birth)
{
    if (birth->listener == -EBUSY)
        report_fatal("another program already holds this process's seccomp listener; under WSL2, "
                     "turn mirrored networking off, and elsewhere run outside the other sandbox");
    if (birth->listener < 0)
        report_fatal("this kernel has no seccomp notifications (%s); Linux 5.15 or later, built "
                     "with CONFIG_SECCOMP_FILTER, is needed",
                     strerror(-birth->listener));
    if (birth->error < 0)
        report_fatal("cannot start interpose-stub: %s; check that it is installed on a file system "
                     "that allows programs to run",
                     strerror(-birth->error));
}

static _Noreturn void template_died(UNUSED void *owner)
{
    int status = template_thread->space->host_status;
    if (WIFEXITED(status) && WEXITSTATUS(status) == TEMPLATE_UNSUPPORTED_CPU)
        report_fatal("this processor has no XSAVE, or saves more state than interpose can hold");
    report_fatal("the template for new processes died (wait status %#x); if memory is limited by "
                 "ulimit -v or vm.overcommit_memory=2, lift that",
                 status);
}

static int make_spare(void)
{
    struct thread *thread;
    int result = thread_prepare_fork(template_thread, &thread);
    if (result == 0)
        result = thread_fork(template_thread, thread);
    for (struct map_log_entry entry; space_next_change(template_thread->space, &entry);)
        continue;
    if (result < 0)
        return result;
    if (!thread_await_birth(thread)) {
        thread_release(thread);
        return -EAGAIN;
    }
    spares[spare_count++] = thread;
    return 0;
}

static void run_nursery(UNUSED void *owner)
{
    thread_set_current(template_thread);
    if (thread_await(template_thread) != EVENT_READY)
        return;
    memcpy(&template_facts, template_thread->slot->data, sizeof(template_facts));

    for (;; fiber_park()) {
        int result = 0;
        while (result == 0 && spare_count < spares_wanted) {
            result = make_spare();
            if (result < 0) {
                last_error = result;
                failures++;
            }
            wait_queue_wake(&spare_queue, WAIT_ANY);
        }
    }
}

int thread_create_in_fresh_space(struct thread **thread)
{
    static unsigned taken;
    for (unsigned failures_before = failures; failures == failures_before;) {
        fiber_wake(nursery);
        if (spare_count == 0) {
            /* One spare is enough until programs are started faster than it is replaced. */
            spares_wanted = taken ? SPARES_MAX : 1;
            wait_on_uninterruptibly(&spare_queue);
            continue;
        }
        taken++;
        *thread = spares[--spare_count];
        if (!(*thread)->space->dead)
            return 0;
        thread_release(*thread);
    }
    return last_error;
}

int template_start(bool strict)
{
    static char stack[32 * KIB] __attribute__((aligned(16)));
    struct birth birth = {.filter = strict ? &host_filter_strict_guest : &host_filter_guest};
    int *descriptors = birth.descriptors;
    descriptors[TEMPLATE_PUBLISHED] =
        host_shared_memory("published", sizeof(*published), (void **)&published);
    descriptors[TEMPLATE_DOORBELLS] =
        host_shared_memory("doorbells", sizeof(*doorbells), (void **)&doorbells);
    nursery = fiber_create(run_nursery, NULL);
    if (descriptors[TEMPLATE_PUBLISHED] < 0 || descriptors[TEMPLATE_DOORBELLS] < 0 || !nursery ||
        host_control(descriptors[TEMPLATE_PUBLISHED], F_ADD_SEALS, F_SEAL_FUTURE_WRITE) < 0 ||
        space_create(0, &template_thread) < 0)
        report_fatal("cannot make shared memory; lift any limit on file size or address space "
                     "(ulimit -f, ulimit -v)");
    struct space *space = template_thread->space;
    descriptors[TEMPLATE_SHARED_AREA] = space->shared_area_descriptor;

    pid_t pid = clone(become_template, stack + sizeof(stack),
                      CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &birth);
    if (pid < 0)
        report_fatal("cannot start a process: %m; raise the limit on processes (ulimit -u)");
    explain_failure(&birth);
    host_close(descriptors[TEMPLATE_PUBLISHED]);
    host_close(descriptors[TEMPLATE_DOORBELLS]);
    host_close(LAUNCH_STUB);

    space_set_pid(space, pid);
    space->on_death = template_died;
    fiber_wake(nursery);
    return birth.listener;
}
