#include "platform.h"

#include "host_call.h"
#include "kernel/report.h"
#include "platform/confine/confine.h"
#include "platform/guest/exchange.h"
#include "platform/sched/scheduler.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The template, its spare forks, and processes that have exited but are not reaped yet. */
#define HOST_THREADS_SLACK 64

static uint64_t first_ticks;
static int64_t first_time;

/*
 * The host kills the whole process group when either end of this pipe closes, which is when the
 * sentry dies, however it dies. PDEATHSIG would not do: a fork clears it. In a pid namespace the
 * death of its first process does the same.
 */
static void tie_guests_to_sentry(void)
{
    int ends[2];
    bool tied = pipe2(ends, O_CLOEXEC) == 0;
    for (int i = 0; tied && i < 2; i++)
        tied = fcntl(ends[i], F_SETOWN, -getpgrp()) == 0 &&
               fcntl(ends[i], F_SETSIG, SIGKILL) == 0 && fcntl(ends[i], F_SETFL, O_ASYNC) == 0;
    if (!tied)
        report_fatal("cannot tie the guests' lives to the sentry's: %m");
}

static int compare_nothing(UNUSED const void *a, UNUSED const void *b)
{
    return 0;
}

/* On its first large array qsort asks the host how much memory there is, which the filter forbids.
 */
static void warm_up_libc(void)
{
    char array[2][KIB] = {{0}};
    qsort(array, ARRAY_SIZE(array), sizeof(array[0]), compare_nothing);
}

static void prepare_process(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    umask(0);
    warm_up_libc();
    /* One lock covers all allocation, and sizing more arenas would read /sys. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
}

unsigned platform_confine(void)
{
    first_ticks = cpu_ticks();
    first_time = clock_monotonic();
    prepare_process();

    unsigned walls = 0;
    if (!launch_has_option("no-namespaces") && confine_enter_namespaces()) {
        walls |= WALL_NAMESPACES;
    } else if (launch_has_option("container")) {
        /* Landlock does not cover the calls that change owners and modes by name. */
        report_fatal("a container's sentry needs user, mount, pid and network namespaces; check "
                     "the sysctl user.max_user_namespaces");
    } else {
        host_open_random();
        confine_open_sources();
        tie_guests_to_sentry();
    }
    confine_drop_capabilities();
    if (!launch_has_option("no-landlock") && confine_apply_landlock())
        walls |= WALL_LANDLOCK;
    if (!walls && !launch_has_option("single-wall"))
        report_fatal("this kernel offers neither Landlock (Linux 5.19) nor user namespaces, so "
                     "nothing would stand behind the sentry; enable one of them, or pass "
                     "--dangerously-single-wall");
    return walls;
}

struct published *platform_start(const uint64_t *cpus, unsigned task_limit)
{
    kernel_lock();
    host_start();
    poller_prepare();
    timers_start();
    spaces_start(task_limit + HOST_THREADS_SLACK);
    bool strict = launch_has_option("strict");
    int listener = template_start(strict);

    /* Start-up has taken long enough by now to tell the rate to within a few percent. */
    int64_t elapsed = clock_monotonic() - first_time;
    published->ticks_per_microsecond = (cpu_ticks() - first_ticks) * 1000 / MAX(elapsed, 1);
    published->strict = strict;
    published->shortcuts = !launch_has_option("no-shortcuts");
    published->patching =
        !launch_has_option("no-patching") && (getauxval(AT_HWCAP2) & HWCAP2_HAS_FSGSBASE);
    guest_memory_through_slot = launch_has_option("slot-copies");

    approver_start(listener);
    servers_start(cpus);
    workers_start();
    scheduler_await_spawned();
    confine_apply_filter();
    return published;
}

bool platform_is_strict(void)
{
    return published->strict;
}

bool platform_patches(void)
{
    return published->patching;
}

void platform_run(void)
{
    scheduler_run_and_unlock();
    poller_run();
}

void platform_exit(void)
{
    for (;;)
        HOST(exit_group, 0);
}
