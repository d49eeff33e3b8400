/* Setting up host mounts and overlays, and the limit on what all overlays together may hold. */
#include "disk.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/core/listing.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>

#define NO_LIMIT UINT64_MAX

static uint64_t limit_bytes = NO_LIMIT;
static int64_t used_bytes;

int disk_charge(const struct disk *disk, int64_t bytes)
{
    if (limit_bytes == NO_LIMIT || !disk->overlay)
        return 0;
    if (bytes > 0 && (uint64_t)bytes + MAX(used_bytes, 0) > limit_bytes) {
        report_limit("disk (%lu bytes; see --disk)", limit_bytes);
        return -ENOSPC;
    }
    used_bytes += bytes;
    return 0;
}

static int count_used(struct dentry *dentry, UNUSED void *context)
{
    const struct attributes *attributes = &dentry->node->attributes;
    if (!disk_node_of(dentry)->in[UPPER])
        return 0;
    if (S_ISREG(attributes->mode))
        used_bytes += (DISK_ENTRY_BYTES + attributes->size) / MAX(attributes->links, 1);
    else
        used_bytes += DISK_ENTRY_BYTES;
    return 1;
}

static int disk_usage(struct filesystem *filesystem, struct statfs *usage)
{
    const struct disk *disk = CONTAINER_OF(filesystem, struct disk, filesystem);
    int error = host_statfs(disk->source, usage);
    if (error || limit_bytes == NO_LIMIT || !disk->overlay || usage->f_bsize <= 0)
        return error;
    uint64_t left = limit_bytes - MIN(limit_bytes, (uint64_t)MAX(used_bytes, 0));
    usage->f_blocks = MIN(usage->f_blocks, limit_bytes / usage->f_bsize);
    usage->f_bfree = usage->f_bavail = MIN(usage->f_bavail, left / usage->f_bsize);
    return 0;
}

static void disk_release(struct filesystem *filesystem)
{
    struct disk *disk = CONTAINER_OF(filesystem, struct disk, filesystem);
    const int descriptors[] = {disk->layer_directory, disk->work_directory, disk->base_directory,
                               disk->journal_file};
    for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++) {
        if (descriptors[i] >= 0)
            host_close(descriptors[i]);
    }
    overlay_journal_release(&disk->journal);
    free(disk);
    used_bytes = 0;
}

static size_t source_number(const char *field)
{
    return strtoul(field, NULL, 10);
}

/* Mounts a root that is in no layer yet. */
static int attach_disk(struct dentry *point, const char *type, const char *outer_source,
                       const char *source)
{
    struct disk *disk = malloc(sizeof(*disk));
    if (!disk)
        return -ENOMEM;
    *disk = (struct disk){
        .filesystem = {.type = type,
                       .sync = disk_sync_all,
                       .usage = disk_usage,
                       .release = disk_release},
        .outer_source = source_number(outer_source),
        .synced_second = disk_present_second(),
        .source = launch_source(source_number(source)),
        .layer_directory = -1,
        .work_directory = -1,
        .base_directory = -1,
        .journal_file = -1,
    };
    struct disk_node *root = disk_node_create(disk, S_IFDIR | S_IRWXU);
    if (!root) {
        free(disk);
        return -ENOMEM;
    }
    handle_hold(&root->readers[LOWER]);
    handle_hold(&root->readers[UPPER]);
    handle_hold(&root->writer);
    return mount_attach(point, &root->node);
}

