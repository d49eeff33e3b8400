/*
 * inotify instances. A watch holds its dentry, so that the node stays in the cache, and ends when
 * the file has lost its last name and nobody has it open.
 */
#include "kernel/report.h"
#include "notify.h"
#include "vfs/core/permission.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define FIRST_SLOT_COUNT 16

struct queued_event {
    struct list_link link;
    int watch_number; /* from here on, a struct inotify_event */
    uint32_t events;
    uint32_t cookie;
    uint32_t name_bytes;
    char name[];
};

struct instance {
    struct list events;
    unsigned event_count;
    int event_bytes;
    bool overflowed; /* the queue holds the event that says so */
    struct wait_queue queue;
    struct list *watches; /* hashed by number */
    unsigned slot_count;
    unsigned watch_count;
    int last_number;
};

struct watch {
    struct node_watcher on_node;
    struct list_link link;
    struct instance *instance;
    struct dentry *dentry;
    int number;
    uint32_t mask;
};

static unsigned instance_count;
static unsigned watch_count;

static bool repeats_last(const struct instance *instance, int number, uint32_t events,
                         const char *name)
{
    const struct queued_event *last = LIST_ITEM(instance->events.last, struct queued_event, link);
    return last && last->watch_number == number && last->events == events &&
           strcmp(last->name_bytes ? last->name : "", name ? name : "") == 0;
}

static void enqueue(struct instance *instance, int number, uint32_t events, uint32_t cookie,
                    const char *name)
{
    if (instance->event_count >= INOTIFY_EVENTS_MAX || events == IN_Q_OVERFLOW) {
        if (instance->overflowed)
            return;
        number = -1;
        events = IN_Q_OVERFLOW;
        cookie = 0;
        name = NULL;
    } else if (repeats_last(instance, number, events, name)) {
        return;
    }
    const size_t unit = sizeof(struct inotify_event);
    size_t name_bytes = name ? (strlen(name) / unit + 1) * unit : 0;
    struct queued_event *event = calloc(1, sizeof(*event) + name_bytes);
    if (!event)
        return;
    *event = (struct queued_event){{0}, number, events, cookie, name_bytes};
    if (name)
        memcpy(event->name, name, strlen(name) + 1);
    list_append(&instance->events, &event->link);
    instance->overflowed |= events == IN_Q_OVERFLOW;
    instance->event_count++;
    instance->event_bytes += unit + name_bytes;
    wait_queue_wake(&instance->queue, POLLIN | POLLRDNORM);
}

static void free_watch(struct watch *watch)
{
    struct node *node = watch->dentry->node;
    list_remove(&watch->on_node.link);
    list_remove(&watch->link);
    watch->instance->watch_count--;
    watch_count--;
    if (node->operations->unwatch)
        node->operations->unwatch(node);
    dentry_put(watch->dentry);
    free(watch);
}

static void end_watch(struct watch *watch)
{
    enqueue(watch->instance, watch->number, IN_IGNORED, 0, NULL);
    free_watch(watch);
}

static void on_event(struct node_watcher *watcher, uint32_t events, uint32_t cookie,
                     const char *name)
{
    struct watch *watch = CONTAINER_OF(watcher, struct watch, on_node);
    bool wanted = events & watch->mask & IN_ALL_EVENTS &&
                  !(events & NOTIFY_UNLINKED && watch->mask & IN_EXCL_UNLINK);
    if (wanted || events == IN_Q_OVERFLOW)
        enqueue(watch->instance, watch->number, events & ~NOTIFY_UNLINKED, cookie, name);
    if (events & IN_DELETE_SELF || (wanted && watch->mask & IN_ONESHOT))
        end_watch(watch);
}

static struct list *slot_of(const struct instance *instance, unsigned number)
{
    return &instance->watches[number % instance->slot_count];
}

static int make_room(struct instance *instance)
{
    if (watch_count == INOTIFY_WATCHES_MAX || instance->last_number == INT32_MAX) {
        report_limit("inotify watches (%d)", INOTIFY_WATCHES_MAX);
        return -ENOSPC;
    }
    unsigned old_count = instance->slot_count;
    if (instance->watch_count < old_count)
        return 0;
    struct list *old = instance->watches;
    struct list *larger = calloc(MAX(2 * old_count, FIRST_SLOT_COUNT), sizeof(*larger));
    if (!larger)
        return -ENOMEM;
    instance->watches = larger;
    instance->slot_count = MAX(2 * old_count, FIRST_SLOT_COUNT);
    for (unsigned i = 0; i < old_count; i++) {
        for (struct list_link *link; (link = list_pop(&old[i]));)
            list_append(slot_of(instance, CONTAINER_OF(link, struct watch, link)->number), link);
    }
    free(old);
    return 0;
}

static struct watch *find_watch(const struct instance *instance, const struct node *node)
{
    LIST_FOR_EACH(struct node_watcher, watcher, &node->watchers, link) {
        struct watch *watch = CONTAINER_OF(watcher, struct watch, on_node);
        if (watcher->notify == on_event && watch->instance == instance)
            return watch;
    }
    return NULL;
}

