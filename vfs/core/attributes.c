/* Looking at and changing a file's mode, owner and times, with Linux's rules on who may. */
#include "permission.h"
#include "vfs/events/notify.h"
#include "vfs/file/regular.h"
#include "walk.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#define STATFS_FLAGS_VALID 0x20
#define SECURE_NO_SETUID_FIXUP_BIT 4

int attributes_change(struct dentry *dentry, const struct attributes *wanted, unsigned changes)
{
    struct node *node = dentry->node;
    if (!node->operations->set_attributes)
        return -EPERM;
    int error = node->operations->set_attributes(dentry, wanted, changes);
    if (error)
        return error;
    node_apply_changes(&node->attributes, wanted, changes);
    vfs_changes++;
    /* Linux reports one time set alone as an access or a modification. */
    if (changes == CHANGE_ACCESSED || changes == CHANGE_MODIFIED)
        notify_dentry(dentry, changes == CHANGE_ACCESSED ? IN_ACCESS : IN_MODIFY);
    else if (changes)
        notify_dentry(dentry, IN_ATTRIB);
    return 0;
}

/* Without group execute permission the set-group bit grants nothing, and a member may keep it. */
static mode_t without_privileges(const struct attributes *attributes)
{
    mode_t mode = attributes->mode & ~S_ISUID;
    if (mode & S_IXGRP || !permission_keeps_set_group(attributes->gid))
        mode &= ~S_ISGID;
    return mode;
}

int attributes_drop_privileges(struct dentry *dentry)
{
    const struct attributes *attributes = &dentry->node->attributes;
    if (!(attributes->mode & (S_ISUID | S_ISGID)) || permission_capable(CAP_FSETID))
        return 0;
    struct attributes wanted = {.mode = without_privileges(attributes)};
    return wanted.mode == attributes->mode ? 0 : attributes_change(dentry, &wanted, CHANGE_MODE);
}

int vfs_set_mode(struct dentry *dentry, mode_t mode)
{
    const struct node *node = dentry->node;
    if (node->filesystem->read_only)
        return -EROFS;
    if (dentry_is_symlink(dentry) || !(node->attributes.mode & S_IFMT))
        return -EOPNOTSUPP;
    if (!permission_owns(node))
        return -EPERM;
    struct attributes wanted = {.mode = (node->attributes.mode & S_IFMT) | (mode & ALLPERMS)};
    if (!permission_keeps_set_group(node->attributes.gid))
        wanted.mode &= ~S_ISGID;
    return attributes_change(dentry, &wanted, CHANGE_MODE);
}

static bool may_give_away(const struct attributes *attributes, uid_t uid, gid_t gid)
{
    const struct credentials *credentials = caller->credentials();
    if (credentials_capable(credentials, CAP_CHOWN) || (uid == (uid_t)-1 && gid == (gid_t)-1))
        return true;
    return credentials->fsuid == attributes->uid && (uid == (uid_t)-1 || uid == attributes->uid) &&
           (gid == (gid_t)-1 || gid == attributes->gid || credentials_in_group(credentials, gid));
}

int vfs_set_owner(struct dentry *dentry, uid_t uid, gid_t gid)
{
    const struct node *node = dentry->node;
    if (node->filesystem->read_only)
        return -EROFS;
    if (!may_give_away(&node->attributes, uid, gid))
        return -EPERM;
    struct attributes wanted = node->attributes;
    unsigned changes = uid == (uid_t)-1 && gid == (gid_t)-1 ? 0 : CHANGE_OWNER;
    if (!dentry_is_directory(dentry))
        wanted.mode = without_privileges(&wanted);
    if (wanted.mode != node->attributes.mode) {
        if (!permission_owns(node))
            return -EPERM;
        changes |= CHANGE_MODE;
    }
    wanted.uid = uid == (uid_t)-1 ? wanted.uid : uid;
    wanted.gid = gid == (gid_t)-1 ? wanted.gid : gid;
    return attributes_change(dentry, &wanted, changes);
}

int vfs_set_times(struct dentry *dentry, const struct timespec times[2])
{
    const struct node *node = dentry->node;
    if (node->filesystem->read_only)
        return -EROFS;
    if (!permission_owns(node)) {
        bool touch = times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW;
        int error = touch ? permission_check(node, W_OK) : -EPERM;
        if (error)
            return error;
    }
    struct attributes wanted = {.accessed = times[0], .modified = times[1]};
    unsigned changes = (times[0].tv_nsec == UTIME_OMIT ? 0 : CHANGE_ACCESSED) |
                       (times[1].tv_nsec == UTIME_OMIT ? 0 : CHANGE_MODIFIED);
    return attributes_change(dentry, &wanted, changes);
}

static int access_as(const struct credentials *credentials, int directory, const char *path,
                     int mode, int flags)
{
    SCOPED_WALK walk = {.credentials = credentials};
    SCOPED_DENTRY *dentry = NULL;
    int error = walk_find(&walk, directory, path, flags, &dentry);
    if (error)
        return error;
    if (permission_check(dentry->node, mode) == -EROFS)
        return -EROFS;
    return permission_check_as(credentials, dentry->node, mode);
}

int vfs_access(int directory, const char *path, int mode, int flags)
{
    const struct credentials *own = caller->credentials();
    uint64_t capabilities = own->uid == 0 ? own->permitted : 0;
    if (own->secure_bits & SECURE_NO_SETUID_FIXUP_BIT)
        capabilities = own->effective;
    if (flags & AT_EACCESS ||
        (own->fsuid == own->uid && own->fsgid == own->gid && own->effective == capabilities))
        return access_as(own, directory, path, mode, flags);

    size_t size = sizeof(*own) + own->group_count * sizeof(gid_t);
    struct credentials *real = malloc(size);
    if (!real)
        return -ENOMEM;
    memcpy(real, own, size);
    real->fsuid = own->uid;
    real->fsgid = own->gid;
    real->effective = capabilities;
    int error = access_as(real, directory, path, mode, flags);
    free(real);
    return error;
}

int vfs_statfs(struct dentry *dentry, struct statfs *usage)
{
    struct filesystem *filesystem = dentry->node->filesystem;
    *usage = (struct statfs){.f_bsize = PAGE_BYTES, .f_frsize = PAGE_BYTES};
    int error = filesystem->usage ? filesystem->usage(filesystem, usage) : 0;
    usage->f_type = filesystem->magic;
    usage->f_namelen = NAME_MAX;
    usage->f_fsid = (fsid_t){{filesystem->device, 0}};
    usage->f_flags = STATFS_FLAGS_VALID | ST_NOSUID | ST_RELATIME |
                     (filesystem->read_only ? ST_RDONLY : 0) | (filesystem->devices ? 0 : ST_NODEV);
    return error;
}

int vfs_change_directory(const char *path)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = vfs_find(AT_FDCWD, path, 0, &dentry);
    return error ? error : vfs_enter_directory(dentry);
}
