/*
 * Changing names and attributes on the host.
 *
 * Each change first copies up and hides what it must, none of which the guest can see, and then
 * makes the one host call that shows.
 */
#include "disk.h"
#include "kernel/host.h"
#include "vfs/core/listing.h"

#include <errno.h>
#include <stdio.h>

#define IMAGINED_NUMBER_BIT (1UL << 47)

static void mark_stale(struct dentry *dentry)
{
    disk_node_of(dentry)->epoch = 0;
}

/* The host's answer may show that the cache is behind it. */
static int checked(int result)
{
    if (result == -ENOENT || result == -EEXIST || result == -EISDIR || result == -ENOTDIR)
        vfs_epoch++;
    return result;
}

/* Where writes go through, only the cache knows that the guest made this file, not the user. */
static void exempt_from_masks(struct dentry *dentry, const struct dentry *name)
{
    if (!disk_of(name->parent->node)->overlay && masks_style(name->parent, name->name) != MASK_NONE)
        dentry_pin(dentry);
}

static int disk_create(struct dentry *dentry, const struct attributes *attributes, const char *text)
{
    if (dentry->deleted)
        return disk_make_upper(dentry, attributes, text);
    int error = disk_copy_up(dentry->parent, true);
    if (!error)
        error = disk_make_upper(dentry, attributes, text);
    if (error)
        return error;
    mark_stale(dentry->parent);
    if (S_ISREG(attributes->mode))
        disk_keep_base(dentry);
    exempt_from_masks(dentry, dentry);
    return 0;
}

static int disk_imagine(struct dentry *dentry, const struct attributes *attributes)
{
    struct disk_node *node = disk_node_create(disk_of(dentry->parent->node), attributes->mode);
    if (!node)
        return -ENOMEM;
    node->node.attributes.uid = attributes->uid;
    node->node.attributes.gid = attributes->gid;
    node->node.attributes.number |= IMAGINED_NUMBER_BIT;
    dentry->node = &node->node;
    return 0;
}

/* Finds two places at once: opening the second directory must not close the first. */
static int locate_both(struct dentry *from, struct dentry *to, struct place places[2])
{
    struct handle *held = &disk_node_of(to->parent)->readers[UPPER];
    handle_hold(held);
    int error = disk_locate(to, UPPER, &places[1]);
    if (!error)
        error = disk_locate(from, UPPER, &places[0]);
    handle_release(held);
    return error;
}

static int link_on_host(struct dentry *from, struct dentry *to)
{
    if (from->node->linkable && !disk_of(from->node)->overlay)
        return disk_name_nameless(from, to);
    struct place places[2];
    int error = locate_both(from, to, places);
    if (!error)
        error = host_link(places[0].directory, places[0].name, places[1].directory, places[1].name);
    from->node->attributes.links += !error;
    return error;
}

static int disk_link(struct dentry *from, struct dentry *to)
{
    if (dentry_is_mount(from))
        return -EXDEV;
    int error = disk_copy_up(from, true);
    if (!error)
        error = disk_copy_up(to->parent, true);
    if (!error)
        error = link_on_host(from, to);
    if (error)
        return checked(error);
    mark_stale(from);
    mark_stale(to->parent);
    disk_keep_base(to);
    exempt_from_masks(to, to);
    return 0;
}

/* The dentry's name has left the host, or the guest's view of it. */
static void count_removal(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    struct attributes *attributes = &node->node.attributes;
    node->epoch = 0;
    if (node->in[UPPER] && !S_ISDIR(attributes->mode) && attributes->links > 1) {
        attributes->links--;
        return;
    }
    attributes->links = 0;
    node->removed = true;
    disk_node_unshare(node);
    /* A record that stays behind does no harm: the next file with this number clears it. */
    if (node->in[UPPER])
        journal_forget_inode(disk_of(dentry->node), &node->identity[UPPER]);
}

/* The host judges a directory that is only in the upper layer. */
static int check_replaceable(struct dentry *dentry)
{
    const struct disk_node *node = disk_node_of(dentry);
    if (node->stand_in && !disk_of(dentry->node)->overlay)
        return -EACCES;
    return dentry_is_directory(dentry) && node->in[LOWER] ? directory_check_empty(dentry) : 0;
}

