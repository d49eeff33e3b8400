#include "stall.h"

#include "host/support.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#define TICK_SIGNAL SIGRTMIN
#define TICK_NANOSECONDS (NANOSECONDS_PER_SECOND / 2)
#define TICKS_ALLOWED 4
#define WATCHED_MAX 7 /* three streams, their terminals and a trace */

static timer_t timer;
static int watched[WATCHED_MAX] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
static size_t watched_count = 3;
static volatile sig_atomic_t stalled_ticks[WATCHED_MAX];

static bool is_stalled(int descriptor)
{
    struct pollfd entry = {.fd = descriptor, .events = POLLOUT};
    return (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY && poll(&entry, 1, 0) == 0;
}

static void give_up(int descriptor)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    dup3(null, descriptor, descriptor > STDERR_FILENO ? O_CLOEXEC : 0);
    close(null);
}

static void on_tick(UNUSED int number)
{
    int error = errno;
    for (size_t i = 0; i < watched_count; i++) {
        stalled_ticks[i] = is_stalled(watched[i]) ? stalled_ticks[i] + 1 : 0;
        if (stalled_ticks[i] > TICKS_ALLOWED)
            give_up(watched[i]);
    }
    errno = error;
}

static void start_ticking(struct timespec after)
{
    timer_settime(timer, 0, &(struct itimerspec){{.tv_nsec = TICK_NANOSECONDS}, after}, NULL);
}

static void on_terminate(UNUSED int number)
{
    int error = errno;
    start_ticking((struct timespec){.tv_nsec = 1});
    kill(getpid(), STALL_TERMINATED);
    errno = error;
}

void stall_start(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = TICK_SIGNAL};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        fail("cannot make a timer: %m; the host's ulimit -i may be used up");
    /* A write that is restarted looks its descriptor up again. */
    sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART},
              NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_terminate, .sa_flags = SA_RESTART},
              NULL);
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, TICK_SIGNAL);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

void stall_watch(int descriptor)
{
    if (watched_count < WATCHED_MAX)
        watched[watched_count++] = descriptor;
}

void stall_set_timeout(int64_t milliseconds)
{
    struct itimerspec present;
    if (timer_gettime(timer, &present) == 0 && !present.it_interval.tv_nsec)
        start_ticking((struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000});
}

void stall_note_progress(void)
{
    for (size_t i = 0; i < watched_count; i++)
        stalled_ticks[i] = 0;
}
