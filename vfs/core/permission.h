/* Who may do what to a node. */
#pragma once

#include "dentry.h"
#include "kernel/caller.h"

#include <linux/capability.h>
#include <unistd.h>

/* access is of R_OK, W_OK and X_OK. Returns 0 or -EACCES. */
MUST_CHECK int permission_check_as(const struct credentials *credentials, const struct node *node,
                                   int access);
/* For the caller. Writing to a file, directory or symlink of a read-only mount is -EROFS. */
MUST_CHECK int permission_check(const struct node *node, int access);
bool permission_capable(int capability);
/* Whether the caller owns the node, or may act as if it did. */
bool permission_owns(const struct node *node);
bool permission_keeps_set_group(gid_t group);

/* Both check the entry against its parent. */
MUST_CHECK int permission_to_create(const struct dentry *dentry);
MUST_CHECK int permission_to_remove(const struct dentry *dentry, bool as_directory);

/* The owner, mode and umask that apply to a node that the caller makes in this directory. */
struct attributes permission_new_attributes(const struct node *directory, mode_t mode);
