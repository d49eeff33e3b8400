/* The calls that move bytes from one file to another without passing them through the guest. */
#include "paths.h"

#include "kernel/streams.h"

#include <stdlib.h>

#define SPLICE_FLAGS_KNOWN (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)
#define CHUNK_BYTES (128 * KIB)

/* One of the two files, and where in it the transfer is. */
struct side {
    struct file *file;
    guest_address address; /* of the guest's offset, or 0 for the file's own position */
    int64_t offset;
};

static void release_side(struct side *side)
{
    file_put(side->file);
}
#define SCOPED_SIDE CLEANUP(release_side) struct side

static int64_t *offset_of(struct side *side)
{
    return side->address ? &side->offset : NULL;
}

static int load_offset(struct side *side)
{
    return side->address ? guest_read(&side->offset, side->address, sizeof(side->offset)) : 0;
}

static int store_offset(const struct side *side)
{
    return side->address ? guest_write(side->address, &side->offset, sizeof(side->offset)) : 0;
}

static long finish(const struct side *from, const struct side *to, ssize_t result)
{
    return result > 0 && (store_offset(from) < 0 || store_offset(to) < 0) ? -EFAULT : result;
}

static mode_t type_of(const struct side *side)
{
    return side->file->node->attributes.mode & S_IFMT;
}

/* Directories, event descriptors and their like have no bytes to splice. */
static bool can_splice(const struct side *side)
{
    return type_of(side) && type_of(side) != S_IFDIR;
}

static int check_range(const struct side *side, size_t length)
{
    int64_t offset = side->address ? side->offset : side->file->offset;
    return offset < 0 || length > (uint64_t)(INT64_MAX - offset) ? -EINVAL : 0;
}

/* What was read but could not be written is left for the next read. */
static ssize_t copy_chunk(struct side *from, struct side *to, char *buffer, size_t length)
{
    struct io io;
    io_from_local(&io, buffer, length);
    ssize_t taken = file_read(from->file, &io, offset_of(from));
    if (taken <= 0)
        return taken;
    io_from_local(&io, buffer, taken);
    ssize_t written = file_write(to->file, &io, offset_of(to));
    int64_t unwritten = taken - MAX(written, 0);
    if (from->address)
        from->offset -= unwritten;
    else if (unwritten && file_seek(from->file, -unwritten, SEEK_CUR) < 0)
        return -EIO;
    return written;
}

/* from must be able to seek. */
static ssize_t copy_between(struct side *from, struct side *to, size_t length)
{
    length = MIN(length, IO_BYTES_MAX);
    char *buffer = malloc(MIN(length, CHUNK_BYTES) + 1);
    if (!buffer)
        return -ENOMEM;
    size_t total = 0;
    ssize_t moved = 0;
    while (total < length) {
        size_t wanted = MIN(length - total, CHUNK_BYTES);
        moved = copy_chunk(from, to, buffer, wanted);
        total += MAX(moved, 0);
        if (moved != (ssize_t)wanted || (total < length && wait_breathe() < 0))
            break;
    }
    free(buffer);
    return total ? (ssize_t)total : moved;
}

long sys_sendfile(const struct syscall *call)
{
    SCOPED_SIDE to = {.file = descriptor_get(call->arguments[0])};
    SCOPED_SIDE from = {.file = descriptor_get(call->arguments[1]), .address = call->arguments[2]};
    size_t length = call->arguments[3];
    /* Linux writes the offset back whatever happens. */
    if (load_offset(&from) < 0 || store_offset(&from) < 0)
        return -EFAULT;
    if (!from.file || !file_is_readable(from.file))
        return -EBADF;
    bool seeks = from.file->operations->seek;
    if (from.address && !seeks)
        return -ESPIPE;
    if (check_range(&from, length) < 0)
        return -EINVAL;
    if (!to.file || !file_is_writable(to.file))
        return -EBADF;
    if (!can_splice(&from) || !can_splice(&to) || pipe_of(from.file))
        return -EINVAL;
    struct pipe *pipe = pipe_of(to.file);
    if (pipe)
        return finish(
            &from, &to,
            pipe_fill_from(pipe, from.file, offset_of(&from), length, to.file->flags & O_NONBLOCK));
    if (!seeks || to.file->flags & O_APPEND)
        return -EINVAL;
    return finish(&from, &to, copy_between(&from, &to, length));
}

