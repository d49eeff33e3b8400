/*
 * From a dentry to the host's file. Every open is of one name in a directory that is already open,
 * and follows no symlink. A mount's root keeps its descriptors for good.
 */
#include "disk.h"
#include "kernel/host.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int holder_of(const struct dentry *dentry, enum layer layer, int parent)
{
    int other = layer == LOWER && parent >= 0 ? disk_redirect(dentry->parent, dentry->name) : 0;
    return other ? other : parent;
}

static int open_directory(int parent, struct dentry *directory, enum layer layer)
{
    parent = holder_of(directory, layer, parent);
    int descriptor = handle_open_host(parent, directory->name, O_RDONLY | O_DIRECTORY, 0);
    /* It may still be searchable. */
    if (descriptor == -EACCES)
        descriptor = handle_open_host(parent, directory->name, O_PATH | O_DIRECTORY, 0);
    if (descriptor >= 0)
        handle_set(&disk_node_of(directory)->readers[layer], descriptor);
    return descriptor == -ENOTDIR || descriptor == -ELOOP ? -ENOENT : descriptor;
}

int disk_directory(struct dentry *directory, enum layer layer)
{
    size_t depth = 0;
    struct dentry *open = directory;
    for (; !disk_node_of(open)->readers[layer].open; open = open->parent, depth++) {
        if (open->deleted || !disk_node_of(open)->in[layer] || dentry_is_mount(open))
            return -ENOENT;
    }
    int descriptor = handle_use(&disk_node_of(open)->readers[layer]);
    if (depth <= 1)
        return depth ? open_directory(descriptor, directory, layer) : descriptor;

    struct dentry **chain = malloc(depth * sizeof(*chain));
    if (!chain)
        return -ENOMEM;
    for (size_t i = 0; i < depth; i++, directory = directory->parent)
        chain[i] = directory;
    while (depth && descriptor >= 0)
        descriptor = open_directory(descriptor, chain[--depth], layer);
    free(chain);
    return descriptor;
}

void disk_scratch_place(const struct disk *disk, uint64_t scratch, struct place *place)
{
    snprintf(place->scratch_name, sizeof(place->scratch_name), "%lu", scratch);
    place->directory = disk->work_directory;
    place->name = place->scratch_name;
}

int disk_locate(struct dentry *dentry, enum layer layer, struct place *place)
{
    if (dentry->deleted && dentry->node && layer == UPPER && disk_node_of(dentry)->scratch) {
        disk_scratch_place(disk_of(dentry->node), disk_node_of(dentry)->scratch, place);
        return 0;
    }
    if (dentry->node && dentry_is_mount(dentry)) {
        const struct disk *disk = disk_of(dentry->node);
        *place = (struct place){.directory = disk->layer_directory, .name = OVERLAY_UPPER};
        return disk->overlay && layer == UPPER ? 0 : -EACCES;
    }
    /* A lower file stays where it was when the guest deletes it. */
    if (dentry->deleted && layer == UPPER)
        return -ENOENT;
    place->directory = holder_of(dentry, layer, disk_directory(dentry->parent, layer));
    place->name = dentry->name;
    return MIN(place->directory, 0);
}

int disk_stat_name(struct dentry *dentry, enum layer layer, struct statx *status)
{
    const struct early_lookup *early = disk_find_early_lookup(dentry, layer);
    if (early) {
        *status = early->status;
        return 0;
    }
    if (dentry_is_mount(dentry) && disk_node_of(dentry)->readers[layer].open)
        return host_stat(disk_node_of(dentry)->readers[layer].descriptor, "", status);
    struct place place;
    int error = disk_locate(dentry, layer, &place);
    return error ? error : host_stat(place.directory, place.name, status);
}

/* The host may have put another file at the name since it was looked up. */
static int adopt_opened(struct disk_node *node, enum layer layer, int descriptor)
{
    if (layer != disk_of(&node->node)->outer || node->looked_up_in == vfs_operations)
        return 0;
    struct statx status;
    int error = host_stat(descriptor, "", &status);
    if (error || !S_ISREG(status.stx_mode))
        return error ? error : -ENOENT;
    if (!disk_node_is(node, layer, &status))
        disk_node_unshare(node);
    disk_node_absorb(node, layer, &status);
    return 0;
}

static int open_content(struct dentry *dentry, enum layer layer)
{
    struct place place;
    int error = disk_locate(dentry, layer, &place);
    if (error)
        return error;
    struct early_lookup *early = disk_find_early_lookup(dentry, layer);
    int descriptor = early ? early->descriptor : -1;
    if (descriptor >= 0)
        early->descriptor = -1;
    else
        descriptor = handle_open_host(place.directory, place.name, O_RDONLY | O_NONBLOCK, 0);
    error = descriptor < 0 ? descriptor : adopt_opened(disk_node_of(dentry), layer, descriptor);
    if (error && descriptor >= 0)
        host_close(descriptor);
    if (error == -ENOENT)
        vfs_epoch++;
    return error ? error : descriptor;
}

static struct handle *reader_of(struct disk_node *node)
{
    return &node->readers[node->in[UPPER] && !node->stand_in ? UPPER : LOWER];
}

int disk_read_only_reader(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    struct handle *reader = reader_of(node);
    if (reader->open)
        return handle_use(reader);
    int descriptor = node->stand_in ? masks_open_stand_in(node)
                                    : open_content(dentry, node->in[UPPER] ? UPPER : LOWER);
    if (descriptor >= 0)
        handle_set(reader, descriptor);
    return descriptor;
}

int disk_reader(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    if (node->writer.open && !node->stand_in)
        return handle_use(&node->writer);
    return disk_read_only_reader(dentry);
}

static char *path_from(const struct dentry *top, const struct dentry *dentry, const char *name)
{
    static char buffer[OVERLAY_TAIL_MAX];
    size_t room = sizeof(buffer) - NAME_MAX - 1;
    char *path = dentry_path(dentry, top, buffer, room);
    if (path && name) {
        buffer[room - 1] = '/';
        memcpy(buffer + room, name, strlen(name) + 1);
    }
    return path;
}

const char *disk_path(const struct dentry *dentry, const char *name)
{
    const char *path = path_from(dentry->node->filesystem->root, dentry, name);
    return path && *path ? path + 1 : path;
}

char *disk_guest_path(const struct dentry *directory, const char *name)
{
    return path_from(NULL, directory, name);
}
