/*
 * The only way to the calling task's memory. Nothing here parks or gives up the kernel lock.
 * Copy once, then check and use the copy: the guest can change its memory at any time.
 */
#pragma once

#include "base.h"

#include <sys/types.h>

/* An address in the guest. It is never a pointer. */
typedef uint64_t guest_address;

/* These return 0 or -EFAULT. */
MUST_CHECK int guest_read(void *to, guest_address from, size_t length);
MUST_CHECK int guest_write(guest_address to, const void *from, size_t length);

/* Returns the length without the NUL, -EFAULT, or -ENAMETOOLONG if size bytes hold no NUL. */
MUST_CHECK ssize_t guest_read_string(char *to, guest_address from, size_t size);

#define IO_VECTORS_MAX 1024
#define IO_BYTES_MAX 0x7ffff000UL /* Linux's cap on one transfer */

struct io_vector {
    guest_address base;
    uint64_t length;
};

/*
 * A cursor over the bytes of one transfer: guest buffers, or a buffer of the sentry's.
 * To look ahead or to rewind, copy the struct and assign it back; release only one of the copies.
 */
struct io {
    size_t remaining;         /* callers may lower it, to cap a transfer */
    struct io_vector current; /* what is left of the present buffer */
    const struct io_vector *next;
    struct io_vector *allocated;
    char *local; /* the position, if the buffer is the sentry's */
};

/* Fails with -EFAULT if the range leaves user space. */
MUST_CHECK int io_from_guest(struct io *io, guest_address base, size_t length);
/* Reads an iovec array. Fails with -EINVAL, -EFAULT or -ENOMEM. Pair with io_release. */
MUST_CHECK int io_from_guest_vectors(struct io *io, guest_address vectors, size_t count);
void io_from_local(struct io *io, void *buffer, size_t length);
void io_release(struct io *io);

/*
 * Move up to length bytes and advance. They return the count, which is short at the end of the
 * cursor or at a fault, or -EFAULT if a fault let nothing through.
 */
MUST_CHECK ssize_t io_put(struct io *io, const void *from, size_t length);
MUST_CHECK ssize_t io_take(struct io *io, void *to, size_t length);
void io_skip(struct io *io, size_t length);

/*
 * The same without the extra copy, for host reads and writes. move is given one chunk to fill, or
 * to consume, and returns how much of it it dealt with or a negative errno; the cursor advances by
 * that much and the result is returned. move may call kernel_unlock, but must not park. The guest
 * can see and change the chunk, so move must not interpret it. Call again for the next chunk.
 */
typedef ssize_t io_move(void *context, void *chunk, size_t length);
MUST_CHECK ssize_t io_fill(struct io *io, io_move *move, void *context);
MUST_CHECK ssize_t io_drain(struct io *io, io_move *move, void *context);
