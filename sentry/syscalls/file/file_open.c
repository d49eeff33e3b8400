/* The calls that make, copy and close descriptors. */
#include "paths.h"

#include "kernel/caller.h"

#include <linux/close_range.h>
#include <sys/mman.h>

/* Checked before the open, so that a caller with no room creates and truncates nothing. */
static int begin_open(char path[PATH_MAX], guest_address address)
{
    int error = path_read(path, address);
    return error || !*path || descriptor_is_available() ? error : -EMFILE;
}

static long open_at(int directory, guest_address address, int flags, mode_t mode)
{
    char path[PATH_MAX];
    SCOPED_FILE *file = NULL;
    CLEANUP(early_lookup_end) struct early_lookup early;
    early.parent = NULL;
    int error = begin_open(path, address);
    if (!error && (flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_PATH | O_DIRECTORY)) == O_RDONLY)
        early_lookup_begin(&early, directory, path);
    if (!error)
        error = vfs_open(directory, path, flags, mode, &file);
    return error ? error : descriptor_install(file, flags & O_CLOEXEC);
}

long sys_open(const struct syscall *call)
{
    return open_at(AT_FDCWD, call->arguments[0], call->arguments[1], call->arguments[2]);
}

long sys_openat(const struct syscall *call)
{
    return open_at(call->arguments[0], call->arguments[1], call->arguments[2], call->arguments[3]);
}

long sys_creat(const struct syscall *call)
{
    return open_at(AT_FDCWD, call->arguments[0], O_CREAT | O_WRONLY | O_TRUNC, call->arguments[1]);
}

long sys_openat2(const struct syscall *call)
{
    char path[PATH_MAX];
    struct open_how how;
    SCOPED_FILE *file = NULL;
    int error = extensible_read(&how, sizeof(how), call->arguments[2], call->arguments[3]);
    if (!error)
        error = begin_open(path, call->arguments[1]);
    if (!error)
        error = vfs_open_how(call->arguments[0], path, &how, &file);
    return error ? error : descriptor_install(file, how.flags & O_CLOEXEC);
}

long sys_memfd_create(const struct syscall *call)
{
    char name[NAME_MAX + 1];
    unsigned flags = call->arguments[1];
    ssize_t length = guest_read_string(name, call->arguments[0], sizeof(name));
    if (length < 0)
        return length == -ENAMETOOLONG ? -EINVAL : length;
    SCOPED_FILE *file = NULL;
    int error = vfs_create_memory_file(name, flags, &file);
    return error ? error : descriptor_install(file, flags & MFD_CLOEXEC);
}

long sys_close(const struct syscall *call)
{
    return descriptor_close(call->arguments[0]);
}

long sys_close_range(const struct syscall *call)
{
    unsigned first = call->arguments[0];
    unsigned last = call->arguments[1];
    unsigned flags = call->arguments[2];
    if (first > last || flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC))
        return -EINVAL;
    int error = flags & CLOSE_RANGE_UNSHARE ? syscall_unshare_descriptors() : 0;
    if (error)
        return error;
    const struct descriptor_table *table = caller->descriptors();
    for (int at = descriptor_table_next(table, MIN(first, DESCRIPTORS_MAX));
         at >= 0 && (unsigned)at <= last; at = descriptor_table_next(table, at + 1)) {
        if (flags & CLOSE_RANGE_CLOEXEC)
            descriptor_set_close_on_exec(at, true);
        else
            descriptor_close(at);
    }
    return 0;
}

long sys_dup(const struct syscall *call)
{
    SCOPED_FILE *file = descriptor_get_or_path(call->arguments[0]);
    return file ? descriptor_install(file, false) : -EBADF;
}

static long duplicate_to(int from, int to, bool close_on_exec)
{
    SCOPED_FILE *file = descriptor_get_or_path(from);
    if (!file)
        return -EBADF;
    return from == to ? to : descriptor_install_at(file, to, close_on_exec);
}

long sys_dup2(const struct syscall *call)
{
    return duplicate_to(call->arguments[0], call->arguments[1], false);
}

long sys_dup3(const struct syscall *call)
{
    int from = call->arguments[0];
    int to = call->arguments[1];
    int flags = call->arguments[2];
    return flags & ~O_CLOEXEC || from == to ? -EINVAL : duplicate_to(from, to, flags);
}
