/*
 * Ranges are open-file locks on the host, since any close would drop a POSIX one. They are always
 * given up by name, since a guest's mapping may keep the open file alive.
 */
#include "host_locks.h"

#include "kernel/host.h"
#include "kernel/report.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

int host_locks_descriptor(struct file *file)
{
    const struct node_operations *operations = file->node->operations;
    return file->dentry && operations && operations->lockable ? operations->lockable(file->dentry)
                                                              : -EOPNOTSUPP;
}

int host_lock_open(struct host_lock *lock, int descriptor)
{
    int own = host_has_room_for_file()
                  ? host_note_file(host_control(descriptor, F_DUPFD_CLOEXEC, 0))
                  : (int)host_name_limit(-EMFILE);
    if (own < 0)
        return -ENOLCK;
    *lock = (struct host_lock){true, own};
    return 0;
}

bool host_lock_can_write(const struct host_lock *lock)
{
    return (host_control(lock->descriptor, F_GETFL, 0) & O_ACCMODE) == O_RDWR;
}

void host_lock_close(struct host_lock *lock, bool whole)
{
    if (!lock->open)
        return;
    if (whole)
        host_lock_set_whole(lock, F_UNLCK);
    else
        host_lock_set_range(lock, F_UNLCK, 0, INT64_MAX);
    host_close(lock->descriptor);
    lock->open = false;
}

/* Whoever held the lock before may have changed any file, as SQLite does its journal. */
static int conclude(int result, int type)
{
    outside_events += result == 0 && type != F_UNLCK;
    if (result == -EAGAIN || result == -EACCES)
        return -EAGAIN;
    return result < 0 ? -ENOLCK : 0;
}

int host_lock_set_whole(const struct host_lock *lock, int type)
{
    int operation = type == F_UNLCK ? LOCK_UN : type == F_RDLCK ? LOCK_SH : LOCK_EX;
    return conclude(host_flock(lock->descriptor, operation), type);
}

static struct flock describe(int type, int64_t start, int64_t last)
{
    return (struct flock){.l_type = (short)type,
                          .l_whence = SEEK_SET,
                          .l_start = start,
                          .l_len = last == INT64_MAX ? 0 : last - start + 1};
}

int host_lock_set_range(const struct host_lock *lock, int type, int64_t start, int64_t last)
{
    struct flock request = describe(type, start, last);
    return conclude(host_control(lock->descriptor, F_OFD_SETLK, (long)&request), type);
}

int host_lock_test(int descriptor, int type, int64_t start, int64_t last, struct flock *answer)
{
    struct flock found = describe(type, start, last);
    int error = conclude(host_control(descriptor, F_OFD_GETLK, (long)&found), type);
    if (error)
        return error;
    /* As for a holder in another pid namespace. */
    found.l_pid = MIN(found.l_pid, 0);
    if (found.l_type != F_UNLCK)
        *answer = found;
    return 0;
}
