/* Reading clocks and sleeping. The clocks are the host's, and no guest may set them. */
#include "sentry/syscalls/syscall.h"

#include "kernel/host.h"
#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/task.h"
#include "sentry/kernel/time/clocks.h"
#include "times.h"

#include <linux/capability.h>
#include <sys/time.h>
#include <sys/timex.h>

#define MICROSECONDS_PER_SECOND 1000000
#define NTP_ERROR_UNKNOWN 16000000
#define NTP_TOLERANCE (500L << 16)
#define NTP_TICK_MICROSECONDS 10000
#define NTP_ADJTIME 0x8000

static struct timespec host_tick;

/* Before confinement, because libc may ask the host. */
__attribute__((constructor)) static void learn_host_tick(void)
{
    clock_getres(CLOCK_MONOTONIC_COARSE, &host_tick);
}

int timespec_to_nanoseconds(const struct timespec *time, int64_t *nanoseconds)
{
    if (time->tv_sec < 0 || time->tv_nsec < 0 || time->tv_nsec >= NANOSECONDS_PER_SECOND)
        return -EINVAL;
    if (__builtin_mul_overflow(time->tv_sec, NANOSECONDS_PER_SECOND, nanoseconds) ||
        __builtin_add_overflow(*nanoseconds, time->tv_nsec, nanoseconds))
        *nanoseconds = INT64_MAX;
    return 0;
}

int timespec_read(guest_address address, int64_t *nanoseconds)
{
    struct timespec time;
    int error = guest_read(&time, address, sizeof time);
    return error ? error : timespec_to_nanoseconds(&time, nanoseconds);
}

struct timespec timespec_from_nanoseconds(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / NANOSECONDS_PER_SECOND,
                             nanoseconds % NANOSECONDS_PER_SECOND};
}

int timeval_to_nanoseconds(const struct timeval *time, int64_t *nanoseconds)
{
    if (time->tv_usec < 0 || time->tv_usec >= MICROSECONDS_PER_SECOND)
        return -EINVAL;
    struct timespec exact = {time->tv_sec, time->tv_usec * NANOSECONDS_PER_MICROSECOND};
    return timespec_to_nanoseconds(&exact, nanoseconds);
}

int itimerspec_read(guest_address address, int64_t *value, int64_t *interval)
{
    struct itimerspec times;
    int error = guest_read(&times, address, sizeof times);
    if (!error)
        error = timespec_to_nanoseconds(&times.it_value, value);
    return error ? error : timespec_to_nanoseconds(&times.it_interval, interval);
}

int itimerspec_write(guest_address address, int64_t value, int64_t interval)
{
    struct itimerspec times = {.it_interval = timespec_from_nanoseconds(interval),
                               .it_value = timespec_from_nanoseconds(value)};
    return guest_write(address, &times, sizeof times);
}

static int timespec_write(guest_address address, int64_t nanoseconds)
{
    struct timespec time = timespec_from_nanoseconds(nanoseconds);
    return guest_write(address, &time, sizeof time);
}

long sys_clock_gettime(const struct syscall *call)
{
    struct clock clock;
    int64_t now = clock_find(call->arguments[0], &clock) < 0 ? -EINVAL : clock_read(clock);
    return now < 0 ? now : timespec_write(call->arguments[1], now);
}

long sys_clock_getres(const struct syscall *call)
{
    struct clock clock;
    if (clock_find(call->arguments[0], &clock) < 0)
        return -EINVAL;
    bool coarse = clock.kind == CLOCK_OF_HOST
                      ? clock.id == CLOCK_REALTIME_COARSE || clock.id == CLOCK_MONOTONIC_COARSE
                      : clock.measure != MEASURE_EXACT;
    if (!call->arguments[1])
        return 0;
    return timespec_write(call->arguments[1], coarse ? host_tick.tv_nsec : 1);
}

long sys_gettimeofday(const struct syscall *call)
{
    struct timeval time = timeval_from_nanoseconds(clock_realtime());
    struct timezone zone = {0};
    if (call->arguments[0] && guest_write(call->arguments[0], &time, sizeof time) < 0)
        return -EFAULT;
    return call->arguments[1] ? guest_write(call->arguments[1], &zone, sizeof zone) : 0;
}

long sys_time(const struct syscall *call)
{
    time_t now = host_clock(CLOCK_REALTIME_COARSE) / NANOSECONDS_PER_SECOND;
    if (call->arguments[0] && guest_write(call->arguments[0], &now, sizeof now) < 0)
        return -EFAULT;
    return now;
}

