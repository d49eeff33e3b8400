/*
 * Opening a file that is in no cache is mostly two host calls, and the walk cannot give up the
 * kernel lock for them. While other CPUs want that lock, they are made beforehand, without it, and
 * the open that follows finds their results here. It still makes every check.
 */
#include "disk.h"
#include "host.h"
#include "walk.h"

#include <errno.h>
#include <string.h>

static struct prefetch *latest;

static bool is_worthwhile(const struct walk *walk)
{
    struct dentry *parent = walk->at;
    return walk->last == WALK_NAME && walk->length <= NAME_MAX &&
           parent->node->operations == &disk_operations && !disk_node_of(parent)->in[UPPER] &&
           !dentry_find(parent, walk->name, walk->length);
}

void prefetch_begin(struct prefetch *prefetch, int directory, const char *path)
{
    SCOPED_WALK walk = {0};
    if (!kernel_lock_is_contended() || walk_to_parent(&walk, directory, path) < 0 ||
        !is_worthwhile(&walk))
        return;
    *(char *)mempcpy(prefetch->name, walk.name, walk.length) = '\0';
    int parent = disk_directory(walk.at, LOWER);
    if (parent < 0 || masks_style(walk.at, prefetch->name) != MASK_NONE)
        return;

    struct handle *handle = &disk_node_of(walk.at)->readers[LOWER];
    uint64_t changes = vfs_changes;
    handle_hold(handle);
    kernel_unlock();
    bool is_regular = host_stat(parent, prefetch->name, &prefetch->status) == 0 &&
                      S_ISREG(prefetch->status.stx_mode);
    prefetch->descriptor =
        is_regular ? host_open(parent, prefetch->name, O_RDONLY | O_NONBLOCK, 0) : -1;
    kernel_lock();
    handle_release(handle);

    prefetch->parent = dentry_get(walk.at);
    /* If the host has replaced the directory, its descriptor may have been another's by then. */
    if (is_regular && changes == vfs_changes)
        latest = prefetch;
}

void prefetch_end(struct prefetch *prefetch)
{
    if (latest == prefetch)
        latest = NULL;
    if (prefetch->parent && prefetch->descriptor >= 0)
        host_close(prefetch->descriptor);
    dentry_put(prefetch->parent);
}

struct prefetch *disk_prefetched(const struct dentry *dentry, enum layer layer)
{
    bool matches = latest && layer == LOWER && latest->parent == dentry->parent &&
                   strcmp(latest->name, dentry->name) == 0;
    return matches ? latest : NULL;
}
