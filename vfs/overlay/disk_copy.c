/* Copying one host file into another. A large copy runs on a worker, and so touches no shared
 * state. */
#include "disk.h"
#include "kernel/host.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define BUFFER_BYTES (128 * KIB)
#define INLINE_COPY_BYTES ((int64_t)(256 * KIB))

struct copy {
    int from;
    int to;
    int64_t size;
    char *buffer;
    bool by_hand; /* the host cannot copy between these two */
};

static ssize_t copy_some(struct copy *copy, int64_t offset, size_t length)
{
    if (!copy->by_hand) {
        int64_t from_offset = offset;
        int64_t to_offset = offset;
        ssize_t copied = host_copy_range(copy->from, &from_offset, copy->to, &to_offset, length);
        if (copied > 0 || copied == -ENOSPC || copied == -EDQUOT)
            return copied;
        copy->by_hand = true;
    }
    ssize_t taken = host_read(copy->from, copy->buffer, MIN(length, BUFFER_BYTES), offset, 0);
    return taken <= 0 ? taken : host_write(copy->to, copy->buffer, taken, offset, 0);
}

/* Returns where the next data begins, and sets where it ends. */
static int64_t find_data(const struct copy *copy, int64_t offset, int64_t *end)
{
    *end = copy->size;
    if (copy->size <= INLINE_COPY_BYTES)
        return offset;
    int64_t start = host_seek(copy->from, offset, SEEK_DATA);
    if (start < 0)
        return start == -ENXIO ? copy->size : offset;
    int64_t hole = host_seek(copy->from, start, SEEK_HOLE);
    if (hole > start)
        *end = MIN(hole, copy->size);
    return start;
}

static long copy_all(void *context)
{
    struct copy *copy = context;
    for (int64_t offset = 0, end; offset < copy->size;) {
        for (offset = find_data(copy, offset, &end); offset < end;) {
            ssize_t copied = copy_some(copy, offset, end - offset);
            /* 0 means that the host has shortened the file meanwhile. */
            if (copied <= 0)
                return copied;
            offset += copied;
        }
    }
    return copy->size <= INLINE_COPY_BYTES ? 0 : host_truncate(copy->to, copy->size);
}

int disk_copy_contents(int from, int to, int64_t size)
{
    struct copy copy = {.from = from, .to = to, .size = size, .buffer = malloc(BUFFER_BYTES)};
    if (!copy.buffer)
        return -ENOMEM;
    int error = size <= INLINE_COPY_BYTES ? copy_all(&copy) : wait_for_worker(copy_all, &copy);
    free(copy.buffer);
    return error;
}
