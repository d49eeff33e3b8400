/*
 * Passing on to the guest's inotify watches what the host's programs do.
 *
 * A watched node has a mark in the host's inotify instance. Where writes go through, the host also
 * reports the guest's own changes, which the VFS has announced already. So each announcement is
 * remembered until the host's queue has next been emptied, and its echo is dropped.
 */
#include "disk.h"
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/events/notify.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MARK_BUCKET_COUNT 4096
#define ECHO_COUNT 4096 /* a collision only lets an echo through */
#define EVENT_BUFFER_BYTES (16 * KIB)

struct mark {
    struct list_link link;
    struct dentry *dentry;
    int number; /* the host's; nodes of one host file share it. Negative if there is none. */
    unsigned users;
};

static struct list marks[MARK_BUCKET_COUNT];
static size_t mark_count;
static uint64_t echoes[ECHO_COUNT];
static uint64_t drain_count;
static void drain(void);

static void host_ready(UNUSED struct host_watch *watch, UNUSED uint32_t events)
{
    drain();
}

static void drain_due(UNUSED struct timer *timer)
{
    drain();
}

static struct host_watch host_watch = {.ready = host_ready};
static struct timer drain_timer = {.fire = drain_due};

static struct list *bucket_of(int number)
{
    return &marks[(unsigned)number % MARK_BUCKET_COUNT];
}

static uint64_t echo_key(int number, const char *name)
{
    return XXH3_64bits_withSeed(name, name ? strlen(name) : 0,
                                drain_count << 32 | (unsigned)number);
}

void disk_notified(struct node *node, uint32_t events, const char *name)
{
    const struct mark *mark = CONTAINER_OF(node, struct disk_node, node)->mark;
    if (!mark || disk_of(node)->outer != UPPER || !(events & HOST_FILE_EVENTS))
        return;
    uint64_t key = echo_key(mark->number, name);
    echoes[key % ECHO_COUNT] = key;
    if (!drain_timer.armed)
        timer_start(&drain_timer, 0);
}

static void put_mark(struct mark *mark)
{
    if (--mark->users)
        return;
    list_remove(&mark->link);
    bool shared = false;
    LIST_FOR_EACH(struct mark, other, bucket_of(mark->number), link)
        shared |= other->number == mark->number;
    if (mark->number >= 0 && !shared)
        host_unwatch_file(mark->number);
    if (!--mark_count) {
        host_watch_stop(&host_watch);
        timer_cancel(&drain_timer);
    }
    disk_node_of(mark->dentry)->mark = NULL;
    dentry_put(mark->dentry);
    free(mark);
}

/* The host says that a file is gone only once nobody has it open. */
static void let_go(struct disk_node *node)
{
    struct handle *reader = &node->readers[disk_of(&node->node)->outer];
    if (!reader->holds)
        handle_close(reader);
}

/* Whether the overlay hides the host's file from the guest. */
static bool is_covered(struct dentry *dentry, const struct inotify_event *event)
{
    if (!event->len)
        return disk_of(dentry->node)->overlay && disk_node_of(dentry)->in[UPPER];
    SCOPED_DENTRY *child = NULL;
    if (dentry_lookup(dentry, event->name, strlen(event->name), &child) < 0)
        return false;
    if (child->node && child->node->filesystem != dentry->node->filesystem)
        return true;
    return disk_of(dentry->node)->overlay &&
           (journal_is_hidden(dentry, event->name) || !disk_node_of(dentry)->in[LOWER] ||
            (child->node && disk_node_of(child)->in[UPPER]));
}

static uint32_t guest_cookie(uint32_t cookie)
{
    static uint32_t last_host, last_guest;
    if (cookie && cookie != last_host) {
        last_host = cookie;
        last_guest = notify_next_cookie();
    }
    return cookie ? last_guest : 0;
}

static void pass_on(struct mark *mark, const struct inotify_event *event)
{
    struct dentry *dentry = mark->dentry;
    const char *name = event->len ? event->name : NULL;
    uint64_t key = echo_key(event->wd, name);
    if (event->mask == IN_Q_OVERFLOW) {
        notify_from_host(dentry->node, IN_Q_OVERFLOW, 0, NULL);
    } else if (event->mask & HOST_FILE_EVENTS && echoes[key % ECHO_COUNT] != key &&
               !is_covered(dentry, event)) {
        notify_from_host(dentry->node, event->mask, guest_cookie(event->cookie), name);
        let_go(disk_node_of(dentry));
    }
}

/* Each mark is held while it is in use, since an event may end the guest's watches. */
static void pass_to_bucket(struct list *bucket, const struct inotify_event *event)
{
    LIST_FOR_EACH_SAFE(struct mark, mark, bucket, link) {
        if (mark->number != event->wd && event->mask != IN_Q_OVERFLOW)
            continue;
        mark->users++;
        pass_on(mark, event);
        put_mark(mark);
    }
}

static void drain(void)
{
    _Alignas(struct inotify_event) char buffer[EVENT_BUFFER_BYTES];
    for (ssize_t length;
         (length = host_read(host_file_events(), buffer, sizeof(buffer), HOST_POSITION, 0)) > 0;) {
        outside_events++;
        vfs_epoch_update();
        for (ssize_t at = 0; at < length;) {
            const struct inotify_event *event = (const void *)(buffer + at);
            for (size_t i = 0; event->mask == IN_Q_OVERFLOW && i < MARK_BUCKET_COUNT; i++)
                pass_to_bucket(&marks[i], event);
            if (event->mask != IN_Q_OVERFLOW)
                pass_to_bucket(bucket_of(event->wd), event);
            at += sizeof(*event) + event->len;
        }
    }
    drain_count++;
}

static int watch_on_host(struct dentry *dentry)
{
    const struct disk *disk = disk_of(dentry->node);
    const char *path = disk_path(dentry, NULL);
    int error = mark_count || host_file_events() < 0
                    ? MIN(host_file_events(), 0)
                    : host_watch_start(&host_watch, host_file_events());
    if (error || !path)
        return error ? error : -ENAMETOOLONG;
    return host_watch_file(disk->outer_source, path);
}

/* If the host has no watch to spare, the guest still hears of its own changes. */
void disk_watch(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    if (node->mark) {
        node->mark->users++;
        return;
    }
    if (!node->in[disk_of(dentry->node)->outer] || dentry->deleted ||
        !(node->mark = malloc(sizeof(*node->mark))))
        return;
    int number = watch_on_host(dentry);
    if (number == -ENOSPC || number == -EMFILE)
        report_limit("watching for edits made outside the sandbox (the host's fs.inotify.%s)",
                     number == -ENOSPC ? "max_user_watches" : "max_user_instances");
    *node->mark = (struct mark){.dentry = dentry_get(dentry), .number = number, .users = 1};
    list_append(bucket_of(number), &node->mark->link);
    mark_count++;
    let_go(node);
}

void disk_unwatch(struct node *node)
{
    struct mark *mark = CONTAINER_OF(node, struct disk_node, node)->mark;
    if (mark)
        put_mark(mark);
}
