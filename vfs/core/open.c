/*
 * Opening. The tree lock is held while a name is found and made, and never while the file itself is
 * opened, since a FIFO or a terminal may wait for as long as the guest likes.
 */
#include "kernel/streams.h"
#include "listing.h"
#include "names.h"
#include "permission.h"
#include "vfs/events/notify.h"
#include "vfs/file/locks.h"
#include "walk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#define RESOLVE_KNOWN \
    (RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH | \
     RESOLVE_IN_ROOT | RESOLVE_CACHED)
/* These act during the open, and F_GETFL does not show them. */
#define OPEN_FLAGS_SPENT (O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC)

static int access_wanted(int flags)
{
    static const int by_mode[] = {R_OK, W_OK, R_OK | W_OK, R_OK | W_OK};
    return by_mode[flags & O_ACCMODE] | (flags & O_TRUNC ? W_OK : 0);
}

static int check_open(const struct node *node, int flags, int access)
{
    mode_t mode = node->attributes.mode;
    if (S_ISLNK(mode))
        return -ELOOP;
    if (S_ISDIR(mode) && access & W_OK)
        return -EISDIR;
    if ((S_ISCHR(mode) || S_ISBLK(mode)) && !node->filesystem->devices && node->filesystem->root)
        return -EACCES;
    int error = permission_check(node, access);
    if (error)
        return error;
    if (flags & O_NOATIME && !permission_owns(node))
        return -EPERM;
    return access & W_OK && node->programs ? -ETXTBSY : 0;
}

static int open_regular(struct file *file)
{
    struct node *node = file->node;
    if (!node->operations->open)
        return -EACCES;
    if (file_is_writable(file)) {
        file->counts_as_writer = true;
        node->writers++;
        node->writer_opens++;
        vfs_content_changes++;
    }
    int error = leases_break(node, file->flags);
    return error ? error : node->operations->open(file);
}

static int attach_operations(struct file *file, struct file *origin)
{
    struct node *node = file->node;
    if (origin)
        return origin->operations->reopen ? origin->operations->reopen(origin, file) : -ENXIO;
    dev_t device = node->attributes.device;
    switch (node->attributes.mode & S_IFMT) {
    case S_IFREG:
        return open_regular(file);
    case S_IFDIR:
        file->operations = &directory_file_operations;
        return 0;
    case S_IFIFO:
        return fifo_open(file, &node->pipe);
    case S_IFCHR:
        return device_open(file, major(device), minor(device));
    default:
        return -ENXIO;
    }
}

/* No permission is checked. */
static int open_dentry(struct dentry *dentry, int flags, struct file **opened)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no error is above zero. */
    bool reopens = dentry->origin && !(flags & O_PATH);
    SCOPED_FILE *file = NULL;
    int error = file_create(reopens ? NULL : dentry, dentry->node, flags, &file);
    if (error)
        return error;
    if (!(flags & O_PATH)) {
        file->counts_as_open = true;
        file->node->opens++;
        error = attach_operations(file, dentry->origin);
        if (error)
            return error;
        file->flags |= OPEN_LARGE_FILE;
    }
    file->flags &= ~OPEN_FLAGS_SPENT;
    *opened = file_get(file);
    return 0;
}

static void announce(struct file *file)
{
    file->reports_close = true;
    notify_file(file, IN_OPEN);
}

static int truncate_dentry(struct dentry *dentry, int64_t length)
{
    SCOPED_FILE *file = NULL;
    int error = open_dentry(dentry, O_WRONLY | (length ? 0 : O_TRUNC), &file);
    /* A generated file has no length to set. */
    return error || !file->operations->truncate ? error : file_truncate(file, length);
}

int vfs_truncate(struct dentry *dentry, int64_t length)
{
    if (!S_ISREG(dentry->node->attributes.mode))
        return dentry_is_directory(dentry) ? -EISDIR : -EINVAL;
    int error = check_open(dentry->node, 0, W_OK);
    return error ? error : truncate_dentry(dentry, length);
}

static int open_found(struct dentry *dentry, int flags, bool created, struct file **opened)
{
    if (flags & O_PATH)
        return open_dentry(dentry, flags, opened);
    SCOPED_FILE *file = NULL;
    int error = created ? 0 : check_open(dentry->node, flags, access_wanted(flags));
    if (!error)
        error = open_dentry(dentry, flags, &file);
    if (error)
        return error;
    file->created = created;
    announce(file);
    if (flags & O_TRUNC && !created && file->operations->truncate) {
        error = file_is_writable(file) ? file_truncate(file, 0) : truncate_dentry(dentry, 0);
        if (error)
            return error;
    }
    *opened = file_get(file);
    return 0;
}

static void set_hidden(struct file *file, bool hidden)
{
    file->is_hidden = hidden;
    file->counts_as_open = file->reports_close = !hidden;
    file->node->hidden_opens += hidden ? 1 : -1;
    file->node->opens += hidden ? -1 : 1;
}

int vfs_open_hidden(struct dentry *dentry, int flags, struct file **file)
{
    int error = dentry_is_unobserved(dentry) ? open_found(dentry, flags, false, file) : -EBUSY;
    if (!error)
        set_hidden(*file, true);
    return error;
}

void file_reveal(struct file *file)
{
    set_hidden(file, false);
}

bool dentry_is_unobserved(const struct dentry *dentry)
{
    const struct node *node = dentry->node;
    return !dentry->deleted && !node->filesystem->uncached && !node->locks &&
           list_is_empty(&node->leases) && list_is_empty(&node->watchers) &&
           (!dentry->parent || list_is_empty(&dentry->parent->node->watchers));
}