int inotify_watch(struct file *file, struct dentry *dentry, uint32_t mask)
{
    struct instance *instance = file->object;
    struct node *node = dentry->node;
    if (mask & IN_ONLYDIR && !dentry_is_directory(dentry))
        return -ENOTDIR;
    int error = permission_check(node, R_OK);
    if (error)
        return error;
    struct watch *watch = find_watch(instance, node);
    if (watch && mask & IN_MASK_CREATE)
        return -EEXIST;
    if (watch) {
        watch->mask = mask & IN_MASK_ADD ? watch->mask | mask : mask;
        return watch->number;
    }
    error = make_room(instance);
    if (error || !(watch = malloc(sizeof(*watch))))
        return error ? error : -ENOMEM;
    *watch = (struct watch){
        .on_node.notify = on_event,
        .instance = instance,
        .dentry = dentry_get(dentry),
        .number = ++instance->last_number,
        .mask = mask,
    };
    list_append(&node->watchers, &watch->on_node.link);
    list_append(slot_of(instance, watch->number), &watch->link);
    instance->watch_count++;
    watch_count++;
    if (node->operations->watch)
        node->operations->watch(dentry);
    return watch->number;
}

int inotify_unwatch(struct file *file, int number)
{
    const struct instance *instance = file->object;
    if (!instance->watch_count)
        return -EINVAL;
    LIST_FOR_EACH(struct watch, watch, slot_of(instance, number), link) {
        if (watch->number == number) {
            end_watch(watch);
            return 0;
        }
    }
    return -EINVAL;
}

static ssize_t inotify_read(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct instance *instance = file->object;
    while (!instance->event_count) {
        int error =
            flags & O_NONBLOCK ? -EAGAIN : wait_on(&instance->queue, POLLIN, DEADLINE_NEVER);
        if (error)
            return error;
    }
    ssize_t total = 0;
    LIST_FOR_EACH_SAFE(struct queued_event, event, &instance->events, link) {
        size_t length = sizeof(struct inotify_event) + event->name_bytes;
        if (length > io->remaining)
            break;
        const char *bytes = (char *)event + offsetof(struct queued_event, watch_number);
        bool copied = io_put(io, bytes, length) == (ssize_t)length;
        instance->overflowed &= event->events != IN_Q_OVERFLOW;
        instance->event_count--;
        instance->event_bytes -= length;
        list_remove(&event->link);
        free(event);
        if (!copied)
            return -EFAULT;
        total += length;
    }
    return total ? total : -EINVAL;
}

static uint32_t inotify_poll(struct file *file)
{
    const struct instance *instance = file->object;
    return instance->event_count ? POLLIN | POLLRDNORM : 0;
}

static struct wait_queue *inotify_queue(struct file *file)
{
    struct instance *instance = file->object;
    return &instance->queue;
}

static long inotify_ioctl(struct file *file, unsigned request, guest_address argument)
{
    const struct instance *instance = file->object;
    if (request != FIONREAD)
        return -ENOTTY;
    return guest_write(argument, &instance->event_bytes, sizeof(instance->event_bytes));
}

static void inotify_show(struct file *file, struct text *text)
{
    const struct instance *instance = file->object;
    for (unsigned i = 0; i < instance->slot_count; i++) {
        LIST_FOR_EACH(struct watch, watch, &instance->watches[i], link) {
            const struct node *node = watch->dentry->node;
            text_printf(text, "inotify wd:%x ino:%lx sdev:%lx mask:%x ignored_mask:0\n",
                        watch->number, node->attributes.number, node->filesystem->device,
                        watch->mask & (IN_ALL_EVENTS | IN_ONESHOT | IN_EXCL_UNLINK));
        }
    }
}

static void inotify_release(struct file *file)
{
    struct instance *instance = file->object;
    for (unsigned i = 0; i < instance->slot_count; i++) {
        for (struct list_link *link; (link = list_pop(&instance->watches[i]));)
            free_watch(CONTAINER_OF(link, struct watch, link));
    }
    for (struct list_link *link; (link = list_pop(&instance->events));)
        free(CONTAINER_OF(link, struct queued_event, link));
    free(instance->watches);
    free(instance);
    instance_count--;
}

static const struct file_operations inotify_operations = {
    .kind = "inotify",
    .read = inotify_read,
    .poll = inotify_poll,
    .queue = inotify_queue,
    .ioctl = inotify_ioctl,
    .show = inotify_show,
    .release = inotify_release,
};

bool file_is_inotify(const struct file *file)
{
    return file->operations == &inotify_operations;
}

int inotify_create_file(int flags, struct file **file)
{
    if (instance_count == INOTIFY_INSTANCES_MAX) {
        report_limit("inotify instances (%d)", INOTIFY_INSTANCES_MAX);
        return -EMFILE;
    }
    struct instance *instance = calloc(1, sizeof(*instance));
    if (!instance)
        return -ENOMEM;
    int error = file_create_anonymous(&inotify_operations, instance, O_RDONLY | flags,
                                      S_IRUSR | S_IWUSR, file_next_inode_number(), file);
    if (error)
        free(instance);
    else
        instance_count++;
    return error;
}