static int touch_directory(struct dentry *directory)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    int descriptor = disk_directory(directory, UPPER);
    return descriptor < 0 ? descriptor : host_set_times(descriptor, times);
}

/* Takes a lower directory out of a node and of all that are cached below it. */
static void drop_lower_halves(struct dentry *top)
{
    for (struct dentry *dentry = top; dentry;) {
        bool merged = dentry_is_directory(dentry) && disk_node_of(dentry)->in[LOWER];
        if (merged) {
            disk_node_of(dentry)->in[LOWER] = false;
            handle_close(&disk_node_of(dentry)->readers[LOWER]);
            mark_stale(dentry);
        }
        struct list_link *next = merged ? dentry->children.first : NULL;
        for (; !next && dentry != top; dentry = dentry->parent)
            next = dentry->sibling.next;
        dentry = LIST_ITEM(next, struct dentry, sibling);
    }
}

/* From here on the upper entry alone has this name. */
static int make_opaque(struct dentry *dentry)
{
    int error = journal_hide(dentry);
    if (!error)
        drop_lower_halves(dentry);
    return error;
}

static int disk_remove(struct dentry *dentry)
{
    int error = check_replaceable(dentry);
    if (!error)
        error = disk_copy_up(dentry->parent, true);
    if (!error && !disk_node_of(dentry)->in[UPPER])
        error = touch_directory(dentry->parent);
    if (!error)
        error = make_opaque(dentry);
    if (!error && disk_node_of(dentry)->in[UPPER]) {
        struct place place;
        int flags = dentry_is_directory(dentry) ? AT_REMOVEDIR : 0;
        disk_keep_reachable(dentry);
        error = disk_locate(dentry, UPPER, &place);
        if (!error)
            error = checked(host_unlink(place.directory, place.name, flags));
    }
    if (error)
        return error;
    count_removal(dentry);
    mark_stale(dentry->parent);
    return 0;
}

static int copy_up_visited(struct dentry *dentry, UNUSED void *context)
{
    int error = disk_copy_up(dentry, true);
    /* Other tasks may run, but this one cannot stop half way for a signal. */
    disk_copying = true;
    int interrupted UNUSED = wait_breathe();
    disk_copying = false;
    return error ? error : disk_node_of(dentry)->in[LOWER];
}

static int refuse_masked(struct dentry *dentry, UNUSED void *context)
{
    return disk_node_of(dentry)->stand_in ? -EACCES : 1;
}

/* Leaves the entry whole in the upper layer, with nothing of the lower one showing behind it. */
static int prepare_to_move(struct dentry *dentry)
{
    const struct disk *disk = disk_of(dentry->node);
    if (!disk->overlay)
        return masks_exist() ? directory_visit(dentry, refuse_masked, NULL) : 0;
    int error = dentry_is_directory(dentry) ? directory_visit(dentry, copy_up_visited, NULL)
                                            : disk_copy_up(dentry, true);
    return error ? error : make_opaque(dentry);
}

static int prepare_to_replace(struct dentry *dentry)
{
    disk_keep_reachable(dentry);
    if (!disk_node_of(dentry)->in[LOWER])
        return 0;
    if (!dentry_is_directory(dentry))
        return journal_note_lower(dentry, 0);
    int error = disk_copy_up(dentry, true);
    return error ? error : make_opaque(dentry);
}

static int disk_rename(struct dentry *from, struct dentry *to, unsigned flags)
{
    bool replaces = to->node && !(flags & RENAME_EXCHANGE);
    struct place places[2];
    int error = replaces ? check_replaceable(to) : 0;
    if (!error)
        error = prepare_to_move(from);
    if (!error)
        error = disk_copy_up(to->parent, true);
    if (!error && to->node)
        error = replaces ? prepare_to_replace(to) : prepare_to_move(to);
    if (!error)
        error = locate_both(from, to, places);
    if (!error)
        error = host_rename(places[0].directory, places[0].name, places[1].directory,
                            places[1].name, flags);
    if (error)
        return checked(error);
    disk_record_rename(from, to, flags & RENAME_EXCHANGE);
    disk_keep_base(to);
    if (replaces)
        count_removal(to);
    else if (to->node)
        mark_stale(to);
    mark_stale(from);
    mark_stale(from->parent);
    mark_stale(to->parent);
    exempt_from_masks(from, to);
    return 0;
}