/* Returns 1 if it made the file, and 0 if that was there. */
static int find_or_create(int directory, const char *path, const struct open_how *how,
                          struct dentry **dentry)
{
    LOCK_TREE_FOR_SCOPE();
    SCOPED_WALK walk = {.resolve = how->resolve};
    int error = walk_to_parent(&walk, directory, path);
    if (error)
        return error;
    if (walk.last == WALK_NAME && walk.trailing_slash)
        return -EISDIR;
    error = walk_finish(&walk, !(how->flags & (O_EXCL | O_NOFOLLOW)), dentry);
    if (error)
        return error;
    if ((*dentry)->node && how->flags & O_EXCL)
        return -EEXIST;
    if (dentry_is_directory(*dentry) || walk.trailing_slash)
        return -EISDIR;
    if ((*dentry)->node)
        return 0;
    error = names_create(*dentry, S_IFREG | how->mode, 0, NULL);
    return error ? error : 1;
}

static int find_existing(int directory, const char *path, const struct open_how *how,
                         struct dentry **dentry)
{
    SCOPED_WALK walk = {.resolve = how->resolve};
    int flags = how->flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    int error = walk_find(&walk, directory, path, flags, dentry);
    if (error)
        return error;
    return how->flags & O_DIRECTORY && !dentry_is_directory(*dentry) ? -ENOTDIR : 0;
}

/* Returns 1, as find_or_create does. */
static int create_temporary(int directory, const char *path, const struct open_how *how,
                            struct dentry **dentry)
{
    LOCK_TREE_FOR_SCOPE();
    SCOPED_DENTRY *parent = NULL;
    int error = find_existing(directory, path, how, &parent);
    if (error)
        return error;
    char name[sizeof("#18446744073709551615")];
    int length = snprintf(name, sizeof(name), "#%lu", file_next_inode_number());
    *dentry = dentry_create(parent, name, length);
    if (!*dentry)
        return -ENOMEM;
    (*dentry)->deleted = true;
    error = names_create(*dentry, S_IFREG | how->mode, 0, NULL);
    if (error)
        return error;
    (*dentry)->node->linkable = !(how->flags & O_EXCL);
    return 1;
}

static int check_how(const struct open_how *how)
{
    uint64_t flags = how->flags;
    bool creates = flags & (O_CREAT | OPEN_TEMPORARY);
    if (flags & ~(uint64_t)OPEN_FLAGS_KNOWN || how->resolve & ~(uint64_t)RESOLVE_KNOWN ||
        (how->resolve & RESOLVE_BENEATH && how->resolve & RESOLVE_IN_ROOT) ||
        how->mode & ~(uint64_t)(creates ? ALLPERMS : 0) ||
        (flags & O_CREAT && flags & O_DIRECTORY) ||
        (flags & O_PATH && flags & ~(uint64_t)OPEN_FLAGS_WITH_PATH))
        return -EINVAL;
    if (flags & OPEN_TEMPORARY && (!(flags & O_DIRECTORY) || (flags & O_ACCMODE) == O_RDONLY))
        return -EINVAL;
    return how->resolve & RESOLVE_CACHED && (creates || flags & O_TRUNC) ? -EAGAIN : 0;
}

int vfs_open_how(int directory, const char *path, const struct open_how *how, struct file **file)
{
    int result = check_how(how);
    if (result)
        return result;
    SCOPED_DENTRY *dentry = NULL;
    if (how->flags & OPEN_TEMPORARY) {
        result = create_temporary(directory, path, how, &dentry);
    } else if (how->flags & O_CREAT) {
        result = find_or_create(directory, path, how, &dentry);
        /* The host made it since we last looked, and the cache now knows. */
        if (result == -EEXIST && !(how->flags & O_EXCL)) {
            dentry_put(dentry);
            dentry = NULL;
            result = find_or_create(directory, path, how, &dentry);
        }
    } else {
        result = find_existing(directory, path, how, &dentry);
    }
    return result < 0 ? result : open_found(dentry, how->flags, result, file);
}

int vfs_open(int directory, const char *path, int flags, mode_t mode, struct file **file)
{
    /* Unlike openat2, open ignores what it has no use for. */
    struct open_how how = {.flags =
                               flags & (flags & O_PATH ? OPEN_FLAGS_WITH_PATH : OPEN_FLAGS_KNOWN)};
    if (how.flags & (O_CREAT | OPEN_TEMPORARY))
        how.mode = mode & ALLPERMS;
    if (how.flags & (O_SYNC & ~O_DSYNC))
        how.flags |= O_DSYNC;
    return vfs_open_how(directory, path, &how, file);
}

int vfs_open_program(int directory, const char *path, int flags, struct file **file)
{
    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    SCOPED_DENTRY *dentry = NULL;
    int error = vfs_find(directory, path, flags, &dentry);
    if (error)
        return error;
    struct node *node = dentry->node;
    if (!S_ISREG(node->attributes.mode) || dentry->origin)
        return dentry_is_symlink(dentry) ? -ELOOP : -EACCES;
    error = permission_check(node, X_OK);
    if (!error)
        error = node->writers ? -ETXTBSY : open_dentry(dentry, O_RDONLY, file);
    if (error)
        return error;
    (*file)->counts_as_program = true;
    node->programs++;
    announce(*file);
    return 0;
}
