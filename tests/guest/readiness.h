/* What the tests of pipes, terminals and polling share. */
#pragma once

#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_MILLISECONDS 20000

static inline int events_now(int descriptor)
{
    struct pollfd entry = {.fd = descriptor, .events = POLLIN | POLLOUT | POLLPRI};
    CHECK_OK(poll(&entry, 1, 0));
    return entry.revents;
}

static inline void await_events(int descriptor, short events)
{
    struct pollfd entry = {.fd = descriptor, .events = events};
    CHECK_EQUAL(poll(&entry, 1, PATIENCE_MILLISECONDS), 1);
}

static inline int bytes_waiting(int descriptor)
{
    int count;
    CHECK_OK(ioctl(descriptor, FIONREAD, &count));
    return count;
}

static inline void send_text(int descriptor, const char *text)
{
    CHECK_EQUAL(write(descriptor, text, strlen(text)), strlen(text));
}

/* What one read gives. The next call overwrites it. */
static inline const char *read_once(int descriptor)
{
    static char text[8192];
    text[CHECK_OK(read(descriptor, text, sizeof text - 1))] = 0;
    return text;
}

static inline int64_t milliseconds_on(clockid_t clock)
{
    struct timespec now;
    CHECK_OK(clock_gettime(clock, &now));
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64_t milliseconds_now(void)
{
    return milliseconds_on(CLOCK_MONOTONIC);
}

/* Linux counts some timeouts from its last tick, which is long ago if a processor has stalled. */
static inline int64_t milliseconds_at_last_tick(void)
{
    return milliseconds_on(CLOCK_MONOTONIC_COARSE);
}

static inline char process_state(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int descriptor = CHECK_OK(open(path, O_RDONLY));
    const char *name_end = strrchr(read_once(descriptor), ')');
    close(descriptor);
    return name_end ? name_end[2] : '?';
}

static inline void await_state(pid_t pid, char state)
{
    for (int waited = 0; waited < PATIENCE_MILLISECONDS; waited++) {
        if (process_state(pid) == state)
            return;
        test_sleep_milliseconds(1);
    }
    test_fail(__FILE__, __LINE__, "process %d never reached state %c", pid, state);
}

/* A fork whose child goes on once the parent sleeps in a later call. It may sleep in fork too. */
static inline pid_t fork_for_next_sleep(void)
{
    _Atomic bool *returned = (_Atomic bool *)CHECK_OK(
        mmap(NULL, sizeof *returned, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    pid_t child = CHECK_OK(fork());
    if (child != 0) {
        *returned = true;
        return child;
    }
    for (int waited = 0; !*returned; waited++) {
        CHECK(waited < PATIENCE_MILLISECONDS);
        test_sleep_milliseconds(1);
    }
    await_state(getppid(), 'S');
    return 0;
}

/* Runs the statements in a child once this process sleeps. Reap it with CHECK_CHILD. */
#define ONCE_ASLEEP(child, ...) \
    do { \
        (child) = fork_for_next_sleep(); \
        if ((child) == 0) { \
            __VA_ARGS__; \
            _exit(0); \
        } \
    } while (0)

#define CHECK_CHILD(child) CHECK_EQUAL(test_wait(child), 0)

/* Starts a child that keeps signalling this process, since one signal may come before the call. */
static inline pid_t start_interrupting(int signal)
{
    pid_t parent = getpid();
    pid_t child = fork_for_next_sleep();
    if (child != 0)
        return child;
    while (getppid() == parent && kill(parent, signal) == 0)
        test_sleep_milliseconds(50);
    _exit(1);
}

static inline void stop_interrupting(pid_t child)
{
    CHECK_OK(kill(child, SIGKILL));
    CHECK_EQUAL(test_wait(child), SIGKILL);
}

static volatile sig_atomic_t signals_seen[NSIG];

static inline void note_signal(int signal)
{
    signals_seen[signal]++;
}

static inline void count_signal(int signal, int flags)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = flags};
    CHECK_OK(sigaction(signal, &action, NULL));
}
