/* File systems in memory. All of them draw on one allowance. */
#pragma once

#include "vfs/core/dentry.h"

struct tmpfs_node {
    struct node node;
    char *bytes; /* a symlink's text, or a small file that has never been mapped */
    size_t capacity;
    int descriptor; /* the host's file in memory that took over from bytes, or -1 */
    bool sealable;
    int64_t charged;
    struct list_link hosted; /* among those that have a descriptor */
    unsigned opens;
    struct list_link idle; /* among those of them that are closed */
    bool packed;           /* the descriptor was given back, and extents hold the data */
    struct extent *extents;
};

static inline struct tmpfs_node *tmpfs_node_of(struct node *node)
{
    return CONTAINER_OF(node, struct tmpfs_node, node);
}

/* A mount of one read-only regular file or symlink. */
MUST_CHECK int tmpfs_mount_text(struct dentry *point, mode_t mode, const char *text);

/* tmpfs_file.c */
MUST_CHECK int tmpfs_open(struct file *file);
MUST_CHECK int tmpfs_refresh(struct dentry *dentry);
MUST_CHECK int tmpfs_set_text(struct tmpfs_node *node, const char *text);
void tmpfs_release_contents(struct tmpfs_node *node);
void tmpfs_count_blocks(struct statfs *usage);
void tmpfs_adopt_descriptor(struct tmpfs_node *node, int descriptor);
/* Charges it for what the host says that it holds. */
void tmpfs_settle(struct tmpfs_node *node);

/* tmpfs_idle.c */
MUST_CHECK int tmpfs_note_open(struct tmpfs_node *node);
void tmpfs_note_close(struct tmpfs_node *node);
void tmpfs_free_extents(struct tmpfs_node *node);
