/*
 * A standard stream that is a pipe or a socket on the host.
 *
 * Other processes share the open file, so its O_NONBLOCK is never touched, and yet no server thread
 * may block on it. Each transfer asks for RWF_NOWAIT. Where the host refuses that, a transfer waits
 * for readiness first and then runs on a worker, in case another process gets in between.
 *
 * Nothing is buffered on the way out, so what goes to two streams that are one pipe keeps its
 * order. Nothing is read ahead but for FIONREAD, so input that the guest does not ask for is left
 * for the next program.
 */
#include "host_stream.h"

#include "kernel/caller.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/file/byte_ring.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#define INPUT_BYTES (64 * KIB) /* the usual capacity of a pipe */
#define BREATHE_BYTES MIB

struct host_pipe {
    unsigned files;
    int descriptor;
    int no_wait; /* RWF_NOWAIT, or 0 if the descriptor is non-blocking by itself */
    bool may_block;
    struct byte_ring ahead;
    struct sleep_lock worker_lock; /* readiness is good for one transfer */
    struct host_watch watch;
    bool watched;
    struct wait_queue queue;
};

struct worker_move {
    int descriptor;
    bool writes;
    char *bytes;
    size_t length;
};

static const struct file_operations host_pipe_operations;

static ssize_t read_chunk(void *context, void *chunk, size_t length)
{
    const struct host_pipe *pipe = context;
    return host_read(pipe->descriptor, chunk, length, HOST_POSITION, pipe->no_wait);
}

static ssize_t write_chunk(void *context, void *chunk, size_t length)
{
    const struct host_pipe *pipe = context;
    return host_write(pipe->descriptor, chunk, length, HOST_POSITION, pipe->no_wait);
}

static long worker_work(void *context)
{
    const struct worker_move *move = context;
    return move->writes ? host_write(move->descriptor, move->bytes, move->length, HOST_POSITION, 0)
                        : host_read(move->descriptor, move->bytes, move->length, HOST_POSITION, 0);
}

static ssize_t move_on_worker(struct host_pipe *pipe, struct io *io, bool writes)
{
    char bytes[INPUT_BYTES];
    if (!(host_poll(pipe->descriptor) & ((writes ? POLLOUT : POLLIN) | POLLHUP | POLLERR)))
        return -EAGAIN;
    struct worker_move move = {pipe->descriptor, writes, bytes, MIN(io->remaining, sizeof bytes)};
    if (writes) {
        struct io preview = *io;
        ssize_t length = io_take(&preview, bytes, PIPE_BUF); /* all that readiness promises */
        if (length < 0)
            return length;
        move.length = length;
    }
    ssize_t count = wait_for_worker(worker_work, &move);
    if (count <= 0)
        return count;
    if (!writes)
        return io_put(io, bytes, count);
    io_skip(io, count);
    return count;
}

/* Moves one chunk, or fails with -EAGAIN. */
static ssize_t move_once(struct host_pipe *pipe, struct io *io, bool writes)
{
    if (!pipe->may_block) {
        ssize_t count = writes ? io_drain(io, write_chunk, pipe) : io_fill(io, read_chunk, pipe);
        if (count != -EOPNOTSUPP)
            return count;
        pipe->may_block = true;
    }
    sleep_lock_take(&pipe->worker_lock);
    ssize_t count = move_on_worker(pipe, io, writes);
    sleep_lock_release(&pipe->worker_lock);
    return count;
}

static ssize_t host_pipe_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct host_pipe *pipe = file->object;
    while (io->remaining > 0 && pipe->ahead.length == 0) {
        ssize_t count = move_once(pipe, io, false);
        outside_events += count >= 0;
        if (count != -EAGAIN || (flags & O_NONBLOCK))
            return count;
        int error = wait_on(&pipe->queue, POLLIN, DEADLINE_NEVER);
        if (error)
            return error;
    }
    ssize_t count = byte_ring_show(&pipe->ahead, io, io->remaining);
    byte_ring_drop(&pipe->ahead, MAX(count, 0));
    return count;
}

