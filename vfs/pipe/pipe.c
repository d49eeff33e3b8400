/*
 * Pipes and FIFOs.
 *
 * A pipe lives as long as a file is open on it. Writes of up to PIPE_BUF bytes land on one page and
 * are never split, because nothing parks between finding the room and filling it.
 */
#include "pipe.h"

#include "kernel/caller.h"
#include "kernel/report.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define DEFAULT_PAGES 16
#define SCARCE_PAGES 2
#define READABLE (POLLIN | POLLRDNORM)
#define WRITABLE (POLLOUT | POLLWRNORM)

static const struct file_operations pipe_operations;
static struct object_count pipe_objects = {.name = "pipes"};
static size_t total_pages;

struct pipe *pipe_of(const struct file *file)
{
    if (file->operations != &pipe_operations)
        return NULL;
    return pipe_settled(((const struct pipe_end *)file->object)->pipe);
}

/* An edge-triggered watch on one end must not fire for what concerns only the other. */
void pipe_wake(struct pipe *pipe, uint32_t events)
{
    wait_queue_wake(&pipe->queues[events & (POLLIN | POLLHUP) ? O_RDONLY : O_WRONLY], events);
    wait_queue_wake(&pipe->queues[O_RDWR], events);
}

static struct pipe_page *page_at(const struct pipe *pipe, size_t index)
{
    return &pipe->pages[(pipe->first_page + index) & (pipe->page_limit - 1)];
}

static int set_page_limit(struct pipe *pipe, size_t limit)
{
    if (total_pages - pipe->page_limit + limit > PIPE_TOTAL_PAGES_HARD) {
        report_limit("pipe buffers (%lu MiB)", PIPE_TOTAL_PAGES_HARD * PAGE_BYTES / MIB);
        return -ENOMEM;
    }
    struct pipe_page *pages = calloc(limit, sizeof *pages);
    if (!pages)
        return -ENOMEM;
    for (size_t i = 0; i < pipe->page_count; i++)
        pages[i] = *page_at(pipe, i);
    free(pipe->pages);
    total_pages += limit - pipe->page_limit;
    pipe->pages = pages;
    pipe->page_limit = limit;
    pipe->first_page = 0;
    return 0;
}

static struct pipe *pipe_allocate(void)
{
    struct pipe *pipe = calloc(1, sizeof *pipe);
    bool scarce = total_pages + DEFAULT_PAGES > PIPE_TOTAL_PAGES_SOFT;
    if (!pipe || set_page_limit(pipe, scarce ? SCARCE_PAGES : DEFAULT_PAGES) < 0) {
        free(pipe);
        return NULL;
    }
    pipe->files = 1;
    object_count_add(&pipe_objects, 1);
    return pipe;
}

static void pipe_put(struct pipe *pipe)
{
    if (--pipe->files > 0)
        return;
    if (pipe->slot)
        *pipe->slot = NULL;
    total_pages -= pipe->page_limit;
    byte_ring_free(&pipe->ring);
    free(pipe->pages);
    free(pipe);
    object_count_add(&pipe_objects, -1);
}

static struct pipe_end *end_attach(struct pipe *pipe, int flags)
{
    struct pipe_end *end = calloc(1, sizeof *end);
    if (!end)
        return NULL;
    end->pipe = pipe;
    end->reads = (flags & O_ACCMODE) != O_WRONLY;
    end->writes = (flags & O_ACCMODE) != O_RDONLY;
    pipe->files++;
    pipe->readers += end->reads;
    pipe->reader_opens += end->reads;
    pipe->writers += end->writes;
    pipe->writer_opens += end->writes;
    return end;
}

static void end_detach(struct pipe_end *end)
{
    struct pipe *pipe = end->pipe;
    pipe->readers -= end->reads;
    pipe->writers -= end->writes;
    if ((pipe->readers == 0) != (pipe->writers == 0))
        pipe_wake(pipe, pipe->readers ? POLLHUP : POLLERR);
    free(end);
    pipe_put(pipe);
}

ssize_t pipe_wait_for_data(struct pipe *pipe, bool nonblocking)
{
    while (pipe_settled(pipe)->draining || (pipe->ring.length == 0 && pipe->writers > 0)) {
        int error = nonblocking ? -EAGAIN : wait_on(&pipe->queues[O_RDWR], POLLIN, DEADLINE_NEVER);
        if (error)
            return error;
    }
    return pipe->ring.length;
}

static int broken_pipe(void)
{
    caller->raise(SIGPIPE);
    return -EPIPE;
}

ssize_t pipe_wait_for_room(struct pipe *pipe, bool nonblocking)
{
    while (pipe_settled(pipe)->readers > 0) {
        if (!pipe->filling && pipe->page_count < pipe->page_limit)
            return (pipe->page_limit - pipe->page_count) * PAGE_BYTES;
        int error = nonblocking ? -EAGAIN : wait_on(&pipe->queues[O_RDWR], POLLOUT, DEADLINE_NEVER);
        if (error)
            return error;
    }
    return broken_pipe();
}

