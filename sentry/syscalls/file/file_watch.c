/* The inotify calls. */
#include "paths.h"

#include <sys/inotify.h>

#define WATCH_FLAGS_KNOWN \
    (IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR | IN_DONT_FOLLOW | \
     IN_EXCL_UNLINK | IN_MASK_CREATE | IN_MASK_ADD | IN_ISDIR | IN_ONESHOT)

static long make_instance(int flags)
{
    if (flags & ~(IN_CLOEXEC | IN_NONBLOCK))
        return -EINVAL;
    SCOPED_FILE *file = NULL;
    int error = inotify_create_file(flags & IN_NONBLOCK, &file);
    return error ? error : descriptor_install(file, flags & IN_CLOEXEC);
}

long sys_inotify_init(UNUSED const struct syscall *call)
{
    return make_instance(0);
}

long sys_inotify_init1(const struct syscall *call)
{
    return make_instance(call->arguments[0]);
}

long sys_inotify_add_watch(const struct syscall *call)
{
    uint32_t mask = call->arguments[2];
    if (!mask || mask & ~WATCH_FLAGS_KNOWN)
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    if ((mask & IN_MASK_ADD && mask & IN_MASK_CREATE) || !file_is_inotify(file))
        return -EINVAL;
    SCOPED_DENTRY *dentry = NULL;
    int flags = mask & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    int error = path_find(AT_FDCWD, call->arguments[1], flags, &dentry);
    return error ? error : inotify_watch(file, dentry, mask);
}

long sys_inotify_rm_watch(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file)
        return -EBADF;
    return file_is_inotify(file) ? inotify_unwatch(file, call->arguments[1]) : -EINVAL;
}
