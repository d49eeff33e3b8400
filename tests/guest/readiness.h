/* What the tests of pipes, terminals and polling share. */
#pragma once

#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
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

static inline int64_t milliseconds_now(void)
{
    struct timespec now;
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &now));
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline void await_state(pid_t pid, char state)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    for (int waited = 0; waited < PATIENCE_MILLISECONDS; waited++) {
        int descriptor = CHECK_OK(open(path, O_RDONLY));
        const char *name_end = strrchr(read_once(descriptor), ')');
        close(descriptor);
        if (name_end && name_end[2] == state)
            return;
        test_sleep_milliseconds(1);
    }
    test_fail(__FILE__, __LINE__, "process %d never reached state %c", pid, state);
}

/* Runs the statements in a child once this process sleeps. Reap it with CHECK_CHILD. */
#define ONCE_ASLEEP(child, ...) \
    do { \
        (child) = CHECK_OK(fork()); \
        if ((child) == 0) { \
            await_state(getppid(), 'S'); \
            __VA_ARGS__; \
            _exit(0); \
        } \
    } while (0)

#define CHECK_CHILD(child) CHECK_EQUAL(test_wait(child), 0)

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
