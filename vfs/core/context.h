/* A task's place in the tree. */
#pragma once

#include "kernel/node.h"
#include "kernel/vfs.h"

struct fs_context {
    unsigned references;
    struct dentry *root;
    struct dentry *directory;
    mode_t umask;
};

/* Returns NULL if memory is short. */
struct fs_context *fs_context_create(struct dentry *root, struct dentry *directory, mode_t umask);
