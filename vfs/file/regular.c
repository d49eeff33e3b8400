/* Sizes, offsets and transfers of regular files, whichever file system holds them. */
#include "regular.h"

#include "kernel/caller.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/events/notify.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Below this, passing the kernel lock to another core costs more than the read. */
#define UNLOCKED_READ_BYTES ((int64_t)(32 * KIB))

/* Checks that a file may grow to this length under RLIMIT_FSIZE, and raises SIGXFSZ if not. */
static int regular_check_length(int64_t length)
{
    if ((uint64_t)length <= caller->limit(RLIMIT_FSIZE))
        return 0;
    report_limit("file size (ulimit -f, %lu KiB)", caller->limit(RLIMIT_FSIZE) / KIB);
    caller->raise(SIGXFSZ);
    return -EFBIG;
}

int regular_begin_write(struct file *file, struct io *io, int64_t *offset, int flags)
{
    if (flags & O_APPEND)
        *offset = file->node->attributes.size;
    if (*offset == INT64_MAX)
        return -EFBIG;
    int error = regular_check_length(*offset + 1);
    if (error)
        return error;
    uint64_t limit = caller->limit(RLIMIT_FSIZE);
    io->remaining = MIN(io->remaining, MIN(limit, INT64_MAX) - *offset);
    return attributes_drop_privileges(file->dentry);
}

struct host_transfer {
    int descriptor;
    int flags;
    int64_t offset;
    int64_t size;
    bool fell_short;
};

static ssize_t account(struct host_transfer *transfer, ssize_t result, size_t length)
{
    transfer->offset += MAX(result, 0);
    transfer->fell_short = result != (ssize_t)length;
    return result;
}

static ssize_t read_chunk(void *context, void *chunk, size_t length)
{
    struct host_transfer *transfer = context;
    bool large = MIN((int64_t)length, transfer->size - transfer->offset) >= UNLOCKED_READ_BYTES;
    if (large)
        kernel_unlock();
    ssize_t result = host_read(transfer->descriptor, chunk, length, transfer->offset, 0);
    if (large)
        kernel_lock();
    return account(transfer, result, length);
}

static ssize_t write_chunk(void *context, void *chunk, size_t length)
{
    struct host_transfer *transfer = context;
    ssize_t result =
        host_write(transfer->descriptor, chunk, length, transfer->offset, transfer->flags);
    return account(transfer, result, length);
}

static ssize_t run_transfer(struct host_transfer *transfer, struct io *io, int64_t *offset,
                            bool writing)
{
    ssize_t total = 0;
    while (io->remaining && !transfer->fell_short) {
        transfer->offset = *offset;
        ssize_t moved =
            writing ? io_drain(io, write_chunk, transfer) : io_fill(io, read_chunk, transfer);
        if (moved <= 0)
            return total ? total : moved;
        total += moved;
        *offset += moved;
    }
    return total;
}

ssize_t regular_read_host(int descriptor, struct io *io, int64_t *offset, int64_t size)
{
    struct host_transfer transfer = {.descriptor = descriptor, .size = size};
    return run_transfer(&transfer, io, offset, false);
}

ssize_t regular_write_host(int descriptor, struct io *io, int64_t *offset, int flags)
{
    struct host_transfer transfer = {.descriptor = descriptor, .flags = flags};
    return run_transfer(&transfer, io, offset, true);
}

ssize_t regular_read_memory(const char *bytes, int64_t size, struct io *io, int64_t *offset)
{
    if (*offset >= size || !io->remaining)
        return 0;
    ssize_t moved = io_put(io, bytes + *offset, MIN((size_t)(size - *offset), io->remaining));
    *offset += MAX(moved, 0);
    return moved;
}

int64_t regular_seek(struct file *file, int64_t offset, int whence, int64_t size, int descriptor)
{
    if (whence == SEEK_DATA || whence == SEEK_HOLE) {
        if (offset < 0 || offset >= size)
            return -ENXIO;
        if (descriptor >= 0)
            offset = host_seek(descriptor, offset, whence);
        else if (whence == SEEK_HOLE)
            offset = size;
        return offset < 0 ? offset : (file->offset = offset);
    }
    int64_t base = whence == SEEK_END ? size : 0;
    if (whence == SEEK_CUR)
        base = file->offset;
    if (__builtin_add_overflow(base, offset, &offset) || offset < 0)
        return -EINVAL;
    return file->offset = offset;
}

int regular_memory_file(const char *bytes, size_t length)
{
    int descriptor = host_has_room_for_file() ? host_note_file(host_memory_file("file"))
                                              : (int)host_name_limit(-EMFILE);
    if (descriptor < 0)
        return descriptor == -EMFILE ? -ENFILE : descriptor;
    if (length && host_write(descriptor, bytes, length, 0, 0) != (ssize_t)length) {
        host_close(descriptor);
        return -ENOSPC;
    }
    return descriptor;
}

int regular_freeze(int descriptor)
{
    return host_control(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
}

int64_t file_seek(struct file *file, int64_t offset, int whence)
{
    if ((unsigned)whence > SEEK_HOLE)
        return -EINVAL;
    if (file->operations->seek)
        return file->operations->seek(file, offset, whence);
    /* On an eventfd and its like, which have no type, Linux lets a seek succeed and do nothing. */
    return file->node->attributes.mode & S_IFMT ? -ESPIPE : 0;
}

/* What truncating and allocating share. A file with no path looks after itself. */
static int begin_resize(struct file *file, int64_t length)
{
    if (!file->dentry)
        return 0;
    int error = dentry_refresh(file->dentry);
    if (!error && length > file->node->attributes.size)
        error = regular_check_length(length);
    return error ? error : attributes_drop_privileges(file->dentry);
}

int file_truncate(struct file *file, int64_t length)
{
    if (length < 0 || !file->operations->truncate || !file_is_writable(file))
        return -EINVAL;
    int error = begin_resize(file, length);
    if (!error)
        error = file->operations->truncate(file, length);
    if (!error)
        notify_file(file, IN_MODIFY);
    return error;
}

static bool allocation_mode_is_valid(int mode)
{
    switch (mode & ~FALLOC_FL_KEEP_SIZE) {
    case 0:
    case FALLOC_FL_ZERO_RANGE:
    case FALLOC_FL_UNSHARE_RANGE:
        return true;
    case FALLOC_FL_PUNCH_HOLE:
        return mode & FALLOC_FL_KEEP_SIZE;
    case FALLOC_FL_COLLAPSE_RANGE:
    case FALLOC_FL_INSERT_RANGE:
        return !(mode & FALLOC_FL_KEEP_SIZE);
    default:
        return false;
    }
}

int file_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
    if (offset < 0 || length <= 0)
        return -EINVAL;
    if (!allocation_mode_is_valid(mode))
        return -EOPNOTSUPP;
    if (!file_is_writable(file))
        return -EBADF;
    mode_t type = file->node->attributes.mode;
    if (!S_ISREG(type))
        return S_ISFIFO(type) ? -ESPIPE : -ENODEV;
    int64_t end;
    if (__builtin_add_overflow(offset, length, &end))
        return -EFBIG;
    if (!file->operations->allocate)
        return -EOPNOTSUPP;
    int error = begin_resize(file, mode & FALLOC_FL_KEEP_SIZE ? 0 : end);
    if (!error)
        error = file->operations->allocate(file, mode, offset, length);
    if (!error)
        notify_file(file, IN_MODIFY);
    return error;
}

int file_sync(struct file *file)
{
    return file->operations->sync ? file->operations->sync(file) : -EINVAL;
}
