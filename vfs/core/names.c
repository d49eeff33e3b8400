/* Making and removing names. The checks come in Linux's order, since programs test the errno. */
#include "names.h"

#include "permission.h"
#include "vfs/events/notify.h"
#include "walk.h"

#include <errno.h>

int names_create(struct dentry *dentry, mode_t mode, dev_t device, const char *text)
{
    struct node *directory = dentry->parent->node;
    int error = permission_to_create(dentry);
    if (error)
        return error;
    /* Device 0:0 is a whiteout, which anyone may make. */
    bool is_device = S_ISBLK(mode) || (S_ISCHR(mode) && device);
    if (is_device && !permission_capable(CAP_MKNOD))
        return -EPERM;
    if (!directory->operations->create)
        return S_ISREG(mode) ? -EACCES : -EPERM;
    struct attributes attributes = permission_new_attributes(directory, mode);
    attributes.device = is_device ? device : 0;
    error = directory->operations->create(dentry, &attributes, text);
    if (error)
        return error;
    vfs_changes++;
    if (!dentry->deleted)
        notify_parent(dentry, IN_CREATE, 0);
    return 0;
}

static int find_free_name(int directory, const char *path, bool for_directory,
                          struct dentry **dentry)
{
    SCOPED_WALK walk = {0};
    int error = walk_to_parent(&walk, directory, path);
    if (!error)
        error = walk_child(&walk, dentry);
    if (error)
        return error;
    if ((*dentry)->node)
        return -EEXIST;
    if (walk.trailing_slash && !for_directory)
        return -ENOENT;
    return walk.at->node->filesystem->read_only ? -EROFS : 0;
}

int vfs_create(int directory, const char *path, mode_t mode, dev_t device, const char *text)
{
    LOCK_TREE_FOR_SCOPE();
    SCOPED_DENTRY *dentry = NULL;
    int error = find_free_name(directory, path, S_ISDIR(mode), &dentry);
    return error ? error : names_create(dentry, mode, device, text);
}

int vfs_create_socket_node(const char *path, uint64_t *key)
{
    LOCK_TREE_FOR_SCOPE();
    SCOPED_DENTRY *dentry = NULL;
    int error = find_free_name(AT_FDCWD, path, false, &dentry);
    if (!error)
        error = names_create(dentry, S_IFSOCK | ACCESSPERMS, 0, NULL);
    if (error)
        return error == -EEXIST ? -EADDRINUSE : error;
    /* The key lives only in the node, so that must stay in the cache. */
    dentry_pin(dentry);
    *key = dentry->node->socket_key = file_next_inode_number();
    return 0;
}

int vfs_find_socket_node(const char *path, uint64_t *key)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = vfs_find(AT_FDCWD, path, 0, &dentry);
    if (!error)
        error = permission_check_as(caller->credentials(), dentry->node, W_OK);
    if (error)
        return error;
    *key = dentry->node->socket_key;
    return *key ? 0 : -ECONNREFUSED;
}

/* As with fs.protected_hardlinks, which every distribution turns on. */
static bool may_link_to(const struct node *node)
{
    mode_t mode = node->attributes.mode;
    bool privileged = mode & S_ISUID || (mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP);
    return permission_owns(node) ||
           (S_ISREG(mode) && !privileged && permission_check(node, R_OK | W_OK) == 0);
}

int vfs_link(struct dentry *from, int directory, const char *path)
{
    LOCK_TREE_FOR_SCOPE();
    SCOPED_DENTRY *to = NULL;
    int error = find_free_name(directory, path, false, &to);
    if (error)
        return error;
    struct node *node = from->node;
    const struct node *parent = to->parent->node;
    if (node->filesystem != parent->filesystem)
        return -EXDEV;
    error = may_link_to(node) ? permission_to_create(to) : -EPERM;
    if (error)
        return error;
    if (!parent->operations->link || dentry_is_directory(from))
        return -EPERM;
    if (!node->attributes.links && !node->linkable)
        return -ENOENT;
    error = parent->operations->link(from, to);
    if (error)
        return error;
    to->node = node_get(node);
    node->linkable = false;
    if (node->socket_key)
        dentry_pin(to);
    vfs_changes++;
    notify_node(node, IN_ATTRIB);
    notify_parent(to, IN_CREATE, 0);
    return 0;
}

void names_report_end(struct node *node)
{
    if (!node->attributes.links && !node->opens)
        notify_node(node, IN_DELETE_SELF);
}

void names_report_loss(struct node *node)
{
    if (!S_ISDIR(node->attributes.mode))
        notify_node(node, IN_ATTRIB);
    names_report_end(node);
}

static int find_victim(int directory, const char *path, bool is_directory, struct dentry **victim)
{
    SCOPED_WALK walk = {0};
    int error = walk_to_parent(&walk, directory, path);
    if (error)
        return error;
    if (walk.last != WALK_NAME && !is_directory)
        return -EISDIR;
    if (walk.last != WALK_NAME)
        return walk.last == WALK_DOT ? -EINVAL : walk.last == WALK_DOT_DOT ? -ENOTEMPTY : -EBUSY;
    if (walk.at->node->filesystem->read_only)
        return -EROFS;
    error = walk_child(&walk, victim);
    if (error)
        return error;
    if (!(*victim)->node)
        return -ENOENT;
    if (walk.trailing_slash && !is_directory)
        return dentry_is_directory(*victim) ? -EISDIR : -ENOTDIR;
    return permission_to_remove(*victim, is_directory);
}

int vfs_remove(int directory, const char *path, bool is_directory)
{
    LOCK_TREE_FOR_SCOPE();
    SCOPED_DENTRY *victim = NULL;
    int error = find_victim(directory, path, is_directory, &victim);
    if (error)
        return error;
    const struct node_operations *operations = victim->parent->node->operations;
    if (!operations->remove)
        return -EPERM;
    if (victim->anchored)
        return dentry_is_mount(victim) ? -EBUSY : -ENOTEMPTY;
    error = operations->remove(victim);
    if (error)
        return error;
    names_report_loss(victim->node);
    notify_parent(victim, IN_DELETE, 0);
    dentry_delete(victim);
    return 0;
}
