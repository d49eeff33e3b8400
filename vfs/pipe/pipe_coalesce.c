/*
 * Read coalescing. A reader that is woken for every short line costs more than the lines do. When
 * it has waited briefly many times, it delays its read and takes what has gathered, and meanwhile
 * one writer may buffer its lines with no crossing. A delay that gathers only one write suggests
 * that the writer was waiting for the reader, so each of those makes delays rarer.
 */
#include "pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#define COALESCING_NANOSECONDS 400000
#define BRIEF_WAITS_BEFORE_COALESCING 16
#define COALESCING_PENALTY_MAX 1024

struct pipe *pipe_settled(struct pipe *pipe)
{
    if (pipe->write_buffer)
        descriptor_claim_end(pipe->write_buffer);
    return pipe;
}

ssize_t pipe_gather(struct pipe *pipe)
{
    int64_t start = clock_monotonic();
    uint64_t writes = pipe->writes;
    bool coalesces = pipe->brief_waits >= BRIEF_WAITS_BEFORE_COALESCING;
    if (coalesces) {
        pipe->coalescing_readers++;
        int error = wait_on(&pipe->queues[O_RDWR], POLLHUP, start + COALESCING_NANOSECONDS);
        pipe_settled(pipe)->coalescing_readers--;
        if (error == -ETIMEDOUT && pipe->writes - writes == 1) {
            pipe->brief_waits -= pipe->coalescing_penalty;
            pipe->coalescing_penalty =
                MIN(4 * pipe->coalescing_penalty + 4, COALESCING_PENALTY_MAX);
        } else if (pipe->writes != writes) {
            pipe->coalescing_penalty = 0;
        }
    }
    ssize_t available = pipe_wait_for_data(pipe, false);
    bool is_short = available < (ssize_t)PAGE_BYTES * (coalesces ? 4 : 1);
    if (is_short && clock_monotonic() - start < COALESCING_NANOSECONDS * (1 + 2 * coalesces))
        pipe->brief_waits = MIN(pipe->brief_waits + 1, BRIEF_WAITS_BEFORE_COALESCING);
    else if (pipe->brief_waits > 0)
        pipe->brief_waits -= 2;
    return available;
}

bool pipe_begin_write_buffer(struct file *file, struct descriptor_claim *claim, size_t length)
{
    struct pipe *pipe = pipe_of(file);
    bool is_watched = !pipe || file->dentry || !list_is_empty(&pipe->queues[O_RDONLY].waiters) ||
                      !list_is_empty(&pipe->queues[O_WRONLY].waiters);
    if (is_watched || !pipe->coalescing_readers || pipe->filling || pipe->draining ||
        file->flags & O_DIRECT || !file_is_writable(file) ||
        (pipe->page_limit - pipe->page_count) * PAGE_BYTES < length ||
        byte_ring_reserve(&pipe->ring, length) < 0)
        return false;
    pipe->write_buffer = claim;
    return true;
}

void pipe_end_write_buffer(struct file *file, void *bytes, size_t length)
{
    struct pipe *pipe = ((const struct pipe_end *)file->object)->pipe;
    pipe->write_buffer = NULL;
    struct io io;
    io_from_local(&io, bytes, length);
    /* Nothing has touched the pipe since its room was checked, so this neither waits nor fails. */
    file->operations->write(file, &io, NULL, O_NONBLOCK);
}
