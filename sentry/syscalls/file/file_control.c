/* fcntl, flock and ioctl: the commands that every file has, and the way to those of each kind. */
#include "paths.h"

#include "kernel/caller.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

#define CONTROL_SAME_FILE 1027         /* F_DUPFD_QUERY */
#define CONTROL_WAS_CREATED 1028       /* F_CREATED_QUERY */
#define IOCTL_BLOCK_SIZE _IO(0, 2)     /* FIGETBSZ */
#define IOCTL_CLONE _IOW(0x94, 9, int) /* FICLONE */
#define SIGNAL_LAST 64

static long duplicate_from(struct file *file, unsigned lowest, bool close_on_exec)
{
    if (lowest >= caller->limit(RLIMIT_NOFILE) || lowest >= DESCRIPTORS_MAX)
        return -EINVAL;
    return descriptor_install_from(file, lowest, close_on_exec);
}

static long control_lock(struct file *file, int descriptor, int command, guest_address address)
{
    struct flock lock;
    if (guest_read(&lock, address, sizeof(lock)) < 0)
        return -EFAULT;
    bool of_file = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    if (command != F_GETLK && command != F_OFD_GETLK)
        return file_set_range_lock(file, descriptor, &lock, of_file,
                                   command == F_SETLKW || command == F_OFD_SETLKW);
    int error = file_test_range_lock(file, &lock, of_file);
    return error ? error : guest_write(address, &lock, sizeof(lock));
}

static long control_owner(struct file *file, int command, uint64_t argument)
{
    struct f_owner_ex owner;
    switch (command) {
    case F_SETOWN:
        return file_set_owner(file, argument);
    case F_GETOWN:
        return file_get_owner(file);
    case F_SETOWN_EX:
        return guest_read(&owner, argument, sizeof(owner)) < 0 ? -EFAULT
                                                               : file_set_typed_owner(file, owner);
    case F_GETOWN_EX:
        owner = file_get_typed_owner(file);
        return guest_write(argument, &owner, sizeof(owner));
    case F_SETSIG:
        return (unsigned)argument > SIGNAL_LAST ? -EINVAL : file_set_signal(file, argument);
    default:
        return file_get_signal(file);
    }
}

static long control_file(struct file *file, int descriptor, int command, uint64_t argument)
{
    switch (command) {
    case F_SETFL:
        return file_set_flags(file, descriptor, argument);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return control_lock(file, descriptor, command, argument);
    case F_SETOWN:
    case F_GETOWN:
    case F_SETOWN_EX:
    case F_GETOWN_EX:
    case F_SETSIG:
    case F_GETSIG:
        return control_owner(file, command, argument);
    case F_SETLEASE:
        return file_set_lease(file, descriptor, argument);
    case F_GETLEASE:
        return file_get_lease(file);
    case F_NOTIFY:
        return file_watch_directory(file, descriptor, argument);
    case F_ADD_SEALS:
        if (!file_is_writable(file))
            return -EPERM;
        break;
    case F_SETPIPE_SZ:
    case F_GETPIPE_SZ:
        if (!S_ISFIFO(file->node->attributes.mode))
            return -EBADF;
        break;
    default:
        break;
    }
    return file->operations->control ? file->operations->control(file, command, argument) : -EINVAL;
}

long sys_fcntl(const struct syscall *call)
{
    int descriptor = call->arguments[0];
    int command = call->arguments[1];
    uint64_t argument = call->arguments[2];
    bool close_on_exec;
    struct file *found = descriptor_table_peek(caller->descriptors(), descriptor, &close_on_exec);
    if (!found)
        return -EBADF;
    SCOPED_FILE *file = file_get(found);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return duplicate_from(file, argument, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return close_on_exec ? FD_CLOEXEC : 0;
    case F_SETFD:
        return descriptor_set_close_on_exec(descriptor, argument & FD_CLOEXEC);
    case F_GETFL:
        return file->flags;
    case CONTROL_WAS_CREATED:
        return file->created;
    case CONTROL_SAME_FILE:
        found = descriptor_table_peek(caller->descriptors(), argument, NULL);
        return found ? found == file : -EBADF;
    default:
        return file->flags & O_PATH ? -EBADF : control_file(file, descriptor, command, argument);
    }
}

long sys_flock(const struct syscall *call)
{
    unsigned operation = call->arguments[1];
    unsigned kind = operation & ~LOCK_NB;
    if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN)
        return -EINVAL;
    SCOPED_FILE *file = descriptor_get(call->arguments[0]);
    if (!file || (kind != LOCK_UN && !file_is_readable(file) && !file_is_writable(file)))
        return -EBADF;
    int type = kind == LOCK_SH ? F_RDLCK : F_WRLCK;
    return file_set_whole_lock(file, kind == LOCK_UN ? F_UNLCK : type, !(operation & LOCK_NB));
}

static long switch_flag(struct file *file, int descriptor, int flag, guest_address address)
{
    int on;
    if (guest_read(&on, address, sizeof(on)) < 0)
        return -EFAULT;
    int flags = on ? file->flags | flag : file->flags & ~flag;
    int error = file_set_flags(file, descriptor, flags);
    return error || file->flags == flags ? error : -ENOTTY;
}

/* The requests that a file's status answers. */
static long measure(struct file *file, unsigned request, guest_address address)
{
    struct statx status;
    int error = file_stat(file, &status);
    if (error)
        return error;
    if (request == FIOQSIZE) {
        int64_t bytes = status.stx_blocks * S_BLKSIZE;
        return guest_write(address, &bytes, sizeof(bytes));
    }
    int64_t value = request == FIONREAD ? file_seek(file, 0, SEEK_CUR) : 0;
    int result = request == FIONREAD ? status.stx_size - MAX(value, 0) : status.stx_blksize;
    return guest_write(address, &result, sizeof(result));
}

long sys_ioctl(const struct syscall *call)
{
    int descriptor = call->arguments[0];
    unsigned request = call->arguments[1];
    guest_address argument = call->arguments[2];
    SCOPED_FILE *file = descriptor_get(descriptor);
    if (!file)
        return -EBADF;
    mode_t mode = file->node->attributes.mode;
    if (request == FIOCLEX || request == FIONCLEX)
        return descriptor_set_close_on_exec(descriptor, request == FIOCLEX);
    if (request == FIONBIO || request == FIOASYNC)
        return switch_flag(file, descriptor, request == FIONBIO ? O_NONBLOCK : O_ASYNC, argument);
    if (request == IOCTL_BLOCK_SIZE || (request == FIONREAD && S_ISREG(mode)) ||
        (request == FIOQSIZE && (S_ISREG(mode) || S_ISDIR(mode))))
        return measure(file, request, argument);
    /* Programs try to share a file's blocks, and copy it if they cannot. */
    if (request == IOCTL_CLONE && S_ISREG(mode))
        return -EOPNOTSUPP;
    return file->operations->ioctl ? file->operations->ioctl(file, request, argument) : -ENOTTY;
}
