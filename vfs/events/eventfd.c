/* Event counters. The count stays below UINT64_MAX. */
#include "kernel/streams.h"

#include "kernel/node.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#define COUNT_MAX (UINT64_MAX - 1)

struct event_counter {
    uint64_t count;
    bool semaphore;
    struct wait_queue queue;
};

static ssize_t counter_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct event_counter *counter = file->object;
    if (io->remaining < sizeof counter->count)
        return -EINVAL;
    while (counter->count == 0) {
        int error = flags & O_NONBLOCK ? -EAGAIN : wait_on(&counter->queue, POLLIN, DEADLINE_NEVER);
        if (error)
            return error;
    }
    uint64_t value = counter->semaphore ? 1 : counter->count;
    counter->count -= value;
    wait_queue_wake(&counter->queue, POLLOUT);
    return io_put(io, &value, sizeof value) == sizeof value ? (ssize_t)sizeof value : -EFAULT;
}

static ssize_t add_value(struct event_counter *counter, struct io *io, int flags)
{
    uint64_t value;
    if (io->remaining < sizeof value)
        return -EINVAL;
    if (io_take(io, &value, sizeof value) != sizeof value)
        return -EFAULT;
    if (value > COUNT_MAX)
        return -EINVAL;
    while (value > COUNT_MAX - counter->count) {
        int error =
            flags & O_NONBLOCK ? -EAGAIN : wait_on(&counter->queue, POLLOUT, DEADLINE_NEVER);
        if (error)
            return error;
    }
    counter->count += value;
    wait_queue_wake(&counter->queue, POLLIN);
    return sizeof value;
}

/* Each buffer of a writev that holds just one value is a write of its own. */
static ssize_t counter_write(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    ssize_t done = 0;
    do {
        ssize_t count = add_value(file->object, io, flags);
        if (count < 0)
            return done ? done : count;
        done += count;
    } while (io->remaining > 0 && !io->local && io->current.length == 0);
    return done;
}

static uint32_t counter_poll(struct file *file)
{
    const struct event_counter *counter = file->object;
    return (counter->count > 0 ? POLLIN : 0) | (counter->count < COUNT_MAX ? POLLOUT : 0);
}

static struct wait_queue *counter_queue(struct file *file)
{
    return &((struct event_counter *)file->object)->queue;
}

static void counter_show(struct file *file, struct text *text)
{
    const struct event_counter *counter = file->object;
    text_printf(text, "eventfd-count: %16lx\neventfd-semaphore: %d\n", counter->count,
                counter->semaphore);
}

static void counter_release(struct file *file)
{
    free(file->object);
}

static const struct file_operations counter_operations = {
    .kind = "[eventfd]",
    .read = counter_read,
    .write = counter_write,
    .poll = counter_poll,
    .queue = counter_queue,
    .show = counter_show,
    .release = counter_release,
};

int eventfd_create_file(uint64_t count, int flags, struct file **file)
{
    struct event_counter *counter = calloc(1, sizeof *counter);
    if (!counter)
        return -ENOMEM;
    counter->count = count;
    counter->semaphore = flags & EFD_SEMAPHORE;
    int error = file_create_anonymous(&counter_operations, counter, O_RDWR | (flags & O_NONBLOCK),
                                      0600, file_next_inode_number(), file);
    if (error)
        free(counter);
    return error;
}
