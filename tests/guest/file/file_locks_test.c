/* flock, range locks, leases, and the signals that a file's owner gets. */
#include "files.h"

#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>

#define MODEL_BYTES 24

static int lock(int file, int command, int type, off_t start, off_t length)
{
    struct flock request = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(file, command, &request);
}

static struct flock obstacle(int file, int type, off_t start, off_t length)
{
    struct flock request = {.l_type = type, .l_start = start, .l_len = length};
    CHECK_OK(fcntl(file, F_OFD_GETLK, &request));
    return request;
}

/* Waits for the signal, which is blocked from the first call on. */
static siginfo_t take_signal(int signal, int seconds)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
    siginfo_t info = {0};
    sigtimedwait(&set, &info, &(struct timespec){.tv_sec = seconds});
    return info;
}

static void do_nothing(int signal)
{
    (void)signal;
}

TEST(flock_belongs_to_the_open_file)
{
    int first = open_with("a", "");
    int second = CHECK_OK(open("a", O_RDONLY));
    CHECK_OK(flock(first, LOCK_SH));
    CHECK_OK(flock(second, LOCK_SH));
    CHECK_FAILS(flock(second, LOCK_EX | LOCK_NB), EWOULDBLOCK);
    CHECK_OK(flock(first, LOCK_EX | LOCK_NB));
    CHECK_EQUAL(obstacle(second, F_WRLCK, 0, 0).l_type, F_UNLCK);
    int copy = CHECK_OK(dup(first));
    CHECK_OK(close(first));
    CHECK_FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);
    CHECK_OK(close(copy));
    CHECK_OK(flock(second, LOCK_EX | LOCK_NB));
    CHECK_FAILS(flock(second, LOCK_NB), EINVAL);
}

TEST(a_wait_ends_with_the_lock_or_a_signal)
{
    int holder = open_with("a", "");
    int waiter = CHECK_OK(open("a", O_RDWR));
    CHECK_OK(flock(holder, LOCK_EX));
    CHECK_OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL));
    CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL));
    CHECK_FAILS(flock(waiter, LOCK_EX), EINTR);
    signal(SIGALRM, SIG_IGN);
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        test_sleep_milliseconds(20);
        _exit(flock(holder, LOCK_UN));
    }
    CHECK_OK(flock(waiter, LOCK_EX));
    CHECK_EQUAL(test_wait(child), 0);
}

TEST(any_close_drops_a_process_lock)
{
    int file = open_with("a", "");
    CHECK_OK(lock(file, F_SETLK, F_WRLCK, 10, -5));
    IN_CHILD(CHECK_FAILS(lock(file, F_SETLK, F_RDLCK, 9, 0), EAGAIN);
             CHECK_OK(lock(file, F_SETLK, F_RDLCK, 10, 0)));
    struct flock found = obstacle(file, F_WRLCK, 0, 0);
    CHECK(found.l_start == 5 && found.l_len == 5 && found.l_pid == getpid());
    CHECK_OK(close(CHECK_OK(open("a", O_PATH))));
    CHECK_EQUAL(obstacle(file, F_WRLCK, 0, 0).l_type, F_WRLCK);
    CHECK_OK(close(CHECK_OK(open("a", O_RDONLY))));
    CHECK_EQUAL(obstacle(file, F_WRLCK, 0, 0).l_type, F_UNLCK);
}

TEST(ranges_split_and_merge_as_a_model_says)
{
    int file = open_with("a", "");
    int observer = CHECK_OK(open("a", O_RDWR));
    int model[MODEL_BYTES + 1];
    for (int i = 0; i <= MODEL_BYTES; i++)
        model[i] = F_UNLCK;
    unsigned seed = 1;
    for (int round = 0; round < 400; round++) {
        int type = (int[]){F_RDLCK, F_WRLCK, F_UNLCK}[rand_r(&seed) % 3];
        int start = rand_r(&seed) % MODEL_BYTES;
        int length = 1 + rand_r(&seed) % (MODEL_BYTES - start);
        CHECK_OK(lock(file, F_OFD_SETLK, type, start, length));
        for (int i = 0; i < length; i++)
            model[start + i] = type;
        for (int at = 0, end = 0; at < MODEL_BYTES; at = end) {
            while (end < MODEL_BYTES && model[end] == model[at])
                end++;
            struct flock found = obstacle(observer, F_WRLCK, at, end - at);
            CHECK_EQUAL(found.l_type, model[at]);
            CHECK(found.l_start == at && found.l_len == end - at);
        }
    }
}

TEST(bad_ranges)
{
    int file = open_with("a", "");
    CHECK_FAILS(lock(file, F_SETLK, F_RDLCK, -1, 1), EINVAL);
    CHECK_FAILS(lock(file, F_SETLK, F_RDLCK, 1, -2), EINVAL);
    CHECK_FAILS(lock(file, F_SETLK, F_RDLCK, INT64_MAX, 2), EOVERFLOW);
    CHECK_FAILS(lock(file, F_SETLK, 9, 0, 0), EINVAL);
    CHECK_FAILS(lock(file, F_GETLK, F_UNLCK, 0, 0), EINVAL);
    CHECK_FAILS(fcntl(file, F_OFD_SETLK, &(struct flock){.l_pid = 1}), EINVAL);
    CHECK_FAILS(fcntl(file, F_SETLK, test_bad_address()), EFAULT);
    CHECK_FAILS(lock(CHECK_OK(open("a", O_RDONLY)), F_SETLK, F_WRLCK, 0, 0), EBADF);
}

