/* The bytes lie from start onward and wrap, so any transfer is at most two copies. */
#include "byte_ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_CAPACITY 256

size_t byte_ring_peek(const struct byte_ring *ring, void *bytes, size_t length)
{
    length = MIN(length, ring->length);
    if (length == 0)
        return 0;
    size_t first = MIN(length, ring->capacity - ring->start);
    memcpy(bytes, ring->bytes + ring->start, first);
    memcpy((char *)bytes + first, ring->bytes, length - first);
    return length;
}

int byte_ring_reserve(struct byte_ring *ring, size_t length)
{
    if (ring->length + length <= ring->capacity)
        return 0;
    size_t capacity = SMALLEST_CAPACITY;
    while (capacity < ring->length + length)
        capacity *= 2;
    char *bytes = malloc(capacity);
    if (!bytes)
        return -ENOMEM;
    size_t kept = byte_ring_peek(ring, bytes, ring->length);
    free(ring->bytes);
    *ring = (struct byte_ring){.bytes = bytes, .capacity = capacity, .length = kept};
    return 0;
}

void byte_ring_free(struct byte_ring *ring)
{
    free(ring->bytes);
    *ring = (struct byte_ring){0};
}

void byte_ring_drop(struct byte_ring *ring, size_t length)
{
    ring->length -= length;
    ring->start = ring->length ? (ring->start + length) & (ring->capacity - 1) : 0;
}

ssize_t byte_ring_append(struct byte_ring *ring, struct io *io, size_t length)
{
    int error = byte_ring_reserve(ring, length);
    if (error || length == 0)
        return error;
    size_t end = (ring->start + ring->length) & (ring->capacity - 1);
    size_t first = MIN(length, ring->capacity - end);
    ssize_t count = io_take(io, ring->bytes + end, first);
    if (count == (ssize_t)first && length > first) {
        ssize_t more = io_take(io, ring->bytes, length - first);
        count += MAX(more, 0);
    }
    ring->length += MAX(count, 0);
    return count;
}

ssize_t byte_ring_show(const struct byte_ring *ring, struct io *io, size_t length)
{
    length = MIN(length, ring->length);
    if (length == 0)
        return 0;
    size_t first = MIN(length, ring->capacity - ring->start);
    ssize_t count = io_put(io, ring->bytes + ring->start, first);
    if (count == (ssize_t)first && length > first) {
        ssize_t more = io_put(io, ring->bytes, length - first);
        count += MAX(more, 0);
    }
    return count;
}

bool byte_ring_add(struct byte_ring *ring, const void *bytes, size_t length)
{
    struct io io;
    io_from_local(&io, (void *)bytes, length);
    return byte_ring_append(ring, &io, length) >= 0;
}
