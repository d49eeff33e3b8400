/* Who is told when a file becomes ready (O_ASYNC), and the status flags that F_SETFL changes. */
#include "owner.h"

#include "vfs/core/permission.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#define SETTABLE_FLAGS (O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME)

struct file_owner {
    struct f_owner_ex target;
    int signal;
    int descriptor; /* through which O_ASYNC was set */
    struct file *file;
    struct waiter waiter; /* on the file's queue while O_ASYNC is set */
};

static struct file_owner *owner_of(struct file *file)
{
    if (!file->owner && (file->owner = calloc(1, sizeof(*file->owner))))
        file->owner->file = file;
    return file->owner;
}

void owner_release(struct file *file)
{
    if (file->owner)
        wait_queue_remove(&file->owner->waiter);
    free(file->owner);
    file->owner = NULL;
}

int file_set_typed_owner(struct file *file, struct f_owner_ex target)
{
    if (target.type != F_OWNER_TID && target.type != F_OWNER_PID && target.type != F_OWNER_PGRP)
        return -EINVAL;
    /* Linux asks only that the number be in use, for whatever. */
    if (target.pid && !caller->owner_exists(F_OWNER_TID, target.pid) &&
        !caller->owner_exists(target.type, target.pid))
        return -ESRCH;
    if (!owner_of(file))
        return -ENOMEM;
    file->owner->target = target;
    return 0;
}

struct f_owner_ex file_get_typed_owner(const struct file *file)
{
    struct f_owner_ex target = file->owner ? file->owner->target : (struct f_owner_ex){0};
    if (target.pid && !caller->owner_exists(target.type, target.pid))
        target.pid = 0;
    return target;
}

int file_set_owner(struct file *file, int owner)
{
    if (owner == INT_MIN)
        return -EINVAL;
    return file_set_typed_owner(
        file, (struct f_owner_ex){owner < 0 ? F_OWNER_PGRP : F_OWNER_PID, abs(owner)});
}

int file_get_owner(const struct file *file)
{
    struct f_owner_ex target = file_get_typed_owner(file);
    return target.type == F_OWNER_PGRP ? -target.pid : target.pid;
}

int owner_default_to_caller(struct file *file)
{
    return file->owner && file->owner->target.pid ? 0 : file_set_owner(file, caller->pid());
}

int file_set_signal(struct file *file, int signal)
{
    if (!owner_of(file))
        return -ENOMEM;
    file->owner->signal = signal;
    return 0;
}

int file_get_signal(const struct file *file)
{
    return file->owner ? file->owner->signal : 0;
}

void owner_signal(struct file *file, int descriptor, uint32_t events)
{
    const struct file_owner *owner = file->owner;
    if (owner && owner->target.pid)
        caller->signal_owner(owner->target.type, owner->target.pid, owner->signal, descriptor,
                             events);
}

void file_signal_urgent(struct file *file)
{
    const struct file_owner *owner = file->owner;
    if (owner && owner->target.pid)
        caller->signal_owner(owner->target.type, owner->target.pid, SIGURG, -1, POLLPRI);
}

static void file_became_ready(struct waiter *waiter, uint32_t events)
{
    struct file_owner *owner = CONTAINER_OF(waiter, struct file_owner, waiter);
    struct file *file = owner->file;
    uint32_t wanted = POLLERR | POLLHUP | (file_is_readable(file) ? POLLIN | POLLPRI : 0);
    /* A socket reports room only to one who has found it full. */
    if (S_ISSOCK(file->node->attributes.mode) ? file->found_full : file_is_writable(file))
        wanted |= POLLOUT;
    events &= wanted & file_poll(file);
    if (events & POLLOUT)
        file->found_full = false;
    if (events)
        owner_signal(file, owner->descriptor, events);
}

/* On a file that cannot signal, such as a regular one or an eventfd, the flag stays off. */
static int set_asynchronous(struct file *file, int descriptor, bool on)
{
    bool can_signal =
        file->operations->queue && (file->node->attributes.mode & S_IFMT || file_is_inotify(file));
    if (!can_signal)
        return 0;
    struct file_owner *owner = owner_of(file);
    if (!owner)
        return -ENOMEM;
    wait_queue_remove(&owner->waiter);
    file->flags &= ~O_ASYNC;
    if (on) {
        owner->descriptor = descriptor;
        owner->waiter = (struct waiter){.events = WAIT_ANY, .wake = file_became_ready};
        wait_queue_add(file->operations->queue(file), &owner->waiter);
        file->flags |= O_ASYNC;
    }
    return 0;
}

int file_set_flags(struct file *file, int descriptor, int flags)
{
    int gained = flags & ~file->flags;
    mode_t mode = file->node->attributes.mode;
    if (gained & O_NOATIME && !permission_owns(file->node))
        return -EPERM;
    if (gained & O_DIRECT && !S_ISREG(mode) && !S_ISFIFO(mode))
        return -EINVAL;
    int error =
        (flags ^ file->flags) & O_ASYNC ? set_asynchronous(file, descriptor, flags & O_ASYNC) : 0;
    if (!error)
        file->flags = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);
    return error;
}
