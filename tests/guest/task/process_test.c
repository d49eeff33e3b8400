/* fork, vfork, clone, exit, wait, groups and sessions. */
#include "tests/guest/harness.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t fork_sleeper(void)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        for (;;)
            pause();
    }
    return child;
}

TEST(fork_copies_private_memory_and_shares_the_rest)
{
    static volatile int private_word = 1;
    volatile int *shared =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid();
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        private_word = 2;
        *shared = getpid();
        _exit(getppid() == parent ? 7 : 1);
    }
    CHECK_EQUAL(test_wait(child), W_EXITCODE(7, 0));
    CHECK_EQUAL(private_word, 1);
    CHECK_EQUAL(*shared, child);
    CHECK_FAILS(wait(NULL), ECHILD);
}

static volatile pid_t seen_pid;

static int note_pid_and_close(void *descriptor)
{
    seen_pid = getpid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    return close(*(int *)descriptor);
}

TEST(vfork_child_shares_memory_but_nothing_else)
{
    static char stack[65536] __attribute__((aligned(16)));
    int descriptor = CHECK_OK(dup(0));
    pid_t own = getpid();
    pid_t child = CHECK_OK(clone(note_pid_and_close, stack + sizeof(stack),
                                 CLONE_VM | CLONE_VFORK | SIGCHLD, &descriptor));
    CHECK_EQUAL(seen_pid, child);
    CHECK_EQUAL(getpid(), own);
    CHECK_OK(fcntl(descriptor, F_GETFD));
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    CHECK(!sigismember(&mask, SIGUSR1));
    CHECK_EQUAL(test_wait(child), 0);
}

static int kill_parent_and_report(void *descriptor)
{
    pid_t parent = getppid();
    kill(parent, SIGKILL);
    while (getppid() == parent)
        sched_yield();
    return write(*(int *)descriptor, "x", 1) != 1;
}

TEST(vfork_child_outlives_its_killed_parent)
{
    static char stack[65536] __attribute__((aligned(16)));
    int ends[2];
    CHECK_OK(pipe(ends));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(
            clone(kill_parent_and_report, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, &ends[1]));
    close(ends[1]);
    char byte;
    CHECK_EQUAL(test_wait(child), SIGKILL);
    CHECK_EQUAL(read(ends[0], &byte, 1), 1);
}

static int vfork_again(void *descriptor)
{
    static char stack[65536] __attribute__((aligned(16)));
    return clone(kill_parent_and_report, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, descriptor);
}

TEST(vfork_child_is_killed_in_a_vfork_of_its_own)
{
    static char stack[65536] __attribute__((aligned(16)));
    int ends[2];
    CHECK_OK(pipe(ends));
    pid_t child = CHECK_OK(
        clone(vfork_again, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &ends[1]));
    char byte;
    CHECK_EQUAL(test_wait(child), SIGKILL);
    CHECK_EQUAL(read(ends[0], &byte, 1), 1);
}

static int terminate_parent_and_outlive_it(__attribute__((unused)) void *unused)
{
    pid_t parent = getppid();
    kill(parent, SIGTERM);
    while (getppid() == parent)
        test_sleep_milliseconds(1);
    return 0;
}

TEST(a_fatal_signal_ends_the_wait_in_vfork)
{
    static char stack[65536] __attribute__((aligned(16)));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(clone(terminate_parent_and_outlive_it, stack + sizeof(stack), CLONE_VM | CLONE_VFORK,
                    NULL));
    CHECK_EQUAL(test_wait(child), SIGTERM);
}

TEST(nothing_gets_ahead_of_a_fatal_signal)
{
    for (int round = 0; round < 10; round++) {
        /* From glibc 2.41 on, the child of fork() starts with every signal blocked. */
        pid_t child = CHECK_OK(syscall(SYS_fork));
        if (child == 0) {
            for (;;)
                continue;
        }
        CHECK_OK(kill(child, SIGTERM));
        CHECK_OK(kill(child, round % 2 ? SIGKILL : SIGSTOP));
        int status;
        CHECK_OK(waitpid(child, &status, WUNTRACED));
        CHECK_EQUAL(status, SIGTERM);
    }
}

