/*
 * Finding names on the host, and checking them again when their epoch has passed.
 *
 * Only the outer layer is checked: nobody else writes to an overlay's upper one, but for interpose
 * in a followed tree.
 */
#include "disk.h"
#include "kernel/host.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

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
    /* Only names with no mask are looked up early. */
    return layer == disk->outer && !disk_find_early_lookup(dentry, layer) ? masks_apply(dentry) : 0;
}

int disk_lookup(struct dentry *dentry)
{
    disk_follow(dentry);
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
    if (disk_copying)
        return true;
    disk_follow(dentry);
    if (node && !node->in[outer] && !dentry_is_directory(dentry))
        return !disk_upper_was_taken(dentry);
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
    if (node->stand_in || node->text || node->is_tracked)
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
