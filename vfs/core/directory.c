/*
 * Open directories. The entries are a snapshot, taken by a read at offset 0, and an offset is an
 * index into it. So an entry that stays is seen exactly once, whatever else comes and goes.
 */
#include "kernel/scan.h"
#include "listing.h"
#include "vfs/events/notify.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BATCH_BYTES (32 * KIB)

/* The start of both layouts. The newer has the type next; the older, in its last byte. */
struct __attribute__((packed)) entry_head {
    uint64_t number;
    int64_t next_offset;
    uint16_t length;
};

static int list_with_dots(struct listing *listing, struct dentry *directory, bool may_unlock)
{
    listing_release(listing);
    listing->may_unlock = may_unlock;
    listing_add_dentry(listing, ".", directory);
    listing_add_dentry(listing, "..", directory->parent ? directory->parent : directory);
    vfs_epoch_update();
    return listing_read(listing, directory);
}

/* Whether another snapshot could differ only by what the host has done in this epoch. */
static bool is_fresh(const struct listing *listing)
{
    return listing->taken_ahead_at == vfs_generation() && clock_monotonic() < vfs_epoch_end;
}

static int take_snapshot(struct file *file)
{
    if (!file->object && !(file->object = calloc(1, sizeof(struct listing))))
        return -ENOMEM;
    struct listing listing = {0};
    int error = list_with_dots(&listing, file->dentry, true);
    if (error == -EAGAIN)
        error = file->dentry->deleted ? -ENOENT : list_with_dots(&listing, file->dentry, false);
    if (error)
        listing_release(&listing);
    else
        scan_begin(file->dentry, &listing);
    listing_release(file->object);
    *(struct listing *)file->object = listing;
    return error;
}

bool file_list_ahead(struct file *file)
{
    uint64_t before = vfs_generation();
    if (file->operations != &directory_file_operations || file->object ||
        file->node->filesystem->magic == TMPFS_MAGIC || take_snapshot(file) < 0)
        return false;
    ((struct listing *)file->object)->taken_ahead_at = before;
    return true;
}

/* Returns the length, or 0 if it does not fit. */
static size_t encode_entry(const struct listing *listing, size_t index, bool old_layout, char *to,
                           size_t room)
{
    const struct listing_entry *entry = &listing->entries[index];
    size_t length = (sizeof(struct entry_head) + entry->name_length + 2 + 7) & ~(size_t)7;
    if (length > room)
        return 0;
    struct entry_head head = {entry->number, index + 1, length};
    memset(to, 0, length);
    memcpy(to, &head, sizeof(head));
    memcpy(to + sizeof(head) + !old_layout, listing_name(listing, index), entry->name_length);
    to[old_layout ? length - 1 : sizeof(head)] = entry->type;
    return length;
}

/* Encodes as many entries from *index on as fit, and moves it past them. Returns the length. */
static size_t encode(const struct listing *listing, size_t *index, bool old_layout, char *to,
                     size_t room)
{
    size_t used = 0;
    for (size_t length; *index < listing->count; ++*index, used += length) {
        length = encode_entry(listing, *index, old_layout, to + used, room - used);
        if (!length)
            break;
    }
    return used;
}

size_t file_show_listing(const struct file *file, void *buffer, size_t size, uint64_t *end)
{
    const struct listing *listing = file->object;
    if (file->operations != &directory_file_operations || !listing || file->offset ||
        !is_fresh(listing))
        return 0;
    *end = 0;
    size_t length = encode(listing, end, false, buffer, size);
    return *end == listing->count ? length : 0;
}

ssize_t file_read_directory(struct file *file, struct io *io, bool old_layout)
{
    if (file->operations != &directory_file_operations)
        return -ENOTDIR;
    if (file->dentry->deleted)
        return -ENOENT;
    const struct listing *listing = file->object;
    if (!listing || !listing->count || (file->offset == 0 && !is_fresh(listing))) {
        int error = take_snapshot(file);
        if (error)
            return error;
        listing = file->object;
    }

    char batch[BATCH_BYTES];
    size_t index = file->offset;
    size_t used = encode(listing, &index, old_layout, batch, MIN(io->remaining, sizeof(batch)));
    if (!used && index < listing->count)
        return -EINVAL;
    if (used && io_put(io, batch, used) != (ssize_t)used)
        return -EFAULT;
    file->offset = index;
    if (file->node->filesystem->magic == TMPFS_MAGIC)
        node_note_access(file->node, file->flags);
    notify_file(file, IN_ACCESS);
    return used;
}

bool file_is_at_end_of_directory(const struct file *file)
{
    const struct listing *listing = file->object;
    return file->operations == &directory_file_operations && listing && listing->count &&
           (uint64_t)file->offset >= listing->count;
}

static ssize_t directory_read(UNUSED struct file *file, UNUSED struct io *io,
                              UNUSED int64_t *offset, UNUSED int flags)
{
    return -EISDIR;
}

static int64_t directory_seek(struct file *file, int64_t offset, int whence)
{
    /* A delegation on a duplicate may say that the end has been reached. */
    vfs_content_changes += file_is_at_end_of_directory(file);
    if (whence == SEEK_END)
        return offset > 0 ? -EINVAL : (file->offset = INT64_MAX + offset);
    if (whence == SEEK_CUR && __builtin_add_overflow(offset, file->offset, &offset))
        return -EINVAL;
    if (offset < 0 || (whence != SEEK_SET && whence != SEEK_CUR))
        return -EINVAL;
    return file->offset = offset;
}

static int directory_sync(struct file *file)
{
    const struct node_operations *operations = file->node->operations;
    return operations->sync_directory ? operations->sync_directory(file->dentry) : 0;
}

static void directory_release(struct file *file)
{
    if (file->object)
        listing_release(file->object);
    free(file->object);
}

const struct file_operations directory_file_operations = {
    .read = directory_read,
    .seek = directory_seek,
    .sync = directory_sync,
    .release = directory_release,
};