static int attach_layer(struct dentry *point, enum layer layer, int source)
{
    struct disk_node *root = disk_node_of(point);
    struct statx status;
    int error = host_stat(source, "", &status);
    if (error)
        return error;
    disk_of(point->node)->devices[layer] = disk_identity_of(&status).device;
    disk_node_absorb(root, layer, &status);
    if (layer == UPPER && (error = journal_restore_inode(root, &status)) < 0)
        return error;
    bool is_directory = S_ISDIR(status.stx_mode);
    int descriptor = is_directory ? host_open(source, ".", O_RDONLY | O_DIRECTORY, 0) : -EACCES;
    if (descriptor == -EACCES)
        descriptor = host_control(source, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return descriptor;
    handle_set(layer == UPPER && !is_directory ? &root->writer : &root->readers[layer], descriptor);
    return 0;
}

int disk_mount_host(struct dentry *point, const struct launch_record *record)
{
    bool is_tmpfs = strcmp(record->fields[4], "tmpfs") == 0;
    int error =
        attach_disk(point, is_tmpfs ? "tmpfs" : "hostfs", record->fields[2], record->fields[2]);
    if (error)
        return error;
    struct disk *disk = disk_of(point->node);
    bool writable = launch_source_is_writable(source_number(record->fields[2]));
    disk->filesystem.read_only = !writable;
    disk->filesystem.no_execute = strcmp(record->fields[3], "noexec") == 0;
    disk->filesystem.magic = is_tmpfs ? TMPFS_MAGIC : HOSTFS_SUPER_MAGIC;
    disk->outer = writable ? UPPER : LOWER;
    error = attach_layer(point, disk->outer, disk->source);
    return error ? error : masks_apply(point);
}

int disk_open_or_make(int directory, const char *name)
{
    int descriptor = host_open(directory, name, O_RDONLY | O_DIRECTORY, 0);
    if (descriptor != -ENOENT)
        return descriptor;
    int error = host_make_directory(directory, name, S_IRWXU);
    return error ? error : host_open(directory, name, O_RDONLY | O_DIRECTORY, 0);
}

/* What a killed sentry left there is files and empty directories. */
static void empty_work_directory(int work)
{
    _Alignas(struct dirent64) char buffer[4 * KIB];
    for (ssize_t length; (length = host_read_directory(work, buffer, sizeof(buffer))) > 0;) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(buffer + at);
            if (entry->d_name[0] != '.' && host_unlink(work, entry->d_name, 0) == -EISDIR)
                host_unlink(work, entry->d_name, AT_REMOVEDIR);
            at += entry->d_reclen;
        }
    }
}

static int open_layer(struct disk *disk, const char *name)
{
    /* Another sentry may be writing it. */
    if (disk->filesystem.read_only) {
        disk->layer_directory = host_open(disk->source, name, O_RDONLY | O_DIRECTORY, 0);
        return disk->layer_directory < 0 ? disk->layer_directory : journal_open(disk);
    }
    disk->layer_directory = disk_open_or_make(disk->source, name);
    if (disk->layer_directory < 0)
        return disk->layer_directory;
    disk->work_directory = disk_open_or_make(disk->layer_directory, OVERLAY_WORK);
    if (disk->work_directory < 0)
        return disk->work_directory;
    empty_work_directory(disk->work_directory);
    struct statx status;
    int error = host_stat(disk->work_directory, "", &status);
    if (error)
        return error;
    disk->uid = status.stx_uid;
    disk->gid = status.stx_gid;
    return journal_open(disk);
}

static int attach_upper(struct dentry *point)
{
    struct disk *disk = disk_of(point->node);
    int upper = host_open(disk->layer_directory, OVERLAY_UPPER, O_RDONLY | O_DIRECTORY, 0);
    if (upper < 0)
        return upper == -ENOENT ? disk_copy_up(point, true) : upper;
    int error = attach_layer(point, UPPER, upper);
    host_close(upper);
    disk_node_of(point)->epoch = 0;
    if (!error && limit_bytes != NO_LIMIT)
        error = directory_visit(point, count_used, NULL);
    return error;
}

int disk_mount_overlay(struct dentry *point, const struct launch_record *record)
{
    limit_bytes = launch_limit("disk", NO_LIMIT);
    int error = attach_disk(point, "overlay", record->fields[2], record->fields[3]);
    if (error)
        return error;
    struct disk *disk = disk_of(point->node);
    disk->overlay = true;
    disk->filesystem.magic = OVERLAYFS_SUPER_MAGIC;
    disk->filesystem.read_only = !launch_source_is_writable(source_number(record->fields[3]));
    error = open_layer(disk, record->fields[4]);
    if (error == -EPROTONOSUPPORT)
        report_fatal("the overlay of %s was made by a newer interpose: upgrade, or choose another "
                     "overlay with --name",
                     record->fields[0]);
    if (error == -EBADMSG || error == -EINVAL)
        report_fatal("the overlay of %s has a damaged journal: interpose diff shows what can be "
                     "read, and interpose apply takes that and repairs the rest",
                     record->fields[0]);
    if (error)
        return error;
    point->node->attributes.uid = disk->uid;
    point->node->attributes.gid = disk->gid;
    if (strcmp(record->fields[2], "-") != 0)
        error = attach_layer(point, LOWER, launch_source(source_number(record->fields[2])));
    if (!error && !dentry_is_directory(point))
        error = -ENOTDIR;
    return error ? error : attach_upper(point);
}
