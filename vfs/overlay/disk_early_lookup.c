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

static struct early_lookup *latest;

/* Holds parent for those that are worth fetching. Returns whether there are any. */
static bool choose(struct dentry *parent, struct early_lookup *lookups, size_t count)
{
    bool is_lower = parent->node->operations == &disk_operations &&
                    !disk_node_of(parent)->in[UPPER] && !disk_is_followed(parent);
    struct mask_place place;
    if (is_lower)
        masks_enter(&place, parent);
    bool any = false;
    for (struct early_lookup *early = lookups; early < lookups + count; early++) {
        bool is_wanted = is_lower && !dentry_find(parent, early->name, strlen(early->name)) &&
                         !disk_redirect(parent, early->name) &&
                         masks_style_at(&place, early->name) == MASK_NONE;
        early->parent = is_wanted ? dentry_get(parent) : NULL;
        early->descriptor = -1;
        early->found = false;
        any |= is_wanted;
    }
    return any;
}

static void fetch(struct early_lookup *early, int parent, bool opens)
{
    early->found = host_stat(parent, early->name, &early->status) == 0;
    if (opens && early->found && S_ISREG(early->status.stx_mode))
        early->descriptor = host_open(parent, early->name, O_RDONLY | O_NONBLOCK, 0);
}

bool early_lookup_run(struct dentry *parent, struct early_lookup *lookups, size_t count, bool opens)
{
    int descriptor = choose(parent, lookups, count) ? disk_directory(parent, LOWER) : -1;
    if (descriptor < 0)
        return true;
    struct handle *handle = &disk_node_of(parent)->readers[LOWER];
    uint64_t changes = vfs_generation();
    handle_hold(handle);
    kernel_unlock();
    for (size_t i = 0; i < count; i++) {
        if (lookups[i].parent)
            fetch(&lookups[i], descriptor, opens);
    }
    kernel_lock();
    handle_release(handle);
    /* If the host has replaced the directory, its descriptor may have been another's by then. */
    return changes == vfs_generation();
}

void early_lookup_offer(struct early_lookup *early)
{
    latest = early->found ? early : NULL;
}

void early_lookup_begin(struct early_lookup *early, int directory, const char *path)
{
    SCOPED_WALK walk = {0};
    if (!kernel_lock_is_contended() || walk_to_parent(&walk, directory, path) < 0 ||
        walk.last != WALK_NAME || walk.length > NAME_MAX)
        return;
    *(char *)mempcpy(early->name, walk.name, walk.length) = '\0';
    if (early_lookup_run(walk.at, early, 1, true))
        early_lookup_offer(early);
}

void early_lookup_end(struct early_lookup *early)
{
    if (latest == early)
        latest = NULL;
    if (early->parent && early->descriptor >= 0)
        kernel_close_later(early->descriptor);
    dentry_put(early->parent);
}

struct early_lookup *disk_find_early_lookup(const struct dentry *dentry, enum layer layer)
{
    bool matches = latest && layer == LOWER && latest->parent == dentry->parent &&
                   strcmp(latest->name, dentry->name) == 0;
    return matches ? latest : NULL;
}
