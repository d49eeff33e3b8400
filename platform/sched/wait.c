/* Wait queues, and the ways in which a fiber blocks. */
#include "kernel/host.h"
#include "scheduler.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

int64_t clock_monotonic(void)
{
    return host_clock(CLOCK_MONOTONIC);
}

int64_t clock_realtime(void)
{
    return host_clock(CLOCK_REALTIME);
}

int64_t deadline_after(int64_t duration)
{
    int64_t deadline;
    return __builtin_add_overflow(clock_monotonic(), duration, &deadline) ? DEADLINE_NEVER
                                                                          : deadline;
}

void wait_queue_add(struct wait_queue *queue, struct waiter *waiter)
{
    list_append(&queue->waiters, &waiter->link);
}

void wait_queue_remove(struct waiter *waiter)
{
    list_remove(&waiter->link);
}

void wait_queue_wake(struct wait_queue *queue, uint32_t events)
{
    LIST_FOR_EACH_SAFE(struct waiter, waiter, &queue->waiters, link) {
        if (events & (waiter->events | POLLERR | POLLHUP))
            waiter->wake(waiter, events);
    }
}

static void wake_fiber(struct waiter *waiter, UNUSED uint32_t events)
{
    fiber_wake(waiter->context);
}

void waiter_for_caller(struct waiter *waiter, uint32_t events)
{
    *waiter = (struct waiter){.events = events, .wake = wake_fiber, .context = fiber_current};
}

struct alarm {
    struct timer timer;
    struct fiber *fiber;
};

static void ring_alarm(struct timer *timer)
{
    fiber_wake(CONTAINER_OF(timer, struct alarm, timer)->fiber);
}

static bool has_signal(const struct fiber *fiber)
{
    return fiber->has_signal && fiber->has_signal(fiber->owner);
}

/* A signal that comes with a wake is reported next time, so the caller sees its event first. */
int wait_sleep(int64_t deadline)
{
    struct fiber *fiber = fiber_current;
    if (has_signal(fiber))
        return -ERESTARTSYS;
    struct alarm alarm = {{.fire = ring_alarm}, fiber};
    if (deadline != DEADLINE_NEVER) {
        if (deadline <= clock_monotonic())
            return -ETIMEDOUT;
        timer_start(&alarm.timer, deadline);
    }
    fiber->sleeping = true;
    fiber_park();
    fiber->sleeping = false;
    bool expired = deadline != DEADLINE_NEVER && !alarm.timer.armed;
    timer_cancel(&alarm.timer);
    return expired ? -ETIMEDOUT : 0;
}

int wait_on(struct wait_queue *queue, uint32_t events, int64_t deadline)
{
    struct waiter waiter;
    waiter_for_caller(&waiter, events);
    wait_queue_add(queue, &waiter);
    int result = wait_sleep(deadline);
    wait_queue_remove(&waiter);
    return result;
}

void wait_on_uninterruptibly(struct wait_queue *queue)
{
    struct waiter waiter;
    waiter_for_caller(&waiter, WAIT_ANY);
    wait_queue_add(queue, &waiter);
    fiber_park();
    wait_queue_remove(&waiter);
}

int wait_breathe(void)
{
    fiber_yield();
    return has_signal(fiber_current) ? -ERESTARTSYS : 0;
}

void sleep_lock_take(struct sleep_lock *lock)
{
    while (lock->held)
        wait_on_uninterruptibly(&lock->queue);
    lock->held = true;
}

void sleep_lock_release(struct sleep_lock *lock)
{
    lock->held = false;
    wait_queue_wake(&lock->queue, WAIT_ANY);
}
