/* The dentry cache and the nodes behind it, as the rest of vfs/ sees them. */
#pragma once

#include "kernel/file_calls.h"

/* Called at the start of each operation, which vfs_operations counts. */
void vfs_epoch_update(void);
extern uint64_t vfs_operations;

/* Held, from before the walk, by whoever changes names or copies a file up. */
extern struct sleep_lock tree_lock;

static inline void tree_unlock_scoped(struct sleep_lock **lock)
{
    sleep_lock_release(*lock);
}
#define LOCK_TREE_FOR_SCOPE() \
    CLEANUP(tree_unlock_scoped) \
    UNUSED struct sleep_lock *held_tree_lock = (sleep_lock_take(&tree_lock), &tree_lock)

/* A dentry that is in no cache yet. parent may be NULL. Returns NULL if memory is short. */
struct dentry *dentry_create(struct dentry *parent, const char *name, size_t length);
/* The cached child, with no reference and no check against the host; or NULL. */
struct dentry *dentry_find(struct dentry *parent, const char *name, size_t length);
/* The child, which has no node if the name does not exist. Never parks. */
MUST_CHECK int dentry_lookup(struct dentry *parent, const char *name, size_t length,
                             struct dentry **child);
void dentry_cache(struct dentry *dentry);
/* As dentry_put, but the cache does not keep it for later. */
void dentry_put_and_evict(struct dentry *dentry);
/* Keeps a cached dentry until it is deleted. */
void dentry_pin(struct dentry *dentry);
/* The name no longer leads here. Those who hold the dentry keep its node. */
void dentry_delete(struct dentry *dentry);
/* Swaps the places of two cached dentries. */
void dentry_exchange(struct dentry *first, struct dentry *second);
/* Gives a dentry a name that dentry_exchange can hand over. 0 or -ENOMEM. */
MUST_CHECK int dentry_prepare_move(struct dentry *dentry);
/* Deletes every cached dentry, and frees those that nobody holds. */
void dentry_drop_all(void);

bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor);
bool dentry_is_mount(const struct dentry *dentry);
/*
 * Writes "/a/b", the path from top (or from the real root, if top is not above it), so that its NUL
 * is the buffer's last byte. It is "" for top itself. Returns its start, or NULL if it is too long.
 */
char *dentry_path(const struct dentry *dentry, const struct dentry *top, char *buffer, size_t size);

static inline bool dentry_is_directory(const struct dentry *dentry)
{
    return dentry->node && S_ISDIR(dentry->node->attributes.mode);
}

static inline bool dentry_is_symlink(const struct dentry *dentry)
{
    return dentry->node && S_ISLNK(dentry->node->attributes.mode);
}

struct timespec node_now(void);
/* The contents changed: moves mtime and ctime. */
void node_touch(struct node *node);
/* It was read, with these status flags. For a node that keeps its own times. */
void node_note_access(struct node *node, int flags);
/* Copies what changes names from wanted, and moves ctime. */
void node_apply_changes(struct attributes *attributes, const struct attributes *wanted,
                        unsigned changes);
/* The node takes over these packed extended attributes, which come from malloc. */
void extended_replace(struct node *node, char *bytes, size_t length);
MUST_CHECK int dentry_refresh(struct dentry *dentry);
void node_fill_status(const struct node *node, struct statx *status);

/* A file that has no operations yet. dentry may be NULL. Fails with -ENFILE or -ENOMEM. */
MUST_CHECK int file_create(struct dentry *dentry, struct node *node, int flags,
                           struct file **created);
