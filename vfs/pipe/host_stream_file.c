/*
 * A standard stream that is a regular file on the host.
 *
 * The file that the guest inherits has no position of its own: it uses the host's, which it shares
 * with whoever else holds that open file. One opened again through /proc has its own, as on Linux.
 */
#include "host_stream.h"

#include "kernel/host.h"
#include "vfs/file/reserve.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

struct host_file {
    int descriptor;
    unsigned files;
    const struct file *inherited; /* NULL once that one is closed */
    uint64_t device;              /* that holds it; 0 if it is a device itself */
};

struct chunk_move {
    int descriptor;
    int64_t offset;
    int flags;
    bool writes;
};

static const struct file_operations host_file_operations;

static int descriptor_of(const struct file *file)
{
    return ((const struct host_file *)file->object)->descriptor;
}

static bool is_inherited(const struct file *file)
{
    return ((const struct host_file *)file->object)->inherited == file;
}

static ssize_t move_chunk(void *context, void *chunk, size_t length)
{
    const struct chunk_move *move = context;
    kernel_unlock();
    ssize_t count = move->writes
                        ? host_write(move->descriptor, chunk, length, move->offset, move->flags)
                        : host_read(move->descriptor, chunk, length, move->offset, 0);
    kernel_lock();
    return count;
}

static ssize_t transfer(struct file *file, struct io *io, int64_t *offset, struct chunk_move move)
{
    bool shared = is_inherited(file) && offset == &file->offset;
    ssize_t done = 0;
    move.descriptor = descriptor_of(file);
    while (io->remaining > 0) {
        move.offset = shared ? HOST_POSITION : *offset;
        ssize_t count =
            move.writes ? io_drain(io, move_chunk, &move) : io_fill(io, move_chunk, &move);
        if (count <= 0)
            return done ? done : count;
        done += count;
        *offset += shared ? 0 : count;
    }
    return done;
}

static ssize_t host_file_read(struct file *file, struct io *io, int64_t *offset, UNUSED int flags)
{
    return transfer(file, io, offset, (struct chunk_move){0});
}

static ssize_t host_file_write(struct file *file, struct io *io, int64_t *offset, int flags)
{
    const struct host_file *host = file->object;
    int error = reserve_check(host->device, host->descriptor, io->remaining, RESERVE_FOR_RECOVERY);
    if (error)
        return error;
    return transfer(
        file, io, offset,
        (struct chunk_move){.writes = true, .flags = flags & O_APPEND ? RWF_APPEND : 0});
}

static void host_file_stat(struct file *file, struct statx *status)
{
    struct statx host;
    if (host_stat(descriptor_of(file), "", &host) < 0)
        return;
    host.stx_mask |= STATX_MNT_ID;
    host.stx_mnt_id = status->stx_mnt_id;
    *status = host;
}

static int64_t host_file_seek(struct file *file, int64_t offset, int whence)
{
    if (is_inherited(file))
        return host_seek(descriptor_of(file), offset, whence);
    struct statx status = {0};
    host_file_stat(file, &status);
    int64_t size = status.stx_size;
    if ((whence == SEEK_DATA || whence == SEEK_HOLE) && (offset < 0 || offset >= size))
        return -ENXIO;
    int64_t base = whence == SEEK_CUR ? file->offset : whence == SEEK_END ? size : 0;
    if (__builtin_add_overflow(base, whence == SEEK_HOLE ? size : offset, &offset) || offset < 0)
        return -EINVAL;
    return file->offset = offset;
}

static int host_file_map(struct file *file, bool shared_write, struct mapping_source *source)
{
    *source = (struct mapping_source){.descriptor = descriptor_of(file), .may_write = shared_write};
    return 0;
}

static int host_file_truncate(struct file *file, int64_t length)
{
    return host_truncate(descriptor_of(file), length);
}

static int host_file_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
    const struct host_file *host = file->object;
    int error = mode & FALLOC_FL_PUNCH_HOLE
                    ? 0
                    : reserve_check(host->device, host->descriptor, length, RESERVE_FOR_CONTENT);
    return error ? error : host_allocate(host->descriptor, mode, offset, length);
}

static long sync_work(void *file)
{
    return host_sync(descriptor_of(file));
}

static int host_file_sync(struct file *file)
{
    return wait_for_worker(sync_work, file);
}

bool host_stream_allows(int descriptor, int flags)
{
    int access = host_control(descriptor, F_GETFL, 0) & O_ACCMODE;
    return access == O_RDWR || access == (flags & O_ACCMODE);
}

static int host_file_reopen(struct file *original, struct file *file)
{
    if (!host_stream_allows(descriptor_of(original), file->flags))
        return -EACCES;
    file->operations = &host_file_operations;
    file->object = original->object;
    ((struct host_file *)file->object)->files++;
    return 0;
}

static void host_file_release(struct file *file)
{
    struct host_file *host = file->object;
    if (is_inherited(file))
        host->inherited = NULL;
    if (--host->files > 0)
        return;
    /* Sanitizers report to descriptor 2, so that number must not be given to another file. */
    if (host->descriptor != STDERR_FILENO)
        host_close(host->descriptor);
    free(host);
}

static const struct file_operations host_file_operations = {
    .kind = "file",
    .read = host_file_read,
    .write = host_file_write,
    .seek = host_file_seek,
    .map = host_file_map,
    .truncate = host_file_truncate,
    .allocate = host_file_allocate,
    .sync = host_file_sync,
    .reopen = host_file_reopen,
    .stat = host_file_stat,
    .release = host_file_release,
};

static uint64_t device_of(int descriptor)
{
    struct statx status;
    if (host_stat(descriptor, "", &status) < 0 || !S_ISREG(status.stx_mode))
        return 0;
    return makedev(status.stx_dev_major, status.stx_dev_minor);
}

int host_stream_open_file(int descriptor, struct file **file)
{
    int flags = host_control(descriptor, F_GETFL, 0);
    if (flags < 0)
        return flags;
    struct host_file *host = malloc(sizeof(*host));
    int error =
        host ? file_create_anonymous(&host_file_operations, host, flags & ~(O_ASYNC | O_NONBLOCK),
                                     S_IFREG | 0600, file_next_inode_number(), file)
             : -ENOMEM;
    if (error)
        free(host);
    else
        *host = (struct host_file){descriptor, 1, *file, device_of(descriptor)};
    return error;
}
