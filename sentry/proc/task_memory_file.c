/*
 * /proc/PID/mem. It stays with the address space that it was opened on. Unlike Linux's, it does not
 * override the pages' protection.
 */
#include "tree.h"

#include "sentry/mm/remote.h"

#include <errno.h>
#include <unistd.h>

static ssize_t move(struct file *file, struct io *io, int64_t *offset, bool writing)
{
    struct space *space = file->object;
    if (space->dead || io->remaining == 0)
        return 0;
    struct io remote;
    ssize_t count = io_from_guest(&remote, *offset, io->remaining);
    if (count == 0)
        count = mm_move_remote(io, space, &remote, writing);
    if (count < 0)
        return -EIO;
    *offset += count;
    return count;
}

static ssize_t memory_read(struct file *file, struct io *io, int64_t *offset, UNUSED int flags)
{
    return move(file, io, offset, false);
}

static ssize_t memory_write(struct file *file, struct io *io, int64_t *offset, UNUSED int flags)
{
    return move(file, io, offset, true);
}

static int64_t memory_seek(struct file *file, int64_t offset, int whence)
{
    if (whence > SEEK_CUR ||
        __builtin_add_overflow(whence == SEEK_CUR ? file->offset : 0, offset, &offset) ||
        offset < 0)
        return -EINVAL;
    return file->offset = offset;
}

static void memory_release(struct file *file)
{
    space_put(file->object);
}

static const struct file_operations memory_operations = {
    .read = memory_read,
    .write = memory_write,
    .seek = memory_seek,
    .release = memory_release,
};

int proc_open_memory(struct task *task, struct file *file)
{
    if (!task->mm)
        return -ESRCH;
    file->object = space_get(task->mm->space);
    file->operations = &memory_operations;
    return 0;
}
