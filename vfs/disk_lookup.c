/*
 * Finding and listing names on the host, and checking them again when their epoch has passed.
 *
 * Only the outer layer is ever checked: nobody else writes to an overlay's upper one.
 */
#include "disk.h"
#include "host.h"
#include "listing.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENTRY_BUFFER_BYTES (32 * KIB)

/* As disk_stat_name, but -ENOENT for what the guest cannot see. */
static int probe(struct dentry *dentry, enum layer layer, struct statx *status)
{
    if (!disk_node_of(dentry->parent)->in[layer] ||
        (layer == LOWER && journal_is_hidden(dentry->parent, dentry->name)))
        return -ENOENT;
    return disk_stat_name(dentry, layer, status);
}

static int attach_node(struct dentry *dentry, enum layer layer, const struct statx *status)
{
    struct disk *disk = disk_of(dentry->parent->node);
    struct disk_node *node = disk_node_for(disk, layer, status);
    if (!node)
        return -ENOMEM;
    dentry->node = &node->node;
    /* Only names with no mask are prefetched. */
    return layer == disk->outer && !disk_prefetched(dentry, layer) ? masks_apply(dentry) : 0;
}

int disk_lookup(struct dentry *dentry)
{
    struct statx status;
    int error = dentry->parent->complete ? -ENOENT : probe(dentry, UPPER, &status);
    if (!error)
        error = attach_node(dentry, UPPER, &status);
    if ((error && error != -ENOENT) || (dentry->node && !dentry_is_directory(dentry)))
        return error;

    error = probe(dentry, LOWER, &status);
    if (error)
        return error == -ENOENT ? 0 : error;
    if (!dentry->node)
        return attach_node(dentry, LOWER, &status);
    if (S_ISDIR(status.stx_mode))
        disk_node_absorb(disk_node_of(dentry), LOWER, &status);
    return 0;
}

/* A directory keeps its node when the host replaces it: those inside it carry on in the new one. */
static bool revalidate_directory(struct disk_node *node, enum layer layer,
                                 const struct statx *status)
{
    if (node->in[layer] && !(status && disk_node_is(node, layer, status))) {
        handle_close(&node->readers[layer]);
        node->in[layer] = false;
        vfs_changes++;
    }
    if (status && S_ISDIR(status->stx_mode))
        disk_node_absorb(node, layer, status);
    return node->in[LOWER] || node->in[UPPER];
}

static bool changed_since(const struct attributes *attributes, const struct statx *status)
{
    return attributes->changed.tv_sec != status->stx_ctime.tv_sec ||
           attributes->changed.tv_nsec != status->stx_ctime.tv_nsec;
}

bool disk_revalidate(struct dentry *dentry)
{
    enum layer outer = disk_of(dentry->parent->node)->outer;
    struct disk_node *node = dentry->node ? disk_node_of(dentry) : NULL;
    if (disk_copying || (node && !node->in[outer] && !dentry_is_directory(dentry)))
        return true;
    struct statx status;
    int error = probe(dentry, outer, &status);
    if (!node)
        return error == -ENOENT;
    /* A passing failure must not make a directory vanish from under those who are in it. */
    if (error && error != -ENOENT)
        return true;
    if (dentry_is_directory(dentry))
        return revalidate_directory(node, outer, error ? NULL : &status);
    if (error || !disk_node_is(node, outer, &status))
        return false;
    if (node->stand_in || node->text)
        return !changed_since(&node->node.attributes, &status);
    disk_node_absorb(node, outer, &status);
    return true;
}

static void refresh_layer(struct dentry *dentry, enum layer layer)
{
    struct disk_node *node = disk_node_of(dentry);
    const struct handle *handle = node->writer.open ? &node->writer : &node->readers[layer];
    struct statx status;
    int error = handle->open ? host_stat(handle->descriptor, "", &status)
                             : disk_stat_name(dentry, layer, &status);
    /* If the name has gone, what was last known is all there is. */
    if (!error && disk_node_is(node, layer, &status))
        disk_node_absorb(node, layer, &status);
}

int disk_refresh(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    bool ours_alone = !node->in[disk_of(dentry->node)->outer];
    bool current = node->epoch == vfs_epoch || (node->epoch && ours_alone);
    if ((current && !node->mapped) || node->stand_in)
        return 0;
    if (node->in[UPPER])
        refresh_layer(dentry, UPPER);
    if (node->in[LOWER])
        refresh_layer(dentry, LOWER);
    if (node->removed)
        dentry->node->attributes.links = 0;
    return 0;
}

