/* alarm, the interval timers and POSIX timers. */
#include "sentry/syscalls/syscall.h"

#include "sentry/kernel/task/credentials.h"
#include "sentry/kernel/task/task.h"
#include "sentry/kernel/time/timers.h"
#include "times.h"

#include <linux/capability.h>
#include <sys/time.h>

/* Linux's struct sigevent. */
struct signal_event {
    union sigval value;
    int32_t signal;
    int32_t how;
    int32_t tid;
    int32_t padding[11];
};

long sys_alarm(const struct syscall *call)
{
    struct timer_setting setting = {(uint32_t)call->arguments[0] * NANOSECONDS_PER_SECOND, 0};
    struct timer_setting old;
    int error = interval_timer_exchange(ITIMER_REAL, &setting, &old);
    if (error || old.value == 0)
        return error;
    struct timespec left = timespec_from_nanoseconds(old.value);
    return (uint32_t)(left.tv_sec + (!left.tv_sec || left.tv_nsec >= NANOSECONDS_PER_SECOND / 2));
}

static long exchange_interval_timer(int which, const struct timer_setting *setting,
                                    guest_address old_address)
{
    if (which < ITIMER_REAL || which > ITIMER_PROF)
        return -EINVAL;
    struct timer_setting old;
    int error = interval_timer_exchange(which, setting, &old);
    if (error || (setting && !old_address))
        return error;
    struct itimerval times = {.it_interval = timeval_from_nanoseconds(old.interval),
                              .it_value = timeval_from_nanoseconds(old.value)};
    return guest_write(old_address, &times, sizeof times);
}

long sys_getitimer(const struct syscall *call)
{
    return exchange_interval_timer(call->arguments[0], NULL, call->arguments[1]);
}

long sys_setitimer(const struct syscall *call)
{
    struct itimerval times = {0};
    if (call->arguments[1] && guest_read(&times, call->arguments[1], sizeof times) < 0)
        return -EFAULT;
    struct timer_setting setting;
    if (timeval_to_nanoseconds(&times.it_value, &setting.value) < 0 ||
        timeval_to_nanoseconds(&times.it_interval, &setting.interval) < 0)
        return -EINVAL;
    return exchange_interval_timer(call->arguments[0], &setting, call->arguments[2]);
}

static int notice_from_event(const struct signal_event *event, struct timer_notice *notice)
{
    *notice = (struct timer_notice){.value = event->value};
    if (event->how == SIGEV_NONE)
        return 0;
    if (event->how == SIGEV_THREAD_ID) {
        const struct task *task = event->tid > 0 ? task_find(event->tid) : NULL;
        if (!task || task->process != task_current()->process)
            return -EINVAL;
        notice->tid = event->tid;
    } else if (event->how != SIGEV_SIGNAL && event->how != SIGEV_THREAD) {
        return -EINVAL;
    }
    notice->signal = event->signal;
    return signal_is_valid(event->signal) ? 0 : -EINVAL;
}

long sys_timer_create(const struct syscall *call)
{
    struct signal_event event = {.how = SIGEV_NONE};
    if (call->arguments[1] && guest_read(&event, call->arguments[1], sizeof event) < 0)
        return -EFAULT;
    struct clock clock;
    if (clock_find(call->arguments[0], &clock) < 0)
        return -EINVAL;
    if (!clock_has_timers(clock))
        return -EOPNOTSUPP;
    struct timer_notice notice;
    if (notice_from_event(&event, &notice) < 0)
        return -EINVAL;
    if (clock.wakes_machine && !caller_is_capable(CAP_WAKE_ALARM))
        return -EPERM;

    int id = posix_timer_create(clock, call->arguments[1] ? &notice : NULL);
    if (id < 0)
        return id;
    int error = guest_write(call->arguments[2], &id, sizeof id);
    if (error)
        posix_timer_delete(id);
    return error;
}

long sys_timer_settime(const struct syscall *call)
{
    if (!call->arguments[2])
        return -EINVAL;
    struct timer_setting setting, old;
    int error = itimerspec_read(call->arguments[2], &setting.value, &setting.interval);
    if (!error)
        error = posix_timer_exchange(call->arguments[0], &setting,
                                     call->arguments[1] & TIMER_ABSTIME, &old);
    if (error || !call->arguments[3])
        return error;
    return itimerspec_write(call->arguments[3], old.value, old.interval);
}

long sys_timer_gettime(const struct syscall *call)
{
    struct timer_setting setting;
    int error = posix_timer_exchange(call->arguments[0], NULL, false, &setting);
    return error ? error : itimerspec_write(call->arguments[1], setting.value, setting.interval);
}

long sys_timer_getoverrun(const struct syscall *call)
{
    return posix_timer_overrun(call->arguments[0]);
}

long sys_timer_delete(const struct syscall *call)
{
    return posix_timer_delete(call->arguments[0]);
}
