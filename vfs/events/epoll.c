/*
 * epoll.
 *
 * An item joins one epoll to one (file, descriptor) pair and holds no reference to either: it goes
 * when either closes. The ready list holds the items that may be ready; they are polled again when
 * they are collected. Instances nest without loops and at most NESTING_MAX deep, which bounds every
 * recursion here.
 */
#include "kernel/streams.h"

#include "kernel/node.h"
#include "kernel/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define NESTING_MAX 4
#define BATCH_EVENTS 128
#define MODE_BITS (EPOLLONESHOT | EPOLLET | EPOLLEXCLUSIVE | EPOLLWAKEUP)
#define EXCLUSIVE_BITS \
    (EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET | EPOLLEXCLUSIVE)

struct epoll {
    struct file *file;
    struct list items;
    struct list ready;
    struct list sleepers;    /* tasks in epoll_wait that nobody has woken yet */
    struct wait_queue queue; /* for those who poll the instance itself */
    /* Each walk of the graph visits an instance once, however many paths lead to it. */
    uint64_t woken_in, measured_in;
    int depth;
};

struct epoll_item {
    struct epoll *epoll;
    struct file *file;
    int descriptor;
    struct epoll_event event;
    bool took_wakeup; /* an exclusive item found a sleeper the last time that it was woken */
    struct list_link link, ready_link;
    struct waiter waiter;
    struct file_watcher watcher;
};

struct sleeper {
    struct list_link link;
    struct wait_queue queue;
};

static const struct file_operations epoll_operations;
static struct object_count item_objects = {.name = "epoll items"};
static size_t item_count;
static uint64_t walk_number;

static struct epoll *epoll_of(const struct file *file)
{
    return file->operations == &epoll_operations ? file->object : NULL;
}

static uint32_t item_poll(const struct epoll_item *item)
{
    return file_poll(item->file) & item->event.events & ~MODE_BITS;
}

static void wake_one_sleeper(struct epoll *epoll)
{
    struct sleeper *sleeper = LIST_ITEM(epoll->sleepers.last, struct sleeper, link);
    if (sleeper) {
        list_remove(&sleeper->link);
        wait_queue_wake(&sleeper->queue, EPOLLIN);
    }
}

static void item_make_ready(struct epoll_item *item)
{
    static int nesting;
    struct epoll *epoll = item->epoll;
    if (!list_is_linked(&item->ready_link))
        list_append(&epoll->ready, &item->ready_link);
    wake_one_sleeper(epoll);

    walk_number += nesting == 0;
    if (epoll->woken_in != walk_number) {
        epoll->woken_in = walk_number;
        nesting++;
        wait_queue_wake(&epoll->queue, EPOLLIN | EPOLLRDNORM);
        nesting--;
    }
}

static void item_wake(struct waiter *waiter, uint32_t events);

/* Whether an exclusive item that stands earlier in the same queue has passed these events on. */
static bool wakeup_is_taken(const struct waiter *waiter, uint32_t events)
{
    for (struct list_link *link = waiter->link.previous; link; link = link->previous) {
        const struct waiter *other = LIST_ITEM(link, struct waiter, link);
        if (other->wake == item_wake && (other->events & events) &&
            ((const struct epoll_item *)other->context)->took_wakeup)
            return true;
    }
    return false;
}

static void item_wake(struct waiter *waiter, uint32_t events)
{
    struct epoll_item *item = waiter->context;
    if (!(item->event.events & ~MODE_BITS))
        return;
    if ((item->event.events & EPOLLEXCLUSIVE) && !(events & (EPOLLERR | EPOLLHUP))) {
        bool taken = wakeup_is_taken(waiter, events);
        item->took_wakeup = !taken && !list_is_empty(&item->epoll->sleepers);
        if (taken)
            return;
    }
    item_make_ready(item);
}

static void item_destroy(struct epoll_item *item)
{
    if (list_is_linked(&item->waiter.link))
        wait_queue_remove(&item->waiter);
    list_remove(&item->watcher.link);
    list_remove(&item->ready_link);
    list_remove(&item->link);
    free(item);
    item_count--;
    object_count_add(&item_objects, -1);
}

static void item_file_closing(struct file_watcher *watcher)
{
    item_destroy(CONTAINER_OF(watcher, struct epoll_item, watcher));
}

