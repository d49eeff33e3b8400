/* The calls that look at a file and change nothing. */
#include "paths.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#define AT_STAT_FLAGS (AT_LOOKUP_FLAGS | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)

static int status_of_descriptor(int descriptor, struct statx *status)
{
    SCOPED_FILE *file = descriptor_get_or_path(descriptor);
    return file ? file_stat(file, status) : -EBADF;
}

static int status_at(int directory, guest_address address, int flags, struct statx *status)
{
    char path[PATH_MAX];
    path[0] = '\0';
    int error = !address && flags & AT_EMPTY_PATH ? 0 : path_read(path, address);
    if (error)
        return error;
    if (!*path && flags & AT_EMPTY_PATH && directory >= 0)
        return status_of_descriptor(directory, status);
    if (flags & ~AT_STAT_FLAGS)
        return -EINVAL;
    SCOPED_DENTRY *dentry = NULL;
    error = vfs_find(directory, path, flags, &dentry);
    return error ? error : dentry_stat(dentry, status);
}

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

/* On 64-bit machines libc's struct stat is the kernel's, and has no gaps. */
struct stat stat_from_statx(const struct statx *status)
{
    return (struct stat){
        .st_dev = makedev(status->stx_dev_major, status->stx_dev_minor),
        .st_ino = status->stx_ino,
        .st_nlink = status->stx_nlink,
        .st_mode = status->stx_mode,
        .st_uid = status->stx_uid,
        .st_gid = status->stx_gid,
        .st_rdev = makedev(status->stx_rdev_major, status->stx_rdev_minor),
        .st_size = status->stx_size,
        .st_blksize = status->stx_blksize,
        .st_blocks = status->stx_blocks,
        .st_atim = time_of(status->stx_atime),
        .st_mtim = time_of(status->stx_mtime),
        .st_ctim = time_of(status->stx_ctime),
    };
}

static int write_stat(guest_address address, const struct statx *status)
{
    struct stat result = stat_from_statx(status);
    return guest_write(address, &result, sizeof(result));
}

static long stat_at(int directory, guest_address path, guest_address result, int flags)
{
    struct statx status;
    int error = status_at(directory, path, flags, &status);
    return error ? error : write_stat(result, &status);
}

long sys_stat(const struct syscall *call)
{
    return stat_at(AT_FDCWD, call->arguments[0], call->arguments[1], 0);
}

long sys_lstat(const struct syscall *call)
{
    return stat_at(AT_FDCWD, call->arguments[0], call->arguments[1], AT_SYMLINK_NOFOLLOW);
}

long sys_newfstatat(const struct syscall *call)
{
    return stat_at(call->arguments[0], call->arguments[1], call->arguments[2], call->arguments[3]);
}

long sys_fstat(const struct syscall *call)
{
    struct statx status;
    int error = status_of_descriptor(call->arguments[0], &status);
    return error ? error : write_stat(call->arguments[1], &status);
}

long sys_statx(const struct syscall *call)
{
    int flags = call->arguments[2];
    if (call->arguments[3] & STATX__RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
        return -EINVAL;
    struct statx status;
    int error = status_at(call->arguments[0], call->arguments[1], flags, &status);
    return error ? error : guest_write(call->arguments[4], &status, sizeof(status));
}

static int write_usage(guest_address address, struct dentry *dentry)
{
    struct statfs usage;
    int error = vfs_statfs(dentry, &usage);
    return error ? error : guest_write(address, &usage, sizeof(usage));
}

long sys_statfs(const struct syscall *call)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = path_find(AT_FDCWD, call->arguments[0], 0, &dentry);
    return error ? error : write_usage(call->arguments[1], dentry);
}

long sys_fstatfs(const struct syscall *call)
{
    int descriptor = call->arguments[0];
    SCOPED_DENTRY *dentry = NULL;
    int error = descriptor < 0 ? -EBADF : vfs_find(descriptor, "", AT_EMPTY_PATH, &dentry);
    return error ? error : write_usage(call->arguments[1], dentry);
}

static long access_at(int directory, guest_address address, int mode, int flags)
{
    if (mode & ~(R_OK | W_OK | X_OK) || flags & ~(AT_LOOKUP_FLAGS | AT_EACCESS))
        return -EINVAL;
    char path[PATH_MAX];
    int error = path_read(path, address);
    return error ? error : vfs_access(directory, path, mode, flags);
}

long sys_access(const struct syscall *call)
{
    return access_at(AT_FDCWD, call->arguments[0], call->arguments[1], 0);
}

long sys_faccessat(const struct syscall *call)
{
    return access_at(call->arguments[0], call->arguments[1], call->arguments[2], 0);
}

long sys_faccessat2(const struct syscall *call)
{
    return access_at(call->arguments[0], call->arguments[1], call->arguments[2],
                     call->arguments[3]);
}

static long read_link_at(int directory, guest_address address, guest_address result, int size)
{
    if (size <= 0)
        return -EINVAL;
    char text[PATH_MAX];
    SCOPED_DENTRY *dentry = NULL;
    int error = path_read(text, address);
    if (!error)
        error = vfs_find(directory, text, AT_LOOKUP_FLAGS, &dentry);
    if (error)
        return error;
    if (!S_ISLNK(dentry->node->attributes.mode))
        return *text ? -EINVAL : -ENOENT;
    ssize_t length = vfs_read_link(dentry, text);
    length = MIN(length, size);
    return length > 0 && guest_write(result, text, length) < 0 ? -EFAULT : length;
}

long sys_readlink(const struct syscall *call)
{
    return read_link_at(AT_FDCWD, call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_readlinkat(const struct syscall *call)
{
    return read_link_at(call->arguments[0], call->arguments[1], call->arguments[2],
                        call->arguments[3]);
}
