/* Listing a directory's layers on the host. */
#include "disk.h"
#include "kernel/host.h"
#include "vfs/core/listing.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define ENTRY_BUFFER_BYTES (32 * KIB)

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
    disk_follow(directory);
    const struct disk_node *node = disk_node_of(directory);
    int error = node->in[UPPER] ? list_layer(directory, UPPER, listing) : 0;
    if (error || !node->in[LOWER])
        return error;
    listing->may_repeat |= node->in[UPPER];
    error = list_layer(directory, LOWER, listing);
    return error == -ENOENT && node->in[UPPER] ? 0 : error;
}