ssize_t pipe_append(struct pipe *pipe, struct io *io, size_t length, bool packets)
{
    ssize_t count = byte_ring_append(&pipe->ring, io, length);
    if (count < 0)
        return count;
    if ((size_t)count < length) {
        /* Linux drops the page on which a fault falls. */
        pipe->ring.length -= count % PAGE_BYTES;
        count = page_down(count);
        if (count == 0)
            return -EFAULT;
    }
    for (size_t done = 0; done < (size_t)count; done += PAGE_BYTES) {
        uint16_t bytes = MIN(count - done, PAGE_BYTES);
        *page_at(pipe, pipe->page_count++) = (struct pipe_page){bytes, bytes, packets};
    }
    pipe_wake(pipe, READABLE);
    return count;
}

void pipe_consume(struct pipe *pipe, size_t length)
{
    bool was_full = pipe->page_count == pipe->page_limit;
    byte_ring_drop(&pipe->ring, length);
    while (length > 0) {
        struct pipe_page *page = page_at(pipe, 0);
        size_t part = MIN(length, page->length);
        page->length -= part;
        length -= part;
        if (page->length == 0) {
            pipe->first_page++;
            pipe->page_count--;
        }
    }
    if (was_full && pipe->page_count < pipe->page_limit)
        pipe_wake(pipe, WRITABLE);
}

static ssize_t pipe_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct pipe *pipe = pipe_of(file);
    size_t wanted = io->remaining;
    if (!wanted)
        return 0;
    bool would_wait = !pipe->ring.length && pipe->writers && !(flags & O_NONBLOCK);
    ssize_t available = would_wait && wanted >= PAGE_BYTES
                            ? pipe_gather(pipe)
                            : pipe_wait_for_data(pipe, flags & O_NONBLOCK);
    if (available <= 0)
        return available;

    /* A read ends with the first packet, and what it leaves of that packet is lost. */
    size_t reach = 0;
    bool packet = false;
    for (size_t i = 0; i < pipe->page_count && reach < wanted && !packet; i++) {
        reach += page_at(pipe, i)->length;
        packet = page_at(pipe, i)->packet;
    }
    size_t length = MIN(reach, wanted);
    ssize_t count = byte_ring_show(&pipe->ring, io, length);
    if (count < 0)
        return count;
    if ((size_t)count == length) {
        pipe_consume(pipe, packet ? reach : length);
        return count;
    }

    /* The page on which a fault falls stays in the pipe. */
    size_t whole = 0;
    for (size_t i = 0; whole + page_at(pipe, i)->length <= (size_t)count; i++)
        whole += page_at(pipe, i)->length;
    pipe_consume(pipe, whole);
    return whole ? (ssize_t)whole : -EFAULT;
}

/* The part of a write that is short of whole pages joins the last page, if it fits there. */
static ssize_t merge_into_last_page(struct pipe *pipe, struct io *io)
{
    size_t length = io->remaining % PAGE_BYTES;
    if (length == 0 || pipe->page_count == 0 || pipe->filling)
        return 0;
    struct pipe_page *page = page_at(pipe, pipe->page_count - 1);
    if (page->packet || page->end + length > PAGE_BYTES)
        return 0;
    ssize_t count = byte_ring_append(&pipe->ring, io, length);
    if (count < 0)
        return count;
    if ((size_t)count < length) {
        pipe->ring.length -= count;
        return -EFAULT;
    }
    page->length += length;
    page->end += length;
    pipe_wake(pipe, READABLE);
    return count;
}

static ssize_t pipe_write(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct pipe *pipe = pipe_of(file);
    if (io->remaining == 0)
        return 0;
    if (pipe->readers == 0)
        return broken_pipe();
    pipe->writes++;
    ssize_t done = merge_into_last_page(pipe, io);
    while (done >= 0 && io->remaining > 0) {
        ssize_t room = pipe_wait_for_room(pipe, flags & O_NONBLOCK);
        if (room < 0)
            return done ? done : room;
        size_t length = MIN((size_t)room, io->remaining);
        ssize_t count = pipe_append(pipe, io, length, flags & O_DIRECT);
        if (count < 0)
            return done ? done : count;
        done += count;
        if ((size_t)count < length)
            break;
    }
    return done;
}

static uint32_t pipe_poll(struct file *file)
{
    const struct pipe_end *end = file->object;
    const struct pipe *pipe = pipe_of(file);
    uint32_t events = 0;
    if (end->reads) {
        bool had_writer = !end->awaits_writer || end->writer_opens != pipe->writer_opens;
        events |= pipe->ring.length > 0 && !pipe->draining ? READABLE : 0;
        events |= pipe->writers == 0 && had_writer ? POLLHUP : 0;
    }
    if (end->writes) {
        events |= pipe->page_count < pipe->page_limit && !pipe->filling ? WRITABLE : 0;
        events |= pipe->readers == 0 ? POLLERR : 0;
    }
    return events;
}

