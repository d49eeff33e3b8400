/*
 * The path walk. One component at a time, and only through dentries, so the host never resolves a
 * symlink or ".." for the guest. A symlink's text is spliced in front of the rest of the path:
 * there is no recursion, and the text is bounded by the number of links.
 */
#include "walk.h"

#include "context.h"
#include "kernel/scan.h"
#include "permission.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SYMLINKS_MAX 40
#define RESOLVE_SCOPED (RESOLVE_BENEATH | RESOLVE_IN_ROOT)

void walk_end(struct walk *walk)
{
    dentry_put(walk->at);
    dentry_put(walk->scope);
    free(walk->text);
}

static int check_crossing(const struct walk *walk, const struct dentry *next)
{
    if (!(walk->resolve & RESOLVE_NO_XDEV) || !walk->at || !next->node)
        return 0;
    return next->node->filesystem == walk->at->node->filesystem ? 0 : -EXDEV;
}

/* Takes over the reference. */
static void move_to(struct walk *walk, struct dentry *next)
{
    dentry_put(walk->at);
    walk->at = next;
}

static int jump_to_root(struct walk *walk)
{
    int error = walk->resolve & RESOLVE_BENEATH ? -EXDEV : check_crossing(walk, walk->root);
    if (!error)
        move_to(walk, dentry_get(walk->root));
    return error;
}

static int find_descriptor(int descriptor, struct dentry **found)
{
    if (descriptor == AT_FDCWD) {
        *found = dentry_get(caller->fs()->directory);
        return 0;
    }
    struct file *file = descriptor_table_peek(caller->descriptors(), descriptor, NULL);
    if (!file)
        return -EBADF;
    *found = dentry_for_file(file);
    return *found ? 0 : -ENOMEM;
}

static int start(struct walk *walk, int directory, const char *path)
{
    if (!*path)
        return -ENOENT;
    if (!walk->credentials)
        walk->credentials = caller->credentials();
    if (!walk->root)
        walk->root = caller->fs()->root;
    if (*path == '/' && !(walk->resolve & RESOLVE_IN_ROOT))
        return jump_to_root(walk);
    int error = find_descriptor(directory, &walk->at);
    if (error)
        return error;
    if (walk->resolve & RESOLVE_SCOPED)
        walk->root = walk->scope = dentry_get(walk->at);
    return dentry_is_directory(walk->at) ? 0 : -ENOTDIR;
}

/* Takes the next component of rest. Returns whether it is the last. */
static bool take_component(struct walk *walk, const char *rest)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a spliced link has set the text. */
    while (*rest == '/')
        rest++;
    const char *end = strchrnul(rest, '/');
    walk->name = rest;
    walk->length = end - rest;
    walk->trailing_slash = *end == '/';
    walk->last = walk->length ? WALK_NAME : WALK_ROOT;
    if (rest[0] == '.' && walk->length == 1)
        walk->last = WALK_DOT;
    else if (rest[0] == '.' && rest[1] == '.' && walk->length == 2)
        walk->last = WALK_DOT_DOT;
    while (*end == '/')
        end++;
    return *end == '\0';
}

int walk_child(struct walk *walk, struct dentry **child)
{
    struct dentry *at = walk->at;
    if (walk->last == WALK_NAME)
        return dentry_lookup(at, walk->name, walk->length, child);
    bool at_top = at == walk->root || !at->parent;
    if (walk->last == WALK_DOT_DOT && at_top && walk->resolve & RESOLVE_BENEATH)
        return -EXDEV;
    *child = dentry_get(walk->last == WALK_DOT_DOT && !at_top ? at->parent : at);
    return 0;
}

static int follow_magic_link(struct walk *walk, struct dentry **dentry)
{
    if (walk->resolve & RESOLVE_NO_MAGICLINKS)
        return -ELOOP;
    if (walk->resolve & RESOLVE_SCOPED)
        return -EXDEV;
    struct dentry *target;
    int error = (*dentry)->node->operations->follow(*dentry, &target);
    if (error)
        return error;
    dentry_put(*dentry);
    *dentry = target;
    return check_crossing(walk, target);
}

