#include "remote.h"

#include "sentry/kernel/task/task.h"

#include <errno.h>

/* Moves one page at most. Returns the count or a negative errno. */
static ssize_t move_page(struct io *local, struct space *space, struct io *remote, bool writing)
{
    char page[PAGE_BYTES];
    while (!remote->current.length)
        remote->current = *remote->next++;
    guest_address address = remote->current.base;
    size_t length = MIN(remote->current.length, PAGE_BYTES - address % PAGE_BYTES);
    length = MIN(length, local->remaining);
    bool is_own = space == thread_current()->space;
    if (range_meets_stub(address, length))
        return -EFAULT;

    ssize_t count;
    if (writing) {
        count = io_take(local, page, length);
        if (count > 0 && is_own)
            count = guest_write(address, page, count) < 0 ? -EFAULT : count;
        else if (count > 0)
            count = space_write(space, address, page, count);
    } else {
        count = !is_own                                 ? space_read(space, page, address, length)
                : guest_read(page, address, length) < 0 ? -EFAULT
                                                        : (ssize_t)length;
        if (count > 0)
            count = io_put(local, page, count);
    }
    if (count > 0)
        io_skip(remote, count);
    return count;
}

ssize_t mm_move_remote(struct io *local, struct space *space, struct io *remote, bool writing)
{
    ssize_t total = 0;
    for (unsigned pages = 1; local->remaining && remote->remaining; pages++) {
        ssize_t count = move_page(local, space, remote, writing);
        if (count <= 0)
            return total ? total : count;
        total += count;
        if (pages % 256 == 0 && wait_breathe() < 0 && task_current()->process->exiting)
            break;
    }
    return total;
}
