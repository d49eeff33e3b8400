/*
 * Open regular files on the host.
 *
 * Host descriptors belong to the node and are held while it is open at all, so a file opened before
 * a copy-up reads the copy afterwards. A reader lingers after the last close; the writer does not,
 * since it would keep the host from running the file.
 */
#include "disk.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/file/regular.h"

#include <errno.h>
#include <limits.h>
#include <sys/uio.h>

static ssize_t disk_read(struct file *file, struct io *io, int64_t *offset, UNUSED int flags)
{
    struct disk_node *node = disk_node_of(file->dentry);
    const struct attributes *attributes = &file->node->attributes;
    vfs_epoch_update();
    /* Most programs read again after a short read, just to be told that it was the end. */
    if (*offset == attributes->size && node->end_seen_in == vfs_epoch)
        return 0;
    int descriptor = disk_reader(file->dentry);
    if (descriptor < 0)
        return descriptor;
    ssize_t moved = regular_read_host(descriptor, io, offset, attributes->size);
    /* The host has moved an access time that was this old. Those of lower files are not followed.
     */
    if (node->in[UPPER] && attributes->accessed.tv_sec < attributes->changed.tv_sec) {
        node->epoch = 0;
        vfs_content_changes++;
    }
    if (moved > 0 && io->remaining && *offset == attributes->size)
        node->end_seen_in = vfs_epoch;
    return moved;
}

static int disk_quiet_reader(struct file *file)
{
    const struct attributes *attributes = &file->node->attributes;
    bool would_move_access_time = attributes->accessed.tv_sec <= attributes->changed.tv_sec;
    if (disk_node_of(file->dentry)->in[UPPER] && would_move_access_time)
        return -EAGAIN;
    return disk_reader(file->dentry);
}

static int disk_sync_file(struct file *file)
{
    return disk_sync(file->dentry);
}

/* Where others write too, the size is asked for whenever it matters. */
static int refresh_size(struct file *file)
{
    if (disk_of(file->node)->overlay && disk_node_of(file->dentry)->in[UPPER])
        return 0;
    disk_node_of(file->dentry)->epoch = 0;
    return disk_refresh(file->dentry);
}

/* charged is the size for which the disk limit has been charged. */
static void note_size(struct file *file, int64_t size, int64_t charged)
{
    struct disk_node *node = disk_node_of(file->dentry);
    disk_charge(disk_of(file->node), size - charged);
    file->node->attributes.size = size;
    node->epoch = node->end_seen_in = 0;
    vfs_content_changes++;
}

static ssize_t disk_write(struct file *file, struct io *io, int64_t *offset, int flags)
{
    if (!io->remaining)
        return 0;
    const struct disk *disk = disk_of(file->node);
    int error = flags & O_APPEND ? refresh_size(file) : 0;
    if (!error)
        error = regular_begin_write(file, io, offset, flags);
    if (!error)
        error = disk_reserve_check_file(disk_node_of(file->dentry), io->remaining);
    if (error)
        return error;
    int64_t size = file->node->attributes.size;
    int64_t end = MAX(size, *offset + (int64_t)io->remaining);
    error = disk_charge(disk, end - size);
    if (error)
        return error;
    int host_flags = flags & O_APPEND && !disk->overlay ? RWF_APPEND : 0;
    int descriptor = disk_node_of(file->dentry)->writer.descriptor;
    ssize_t moved = regular_write_host(descriptor, io, offset, host_flags);
    note_size(file, moved > 0 ? MAX(size, *offset) : size, end);
    error = moved > 0 && flags & O_DSYNC ? disk_sync_file(file) : 0;
    return error ? error : moved;
}

static int64_t disk_seek(struct file *file, int64_t offset, int whence)
{
    if (whence == SEEK_SET || whence == SEEK_CUR)
        return regular_seek(file, offset, whence, 0, -1);
    int error = refresh_size(file);
    if (error)
        return error;
    int descriptor = disk_reader(file->dentry);
    return regular_seek(file, offset, whence, file->node->attributes.size, descriptor);
}

static int note_emptying(struct disk_node *node)
{
    if (!(node->recorded & OVERLAY_FILLED))
        return 0;
    uint16_t flags = node->recorded & ~OVERLAY_FILLED;
    int error = journal_record_inode(node, &node->identity[UPPER], &node->node.attributes, flags);
    if (!error)
        node->recorded = flags;
    /* Emptying a file is a way to make room. At worst the reviewer takes it for a conflict. */
    return error == -ENOSPC || error == -EDQUOT ? 0 : error;
}

static int disk_truncate(struct file *file, int64_t length)
{
    int64_t size = file->node->attributes.size;
    int error = length ? disk_charge(disk_of(file->node), MAX(length - size, 0))
                       : note_emptying(disk_node_of(file->dentry));
    if (error)
        return error;
    error = host_truncate(disk_node_of(file->dentry)->writer.descriptor, length);
    note_size(file, error ? size : length, MAX(size, length));
    return error;
}

