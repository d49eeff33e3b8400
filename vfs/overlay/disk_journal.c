/*
 * The sentry's side of a layer's journal (docs/overlay-format.md).
 *
 * A record reaches the file, in one write, before it takes effect in memory. When most of the file
 * is superseded it is replaced, by a rename.
 */
#include "disk.h"
#include "kernel/host.h"
#include "kernel/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NEW_JOURNAL OVERLAY_JOURNAL ".new"
#define JOURNAL_SLACK_BYTES MIB

static int write_new_journal(const struct disk *disk, const void *bytes, size_t length)
{
    host_unlink(disk->work_directory, NEW_JOURNAL, 0);
    int file = handle_open_host(disk->work_directory, NEW_JOURNAL, O_RDWR | O_CREAT | O_EXCL,
                                S_IRUSR | S_IWUSR);
    if (file < 0)
        return file;
    int error = host_write(file, bytes, length, 0, 0) == (ssize_t)length ? 0 : -ENOSPC;
    /* A loss of power must not swap the records for an empty file. */
    if (!error && disk->journal.count)
        error = host_sync(file);
    if (!error)
        error = host_rename(disk->work_directory, NEW_JOURNAL, disk->layer_directory,
                            OVERLAY_JOURNAL, 0);
    if (error)
        host_close(file);
    return error ? error : file;
}

static int rewrite(struct disk *disk)
{
    size_t length;
    void *bytes = overlay_journal_serialise(&disk->journal, &length);
    if (!bytes)
        return -ENOMEM;
    int file = write_new_journal(disk, bytes, length);
    free(bytes);
    if (file < 0)
        return file;
    if (disk->journal_file >= 0)
        host_close(disk->journal_file);
    disk->journal_file = file;
    disk->journal_length = length;
    return 0;
}

static int load(struct disk *disk)
{
    struct statx status;
    int error = host_stat(disk->journal_file, "", &status);
    if (error)
        return error;
    if (!S_ISREG(status.stx_mode) || status.stx_size > OVERLAY_JOURNAL_MAX)
        return -EBADMSG;
    void *bytes = malloc(status.stx_size + 1);
    if (!bytes)
        return -ENOMEM;
    ssize_t length = host_read(disk->journal_file, bytes, status.stx_size, 0, 0);
    if (length >= 0)
        length = (uint64_t)length == status.stx_size
                     ? overlay_journal_load(&disk->journal, bytes, length)
                     : -EIO;
    free(bytes);
    if (length <= 0)
        return length ? length : rewrite(disk);
    disk->journal_length = length;
    bool is_torn = (uint64_t)length < status.stx_size && !disk->filesystem.read_only;
    return is_torn ? host_truncate(disk->journal_file, length) : 0;
}

int journal_open(struct disk *disk)
{
    int access = disk->filesystem.read_only ? O_RDONLY : O_RDWR;
    disk->journal_file = host_open(disk->layer_directory, OVERLAY_JOURNAL, access | O_NONBLOCK, 0);
    if (disk->journal_file != -ENOENT)
        return disk->journal_file < 0 ? disk->journal_file : load(disk);
    struct statx status;
    bool has_upper = host_stat(disk->layer_directory, OVERLAY_UPPER, &status) == 0;
    return has_upper ? -EBADMSG : rewrite(disk);
}

int journal_sync(struct disk *disk)
{
    if (!disk->journal_unsynced)
        return 0;
    int64_t length = disk->journal_length;
    int error = disk_sync_descriptor(disk->journal_file);
    disk->journal_unsynced = error || length != disk->journal_length;
    return error;
}

static int write_record(struct disk *disk, const struct overlay_record *record, const void *tail)
{
    size_t length = sizeof(*record) + record->tail_length;
    size_t threshold =
        MIN(2 * disk->journal.record_bytes + JOURNAL_SLACK_BYTES, OVERLAY_JOURNAL_MAX - length);
    int error = (size_t)disk->journal_length > threshold ? rewrite(disk) : 0;
    if (error)
        return error;
    void *bytes = malloc(length);
    if (!bytes)
        return -ENOMEM;
    overlay_record_encode(record, tail, bytes);
    ssize_t written = host_write(disk->journal_file, bytes, length, disk->journal_length, 0);
    free(bytes);
    disk->journal_unsynced = true;
    if (written != (ssize_t)length)
        return written < 0 ? written : -ENOSPC;
    return 0;
}

int journal_append(struct disk *disk, const struct overlay_record *record, const void *tail)
{
    if (disk->journal.record_bytes > OVERLAY_JOURNAL_MAX / 2 && !(record->flags & OVERLAY_FORGET)) {
        report_limit("records in an overlay (%lu MiB)", OVERLAY_JOURNAL_MAX / 2 / MIB);
        return -ENOSPC;
    }
    if (!disk->overlay)
        return overlay_journal_put(&disk->journal, record, tail);
    int error = write_record(disk, record, tail);
    if (!error)
        error = overlay_journal_put(&disk->journal, record, tail);
    if (!error)
        disk->journal_length += sizeof(*record) + record->tail_length;
    else if (host_truncate(disk->journal_file, disk->journal_length) < 0)
        report_fatal("cannot write the overlay's journal: check the disk that holds it");
    return error;
}

