/*
 * Timers that are read.
 *
 * Expirations are worked out from the clock when someone asks. The kernel timer only wakes waiters,
 * once for each read, so a short interval that nobody reads costs nothing. An absolute time is
 * fixed on the monotonic clock when it is set, and does not follow later steps of the host's clock.
 */
#include "kernel/streams.h"

#include "kernel/host.h"
#include "kernel/node.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>

struct timer_file {
    clockid_t clock;
    int64_t expiry; /* the first one not yet read, on the monotonic clock */
    int64_t interval;
    bool running;
    struct timer timer;
    struct wait_queue queue;
};

static uint64_t expirations(const struct timer_file *timer, int64_t now)
{
    if (!timer->running || now < timer->expiry)
        return 0;
    return 1 + (timer->interval ? ((uint64_t)now - timer->expiry) / timer->interval : 0);
}

static int64_t time_to_next(const struct timer_file *timer, int64_t now)
{
    if (!timer->running)
        return 0;
    if (now < timer->expiry)
        return timer->expiry - now;
    if (timer->interval == 0)
        return 0;
    return timer->interval - ((uint64_t)now - timer->expiry) % timer->interval;
}

static void schedule(struct timer_file *timer, bool running, int64_t now, int64_t delay)
{
    timer->running = running;
    if (__builtin_add_overflow(now, delay, &timer->expiry))
        timer->expiry = DEADLINE_NEVER;
    if (running)
        timer_start(&timer->timer, MAX(timer->expiry, 0));
    else
        timer_cancel(&timer->timer);
}

static void timer_file_fire(struct timer *fired)
{
    wait_queue_wake(&CONTAINER_OF(fired, struct timer_file, timer)->queue, POLLIN);
}

static ssize_t timer_file_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct timer_file *timer = file->object;
    if (io->remaining < sizeof(uint64_t))
        return -EINVAL;
    while (expirations(timer, clock_monotonic()) == 0) {
        int error = flags & O_NONBLOCK ? -EAGAIN : wait_on(&timer->queue, POLLIN, DEADLINE_NEVER);
        if (error)
            return error;
    }
    int64_t now = clock_monotonic();
    uint64_t count = expirations(timer, now);
    schedule(timer, timer->interval != 0, now, time_to_next(timer, now));
    return io_put(io, &count, sizeof count) == sizeof count ? (ssize_t)sizeof count : -EFAULT;
}

static uint32_t timer_file_poll(struct file *file)
{
    return expirations(file->object, clock_monotonic()) ? POLLIN : 0;
}

static struct wait_queue *timer_file_queue(struct file *file)
{
    return &((struct timer_file *)file->object)->queue;
}

static void timer_file_show(struct file *file, struct text *text)
{
    const struct timer_file *timer = file->object;
    int64_t now = clock_monotonic();
    int64_t value = time_to_next(timer, now);
    text_printf(text, "clockid: %d\nticks: %lu\nit_value: (%ld, %ld)\nit_interval: (%ld, %ld)\n",
                timer->clock, expirations(timer, now), value / NANOSECONDS_PER_SECOND,
                value % NANOSECONDS_PER_SECOND, timer->interval / NANOSECONDS_PER_SECOND,
                timer->interval % NANOSECONDS_PER_SECOND);
}

static void timer_file_release(struct file *file)
{
    struct timer_file *timer = file->object;
    timer_cancel(&timer->timer);
    free(timer);
}

static const struct file_operations timer_file_operations = {
    .kind = "[timerfd]",
    .read = timer_file_read,
    .poll = timer_file_poll,
    .queue = timer_file_queue,
    .show = timer_file_show,
    .release = timer_file_release,
};

int timerfd_create_file(clockid_t clock, int flags, struct file **file)
{
    struct timer_file *timer = calloc(1, sizeof *timer);
    if (!timer)
        return -ENOMEM;
    timer->clock = clock;
    timer->timer.fire = timer_file_fire;
    int error = file_create_anonymous(&timer_file_operations, timer, O_RDWR | flags, 0600,
                                      file_next_inode_number(), file);
    if (error)
        free(timer);
    return error;
}

int timerfd_get(struct file *file, struct timerfd_setting *setting)
{
    if (file->operations != &timer_file_operations)
        return -EINVAL;
    const struct timer_file *timer = file->object;
    setting->value = time_to_next(timer, clock_monotonic());
    setting->interval = timer->interval;
    return 0;
}

int timerfd_set(struct file *file, struct timerfd_setting setting, bool absolute)
{
    if (file->operations != &timer_file_operations)
        return -EINVAL;
    struct timer_file *timer = file->object;
    /* The timer's own clock is read first, so that the gap between the two makes it late. */
    int64_t delay = setting.value - (absolute ? host_clock(timer->clock) : 0);
    int64_t now = clock_monotonic();
    if (absolute && timer->clock == CLOCK_MONOTONIC)
        delay = setting.value - now;
    timer->interval = setting.interval;
    schedule(timer, setting.value != 0, now, delay);
    return 0;
}
