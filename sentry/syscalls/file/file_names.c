/* The calls that make, move and remove names, and those that move the caller in the tree. */
#include "paths.h"

#include "kernel/caller.h"

#include <stdio.h>

static long create_at(int directory, guest_address address, mode_t mode, dev_t device,
                      const char *text)
{
    char path[PATH_MAX];
    int error = path_read(path, address);
    return error ? error : vfs_create(directory, path, mode, device, text);
}

static long make_directory_at(int directory, guest_address path, mode_t mode)
{
    return create_at(directory, path, S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX)), 0, NULL);
}

long sys_mkdir(const struct syscall *call)
{
    return make_directory_at(AT_FDCWD, call->arguments[0], call->arguments[1]);
}

long sys_mkdirat(const struct syscall *call)
{
    return make_directory_at(call->arguments[0], call->arguments[1], call->arguments[2]);
}

static long make_node_at(int directory, guest_address path, uint16_t mode, uint32_t device)
{
    switch (mode & S_IFMT) {
    case 0:
    case S_IFREG:
        return create_at(directory, path, S_IFREG | mode, 0, NULL);
    case S_IFCHR:
    case S_IFBLK:
    case S_IFIFO:
    case S_IFSOCK:
        return create_at(directory, path, mode, device, NULL);
    default:
        return S_ISDIR(mode) ? -EPERM : -EINVAL;
    }
}

long sys_mknod(const struct syscall *call)
{
    return make_node_at(AT_FDCWD, call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_mknodat(const struct syscall *call)
{
    return make_node_at(call->arguments[0], call->arguments[1], call->arguments[2],
                        call->arguments[3]);
}

static long make_symlink_at(guest_address address, int directory, guest_address path)
{
    char text[PATH_MAX];
    int error = path_read(text, address);
    if (error || !*text)
        return error ? error : -ENOENT;
    return create_at(directory, path, S_IFLNK | ACCESSPERMS, 0, text);
}

long sys_symlink(const struct syscall *call)
{
    return make_symlink_at(call->arguments[0], AT_FDCWD, call->arguments[1]);
}

long sys_symlinkat(const struct syscall *call)
{
    return make_symlink_at(call->arguments[0], call->arguments[1], call->arguments[2]);
}

static long link_at(int from_directory, guest_address from, int to_directory, guest_address to,
                    int flags)
{
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    int lookup = (flags & AT_EMPTY_PATH) | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
    char path[PATH_MAX];
    SCOPED_DENTRY *dentry = NULL;
    int error = path_find(from_directory, from, lookup, &dentry);
    if (!error)
        error = path_read(path, to);
    return error ? error : vfs_link(dentry, to_directory, path);
}

long sys_link(const struct syscall *call)
{
    return link_at(AT_FDCWD, call->arguments[0], AT_FDCWD, call->arguments[1], 0);
}

long sys_linkat(const struct syscall *call)
{
    return link_at(call->arguments[0], call->arguments[1], call->arguments[2], call->arguments[3],
                   call->arguments[4]);
}

static long remove_at(int directory, guest_address address, int flags)
{
    char path[PATH_MAX];
    int error = flags & ~AT_REMOVEDIR ? -EINVAL : path_read(path, address);
    return error ? error : vfs_remove(directory, path, flags);
}

long sys_unlink(const struct syscall *call)
{
    return remove_at(AT_FDCWD, call->arguments[0], 0);
}

long sys_rmdir(const struct syscall *call)
{
    return remove_at(AT_FDCWD, call->arguments[0], AT_REMOVEDIR);
}

long sys_unlinkat(const struct syscall *call)
{
    return remove_at(call->arguments[0], call->arguments[1], call->arguments[2]);
}

static long rename_at(int from_directory, guest_address from, int to_directory, guest_address to,
                      unsigned flags)
{
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    char from_path[PATH_MAX];
    char to_path[PATH_MAX];
    int error = path_read(from_path, from);
    if (!error)
        error = path_read(to_path, to);
    return error ? error : vfs_rename(from_directory, from_path, to_directory, to_path, flags);
}

long sys_rename(const struct syscall *call)
{
    return rename_at(AT_FDCWD, call->arguments[0], AT_FDCWD, call->arguments[1], 0);
}

long sys_renameat(const struct syscall *call)
{
    return rename_at(call->arguments[0], call->arguments[1], call->arguments[2], call->arguments[3],
                     0);
}

long sys_renameat2(const struct syscall *call)
{
    return rename_at(call->arguments[0], call->arguments[1], call->arguments[2], call->arguments[3],
                     call->arguments[4]);
}

long sys_chdir(const struct syscall *call)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = path_find(AT_FDCWD, call->arguments[0], 0, &dentry);
    return error ? error : vfs_enter_directory(dentry);
}

long sys_fchdir(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get_or_path(call->arguments[0]);
    if (!file)
        return -EBADF;
    return file->dentry ? vfs_enter_directory(file->dentry) : -ENOTDIR;
}

long sys_chroot(const struct syscall *call)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = path_find(AT_FDCWD, call->arguments[0], 0, &dentry);
    return error ? error : vfs_change_root(dentry);
}

long sys_getcwd(const struct syscall *call)
{
    char path[PATH_MAX];
    ssize_t length = vfs_working_directory(path);
    if (length < 0)
        return length;
    if ((size_t)length > call->arguments[1])
        return -ERANGE;
    return guest_write(call->arguments[0], path, length) < 0 ? -EFAULT : length;
}

long sys_umask(const struct syscall *call)
{
    return fs_context_set_umask(caller->fs(), call->arguments[0]);
}