static struct epoll_item *item_of_watcher(struct file_watcher *watcher)
{
    if (watcher->closing != item_file_closing)
        return NULL;
    return CONTAINER_OF(watcher, struct epoll_item, watcher);
}

static struct epoll_item *item_find(const struct epoll *epoll, struct file *file, int descriptor)
{
    LIST_FOR_EACH(struct file_watcher, watcher, &file->watchers, link) {
        struct epoll_item *item = item_of_watcher(watcher);
        if (item && item->epoll == epoll && item->descriptor == descriptor)
            return item;
    }
    return NULL;
}

static void item_set(struct epoll_item *item, struct epoll_event event)
{
    item->event = event;
    item->event.events |= EPOLLERR | EPOLLHUP;
    item->waiter.events = item->event.events & ~(MODE_BITS | 0xffff0000U);
    if (event.events & EPOLLIN)
        terminal_expect_input(item->file);
    if (item_poll(item))
        item_make_ready(item);
}

static int item_add(struct epoll *epoll, struct file *file, int descriptor,
                    struct epoll_event event)
{
    if (item_count >= EPOLL_WATCHES_MAX) {
        report_limit("epoll watches (%d)", EPOLL_WATCHES_MAX);
        return -ENOSPC;
    }
    struct epoll_item *item = calloc(1, sizeof *item);
    if (!item)
        return -ENOMEM;
    item_count++;
    object_count_add(&item_objects, 1);
    item->epoll = epoll;
    item->file = file;
    item->descriptor = descriptor;
    item->waiter.wake = item_wake;
    item->waiter.context = item;
    item->watcher.closing = item_file_closing;
    list_append(&epoll->items, &item->link);
    list_append(&file->watchers, &item->watcher.link);
    struct wait_queue *queue = file->operations->queue ? file->operations->queue(file) : NULL;
    if (queue)
        wait_queue_add(queue, &item->waiter);
    item_set(item, event);
    return 0;
}

/* The longest chain of instances inside this one. Meeting forbidden counts as too long. */
static int depth_below(struct epoll *epoll, const struct epoll *forbidden)
{
    if (epoll->measured_in == walk_number)
        return epoll->depth;
    int depth = epoll == forbidden ? NESTING_MAX : 0;
    LIST_FOR_EACH(struct epoll_item, item, &epoll->items, link) {
        struct epoll *inner = epoll_of(item->file);
        int through = inner ? 1 + depth_below(inner, forbidden) : 0;
        depth = MAX(depth, through);
    }
    epoll->measured_in = walk_number;
    epoll->depth = depth;
    return depth;
}

static int depth_above(struct epoll *epoll)
{
    if (epoll->measured_in == walk_number)
        return epoll->depth;
    int depth = 0;
    LIST_FOR_EACH(struct file_watcher, watcher, &epoll->file->watchers, link) {
        struct epoll_item *item = item_of_watcher(watcher);
        int through = item ? 1 + depth_above(item->epoll) : 0;
        depth = MAX(depth, through);
    }
    epoll->measured_in = walk_number;
    epoll->depth = depth;
    return depth;
}

static bool may_nest(struct epoll *outer, struct epoll *inner)
{
    walk_number++;
    int below = depth_below(inner, outer);
    walk_number++;
    return depth_above(outer) + 1 + below <= NESTING_MAX;
}

int epoll_control(struct file *file, int operation, struct file *target, int descriptor,
                  struct epoll_event event)
{
    if (!target->operations->poll)
        return -EPERM;
    struct epoll *epoll = epoll_of(file);
    struct epoll *inner = epoll_of(target);
    if (!epoll || target == file)
        return -EINVAL;
    if (operation != EPOLL_CTL_DEL && (event.events & EPOLLEXCLUSIVE) &&
        (operation == EPOLL_CTL_MOD || inner || (event.events & ~EXCLUSIVE_BITS)))
        return -EINVAL;

    struct epoll_item *item = item_find(epoll, target, descriptor);
    switch (operation) {
    case EPOLL_CTL_ADD:
        if (inner && !may_nest(epoll, inner))
            return -ELOOP;
        return item ? -EEXIST : item_add(epoll, target, descriptor, event);
    case EPOLL_CTL_DEL:
        if (!item)
            return -ENOENT;
        item_destroy(item);
        return 0;
    case EPOLL_CTL_MOD:
        if (!item)
            return -ENOENT;
        if (item->event.events & EPOLLEXCLUSIVE)
            return -EINVAL;
        item_set(item, event);
        return 0;
    default:
        return -EINVAL;
    }
}

