/* Resolving a path. Nothing here parks. */
#pragma once

#include "dentry.h"
#include "kernel/caller.h"

enum walk_last {
    WALK_NAME,
    WALK_DOT,
    WALK_DOT_DOT,
    WALK_ROOT, /* nothing but slashes */
};

struct walk {
    /* Set before walk_to_parent, if at all. */
    const struct credentials *credentials; /* the caller's otherwise */
    struct dentry *root;                   /* likewise; no reference is held */
    uint64_t resolve;                      /* RESOLVE_* */

    /* Where it stands: in a directory, before the last component. */
    struct dentry *at;
    enum walk_last last;
    const char *name;
    size_t length;
    bool trailing_slash;

    unsigned links;
    char *text;           /* the rest of the path, once a symlink has been spliced in */
    struct dentry *scope; /* holds the root that RESOLVE_BENEATH and RESOLVE_IN_ROOT impose */
};

void walk_end(struct walk *walk);
#define SCOPED_WALK CLEANUP(walk_end) struct walk

/* Goes as far as the last component. The path must outlive the walk. */
MUST_CHECK int walk_to_parent(struct walk *walk, int directory, const char *path);
/* The last component, unfollowed. It has no node if the name does not exist. */
MUST_CHECK int walk_child(struct walk *walk, struct dentry **child);
/* The same, past symlinks if follow is set or a slash trails. The walk moves along with them. */
MUST_CHECK int walk_finish(struct walk *walk, bool follow, struct dentry **found);
/* All of it, to a file that exists. flags are as for vfs_find. */
MUST_CHECK int walk_find(struct walk *walk, int directory, const char *path, int flags,
                         struct dentry **found);
