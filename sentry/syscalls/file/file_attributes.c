/* The calls that change a file's mode, owner and times. */
#include "paths.h"

#include <sys/time.h>
#include <utime.h>

#define MICROSECONDS_PER_SECOND 1000000

static long set_mode_at(int directory, guest_address path, mode_t mode, int flags)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = flags & ~AT_LOOKUP_FLAGS ? -EINVAL : path_find(directory, path, flags, &dentry);
    return error ? error : vfs_set_mode(dentry, mode);
}

long sys_chmod(const struct syscall *call)
{
    return set_mode_at(AT_FDCWD, call->arguments[0], call->arguments[1], 0);
}

long sys_fchmodat(const struct syscall *call)
{
    return set_mode_at(call->arguments[0], call->arguments[1], call->arguments[2], 0);
}

long sys_fchmodat2(const struct syscall *call)
{
    return set_mode_at(call->arguments[0], call->arguments[1], call->arguments[2],
                       call->arguments[3]);
}

long sys_fchmod(const struct syscall *call)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = path_of_descriptor(call->arguments[0], &dentry);
    return error ? error : vfs_set_mode(dentry, call->arguments[1]);
}

static long set_owner_at(int directory, guest_address path, uid_t uid, gid_t gid, int flags)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = flags & ~AT_LOOKUP_FLAGS ? -EINVAL : path_find(directory, path, flags, &dentry);
    return error ? error : vfs_set_owner(dentry, uid, gid);
}

long sys_chown(const struct syscall *call)
{
    return set_owner_at(AT_FDCWD, call->arguments[0], call->arguments[1], call->arguments[2], 0);
}

long sys_lchown(const struct syscall *call)
{
    return set_owner_at(AT_FDCWD, call->arguments[0], call->arguments[1], call->arguments[2],
                        AT_SYMLINK_NOFOLLOW);
}

long sys_fchownat(const struct syscall *call)
{
    return set_owner_at(call->arguments[0], call->arguments[1], call->arguments[2],
                        call->arguments[3], call->arguments[4]);
}

long sys_fchown(const struct syscall *call)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = path_of_descriptor(call->arguments[0], &dentry);
    return error ? error : vfs_set_owner(dentry, call->arguments[1], call->arguments[2]);
}

static bool time_is_valid(struct timespec time)
{
    return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
           (time.tv_nsec >= 0 && time.tv_nsec < NANOSECONDS_PER_SECOND);
}

/* times is NULL for the present. With no path, directory is the file itself. */
static long set_times_at(int directory, guest_address path, const struct timespec *times, int flags)
{
    static const struct timespec now[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
    SCOPED_DENTRY *dentry = NULL;
    int error;
    if (!path && directory != AT_FDCWD)
        error = flags ? -EINVAL : path_of_descriptor(directory, &dentry);
    else
        error = flags & ~AT_LOOKUP_FLAGS ? -EINVAL : path_find(directory, path, flags, &dentry);
    if (error)
        return error;
    if (times && (!time_is_valid(times[0]) || !time_is_valid(times[1])))
        return -EINVAL;
    return vfs_set_times(dentry, times ? times : now);
}

long sys_utimensat(const struct syscall *call)
{
    struct timespec times[2];
    guest_address address = call->arguments[2];
    if (address && guest_read(times, address, sizeof(times)) < 0)
        return -EFAULT;
    /* Linux does not even look for the file. */
    if (address && times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    return set_times_at(call->arguments[0], call->arguments[1], address ? times : NULL,
                        call->arguments[3]);
}

static long set_microseconds_at(int directory, guest_address path, guest_address address)
{
    if (!address)
        return set_times_at(directory, path, NULL, 0);
    struct timeval given[2];
    struct timespec times[2];
    if (guest_read(given, address, sizeof(given)) < 0)
        return -EFAULT;
    for (int i = 0; i < 2; i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= MICROSECONDS_PER_SECOND)
            return -EINVAL;
        times[i] = (struct timespec){given[i].tv_sec, given[i].tv_usec * 1000};
    }
    return set_times_at(directory, path, times, 0);
}

long sys_futimesat(const struct syscall *call)
{
    return set_microseconds_at(call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_utimes(const struct syscall *call)
{
    return set_microseconds_at(AT_FDCWD, call->arguments[0], call->arguments[1]);
}

long sys_utime(const struct syscall *call)
{
    struct utimbuf given = {0};
    guest_address address = call->arguments[1];
    if (address && guest_read(&given, address, sizeof(given)) < 0)
        return -EFAULT;
    const struct timespec times[2] = {{.tv_sec = given.actime}, {.tv_sec = given.modtime}};
    return set_times_at(AT_FDCWD, call->arguments[0], address ? times : NULL, 0);
}
