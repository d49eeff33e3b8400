/* Unix permissions and the capabilities that override them. There are no ACLs. */
#include "permission.h"

#include <errno.h>

int permission_check_as(const struct credentials *credentials, const struct node *node, int access)
{
    const struct attributes *attributes = &node->attributes;
    mode_t mode = attributes->mode;
    mode_t granted = mode;
    if (credentials->fsuid == attributes->uid)
        granted = mode >> 6;
    else if (credentials_in_group(credentials, attributes->gid))
        granted = mode >> 3;
    if (!(access & ~granted))
        return 0;

    bool only_looks = S_ISDIR(mode) ? !(access & W_OK) : access == R_OK;
    if (only_looks && credentials_capable(credentials, CAP_DAC_READ_SEARCH))
        return 0;
    /* Not even root runs a file that nobody may run. */
    bool overridable = S_ISDIR(mode) || !(access & X_OK) || mode & (S_IXUSR | S_IXGRP | S_IXOTH);
    return overridable && credentials_capable(credentials, CAP_DAC_OVERRIDE) ? 0 : -EACCES;
}

int permission_check(const struct node *node, int access)
{
    mode_t mode = node->attributes.mode;
    if (access & W_OK && node->filesystem->read_only &&
        (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)))
        return -EROFS;
    if (access & X_OK && node->filesystem->no_execute && S_ISREG(mode))
        return -EACCES;
    return permission_check_as(caller->credentials(), node, access);
}

bool permission_capable(int capability)
{
    return credentials_capable(caller->credentials(), capability);
}

bool permission_owns(const struct node *node)
{
    return caller->credentials()->fsuid == node->attributes.uid || permission_capable(CAP_FOWNER);
}

bool permission_keeps_set_group(gid_t group)
{
    return credentials_in_group(caller->credentials(), group) || permission_capable(CAP_FSETID);
}

int permission_to_create(const struct dentry *dentry)
{
    if (dentry->node)
        return -EEXIST;
    return permission_check(dentry->parent->node, W_OK | X_OK);
}

int permission_to_remove(const struct dentry *dentry, bool as_directory)
{
    const struct node *directory = dentry->parent->node;
    int error = permission_check(directory, W_OK | X_OK);
    if (error)
        return error;
    if (directory->attributes.mode & S_ISVTX && !permission_owns(directory) &&
        !permission_owns(dentry->node))
        return -EPERM;
    if (as_directory != dentry_is_directory(dentry))
        return as_directory ? -ENOTDIR : -EISDIR;
    return 0;
}

struct attributes permission_new_attributes(const struct node *directory, mode_t mode)
{
    const struct credentials *credentials = caller->credentials();
    struct attributes attributes = {
        .mode = mode,
        .uid = credentials->fsuid,
        .gid = credentials->fsgid,
    };
    if (directory->attributes.mode & S_ISGID) {
        attributes.gid = directory->attributes.gid;
        if (S_ISDIR(mode))
            attributes.mode |= S_ISGID;
        else if (mode & S_IXGRP && !permission_keeps_set_group(attributes.gid))
            attributes.mode &= ~S_ISGID;
    }
    if (!S_ISLNK(mode))
        attributes.mode &= ~fs_context_umask(caller->fs());
    return attributes;
}
