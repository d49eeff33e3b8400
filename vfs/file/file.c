/*
 * Open file descriptions: their life, and the checks that every read and write goes through.
 *
 * Every file has a node. A file with no path has one of its own, in a file system that is never
 * mounted.
 */
#include "kernel/caller.h"
#include "kernel/report.h"
#include "locks.h"
#include "owner.h"
#include "vfs/core/names.h"
#include "vfs/events/notify.h"
#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define FILE_BYTES KIB /* about what one costs, with its node and its object */

static struct object_count file_count = {.name = "files"};
static const struct file_operations no_operations;
static const struct node_operations anonymous_operations = {
    .set_attributes = node_accept_attributes,
};

static struct filesystem *anonymous_filesystem(mode_t mode)
{
    static struct filesystem pipes = {.type = "pipefs", .magic = PIPEFS_MAGIC, .device = 0xfd};
    static struct filesystem sockets = {.type = "sockfs", .magic = SOCKFS_MAGIC, .device = 0xfe};
    static struct filesystem others = {
        .type = "anon_inodefs", .magic = ANON_INODE_FS_MAGIC, .device = 0xff};
    if (S_ISFIFO(mode))
        return &pipes;
    return S_ISSOCK(mode) ? &sockets : &others;
}

static long open_files_limit(void)
{
    static long limit;
    if (!limit) {
        uint64_t affordable = launch_limit("memory", UINT64_MAX) / FILE_BYTES;
        limit = MIN(affordable, DESCRIPTORS_MAX);
    }
    return limit;
}

int file_create(struct dentry *dentry, struct node *node, int flags, struct file **created)
{
    if (file_count.live >= open_files_limit()) {
        report_limit("open files of all processes (%ld)", open_files_limit());
        return -ENFILE;
    }
    struct file *file = malloc(sizeof(*file));
    if (!file)
        return -ENOMEM;
    *file = (struct file){
        .references = 1,
        .operations = &no_operations,
        .flags = flags,
        .dentry = dentry ? dentry_get(dentry) : NULL,
        .node = node_get(node),
    };
    object_count_add(&file_count, 1);
    *created = file;
    return 0;
}

int file_create_anonymous(const struct file_operations *operations, void *object, int flags,
                          mode_t mode, uint64_t inode_number, struct file **file)
{
    struct node *node = node_create(anonymous_filesystem(mode), &anonymous_operations, mode, 0);
    if (!node)
        return -ENOMEM;
    node->attributes.number = inode_number;
    if (mode & S_IFMT) {
        node->attributes.uid = caller->credentials()->fsuid;
        node->attributes.gid = caller->credentials()->fsgid;
    }
    *file = NULL;
    int error = file_create(NULL, node, flags & ~O_CLOEXEC, file);
    node_put(node);
    if (error)
        return error;
    (*file)->operations = operations;
    (*file)->object = object;
    return 0;
}

struct file *file_get(struct file *file)
{
    file->references++;
    return file;
}

void file_put(struct file *file)
{
    if (!file || --file->references)
        return;
    for (struct list_link *link; (link = list_pop(&file->watchers));) {
        struct file_watcher *watcher = CONTAINER_OF(link, struct file_watcher, link);
        watcher->closing(watcher);
    }
    owner_release(file);
    if (file->node->locks)
        locks_file_closed(file);
    if (file->operations->release)
        file->operations->release(file);
    file->node->hidden_opens -= file->is_hidden;
    file->node->writers -= file->counts_as_writer;
    file->node->programs -= file->counts_as_program;
    if (file->reports_close)
        notify_file(file, file_is_writable(file) ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
    if (file->counts_as_open && !--file->node->opens)
        names_report_end(file->node);
    node_put(file->node);
    dentry_put(file->dentry);
    free(file);
    object_count_add(&file_count, -1);
}

bool file_is_readable(const struct file *file)
{
    int access = file->flags & (O_ACCMODE | O_PATH);
    return access == O_RDONLY || access == O_RDWR;
}

bool file_is_writable(const struct file *file)
{
    int access = file->flags & (O_ACCMODE | O_PATH);
    return access == O_WRONLY || access == O_RDWR;
}

typedef ssize_t transfer_function(struct file *file, struct io *io, int64_t *offset, int flags);

static ssize_t transfer_at(transfer_function *move, struct file *file, struct io *io,
                           int64_t *offset, int flags)
{
    int64_t end;
    if (*offset < 0 || __builtin_add_overflow(*offset, (int64_t)io->remaining, &end))
        return -EINVAL;
    return move(file, io, offset, flags);
}

static ssize_t transfer(transfer_function *move, struct file *file, struct io *io, int64_t *offset,
                        int flags)
{
    if (!file->operations->seek)
        return move(file, io, NULL, flags);
    if (offset)
        return transfer_at(move, file, io, offset, flags);
    /* A device may wait for as long as the guest likes, so it gets no lock. */
    if (!file->dentry || !S_ISREG(file->node->attributes.mode))
        return transfer_at(move, file, io, &file->offset, flags);
    sleep_lock_take(&file->offset_lock);
    ssize_t result = transfer_at(move, file, io, &file->offset, flags);
    sleep_lock_release(&file->offset_lock);
    return result;
}

ssize_t file_read_as(struct file *file, struct io *io, int64_t *offset, int flags)
{
    if (offset && !file->operations->seek)
        return -ESPIPE;
    if (!file_is_readable(file))
        return -EBADF;
    if (!file->operations->read)
        return -EINVAL;
    ssize_t result = transfer(file->operations->read, file, io, offset, flags);
    if (result > 0)
        notify_file(file, IN_ACCESS);
    return result;
}

ssize_t file_write_as(struct file *file, struct io *io, int64_t *offset, int flags)
{
    if (offset && !file->operations->seek)
        return -ESPIPE;
    if (!file_is_writable(file))
        return -EBADF;
    if (!file->operations->write)
        return -EINVAL;
    ssize_t result = transfer(file->operations->write, file, io, offset, flags);
    file->found_full |= result == -EAGAIN;
    if (result > 0)
        notify_file(file, IN_MODIFY);
    return result;
}

ssize_t file_read(struct file *file, struct io *io, int64_t *offset)
{
    return file_read_as(file, io, offset, file->flags);
}

ssize_t file_write(struct file *file, struct io *io, int64_t *offset)
{
    return file_write_as(file, io, offset, file->flags);
}

uint32_t file_poll(struct file *file)
{
    if (file->operations->poll)
        return file->operations->poll(file);
    return POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM;
}

int file_stat(struct file *file, struct statx *status)
{
    if (file->dentry) {
        vfs_epoch_update();
        int error = dentry_stat(file->dentry, status);
        if (error)
            return error;
    } else {
        node_fill_status(file->node, status);
    }
    if (file->operations->stat)
        file->operations->stat(file, status);
    return 0;
}

ssize_t file_describe(struct file *file, char *buffer, size_t size)
{
    if (file->dentry)
        return dentry_describe(file->dentry, buffer, size);
    const char *kind = file->operations->kind ? file->operations->kind : "[unknown]";
    const struct attributes *attributes = &file->node->attributes;
    int length = attributes->mode & S_IFMT && kind[0] != '['
                     ? snprintf(buffer, size, "%s:[%lu]", kind, attributes->number)
                     : snprintf(buffer, size, "anon_inode:%s", kind);
    return (size_t)length < size ? length : -ENAMETOOLONG;
}
