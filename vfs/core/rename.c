/*
 * Renaming. All the memory that the dentries will need is taken before the file system acts, so the
 * cache cannot fall out of step with it.
 */
#include "names.h"
#include "permission.h"
#include "vfs/events/notify.h"
#include "walk.h"

#include <errno.h>
#include <stdio.h>

struct rename_side {
    struct walk walk;
    struct dentry *dentry;
};

static void release_side(struct rename_side *side)
{
    dentry_put(side->dentry);
    walk_end(&side->walk);
}

static int find_both(struct rename_side *from, struct rename_side *to, unsigned flags)
{
    const struct filesystem *filesystem = from->walk.at->node->filesystem;
    if (filesystem != to->walk.at->node->filesystem)
        return -EXDEV;
    if (from->walk.last != WALK_NAME)
        return -EBUSY;
    if (to->walk.last != WALK_NAME)
        return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (filesystem->read_only)
        return -EROFS;
    int error = walk_child(&from->walk, &from->dentry);
    if (error)
        return error;
    return from->dentry->node ? walk_child(&to->walk, &to->dentry) : -ENOENT;
}

static int check_shapes(const struct rename_side *from, const struct rename_side *to,
                        unsigned flags)
{
    bool exchange = flags & RENAME_EXCHANGE;
    if (flags & RENAME_NOREPLACE && to->dentry->node)
        return -EEXIST;
    if (exchange && !to->dentry->node)
        return -ENOENT;
    if (to->walk.trailing_slash && !dentry_is_directory(exchange ? to->dentry : from->dentry))
        return -ENOTDIR;
    if (from->walk.trailing_slash && !dentry_is_directory(from->dentry))
        return -ENOTDIR;
    if (dentry_is_within(to->walk.at, from->dentry))
        return -EINVAL;
    if (dentry_is_within(from->walk.at, to->dentry))
        return exchange ? -EINVAL : -ENOTEMPTY;
    return 0;
}

static int check_permissions(const struct dentry *from, const struct dentry *to, bool exchange)
{
    int error = permission_to_remove(from, dentry_is_directory(from));
    if (error)
        return error;
    error = to->node ? permission_to_remove(to, dentry_is_directory(exchange ? to : from))
                     : permission_to_create(to);
    if (error)
        return error;
    if (!from->parent->node->operations->rename)
        return -EPERM;
    /* A directory that changes its parent has its ".." rewritten. */
    if (from->parent != to->parent) {
        if (dentry_is_directory(from))
            error = permission_check(from->node, W_OK);
        if (!error && exchange && dentry_is_directory(to))
            error = permission_check(to->node, W_OK);
    }
    return !error && (from->anchored || to->anchored) ? -EBUSY : error;
}

static void report_move(struct dentry *moved, struct dentry *place_left)
{
    uint32_t cookie = notify_next_cookie();
    struct dentry before = {.parent = place_left->parent, .name = place_left->name};
    before.node = moved->node;
    notify_parent(&before, IN_MOVED_FROM, cookie);
    notify_parent(moved, IN_MOVED_TO, cookie);
    notify_node(moved->node, IN_MOVE_SELF);
}

static int move(struct dentry *from, struct dentry *to, bool exchange)
{
    /* A replaced file keeps its dentry, so another takes its place and swaps with the mover. */
    bool replaces = to->node && !exchange;
    SCOPED_DENTRY *partner =
        replaces ? dentry_create(to->parent, to->name, to->name_length) : dentry_get(to);
    if (!partner || dentry_prepare_move(from) < 0 || dentry_prepare_move(partner) < 0)
        return -ENOMEM;
    int error = from->parent->node->operations->rename(from, to, exchange ? RENAME_EXCHANGE : 0);
    if (error)
        return error;
    if (replaces) {
        dentry_delete(to);
        dentry_cache(partner);
    }
    dentry_exchange(from, partner);
    report_move(from, partner);
    if (exchange)
        report_move(partner, from);
    if (replaces)
        names_report_loss(to->node);
    return 0;
}

int vfs_rename(int from_directory, const char *from_path, int to_directory, const char *to_path,
               unsigned flags)
{
    LOCK_TREE_FOR_SCOPE();
    CLEANUP(release_side) struct rename_side from = {0};
    CLEANUP(release_side) struct rename_side to = {0};
    int error = walk_to_parent(&from.walk, from_directory, from_path);
    if (!error)
        error = walk_to_parent(&to.walk, to_directory, to_path);
    if (!error)
        error = find_both(&from, &to, flags);
    if (!error)
        error = check_shapes(&from, &to, flags);
    if (error || from.dentry->node == to.dentry->node)
        return error;
    error = check_permissions(from.dentry, to.dentry, flags & RENAME_EXCHANGE);
    return error ? error : move(from.dentry, to.dentry, flags & RENAME_EXCHANGE);
}
