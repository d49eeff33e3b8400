/* Character devices. All are the sentry's own: no number leads to a device of the host's. */
#include "devices.h"

#include "kernel/host.h"
#include "vfs/tty/terminal.h"

#include <errno.h>
#include <linux/random.h>
#include <string.h>

#define BREATHE_BYTES MIB
#define ENTROPY_BITS 256

static ssize_t null_read(UNUSED struct file *file, UNUSED struct io *io, UNUSED int64_t *offset,
                         UNUSED int flags)
{
    return 0;
}

static ssize_t null_write(UNUSED struct file *file, struct io *io, UNUSED int64_t *offset,
                          UNUSED int flags)
{
    size_t length = io->remaining;
    io_skip(io, length);
    return length;
}

static ssize_t full_write(UNUSED struct file *file, UNUSED struct io *io, UNUSED int64_t *offset,
                          UNUSED int flags)
{
    return -ENOSPC;
}

static int64_t device_seek(UNUSED struct file *file, UNUSED int64_t offset, UNUSED int whence)
{
    return 0;
}

/* Goes on to the end of the guest's buffer, unless a signal comes first. */
static ssize_t move_all(struct io *io, ssize_t (*step)(struct io *, io_move *, void *),
                        io_move *move)
{
    size_t done = 0;
    while (io->remaining > 0) {
        ssize_t count = step(io, move, NULL);
        if (count < 0)
            return done ? (ssize_t)done : count;
        bool long_run = (done + count) / BREATHE_BYTES != done / BREATHE_BYTES;
        done += count;
        if (long_run && wait_breathe() < 0)
            break;
    }
    return done;
}

static ssize_t make_zeros(UNUSED void *context, void *chunk, size_t length)
{
    memset(chunk, 0, length);
    return length;
}

static ssize_t make_random(UNUSED void *context, void *chunk, size_t length)
{
    host_random(chunk, length);
    return length;
}

static ssize_t discard(UNUSED void *context, UNUSED void *chunk, size_t length)
{
    return length;
}

static ssize_t zero_read(UNUSED struct file *file, struct io *io, UNUSED int64_t *offset,
                         UNUSED int flags)
{
    return move_all(io, io_fill, make_zeros);
}

static int zero_map(UNUSED struct file *file, UNUSED bool shared_write,
                    struct mapping_source *source)
{
    *source = (struct mapping_source){.descriptor = -1, .may_write = true};
    return 0;
}

ssize_t device_fill_randomly(struct io *io)
{
    return move_all(io, io_fill, make_random);
}

static ssize_t random_read(UNUSED struct file *file, struct io *io, UNUSED int64_t *offset,
                           UNUSED int flags)
{
    return device_fill_randomly(io);
}

/* The host's pool is seeded already, and is not the guest's to stir. */
static ssize_t random_write(UNUSED struct file *file, struct io *io, UNUSED int64_t *offset,
                            UNUSED int flags)
{
    return move_all(io, io_drain, discard);
}

static uint32_t random_poll(UNUSED struct file *file)
{
    return POLLIN | POLLRDNORM;
}

static long random_ioctl(UNUSED struct file *file, unsigned request, guest_address argument)
{
    int bits = ENTROPY_BITS;
    if (request == RNDGETENTCNT)
        return guest_write(argument, &bits, sizeof bits);
    return _IOC_TYPE(request) == _IOC_TYPE(RNDGETENTCNT) ? -EPERM : -EINVAL;
}

static const struct file_operations memory_devices[] = {
    [MINOR_NULL] = {.is_sink = true, .read = null_read, .write = null_write, .seek = device_seek},
    [MINOR_ZERO] = {.read = zero_read, .write = null_write, .seek = device_seek, .map = zero_map},
    [MINOR_FULL] = {.read = zero_read, .write = full_write, .seek = device_seek},
    [MINOR_RANDOM] = {.read = random_read,
                      .write = random_write,
                      .seek = device_seek,
                      .poll = random_poll,
                      .ioctl = random_ioctl},
    [MINOR_URANDOM] = {.read = random_read,
                       .write = random_write,
                       .seek = device_seek,
                       .ioctl = random_ioctl},
};

int device_open(struct file *file, unsigned major, unsigned minor)
{
    if (major == MAJOR_MEMORY && minor < ARRAY_SIZE(memory_devices) && memory_devices[minor].read) {
        file->operations = &memory_devices[minor];
        return 0;
    }
    if (major == MAJOR_TERMINAL && minor == MINOR_TTY)
        return terminal_open_controlling(file);
    if (major == MAJOR_TERMINAL && minor == MINOR_PTMX)
        return terminal_open_master(file);
    return major == TERMINAL_SLAVE_MAJOR ? terminal_open_slave(file, minor) : -ENXIO;
}
