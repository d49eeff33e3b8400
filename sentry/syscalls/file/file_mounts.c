/*
 * The calls that change mounts, or open a file by its handle. The tree is fixed
 * when the sandbox starts, so they fail for everyone as they do for an ordinary user.
 */
#include "paths.h"

#include <sys/mount.h>

static long refuse_at(guest_address path, int flags)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = path_find(AT_FDCWD, path, flags, &dentry);
    return error ? error : -EPERM;
}

long sys_mount(const struct syscall *call)
{
    return refuse_at(call->arguments[1], 0);
}

long sys_umount2(const struct syscall *call)
{
    int flags = call->arguments[1];
    if (flags & ~(MNT_FORCE | MNT_DETACH | MNT_EXPIRE | UMOUNT_NOFOLLOW))
        return -EINVAL;
    return refuse_at(call->arguments[0], flags & UMOUNT_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
}

/* As on a file system that cannot be exported. */
long sys_name_to_handle_at(const struct syscall *call)
{
    int flags = call->arguments[4];
    int lookup = (flags & AT_EMPTY_PATH) | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
    SCOPED_DENTRY *dentry = NULL;
    int error = path_find(call->arguments[0], call->arguments[1], lookup, &dentry);
    return error ? error : -EOPNOTSUPP;
}

#define NEEDS_PRIVILEGE(name) \
    long sys_##name(UNUSED const struct syscall *call) \
    { \
        return -EPERM; \
    }

NEEDS_PRIVILEGE(pivot_root)
NEEDS_PRIVILEGE(move_mount)
NEEDS_PRIVILEGE(fsopen)
NEEDS_PRIVILEGE(fsmount)
NEEDS_PRIVILEGE(fspick)
NEEDS_PRIVILEGE(mount_setattr)
NEEDS_PRIVILEGE(open_by_handle_at)
