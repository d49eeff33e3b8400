/*
 * Which files are locked on the host as well. An overlay's are private, and a guest that may only
 * read a path must not hold up the host's writers. A container's read-only volume is meant to.
 */
#include "disk.h"

#include <errno.h>

int disk_lockable(struct dentry *dentry)
{
    const struct disk *disk = disk_of(dentry->node);
    const struct disk_node *node = disk_node_of(dentry);
    mode_t mode = dentry->node->attributes.mode;
    if (disk->overlay || (disk->filesystem.read_only && !disk_is_exact()) ||
        !node->in[disk->outer] || node->stand_in)
        return -EOPNOTSUPP;
    if (S_ISDIR(mode))
        return dentry->deleted ? -EOPNOTSUPP : disk_directory(dentry, disk->outer);
    return S_ISREG(mode) ? disk_reader(dentry) : -EOPNOTSUPP;
}
