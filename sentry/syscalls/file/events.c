/* The calls that make and drive pipes, event counters, timer descriptors and epoll instances. */
#include "sentry/syscalls/syscall.h"

#include "kernel/caller.h"
#include "kernel/streams.h"
#include "sentry/syscalls/time/times.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#define NOTIFICATION_PIPE O_EXCL

static long make_pipe(guest_address address, int flags)
{
    if (flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT | NOTIFICATION_PIPE))
        return -EINVAL;
    if (flags & NOTIFICATION_PIPE)
        return -ENOPKG; /* as without CONFIG_WATCH_QUEUE */
    struct file *ends[2];
    int error = pipe_create(flags & ~O_CLOEXEC, ends);
    if (error)
        return error;

    int descriptors[2];
    for (int i = 0; i < 2; i++) {
        descriptors[i] = error ? error : descriptor_install(ends[i], flags & O_CLOEXEC);
        error = MIN(descriptors[i], 0);
        file_put(ends[i]);
    }
    if (!error)
        error = guest_write(address, descriptors, sizeof descriptors);
    for (int i = 0; error && i < 2 && descriptors[i] >= 0; i++)
        descriptor_close(descriptors[i]);
    return error;
}

long sys_pipe(const struct syscall *call)
{
    return make_pipe(call->arguments[0], 0);
}

long sys_pipe2(const struct syscall *call)
{
    return make_pipe(call->arguments[0], call->arguments[1]);
}

static long make_eventfd(uint32_t count, int flags)
{
    if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
        return -EINVAL;
    SCOPED_FILE *file = NULL;
    int error = eventfd_create_file(count, flags & ~EFD_CLOEXEC, &file);
    return error ? error : descriptor_install(file, flags & EFD_CLOEXEC);
}

long sys_eventfd(const struct syscall *call)
{
    return make_eventfd(call->arguments[0], 0);
}

long sys_eventfd2(const struct syscall *call)
{
    return make_eventfd(call->arguments[0], call->arguments[1]);
}

long sys_timerfd_create(const struct syscall *call)
{
    clockid_t clock = call->arguments[0];
    int flags = call->arguments[1];
    if (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK))
        return -EINVAL;
    if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM) {
        if (!credentials_capable(caller->credentials(), CAP_WAKE_ALARM))
            return -EPERM;
        clock = clock == CLOCK_REALTIME_ALARM ? CLOCK_REALTIME : CLOCK_BOOTTIME;
    }
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
        return -EINVAL;
    SCOPED_FILE *file = NULL;
    int error = timerfd_create_file(clock, flags & ~TFD_CLOEXEC, &file);
    return error ? error : descriptor_install(file, flags & TFD_CLOEXEC);
}

long sys_timerfd_settime(const struct syscall *call)
{
    int flags = call->arguments[1];
    struct timerfd_setting setting;
    int error = itimerspec_read(call->arguments[2], &setting.value, &setting.interval);
    if (error)
        return error;
    if (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET))
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;

    struct timerfd_setting old;
    error = timerfd_get(file, &old);
    if (!error)
        error = timerfd_set(file, setting, flags & TFD_TIMER_ABSTIME);
    return error || !call->arguments[3]
               ? error
               : itimerspec_write(call->arguments[3], old.value, old.interval);
}

long sys_timerfd_gettime(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    struct timerfd_setting setting;
    int error = file ? timerfd_get(file, &setting) : -EBADF;
    return error ? error : itimerspec_write(call->arguments[1], setting.value, setting.interval);
}

static long make_epoll(int flags)
{
    if (flags & ~EPOLL_CLOEXEC)
        return -EINVAL;
    SCOPED_FILE *file = NULL;
    int error = epoll_create_file(&file);
    return error ? error : descriptor_install(file, flags & EPOLL_CLOEXEC);
}

long sys_epoll_create(const struct syscall *call)
{
    return (int)call->arguments[0] <= 0 ? -EINVAL : make_epoll(0);
}

long sys_epoll_create1(const struct syscall *call)
{
    return make_epoll(call->arguments[0]);
}

long sys_epoll_ctl(const struct syscall *call)
{
    int operation = call->arguments[1];
    struct epoll_event event = {0};
    if (operation != EPOLL_CTL_DEL && guest_read(&event, call->arguments[3], sizeof event) < 0)
        return -EFAULT;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    SCOPED_FILE *target = descriptor_get(call->arguments[2]);
    if (!file || !target)
        return -EBADF;
    return epoll_control(file, operation, target, call->arguments[2], event);
}

/* A negative timeout never ends. */
static long wait_for_events(const struct syscall *call, int64_t timeout)
{
    int limit = call->arguments[2];
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    if (limit <= 0 || (size_t)limit > INT_MAX / sizeof(struct epoll_event))
        return -EINVAL;
    struct io events;
    if (io_from_guest(&events, call->arguments[1], limit * sizeof(struct epoll_event)) < 0)
        return -EFAULT;
    int64_t deadline = timeout < 0 ? DEADLINE_NEVER : timeout ? deadline_after(timeout) : 0;
    return epoll_collect(file, &events, deadline);
}

long sys_epoll_wait(const struct syscall *call)
{
    return wait_for_events(call, (int)call->arguments[3] * (NANOSECONDS_PER_SECOND / 1000));
}

long sys_epoll_pwait(const struct syscall *call)
{
    int error = syscall_use_signal_mask(call->arguments[4], call->arguments[5]);
    return error ? error : sys_epoll_wait(call);
}

long sys_epoll_pwait2(const struct syscall *call)
{
    int64_t timeout = -1;
    int error = call->arguments[3] ? timespec_read(call->arguments[3], &timeout) : 0;
    if (!error)
        error = syscall_use_signal_mask(call->arguments[4], call->arguments[5]);
    return error ? error : wait_for_events(call, timeout);
}