/*
 * Copies out one batch from the front of the ready list. An item whose event met a fault keeps its
 * place. Level-triggered items move to again, so that they come last next time.
 */
static ssize_t deliver_batch(struct epoll *epoll, struct io *io, struct list *again)
{
    struct epoll_event events[BATCH_EVENTS];
    size_t limit = MIN(BATCH_EVENTS, io->remaining / sizeof *events);
    size_t count = 0;
    LIST_FOR_EACH_SAFE(struct epoll_item, item, &epoll->ready, ready_link) {
        if (count == limit)
            break;
        uint32_t ready = item_poll(item);
        if (ready)
            events[count++] = (struct epoll_event){ready, item->event.data};
        else
            list_remove(&item->ready_link);
    }
    if (count == 0)
        return 0;

    ssize_t bytes = io_put(io, events, count * sizeof *events);
    size_t delivered = MAX(bytes, 0) / sizeof *events;
    if (delivered < count)
        io->remaining = 0;
    for (size_t i = 0; i < delivered; i++) {
        struct epoll_item *item = LIST_ITEM(list_pop(&epoll->ready), struct epoll_item, ready_link);
        if (item->event.events & EPOLLONESHOT)
            item->event.events &= MODE_BITS;
        else if (!(item->event.events & EPOLLET))
            list_append(again, &item->ready_link);
    }
    return delivered ? (ssize_t)delivered : -EFAULT;
}

static int deliver(struct epoll *epoll, struct io *io)
{
    struct list again = {0};
    int total = 0;
    ssize_t count;
    while ((count = deliver_batch(epoll, io, &again)) > 0)
        total += count;
    for (struct list_link *link; (link = list_pop(&again));)
        list_append(&epoll->ready, link);
    return total ? total : count;
}

int epoll_collect(struct file *file, struct io *events, int64_t deadline)
{
    struct epoll *epoll = epoll_of(file);
    if (!epoll)
        return -EINVAL;
    int result = deliver(epoll, events);
    int error = 0;
    while (result == 0 && deadline != 0 && !error) {
        struct sleeper sleeper = {0};
        list_append(&epoll->sleepers, &sleeper.link);
        error = wait_on(&sleeper.queue, EPOLLIN, deadline);
        list_remove(&sleeper.link);
        result = deliver(epoll, events);
    }
    if (!list_is_empty(&epoll->ready))
        wake_one_sleeper(epoll);
    return result == 0 && error == -ERESTARTSYS ? -EINTR : result;
}

static uint32_t epoll_poll(struct file *file)
{
    struct epoll *epoll = file->object;
    LIST_FOR_EACH_SAFE(struct epoll_item, item, &epoll->ready, ready_link) {
        if (item_poll(item))
            return EPOLLIN | EPOLLRDNORM;
        list_remove(&item->ready_link);
    }
    return 0;
}

static struct wait_queue *epoll_queue(struct file *file)
{
    return &((struct epoll *)file->object)->queue;
}

static void epoll_show(struct file *file, struct text *text)
{
    const struct epoll *epoll = file->object;
    LIST_FOR_EACH(struct epoll_item, item, &epoll->items, link)
        text_printf(text, "tfd: %8d events: %8x data: %16lx  pos:%ld ino:%lx sdev:%lx\n",
                    item->descriptor, item->event.events, item->event.data.u64, item->file->offset,
                    item->file->node->attributes.number, item->file->node->filesystem->device);
}

static void epoll_release(struct file *file)
{
    struct epoll *epoll = file->object;
    LIST_FOR_EACH_SAFE(struct epoll_item, item, &epoll->items, link)
        item_destroy(item);
    free(epoll);
}

static const struct file_operations epoll_operations = {
    .kind = "[eventpoll]",
    .poll = epoll_poll,
    .queue = epoll_queue,
    .show = epoll_show,
    .release = epoll_release,
};

int epoll_create_file(struct file **file)
{
    struct epoll *epoll = calloc(1, sizeof *epoll);
    if (!epoll)
        return -ENOMEM;
    int error = file_create_anonymous(&epoll_operations, epoll, O_RDWR, 0600,
                                      file_next_inode_number(), file);
    if (error)
        free(epoll);
    else
        epoll->file = *file;
    return error;
}
