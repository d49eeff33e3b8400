/*
 * Opening a file that is in no cache is mostly two host calls, and the walk cannot give up the
 * kernel lock for them. While other CPUs want that lock, and for a scan, they are made beforehand
 * without it, and the open that follows finds their results here. It still makes every check.
 */
#include "disk.h"
#include "kernel/host.h"
#include "vfs/core/walk.h"

#include <errno.h>
#include <string.h>

static struct prefetch *latest;

/* Holds parent for those that are worth fetching. Returns whether there are any. */
static bool choose(struct dentry *parent, struct prefetch *prefetches, size_t count)
{
    bool is_lower =
        parent->node->operations == &disk_operations && !disk_node_of(parent)->in[UPPER];
    struct mask_place place;
    if (is_lower)
        masks_enter(&place, parent);
    bool any = false;
    for (struct prefetch *prefetch = prefetches; prefetch < prefetches + count; prefetch++) {
        bool is_wanted = is_lower && !dentry_find(parent, prefetch->name, strlen(prefetch->name)) &&
                         masks_style_at(&place, prefetch->name) == MASK_NONE;
        prefetch->parent = is_wanted ? dentry_get(parent) : NULL;
        prefetch->descriptor = -1;
        prefetch->found = false;
        any |= is_wanted;
    }
    return any;
}

static void fetch(struct prefetch *prefetch, int parent, bool opens)
{
    prefetch->found = host_stat(parent, prefetch->name, &prefetch->status) == 0;
    if (opens && prefetch->found && S_ISREG(prefetch->status.stx_mode))
        prefetch->descriptor = host_open(parent, prefetch->name, O_RDONLY | O_NONBLOCK, 0);
}

bool prefetch_run(struct dentry *parent, struct prefetch *prefetches, size_t count, bool opens)
{
    int descriptor = choose(parent, prefetches, count) ? disk_directory(parent, LOWER) : -1;
    if (descriptor < 0)
        return true;
    struct handle *handle = &disk_node_of(parent)->readers[LOWER];
    uint64_t changes = vfs_generation();
    handle_hold(handle);
    kernel_unlock();
    for (size_t i = 0; i < count; i++) {
        if (prefetches[i].parent)
            fetch(&prefetches[i], descriptor, opens);
    }
    kernel_lock();
    handle_release(handle);
    /* If the host has replaced the directory, its descriptor may have been another's by then. */
    return changes == vfs_generation();
}

void prefetch_offer(struct prefetch *prefetch)
{
    latest = prefetch->found ? prefetch : NULL;
}

void prefetch_begin(struct prefetch *prefetch, int directory, const char *path)
{
    SCOPED_WALK walk = {0};
    if (!kernel_lock_is_contended() || walk_to_parent(&walk, directory, path) < 0 ||
        walk.last != WALK_NAME || walk.length > NAME_MAX)
        return;
    *(char *)mempcpy(prefetch->name, walk.name, walk.length) = '\0';
    if (prefetch_run(walk.at, prefetch, 1, true))
        prefetch_offer(prefetch);
}

void prefetch_end(struct prefetch *prefetch)
{
    if (latest == prefetch)
        latest = NULL;
    if (prefetch->parent && prefetch->descriptor >= 0)
        kernel_close_later(prefetch->descriptor);
    dentry_put(prefetch->parent);
}

struct prefetch *disk_prefetched(const struct dentry *dentry, enum layer layer)
{
    bool matches = latest && layer == LOWER && latest->parent == dentry->parent &&
                   strcmp(latest->name, dentry->name) == 0;
    return matches ? latest : NULL;
}
