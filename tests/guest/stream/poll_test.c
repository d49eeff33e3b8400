/* poll, select and their forms with a signal mask. */
#include "tests/guest/readiness.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>

#define CLOSED 200

static fd_set set_of(int descriptor)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(descriptor, &set);
    return set;
}

TEST(poll_reports_each_entry)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    close(ends[1]);
    struct pollfd entries[] = {
        {-1, POLLIN, -1},
        {CLOSED, 0, 0},
        {ends[0], 0, 0},
        {CHECK_OK(creat("file", 0600)), POLLIN | POLLOUT | POLLPRI, 0},
        {CHECK_OK(eventfd(0, 0)), POLLIN, -1},
    };
    CHECK_EQUAL(poll(entries, 5, -1), 3);
    CHECK_EQUAL(entries[0].revents, 0);
    CHECK_EQUAL(entries[1].revents, POLLNVAL);
    CHECK_EQUAL(entries[2].revents, POLLHUP);
    CHECK_EQUAL(entries[3].revents, POLLIN | POLLOUT);
    CHECK_EQUAL(entries[4].revents, 0);
}

TEST(poll_refuses_bad_arguments)
{
    CHECK_FAILS(syscall(SYS_poll, test_bad_address(), 1, 0), EFAULT);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
    CHECK_FAILS(syscall(SYS_poll, test_bad_address(), 65, 0), EINVAL);
    CHECK_FAILS(ppoll(NULL, 0, &(struct timespec){0, -1}, NULL), EINVAL);
    CHECK_FAILS(syscall(SYS_ppoll, NULL, 0, NULL, &(sigset_t){0}, 4), EINVAL);
}

TEST(poll_wakes_when_an_entry_becomes_ready)
{
    pid_t child;
    struct pollfd entries[] = {{eventfd(0, 0), POLLIN, 0}, {eventfd(0, 0), POLLIN, 0}};
    ONCE_ASLEEP(child, eventfd_write(entries[1].fd, 1));
    CHECK_EQUAL(poll(entries, 2, -1), 1);
    CHECK_EQUAL(entries[1].revents, POLLIN);
    CHECK_CHILD(child);
}

TEST(a_handler_interrupts_poll_but_a_stop_does_not)
{
    count_signal(SIGUSR1, SA_RESTART);
    pid_t child = start_interrupting(SIGUSR1);
    CHECK_FAILS(poll(NULL, 0, -1), EINTR);
    stop_interrupting(child);

    int64_t start = milliseconds_now();
    ONCE_ASLEEP(child, kill(getppid(), SIGSTOP), await_state(getppid(), 'T'),
                kill(getppid(), SIGCONT));
    CHECK_EQUAL(poll(NULL, 0, 200), 0);
    CHECK(milliseconds_now() - start >= 200);
    CHECK_CHILD(child);
}

TEST(a_mask_lets_a_pending_signal_in)
{
    sigset_t blocked, none;
    count_signal(SIGUSR1, 0);
    sigfillset(&blocked);
    CHECK_OK(sigprocmask(SIG_BLOCK, &blocked, &none));
    raise(SIGUSR1);
    struct pollfd ready = {eventfd(1, 0), POLLIN, 0};
    CHECK_EQUAL(ppoll(&ready, 1, NULL, &none), 1);
    CHECK_EQUAL(signals_seen[SIGUSR1], 0);
    CHECK_FAILS(ppoll(NULL, 0, &(struct timespec){0}, &none), EINTR);
    raise(SIGUSR1);
    CHECK_EQUAL(signals_seen[SIGUSR1], 1);
    CHECK_FAILS(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
    CHECK_EQUAL(signals_seen[SIGUSR1], 2);
}

TEST(select_counts_each_set)
{
    int counter = CHECK_OK(eventfd(1, 0));
    int idle = CHECK_OK(eventfd(0, 0));
    fd_set reads = set_of(counter), writes = reads, others = reads;
    FD_SET(idle, &reads);
    CHECK_EQUAL(select(idle + 1, &reads, &writes, &others, NULL), 2);
    CHECK(FD_ISSET(counter, &reads) && FD_ISSET(counter, &writes));
    CHECK(!FD_ISSET(idle, &reads) && !FD_ISSET(counter, &others));
}

TEST(select_takes_a_hang_up_as_readable_only)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    close(ends[1]);
    fd_set set = set_of(ends[0]);
    CHECK_EQUAL(select(ends[0] + 1, &set, NULL, NULL, NULL), 1);
    CHECK_EQUAL(select(ends[0] + 1, NULL, &set, NULL, &(struct timeval){0, 1000}), 0);
    CHECK(!FD_ISSET(ends[0], &set));
}

TEST(select_says_how_long_was_left)
{
    struct timeval timeout = {0, 20000};
    CHECK_EQUAL(syscall(SYS_select, 0, NULL, NULL, NULL, &timeout), 0);
    CHECK_EQUAL(timeout.tv_sec + timeout.tv_usec, 0);

    int counter = CHECK_OK(eventfd(1, 0));
    fd_set set = set_of(counter);
    timeout = (struct timeval){0, 100 * 1000000L};
    CHECK_EQUAL(syscall(SYS_select, 1 << 30, &set, NULL, NULL, &timeout), 1);
    CHECK(timeout.tv_sec > 50 && timeout.tv_usec < 1000000);
}

TEST(select_refuses_bad_arguments)
{
    int closed = CHECK_OK(dup(0));
    close(closed);
    fd_set set = set_of(closed);
    CHECK_FAILS(select(closed + 1, NULL, NULL, &set, NULL), EBADF);
    CHECK_EQUAL(select(closed, &set, NULL, NULL, &(struct timeval){0}), 0);
    CHECK_FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
    CHECK_FAILS(select(1, test_bad_address(), NULL, NULL, NULL), EFAULT);
    CHECK_FAILS(syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){-1, 0}), EINVAL);
}
