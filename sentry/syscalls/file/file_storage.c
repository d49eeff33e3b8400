/* The calls that size a file, flush it, or give advice on how it will be used. */
#include "paths.h"

#define SYNC_RANGE_FLAGS \
    (SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER)

long sys_truncate(const struct syscall *call)
{
    int64_t length = call->arguments[1];
    SCOPED_DENTRY *dentry = NULL;
    int error = length < 0 ? -EINVAL : path_find(AT_FDCWD, call->arguments[0], 0, &dentry);
    return error ? error : vfs_truncate(dentry, length);
}

long sys_ftruncate(const struct syscall *call)
{
    int64_t length = call->arguments[1];
    if (length < 0)
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    return file ? file_truncate(file, length) : -EBADF;
}

long sys_fallocate(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    return file_allocate(file, call->arguments[1], call->arguments[2], call->arguments[3]);
}

long sys_fsync(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    return file ? file_sync(file) : -EBADF;
}

long sys_fdatasync(const struct syscall *call)
{
    return sys_fsync(call);
}

long sys_sync(UNUSED const struct syscall *call)
{
    int ignored UNUSED = vfs_sync(NULL); /* the call has no way to report an error */
    return 0;
}

long sys_syncfs(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    return file ? vfs_sync(file->node->filesystem) : -EBADF;
}

long sys_sync_file_range(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    int64_t offset = call->arguments[1];
    int64_t length = call->arguments[2];
    unsigned flags = call->arguments[3];
    if (flags & ~SYNC_RANGE_FLAGS || offset < 0 || length < 0 || length > INT64_MAX - offset)
        return -EINVAL;
    mode_t mode = file->node->attributes.mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return -ESPIPE;
    /* Any other flags only ask that writing begin, which the host does in its own time. */
    bool waits = flags & SYNC_FILE_RANGE_WRITE && flags & SYNC_FILE_RANGE_WAIT_AFTER;
    return waits && file->operations->sync ? file_sync(file) : 0;
}

/* Advice is checked, and then left to the host's own read-ahead. */
long sys_fadvise64(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    if (S_ISFIFO(file->node->attributes.mode))
        return -ESPIPE;
    bool known = (unsigned)call->arguments[3] <= POSIX_FADV_NOREUSE;
    return known && (int64_t)call->arguments[2] >= 0 ? 0 : -EINVAL;
}

long sys_readahead(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file || !file_is_readable(file))
        return -EBADF;
    return S_ISREG(file->node->attributes.mode) && (int64_t)call->arguments[2] >= 0 ? 0 : -EINVAL;
}
