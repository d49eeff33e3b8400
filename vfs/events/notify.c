/* Hands events to a node's watchers. With none, each call costs a test of an empty list. */
#include "notify.h"

#include "vfs/core/dentry.h"

void notify_from_host(struct node *node, uint32_t events, uint32_t cookie, const char *name)
{
    LIST_FOR_EACH_SAFE(struct node_watcher, watcher, &node->watchers, link)
        watcher->notify(watcher, events, cookie, name);
}

static void deliver(struct node *node, uint32_t events, uint32_t cookie, const char *name)
{
    if (list_is_empty(&node->watchers))
        return;
    if (node->operations->notified)
        node->operations->notified(node, events, name);
    notify_from_host(node, events, cookie, name);
}

void notify_node(struct node *node, uint32_t events)
{
    /* Linux leaves IN_ISDIR out of these two. */
    if (S_ISDIR(node->attributes.mode) && !(events & (IN_DELETE_SELF | IN_MOVE_SELF)))
        events |= IN_ISDIR;
    deliver(node, events, 0, NULL);
}

void notify_parent(struct dentry *dentry, uint32_t events, uint32_t cookie)
{
    if (!dentry->parent || list_is_empty(&dentry->parent->node->watchers))
        return;
    if (dentry_is_directory(dentry))
        events |= IN_ISDIR;
    if (dentry->deleted)
        events |= NOTIFY_UNLINKED;
    deliver(dentry->parent->node, events, cookie, dentry->name);
}

void notify_dentry(struct dentry *dentry, uint32_t events)
{
    notify_parent(dentry, events, 0);
    notify_node(dentry->node, events);
}

void notify_file(struct file *file, uint32_t events)
{
    if (file->dentry)
        notify_parent(file->dentry, events, 0);
    notify_node(file->node, events);
}

uint32_t notify_next_cookie(void)
{
    static uint32_t last;
    return ++last ? last : ++last;
}
