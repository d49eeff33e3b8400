/* Telling those who watch a node what happened to it. Events are inotify's IN_* bits. */
#pragma once

#include "kernel/node.h"

#include <sys/inotify.h>

struct node_watcher {
    struct list_link link;
    /* name is an entry's, or NULL. May unlink and free this watcher, but no other. */
    void (*notify)(struct node_watcher *watcher, uint32_t events, uint32_t cookie,
                   const char *name);
};

/* Set beside an event that reaches a directory from a file that has left it. */
#define NOTIFY_UNLINKED IN_EXCL_UNLINK

void notify_node(struct node *node, uint32_t events);
/* Tells the directory that holds dentry. */
void notify_parent(struct dentry *dentry, uint32_t events, uint32_t cookie);
/* Tells the directory, and then the node. */
void notify_dentry(struct dentry *dentry, uint32_t events);
void notify_file(struct file *file, uint32_t events);
/* Hands the events over as they are. */
void notify_from_host(struct node *node, uint32_t events, uint32_t cookie, const char *name);
/* A number that ties the two halves of a rename together. */
uint32_t notify_next_cookie(void);
