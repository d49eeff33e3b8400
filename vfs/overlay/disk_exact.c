/*
 * Under the option "container", the host's files carry what the guest sees: owners, set-id bits,
 * FIFOs and sockets. An engine reads them for cp and commit, so the journal will not do. The sentry
 * then has the calls and the capabilities for it, and a root of its own that they cannot leave.
 */
#include "disk.h"
#include "kernel/host.h"
#include "wire/launch.h"

#include <errno.h>

bool disk_is_exact(void)
{
    static int known = -1;
    if (known < 0)
        known = launch_has_option("container");
    return known;
}

int disk_change_exactly(int directory, const char *name, const struct attributes *wanted,
                        unsigned changes)
{
    int error =
        changes & CHANGE_OWNER ? host_set_owner(directory, name, wanted->uid, wanted->gid) : 0;
    /* A change of owner has cleared the set-id bits. */
    bool set_mode =
        changes & CHANGE_MODE || (changes & CHANGE_OWNER && wanted->mode & (S_ISUID | S_ISGID));
    if (!error && set_mode && !S_ISLNK(wanted->mode))
        error = host_set_mode_at(directory, name, wanted->mode & ALLPERMS);
    const struct timespec omit = {.tv_nsec = UTIME_OMIT};
    const struct timespec times[2] = {changes & CHANGE_ACCESSED ? wanted->accessed : omit,
                                      changes & CHANGE_MODIFIED ? wanted->modified : omit};
    if (!error && changes & (CHANGE_ACCESSED | CHANGE_MODIFIED))
        error = host_set_times_at(directory, name, times);
    return error;
}

int disk_set_attributes_exactly(struct dentry *dentry, const struct attributes *wanted,
                                unsigned changes)
{
    struct disk_node *node = disk_node_of(dentry);
    struct attributes after = node->node.attributes;
    node_apply_changes(&after, wanted, changes);
    /* These may be UTIME_NOW, which is the host's to resolve. */
    after.accessed = wanted->accessed;
    after.modified = wanted->modified;
    struct place place = {.name = ""};
    int error;
    if (S_ISDIR(after.mode) || S_ISREG(after.mode))
        error = place.directory =
            S_ISDIR(after.mode) ? disk_directory(dentry, UPPER) : disk_reader(dentry);
    else
        error = disk_locate(dentry, UPPER, &place);
    node->epoch = 0;
    return error < 0 ? error : disk_change_exactly(place.directory, place.name, &after, changes);
}