static struct overlay_time stored_time(struct timespec time)
{
    return (struct overlay_time){time.tv_sec, time.tv_nsec};
}

int journal_record_inode(struct disk_node *node, const struct host_identity *identity,
                         const struct attributes *attributes, uint16_t flags)
{
    struct overlay_record record = {
        .kind = OVERLAY_INODE,
        .flags = flags,
        .tail_length = node->node.extended.length,
        .inode = identity->inode,
        .born = identity->born,
        .mode = attributes->mode,
        .uid = attributes->uid,
        .gid = attributes->gid,
        .device = attributes->device,
        .number = attributes->number,
        .modified = stored_time(attributes->modified),
        .other_time = stored_time(attributes->accessed),
    };
    return node->removed ? 0
                         : journal_append(disk_of(&node->node), &record, node->node.extended.bytes);
}

static void restore_attributes(struct attributes *attributes, const struct overlay_record *record)
{
    if (record->flags & OVERLAY_MODE) {
        attributes->mode = record->mode & (S_IFMT | ALLPERMS);
        attributes->device = record->device;
    }
    if (record->flags & OVERLAY_OWNER) {
        attributes->uid = record->uid;
        attributes->gid = record->gid;
    }
    if (record->flags & OVERLAY_TIMES) {
        attributes->modified =
            (struct timespec){record->modified.seconds, record->modified.nanoseconds};
        attributes->accessed =
            (struct timespec){record->other_time.seconds, record->other_time.nanoseconds};
    }
    if (record->flags & OVERLAY_NUMBER)
        attributes->number = record->number;
}

int journal_restore_inode(struct disk_node *node, const struct statx *status)
{
    const struct overlay_entry *entry =
        overlay_journal_find_inode(&disk_of(&node->node)->journal, status);
    if (!entry)
        return 0;
    const struct overlay_record *record = &entry->record;
    if ((disk_host_mode(record->mode) ^ status->stx_mode) & S_IFMT)
        return 0;
    if (record->tail_length) {
        char *bytes = malloc(record->tail_length);
        if (!bytes)
            return -ENOMEM;
        memcpy(bytes, entry->tail, record->tail_length);
        extended_replace(&node->node, bytes, record->tail_length);
    }
    node->recorded = record->flags;
    restore_attributes(&node->node.attributes, record);
    return 0;
}

int journal_forget_inode(struct disk *disk, const struct host_identity *identity)
{
    if (!overlay_journal_mentions_inode(&disk->journal, identity->inode))
        return 0;
    struct overlay_record record = {
        .kind = OVERLAY_INODE, .flags = OVERLAY_FORGET, .inode = identity->inode};
    return journal_append(disk, &record, "");
}

int journal_record_lower(struct dentry *dentry, const struct statx *lower, uint16_t flags)
{
    const char *path = disk_path(dentry, NULL);
    if (!path)
        return -ENAMETOOLONG;
    struct overlay_record record = overlay_record_for_lower(lower, strlen(path));
    record.flags = flags | (disk_node_of(dentry)->masked ? OVERLAY_MASKED : 0);
    return journal_append(disk_of(dentry->node), &record, path);
}

int journal_hide(struct dentry *dentry)
{
    struct disk *disk = disk_of(dentry->node);
    const struct disk_node *node = disk_node_of(dentry);
    if (!disk->overlay || !disk_node_of(dentry->parent)->in[LOWER])
        return 0;
    const char *path = disk_path(dentry, NULL);
    if (!path)
        return -ENAMETOOLONG;
    const struct overlay_entry *entry = overlay_journal_find_lower(&disk->journal, path);
    if (entry && node->in[UPPER]) {
        /* What the guest began with is what counts, not what the host has made of it since. */
        struct overlay_record record = entry->record;
        record.flags |= OVERLAY_HIDDEN;
        return entry->record.flags & OVERLAY_HIDDEN ? 0 : journal_append(disk, &record, path);
    }
    return node->in[LOWER] ? journal_note_lower(dentry, OVERLAY_HIDDEN) : 0;
}

int journal_note_lower(struct dentry *dentry, uint16_t flags)
{
    struct statx lower;
    int error = disk_stat_name(dentry, LOWER, &lower);
    if (error)
        return error == -ENOENT ? 0 : error;
    return journal_record_lower(dentry, &lower, flags);
}

bool journal_is_hidden(const struct dentry *directory, const char *name)
{
    const struct overlay_journal *journal = &disk_of(directory->node)->journal;
    const char *path = journal->count ? disk_path(directory, name) : NULL;
    const struct overlay_entry *entry = path ? overlay_journal_find_lower(journal, path) : NULL;
    return entry && entry->record.flags & OVERLAY_HIDDEN;
}
