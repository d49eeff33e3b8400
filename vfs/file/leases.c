/* Leases: their holder is signalled when another opens the file, and the opener waits for it. */
#include "locks.h"
#include "owner.h"
#include "vfs/core/permission.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

struct lease {
    struct list_link link;
    struct file_watcher watcher;
    struct file *file;
    int descriptor;
    int type;
    int demanded; /* the type that it must come down to, by the deadline */
    int64_t deadline;
};

static struct wait_queue leases_changed;

static struct lease *lease_of(const struct file *file)
{
    LIST_FOR_EACH(struct lease, lease, &file->node->leases, link) {
        if (lease->file == file)
            return lease;
    }
    return NULL;
}

static void set_type(struct lease *lease, int type)
{
    if (lease->demanded == lease->type)
        lease->demanded = type;
    lease->type = type;
    if (type == F_UNLCK) {
        list_remove(&lease->link);
        list_remove(&lease->watcher.link);
        owner_release(lease->file);
        free(lease);
    }
    wait_queue_wake(&leases_changed, WAIT_ANY);
}

static void file_closing(struct file_watcher *watcher)
{
    set_type(CONTAINER_OF(watcher, struct lease, watcher), F_UNLCK);
}

/* Asks each holder who is in the way to yield. Returns when the first must have, or 0 for none. */
static int64_t demand(struct node *node, int type)
{
    int64_t first = 0;
    LIST_FOR_EACH_SAFE(struct lease, lease, &node->leases, link) {
        if (lease->type == type)
            continue;
        if (lease->demanded != type && lease->demanded != F_UNLCK) {
            lease->demanded = type;
            lease->deadline = deadline_after(LEASE_BREAK_SECONDS * NANOSECONDS_PER_SECOND);
            owner_signal(lease->file, lease->descriptor, POLLMSG);
        }
        if (clock_monotonic() >= lease->deadline)
            set_type(lease, lease->demanded);
        else if (!first || lease->deadline < first)
            first = lease->deadline;
    }
    return first;
}

int leases_break(struct node *node, int flags)
{
    int type = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC ? F_UNLCK : F_RDLCK;
    for (int64_t deadline; (deadline = demand(node, type));) {
        int error =
            flags & O_NONBLOCK ? -EWOULDBLOCK : wait_on(&leases_changed, WAIT_ANY, deadline);
        if (error && error != -ETIMEDOUT)
            return error;
    }
    return 0;
}

int file_get_lease(const struct file *file)
{
    const struct lease *lease = lease_of(file);
    return lease ? lease->demanded : F_UNLCK;
}

static bool stands_in_the_way(const struct file *file, int type)
{
    LIST_FOR_EACH(struct lease, other, &file->node->leases, link) {
        if (other->file != file && other->demanded == F_UNLCK)
            return true;
    }
    return type == F_RDLCK ? file->node->writers > 0 : file->node->opens > 1;
}

int file_set_lease(struct file *file, int descriptor, int type)
{
    if (caller->credentials()->fsuid != file->node->attributes.uid &&
        !permission_capable(CAP_LEASE))
        return -EACCES;
    if (!S_ISREG(file->node->attributes.mode) ||
        (type != F_RDLCK && type != F_WRLCK && type != F_UNLCK))
        return -EINVAL;
    struct lease *lease = lease_of(file);
    if (type == F_UNLCK ? !lease : stands_in_the_way(file, type))
        return -EAGAIN;
    if (lease) {
        set_type(lease, type);
        return 0;
    }
    if (owner_default_to_caller(file) < 0 || !(lease = malloc(sizeof(*lease))))
        return -ENOMEM;
    *lease = (struct lease){
        .watcher.closing = file_closing,
        .file = file,
        .descriptor = descriptor,
        .type = type,
        .demanded = type,
    };
    list_append(&file->node->leases, &lease->link);
    list_append(&file->watchers, &lease->watcher.link);
    return 0;
}