ssize_t disk_read_link(struct dentry *dentry, char *buffer)
{
    struct disk_node *node = disk_node_of(dentry);
    if (node->text) {
        memcpy(buffer, node->text, node->text_length);
        return node->text_length;
    }
    struct place place;
    int error = disk_locate(dentry, node->in[UPPER] ? UPPER : LOWER, &place);
    ssize_t length = error ? error : host_read_link(place.directory, place.name, buffer, PATH_MAX);
    if (length <= 0)
        return length;
    node->text = strndup(buffer, length);
    node->text_length = length;
    return length;
}

/* Whether the guest may see another number or type than the host's directory gives. */
static bool needs_node(const struct dentry *directory, enum layer layer,
                       const struct dirent64 *entry)
{
    const struct disk *disk = disk_of(directory->node);
    if (layer == UPPER && overlay_journal_mentions_inode(&disk->journal, entry->d_ino))
        return true;
    return layer == disk->outer && entry->d_type == DT_LNK &&
           masks_style(directory, entry->d_name) != MASK_NONE;
}

static int list_entry(struct dentry *directory, enum layer layer, const struct dirent64 *entry,
                      struct listing *listing)
{
    const char *name = entry->d_name;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
        (layer == LOWER && journal_is_hidden(directory, name)))
        return 0;
    if (!needs_node(directory, layer, entry)) {
        uint64_t device = disk_node_of(directory)->identity[layer].device;
        uint64_t number = disk_guest_number(disk_of(directory->node), layer, device, entry->d_ino);
        listing_add(listing, name, number, entry->d_type);
        return 0;
    }
    SCOPED_DENTRY *child = NULL;
    int error = dentry_lookup(directory, name, strlen(name), &child);
    if (!error && child->node)
        listing_add_dentry(listing, name, child);
    return error;
}

/* ext4 gives the last entry this offset, which saves the call that would find nothing more. */
static bool is_last(const struct dirent64 *entry)
{
    return entry->d_off == INT64_MAX;
}

/* Other CPUs may serve meanwhile. Returns -EAGAIN if the tree has changed. */
static ssize_t read_unlocked(struct disk_node *node, int descriptor, void *buffer, size_t size)
{
    uint64_t changes = vfs_changes;
    node->is_being_listed = true;
    kernel_unlock();
    ssize_t length = host_read_directory(descriptor, buffer, size);
    kernel_lock();
    node->is_being_listed = false;
    return changes == vfs_changes ? length : -EAGAIN;
}

static int list_from(struct dentry *directory, enum layer layer, int descriptor, bool unlocks,
                     struct listing *listing)
{
    _Alignas(struct dirent64) char buffer[ENTRY_BUFFER_BYTES];
    for (bool more = true; more; unlocks = false) {
        ssize_t length =
            unlocks ? read_unlocked(disk_node_of(directory), descriptor, buffer, sizeof(buffer))
                    : host_read_directory(descriptor, buffer, sizeof(buffer));
        if (length <= 0)
            return (int)length;
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(buffer + at);
            int error = list_entry(directory, layer, entry, listing);
            if (error)
                return error;
            more = !is_last(entry);
            at += entry->d_reclen;
        }
    }
    return 0;
}

static int list_layer(struct dentry *directory, enum layer layer, struct listing *listing)
{
    struct disk_node *node = disk_node_of(directory);
    struct handle *handle = &node->readers[layer];
    bool used_before = handle->open;
    int descriptor = disk_directory(directory, layer);
    /* The descriptor's offset is in use. */
    bool is_private = descriptor >= 0 && node->is_being_listed;
    if (is_private)
        descriptor = handle_open_host(descriptor, ".", O_RDONLY | O_DIRECTORY, 0);
    if (descriptor < 0)
        return descriptor;
    bool unlocks =
        listing->may_unlock && !node->in[UPPER] && !is_private && kernel_lock_is_contended();
    handle_hold(handle);
    int result = used_before ? (int)host_seek(descriptor, 0, SEEK_SET) : 0;
    if (result == 0)
        result = list_from(directory, layer, descriptor, unlocks, listing);
    handle_release(handle);
    if (is_private)
        host_close(descriptor);
    /* A directory that the user may not read was opened with O_PATH. */
    return result == -EBADF ? -EACCES : result;
}

int disk_list(struct dentry *directory, struct listing *listing)
{
    const struct disk_node *node = disk_node_of(directory);
    int error = node->in[UPPER] ? list_layer(directory, UPPER, listing) : 0;
    if (error || !node->in[LOWER])
        return error;
    listing->may_repeat |= node->in[UPPER];
    error = list_layer(directory, LOWER, listing);
    return error == -ENOENT && node->in[UPPER] ? 0 : error;
}