static _Noreturn void fork_forever(volatile int *forks)
{
    /* Small pages to copy make each fork last. */
    CHECK_OK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
    CHECK_OK(mmap(NULL, 32 << 20, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
    for (;; ++*forks) {
        pid_t child = CHECK_OK(fork());
        if (child == 0)
            _exit(0);
        test_wait(child);
    }
}

TEST(a_child_being_born_is_continued_with_its_group)
{
    volatile int *forks =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Linux passes on only what it has queued, and it drops an unblocked SIGCONT. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCONT);
    CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        fork_forever(forks);
    CHECK_OK(setpgid(child, child));
    for (int round = 0, seen = 0; round < 50; round++, seen = *forks) {
        while (*forks == seen)
            test_sleep_milliseconds(1);
        CHECK_OK(kill(-child, SIGSTOP));
        CHECK_OK(kill(-child, SIGCONT));
    }
    CHECK_OK(kill(-child, SIGKILL));
    CHECK_EQUAL(test_wait(child), SIGKILL);
}

TEST(wait_gives_the_eldest_child_first)
{
    pid_t children[3] = {fork_sleeper(), fork_sleeper(), fork_sleeper()};
    for (int i = 1; i < 4; i++) {
        CHECK_OK(kill(children[i % 3], SIGKILL));
        CHECK_OK(waitid(P_PID, children[i % 3], NULL, WEXITED | WNOWAIT));
    }
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(wait(NULL), children[i]);
    siginfo_t info = {.si_signo = SIGCHLD};
    CHECK_FAILS(waitid(P_ALL, 0, &info, WEXITED), ECHILD);
    CHECK_EQUAL(info.si_signo, 0);
}

HELPER(reap_a_clone)
{
    CHECK_OK(waitpid(-1, NULL, __WCLONE));
}

TEST(a_new_program_is_spared_the_old_ones_exit_signal)
{
    int ends[2];
    CHECK_OK(pipe2(ends, O_CLOEXEC));
    if (CHECK_OK(syscall(SYS_clone, SIGUSR1, 0, 0, 0, 0)) == 0) {
        char byte;
        close(ends[1]);
        _exit((int)read(ends[0], &byte, 1));
    }
    CHECK_OK(execl(test_program, test_program, "helper_reap_a_clone", NULL));
}

TEST(clone_refuses_senseless_flags)
{
    CHECK_FAILS(syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0), EINVAL);
    CHECK_FAILS(syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0), EINVAL);
    struct clone_args arguments = {.stack = 4096};
    CHECK_FAILS(syscall(SYS_clone3, &arguments, sizeof(arguments)), EINVAL);
    CHECK_FAILS(syscall(SYS_clone3, &arguments, 8), EINVAL);
    CHECK_FAILS(syscall(SYS_clone3, test_bad_address(), sizeof(arguments)), EFAULT);
}

TEST(pidfd_from_clone3_signals_polls_and_waits)
{
    int pidfd = -1;
    struct clone_args arguments = {CLONE_PIDFD, (uintptr_t)&pidfd, .exit_signal = SIGCHLD};
    pid_t child = CHECK_OK(syscall(SYS_clone3, &arguments, sizeof(arguments)));
    if (child == 0) {
        for (;;)
            pause();
    }
    struct pollfd watched = {pidfd, POLLIN, 0};
    CHECK_EQUAL(poll(&watched, 1, 0), 0);
    CHECK_OK(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0));
    CHECK_EQUAL(poll(&watched, 1, -1), 1);
    siginfo_t info;
    CHECK_OK(waitid(P_PIDFD, pidfd, &info, WEXITED));
    CHECK(info.si_pid == child && info.si_code == CLD_KILLED && info.si_status == SIGTERM);
    CHECK_FAILS(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0), ESRCH);
}

static void *spin(void *unused)
{
    for (volatile int forever = 1; forever;)
        continue;
    return unused;
}