static struct wait_queue *pipe_queue(struct file *file)
{
    return &pipe_of(file)->queues[file->flags & O_ACCMODE];
}

static long pipe_ioctl(struct file *file, unsigned request, guest_address argument)
{
    int length = pipe_of(file)->ring.length;
    return request == FIONREAD ? guest_write(argument, &length, sizeof length) : -ENOTTY;
}

static long pipe_resize(struct pipe *pipe, uint32_t bytes)
{
    if (bytes > 1U << 31)
        return -EINVAL;
    size_t limit = 1;
    while (limit * PAGE_BYTES < bytes)
        limit *= 2;
    bool excessive =
        limit > PIPE_PAGES_MAX || total_pages - pipe->page_limit + limit > PIPE_TOTAL_PAGES_SOFT;
    if (limit > pipe->page_limit && excessive &&
        !credentials_capable(caller->credentials(), CAP_SYS_RESOURCE))
        return -EPERM;
    if (limit < pipe->page_count || (pipe->filling && limit < pipe->page_limit))
        return -EBUSY;
    int error = set_page_limit(pipe, limit);
    if (error)
        return error;
    if (pipe->ring.length == 0)
        byte_ring_free(&pipe->ring);
    pipe_wake(pipe, WRITABLE);
    return limit * PAGE_BYTES;
}

static long pipe_control(struct file *file, int command, uint64_t argument)
{
    if (command == F_GETPIPE_SZ)
        return pipe_of(file)->page_limit * PAGE_BYTES;
    return command == F_SETPIPE_SZ ? pipe_resize(pipe_of(file), argument) : -EINVAL;
}

static int open_unnamed_end(struct pipe *pipe, uint64_t number, int flags, struct file **file)
{
    struct pipe_end *end = end_attach(pipe, flags);
    if (!end)
        return -ENOMEM;
    int error = file_create_anonymous(&pipe_operations, end, flags, S_IFIFO | 0600, number, file);
    if (error)
        end_detach(end);
    return error;
}

static int pipe_reopen(struct file *original, struct file *file)
{
    if ((file->flags & O_ACCMODE) == O_ACCMODE)
        return -EINVAL;
    file->object = end_attach(pipe_of(original), file->flags);
    if (!file->object)
        return -ENOMEM;
    file->operations = &pipe_operations;
    return 0;
}

static void pipe_release(struct file *file)
{
    end_detach(file->object);
}

static const struct file_operations pipe_operations = {
    .kind = "pipe",
    .read = pipe_read,
    .write = pipe_write,
    .poll = pipe_poll,
    .queue = pipe_queue,
    .ioctl = pipe_ioctl,
    .control = pipe_control,
    .reopen = pipe_reopen,
    .release = pipe_release,
};

int pipe_create(int flags, struct file *ends[2])
{
    struct pipe *pipe = pipe_allocate();
    if (!pipe)
        return -ENFILE;
    uint64_t number = file_next_inode_number();
    int error = open_unnamed_end(pipe, number, O_RDONLY | (flags & O_NONBLOCK), &ends[0]);
    if (!error) {
        error = open_unnamed_end(pipe, number, O_WRONLY | flags, &ends[1]);
        if (error)
            file_put(ends[0]);
    }
    pipe_put(pipe);
    return error;
}

/* Waiting opens use a bit that no poll asks for. */
#define PEER_OPENED (1U << 24)

static int wait_for_peer(struct pipe_end *end, bool nonblocking)
{
    struct pipe *pipe = end->pipe;
    wait_queue_wake(&pipe->queues[O_RDWR], PEER_OPENED);
    if (pipe->readers > 0 && pipe->writers > 0)
        return 0;
    if (nonblocking) {
        end->awaits_writer = true;
        end->writer_opens = pipe->writer_opens;
        return 0;
    }
    const uint64_t *opens = end->reads ? &pipe->writer_opens : &pipe->reader_opens;
    uint64_t before = *opens;
    int error = 0;
    while (*opens == before && !error)
        error = wait_on(&pipe->queues[O_RDWR], PEER_OPENED, DEADLINE_NEVER);
    return *opens == before ? error : 0;
}

int fifo_open(struct file *file, struct pipe **pipe)
{
    int mode = file->flags & O_ACCMODE;
    bool nonblocking = file->flags & O_NONBLOCK;
    if (mode == O_ACCMODE)
        return -EINVAL;
    if (mode == O_WRONLY && nonblocking && (!*pipe || (*pipe)->readers == 0))
        return -ENXIO;
    if (*pipe) {
        (*pipe)->files++;
    } else {
        *pipe = pipe_allocate();
        if (!*pipe)
            return -ENOMEM;
        (*pipe)->slot = pipe;
    }
    struct pipe_end *end = end_attach(*pipe, mode);
    pipe_put(*pipe);
    if (!end)
        return -ENOMEM;
    int error = wait_for_peer(end, nonblocking);
    if (error) {
        end_detach(end);
        return error;
    }
    file->operations = &pipe_operations;
    file->object = end;
    return 0;
}
