/*
 * The inside of a pipe, for the files pipe*.c.
 *
 * The bytes lie in one ring, so that a transfer costs few copies. Beside it the pipe counts pages
 * as Linux would have filled them, since that decides when a pipe is full and where packets end.
 * The lengths of the pages in use add up to the length of the ring.
 */
#pragma once

#include "kernel/streams.h"
#include "vfs/file/byte_ring.h"

struct pipe_page {
    uint16_t length; /* bytes unread */
    uint16_t end;    /* bytes ever written */
    bool packet;
};

struct pipe {
    struct byte_ring ring;
    struct pipe_page *pages;
    size_t page_limit; /* a power of two */
    size_t first_page;
    size_t page_count;

    unsigned files;
    unsigned readers, writers;
    uint64_t reader_opens, writer_opens; /* so that a waiting open sees a peer that came and went */
    /* A splice that may park owns that end, and others wait as if the pipe were empty or full. */
    bool draining, filling;
    struct wait_queue queues[3]; /* by access mode; blocked calls wait on O_RDWR's */

    uint64_t writes;
    unsigned coalescing_readers;
    struct descriptor_claim *write_buffer; /* under which writes gather elsewhere meanwhile */
    int brief_waits; /* of its readers, less coalescing_penalty for each delay that did not pay */
    int coalescing_penalty;

    struct pipe **slot; /* in a FIFO's node; NULL for an unnamed pipe */
};

struct pipe_end {
    struct pipe *pipe;
    bool reads, writes;
    bool awaits_writer; /* a FIFO opened without blocking shows no hang-up before it has had one */
    uint64_t writer_opens;
};

/* pipe_coalesce.c */
/* Takes in what a writer has buffered. It comes before every look at the pipe. */
struct pipe *pipe_settled(struct pipe *pipe);
/* As pipe_wait_for_data, for a reader that would wait and has room for much. */
MUST_CHECK ssize_t pipe_gather(struct pipe *pipe);

/* Parks until there is data. Returns how much, 0 at the end, or a negative errno. */
MUST_CHECK ssize_t pipe_wait_for_data(struct pipe *pipe, bool nonblocking);
/* Parks until a page is free. Returns the bytes that the free pages hold, or a negative errno. */
MUST_CHECK ssize_t pipe_wait_for_room(struct pipe *pipe, bool nonblocking);
/* Puts up to length bytes on fresh pages, of which there must be enough. */
MUST_CHECK ssize_t pipe_append(struct pipe *pipe, struct io *io, size_t length, bool packets);
void pipe_consume(struct pipe *pipe, size_t length);
void pipe_wake(struct pipe *pipe, uint32_t events);
