/*
 * Timers, in a pairing heap, which needs no memory of its own. One host timerfd is set for the
 * earliest. Cancelling leaves it set: most timeouts never expire, and a stale wake costs less than
 * a host call for each.
 */
#include "kernel/report.h"
#include "platform/host_call.h"
#include "scheduler.h"

#include <sys/timerfd.h>

static struct timer *earliest;
static int64_t host_deadline = DEADLINE_NEVER;
static struct host_watch watch;

/* Joins two heaps. A timer's back is its parent if it is a first child, or else its elder. */
static struct timer *meld(struct timer *one, struct timer *other)
{
    if (!one || !other)
        return one ? one : other;
    struct timer *parent = other->deadline < one->deadline ? other : one;
    struct timer *child = parent == one ? other : one;
    child->back = parent;
    child->sibling = parent->child;
    if (child->sibling)
        child->sibling->back = child;
    parent->child = child;
    return parent;
}

static struct timer *detach_first(struct timer **list)
{
    struct timer *first = *list;
    if (first) {
        *list = first->sibling;
        first->sibling = first->back = NULL;
    }
    return first;
}

static struct timer *meld_siblings(struct timer *siblings)
{
    struct timer *pairs = NULL;
    while (siblings) {
        struct timer *one = detach_first(&siblings);
        struct timer *pair = meld(one, detach_first(&siblings));
        pair->sibling = pairs;
        pairs = pair;
    }
    struct timer *heap = NULL;
    while (pairs)
        heap = meld(heap, detach_first(&pairs));
    return heap;
}

void timer_cancel(struct timer *timer)
{
    if (!timer->armed)
        return;
    struct timer *children = meld_siblings(timer->child);
    if (timer == earliest) {
        earliest = children;
    } else {
        *(timer->back->child == timer ? &timer->back->child : &timer->back->sibling) =
            timer->sibling;
        if (timer->sibling)
            timer->sibling->back = timer->back;
        earliest = meld(earliest, children);
    }
    timer->child = timer->sibling = timer->back = NULL;
    timer->armed = false;
}

static void set_host_timer(void)
{
    if (!earliest || earliest->deadline >= host_deadline)
        return;
    host_deadline = MAX(earliest->deadline, 1);
    struct itimerspec setting = {
        .it_value = {host_deadline / NANOSECONDS_PER_SECOND,
                     host_deadline % NANOSECONDS_PER_SECOND},
    };
    HOST(timerfd_settime, watch.descriptor, TFD_TIMER_ABSTIME, &setting);
}

void timer_start(struct timer *timer, int64_t deadline)
{
    timer_cancel(timer);
    timer->deadline = deadline;
    timer->armed = true;
    earliest = meld(earliest, timer);
    set_host_timer();
}

/* The timerfd is never read: setting it again clears it, and each expiry is a new edge. */
static void expire(UNUSED struct host_watch *unused, UNUSED uint32_t events)
{
    int64_t now = clock_monotonic();
    host_deadline = INT64_MIN;
    while (earliest && earliest->deadline <= now) {
        struct timer *timer = earliest;
        timer_cancel(timer);
        timer->fire(timer);
    }
    host_deadline = DEADLINE_NEVER;
    set_host_timer();
}

void timers_start(void)
{
    watch.ready = expire;
    int descriptor = HOST(timerfd_create, CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (descriptor < 0 || host_watch_start(&watch, descriptor) < 0)
        report_fatal("cannot make a timer; the host may be out of descriptors");
}
