/* The cursor over a transfer's bytes. The vectors that are left always cover remaining. */
#include "exchange.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_in_user_space(guest_address base, uint64_t length)
{
    return length <= USER_ADDRESS_END && base <= USER_ADDRESS_END - length;
}

int io_from_guest(struct io *io, guest_address base, size_t length)
{
    *io = (struct io){0};
    if (!is_in_user_space(base, length))
        return -EFAULT;
    io->remaining = MIN(length, IO_BYTES_MAX);
    io->current = (struct io_vector){base, io->remaining};
    return 0;
}

static int check_vectors(struct io_vector *vectors, size_t count, size_t *total)
{
    for (size_t i = 0; i < count; i++) {
        if ((int64_t)vectors[i].length < 0)
            return -EINVAL;
    }
    for (size_t i = 0; i < count; i++) {
        /* Linux cuts a lone buffer down to the cap before it checks the range. */
        if (count == 1)
            vectors[i].length = MIN(vectors[i].length, IO_BYTES_MAX);
        if (!is_in_user_space(vectors[i].base, vectors[i].length))
            return -EFAULT;
        vectors[i].length = MIN(vectors[i].length, IO_BYTES_MAX - *total);
        *total += vectors[i].length;
    }
    return 0;
}

int io_from_guest_vectors(struct io *io, guest_address vectors, size_t count)
{
    *io = (struct io){0};
    if (count > IO_VECTORS_MAX)
        return -EINVAL;
    if (count == 0)
        return 0;
    struct io_vector *copy = malloc(count * sizeof(*copy));
    if (!copy)
        return -ENOMEM;
    size_t total = 0;
    int result = guest_read(copy, vectors, count * sizeof(*copy));
    if (result == 0)
        result = check_vectors(copy, count, &total);
    if (result < 0) {
        free(copy);
        return result;
    }
    *io = (struct io){.remaining = total, .next = copy, .allocated = copy};
    return 0;
}

void io_from_local(struct io *io, void *buffer, size_t length)
{
    *io = (struct io){.remaining = length, .current.length = length, .local = buffer};
}

void io_release(struct io *io)
{
    free(io->allocated);
    *io = (struct io){0};
}

/* How many bytes lie side by side at the cursor. */
static size_t contiguous(struct io *io)
{
    while (io->remaining && !io->current.length)
        io->current = *io->next++;
    return MIN(io->current.length, io->remaining);
}

static void advance(struct io *io, size_t length)
{
    io->current.base += length;
    io->current.length -= length;
    io->remaining -= length;
    if (io->local)
        io->local += length;
}

void io_skip(struct io *io, size_t length)
{
    while (length && io->remaining) {
        size_t step = contiguous(io);
        step = MIN(step, length);
        advance(io, step);
        length -= step;
    }
}

static ssize_t copy(struct io *io, bool putting, char *bytes, size_t length)
{
    size_t done = 0;
    while (done < length && io->remaining) {
        size_t step = contiguous(io);
        step = MIN(step, length - done);
        size_t moved = step;
        if (io->local)
            memcpy(putting ? io->local : bytes + done, putting ? bytes + done : io->local, step);
        else if (putting)
            moved = guest_memory_write(thread_current(), io->current.base, bytes + done, step);
        else
            moved = guest_memory_read(thread_current(), bytes + done, io->current.base, step);
        advance(io, moved);
        done += moved;
        if (moved < step)
            return done ? (ssize_t)done : -EFAULT;
    }
    return done;
}

ssize_t io_put(struct io *io, const void *from, size_t length)
{
    return copy(io, true, (char *)from, length);
}

ssize_t io_take(struct io *io, void *to, size_t length)
{
    return copy(io, false, to, length);
}

static ssize_t move_in_place(struct io *io, io_move *move, void *context, void *chunk,
                             size_t length)
{
    ssize_t count = move(context, chunk, length);
    if (count > 0)
        io_skip(io, count);
    return count;
}

/* How much of a doubtful range can be written, found by writing back what is there. */
static size_t probe_writable(struct thread *thread, guest_address address, size_t length)
{
    size_t good = 0;
    while (good < length) {
        size_t step = MIN(length - good, PAGE_BYTES - (address + good) % PAGE_BYTES);
        char byte;
        if (!guest_memory_is_writable(thread, address + good, step) &&
            (guest_read(&byte, address + good, 1) < 0 || guest_write(address + good, &byte, 1) < 0))
            break;
        good += step;
    }
    return good;
}

ssize_t io_fill(struct io *io, io_move *move, void *context)
{
    size_t length = contiguous(io);
    if (length == 0)
        return 0;
    if (io->local)
        return move_in_place(io, move, context, io->local, length);

    struct thread *thread = thread_current();
    guest_address address = io->current.base;
    length = MIN(length, 128 * KIB);
    if (!guest_memory_is_writable(thread, address, length))
        length = probe_writable(thread, address, length);
    if (length == 0)
        return -EFAULT;
    guest_memory_room(thread, length);
    ssize_t count =
        move_in_place(io, move, context, thread->slot->data + thread->data_used, length);
    if (count > 0)
        guest_memory_queue_write(thread, address, count);
    return count;
}

ssize_t io_drain(struct io *io, io_move *move, void *context)
{
    size_t length = contiguous(io);
    if (length == 0)
        return 0;
    if (io->local)
        return move_in_place(io, move, context, io->local, length);

    struct thread *thread = thread_current();
    size_t available;
    unsigned char *window = guest_memory_window(thread, io->current.base, &available);
    if (window && available >= io->remaining && length == io->remaining)
        return move_in_place(io, move, context, window, length);

    /* Gathered, so that one writev is one host write, and appends stay whole. */
    length = guest_memory_room(thread, MIN(io->remaining, SEND_AHEAD_BYTES));
    unsigned char *chunk = thread->slot->data + thread->data_used;
    struct io ahead = *io;
    ssize_t gathered = io_take(&ahead, chunk, length);
    return gathered < 0 ? gathered : move_in_place(io, move, context, chunk, gathered);
}
