/* Flushing files, directories and whole mounts to the host's disk. All of it parks. */
#include "disk.h"
#include "kernel/host.h"
#include "vfs/core/listing.h"

#include <errno.h>

static long sync_work(void *descriptor)
{
    return host_sync(*(int *)descriptor);
}

/* It works on a copy, since the descriptor may be closed while the worker runs. */
int disk_sync_descriptor(int descriptor)
{
    int copy = descriptor < 0 ? descriptor : host_control(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return copy;
    int error = wait_for_worker(sync_work, &copy);
    host_close(copy);
    return error;
}

int disk_sync(struct dentry *dentry)
{
    bool is_directory = dentry_is_directory(dentry);
    if (!disk_node_of(dentry)->in[UPPER] || disk_node_of(dentry)->stand_in ||
        (is_directory && dentry->deleted))
        return 0;
    int error =
        disk_sync_descriptor(is_directory ? disk_directory(dentry, UPPER) : disk_reader(dentry));
    return error ? error : journal_sync(disk_of(dentry->node));
}

static int sync_if_changed(struct dentry *dentry, void *context)
{
    const struct disk *disk = context;
    if (dentry->node->filesystem != &disk->filesystem || !disk_node_of(dentry)->in[UPPER])
        return 0;
    mode_t type = disk_node_of(dentry)->identity[UPPER].type;
    int error = disk_refresh(dentry);
    if (!error && (S_ISREG(type) || S_ISDIR(type)) &&
        dentry->node->attributes.changed.tv_sec >= disk->synced_second)
        error = disk_sync(dentry);
    return error && error != -EACCES && error != -ENOENT ? error : 1;
}

/* The host's own syncfs would be one more host call, and would flush what is not the guest's. */
int disk_sync_all(struct filesystem *filesystem)
{
    struct disk *disk = CONTAINER_OF(filesystem, struct disk, filesystem);
    if (filesystem->read_only)
        return 0;
    LOCK_TREE_FOR_SCOPE();
    int64_t started = disk_present_second();
    vfs_epoch_update();
    int error = directory_visit(filesystem->root, sync_if_changed, disk);
    if (!error)
        disk->synced_second = started;
    return error;
}

/* The host stamps files from a clock that lags a little. */
int64_t disk_present_second(void)
{
    return node_now().tv_sec - 1;
}
