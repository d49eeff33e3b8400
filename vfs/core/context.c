/* A root, a working directory and a umask, and paths as they look from that root. */
#include "context.h"

#include "permission.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct fs_context *fs_context_create(struct dentry *root, struct dentry *directory, mode_t umask)
{
    struct fs_context *context = malloc(sizeof(*context));
    if (context)
        *context = (struct fs_context){1, dentry_get(root), dentry_get(directory), umask};
    return context;
}

struct fs_context *fs_context_copy(struct fs_context *context)
{
    return fs_context_create(context->root, context->directory, context->umask);
}

struct fs_context *fs_context_get(struct fs_context *context)
{
    context->references++;
    return context;
}

void fs_context_put(struct fs_context *context)
{
    if (!context || --context->references)
        return;
    dentry_put(context->root);
    dentry_put(context->directory);
    free(context);
}

mode_t fs_context_set_umask(struct fs_context *context, mode_t umask)
{
    mode_t old = context->umask;
    context->umask = umask & ACCESSPERMS;
    return old;
}

struct dentry *fs_context_root(const struct fs_context *context)
{
    return context->root;
}

struct dentry *fs_context_directory(const struct fs_context *context)
{
    return context->directory;
}

mode_t fs_context_umask(const struct fs_context *context)
{
    return context->umask;
}

ssize_t dentry_describe(struct dentry *dentry, char *buffer, size_t size)
{
    if (dentry->origin)
        return file_describe(dentry->origin, buffer, size);
    const char *suffix = dentry->deleted ? " (deleted)" : "";
    size_t suffix_length = strlen(suffix);
    if (size < suffix_length + sizeof("/"))
        return -ENAMETOOLONG;
    const char *path = dentry_path(dentry, caller->fs()->root, buffer, size - suffix_length);
    if (!path)
        return -ENAMETOOLONG;
    if (!*path)
        path = "/";
    size_t length = strlen(path);
    memmove(buffer, path, length + 1);
    memcpy(buffer + length, suffix, suffix_length + 1);
    return length + suffix_length;
}

static int check_enterable(const struct dentry *dentry)
{
    return dentry_is_directory(dentry) ? permission_check(dentry->node, X_OK) : -ENOTDIR;
}

static void replace(struct dentry **slot, struct dentry *dentry)
{
    struct dentry *old = *slot;
    *slot = dentry_get(dentry);
    dentry_put(old);
    vfs_changes++;
}

int vfs_enter_directory(struct dentry *dentry)
{
    int error = check_enterable(dentry);
    if (!error)
        replace(&caller->fs()->directory, dentry);
    return error;
}

int vfs_change_root(struct dentry *dentry)
{
    int error = check_enterable(dentry);
    if (error)
        return error;
    if (!permission_capable(CAP_SYS_CHROOT))
        return -EPERM;
    replace(&caller->fs()->root, dentry);
    return 0;
}

ssize_t vfs_working_directory(char *buffer)
{
    const struct fs_context *context = caller->fs();
    if (context->directory->deleted)
        return -ENOENT;
    const char *prefix = dentry_is_within(context->directory, context->root) ? "" : "(unreachable)";
    size_t prefix_length = stpcpy(buffer, prefix) - buffer;
    ssize_t length =
        dentry_describe(context->directory, buffer + prefix_length, PATH_MAX - prefix_length);
    return length < 0 ? length : length + (ssize_t)prefix_length + 1;
}