static ssize_t host_pipe_write(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct host_pipe *pipe = file->object;
    size_t done = 0;
    while (io->remaining > 0) {
        ssize_t count = move_once(pipe, io, true);
        if (count > 0) {
            bool long_run = (done + count) / BREATHE_BYTES != done / BREATHE_BYTES;
            done += count;
            count = long_run ? wait_breathe() : 0;
        } else if (count == -EAGAIN && !(flags & O_NONBLOCK)) {
            count = wait_on(&pipe->queue, POLLOUT, DEADLINE_NEVER);
        }
        if (count == -EPIPE)
            caller->raise(SIGPIPE);
        if (count < 0)
            return done ? (ssize_t)done : count;
    }
    return done;
}

static uint32_t host_pipe_poll(struct file *file)
{
    const struct host_pipe *pipe = file->object;
    uint32_t events = host_poll(pipe->descriptor) | (pipe->ahead.length ? POLLIN : 0);
    return events | (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
}

static struct wait_queue *host_pipe_queue(struct file *file)
{
    return &((struct host_pipe *)file->object)->queue;
}

/* The sentry has no ioctl on the host, so it learns how much is waiting by reading it. */
static long host_pipe_ioctl(struct file *file, unsigned request, guest_address argument)
{
    struct host_pipe *pipe = file->object;
    if (request != FIONREAD)
        return -ENOTTY;
    if (file_is_readable(file) && pipe->ahead.length < INPUT_BYTES) {
        char bytes[INPUT_BYTES];
        struct io io;
        io_from_local(&io, bytes, sizeof bytes - pipe->ahead.length);
        ssize_t count = move_once(pipe, &io, false);
        outside_events += count > 0;
        if (count > 0 && !byte_ring_add(&pipe->ahead, bytes, count))
            return -ENOMEM;
    }
    int length = pipe->ahead.length;
    return guest_write(argument, &length, sizeof length);
}

static int host_pipe_reopen(struct file *original, struct file *file)
{
    struct host_pipe *pipe = original->object;
    if (!host_stream_allows(pipe->descriptor, file->flags))
        return -EACCES;
    pipe->files++;
    file->operations = &host_pipe_operations;
    file->object = pipe;
    return 0;
}

static void host_pipe_release(struct file *file)
{
    struct host_pipe *pipe = file->object;
    if (--pipe->files > 0)
        return;
    if (pipe->watched)
        host_watch_stop(&pipe->watch);
    /* Sanitizers report to descriptor 2, so that number must not be given to another file. */
    if (pipe->descriptor != STDERR_FILENO)
        host_close(pipe->descriptor);
    byte_ring_free(&pipe->ahead);
    free(pipe);
}

static const struct file_operations host_pipe_operations = {
    .kind = "pipe",
    .read = host_pipe_read,
    .write = host_pipe_write,
    .poll = host_pipe_poll,
    .queue = host_pipe_queue,
    .ioctl = host_pipe_ioctl,
    .reopen = host_pipe_reopen,
    .release = host_pipe_release,
};

static void host_pipe_ready(struct host_watch *watch, uint32_t events)
{
    events |= (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
    wait_queue_wake(&CONTAINER_OF(watch, struct host_pipe, watch)->queue, events);
}

int host_stream_open_pipe(int descriptor, bool non_blocking, struct file **file)
{
    int flags = host_control(descriptor, F_GETFL, 0);
    struct host_pipe *pipe = calloc(1, sizeof *pipe);
    int error = pipe ? MIN(flags, 0) : -ENOMEM;
    if (!error)
        error = file_create_anonymous(&host_pipe_operations, pipe, flags & O_ACCMODE,
                                      S_IFIFO | 0600, file_next_inode_number(), file);
    if (error) {
        free(pipe);
        return error;
    }
    pipe->files = 1;
    pipe->descriptor = descriptor;
    pipe->no_wait = non_blocking ? 0 : RWF_NOWAIT;
    pipe->watch.ready = host_pipe_ready;
    error = host_watch_start(&pipe->watch, descriptor);
    pipe->watched = !error;
    /* A device that cannot be watched is always ready. */
    pipe->may_block = error == -EPERM;
    return pipe->may_block ? 0 : error;
}
