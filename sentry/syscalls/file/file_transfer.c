/* Reading, writing, seeking and listing. */
#include "paths.h"

#include <sys/uio.h>

#define TRANSFER_DO_NOT_APPEND 0x20 /* RWF_NOAPPEND */
#define TRANSFER_FLAGS_KNOWN \
    (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | TRANSFER_DO_NOT_APPEND)

enum transfer_kind {
    READS = 0,
    WRITES = 1,
    VECTORS = 2,
    AT_OFFSET = 4,
};

/* The file's status flags, as this call's RWF_* flags change them; or a negative errno. */
static int flags_for_call(const struct file *file, int options)
{
    if (options & ~TRANSFER_FLAGS_KNOWN)
        return -EOPNOTSUPP;
    if (options & RWF_APPEND && options & TRANSFER_DO_NOT_APPEND)
        return -EINVAL;
    int flags = file->flags & ~(options & TRANSFER_DO_NOT_APPEND ? O_APPEND : 0);
    return flags | (options & RWF_APPEND ? O_APPEND : 0) | (options & RWF_NOWAIT ? O_NONBLOCK : 0) |
           (options & (RWF_DSYNC | RWF_SYNC) ? O_DSYNC : 0);
}

static long transfer(const struct syscall *call, unsigned kind, int options)
{
    int64_t position = call->arguments[3];
    int64_t *offset = kind & AT_OFFSET ? &position : NULL;
    if (offset && position < 0)
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    if (offset && !file->operations->seek)
        return -ESPIPE;
    if (!(kind & WRITES ? file_is_writable(file) : file_is_readable(file)))
        return -EBADF;
    if (!(kind & WRITES ? file->operations->write : file->operations->read))
        return -EINVAL;
    CLEANUP(io_release) struct io io;
    int error = kind & VECTORS ? io_from_guest_vectors(&io, call->arguments[1], call->arguments[2])
                               : io_from_guest(&io, call->arguments[1], call->arguments[2]);
    /* With vectors, unlike a plain buffer, nothing to move means that the file is not asked. */
    if (error || (kind & VECTORS && !io.remaining))
        return error;
    int flags = flags_for_call(file, options);
    if (flags < 0)
        return flags;
    return kind & WRITES ? file_write_as(file, &io, offset, flags)
                         : file_read_as(file, &io, offset, flags);
}

long sys_read(const struct syscall *call)
{
    return transfer(call, READS, 0);
}

long sys_write(const struct syscall *call)
{
    return transfer(call, WRITES, 0);
}

long sys_pread64(const struct syscall *call)
{
    return transfer(call, READS | AT_OFFSET, 0);
}

long sys_pwrite64(const struct syscall *call)
{
    return transfer(call, WRITES | AT_OFFSET, 0);
}

long sys_readv(const struct syscall *call)
{
    return transfer(call, READS | VECTORS, 0);
}

long sys_writev(const struct syscall *call)
{
    return transfer(call, WRITES | VECTORS, 0);
}

long sys_preadv(const struct syscall *call)
{
    return transfer(call, READS | VECTORS | AT_OFFSET, 0);
}

long sys_pwritev(const struct syscall *call)
{
    return transfer(call, WRITES | VECTORS | AT_OFFSET, 0);
}

static long transfer_with_options(const struct syscall *call, unsigned kind)
{
    bool at_position = (int64_t)call->arguments[3] == -1;
    return transfer(call, kind | VECTORS | (at_position ? 0 : AT_OFFSET), call->arguments[5]);
}

long sys_preadv2(const struct syscall *call)
{
    return transfer_with_options(call, READS);
}

long sys_pwritev2(const struct syscall *call)
{
    return transfer_with_options(call, WRITES);
}

long sys_lseek(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    return file ? file_seek(file, call->arguments[1], call->arguments[2]) : -EBADF;
}

static long read_directory(const struct syscall *call, bool old_layout)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    struct io io;
    int error = io_from_guest(&io, call->arguments[1], (unsigned)call->arguments[2]);
    return error ? error : file_read_directory(file, &io, old_layout);
}

long sys_getdents(const struct syscall *call)
{
    return read_directory(call, true);
}

long sys_getdents64(const struct syscall *call)
{
    return read_directory(call, false);
}