TEST(one_of_two_in_a_deadlock_is_told)
{
    int file = open_with("a", "");
    CHECK_OK(lock(file, F_SETLK, F_WRLCK, 0, 1));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        CHECK_OK(lock(file, F_SETLK, F_WRLCK, 1, 1));
        _exit(lock(file, F_SETLKW, F_WRLCK, 0, 1) < 0 && errno == EDEADLK);
    }
    while (obstacle(file, F_WRLCK, 1, 1).l_type == F_UNLCK)
        test_sleep_milliseconds(1);
    bool told = lock(file, F_SETLKW, F_WRLCK, 1, 1) < 0 && errno == EDEADLK;
    CHECK_OK(close(file));
    CHECK_EQUAL(told + WEXITSTATUS(test_wait(child)), 1);
}

TEST(an_open_breaks_a_lease)
{
    int writer = open_with("a", "");
    int file = CHECK_OK(open("a", O_RDONLY));
    CHECK_FAILS(fcntl(file, F_SETLEASE, F_RDLCK), EAGAIN);
    CHECK_OK(close(writer));
    take_signal(SIGIO, 0);
    CHECK_OK(fcntl(file, F_SETLEASE, F_RDLCK));
    CHECK_OK(close(CHECK_OK(open("a", O_RDONLY))));
    CHECK_EQUAL(fcntl(file, F_GETLEASE), F_RDLCK);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(open("a", O_WRONLY) < 0);
    CHECK_EQUAL(take_signal(SIGIO, 20).si_signo, SIGIO);
    CHECK_FAILS(open("a", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
    CHECK_EQUAL(fcntl(file, F_GETLEASE), F_UNLCK);
    CHECK_OK(fcntl(file, F_SETLEASE, F_UNLCK));
    CHECK_EQUAL(test_wait(child), 0);
}

TEST(owners)
{
    int file = open_with("a", "");
    struct f_owner_ex owner;
    CHECK_EQUAL(fcntl(file, F_GETOWN), 0);
    CHECK_OK(setpgid(0, 0));
    CHECK_OK(fcntl(file, F_SETOWN, -getpid()));
    CHECK_OK(fcntl(file, F_GETOWN_EX, &owner));
    CHECK(owner.type == F_OWNER_PGRP && owner.pid == getpid());
    CHECK_FAILS(fcntl(file, F_SETOWN, INT_MAX), ESRCH);
    CHECK_FAILS(fcntl(file, F_SETOWN_EX, &(struct f_owner_ex){9, 0}), EINVAL);
    CHECK_FAILS(fcntl(file, F_SETSIG, 65), EINVAL);
    CHECK_FAILS(ioctl(file, FIOASYNC, &(int){1}), ENOTTY);
}

static void check_signals_input(const int ends[2])
{
    take_signal(SIGRTMIN, 0);
    CHECK_OK(fcntl(ends[0], F_SETOWN, getpid()));
    CHECK_OK(fcntl(ends[0], F_SETSIG, SIGRTMIN));
    CHECK_OK(fcntl(ends[0], F_SETFL, O_ASYNC));
    put_text(ends[1], "x");
    siginfo_t info = take_signal(SIGRTMIN, 20);
    CHECK(info.si_code == POLL_IN && info.si_fd == ends[0] && info.si_band & POLLIN);
    CHECK_STRING(next_text(ends[0]), "x");
    CHECK_OK(fcntl(ends[0], F_SETFL, 0));
    put_text(ends[1], "x");
    CHECK_EQUAL(take_signal(SIGRTMIN, 0).si_signo, 0);
}

TEST(input_signals_the_owner)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    check_signals_input(ends);
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    check_signals_input(ends);
}

TEST(a_directory_signals_once_unless_asked_for_more)
{
    int directory = CHECK_OK(open(".", O_RDONLY));
    take_signal(SIGIO, 0);
    if (fcntl(directory, F_NOTIFY, DN_CREATE) < 0 && errno == EINVAL)
        test_skip("this kernel has no dnotify");
    make_file("a", "");
    CHECK_EQUAL(take_signal(SIGIO, 20).si_signo, SIGIO);
    make_file("b", "");
    CHECK_OK(fcntl(directory, F_NOTIFY, DN_RENAME | DN_MULTISHOT));
    CHECK_OK(mkdir("d", 0755));
    CHECK_OK(rename("a", "d/a"));
    CHECK_EQUAL(take_signal(SIGIO, 0).si_signo, 0);
    CHECK_OK(rename("b", "c"));
    CHECK_EQUAL(take_signal(SIGIO, 20).si_signo, SIGIO);
}