TEST(exit_ends_threads_that_spin)
{
    for (int shares_memory = 0; shares_memory < 2; shares_memory++) {
        pid_t child = CHECK_OK(fork());
        if (child == 0) {
            pthread_t thread;
            if (shares_memory)
                CHECK_OK(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
            pthread_create(&thread, NULL, spin, NULL);
            _exit(3);
        }
        CHECK_EQUAL(test_wait(child), W_EXITCODE(3, 0));
    }
}

static void *exit_after_leader(void *leader)
{
    pthread_join(*(pthread_t *)leader, NULL);
    _exit(5);
}

TEST(process_lives_on_after_its_leader)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        static pthread_t leader;
        pthread_t thread;
        leader = pthread_self();
        pthread_create(&thread, NULL, exit_after_leader, &leader);
        syscall(SYS_exit, 0);
    }
    CHECK_EQUAL(test_wait(child), W_EXITCODE(5, 0));
}

static void *give_tid(__attribute__((unused)) void *unused)
{
    return (void *)(long)gettid();
}

TEST(many_threads_come_and_go)
{
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        void *tid;
        CHECK_EQUAL(pthread_create(&thread, NULL, give_tid, NULL), 0);
        CHECK_EQUAL(pthread_join(thread, &tid), 0);
        CHECK((long)tid > 0 && (long)tid != getpid());
    }
}

TEST(wait_reports_stop_continue_and_death_once_each)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        spin(NULL);
    int status;
    CHECK_EQUAL(waitpid(child, &status, WNOHANG | WUNTRACED), 0);
    kill(child, SIGSTOP);
    CHECK_EQUAL(waitpid(-1, &status, WUNTRACED), child);
    CHECK_EQUAL(status, W_STOPCODE(SIGSTOP));
    CHECK_EQUAL(waitpid(child, &status, WNOHANG | WUNTRACED), 0);
    kill(child, SIGCONT);
    CHECK_EQUAL(waitpid(child, &status, WCONTINUED), child);
    CHECK(WIFCONTINUED(status));
    kill(child, SIGSTOP);
    kill(child, SIGKILL);
    CHECK_EQUAL(test_wait(child), SIGKILL);
}

TEST(wait_chooses_by_group_and_can_peek)
{
    pid_t other = fork_sleeper();
    pid_t member = fork_sleeper();
    CHECK_OK(setpgid(member, member));
    CHECK_OK(kill(-member, SIGKILL));
    siginfo_t info;
    CHECK_OK(waitid(P_PGID, member, &info, WEXITED | WNOWAIT));
    CHECK_EQUAL(info.si_pid, member);
    CHECK_EQUAL(waitpid(0, NULL, WNOHANG), 0);
    CHECK_EQUAL(waitpid(-member, NULL, 0), member);
    CHECK_FAILS(waitpid(-member, NULL, 0), ECHILD);
    kill(other, SIGKILL);
    CHECK_EQUAL(test_wait(other), SIGKILL);
}

TEST(ignoring_sigchld_leaves_no_zombie)
{
    signal(SIGCHLD, SIG_IGN);
    if (CHECK_OK(fork()) == 0)
        _exit(0);
    CHECK_FAILS(wait(NULL), ECHILD);
}

TEST(wait_gives_the_childs_memory)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(mmap(NULL, 32 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
              MAP_FAILED);
    struct rusage usage;
    CHECK_EQUAL(wait4(child, NULL, 0, &usage), child);
    CHECK(usage.ru_maxrss >= 30 << 10);
}

TEST(orphan_goes_to_the_subreaper_and_hears_of_it)
{
    int ends[2];
    char byte;
    CHECK_OK(pipe(ends));
    CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        if (fork() != 0)
            _exit(read(ends[0], &byte, 1) != 1);
        prctl(PR_SET_PDEATHSIG, SIGUSR1);
        CHECK_EQUAL(write(ends[1], "x", 1), 1);
        pause();
    }
    int status;
    CHECK_EQUAL(test_wait(child), 0);
    CHECK_OK(wait(&status));
    CHECK_EQUAL(status, SIGUSR1);
}

TEST(sessions_and_groups_keep_their_rules)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        pid_t old_group = getpgrp();
        CHECK_EQUAL(setsid(), getpid());
        CHECK(getsid(0) == getpid() && getpgrp() == getpid());
        CHECK_FAILS(setsid(), EPERM);
        CHECK_FAILS(setpgid(0, old_group), EPERM);
        CHECK_FAILS(setpgid(getppid(), 0), ESRCH);
        _exit(0);
    }
    CHECK_EQUAL(test_wait(child), 0);
}