/* Leaves the new rest of the path in walk->text. */
static int splice_link(struct walk *walk, struct dentry *link)
{
    const char *rest = walk->name + walk->length;
    size_t rest_size = strlen(rest) + 1;
    char *text = malloc(PATH_MAX + rest_size);
    if (!text)
        return -ENOMEM;
    ssize_t length = vfs_read_link(link, text);
    if (length <= 0) {
        free(text);
        return length ? length : -ENOENT;
    }
    memcpy(text + length, rest, rest_size);
    free(walk->text);
    walk->text = text;
    return *text == '/' ? jump_to_root(walk) : 0;
}

/* Resolves the present component. *found is NULL if it was a symlink that has been spliced in. */
static int step(struct walk *walk, bool follow, struct dentry **found)
{
    *found = NULL;
    SCOPED_DENTRY *child = NULL;
    int error = walk_child(walk, &child);
    if (!error)
        error = check_crossing(walk, child);
    if (error)
        return error;
    if (follow && dentry_is_symlink(child)) {
        if (++walk->links > SYMLINKS_MAX || walk->resolve & RESOLVE_NO_SYMLINKS)
            return -ELOOP;
        if (!child->node->operations->follow)
            return splice_link(walk, child);
        error = follow_magic_link(walk, &child);
        if (error)
            return error;
    }
    *found = child;
    child = NULL;
    return 0;
}

static int advance(struct walk *walk, const char *rest)
{
    for (;;) {
        bool is_last = take_component(walk, rest);
        if (walk->last == WALK_ROOT)
            return 0;
        int error = permission_check_as(walk->credentials, walk->at->node, X_OK);
        if (error || is_last)
            return error;
        struct dentry *next;
        error = step(walk, true, &next);
        if (error)
            return error;
        if (!next) {
            rest = walk->text;
            continue;
        }
        move_to(walk, next);
        if (!dentry_is_directory(next))
            return next->node ? -ENOTDIR : -ENOENT;
        rest = walk->name + walk->length;
    }
}

int walk_to_parent(struct walk *walk, int directory, const char *path)
{
    vfs_epoch_update();
    int error = start(walk, directory, path);
    return error ? error : advance(walk, path);
}

int walk_finish(struct walk *walk, bool follow, struct dentry **found)
{
    for (;;) {
        int error = step(walk, follow || walk->trailing_slash, found);
        if (error || *found)
            return error;
        error = advance(walk, walk->text);
        if (error)
            return error;
    }
}

int walk_find(struct walk *walk, int directory, const char *path, int flags, struct dentry **found)
{
    if (!*path && flags & AT_EMPTY_PATH) {
        vfs_epoch_update();
        return find_descriptor(directory, found);
    }
    SCOPED_DENTRY *dentry = NULL;
    int error = walk_to_parent(walk, directory, path);
    if (!error)
        error = walk_finish(walk, !(flags & AT_SYMLINK_NOFOLLOW), &dentry);
    if (error)
        return error;
    if (!dentry->node)
        return -ENOENT;
    if (walk->trailing_slash && !dentry_is_directory(dentry))
        return -ENOTDIR;
    scan_lookups += walk->at->scan != NULL;
    *found = dentry;
    dentry = NULL;
    return 0;
}

int vfs_find(int directory, const char *path, int flags, struct dentry **dentry)
{
    SCOPED_WALK walk = {0};
    return walk_find(&walk, directory, path, flags, dentry);
}

ssize_t vfs_read_link(struct dentry *dentry, char *buffer)
{
    if (!dentry_is_symlink(dentry) || !dentry->node->operations->read_link)
        return -EINVAL;
    return dentry->node->operations->read_link(dentry, buffer);
}
