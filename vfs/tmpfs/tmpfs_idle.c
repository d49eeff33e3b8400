/*
 * Closed files give their host descriptors back.
 *
 * The largest few keep theirs, since moving costs a copy. The data of the others is packed into the
 * heap, without the holes, until they are opened again. A mapping keeps its file open.
 */
#include "kernel/host.h"
#include "tmpfs.h"
#include "vfs/file/regular.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define IDLE_MAX 32

/* Its bytes follow it. */
struct extent {
    struct extent *next;
    int64_t start;
    size_t length;
};

static struct list idle;

void tmpfs_free_extents(struct tmpfs_node *node)
{
    for (struct extent *next; node->extents; node->extents = next) {
        next = node->extents->next;
        free(node->extents);
    }
}

/* Returns where the next extent may start, or a negative errno; -ENXIO after the last. */
static int64_t pack_extent(struct tmpfs_node *node, int64_t offset)
{
    int64_t start = host_seek(node->descriptor, offset, SEEK_DATA);
    int64_t end = start < 0 ? start : host_seek(node->descriptor, start, SEEK_HOLE);
    if (end < 0)
        return end;
    size_t length = end - start;
    struct extent *extent = malloc(sizeof(*extent) + length);
    if (!extent)
        return -ENOMEM;
    *extent = (struct extent){node->extents, start, length};
    node->extents = extent;
    return host_read(node->descriptor, extent + 1, length, start, 0) == (ssize_t)length ? end
                                                                                        : -EIO;
}

/* If that fails, the file keeps its descriptor. */
static void pack(struct tmpfs_node *node)
{
    int64_t offset = 0;
    while (offset >= 0)
        offset = pack_extent(node, offset);
    if (offset != -ENXIO) {
        tmpfs_free_extents(node);
        return;
    }
    tmpfs_settle(node);
    list_remove(&node->hosted);
    host_close(node->descriptor);
    node->descriptor = -1;
    node->packed = true;
}

static int unpack(struct tmpfs_node *node)
{
    int descriptor = regular_memory_file(NULL, 0);
    if (descriptor < 0)
        return descriptor;
    bool whole = host_truncate(descriptor, node->node.attributes.size) == 0;
    for (const struct extent *extent = node->extents; extent && whole; extent = extent->next)
        whole = host_write(descriptor, extent + 1, extent->length, extent->start, 0) ==
                (ssize_t)extent->length;
    if (!whole) {
        host_close(descriptor);
        return -ENOMEM;
    }
    tmpfs_free_extents(node);
    node->packed = false;
    tmpfs_adopt_descriptor(node, descriptor);
    return 0;
}

int tmpfs_note_open(struct tmpfs_node *node)
{
    int error = node->packed ? unpack(node) : 0;
    if (error)
        return error;
    list_remove(&node->idle);
    node->opens++;
    return 0;
}

void tmpfs_note_close(struct tmpfs_node *node)
{
    /* Seals are kept by the host's file. One that has no name is about to go. */
    if (--node->opens || node->descriptor < 0 || node->sealable ||
        node->node.filesystem->read_only || !node->node.attributes.links)
        return;
    list_append(&idle, &node->idle);
    struct tmpfs_node *smallest = node;
    size_t count = 0;
    LIST_FOR_EACH(struct tmpfs_node, other, &idle, idle) {
        count++;
        if (other->charged < smallest->charged)
            smallest = other;
    }
    if (count > MIN(IDLE_MAX, host_descriptor_limit() / IDLE_MAX)) {
        list_remove(&smallest->idle);
        pack(smallest);
    }
}