static int disk_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
    int64_t size = file->node->attributes.size;
    int64_t growth = mode & FALLOC_FL_INSERT_RANGE ? length : MAX(offset + length - size, 0);
    if (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE))
        growth = 0;
    else if (disk_reserve_check_file(disk_node_of(file->dentry), length) < 0)
        return -ENOSPC;
    int error = disk_charge(disk_of(file->node), growth);
    if (error)
        return error;
    error = host_allocate(disk_node_of(file->dentry)->writer.descriptor, mode, offset, length);
    if (error) {
        disk_charge(disk_of(file->node), -growth);
    } else if (mode & FALLOC_FL_COLLAPSE_RANGE) {
        note_size(file, size - length, size);
    } else {
        /* Blocks past the end stay charged until the next run. */
        size += mode & FALLOC_FL_KEEP_SIZE ? 0 : growth;
        note_size(file, size, size);
    }
    return error;
}

static int disk_map(struct file *file, bool shared_write, struct mapping_source *source)
{
    struct disk_node *node = disk_node_of(file->dentry);
    if (shared_write && !file_is_writable(file))
        return -EACCES;
    node->mapped |= shared_write;
    int descriptor = shared_write ? node->writer.descriptor : disk_read_only_reader(file->dentry);
    /* A file that has lost its name, or is a mount, cannot be opened a second time. */
    if (descriptor < 0 && node->writer.open)
        descriptor = node->writer.descriptor;
    *source = (struct mapping_source){descriptor, shared_write};
    return MIN(descriptor, 0);
}

static void disk_release(struct file *file)
{
    struct disk_node *node = disk_node_of(file->dentry);
    if (--node->opens)
        return;
    if (node->writer.holds == 1 && !file->dentry->deleted)
        handle_close(&node->writer);
    handle_release(&node->writer);
    handle_release(&node->readers[LOWER]);
    handle_release(&node->readers[UPPER]);
}

static const struct file_operations disk_file_operations = {
    .read = disk_read,
    .write = disk_write,
    .quiet_reader = disk_quiet_reader,
    .seek = disk_seek,
    .map = disk_map,
    .truncate = disk_truncate,
    .allocate = disk_allocate,
    .sync = disk_sync_file,
    .release = disk_release,
};

static int open_writer(struct dentry *dentry)
{
    struct place place;
    int error = disk_locate(dentry, UPPER, &place);
    return error ? error : handle_open_host(place.directory, place.name, O_RDWR | O_NONBLOCK, 0);
}

/* The guest may write where the mode says that the owner may not: it is root, say. */
static int force_writer(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    const struct attributes *attributes = &node->node.attributes;
    mode_t host_mode = disk_host_mode(attributes->mode) & ALLPERMS;
    int reader = disk_reader(dentry);
    /* The true mode is recorded first, in case the sentry dies before it is put back. */
    uint16_t flags = node->recorded | OVERLAY_MODE;
    if (reader < 0 || journal_record_inode(node, &node->identity[UPPER], attributes, flags) < 0)
        return -EACCES;
    node->recorded = flags;
    if (host_set_mode(reader, host_mode | S_IWUSR) < 0)
        return -EACCES;
    int writer = open_writer(dentry);
    host_set_mode(reader, host_mode);
    return writer;
}

static int prepare_writer(struct file *file)
{
    struct disk_node *node = disk_node_of(file->dentry);
    int error = disk_make_writable(file->dentry, !(file->flags & O_TRUNC));
    if (error || node->writer.open)
        return error;
    int descriptor = open_writer(file->dentry);
    if (descriptor == -EACCES && !(file->node->attributes.mode & S_IWUSR))
        descriptor = force_writer(file->dentry);
    if (descriptor == -ENOENT)
        vfs_epoch++;
    if (descriptor >= 0)
        handle_set(&node->writer, descriptor);
    return MIN(descriptor, 0);
}

void disk_keep_reachable(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    bool in_use = dentry->references > 1U + dentry->pinned;
    if (!in_use || !node->in[UPPER] || !S_ISREG(dentry->node->attributes.mode))
        return;
    int descriptor = node->writer.open ? -EEXIST : open_writer(dentry);
    if (descriptor >= 0)
        handle_set(&node->writer, descriptor);
    if (disk_reader(dentry) >= 0 && !node->held_for_good) {
        node->held_for_good = true;
        handle_hold(node->writer.open ? &node->writer : &node->readers[UPPER]);
    }
}

int disk_open(struct file *file)
{
    struct disk_node *node = disk_node_of(file->dentry);
    int error = masks_search(file->dentry);
    if (error)
        return error;
    if (node->masked) {
        const char *path = disk_guest_path(file->dentry, NULL);
        report_masked_read(path ? path : file->dentry->name);
    }
    if (node->opens++ == 0) {
        handle_hold(&node->writer);
        handle_hold(&node->readers[LOWER]);
        handle_hold(&node->readers[UPPER]);
    }
    file->operations = &disk_file_operations;
    if (file_is_writable(file))
        return prepare_writer(file);
    int descriptor = disk_reader(file->dentry);
    return MIN(descriptor, 0);
}
