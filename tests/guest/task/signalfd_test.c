/* Signals that are read from a descriptor. */
#include "tests/guest/readiness.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

static int watch(int descriptor, int signal, int flags)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
    return CHECK_OK(signalfd(descriptor, &set, flags));
}

static struct signalfd_siginfo read_signal(int descriptor)
{
    struct signalfd_siginfo record;
    CHECK_EQUAL(read(descriptor, &record, sizeof record), sizeof record);
    return record;
}

TEST(one_read_takes_all_that_fit)
{
    int descriptor = watch(-1, SIGRTMIN, SFD_NONBLOCK | SFD_CLOEXEC);
    struct signalfd_siginfo records[3];
    CHECK_EQUAL(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    CHECK_FAILS(read(descriptor, records, sizeof records), EAGAIN);
    for (int i = 0; i < 2; i++)
        CHECK_OK(sigqueue(getpid(), SIGRTMIN, (union sigval){10 + i}));
    CHECK_EQUAL(events_now(descriptor), POLLIN);
    CHECK_FAILS(read(descriptor, records, sizeof records[0] - 1), EINVAL);
    CHECK_EQUAL(read(descriptor, records, sizeof records), 2 * sizeof records[0]);
    CHECK(records[0].ssi_int == 10 && records[1].ssi_int == 11);
    CHECK(records[0].ssi_code == SI_QUEUE && (pid_t)records[0].ssi_pid == getpid());
    CHECK_EQUAL(events_now(descriptor), 0);
}

TEST(a_read_waits_for_a_child)
{
    int descriptor = watch(-1, SIGCHLD, 0);
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        await_state(getppid(), 'S');
        _exit(7);
    }
    struct signalfd_siginfo record = read_signal(descriptor);
    CHECK((pid_t)record.ssi_pid == child && record.ssi_code == CLD_EXITED &&
          record.ssi_status == 7);
}

TEST(the_set_can_be_changed)
{
    int descriptor = watch(-1, SIGUSR1, 0);
    watch(-1, SIGUSR2, 0);
    CHECK_OK(raise(SIGUSR2));
    CHECK_EQUAL(events_now(descriptor), 0);
    CHECK_EQUAL(watch(descriptor, SIGUSR2, 0), descriptor);
    CHECK_EQUAL(read_signal(descriptor).ssi_code, SI_TKILL);
}

TEST(a_timer_wakes_epoll)
{
    int descriptor = watch(-1, SIGALRM, 0);
    int epoll = CHECK_OK(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLIN};
    CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event));
    timer_t timer;
    CHECK_OK(timer_create(CLOCK_MONOTONIC, NULL, &timer));
    CHECK_OK(timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 5000000}}, NULL));
    CHECK_EQUAL(epoll_wait(epoll, &event, 1, PATIENCE_MILLISECONDS), 1);
    CHECK_EQUAL(read_signal(descriptor).ssi_code, SI_TIMER);
}

TEST(a_watch_outlives_the_process_that_added_it)
{
    int descriptor = watch(-1, SIGUSR1, SFD_NONBLOCK);
    int epoll = CHECK_OK(epoll_create1(0));
    CHECK_OK(raise(SIGUSR1));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        CHECK_EQUAL(events_now(descriptor), 0);
        _exit(
            epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}));
    }
    CHECK_EQUAL(test_wait(child), 0);
    CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_DEL, descriptor, NULL));
    CHECK_EQUAL(read_signal(descriptor).ssi_signo, SIGUSR1);
}

TEST(bad_arguments)
{
    sigset_t set;
    sigemptyset(&set);
    CHECK_FAILS(signalfd(-1, &set, 1), EINVAL);
    CHECK_FAILS(signalfd(900, &set, 0), EBADF);
    CHECK_FAILS(signalfd(CHECK_OK(open("/dev/null", O_RDONLY)), &set, 0), EINVAL);
    CHECK_FAILS(syscall(SYS_signalfd, -1, &set, 4), EINVAL);
    CHECK_FAILS(write(watch(-1, SIGUSR1, 0), "x", 1), EINVAL);
}