/* Checks the two files of a copy, and shortens it to what the first one holds. */
static int check_copy(const struct side *from, const struct side *to, size_t *length)
{
    if (type_of(from) == S_IFDIR || type_of(to) == S_IFDIR)
        return -EISDIR;
    if (type_of(from) != S_IFREG || type_of(to) != S_IFREG)
        return -EINVAL;
    if (!file_is_readable(from->file) || !file_is_writable(to->file) || to->file->flags & O_APPEND)
        return -EBADF;
    /* A generated file's size is 0, and a standard stream's position is the host's. */
    if (!from->file->dentry || !to->file->dentry || from->file->node->filesystem->uncached)
        return -EXDEV;
    int64_t start = from->address ? from->offset : from->file->offset;
    int64_t target = to->address ? to->offset : to->file->offset;
    if (start + *length < (uint64_t)start || target + *length < (uint64_t)target)
        return -EOVERFLOW;
    if (start < 0 || target < 0)
        return -EINVAL;
    if (target == INT64_MAX)
        return -EFBIG;
    struct statx status;
    int error = file_stat(from->file, &status);
    if (error)
        return error;
    *length = MIN(*length, status.stx_size - MIN(status.stx_size, (uint64_t)start));
    *length = MIN(*length, (uint64_t)(INT64_MAX - target));
    bool overlap = (uint64_t)llabs(start - target) < *length;
    return from->file->node == to->file->node && overlap ? -EINVAL : 0;
}

long sys_copy_file_range(const struct syscall *call)
{
    SCOPED_SIDE from = {.file = descriptor_get(call->arguments[0]), .address = call->arguments[1]};
    SCOPED_SIDE to = {.file = descriptor_get(call->arguments[2]), .address = call->arguments[3]};
    size_t length = call->arguments[4];
    if (!from.file || !to.file)
        return -EBADF;
    if (load_offset(&from) < 0 || load_offset(&to) < 0)
        return -EFAULT;
    int error = (unsigned)call->arguments[5] ? -EINVAL : check_copy(&from, &to, &length);
    return error ? error : finish(&from, &to, copy_between(&from, &to, length));
}

static ssize_t splice_with_file(struct side *from, struct side *to, size_t length, bool nonblocking)
{
    bool fills = pipe_of(to->file);
    struct side *other = fills ? from : to;
    const struct file *pipe_end = fills ? to->file : from->file;
    if (!pipe_of(pipe_end) || (other->address && !other->file->operations->seek) ||
        (!fills && to->file->flags & O_APPEND) || !can_splice(other) ||
        check_range(other, length) < 0)
        return -EINVAL;
    nonblocking |= (pipe_end->flags & O_NONBLOCK) != 0;
    if (fills)
        return pipe_fill_from(pipe_of(pipe_end), from->file, offset_of(from), length, nonblocking);
    return pipe_drain_to(pipe_of(pipe_end), to->file, offset_of(to), length, nonblocking);
}

static ssize_t join_pipes(struct file *from, struct file *to, size_t length, unsigned flags,
                          bool consume)
{
    if (!pipe_of(from) || !pipe_of(to) || pipe_of(from) == pipe_of(to))
        return -EINVAL;
    bool nonblocking = flags & SPLICE_F_NONBLOCK || (from->flags | to->flags) & O_NONBLOCK;
    return pipe_transfer(pipe_of(from), pipe_of(to), length, nonblocking, consume);
}

long sys_splice(const struct syscall *call)
{
    size_t length = call->arguments[4];
    unsigned flags = call->arguments[5];
    if (!length || flags & ~SPLICE_FLAGS_KNOWN)
        return length ? -EINVAL : 0;
    SCOPED_SIDE from = {.file = descriptor_get(call->arguments[0]), .address = call->arguments[1]};
    SCOPED_SIDE to = {.file = descriptor_get(call->arguments[2]), .address = call->arguments[3]};
    if (!from.file || !to.file)
        return -EBADF;
    if ((from.address && pipe_of(from.file)) || (to.address && pipe_of(to.file)))
        return -ESPIPE;
    if (load_offset(&from) < 0 || load_offset(&to) < 0)
        return -EFAULT;
    if (!file_is_readable(from.file) || !file_is_writable(to.file))
        return -EBADF;
    if (pipe_of(from.file) && pipe_of(to.file))
        return join_pipes(from.file, to.file, length, flags, true);
    return finish(&from, &to, splice_with_file(&from, &to, length, flags & SPLICE_F_NONBLOCK));
}

long sys_tee(const struct syscall *call)
{
    size_t length = call->arguments[2];
    unsigned flags = call->arguments[3];
    if (flags & ~SPLICE_FLAGS_KNOWN || !length)
        return flags & ~SPLICE_FLAGS_KNOWN ? -EINVAL : 0;
    SCOPED_FILE *from = descriptor_get(call->arguments[0]);
    SCOPED_FILE *to = descriptor_get(call->arguments[1]);
    if (!from || !to || !file_is_readable(from) || !file_is_writable(to))
        return -EBADF;
    return join_pipes(from, to, length, flags, false);
}

long sys_vmsplice(const struct syscall *call)
{
    unsigned flags = call->arguments[3];
    if (flags & ~SPLICE_FLAGS_KNOWN)
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    CLEANUP(io_release) struct io io;
    int error = io_from_guest_vectors(&io, call->arguments[1], call->arguments[2]);
    if (error || !io.remaining)
        return error;
    if (!pipe_of(file))
        return -EBADF;
    bool nonblocking = flags & SPLICE_F_NONBLOCK;
    if (file_is_writable(file))
        return pipe_fill_from_memory(pipe_of(file), &io, nonblocking);
    return file_read_as(file, &io, NULL, nonblocking ? O_NONBLOCK : 0);
}
