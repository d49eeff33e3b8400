/* A queue of bytes that grows on demand. A zeroed ring is empty. Its owner bounds its length. */
#pragma once

#include "kernel/guest_memory.h"

struct byte_ring {
    char *bytes;
    size_t capacity; /* 0 or a power of two */
    size_t start;
    size_t length;
};

/* Makes room for length more bytes. Returns 0 or -ENOMEM. */
MUST_CHECK int byte_ring_reserve(struct byte_ring *ring, size_t length);
void byte_ring_free(struct byte_ring *ring);
void byte_ring_drop(struct byte_ring *ring, size_t length);

/* These return the count, which is short at a fault, or a negative errno. */
MUST_CHECK ssize_t byte_ring_append(struct byte_ring *ring, struct io *io, size_t length);
/* The bytes stay in the ring. */
MUST_CHECK ssize_t byte_ring_show(const struct byte_ring *ring, struct io *io, size_t length);

/* The same with the sentry's own memory. Adding is all or nothing. */
bool byte_ring_add(struct byte_ring *ring, const void *bytes, size_t length);
size_t byte_ring_peek(const struct byte_ring *ring, void *bytes, size_t length);