long sys_clock_settime(const struct syscall *call)
{
    clockid_t id = call->arguments[0];
    struct clock clock;
    if (id > CLOCK_REALTIME || clock_find(id, &clock) < 0)
        return -EINVAL;
    int64_t time;
    int error = timespec_read(call->arguments[1], &time);
    return error ? error : -EPERM;
}

long sys_settimeofday(const struct syscall *call)
{
    struct timeval time = {0};
    struct timezone zone;
    if ((call->arguments[0] && guest_read(&time, call->arguments[0], sizeof time) < 0) ||
        (call->arguments[1] && guest_read(&zone, call->arguments[1], sizeof zone) < 0))
        return -EFAULT;
    int64_t nanoseconds;
    return timeval_to_nanoseconds(&time, &nanoseconds) < 0 ? -EINVAL : -EPERM;
}

/* How the host disciplines its clock is out of reach, so it shows as not synchronised. */
static long adjust_time(clockid_t id, guest_address address)
{
    struct timex state;
    struct clock clock;
    if (guest_read(&state, address, sizeof state) < 0)
        return -EFAULT;
    if (clock_find(id, &clock) < 0)
        return -EINVAL;
    if (id != CLOCK_REALTIME)
        return -EOPNOTSUPP;
    if ((state.modes & NTP_ADJTIME) && !(state.modes & ADJ_OFFSET))
        return -EINVAL;
    if (state.modes != 0 && state.modes != ADJ_OFFSET_SS_READ)
        return -EPERM;
    int64_t now = clock_realtime();
    state = (struct timex){
        .modes = state.modes,
        .maxerror = NTP_ERROR_UNKNOWN,
        .esterror = NTP_ERROR_UNKNOWN,
        .status = STA_UNSYNC,
        .constant = 2,
        .precision = 1,
        .tolerance = NTP_TOLERANCE,
        .time = timeval_from_nanoseconds(now),
        .tick = NTP_TICK_MICROSECONDS,
        .tai = (host_clock(CLOCK_TAI) - now) / NANOSECONDS_PER_SECOND,
    };
    return guest_write(address, &state, sizeof state) < 0 ? -EFAULT : TIME_ERROR;
}

long sys_adjtimex(const struct syscall *call)
{
    return adjust_time(CLOCK_REALTIME, call->arguments[0]);
}

long sys_clock_adjtime(const struct syscall *call)
{
    return adjust_time(call->arguments[0], call->arguments[1]);
}

static long sleep_until(struct clock clock, int64_t target, guest_address remainder)
{
    for (int result = 0;;) {
        int64_t now = clock_read(clock);
        if (now >= target)
            return 0;
        if (result == -ERESTARTSYS) {
            if (remainder && timespec_write(remainder, target - MAX(now, 0)) < 0)
                return -EFAULT;
            return -ERESTARTNOHAND;
        }
        result = wait_sleep(now < 0 ? DEADLINE_NEVER : clock_next_look(clock, now, target));
    }
}

static long sleep_for(struct clock clock, int64_t duration, guest_address remainder)
{
    if (clock.kind == CLOCK_OF_HOST)
        return sleep_until((struct clock){.id = CLOCK_MONOTONIC}, syscall_deadline(duration),
                           remainder);
    int64_t target;
    if (__builtin_add_overflow(clock_read(clock), duration, &target))
        target = INT64_MAX;
    return sleep_until(clock, target, remainder);
}

long sys_nanosleep(const struct syscall *call)
{
    int64_t duration;
    int error = timespec_read(call->arguments[0], &duration);
    return error ? error
                 : sleep_for((struct clock){.id = CLOCK_MONOTONIC}, duration, call->arguments[1]);
}

long sys_clock_nanosleep(const struct syscall *call)
{
    clockid_t id = call->arguments[0];
    struct clock clock;
    if (clock_find(id, &clock) < 0)
        return -EINVAL;
    if (!clock_has_timers(clock) || id == CLOCK_THREAD_CPUTIME_ID)
        return -EOPNOTSUPP;
    int64_t time;
    int error = timespec_read(call->arguments[2], &time);
    if (error)
        return error;
    if (clock.kind == CLOCK_OF_THREAD && clock.id == task_current()->tid)
        return -EINVAL;
    if (clock.wakes_machine && !caller_is_capable(CAP_WAKE_ALARM))
        return -EPERM;
    if (call->arguments[1] & TIMER_ABSTIME)
        return sleep_until(clock, time, 0);
    return sleep_for(clock, time, call->arguments[3]);
}
