/*
 * Moving bytes between a pipe and something else, for splice, tee, sendfile and vmsplice.
 *
 * No byte is lost or repeated: the other file may park, so that end of the pipe is claimed
 * meanwhile, and bytes leave the pipe only once the other file has taken them.
 */
#include "pipe.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#define BOUNCE_BYTES_MAX (PIPE_PAGES_MAX * PAGE_BYTES)

static void free_scoped(char **bytes)
{
    free(*bytes);
}

static ssize_t append_local(struct pipe *pipe, char *bytes, size_t length)
{
    struct io io;
    io_from_local(&io, bytes, length);
    return pipe_append(pipe, &io, length, false);
}

ssize_t pipe_fill_from(struct pipe *pipe, struct file *from, int64_t *offset, size_t length,
                       bool nonblocking)
{
    ssize_t room = length ? pipe_wait_for_room(pipe, nonblocking) : 0;
    if (room <= 0)
        return room;
    length = MIN(length, MIN((size_t)room, BOUNCE_BYTES_MAX));
    CLEANUP(free_scoped) char *bounce = malloc(length);
    if (!bounce || byte_ring_reserve(&pipe->ring, length) < 0)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow cleanup attributes. */
        return -ENOMEM;

    struct io io;
    io_from_local(&io, bounce, length);
    pipe->filling = true;
    ssize_t count = file_read(from, &io, offset);
    pipe->filling = false;
    if (count > 0)
        count = append_local(pipe, bounce, count);
    pipe_wake(pipe, POLLOUT | POLLWRNORM);
    return count;
}

ssize_t pipe_drain_to(struct pipe *pipe, struct file *to, int64_t *offset, size_t length,
                      bool nonblocking)
{
    ssize_t available = length ? pipe_wait_for_data(pipe, nonblocking) : 0;
    if (available <= 0)
        return available;
    length = MIN(length, MIN((size_t)available, BOUNCE_BYTES_MAX));
    CLEANUP(free_scoped) char *bounce = malloc(length);
    if (!bounce)
        return -ENOMEM;

    struct io io;
    io_from_local(&io, bounce, byte_ring_peek(&pipe->ring, bounce, length));
    pipe->draining = true;
    ssize_t count = file_write(to, &io, offset);
    pipe->draining = false;
    pipe_consume(pipe, MAX(count, 0));
    pipe_wake(pipe, POLLIN | POLLRDNORM);
    return count;
}

ssize_t pipe_transfer(struct pipe *from, struct pipe *to, size_t length, bool nonblocking,
                      bool consume)
{
    ssize_t available;
    ssize_t room;
    if (length == 0)
        return 0;
    do {
        available = pipe_wait_for_data(from, nonblocking);
        if (available < 0)
            return available;
        room = pipe_wait_for_room(to, nonblocking);
        if (room < 0)
            return room;
        available = pipe_wait_for_data(from, true); /* it may have gone while we waited for room */
    } while (available < 0);
    if (available == 0)
        return 0;

    length = MIN(length, MIN((size_t)MIN(available, room), BOUNCE_BYTES_MAX));
    CLEANUP(free_scoped) char *bounce = malloc(length);
    if (!bounce)
        return -ENOMEM;
    ssize_t count = append_local(to, bounce, byte_ring_peek(&from->ring, bounce, length));
    if (count > 0 && consume)
        pipe_consume(from, count);
    return count;
}

ssize_t pipe_fill_from_memory(struct pipe *pipe, struct io *io, bool nonblocking)
{
    ssize_t room = io->remaining ? pipe_wait_for_room(pipe, nonblocking) : 0;
    return room <= 0 ? room : pipe_append(pipe, io, MIN((size_t)room, io->remaining), false);
}