static uint16_t flags_to_record(const struct disk_node *node, const struct attributes *after,
                                unsigned changes)
{
    const struct attributes *before = &node->node.attributes;
    uint16_t flags = node->recorded;
    if (changes & CHANGE_MODE && disk_host_mode(after->mode) != after->mode)
        flags |= OVERLAY_MODE;
    if (after->uid != before->uid || after->gid != before->gid)
        flags |= OVERLAY_OWNER;
    if (S_ISLNK(after->mode) && changes & (CHANGE_ACCESSED | CHANGE_MODIFIED))
        flags |= OVERLAY_TIMES;
    return flags;
}

static int change_host_file(struct dentry *dentry, const struct attributes *wanted, mode_t mode,
                            unsigned changes)
{
    int descriptor =
        dentry_is_directory(dentry) ? disk_directory(dentry, UPPER) : disk_reader(dentry);
    if (descriptor < 0)
        return descriptor;
    const struct timespec omit = {.tv_nsec = UTIME_OMIT};
    const struct timespec times[2] = {changes & CHANGE_ACCESSED ? wanted->accessed : omit,
                                      changes & CHANGE_MODIFIED ? wanted->modified : omit};
    /* For the changes that only the journal holds, setting the mode again moves ctime. */
    int error = changes & (CHANGE_ACCESSED | CHANGE_MODIFIED)
                    ? host_set_times(descriptor, times)
                    : host_set_mode(descriptor, disk_host_mode(mode) & ALLPERMS);
    return error == -EBADF ? -EACCES : error;
}

static int disk_set_attributes(struct dentry *dentry, const struct attributes *wanted,
                               unsigned changes)
{
    struct disk_node *node = disk_node_of(dentry);
    bool overlay = disk_of(dentry->node)->overlay;
    if (changes & CHANGE_EXTENDED && !overlay)
        return -EOPNOTSUPP;
    int error = disk_make_writable(dentry, true);
    if (error)
        return error;
    if (disk_is_exact() && !(node->recorded & (OVERLAY_MODE | OVERLAY_OWNER)))
        return disk_set_attributes_exactly(dentry, wanted, changes);
    struct attributes after = node->node.attributes;
    node_apply_changes(&after, wanted, changes);
    uint16_t flags = flags_to_record(node, &after, changes);
    mode_t host_type = node->identity[UPPER].type;
    bool on_host = S_ISREG(host_type) || S_ISDIR(host_type);
    /* The host's own FIFOs, sockets and devices are never opened, so they cannot be changed. */
    if (!on_host && !S_ISLNK(host_type))
        return -EPERM;
    /* Written through, a new owner alone must leave the host's mode as it is. */
    if (on_host && (overlay || changes & ~CHANGE_OWNER))
        error = change_host_file(dentry, wanted, after.mode, changes);
    if (!error && (flags || changes & CHANGE_EXTENDED))
        error = journal_record_inode(node, &node->identity[UPPER], &after, flags);
    if (!error)
        node->recorded = flags;
    node->epoch = 0;
    return error;
}

const struct node_operations disk_operations = {
    .lookup = disk_lookup,
    .list = disk_list,
    .refresh = disk_refresh,
    .read_link = disk_read_link,
    .open = disk_open,
    .set_attributes = disk_set_attributes,
    .lockable = disk_lockable,
    .release = disk_node_release,
    .revalidate = disk_revalidate,
    .create = disk_create,
    .imagine = disk_imagine,
    .link = disk_link,
    .remove = disk_remove,
    .rename = disk_rename,
    .sync_directory = disk_sync,
    .watch = disk_watch,
    .unwatch = disk_unwatch,
    .notified = disk_notified,
};
