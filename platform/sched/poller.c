/* The host thread that waits for the outside: timers, dying guests, input and the proxy. */
#include "kernel/report.h"
#include "platform/host_call.h"
#include "scheduler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#define EVENTS_AT_ONCE 64

static int epoll = -1;

/* By descriptor, since an event may already be on its way when its watch stops. */
static struct host_watch **watches;
static size_t watch_capacity;

int host_watch_start(struct host_watch *watch, int descriptor)
{
    if ((size_t)descriptor >= watch_capacity) {
        size_t capacity = 2 * (size_t)descriptor + 16;
        struct host_watch **grown = reallocarray(watches, capacity, sizeof(*grown));
        if (!grown)
            return -ENOMEM;
        memset(grown + watch_capacity, 0, (capacity - watch_capacity) * sizeof(*grown));
        watches = grown;
        watch_capacity = capacity;
    }
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.fd = descriptor}};
    int result = HOST(epoll_ctl, epoll, EPOLL_CTL_ADD, descriptor, &event);
    if (result == 0) {
        watch->descriptor = descriptor;
        watches[descriptor] = watch;
    }
    return result;
}

void host_watch_stop(struct host_watch *watch)
{
    if ((size_t)watch->descriptor >= watch_capacity || watches[watch->descriptor] != watch)
        return;
    watches[watch->descriptor] = NULL;
    HOST(epoll_ctl, epoll, EPOLL_CTL_DEL, watch->descriptor, NULL);
}

void poller_run(void)
{
    struct epoll_event events[EVENTS_AT_ONCE] = {{0}};
    for (;;) {
        long count = HOST(epoll_pwait, epoll, events, EVENTS_AT_ONCE, -1);
        kernel_lock();
        for (long i = 0; i < count; i++) {
            struct host_watch *watch = watches[events[i].data.fd];
            if (watch)
                watch->ready(watch, events[i].events);
        }
        scheduler_run_and_unlock();
    }
}

void poller_prepare(void)
{
    epoll = HOST(epoll_create1, EPOLL_CLOEXEC);
    if (epoll < 0)
        report_fatal("cannot make an epoll instance; the host may be out of descriptors");
}
